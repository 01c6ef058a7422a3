//! The result layout: which word of the result buffer holds which sample.

use std::iter::FusedIterator;

use super::Layout;
use super::slots::{Counter, HIDDEN};
use crate::agent::block_info::BlockInfo;
use crate::{Coordinates, Event, Shape};

/// Where the result buffer holds the value of one event at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResultField {
    /// What is counted.
    pub event: Event,
    /// The event's position in [`Layout::events`].
    pub event_index: usize,
    /// The index of its 64-bit word.
    pub word: usize,
    /// The bits of that word that the GPU writes: all, the low 32, or none for a fused-off WGP.
    pub mask: u64,
    /// The dimensions of its block.
    pub shape: Shape,
    /// Its position in that shape. The C ABI calls this the counter id.
    pub position: u32,
}

impl ResultField {
    /// Where it is counted.
    #[inline]
    pub fn coordinates(&self) -> Coordinates {
        self.shape.coordinates(self.position).unwrap_or_default()
    }
}

/// The fields of a layout, in the order of their words: those of blocks on a die, then XCC by
/// XCC and event by event.
///
/// Events keep the order of the request, unless one is accumulated: then they are sorted.
#[derive(Clone)]
pub struct ResultFields<'a> {
    layout: &'a Layout,
    /// `None` while on the dies.
    xcc: Option<u32>,
    counters: std::slice::Iter<'a, Counter>,
    /// The next field of the current counter, and the masks of those that it has left.
    field: ResultField,
    masks: std::slice::Iter<'a, u64>,
    remaining: usize,
}

impl<'a> ResultFields<'a> {
    /// Moves to the next reported counter. There must be one.
    #[inline(always)]
    fn next_counter(&mut self) {
        let Layout { agent, assignment, events, .. } = self.layout;
        let (counter, block) = loop {
            let Some(counter) = self.counters.next() else {
                self.xcc = Some(self.xcc.map_or(0, |xcc| xcc + 1));
                self.counters = assignment.counters.iter();
                continue;
            };
            let block: &BlockInfo = &agent.prepared().blocks[usize::from(counter.block)];
            if counter.request != HIDDEN && block.is_on_die() == self.xcc.is_none() {
                break (counter, block);
            }
        };
        let section = self.xcc.map_or(0, |xcc| assignment.die_words + xcc * assignment.xcc_words);
        let instance = self.xcc.unwrap_or(0) * block.instances() + u32::from(counter.instance);
        self.masks = block.masks.iter();
        self.field = ResultField {
            event: events[usize::from(counter.request)],
            event_index: counter.request.into(),
            word: (section + counter.word) as usize,
            mask: 0,
            shape: block.shape(),
            position: instance * block.places_per_xcc(),
        };
    }
}

impl Iterator for ResultFields<'_> {
    type Item = ResultField;

    #[inline]
    fn next(&mut self) -> Option<ResultField> {
        self.remaining = self.remaining.checked_sub(1)?;
        if self.masks.len() == 0 {
            self.next_counter();
        }
        let field = ResultField { mask: *self.masks.next()?, ..self.field };
        self.field.word += 1;
        self.field.position += 1;
        Some(field)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for ResultFields<'_> {}
impl FusedIterator for ResultFields<'_> {}

impl Layout {
    /// Where each sample lies in the result buffer, for a caller who decodes it elsewhere.
    pub fn fields(&self) -> ResultFields<'_> {
        let (event, shape) = (self.events[0], Shape::new(|_| None));
        ResultFields {
            layout: self,
            xcc: (self.assignment.die_words == 0).then_some(0),
            counters: self.assignment.counters.iter(),
            field: ResultField { event, event_index: 0, word: 0, mask: 0, shape, position: 0 },
            masks: [].iter(),
            remaining: self.sample_count(),
        }
    }
}
