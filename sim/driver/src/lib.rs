//! A pretend kernel driver that puts software GPUs under the real ROCr runtime.
//!
//! Preload the library and name the GPUs. The program and the runtime need no change:
//!
//! ```sh
//! LD_PRELOAD=libaqlprofile_sim_driver.so AQLPROFILE_SIM_GPUS=mi210,mi300x ./program
//! ```
//!
//! The GPUs exist in that process alone, and the machine's real ones are hidden from it. Queues,
//! signals, barriers, copies and counter packets work. Kernels are not executed: a dispatch makes
//! events happen in proportion to its grid, so every number is simulated.
//!
//! | Module | Stands in for |
//! |---|---|
//! | `hooks` | The C library's and libdrm's way into the kernel |
//! | `files`, `topology` | The device nodes and sysfs |
//! | `kernel` | The ioctls of KFD and amdgpu |
//! | `processor` | The command processor, the runtime's own kernels and its trap handler |

mod device;
mod files;
mod hooks;
mod kernel;
mod processor;
mod topology;

use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// An `errno` value.
type Errno = libc::c_int;

/// Says what a real driver would put in the kernel log. An `errno` cannot name a cause, and there
/// is no caller to hand one to.
fn kernel_log(message: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("aqlprofile-sim: {message}\n").as_bytes());
}

/// Locks `mutex`, even after a panic: that has been reported as a GPU fault, which the runtime can
/// only learn of if the driver keeps answering.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `errno` of the system call that just failed.
fn last_errno() -> Errno {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}
