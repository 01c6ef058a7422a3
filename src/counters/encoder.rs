//! What the start, stop and read encoders share.

use aqlprofile_gfx_tables::GfxIndex;
use aqlprofile_pm4::PredExec;

use super::slots::Counter;
use super::{Layout, Needs};
use crate::agent::Prepared;
use crate::agent::block_info::{BankPackets, BlockInfo, SlotPackets};
use crate::agent::control::{Command, Control};
use crate::stream::Sink;

pub(super) const BROADCAST: u32 = GfxIndex::BROADCAST.value();

#[derive(Clone, Copy)]
pub(super) struct Encoder<'a> {
    pub layout: &'a Layout,
    pub agent: &'a Prepared,
    pub control: &'a Control,
    pub compact: bool,
    pub results_address: u64,
    /// The results' addresses differ in their high dwords.
    pub results_span_4_gib: bool,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(layout: &'a Layout, results_address: u64) -> Self {
        let agent = layout.agent.prepared();
        let compact = layout.options.compact;
        let results_span_4_gib =
            (results_address as u32).checked_add(layout.result_bytes() as u32).is_none();
        Self {
            layout,
            agent,
            control: &agent.control,
            compact,
            results_address,
            results_span_4_gib,
        }
    }

    #[inline]
    pub fn needs(&self, flag: Needs) -> bool {
        self.layout.assignment.needs.has(flag)
    }

    #[inline]
    pub fn block(&self, counter: &Counter) -> &'a BlockInfo {
        &self.agent.blocks[usize::from(counter.block)]
    }

    #[inline]
    pub fn counters(&self) -> &'a [Counter] {
        &self.layout.assignment.counters
    }

    /// The counters of blocks on a die, with their packets.
    pub fn on_dies(
        &self,
    ) -> impl Iterator<Item = (&'a Counter, &'a SlotPackets, &'a BankPackets)> + Clone {
        self.counters().iter().filter_map(move |counter| {
            let block = self.block(counter);
            let slot = block.slot(counter.instance, counter.slot);
            Some((counter, slot, slot.bank.as_ref().filter(|_| block.is_on_die())?))
        })
    }

    /// Puts one of the chip-wide commands, unless every counter has its own control.
    #[inline]
    pub fn chip_command(&self, out: &mut impl Sink, command: &Command) {
        if self.needs(Needs::CHIP_CONTROL) {
            out.put(*command);
        }
    }

    /// Puts `GRBM_GFX_INDEX` on broadcast, and follows it from there.
    #[inline]
    pub fn broadcast(&self, out: &mut impl Sink) -> Selection<'a> {
        out.put(self.control.select(BROADCAST));
        Selection { control: self.control, compact: self.compact, index: BROADCAST }
    }

    /// Lets only the first XCC, which drives the dies' blocks, run what `encode` puts.
    pub fn on_first_xcc<S: Sink>(&self, out: &mut S, encode: impl FnOnce(&mut S)) {
        let region = self.region(out, 0);
        encode(out);
        region.close(out);
    }

    #[inline]
    pub fn region(&self, out: &mut impl Sink, xcc: u8) -> Region {
        let mut region = Region { xcc_mask: 1 << xcc, header: None };
        if self.agent.geometry.xccs > 1 {
            region.open(out);
        }
        region
    }
}

/// The current value of `GRBM_GFX_INDEX`.
pub(super) struct Selection<'a> {
    control: &'a Control,
    compact: bool,
    index: u32,
}

impl Selection<'_> {
    #[inline]
    pub fn set(&mut self, out: &mut impl Sink, index: u32) {
        if !self.compact || index != self.index {
            out.put(self.control.select(index));
            self.index = index;
        }
    }
}

/// A run of packets for one XCC. On a GPU with only one, it adds nothing to the stream.
#[must_use]
pub(super) struct Region {
    xcc_mask: u8,
    /// Where its `PRED_EXEC` lies, which is filled in once the length is known.
    header: Option<usize>,
}

impl Region {
    #[inline]
    fn open(&mut self, out: &mut impl Sink) {
        self.header = Some(out.len());
        out.put([0; PredExec::DWORDS]);
    }

    #[inline]
    pub fn close(&self, out: &mut impl Sink) {
        if let Some(header) = self.header {
            let packet = PredExec::new(self.xcc_mask, out.len() - header - PredExec::DWORDS);
            out.patch(header, packet.expect("`make_room` keeps regions short").dwords());
        }
    }

    /// Whether `dwords` more fit the count in `PRED_EXEC`.
    #[inline]
    pub fn has_room(&self, out: &impl Sink, dwords: usize) -> bool {
        let limit = |header| header + PredExec::DWORDS + PredExec::MAX_REGION_DWORDS;
        self.header.is_none_or(|header| out.len() + dwords <= limit(header))
    }

    /// Starts a new region unless this one has room for `dwords`.
    #[inline]
    pub fn make_room(&mut self, out: &mut impl Sink, dwords: usize) {
        if !self.has_room(out, dwords) {
            self.close(out);
            self.open(out);
        }
    }
}
