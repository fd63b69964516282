//! Promotes operations on `f16` and `bf16` to `f32`, and expands the conversions into plain arithmetic.
//!
//! ```text
//! fadd <f16> %a, %b    =>    fptrunc (fadd (fpext %a), (fpext %b))
//! ```
//!
//! Rounding twice does no harm there, since `f32` has more than twice the digits of either type. No step of a conversion
//! takes or gives a subnormal number that matters, so a mode that flushes those to zero changes no result.

use itertools::Itertools;
use vplan_ir::target::{Feature, HalfSupport, Processor};
use vplan_ir::{
    BinaryOp, Builder, CastOp, Constant, FloatFormat, FloatPredicate, Function, Inst, InstKind, Intrinsic, Op, Scalar,
    Type, Value, ValueDef,
};

use super::{floats, int, with_constant};

/// The 16-bit float that an instruction computes with, if there is one.
pub(super) fn half_of(function: &Function, inst: &Inst, ty: Type) -> Option<Scalar> {
    match inst.kind {
        InstKind::Op(Op::Select | Op::Freeze | Op::Cast(CastOp::Bitcast)) => None,
        InstKind::Op(_) | InstKind::Reduce(_) => {
            [function.ty(inst.operands[0]).element(), ty.element()].into_iter().find(|element| element.is_half())
        }
        _ => None,
    }
}

/// Whether LLVM compiles an instruction well, and to the results of its scalar form. Scalars are left to it, since that
/// is what the rest of the program does.
pub(crate) fn suits_llvm(processor: &Processor, function: &Function, inst: &Inst, ty: Type) -> bool {
    let Some(half) = half_of(function, inst, ty) else { return true };
    let support = processor.half_support(half);
    // The first operand of a reduction may be its scalar start.
    let from = function.ty(inst.operands[inst.operands.len() - 1]);
    if !from.is_vector() || support == HalfSupport::Arithmetic {
        return true;
    }
    let converts = support == HalfSupport::Conversions;
    match inst.op() {
        Some(Op::Cast(CastOp::FpExt)) => converts && half == Scalar::F16 && ty.element() == Scalar::F32,
        Some(Op::Cast(CastOp::FpTrunc)) => converts && (from.element() == Scalar::F32 || processor.has(Feature::Neon)),
        // On x86 such an integer is rounded twice, in scalars and in vectors alike. On AArch64 only vectors do that.
        Some(Op::Cast(CastOp::SiToFp | CastOp::UiToFp)) => {
            carrier(from.element(), half) != Some(Scalar::F32) && !processor.may_have(Feature::Neon)
        }
        _ => false,
    }
}

/// An operation that [computes with](half_of) a 16-bit float.
pub(super) fn operation(ir: &mut Builder<'_>, op: Op, inst: &Inst, ty: Type) -> Option<Value> {
    let operands = inst.operands.as_slice();
    let first = operands[0];
    let from = ir.ty(first).element();
    let to = ty.element();
    Some(match op {
        Op::Cast(CastOp::FpExt) if to == Scalar::F32 => extend_to_f32(ir, first),
        Op::Cast(CastOp::FpTrunc) if (from, to) == (Scalar::F32, Scalar::BF16) => round_upper_half(ir, first),
        Op::Cast(CastOp::FpTrunc) => round(ir, first, to),
        Op::Cast(CastOp::SiToFp | CastOp::UiToFp) => {
            let float = ir.push(inst.clone(), ty.with_element(carrier(from, to)?));
            ir.cast(CastOp::FpTrunc, float, to)
        }
        Op::FNeg => on_bits(ir, BinaryOp::Xor, first, format(to).sign_bit()),
        Op::Intrinsic(Intrinsic::FAbs) => on_bits(ir, BinaryOp::And, first, !format(to).sign_bit()),
        Op::Intrinsic(Intrinsic::CopySign | Intrinsic::FMulAdd) => floats::operation(ir, op, operands, ty)?,
        // No wider type is enough for `bf16`. LLVM's releases differ in the one that they use, so lanes are left to it.
        Op::Intrinsic(Intrinsic::Fma) if ty.is_vector() || to == Scalar::BF16 => return None,
        Op::Intrinsic(Intrinsic::Fma) => promoted(ir, inst, ty, Scalar::F64),
        _ => promoted(ir, inst, ty, Scalar::F32),
    })
}

fn format(float: Scalar) -> FloatFormat {
    float.float_format().expect("the verifier lets only floats come here")
}

/// The float by way of which an integer is rounded just once. One that `f32` has to round overflows `f16` anyway.
fn carrier(integer: Scalar, half: Scalar) -> Option<Scalar> {
    let holds = |float: &Scalar| half == Scalar::F16 || integer.bits() <= format(*float).fraction_bits + 1;
    [Scalar::F32, Scalar::F64].into_iter().find(holds)
}

/// The same operation on wider floats.
fn promoted(ir: &mut Builder<'_>, inst: &Inst, ty: Type, wide: Scalar) -> Value {
    let mut on_floats = inst.clone();
    on_floats.operands = inst.operands.iter().map(|&operand| extended(ir, operand, wide)).collect();
    if !ty.element().is_half() {
        return ir.push(on_floats, ty);
    }
    let result = ir.push(on_floats, ty.with_element(wide));
    ir.cast(CastOp::FpTrunc, result, ty.element())
}

fn extended(ir: &mut Builder<'_>, value: Value, wide: Scalar) -> Value {
    let ty = ir.ty(value);
    let convert = |bits: u64| wide.float_bits(ty.element().float_value(bits));
    let constant = match ir.function.def(value) {
        ValueDef::Constant(Constant::Bits(bits)) => Constant::Bits(convert(*bits)),
        ValueDef::Constant(Constant::Lanes(lanes)) => {
            Constant::Lanes(lanes.iter().map(|lane| lane.map(convert)).collect_vec().into())
        }
        _ => return ir.cast(CastOp::FpExt, value, wide),
    };
    ir.function.constant(ty.with_element(wide), constant)
}

fn bits_of(ir: &mut Builder<'_>, float: Value) -> Value {
    let word = int(ir.ty(float).element().bits());
    ir.cast(CastOp::Bitcast, float, word)
}

fn on_bits(ir: &mut Builder<'_>, op: BinaryOp, float: Value, constant: u64) -> Value {
    let bits = bits_of(ir, float);
    let changed = with_constant(ir, op, bits, constant);
    ir.bitcast(changed, ir.ty(float))
}

/// The bits of 2 to the power of `exponent`, which is that of a normal number.
fn power_of_two(float: Scalar, exponent: i32) -> u64 {
    ((exponent + format(float).bias()) as u64) << format(float).fraction_bits
}

/// `value` if it beats `other`, and otherwise `other`, also if one is a NaN. That is x86's minimum or maximum.
fn if_beats(ir: &mut Builder<'_>, value: Value, beats: FloatPredicate, other: Value) -> Value {
    let wins = ir.op(beats, &[value, other]);
    ir.op(Op::Select, &[wins, value, other])
}

fn extend_to_f32(ir: &mut Builder<'_>, half: Value) -> Value {
    let narrow = format(ir.ty(half).element());
    let wide = format(Scalar::F32);
    let bits = bits_of(ir, half);
    let word = ir.cast(CastOp::ZExt, bits, Scalar::I32);
    let upper = with_constant(ir, BinaryOp::Shl, word, 16);
    if narrow.exponent_bits == wide.exponent_bits {
        return ir.cast(CastOp::Bitcast, upper, Scalar::F32);
    }

    // With ones in the added bits of the exponent, an infinity or a NaN is one already. Those bits also cover the sign.
    let added_bits = wide.exponent_bits - narrow.exponent_bits;
    let aligned = with_constant(ir, BinaryOp::LShr, upper, added_bits.into());
    let added_ones = wide.infinity() & !(wide.infinity() >> added_bits);
    let raised = with_constant(ir, BinaryOp::Or, aligned, added_ones);
    let raised = ir.cast(CastOp::Bitcast, raised, Scalar::F32);
    let normal = with_constant(ir, BinaryOp::FMul, raised, power_of_two(Scalar::F32, narrow.bias() - wide.bias()));

    // A subnormal `x` has come out as `(x + least) / 2`, where `least` is the least normal number. Undoing that lowers
    // just those that are below `least`.
    let doubled = ir.op(BinaryOp::FAdd, &[normal, normal]);
    let subnormal = with_constant(ir, BinaryOp::FSub, doubled, power_of_two(Scalar::F32, 1 - narrow.bias()));
    let magnitude = if_beats(ir, subnormal, FloatPredicate::Olt, normal);

    let magnitude = bits_of(ir, magnitude);
    let sign = with_constant(ir, BinaryOp::And, upper, wide.sign_bit());
    let signed = ir.op(BinaryOp::Or, &[magnitude, sign]);
    ir.cast(CastOp::Bitcast, signed, Scalar::F32)
}

/// From `f32` to `bf16`, which is its upper half.
fn round_upper_half(ir: &mut Builder<'_>, float: Value) -> Value {
    let bits = bits_of(ir, float);
    // Just under half of the last place is added, or just half if the last bit is set, so that a tie goes to even.
    let upper = with_constant(ir, BinaryOp::LShr, bits, 16);
    let last_bit = with_constant(ir, BinaryOp::And, upper, 1);
    let nearly = with_constant(ir, BinaryOp::Add, bits, 0x7fff);
    let rounded = ir.op(BinaryOp::Add, &[nearly, last_bit]);

    // A NaN might carry into the sign, or lose all of its payload.
    let is_nan = ir.op(FloatPredicate::Uno, &[float, float]);
    let quiet = with_constant(ir, BinaryOp::Or, bits, format(Scalar::F32).quiet_bit());
    let chosen = ir.op(Op::Select, &[is_nan, quiet, rounded]);
    let lowered = with_constant(ir, BinaryOp::LShr, chosen, 16);
    let narrow = ir.cast(CastOp::Trunc, lowered, Scalar::I16);
    ir.cast(CastOp::Bitcast, narrow, Scalar::BF16)
}

/// From a float with a wider exponent. An addition does the rounding: the number is added to a *magic* one, whose last
/// place is that of the result. The lowest bits of the sum then count such places.
fn round(ir: &mut Builder<'_>, float: Value, half: Scalar) -> Value {
    let ty = ir.ty(float);
    let wide = format(ty.element());
    let narrow = format(half);
    let dropped = wide.fraction_bits - narrow.fraction_bits;

    // The upper limit comes out as infinity. A NaN stays, and goes through the addition, which makes it quiet.
    let overflow = ir.function.splat_bits(ty, power_of_two(ty.element(), narrow.bias() + 1));
    let magnitude = ir.op(Intrinsic::FAbs, &[float]);
    let capped = if_beats(ir, overflow, FloatPredicate::Olt, magnitude);

    // Subnormal numbers have the last place of the least normal one.
    let least_normal = ir.function.splat_bits(ty, power_of_two(ty.element(), 1 - narrow.bias()));
    let leading = on_bits(ir, BinaryOp::And, capped, wide.infinity());
    let leading = if_beats(ir, leading, FloatPredicate::Ogt, least_normal);

    // The result is the count plus the sum's exponent, less the difference of the biases, `dropped`, and the 1 that the
    // count's leading digit adds. The count starts from that correction, modulo 16 bits. It is even, so ties stay right.
    let excess = (wide.bias() - narrow.bias()) as u64 + u64::from(dropped) + 1;
    let correction = (excess << narrow.fraction_bits).wrapping_neg() & 0xffff;
    let magic = on_bits(ir, BinaryOp::Add, leading, (u64::from(dropped) << wide.fraction_bits) + correction);
    let sum = ir.op(BinaryOp::FAdd, &[capped, magic]);
    let count = bits_of(ir, sum);
    let exponent = with_constant(ir, BinaryOp::LShr, count, dropped.into());

    // For a NaN, the shifted sum is the result by itself: ones, and then the top of the payload.
    let is_number = ir.op(FloatPredicate::Ord, &[float, float]);
    let numbers = ir.cast(CastOp::SExt, is_number, ir.ty(count).element());
    let count = ir.op(BinaryOp::And, &[count, numbers]);
    let total = ir.op(BinaryOp::Add, &[count, exponent]);
    let unsigned = with_constant(ir, BinaryOp::And, total, narrow.sign_bit() - 1);

    let bits = bits_of(ir, float);
    let top = with_constant(ir, BinaryOp::LShr, bits, (ty.element().bits() - 16).into());
    let sign = with_constant(ir, BinaryOp::And, top, narrow.sign_bit());
    let word = ir.op(BinaryOp::Or, &[unsigned, sign]);
    let lower = ir.cast(CastOp::Trunc, word, Scalar::I16);
    ir.cast(CastOp::Bitcast, lower, half)
}
