//! `aqlprofile doctor`.

use std::process::ExitCode;

/// Check that this machine is ready for profiling
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `doctor`")
}
