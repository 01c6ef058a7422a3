use aqlprofile::pm4::aql::VendorPacket;
use aqlprofile::{CounterPackets, Layout, Results};

use crate::{Gpu, GpuMemory, Packet, Queue, Result};

/// Counts everything that a GPU does, from a queue of its own. Dropping it stops the counters.
///
/// Starting resets all of the GPU's counters, other processes' too. To share a GPU, hold
/// [`aqlprofile_kfd::System::lease_gpu`] while counting.
#[derive(Debug)]
pub struct DeviceCounting {
    // Declared first: the queue must be gone before the buffers that its packets point to.
    queue: Queue,
    packets: CounterPackets<GpuMemory>,
    running: bool,
}

impl DeviceCounting {
    /// Starts counting from zero. `layout` must have been made for [`Gpu::agent`].
    pub fn start(gpu: &Gpu, layout: Layout) -> Result<Self> {
        gpu.expect_agent(layout.agent())?;
        let packets = CounterPackets::new(layout, gpu.memory())?;
        let mut counting = Self { queue: Queue::new(gpu)?, packets, running: true };
        counting.run(counting.packets.start())?;
        Ok(counting)
    }

    /// The totals since the start. Counting goes on; [`Results::since`] gives an interval.
    pub fn read(&mut self) -> Result<Results> {
        self.run(self.packets.read())?;
        Ok(self.packets.results()?)
    }

    /// Stops the counters, reporting the failure that dropping would hide.
    pub fn stop(mut self) -> Result<()> {
        self.running = false;
        self.run(self.packets.stop())
    }

    fn run(&mut self, packet: VendorPacket) -> Result<()> {
        // SAFETY: the library built the packet for this GPU, over buffers that `self` owns.
        unsafe { self.queue.run(&[Packet::from(packet).ordered().fenced()]) }
    }
}

impl Drop for DeviceCounting {
    fn drop(&mut self) {
        if self.running {
            let _ = self.run(self.packets.stop());
        }
    }
}
