//! When a nest that runs down strips of columns had better run along its rows.
//!
//! A strip keeps its values in registers, but touches a few lines of every row. Once rows are long, those lines crowd into
//! the same sets of the cache and into pages of their own, and no prefetcher follows them.

use vplan::Plan;
use vplan::transform::{Distributed, distribute, interchange};
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{Goal, IntPredicate};
use vplan_recipes::Memory;

use crate::loops::import::expand;
use crate::loops::scalar::{Assumptions, Check, ScalarLoop};
use crate::loops::stages::Version;
use crate::sequence::{Slot, StageKind};

/// With rows of this many bytes, a column of lines may fall into just 4 of the 64 sets of a first-level cache.
const LONG_ROW: u64 = 1024;
/// Prefetchers follow this many streams.
const FEW_ROWS: u64 = 16;
/// With shorter rows, a strip that keeps sums in registers is as fast as rows that load and store them.
const LONG_ROW_FOR_SUMS: u64 = 4096;
/// An access with a longer stride does not run along a row.
const MAX_STRIDE: u64 = 32;

/// A main stage with its loops interchanged.
pub struct Interchanged {
    /// They run in turn. Those around the nest are for what came before and after its inner loop.
    pub plans: Vec<Plan>,
    /// When it runs in the place of that stage; always, if there are none.
    pub conditions: Vec<Condition>,
}

/// Whether a nest is legal to interchange, and may have enough rows for that to pay.
pub fn may_interchange(version: &Version<'_>) -> bool {
    let [inner] = version.scalar.inner.as_slice() else { return false };
    !inner.may_be_skipped
        && inner.most.is_none_or(|most| most > FEW_ROWS)
        && version.dependences.at_any_width.is_some()
        && version.scalar.analyses.function.attrs.goal == Goal::Speed
}

/// The other form of the main stage, which has this slot.
pub fn interchanged(version: &Version<'_>, slot: &Slot, stage: &Plan) -> Option<Interchanged> {
    let Version { scalar, dependences, .. } = version;
    if !may_interchange(version) || slot.kind != StageKind::Whole || slot.max_rounds == 1 {
        return None;
    }
    let stride = longest_stride_across_rows(scalar, stage)?;
    let inner = &scalar.inner[0];

    let may_meet = |first: &Memory, second: &Memory| dependences.may_meet(first.id, second.id);
    let Distributed { before, mut nest, after, has_homes } = distribute(stage, &may_meet)?;
    let stretch = inner.stretch.as_ref().map(|stretch| expand::stretch(scalar, &mut nest, stretch));
    let by_rows = interchange(nest, stretch)?;
    let mut plans: Vec<Plan> = Vec::new();
    for (plan, name) in [(before, "before-rows"), (Some(by_rows), "by-rows"), (after, "after-rows")] {
        let Some(mut plan) = plan else { continue };
        plan.name = name.into();
        plans.push(plan);
    }

    let at_least = |count: Expr, least: u64| Condition::new(count, IntPredicate::Uge, Expr::int(64, least as i64));
    let long_row = if has_homes { LONG_ROW_FOR_SUMS } else { LONG_ROW };
    let columns = (long_row / stride).max(2 * u64::from(slot.width.lanes()));
    let mut conditions = dependences.at_any_width.clone()?;
    // A row that is long but for its borders counts too.
    conditions.push(at_least(scalar.iterations(), columns * 15 / 16));
    // With few rows, the other form loses nothing unless it has homes to load and store.
    conditions.extend(inner.last.clone().filter(|_| has_homes).map(|last| at_least(last, FEW_ROWS)));
    let open = Assumptions::checking(&scalar.scev, Check::Apart, conditions).ok()?;
    Some(Interchanged { conditions: open.tests(slot.width.lanes()), plans })
}

/// Among the accesses that go from one long row to the next. `None` if none does, or if any does not run along a row.
fn longest_stride_across_rows(scalar: &ScalarLoop<'_>, stage: &Plan) -> Option<u64> {
    let mut longest = 0;
    for memory in stage.recipes_in(None).into_iter().flat_map(|id| stage[id].memories()) {
        let Some(affine) = memory.affine() else { continue };
        let stride = memory.stride().map(i64::unsigned_abs).filter(|&stride| stride <= MAX_STRIDE)?;
        let (rows, _) = scalar.split_inner(&affine.start);
        if rows.iter().any(|(_, row)| row.as_signed().is_none_or(|row| row.unsigned_abs() >= LONG_ROW)) {
            longest = longest.max(stride);
        }
    }
    (longest > 0).then_some(longest)
}
