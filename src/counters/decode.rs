//! From the words of a result buffer to samples, sums and differences.
//!
//! Result memory may be uncached, so each word is read at most once, in order.

use std::iter::FusedIterator;
use std::ops::ControlFlow;

use super::Layout;
use super::slots::{Counter, HIDDEN};
use crate::agent::block_info::{BlockInfo, Method};
use crate::{Coordinates, Error, Event, Result, Shape};

/// The value of one event at one place on the chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// What was counted.
    pub event: Event,
    /// The event's position in [`Layout::events`].
    pub event_index: usize,
    /// The count. It is 0 for a WGP that is fused off.
    pub value: u64,
    position: u32,
    shape: Shape,
}

impl Sample {
    /// Where it was counted.
    #[inline]
    pub fn coordinates(&self) -> Coordinates {
        self.shape.coordinates(self.position).unwrap_or_default()
    }

    /// The dimensions of its block.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Its position in that shape. The C ABI calls this the counter id.
    #[inline]
    pub fn position(&self) -> u32 {
        self.position
    }
}

/// The adjacent results of one reported counter in one XCC, or on a die.
#[derive(Clone, Copy)]
struct Run<'a> {
    counter: &'a Counter,
    block: &'a BlockInfo,
    first_word: usize,
    first_position: u32,
}

/// The runs of a layout in the order of their words: the dies', then each XCC's.
#[derive(Clone)]
struct Runs<'a> {
    layout: &'a Layout,
    /// `None` while on the dies.
    xcc: Option<u32>,
    counters: std::slice::Iter<'a, Counter>,
}

impl<'a> Runs<'a> {
    #[inline]
    fn new(layout: &'a Layout) -> Self {
        let xcc = (layout.assignment.die_words == 0).then_some(0);
        Self { layout, xcc, counters: layout.assignment.counters.iter() }
    }
}

impl<'a> Iterator for Runs<'a> {
    type Item = Run<'a>;

    #[inline]
    fn next(&mut self) -> Option<Run<'a>> {
        let (agent, assignment) = (self.layout.agent.prepared(), &self.layout.assignment);
        loop {
            let Some(counter) = self.counters.next() else {
                let next = self.xcc.map_or(0, |xcc| xcc + 1);
                if next == u32::from(agent.geometry.xccs) {
                    return None;
                }
                (self.xcc, self.counters) = (Some(next), assignment.counters.iter());
                continue;
            };
            let block = &agent.blocks[usize::from(counter.block)];
            if counter.request != HIDDEN && (block.method == Method::OnDie) == self.xcc.is_none() {
                let section =
                    self.xcc.map_or(0, |x| assignment.die_words + x * assignment.xcc_words);
                let instance =
                    self.xcc.unwrap_or(0) * block.instances() + u32::from(counter.instance);
                let first_position = instance * block.masks.len() as u32;
                let first_word = (section + counter.word) as usize;
                return Some(Run { counter, block, first_word, first_position });
            }
        }
    }
}

impl Run<'_> {
    #[inline]
    fn sample(&self, layout: &Layout, place: usize, word: u64) -> Sample {
        let event_index = usize::from(self.counter.request);
        Sample {
            event: layout.events[event_index],
            event_index,
            value: word & self.block.masks[place],
            position: self.first_position + place as u32,
            shape: self.block.shape(),
        }
    }

    #[inline]
    fn words<'w>(&self, words: &'w [u64]) -> &'w [u64] {
        &words[self.first_word..][..self.block.masks.len()]
    }
}

/// The samples of one read: those of blocks on a die, then XCC by XCC and event by event.
///
/// Events keep the order of the request, unless one is accumulated: then they are sorted.
#[derive(Clone)]
pub struct Samples<'a> {
    runs: Runs<'a>,
    run: Option<Run<'a>>,
    place: usize,
    remaining: usize,
    words: &'a [u64],
    /// An earlier read to subtract, or nothing.
    baseline: &'a [u64],
}

impl Iterator for Samples<'_> {
    type Item = Sample;

    #[inline]
    fn next(&mut self) -> Option<Sample> {
        if self.run.is_none_or(|run| self.place == run.block.masks.len()) {
            (self.run, self.place) = (self.runs.next(), 0);
        }
        let (run, place) = (self.run?, self.place);
        let word = run.first_word + place;
        // Masking after subtracting is what makes a difference survive a 32-bit wrap.
        let value = self.words[word].wrapping_sub(self.baseline.get(word).copied().unwrap_or(0));
        (self.place, self.remaining) = (place + 1, self.remaining - 1);
        Some(run.sample(self.runs.layout, place, value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Samples<'_> {}
impl FusedIterator for Samples<'_> {}

impl Layout {
    /// The samples in a result buffer that the read stream has filled.
    pub fn samples<'a>(&'a self, words: &'a [u64]) -> Result<Samples<'a>> {
        let (words, remaining) = (self.results_in(words)?, self.sample_count());
        Ok(Samples { runs: Runs::new(self), run: None, place: 0, remaining, words, baseline: &[] })
    }

    /// What was counted between two reads. A 32-bit counter may have wrapped once.
    pub fn deltas<'a>(&'a self, before: &'a [u64], after: &'a [u64]) -> Result<Samples<'a>> {
        Ok(Samples { baseline: self.results_in(before)?, ..self.samples(after)? })
    }

    /// Sets `sums[n]` to the total of event n over all its places. Allocates nothing.
    pub fn sums(&self, words: &[u64], sums: &mut [u64]) -> Result<()> {
        let words = self.results_in(words)?;
        let (given, needed) = (8 * sums.len(), 8 * self.events.len());
        let too_small = Error::BufferTooSmall { what: "slice of sums", given, needed };
        let sums = sums.get_mut(..self.events.len()).ok_or(too_small)?;
        sums.fill(0);
        for run in Runs::new(self) {
            let sum = &mut sums[usize::from(run.counter.request)];
            let values =
                run.words(words).iter().zip(&run.block.masks).map(|(word, mask)| word & mask);
            *sum = values.fold(*sum, u64::wrapping_add);
        }
        Ok(())
    }

    /// Calls `visit` with each of the [`samples`](Self::samples) until it breaks, in a tighter
    /// loop than an iterator allows.
    #[inline]
    pub fn visit<B>(
        &self,
        words: &[u64],
        mut visit: impl FnMut(Sample) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let words = self.results_in(words)?;
        Ok(Runs::new(self).try_for_each(|run| {
            let mut places = run.words(words).iter().enumerate();
            places.try_for_each(|(place, word)| visit(run.sample(self, place, *word)))
        }))
    }

    #[inline]
    fn results_in<'w>(&self, words: &'w [u64]) -> Result<&'w [u64]> {
        words.get(..self.result_words()).ok_or_else(|| Error::BufferTooSmall {
            what: "result buffer",
            given: size_of_val(words),
            needed: self.result_bytes(),
        })
    }
}
