//! When a nest that runs down strips of columns had better run along its rows.
//!
//! A strip keeps its values in registers, but touches a few lines of every row. Once rows are long, those lines crowd into
//! the same sets of the cache and into pages of their own, and no prefetcher follows them.

use vplan::Plan;
use vplan::transform::internal::interchange;
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{Goal, IntPredicate};
use vplan_recipes::Address;

use super::dependence::Order;
use super::nest;
use super::route::Leg;
use super::source::Source;

/// With rows of this many bytes, a column of lines may fall into just 4 of the 64 sets of a first-level cache.
const LONG_ROW: u64 = 1024;
/// Prefetchers follow this many streams.
const FEW_ROWS: u64 = 16;
/// An access with a longer stride does not run along a row.
const MAX_STRIDE: u64 = 32;

/// A main stage with its loops interchanged.
pub(super) struct Interchanged {
    pub plan: Plan,
    /// When it runs in the place of that stage; always, if there are none.
    pub conditions: Vec<Condition>,
}

pub(super) fn of_main(source: &mut Source<'_>, order: &Order, leg: &Leg, stage: &Plan) -> Option<Interchanged> {
    let ([inner], mut conditions) = (source.inner.as_slice(), order.at_any_width.clone()?) else { return None };
    let is_worthwhile =
        source.analyses.function.attrs.goal == Goal::Speed && inner.most.is_none_or(|most| most > FEW_ROWS);
    (is_worthwhile && leg.max_rounds > 1).then_some(())?;
    // The longest stride among the accesses that go from row to row.
    let mut longest = 0;
    for memory in stage.recipes_in(None).into_iter().flat_map(|id| stage[id].memories()) {
        let Address::Affine(affine) = &memory.address else { continue };
        let stride = memory.stride().map(i64::unsigned_abs).filter(|&stride| stride <= MAX_STRIDE)?;
        let (rows, _) = nest::split(source, &affine.start);
        if rows.iter().any(|(_, row)| row.as_signed().is_none_or(|row| row.unsigned_abs() >= LONG_ROW)) {
            longest = longest.max(stride);
        }
    }
    let columns = LONG_ROW.checked_div(longest)?.max(2 * u64::from(leg.width.lanes()));
    // A row that is long but for its borders counts too.
    conditions.push(Condition::new(source.iterations(), IntPredicate::Uge, Expr::int(64, (columns * 15 / 16) as i64)));
    Some(Interchanged { conditions: source.undecided(conditions)?, plan: interchange(stage)? })
}
