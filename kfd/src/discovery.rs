//! What only the driver knows about a GPU: its register bases and which CUs are fused off.

use aqlprofile::{Agent, CuBitmap, Generation, Ip, RegisterBases, Target, Topology};
use zerocopy::IntoBytes;

use crate::abi::{AMDGPU_INFO, AmdgpuDeviceInfo, AmdgpuInfoArgs};
use crate::calls::ioctl;
use crate::system::parse_number;
use crate::{Gpu, PciAddress, System};

const QUERY_DEVICE_INFO: u32 = 0x16;

/// What [`System::discover`] found. A part is `None` where the driver does not give it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovered {
    /// The GPU's target, if it is a supported one.
    pub target: Option<Target>,
    /// Register bases from the `ip_discovery` tree.
    pub bases: Option<RegisterBases>,
    /// The live CUs, from the render node.
    pub cu_bitmap: Option<CuBitmap>,
}

impl System {
    /// The register bases and CU bitmap of the GPU at `pci`, if there is exactly one.
    ///
    /// On a machine with no driver this costs one failed system call.
    pub fn discover(&self, pci: PciAddress) -> Option<Discovered> {
        let gpu = self.gpu_at(pci)?;
        Some(Discovered {
            target: gpu.target,
            bases: self.register_bases(&gpu),
            cu_bitmap: self.cu_bitmap(&gpu),
        })
    }

    /// An agent for the GPU at `pci`, with whatever can be discovered about it.
    ///
    /// This is [`Agent::new`] unless exactly one GPU has that address and is a `target`. A bitmap
    /// that `topology` already has is kept. GFX9 uses neither bases nor bitmap, so nothing is read.
    pub fn agent_at(
        &self,
        pci: PciAddress,
        target: Target,
        mut topology: Topology,
    ) -> aqlprofile::Result<Agent> {
        let gpu = (target.generation() != Generation::Gfx9).then(|| self.gpu_at(pci));
        let Some(gpu) = gpu.flatten().filter(|gpu| gpu.target == Some(target)) else {
            return Agent::new(target, topology);
        };
        let shape = |t: &Topology| (t.shader_engines, t.arrays_per_engine, t.compute_units);
        if topology.cu_bitmap.is_none() && shape(&topology) == shape(&gpu.topology) {
            topology.cu_bitmap = self.cu_bitmap(&gpu);
        }
        match self.register_bases(&gpu) {
            Some(bases) => Agent::with_bases(target, topology, &bases),
            None => Agent::new(target, topology),
        }
    }

    fn register_bases(&self, gpu: &Gpu) -> Option<RegisterBases> {
        let segments = |ip: &str| -> Option<Vec<u32>> {
            let file = gpu.card.sysfs_folder().join(format!("ip_discovery/die/0/{ip}/0/base_addr"));
            let text = self.read(file).ok().filter(|text| !text.is_empty())?;
            text.split_whitespace().map(|word| parse_number(word)?.try_into().ok()).collect()
        };
        let bases = RegisterBases::default().with(Ip::Gc, &segments("GC")?);
        Some(match segments("ATHUB") {
            Some(athub) => bases.with(Ip::Athub, &athub),
            None => bases,
        })
    }

    fn cu_bitmap(&self, gpu: &Gpu) -> Option<CuBitmap> {
        let render_node = self.open_device(gpu.render_node()).ok()?;
        let mut info = AmdgpuDeviceInfo::default();
        let mut arguments = AmdgpuInfoArgs {
            answer_size: size_of_val(&info) as u32,
            query: QUERY_DEVICE_INFO,
            ..Default::default()
        };
        ioctl(&*render_node, AMDGPU_INFO, &mut arguments, info.as_mut_bytes()).ok()?;
        // On a GPU with several XCCs the answer covers the first alone.
        let live: u32 = info.cu_bitmap.as_flattened().iter().map(|bits| bits.count_ones()).sum();
        (live != 0 && live == gpu.topology.compute_units).then(|| CuBitmap::new(info.cu_bitmap))
    }
}
