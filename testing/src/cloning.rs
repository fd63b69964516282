//! The property of cloning: a clone is its source in everything but its ids, and owes it nothing.

mod region;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::interpret::Outcome;
use vplan::isomorphism::compare_plans;
use vplan::{BlockId, Plan};
use vplan_ir::interpret::Memory;
use vplan_recipes::ValueId;

use crate::failure::text_of;
use crate::{Failure, State};

/// Checks that `clone` is `source` in everything but its ids.
///
/// Both must verify. The clone must be [isomorphic](vplan::isomorphism) to its source, print as that does, and do the
/// same from this state. It must hold no id of its source.
pub fn check_clone_equals(clone: &Plan, source: &Plan, state: &State) -> Result<(), Failure> {
    source
        .verify()
        .map_err(|error| Failure::plain("the source plan is invalid", format!("{error}\n\n{}", text_of(source))))?;
    let reference = Reference::new(source, state)?;
    check_equal(clone, source, &source.to_string(), Some(&reference))?;
    if shares_ids(clone, source) {
        return Err(clone_failure("the clone has an id of its source", "", source, clone));
    }
    Ok(())
}

/// A state, and what the source plan does from it.
pub struct Reference<'a> {
    state: &'a State,
    outcome: Outcome,
    memory: Memory,
}

impl<'a> Reference<'a> {
    /// Runs the plan.
    pub fn new(plan: &Plan, state: &'a State) -> Result<Self, Failure> {
        let trap = |stop| Failure::plain("the source plan traps", format!("{stop}\n\n{plan}"));
        state.run(plan).map(|(outcome, memory)| Self { state, outcome, memory }).map_err(trap)
    }
}

/// Checks a clone of a valid plan, and gives it with its text. Then checks each way to clone each region, or the one
/// that `pick` selects. With a reference, the clones are interpreted too.
pub fn check_clone(
    plan: &Plan,
    reference: Option<&Reference<'_>>,
    pick: Option<usize>,
) -> Result<(Plan, String), Failure> {
    let clone = plan.duplicate();
    let text = plan.to_string();
    check_equal(&clone, plan, &text, reference)?;
    let regions = plan.deep_order(None).into_iter().positions(|block| plan.region(block).is_some());
    let ways = regions.cartesian_product([false, true]).collect_vec();
    for (index, &(position, from_other)) in ways.iter().enumerate() {
        if pick.is_none_or(|pick| pick % ways.len() == index) {
            region::check(plan, position, from_other, reference)?;
        }
    }
    Ok((clone, text))
}

/// `text` is that of the source.
fn check_equal(clone: &Plan, source: &Plan, text: &str, reference: Option<&Reference<'_>>) -> Result<(), Failure> {
    let fail = |kind: &str, cause: String| clone_failure(kind, &cause, source, clone);
    compare_plans(source, clone).map_err(|difference| fail("the clone is not isomorphic", difference.to_string()))?;
    clone.verify().map_err(|error| fail("the clone is invalid", error.to_string()))?;
    if clone.to_string() != text {
        return Err(fail("the clone prints differently", String::new()));
    }
    runs_alike(clone, reference).map_err(|cause| fail("the clone runs differently", cause))
}

/// A failure that shows both plans.
pub fn clone_failure(kind: &str, cause: &str, source: &Plan, clone: &Plan) -> Failure {
    Failure::plain(kind, format!("{cause}\n\nsource:\n{source}\nclone:\n{}", text_of(clone)))
}

/// Whether a clone has exactly the results of its source. The error says how they differ.
pub fn runs_alike(clone: &Plan, reference: Option<&Reference<'_>>) -> Result<(), String> {
    let Some(Reference { state, outcome: wanted, memory: expected }) = reference else { return Ok(()) };
    let (found, memory) = state.run(clone).map_err(|stop| stop.to_string())?;
    memory.refines(expected).and(expected.refines(&memory)).map_err(|mismatch| mismatch.to_string())?;
    if found == *wanted { Ok(()) } else { Err(format!("{found:?}, not {wanted:?}")) }
}

/// Whether any block or value has the same id in both.
pub fn shares_ids(clone: &Plan, source: &Plan) -> bool {
    let (blocks, values) = ids(clone);
    let (source_blocks, source_values) = ids(source);
    !blocks.is_disjoint(&source_blocks) || !values.is_disjoint(&source_values)
}

/// Every id that the plan's blocks and recipes hold.
fn ids(plan: &Plan) -> (FxHashSet<BlockId>, FxHashSet<ValueId>) {
    let blocks = plan.deep_order(None).into_iter().flat_map(|block| {
        let inner = plan.region(block).into_iter().flat_map(|region| [region.entry, region.exiting]);
        plan.predecessors(block).iter().chain(plan.successors(block)).copied().chain(plan.parent(block)).chain(inner)
    });
    let values = plan.recipes_in(None).into_iter().flat_map(|id| [&plan[id].operands(), plan[id].results()].concat());
    (blocks.collect(), values.collect())
}
