//! One GPU behind the queues.

use aqlprofile_pm4::aql::{KernelDispatch, PACKET_BYTES};

use super::Fault;
use crate::device::Device;
use crate::kernel::memory::View;
use crate::kernel::sampling::Sampler;

pub struct Gpu {
    pub sampler: Sampler,
}

impl Gpu {
    pub fn new(device: &Device) -> Self {
        Self { sampler: Sampler::new(device) }
    }

    /// Completes a vendor packet. No counters are modelled.
    pub fn execute(&mut self, _packet: &[u8; PACKET_BYTES], _memory: &View) -> Result<(), Fault> {
        Ok(())
    }

    /// Returns how many waves the dispatch makes.
    pub fn launch(
        &mut self,
        dispatch: &KernelDispatch,
        wave_size: u32,
        _memory: &View,
    ) -> Result<u64, Fault> {
        Ok(dispatch
            .grid_size
            .iter()
            .map(|&n| u64::from(n))
            .product::<u64>()
            .div_ceil(wave_size.into()))
    }
}
