//! Gives each event a hardware counter and a place in the result buffer.

use aqlprofile_gfx_tables::AmdFault;

use super::Needs;
use crate::agent::Prepared;
use crate::agent::block_info::Method;
use crate::{Accumulation, Block, Error, Event, Result};

/// More instances than all the blocks of any chip have together.
const MAX_INSTANCES: usize = 256;
/// The `request` of a counter that runs only for the sake of others.
pub(super) const HIDDEN: u16 = u16::MAX;

/// One hardware counter in use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    /// What its select register gets.
    pub select: u32,
    /// Its first result, in words from the start of its XCC's results or of the dies'.
    pub word: u32,
    /// Its event's position in the request, or `HIDDEN`.
    pub request: u16,
    /// Its block's position in the agent.
    pub block: u8,
    pub instance: u8,
    pub slot: u8,
    /// It must be programmed WGP by WGP, because a broadcast would hit a sibling instance.
    pub selects_each_wgp: bool,
}

/// The counters in the order in which they are programmed, read and reported.
///
/// Results start with one word for each counter on a die. Each XCC's words follow.
#[derive(Clone, Debug, Default)]
pub(super) struct Assignment {
    pub counters: Vec<Counter>,
    pub needs: Needs,
    pub die_words: u32,
    pub xcc_words: u32,
}

struct Assigner<'a> {
    agent: &'a Prepared,
    assignment: Assignment,
    /// Slots taken in each instance of each block.
    taken: [u8; MAX_INSTANCES],
}

impl Assignment {
    #[inline]
    pub fn new(agent: &Prepared, events: &[Event]) -> Result<Self> {
        let counters = Vec::with_capacity(events.len() + 1);
        let assignment = Self { counters, ..Self::default() };
        let mut assigner = Assigner { agent, assignment, taken: [0; MAX_INSTANCES] };
        if events.iter().all(|event| event.accumulation == Accumulation::None) {
            assigner.add_all(events.iter().copied().zip(0..))?;
        } else {
            assigner.add_all(with_sources(events).into_iter())?;
        }
        if let Some(block) = agent.target.chip().counters.read_first.map(Block::from_id)
            && events.iter().all(|event| event.block != block)
        {
            assigner.add_all([(Event::new(block, 0), HIDDEN)].into_iter())?;
        }
        let mut assignment = assigner.assignment;
        if assignment.needs.has(Needs::WGP_CHECK) {
            assignment.mark_wgp_conflicts(agent);
        }
        Ok(assignment)
    }

    fn mark_wgp_conflicts(&mut self, agent: &Prepared) {
        for position in 0..self.counters.len() {
            let own = self.counters[position];
            let conflicts = |other: &Counter| {
                (other.block, other.slot) == (own.block, own.slot) && other.select != own.select
            };
            self.counters[position].selects_each_wgp =
                agent.blocks[usize::from(own.block)].needs.has(Needs::WGP_CHECK)
                    && self.counters.iter().any(conflicts);
        }
    }
}

impl Assigner<'_> {
    #[inline]
    fn add_all(&mut self, events: impl Iterator<Item = (Event, u16)> + Clone) -> Result<()> {
        for (event, request) in events.clone() {
            let (position, block) = self.agent.resolve(&event)?;
            let taken = &mut self.taken[block.first_instance + event.instance as usize];
            let slot = *taken;
            if u32::from(slot) == block.slots() {
                return Err(out_of_slots(self.agent, event, events.map(|(event, _)| event)));
            }
            *taken += 1;

            let accumulators = self.agent.target.chip().counters.accumulators;
            let id = match (event.accumulation, accumulators) {
                (Accumulation::LowRes, Some(ids)) => ids.low_res,
                (Accumulation::HighRes, Some(ids)) => ids.high_res,
                _ if block.table.fault == Some(AmdFault::DropsEvent) => 0,
                _ => event.id,
            };
            let Assignment { counters, needs, die_words, xcc_words } = &mut self.assignment;
            let words = if block.method == Method::OnDie { die_words } else { xcc_words };
            counters.push(Counter {
                select: block.table.select_with | id << block.table.event_field.shift,
                word: *words,
                request,
                block: position,
                instance: event.instance as u8,
                slot,
                selects_each_wgp: false,
            });
            *words += block.masks.len() as u32;
            *needs |= block.needs;
        }
        Ok(())
    }
}

/// An accumulator adds up the slot before its own, so that slot must hold its source. Sorting
/// puts a requested source there; any other is added, hidden.
#[cold]
fn with_sources(events: &[Event]) -> Vec<(Event, u16)> {
    let mut sorted: Vec<(Event, u16)> = events.iter().copied().zip(0..).collect();
    sorted.sort_unstable();
    let mut all: Vec<(Event, u16)> = Vec::with_capacity(2 * events.len());
    for (event, request) in sorted {
        let source = event.accumulated(Accumulation::None);
        if event != source && all.last().is_none_or(|(previous, _)| *previous != source) {
            all.push((source, HIDDEN));
        }
        all.push((event, request));
    }
    all
}

#[cold]
fn out_of_slots(agent: &Prepared, event: Event, all: impl Iterator<Item = Event>) -> Error {
    let pool = |event: Event| {
        agent.find(event.block).map(|(_, info)| (info.slot_owner(), event.instance, info.slots()))
    };
    let (block, instance, slots) = pool(event).unwrap_or((event.block, event.instance, 0));
    let needed = all.filter(|other| pool(*other) == pool(event)).count() as u32;
    Error::OutOfSlots { block, instance, needed, slots }
}
