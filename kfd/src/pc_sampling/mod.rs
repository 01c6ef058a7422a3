//! PC sampling: what the driver offers, its sessions, and the records that the GPU writes.
//!
//! The driver only switches sampling on and off. The samples themselves arrive through the HSA
//! runtime; `aqlprofile_hsa::pc_sampling` receives them.
//!
//! ```no_run
//! use aqlprofile_kfd::System;
//! use aqlprofile_kfd::pc_sampling::Request;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let system = System::host();
//! let driver = system.pc_sampling(&system.gpus()?[0])?;
//! let config = Request::default().resolve(&driver.capabilities()?)?;
//! let mut session = driver.create(config)?;
//! session.start()?;
//! // Dropping the session stops and destroys it.
//! # Ok(()) }
//! ```

mod config;
mod driver;
mod error;
mod record;

pub use config::{Capability, Config, Method, Request, Unit};
pub use driver::{Driver, Session, Version};
pub use error::{Error, Operation};
pub use record::{Activity, Instruction, Place, RECORD_BYTES, Sample, Snapshot, Stall};
