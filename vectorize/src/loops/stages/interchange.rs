//! The main stage of a nest with its two loops interchanged, and the runs for which that is faster.

use vplan::cost::{Sweeps, rounds_at};
use vplan::transform::{Distributed, distribute, interchange};
use vplan::{Plan, Stage};
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{Goal, IntPredicate};
use vplan_recipes::Memory;

use super::{Version, blocks_of};
use crate::loops::import::expand;
use crate::loops::scalar::{Assumptions, Check};
use crate::loops::tuning::TUNING;
use crate::sequence::{Slot, StageKind};

/// The longest row that is tried, in columns. No cache tells longer ones from it.
const MOST_COLUMNS: u64 = 1 << 14;

/// A main stage that runs along rows, in the place of one that runs down strips of columns.
pub struct Interchanged {
    /// They run in turn. Those around the nest are for what came before and after its inner loop.
    pub plans: Vec<Plan>,
    /// When it runs; always, if there are none.
    pub conditions: Vec<Condition>,
    sweeps: Sweeps,
    /// It runs if there are this many columns.
    least_columns: u64,
    most_rows: Option<u64>,
}

impl Interchanged {
    /// The other form of the main stage, which has this slot. `None` unless it is legal, and faster for some run.
    pub fn new(version: &Version<'_>, slot: &Slot) -> Option<Self> {
        let Version { scalar, dependences, stages, .. } = version;
        let [inner] = scalar.inner.as_slice() else { return None };
        let mut conditions = dependences.at_any_width.clone()?;
        let is_long_loop = slot.kind == StageKind::Whole && slot.max_rounds > 1;
        if inner.may_be_skipped || !is_long_loop || scalar.analyses.function.attrs.goal != Goal::Speed {
            return None;
        }

        let by_strips = stages.costed_plan(slot)?;
        if !runs_along_rows(&by_strips, stages.target.caches.line_bytes) {
            return None;
        }
        let may_meet = |first: &Memory, second: &Memory| dependences.may_meet(first.id, second.id);
        let Distributed { before, mut nest, after, has_homes } = distribute(&by_strips, &may_meet)?;
        let stretch = inner.stretch.as_ref().map(|stretch| expand::stretch(scalar, &mut nest, stretch));
        let blocks = Stage::of(&nest)?;
        let by_rows = interchange(nest, stretch)?;
        let sweeps = Sweeps::new((&by_strips, blocks_of(&by_strips)), (&by_rows, blocks), stages.target)?;

        let lanes = slot.width.lanes();
        let lengths = std::iter::successors(Some(2 * u64::from(lanes)), |columns| Some(2 * columns));
        let pays = |&columns: &u64| sweeps.ratio(columns, rounds_at(columns, inner.most)) < TUNING.worthwhile;
        // A row that is long but for its borders counts too.
        let least_columns = lengths.take_while(|&columns| columns <= MOST_COLUMNS).find(pays)? * 15 / 16;
        if scalar.count().most < least_columns {
            return None;
        }
        let at_least = |count: Expr, least: u64| Condition::new(count, IntPredicate::Uge, Expr::int(64, least as i64));
        conditions.push(at_least(scalar.iterations(), least_columns));
        // With few rows, the other form loses nothing unless it has homes to load and store.
        let few_rows = stages.target.caches.streams;
        conditions.extend(inner.last.clone().filter(|_| has_homes).map(|last| at_least(last, few_rows)));
        let conditions = Assumptions::checking(&scalar.scev, Check::Apart([None; 2]), conditions).ok()?.tests(lanes);

        let named = [(before, "before-rows"), (Some(by_rows), "by-rows"), (after, "after-rows")];
        let plans = named.into_iter().filter_map(|(plan, name)| {
            let mut plan = plan?;
            plan.name = name.into();
            Some(plan)
        });
        Some(Self { plans: plans.collect(), conditions, sweeps, least_columns, most_rows: inner.most })
    }

    /// What the time of a run over so many columns is multiplied by. A matrix is taken to be square, unless its rows are known.
    pub fn factor(&self, columns: u64) -> f64 {
        if columns < self.least_columns { 1.0 } else { self.sweeps.ratio(columns, rounds_at(columns, self.most_rows)) }
    }
}

/// Whether neighbouring lanes share a line, in every access that has a stride.
fn runs_along_rows(stage: &Plan, line_bytes: u64) -> bool {
    let accesses = stage.recipes_in(None).into_iter().flat_map(|id| stage[id].memories());
    let mut strides = accesses.filter(|memory| memory.affine().is_some()).map(|memory| memory.stride());
    strides.all(|stride| stride.is_some_and(|stride| 2 * stride.unsigned_abs() <= line_bytes))
}
