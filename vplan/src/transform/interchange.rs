//! Lets the loop of a stage and its one inner loop change places.
//!
//! ```text
//! for each vector of columns {              for each row {
//!     %x = widen-load %top                      %above = phi %top, %row
//!     for each row {                            for each vector of columns {
//!         %last = phi %x, %y           =>           %last = widen-load %above
//!         %y = ...                                  %y = ...
//!         widen-store %row, %y                      widen-store %row, %y
//! ```
//!
//! The accesses then run in an order that a single round with a lane for every iteration would allow.

mod trim_rows;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{Access, Flags, Scalar};
use vplan_recipes::{Memory, Operation, Recipe, ValueId, ValueType};

use self::trim_rows::trim_rows;
use super::remove_dead;
use super::stagger::Stretch;
use crate::{BlockId, Place, Plan, RecipeId, Region, Stage};

/// The interchanged form of a [`Distributed::nest`](super::distribute::Distributed::nest), which is no stage itself. `None`
/// unless it carries nothing but what it has stored, and either has a `stretch` or runs as many inner rounds each time.
/// The caller has to know that the order is legal.
pub fn interchange(mut plan: Plan, stretch: Option<Stretch<ValueId>>) -> Option<Plan> {
    let stage = Stage::of(&plan)?;
    let &[_, inner, _] = plan.shallow_order(Some(stage.region)).as_slice() else { return None };
    let Region { entry, exiting, .. } = plan.region(inner)?;
    stretch.map_or(Some(()), |stretch| trim_rows(&mut plan, stage, inner, stretch))?;
    let rows = plan.loop_shape(inner)?;
    let columns = plan.loop_shape(stage.region)?;
    for id in plan.phis(entry).filter(|&id| !plan.is_uniform(plan[id].results()[0])).collect_vec() {
        reload(&mut plan, stage, inner, id)?;
    }
    remove_dead(&mut plan);
    // What has run once for each column will run once for each row too.
    if !plan.recipes(stage.header).all(|id| may_repeat(&plan[id])) {
        return None;
    }

    let by_row = row_work(&plan, stage, inner)?;
    let by_column = plan.recipes(stage.header).collect_vec();
    let count = plan.recipes(stage.latch).collect_vec();
    let row_branch = plan.terminator(exiting)?;
    by_row.into_iter().for_each(|id| plan.move_to(id, Place::End(stage.header)));
    let start = plan.start_of(entry);
    by_column.into_iter().for_each(|id| plan.move_to(id, start));
    // The two branches pass each other by way of the header, since a block ends in one alone.
    plan.move_to(row_branch, Place::End(stage.header));
    count.into_iter().for_each(|id| plan.move_to(id, Place::End(exiting)));
    plan.move_to(row_branch, Place::End(stage.latch));
    plan.set_max_rounds(stage.region, rows.max_rounds);
    plan.set_max_rounds(inner, columns.max_rounds);
    Some(plan)
}

fn may_repeat(recipe: &Recipe) -> bool {
    !recipe.is_observable() && recipe.memories().all(|memory| memory.is_unchanged)
}

/// The recipes of the inner loop that are the same for all columns, in order. They must include its phis, its test and any
/// bounds that it gives the columns.
fn row_work(plan: &Plan, stage: Stage, inner: BlockId) -> Option<Vec<RecipeId>> {
    let Region { entry, exiting, .. } = plan.region(inner)?;
    let (mut found, mut values): (Vec<RecipeId>, FxHashSet<ValueId>) = Default::default();
    let is_known =
        |values: &FxHashSet<ValueId>, value: &ValueId| values.contains(value) || stage.is_invariant(plan, *value);
    for id in plan.shallow_order(Some(inner)).into_iter().flat_map(|block| plan.recipes(block)) {
        let recipe = &plan[id];
        let is_first = plan.block_of(id) == entry;
        let may_move = match recipe {
            Recipe::WidenPhi { incoming, .. } => is_first && stage.is_invariant(plan, incoming[0]),
            Recipe::Replicate { operation: Operation::Load(_), .. } => is_first && may_repeat(recipe),
            _ if recipe.touches_memory() || recipe.is_observable() || recipe.is_phi() => false,
            _ => is_first || recipe.effects().is_empty(),
        };
        if may_move
            && recipe.results().iter().all(|&result| plan.is_uniform(result))
            && (recipe.is_phi() || recipe.operands().iter().all(|operand| is_known(&values, operand)))
        {
            found.push(id);
            values.extend(recipe.results());
        }
    }
    let control = plan.phis(entry).chain(plan.terminator(exiting)).flat_map(|id| plan[id].operands());
    let columns = plan.phis(stage.header).chain(plan.terminator(stage.latch)).flat_map(|id| plan[id].operands());
    let bounds = columns.filter(|&operand| plan.definer(operand).is_some_and(|id| plan.block_of(id) == entry));
    control.chain(bounds).all(|operand| is_known(&values, &operand)).then_some(found)
}

/// Replaces a phi that starts with a load and goes on with what is stored, by a load from the one place or the other.
fn reload(plan: &mut Plan, stage: Stage, inner: BlockId, phi: RecipeId) -> Option<()> {
    let Region { entry, exiting, .. } = plan.region(inner)?;
    let result = plan[phi].results()[0];
    let Recipe::WidenPhi { incoming, .. } = plan[phi].clone() else { return None };
    let Recipe::WidenLoad { memory: loaded, pattern, address: top, mask: None, .. } =
        plan.recipe_of(incoming[0])?.clone()
    else {
        return None;
    };
    let stores = plan.recipes_in(Some(inner)).into_iter().filter(|&id| plan[id].writes()).collect_vec();
    let (own, stored, row) = stores.iter().find_map(|&id| match plan[id] {
        Recipe::WidenStore { ref memory, address, value, mask: None, .. }
            if value == incoming[1] && memory.has_own_bytes() && [entry, exiting].contains(&plan.block_of(id)) =>
        {
            Some((id, memory.clone(), address))
        }
        _ => None,
    })?;
    if !stores.iter().all(|&other| other == own || !plan[own].conflicts_with(&plan[other])) {
        return None;
    }
    let parts = |address: ValueId| match *plan.recipe_of(address)? {
        Recipe::VectorPointer { base, index, stride, .. } if index == stage.index => Some((base, stride)),
        _ => None,
    };
    let (top, stride) = parts(top)?;
    let (row, same) = parts(row)?;
    if stride != same {
        return None;
    }

    let base = plan.fresh(ValueType::uniform(Scalar::Ptr));
    let index = stage.index;
    let flags = Flags::empty();
    plan.add_header_phi(entry, top, row, base);
    let place = plan.after_phis(entry);
    let ty = ValueType::varying(Scalar::Ptr, stage.width);
    let location = plan.location(own);
    let mut builder = plan.at(place).located(location);
    let address = builder.define(ty, |result| Recipe::VectorPointer { flags, base, index, stride, result });
    let memory = Memory::new(loaded.id, loaded.element, Access::aligned(loaded.access.align.min(stored.access.align)));
    builder.push(Recipe::WidenLoad { memory: memory.into(), pattern, address, mask: None, result });
    plan.remove(phi);
    Some(())
}
