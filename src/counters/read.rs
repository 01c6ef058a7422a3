//! The read stream: copy every counter, at every place, to its word of the results.

use aqlprofile_pm4::{CopyData, EventWrite, PredExec, SetUconfigReg};

use super::Needs;
use super::encoder::{BROADCAST, Encoder, Region, Selection};
use super::slots::{Assignment, Counter};
use crate::Block;
use crate::agent::Prepared;
use crate::agent::block_info::{BlockInfo, Method, SlotPackets};
use crate::agent::stencil::Stencil;
use crate::stream::{BulkSink, Length};

/// The most that reading one counter at one place takes: a selection and three copies.
const LONGEST_READ: usize = SetUconfigReg::DWORDS + 3 * CopyData::DWORDS;

/// `ACQUIRE_MEM` counts in blocks of this many bytes.
const FLUSH_BLOCK: u64 = 256;

/// One counter at one place of an XCC.
#[derive(Clone, Copy, Debug)]
pub(super) struct PlacedRead {
    index: u32,
    byte_offset: u32,
    counter: Counter,
}

/// One XCC's reads, with those that need the same `GRBM_GFX_INDEX` next to each other.
pub(super) fn reads_by_place(agent: &Prepared, assignment: &Assignment) -> Vec<PlacedRead> {
    let mut reads = Vec::with_capacity(assignment.xcc_words as usize);
    for &counter in &assignment.counters {
        let block = &agent.blocks[usize::from(counter.block)];
        if block.method != Method::OnDie {
            reads.extend(block.places.iter().map(|place| PlacedRead {
                index: place.index() | u32::from(counter.instance),
                byte_offset: 8 * counter.word + place.byte_offset(),
                counter,
            }));
        }
    }
    // Broadcast is the largest index, so it comes last, where the stream must end up anyway.
    reads.sort_unstable_by_key(|read| (read.index, read.byte_offset));
    reads
}

impl Encoder<'_> {
    #[inline(always)]
    pub fn read(&self, out: &mut impl BulkSink) {
        self.chip_command(out, &self.control.sample);
        if self.needs(Needs::DIE) {
            self.read_dies(out);
        }
        let Assignment { die_words, xcc_words, .. } = self.layout.assignment;
        let first_xcc = out.len();
        let mut xcc_dwords = 0usize;
        out.put_alike(
            0..self.agent.geometry.xccs,
            #[inline(always)]
            |out, xcc| {
                // From one XCC to the next, only the predicate and the low address dwords change.
                let is_one_region = xcc_dwords + LONGEST_READ <= PredExec::MAX_REGION_DWORDS;
                if xcc >= 2
                    && is_one_region
                    && !self.results_span_4_gib
                    && let Some(header) = PredExec::new(1 << xcc, xcc_dwords - PredExec::DWORDS)
                {
                    out.extrapolate(xcc_dwords);
                    out.patch(out.len() - xcc_dwords, header.dwords());
                } else {
                    self.read_xcc(
                        out,
                        xcc,
                        self.word_address(die_words + u32::from(xcc) * xcc_words),
                    );
                }
                if xcc == 0 {
                    xcc_dwords = out.len() - first_xcc;
                }
            },
        );
        // From the start of a cache block, or the packet's rounding could leave out the last.
        let skew = self.results_address % FLUSH_BLOCK;
        self.agent.access.flush(
            out,
            self.results_address - skew,
            skew + self.layout.result_bytes() as u64,
        );
    }

    #[inline]
    fn word_address(&self, word: u32) -> u64 {
        self.results_address.wrapping_add(8 * u64::from(word))
    }

    fn read_dies(&self, out: &mut impl BulkSink) {
        for (counter, slot, _) in self.on_dies() {
            let address = self.word_address(counter.word);
            self.on_first_xcc(out, |out| self.read_here(out, counter, slot, address));
        }
    }

    #[inline(always)]
    fn read_xcc(&self, out: &mut impl BulkSink, xcc: u8, address: u64) {
        let mut region = self.region(out, xcc);
        let mut selection = self.broadcast(out);
        if let Some(block) = self.agent.target.chip().counters.read_first
            && let Some((_, block)) = self.agent.find(Block::from_id(block))
        {
            // The value is not used: the first counter's overwrites it.
            self.copy(out, block.slot(0, 0), self.results_address);
        }
        out.put(EventWrite::WAIT_IDLE.dwords());
        if self.compact {
            self.read_by_place(out, &mut region, &mut selection, address);
        } else {
            for band in self.layout.assignment.bands() {
                self.read_band(out, &mut region, band, address);
            }
        }
        region.make_room(out, SetUconfigReg::DWORDS);
        selection.set(out, BROADCAST);
        region.close(out);
    }

    /// Reads each counter at each of its places in an XCC. Nearly all of a stream is made here.
    #[inline(always)]
    fn read_band(
        &self,
        out: &mut impl BulkSink,
        region: &mut Region,
        band: &[Counter],
        address: u64,
    ) {
        let block = self.block(&band[0]);
        if block.is_on_die() {
            return;
        }
        if block.method == Method::Banked || self.results_span_4_gib {
            return self.read_band_slowly(out, region, band, address);
        }
        let broadcast = self.control.select(BROADCAST);
        let (places, dwords) = (&block.places[..], block.slot(0, 0).stencil.dwords());
        if !region.has_room(out, band.len() * (broadcast.len() + places.len() * dwords)) {
            return self.read_band_slowly(out, region, band, address);
        }
        let stencil = |counter: &Counter| {
            let stencil = &block.slot(counter.instance, counter.slot).stencil;
            stencil.aimed(counter.instance, address + 8 * u64::from(counter.word))
        };
        if dwords == Stencil::WIDE {
            out.put_alike(
                band.iter(),
                #[inline(always)]
                |out, counter| {
                    out.put(broadcast);
                    stencil(counter).put_wide(out, places);
                },
            );
        } else {
            out.put_alike(
                band.iter(),
                #[inline(always)]
                |out, counter| {
                    out.put(broadcast);
                    stencil(counter).put_narrow(out, places);
                },
            );
        }
    }

    /// The same packets, one at a time, for the cases that a stencil does not cover.
    fn read_band_slowly(
        &self,
        out: &mut impl BulkSink,
        region: &mut Region,
        band: &[Counter],
        address: u64,
    ) {
        for counter in band {
            let block = self.block(counter);
            region.make_room(out, Length::of(|out| self.read_counter(out, block, counter, 0)));
            self.read_counter(
                out,
                block,
                counter,
                address.wrapping_add(8 * u64::from(counter.word)),
            );
        }
    }

    fn read_counter(
        &self,
        out: &mut impl BulkSink,
        block: &BlockInfo,
        counter: &Counter,
        address: u64,
    ) {
        let slot = block.slot(counter.instance, counter.slot);
        out.put(self.control.select(BROADCAST));
        out.put_alike(block.places.iter(), |out, place| {
            out.put(self.control.select(place.index() | u32::from(counter.instance)));
            self.read_here(out, counter, slot, address.wrapping_add(place.byte_offset().into()));
        });
    }

    fn read_by_place(
        &self,
        out: &mut impl BulkSink,
        region: &mut Region,
        selection: &mut Selection,
        address: u64,
    ) {
        for PlacedRead { index, byte_offset, counter } in &self.layout.reads_by_place {
            let slot = self.block(counter).slot(counter.instance, counter.slot);
            region.make_room(out, LONGEST_READ);
            selection.set(out, *index);
            self.read_here(out, counter, slot, address.wrapping_add((*byte_offset).into()));
        }
    }

    /// Reads a counter at the selected place.
    #[inline]
    fn read_here(
        &self,
        out: &mut impl BulkSink,
        counter: &Counter,
        slot: &SlotPackets,
        address: u64,
    ) {
        if let Some(bank) = &slot.bank {
            bank.control.write(out, bank.while_read | u32::from(counter.slot));
        }
        self.copy(out, slot, address);
    }

    #[inline]
    fn copy(&self, out: &mut impl BulkSink, slot: &SlotPackets, address: u64) {
        if let Some(both) = slot.both.filter(|_| self.compact) {
            return out.put(both.to(address));
        }
        out.put(slot.low.to(address));
        if let Some(high) = slot.high {
            out.put(high.to(address | 4));
        }
    }
}
