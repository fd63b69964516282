//! A float sum or product whose order must stay. Its terms are computed as vectors, and taken in lane by lane.

use vplan_ir::{BinaryOp, Flags, Intrinsic, Op};
use vplan_recipes::{Recipe, ValueType};

use super::{Cycle, reduction};
use crate::{Builder, Place, Plan};

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    // With two terms in an iteration, the lanes of two vectors would have to alternate.
    let Some((&first, others)) = cycle.steps.split_first().filter(|_| cycle.is_closed(plan)) else { return false };
    let Some((op, flags)) = reduction::step(plan, cycle, first).filter(|(op, _)| op.rounds()) else { return false };
    let step = plan[first].clone();
    let Some(choices) = others.iter().map(|&id| cycle.choice(plan, id)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    if !choices.iter().flat_map(|choice| choice.options()).all(|option| cycle.values.contains(&option)) {
        return false;
    }

    let condition = (!choices.is_empty()).then(|| {
        let choosing = Cycle { steps: others.to_vec(), values: cycle.values.clone(), ..*cycle };
        choosing.is_replaced(plan, &choices)
    });
    let uniform = ValueType::uniform(plan.element(cycle.phi));
    let mut builder = Builder { place: Place::End(cycle.stage.header), ..cycle.builder(plan) };
    let vector = match step.as_op() {
        Some((Op::Binary(BinaryOp::FSub), _, &[_, term])) => builder.op(Op::FNeg, &[term]),
        Some((Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma), _, &[left, right, _])) => {
            builder.op_with(BinaryOp::FMul, flags.without_poison(), &[left, right])
        }
        _ => step.operands().into_iter().find(|&operand| operand != cycle.phi).expect("a step reads the phi just once"),
    };
    // A reduction counts its lanes by its operands, so one of them has to vary.
    let vector = builder.spread(vector, cycle.stage.width);
    let (chain, flags) = (builder.plan.fresh(uniform), flags.without_poison() - Flags::NSZ);
    let next = builder.define(uniform, |result| Recipe::Reduction { op, flags, chain, vector, condition, result });
    plan.before(cycle.id).push(Recipe::ReductionPhi { op, start: cycle.start, next, result: chain });
    cycle.finish(plan, |_| next);
    cycle.remove(plan);
    true
}
