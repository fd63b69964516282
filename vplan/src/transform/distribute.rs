//! Makes a nest perfect, by giving what comes before its inner loop and what comes after it loops of their own.
//!
//! ```text
//! for each vector of columns {            for each vector of columns { widen-store %out, 0 }
//!     for each row {                      for each vector of columns {
//!         %sum = phi 0, %next                 for each row {
//!         %next = ...              =>             %sum = phi (widen-load %out), %next
//!     }                                           widen-store %out, %next
//!     widen-store %out, %next / %n            }
//! }                                       }
//!                                         for each vector of columns { widen-store %out, (widen-load %out) / %n }
//! ```
//!
//! A result of the inner loop waits in a *home*: a place that the column writes in the end, and that nothing else touches.

use std::sync::Arc;

use itertools::Itertools;
use vplan_recipes::{Memory, Opcode, Pattern, Recipe, ValueId, ValueType};

use super::mask_inner_loops::{is_outside, live_outs};
use super::remove_dead;
use crate::{BlockId, Def, Place, Plan, RecipeId, Stage};

/// Stages that run one after the other, each over all the iterations of the one that they are made from.
pub struct Distributed {
    /// What came before the inner loop, if that has any effect.
    pub before: Option<Plan>,
    /// The inner loop, with nothing around it that has an effect.
    pub nest: Plan,
    /// What came after it, if anything is left of that.
    pub after: Option<Plan>,
    /// Whether the inner loop now stores values that it had kept in registers.
    pub has_homes: bool,
}

/// Whether two accesses may touch the same byte, in any iterations.
type MayMeet<'a> = &'a dyn Fn(&Memory, &Memory) -> bool;

/// Splits a finished stage that has one inner loop and carries only counters. The caller has to know that all its
/// iterations may share one round.
pub fn distribute(plan: &Plan, may_meet: MayMeet<'_>) -> Option<Distributed> {
    let mut plan = plan.duplicate();
    let stage = Stage::of(&plan)?;
    drop_guard(&mut plan, stage);
    let (mut plan, stage) = with_parts(plan.duplicate())?;
    let &[_, inner, _] = plan.shallow_order(Some(stage.region)).as_slice() else { return None };
    let is_counter = |id: RecipeId| plan[id].next().is_none() || plan[id].results() == [stage.index];
    (plan.phis(stage.header).all(is_counter) && live_outs(&plan, stage.region).is_empty()).then_some(())?;

    let (results, mut homes) = (live_outs(&plan, inner), Vec::new());
    let phis = plan.phis(plan.region(inner)?.entry).filter(|&id| !plan.is_uniform(plan[id].results()[0])).collect_vec();
    for &phi in &phis {
        start_from_memory(&mut plan, stage, phi);
    }
    // Those that are stored as they are have the first pick.
    for result in results.into_iter().sorted_by_key(|&it| stores_of(&plan, stage.latch, it).is_empty()) {
        let phi = phis.iter().copied().filter(|&id| plan[id].operands()[1] == result).exactly_one().ok()?;
        let home = find_home(&plan, stage, result, &homes, may_meet)?;
        move_in(&mut plan, stage, inner, phi, home)?;
        homes.push(home);
    }
    homes
        .iter()
        .filter(|&&home| stores_what_is_there(&plan, home))
        .collect_vec()
        .into_iter()
        .for_each(|&home| plan.remove(home));

    let [before, nest, after] = [0, 1, 2].map(|part| only(&plan, part));
    let (before, (nest, nest_parts), after) = (before?, nest?, after?);
    // Loads from before the inner loop run again, after stores that they used to come before.
    let is_stale = |load: &Arc<Memory>| writes(&before.0).any(|store| may_meet(load, store));
    let reads_stale = nest.recipes(nest_parts.header).flat_map(|id| nest[id].memories()).any(is_stale);
    let reads_changed =
        after.0.recipes(after.1.header).flat_map(|id| after.0[id].memories()).any(|it| !it.is_unchanged);
    let [before, after] = [before.0, after.0].map(|plan| Some(plan).filter(|plan| writes(plan).next().is_some()));
    (!reads_stale && !reads_changed).then_some(Distributed { before, nest, after, has_homes: !homes.is_empty() })
}

fn with_parts(plan: Plan) -> Option<(Plan, Stage)> {
    Stage::of(&plan).map(|stage| (plan, stage))
}

fn writes(plan: &Plan) -> impl Iterator<Item = &Arc<Memory>> {
    plan.recipes_in(None).into_iter().filter(|&id| plan[id].writes()).flat_map(|id| plan[id].memories())
}

/// Enters a staggered loop even if no lane does. Each of its rounds has a test of its own for that.
fn drop_guard(plan: &mut Plan, stage: Stage) -> Option<()> {
    let &[header, enter, inner, latch] = plan.shallow_order(Some(stage.region)).as_slice() else { return None };
    let branch = plan.terminator(header)?;
    let test = plan.recipe_of(plan[branch].operands()[0])?.as_instruction()?.0;
    let is_plain = plan.predecessors(latch) == [header, inner] && plan.recipes(enter).next().is_none();
    (test == Opcode::AnyLane && plan.loop_shape(inner)?.stagger > 0 && is_plain).then_some(())?;
    for phi in plan.phis(latch).collect_vec() {
        let [skipped, entered] = plan[phi].operands()[..] else { return None };
        (plan.def(skipped) == Def::Poison).then_some(())?;
        plan.replace_uses(plan[phi].results()[0], entered);
    }
    plan.phis(latch).chain([branch]).collect_vec().into_iter().for_each(|id| plan.remove(id));
    plan.disconnect(header);
    plan.remove_block(enter);
    plan.connect(header, inner);
    Some(())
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
    let (ty, location) = (ValueType::varying(memory.element, stage.width), plan.location(store));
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
fn start_from_memory(plan: &mut Plan, stage: Stage, phi: RecipeId) -> Option<()> {
    let store = *stores_of(plan, stage.header, plan[phi].operands()[0]).first()?;
    let loaded = load_like(plan, stage, store, plan.after(store))?;
    set_start(plan, phi, loaded);
    Some(())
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
    let ([start, next], address) =
        (<[ValueId; 2]>::try_from(&plan[phi].operands()[..]).ok()?, plan[home].operands()[0]);
    let Recipe::VectorPointer { base, .. } = *plan.recipe_of(address)? else { return None };
    stage.is_invariant(plan, base).then_some(())?;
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

/// A copy that has the effects of just one of the three parts of its loop.
fn only(plan: &Plan, part: usize) -> Option<(Plan, Stage)> {
    let (mut plan, stage) = with_parts(plan.duplicate())?;
    let parts = plan.shallow_order(Some(stage.region));
    for block in [0, 2].into_iter().filter(|&other| other != part).map(|other| parts[other]) {
        plan.recipes(block).filter(|&id| plan[id].writes()).collect_vec().into_iter().for_each(|id| plan.remove(id));
    }
    if part != 1 {
        // What cannot be reached is not copied.
        [parts[0], parts[1]].into_iter().for_each(|block| plan.disconnect(block));
        plan.connect(parts[0], parts[2]);
        plan = plan.duplicate();
    }
    remove_dead(&mut plan);
    with_parts(plan)
}
