//! PC sampling through the runtime's `hsa_ven_amd_pcs_*` extension.
//!
//! A [`Sampler`] receives the samples of this process's waves, and a [`Profile`] counts them by
//! code object, function and offset.
//!
//! ```no_run
//! use std::sync::{Arc, Mutex};
//! use aqlprofile_hsa::pc_sampling::{self, Profile, Request, Sampler};
//! use aqlprofile_hsa::{Executable, Runtime};
//!
//! let gpu = &Runtime::load()?.gpus()?[0];
//! let executable = Executable::load(gpu, &std::fs::read("kernels.hsaco")?)?;
//! let mut profile = Profile::default();
//! for code in executable.code_objects()? {
//!     profile.load(&code, &executable.kernels()?);
//! }
//!
//! let profile = Arc::new(Mutex::new(profile));
//! let shared = profile.clone();
//! let config = pc_sampling::resolve(gpu, Request::default())?;
//! let sampler = Sampler::start(gpu, config, move |batch| shared.lock().unwrap().add(batch))?;
//! // The kernels run here.
//! sampler.stop()?;
//!
//! for (site, samples) in profile.lock().unwrap().sites() {
//!     println!("{samples} at {:?}+{:#x}", site.function, site.offset);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod extension;
mod profile;
mod sampler;
mod symbols;
#[cfg(test)]
mod tests;

use aqlprofile_kfd::System;
use aqlprofile_kfd::pc_sampling as driver;
pub use driver::{Activity, Capability, Config, Method, Request, Sample, Unit};
use extension::Extension;
pub use profile::{Profile, Site};
pub use sampler::{Batch, Sampler};

use crate::Gpu;

/// Why PC sampling is not possible, or a step of it failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runtime lacks the extension.
    #[error("this HSA runtime has no PC sampling; use ROCm 6.3 or later")]
    NoExtension,
    /// The runtime delivers host-trap samples only.
    #[error("this HSA runtime is too old for stochastic sampling; use host-trap, or ROCm 7")]
    NoStochastic,
    /// Another session has the GPU.
    #[error("another session is already sampling this GPU")]
    Busy,
    /// The driver or the GPU cannot sample as asked.
    #[error(transparent)]
    Driver(#[from] driver::Error),
    /// A call into the runtime failed.
    #[error(transparent)]
    Runtime(#[from] crate::Error),
}

/// The ways of sampling `gpu` that the runtime offers now.
pub fn capabilities(gpu: &Gpu) -> Result<Vec<Capability>, Error> {
    Extension::of(gpu.runtime())?.capabilities(gpu.handle())
}

/// The settings that meet `request` on `gpu`.
pub fn resolve(gpu: &Gpu, request: Request) -> Result<Config, Error> {
    let extension = Extension::of(gpu.runtime())?;
    let system = System::host();
    // The runtime folds the driver's refusals into one status, and offers methods that are not
    // yet safe at the driver's version. So the driver is asked first.
    let config = match system.gpu_at(gpu.pci()) {
        Some(device) => system.pc_sampling(&device)?.resolve(request)?,
        None => request.resolve(&extension.capabilities(gpu.handle())?)?,
    };
    extension.check_method(config.method).map(|()| config)
}
