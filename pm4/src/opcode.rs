//! Type-3 packet headers.

use core::fmt;

/// What a type-3 packet does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(pub u8);

macro_rules! opcodes {
    ($($name:ident = $value:literal,)+) => {
        impl Opcode {
            $(
                #[doc = concat!("`PACKET3_", stringify!($name), "`.")]
                pub const $name: Self = Self($value);
            )+

            /// AMD's name for the opcode, if it is one of those above.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($name)),)+
                    _ => None,
                }
            }
        }
    };
}

opcodes! {
    NOP = 0x10,
    DISPATCH_DIRECT = 0x15,
    ATOMIC_MEM = 0x1e,
    PRED_EXEC = 0x23,
    WRITE_DATA = 0x37,
    WAIT_REG_MEM = 0x3c,
    INDIRECT_BUFFER = 0x3f,
    COPY_DATA = 0x40,
    EVENT_WRITE = 0x46,
    RELEASE_MEM = 0x49,
    DMA_DATA = 0x50,
    ACQUIRE_MEM = 0x58,
    PRIME_UTCL2 = 0x5d,
    SET_SH_REG = 0x76,
    SET_UCONFIG_REG = 0x79,
}

const TYPE_3: u32 = 3;
const COUNT_MASK: u32 = 0x3fff;

/// The longest packet. The count field holds the length less two, and its top value means one.
pub(crate) const MAX_PACKET_DWORDS: usize = COUNT_MASK as usize + 1;

impl Opcode {
    /// The header of a packet that is `dwords` long, itself included.
    #[inline]
    pub(crate) const fn header(self, dwords: usize) -> u32 {
        let count = (dwords as u32).wrapping_sub(2) & COUNT_MASK;
        TYPE_3 << 30 | count << 16 | (self.0 as u32) << 8
    }

    /// The opcode and length in a header, or `None` if it is not of type 3.
    #[inline]
    pub(crate) const fn split(header: u32) -> Option<(Self, usize)> {
        if header >> 30 != TYPE_3 {
            return None;
        }
        let count = header >> 16 & COUNT_MASK;
        let dwords = if count == COUNT_MASK { 1 } else { count as usize + 2 };
        Some((Self((header >> 8) as u8), dwords))
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "opcode {:#04x}", self.0),
        }
    }
}
