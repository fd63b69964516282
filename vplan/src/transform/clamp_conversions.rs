//! Spells out a saturating conversion of floats, where the target would do it lane by lane.
//!
//! ```text
//!                                    %above = widen-select (%x > 0.0), %x, 0.0
//! %n: <i8> = fptoui.sat %x    =>     %within = widen-select (%above < 255.0), %above, 255.0
//!                                    %n = trunc (fptosi %within)
//! ```

use vplan_ir::target::{Target, Work};
use vplan_ir::{CastOp, FloatPredicate, Intrinsic, Op, Scalar, low_bits};
use vplan_recipes::ValueId;

use crate::{Builder, Plan, Stage};

/// Makes a saturating conversion of floats a clamp and a plain one, where the target does that faster.
///
/// The stage must be in [`Form::Widened`](crate::Form::Widened), and have been through `hoist-exits`.
pub fn clamp_conversions(plan: &mut Plan, stage: Stage, target: &Target) {
    for id in stage.body(plan) {
        let Some((op @ Op::Intrinsic(which @ (Intrinsic::FpToSiSat | Intrinsic::FpToUiSat)), _, &[float])) =
            plan[id].as_op()
        else {
            continue;
        };
        let result = plan[id].results()[0];
        let signed = which == Intrinsic::FpToSiSat;
        let from = plan.element(float);
        let to = plan.element(result);
        let price = |work: Work| target.price(work, from, (target.vector_bits / from.bits()).max(1));
        let (cast, wide) = plain_conversion(to, signed);
        let spelled = price(Work::Convert(cast.into(), wide))
            + (price(Work::Op(FloatPredicate::Olt.into())) + price(Work::Op(Op::Select))) * 2;
        if matches!(from, Scalar::F32 | Scalar::F64)
            && !plan.is_uniform(float)
            && spelled.weight() < price(Work::Convert(op, to)).weight()
        {
            let clamped = clamped(&mut plan.before(id), float, to, signed);
            plan.replace_uses(result, clamped);
            plan.remove(id);
        }
    }
}

/// A conversion whose result holds every value of `to`. Signed ones to 32 bits are the cheapest.
fn plain_conversion(to: Scalar, signed: bool) -> (CastOp, Scalar) {
    let wide = if to.bits() <= 32 { Scalar::I32 } else { Scalar::I64 };
    (if signed || to != wide { CastOp::FpToSi } else { CastOp::FpToUi }, wide)
}

fn clamped(builder: &mut Builder<'_>, float: ValueId, to: Scalar, signed: bool) -> ValueId {
    let (from, magnitude) = (builder.plan.element(float), to.bits() - u32::from(signed));
    let digits = if from == Scalar::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let limit = (1_u128 << magnitude) as f64;
    let is_exact = magnitude <= digits;
    let ends = [if signed { -limit } else { 0.0 }, if is_exact { limit - 1.0 } else { limit }];
    let [low, high] = ends.map(|end| builder.plan.constant(from, from.float_bits(end)));
    // A NaN ends up at the low end.
    let is_above = builder.op(FloatPredicate::Ogt, &[float, low]);
    let above = builder.op(Op::Select, &[is_above, float, low]);
    let fits = builder.op(FloatPredicate::Olt, &[above, high]);
    let within = if is_exact { builder.op(Op::Select, &[fits, above, high]) } else { above };
    let (cast, wide) = plain_conversion(to, signed);
    let mut number = builder.cast(cast, within, wide);
    if !is_exact {
        let greatest = builder.plan.constant(wide, low_bits(magnitude));
        number = builder.op(Op::Select, &[fits, number, greatest]);
    }
    if signed {
        let is_number = builder.op(FloatPredicate::Ord, &[float, float]);
        let zero = builder.plan.int(wide, 0);
        number = builder.op(Op::Select, &[is_number, number, zero]);
    }
    builder.resize(number, to, signed)
}
