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

mod homes;

use std::sync::Arc;

use itertools::Itertools;
use vplan_recipes::{Memory, Opcode};

use super::mask_inner_loops::live_outs;
use super::remove_dead;
use crate::{Def, Plan, RecipeId, Stage};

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

/// Whether two accesses, one of which is a store, may touch the same byte in any iterations.
type MayMeet<'a> = &'a dyn Fn(&Memory, &Memory) -> bool;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Before,
    Nest,
    After,
}

/// Splits a finished stage that has one inner loop and carries only counters. The caller has to know that all its
/// iterations may share one round.
pub fn distribute(plan: &Plan, may_meet: MayMeet<'_>) -> Option<Distributed> {
    let mut plan = without_guard(plan).unwrap_or_else(|| plan.duplicate());
    let stage = Stage::of(&plan)?;
    let &[_, inner, _] = plan.shallow_order(Some(stage.region)).as_slice() else { return None };
    let is_counter = |id: RecipeId| plan[id].next().is_none() || plan[id].results() == [stage.index];
    if !(plan.phis(stage.header).all(is_counter) && live_outs(&plan, stage.region).is_empty()) {
        return None;
    }
    let has_homes = homes::settle(&mut plan, stage, inner, may_meet)?;
    let before = only(&plan, Part::Before)?;
    let nest = only(&plan, Part::Nest)?;
    let after = only(&plan, Part::After)?;

    // Loads from before the inner loop run again in the later parts, after stores that they used to come before.
    let is_stale = |load: &Arc<Memory>| writes(&before).any(|store| may_meet(load, store));
    if first_accesses(&nest).any(is_stale) || first_accesses(&after).any(|load| !load.is_unchanged) {
        return None;
    }
    let if_needed = |plan: Plan| Some(plan).filter(|plan| writes(plan).next().is_some());
    Some(Distributed { before: if_needed(before), nest, after: if_needed(after), has_homes })
}

fn writes(plan: &Plan) -> impl Iterator<Item = &Arc<Memory>> {
    plan.recipes_in(None).into_iter().filter(|&id| plan[id].writes()).flat_map(|id| plan[id].memories())
}

/// The accesses in the header of a stage.
fn first_accesses(plan: &Plan) -> impl Iterator<Item = &Arc<Memory>> {
    Stage::of(plan).into_iter().flat_map(|stage| plan.recipes(stage.header)).flat_map(|id| plan[id].memories())
}

/// A copy that enters a staggered loop even if no lane does. Each of its rounds has a test of its own for that.
fn without_guard(plan: &Plan) -> Option<Plan> {
    let mut plan = plan.duplicate();
    let &[header, enter, inner, latch] = plan.shallow_order(Some(Stage::of(&plan)?.region)).as_slice() else {
        return None;
    };
    let branch = plan.terminator(header)?;
    let test = plan.recipe_of(plan[branch].operands()[0])?.as_instruction()?.0;
    let is_plain = plan.predecessors(latch) == [header, inner] && plan.recipes(enter).next().is_none();
    if !(test == Opcode::AnyLane && plan.loop_shape(inner)?.stagger > 0 && is_plain) {
        return None;
    }
    for phi in plan.phis(latch).collect_vec() {
        let [skipped, entered] = plan[phi].operands()[..] else { return None };
        if plan.def(skipped) != Def::Poison {
            return None;
        }
        plan.replace_uses(plan[phi].results()[0], entered);
    }
    plan.phis(latch).chain([branch]).collect_vec().into_iter().for_each(|id| plan.remove(id));
    plan.disconnect(header);
    plan.remove_block(enter);
    plan.connect(header, inner);
    Some(plan)
}

/// A copy that has the effects of just one of the three parts of its loop.
fn only(plan: &Plan, part: Part) -> Option<Plan> {
    let mut plan = plan.duplicate();
    let &[header, inner, latch] = plan.shallow_order(Some(Stage::of(&plan)?.region)).as_slice() else { return None };
    for (_, block) in [(Part::Before, header), (Part::After, latch)].into_iter().filter(|&(own, _)| own != part) {
        plan.recipes(block).filter(|&id| plan[id].writes()).collect_vec().into_iter().for_each(|id| plan.remove(id));
    }
    if part != Part::Nest {
        // What cannot be reached is not copied.
        [header, inner].into_iter().for_each(|block| plan.disconnect(block));
        plan.connect(header, latch);
        plan = plan.duplicate();
    }
    remove_dead(&mut plan);
    Some(plan)
}
