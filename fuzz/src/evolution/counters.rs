//! Small loops of narrow integers that wrap soon. Their flags are arbitrary, so values are often poison.

use fastrand::Rng;
use vplan_ir::interpret::Lane;
use vplan_ir::{
    BinaryOp, Block, Builder, CastOp, Flags, Function, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Type,
    Value, low_bits,
};
use vplan_testing::fuzzing::{Choices, random_stream};

const INPUTS: usize = 24;
const TYPES: [Scalar; 5] = [Scalar::I8, Scalar::Int(4), Scalar::I16, Scalar::I32, Scalar::I64];

struct Maker<'c, 'f> {
    choices: Choices<'c>,
    builder: Builder<'f>,
    pool: Vec<Value>,
    /// How many values of the pool are from before the loop.
    invariants: usize,
    usual_type: Scalar,
    flag_percent: usize,
}

/// A function, and arguments to run it on.
pub(super) fn generate(mut choices: Choices<'_>) -> (Function, Vec<Vec<Lane>>) {
    let usual_type = choices.pick(&[&TYPES[..2], &TYPES].concat());
    let flag_percent = choices.pick(&[0, 30, 60, 90]);
    let mut rng = random_stream(choices.byte().into(), 0);
    let types = [usual_type, usual_type, usual_type, choices.pick(&TYPES), Scalar::Ptr];
    let mut function = Function::new("counters", &types.map(Type::from), Type::VOID);
    let pool = function.arguments().to_vec();
    let entry = function.add_block();
    let builder = Builder::new(&mut function, entry);
    Maker { choices, builder, invariants: pool.len(), pool, usual_type, flag_percent }.body();
    (function, (0..INPUTS).map(|_| types.map(|ty| Some(argument(ty, &mut rng))).into()).collect())
}

/// Mostly near zero or near the limits of the type.
fn argument(ty: Scalar, rng: &mut Rng) -> u64 {
    let origin = [0, 0, 0, 1 << (ty.bits() - 1), rng.u64(..)][rng.usize(..5)];
    origin.wrapping_add_signed(rng.i64(-6..=9)) & low_bits(ty.bits())
}

impl Maker<'_, '_> {
    fn body(&mut self) {
        let after = self.builder.function.add_block();
        self.compute();
        while self.choices.chance(50) {
            self.go_on_or(after);
        }
        self.invariants = self.pool.len();
        let types: Vec<Scalar> = (0..self.choices.between(1, 3)).map(|_| self.any_type()).collect();
        let mut starts: Vec<Value> = types.into_iter().map(|ty| self.operand(ty, 0)).collect();
        let counters = starts.len();
        // One more phi may hold the first counter in another type, as it does where a narrow counter is an index.
        let converted = self.choices.chance(30).then(|| self.choices.pick(&TYPES));
        let converted_start = converted.map(|ty| self.convert(starts[0], ty));
        starts.extend(converted_start);
        let preheader = self.builder.block;
        let header = self.builder.function.add_block();
        self.builder.jump(header);
        self.builder.block = header;
        let phis: Vec<Value> =
            starts.into_iter().map(|start| self.builder.phi(self.builder.ty(start), &[(preheader, start)])).collect();
        self.pool.extend(&phis);
        let mut nexts: Vec<Value> = phis[..counters].iter().map(|&phi| self.step(phi)).collect();
        let converted_next = converted.map(|ty| self.convert(nexts[0], ty));
        nexts.extend(converted_next);
        self.pool.extend(&nexts);
        loop {
            self.compute();
            self.go_on_or(after);
            if !self.choices.chance(35) {
                break;
            }
        }
        for (phi, next) in phis.into_iter().zip(nexts) {
            self.builder.add_incoming(phi, self.builder.block, next);
        }
        self.builder.jump(header);
        self.builder.block = after;
        self.builder.function.move_block(after, None);
        self.builder.ret(None);
    }

    fn any_type(&mut self) -> Scalar {
        let other = self.choices.pick(&[&TYPES[..], &[Scalar::Ptr]].concat());
        if self.choices.chance(30) { other } else { self.usual_type }
    }

    fn flags(&mut self, possible: Flags) -> Flags {
        possible.iter().filter(|_| self.choices.chance(self.flag_percent)).collect()
    }

    fn constant(&mut self, ty: Scalar) -> Value {
        let number = self.choices.pick(&[1, 0, -1, 2, 3, 4, -2, -3, -4, 6, 7, 8, 15, 255]);
        let sign = if self.choices.chance(12) { 1 << (ty.bits() - 1) } else { 0 };
        self.builder.int(ty, number ^ sign)
    }

    /// A value of type `ty`, which is from inside the loop with a chance of `percent`.
    fn operand(&mut self, ty: Scalar, percent: usize) -> Value {
        let is_inside = self.choices.chance(percent) && self.pool.len() > self.invariants;
        let pool = if is_inside { &self.pool[self.invariants..] } else { &self.pool[..self.invariants] };
        let is_exact = !self.choices.chance(30) || ty == Scalar::Ptr;
        let fitting: Vec<Value> =
            pool.iter().rev().copied().filter(|&value| self.builder.ty(value) == ty.into()).collect();
        match (fitting.is_empty(), ty) {
            (true, Scalar::Ptr) => self.pool[4],
            _ if ty != Scalar::Ptr && !is_inside && self.choices.chance(40) => self.constant(ty),
            (false, _) if is_exact => self.choices.pick(&fitting),
            _ => {
                let value = self.choices.pick(pool);
                self.convert(value, ty)
            }
        }
    }

    fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let (op, flags) = match self.builder.ty(value).element() {
            Scalar::Ptr => (CastOp::PtrToInt, Flags::empty()),
            from if from == to => return value,
            from if from.bits() > to.bits() => (CastOp::Trunc, self.flags(Flags::NUW | Flags::NSW)),
            _ if self.choices.chance(50) => (CastOp::SExt, Flags::empty()),
            _ => (CastOp::ZExt, self.flags(Flags::NNEG)),
        };
        self.builder.push(Inst::new(InstKind::Op(op.into()), &[value]).with_flags(flags), to)
    }

    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        use BinaryOp::*;
        let flags = self.flags(match op {
            Op::Binary(Add | Sub | Mul | Shl) => Flags::NUW | Flags::NSW,
            Op::Binary(UDiv | LShr | AShr) => Flags::EXACT,
            Op::Binary(Or) => Flags::DISJOINT,
            _ => Flags::empty(),
        });
        self.builder.op_with(op, flags, operands)
    }

    fn advance(&mut self, pointer: Value, inside_percent: usize) -> Value {
        let ty = self.choices.pick(&[Scalar::I64, self.usual_type]);
        let index = self.operand(ty, inside_percent);
        let flags = self.flags(Flags::NUSW | Flags::NUW);
        self.builder.ptr_add(pointer, index, self.choices.pick(&[1, 4, 3]), flags)
    }

    fn step(&mut self, from: Value) -> Value {
        let next = match self.builder.ty(from).element() {
            Scalar::Ptr => self.advance(from, 3),
            ty => {
                let op = self.choices.weighted(&[(12, BinaryOp::Add), (4, BinaryOp::Sub), (1, BinaryOp::Or)]);
                let by = if self.choices.chance(35) { self.operand(ty, 10) } else { self.constant(ty) };
                let operands = if self.choices.chance(10) { [by, from] } else { [from, by] };
                self.apply(op.into(), &operands)
            }
        };
        if self.choices.chance(15) { self.step(next) } else { next }
    }

    /// Adds a few values to the pool.
    fn compute(&mut self) {
        use {BinaryOp::*, Intrinsic::*};
        let arithmetic = [Add, Add, Add, Sub, Sub, Mul, Or, Xor, And, Shl, LShr, AShr, UDiv, URem].map(Op::from);
        let ops = [&arithmetic[..], &[SMin, UMax, SMax, UMin].map(Op::from), &[Op::Freeze]].concat();
        while self.choices.chance(65) {
            let ty = self.any_type();
            let op = self.choices.pick(&ops);
            let left = self.operand(ty, 80);
            let value = match op {
                _ if ty == Scalar::Ptr => self.advance(left, 60),
                Op::Freeze => self.apply(op, &[left]),
                _ => {
                    let wants_constant = matches!(op, Op::Binary(op) if op.is_shift() || op.is_division() || op == And);
                    let right = if wants_constant { self.constant(ty) } else { self.operand(ty, 20) };
                    self.apply(op, &[left, right])
                }
            };
            self.pool.push(value);
        }
    }

    fn condition(&mut self) -> Value {
        let ty = self.any_type();
        let mut sides = [self.operand(ty, 95), self.operand(ty, 8)];
        sides.rotate_left(self.choices.chance(25).into());
        let predicate = self.choices.pick(IntPredicate::ALL);
        let first = self.builder.op(predicate, &sides);
        if !self.choices.chance(20) {
            return first;
        }
        let second = self.condition();
        let fixed = self.builder.int(Scalar::BOOL, self.choices.between(0, 1));
        match self.choices.below(5) {
            0 => self.builder.op(BinaryOp::And, &[first, second]),
            1 => self.builder.op(BinaryOp::Or, &[first, second]),
            2 => self.builder.op(Op::Select, &[first, second, fixed]),
            3 => self.builder.op(Op::Select, &[first, fixed, second]),
            _ => self.builder.not(second),
        }
    }

    /// Branches to `other` or to a new block, and goes on in that.
    fn go_on_or(&mut self, other: Block) {
        let condition = self.condition();
        let next = self.builder.function.add_block();
        let (if_true, if_false) = if self.choices.chance(50) { (other, next) } else { (next, other) };
        self.builder.branch(condition, if_true, if_false);
        self.builder.block = next;
    }
}
