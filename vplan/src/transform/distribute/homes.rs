//! Passes values into and out of an inner loop through memory.
//!
//! A result waits in a *home*: a place that its column writes in the end, and that nothing else touches after the start.

use itertools::Itertools;
use vplan_recipes::{Memory, Pattern, Recipe, ValueId, ValueType};

use super::MayMeet;
use crate::transform::mask_inner_loops::{is_outside, live_outs};
use crate::{BlockId, Place, Plan, RecipeId, Stage};

/// Gives each result of the inner loop a home, and tells whether it has any. `None` if one finds no home.
pub(super) fn settle(plan: &mut Plan, stage: Stage, inner: BlockId, may_meet: MayMeet<'_>) -> Option<bool> {
    let phis = plan.phis(plan.region(inner)?.entry).filter(|&id| !plan.is_uniform(plan[id].results()[0])).collect_vec();
    phis.iter().for_each(|&phi| start_from_memory(plan, stage, phi));
    let mut homes: Vec<RecipeId> = Vec::new();
    // Those that are stored as they are have the first pick.
    for result in live_outs(plan, inner).into_iter().sorted_by_key(|&it| stores_of(plan, stage.latch, it).is_empty()) {
        let phi = phis.iter().copied().filter(|&id| plan[id].operands()[1] == result).exactly_one().ok()?;
        let home = find_home(plan, stage, result, &homes, may_meet)?;
        move_in(plan, stage, inner, phi, home)?;
        homes.push(home);
    }
    for &home in &homes {
        if stores_what_is_there(plan, home) {
            plan.remove(home);
        }
    }
    Some(!homes.is_empty())
}

/// Whether a recipe stores whole vectors, each lane in bytes of its own.
fn is_plain_store(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::WidenStore { pattern: Pattern::Consecutive | Pattern::Reverse, mask: None, .. })
}

fn stores_of(plan: &Plan, block: BlockId, value: ValueId) -> Vec<RecipeId> {
    plan.recipes(block).filter(|&id| is_plain_store(&plan[id]) && plan[id].operands()[1] == value).collect()
}

/// A load at `place` of what a plain store writes.
fn load_like(plan: &mut Plan, stage: Stage, store: RecipeId, place: Place) -> Option<ValueId> {
    let Recipe::WidenStore { memory, pattern, address, .. } = plan[store].clone() else { return None };
    let ty = ValueType::varying(memory.element, stage.width);
    let location = plan.location(store);
    let load = |result| Recipe::WidenLoad { memory, pattern, address, mask: None, result };
    Some(plan.at(place).located(location).define(ty, load))
}

fn set_start(plan: &mut Plan, phi: RecipeId, start: ValueId) {
    plan.edit(phi, |phi| {
        if let Recipe::WidenPhi { incoming, .. } = phi {
            incoming[0] = start;
        }
    });
}

/// Lets a phi that starts with what has just been stored start with a load of that.
fn start_from_memory(plan: &mut Plan, stage: Stage, phi: RecipeId) {
    if let Some(&store) = stores_of(plan, stage.header, plan[phi].operands()[0]).first()
        && let Some(loaded) = load_like(plan, stage, store, plan.after(store))
    {
        set_start(plan, phi, loaded);
    }
}

fn find_home(
    plan: &Plan,
    stage: Stage,
    result: ValueId,
    taken: &[RecipeId],
    may_meet: MayMeet<'_>,
) -> Option<RecipeId> {
    let others = stage.body(plan).into_iter().filter(|&id| plan.block_of(id) != stage.header).collect_vec();
    let is_free = |id: RecipeId, home: &Memory| {
        others.iter().filter(|&&it| it != id).flat_map(|&it| plan[it].memories()).all(|it| !may_meet(home, it))
    };
    stores_of(plan, stage.latch, result).into_iter().chain(plan.recipes(stage.latch)).find(|&id| {
        is_plain_store(&plan[id])
            && !taken.contains(&id)
            && plan[id].memory().is_some_and(|home| home.element == plan.element(result) && is_free(id, home))
    })
}

/// Keeps the value of a phi in the place that `home` stores to: at the start, after each round, and until it is used.
fn move_in(plan: &mut Plan, stage: Stage, inner: BlockId, phi: RecipeId, home: RecipeId) -> Option<()> {
    let [start, next] = <[ValueId; 2]>::try_from(&plan[phi].operands()[..]).ok()?;
    let address = plan[home].operands()[0];
    let Recipe::VectorPointer { base, .. } = *plan.recipe_of(address)? else { return None };
    if !stage.is_invariant(plan, base) {
        return None;
    }
    plan.move_to(plan.definer(address)?, plan.after_phis(stage.header));

    let last = load_like(plan, stage, home, plan.start_of(stage.latch))?;
    plan.replace_uses_if(next, last, |plan, user| is_outside(plan, user, inner));
    let [first_store, _] = [(stage.header, start), (plan.region(inner)?.exiting, next)].map(|(block, stored)| {
        let mut store = plan[home].clone();
        if let Recipe::WidenStore { value, .. } = &mut store {
            *value = stored;
        }
        plan.insert(Place::End(block), store, plan.location(home))
    });
    let first = load_like(plan, stage, home, Place::End(stage.header))?;
    set_start(plan, phi, first);
    if stores_what_is_there(plan, first_store) {
        plan.remove(first_store);
    }
    Some(())
}

/// Whether a store writes what was loaded from its place, with no other store to that in between.
fn stores_what_is_there(plan: &Plan, store: RecipeId) -> bool {
    let load = plan.definer(plan[store].operands()[1]).filter(|&load| {
        matches!(plan[load], Recipe::WidenLoad { mask: None, .. })
            && plan.block_of(load) == plan.block_of(store)
            && plan[load].memory().zip(plan[store].memory()).is_some_and(|(load, store)| load.is_same_place(store))
    });
    let between = |load: RecipeId| plan.recipes_after(load).take_while(|&id| id != store);
    load.is_some_and(|load| between(load).all(|id| !plan[id].writes() || !plan[id].conflicts_with(&plan[store])))
}
