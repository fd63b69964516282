//! Brings values and expressions from before the loop into a plan.

use vplan::transform::Stretch;
use vplan::{BlockId, Plan, Symbol};
use vplan_ir::analysis::{Atom, Condition, Expr};
use vplan_ir::{BinaryOp, Constant, Op, Scalar, Value, ValueDef};
use vplan_recipes::{Recipe, ValueId, ValueType, Values};

use crate::loops::scalar::ScalarLoop;

/// A plan's value for one from before the vector code.
pub fn live_in(scalar: &ScalarLoop<'_>, plan: &mut Plan, value: Value) -> ValueId {
    let function = scalar.analyses.function;
    let element = function.ty(value).element();
    match *function.def(value) {
        // It only passes through, to a phi of the exit block.
        _ if function.ty(value).is_vector() => plan.live_in(value, element, None),
        ValueDef::Constant(Constant::Bits(bits)) => plan.constant(element, bits),
        ValueDef::Constant(Constant::Poison) => plan.poison(element),
        _ => {
            let bounds = element.is_int().then(|| scalar.scev.bounds(&Expr::atom(element.bits(), Atom::Value(value))));
            plan.live_in(value, element, bounds)
        }
    }
}

/// A plan's value for an invariant expression. In a skeleton, that may read the number of a span's first iteration.
pub fn expr(scalar: &ScalarLoop<'_>, plan: &mut Plan, expr: &Expr) -> ValueId {
    let element = Scalar::Int(expr.bits() as u8);
    if let Some(bits) = expr.as_constant() {
        return plan.constant(element, bits);
    }
    let first = expr.has_iteration().then(|| plan.symbol(Symbol::First, Scalar::I64));
    let operand = |value: Value| plan.live_in(value, scalar.analyses.function.ty(value).element(), None);
    let operands: Values = expr.values().into_iter().map(operand).chain(first).collect();
    let recipe = |result: ValueId| Recipe::ExpandScev { expr: expr.clone().into(), operands, result };
    plan.at_end(plan.preheader()).define(ValueType::uniform(element), recipe)
}

/// Whether all the conditions hold, computed at the end of `block`; `None` if there are none.
pub fn all_hold(scalar: &ScalarLoop<'_>, plan: &mut Plan, block: BlockId, conditions: &[Condition]) -> Option<ValueId> {
    let mut all: Option<ValueId> = None;
    for Condition { left, predicate, right } in conditions {
        let sides = [left, right].map(|side| expr(scalar, plan, side));
        let mut builder = plan.at_end(block).located(scalar.hints.location);
        let holds = builder.op(*predicate, &sides);
        // A check on an address or a step that is never used may be poison, and may then go either way.
        let holds = builder.op(Op::Freeze, &[holds]);
        all = Some(all.map_or(holds, |all| builder.op(BinaryOp::And, &[all, holds])));
    }
    all
}

/// A stretch with its ends as values of a plan.
pub fn stretch(scalar: &ScalarLoop<'_>, plan: &mut Plan, stretch: &Stretch<Expr>) -> Stretch<ValueId> {
    Stretch { ends: stretch.ends.clone().map(|end| expr(scalar, plan, &end.frozen())), slopes: stretch.slopes }
}
