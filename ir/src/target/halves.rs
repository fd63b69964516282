//! The prices of work on 16-bit floats, put together from the rows of the instructions that it becomes.
//!
//! Where a conversion is no instruction, its steps here are those of `legalize/src/expand/halves.rs`. A test there compares
//! the two.

use super::{Cycles, Feature, HalfSupport, Price, Target, Work};
use crate::{BinaryOp, CastOp, FloatPredicate, Intrinsic, Op, ReduceOp, Scalar};

/// So many lanes of one 16-bit type on a target.
#[derive(Clone, Copy)]
struct Halves<'a> {
    target: &'a Target,
    half: Scalar,
    lanes: u32,
    support: HalfSupport,
}

impl Target {
    /// `None` for work that involves no 16-bit float, or only moves one, as it would a 16-bit integer.
    pub(super) fn half_price(&self, work: Work, element: Scalar, lanes: u32) -> Option<Price> {
        let half = match work {
            _ if element.is_half() => element,
            Work::Convert(_, result) if result.is_half() => result,
            _ => return None,
        };
        let halves = Halves { target: self, half, lanes, support: self.processor?.half_support(half) };
        Some(match work {
            Work::Op(Op::Select | Op::Freeze | Op::Cast(_)) => return None,
            Work::Op(op) => halves.operation(op, op.arity()),
            Work::ByConstant(op) => halves.operation(op.into(), 1),
            Work::Convert(Op::Cast(CastOp::Bitcast), result) if lanes == 1 => halves.bitcast(element, result),
            Work::Convert(Op::Cast(CastOp::Bitcast), _) => return None,
            Work::Convert(op, result) if element == half => halves.convert_to(op, result),
            Work::Convert(op, _) => halves.convert_from(op, element),
            Work::Reduce(op) => halves.reduction(op),
            _ => return None,
        })
    }
}

/// Work that other work hides the latency of.
fn aside(mut price: Price) -> Price {
    price.latency = Cycles::ZERO;
    price
}

impl Halves<'_> {
    fn op(self, op: impl Into<Op>, element: Scalar) -> Price {
        self.target.price(Work::Op(op.into()), element, self.lanes)
    }

    fn shift(self, op: BinaryOp, element: Scalar) -> Price {
        self.target.price(Work::ByConstant(op), element, self.lanes)
    }

    fn convert(self, op: impl Into<Op>, from: Scalar, to: Scalar) -> Price {
        self.target.price(Work::Convert(op.into(), to), from, self.lanes)
    }

    /// An instruction on these lanes costs what its like does on half as many of twice the width.
    fn as_pairs(self) -> Self {
        Self { lanes: if self.lanes > 2 { self.lanes / 2 } else { self.lanes }, ..self }
    }

    fn is_neon(self) -> bool {
        self.target.has(Feature::Neon)
    }

    /// The tables have the price of a call of the run-time library as that of `frem`.
    fn call(self) -> Price {
        self.target.price(Work::Op(BinaryOp::FRem.into()), Scalar::F32, 1)
    }

    fn by_lanes(self, work: Work, from: Scalar, operands: usize) -> Price {
        self.target.price(Work::Unpack, from, self.lanes) * operands as u32
            + self.target.price(work, from, 1) * self.lanes
            + self.target.price(Work::Pack, self.half, self.lanes)
    }

    /// A scalar changes its kind of register.
    fn bitcast(self, from: Scalar, to: Scalar) -> Price {
        let word = |end: Scalar| if end.is_float() { Scalar::F32 } else { Scalar::I32 };
        self.convert(CastOp::Bitcast, word(from), word(to))
    }

    /// One of which so many operands are no constants.
    fn operation(self, op: Op, variables: usize) -> Price {
        let has_arithmetic = self.support == HalfSupport::Arithmetic;
        match op {
            Op::FNeg | Op::Intrinsic(Intrinsic::FAbs) => self.op(BinaryOp::And, Scalar::I16),
            Op::Intrinsic(Intrinsic::CopySign) => {
                self.op(BinaryOp::And, Scalar::I16) * 2 + self.op(BinaryOp::Or, Scalar::I16)
            }
            Op::Intrinsic(intrinsic) if intrinsic.changes_type() => self.convert_to(op, Scalar::I16),
            // A divider takes about as long for each lane as it does for floats.
            Op::Binary(BinaryOp::FDiv) | Op::Intrinsic(Intrinsic::Sqrt) if has_arithmetic => self.op(op, Scalar::F32),
            _ if has_arithmetic && op != BinaryOp::FRem.into() => self.as_pairs().op(op, Scalar::F32),
            Op::Intrinsic(Intrinsic::FMulAdd) => {
                self.operation(BinaryOp::FMul.into(), 2) + self.operation(BinaryOp::FAdd.into(), 2)
            }
            Op::Intrinsic(Intrinsic::Fma) if self.lanes > 1 => self.by_lanes(Work::Op(op), self.half, 3),
            Op::FCmp(_) if self.lanes > 1 && !self.target.has_mask_registers => {
                let mask = self.convert(CastOp::Trunc, Scalar::I32, Scalar::I16);
                self.widen() * variables as u32 + self.op(op, Scalar::F32) + mask
            }
            Op::FCmp(_) => self.widen() * variables as u32 + self.op(op, Scalar::F32),
            _ => self.widen() * variables as u32 + self.op(op, Scalar::F32) + self.round(Scalar::F32),
        }
    }

    /// A tree of shuffles and operations.
    fn reduction(self, op: ReduceOp) -> Price {
        let levels = (0..self.lanes.ilog2()).map(|level| Self { lanes: 1 << level, ..self });
        let shuffle = self.target.price(Work::Reverse, Scalar::I32, 2);
        levels.fold(Price::FREE, |sum, level| sum + shuffle + level.operation(op.op(), 2))
    }

    fn convert_to(self, op: Op, to: Scalar) -> Price {
        self.widen() + self.convert(op, Scalar::F32, to)
    }

    fn convert_from(self, op: Op, from: Scalar) -> Price {
        if from.is_float() {
            return self.round(from);
        }
        // An `f32` would round such an integer a first time, and `bf16` has the range to show it.
        let is_long = self.half == Scalar::BF16 && from.bits() > 24;
        let has_vector_form = if self.is_neon() { from.bits() <= 53 } else { self.support > HalfSupport::Storage };
        if is_long && !has_vector_form && self.lanes > 1 {
            return self.by_lanes(Work::Convert(op, self.half), from, 1);
        }
        let float = if is_long && self.is_neon() { Scalar::F64 } else { Scalar::F32 };
        self.convert(op, from, float) + self.round(float)
    }

    /// To `f32`.
    fn widen(self) -> Price {
        use BinaryOp::*;
        let upper_half = self.convert(CastOp::ZExt, Scalar::I16, Scalar::I32) + self.shift(Shl, Scalar::I32);
        match self.half {
            Scalar::BF16 => upper_half + self.convert(CastOp::Bitcast, Scalar::I32, Scalar::F32),
            _ if self.support > HalfSupport::Storage => {
                self.as_pairs().convert(CastOp::FpExt, Scalar::F32, Scalar::F64)
            }
            _ if self.lanes == 1 => self.call(),
            _ => {
                let normal = self.shift(LShr, Scalar::I32) + self.op(Or, Scalar::I32) + self.op(FMul, Scalar::F32);
                let subnormal = self.op(FAdd, Scalar::F32) + self.op(FSub, Scalar::F32) + self.limit(Scalar::F32);
                upper_half + normal + subnormal + aside(self.op(And, Scalar::I32)) + self.op(Or, Scalar::I32)
            }
        }
    }

    /// The lesser or the greater of two floats, which is one instruction like an addition.
    fn limit(self, float: Scalar) -> Price {
        self.op(BinaryOp::FAdd, float)
    }

    /// From `f32` or `f64`.
    fn round(self, from: Scalar) -> Price {
        use BinaryOp::*;
        if self.support > HalfSupport::Storage {
            let halve = |lanes: Self| lanes.convert(CastOp::FpTrunc, Scalar::F64, Scalar::F32);
            if from == Scalar::F32 {
                return halve(self.as_pairs());
            }
            if self.is_neon() || self.support == HalfSupport::Arithmetic {
                return halve(self) + halve(self.as_pairs());
            }
        }
        if self.lanes == 1 && !self.is_neon() {
            return self.call();
        }
        let word = Scalar::Int(from.bits() as u8);
        let [logic, add, shift] = [self.op(Or, word), self.op(Add, word), self.shift(LShr, word)];
        let is_nan = self.op(FloatPredicate::Uno, from);
        let steps = if (from, self.half) == (Scalar::F32, Scalar::BF16) {
            shift + logic + add + add + aside(is_nan + logic) + self.op(Op::Select, word) + shift
        } else {
            let magic = logic + self.limit(from) + logic + self.limit(from) + add;
            let digits = self.op(FAdd, from) + shift + add;
            magic + digits + aside(is_nan + shift + logic * 2) + logic * 2
        };
        steps + self.convert(CastOp::Trunc, word, Scalar::I16)
    }
}
