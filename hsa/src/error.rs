use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::sys;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error(
        "cannot load the HSA runtime: {reason}. Install ROCm's runtime (libhsa-runtime64.so.1), \
         or set AQLPROFILE_HSA_RUNTIME to its path"
    )]
    NotFound { reason: String },
    #[error("no HSA runtime is loaded in this process")]
    NotInProcess,
    #[error("{} has no `{function}`: ROCr 5.2 or later is needed", path.display())]
    MissingFunction { path: PathBuf, function: &'static str },
    #[error("the HSA runtime did not start ({0}): is /dev/kfd there, and may this user open it?")]
    Start(Status),
    #[error("{function} failed: {status}")]
    Call { function: &'static str, status: Status },
    #[error("{0:#x} is not an agent of the HSA runtime")]
    NotAnAgent(u64),
    #[error("agent {0:#x} is not a GPU")]
    NotAGpu(u64),
    #[error("the packets are for a {agent} that is not this {gpu}: build them from `Gpu::agent`")]
    WrongAgent { gpu: String, agent: aqlprofile::Target },
    #[error("the HSA runtime has no pool of {0} memory for this GPU")]
    NoPool(&'static str),
    #[error("{bytes} bytes at offset {offset} do not fit a buffer of {size}")]
    OutOfBounds { offset: usize, bytes: usize, size: usize },
    #[error("the GPU did not answer within {0:?}")]
    Timeout(Duration),
    #[error("the GPU stopped the queue: {0}")]
    QueueFault(Status),
    #[error("the queue was shut down after an earlier failure")]
    QueueClosed,
    #[error("the executable has no kernel named `{0}`")]
    NoSuchKernel(String),
    #[error("the kernel takes {expected} bytes of arguments, not {given}")]
    Arguments { expected: usize, given: usize },
    #[error("`{uri}` is not a code-object URI: {reason}")]
    BadUri { uri: String, reason: &'static str },
    #[error(transparent)]
    Profile(#[from] aqlprofile::Error),
}

/// An `hsa_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    /// Turns the status that `function` returned into a result.
    pub fn check(function: &'static str, status: u32) -> Result<()> {
        match status {
            sys::HSA_STATUS_SUCCESS | sys::HSA_STATUS_INFO_BREAK => Ok(()),
            _ => Err(Error::Call { function, status: Status(status) }),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Not `hsa_status_string`: errors outlive the runtime.
        let meaning = match self.0 {
            sys::HSA_STATUS_SUCCESS => "success",
            sys::HSA_STATUS_ERROR_INVALID_ARGUMENT => "invalid argument",
            sys::HSA_STATUS_ERROR_INVALID_QUEUE_CREATION => "no such kind of queue",
            sys::HSA_STATUS_ERROR_INVALID_ALLOCATION => "invalid allocation",
            sys::HSA_STATUS_ERROR_INVALID_AGENT => "invalid agent",
            sys::HSA_STATUS_ERROR_INVALID_SIGNAL => "invalid signal",
            sys::HSA_STATUS_ERROR_INVALID_QUEUE => "invalid queue",
            sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES => "out of resources",
            sys::HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => "malformed packet",
            sys::HSA_STATUS_ERROR_NOT_INITIALIZED => "runtime not initialised",
            sys::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => "incompatible arguments",
            sys::HSA_STATUS_ERROR_INVALID_ISA | sys::HSA_STATUS_ERROR_INVALID_ISA_NAME => {
                "unknown instruction set"
            }
            sys::HSA_STATUS_ERROR_INVALID_CODE_OBJECT => "invalid code object",
            sys::HSA_STATUS_ERROR_INVALID_EXECUTABLE => "invalid executable",
            sys::HSA_STATUS_ERROR_VARIABLE_UNDEFINED => "undefined variable",
            sys::HSA_STATUS_ERROR_EXCEPTION => "exception on the GPU",
            _ => "error",
        };
        write!(f, "{meaning}, HSA status {:#x}", self.0)
    }
}
