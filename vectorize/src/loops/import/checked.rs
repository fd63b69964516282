//! Arithmetic that tells whether it overflowed, as plain operations.

use vplan::Builder;
use vplan_ir::{BinaryOp, IntPredicate, Scalar};
use vplan_recipes::ValueId;

/// Whether `op` of the two overflows. A product has at most 32 bits.
pub(super) fn overflows(builder: &mut Builder<'_>, op: BinaryOp, signed: bool, [left, right]: [ValueId; 2]) -> ValueId {
    let element = builder.plan.element(left);
    let wrapped = builder.op(op, &[left, right]);
    match op {
        BinaryOp::Mul => {
            let wide = Scalar::Int(2 * element.bits() as u8);
            let [left, right, wrapped] = [left, right, wrapped].map(|value| builder.resize(value, wide, signed));
            let exact = builder.op(op, &[left, right]);
            builder.op(IntPredicate::Ne, &[exact, wrapped])
        }
        // The result has gone the other way than the sign of the right operand says.
        _ if signed => {
            let zero = builder.plan.int(element, 0);
            let is_negative = builder.op(IntPredicate::Slt, &[right, zero]);
            let has_passed = if op == BinaryOp::Add { IntPredicate::Slt } else { IntPredicate::Sgt };
            let has_passed = builder.op(has_passed, &[wrapped, left]);
            builder.op(BinaryOp::Xor, &[is_negative, has_passed])
        }
        BinaryOp::Add => builder.op(IntPredicate::Ult, &[wrapped, left]),
        _ => builder.op(IntPredicate::Ult, &[left, right]),
    }
}
