//! The AMD kernel driver's side of profiling, with no HSA runtime.
//!
//! ```no_run
//! use std::time::Duration;
//! use aqlprofile_kfd::System;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let system = System::host();
//!     for gpu in system.gpus()? {
//!         // Why counters would be zero or refused, and what fixes it.
//!         for finding in system.check_gpu(gpu.pci) {
//!             eprintln!("{}: {finding}", finding.severity());
//!         }
//!         let Some(target) = gpu.target else { continue };
//!
//!         // An agent with this GPU's own register bases and fused-off CUs.
//!         let agent = system.agent_at(gpu.pci, target, gpu.topology)?;
//!
//!         // Nobody else counts on it until the lease is dropped or this process ends.
//!         let _lease = system.lease_gpu(gpu.pci, Duration::from_secs(10))?;
//!         println!("{} at {} has {} blocks", gpu.name, gpu.pci, agent.blocks().count());
//!     }
//!     Ok(())
//! }
//! ```
//!
//! Everything starts from a [`System`], whose filesystem root and [`SystemCalls`] are replaceable.
//!
//! | For | See |
//! |---|---|
//! | Agents, register bases and CU bitmaps | [`System::nodes`], [`System::agent_at`] |
//! | Why counters are zero or refused | [`doctor`] |
//! | Sharing counters between processes | [`lease`] |
//! | The IOMMU's counters | [`perf`] |
//! | PC sampling | [`pc_sampling`] |

mod abi;
mod calls;
mod discovery;
pub mod doctor;
pub mod lease;
pub mod pc_sampling;
mod pci;
pub mod perf;
mod system;
mod topology;

pub use calls::{DeviceFile, SystemCalls};
pub use discovery::Discovered;
pub use pci::{ParsePciAddressError, PciAddress};
pub use system::System;
pub use topology::{Gpu, Node, TopologyError};
