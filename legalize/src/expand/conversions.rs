//! Conversions, in steps that machines have: between integers of neighbouring widths, and between a float and an integer
//! of at least 32 bits.
//!
//! ```text
//! uitofp <i8> to <f32>    =>    sitofp (zext (zext to <i16>) to <i32>)
//! ```

use vplan_ir::{
    BinaryOp, Builder, CastOp, Gep, GepStep, Inst, InstKind, IntPredicate, Intrinsic, Scalar, Type, Value, low_bits,
};

use super::{int, with_constant};

pub(super) fn cast(ir: &mut Builder<'_>, op: CastOp, value: Value, ty: Type) -> Option<Value> {
    let from = ir.ty(value).element();
    let to = ty.element();
    match op {
        CastOp::SiToFp | CastOp::UiToFp => {
            let wide = int(from.bits().next_power_of_two().max(to.bits()));
            if wide == from {
                return None;
            }
            // A number that is extended with zeros has no sign to lose, and the signed conversion is faster.
            let extended = ir.resize(value, wide, op == CastOp::SiToFp);
            Some(ir.cast(CastOp::SiToFp, extended, to))
        }
        CastOp::FpToSi | CastOp::FpToUi => {
            let wide = ir.cast(CastOp::FpToSi, value, wider_word(to)?);
            Some(ir.cast(CastOp::Trunc, wide, to))
        }
        CastOp::PtrToInt if to != Scalar::I64 => {
            let word = ir.cast(op, value, Scalar::I64);
            Some(ir.cast(CastOp::Trunc, word, to))
        }
        CastOp::IntToPtr if from != Scalar::I64 => {
            let word = ir.cast(CastOp::ZExt, value, Scalar::I64);
            Some(ir.cast(op, word, to))
        }
        CastOp::Trunc | CastOp::ZExt | CastOp::SExt if ty.is_vector() => resize(ir, op, value, to),
        _ => None,
    }
}

/// The integer of 32 or 64 bits that is wider than `narrow`, unless that is one itself.
fn wider_word(narrow: Scalar) -> Option<Scalar> {
    Some(int(narrow.bits().next_power_of_two().max(32))).filter(|&wide| wide != narrow)
}

fn resize(ir: &mut Builder<'_>, op: CastOp, vector: Value, to: Scalar) -> Option<Value> {
    let from = ir.ty(vector).element();
    if to == Scalar::BOOL && from.is_regular() {
        let bit = with_constant(ir, BinaryOp::And, vector, 1);
        return Some(with_constant(ir, IntPredicate::Ne, bit, 0));
    }
    if from == Scalar::BOOL && op == CastOp::ZExt && to.is_regular() {
        let signs = ir.cast(CastOp::SExt, vector, to);
        return Some(with_constant(ir, BinaryOp::And, signs, 1));
    }
    let next = int(if op == CastOp::Trunc { from.bits() / 2 } else { from.bits() * 2 });
    if !from.is_regular() || !to.is_regular() || next == to {
        return None;
    }
    let halfway = ir.cast(op, vector, next);
    Some(ir.cast(op, halfway, to))
}

/// The intrinsics whose result has a type of its own.
pub(super) fn intrinsic(ir: &mut Builder<'_>, intrinsic: Intrinsic, operands: &[Value], ty: Type) -> Option<Value> {
    match intrinsic {
        Intrinsic::SCmp => Some(three_way(ir, IntPredicate::Sgt, operands, ty.element())),
        Intrinsic::UCmp => Some(three_way(ir, IntPredicate::Ugt, operands, ty.element())),
        _ => saturate(ir, intrinsic, operands[0], ty),
    }
}

fn three_way(ir: &mut Builder<'_>, greater: IntPredicate, operands: &[Value], to: Scalar) -> Value {
    let minus_ones = [greater.swapped(), greater].map(|predicate| {
        let holds = ir.op(predicate, operands);
        ir.cast(CastOp::SExt, holds, to)
    });
    ir.op(BinaryOp::Sub, &minus_ones)
}

/// A saturating conversion to a whole word, clamped to the narrower type.
fn saturate(ir: &mut Builder<'_>, intrinsic: Intrinsic, float: Value, ty: Type) -> Option<Value> {
    let to = ty.element();
    let word = ir.push(Inst::new(InstKind::Op(intrinsic.into()), &[float]), ty.with_element(wider_word(to)?));
    let clamped = if intrinsic == Intrinsic::FpToUiSat {
        with_constant(ir, Intrinsic::UMin, word, low_bits(to.bits()))
    } else {
        let greatest = low_bits(to.bits() - 1);
        let capped = with_constant(ir, Intrinsic::SMin, word, greatest);
        with_constant(ir, Intrinsic::SMax, capped, !greatest)
    };
    Some(ir.cast(CastOp::Trunc, clamped, to))
}

/// A vector of addresses, by arithmetic on integers.
pub(super) fn addresses(ir: &mut Builder<'_>, gep: &Gep, operands: &[Value], ty: Type) -> Value {
    let spread =
        |ir: &mut Builder<'_>, word: Value| if ir.ty(word).is_vector() { word } else { ir.splat(word, ty.lanes()) };
    let base = ir.cast(CastOp::PtrToInt, operands[0], Scalar::I64);
    let mut sum = spread(ir, base);
    for (&step, &index) in gep.steps.iter().zip(&operands[1..]) {
        let offset = match step {
            GepStep::Field(bytes) => ir.function.splat_bits(Scalar::I64, bytes),
            GepStep::Scaled(scale) => scaled(ir, index, scale),
        };
        let offset = spread(ir, offset);
        sum = ir.op(BinaryOp::Add, &[sum, offset]);
    }
    ir.cast(CastOp::IntToPtr, sum, Scalar::Ptr)
}

fn scaled(ir: &mut Builder<'_>, index: Value, scale: u64) -> Value {
    let index = ir.resize(index, Scalar::I64, true);
    match scale {
        1 => index,
        _ if scale.is_power_of_two() => with_constant(ir, BinaryOp::Shl, index, scale.ilog2().into()),
        _ => with_constant(ir, BinaryOp::Mul, index, scale),
    }
}
