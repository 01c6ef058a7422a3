//! Reading a counter at a place, as the sum of two prepared rows of dwords.
//!
//! One row belongs to the counter and the other to the place. Adding them takes a few vector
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
