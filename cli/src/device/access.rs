//! Getting at a GPU through the runtime: choosing it, and taking it for ourselves.

use std::time::Duration;

use anyhow::Result;
use aqlprofile_hsa::{Gpu, Runtime};
use aqlprofile_kfd::System;
use aqlprofile_kfd::lease::GpuLease;

use crate::exit::{OrExit, Status};
use crate::output::{count, warn};

/// Starts the runtime, and returns the GPU with index `wanted`, or else all. There is at least one.
pub fn gpus(wanted: Option<usize>) -> Result<Vec<Gpu>> {
    let runtime = Runtime::load().map_err(|error| {
        Status::Unavailable.error(format!("{error}\n`aqlprofile doctor` may say why"))
    })?;
    let gpus = runtime.gpus().or_exit(Status::Unavailable)?;
    if gpus.is_empty() {
        return Err(Status::Unavailable.error(explain_no_gpu(&runtime)));
    }
    match wanted {
        None => Ok(gpus),
        Some(index) => gpus.get(index).map(|gpu| vec![gpu.clone()]).ok_or_else(|| {
            let present = count(gpus.len(), "GPU");
            Status::BadInput.error(format!(
                "there is no device {index}: the runtime shows {present}, numbered from 0"
            ))
        }),
    }
}

/// The runtime starts without the GPUs that it does not know, and says nothing.
fn explain_no_gpu(runtime: &Runtime) -> String {
    let message = format!("the runtime {} shows no GPU", runtime.path().display());
    match System::host().gpus().unwrap_or_default().first() {
        Some(gpu) => format!(
            "{message}, although the driver has a {}\n\
             It may be too old for that GPU, or ROCR_VISIBLE_DEVICES may hide it",
            gpu.name
        ),
        None => message,
    }
}

/// What to call a GPU: its product name, if it has one.
pub fn name(gpu: &Gpu) -> &str {
    if gpu.product().is_empty() { gpu.name() } else { gpu.product() }
}

/// Takes the GPU's counters, waiting up to `patience`. Where leases cannot work, goes on without.
pub fn lease(gpu: &Gpu, patience: Duration, count_others: bool) -> Result<Option<GpuLease>> {
    let shared = System::host().shared_gpu(gpu.pci());
    let shared = shared.map(|shared| if count_others { shared } else { shared.own_queues_only() });
    match shared.and_then(|shared| shared.lease(patience)) {
        Ok(lease) => Ok(Some(lease)),
        Err(error) if error.is_busy() => Err(error).or_exit(Status::Busy),
        Err(error) => {
            warn(format!("counting without a lease, so another profiler may interfere: {error}"));
            Ok(None)
        }
    }
}
