//! What the driver's error numbers mean for each operation.

use std::{fmt, io};

use super::{Capability, Method, Version};

/// An operation of the PC-sampling ioctl, with the driver's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// List the capabilities.
    Query = 0,
    /// Create a session.
    Create = 1,
    /// Destroy a session.
    Destroy = 2,
    /// Start a session.
    Start = 3,
    /// Stop a session.
    Stop = 4,
}

/// Why PC sampling is not possible, or a step of it failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `/dev/kfd` cannot be opened or does not answer.
    #[error("cannot use /dev/kfd: {0}")]
    NoDriver(io::Error),
    /// The driver is older than KFD 1.16.
    #[error("PC sampling needs KFD 1.16 or later, and this driver is {0}")]
    DriverTooOld(Version),
    /// `ENOTTY`: the driver lacks the ioctl, as mainline Linux does.
    #[error("this kernel's driver has no PC sampling; it needs AMD's amdgpu-dkms")]
    NoIoctl,
    /// `EOPNOTSUPP`, or no capabilities: the GPU cannot sample, or not with these settings.
    #[error("the driver does not support PC sampling on this GPU, or not with these settings")]
    Unsupported,
    /// The driver's sampling interface is older than the first that is safe on this GPU.
    #[error(
        "{method} sampling on this GPU needs version {needed} of the driver's sampling interface, which is at {found}"
    )]
    #[non_exhaustive]
    InterfaceTooOld {
        /// The method asked for.
        method: Method,
        /// The first safe version.
        needed: Version,
        /// The driver's version.
        found: Version,
    },
    /// The GPU samples, but not in this way.
    #[error("this GPU does not offer {method} sampling as asked; it offers {}", list(offered))]
    #[non_exhaustive]
    NotOffered {
        /// The method asked for.
        method: Method,
        /// What the GPU offers.
        offered: Vec<Capability>,
    },
    /// Text that names no method.
    #[error("`{0}` is not a sampling method; use host-trap or stochastic")]
    UnknownMethod(String),
    /// The interval is out of range, or not a power of two where it must be.
    #[error("cannot sample every {interval} {}; this GPU offers {allowed}", allowed.unit)]
    #[non_exhaustive]
    BadInterval {
        /// The interval asked for.
        interval: u64,
        /// What the GPU allows.
        allowed: Capability,
    },
    /// `ENOSPC` from a query, however much room it was given.
    #[error("the driver's list of sampling capabilities keeps outgrowing its buffer")]
    BufferTooSmall,
    /// `EBUSY`: a debugger is attached, or the hardware is in use.
    #[error("cannot {0}: the GPU is busy, as it is under a debugger")]
    Busy(Operation),
    /// `EEXIST` from create: another session samples with other settings.
    #[error("another session already samples this GPU with different settings")]
    Conflict,
    /// `ENOMEM` from create.
    #[error("the driver has no memory for a sampling session")]
    NoMemory,
    /// `ENOMEM` from start.
    #[error("the driver is out of resources to start sampling")]
    OutOfResources,
    /// `EALREADY` from start.
    #[error("the sampling session is already started")]
    AlreadyStarted,
    /// `EALREADY` from stop.
    #[error("the sampling session is already stopped")]
    AlreadyStopped,
    /// `EINVAL`.
    #[error("cannot {0}: the driver finds a parameter invalid")]
    InvalidParameter(Operation),
    /// Create succeeded but returned trace id 0, which names no session.
    #[error("the driver returned the invalid trace id 0")]
    InvalidTrace,
    /// Any other error number.
    #[error("cannot {0}: {1}")]
    Other(Operation, io::Error),
}

impl Error {
    pub(super) fn from_driver(operation: Operation, error: io::Error) -> Self {
        use Operation::{Create, Query, Start, Stop};
        match (operation, error.raw_os_error().unwrap_or(0)) {
            (_, libc::ENOTTY) => Self::NoIoctl,
            (_, libc::EINVAL) => Self::InvalidParameter(operation),
            (Query, libc::ENOSPC) => Self::BufferTooSmall,
            (Query | Create, libc::EOPNOTSUPP) => Self::Unsupported,
            (Query | Create | Start, libc::EBUSY) => Self::Busy(operation),
            (Create, libc::EEXIST) => Self::Conflict,
            (Create, libc::ENOMEM) => Self::NoMemory,
            (Start, libc::ENOMEM) => Self::OutOfResources,
            (Start, libc::EALREADY) => Self::AlreadyStarted,
            (Stop, libc::EALREADY) => Self::AlreadyStopped,
            _ => Self::Other(operation, error),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Query => "list sampling capabilities",
            Self::Create => "create a sampling session",
            Self::Destroy => "destroy the sampling session",
            Self::Start => "start sampling",
            Self::Stop => "stop sampling",
        })
    }
}

fn list(capabilities: &[Capability]) -> String {
    capabilities.iter().map(Capability::to_string).collect::<Vec<_>>().join(", and ")
}
