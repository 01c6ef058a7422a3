//! Looks for a packing into a given number of bins by moving bundles at random, letting bins
//! overflow on the way.

use super::{Bundle, Item, Problem};

/// Items that one attempt may move.
const BUDGET: usize = 250_000;

/// What a unit of overflow costs, where a second copy of an item costs `COPY_COST`. A move that
/// adds `n` to the cost is taken once in 2^`n` times.
const OVERFLOW_COST: u32 = 4;
const COPY_COST: u32 = 3;

/// Bins below `limit` for the first `start.len()` bundles, that leave room for all the others.
pub(super) fn anneal(
    problem: &Problem,
    bundles: &[&Bundle],
    start: &[usize],
    limit: usize,
) -> Option<Vec<usize>> {
    let mut state = State {
        problem,
        limit,
        users: vec![0; limit * problem.items.len()],
        loads: vec![0; limit * problem.capacities.len()],
        copies: vec![0; problem.items.len()],
        demand: problem.demand(bundles.iter().copied()),
        overflow: 0,
        repeated: 0,
    };
    let mut bins: Vec<_> = start.iter().map(|bin| bin % limit).collect();
    bundles.iter().zip(&bins).for_each(|(bundle, &bin)| state.add(bundle, bin));

    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    let mut spent = 0;
    while state.overflow > 0 && spent < BUDGET {
        let (index, to) = (random.below(bins.len()), random.below(limit));
        let (bundle, from, cost_before) = (bundles[index], bins[index], state.cost());
        state.remove(bundle, from);
        state.add(bundle, to);
        if state.overflow == 0 || state.cost() <= cost_before + random.next().leading_zeros() {
            bins[index] = to;
        } else {
            state.remove(bundle, to);
            state.add(bundle, from);
        }
        spent += bundle.items.len();
    }
    (state.overflow == 0).then_some(bins)
}

struct State<'a> {
    problem: &'a Problem,
    limit: usize,
    /// By bin and item: how many bundles there hold it.
    users: Vec<u16>,
    /// By bin and pool.
    loads: Vec<u32>,
    /// By item: how many bins hold it.
    copies: Vec<u16>,
    /// By pool, over all bins: every item once, even those not placed here, and each extra copy.
    demand: Vec<u32>,
    /// What exceeds the room of single bins, and of all bins together.
    overflow: u32,
    /// The room that extra copies take.
    repeated: u32,
}

impl State<'_> {
    fn cost(&self) -> u32 {
        OVERFLOW_COST * self.overflow + COPY_COST * self.repeated
    }

    fn add(&mut self, bundle: &Bundle, bin: usize) {
        for &item in &bundle.items {
            let users = &mut self.users[bin * self.copies.len() + item];
            *users += 1;
            if *users == 1 {
                self.copies[item] += 1;
                self.change(item, bin, self.copies[item] > 1, u32::wrapping_add);
            }
        }
    }

    fn remove(&mut self, bundle: &Bundle, bin: usize) {
        for &item in &bundle.items {
            let users = &mut self.users[bin * self.copies.len() + item];
            *users -= 1;
            if *users == 0 {
                self.copies[item] -= 1;
                self.change(item, bin, self.copies[item] > 0, u32::wrapping_sub);
            }
        }
    }

    /// Accounts for an item that enters or leaves a bin.
    fn change(&mut self, item: usize, bin: usize, is_copy: bool, apply: impl Fn(u32, u32) -> u32) {
        let Item { pool, size } = self.problem.items[item];
        let room = self.problem.capacities[pool];
        let mut update = |load: &mut u32, room: u32| {
            self.overflow -= load.saturating_sub(room);
            *load = apply(*load, size);
            self.overflow += load.saturating_sub(room);
        };
        update(&mut self.loads[bin * self.demand.len() + pool], room);
        if is_copy {
            update(&mut self.demand[pool], room * self.limit as u32);
            self.repeated = apply(self.repeated, size);
        }
    }
}

/// Xorshift, written out so that a plan never changes with a dependency's version.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 32) as u32
    }

    fn below(&mut self, end: usize) -> usize {
        ((u64::from(self.next()) * end as u64) >> 32) as usize
    }
}
