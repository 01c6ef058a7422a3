//! Thread traces.

use aqlprofile::trace::{EngineTrace, Mark, Marker, TraceConfig, TracePackets};
use aqlprofile::{Agent, Memory};

use crate::{Gpu, GpuMemory, Packet, Queue, Result};

/// What one shader engine traced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceData {
    /// Which engine, and whether its trace is whole.
    pub engine: EngineTrace,
    /// The trace, as AMD's decoder takes it.
    pub bytes: Vec<u8>,
}

impl TraceData {
    /// Copies out every engine's trace, once the stop packet has completed.
    pub fn read<M: Memory>(packets: &TracePackets<M>) -> Result<Vec<Self>> {
        let read = |engine| {
            let mut bytes = Vec::new();
            packets.read(&engine, &mut bytes)?;
            Ok(Self { engine, bytes })
        };
        packets.engines()?.into_iter().map(read).collect()
    }
}

/// Traces a GPU from a queue of its own. Dropping it stops the tracers.
///
/// ```no_run
/// use aqlprofile::trace::{Mark, TraceConfig};
/// use aqlprofile_hsa::{Runtime, TraceCapture};
///
/// let gpu = Runtime::load()?.gpus()?.remove(0);
/// let mut capture = TraceCapture::start(&gpu, &TraceConfig::default())?;
/// capture.mark(Mark::User { channel: 7, data: 1 })?;
/// for trace in capture.stop()? {
///     std::fs::write(format!("se{}.att", trace.engine.se), trace.bytes)?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct TraceCapture {
    // Declared first: the queue must be gone before the buffers that its packets point to.
    queue: Queue,
    packets: TracePackets<GpuMemory>,
    agent: Agent,
    memory: GpuMemory,
    running: bool,
}

impl TraceCapture {
    /// Starts tracing. As with counters, other profilers of the GPU are the caller's to keep away.
    pub fn start(gpu: &Gpu, config: &TraceConfig) -> Result<Self> {
        let (agent, memory) = (gpu.agent()?, gpu.memory());
        let packets = TracePackets::new(&agent, config, memory.clone())?;
        let mut capture = Self { queue: Queue::new(gpu)?, packets, agent, memory, running: true };
        capture.run(capture.packets.start().into())?;
        Ok(capture)
    }

    /// The queue that started the trace. From gfx10 on, it is the one whose kernels are traced.
    pub fn queue(&mut self) -> &mut Queue {
        &mut self.queue
    }

    /// Puts a marker in the trace.
    pub fn mark(&mut self, mark: Mark) -> Result<()> {
        let marker = Marker::new(&self.agent, mark, self.memory.clone())?;
        self.run(marker.packet().into())
    }

    /// Stops tracing, and returns each traced engine's data.
    pub fn stop(mut self) -> Result<Vec<TraceData>> {
        self.running = false;
        self.run(self.packets.stop().into())?;
        TraceData::read(&self.packets)
    }

    fn run(&mut self, packet: Packet) -> Result<()> {
        // SAFETY: the library built the packet for this GPU, over buffers that outlive the call.
        unsafe { self.queue.run(&[packet.ordered()]) }
    }
}

impl Drop for TraceCapture {
    fn drop(&mut self) {
        if self.running {
            let _ = self.run(self.packets.stop().into());
        }
    }
}
