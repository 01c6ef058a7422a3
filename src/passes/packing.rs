//! Packs bundles of items into the fewest bins. It knows nothing of GPUs.
//!
//! An item takes room in one pool, and every bin has the same pools. A bundle must lie whole in
//! one bin, and bundles in the same bin share their common items. That sharing makes the problem
//! NP-hard, so a greedy packing comes first and a bounded search then tries to beat it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// Items that the search may look at. It bounds the time, and keeps the result repeatable.
const SEARCH_BUDGET: usize = 2_000_000;

/// The search recurses once for each linked bundle.
const MAX_SEARCHED_BUNDLES: usize = 500;

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) pool: usize,
    pub(super) size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bundle {
    /// Positions in [`Problem::items`], without repeats.
    pub(super) items: Vec<usize>,
    /// Whether it takes more than one place in some pool, or spans unrelated ones. The others
    /// only fill what room is left, and need no search.
    pub(super) is_linked: bool,
}

#[derive(Debug, Default)]
pub(super) struct Problem {
    /// The room that each bin has in each pool.
    pub(super) capacities: Vec<u32>,
    pub(super) items: Vec<Item>,
}

impl Problem {
    pub(super) fn fits_one_bin(&self, items: &[usize]) -> bool {
        self.demand(items.iter().copied())
            .iter()
            .zip(&self.capacities)
            .all(|(need, room)| need <= room)
    }

    /// The room that these distinct items take in each pool.
    pub(super) fn demand(&self, items: impl Iterator<Item = usize>) -> Vec<u32> {
        let mut demand = vec![0; self.capacities.len()];
        items.for_each(|item| demand[self.items[item].pool] += self.items[item].size);
        demand
    }

    /// The bin of each bundle. Every bundle must fit one bin. Bins are numbered in the order in
    /// which the bundles first use them.
    pub(super) fn pack(&self, bundles: &[Bundle]) -> Vec<usize> {
        let mut seen = HashSet::new();
        let mut order: Vec<_> = bundles.iter().filter(|&bundle| seen.insert(bundle)).collect();
        // Items of one counter are numbered together, so this keeps its instances in one bin.
        order.sort_by_key(|bundle| {
            (!bundle.is_linked, Reverse(bundle.items.len()), bundle.items.first().copied())
        });

        let mut packer = Packer::new(self, &order);
        let mut best = packer.greedy();
        let linked = order.partition_point(|bundle| bundle.is_linked);
        while (1..=MAX_SEARCHED_BUNDLES).contains(&linked)
            && bin_count(&best) > packer.fewest_bins()
        {
            let Some(better) = packer.search(bin_count(&best) - 1) else { break };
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
}

fn bin_count(bins: &[usize]) -> usize {
    bins.iter().max().map_or(0, |last| last + 1)
}

struct Bin {
    holds: Vec<bool>,
    room: Vec<u32>,
}

/// What [`Packer::take_back`] needs.
struct Placement {
    bin: usize,
    added: Vec<usize>,
}

struct Packer<'a> {
    problem: &'a Problem,
    /// Linked bundles first.
    bundles: &'a [&'a Bundle],
    bins: Vec<Bin>,
    placements: Vec<Placement>,
    /// How many bins hold each item.
    copies: Vec<u32>,
    /// The room that each pool needs over all bins: every item once, and each extra copy.
    demand: Vec<u32>,
    budget: usize,
}

impl<'a> Packer<'a> {
    fn new(problem: &'a Problem, bundles: &'a [&'a Bundle]) -> Self {
        let mut is_used = vec![false; problem.items.len()];
        bundles.iter().flat_map(|bundle| &bundle.items).for_each(|&item| is_used[item] = true);
        Self {
            problem,
            bundles,
            bins: Vec::new(),
            placements: Vec::new(),
            copies: vec![0; problem.items.len()],
            demand: problem.demand((0..is_used.len()).filter(|&item| is_used[item])),
            budget: 0,
        }
    }

    /// No way of finishing the present placements takes fewer.
    fn fewest_bins(&self) -> usize {
        let pools = self.demand.iter().zip(&self.problem.capacities);
        pools.map(|(need, room)| need.div_ceil(*room) as usize).max().unwrap_or(0)
    }

    fn greedy(&mut self) -> Vec<usize> {
        let bins = self.fill(usize::MAX).expect("a new bin takes any bundle");
        self.budget = SEARCH_BUDGET;
        bins
    }

    /// Puts each remaining bundle where it adds least, reads off the result, and undoes that.
    fn fill(&mut self, limit: usize) -> Option<Vec<usize>> {
        let placed = self.placements.len();
        for bundle in &self.bundles[placed..] {
            // If none of its items is placed yet, it adds the same everywhere.
            let is_new = bundle.items.iter().all(|&item| self.copies[item] == 0);
            let considered = if is_new { 1 } else { usize::MAX };
            let Some((_, bin)) = self.choices(bundle, limit).take(considered).min() else { break };
            self.place(bundle, bin);
        }
        let bins: Vec<_> = self.placements.iter().map(|placement| placement.bin).collect();
        while self.placements.len() > placed {
            self.take_back();
        }
        (bins.len() == self.bundles.len()).then_some(bins)
    }

    /// Tries every placement of the remaining linked bundles in at most `limit` bins.
    fn search(&mut self, limit: usize) -> Option<Vec<usize>> {
        if self.budget == 0 || self.fewest_bins() > limit {
            return None;
        }
        let next = self.bundles.get(self.placements.len());
        let Some(bundle) = next.filter(|bundle| bundle.is_linked) else {
            return self.fill(limit);
        };
        let mut choices: Vec<_> = self.choices(bundle, limit).collect();
        choices.sort_unstable();
        if choices.first().is_some_and(|&(added, _)| added == 0) {
            choices.truncate(1);
        }
        choices.into_iter().find_map(|(_, bin)| {
            self.place(bundle, bin);
            let found = self.search(limit);
            self.take_back();
            found
        })
    }

    /// The bins that have room for the bundle, each after the room it would take there. Empty
    /// bins are all alike, so only one is offered.
    fn choices(&self, bundle: &Bundle, limit: usize) -> impl Iterator<Item = (u32, usize)> {
        let items = &self.problem.items;
        let mut taken = vec![0; self.problem.capacities.len()];
        let open = self.bins.iter().enumerate().filter_map(move |(index, bin)| {
            let missing =
                || bundle.items.iter().filter(|&&item| !bin.holds[item]).map(|&item| items[item]);
            if missing().any(|item| bin.room[item.pool] < item.size) {
                return None;
            }
            missing().for_each(|item| taken[item.pool] += item.size);
            let fits = missing().all(|item| taken[item.pool] <= bin.room[item.pool]);
            missing().for_each(|item| taken[item.pool] = 0);
            fits.then(|| (missing().map(|item| item.size).sum(), index))
        });
        open.chain((self.bins.len() < limit).then_some((u32::MAX, self.bins.len())))
    }

    fn place(&mut self, bundle: &Bundle, bin: usize) {
        let Problem { capacities, items } = self.problem;
        let work = (self.bins.len() + 1) * bundle.items.len() + capacities.len();
        self.budget = self.budget.saturating_sub(work);
        if bin == self.bins.len() {
            self.bins.push(Bin { holds: vec![false; items.len()], room: capacities.clone() });
        }
        let Bin { holds, room } = &mut self.bins[bin];
        let added: Vec<_> = bundle.items.iter().copied().filter(|&item| !holds[item]).collect();
        for &item in &added {
            let Item { pool, size } = items[item];
            holds[item] = true;
            room[pool] -= size;
            self.demand[pool] += if self.copies[item] > 0 { size } else { 0 };
            self.copies[item] += 1;
        }
        self.placements.push(Placement { bin, added });
    }

    fn take_back(&mut self) {
        let Some(Placement { bin, added }) = self.placements.pop() else { return };
        let Bin { holds, room } = &mut self.bins[bin];
        for item in added {
            let Item { pool, size } = self.problem.items[item];
            holds[item] = false;
            room[pool] += size;
            self.copies[item] -= 1;
            self.demand[pool] -= if self.copies[item] > 0 { size } else { 0 };
        }
        if *room == self.problem.capacities {
            self.bins.pop();
        }
    }
}
