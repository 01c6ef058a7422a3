//! `run --pc-sample`: its options, and what it makes of the processes' samples.

mod samples;
mod views;

use std::io::Write;

use anyhow::{Context, Result};
use aqlprofile_kfd::System;
use aqlprofile_kfd::pc_sampling::{Error, Method, Request};
use aqlprofile_tool::pc_sampling::Settings;

pub use self::samples::Samples;
use crate::exit::Status;
use crate::output::{Format, Look, count, message, warn};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "PC sampling")]
#[group(id = "pc_sampling")]
pub struct Options {
    /// Sample where the GPU's waves are, by host-trap (the default) or stochastic, in a pass of its own
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "host-trap")]
    pc_sample: Option<Method>,
    /// Microseconds between host-trap samples [default: 512], or cycles between stochastic ones [default: 1048576]
    #[arg(long, value_name = "N", requires = "pc_sample", value_parser = clap::value_parser!(u64).range(1..))]
    pc_interval: Option<u64>,
    /// How many kernels and offsets to print; the files have them all
    #[arg(long, value_name = "N", requires = "pc_sample", default_value_t = 10)]
    pc_top: usize,
}

impl Options {
    /// What to tell the tool library, if sampling was asked for.
    pub fn settings(&self) -> Option<Settings> {
        let method = Some(self.pc_sample?.to_string());
        Some(Settings { method, interval: self.pc_interval })
    }

    /// Fails before the program starts if there are GPUs, and none can be sampled as asked.
    pub fn check(&self, system: &System) -> Result<()> {
        if self.pc_sample.is_none() {
            return Ok(());
        }
        let request = Request::new(self.pc_sample, self.pc_interval);
        let (mut reasons, mut status) = (Vec::new(), Status::Unavailable);
        for gpu in system.gpus().unwrap_or_default() {
            let Err(error) = system.pc_sampling(&gpu).and_then(|driver| driver.resolve(request))
            else {
                return Ok(());
            };
            if matches!(error, Error::BadInterval { .. }) {
                status = Status::BadInput;
            }
            reasons.push(format!("GPU {} ({}): {error}", gpu.pci, gpu.name));
        }
        if reasons.is_empty() { Ok(()) } else { Err(status.error(reasons.join("\n"))) }
    }
}

impl Samples {
    /// Writes every site as CSV and as folded stacks.
    pub fn write(
        &self,
        mut csv: impl Write,
        mut folded: impl Write,
        simulated: bool,
    ) -> Result<()> {
        let mut sites = views::all_sites(self);
        sites.simulated(simulated);
        (sites.write(&mut csv, Format::Csv, Look::default()))
            .and_then(|()| csv.flush())
            .and_then(|()| views::write_folded(&mut folded, self, simulated))
            .and_then(|()| folded.flush())
            .context("cannot write the PC samples")
    }

    /// Warns of what is missing from the samples, and fails if no GPU could be sampled.
    pub fn check(&self) -> Result<()> {
        if self.configs.is_empty() && !self.problems.is_empty() {
            let problems: Vec<_> = self.problems.iter().map(String::as_str).collect();
            return Err(
                Status::Unavailable.error(format!("nothing was sampled: {}", problems.join("\n")))
            );
        }
        self.problems.iter().for_each(warn);
        if self.lost > 0 {
            let lost = count(self.lost as usize, "sample");
            warn(format!("the GPU's buffer overflowed and lost {lost}; raise --pc-interval"));
        }
        if self.total() == 0 && !self.configs.is_empty() {
            warn(
                "no PC samples: no kernel that passes the filter ran for as long as --pc-interval",
            );
        }
        Ok(())
    }

    /// Shows the hottest kernels and offsets. Standard output is the program's, so not there.
    pub fn print(&self, options: &Options, simulated: bool) -> Result<()> {
        if self.total() > 0 {
            let mut kernels = views::hottest_functions(self, options.pc_top);
            kernels.simulated(simulated);
            let mut text = Vec::new();
            kernels.write(&mut text, Format::Table, Look::default())?;
            text.push(b'\n');
            views::hottest_offsets(self, options.pc_top).write(
                &mut text,
                Format::Table,
                Look::default(),
            )?;
            message(String::from_utf8_lossy(&text).trim_end());
        }
        Ok(())
    }
}
