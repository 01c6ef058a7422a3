//! Packets that wait and flush.

use core::ops::Range;

use crate::{high, join, low};

/// A pipeline event: AMD's `VGT_EVENT_TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventType(pub u8);

impl EventType {
    /// Waits until the compute waves already launched have finished.
    pub const CS_PARTIAL_FLUSH: Self = Self(0x07);
    /// Makes the thread tracer write out what it holds.
    pub const THREAD_TRACE_FINISH: Self = Self(0x37);

    /// AMD's name for the event, if it is one of those above.
    pub const fn name(self) -> Option<&'static str> {
        match self {
            Self::CS_PARTIAL_FLUSH => Some("CS_PARTIAL_FLUSH"),
            Self::THREAD_TRACE_FINISH => Some("THREAD_TRACE_FINISH"),
            _ => None,
        }
    }
}

packet! {
    /// `EVENT_WRITE`: sends an event down the pipeline.
    EventWrite = EVENT_WRITE { control }
}

impl EventWrite {
    /// Waits until earlier kernels have finished.
    pub const WAIT_IDLE: Self = Self::new(EventType::CS_PARTIAL_FLUSH);

    /// Sends `event`, with the event index that its type requires.
    #[inline]
    pub const fn new(event: EventType) -> Self {
        let index = if matches!(event, EventType::CS_PARTIAL_FLUSH) { 4 } else { 0 };
        Self { header: Self::HEADER, control: index << 8 | event.0 as u32 & 0x3f }
    }

    /// The event sent.
    pub const fn event(self) -> EventType {
        EventType(self.control as u8 & 0x3f)
    }
}

/// `ACQUIRE_MEM` measures memory in blocks of 256 bytes.
const BLOCK_SHIFT: u32 = 8;
const ACQUIRE_POLL_INTERVAL: u32 = 0x10;

/// The size and base fields for a range, low dword first.
///
/// The size is the one that AMD's library sends. It covers every block that the range touches,
/// unless the length is a multiple of 256 and the address is not: then it lacks the last.
const fn blocks(address: u64, bytes: u64) -> [u32; 4] {
    let partial = (bytes & 0xff != 0) as u64;
    let size = (bytes.saturating_add(address & 0xff) >> BLOCK_SHIFT) + partial;
    let base = address >> BLOCK_SHIFT;
    [low(size), high(size) & 0xff, low(base), high(base) & 0xff]
}

const fn range(size: u64, base: u64) -> Range<u64> {
    let start = base << BLOCK_SHIFT;
    start..start.saturating_add(size << BLOCK_SHIFT)
}

packet! {
    /// `ACQUIRE_MEM` as gfx9 takes it: flushes or invalidates caches over a range of memory.
    AcquireMemGfx9 = ACQUIRE_MEM { actions, size_low, size_high, base_low, base_high, interval }
}

impl AcquireMemGfx9 {
    /// `CP_COHER_CNTL` bits that write L2 back, and invalidate it and the caches in front of it:
    /// `TC_WB`, `TCL1`, `TC`, `SH_KCACHE` and `SH_ICACHE`.
    const FLUSH_ALL: u32 = 1 << 18 | 1 << 22 | 1 << 23 | 1 << 27 | 1 << 29;

    /// Applies `actions`, a `CP_COHER_CNTL` value, to `bytes` from `address`.
    #[inline]
    pub const fn new(address: u64, bytes: u64, actions: u32) -> Self {
        let [size_low, size_high, base_low, base_high] = blocks(address, bytes);
        let (header, interval) = (Self::HEADER, ACQUIRE_POLL_INTERVAL);
        Self { header, actions, size_low, size_high, base_low, base_high, interval }
    }

    /// Makes what the GPU wrote to a range visible to the host. If `bytes` is a multiple of 256
    /// and `address` is not, the range ends a block short, as AMD's does: pass one byte more.
    #[inline]
    pub const fn flush(address: u64, bytes: u64) -> Self {
        Self::new(address, bytes, Self::FLUSH_ALL)
    }

    /// The memory covered.
    pub const fn range(self) -> Range<u64> {
        range(join(self.size_low, self.size_high), join(self.base_low, self.base_high))
    }

    /// The `CP_COHER_CNTL` value.
    pub const fn actions(self) -> u32 {
        self.actions
    }
}

packet! {
    /// `ACQUIRE_MEM` from gfx10 on: flushes or invalidates caches over a range of memory.
    AcquireMem = ACQUIRE_MEM { reserved, size_low, size_high, base_low, base_high, interval, actions }
}

impl AcquireMem {
    /// `GCR_CNTL` bits that write L2 back: `GL2_WB`, in forward sequence.
    const WRITE_BACK_L2: u32 = 1 << 15 | 1 << 16;

    /// Applies `actions`, a `GCR_CNTL` value, to `bytes` from `address`.
    #[inline]
    pub const fn new(address: u64, bytes: u64, actions: u32) -> Self {
        let [size_low, size_high, base_low, base_high] = blocks(address, bytes);
        let (header, interval) = (Self::HEADER, ACQUIRE_POLL_INTERVAL);
        Self { header, reserved: 0, size_low, size_high, base_low, base_high, interval, actions }
    }

    /// Makes what the GPU wrote to a range visible to the host. If `bytes` is a multiple of 256
    /// and `address` is not, the range ends a block short, as AMD's does: pass one byte more.
    #[inline]
    pub const fn flush(address: u64, bytes: u64) -> Self {
        Self::new(address, bytes, Self::WRITE_BACK_L2)
    }

    /// The memory covered.
    pub const fn range(self) -> Range<u64> {
        range(join(self.size_low, self.size_high), join(self.base_low, self.base_high))
    }

    /// The `GCR_CNTL` value.
    pub const fn actions(self) -> u32 {
        self.actions
    }
}

/// What [`WaitRegMem`] watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Poll {
    /// A register. The value goes into the packet as it is.
    Register(u32),
    /// A dword of memory, at a byte address that is a multiple of 4.
    Memory(u64),
}

/// How [`WaitRegMem`] compares the masked value with its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    /// Never waits.
    Always = 0,
    /// `value < reference`
    Less = 1,
    /// `value <= reference`
    LessOrEqual = 2,
    /// `value == reference`
    Equal = 3,
    /// `value != reference`
    NotEqual = 4,
    /// `value >= reference`
    GreaterOrEqual = 5,
    /// `value > reference`
    Greater = 6,
    /// The one encoding left, which has no meaning and is taken as never true.
    Reserved = 7,
}

packet! {
    /// `WAIT_REG_MEM`: stalls the queue until a register or a dword of memory passes a test.
    WaitRegMem = WAIT_REG_MEM { control, address_low, address_high, reference, mask, interval }
}

impl WaitRegMem {
    const MEMORY_SPACE: u32 = 1 << 4;

    /// Waits until `value & mask` compares with `reference` as asked, polling at an interval of 4.
    #[inline]
    pub const fn new(poll: Poll, mask: u32, compare: Compare, reference: u32) -> Self {
        let (space, address) = match poll {
            Poll::Register(register) => (0, register as u64),
            Poll::Memory(address) => (Self::MEMORY_SPACE, address),
        };
        Self {
            header: Self::HEADER,
            control: space | compare as u32,
            address_low: low(address),
            address_high: high(address),
            reference,
            mask,
            interval: 4,
        }
    }

    /// Sets the pause between polls, in units of 16 clocks.
    #[inline]
    pub const fn with_interval(mut self, interval: u16) -> Self {
        self.interval = interval as u32;
        self
    }

    /// What is watched.
    pub const fn poll(self) -> Poll {
        if self.control & Self::MEMORY_SPACE == 0 {
            Poll::Register(self.address_low)
        } else {
            Poll::Memory(join(self.address_low, self.address_high))
        }
    }

    /// The bits that take part in the test.
    pub const fn mask(self) -> u32 {
        self.mask
    }

    /// The test.
    pub const fn compare(self) -> Compare {
        use Compare::*;
        [Always, Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater, Reserved]
            [self.control as usize & 7]
    }

    /// What the masked value is compared with.
    pub const fn reference(self) -> u32 {
        self.reference
    }

    /// Whether reading `value` ends the wait.
    pub const fn is_satisfied_by(self, value: u32) -> bool {
        let value = value & self.mask;
        match self.compare() {
            Compare::Always => true,
            Compare::Less => value < self.reference,
            Compare::LessOrEqual => value <= self.reference,
            Compare::Equal => value == self.reference,
            Compare::NotEqual => value != self.reference,
            Compare::GreaterOrEqual => value >= self.reference,
            Compare::Greater => value > self.reference,
            Compare::Reserved => false,
        }
    }
}
