//! From the tool library's records to rows, one dispatch at a time, so that memory stays flat.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aqlprofile::Layout;
use aqlprofile::metrics::{Evaluator, Value};
use aqlprofile::passes::Plan;
use aqlprofile_tool::recording::{
    Chip, DispatchRecord, EXTENSION, GpuRecord, KernelRecord, ObjectRecord, ProcessRecord, Record,
    Records, is_being_written,
};

use super::Args;
use super::schedule::{Run, Schedule, Work, split_metrics};
use super::sinks::{ObjectRow, Row, Sinks};
use super::twins::{Role, Twins};

pub struct Decoder<'a> {
    schedule: &'a Schedule,
    args: &'a Args,
    /// The job that `chips` and `twins` belong to.
    job: usize,
    chips: HashMap<Chip, ChipDecoder>,
    twins: Twins,
}

/// Turns one kind of GPU's result buffers into one job's metrics.
struct ChipDecoder {
    layouts: Vec<Layout>,
    evaluator: Evaluator,
    /// For each metric, the pass that completes it, and so reports it.
    last_pass: Vec<usize>,
    /// For each pass, the earlier ones that its metrics read too.
    needs: Vec<BTreeSet<usize>>,
    has_split_metrics: bool,
}

/// What one file has said so far.
struct Process<'a> {
    path: &'a Path,
    record: &'a ProcessRecord,
    role: Role,
    gpus: HashMap<usize, GpuRecord>,
    kernels: HashMap<u64, KernelRecord>,
    loaded: BTreeMap<u64, ObjectRecord>,
}

impl ChipDecoder {
    /// The layouts are those of the chip as the tool saw it, since it wrote the buffers.
    fn new(plan: &Plan, chip: &Chip, args: &Args) -> Result<Self> {
        let agent = chip.agent()?;
        let mut passes_of = vec![Vec::new(); plan.metrics().len()];
        let mut layouts = Vec::new();
        for (index, pass) in plan.passes().iter().enumerate() {
            pass.metrics().iter().for_each(|&metric| passes_of[metric].push(index));
            layouts.push(Layout::with_options(&agent, pass.events(), args.compact.options())?);
        }
        let mut needs = vec![BTreeSet::new(); layouts.len()];
        for (&last, earlier) in passes_of.iter().filter_map(|passes| passes.split_last()) {
            needs[last].extend(earlier);
        }
        Ok(Self {
            layouts,
            evaluator: Evaluator::new(plan, &args.by)?,
            last_pass: passes_of.iter().map(|passes| passes.last().copied().unwrap_or(0)).collect(),
            needs,
            has_split_metrics: split_metrics(plan).next().is_some(),
        })
    }

    fn load(&mut self, pass: usize, words: &[u64]) -> Result<()> {
        let layout =
            self.layouts.get(pass).context("a dispatch is of a pass that was not planned")?;
        Ok(self.evaluator.load(pass, layout.samples(words)?)?)
    }
}

impl<'a> Decoder<'a> {
    pub fn new(schedule: &'a Schedule, args: &'a Args) -> Self {
        Self { schedule, args, job: 0, chips: HashMap::new(), twins: Twins::default() }
    }

    /// Passes on all that one run's processes wrote in `directory`.
    pub fn read(&mut self, run: &Run, directory: &Path, sinks: &mut Sinks) -> Result<()> {
        if let Work::Count { job, .. } = run.work
            && job != self.job
        {
            *self = Self { job, ..Self::new(self.schedule, self.args) };
        }
        let files = processes(directory)
            .with_context(|| format!("cannot read the records in {}", directory.display()))?;
        sinks.summary.note_processes(files.len());
        for (index, (record, path)) in files.iter().enumerate() {
            let role = Role::new(record, files[..index].iter().map(|(record, _)| record));
            let (gpus, kernels, loaded) = Default::default();
            self.read_process(run, Process { path, record, role, gpus, kernels, loaded }, sinks)?;
        }
        Ok(())
    }

    fn read_process(&mut self, run: &Run, mut process: Process, sinks: &mut Sinks) -> Result<()> {
        let (pass, record) = (run.number, process.record);
        let object_row = |object, unloaded| ObjectRow { pass, process: record, object, unloaded };
        if is_being_written(process.path) {
            sinks.summary.note_problem(format!(
                "process {} ({}) outlived the program, so its later kernels are not in the results",
                record.pid, record.name
            ));
        }
        self.twins.begin_process();
        sinks.begin_process(pass, record)?;
        let mut records = Records::open(process.path)?;
        loop {
            let offset = records.offset();
            match records.read() {
                Ok(None) => break,
                Ok(Some(Record::Dispatch(dispatch))) => {
                    self.dispatch(run, &process, &dispatch, offset, sinks)?;
                }
                Ok(Some(Record::Gpu(gpu))) => _ = process.gpus.insert(gpu.index, gpu),
                Ok(Some(Record::Kernel(kernel))) => _ = process.kernels.insert(kernel.id, kernel),
                Ok(Some(Record::Loaded(object))) => _ = process.loaded.insert(object.id, object),
                Ok(Some(Record::Unloaded { id, time })) => {
                    if let Some(object) = process.loaded.remove(&id) {
                        sinks.code_object(&object_row(object, Some(time)))?;
                    }
                }
                Ok(Some(Record::Missed(reason))) => sinks.summary.note_missed(reason),
                Ok(Some(Record::Problem(problem))) => sinks.summary.note_problem(problem),
                Ok(Some(Record::Process(_))) => {}
                Err(error) => {
                    let problem = format!("process {}'s records end early: {error}", record.pid);
                    sinks.summary.note_problem(problem);
                    break;
                }
            }
        }
        process
            .loaded
            .into_values()
            .try_for_each(|object| sinks.code_object(&object_row(object, None)))
    }

    fn dispatch(
        &mut self,
        run: &Run,
        process: &Process,
        dispatch: &DispatchRecord,
        offset: u64,
        sinks: &mut Sinks,
    ) -> Result<()> {
        let described = process.gpus.get(&dispatch.gpu).zip(process.kernels.get(&dispatch.kernel));
        let (gpu, kernel) = described.context("a dispatch is of a GPU or kernel with no record")?;
        let row =
            Row { pass: run.number, process: process.record, gpu, kernel, dispatch, values: None };
        let (Work::Count { passes, .. }, Some((group, words))) = (&run.work, &dispatch.counts)
        else {
            return sinks.dispatch(&row);
        };
        let job = &self.schedule.jobs[self.job];
        if !self.chips.contains_key(&gpu.chip) {
            let planned = gpu.plan.and_then(|plan| job.plans.get(plan));
            let planned = planned.context("a dispatch was counted on a GPU with no plan")?;
            self.chips.insert(gpu.chip.clone(), ChipDecoder::new(planned, &gpu.chip, self.args)?);
        }
        let chip = self.chips.get_mut(&gpu.chip).expect("it has just been inserted");

        let pass = passes.start + group;
        chip.evaluator.clear();
        chip.load(pass, words)?;
        if chip.has_split_metrics {
            let role = &process.role;
            self.twins.remember((pass, role), &kernel.name, dispatch, (process.path, offset));
            let mut whole = true;
            for earlier in chip.needs[pass].clone() {
                match self.twins.find((earlier, role), &kernel.name, dispatch)? {
                    Some(words) => chip.load(earlier, &words)?,
                    None => whole = false,
                }
            }
            sinks.summary.without_twin += usize::from(!whole);
        }
        let values = chip.evaluator.values().filter(|value| chip.last_pass[value.index] == pass);
        let values: Vec<Value> = values.collect();
        sinks.dispatch(&Row { values: Some(&values), ..row })
    }
}

/// Each process and its file, in the order in which they started.
fn processes(directory: &Path) -> std::io::Result<Vec<(ProcessRecord, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION)
            && let Some(Record::Process(process)) = Records::open(&path)?.read()?
        {
            files.push((process, path));
        }
    }
    files.sort_by_key(|(process, _)| process.started);
    Ok(files)
}
