//! The property of cloning: a clone is its source in everything but its ids, and owes it nothing.

mod region;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::interpret::Outcome;
use vplan::isomorphism::compare_plans;
use vplan::{BlockId, Plan};
use vplan_ir::interpret::Memory;
use vplan_recipes::{ValueId, Width};

use crate::plans::{Case, State};
use crate::{Census, Failure, lowered};

/// Generates the plan that `bytes` describe, and checks its clones and those of its regions.
pub fn check_clones(bytes: &[u8]) -> Result<Census, Failure> {
    let Case { plan, host, is_stage, state } = Case::generate(bytes);
    let invalid = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{plan}"));
    plan.verify().map_err(|error| invalid("the generator made an invalid plan", error.to_string()))?;
    let reference = Reference::new(&plan, &state)?;

    // One region for each plan, cloned in one way, gets through three times as many plans as all of them would.
    let pick = bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let (clone, text) = check_clone(&plan, Some(&reference), Some(pick))?;
    let fail = |kind: &str| failure(kind, "", &plan, &clone);
    if !ids(&plan).0.is_disjoint(&ids(&clone).0) || !ids(&plan).1.is_disjoint(&ids(&clone).1) {
        return Err(fail("the clone has an id of its source"));
    }
    if !is_stage && lowered::function(&plan, &host).to_string() != lowered::function(&clone, &host).to_string() {
        return Err(fail("the clone lowers to other code"));
    }

    let census = Census::of(&plan);
    wreck(plan.duplicate());
    let is_source_intact = plan.to_string() == text && plan.verify().is_ok();
    wreck(plan);
    let is_clone_intact = clone.to_string() == text;
    if !is_source_intact || !is_clone_intact || runs_alike(&clone, Some(&reference)).is_err() {
        return Err(Failure::plain(
            "a change to one plan shows in the other",
            format!("\nbefore:\n{text}\nafter:\n{clone}"),
        ));
    }
    Ok(census)
}

/// A state, and what the source plan does from it.
pub(crate) struct Reference<'a> {
    state: &'a State,
    outcome: Outcome,
    memory: Memory,
}

impl<'a> Reference<'a> {
    pub fn new(plan: &Plan, state: &'a State) -> Result<Self, Failure> {
        let trap = |stop| Failure::plain("the source plan traps", format!("{stop}\n\n{plan}"));
        state.run(plan).map(|(outcome, memory)| Self { state, outcome, memory }).map_err(trap)
    }
}

/// Checks a clone of a valid plan, and gives it with its text. Then checks each way to clone each region, or the one
/// that `pick` selects. With a reference, the clones are interpreted too.
pub(crate) fn check_clone(
    plan: &Plan,
    reference: Option<&Reference<'_>>,
    pick: Option<usize>,
) -> Result<(Plan, String), Failure> {
    let clone = plan.duplicate();
    let text = plan.to_string();
    let fail = |kind: &str, cause: String| failure(kind, &cause, plan, &clone);
    compare_plans(plan, &clone).map_err(|difference| fail("the clone is not isomorphic", difference.to_string()))?;
    clone.verify().map_err(|error| fail("the clone is invalid", error.to_string()))?;
    if clone.to_string() != text {
        return Err(fail("the clone prints differently", String::new()));
    }
    runs_alike(&clone, reference).map_err(|cause| fail("the clone runs differently", cause))?;
    let regions = plan.deep_order(None).into_iter().positions(|block| plan.region(block).is_some());
    let ways = regions.cartesian_product([false, true]).collect_vec();
    for (index, &(position, from_other)) in ways.iter().enumerate() {
        if pick.is_none_or(|pick| pick % ways.len() == index) {
            region::check(plan, position, from_other, reference)?;
        }
    }
    Ok((clone, text))
}

fn failure(kind: &str, cause: &str, source: &Plan, clone: &Plan) -> Failure {
    // A clone with a stale id may not even print.
    let text = crate::caught(|| Ok(clone.to_string())).unwrap_or_else(|panic| panic.report);
    Failure::plain(kind, format!("{cause}\n\nsource:\n{source}\nclone:\n{text}"))
}

fn runs_alike(clone: &Plan, reference: Option<&Reference<'_>>) -> Result<(), String> {
    let Some(Reference { state, outcome: wanted, memory: expected }) = reference else { return Ok(()) };
    let (found, memory) = state.run(clone).map_err(|stop| stop.to_string())?;
    memory.refines(expected).and(expected.refines(&memory)).map_err(|mismatch| mismatch.to_string())?;
    if found == *wanted { Ok(()) } else { Err(format!("{found:?}, not {wanted:?}")) }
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

/// Changes all that can be changed, and drops what is left.
fn wreck(mut plan: Plan) {
    plan.set_width(Width { vf: 64, uf: 5 });
    plan.deep_order(None).into_iter().rev().for_each(|block| plan.remove_block(block));
}
