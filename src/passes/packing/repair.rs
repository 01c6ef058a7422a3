//! Squeezes a packing into fewer bins, and then moves bundles until nothing overflows.
//!
//! Each step takes one overflow and makes the cheapest move that could ease it. An overflow that
//! no move eases grows dearer, until it pays to push it somewhere else.

use super::{Bundle, Item, Problem};

/// Items that one attempt may try in another bin.
const BUDGET: usize = 100_000;

/// What a unit of overflow costs at first, and how much it grows at a time.
const OVERFLOW_COST: u64 = 2;
/// What a second copy of an item costs.
const COPY_COST: u64 = 1;
/// A bundle stays where it was put for up to so many steps, so that no move is undone at once.
const LONGEST_REST: u64 = 8;

/// Bins below `limit` for the first `start.len()` bundles, that leave room for all the others.
pub(super) fn repair(
    problem: &Problem,
    bundles: &[&Bundle],
    start: &[usize],
    limit: usize,
) -> Option<Vec<usize>> {
    let mut state = State::new(problem, bundles, limit);
    let mut bins: Vec<_> = start.iter().map(|bin| bin % limit).collect();
    bundles.iter().zip(&bins).for_each(|(bundle, &bin)| state.add(bundle, bin));

    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    let mut rests_until = vec![0; bins.len()];
    let (mut step, mut spent) = (0, 0);
    while let Some(overflow) = state.overflows().min_by_key(|_| random.next()) {
        (step, spent) = (step + 1, spent + (bins.len() + state.gauges.len()) / 8 + 1);
        if spent > BUDGET {
            return None;
        }
        let mut cheapest = None;
        for (index, (&bundle, &from)) in bundles.iter().zip(&bins).enumerate() {
            if rests_until[index] > step || !state.feeds(overflow, bundle, from) {
                continue;
            }
            state.remove(bundle, from);
            for to in (0..limit).filter(|&to| to != from) {
                let this = (state.cost_with(bundle, to), random.next(), index, to);
                cheapest = Some(cheapest.map_or(this, |best| this.min(best)));
            }
            state.add(bundle, from);
            spent += limit * bundle.items.len();
        }
        let Some((cost, _, index, to)) = cheapest else { continue };
        if cost >= state.cost {
            state.update(overflow, |gauge| gauge.price += OVERFLOW_COST);
        }
        // Even a move that costs is made: an item leaves a bin only with the last of its users.
        state.remove(bundles[index], bins[index]);
        state.add(bundles[index], to);
        (bins[index], rests_until[index]) = (to, step + 1 + random.next() % LONGEST_REST);
    }
    Some(bins)
}

/// How full one pool is: in one bin, or in all of them together.
#[derive(Clone, Copy)]
struct Gauge {
    load: u32,
    room: u32,
    price: u64,
}

impl Gauge {
    fn cost(self) -> u64 {
        u64::from(self.load.saturating_sub(self.room)) * self.price
    }
}

struct State<'a> {
    problem: &'a Problem,
    limit: usize,
    /// By bin and item: how many bundles there hold it.
    users: Vec<u16>,
    /// By item: how many bins hold it.
    copies: Vec<u16>,
    /// By bin and pool. A last row is for all bins together: it has every item once, even those
    /// not placed here, and each extra copy.
    gauges: Vec<Gauge>,
    cost: u64,
}

impl<'a> State<'a> {
    fn new(problem: &'a Problem, bundles: &[&Bundle], limit: usize) -> Self {
        let gauge = |load, room| Gauge { load, room, price: OVERFLOW_COST };
        let rooms = || problem.capacities.iter().copied();
        let mut gauges: Vec<_> =
            (0..limit).flat_map(|_| rooms()).map(|room| gauge(0, room)).collect();
        let demand = problem.demand(bundles.iter().copied()).into_iter().zip(rooms());
        gauges.extend(demand.map(|(load, room)| gauge(load, room * limit as u32)));
        let (items, cost) = (problem.items.len(), gauges.iter().map(|gauge| gauge.cost()).sum());
        Self { problem, limit, users: vec![0; limit * items], copies: vec![0; items], gauges, cost }
    }

    fn overflows(&self) -> impl Iterator<Item = usize> {
        (0..self.gauges.len()).filter(|&gauge| self.gauges[gauge].load > self.gauges[gauge].room)
    }

    /// Whether a bundle in this bin is among the causes of an overflow.
    fn feeds(&self, gauge: usize, bundle: &Bundle, bin: usize) -> bool {
        let pools = self.problem.capacities.len();
        let (row, pool) = (gauge / pools, gauge % pools);
        let is_cause = |&item: &usize| {
            self.problem.items[item].pool == pool && (row == bin || self.copies[item] > 1)
        };
        (row == bin || row == self.limit) && bundle.items.iter().any(is_cause)
    }

    fn cost_with(&mut self, bundle: &Bundle, bin: usize) -> u64 {
        self.add(bundle, bin);
        let cost = self.cost;
        self.remove(bundle, bin);
        cost
    }

    fn add(&mut self, bundle: &Bundle, bin: usize) {
        for &item in &bundle.items {
            let users = &mut self.users[bin * self.copies.len() + item];
            *users += 1;
            if *users == 1 {
                let (Item { pool, size }, pools) =
                    (self.problem.items[item], self.problem.capacities.len());
                self.update(bin * pools + pool, |gauge| gauge.load += size);
                self.copies[item] += 1;
                if self.copies[item] > 1 {
                    self.update(self.limit * pools + pool, |gauge| gauge.load += size);
                    self.cost += COPY_COST;
                }
            }
        }
    }

    fn remove(&mut self, bundle: &Bundle, bin: usize) {
        for &item in &bundle.items {
            let users = &mut self.users[bin * self.copies.len() + item];
            *users -= 1;
            if *users == 0 {
                let (Item { pool, size }, pools) =
                    (self.problem.items[item], self.problem.capacities.len());
                self.update(bin * pools + pool, |gauge| gauge.load -= size);
                self.copies[item] -= 1;
                if self.copies[item] > 0 {
                    self.update(self.limit * pools + pool, |gauge| gauge.load -= size);
                    self.cost -= COPY_COST;
                }
            }
        }
    }

    fn update(&mut self, gauge: usize, change: impl FnOnce(&mut Gauge)) {
        let gauge = &mut self.gauges[gauge];
        self.cost -= gauge.cost();
        change(gauge);
        self.cost += gauge.cost();
    }
}

/// Xorshift, written out so that a plan never changes with a dependency's version.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }
}
