//! Where encoders put their packets.
//!
//! Each encoder is written once, against a sink. Run on a [`Length`] it gives its exact size,
//! and run on a [`Filler`] it writes, so the two cannot disagree.

pub(crate) trait Sink: Sized {
    /// Dwords so far.
    fn len(&self) -> usize;

    fn put<const N: usize>(&mut self, dwords: [u32; N]);

    /// Replaces dwords that were put earlier.
    fn patch<const N: usize>(&mut self, at: usize, dwords: [u32; N]);
}

/// A sink that can exploit repetition: a `Length` multiplies, and a `Filler` uses vectors.
pub(crate) trait BulkSink: Sink {
    /// Runs `encode` on each item. Each run must put as many dwords.
    fn put_alike<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        encode: impl FnMut(&mut Self, T),
    );

    /// Puts the first `keep` dwords of each item's `N`. The rest may spill into the space of
    /// what follows, which lets whole vector registers be stored.
    fn put_spilling<T, const N: usize>(
        &mut self,
        items: &[T],
        keep: usize,
        dwords: impl Fn(&T) -> [u32; N],
    );

    /// Puts a third stretch of `len` dwords, which differs from the last as that did from the
    /// one before.
    fn extrapolate(&mut self, len: usize);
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
}

impl BulkSink for Length {
    #[inline(always)]
    fn put_alike<T>(
        &mut self,
        mut items: impl ExactSizeIterator<Item = T>,
        mut encode: impl FnMut(&mut Self, T),
    ) {
        let (count, start) = (items.len(), self.0);
        if let Some(first) = items.next() {
            encode(self, first);
            self.0 = start + count * (self.0 - start);
        }
    }

    #[inline]
    fn put_spilling<T, const N: usize>(
        &mut self,
        items: &[T],
        keep: usize,
        _: impl Fn(&T) -> [u32; N],
    ) {
        self.0 += keep * items.len();
    }

    #[inline]
    fn extrapolate(&mut self, len: usize) {
        self.0 += len;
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
}

impl BulkSink for Filler<'_> {
    #[inline(always)]
    fn put_alike<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut encode: impl FnMut(&mut Self, T),
    ) {
        // A local copy stays in registers, where `self` would be stored after every packet.
        let mut local = Filler { buffer: std::mem::take(&mut self.buffer), len: self.len };
        for item in items {
            encode(&mut local, item);
        }
        *self = local;
    }

    #[inline(always)]
    fn put_spilling<T, const N: usize>(
        &mut self,
        items: &[T],
        keep: usize,
        dwords: impl Fn(&T) -> [u32; N],
    ) {
        let mut room = &mut self.buffer[self.len..];
        for item in items {
            room[..N].copy_from_slice(&dwords(item));
            room = &mut room[keep..];
        }
        self.len += keep * items.len();
    }

    #[inline(always)]
    fn extrapolate(&mut self, len: usize) {
        let (earlier, next) = self.buffer[self.len - 2 * len..self.len + len].split_at_mut(2 * len);
        let (first, second) = earlier.split_at(len);
        for (next, (first, second)) in next.iter_mut().zip(first.iter().zip(second)) {
            *next = second.wrapping_add(second.wrapping_sub(*first));
        }
        self.len += len;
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
