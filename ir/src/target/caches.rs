//! The data caches of a machine, as far as a loop's time depends on them.

use super::Cycles;
use crate::Access;

/// One level of cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cache {
    /// Its size.
    pub bytes: u64,
    /// The time for each line that is not in it, among many that are fetched at once.
    pub miss: Cycles,
    /// The lines of one set.
    pub ways: u64,
}

impl Cache {
    /// How many lines it holds that are this far apart. A multiple of a high power of two keeps them to few sets.
    pub fn lines_apart(&self, distance: u64, line_bytes: u64) -> u64 {
        let way_bytes = self.bytes / self.ways.max(1);
        let spacing = (1 << distance.trailing_zeros().min(32)).max(line_bytes);
        (way_bytes / spacing).max(1) * self.ways
    }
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
    /// How many rows of a matrix the prefetchers follow at once.
    pub streams: u64,
    /// They also follow a walk down a column, if its rows are shorter than this.
    pub stride_bytes: u64,
}

impl Caches {
    /// What nearly every core of x86-64 and AArch64 has at least.
    pub const USUAL: Self = Self {
        line_bytes: 64,
        first: Cache { bytes: 32 << 10, miss: Cycles(150), ways: 8 },
        second: Cache { bytes: 512 << 10, miss: Cycles(300), ways: 8 },
        streams: 16,
        stride_bytes: 1024,
    };

    /// The time for each line of an array of this size, which is walked again and again.
    pub fn line_time(&self, array_bytes: u64) -> Cycles {
        let missed = [self.second, self.first].into_iter().find(|level| array_bytes > level.bytes);
        missed.map_or(Cycles::ZERO, |level| level.miss)
    }

    /// The same for a walk down the columns of `rows` rows, which are `row_bytes` apart.
    pub fn column_line_time(&self, array_bytes: u64, row_bytes: u64, rows: u64) -> Cycles {
        let streamed = self.line_time(array_bytes);
        match row_bytes {
            _ if rows <= self.streams || row_bytes < self.stride_bytes => streamed,
            // Only the accesses in flight fetch ahead.
            ..Access::PAGE_BYTES => streamed * 3 / 2,
            // Each row also needs the address of another page.
            _ => streamed * 2,
        }
    }
}
