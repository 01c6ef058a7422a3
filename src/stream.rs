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

    /// Puts the first `keep` dwords of each item's `N`. The rest may spill into the space of
    /// what follows, which lets whole vector registers be stored.
    #[inline]
    fn put_spilling<T, const N: usize>(
        &mut self,
        items: &[T],
        keep: usize,
        dwords: impl Fn(&T) -> [u32; N],
    ) {
        items
            .iter()
            .flat_map(|item| dwords(item).into_iter().take(keep))
            .for_each(|dword| self.put([dword]));
    }

    /// Runs `encode` on each item. Each run must put as many dwords.
    #[inline]
    fn put_alike<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        items.iter().for_each(|item| encode(self, item));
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
    fn put_spilling<T, const N: usize>(
        &mut self,
        items: &[T],
        keep: usize,
        _: impl Fn(&T) -> [u32; N],
    ) {
        self.0 += keep * items.len();
    }

    #[inline]
    fn put_alike<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        if let Some(first) = items.first() {
            self.0 += items.len() * Self::of(|length| encode(length, first));
        }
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
    fn put_alike<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        // A local copy stays in registers, where `self` would be stored after every packet.
        let mut local = Filler { buffer: std::mem::take(&mut self.buffer), len: self.len };
        items.iter().for_each(|item| encode(&mut local, item));
        *self = local;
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
