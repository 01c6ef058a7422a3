//! What the software GPU refuses.

use aqlprofile::{Block, Coordinates};
use aqlprofile_pm4::{DecodeErrorKind, Opcode};

use crate::Unmapped;

/// Why the GPU refused a packet or a workload.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A PM4 packet could not run. Those before it have taken effect, and none after it.
    #[error("at dword {offset}: {fault}")]
    Stream {
        /// Where the packet starts in its stream.
        offset: usize,
        /// What is wrong with it.
        fault: Fault,
    },
    /// A vendor packet points at a stream that cannot be fetched.
    #[error("cannot fetch the packet's stream: {0}")]
    Fetch(Fault),
    /// An AQL packet is not a PM4 vendor packet, a kernel dispatch or a barrier.
    #[error("cannot run an AQL packet of type {packet_type} with setup {setup:#x}")]
    UnknownAqlPacket {
        /// The type in its header.
        packet_type: u8,
        /// The two bytes after the header, which hold a vendor packet's format.
        setup: u16,
    },
    /// A kernel dispatch has no dimensions, or a workgroup size of zero.
    #[error("a dispatch of {dimensions} dimensions cannot have workgroups of {workgroup:?}")]
    BadDispatch {
        /// The number of dimensions in the packet.
        dimensions: u16,
        /// The workgroup size in the packet.
        workgroup: [u16; 3],
    },
    /// Gfx9 has only waves of 64.
    #[error("{target} cannot run waves of 32")]
    NoWave32 {
        /// The GPU's target.
        target: &'static str,
    },
    /// A workload fires an event in a block that the GPU lacks.
    #[error("{target} has no block {block}")]
    NoSuchBlock {
        /// The GPU's target.
        target: &'static str,
        /// The block in the workload.
        block: Block,
    },
    /// A workload fires an event at a place that is absent or fused off.
    #[error("the GPU has no {block} at {place:?}")]
    NoSuchPlace {
        /// The block in the workload.
        block: Block,
        /// The place in the workload.
        place: Coordinates,
    },
    /// A workload runs in a VMID past the last.
    #[error("VMID {0} is past the limit of 15")]
    NoSuchVmid(u8),
    /// A fault was injected into a shader engine that is not tracing.
    #[error("shader engine {0} is not tracing")]
    NotTracing(u32),
}

/// What is wrong with a PM4 packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It cannot be decoded.
    #[error(transparent)]
    Malformed(#[from] DecodeErrorKind),
    /// The model has no such packet.
    #[error("cannot run {0}")]
    UnknownPacket(Opcode),
    /// The model has the packet, but not in this form.
    #[error("cannot run {0}")]
    Unsupported(&'static str),
    /// It names a register that the chip's tables lack.
    #[error("no profiling register is at {0:#x}")]
    UnknownRegister(u64),
    /// It reaches memory that is not mapped.
    #[error(transparent)]
    Unmapped(#[from] Unmapped),
    /// A memory address is not a multiple of the access's size.
    #[error("{address:#x} is not a multiple of {alignment}")]
    Misaligned {
        /// The address in the packet.
        address: u64,
        /// What it must be a multiple of.
        alignment: u64,
    },
    /// A `PRED_EXEC` region ends inside this packet, or past the end of the stream.
    #[error("a PRED_EXEC region ends at dword {0}, which is not a packet boundary")]
    BrokenRegion(usize),
    /// Several XCCs run the packet, and write different values to one address.
    #[error("XCCs race to write {0:#x}: the packet needs a PRED_EXEC")]
    Race(u64),
    /// A `WAIT_REG_MEM` tests for something that will never happen.
    #[error("WAIT_REG_MEM would hang: the value stays {0:#x}")]
    Hang(u32),
}
