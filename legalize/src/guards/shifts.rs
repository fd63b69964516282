//! Keeps left shifts from raising a floating-point exception, on a target that [shifts by way of
//! floats](vplan_ir::target::Target::shifts_through_floats).
//!
//! ```text
//! shl %x, %n    =>    %even = shl %x, (%n & 30)
//!                     %even + (%even & -(%n & 1))
//! ```
//!
//! The back end builds the float 2 to the power `n` in each lane, converts it to a signed 32-bit integer and multiplies.
//! That conversion is invalid from 31 on, and a lane that is off may hold any amount.

use vplan_ir::{BinaryOp, Block, Builder, Function, Inst, InstKind, Intrinsic, Op, Scalar, Value, ValueDef};

use crate::expand::with_constant;
use crate::rewrite::Editor;

/// The greatest amount whose power of two is a signed 32-bit integer. It is also the mask of the even amounts.
const GREATEST_AMOUNT: u64 = 30;

/// Keeps the shifts and rotations in `blocks` from raising a floating-point exception, on a target that [shifts by way of
/// floats](vplan_ir::target::Target::shifts_through_floats). Those that `is_kept` names stay as they are.
pub fn guard_shifts(function: &mut Function, blocks: &[Block], is_kept: impl Fn(Value) -> bool) {
    let is_wanted = |function: &Function, value: Value, inst: &Inst| {
        let ty = function.ty(value);
        let converts = match inst.op() {
            Some(Op::Binary(BinaryOp::Shl)) => (9..=32).contains(&ty.element().bits()),
            // A narrower one takes its amount modulo its width, which is enough.
            Some(Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr)) => ty.element() == Scalar::I32,
            _ => false,
        };
        converts && ty.is_vector() && varies(function, inst.operands[inst.operands.len() - 1])
    };
    Editor::in_blocks(function, blocks.to_vec(), &is_kept).rewrite(is_wanted, |ir, inst, _| {
        let amount = ir.op(Op::Freeze, &inst.operands[inst.operands.len() - 1..]);
        Some(match inst.op() {
            Some(Op::Intrinsic(which)) => funnel(ir, which, [inst.operands[0], inst.operands[1]], amount),
            _ => shift_left(ir, inst.operands[0], amount),
        })
    });
}

/// Constants, and one amount for all lanes, have instructions of their own.
fn varies(function: &Function, amount: Value) -> bool {
    match (function.def(amount), function.inst(amount).map(|inst| &inst.kind)) {
        (ValueDef::Constant(_), _) => false,
        (_, Some(InstKind::Shuffle(picks))) => picks.iter().any(|pick| *pick != picks[0]),
        _ => true,
    }
}

/// Reads only those bits of `amount` that a valid one can have.
fn shift_left(ir: &mut Builder<'_>, value: Value, amount: Value) -> Value {
    let ty = ir.ty(value);
    if ty.element().bits() <= 16 {
        let amount = with_constant(ir, BinaryOp::And, amount, 15);
        return ir.op(BinaryOp::Shl, &[value, amount]);
    }
    let even = with_constant(ir, BinaryOp::And, amount, GREATEST_AMOUNT);
    let shifted = ir.op(BinaryOp::Shl, &[value, even]);
    let odd = with_constant(ir, BinaryOp::And, amount, 1);
    let zero = ir.int(ty, 0);
    let is_odd = ir.op(BinaryOp::Sub, &[zero, odd]);
    let again = ir.op(BinaryOp::And, &[shifted, is_odd]);
    ir.op(BinaryOp::Add, &[shifted, again])
}

/// One half moves by the amount. The other moves by 32 less the amount, in two steps since that may be 32.
fn funnel(ir: &mut Builder<'_>, which: Intrinsic, [mut high, mut low]: [Value; 2], amount: Value) -> Value {
    let one = ir.int(ir.ty(amount), 1);
    let rest = ir.not(amount);
    let (left, right) = if which == Intrinsic::FShl {
        low = ir.op(BinaryOp::LShr, &[low, one]);
        (amount, rest)
    } else {
        high = ir.op(BinaryOp::Shl, &[high, one]);
        (rest, amount)
    };
    let high = shift_left(ir, high, left);
    let right = with_constant(ir, BinaryOp::And, right, 31);
    let low = ir.op(BinaryOp::LShr, &[low, right]);
    ir.op(BinaryOp::Or, &[high, low])
}
