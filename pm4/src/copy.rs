//! `COPY_DATA`, which reads every counter and writes the privileged registers.

use crate::{high, join, low};

/// Where [`CopyData`] reads.
///
/// Register addresses are 64 bits wide because blocks outside the graphics core are reached
/// through the system management network (SMN), with routing in the upper half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// A memory-mapped register.
    Register(u64),
    /// Memory at a byte address.
    Memory(u64),
    /// Memory at a byte address, through the L2 cache.
    L2(u64),
    /// A privileged register, through the window that performance counters may use.
    PerfCounter(u64),
    /// A value in the packet.
    Immediate(u64),
    /// The GPU's clock.
    GpuClock,
    /// A `SRC_SEL` value that this crate has no name for.
    Other(u8),
}

impl Source {
    const fn encode(self) -> (u32, u64) {
        match self {
            Self::Register(address) => (0, address),
            Self::Memory(address) => (1, address),
            Self::L2(address) => (2, address),
            Self::PerfCounter(address) => (4, address),
            Self::Immediate(value) => (5, value),
            Self::GpuClock => (9, 0),
            Self::Other(select) => (select as u32 & 0xf, 0),
        }
    }

    const fn decode(control: u32, operand: u64) -> Self {
        match control & 0xf {
            0 => Self::Register(operand),
            1 => Self::Memory(operand),
            2 => Self::L2(operand),
            4 => Self::PerfCounter(operand),
            5 => Self::Immediate(operand),
            9 => Self::GpuClock,
            select => Self::Other(select as u8),
        }
    }
}

/// Where [`CopyData`] or [`WriteData`](crate::WriteData) writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Destination {
    /// A memory-mapped register.
    Register(u64),
    /// Memory at a byte address, through the L2 cache. This is how gfx12 writes memory.
    L2(u64),
    /// A privileged register, through the window that performance counters may use.
    PerfCounter(u64),
    /// Memory at a byte address.
    Memory(u64),
    /// A `DST_SEL` value that this crate has no name for.
    Other(u8),
}

impl Destination {
    pub(crate) const fn encode(self) -> (u32, u64) {
        match self {
            Self::Register(address) => (0, address),
            Self::L2(address) => (2, address),
            Self::PerfCounter(address) => (4, address),
            Self::Memory(address) => (5, address),
            Self::Other(select) => (select as u32 & 0xf, 0),
        }
    }

    pub(crate) const fn decode(control: u32, address: u64) -> Self {
        match control >> 8 & 0xf {
            0 => Self::Register(address),
            2 => Self::L2(address),
            4 => Self::PerfCounter(address),
            5 => Self::Memory(address),
            select => Self::Other(select as u8),
        }
    }
}

/// How an access treats the L2 cache. Gfx12 reads the same two bits as a temporal hint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CachePolicy {
    /// Cached as usual (gfx12: regular).
    #[default]
    Lru = 0,
    /// Evicted first (gfx12: non-temporal).
    Stream = 1,
    /// Not allocated on a miss (gfx12: high priority).
    NoAllocate = 2,
    /// Not cached (gfx12: last use).
    Bypass = 3,
}

impl CachePolicy {
    /// Gfx12's name for [`Self::Bypass`].
    pub const LAST_USE: Self = Self::Bypass;
}

/// How much [`CopyData`] moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Width {
    /// One dword. Memory addresses must be multiples of 4.
    #[default]
    Bits32 = 0,
    /// Two dwords: a register and the next one. Memory addresses must be multiples of 8.
    Bits64 = 1,
}

impl Width {
    /// 4 or 8.
    pub const fn bytes(self) -> usize {
        4 << self as usize
    }
}

packet! {
    /// `COPY_DATA`: moves one or two dwords between registers, memory and the packet itself.
    CopyData = COPY_DATA { control, source_low, source_high, destination_low, destination_high }
}

impl CopyData {
    /// The index of the destination address's low dword, for filling in a prepared packet. The
    /// high dword follows it.
    pub const DESTINATION_DWORD: usize = core::mem::offset_of!(Self, destination_low) / 4;
    const SOURCE_POLICY_SHIFT: u32 = 13;
    const DESTINATION_POLICY_SHIFT: u32 = 25;
    const WIDTH_SHIFT: u32 = 16;
    const CONFIRM: u32 = 1 << 20;

    /// A 32-bit copy with the default cache policy, which the next packet does not wait for.
    #[inline]
    pub const fn new(source: Source, destination: Destination) -> Self {
        let (source_select, source) = source.encode();
        let (destination_select, destination) = destination.encode();
        Self {
            header: Self::HEADER,
            control: source_select | destination_select << 8,
            source_low: low(source),
            source_high: high(source),
            destination_low: low(destination),
            destination_high: high(destination),
        }
    }

    /// Sets the cache policy of both sides.
    #[inline]
    pub const fn with_cache_policy(mut self, policy: CachePolicy) -> Self {
        let both = 1 << Self::SOURCE_POLICY_SHIFT | 1 << Self::DESTINATION_POLICY_SHIFT;
        self.control = self.control & !(3 * both) | (policy as u32 * both);
        self
    }

    /// Sets how much is copied.
    #[inline]
    pub const fn with_width(mut self, width: Width) -> Self {
        self.control &= !(1 << Self::WIDTH_SHIFT);
        self.control |= (width as u32) << Self::WIDTH_SHIFT;
        self
    }

    /// Makes the next packet wait until the write has landed.
    #[inline]
    pub const fn confirmed(mut self) -> Self {
        self.control |= Self::CONFIRM;
        self
    }

    /// Where the packet reads.
    #[inline]
    pub const fn source(self) -> Source {
        Source::decode(self.control, join(self.source_low, self.source_high))
    }

    /// Where the packet writes.
    #[inline]
    pub const fn destination(self) -> Destination {
        Destination::decode(self.control, join(self.destination_low, self.destination_high))
    }

    /// How much is copied.
    #[inline]
    pub const fn width(self) -> Width {
        if self.control >> Self::WIDTH_SHIFT & 1 == 0 { Width::Bits32 } else { Width::Bits64 }
    }

    /// Whether the next packet waits for the write.
    pub const fn is_confirmed(self) -> bool {
        self.control & Self::CONFIRM != 0
    }
}
