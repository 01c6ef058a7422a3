//! Typed PM4 and AQL packets: encode, decode and print.
//!
//! PM4 is the command language of an AMD GPU's command processor, and AQL is the 64-byte packet
//! format of an HSA queue. A [`VendorPacket`] joins the two: it makes a queue run a PM4 stream.
//! This crate has the packets that profiling needs on gfx9 to gfx12. It is `no_std` and never
//! allocates.
//!
//! ```
//! use aqlprofile_pm4::{CopyData, Destination, Disassembly, Packet, SetUconfigReg, Source, decode};
//!
//! let mut stream = Vec::new();
//! stream.extend(SetUconfigReg::new(0xc200, 0xe000_0000).dwords());
//! stream.extend(CopyData::new(Source::Register(0xd040), Destination::Memory(0x1000)).dwords());
//!
//! let second = decode(&stream).nth(1).unwrap()?;
//! let Packet::CopyData(copy) = second.packet else { unreachable!() };
//! assert_eq!(copy.destination(), Destination::Memory(0x1000));
//!
//! // `()` knows no register names; implement `RegisterNames` to see names and fields.
//! let listing = Disassembly::new(&stream, &()).to_string();
//! assert!(listing.contains("SET_UCONFIG_REG  0xc200 = 0xe0000000"));
//! # Ok::<(), aqlprofile_pm4::DecodeError>(())
//! ```
//!
//! Registers are named by their absolute dword address throughout.

#![no_std]
#![forbid(unsafe_code)]

/// Declares a packet of a fixed size: a header, then one dword per field.
macro_rules! packet {
    ($(#[$doc:meta])* $name:ident = $opcode:ident { $($field:ident),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes)]
        #[derive(zerocopy::Immutable, zerocopy::KnownLayout)]
        #[repr(C)]
        pub struct $name {
            header: u32,
            $($field: u32),+
        }

        impl $name {
            /// The packet's length, header included.
            pub const DWORDS: usize = size_of::<Self>() / 4;
            #[allow(dead_code, reason = "WRITE_DATA has a header for each length")]
            const HEADER: u32 = $crate::Opcode::$opcode.header(Self::DWORDS);

            /// The packet as it stands in a stream.
            #[inline]
            pub const fn dwords(self) -> [u32; Self::DWORDS] {
                [self.header, $(self.$field),+]
            }
        }
    };
}

pub mod aql;
mod copy;
mod decode;
mod disassemble;
mod flow;
mod opcode;
mod sync;
mod write;

pub use aql::VendorPacket;
pub use copy::{CachePolicy, CopyData, Destination, Source, Width};
pub use decode::{DecodeError, DecodeErrorKind, Decoded, Decoder, Packet, decode};
pub use disassemble::{Disassembly, RegisterNames};
pub use flow::{IndirectBuffer, Nop, PredExec};
pub use opcode::Opcode;
pub use sync::{AcquireMem, AcquireMemGfx9, Compare, EventType, EventWrite, Poll, WaitRegMem};
pub use write::{SetShReg, SetUconfigReg, WriteData};

const fn low(value: u64) -> u32 {
    value as u32
}

const fn high(value: u64) -> u32 {
    (value >> 32) as u32
}

const fn join(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}
