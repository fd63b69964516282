//! The data caches of a machine, as far as a loop's time depends on them.

use super::Cycles;

/// One level of cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cache {
    /// Its size.
    pub bytes: u64,
    /// The time for each line that is not in it, among many that are fetched at once.
    pub miss: Cycles,
}

/// The levels that a core has to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caches {
    /// The size of a line.
    pub line_bytes: u64,
    /// The first level.
    pub first: Cache,
    /// The second level.
    pub second: Cache,
}

impl Caches {
    /// What nearly every core of x86-64 and AArch64 has at least.
    pub const USUAL: Self = Self {
        line_bytes: 64,
        first: Cache { bytes: 32 << 10, miss: Cycles(150) },
        second: Cache { bytes: 512 << 10, miss: Cycles(300) },
    };

    /// The time for each line of an array of this size, which is walked again and again.
    pub fn line_time(&self, array_bytes: u64) -> Cycles {
        let missed = [self.second, self.first].into_iter().find(|level| array_bytes > level.bytes);
        missed.map_or(Cycles::ZERO, |level| level.miss)
    }
}
