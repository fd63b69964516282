//! The property of generated plans: their clones equal them, lower as they do, and owe them nothing.

use vplan::Plan;
use vplan_recipes::Width;
use vplan_testing::fuzzing::{Reference, check_clone, clone_failure, runs_alike, shares_ids};
use vplan_testing::{Failure, PlanCase};

use crate::{Census, lowered};

/// Generates the plan that `bytes` describe, and checks its clones and those of its regions.
pub fn check_clones(bytes: &[u8]) -> Result<Census, Failure> {
    let (PlanCase { plan, host, is_stage, state, .. }, target) = lowered::generate(bytes);
    let invalid = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{plan}"));
    plan.verify().map_err(|error| invalid("the generator made an invalid plan", error.to_string()))?;
    let reference = Reference::new(&plan, &state)?;

    // One region for each plan, cloned in one way, gets through three times as many plans as all of them would.
    let pick = bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let (clone, text) = check_clone(&plan, Some(&reference), Some(pick))?;
    let fail = |kind: &str| clone_failure(kind, "", &plan, &clone);
    if shares_ids(&clone, &plan) {
        return Err(fail("the clone has an id of its source"));
    }
    let code_of = |plan: &Plan| lowered::function(plan, &host, target).to_string();
    if !is_stage && code_of(&plan) != code_of(&clone) {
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

/// Changes all that can be changed, and drops what is left.
fn wreck(mut plan: Plan) {
    plan.set_width(Width { vf: 64, uf: 5 });
    plan.deep_order(None).into_iter().rev().for_each(|block| plan.remove_block(block));
}
