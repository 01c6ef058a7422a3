//! What the terminal shows at the end: what went wrong, and the kernels that took longest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use super::sinks::Row;
use crate::output::{self, Cell, Format, Look, Report, count, grouped};

const SHOWN_KERNELS: usize = 10;
const SHOWN_METRICS: usize = 4;
const NAME_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Summary {
    /// Dispatches that could not be found again in an earlier pass.
    pub without_twin: usize,
    processes: usize,
    problems: BTreeSet<String>,
    missed: BTreeMap<String, usize>,
    cut_traces: BTreeMap<String, usize>,
    /// The first few that were seen.
    metrics: Vec<String>,
    kernels: HashMap<String, Kernel>,
}

#[derive(Default)]
struct Kernel {
    /// The first pass that measured it; later passes repeat its dispatches.
    pass: usize,
    nanoseconds: Mean,
    metrics: [Mean; SHOWN_METRICS],
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

fn dispatches(number: usize) -> String {
    format!("{} dispatch{}", grouped(number), if number == 1 { "" } else { "es" })
}

impl Summary {
    pub fn note_processes(&mut self, processes: usize) {
        self.processes += processes;
    }

    pub fn note_problem(&mut self, problem: String) {
        self.problems.insert(problem);
    }

    pub fn note_missed(&mut self, reason: String) {
        *self.missed.entry(reason).or_default() += 1;
    }

    pub fn add(&mut self, row: &Row) {
        let new = || Kernel { pass: row.pass, ..Kernel::default() };
        let kernel = self.kernels.entry(row.kernel.name.clone()).or_insert_with(new);
        if kernel.pass == row.pass {
            kernel.nanoseconds.add(row.dispatch.end.saturating_sub(row.dispatch.start) as f64);
        }
        for value in
            row.values.unwrap_or_default().iter().filter(|value| value.dimensions.is_empty())
        {
            let name = value.metric.name();
            if self.metrics.len() < SHOWN_METRICS && !self.metrics.iter().any(|known| known == name)
            {
                self.metrics.push(name.into());
            }
            let column = self.metrics.iter().position(|known| known == name);
            if let Some((column, value)) = column.zip(value.value) {
                kernel.metrics[column].add(value);
            }
        }
        for trace in row.dispatch.traces.iter().filter(|trace| trace.outcome != "complete") {
            *self.cut_traces.entry(trace.outcome.clone()).or_default() += 1;
        }
    }

    pub fn warn(&self, already_said: &[String]) {
        self.problems
            .iter()
            .filter(|problem| !already_said.contains(problem))
            .for_each(output::warn);
        for (reason, &number) in &self.missed {
            output::warn(format!("{} not measured: {reason}", dispatches(number)));
        }
        for (outcome, &number) in &self.cut_traces {
            output::warn(format!("{} cut short: {outcome}", count(number, "trace")));
        }
        if self.without_twin > 0 {
            output::warn(format!(
                "{} had no match in an earlier pass, so metrics that need both are left out",
                dispatches(self.without_twin)
            ));
        }
        if self.processes == 0 {
            output::warn(
                "nothing was recorded: the program did not start the HSA runtime, or it cleared \
                 HSA_TOOLS_LIB from its environment",
            );
        }
    }

    pub fn print(&self, simulated: bool) -> io::Result<()> {
        if self.kernels.is_empty() {
            if self.processes > 0 && self.missed.is_empty() {
                output::note(
                    "no dispatch was measured: there were none, or none passed the filter",
                );
            }
            return Ok(());
        }
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels
            .sort_by(|a, b| b.1.nanoseconds.sum.total_cmp(&a.1.nanoseconds.sum).then(a.0.cmp(b.0)));
        let mut report =
            Report::new("kernels", ["dispatches", "microseconds", "kernel", "counters"]);
        report.simulated(simulated);
        report.title("Means over each kernel's dispatches");
        for (name, kernel) in kernels.iter().take(SHOWN_KERNELS) {
            let means = self.metrics.iter().zip(kernel.metrics).filter_map(|(name, mean)| {
                Some(format!("{name}={}", Cell::from(mean.value()?).for_table()))
            });
            report.row([
                kernel.nanoseconds.count.into(),
                kernel.nanoseconds.value().map(|time| time / 1e3).into(),
                shorten(name).into(),
                Vec::from_iter(means).join("  ").into(),
            ]);
        }
        if kernels.len() > SHOWN_KERNELS {
            report.note(format!("and {}", count(kernels.len() - SHOWN_KERNELS, "other kernel")));
        }
        // Standard output is the program's.
        let mut table = Vec::new();
        report.write(&mut table, Format::Table, Look::default())?;
        output::message(String::from_utf8_lossy(&table).trim_end());
        Ok(())
    }
}

fn shorten(name: &str) -> String {
    match name.char_indices().nth(NAME_CHARACTERS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.into(),
    }
}
