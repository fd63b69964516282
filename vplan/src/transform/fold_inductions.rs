//! Makes a truncated or scaled induction an induction of its own, which costs one narrow addition for each vector.
//!
//! ```text
//! %i: <i64> = widen-induction %start, 1         %first = mul (trunc %start), 9
//! %n: <i32> = widen-cast trunc %i          =>   %h: <i32> = widen-induction %first, 9
//! %h: <i32> = widen mul %n, 9
//! ```

use vplan_ir::{BinaryOp, CastOp, Flags, Op};
use vplan_recipes::{Recipe, Step, ValueId};

use crate::{Plan, RecipeId, Stage};

/// Makes a truncated or scaled induction an induction of its own.
///
/// The stage must be in [`Form::Widened`](crate::Form::Widened), and have been through `hoist-exits`.
pub fn fold_inductions(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        if let Some([start, step]) = folded(plan, stage, id) {
            let direction = Step::Add;
            let flags = Flags::empty();
            let result = plan[id].results()[0];
            plan.replace(id, Recipe::WidenIntOrFpInduction { direction, flags, start, step, result });
            plan.move_to(id, plan.start_of(stage.header));
        }
    }
}

fn is_scaling(recipe: &Recipe) -> bool {
    matches!(recipe.as_op(), Some((Op::Cast(CastOp::Trunc) | Op::Binary(BinaryOp::Mul | BinaryOp::Shl), ..)))
}

fn folded(plan: &mut Plan, stage: Stage, id: RecipeId) -> Option<[ValueId; 2]> {
    let recipe = plan[id].clone();
    let (op, _, operands) = recipe.as_op()?;
    let result = recipe.results()[0];
    let side = operands.iter().position(|&operand| !stage.is_invariant(plan, operand))?;
    let &Recipe::WidenIntOrFpInduction { direction: Step::Add, start, step, .. } = plan.recipe_of(operands[side])?
    else {
        return None;
    };
    let element = plan.element(result);
    let other = operands.get(side ^ 1).copied();
    // An addition costs as much as an induction, and needs no register.
    let pays = is_scaling(&recipe)
        || plan.users(operands[side]).len() == 1
        || plan.users(result).iter().all(|&user| is_scaling(&plan[user]));
    let fits = match op {
        Op::Cast(CastOp::Trunc) => element.bits() > 1,
        Op::Binary(BinaryOp::Shl) => side == 0,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => true,
        _ => false,
    };
    if !(pays && fits && other.is_none_or(|other| stage.is_invariant(plan, other))) {
        return None;
    }
    let mut builder = plan.at_end(stage.preheader);
    let [start, step] = [start, step].map(|value| builder.resize(value, element, false));
    let Some(other) = other else { return Some([start, step]) };
    let zero = builder.plan.int(element, 0);
    let mut apply =
        |value: ValueId, other: ValueId| builder.op(op, &if side == 0 { [value, other] } else { [other, value] });
    Some([apply(start, other), apply(step, if is_scaling(&recipe) { other } else { zero })])
}
