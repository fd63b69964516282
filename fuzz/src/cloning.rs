//! The property of cloning: a clone is its source in everything but its ids, and owes it nothing.

mod region;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::isomorphism::compare_plans;
use vplan::{BlockId, Plan};
use vplan_recipes::{ValueId, Width};

use crate::plans::{Case, State};
use crate::{Census, Failure, lowered};

/// Generates the plan that `bytes` describe, and checks its clones and those of its regions.
pub fn check_clones(bytes: &[u8]) -> Result<Census, Failure> {
    let Case { plan, host, is_stage, state } = Case::generate(bytes);
    let invalid = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{plan}"));
    plan.verify().map_err(|error| invalid("the generator made an invalid plan", error.to_string()))?;
    let (outcome, _) = state.run(&plan).map_err(|stop| invalid("the generator made a trap", stop.to_string()))?;

    let clone = check_clone(&plan, Some(&state))?;
    let fail = |kind: &str| failure(kind, "", &plan, &clone);
    if !ids(&plan).0.is_disjoint(&ids(&clone).0) || !ids(&plan).1.is_disjoint(&ids(&clone).1) {
        return Err(fail("the clone has an id of its source"));
    }
    if !is_stage && lowered::function(&plan, &host).to_string() != lowered::function(&clone, &host).to_string() {
        return Err(fail("the clone lowers to other code"));
    }

    let (census, text) = (Census::of(&plan), plan.to_string());
    wreck(plan.duplicate());
    let is_source_intact = plan.to_string() == text && plan.verify().is_ok();
    wreck(plan);
    if !is_source_intact || clone.to_string() != text || state.run(&clone).map(|run| run.0) != Ok(outcome) {
        return Err(Failure::plain(
            "a change to one plan shows in the other",
            format!("\nbefore:\n{text}\nafter:\n{clone}"),
        ));
    }
    Ok(census)
}

/// Checks a clone of a valid plan, and of each region, and gives the first. With a state, all are interpreted too.
pub(crate) fn check_clone(plan: &Plan, state: Option<&State>) -> Result<Plan, Failure> {
    let clone = plan.duplicate();
    let fail = |kind: &str, cause: String| failure(kind, &cause, plan, &clone);
    compare_plans(plan, &clone).map_err(|difference| fail("the clone is not isomorphic", difference.to_string()))?;
    clone.verify().map_err(|error| fail("the clone is invalid", error.to_string()))?;
    if clone.to_string() != plan.to_string() {
        return Err(fail("the clone prints differently", String::new()));
    }
    runs_alike(plan, &clone, state).map_err(|cause| fail("the clone runs differently", cause))?;
    for position in plan.deep_order(None).into_iter().positions(|block| plan.region(block).is_some()) {
        [false, true].into_iter().try_for_each(|from_other| region::check(plan, position, from_other, state))?;
    }
    Ok(clone)
}

fn failure(kind: &str, cause: &str, source: &Plan, clone: &Plan) -> Failure {
    // A clone with a stale id may not even print.
    let text = crate::caught(|| Ok(clone.to_string())).unwrap_or_else(|panic| panic.report);
    Failure::plain(kind, format!("{cause}\n\nsource:\n{source}\nclone:\n{text}"))
}

fn runs_alike(source: &Plan, clone: &Plan, state: Option<&State>) -> Result<(), String> {
    let Some(state) = state else { return Ok(()) };
    let run = |plan: &Plan| state.run(plan).map_err(|stop| stop.to_string());
    let ((wanted, reference), (found, memory)) = (run(source)?, run(clone)?);
    memory.refines(&reference).and(reference.refines(&memory)).map_err(|mismatch| mismatch.to_string())?;
    if found == wanted { Ok(()) } else { Err(format!("{found:?}, not {wanted:?}")) }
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
