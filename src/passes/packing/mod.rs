//! Packs bundles of items into the fewest bins. It knows nothing of GPUs.
//!
//! An item takes room in one pool, and every bin has the same pools. A bundle must lie whole in
//! one bin, and bundles in the same bin share their common items. That sharing makes the problem
//! NP-hard. A greedy packing comes first; an exhaustive search then settles small problems, and
//! a local search improves large ones. Both count steps, not time, so the result is repeatable.

mod packer;
mod repair;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use packer::Packer;

/// With more linked bundles than this, the greedy packing stands.
const MAX_SEARCHED_BUNDLES: usize = 500;
/// How many bundles get to start a set of rivals.
const MAX_RIVAL_SETS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) pool: usize,
    pub(super) size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bundle {
    /// Positions in [`Problem::items`], ascending and without repeats.
    pub(super) items: Vec<usize>,
    /// Whether it ties several counters together. The others only fill what room is left, and
    /// need no search.
    pub(super) is_linked: bool,
}

impl Bundle {
    fn contains(&self, other: &Self) -> bool {
        other.items.iter().all(|item| self.items.binary_search(item).is_ok())
    }
}

#[derive(Debug, Default)]
pub(super) struct Problem {
    /// The room that each bin has in each pool.
    pub(super) capacities: Vec<u32>,
    pub(super) items: Vec<Item>,
}

impl Problem {
    pub(super) fn fits_one_bin(&self, bundle: &Bundle) -> bool {
        self.fits(bundle.items.iter(), &mut Vec::new())
    }

    /// The room that the bundles take in each pool if no item is packed twice.
    pub(super) fn demand<'a>(&self, bundles: impl IntoIterator<Item = &'a Bundle>) -> Vec<u32> {
        let mut is_counted = vec![false; self.items.len()];
        let mut demand = vec![0; self.capacities.len()];
        for &item in bundles.into_iter().flat_map(|bundle| &bundle.items) {
            if !std::mem::replace(&mut is_counted[item], true) {
                demand[self.items[item].pool] += self.items[item].size;
            }
        }
        demand
    }

    /// The bin of each bundle. Every bundle must fit one bin. Bins are numbered in the order in
    /// which the bundles first use them.
    pub(super) fn pack(&self, bundles: &[Bundle]) -> Vec<usize> {
        let (order, searched) = arrange(bundles);
        let mut packer = Packer::new(self, &order, searched);
        let mut best = packer.complete(&[], usize::MAX).expect("a new bin takes any bundle");
        let mut fewest = packer.fewest_bins();
        if bin_count(&best) > fewest {
            fewest = fewest.max(self.rivals(&order[..searched]));
        }
        while searched > 0 && bin_count(&best) > fewest {
            let limit = bin_count(&best) - 1;
            let better = packer.search(limit).or_else(|| {
                let is_unsettled = packer.has_given_up();
                let start =
                    is_unsettled.then(|| repair::repair(self, &order, &best[..searched], limit));
                packer.complete(&start??, limit)
            });
            let Some(better) = better else { break };
            best = better;
        }

        let bins: HashMap<_, _> = order.into_iter().zip(best).collect();
        let mut numbers = HashMap::new();
        let number = |bundle| {
            let next = numbers.len();
            *numbers.entry(bins[bundle]).or_insert(next)
        };
        bundles.iter().map(number).collect()
    }

    /// The size of a set of bundles of which no two fit one bin. Where that many bins are in use,
    /// there is nothing to search for.
    fn rivals(&self, bundles: &[&Bundle]) -> usize {
        let mut room = Vec::new();
        let mut clash = |one: &Bundle, other: &Bundle| {
            let more = other.items.iter().filter(|item| one.items.binary_search(item).is_err());
            !self.fits(one.items.iter().chain(more), &mut room)
        };
        let mut largest = 0;
        for first in 0..bundles.len().min(MAX_RIVAL_SETS) {
            let mut rivals = vec![bundles[first]];
            for &next in &bundles[first + 1..] {
                if rivals.iter().all(|rival| clash(rival, next)) {
                    rivals.push(next);
                }
            }
            largest = largest.max(rivals.len());
        }
        largest
    }

    /// Whether the items fit one bin. `room` is scratch space.
    fn fits<'a>(&self, items: impl Iterator<Item = &'a usize>, room: &mut Vec<u32>) -> bool {
        room.clone_from(&self.capacities);
        items.map(|&item| self.items[item]).all(|Item { pool, size }| {
            room[pool].checked_sub(size).map(|left| room[pool] = left).is_some()
        })
    }
}

/// The distinct bundles, hardest first, and how many at the front are worth a search.
fn arrange(bundles: &[Bundle]) -> (Vec<&Bundle>, usize) {
    let mut seen = HashSet::new();
    let mut order: Vec<_> = bundles.iter().filter(|&bundle| seen.insert(bundle)).collect();
    // Items of one counter are numbered together, so this keeps its instances in one bin.
    order.sort_by_key(|bundle| (!bundle.is_linked, Reverse(bundle.items.len()), bundle.items[0]));
    let linked = order.partition_point(|bundle| bundle.is_linked);
    if linked > MAX_SEARCHED_BUNDLES {
        return (order, 0);
    }
    // A bundle inside another goes wherever that one goes.
    let mut searched = 0;
    for index in 0..linked {
        if !order[..searched].iter().any(|larger| larger.contains(order[index])) {
            order.swap(searched, index);
            searched += 1;
        }
    }
    (order, searched)
}

pub(super) fn bin_count(bins: &[usize]) -> usize {
    bins.iter().max().map_or(0, |last| last + 1)
}
