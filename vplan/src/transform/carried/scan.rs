//! An integer reduction whose running value the loop reads.

use vplan_ir::{BinaryOp, Flags, Op, ReduceOp};
use vplan_recipes::Opcode;

use super::{Cycle, reduction};
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let ty = plan.ty(cycle.phi);
    let Some((op, _)) = reduction::recognize(plan, cycle).filter(|_| ty.element.is_int()) else { return false };
    let term = reduction::term(plan, cycle, op);
    let undo = match op {
        ReduceOp::Add => Some(BinaryOp::Sub),
        ReduceOp::Xor => Some(BinaryOp::Xor),
        _ => None,
    };
    cycle.carry_scalar(plan, |builder, state| {
        // Taking a term out again is cheaper than moving lanes, but would not take its poison out.
        let term = if undo.is_some() { builder.op(Op::Freeze, &[term]) } else { term };
        let after = builder.instruction(Opcode::Scan(op), Flags::empty(), &[state, term], ty);
        match undo {
            Some(undo) => [builder.op(undo, &[after, term]), after],
            None => [builder.instruction(Opcode::Splice, Flags::empty(), &[state, after], ty), after],
        }
    });
    true
}
