//! Decides what runs lane by lane: the accesses that the target cannot do as vectors or does slowly, the calls with
//! no vector form, and the arithmetic that only feeds those.
//!
//! ```text
//! %code = widen-load %p                %code = load %p
//! %at = widen-gep %table, %code   =>   %at = gep %table, %code
//! %x = gather %at                      %x = load %at
//! ```

use vplan_ir::target::{Cycles, Target};
use vplan_ir::{BinaryOp, CastOp, Effects, Flags, Op, Scalar};
use vplan_recipes::{Callee, Opcode, Operation, Pattern, Recipe, Step, ValueId, ValueType};

use crate::cost::Pricer;
use crate::{Plan, RecipeId, Stage, Symbol};

/// How much arithmetic is worth repeating for each lane to save taking a vector apart.
const MAX_DEPTH: u32 = 3;

/// An address with more vectors in it is added up as a vector of pointers, which are twice as wide as most indices.
const MAX_UNPACKED: usize = 2;

/// Chooses for a flat stage that has its width and its masks.
pub fn scalarize(plan: &mut Plan, stage: Stage, target: &Target) {
    let body = stage.body(plan);
    for &id in &body {
        match plan[id].clone() {
            Recipe::WidenLoad { pattern: Pattern::Shared(_), .. } => {}
            Recipe::WidenLoad { .. } | Recipe::WidenStore { .. } if stage.is_scalable => {
                gather_if_better(plan, target, id)
            }
            Recipe::WidenLoad { memory, pattern: Pattern::Consecutive, address, mask: Some(mask), result }
                if stage.is_flat() && is_better_paged(plan, target, id, mask) =>
            {
                plan.replace(
                    id,
                    Recipe::WidenLoad { memory, pattern: Pattern::Paged, address, mask: Some(mask), result },
                );
            }
            Recipe::WidenLoad { .. } | Recipe::WidenStore { .. } => {
                let pricer = Pricer::new(plan, target);
                if pricer.access_by_lanes(id).weight() < pricer.widened_access(id).weight() {
                    unpack(plan, id);
                    replicate(plan, id);
                }
            }
            Recipe::Replicate {
                operation: Operation::Opaque(function),
                flags,
                operands,
                mask,
                result: Some(result),
            } if !plan.is_uniform(result)
                && function.variant_for(stage.width.vf).is_some()
                && (mask.is_none() || !function.effects.contains(Effects::NEEDS_GUARD)) =>
            {
                plan.replace(id, Recipe::WidenCall { callee: Callee::Library(function), flags, operands, result });
            }
            // Every lane that is on would get the same result.
            Recipe::Replicate { operation, flags, operands, mask: Some(mask), result }
                if !plan.is_uniform(mask) && operands.iter().all(|&operand| plan.is_uniform(operand)) =>
            {
                let mut builder = plan.before(id);
                let mask = Some(builder.across_lanes(Opcode::AnyLane, &[mask]));
                let once = result.map(|result| builder.plan.fresh(ValueType::uniform(builder.plan.element(result))));
                builder.push(Recipe::Replicate { operation, flags, operands, mask, result: once });
                if let Some((result, once)) = result.zip(once) {
                    let spread = builder.spread(once, stage.width);
                    plan.replace_uses(result, spread);
                }
                plan.remove(id);
            }
            Recipe::Replicate { operation: Operation::Store(_), ref operands, .. }
                if plan.is_uniform(operands[0]) && !plan.is_uniform(operands[1]) && stage.width.lanes() > 1 =>
            {
                store_last_lane(plan, id);
            }
            _ => {}
        }
    }
    for id in body.into_iter().rev() {
        if plan.has_recipe(id)
            && let &[result] = plan[id].results()
            && !plan.is_uniform(result)
            && !matches!(plan[id], Recipe::Serial { .. })
            && plan
                .users(result)
                .iter()
                .all(|&user| matches!(plan[user], Recipe::Replicate { .. } | Recipe::Serial { .. }))
            && !plan.users(result).is_empty()
            && is_better_by_lanes(plan, id, result)
        {
            replicate(plan, id);
            count_by_lanes(plan, stage, id);
        }
    }
}

/// Of the lanes that store to one place, one after the other, only the last leaves a trace.
fn store_last_lane(plan: &mut Plan, id: RecipeId) {
    let Recipe::Replicate { operation, flags, mut operands, mask, result } = plan[id].clone() else { return };
    let varying_mask = mask.filter(|&mask| !plan.is_uniform(mask));
    let mut builder = plan.before(id);
    let Some(lanes) = varying_mask else {
        operands[1] = builder.across_lanes(Opcode::ExtractLast, &[operands[1]]);
        return plan.replace(id, Recipe::Replicate { operation, flags, operands, mask, result });
    };
    // There has to be a lane to take, even in a round that stores nothing.
    let any = builder.across_lanes(Opcode::AnyLane, &[lanes]);
    let none = builder.not(any);
    let some = builder.op(BinaryOp::Or, &[lanes, none]);
    operands[1] = builder.across_lanes(Opcode::ExtractLastActive, &[operands[1], some]);
    plan.replace(id, Recipe::Replicate { operation, flags, operands, mask: Some(any), result });
}

fn is_better_paged(plan: &Plan, target: &Target, load: RecipeId, mask: ValueId) -> bool {
    let pricer = Pricer::new(plan, target);
    plan[load].memory().zip(plan.width_of(load)).is_some_and(|(memory, width)| {
        (pricer.paged(memory, mask, width.vf) * width.uf).weight() < pricer.cheapest_access(load).weight()
    })
}

/// A scalable vector cannot be taken apart. What stands in for that is an address for each lane.
fn gather_if_better(plan: &mut Plan, target: &Target, id: RecipeId) {
    let pricer = Pricer::new(plan, target);
    let own = pricer.widened_access(id).weight();
    let (Recipe::WidenLoad { pattern, address, .. } | Recipe::WidenStore { pattern, address, .. }) = plan[id] else {
        return;
    };
    // The addresses of a packed access would take a scan, too.
    let stays = match pattern {
        Pattern::Consecutive => true,
        Pattern::Packed => own != Cycles::IMPOSSIBLE,
        _ => own <= pricer.access_as(id, Pattern::Scattered).weight(),
    };
    if stays {
        return;
    }
    unpack(plan, id);
    if pattern == Pattern::Packed && plan[id].operands()[0] == address {
        return;
    }
    plan.edit(id, |recipe| {
        if let Recipe::WidenLoad { pattern, .. } | Recipe::WidenStore { pattern, .. } = recipe {
            *pattern = Pattern::Scattered;
        }
    });
}

/// Gives each lane of a packed access its own address.
fn unpack(plan: &mut Plan, id: RecipeId) {
    if let Recipe::WidenLoad { pattern: Pattern::Packed, address, mask: Some(mask), .. }
    | Recipe::WidenStore { pattern: Pattern::Packed, address, mask: Some(mask), .. } = plan[id]
        && let Some(&Recipe::VectorPointer { base, stride, .. }) = plan.recipe_of(address)
        && let Some((width, scale)) = plan.width_of(id).zip(plan.constant_bits(stride))
    {
        let mut builder = plan.before(id);
        let mask = builder.spread(mask, width);
        let one = builder.plan.int(Scalar::I32, 1);
        let ranks = builder.rank(mask, one);
        let own = builder.gep(base, ranks, scale);
        plan.replace_uses_if(address, own, |_, user| user == id);
    }
}

/// Whether a recipe whose users all want lanes should take its operands apart, and not its result.
fn is_better_by_lanes(plan: &Plan, id: RecipeId, result: ValueId) -> bool {
    match plan[id] {
        Recipe::WidenGep { .. } => vectors_in_address(plan, result) <= MAX_UNPACKED,
        Recipe::WidenCast { op: CastOp::ZExt | CastOp::SExt, .. } => true,
        _ => is_cheap_by_lanes(plan, result, 0),
    }
}

/// How many vectors have to be taken apart to compute an address in each lane.
fn vectors_in_address(plan: &Plan, address: ValueId) -> usize {
    let parts = |value: ValueId| match plan.recipe_of(value) {
        Some(&Recipe::WidenGep { base, index, .. }) => (index, Some(base)),
        _ => (value, None),
    };
    let terms = std::iter::successors(Some(parts(address)), |&(_, base)| base.map(parts));
    terms.filter(|&(term, _)| !is_cheap_by_lanes(plan, term, 0)).count()
}

/// Whether the lanes of a value can be had as scalars without taking a vector apart.
fn is_cheap_by_lanes(plan: &Plan, value: ValueId, depth: u32) -> bool {
    let Some(recipe) = plan.recipe_of(value).filter(|_| !plan.is_uniform(value)) else { return true };
    match (recipe, recipe.as_op()) {
        (Recipe::Replicate { .. } | Recipe::VectorPointer { .. } | Recipe::WidenPointerInduction { .. }, _) => true,
        (Recipe::WidenIntOrFpInduction { direction: Step::Add, .. }, _) => plan.element(value).is_int(),
        (Recipe::WidenLoad { memory, pattern: Pattern::Consecutive | Pattern::Reverse, mask: None, .. }, _) => {
            !memory.is_vector_aligned && (depth == 0 || plan.users(value).len() == 1)
        }
        (_, Some((op, _, operands))) => {
            use BinaryOp::*;
            let cost = match op {
                Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => 1,
                // A back end knows the low bits of a counter in each lane, and folds much of this away.
                Op::Binary(Add | And | Shl | LShr | AShr) if follows_counter(plan, value) => 1,
                Op::Binary(Add | Sub | And | Or | Xor | Shl | LShr | AShr | Mul) => 2,
                _ => return false,
            };
            depth + cost <= MAX_DEPTH && operands.iter().all(|&operand| is_cheap_by_lanes(plan, operand, depth + cost))
        }
        _ => false,
    }
}

/// Whether a value comes from an induction by a few operations with constants.
fn follows_counter(plan: &Plan, value: ValueId) -> bool {
    let source = |&value: &ValueId| match plan.op_of(value)? {
        (Op::Cast(_), _, &[from]) => Some(from),
        (Op::Binary(_), _, &[from, constant]) => plan.constant_bits(constant).map(|_| from),
        _ => None,
    };
    let mut sources = std::iter::successors(Some(value), source).take(MAX_DEPTH as usize + 1);
    sources.any(|value| matches!(plan.recipe_of(value), Some(Recipe::WidenIntOrFpInduction { .. })))
}

/// Makes a widened recipe run once for each lane, if it has such a form.
pub(super) fn replicate(plan: &mut Plan, id: RecipeId) {
    let recipe = &plan[id];
    let (operation, flags) = match (recipe, recipe.as_op()) {
        (Recipe::WidenLoad { memory, .. }, _) => (Operation::Load(memory.clone()), Flags::empty()),
        (Recipe::WidenStore { memory, .. }, _) => (Operation::Store(memory.clone()), Flags::empty()),
        (&Recipe::WidenGep { scale, flags, .. }, _) => (Operation::Gep(scale), flags),
        (_, Some((op, flags, _))) => (Operation::Op(op), flags),
        _ => return,
    };
    let mut operands = recipe.operands();
    let mask = recipe.mask();
    let result = recipe.results().first().copied();
    operands.truncate(operands.len() - usize::from(mask.is_some()));
    plan.replace(id, Recipe::Replicate { operation, flags, operands, mask, result });
}

/// Computes an integer induction's lanes from the iteration number, as scalars.
pub(super) fn count_by_lanes(plan: &mut Plan, stage: Stage, id: RecipeId) {
    let Recipe::WidenIntOrFpInduction { direction, flags, start, step, result } = plan[id] else { return };
    let first = Stage::iteration(plan, Symbol::First);
    let ty = plan.ty(start);
    plan.move_to(id, plan.after(id));
    let mut builder = plan.before(id);
    let index = builder.op(BinaryOp::Sub, &[stage.index, first]);
    let base = builder.define(ty, |result| Recipe::DerivedIv { direction, flags, start, step, index, result });
    plan.replace(id, Recipe::ScalarIvSteps { base, step, result });
}
