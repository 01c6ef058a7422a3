//! The subcommands. Each module has its `Args` and a `run`.

mod agents;
mod completions;
mod doctor;
mod run;
mod selftest;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Agents(agents::Args),
    Doctor(doctor::Args),
    Selftest(selftest::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Agents(args) => agents::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Selftest(args) => selftest::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
