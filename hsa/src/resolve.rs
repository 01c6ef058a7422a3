//! From an `hsa_agent_t` to the library's [`Agent`].

use std::ffi::c_void;

use aqlprofile::{Agent, Topology};
use aqlprofile_kfd::{PciAddress, System};
use libloading::os::unix::Library;
use zerocopy::FromBytes;

use crate::query::{self, Visitor};
use crate::runtime::SONAME;
use crate::{Error, Result, sys};

type IterateAgents = unsafe extern "C" fn(Visitor<sys::hsa_agent_t>, *mut c_void) -> u32;
type GetInfo = unsafe extern "C" fn(sys::hsa_agent_t, u32, *mut c_void) -> u32;

/// Describes the GPU behind an `hsa_agent_t`, asking the runtime that is already in the process.
///
/// It never loads or initialises a runtime, and any value is safe to pass: a handle reaches the
/// runtime only if the runtime listed it.
pub fn resolve_agent(handle: u64) -> Result<Agent> {
    // SAFETY: RTLD_NOLOAD only finds a library that is loaded, so no initialiser runs.
    let find = |name| unsafe { Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    // Python wheels bundle the runtime without the version in its name.
    let library = find(SONAME).or_else(|_| find("libhsa-runtime64.so"));
    let library = library.map_err(|_| Error::NotInProcess)?;
    let missing = |function| Error::MissingFunction { path: SONAME.into(), function };
    // SAFETY: the specification's prototypes; `library` outlives both pointers.
    let (iterate, get_info) = unsafe {
        (
            *library
                .get::<IterateAgents>(b"hsa_iterate_agents\0")
                .map_err(|_| missing("hsa_iterate_agents"))?,
            *library
                .get::<GetInfo>(b"hsa_agent_get_info\0")
                .map_err(|_| missing("hsa_agent_get_info"))?,
        )
    };
    // SAFETY: `list` pairs the callback with its data.
    let agents = query::list("hsa_iterate_agents", |visit, data| unsafe { iterate(visit, data) })?;
    let agent = agents.into_iter().find(|agent| agent.handle == handle);
    let agent = agent.ok_or(Error::NotAnAgent(handle))?;
    // SAFETY: the runtime listed this agent, and `Attributes` gives room for each attribute.
    let attributes = Attributes(|attribute, value| unsafe { get_info(agent, attribute, value) });
    attributes.describe_gpu(handle)?.agent()
}

/// `hsa_agent_get_info` for one agent.
pub(crate) struct Attributes<F>(pub F);

impl<F: Fn(u32, *mut c_void) -> u32> Attributes<F> {
    fn get<T: FromBytes>(&self, attribute: u32) -> Result<T> {
        query::info("hsa_agent_get_info", |value| (self.0)(attribute, value))
    }

    pub fn number(&self, attribute: u32) -> Result<u32> {
        self.get(attribute)
    }

    pub fn text(&self, attribute: u32) -> Result<String> {
        Ok(query::text(&self.get::<[u8; 64]>(attribute)?))
    }

    pub fn describe_gpu(&self, handle: u64) -> Result<Description> {
        if self.number(sys::HSA_AGENT_INFO_DEVICE)? != sys::HSA_DEVICE_TYPE_GPU {
            return Err(Error::NotAGpu(handle));
        }
        let mut topology = Topology::new(
            // Runtimes that predate GPUs with several XCCs reject the question.
            self.number(sys::HSA_AMD_AGENT_INFO_NUM_XCC).unwrap_or(1).max(1),
            self.number(sys::HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES)?,
            self.number(sys::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
            self.number(sys::HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE)?,
        );
        // Address 0:0 stands for unknown, and matches no GPU.
        let pci = PciAddress::new(
            self.number(sys::HSA_AMD_AGENT_INFO_DOMAIN).unwrap_or(0),
            self.number(sys::HSA_AMD_AGENT_INFO_BDFID).unwrap_or(0),
        );
        // ROCr 5.2 reports shader arrays as engines. The driver's own count is always right.
        if topology.arrays_per_engine > 1
            && let Some(gpu) = System::host().gpu_at(pci)
            && gpu.topology.compute_units == topology.compute_units
        {
            topology.shader_engines = gpu.topology.shader_engines;
        }
        Ok(Description { name: self.text(sys::HSA_AGENT_INFO_NAME)?, topology, pci })
    }
}

/// What the runtime knows about a GPU's shape.
#[derive(Debug)]
pub(crate) struct Description {
    pub name: String,
    pub topology: Topology,
    pub pci: PciAddress,
}

impl Description {
    /// Adds what only the kernel driver knows: register bases, and which CUs are fused off.
    pub fn agent(&self) -> Result<Agent> {
        Ok(System::host().agent_at(self.pci, self.name.parse()?, self.topology)?)
    }
}
