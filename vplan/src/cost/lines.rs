//! The cache lines that an inner loop fetches as it walks down the columns of a matrix. Each row is in other lines, so a
//! round takes as long for one column as for all that share a line.

use itertools::Itertools;
use vplan_ir::analysis::Atom;
use vplan_ir::sign_extend;
use vplan_ir::target::Cycles;
use vplan_recipes::Memory;

use super::loop_around;
use crate::{BlockId, Plan, RecipeId, Stage};

const LINE_BYTES: u64 = 64;
/// From the second-level cache. A small matrix is nearer, and a large one further.
const FETCH: Cycles = Cycles(150);
/// A matrix with shorter rows is taken to stay in the first-level cache.
const UNCACHED_ROW: u64 = 512;

/// The least time that a round of an inner loop takes for its lines.
pub(super) fn fetching(plan: &Plan, stage: Stage, region: BlockId) -> Cycles {
    let is_own = |id: &RecipeId| loop_around(plan, stage, plan.block_of(*id)) == Some(region);
    let accesses = plan.recipes_in(Some(region)).into_iter().filter(is_own).flat_map(|id| plan[id].memories());
    accesses
        .unique_by(|memory| memory.id)
        .fold(Cycles::ZERO, |time, memory| time + of_access(memory, stage.width.lanes()))
}

fn of_access(memory: &Memory, lanes: u32) -> Cycles {
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    let walks_down = terms.any(|term| {
        term.factors.iter().any(|factor| matches!(factor, Atom::Iteration(_)))
            && (term.factors.len() > 1 || sign_extend(term.coefficient, 64).unsigned_abs() >= UNCACHED_ROW)
    });
    let apart = memory.stride().map_or(LINE_BYTES, |stride| stride.unsigned_abs().min(LINE_BYTES));
    if walks_down { FETCH * (apart * u64::from(lanes) / LINE_BYTES).max(1) } else { Cycles::ZERO }
}
