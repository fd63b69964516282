//! A string of bytes read as decisions, so that any fuzzer or shrinker of bytes can drive a generator.

use std::borrow::Cow;

/// Each decision takes one byte. Zero is always the simplest choice, and so is everything after the last byte.
#[derive(Clone, Debug)]
pub struct Choices<'a> {
    bytes: Cow<'a, [u8]>,
    taken: usize,
}

impl<'a> Choices<'a> {
    /// The decisions of these bytes.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), taken: 0 }
    }

    pub(crate) fn owning(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), taken: 0 }
    }

    /// The next byte as it is.
    pub fn byte(&mut self) -> u8 {
        self.taken += 1;
        self.bytes.get(self.taken - 1).copied().unwrap_or(0)
    }

    /// A number below `end`, which is 1 to 256. A smaller byte never gives a greater number.
    pub fn below(&mut self, end: usize) -> usize {
        usize::from(self.byte()) * end / 256
    }

    /// A number from `least` to `greatest`, which are at most 255 apart.
    pub fn between(&mut self, least: i64, greatest: i64) -> i64 {
        least + self.below((greatest - least + 1) as usize) as i64
    }

    /// True for that share of bytes.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    /// One of at most 256 items.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Picks by weights that add up to at most 256.
    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let mut rest = self.below(items.iter().map(|item| item.0).sum());
        for &(weight, item) in items {
            match rest.checked_sub(weight) {
                Some(left) => rest = left,
                None => return item,
            }
        }
        unreachable!("the number is below the sum of the weights")
    }
}

/// How many bytes a random case has. Few generated functions use them all.
pub const CASE_BYTES: usize = 768;

/// The bytes of case number `index` in the run with this seed.
pub fn random_case(seed: u64, index: u64) -> Vec<u8> {
    let mut bytes = vec![0; CASE_BYTES];
    random_stream(seed, index).fill(&mut bytes);
    bytes
}

/// Random numbers that depend on both arguments, and are unrelated to those of their neighbours.
pub fn random_stream(seed: u64, index: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..).wrapping_add(index)).fork()
}
