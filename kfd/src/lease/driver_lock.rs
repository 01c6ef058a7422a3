//! The driver's own profiler lock, `AMDKFD_IOC_PROFILER`.

use std::io;

use crate::abi::{self, NarrowProfilerArgs, WideProfilerArgs};
use crate::calls::{DeviceFile, ioctl};

const OPERATION_COUNTERS: u32 = 0;
const OPERATION_VERSION: u32 = 2;

/// What came of asking for the driver's profiler lock, which keeps out AMD's profilers
/// and turns counting on for every process's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverLock {
    /// This process holds it.
    Held,
    /// The driver has no such lock.
    Absent,
    /// It needs `CAP_PERFMON`.
    Denied,
    /// The driver refused for another reason, or `/dev/kfd` cannot be opened.
    Failed,
}

/// The form in which this driver takes the request.
#[derive(Clone, Copy, Debug)]
pub enum ProfilerIoctl {
    Narrow,
    Wide { request: u32 },
}

impl ProfilerIoctl {
    /// Asks for the interface's version, which changes nothing.
    pub fn probe(kfd: &dyn DeviceFile) -> Option<Self> {
        let mut narrow = NarrowProfilerArgs { operation: OPERATION_VERSION, ..Default::default() };
        if ioctl(kfd, abi::PROFILER_UPSTREAM, &mut narrow, &mut []).is_ok() {
            // The driver goes by the request's number and ignores its size, so one with the wide
            // layout answers too. It shows itself by putting the version one word later.
            return Some(match (narrow.gpu_id, narrow.lock) {
                (0, 1..) => Self::Wide { request: abi::PROFILER_UPSTREAM_WIDE },
                _ => Self::Narrow,
            });
        }
        let mut wide = WideProfilerArgs { operation: OPERATION_VERSION, ..Default::default() };
        let answer = ioctl(kfd, abi::PROFILER_DKMS, &mut wide, &mut []);
        answer.ok().map(|()| Self::Wide { request: abi::PROFILER_DKMS })
    }

    pub fn set_locked(
        self,
        kfd: &dyn DeviceFile,
        gpu_id: u32,
        lock: bool,
        all_queues: bool,
    ) -> io::Result<()> {
        let (operation, lock, enable_counting) =
            (OPERATION_COUNTERS, lock.into(), all_queues.into());
        match self {
            Self::Narrow => {
                let mut arguments = NarrowProfilerArgs { operation, gpu_id, lock, enable_counting };
                ioctl(kfd, abi::PROFILER_UPSTREAM, &mut arguments, &mut [])
            }
            Self::Wide { request } => {
                let mut arguments = WideProfilerArgs {
                    operation,
                    gpu_id,
                    lock,
                    enable_counting,
                    ..Default::default()
                };
                ioctl(kfd, request, &mut arguments, &mut [])
            }
        }
    }
}
