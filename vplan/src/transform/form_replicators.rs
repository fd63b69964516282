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

use crate::{Place, Plan, RecipeId, RegionKind, Stage};

/// Leaves no masked [`Recipe::Replicate`] in the loop of a stage.
pub fn form_replicators(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        if let Recipe::Replicate { mask: Some(mask), .. } = plan[id] {
            let members = members(plan, id, mask);
            enclose(plan, stage, &members, mask);
        }
    }
}

/// `first` with the recipes that can share its branch, in order.
fn members(plan: &Plan, first: RecipeId, mask: ValueId) -> Vec<RecipeId> {
    let is_alike =
        |id: RecipeId| matches!(plan[id], Recipe::Replicate { .. }) && plan.width_of(id) == plan.width_of(first);
    let is_pure = |id: RecipeId| is_alike(id) && plan[id].effects().is_empty() && plan[id].mask().is_none();
    let mut run = vec![first];
    for id in plan.recipes_after(first) {
        // Inside, a lane runs all of them before the next lane runs any.
        let joins = is_alike(id)
            && plan[id].mask() == Some(mask)
            && run.iter().all(|&other| !plan[id].conflicts_with(&plan[other]));
        if !joins && !is_pure(id) {
            break;
        }
        run.push(id);
    }
    let earlier =
        plan.recipes(plan.block_of(first)).take_while(|&id| id != first).filter(|&id| is_pure(id)).collect_vec();
    loop {
        // Pure recipes may be inside only if all their users are; one that is not ends the run.
        let is_needed_outside = |id: RecipeId, inside: &[RecipeId]| {
            plan[id].results().iter().flat_map(|&result| plan.users(result)).any(|user| !inside.contains(user))
        };
        if let Some(end) = run.iter().position(|&id| is_pure(id) && is_needed_outside(id, &run)) {
            run.truncate(end);
            continue;
        }
        for &id in earlier.iter().rev() {
            if !is_needed_outside(id, &run) && plan[id].results() != [mask] {
                run.insert(0, id);
            }
        }
        return run;
    }
}

fn enclose(plan: &mut Plan, stage: Stage, members: &[RecipeId], mask: ValueId) {
    let last = members[members.len() - 1];
    let (head, width) = (plan.block_of(last), plan.width_of(last));
    let tail = plan.split_block(last, "after");
    let (region, entry) = plan.add_region("replicator", "lane", RegionKind::Replicator(width), Some(stage.region));
    let [body, end] = ["if", "end"].map(|name| plan.add_block(name, Some(region)));
    plan.set_exiting(region, end);
    [(head, region), (region, tail), (entry, body), (entry, end), (body, end)]
        .into_iter()
        .for_each(|(from, to)| plan.connect(from, to));
    plan.insert(Place::End(entry), Recipe::BranchOnMask { mask }, plan.location(last));
    for &id in members {
        plan.move_to(id, Place::End(body));
        plan.edit(id, |recipe| recipe.mask_mut().into_iter().for_each(|mask| *mask = None));
        if let &[value] = plan[id].results()
            && plan.users(value).iter().any(|user| !members.contains(user))
        {
            let result = plan.fresh(plan.ty(value));
            plan.replace_uses_if(value, result, |_, user| !members.contains(&user));
            plan.insert(Place::End(end), Recipe::PredInstPhi { value, result }, plan.location(id));
        }
    }
}
