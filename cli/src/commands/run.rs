//! `aqlprofile run`.

use std::process::ExitCode;

/// Profile each kernel of an unmodified program
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `run`")
}
