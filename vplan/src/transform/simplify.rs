//! Rewrites single recipes into simpler ones, and into the forms that other transforms look for.
//!
//! ```text
//! %c = widen icmp slt %a, %b
//! %m = widen-select %c, %a, %b   =>   %m = widen-call smin %a, %b
//! ```

use vplan_ir::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, Values};

use crate::{Builder, Plan, RecipeId};

/// Cleans any plan. What it leaves unused is for [`remove_dead`](super::remove_dead).
pub fn simplify(plan: &mut Plan) {
    for id in plan.recipes_in(None) {
        if let &[result] = plan[id].results()
            && let Some(simpler) = simpler(plan, id, result)
            // Users that want lanes keep them.
            && (plan.ty(simpler) == plan.ty(result) || plan.users(result).iter().all(|&user| takes_uniform(&plan[user])))
        {
            plan.replace_uses(result, simpler);
        }
    }
}

fn takes_uniform(user: &Recipe) -> bool {
    matches!(user, Recipe::Widen { .. } | Recipe::WidenSelect { .. } | Recipe::WidenCall { .. } | Recipe::Blend { .. })
}

fn simpler(plan: &mut Plan, id: RecipeId, result: ValueId) -> Option<ValueId> {
    match plan[id] {
        Recipe::DerivedIv { start, index, .. } if plan.constant_bits(index) == Some(0) => {
            return (plan.element(start) == plan.element(result)).then_some(start);
        }
        Recipe::Instruction { opcode: Opcode::ExtractLast, ref operands, .. } if plan.is_uniform(operands[0]) => {
            return Some(operands[0]);
        }
        Recipe::Instruction { opcode: Opcode::LogicalAnd, ref operands, .. } if is_all_on(plan, operands[0]) => {
            return Some(operands[1]);
        }
        Recipe::WidenPhi { ref incoming, .. } if incoming.iter().all(|&value| value == incoming[0]) => {
            return (plan.ty(incoming[0]) == plan.ty(result)).then_some(incoming[0]);
        }
        _ => {}
    }
    let (op, flags, operands) =
        plan[id].as_op().map(|(op, flags, operands)| (op, flags, Values::from_slice(operands)))?;
    let operands = operands.as_slice();
    let element = plan.element(result);
    if let Some(folded) = plan.folded(op, flags, operands, element) {
        return Some(folded);
    }
    let builder = &mut plan.before(id);
    match (op, operands) {
        (Op::Select, &[condition, if_true, if_false]) => select(builder, flags, condition, if_true, if_false),
        (Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)), &[number, zero])
            if let Some((Op::Cast(CastOp::ZExt), _, &[mask])) = builder.plan.op_of(number)
                && builder.plan.element(mask) == Scalar::BOOL
                && builder.plan.constant_bits(zero) == Some(0) =>
        {
            Some(if predicate == IntPredicate::Eq { builder.not(mask) } else { mask })
        }
        (Op::Binary(BinaryOp::Or), &[left, right]) if element == Scalar::BOOL => either(builder.plan, left, right),
        (Op::Cast(cast @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)), &[source]) => match builder
            .plan
            .op_of(source)?
        {
            (Op::Cast(CastOp::SExt), ..) if cast == CastOp::ZExt => None,
            (Op::Cast(CastOp::ZExt | CastOp::SExt), ..) => Some(builder.resize(source, element, cast == CastOp::SExt)),
            _ => None,
        },
        _ => None,
    }
}

fn is_all_on(plan: &Plan, mask: ValueId) -> bool {
    match plan.recipe_of(mask) {
        Some(Recipe::Blend { default, values, .. }) => values.is_empty() && is_all_on(plan, *default),
        _ => plan.constant_bits(mask) == Some(1),
    }
}

fn inverse_of(plan: &Plan, mask: ValueId) -> Option<ValueId> {
    if let (Opcode::Not, &[inner]) = plan.recipe_of(mask)?.as_instruction()? { Some(inner) } else { None }
}

/// Two masks that split another between them are that one.
fn either(plan: &mut Plan, left: ValueId, right: ValueId) -> Option<ValueId> {
    let are_opposite = |a: ValueId, b: ValueId| inverse_of(plan, a) == Some(b) || inverse_of(plan, b) == Some(a);
    if are_opposite(left, right) {
        return Some(plan.constant(Scalar::BOOL, 1));
    }
    match (plan.recipe_of(left)?.as_instruction()?, plan.recipe_of(right)?.as_instruction()?) {
        ((Opcode::LogicalAnd, &[within, a]), (Opcode::LogicalAnd, &[same, b])) => {
            (within == same && are_opposite(a, b)).then_some(within)
        }
        _ => None,
    }
}

fn select(builder: &mut Builder<'_>, flags: Flags, condition: ValueId, yes: ValueId, no: ValueId) -> Option<ValueId> {
    let plan = &*builder.plan;
    if let Some(inner) = inverse_of(plan, condition) {
        return select(builder, flags, inner, no, yes)
            .or_else(|| Some(builder.op_with(Op::Select, flags, &[inner, no, yes])));
    }
    if plan.element(yes) == Scalar::BOOL {
        let is_carried = matches!(plan.recipe_of(condition), Some(Recipe::WidenPhi { .. }));
        return match (plan.constant_bits(yes), plan.constant_bits(no)) {
            (Some(1), Some(0)) => Some(condition),
            (Some(0), Some(1)) => Some(builder.not(condition)),
            // A logical and or or with a carried flag is a reduction, once the other side cannot be poison.
            (Some(1), None) | (None, Some(0)) if is_carried => {
                let (op, other) =
                    if plan.constant_bits(yes).is_some() { (BinaryOp::Or, no) } else { (BinaryOp::And, yes) };
                let other = builder.op(Op::Freeze, &[other]);
                Some(builder.op(op, &[condition, other]))
            }
            _ => None,
        };
    }
    let (compare, compare_flags, &[left, right]) = plan.op_of(condition)? else { return None };
    let takes_left = [(left, right), (right, left)].iter().position(|&pair| pair == (yes, no))? == 0;
    let flags = flags | (compare_flags & Flags::NNAN);
    let (least, most, is_less) = match compare {
        Op::ICmp(IntPredicate::Eq | IntPredicate::Ne) => return None,
        Op::ICmp(predicate) if plan.element(yes).is_int() => {
            use IntPredicate::*;
            let (least, most) = if predicate.is_signed() {
                (Intrinsic::SMin, Intrinsic::SMax)
            } else {
                (Intrinsic::UMin, Intrinsic::UMax)
            };
            (least, most, matches!(predicate, Slt | Sle | Ult | Ule))
        }
        Op::FCmp(predicate) if compare_flags.contains(Flags::NNAN) && flags.contains(Flags::NSZ) => {
            use FloatPredicate::*;
            let is_less = matches!(predicate, Olt | Ole | Ult | Ule);
            (is_less || matches!(predicate, Ogt | Oge | Ugt | Uge)).then_some((
                Intrinsic::MinNum,
                Intrinsic::MaxNum,
                is_less,
            ))?
        }
        _ => return None,
    };
    let flags = if plan.element(yes).is_float() { flags & (Flags::NNAN | Flags::NSZ) } else { Flags::empty() };
    Some(builder.op_with(if is_less == takes_left { least } else { most }, flags, &[left, right]))
}
