//! The runtime's memory pools, as the library's allocator.

use std::ptr::{self, NonNull};

use aqlprofile::{BufferKind, Memory, MemoryError};

use crate::{Error, Gpu, Result, Runtime, Status, query, sys};

/// Device memory is copied through a host buffer of at most this size.
const STAGING_BYTES: usize = 4 << 20;

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// System memory that the GPU can read, write and fetch commands from.
    Host,
    /// System memory that the GPU does not cache.
    KernelArguments,
    /// The GPU's own memory, which the host reaches only by copies.
    Device,
}

#[derive(Debug)]
pub(crate) struct Pools {
    host: Option<sys::hsa_amd_memory_pool_t>,
    kernel_arguments: Option<sys::hsa_amd_memory_pool_t>,
    device: Option<sys::hsa_amd_memory_pool_t>,
}

impl Pools {
    pub fn find(
        runtime: &Runtime,
        cpus: &[sys::hsa_agent_t],
        gpu: sys::hsa_agent_t,
    ) -> Result<Self> {
        let mut system = Vec::new();
        for &cpu in cpus {
            system.extend(global_pools(runtime, cpu)?);
        }
        let first = |pools: &[(sys::hsa_amd_memory_pool_t, u32)], with: u32, without: u32| {
            let fits = |flags: u32| flags & with != 0 && flags & without == 0;
            pools.iter().find(|(_, flags)| fits(*flags)).map(|(pool, _)| *pool)
        };
        let uncached = sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
        let kernel_arguments = first(&system, uncached, 0);
        let host = first(&system, sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, uncached)
            .or(kernel_arguments);
        let local = global_pools(runtime, gpu)?;
        let device = first(&local, sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 0);
        // An APU may have no memory of its own.
        Ok(Self { host, kernel_arguments, device: device.or(host) })
    }
}

/// The pools of an agent that can be allocated from, each with its flags.
fn global_pools(
    runtime: &Runtime,
    agent: sys::hsa_agent_t,
) -> Result<Vec<(sys::hsa_amd_memory_pool_t, u32)>> {
    let functions = runtime.functions();
    // SAFETY: the runtime listed this agent, and `list` pairs the callback with its data.
    let pools = query::list("hsa_amd_agent_iterate_memory_pools", |visit, data| unsafe {
        functions.hsa_amd_agent_iterate_memory_pools(agent, visit, data)
    })?;
    let mut found = Vec::new();
    for pool in pools {
        let number = |attribute| {
            // SAFETY: the attributes below are at most 32 bits wide.
            query::info::<u32>("hsa_amd_memory_pool_get_info", |value| unsafe {
                functions.hsa_amd_memory_pool_get_info(pool, attribute, value)
            })
        };
        if number(sys::HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == sys::HSA_AMD_SEGMENT_GLOBAL
            && number(sys::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0
        {
            found.push((pool, number(sys::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)?));
        }
    }
    Ok(found)
}

/// Allocates memory that one GPU can reach. Made by [`Gpu::memory`].
#[derive(Clone, Debug)]
pub struct GpuMemory {
    pub(crate) gpu: Gpu,
}

impl GpuMemory {
    /// A page-aligned buffer, zeroed unless it is in device memory.
    pub fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        let pools = self.gpu.pools();
        let pool = match placement {
            Placement::Host => pools.host.ok_or(Error::NoPool("host")),
            Placement::KernelArguments => pools.kernel_arguments.ok_or(Error::NoPool("uncached")),
            Placement::Device => pools.device.ok_or(Error::NoPool("device")),
        }?;
        let functions = self.gpu.runtime().functions();
        let mut start = ptr::null_mut();
        // SAFETY: the runtime listed this pool.
        let mut allocate = |flags| unsafe {
            functions.hsa_amd_memory_pool_allocate(pool, bytes.max(1), flags, &mut start)
        };
        // The GPU fetches commands only from executable pages. Older runtimes make every page
        // executable, and refuse the flag.
        let status = match allocate(sys::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG) {
            sys::HSA_STATUS_ERROR_INVALID_ARGUMENT => allocate(0),
            status => status,
        };
        let function = "hsa_amd_memory_pool_allocate";
        let start = NonNull::new(start.cast::<u8>())
            .filter(|_| status == sys::HSA_STATUS_SUCCESS)
            .ok_or(Error::Call { function, status: Status(status) })?;
        let buffer = Buffer { memory: self.clone(), start, bytes, placement };
        // SAFETY: one agent, and memory that the runtime has just allocated.
        Status::check("hsa_amd_agents_allow_access", unsafe {
            functions.hsa_amd_agents_allow_access(
                1,
                &self.gpu.raw(),
                ptr::null(),
                start.as_ptr().cast(),
            )
        })?;
        if placement != Placement::Device {
            // SAFETY: system memory of this size, which nothing else knows of yet.
            unsafe { start.write_bytes(0, bytes) };
        }
        Ok(buffer)
    }
}

/// Memory from one of the runtime's pools, freed on drop.
#[derive(Debug)]
pub struct Buffer {
    memory: GpuMemory,
    start: NonNull<u8>,
    bytes: usize,
    placement: Placement,
}

// SAFETY: the buffer owns its memory, and any thread may use or free it.
unsafe impl Send for Buffer {}
// SAFETY: shared references only read.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Where the GPU sees it.
    pub fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    /// Its size in bytes.
    pub fn len(&self) -> usize {
        self.bytes
    }

    /// Whether its size is zero.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Copies `bytes` in at `offset`.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let target = self.at(offset, bytes.len())?;
        if self.placement != Placement::Device {
            // SAFETY: `at` checked the range, and a slice cannot overlap memory that we own.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            return Ok(());
        }
        let mut staging = self.staging(bytes.len())?;
        for (index, chunk) in bytes.chunks(STAGING_BYTES).enumerate() {
            staging.write(0, chunk)?;
            self.copy_from(offset + index * STAGING_BYTES, &staging, 0, chunk.len())?;
        }
        Ok(())
    }

    /// Fills `bytes` from `offset`.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let source = self.at(offset, bytes.len())?;
        if self.placement != Placement::Device {
            // SAFETY: `at` checked the range, and a slice cannot overlap memory that we own.
            unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
            return Ok(());
        }
        let mut staging = self.staging(bytes.len())?;
        for (index, chunk) in bytes.chunks_mut(STAGING_BYTES).enumerate() {
            staging.copy_from(0, self, offset + index * STAGING_BYTES, chunk.len())?;
            staging.read(0, chunk)?;
        }
        Ok(())
    }

    fn staging(&self, bytes: usize) -> Result<Buffer> {
        self.memory.allocate(bytes.min(STAGING_BYTES), Placement::Host)
    }

    fn copy_from(&mut self, to: usize, other: &Buffer, from: usize, bytes: usize) -> Result<()> {
        let (target, source) = (self.at(to, bytes)?, other.at(from, bytes)?);
        let functions = self.memory.gpu.runtime().functions();
        // SAFETY: both ranges were checked, and lie in different allocations.
        Status::check("hsa_memory_copy", unsafe {
            functions.hsa_memory_copy(target.cast(), source.cast(), bytes)
        })
    }

    fn at(&self, offset: usize, bytes: usize) -> Result<*mut u8> {
        match offset.checked_add(bytes) {
            Some(end) if end <= self.bytes => Ok(self.start.as_ptr().wrapping_add(offset)),
            _ => Err(Error::OutOfBounds { offset, bytes, size: self.bytes }),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let functions = self.memory.gpu.runtime().functions();
        // SAFETY: the runtime allocated it, and it is freed once.
        unsafe { functions.hsa_amd_memory_pool_free(self.start.as_ptr().cast()) };
    }
}

impl Memory for GpuMemory {
    type Buffer = Buffer;

    fn alloc(&self, bytes: usize, kind: BufferKind) -> Result<Buffer, MemoryError> {
        let placement = match kind {
            // Nothing flushes the GPU's caches between its write and our read.
            BufferKind::Results | BufferKind::TraceControl => Placement::KernelArguments,
            // A trace arrives faster than the bus could carry it.
            BufferKind::TraceData => Placement::Device,
            _ => Placement::Host,
        };
        self.allocate(bytes, placement).map_err(MemoryError::new)
    }

    fn free(&self, buffer: Buffer) {
        drop(buffer);
    }

    fn address(&self, buffer: &Buffer) -> u64 {
        buffer.address()
    }

    fn write(&self, buffer: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        buffer.write(offset, bytes).map_err(MemoryError::new)
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
        buffer.read(offset, bytes).map_err(MemoryError::new)
    }
}
