//! The lease on a whole GPU.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, process};

use super::{DriverLock, Lease, LeaseError, ProfilerIoctl, SlotPool, Wait};
use crate::calls::DeviceFile;
use crate::system::KFD_DEVICE;
use crate::{Gpu, PciAddress, System};

/// A GPU that has been looked up once, so that each lease costs only a few system calls.
#[derive(Clone, Debug)]
pub struct SharedGpu {
    pool: SlotPool,
    /// The driver's lock, or why there is none.
    driver: Result<Lock, DriverLock>,
    all_queues: bool,
}

/// The sole right to count on one GPU or partition, held until this is dropped or the process ends.
#[derive(Debug)]
#[must_use = "dropping a lease gives it up"]
pub struct GpuLease {
    driver_lock: DriverLock,
    // Released before the lease, so that the next holder finds the driver's lock free.
    _unlock: Option<Unlock>,
    _lease: Lease,
}

impl System {
    /// Takes the GPU at `pci` for counting; see [`SharedGpu::lease`].
    pub fn lease_gpu(&self, pci: PciAddress, timeout: Duration) -> Result<GpuLease, LeaseError> {
        self.shared_gpu(pci)?.lease(timeout)
    }

    /// Looks up the GPU at `pci`, for a caller that leases it often.
    pub fn shared_gpu(&self, pci: PciAddress) -> Result<SharedGpu, LeaseError> {
        let gpu = self.gpu_at(pci).ok_or(LeaseError::UnknownGpu(pci))?;
        let driver = self.open_device(KFD_DEVICE).map_err(|_| DriverLock::Failed).and_then(|kfd| {
            let form = ProfilerIoctl::probe(&*kfd).ok_or(DriverLock::Absent)?;
            Ok(Lock { kfd: kfd.into(), form, gpu_id: gpu.gpu_id })
        });
        Ok(SharedGpu { pool: self.gpu_pool(&gpu), driver, all_queues: true })
    }

    pub(crate) fn gpu_pool(&self, gpu: &Gpu) -> SlotPool {
        SlotPool::new(format!("GPU {}", gpu.pci), self.path(gpu.node_folder()), 1)
    }
}

impl SharedGpu {
    /// Stops the driver's lock from turning counting on for other processes' queues. This suits
    /// per-dispatch counting, where their waves would spoil the numbers.
    #[must_use]
    pub fn own_queues_only(self) -> Self {
        Self { all_queues: false, ..self }
    }

    /// Takes the GPU for counting, waiting up to `timeout` for its holder.
    ///
    /// A start packet resets all of a GPU's counters, so there is one holder at a time, even
    /// within a process. The driver's profiler lock is taken too, where it exists and this
    /// process may.
    pub fn lease(&self, timeout: Duration) -> Result<GpuLease, LeaseError> {
        let mut wait = Wait::new();
        let lease = self.pool.acquire(1, timeout)?;
        let (driver_lock, unlock) = match &self.driver {
            Err(reason) => (*reason, None),
            Ok(lock) => loop {
                match lock.set(true, self.all_queues).map_err(|error| error.raw_os_error()) {
                    Ok(()) => {
                        let unlock = Unlock { lock: lock.clone(), owner: process::id() };
                        break (DriverLock::Held, Some(unlock));
                    }
                    Err(Some(libc::EBUSY)) if wait.pause(timeout) => {}
                    Err(Some(libc::EBUSY)) => {
                        let resource = self.pool.name.clone();
                        return Err(LeaseError::Busy { resource, holders: Vec::new() });
                    }
                    // This process took it for another partition of the card, and releases it there.
                    Err(Some(libc::EALREADY)) => break (DriverLock::Held, None),
                    Err(Some(libc::EPERM | libc::EACCES)) => break (DriverLock::Denied, None),
                    Err(_) => break (DriverLock::Failed, None),
                }
            },
        };
        Ok(GpuLease { driver_lock, _unlock: unlock, _lease: lease })
    }
}

impl GpuLease {
    /// Whether the driver's profiler lock came with the lease.
    pub fn driver_lock(&self) -> DriverLock {
        self.driver_lock
    }
}

#[derive(Clone)]
struct Lock {
    kfd: Arc<dyn DeviceFile>,
    form: ProfilerIoctl,
    gpu_id: u32,
}

impl Lock {
    fn set(&self, locked: bool, all_queues: bool) -> io::Result<()> {
        self.form.set_locked(&*self.kfd, self.gpu_id, locked, all_queues)
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.form.fmt(f)
    }
}

#[derive(Debug)]
struct Unlock {
    lock: Lock,
    /// A forked child has a copy of this value, but not the lock.
    owner: u32,
}

impl Drop for Unlock {
    fn drop(&mut self) {
        if process::id() == self.owner {
            // If this fails, the lock still ends with the process.
            let _ = self.lock.set(false, false);
        }
    }
}
