//! Privileged counters, which the kernel programs: the IOMMU's, through perf events.
//!
//! Each step returns the type that allows the next:
//!
//! ```no_run
//! use std::time::Duration;
//! use aqlprofile_kfd::System;
//!
//! # fn main() -> Result<(), aqlprofile_kfd::perf::Error> {
//! for iommu in System::host().iommu_event_sources()? {
//!     let registered = iommu.register(["mem_trans_total", "mem_iommu_tlb_pte_mis"])?;
//!     let running = registered.acquire(Duration::from_secs(5))?.start()?;
//!     // The work to measure goes here; `running.query()` reads without stopping.
//!     let stopped = running.stop()?;
//!     for (event, reading) in registered.events().zip(stopped.query()?) {
//!         println!("{event}: {}", reading.value);
//!     }
//!     stopped.release();
//! }
//! # Ok(()) }
//! ```
//!
//! A wrong order does not compile. Counters cannot start before they are acquired:
//!
//! ```compile_fail,E0599
//! fn early(registered: aqlprofile_kfd::perf::Registered) { registered.start(); }
//! ```
//!
//! nor be read after their release:
//!
//! ```compile_fail,E0382
//! fn late(stopped: aqlprofile_kfd::perf::Stopped) { stopped.release(); stopped.query(); }
//! ```

mod counters;
mod source;

use std::io;
use std::path::PathBuf;

pub use counters::{Reading, Registered, Running, Stopped};
pub use source::EventSource;

use crate::lease::LeaseError;

/// Why privileged counters cannot be listed or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file that describes the event source is missing or makes no sense.
    #[error("cannot read {}: {reason}", path.display())]
    #[non_exhaustive]
    Description {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The source has no such event or field, or a value does not fit its field.
    #[error("bad event `{event}`: {reason}")]
    #[non_exhaustive]
    BadEvent {
        /// The event as it was given.
        event: String,
        /// What is wrong with it.
        reason: String,
    },
    /// There are more events than slots, or other processes hold the slots.
    #[error(transparent)]
    Lease(#[from] LeaseError),
    /// The kernel does not let this process count.
    #[error("counting `{0}` needs CAP_PERFMON, or kernel.perf_event_paranoid at 0 or less")]
    Denied(String),
    /// A system call failed.
    #[error("cannot {action} `{event}`: {cause}")]
    #[non_exhaustive]
    Kernel {
        /// What was tried.
        action: &'static str,
        /// The event as it was given.
        event: String,
        /// What the kernel said.
        cause: io::Error,
    },
}
