//! Packets that decide what runs next.

use crate::{CachePolicy, Opcode, high, join, low};

/// `NOP` in its one-dword form, for padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nop;

impl Nop {
    /// The packet's length.
    pub const DWORDS: usize = 1;

    /// The packet as it stands in a stream.
    #[inline]
    pub const fn dwords(self) -> [u32; Self::DWORDS] {
        [Opcode::NOP.header(Self::DWORDS)]
    }
}

packet! {
    /// `PRED_EXEC`: only some XCCs run the dwords that follow. Every XCC runs all the others.
    PredExec = PRED_EXEC { control }
}

impl PredExec {
    /// The longest region that one packet can cover.
    pub const MAX_REGION_DWORDS: usize = 0x3fff;
    /// How many XCCs the mask can name.
    pub const MAX_XCCS: u32 = 8;

    /// Restricts the next `region_dwords` to the XCCs in `xcc_mask`, or `None` if the region is
    /// longer than [`Self::MAX_REGION_DWORDS`]: the count would wrap and the GPU could hang.
    #[inline]
    pub const fn new(xcc_mask: u8, region_dwords: usize) -> Option<Self> {
        if region_dwords > Self::MAX_REGION_DWORDS {
            return None;
        }
        Some(Self { header: Self::HEADER, control: (xcc_mask as u32) << 24 | region_dwords as u32 })
    }

    /// One bit for each XCC that runs the region.
    pub const fn xcc_mask(self) -> u8 {
        (self.control >> 24) as u8
    }

    /// The length of the region.
    pub const fn region_dwords(self) -> usize {
        self.control as usize & Self::MAX_REGION_DWORDS
    }
}

packet! {
    /// `INDIRECT_BUFFER`: runs a stream that lies elsewhere in memory.
    IndirectBuffer = INDIRECT_BUFFER { address_low, address_high, control }
}

impl IndirectBuffer {
    /// The longest stream that one packet can run.
    pub const MAX_STREAM_DWORDS: usize = 0xf_ffff;
    const VALID: u32 = 1 << 23;
    const POLICY_SHIFT: u32 = 28;

    /// Runs `stream_dwords` from `address`, or `None` if the address is not a multiple of 4 or
    /// the stream is longer than [`Self::MAX_STREAM_DWORDS`].
    #[inline]
    pub const fn new(address: u64, stream_dwords: usize, policy: CachePolicy) -> Option<Self> {
        if address & 3 != 0 || stream_dwords > Self::MAX_STREAM_DWORDS {
            return None;
        }
        Some(Self {
            header: Self::HEADER,
            address_low: low(address),
            address_high: high(address),
            control: Self::VALID | (policy as u32) << Self::POLICY_SHIFT | stream_dwords as u32,
        })
    }

    /// Where the stream starts.
    pub const fn address(self) -> u64 {
        join(self.address_low & !3, self.address_high)
    }

    /// The length of the stream.
    pub const fn stream_dwords(self) -> usize {
        self.control as usize & Self::MAX_STREAM_DWORDS
    }

    /// Whether this has the right header and its valid bit set.
    pub const fn is_valid(self) -> bool {
        self.header & !0xff == Self::HEADER && self.control & Self::VALID != 0
    }
}
