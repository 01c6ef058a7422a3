//! States a request as a packing problem: events are items, and block instances are pools.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::LowerBound;
use super::packing::{Bundle, Item, Problem};
use crate::metrics::graph::Input;
use crate::metrics::space::{Indices, members};
use crate::metrics::{Metric, counter_name};
use crate::{Accumulation, Agent, Block, Event};

/// What an item stands for.
struct Counter {
    event: Event,
    /// The plain counter's name.
    name: Arc<str>,
}

pub(super) struct Slots<'a> {
    agent: &'a Agent,
    pub(super) problem: Problem,
    /// By item.
    counters: Vec<Counter>,
    /// The item of each counter's instance 0. Its other instances follow.
    first_items: HashMap<Event, usize>,
    /// The pool of each slot owner's instance 0, likewise.
    first_pools: HashMap<Block, usize>,
    /// By pool.
    owners: Vec<Block>,
    accumulated_at_high_res: HashSet<Event>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(agent: &'a Agent, metrics: &[Metric]) -> Self {
        let events = metrics.iter().flat_map(Metric::inputs).map(|input| input.event);
        let high_res = events.filter(|event| event.accumulation == Accumulation::HighRes);
        Self {
            agent,
            problem: Problem::default(),
            counters: Vec::new(),
            first_items: HashMap::new(),
            first_pools: HashMap::new(),
            owners: Vec::new(),
            accumulated_at_high_res: high_res.map(plain).collect(),
        }
    }

    /// Everything that must be in a pass to count these instances of these inputs there.
    pub(super) fn bundle(&mut self, inputs: &[Input], instances: fn(&Input) -> Indices) -> Bundle {
        let mut items = Vec::new();
        let mut counters = 0;
        for input in inputs {
            // An accumulator adds up the slot before its own, so its source comes with it.
            let needs_source =
                input.event != plain(input.event) && !self.has_own_source(input.event);
            for event in needs_source.then(|| plain(input.event)).into_iter().chain([input.event]) {
                let first = self.first_item(event, &input.name);
                items.extend(members(instances(input)).map(|instance| first + instance as usize));
                counters += self.problem.items[first].size;
            }
        }
        items.sort_unstable();
        items.dedup();
        Bundle { items, is_linked: counters > 1 }
    }

    /// One source can be followed by only one accumulator. If both resolutions are wanted, the
    /// low one pays for a second, hidden copy of it.
    fn has_own_source(&self, event: Event) -> bool {
        event.accumulation == Accumulation::LowRes
            && self.accumulated_at_high_res.contains(&plain(event))
    }

    fn first_item(&mut self, event: Event, name: &Arc<str>) -> usize {
        if let Some(&first) = self.first_items.get(&event) {
            return first;
        }
        let info = |block| self.agent.block(block).expect("metrics hold valid events");
        let (block, owner) = (info(event.block), info(info(event.block).slot_owner()));
        let first_pool = *self.first_pools.entry(owner.block()).or_insert_with(|| {
            let first = self.owners.len();
            self.owners.resize(first + owner.instances() as usize, owner.block());
            self.problem.capacities.resize(self.owners.len(), owner.slots());
            first
        });
        let (first, size) = (self.counters.len(), 1 + u32::from(self.has_own_source(event)));
        for instance in 0..block.instances() {
            self.problem.items.push(Item { pool: first_pool + instance as usize, size });
            self.counters.push(Counter { event: event.at(instance), name: name.clone() });
        }
        self.first_items.insert(event, first);
        first
    }

    /// The bound that slots alone set for these items, which may repeat.
    pub(super) fn lower_bound(&self, items: impl Iterator<Item = usize>) -> LowerBound {
        let mut is_used = vec![false; self.counters.len()];
        items.for_each(|item| is_used[item] = true);
        let demand = self.problem.demand((0..is_used.len()).filter(|&item| is_used[item]));
        let mut bound = LowerBound { passes: 0, block: None, needed: 0, slots: 1 };
        for ((&needed, &slots), &block) in
            demand.iter().zip(&self.problem.capacities).zip(&self.owners)
        {
            if needed * bound.slots > bound.needed * slots {
                let passes = needed.div_ceil(slots) as usize;
                bound = LowerBound { passes, block: Some(block), needed, slots };
            }
        }
        bound
    }

    /// A pass's events and counter names, from its items, which may repeat. They are in the
    /// order of blocks and event numbers, so an accumulator follows its source.
    pub(super) fn describe(&self, mut items: Vec<usize>) -> (Vec<Event>, Vec<String>) {
        items.sort_unstable();
        items.dedup();
        let mut counters: Vec<_> = items.into_iter().map(|item| &self.counters[item]).collect();
        counters.sort_by_key(|counter| counter.event.at(0));

        let mut names = Vec::new();
        for instances in counters.chunk_by(|one, next| one.event.at(0) == next.event.at(0)) {
            let Counter { event, name } = instances[0];
            let name = counter_name(name, event.accumulation);
            let all = self.agent.block(event.block).map(|block| block.instances() as usize);
            if all == Some(instances.len()) {
                names.push(name);
            } else {
                names.extend(instances.iter().map(|one| format!("{name}[{}]", one.event.instance)));
            }
        }
        (counters.iter().map(|counter| counter.event).collect(), names)
    }
}

fn plain(event: Event) -> Event {
    event.accumulated(Accumulation::None)
}
