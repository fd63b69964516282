//! The cache lines that a loop fetches as it walks down the columns of a matrix. Each row is in other lines, so a round
//! takes as long for one column as for all that share a line.

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Term};
use vplan_ir::sign_extend;
use vplan_ir::target::{Caches, Cycles};
use vplan_recipes::Memory;

/// A matrix of unknown size is taken to stay in the first-level cache if its rows are shorter than this.
const UNCACHED_ROW: u64 = 512;

/// An access that comes to another row in each round, or whose lanes each have a row.
#[derive(Clone, Copy)]
pub(super) struct ColumnWalk {
    /// The lines that it touches in a round.
    lines: u64,
    /// `None` if that is known only at run time.
    row_bytes: Option<u64>,
    element_bytes: u64,
    /// Whether the next round comes back to the same lines, which it finds unless they have pushed each other out.
    comes_back: bool,
}

impl ColumnWalk {
    /// Those of the accesses of an inner loop. Either its rounds or its lanes go from row to row.
    pub fn in_inner_loop<'m>(accesses: impl Iterator<Item = &'m Memory>, lanes: u32, caches: &Caches) -> Vec<Self> {
        let walk = |memory: &Memory| {
            let lane_bytes = memory.stride().map(i64::unsigned_abs);
            let apart = lane_bytes.map_or(caches.line_bytes, |bytes| bytes.min(caches.line_bytes));
            let lines = (apart * u64::from(lanes) / caches.line_bytes).max(1);
            let by_rounds = Self::new(memory, lines, round_bytes(memory)?, caches);
            by_rounds.or_else(|| Some(Self { comes_back: true, ..Self::new(memory, lines, lane_bytes, caches)? }))
        };
        // The turns of an unrolled loop share their lines only if they go along a row.
        let walks = accesses.filter_map(|memory| Some((memory, walk(memory)?)));
        let row = |memory: &'m Memory, walk: Self| memory.affine().filter(|_| !walk.comes_back).map(|it| &it.start);
        walks.unique_by(|&(memory, walk)| (memory.id, row(memory, walk))).map(|(_, walk)| walk).collect()
    }

    /// Those of a loop with no inner one, where each lane is in a row of its own.
    pub fn in_flat_loop<'m>(accesses: impl Iterator<Item = &'m Memory>, lanes: u32, caches: &Caches) -> Vec<Self> {
        let walk = |memory: &Memory| {
            let row_bytes = memory.affine()?.step.as_signed().map(i64::unsigned_abs);
            Self::new(memory, lanes.into(), row_bytes, caches)
        };
        accesses.unique_by(|memory| memory.id).filter_map(walk).collect()
    }

    fn new(memory: &Memory, lines: u64, row_bytes: Option<u64>, caches: &Caches) -> Option<Self> {
        let leaves_line = row_bytes.is_none_or(|bytes| bytes >= caches.line_bytes);
        leaves_line.then_some(Self { lines, row_bytes, element_bytes: memory.element.bytes(), comes_back: false })
    }

    /// The least time for its lines in a round, if the matrix has `size` rows, and as many columns unless that is known.
    pub fn time_at(self, size: u64, caches: &Caches) -> Cycles {
        let row_bytes = self.row_bytes.unwrap_or(size * self.element_bytes);
        if self.comes_back {
            let is_crowded = self.lines >= caches.first.lines_apart(row_bytes, caches.line_bytes);
            return caches.first.miss * self.lines * is_crowded.into();
        }
        let columns = row_bytes / self.element_bytes;
        let matrix_bytes = (columns * self.element_bytes).saturating_mul(size);
        caches.column_line_time(matrix_bytes, row_bytes, size) * self.lines
    }

    /// The same for a matrix of any size. A small one is nearer, and a large one further.
    pub fn usual_time(self, caches: &Caches) -> Cycles {
        if self.comes_back || self.row_bytes.is_some_and(|bytes| bytes < UNCACHED_ROW) {
            Cycles::ZERO
        } else {
            caches.first.miss * self.lines
        }
    }
}

/// How far an affine address moves in a round of its inner loop; `Some(None)` if that is known only at run time.
fn round_bytes(memory: &Memory) -> Option<Option<u64>> {
    let round = Atom::Iteration(memory.inner_loop?);
    let moving = memory.affine()?.start.terms().iter().filter(|term| term.factors.contains(&round));
    let step = |term: &Term| (term.factors.len() == 1).then(|| sign_extend(term.coefficient, 64).unsigned_abs());
    Some(moving.map(step).try_fold(0, |most: u64, bytes| Some(most.max(bytes?))))
}
