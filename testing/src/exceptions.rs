//! Finds the instructions that may raise a floating-point exception other than inexact, in code made of integer code.

use vplan_ir::interpret::Lane;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, CastOp, Function, InstKind, Intrinsic, Op, Scalar, Value, ValueDef};

/// Whether no instruction takes or gives a float.
pub fn is_integer_code(function: &Function) -> bool {
    let mut insts = function.blocks().flat_map(|block| function.body(block));
    insts.all(|(value, inst)| inst.operands.iter().chain([&value]).all(|&it| !function.ty(it).element().is_float()))
}

/// Whether an instruction that has given these lanes may have raised one. A poison lane stands for any bits.
pub(crate) fn may_raise(function: &Function, target: &Target, value: Value, lanes: &[Lane]) -> bool {
    let Some(inst) = function.inst(value) else { return false };
    let ty = function.ty(value);
    let is_finite = |lane: &Lane| lane.is_some_and(|bits| ty.element().float_value(bits).is_finite());
    match inst.op() {
        // A back end also divides the lanes that pad a fixed register.
        Some(Op::Binary(BinaryOp::FDiv)) => {
            !lanes.iter().all(is_finite) || (ty.is_vector() && !ty.is_scalable() && !ty.bits().is_multiple_of(128))
        }
        Some(Op::Cast(CastOp::FpToSi)) => lanes.contains(&None),
        // Its expansion overflows on purpose.
        Some(Op::Cast(CastOp::FpToUi)) => true,
        Some(Op::Binary(BinaryOp::Shl) | Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr)) => {
            let converts = target.shifts_through_floats && ty.is_vector() && ty.element() == Scalar::I32;
            converts && !is_harmless_amount(function, inst.operands[inst.operands.len() - 1])
        }
        _ => false,
    }
}

/// Whether it is a constant, the same in all lanes, or masked to less than 31.
fn is_harmless_amount(function: &Function, amount: Value) -> bool {
    match function.def(amount) {
        ValueDef::Inst(inst) => match &inst.kind {
            InstKind::Shuffle(picks) => picks.iter().all(|pick| *pick == picks[0]),
            InstKind::Op(Op::Binary(BinaryOp::And)) => {
                function.constant_bits(inst.operands[1]).is_some_and(|mask| mask < 31)
            }
            _ => false,
        },
        def => matches!(def, ValueDef::Constant(_)),
    }
}
