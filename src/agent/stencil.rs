//! Prepared rows of dwords, from which the bulk of a stream is made.
//!
//! A read is the sum of the counter's row and the place's. Adding them takes a few vector
//! instructions, so a read stream is written about as fast as it could be copied.

use std::array;

use aqlprofile_pm4::{CopyData, SetUconfigReg};

use super::access::Reader;
use crate::stream::BulkSink;

/// A selection, a copy of the low half, a copy of the high half, and one dword of padding.
type Row = [u32; 16];

const INDEX: usize = SetUconfigReg::DWORDS - 1;
const LOW_ADDRESS: usize = SetUconfigReg::DWORDS + CopyData::DESTINATION_DWORD;
const HIGH_ADDRESS: usize = LOW_ADDRESS + CopyData::DWORDS;

/// A row that holds only an index and an address.
#[inline(always)]
fn row(index: u32, address: u64) -> Row {
    let mut row = [0; 16];
    row[INDEX] = index;
    for at in [LOW_ADDRESS, HIGH_ADDRESS] {
        (row[at], row[at + 1]) = (address as u32, (address >> 32) as u32);
    }
    row
}

#[inline(always)]
fn sum<const N: usize>(a: &Row, b: &Row) -> [u32; N] {
    array::from_fn(|at| a[at].wrapping_add(b[at]))
}

/// A working place of a block's instance 0, within an XCC.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Place(Row);

impl Place {
    pub fn new(index: u32, byte_offset: u32) -> Self {
        Self(row(index, byte_offset.into()))
    }

    /// Its `GRBM_GFX_INDEX`. An instance's number is ORed in.
    pub fn index(&self) -> u32 {
        self.0[INDEX]
    }

    /// The offset of its result from the counter's first.
    pub fn byte_offset(&self) -> u32 {
        self.0[LOW_ADDRESS]
    }
}

/// The packets that read one slot, lacking the index and the address.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Stencil(Row);

impl Stencil {
    /// Dwords for a 32-bit counter.
    const NARROW: usize = SetUconfigReg::DWORDS + CopyData::DWORDS;
    /// Dwords for a 64-bit counter.
    pub const WIDE: usize = Self::NARROW + CopyData::DWORDS;

    pub fn new(select: [u32; SetUconfigReg::DWORDS], low: Reader, high: Option<Reader>) -> Self {
        let mut dwords =
            select.into_iter().chain(low.to(0)).chain(high.into_iter().flat_map(|h| h.to(4)));
        Self(array::from_fn(|_| dwords.next().unwrap_or(0)))
    }

    pub fn dwords(&self) -> usize {
        if self.0[Self::NARROW] == 0 { Self::NARROW } else { Self::WIDE }
    }

    /// For one instance, whose results start at `address` and stay below the next 4 GiB.
    #[inline(always)]
    pub fn aimed(&self, instance: u8, address: u64) -> Self {
        Self(sum(&self.0, &row(instance.into(), address)))
    }

    /// Reads a 64-bit counter at each place. Another packet must follow.
    #[inline(always)]
    pub fn put_wide(&self, out: &mut impl BulkSink, places: &[Place]) {
        out.put_spilling(places, Self::WIDE, |place| sum::<16>(&self.0, &place.0));
    }

    /// Reads a 32-bit counter at each place.
    #[inline(always)]
    pub fn put_narrow(&self, out: &mut impl BulkSink, places: &[Place]) {
        out.put_spilling(places, Self::NARROW, |place| sum::<{ Self::NARROW }>(&self.0, &place.0));
    }
}

/// The packets that program one slot, lacking the instance and the select register's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProgramStencil {
    row: [u32; Self::LONGEST],
    /// The bits of an instance's number that go in the index: all or none.
    instance_mask: u32,
    pub dwords: usize,
}

impl ProgramStencil {
    const LONGEST: usize = 4 * SetUconfigReg::DWORDS;
    /// Both kinds of write carry their value in their third dword.
    const SELECT_VALUE: usize = SetUconfigReg::DWORDS + 2;

    /// `packets` starts with a selection and a write of the select register.
    pub fn new(packets: &[u32], selects_instance: bool) -> Option<Self> {
        let mut row = [0; Self::LONGEST];
        row.get_mut(..packets.len())?.copy_from_slice(packets);
        let instance_mask = if selects_instance { u32::MAX } else { 0 };
        Some(Self { row, instance_mask, dwords: packets.len() })
    }

    /// The packets, padded. Two more must follow, for the padding to spill into.
    #[inline(always)]
    pub fn filled(&self, instance: u8, select: u32) -> [u32; Self::LONGEST] {
        let instance = u32::from(instance) & self.instance_mask;
        // Built in registers: patching a copy in memory would stall the load that follows.
        array::from_fn(|at| match at {
            INDEX => self.row[at] | instance,
            Self::SELECT_VALUE => self.row[at] | select,
            _ => self.row[at],
        })
    }
}
