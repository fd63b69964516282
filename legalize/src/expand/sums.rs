//! Spells out a [`GroupSum`] as plain vector operations.

use vplan_ir::{BinaryOp, Builder, GroupSum, IntPredicate, Op, Scalar, Value};

pub(super) fn group_sum(ir: &mut Builder<'_>, sum: GroupSum, left: Value, right: Value) -> Value {
    let wide = Scalar::Int(sum.result_bits());
    let terms = match sum.signed_operands() {
        Some([is_left_signed, is_right_signed]) => {
            let factors = [ir.resize(left, wide, is_left_signed), ir.resize(right, wide, is_right_signed)];
            ir.op(BinaryOp::Mul, &factors)
        }
        None => {
            let distances = distances(ir, left, right);
            ir.resize(distances, wide, false)
        }
    };
    let groups = ir.ty(terms).lanes() / sum.group();
    let members =
        |ir: &mut Builder<'_>, member: u32| ir.permute(terms, (0..groups).map(|at| at * sum.group() + member));
    let first = members(ir, 0);
    (1..sum.group()).fold(first, |total, member| {
        let next = members(ir, member);
        ir.op(BinaryOp::Add, &[total, next])
    })
}

fn distances(ir: &mut Builder<'_>, left: Value, right: Value) -> Value {
    let is_above = ir.op(IntPredicate::Ugt, &[left, right]);
    let high = ir.op(Op::Select, &[is_above, left, right]);
    let low = ir.op(Op::Select, &[is_above, right, left]);
    ir.op(BinaryOp::Sub, &[high, low])
}
