//! Puts what must run lane by lane under a mask into replicators. Neighbours under one mask share one, and so one
//! branch for each lane, and the scalar work that only they need moves in with them.
//!
//! ```text
//! %at = gep %table, %i            replicator { branch-on-mask %on
//! %x = load %at if %on      =>          if:    %at = gep %table, %i;  %x = load %at;  store %q, %x
//! store %q, %x if %on                   end:   }
//! ```

use itertools::Itertools;
use vplan_recipes::{Recipe, ValueId};

use super::scalarize::replicate;
use crate::{Place, Plan, RecipeId, RegionKind, Stage};

/// How far apart the members of a replicator may be.
const MAX_DISTANCE: usize = 64;

/// Leaves no masked [`Recipe::Replicate`] in the loop of a stage.
pub fn form_replicators(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        if let Recipe::Replicate { mask: Some(mask), .. } = plan[id] {
            let members = members(plan, id, mask);
            enclose(plan, &members, mask);
        }
    }
}

/// `first` with the recipes that can share its branch, in order. They will run where the last of them is.
fn members(plan: &Plan, first: RecipeId, mask: ValueId) -> Vec<RecipeId> {
    let is_alike = |id: RecipeId| plan.width_of(id) == plan.width_of(first);
    let is_scalar = |id: RecipeId| matches!(plan[id], Recipe::Replicate { .. }) && is_alike(id);
    let is_pure = |id: RecipeId| plan[id].effects().is_empty() && plan[id].mask().is_none() && is_alike(id);
    let reads = |id: RecipeId, others: &[RecipeId]| {
        plan[id]
            .operands()
            .into_iter()
            .any(|operand| plan.definer(operand).is_some_and(|definer| others.contains(&definer)))
    };
    let is_needed_outside = |id: RecipeId, inside: &[RecipeId]| {
        plan[id].results().iter().flat_map(|&result| plan.users(result)).any(|user| !inside.contains(user))
    };
    let mut run = vec![first];
    // Inside, a lane runs all of them before the next lane runs any, and what does not join is overtaken.
    for id in plan.recipes_after(first).take(MAX_DISTANCE) {
        if run.iter().any(|&other| plan[id].conflicts_with(&plan[other])) && !is_update(plan, &run, id) {
            break;
        } else if (is_scalar(id) && plan[id].mask() == Some(mask))
            || (reads(id, &run) && is_pure(id) && (is_scalar(id) || plan[id].as_op().is_some()))
        {
            run.push(id);
        } else if reads(id, &run) || run.iter().any(|&other| plan[id].conflicts_with(&plan[other])) {
            break;
        }
    }
    // A pure recipe gives nothing in the lanes that are off, so it can be inside only if all its users are.
    while let Some(end) = run.iter().position(|&id| is_pure(id) && is_needed_outside(id, &run)) {
        run.truncate(end);
    }
    let block = plan.recipes(plan.block_of(first)).collect_vec();
    for &id in block.iter().rev().skip_while(|&&id| id != run[run.len() - 1]).take(MAX_DISTANCE).collect_vec() {
        if is_scalar(id)
            && is_pure(id)
            && !run.contains(&id)
            && !is_needed_outside(id, &run)
            && plan[id].results() != [mask]
        {
            run.push(id);
        }
    }
    block.into_iter().filter(|id| run.contains(id)).collect()
}

/// Whether `id` meets the accesses of `run` only in its own lane, where their order stays.
fn is_update(plan: &Plan, run: &[RecipeId], id: RecipeId) -> bool {
    run.iter().filter(|&&other| plan[id].conflicts_with(&plan[other])).all(|&other| {
        plan[id]
            .memory()
            .zip(plan[other].memory())
            .is_some_and(|(mine, theirs)| mine.is_same_place(theirs) && mine.has_own_bytes())
    })
}

fn enclose(plan: &mut Plan, members: &[RecipeId], mask: ValueId) {
    let last = members[members.len() - 1];
    let head = plan.block_of(last);
    let width = plan.width_of(last);
    let tail = plan.split_block(last, "after");
    let (region, entry) = plan.add_region("replicator", "lane", RegionKind::Replicator(width), plan.parent(head));
    let [body, end] = ["if", "end"].map(|name| plan.add_block(name, Some(region)));
    plan.set_exiting(region, end);
    [(head, region), (region, tail), (entry, body), (entry, end), (body, end)]
        .into_iter()
        .for_each(|(from, to)| plan.connect(from, to));
    plan.insert(Place::End(entry), Recipe::BranchOnMask { mask }, plan.location(last));
    for &id in members {
        plan.move_to(id, Place::End(body));
        replicate(plan, id);
        plan.edit(id, |recipe| recipe.set_mask(None));
        if let &[value] = plan[id].results()
            && plan.users(value).iter().any(|user| !members.contains(user))
        {
            let result = plan.fresh(plan.ty(value));
            plan.replace_uses_if(value, result, |_, user| !members.contains(&user));
            plan.insert(Place::End(end), Recipe::PredInstPhi { value, result }, plan.location(id));
        }
    }
}
