//! Places bundles one after another, never past a bin's room: greedily, or trying every way.

use std::collections::HashMap;

use super::{Bundle, Item, Problem};

/// Items that the exhaustive search may look at.
const SEARCH_BUDGET: usize = 20_000;

struct Bin {
    holds: Vec<bool>,
    room: Vec<u32>,
}

/// What [`Packer::take_back`] needs.
struct Placement {
    bin: usize,
    added: Vec<usize>,
}

pub(super) struct Packer<'a> {
    problem: &'a Problem,
    bundles: &'a [&'a Bundle],
    /// How many bundles at the front the search moves. The rest are placed greedily.
    searched: usize,
    bins: Vec<Bin>,
    placements: Vec<Placement>,
    /// How many bins hold each item.
    copies: Vec<u32>,
    /// The room that each pool needs over all bins: every item once, and each extra copy.
    demand: Vec<u32>,
    budget: usize,
}

impl<'a> Packer<'a> {
    pub(super) fn new(problem: &'a Problem, bundles: &'a [&'a Bundle], searched: usize) -> Self {
        Self {
            problem,
            bundles,
            searched,
            bins: Vec::new(),
            placements: Vec::new(),
            copies: vec![0; problem.items.len()],
            demand: problem.demand(bundles.iter().copied()),
            budget: SEARCH_BUDGET,
        }
    }

    /// No way of finishing the present placements takes fewer.
    pub(super) fn fewest_bins(&self) -> usize {
        let pools = self.demand.iter().zip(&self.problem.capacities);
        pools.map(|(need, room)| need.div_ceil(*room) as usize).max().unwrap_or(0)
    }

    /// Whether a search that found nothing ran out of steps, rather than of possibilities.
    pub(super) fn has_given_up(&self) -> bool {
        self.budget == 0
    }

    /// Puts the next bundles in the `given` bins, where they must fit, and each further one where
    /// it adds least. If that takes at most `limit` bins, gives every bundle's. It is all undone.
    pub(super) fn complete(&mut self, given: &[usize], limit: usize) -> Option<Vec<usize>> {
        let placed = self.placements.len();
        let mut opened = HashMap::new();
        for (bundle, bin) in self.bundles[placed..].iter().zip(given) {
            let bin = *opened.entry(bin).or_insert(self.bins.len());
            self.place(bundle, bin);
        }
        for bundle in &self.bundles[self.placements.len()..] {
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

    /// Tries every placement of the remaining searched bundles in at most `limit` bins.
    pub(super) fn search(&mut self, limit: usize) -> Option<Vec<usize>> {
        if self.has_given_up() || self.fewest_bins() > limit {
            return None;
        }
        let Some(bundle) = self.bundles[..self.searched].get(self.placements.len()) else {
            self.budget = self.budget.saturating_sub(self.bundles.len() * limit);
            return self.complete(&[], limit);
        };
        self.budget = self.budget.saturating_sub((self.bins.len() + 1) * bundle.items.len());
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
