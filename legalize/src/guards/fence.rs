//! Hides from the back end where a value comes from. A [fence](InstKind::Fence) stays until the end, and costs no instruction.

use vplan_ir::{Builder, CastOp, Inst, InstKind, IntPredicate, Op, Scalar, Type, Value};

use crate::expand::with_constant;

/// Whether a vector can go through a fence, which takes only floats.
pub(super) fn can_fence(ty: Type) -> bool {
    ty.bits().is_multiple_of(32)
}

/// The same mask, taken anew from the signs of lanes of type `element` behind a fence.
pub(crate) fn remade_mask(ir: &mut Builder<'_>, mask: Value, element: Scalar) -> Value {
    let signs = ir.cast(CastOp::SExt, mask, element);
    let signs = fenced(ir, signs);
    with_constant(ir, IntPredicate::Slt, signs, 0)
}

/// The same bits from behind a fence. The vector must be one that [can](can_fence) go through.
pub(crate) fn fenced(ir: &mut Builder<'_>, vector: Value) -> Value {
    let ty = ir.ty(vector);
    if ty.element().is_float() && !ty.element().is_half() {
        return ir.push(Inst::new(InstKind::Fence, &[vector]), ty);
    }
    if ty.element() == Scalar::Ptr {
        let words = ir.cast(CastOp::PtrToInt, vector, Scalar::I64);
        let words = fenced(ir, words);
        return ir.cast(CastOp::IntToPtr, words, Scalar::Ptr);
    }
    // A poison lane would spread to its neighbours in a float.
    let frozen = ir.op(Op::Freeze, &[vector]);
    let floats = ir.bitcast(frozen, Type::vector(Scalar::F32, ty.bits() / 32));
    let floats = fenced(ir, floats);
    ir.bitcast(floats, ty)
}
