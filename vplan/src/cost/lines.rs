//! The cache lines that an inner loop fetches as it walks down the columns of a matrix. Each row is in other lines, so a
//! round takes as long for one column as for all that share a line.

use vplan_ir::analysis::Atom;
use vplan_ir::sign_extend;
use vplan_ir::target::Cycles;
use vplan_recipes::Memory;

const LINE_BYTES: u64 = 64;
/// From the second-level cache. A small matrix is nearer, and a large one further.
const FETCH: Cycles = Cycles(150);
/// A matrix with shorter rows is taken to stay in the first-level cache.
const LONG_ROW: u64 = 512;

/// The least time that an access adds to a round of an inner loop with this many lanes.
pub(super) fn fetching(memory: &Memory, lanes: u32) -> Cycles {
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    let walks_down = terms.any(|term| {
        term.factors.iter().any(|factor| matches!(factor, Atom::Iteration(_)))
            && (term.factors.len() > 1 || sign_extend(term.coefficient, 64).unsigned_abs() >= LONG_ROW)
    });
    let apart = memory.stride().map_or(LINE_BYTES, |stride| stride.unsigned_abs().min(LINE_BYTES));
    if walks_down { FETCH * (apart * u64::from(lanes) / LINE_BYTES).max(1) } else { Cycles::ZERO }
}
