//! Splits a stream into packets.

use core::iter::FusedIterator;

use zerocopy::{FromBytes, IntoBytes};

use crate::{
    AcquireMem, AcquireMemGfx9, CopyData, EventWrite, IndirectBuffer, Opcode, PredExec, SetShReg,
    SetUconfigReg, WaitRegMem, WriteData,
};

/// A decoded packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packet<'a> {
    /// `NOP`, of any length.
    Nop,
    /// `SET_UCONFIG_REG`.
    SetUconfigReg {
        /// The first register written.
        register: u32,
        /// Its value, and those of the registers after it.
        values: &'a [u32],
    },
    /// `SET_SH_REG`.
    SetShReg {
        /// The first register written.
        register: u32,
        /// Its value, and those of the registers after it.
        values: &'a [u32],
    },
    /// `COPY_DATA`.
    CopyData(CopyData),
    /// `WRITE_DATA`, and the values that it writes.
    WriteData(WriteData, &'a [u32]),
    /// `PRED_EXEC`.
    PredExec(PredExec),
    /// `INDIRECT_BUFFER`.
    IndirectBuffer(IndirectBuffer),
    /// `EVENT_WRITE`.
    EventWrite(EventWrite),
    /// `ACQUIRE_MEM` in the seven dwords of gfx9.
    AcquireMemGfx9(AcquireMemGfx9),
    /// `ACQUIRE_MEM` in the eight dwords of later generations.
    AcquireMem(AcquireMem),
    /// `WAIT_REG_MEM`.
    WaitRegMem(WaitRegMem),
    /// A well-framed packet that this crate has no type for.
    Unknown,
}

/// A packet and its place in the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded<'a> {
    /// How many dwords come before it.
    pub offset: usize,
    /// The opcode in its header.
    pub opcode: Opcode,
    /// All of its dwords, header included.
    pub dwords: &'a [u32],
    /// What they mean.
    pub packet: Packet<'a>,
}

/// Why a stream cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at dword {offset}: {kind}")]
#[non_exhaustive]
pub struct DecodeError {
    /// Where the bad packet starts, in dwords.
    pub offset: usize,
    /// What is wrong with it.
    pub kind: DecodeErrorKind,
}

/// What is wrong with a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The dword where a packet should start is not a type-3 header.
    #[error("{0:#010x} is not a type-3 packet header")]
    NotAHeader(u32),
    /// The stream ends inside the packet.
    #[error("{opcode} is {dwords} dwords long, but only {left} are left")]
    Truncated {
        /// The packet's opcode.
        opcode: Opcode,
        /// The length in its header.
        dwords: usize,
        /// What the stream still holds.
        left: usize,
    },
    /// The header's length is not one that the opcode allows.
    #[error("{opcode} cannot be {dwords} dwords long")]
    WrongLength {
        /// The packet's opcode.
        opcode: Opcode,
        /// The length in its header.
        dwords: usize,
    },
}

/// Iterates over the packets of a stream. It accepts any input, and ends after the first error.
pub fn decode(stream: &[u32]) -> Decoder<'_> {
    Decoder { rest: stream, offset: 0 }
}

/// The iterator that [`decode`] returns.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    rest: &'a [u32],
    offset: usize,
}

impl<'a> Decoder<'a> {
    #[inline]
    fn take_packet(&mut self, header: u32) -> Result<Decoded<'a>, DecodeErrorKind> {
        let Some((opcode, length)) = Opcode::split(header) else {
            return Err(DecodeErrorKind::NotAHeader(header));
        };
        let Some((dwords, rest)) = self.rest.split_at_checked(length) else {
            let left = self.rest.len();
            return Err(DecodeErrorKind::Truncated { opcode, dwords: length, left });
        };
        let Some(packet) = parse(opcode, dwords) else {
            return Err(DecodeErrorKind::WrongLength { opcode, dwords: length });
        };
        let decoded = Decoded { offset: self.offset, opcode, dwords, packet };
        self.rest = rest;
        self.offset += length;
        Ok(decoded)
    }
}

impl<'a> Iterator for Decoder<'a> {
    type Item = Result<Decoded<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let [header, ..] = *self.rest else { return None };
        Some(self.take_packet(header).map_err(|kind| {
            self.rest = &[];
            DecodeError { offset: self.offset, kind }
        }))
    }
}

impl FusedIterator for Decoder<'_> {}

/// `None` if the length does not suit the opcode.
#[inline]
fn parse(opcode: Opcode, dwords: &[u32]) -> Option<Packet<'_>> {
    Some(match (opcode, dwords) {
        (Opcode::NOP, _) => Packet::Nop,
        (Opcode::SET_UCONFIG_REG, [_, offset, values @ ..]) if !values.is_empty() => {
            Packet::SetUconfigReg { register: SetUconfigReg::register(*offset), values }
        }
        (Opcode::SET_SH_REG, [_, offset, values @ ..]) if !values.is_empty() => {
            Packet::SetShReg { register: SetShReg::register(*offset), values }
        }
        (Opcode::SET_UCONFIG_REG | Opcode::SET_SH_REG, _) => return None,
        (Opcode::COPY_DATA, _) => Packet::CopyData(exactly(dwords)?),
        (Opcode::WRITE_DATA, _) => {
            let (fixed, values) = dwords.split_at_checked(WriteData::DWORDS)?;
            Packet::WriteData(exactly(fixed)?, values)
        }
        (Opcode::PRED_EXEC, _) => Packet::PredExec(exactly(dwords)?),
        (Opcode::INDIRECT_BUFFER, _) => Packet::IndirectBuffer(exactly(dwords)?),
        // Some events carry an address for their result, which profiling has no use for.
        (Opcode::EVENT_WRITE, _) => Packet::EventWrite(exactly(dwords.get(..EventWrite::DWORDS)?)?),
        (Opcode::ACQUIRE_MEM, _) => match exactly(dwords) {
            Some(packet) => Packet::AcquireMemGfx9(packet),
            None => Packet::AcquireMem(exactly(dwords)?),
        },
        (Opcode::WAIT_REG_MEM, _) => Packet::WaitRegMem(exactly(dwords)?),
        _ => Packet::Unknown,
    })
}

#[inline]
fn exactly<T: FromBytes>(dwords: &[u32]) -> Option<T> {
    T::read_from_bytes(dwords.as_bytes()).ok()
}
