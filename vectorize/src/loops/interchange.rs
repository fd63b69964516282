//! When a nest that runs down strips of columns had better run along its rows.
//!
//! A strip keeps its values in registers, but touches a few lines of every row. Once rows are long, those lines crowd into
//! the same sets of the cache and into pages of their own, and no prefetcher follows them.

use vplan::Plan;
use vplan::transform::internal::{Distributed, distribute, interchange};
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{Goal, IntPredicate};
use vplan_recipes::{Address, Memory};

use super::dependence::Order;
use super::route::Leg;
use super::source::Source;
use super::stages::Kind;
use super::{nest, triangle};

/// With rows of this many bytes, a column of lines may fall into just 4 of the 64 sets of a first-level cache.
const LONG_ROW: u64 = 1024;
/// Prefetchers follow this many streams.
const FEW_ROWS: u64 = 16;
/// With shorter rows, a strip that keeps sums in registers is as fast as rows that load and store them.
const LONG_ROW_WITH_HOMES: u64 = 4096;
/// An access with a longer stride does not run along a row.
const MAX_STRIDE: u64 = 32;

/// A main stage with its loops interchanged.
pub(super) struct Interchanged {
    /// They run in turn. Those around the nest are for what came before and after its inner loop.
    pub plans: Vec<Plan>,
    /// When it runs in the place of that stage; always, if there are none.
    pub conditions: Vec<Condition>,
}

/// Whether a nest is legal to interchange, and may have enough rows for that to pay.
pub(super) fn is_in_reach(source: &Source<'_>, order: &Order) -> bool {
    matches!(source.inner.as_slice(), [inner] if !inner.may_be_skipped && inner.most.is_none_or(|most| most > FEW_ROWS))
        && order.at_any_width.is_some()
        && source.analyses.function.attrs.goal == Goal::Speed
}

pub(super) fn of_main(source: &mut Source<'_>, order: &Order, leg: &Leg, stage: &Plan) -> Option<Interchanged> {
    (is_in_reach(source, order) && leg.kind == Kind::Whole && leg.max_rounds > 1).then_some(())?;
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
    (longest > 0).then_some(())?;

    let may_meet = |first: &Memory, second: &Memory| order.may_meet(first.id, second.id);
    let Distributed { before, mut nest, after, has_homes } = distribute(stage, &may_meet)?;
    let stretch = source.inner[0].stretch.clone().map(|stretch| triangle::expand(source, &mut nest, stretch));
    let parts = [(before, "before-rows"), (Some(interchange(nest, stretch)?), "by-rows"), (after, "after-rows")];
    let named = |(plan, name): (Option<Plan>, &str)| {
        let mut plan = plan?;
        plan.name = name.into();
        Some(plan)
    };
    let plans = parts.into_iter().filter_map(named).collect();

    let at_least = |count: Expr, least: u64| Condition::new(count, IntPredicate::Uge, Expr::int(64, least as i64));
    let long_row = if has_homes { LONG_ROW_WITH_HOMES } else { LONG_ROW };
    let (columns, mut conditions) =
        ((long_row / longest).max(2 * u64::from(leg.width.lanes())), order.at_any_width.clone()?);
    // A row that is long but for its borders counts too.
    conditions.push(at_least(source.iterations(), columns * 15 / 16));
    // With few rows, the other form loses nothing unless it has homes to load and store.
    conditions.extend(source.inner[0].last.clone().filter(|_| has_homes).map(|last| at_least(last, FEW_ROWS)));
    Some(Interchanged { conditions: source.undecided(conditions)?, plans })
}
