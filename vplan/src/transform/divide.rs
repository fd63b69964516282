//! Widens the integer divisions that might trap. Lanes that are off divide by 1, and operands of up to 32 bits divide
//! exactly as floats, which vectors can do.
//!
//! ```text
//! %q = udiv %a, %b if %on    =>    %safe = widen-select %on, %b, 1
//!                                  %q = fptosi (fdiv (sitofp %a), (sitofp %safe))
//! ```

use vplan_ir::{BinaryOp, CastOp, Op, Scalar};
use vplan_recipes::{Operation, Recipe, ValueId};

use crate::ranges::Ranges;
use crate::{Builder, Plan, Stage};

/// Below 2 to this power, a quotient that is not whole is too far from the next whole number to round up to it.
const EXACT_IN_F32: u32 = 23;

/// Widens the divisions of a flat stage that has its masks. Floats raise exception flags and must round correctly, so they
/// need permission.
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
        let ([dividend, divisor], signed) = ([operands[0], operands[1]], matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
        let bits = [dividend, divisor].map(|operand| ranges.of(plan, operand).needed_bits(signed));
        let element = plan.element(result);
        // The least number divided by -1 needs one bit more, where the type has it.
        let bits = (bits[0] + u32::from(signed)).min(element.bits()).max(bits[1]).max(2);
        let mut builder = plan.before(id);
        let one = builder.plan.int(element, 1);
        let divisor = mask.map_or(divisor, |mask| builder.op(Op::Select, &[mask, divisor, one]));
        let value = if bits <= 32 && may_use_floats {
            let quotient = in_floats(&mut builder, [dividend, divisor], bits, signed);
            let quotient = builder.resize(quotient, element, signed);
            if matches!(op, BinaryOp::URem | BinaryOp::SRem) {
                let whole = builder.op(BinaryOp::Mul, &[quotient, divisor]);
                builder.op(BinaryOp::Sub, &[dividend, whole])
            } else {
                quotient
            }
        } else {
            builder.op_with(op, flags, &[dividend, divisor])
        };
        let value = builder.spread(value, stage.width);
        plan.replace_uses(result, value);
        plan.remove(id);
    }
}

/// The quotient as an `i32`, of operands that need `bits` bits.
fn in_floats(builder: &mut Builder<'_>, operands: [ValueId; 2], bits: u32, signed: bool) -> ValueId {
    let float = if bits <= EXACT_IN_F32 { Scalar::F32 } else { Scalar::F64 };
    // Signed conversions are the cheap ones.
    let (there, back) =
        if signed || bits < 32 { (CastOp::SiToFp, CastOp::FpToSi) } else { (CastOp::UiToFp, CastOp::FpToUi) };
    let floats = operands.map(|operand| {
        let operand = builder.resize(operand, Scalar::I32, signed);
        builder.cast(there, operand, float)
    });
    let quotient = builder.op(BinaryOp::FDiv, &floats);
    builder.cast(back, quotient, Scalar::I32)
}
