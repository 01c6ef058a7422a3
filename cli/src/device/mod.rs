//! `collect` on a real device.

pub mod access;
pub mod time;

/// The arguments of `collect` that concern a real device.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "device_args")]
pub struct Args {}

/// Samples a real device.
pub fn collect(_args: &Args, _request: &crate::commands::collect::Request) -> anyhow::Result<()> {
    anyhow::bail!("this build collects only with --sim")
}
