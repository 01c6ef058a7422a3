//! The packets that carry out a [`Choice`], and the reading of what they gathered.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use aqlprofile::trace::{Mark, TraceConfig, TracePackets};
use aqlprofile::{CounterPackets, Layout};
use aqlprofile_hsa::{Commands, GpuMemory, Packet, TraceData};

use crate::cache::Cache;
use crate::device::Device;
use crate::turns::Access;
use crate::{Choice, Counters, Dispatch, Error, Measurement, Profiler, lock};

const KEPT_COUNTER_SETS: usize = 64;

/// One GPU's packets. Kernels take turns, so they can share them.
pub struct Probes {
    counters: Cache<Counters, CounterPackets<GpuMemory>>,
    /// One only: a trace buffer is large, and is the program's memory.
    tracer: Cache<TraceConfig, TracePackets<GpuMemory>>,
    markers: Cache<Vec<Mark>, Commands>,
    /// The code objects that the last trace was told of.
    marked: Mutex<BTreeSet<u64>>,
}

impl Default for Probes {
    fn default() -> Self {
        Self {
            counters: Cache::new(KEPT_COUNTER_SETS),
            tracer: Cache::new(1),
            markers: Cache::new(1),
            marked: Mutex::default(),
        }
    }
}

pub enum Probe {
    Skip,
    Time,
    Count(Arc<CounterPackets<GpuMemory>>),
    Trace { tracer: Arc<TracePackets<GpuMemory>>, markers: Option<Arc<Commands>> },
}

impl Probe {
    /// `None` leaves the kernel alone.
    pub fn prepare(device: &Device, choice: Choice) -> Result<Option<Self>, Error> {
        let Device { probes, gpu, .. } = device;
        Ok(Some(match choice {
            Choice::Pass => return Ok(None),
            Choice::Skip => Self::Skip,
            Choice::Time => Self::Time,
            Choice::Count(counters) => {
                Self::Count(probes.counters.get_or_make(counters, |set| {
                    let options = aqlprofile::Options::default().compact(set.compact);
                    let layout = Layout::with_options(device.agent()?, &set.events, options)?;
                    Ok(CounterPackets::new(layout, gpu.memory())?)
                })?)
            }
            Choice::Trace(config) => Self::Trace {
                tracer: probes.tracer.get_or_make(config, |config| {
                    Ok(TracePackets::new(device.agent()?, config, gpu.memory())?)
                })?,
                markers: markers(device)?,
            },
        }))
    }

    pub fn access(&self) -> Access {
        match self {
            Self::Skip | Self::Time => Access::Shared,
            Self::Count(_) | Self::Trace { .. } => Access::Exclusive,
        }
    }

    pub fn surround(&self, kernel: Packet, packets: &mut Vec<Packet>) {
        match self {
            Self::Skip | Self::Time => packets.push(kernel),
            Self::Count(counters) => packets.extend(kernel.counted_by(counters)),
            Self::Trace { tracer, markers } => {
                packets.push(Packet::from(tracer.start()).ordered());
                packets.extend(markers.as_deref().map(Commands::packet));
                packets.extend([kernel.ordered(), Packet::from(tracer.stop()).ordered()]);
            }
        }
    }

    pub fn report(
        &self,
        profiler: &dyn Profiler,
        dispatch: &Dispatch,
        time: Range<u64>,
    ) -> Result<(), Error> {
        let timed = Measurement { time, counters: None, traces: &[] };
        match self {
            Self::Skip => {}
            Self::Time => profiler.completed(dispatch, timed),
            Self::Count(counters) => {
                let results = counters.results()?;
                profiler.completed(dispatch, Measurement { counters: Some(&results), ..timed });
            }
            Self::Trace { tracer, .. } => {
                let traces = TraceData::read(tracer)?;
                profiler.completed(dispatch, Measurement { traces: &traces, ..timed });
            }
        }
        Ok(())
    }
}

/// What a decoder needs to make sense of a trace's addresses: the code objects unloaded since the
/// last trace, and then all that are loaded. They go in one packet, as there may be thousands.
fn markers(device: &Device) -> Result<Option<Arc<Commands>>, Error> {
    let loaded = device.context.objects.loaded_on(device.gpu.handle());
    let ids: BTreeSet<u64> = loaded.iter().map(|object| object.id).collect();
    let earlier = std::mem::replace(&mut *lock(&device.probes.marked), ids.clone());
    let unloads = earlier.difference(&ids).map(|&id| Mark::Unload { id });
    let loads = loaded.iter().map(|object| Mark::Load {
        id: object.id,
        address: object.code.load_base,
        size: object.code.load_size,
        before_trace: true,
    });
    let marks: Vec<Mark> = unloads.chain(loads).collect();
    if marks.is_empty() {
        return Ok(None);
    }
    let commands = device.probes.markers.get_or_make(marks, |marks| {
        let agent = device.agent()?;
        let streams = marks.iter().map(|mark| mark.stream(agent)).collect::<Result<Vec<_>, _>>()?;
        Ok(Commands::new(&device.gpu, agent, &streams.concat())?)
    });
    commands.map(Some)
}
