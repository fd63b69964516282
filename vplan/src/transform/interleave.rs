//! Joins the accesses to the fields of records into one wide access, where the target makes that cheaper.
//!
//! ```text
//! %re = gather %p + 8 * i         =>    %re, %im = interleave-load fields 0+1 of 2 %p + 8 * i
//! %im = gather %p + 8 * i + 4
//! ```
//!
//! Records that do not lie end to end, or of which only some fields are written, take one short access for each lane. With a
//! row of a block as the record, that is a transpose.
//!
//! Loads join at the first of them and stores at the last, so the others must be free to pass what lies between.

use std::sync::Arc;

use itertools::Itertools;
use vplan_ir::target::Target;
use vplan_ir::{Flags, Scalar};
use vplan_recipes::{Group, Pattern, Recipe, ValueId, Values};

use crate::cost::Pricer;
use crate::{BlockId, Place, Plan, RecipeId, Stage};

const MAX_FACTOR: u64 = 16;
/// The most that one lane accesses at once, of a record that lies anywhere.
pub(super) const MAX_SCATTERED_BYTES: u64 = 16;

/// How the records of a group lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Records {
    EndToEnd,
    Scattered,
}

/// Forms the groups of a predicated stage that has its width and its masks. `reads_gaps` allows reading the bytes between
/// the fields of a load, which lie in the same object.
pub fn interleave(plan: &mut Plan, stage: Stage, target: &Target, reads_gaps: bool) {
    let pays = |plan: &Plan, group: &Group, first: RecipeId| {
        let pricer = Pricer::new(plan, target);
        let is_store = plan[first].writes();
        let together = pricer.group(group, is_store, plan[first].mask(), stage.width);
        let apart = pricer.cheapest_access(first) * group.members.len() as u32;
        together.weight() <= apart.weight() && (is_store || !group.has_gaps() || reads_gaps)
    };
    form_groups(plan, stage, Records::EndToEnd, &pays);
    if !stage.is_scalable {
        form_groups(plan, stage, Records::Scattered, &pays);
    }
}

/// Says whether to form a group, given the first of its accesses.
type Wanted<'a> = &'a dyn Fn(&Plan, &Group, RecipeId) -> bool;

pub(super) fn form_groups(plan: &mut Plan, stage: Stage, records: Records, is_wanted: Wanted<'_>) {
    plan.deep_order(Some(stage.region)).into_iter().for_each(|block| form_in_block(plan, block, records, is_wanted));
}

fn form_in_block(plan: &mut Plan, block: BlockId, records: Records, is_wanted: Wanted<'_>) {
    let mut accesses = plan.recipes(block).filter(|&id| plan[id].touches_memory()).collect_vec();
    let mut waiting = accesses.iter().copied().filter(|&id| factor(&plan[id], records).is_some()).collect_vec();
    while let Some(&first) = waiting.first() {
        let Some((most, memory)) = factor(&plan[first], records).zip(plan[first].memory()) else { break };
        let mut members = record_of(plan, first, &waiting, &accesses, most);
        if records == Records::Scattered {
            members = run_around(plan, first, &members, &accesses, most);
        }
        waiting.retain(|id| members.iter().all(|(_, member)| member != id));
        let fields = members.iter().filter_map(|&(field, id)| Some((field, plan[id].memory()?.clone())));
        let mut group = Group::new(most, fields.collect(), memory.stride().is_some_and(|stride| stride < 0));
        if records == Records::Scattered {
            group.factor = members.len() as u32;
            group.is_reverse = false;
            group.is_scattered = true;
        }
        let is_store = plan[first].writes();
        let mask = plan[first].mask();
        if group.factor < 2 || !is_wanted(plan, &group, first) {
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

/// The fields in each record of a strided access. For scattered records, the most that one may have.
fn factor(recipe: &Recipe, records: Records) -> Option<u32> {
    let (Recipe::WidenLoad { memory, pattern: Pattern::Scattered, .. }
    | Recipe::WidenStore { memory, pattern: Pattern::Scattered, .. }) = recipe
    else {
        return None;
    };
    let bytes = memory.element.bytes();
    if records == Records::Scattered {
        // Records that overlap are windows, whose fields the next lanes have too.
        let room = memory.affine()?.step.as_signed().map_or(u64::MAX, i64::unsigned_abs).min(MAX_SCATTERED_BYTES);
        let is_plain = recipe.mask().is_none() && !memory.access.is_speculative && memory.element != Scalar::Ptr;
        return (is_plain && room / bytes >= 2).then_some((room / bytes) as u32);
    }
    let stride = memory.stride()?.unsigned_abs();
    (stride.is_multiple_of(bytes) && (2..=MAX_FACTOR).contains(&(stride / bytes))).then_some((stride / bytes) as u32)
}

/// `first`, and the later accesses that can join it, each with its field, by field.
fn record_of(
    plan: &Plan,
    first: RecipeId,
    waiting: &[RecipeId],
    accesses: &[RecipeId],
    factor: u32,
) -> Vec<(u32, RecipeId)> {
    let distance = |id: RecipeId| {
        let mine = plan[first].memory()?;
        let theirs = plan[id].memory()?;
        let bytes = theirs.affine()?.start.distance_from(&mine.affine()?.start)?;
        let is_alike = (mine.element, &mine.affine()?.step, plan[first].writes(), plan[first].mask())
            == (theirs.element, &theirs.affine()?.step, plan[id].writes(), plan[id].mask());
        // No load may pass an early exit.
        let is_alike = is_alike && mine.is_readable_ahead == theirs.is_readable_ahead;
        let size = mine.element.bytes() as i64;
        (is_alike && bytes % size == 0 && (bytes / size).unsigned_abs() < factor.into()).then_some(bytes / size)
    };
    let mut members = vec![(0, first)];
    let mut between: Vec<RecipeId> = Vec::new();
    for &id in accesses.iter().skip_while(|&&id| id != first).skip(1) {
        let passes = |mover: RecipeId| between.iter().all(|&other| !plan[mover].conflicts_with(&plan[other]));
        let joins = distance(id).filter(|&field| {
            waiting.contains(&id)
                && members
                    .iter()
                    .all(|&(other, _): &(i64, RecipeId)| (1..i64::from(factor)).contains(&(field - other).abs()))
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

/// The members around `first` that have no gap between them, and are a power of two.
fn run_around(
    plan: &Plan,
    first: RecipeId,
    members: &[(u32, RecipeId)],
    accesses: &[RecipeId],
    most: u32,
) -> Vec<(u32, RecipeId)> {
    let has_first = |run: &&[(u32, RecipeId)]| run.iter().any(|&(_, id)| id == first);
    let mut run = members.chunk_by(|low, high| low.0 + 1 == high.0).find(has_first).unwrap_or_default();
    while !run.len().is_power_of_two() {
        let (whole, rest) = run.split_at(1 << run.len().ilog2());
        run = if has_first(&whole) { whole } else { rest };
    }
    // Those that are left out now lie between the others, which have to get past them.
    let kept = run.iter().map(|&(_, id)| id).collect_vec();
    let again = record_of(plan, first, &kept, accesses, most);
    if again.len() == kept.len() { again } else { vec![(0, first)] }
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
