//! A float sum or product whose order must stay. Its terms are computed as vectors, and taken in lane by lane.

use vplan_ir::{BinaryOp, Flags, Intrinsic, Op};
use vplan_recipes::{Recipe, ValueType};

use super::{Cycle, reduction};
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    // With two terms in an iteration, the lanes of two vectors would have to alternate.
    let Some((&first, guards)) = cycle.steps.first().zip(cycle.guards(plan)) else { return false };
    let found = reduction::step(plan, cycle, first).filter(|(op, _)| op.rounds() && cycle.is_closed(plan));
    let Some((op, flags)) = found else { return false };

    let step = plan[first].clone();
    let condition = cycle.takes_step(plan, &guards);
    let uniform = ValueType::uniform(plan.element(cycle.phi));
    let mut builder = cycle.at_end(plan);
    let vector = match step.as_op() {
        Some((Op::Binary(BinaryOp::FSub), _, &[_, term])) => builder.op(Op::FNeg, &[term]),
        Some((Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma), _, &[left, right, _])) => {
            builder.op_with(BinaryOp::FMul, flags.without_poison(), &[left, right])
        }
        _ => step.operands().into_iter().find(|&operand| operand != cycle.phi).expect("a step reads the phi just once"),
    };
    // A reduction counts its lanes by its operands, so one of them has to vary.
    let vector = builder.spread(vector, cycle.stage.width);
    let chain = builder.plan.fresh(uniform);
    let flags = flags.without_poison() - Flags::NSZ;
    let next = builder.define(uniform, |result| Recipe::Reduction { op, flags, chain, vector, condition, result });
    plan.before(cycle.id).push(Recipe::ReductionPhi { op, start: cycle.start, next, result: chain });
    plan.hand_on_name_to_accumulator(cycle.phi, next);
    cycle.finish(plan, |_| next);
    cycle.remove(plan);
    true
}
