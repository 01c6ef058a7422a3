//! `aqlprofile agents`.

use std::process::ExitCode;

/// List the GPUs of this machine
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `agents`")
}
