//! Merges loads of one place into one, and stores too, though they sit in different branches.
//!
//! ```text
//! %x = widen-load %p if %a            %either = widen or %a, %b
//! widen-store %p, %y if %a       =>   %x = widen-load %p if %either
//! %z = widen-load %p if %b            %value = widen-select %b, %w, %y
//! widen-store %p, %w if %b            widen-store %p, %value if %either
//! ```

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::{BinaryOp, IntPredicate, Op};
use vplan_recipes::{Memory, Opcode, Recipe, ValueId};

use crate::{Builder, Place, Plan, RecipeId, Stage};

/// How many masks deep a search goes.
const MAX_DEPTH: u32 = 6;

/// Merges the affine accesses of a flat, widened stage.
pub fn merge_accesses(plan: &mut Plan, stage: Stage) {
    let mut accesses = plan.recipes(stage.header).filter(|&id| plan[id].touches_memory()).collect_vec();
    for merges_stores in [false, true] {
        let mut later = 0;
        while later < accesses.len() {
            let second = accesses[later];
            let before = &accesses[..later];
            let is_wanted = |id: RecipeId| is_widened(&plan[id]) && plan[id].writes() == merges_stores;
            let partner = before
                .iter()
                .rposition(|&first| is_wanted(first) && is_wanted(second) && is_same_place(plan, first, second));
            match partner {
                Some(earlier) if merges_stores && can_pass(plan, before[earlier], &before[earlier + 1..]) => {
                    merge_stores(plan, accesses.remove(earlier), second);
                }
                Some(earlier)
                    if !merges_stores
                        && can_pass(plan, second, &before[earlier + 1..])
                        && merge_loads(plan, stage, before[earlier], second) =>
                {
                    accesses.remove(later);
                }
                _ => later += 1,
            }
        }
    }
}

fn is_widened(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::WidenLoad { .. } | Recipe::WidenStore { .. })
}

/// Whether both touch the same bytes in each lane, and no bytes of another lane.
fn is_same_place(plan: &Plan, first: RecipeId, second: RecipeId) -> bool {
    plan[first]
        .memory()
        .zip(plan[second].memory())
        .is_some_and(|(first, second)| first.is_same_place(second) && first.has_own_bytes())
}

fn can_pass(plan: &Plan, id: RecipeId, others: &[RecipeId]) -> bool {
    others.iter().all(|&other| {
        !plan[id].conflicts_with(&plan[other])
            || (is_same_place(plan, id, other)
                && plan[id].mask().zip(plan[other].mask()).is_some_and(|(mine, theirs)| exclude(plan, mine, theirs, 0)))
    })
}

/// Whether no lane has both masks on.
fn exclude(plan: &Plan, left: ValueId, right: ValueId, depth: u32) -> bool {
    let one_way = |left: ValueId, right: ValueId| {
        let deeper = |&part: &ValueId| depth < MAX_DEPTH && exclude(plan, part, right, depth + 1);
        match plan.recipe_of(left).map(|recipe| (recipe.as_instruction(), recipe.as_op())) {
            Some((Some((Opcode::Not, &[inner])), _)) => inner == right,
            Some((Some((Opcode::LogicalAnd, parts)), _)) => parts.iter().any(deeper),
            Some((_, Some((Op::Binary(BinaryOp::Or), _, parts)))) => parts.iter().all(deeper),
            Some((_, Some((Op::ICmp(IntPredicate::Eq), _, &[value, case])))) => matches!(
                plan.op_of(right),
                Some((Op::ICmp(IntPredicate::Eq), _, &[same, other]))
                    if same == value && case != other && plan.constant_bits(case).and(plan.constant_bits(other)).is_some()
            ),
            _ => false,
        }
    };
    one_way(left, right) || one_way(right, left)
}

fn either(builder: &mut Builder<'_>, left: Option<ValueId>, right: Option<ValueId>) -> Option<ValueId> {
    let (left, right) = left.zip(right)?;
    Some(if left == right { left } else { builder.op(BinaryOp::Or, &[left, right]) })
}

/// Makes `kept` stand for `gone` as well, under `mask`.
fn absorb(plan: &mut Plan, kept: RecipeId, gone: RecipeId, mask: Option<ValueId>) {
    let [mine, theirs] = [kept, gone].map(|id| plan[id].memory().cloned().expect("only accesses are merged"));
    plan.remove(gone);
    plan.edit(kept, |recipe| recipe.set_mask(mask));
    for id in plan.recipes(plan.block_of(kept)).filter(|&id| plan[id].memory().is_some()).collect_vec() {
        plan.edit(id, |recipe| {
            let Some(Memory { access, apart_from, is_readable_ahead, is_unchanged, .. }) = recipe.memory_mut() else {
                return;
            };
            if id == kept {
                access.align = access.align.min(theirs.access.align);
                access.is_speculative |= theirs.access.is_speculative;
                *is_readable_ahead |= theirs.is_readable_ahead;
                *is_unchanged &= theirs.is_unchanged;
                access.tag = access.tag.filter(|&tag| Some(tag) == theirs.access.tag);
                apart_from.retain(|id| theirs.apart_from.binary_search(id).is_ok());
            } else if apart_from.binary_search(&theirs.id).is_err() {
                apart_from.retain(|&id| id != mine.id);
            }
        });
    }
}

/// The first load stays, so the second's mask has to be computed before it.
fn merge_loads(plan: &mut Plan, stage: Stage, first: RecipeId, second: RecipeId) -> bool {
    if let (Some(_), Some(mask)) = (plan[first].mask(), plan[second].mask()) {
        let after: SecondaryMap<RecipeId, ()> = plan.recipes_after(first).chain([first]).map(|id| (id, ())).collect();
        let mut pending = vec![mask];
        let mut needed = SecondaryMap::new();
        while let Some(value) = pending.pop() {
            if let Some(id) =
                plan.definer(value).filter(|&id| after.contains_key(id) && needed.insert(id, ()).is_none())
            {
                pending.extend(plan[id].operands());
            }
        }
        let needed = plan.recipes(stage.header).filter(|&id| needed.contains_key(id)).collect_vec();
        if needed.iter().any(|&id| !plan[id].effects().is_empty()) {
            return false;
        }
        needed.into_iter().for_each(|id| plan.move_to(id, Place::Before(first)));
    }
    let masks = (plan[first].mask(), plan[second].mask());
    let mask = either(&mut plan.before(first), masks.0, masks.1);
    plan.replace_uses(plan[second].results()[0], plan[first].results()[0]);
    absorb(plan, first, second, mask);
    true
}

/// The second store stays.
fn merge_stores(plan: &mut Plan, first: RecipeId, second: RecipeId) {
    let masks = (plan[first].mask(), plan[second].mask());
    let values = [first, second].map(|id| plan[id].operands()[1]);
    let mut builder = plan.before(second);
    let merged = masks.1.map_or(values[1], |mask| builder.op(Op::Select, &[mask, values[1], values[0]]));
    let mask = either(&mut builder, masks.0, masks.1);
    plan.edit(second, |store| {
        if let Recipe::WidenStore { value, .. } = store {
            *value = merged;
        }
    });
    absorb(plan, second, first, mask);
}
