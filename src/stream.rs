//! Where encoders put their packets.
//!
//! Each encoder is written once, against [`Sink`]. Run on a [`Length`] it gives its exact size,
//! and run on a [`Filler`] it writes, so the two cannot disagree.

pub(crate) trait Sink: Sized {
    /// Dwords so far.
    fn len(&self) -> usize;

    fn put<const N: usize>(&mut self, dwords: [u32; N]);

    /// Replaces dwords that were put earlier.
    fn patch<const N: usize>(&mut self, at: usize, dwords: [u32; N]);

    /// Puts as many dwords for each item.
    #[inline]
    fn put_each<T, const N: usize>(&mut self, items: &[T], dwords: impl Fn(&T) -> [u32; N]) {
        items.iter().for_each(|item| self.put(dwords(item)));
    }

    /// Runs `encode` with 0, 1, and so on. Each run must put as many dwords.
    #[inline]
    fn repeat(&mut self, times: u8, mut encode: impl FnMut(&mut Self, u8)) {
        (0..times).for_each(|turn| encode(self, turn));
    }
}

/// Counts dwords and keeps none.
#[derive(Default)]
pub(crate) struct Length(usize);

impl Length {
    #[inline]
    pub fn of(encode: impl FnOnce(&mut Self)) -> usize {
        let mut length = Self::default();
        encode(&mut length);
        length.0
    }
}

impl Sink for Length {
    #[inline]
    fn len(&self) -> usize {
        self.0
    }

    #[inline]
    fn put<const N: usize>(&mut self, _: [u32; N]) {
        self.0 += N;
    }

    #[inline]
    fn patch<const N: usize>(&mut self, _: usize, _: [u32; N]) {}

    #[inline]
    fn put_each<T, const N: usize>(&mut self, items: &[T], _: impl Fn(&T) -> [u32; N]) {
        self.0 += N * items.len();
    }

    #[inline]
    fn repeat(&mut self, times: u8, mut encode: impl FnMut(&mut Self, u8)) {
        self.0 += usize::from(times) * Self::of(|length| encode(length, 0));
    }
}

/// Fills a buffer that a [`Length`] has sized.
pub(crate) struct Filler<'a> {
    buffer: &'a mut [u32],
    len: usize,
}

impl<'a> Filler<'a> {
    #[inline]
    pub fn new(buffer: &'a mut [u32]) -> Self {
        Self { buffer, len: 0 }
    }
}

impl Sink for Filler<'_> {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn put<const N: usize>(&mut self, dwords: [u32; N]) {
        self.patch(self.len, dwords);
        self.len += N;
    }

    #[inline]
    fn patch<const N: usize>(&mut self, at: usize, dwords: [u32; N]) {
        self.buffer[at..at + N].copy_from_slice(&dwords);
    }

    #[inline]
    fn put_each<T, const N: usize>(&mut self, items: &[T], dwords: impl Fn(&T) -> [u32; N]) {
        let end = self.len + N * items.len();
        let (rooms, _) = self.buffer[self.len..end].as_chunks_mut::<N>();
        for (room, item) in rooms.iter_mut().zip(items) {
            *room = dwords(item);
        }
        self.len = end;
    }
}

impl Sink for Vec<u32> {
    fn len(&self) -> usize {
        self.len()
    }

    fn put<const N: usize>(&mut self, dwords: [u32; N]) {
        self.extend(dwords);
    }

    fn patch<const N: usize>(&mut self, at: usize, dwords: [u32; N]) {
        self[at..at + N].copy_from_slice(&dwords);
    }
}
