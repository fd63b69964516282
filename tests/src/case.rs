//! The inputs that a kernel is checked on: trip counts, kinds of data and places in memory.

use std::fmt;
use std::ops::Range;

use itertools::iproduct;

use crate::kernel::{Buffer, Content, Kernel};

pub(crate) const PAGE: usize = 4096;

/// Trip counts beyond all of `0..70`, mostly beside a multiple of some VF × UF.
const LONGER: [usize; 15] = [95, 96, 97, 127, 128, 129, 191, 255, 256, 257, 300, 511, 513, 1000, 2111];
/// The sides of matrices. The later ones are past the least sizes of schedules, and leave a part of each tile over.
const SIDES: [usize; 16] = [0, 1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 17, 25, 33, 50, 71];
/// The most that a side is under a trace, which takes microseconds for each block of code.
const TRACED_SIDE: usize = 48;
/// Distances in elements from `a` to `b` when they overlap.
const SHIFTS: [isize; 26] =
    [-129, -127, -64, -63, -33, -31, -17, -15, -8, -7, -4, -3, -2, -1, 0, 1, 2, 3, 5, 7, 8, 15, 16, 31, 63, 127];
/// Elements on either side of `a`, for `b` to be shifted into.
const SLACK: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pattern {
    Random,
    Ties,
    Extremes,
    Zeros,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// Right after an unmapped page.
    Start,
    /// Right before an unmapped page.
    End,
    /// Each buffer with an alignment of its own.
    Skewed,
    /// On cache lines, and apart within their pages so that no load is mistaken for a recent store.
    Timed,
}

const PATTERNS: [Pattern; 5] = [Pattern::Random, Pattern::Ties, Pattern::Extremes, Pattern::Zeros, Pattern::Constant];
const PLACES: [Place; 3] = [Place::Start, Place::End, Place::Skewed];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub n: usize,
    pattern: Pattern,
    place: Place,
    shift: Option<isize>,
}

/// Where a case lies, as offsets into the memory that it was written to.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// The pages around each buffer. All others are unmapped.
    pub windows: [Range<usize>; 3],
    pub pointers: [usize; 3],
    pub n: usize,
    /// For the kernel's `_prepare` function.
    pub seed: u64,
}

impl Case {
    /// Every case for a kernel.
    pub fn all(kernel: &Kernel, emulated: bool) -> Vec<Self> {
        if kernel.is_square() {
            return Self::of_matrices(kernel, emulated);
        }
        // The longest run passes what a 16-bit lane can count, where that is affordable. Emulated floats are slow.
        let small = kernel.buffers.iter().map(|buffer| buffer.per_n * buffer.size).sum::<usize>() < 32;
        let slow = emulated && kernel.buffers.iter().any(|buffer| buffer.content != Content::Bits);
        let counts = (0..70).chain(LONGER).chain([if small && !slow { 70_001 } else { 4099 }]);
        let mut cases: Vec<_> = iproduct!(counts, PATTERNS, PLACES)
            .map(|(n, pattern, place)| Self { n, pattern, place, shift: None })
            .collect();
        if kernel.overlap {
            let overlapping = |(shift, n)| Self { n, pattern: Pattern::Random, place: Place::End, shift: Some(shift) };
            cases.extend(iproduct!(SHIFTS, [9, 21, 45, 93, 189, 381]).map(overlapping));
        }
        cases.extend((kernel.timed_n > 0).then(|| Self::timed(kernel)));
        cases
    }

    /// Their time grows with the cube of a side, so each side gets only some kinds of data.
    fn of_matrices(kernel: &Kernel, emulated: bool) -> Vec<Self> {
        let patterns = PATTERNS.into_iter().cycle();
        let mut cases: Vec<_> = iproduct!(SIDES, PLACES)
            .zip(patterns)
            .map(|((n, place), pattern)| Self { n, pattern, place, shift: None })
            .collect();
        if kernel.overlap {
            let overlapping = |shift| Self { n: 33, pattern: Pattern::Random, place: Place::End, shift: Some(shift) };
            cases.extend(SHIFTS.into_iter().step_by(if emulated { 7 } else { 1 }).map(overlapping));
        }
        cases.extend((kernel.timed_n > 0 && !emulated).then(|| Self::timed(kernel)));
        cases
    }

    pub fn timed(kernel: &Kernel) -> Self {
        Self { n: kernel.timed_n, pattern: Pattern::Random, place: Place::Timed, shift: None }
    }

    /// The timed case, with smaller matrices.
    pub fn traced(kernel: &Kernel) -> Self {
        let n = if kernel.is_square() { kernel.timed_n.min(TRACED_SIDE) } else { kernel.timed_n };
        Self { n, ..Self::timed(kernel) }
    }

    /// The trip counts that timed calls take in turn.
    pub fn counts(&self, kernel: &Kernel) -> [usize; 256] {
        let mut random = Random(1);
        [self.n; 256].map(|n| if kernel.short { 1 + random.next() as usize % n } else { n })
    }

    /// Enough memory for [`Self::write`]: three buffers, each with its slack and a page on either side.
    pub fn room(&self, kernel: &Kernel) -> usize {
        let bytes: usize = kernel.buffers.iter().map(|buffer| buffer.bytes(self.n)).sum();
        3 * (bytes.next_multiple_of(PAGE) + 4 * PAGE)
    }

    /// Places the buffers in `memory` and fills them.
    pub fn write(&self, kernel: &Kernel, memory: &mut [u8]) -> Input {
        let shift = self.shift.unwrap_or(0);
        let key = self.n * 1_000_003 + self.pattern as usize * 101 + self.place as usize;
        let mut random = Random(key.wrapping_add_signed(shift * 7919) as u64);
        let mut input = Input { windows: Default::default(), pointers: [0; 3], n: self.n, seed: 0 };
        for (index, buffer) in kernel.buffers.iter().enumerate() {
            let mut bytes = buffer.bytes(self.n);
            if self.shift.is_some() && index == 0 {
                bytes += kernel.buffers[1].bytes(self.n) + 2 * SLACK * buffer.size;
            }
            let gap = match self.place {
                Place::Start | Place::End => 0,
                Place::Skewed => random.next() as usize % 32 * buffer.size,
                Place::Timed => 1344 * index,
            };
            let start = memory.len() / 3 * index + PAGE;
            let end = start + (bytes + gap).max(1).next_multiple_of(PAGE);
            let at = if matches!(self.place, Place::Start | Place::Timed) { start + gap } else { end - bytes - gap };
            memory[start..end].fill(0x5a);
            for element in memory[at..at + bytes].chunks_exact_mut(buffer.size) {
                element.copy_from_slice(&self.element(buffer, random.next()).to_le_bytes()[..buffer.size]);
            }
            (input.windows[index], input.pointers[index]) = (start..end, at);
        }
        if self.shift.is_some() {
            let size = kernel.buffers[0].size;
            input.pointers[0] += SLACK * size;
            input.pointers[1] = input.pointers[0].wrapping_add_signed(shift * size as isize);
        }
        if self.place != Place::Timed {
            input.seed = 1 + random.next() % 1_000_003;
        }
        input
    }

    /// The bits of one element, given a random number.
    fn element(&self, buffer: &Buffer, random: u64) -> u64 {
        const ODD: [f64; 8] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1e-40, 1e30, -1e30];
        let place = self.place as usize % 3;
        let Some(float) = buffer.float() else {
            let top = 1 << (8 * buffer.size - 1);
            return match self.pattern {
                Pattern::Random => random,
                Pattern::Ties => random % 4,
                Pattern::Extremes => [0, 1, top, top - 1, u64::MAX][random as usize % 5],
                Pattern::Zeros => 0,
                Pattern::Constant => [u64::MAX, b'\n'.into(), top][place],
            };
        };
        let whole = buffer.content == Content::WholeFloats;
        let value = match self.pattern {
            Pattern::Constant => [-1.0, 0.0, 1.0][place],
            Pattern::Zeros if !whole && random & 1 == 1 => -0.0,
            Pattern::Zeros => 0.0,
            _ if whole || self.pattern == Pattern::Ties => (random % 5) as f64 - 2.0,
            Pattern::Extremes if random.is_multiple_of(8) => ODD[(random >> 8) as usize % 8],
            // Subnormal numbers, and those that overflow in a sum, are a large part of a 16-bit float's range.
            Pattern::Extremes if float.is_half() => float.float_value(random >> 48),
            _ => (random >> 11) as f64 / (1u64 << 52) as f64 - 1.0,
        };
        float.float_bits(value)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n={} data={:?} place={:?}", self.n, self.pattern, self.place)?;
        self.shift.map_or(Ok(()), |shift| write!(f, " b=a{shift:+}"))
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
