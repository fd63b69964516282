//! What each counter of a function counts.

use vplan_ir::Location;

/// One of a function's counters. They are numbered from 0, and each is a `u64` that starts at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(pub u32);

/// The counters of one loop. Each iteration is counted once: by a stage, or as a scalar one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CountedLoop {
    /// The runs of the loop.
    pub entries: Counter,
    /// The iterations that scalar code has begun.
    pub scalar_iterations: Counter,
    /// What one of those is expected to take.
    pub cost: IterationCost,
    /// Its vector stages, in all its versions.
    pub stages: Vec<CountedStage>,
    /// The tests in front of them.
    pub checks: Vec<CountedCheck>,
}

/// An estimate for one iteration of a scalar loop, without the loops inside it and the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct IterationCost {
    /// Its time.
    pub cycles: f64,
    /// The part of that, from 0 to 1, which goes to vector instructions.
    pub vector_share: f64,
    /// Whether some of those are straight-line code that has been vectorized, and not the source's own.
    pub has_straight_line: bool,
}

/// A vector stage.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CountedStage {
    /// Its lanes. A loop of known length may end in a stage of one.
    pub vf: u32,
    /// Its vectors in flight.
    pub uf: u32,
    /// The time that it is expected to take for one iteration of the source loop, inner loops included.
    pub cycles: f64,
    /// The iterations of the source loop that it has done.
    pub iterations: Counter,
}

/// A run-time test.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CountedCheck {
    /// What it means if it fails.
    pub kind: CheckKind,
    /// The access that it is about; of two, the store.
    pub location: Option<Location>,
    /// The other access.
    pub other: Option<Location>,
    /// The number that its kind speaks of, if any.
    pub number: Option<i64>,
    /// Where a run goes that fails it.
    pub fallback: Fallback,
    /// How often it has failed.
    pub failures: Counter,
}

crate::remark::reasons! {
    /// What the failure of a run-time test means.
    CheckKind {
        TooFewIterations = "too-few-iterations": "the run has too few iterations for a vector",
        Overlap = "overlap": "two accesses overlap",
        Stride = "stride": "a stride is not the number that the vector code is for",
        Wrapping = "wrapping": "a counter or an index may wrap around",
        TripCount = "trip-count": "the counter may miss its bound, so the number of iterations is not known",
        SplitRange = "split-range": "the iterations lie on that side of a test of the counter which has no vector code",
        Bounds = "bounds": "a bounds check in an inner loop may fail",
        TableAcrossPages = "table-across-pages": "a table of unknown size lies across two pages, so it cannot be read whole",
    }
}

crate::remark::reasons! {
    /// Where a run goes that has failed a test.
    Fallback {
        Scalar = "scalar": "the scalar loop",
        NextStage = "next-stage": "a narrower stage or the scalar loop",
        NextVersion = "next-version": "other vector code",
    }
}
