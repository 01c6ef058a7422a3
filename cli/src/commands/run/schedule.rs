//! From the command line and input files to the runs of the program.

use std::ops::Range;

use anyhow::Result;
use aqlprofile::Agent;
use aqlprofile::catalog::Catalog;
use aqlprofile::input::{Group, KernelFilter};
use aqlprofile::passes::Plan;
use aqlprofile::trace::TraceLayout;
use aqlprofile_tool::pc_sampling;
use aqlprofile_tool::recording::{Chip, Counting, GpuPlan, Measure, Tracing};

use super::Args;
use super::folder::Folder;
use crate::exit::Status;
use crate::output;

/// Counters that share a kernel filter, and are planned together.
pub struct Job {
    filter: KernelFilter,
    /// From the command line.
    names: Vec<String>,
    groups: Vec<Group>,
    repack: bool,
    /// With an interval, the passes take turns within one run.
    interval: Option<u64>,
    /// One for each kind of GPU that has these counters.
    pub plans: Vec<Plan>,
}

/// One run of the program, which the user knows as a pass.
pub struct Run {
    /// From 1.
    pub number: usize,
    pub work: Work,
}

pub enum Work {
    Time,
    Count { job: usize, passes: Range<usize> },
    Trace,
    Sample(pc_sampling::Settings),
}

pub struct Schedule {
    pub jobs: Vec<Job>,
    /// For the runs that count nothing.
    filter: KernelFilter,
    trace: bool,
    sampling: Option<pc_sampling::Settings>,
}

impl Job {
    fn plan(&self, catalog: &Catalog) -> Result<Plan> {
        let mut groups = Vec::new();
        if !self.names.is_empty() {
            groups.push(catalog.resolve_all(&self.names)?);
        }
        for group in &self.groups {
            groups.push(group.resolve(catalog)?);
        }
        Ok(match self.repack {
            true => Plan::new(catalog.agent(), groups.into_iter().flatten())?,
            false => Plan::grouped(catalog.agent(), groups)?,
        })
    }

    /// A machine's integrated GPU must not stop its accelerator from being profiled, so this fails
    /// only if no GPU can do the job.
    fn plan_for_all(&mut self, catalogs: &[Catalog]) -> Result<()> {
        let mut failures = Vec::new();
        for catalog in catalogs {
            match self.plan(catalog) {
                Ok(plan) => self.plans.push(plan),
                Err(error) => failures.push((catalog.agent().target(), error)),
            }
        }
        if self.plans.is_empty() {
            return Err(failures.swap_remove(0).1);
        }
        for (target, error) in failures {
            output::warn(format!("kernels on the {target} will not be counted: {error}"));
        }
        if self.plans.iter().all(|plan| plan.passes().is_empty()) {
            let names = Vec::from_iter(self.plans[0].metrics().iter().map(|metric| metric.name()));
            let message =
                format!("{}: no counter is read, so there is nothing to run", names.join(", "));
            return Err(Status::BadInput.error(message));
        }
        self.check_split_metrics()
    }

    fn check_split_metrics(&self) -> Result<()> {
        let mut names: Vec<&str> = self.plans.iter().flat_map(split_metrics).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return Ok(());
        }
        let names = names.join(", ");
        if self.interval.is_some() {
            return Err(Status::BadInput.error(format!(
                "{names}: one dispatch cannot count all the inputs, so use `pmc` and not `pmc_groups`"
            )));
        }
        output::warn(format!(
            "{names}: the inputs come from several passes, so the program must do the same work in each"
        ));
        Ok(())
    }
}

pub fn split_metrics(plan: &Plan) -> impl Iterator<Item = &str> {
    let split = plan.metrics().iter().enumerate().filter(|&(index, _)| plan.is_split(index));
    split.map(|(_, metric)| metric.name())
}

impl Schedule {
    /// Finds every fault in the request before the program runs for the first time.
    pub fn new(args: &Args, agents: &[Agent]) -> Result<Self> {
        let filter = args.filter.over(&KernelFilter::default())?;
        let mut jobs = jobs(args, &filter)?;
        let catalogs = agents.iter().map(|agent| args.counters.definitions.catalog(agent));
        let catalogs = catalogs.collect::<Result<Vec<_>>>()?;
        for job in &mut jobs {
            job.plan_for_all(&catalogs)?;
        }
        if let Some(config) = args.trace.config() {
            let layouts = agents.iter().map(|agent| TraceLayout::new(agent, &config));
            layouts.reduce(Result::or).transpose()?;
        }
        Ok(Self { jobs, filter, trace: args.trace.trace, sampling: args.sampling.settings() })
    }

    pub fn runs(&self) -> Vec<Run> {
        let mut work = Vec::new();
        for (index, job) in self.jobs.iter().enumerate() {
            let passes = job.plans.iter().map(|plan| plan.passes().len()).max().unwrap_or(0);
            let count = |passes| Work::Count { job: index, passes };
            match job.interval {
                Some(_) => work.push(count(0..passes)),
                None => work.extend((0..passes).map(|pass| count(pass..pass + 1))),
            }
        }
        work.extend(self.trace.then_some(Work::Trace));
        work.extend(self.sampling.clone().map(Work::Sample));
        if work.is_empty() {
            work.push(Work::Time);
        }
        (1..).zip(work).map(|(number, work)| Run { number, work }).collect()
    }

    pub fn filter(&self, run: &Run) -> &KernelFilter {
        match run.work {
            Work::Count { job, .. } => &self.jobs[job].filter,
            _ => &self.filter,
        }
    }

    pub fn measure(&self, run: &Run, args: &Args, folder: &Folder) -> Measure {
        match &run.work {
            Work::Time => Measure::Time,
            Work::Sample(settings) => Measure::Sample(settings.clone()),
            Work::Trace => Measure::Trace(Tracing {
                directory: folder.traces(),
                se_mask: args.trace.se_mask,
                target_cu: args.trace.target_cu,
                simd_mask: args.trace.simd_mask,
                buffer_bytes: args.trace.buffer_size,
                occupancy: args.trace.occupancy,
            }),
            Work::Count { job, passes } => {
                let job = &self.jobs[*job];
                let plans = job.plans.iter().map(|plan| {
                    let passes = plan.passes().iter().take(passes.end).skip(passes.start);
                    let groups =
                        passes.map(|pass| pass.events().iter().map(|&e| e.into()).collect());
                    GpuPlan { chip: Chip::of(plan.agent()), groups: groups.collect() }
                });
                let (interval, compact) = (job.interval.unwrap_or(1), args.compact.is_on());
                Measure::Count(Counting { plans: plans.collect(), interval, compact })
            }
        }
    }

    /// What a run measures, for the user.
    pub fn contents(&self, run: &Run) -> Vec<String> {
        match &run.work {
            Work::Time => vec!["kernel times".into()],
            Work::Trace => vec!["thread trace".into()],
            Work::Sample(_) => vec!["PC samples".into()],
            Work::Count { job, passes } => {
                let mut names = Vec::new();
                for plan in &self.jobs[*job].plans {
                    let passes = plan.passes().iter().take(passes.end).skip(passes.start);
                    for name in passes.flat_map(|pass| pass.counters()) {
                        if !names.contains(name) {
                            names.push(name.clone());
                        }
                    }
                }
                names
            }
        }
    }
}

fn jobs(args: &Args, filter: &KernelFilter) -> Result<Vec<Job>> {
    let repack = args.counters.repack;
    let mut jobs = Vec::new();
    let names: Vec<String> = args.counters.names().map(String::from).collect();
    if !names.is_empty() {
        let filter = filter.clone();
        jobs.push(Job {
            filter,
            names,
            groups: vec![],
            repack: true,
            interval: None,
            plans: vec![],
        });
    }
    for file in args.counters.files()? {
        for job in file.jobs() {
            let (filter, interval) = (args.filter.over(job.filter())?, job.group_interval());
            let groups = job.groups().to_vec();
            let alike = |other: &&mut Job| {
                repack && other.filter == filter && other.interval.or(interval).is_none()
            };
            match jobs.iter_mut().find(alike) {
                Some(other) => other.groups.extend(groups),
                None => jobs.push(Job {
                    filter,
                    names: vec![],
                    groups,
                    repack,
                    interval,
                    plans: vec![],
                }),
            }
        }
    }
    Ok(jobs)
}
