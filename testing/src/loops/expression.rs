//! Values of a given type. None is poison, and none traps.

use vplan_ir::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, Scalar, Value, low_bits};

use super::maker::Maker;
use super::source::{Data, Source};

type Kind = fn(&mut Maker<'_>, Scalar) -> Value;

const LEAVES: &[(usize, Kind)] = &[(10, load), (5, earlier), (3, invariant)];

/// Here and for floats, the kinds that branch come last.
const INTEGERS: &[(usize, Kind)] = &[
    (20, arithmetic),
    (5, shift),
    (3, division),
    (6, integer_intrinsic),
    (6, widened_arithmetic),
    (4, conversion),
    (4, select),
    (1, hidden_poison),
    (2, counted_condition),
    (3, guarded_division),
    (3, merged),
    (3, guarded_load),
];

const FLOATS: &[(usize, Kind)] = &[
    (20, float_arithmetic),
    (6, float_intrinsic),
    (4, multiply_add),
    (4, conversion),
    (4, select),
    (3, merged),
    (3, guarded_load),
];

/// Below this depth there are only leaves, and below twice this only invariants.
const MAX_DEPTH: usize = 3;

impl Maker<'_> {
    pub fn value(&mut self, ty: Scalar) -> Value {
        let kind = if self.depth >= 2 * MAX_DEPTH {
            invariant
        } else if self.depth >= MAX_DEPTH || !self.choices.chance(65 - 15 * self.depth) {
            self.choices.weighted(LEAVES)
        } else {
            // Branches part the lanes of straight-line code, so few are wanted there.
            let (kinds, branching) = if ty.is_float() { (FLOATS, 2) } else { (INTEGERS, 3) };
            let is_straight = self.lane.is_some() && !self.choices.chance(10);
            self.choices.weighted(&kinds[..kinds.len() - if is_straight { branching } else { 0 }])
        };
        self.depth += 1;
        let value = kind(self, ty);
        self.depth -= 1;
        if self.function.inst(value).is_some() {
            self.pool.push(value);
        }
        value
    }

    /// A value that is defined before the loop.
    pub fn invariant(&mut self, ty: Scalar) -> Value {
        let before = self.pool[..self.current.invariants].iter().copied();
        let known: Vec<Value> = before.filter(|&value| self.ty(value) == ty).collect();
        match self.choices.below(8) {
            4.. if !known.is_empty() => self.choices.pick(&known),
            5.. => self.argument(Source::Data(Data::Any(ty)), ty),
            _ if ty.is_float() => {
                let number = self.choices.pick(&[1.0, 0.0, 0.5, -3.0, 0.1, 100.0, -0.0]);
                self.build().float(ty, number)
            }
            _ => {
                let greatest = low_bits(ty.bits() - 1) as i64;
                let number = self.choices.pick(&[1, 0, 2, 3, -1, 5, 7, -8, 100, 127, 255, 256, greatest, !greatest]);
                self.number(ty, number)
            }
        }
    }

    /// A float that is a whole number from -8 to 8, and not minus zero.
    pub fn exact(&mut self, ty: Scalar) -> Value {
        if !self.choices.chance(25) {
            return self.load(Data::Exact(ty));
        }
        let source = self.int_type();
        let value = self.value(source);
        let small = self.op_number(BinaryOp::And, value, 7);
        self.convert(small, ty)
    }

    /// The same, defined before the loop.
    pub fn exact_invariant(&mut self, ty: Scalar) -> Value {
        match self.choices.pick(&[Some(0), Some(1), Some(-5), None, None]) {
            Some(number) => self.number(ty, number),
            None => self.argument(Source::Data(Data::Exact(ty)), ty),
        }
    }

    pub fn condition(&mut self) -> Value {
        self.depth += 1;
        let condition = match self.choices.below(16) {
            0..5 => self.comparison(true),
            5..10 => self.comparison(false),
            10 | 11 => {
                let ty = self.int_type();
                let value = self.value(ty);
                let mask = self.choices.pick(&[1, 3, 4, 31]);
                let bits = self.op_number(BinaryOp::And, value, mask);
                let predicate = self.choices.pick(&[IntPredicate::Eq, IntPredicate::Ne]);
                self.op_number(predicate, bits, 0)
            }
            12 if self.choices.chance(60) => super::pieces::test(self),
            12 => self.index_below_limit(),
            13 => {
                let flag = self.argument(Source::Between(0, 1), Scalar::I32);
                let block = self.choices.pick(&[self.entry, self.block]);
                self.at(block, |this| this.op_number(IntPredicate::Ne, flag, 0))
            }
            _ => {
                let left = self.comparison(true);
                let right = self.comparison(false);
                let no = self.number(Scalar::BOOL, 0);
                let yes = self.number(Scalar::BOOL, 1);
                match self.choices.pick(&[Some(BinaryOp::And), Some(BinaryOp::Or), Some(BinaryOp::Xor), None, None]) {
                    Some(op) => self.op(op, &[left, right]),
                    None if self.choices.chance(50) => self.op(Op::Select, &[left, right, no]),
                    None => self.op(Op::Select, &[left, yes, right]),
                }
            }
        };
        self.depth -= 1;
        condition
    }

    fn comparison(&mut self, with_invariant: bool) -> Value {
        let ty = self.any_type();
        let left = self.value(ty);
        let right = if with_invariant { self.invariant(ty) } else { self.value(ty) };
        let op: Op = match ty.is_float() {
            true => self.choices.pick(&FloatPredicate::ALL[1..15]).into(),
            false => self.choices.pick(IntPredicate::ALL).into(),
        };
        self.op(op, &[left, right])
    }

    fn index_below_limit(&mut self) -> Value {
        let index = self.index();
        let limit = self.argument(Source::TripCount(0, 100), Scalar::I64);
        self.op(IntPredicate::Slt, &[index, limit])
    }

    /// Applies one of `ops` to new values.
    fn apply(&mut self, ops: &[impl Into<Op> + Copy], ty: Scalar) -> Value {
        let op: Op = self.choices.pick(ops).into();
        let operands: Vec<Value> = (0..op.arity()).map(|_| self.value(ty)).collect();
        self.op(op, &operands)
    }
}

fn load(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    maker.load(Data::Any(ty))
}

fn invariant(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    maker.invariant(ty)
}

fn earlier(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    if maker.pool.is_empty() {
        return load(maker, ty);
    }
    let value = maker.choices.pick(&maker.pool);
    maker.convert(value, ty)
}

fn arithmetic(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    use BinaryOp::*;
    maker.apply(&[Add, Add, Sub, Mul, And, Or, Xor], ty)
}

fn shift(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let op = maker.choices.pick(&[BinaryOp::Shl, BinaryOp::LShr, BinaryOp::AShr]);
    let value = maker.value(ty);
    let most = i64::from(ty.bits() - 1);
    if !maker.choices.chance(35) {
        let amount = maker.choices.between(1, most);
        return maker.op_number(op, value, amount);
    }
    let amount = maker.value(ty);
    let amount = maker.op_number(BinaryOp::And, amount, most);
    maker.op(op, &[value, amount])
}

const DIVISIONS: &[BinaryOp] = &[BinaryOp::UDiv, BinaryOp::SDiv, BinaryOp::URem, BinaryOp::SRem];

fn division(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let op = maker.choices.pick(DIVISIONS);
    let dividend = maker.value(ty);
    let divisor = match maker.choices.pick(&[Some(3), Some(8), Some(-7), Some(100), None]) {
        Some(number) => maker.number(ty, number),
        None if maker.choices.chance(50) => maker.argument(Source::Between(1, 9), ty),
        None => {
            let value = maker.value(ty);
            maker.op_number(Intrinsic::SMax, value, 1)
        }
    };
    maker.op(op, &[dividend, divisor])
}

fn guarded_division(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let op = maker.choices.pick(DIVISIONS);
    let dividend = maker.value(ty);
    let divisor = if maker.choices.chance(25) { maker.argument(Source::Between(-1, 2), ty) } else { maker.value(ty) };
    let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let is_safe = maker.op_number(if is_signed { IntPredicate::Sgt } else { IntPredicate::Ne }, divisor, 0);
    maker.if_then(is_safe, dividend, |maker| maker.op(op, &[dividend, divisor]))
}

/// A load that is out of bounds whenever its guard fails.
fn guarded_load(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let (is_inside, index) = if maker.choices.chance(40) {
        let index_type = maker.int_type();
        let index = maker.value(index_type);
        (maker.op_number(IntPredicate::Ult, index, 64), index)
    } else {
        (maker.index_below_limit(), maker.index())
    };
    let otherwise = maker.invariant(ty);
    maker.if_then(is_inside, otherwise, |maker| {
        let address = maker.element_address(ty, index);
        maker.load_at(address, ty)
    })
}

fn integer_intrinsic(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    use Intrinsic::*;
    let common = [SMin, SMax, UMin, UMax, Abs, SAddSat, UAddSat, SSubSat, USubSat];
    let rare = [FShl, FShr, CtPop, Ctlz, Cttz, BitReverse, SCmp, UCmp, if ty == Scalar::I8 { Abs } else { BSwap }];
    let ops = if maker.choices.chance(35) { rare } else { common };
    maker.apply(&ops, ty)
}

/// Narrow data computed in a wide type, as C does it. Only some of these can be done in the narrow type.
fn widened_arithmetic(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    use BinaryOp::*;
    let narrow = if ty.bits() < 32 { ty } else { maker.choices.pick(&[Scalar::I8, Scalar::I16]) };
    let wide = maker.choices.pick(&[Scalar::I32, Scalar::I32, Scalar::I64]);
    let operand = |maker: &mut Maker<'_>| {
        let value = maker.value(narrow);
        maker.convert(value, wide)
    };
    let mut value = operand(maker);
    for _ in 0..maker.choices.between(1, 4) {
        value = match maker.choices.below(8) {
            0..3 => {
                let op = maker.choices.pick(&[Add, Sub, Mul, And, Or, Xor]);
                let right = operand(maker);
                maker.op(op, &[value, right])
            }
            3..6 => {
                let op = maker.choices.pick(&[LShr, AShr, Shl, Add, Mul, UDiv, SDiv, SRem]);
                let number = maker.choices.pick(&[1, 2, 7, 8, 9, 15, 16, 17]);
                maker.op_number(op, value, number)
            }
            6 => {
                let op = maker.choices.pick(&[Intrinsic::SMin, Intrinsic::SMax, Intrinsic::UMin, Intrinsic::UMax]);
                let limit = maker.choices.pick(&[255, 0, 127, -128, 256, 32767, 65535]);
                maker.op_number(op, value, limit)
            }
            _ if maker.choices.chance(50) => maker.op(Intrinsic::Abs, &[value]),
            _ => {
                let predicate = maker.choices.pick(IntPredicate::ALL);
                let other = operand(maker);
                let condition = maker.op(predicate, &[value, other]);
                maker.op(Op::Select, &[condition, value, other])
            }
        };
    }
    maker.convert(value, ty)
}

fn conversion(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    if ty.is_int() && maker.choices.chance(15) {
        let source = maker.float_type();
        let whole = maker.exact(source);
        return maker.build().cast(CastOp::FpToSi, whole, ty);
    }
    let source = if maker.choices.chance(25) { maker.float_type() } else { maker.int_type() };
    let value = maker.value(source);
    maker.convert(value, ty)
}

fn select(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let operands = [maker.condition(), maker.value(ty), maker.value(ty)];
    maker.op(Op::Select, &operands)
}

/// A value that is poison exactly when a select passes it over.
fn hidden_poison(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let left = maker.value(ty);
    let right = maker.value(ty);
    let (is_defined, risky) = if maker.choices.chance(50) {
        (maker.op_number(IntPredicate::Ult, right, ty.bits().into()), maker.op(BinaryOp::Shl, &[left, right]))
    } else {
        (maker.op(IntPredicate::Uge, &[left, right]), maker.build().op_with(BinaryOp::Sub, Flags::NUW, &[left, right]))
    };
    let risky = if maker.choices.chance(25) { maker.op(Op::Freeze, &[risky]) } else { risky };
    maker.op(Op::Select, &[is_defined, risky, left])
}

fn counted_condition(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let condition = maker.condition();
    maker.convert(condition, ty)
}

fn merged(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let otherwise = maker.value(ty);
    maker.fork_value(otherwise, &mut |maker| maker.value(ty))
}

fn float_arithmetic(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    use BinaryOp::*;
    if maker.choices.chance(10) {
        maker.apply(&[Op::FNeg], ty)
    } else {
        maker.apply(&[FAdd, FAdd, FSub, FMul, FDiv], ty)
    }
}

fn float_intrinsic(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    use Intrinsic::*;
    // LLVM rounds a fused multiply-add of 16-bit floats twice.
    let fused = if ty.is_half() { FAbs } else { Fma };
    let (op, operands) = match maker.choices.below(8) {
        0..6 => return maker.apply(&[FAbs, Sqrt, Floor, Ceil, Trunc, Round, Rint, Minimum, Maximum, fused], ty),
        6 => (CopySign, [maker.value(ty), maker.exact(ty)]),
        // Machines differ on which of two zeros these give.
        _ => (maker.choices.pick(&[MinNum, MaxNum]), [without_minus_zero(maker, ty), without_minus_zero(maker, ty)]),
    };
    maker.op(op, &operands)
}

pub(super) fn without_minus_zero(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let value = maker.value(ty);
    maker.op_number(BinaryOp::FAdd, value, 0)
}

/// The product is exact, so fusing changes nothing.
fn multiply_add(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let operands = [maker.exact(ty), maker.exact(ty), maker.value(ty)];
    maker.op(Intrinsic::FMulAdd, &operands)
}
