//! Division of narrow lanes by a constant in WebAssembly, where LLVM goes lane by lane for want of the high half of a product.
//!
//! The quotient is the top of a product with the divisor's reciprocal, in lanes of twice the width. Wider lanes would gain nothing.

use vplan_ir::target::{Feature, Processor};
use vplan_ir::{BinaryOp, Builder, CastOp, Function, Inst, Op, Scalar, Type, Value, low_bits, sign_extend};

use crate::expand::{int, with_constant};
use crate::rewrite::Editor;

pub(super) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    if processor.has(Feature::Simd128) {
        editor.rewrite(
            |function, value, inst| Division::of(function, inst, function.ty(value)).is_some(),
            |ir, inst, ty| Some(Division::of(ir.function, inst, ty)?.expand(ir, inst)),
        );
    }
}

#[derive(Clone, Copy)]
struct Division {
    op: BinaryOp,
    bits: u32,
    /// The divisor without its sign. It is no power of two, which LLVM does with shifts.
    size: u64,
    is_negative: bool,
}

impl Division {
    fn of(function: &Function, inst: &Inst, ty: Type) -> Option<Self> {
        let Some(Op::Binary(op)) = inst.op() else { return None };
        if !op.is_division() || !ty.is_vector() || !matches!(ty.element(), Scalar::I8 | Scalar::I16) {
            return None;
        }
        let bits = ty.element().bits();
        let divisor = function.constant_bits(inst.operands[1])?;
        let is_negative = matches!(op, BinaryOp::SDiv | BinaryOp::SRem) && sign_extend(divisor, bits) < 0;
        let size = if is_negative { sign_extend(divisor, bits).unsigned_abs() } else { divisor };
        (size > 0 && !size.is_power_of_two()).then_some(Self { op, bits, size, is_negative })
    }

    fn expand(self, ir: &mut Builder<'_>, inst: &Inst) -> Value {
        // It is read more than once.
        let dividend = ir.op(Op::Freeze, &[inst.operands[0]]);
        let quotient = match self.op {
            BinaryOp::UDiv | BinaryOp::URem => self.unsigned(ir, dividend),
            _ => self.signed(ir, dividend),
        };
        if matches!(self.op, BinaryOp::UDiv | BinaryOp::SDiv) {
            return quotient;
        }
        let whole = ir.op(BinaryOp::Mul, &[quotient, inst.operands[1]]);
        ir.op(BinaryOp::Sub, &[dividend, whole])
    }

    /// The divisor's reciprocal, rounded up, with so many bits behind the point.
    fn reciprocal(self, fraction: u32) -> u64 {
        (1_u64 << fraction).div_ceil(self.size)
    }

    /// The bits behind the point with which the reciprocal just fills a lane.
    fn fraction(self) -> u32 {
        self.bits + self.size.ilog2()
    }

    /// `value * factor >> shift`, with nothing lost on the way.
    fn scaled(self, ir: &mut Builder<'_>, value: Value, factor: u64, shift: u32, is_signed: bool) -> Value {
        let wide = ir.resize(value, int(2 * self.bits), is_signed);
        let product = with_constant(ir, BinaryOp::Mul, wide, factor);
        let top = with_constant(ir, if is_signed { BinaryOp::AShr } else { BinaryOp::LShr }, product, shift.into());
        ir.cast(CastOp::Trunc, top, int(self.bits))
    }

    fn unsigned(self, ir: &mut Builder<'_>, dividend: Value) -> Value {
        let reciprocal = self.reciprocal(self.fraction());
        let excess = reciprocal * self.size - (1 << self.fraction());
        if excess <= 1 << self.size.ilog2() {
            return self.scaled(ir, dividend, reciprocal, self.fraction(), false);
        }
        // It takes one more bit to be exact. That top bit adds the dividend itself, and halving keeps the sum in its lane.
        let rest = self.reciprocal(self.fraction() + 1) & low_bits(self.bits);
        let part = self.scaled(ir, dividend, rest, self.bits, false);
        let difference = ir.op(BinaryOp::Sub, &[dividend, part]);
        let half = with_constant(ir, BinaryOp::LShr, difference, 1);
        let mean = ir.op(BinaryOp::Add, &[part, half]);
        with_constant(ir, BinaryOp::LShr, mean, self.size.ilog2().into())
    }

    fn signed(self, ir: &mut Builder<'_>, dividend: Value) -> Value {
        let rounded_down = self.scaled(ir, dividend, self.reciprocal(self.fraction()), self.fraction(), true);
        // That of a negative dividend is one too low.
        let sign = with_constant(ir, BinaryOp::AShr, dividend, (self.bits - 1).into());
        let operands = if self.is_negative { [sign, rounded_down] } else { [rounded_down, sign] };
        ir.op(BinaryOp::Sub, &operands)
    }
}
