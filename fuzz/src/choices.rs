//! A string of bytes read as decisions, so that any fuzzer or shrinker of bytes can drive a generator.

use std::borrow::Cow;

/// Each decision takes one byte. Zero is always the simplest choice, and so is everything after the last byte.
#[derive(Clone, Debug)]
pub(crate) struct Choices<'a> {
    bytes: Cow<'a, [u8]>,
    taken: usize,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), taken: 0 }
    }

    pub fn owning(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), taken: 0 }
    }

    pub fn byte(&mut self) -> u8 {
        self.taken += 1;
        self.bytes.get(self.taken - 1).copied().unwrap_or(0)
    }

    /// A number below `end`, which is 1 to 256. A smaller byte never gives a greater number.
    pub fn below(&mut self, end: usize) -> usize {
        usize::from(self.byte()) * end / 256
    }

    pub fn between(&mut self, least: i64, greatest: i64) -> i64 {
        least + self.below((greatest - least + 1) as usize) as i64
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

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
pub(crate) fn random_stream(seed: u64, index: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..).wrapping_add(index)).fork()
}

/// Makes a failing case simpler for as long as it still fails, with at most `budget` tries.
pub fn shrink(bytes: &[u8], mut budget: usize, fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut best = bytes.to_vec();
    let mut attempt = |best: &mut Vec<u8>, edit: &dyn Fn(&mut Vec<u8>)| {
        let mut candidate = best.clone();
        edit(&mut candidate);
        candidate.truncate(candidate.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        if budget > 0 && candidate != *best {
            budget -= 1;
            if fails(&candidate) {
                *best = candidate;
            }
        }
    };
    loop {
        let before = best.clone();
        for width in [256, 64, 16, 8, 4, 3, 2, 1] {
            for start in (0..best.len()).step_by((width / 4).max(1)).rev() {
                let span = |bytes: &[u8]| start.min(bytes.len())..(start + width).min(bytes.len());
                attempt(&mut best, &|bytes| drop(bytes.drain(span(bytes))));
                attempt(&mut best, &|bytes| span(bytes).for_each(|index| bytes[index] = 0));
                if width == 1 {
                    attempt(&mut best, &|bytes| span(bytes).for_each(|index| bytes[index] /= 2));
                }
            }
        }
        if best == before {
            return best;
        }
    }
}
