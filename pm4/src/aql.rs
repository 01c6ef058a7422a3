//! The 64-byte packets of an HSA queue.
//!
//! ```
//! use aqlprofile_pm4::aql::{AqlPacket, FenceScope, Header, PacketType, VendorPacket};
//! use aqlprofile_pm4::{CachePolicy, IndirectBuffer};
//!
//! let stream = IndirectBuffer::new(0x7000_0000, 24, CachePolicy::Stream).unwrap();
//! let mut packet = VendorPacket::new(stream);
//! packet.header = Header::new(PacketType::VENDOR_SPECIFIC)
//!     .with_barrier()
//!     .with_fences(FenceScope::System, FenceScope::System);
//! packet.completion_signal = 0x1234;
//! assert_eq!(AqlPacket::decode(&packet.to_bytes()), AqlPacket::Vendor(packet));
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute};

use crate::IndirectBuffer;

/// The size of every AQL packet.
pub const PACKET_BYTES: usize = 64;

/// The kind of an AQL packet: `hsa_packet_type_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PacketType(pub u8);

impl PacketType {
    /// A [`VendorPacket`], or another of AMD's own formats.
    pub const VENDOR_SPECIFIC: Self = Self(0);
    /// A queue slot that is free, or still being written.
    pub const INVALID: Self = Self(1);
    /// A [`KernelDispatch`].
    pub const KERNEL_DISPATCH: Self = Self(2);
    /// A [`Barrier`] that waits for all of its signals.
    pub const BARRIER_AND: Self = Self(3);
    /// A call to a function built into the agent.
    pub const AGENT_DISPATCH: Self = Self(4);
    /// A [`Barrier`] that waits for any of its signals.
    pub const BARRIER_OR: Self = Self(5);
}

/// How far a packet's memory fence reaches: `hsa_fence_scope_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FenceScope {
    /// No fence.
    None = 0,
    /// The GPU itself.
    Agent = 1,
    /// Every agent, the host included.
    System = 2,
}

/// The first two bytes of every AQL packet. The default is a vendor packet without fences.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub struct Header(pub u16);

impl Header {
    const BARRIER: u16 = 1 << 8;
    const ACQUIRE_SHIFT: u16 = 9;
    const RELEASE_SHIFT: u16 = 11;

    /// A header with no barrier and no fences.
    pub const fn new(packet_type: PacketType) -> Self {
        Self(packet_type.0 as u16)
    }

    /// Makes the packet wait until all those before it have completed.
    pub const fn with_barrier(self) -> Self {
        Self(self.0 | Self::BARRIER)
    }

    /// Sets the fences before and after the packet.
    pub const fn with_fences(self, acquire: FenceScope, release: FenceScope) -> Self {
        let rest = self.0 & !(3 << Self::ACQUIRE_SHIFT | 3 << Self::RELEASE_SHIFT);
        let acquire = (acquire as u16) << Self::ACQUIRE_SHIFT;
        Self(rest | acquire | (release as u16) << Self::RELEASE_SHIFT)
    }

    /// The kind of packet.
    pub const fn packet_type(self) -> PacketType {
        PacketType(self.0 as u8)
    }
}

/// AMD's packet that runs a PM4 stream: `hsa_ext_amd_aql_pm4_packet_t`.
///
/// Whoever submits it sets the header and the completion signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct VendorPacket {
    /// Zero until the submitter sets it.
    pub header: Header,
    format: u16,
    stream: IndirectBuffer,
    dwords_left: u32,
    reserved: [u32; 8],
    /// The handle of a signal to decrement on completion, or zero.
    pub completion_signal: u64,
}

impl VendorPacket {
    /// The value that marks this among AMD's vendor formats.
    pub const PM4_FORMAT: u16 = 1;

    /// A packet that runs `stream`.
    #[inline]
    pub const fn new(stream: IndirectBuffer) -> Self {
        Self {
            header: Header::new(PacketType::VENDOR_SPECIFIC),
            format: Self::PM4_FORMAT,
            stream,
            dwords_left: 10,
            reserved: [0; 8],
            completion_signal: 0,
        }
    }

    /// Which of AMD's vendor formats this is. Only [`Self::PM4_FORMAT`] holds a stream.
    pub const fn format(&self) -> u16 {
        self.format
    }

    /// The command that points at the stream.
    pub const fn indirect_buffer(&self) -> IndirectBuffer {
        self.stream
    }
}

/// Launches a kernel: `hsa_kernel_dispatch_packet_t`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct KernelDispatch {
    /// Of type [`PacketType::KERNEL_DISPATCH`].
    pub header: Header,
    /// The number of dimensions, in the low two bits.
    pub setup: u16,
    /// Work-items in a workgroup, per dimension.
    pub workgroup_size: [u16; 3],
    /// Zero.
    pub reserved0: u16,
    /// Work-items in the grid, per dimension.
    pub grid_size: [u32; 3],
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// Bytes of LDS for each workgroup.
    pub group_segment_size: u32,
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// Zero.
    pub reserved2: u64,
    /// The handle of a signal to decrement on completion, or zero.
    pub completion_signal: u64,
}

impl KernelDispatch {
    /// A one-dimensional launch of `items` work-items, with no arguments and no signal.
    pub fn linear(kernel_object: u64, items: u32, workgroup_items: u16) -> Self {
        Self {
            header: Header::new(PacketType::KERNEL_DISPATCH),
            setup: 1,
            workgroup_size: [workgroup_items, 1, 1],
            grid_size: [items, 1, 1],
            kernel_object,
            ..Self::default()
        }
    }
}

/// Waits for signals to reach zero: `hsa_barrier_and_packet_t` or `hsa_barrier_or_packet_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Barrier {
    /// Of type [`PacketType::BARRIER_AND`] or [`PacketType::BARRIER_OR`].
    pub header: Header,
    reserved0: [u16; 3],
    /// The handles of the signals to wait for. Zero marks an unused entry.
    pub dependencies: [u64; 5],
    reserved2: u64,
    /// The handle of a signal to decrement on completion, or zero.
    pub completion_signal: u64,
}

impl Barrier {
    /// Waits for all of the signals.
    pub const fn and(dependencies: [u64; 5]) -> Self {
        let header = Header::new(PacketType::BARRIER_AND);
        Self { header, reserved0: [0; 3], dependencies, reserved2: 0, completion_signal: 0 }
    }

    /// Waits for any of the signals.
    pub const fn or(dependencies: [u64; 5]) -> Self {
        Self { header: Header::new(PacketType::BARRIER_OR), ..Self::and(dependencies) }
    }
}

macro_rules! byte_forms {
    ($($packet:ident),+) => {$(
        impl $packet {
            /// The packet as it stands in a queue.
            #[inline]
            pub const fn to_bytes(self) -> [u8; PACKET_BYTES] {
                transmute!(self)
            }

            /// Reads a queue slot as this kind of packet, whatever its header says.
            #[inline]
            pub const fn from_bytes(bytes: [u8; PACKET_BYTES]) -> Self {
                transmute!(bytes)
            }
        }

        impl From<$packet> for [u8; PACKET_BYTES] {
            fn from(packet: $packet) -> Self {
                packet.to_bytes()
            }
        }
    )+};
}

byte_forms!(VendorPacket, KernelDispatch, Barrier);

/// A queue slot, told apart by its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AqlPacket {
    /// A vendor packet that runs a PM4 stream.
    Vendor(VendorPacket),
    /// A kernel launch.
    KernelDispatch(KernelDispatch),
    /// A barrier that waits for all of its signals.
    BarrierAnd(Barrier),
    /// A barrier that waits for any of its signals.
    BarrierOr(Barrier),
    /// Anything else, including invalid slots and AMD's other vendor formats.
    Other(Header),
}

impl AqlPacket {
    /// Reads a queue slot.
    pub const fn decode(bytes: &[u8; PACKET_BYTES]) -> Self {
        let vendor = VendorPacket::from_bytes(*bytes);
        match vendor.header.packet_type() {
            PacketType::VENDOR_SPECIFIC if vendor.format == VendorPacket::PM4_FORMAT => {
                Self::Vendor(vendor)
            }
            PacketType::KERNEL_DISPATCH => Self::KernelDispatch(KernelDispatch::from_bytes(*bytes)),
            PacketType::BARRIER_AND => Self::BarrierAnd(Barrier::from_bytes(*bytes)),
            PacketType::BARRIER_OR => Self::BarrierOr(Barrier::from_bytes(*bytes)),
            _ => Self::Other(vendor.header),
        }
    }
}
