//! Packets that write values which they carry.

use core::ops::RangeInclusive;

use crate::opcode::MAX_PACKET_DWORDS;
use crate::{Destination, Opcode};

macro_rules! set_register {
    ($(#[$doc:meta])* $name:ident = $opcode:ident, $first:literal..=$last:literal) => {
        packet! { $(#[$doc])* $name = $opcode { offset, value } }

        impl $name {
            /// The register space that the packet is meant for.
            pub const SPACE: RangeInclusive<u32> = $first..=$last;

            /// Writes `value` to `register`. The packet holds the register as a 16-bit offset
            /// from the start of [`Self::SPACE`].
            #[inline]
            pub const fn new(register: u32, value: u32) -> Self {
                Self { header: Self::HEADER, offset: register.wrapping_sub($first) & 0xffff, value }
            }

            /// Whether `register` lies in [`Self::SPACE`].
            #[inline]
            pub const fn reaches(register: u32) -> bool {
                matches!(register, $first..=$last)
            }

            /// The register that a packet's second dword names.
            pub(crate) const fn register(offset: u32) -> u32 {
                $first + (offset & 0xffff)
            }
        }
    };
}

set_register! {
    /// `SET_UCONFIG_REG`: writes a user-accessible configuration register.
    SetUconfigReg = SET_UCONFIG_REG, 0xc000..=0xffff
}

set_register! {
    /// `SET_SH_REG`: writes a shader register, which is part of the queue's own state.
    SetShReg = SET_SH_REG, 0x2c00..=0x2fff
}

packet! {
    /// The fixed part of `WRITE_DATA`. The values to write follow it in the stream.
    WriteData = WRITE_DATA { control, address_low, address_high }
}

impl WriteData {
    /// The most values that one packet can carry.
    pub const MAX_VALUES: usize = MAX_PACKET_DWORDS - Self::DWORDS;
    const ONE_ADDRESS: u32 = 1 << 16;
    const CONFIRM: u32 = 1 << 20;

    /// Writes the `values` dwords that follow to consecutive addresses, or `None` if there are
    /// more than [`Self::MAX_VALUES`].
    #[inline]
    pub const fn new(destination: Destination, values: usize) -> Option<Self> {
        if values > Self::MAX_VALUES {
            return None;
        }
        let (select, address) = destination.encode();
        Some(Self {
            header: Opcode::WRITE_DATA.header(Self::DWORDS + values),
            control: select << 8,
            address_low: crate::low(address),
            address_high: crate::high(address),
        })
    }

    /// Sends every value to the same address, as a FIFO register needs.
    #[inline]
    pub const fn to_one_address(mut self) -> Self {
        self.control |= Self::ONE_ADDRESS;
        self
    }

    /// Makes the next packet wait until the write has landed.
    #[inline]
    pub const fn confirmed(mut self) -> Self {
        self.control |= Self::CONFIRM;
        self
    }

    /// Where the first value goes.
    pub const fn destination(self) -> Destination {
        Destination::decode(self.control, crate::join(self.address_low, self.address_high))
    }

    /// Whether each value goes to the address after the last.
    pub const fn increments(self) -> bool {
        self.control & Self::ONE_ADDRESS == 0
    }

    /// Whether the next packet waits for the write.
    pub const fn is_confirmed(self) -> bool {
        self.control & Self::CONFIRM != 0
    }
}
