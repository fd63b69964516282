//! A nest of two loops, down strips of columns beside the same along rows.
//!
//! A strip keeps its values in registers, but touches a few lines of every row. Once rows are long, no prefetcher follows it.

use vplan_ir::target::{Caches, Cycles, Target};

use super::loops::{LoopCost, inner_exit};
use super::{Pricer, Totals};
use crate::{Plan, Stage};

/// A nest in both of its forms. A round of either inner loop does the same lanes of one row.
pub struct Sweeps {
    by_strips: Form,
    by_rows: Form,
    lanes: u64,
    caches: Caches,
}

struct Form {
    inner: LoopCost,
    /// What each run of the inner loop takes besides its rounds.
    around: Cycles,
}

impl Form {
    fn of(plan: &Plan, stage: Stage, target: &Target) -> Option<Self> {
        let pricer = Pricer::new(plan, target);
        let outer = LoopCost::of(&pricer, stage, stage.region, &Totals::of(&pricer, stage));
        let [inner] = <[LoopCost; 1]>::try_from(outer.inner).ok()?;
        Some(Self { inner, around: outer.pace + outer.exposed + inner_exit(target) })
    }

    /// A round of the inner loop, whose lines take `fetching`, with its share of a run of so many.
    fn round(&self, fetching: Cycles, rounds: u64) -> f64 {
        (self.inner.pace.max(fetching) + self.inner.exposed + self.around / rounds.max(1)).as_f64()
    }
}

impl Sweeps {
    /// `by_rows` is the [interchanged](crate::transform::interchange) form of `by_strips`, with the parts that it had
    /// before. `None` unless each has one inner loop.
    pub fn new(by_strips: (&Plan, Stage), by_rows: (&Plan, Stage), target: &Target) -> Option<Self> {
        let mut along_rows = Form::of(by_rows.0, by_rows.1, target)?;
        // No round waits for the one before it, which was in other columns.
        along_rows.inner.pace = along_rows.inner.busy;
        Some(Self {
            by_strips: Form::of(by_strips.0, by_strips.1, target)?,
            by_rows: along_rows,
            lanes: by_strips.1.width.lanes().into(),
            caches: target.caches,
        })
    }

    /// The time by rows as a share of that by strips, for a matrix of this shape.
    pub fn ratio(&self, columns: u64, rows: u64) -> f64 {
        let walks = || self.by_strips.inner.column_walks.iter();
        let down_columns = walks().map(|walk| walk.down_columns(columns, rows, &self.caches)).sum();
        let along_rows = walks().map(|walk| walk.along_rows(columns, rows, &self.caches)).sum();
        self.by_rows.round(along_rows, columns / self.lanes) / self.by_strips.round(down_columns, rows)
    }
}
