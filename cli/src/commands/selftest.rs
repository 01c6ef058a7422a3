//! `aqlprofile selftest`.

use std::process::ExitCode;

/// Check the packets on each GPU, and print a report
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `selftest`")
}
