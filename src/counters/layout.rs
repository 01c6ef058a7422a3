//! The one description of a set of events that drives both the encoder and the decoder.

use aqlprofile_pm4::IndirectBuffer;

use super::encoder::Encoder;
use super::read::{PlacedRead, reads_by_place};
use super::slots::{Assignment, HIDDEN};
use crate::agent::block_info::Method;
use crate::stream::{BulkSink, Filler, Length};
use crate::{Agent, Error, Event, Options, Result};

/// Streams start on multiples of this many dwords in a command buffer, as the kernel's do.
pub(super) const STREAM_ALIGNMENT: usize = 8;

/// One of the three PM4 streams of a set of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    /// Programs the counters, zeroes them and lets them run.
    Start,
    /// Stops them.
    Stop,
    /// Copies their values to the result buffer. Run it before `Stop`, as often as wanted.
    Read,
}

impl Stream {
    /// The streams in the order in which a command buffer holds them.
    pub const ALL: [Self; 3] = [Self::Start, Self::Stop, Self::Read];
}

/// A set of events that one agent can count at once: their slots, results and stream sizes.
///
/// Making one touches no GPU memory, so it also answers whether a set fits.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) agent: Agent,
    pub(super) options: Options,
    pub(super) events: Vec<Event>,
    pub(super) assignment: Assignment,
    /// The order of one XCC's reads in a compact stream. Empty otherwise.
    pub(super) reads_by_place: Vec<PlacedRead>,
    stream_dwords: [u32; 3],
}

impl Layout {
    /// The most events in one set. No GPU has a quarter as many slots.
    pub const MAX_EVENTS: usize = 4096;

    /// Lays out `events` with the default options.
    pub fn new(agent: &Agent, events: &[Event]) -> Result<Self> {
        Self::with_options(agent, events, Options::default())
    }

    /// Lays out `events`.
    pub fn with_options(agent: &Agent, events: &[Event], options: Options) -> Result<Self> {
        Self::from_events(agent, events.iter().copied(), options)
    }

    /// Lays out events that are not yet in a slice.
    #[inline(always)]
    pub fn from_events(
        agent: &Agent,
        events: impl ExactSizeIterator<Item = Event>,
        options: Options,
    ) -> Result<Self> {
        if events.len() > Self::MAX_EVENTS {
            return Err(Error::TooManyEvents { count: events.len(), limit: Self::MAX_EVENTS });
        }
        let events: Vec<Event> = events.take(Self::MAX_EVENTS).collect();
        if events.is_empty() {
            return Err(Error::NoEvents);
        }
        let assignment = Assignment::new(agent.prepared(), &events)?;
        let reads_by_place = match options.compact {
            true => reads_by_place(agent.prepared(), &assignment),
            false => Vec::new(),
        };
        let (agent, stream_dwords) = (agent.clone(), [0; 3]);
        let mut layout = Self { agent, options, events, assignment, reads_by_place, stream_dwords };
        let lengths = [
            Length::of(|length| layout.put(Stream::Start, 0, length)),
            Length::of(|length| layout.put(Stream::Stop, 0, length)),
            Length::of(|length| layout.put(Stream::Read, 0, length)),
        ];
        let limit = IndirectBuffer::MAX_STREAM_DWORDS;
        if let Some(dwords) = lengths.into_iter().find(|dwords| *dwords > limit) {
            return Err(Error::StreamTooLong { dwords, limit });
        }
        layout.stream_dwords = lengths.map(|dwords| dwords as u32);
        Ok(layout)
    }

    /// The agent that it is for.
    #[inline]
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The events, as they were requested.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The size of the result buffer in 64-bit words.
    #[inline]
    pub fn result_words(&self) -> usize {
        let Assignment { die_words, xcc_words, .. } = self.assignment;
        die_words as usize + usize::from(self.agent.prepared().geometry.xccs) * xcc_words as usize
    }

    /// The size of the result buffer.
    #[inline]
    pub fn result_bytes(&self) -> usize {
        8 * self.result_words()
    }

    /// The size of the buffer that holds all three streams.
    #[inline]
    pub fn command_bytes(&self) -> usize {
        4 * self.stream_range(Stream::Read).end
    }

    /// The length of one stream.
    #[inline]
    pub fn stream_dwords(&self, stream: Stream) -> usize {
        self.stream_dwords[stream as usize] as usize
    }

    /// How many samples one read gives.
    pub fn sample_count(&self) -> usize {
        let agent = self.agent.prepared();
        let reported = self.assignment.counters.iter().filter(|counter| counter.request != HIDDEN);
        reported
            .map(|counter| &agent.blocks[usize::from(counter.block)])
            .map(|block| match block.method {
                Method::OnDie => 1,
                _ => usize::from(agent.geometry.xccs) * block.masks.len(),
            })
            .sum()
    }

    /// Writes a stream to the start of `buffer` and returns that part. Allocates nothing.
    ///
    /// `results_address` is where the GPU sees the result buffer, a multiple of 8.
    #[inline(always)]
    pub fn encode<'b>(
        &self,
        stream: Stream,
        results_address: u64,
        buffer: &'b mut [u32],
    ) -> Result<&'b [u32]> {
        if !results_address.is_multiple_of(8) {
            let (what, address) = ("result buffer", results_address);
            return Err(Error::Misaligned { what, address, alignment: 8 });
        }
        let (given, needed) = (buffer.len(), self.stream_dwords(stream));
        let Some(room) = buffer.get_mut(..needed) else {
            let what = "command buffer";
            return Err(Error::BufferTooSmall { what, given: 4 * given, needed: 4 * needed });
        };
        self.put(stream, results_address, &mut Filler::new(room));
        Ok(room)
    }

    /// As [`encode`](Self::encode), into a new vector.
    pub fn stream(&self, stream: Stream, results_address: u64) -> Result<Vec<u32>> {
        let mut dwords = vec![0; self.stream_dwords(stream)];
        self.encode(stream, results_address, &mut dwords)?;
        Ok(dwords)
    }

    /// Where a stream lies in the command buffer, in dwords.
    #[inline]
    pub(super) fn stream_range(&self, stream: Stream) -> std::ops::Range<usize> {
        let earlier = self.stream_dwords[..stream as usize].iter();
        let start =
            earlier.map(|&dwords| (dwords as usize).next_multiple_of(STREAM_ALIGNMENT)).sum();
        start..start + self.stream_dwords(stream)
    }

    #[inline(always)]
    fn put(&self, stream: Stream, results_address: u64, out: &mut impl BulkSink) {
        let encoder = Encoder::new(self, results_address);
        match stream {
            Stream::Start => encoder.start(out),
            Stream::Stop => encoder.stop(out),
            Stream::Read => encoder.read(out),
        }
    }
}
