//! `collect` on a real device.

/// The arguments of `collect` that concern a real device.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "device_args")]
pub struct Args {}
