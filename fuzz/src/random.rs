//! Repeatable random bytes and mutations, for runs without libFuzzer.

/// A SplitMix64 generator.
pub struct Random(u64);

impl Random {
    /// The same seed gives the same sequence.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A number from 0 to just under `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    /// That many bytes.
    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }

    /// `seed`, after a few edits.
    pub fn mutate(&mut self, seed: &[u8]) -> Vec<u8> {
        const EXTREMES: [&[u8]; 5] =
            [&[0; 4], &[0xff; 4], b"4294967295", b"18446744073709551615", "é".as_bytes()];
        let mut bytes = seed.to_vec();
        for _ in 0..=self.below(4) {
            let start = self.below(bytes.len() + 1);
            let span = start..bytes.len().min(start + self.below(9));
            let replacement = match self.below(5) {
                0 => Vec::new(),
                1 => bytes[span.clone()].repeat(2),
                2 => EXTREMES[self.below(EXTREMES.len())].to_vec(),
                3 => bytes[span.clone()].iter().map(|byte| byte ^ 1 << self.below(8)).collect(),
                _ => self.bytes(span.len()),
            };
            bytes.splice(span, replacement);
        }
        bytes
    }
}
