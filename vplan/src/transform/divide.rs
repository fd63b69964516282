//! Widens the integer divisions that might trap. Operands of up to 32 bits divide exactly as floats, which vectors can
//! do. Wider ones divide by 1 in the lanes that are off.
//!
//! ```text
//! %q = udiv %a, %b if %on    =>    %safe = widen-call umax (freeze %b), 1
//!                                  %q = fptosi (fdiv (sitofp %a), (sitofp %safe))
//! ```
//!
//! Integer code may run with floating-point traps on, so the floats must raise no exception but inexact. Masks and
//! ranges cannot ensure that: a poison lane holds any bits, and a back end may move a division of floats ahead of its
//! guard. So integer operations first make *any* bits safe, and change only those that had no defined quotient.

use vplan_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Scalar, low_bits};
use vplan_recipes::{Operation, Recipe, ValueId};

use crate::ranges::Ranges;
use crate::{Builder, Plan, Stage};

/// Below 2 to this power, a quotient that is not whole is too far from the next whole number to round up to it.
const EXACT_IN_F32: u32 = 23;
/// The smallest register. A back end pads a shorter vector, and would divide whatever the padding holds.
const REGISTER_BITS: u32 = 128;

/// Widens the integer divisions that might trap. Floats raise the inexact flag and must round correctly, so they need
/// permission.
///
/// The stage must have its width and its [masks](Plan::coverage), and not yet have been through `reroll`.
pub fn divide(plan: &mut Plan, stage: Stage, may_use_floats: bool) {
    let mut ranges = Ranges::default();
    for id in stage.body(plan) {
        let Recipe::Replicate {
            operation: Operation::Op(Op::Binary(op)),
            flags,
            ref operands,
            mask,
            result: Some(result),
        } = plan[id]
        else {
            continue;
        };
        if !op.is_division() || plan.is_uniform(result) || stage.width.vf == 1 || plan.element(result) == Scalar::BOOL {
            continue;
        }
        let [dividend, divisor] = [operands[0], operands[1]];
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let bits = [dividend, divisor].map(|operand| ranges.of(plan, operand).needed_bits(signed));
        let element = plan.element(result);
        // The least number divided by -1 needs one bit more, where the type has it.
        let bits = (bits[0] + u32::from(signed)).min(element.bits()).max(bits[1]).max(2);
        let fills = |float: Scalar| (stage.width.vf * float.bits()).is_multiple_of(REGISTER_BITS);
        let float = if bits <= EXACT_IN_F32 && fills(Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
        let mut builder = plan.before(id);
        let value = if bits <= 32 && may_use_floats {
            builder.plan.require_vf_multiple(REGISTER_BITS / float.bits());
            let quotient = Division { bits, signed, float }.quotient(&mut builder, [dividend, divisor]);
            let quotient = builder.resize(quotient, element, signed);
            if matches!(op, BinaryOp::URem | BinaryOp::SRem) {
                let whole = builder.op(BinaryOp::Mul, &[quotient, divisor]);
                builder.op(BinaryOp::Sub, &[dividend, whole])
            } else {
                quotient
            }
        } else {
            let one = builder.plan.int(element, 1);
            let divisor = mask.map_or(divisor, |mask| builder.op(Op::Select, &[mask, divisor, one]));
            builder.op_with(op, flags, &[dividend, divisor])
        };
        let value = builder.spread(value, stage.width);
        plan.replace_uses(result, value);
        plan.remove(id);
    }
}

/// A division by way of floats.
#[derive(Clone, Copy)]
struct Division {
    /// What the operands and the quotient need, in the lanes that count.
    bits: u32,
    signed: bool,
    float: Scalar,
}

impl Division {
    /// The quotient as an `i32`.
    fn quotient(self, builder: &mut Builder<'_>, operands: [ValueId; 2]) -> ValueId {
        let [dividend, divisor] = operands.map(|operand| self.frozen(builder, operand));
        let one = builder.plan.int(Scalar::I32, 1);
        if self.bits < 32 {
            // No quotient is further from zero than its dividend.
            let dividend = self.confined(builder, dividend);
            let divisor = builder.op(Intrinsic::UMax, &[divisor, one]);
            return self.in_floats(builder, CastOp::SiToFp, [dividend, divisor]);
        }
        if self.signed {
            // Only the least number divided by -1 overflows, so that is divided by -2.
            let least = builder.plan.int(Scalar::I32, i32::MIN.into());
            let minus_one = builder.plan.int(Scalar::I32, -1);
            let is_least = builder.op(IntPredicate::Eq, &[dividend, least]);
            let negates = builder.op(IntPredicate::Eq, &[divisor, minus_one]);
            let overflows = builder.op(BinaryOp::And, &[is_least, negates]);
            let correction = builder.cast(CastOp::SExt, overflows, Scalar::I32);
            let divisor = builder.op(BinaryOp::Add, &[divisor, correction]);
            let divisor = builder.op(Intrinsic::UMax, &[divisor, one]);
            return self.in_floats(builder, CastOp::SiToFp, [dividend, divisor]);
        }
        // Back ends make `fptoui` of signed conversions that overflow. From a divisor of 2 on, a signed one is enough.
        let two = builder.plan.int(Scalar::I32, 2);
        let at_least_two = builder.op(Intrinsic::UMax, &[divisor, two]);
        let quotient = self.in_floats(builder, CastOp::UiToFp, [dividend, at_least_two]);
        let is_one = builder.op(IntPredicate::Eq, &[divisor, one]);
        builder.op(Op::Select, &[is_one, dividend, quotient])
    }

    /// An operand as an `i32` that is never poison. An extension stays outside, where its range still shows.
    fn frozen(self, builder: &mut Builder<'_>, operand: ValueId) -> ValueId {
        let operand = builder.resize(operand, Scalar::I32, self.signed);
        match builder.plan.op_of(operand) {
            _ if builder.plan.constant_bits(operand).is_some() => operand,
            Some((Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt)), _, &[source])) => {
                let source = builder.op(Op::Freeze, &[source]);
                builder.cast(cast, source, Scalar::I32)
            }
            _ => builder.op(Op::Freeze, &[operand]),
        }
    }

    /// A frozen dividend, cut down to its bits. A range says nothing of the lanes that were poison.
    fn confined(self, builder: &mut Builder<'_>, dividend: ValueId) -> ValueId {
        if Ranges::default().fits(builder.plan, dividend, self.bits, self.signed) {
            return dividend;
        }
        if !self.signed {
            let mask = builder.plan.constant(Scalar::I32, low_bits(self.bits));
            return builder.op(BinaryOp::And, &[dividend, mask]);
        }
        let spare = builder.plan.int(Scalar::I32, (32 - self.bits).into());
        let raised = builder.op(BinaryOp::Shl, &[dividend, spare]);
        builder.op(BinaryOp::AShr, &[raised, spare])
    }

    fn in_floats(self, builder: &mut Builder<'_>, conversion: CastOp, operands: [ValueId; 2]) -> ValueId {
        let floats = operands.map(|operand| builder.cast(conversion, operand, self.float));
        let quotient = builder.op(BinaryOp::FDiv, &floats);
        builder.cast(CastOp::FpToSi, quotient, Scalar::I32)
    }
}
