//! Joins the accesses to the fields of records into one wide access, where the target makes that cheaper.
//!
//! ```text
//! %re = gather %p + 8 * i         =>    %re, %im = interleave-load fields 0+1 of 2 %p + 8 * i
//! %im = gather %p + 8 * i + 4
//! ```
//!
//! Loads join at the first of them and stores at the last, so the others must be free to pass what lies between.

use std::sync::Arc;

use itertools::Itertools;
use vplan_ir::Flags;
use vplan_ir::target::Target;
use vplan_recipes::{Group, Pattern, Recipe, ValueId, Values};

use crate::cost::Pricer;
use crate::{BlockId, Place, Plan, RecipeId, Stage};

const MAX_FACTOR: u64 = 8;

/// Forms the groups of a predicated stage that has its width and its masks. `reads_gaps` allows reading the bytes between
/// the fields of a load, which lie in the same object.
pub fn interleave(plan: &mut Plan, stage: Stage, target: &Target, reads_gaps: bool) {
    form_groups(plan, stage, &|plan, group, first| {
        let pricer = Pricer::new(plan, target);
        let is_store = plan[first].writes();
        let together = pricer.group(group, is_store, plan[first].mask(), stage.width.vf);
        let apart = pricer.cheapest_access(first) * group.members.len() as u32;
        (together * stage.width.uf).weight() <= apart.weight() && (is_store || !group.has_gaps() || reads_gaps)
    });
}

/// Says whether to form a group, given the first of its accesses.
type Wanted<'a> = &'a dyn Fn(&Plan, &Group, RecipeId) -> bool;

pub(super) fn form_groups(plan: &mut Plan, stage: Stage, is_wanted: Wanted<'_>) {
    plan.deep_order(Some(stage.region)).into_iter().for_each(|block| form_in_block(plan, block, is_wanted));
}

fn form_in_block(plan: &mut Plan, block: BlockId, is_wanted: Wanted<'_>) {
    let mut accesses = plan.recipes(block).filter(|&id| plan[id].touches_memory()).collect_vec();
    let mut waiting = accesses.iter().copied().filter(|&id| factor(&plan[id]).is_some()).collect_vec();
    while let Some(&first) = waiting.first() {
        let members = record_of(plan, first, &waiting, &accesses);
        waiting.retain(|id| members.iter().all(|(_, member)| member != id));
        let Some((factor, memory)) = factor(&plan[first]).zip(plan[first].memory()) else { continue };
        let fields = members.iter().filter_map(|&(field, id)| Some((field, plan[id].memory()?.clone())));
        let group = Group::new(factor, fields.collect(), memory.stride().is_some_and(|stride| stride < 0));
        let is_store = plan[first].writes();
        let mask = plan[first].mask();
        if !is_wanted(plan, &group, first) {
            continue;
        }

        let is_member = |id: &RecipeId| members.iter().any(|(_, member)| member == id);
        let at = if is_store { accesses.iter().rposition(is_member) } else { accesses.iter().position(is_member) };
        let Some(at) = at else { continue };
        let address = address_before(plan, members[0].1, accesses[at]);
        let stored: Values = members.iter().filter(|_| is_store).map(|&(_, id)| plan[id].operands()[1]).collect();
        let results: Values = members.iter().flat_map(|&(_, id)| plan[id].results()).copied().collect();
        accesses[at] = plan.before(accesses[at]).push(Recipe::Interleave {
            group: Arc::new(group),
            address,
            stored,
            mask,
            results,
        });
        accesses.retain(|id| !is_member(id));
        members.iter().for_each(|&(_, id)| plan.remove(id));
    }
}

/// The fields in each record of a strided access.
fn factor(recipe: &Recipe) -> Option<u32> {
    let (Recipe::WidenLoad { memory, pattern: Pattern::Scattered, .. }
    | Recipe::WidenStore { memory, pattern: Pattern::Scattered, .. }) = recipe
    else {
        return None;
    };
    let stride = memory.stride()?.unsigned_abs();
    let bytes = memory.element.bytes();
    (stride.is_multiple_of(bytes) && (2..=MAX_FACTOR).contains(&(stride / bytes))).then_some((stride / bytes) as u32)
}

/// `first`, and the later accesses that can join it, each with its field, by field.
fn record_of(plan: &Plan, first: RecipeId, waiting: &[RecipeId], accesses: &[RecipeId]) -> Vec<(u32, RecipeId)> {
    let distance = |id: RecipeId| {
        let mine = plan[first].memory()?;
        let theirs = plan[id].memory()?;
        let bytes = theirs.affine()?.start.distance_from(&mine.affine()?.start)?;
        let is_alike = (mine.element, mine.stride(), plan[first].writes(), plan[first].mask())
            == (theirs.element, theirs.stride(), plan[id].writes(), plan[id].mask());
        // No load may pass an early exit.
        let is_alike = is_alike && mine.is_readable_ahead == theirs.is_readable_ahead;
        let size = mine.element.bytes() as i64;
        (is_alike && bytes % size == 0 && bytes.unsigned_abs() < mine.stride()?.unsigned_abs()).then_some(bytes / size)
    };
    let mut members = vec![(0, first)];
    let mut between: Vec<RecipeId> = Vec::new();
    for &id in accesses.iter().skip_while(|&&id| id != first).skip(1) {
        let passes = |mover: RecipeId| between.iter().all(|&other| !plan[mover].conflicts_with(&plan[other]));
        let joins = distance(id).filter(|&field| {
            waiting.contains(&id)
                && members.iter().all(|&(other, _): &(i64, RecipeId)| {
                    (1..factor(&plan[first]).map_or(0, i64::from)).contains(&(field - other).abs())
                })
                && if plan[id].writes() { members.iter().all(|&(_, member)| passes(member)) } else { passes(id) }
        });
        match joins {
            Some(field) => members.push((field, id)),
            None => between.push(id),
        }
    }
    members.sort_by_key(|&(field, _)| field);
    members.iter().map(|&(field, id)| ((field - members[0].0) as u32, id)).collect()
}

/// The address of `member`, computed again before `place`.
fn address_before(plan: &mut Plan, member: RecipeId, place: RecipeId) -> ValueId {
    let address = plan[member].operands()[0];
    let Some(&Recipe::VectorPointer { base, index, stride, .. }) = plan.recipe_of(address) else { return address };
    // In an inner loop, the base is a sum that may come later.
    if let Some(id) = plan.definer(base).filter(|&id| plan.recipes_after(place).contains(&id)) {
        plan.move_to(id, Place::Before(place));
    }
    let ty = plan.ty(address);
    let flags = Flags::empty();
    plan.at(Place::Before(place)).define(ty, |result| Recipe::VectorPointer { flags, base, index, stride, result })
}
