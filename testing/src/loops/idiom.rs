//! Carried values that have a closed or a parallel form, and near misses of each.

use vplan_ir::{BinaryOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};

type Kind = fn(&mut Maker<'_>);

const KINDS: &[(usize, Kind)] = &[
    (6, extremum),
    (2, best_index),
    (3, fill),
    (4, scan),
    (4, linear),
    (3, sums_of_sums),
    (3, narrow_terms),
    (1, coupled),
    (3, saturating),
    (6, cursor),
    (2, trailing),
];

pub(super) fn idiom(maker: &mut Maker<'_>) {
    maker.depth += 1;
    maker.choices.weighted(KINDS)(maker);
    maker.depth -= 1;
}

/// A header phi, with its start.
#[derive(Clone, Copy)]
struct Carried {
    phi: Value,
    start: Value,
}

impl Maker<'_> {
    fn open(&mut self, ty: Scalar) -> Carried {
        let start = self.invariant(ty);
        Carried { phi: self.header_phi(start), start }
    }

    /// Uses the value inside the loop with a chance of `percent`, and otherwise, or also, after it.
    fn close(&mut self, Carried { phi, start }: Carried, next: Value, percent: usize) {
        self.carry(phi, next);
        let is_used_inside = self.choices.chance(percent);
        if is_used_inside {
            let used = self.choices.pick(&[next, next, phi]);
            self.pool.push(used);
            self.consume(used);
        }
        if !is_used_inside || self.choices.chance(50) {
            let kept = self.choices.weighted(&[(9, next), (1, phi)]);
            self.keep_carried(kept, phi, start);
        }
    }

    /// `condition ? new : old`, with a select or a branch.
    fn either(&mut self, condition: Value, new: Value, old: Value) -> Value {
        match self.choices.below(4) {
            0 | 1 => self.op(Op::Select, &[condition, new, old]),
            2 => self.if_then(condition, old, |_| new),
            _ => {
                let inverse = self.build().not(condition);
                self.op(Op::Select, &[inverse, old, new])
            }
        }
    }

    fn sometimes(&mut self, new: Value, old: Value) -> Value {
        if !self.choices.chance(20) {
            return new;
        }
        let condition = self.condition();
        self.either(condition, new, old)
    }
}

/// The best value so far, with what came along with it.
fn extremum(maker: &mut Maker<'_>) {
    use {FloatPredicate as F, IntPredicate as I};
    let ty = maker.any_type();
    let best = maker.open(ty);
    let value = maker.value(ty);
    let operands = maker.choices.pick(&[[value, best.phi], [value, best.phi], [best.phi, value]]);
    let mut spelled: Option<Intrinsic> = None;
    let predicate: Op = if ty.is_float() {
        maker.choices.pick(&[F::Olt, F::Ogt, F::Ole, F::Oge, F::Olt, F::Ogt, F::Ult, F::Uge]).into()
    } else {
        let pairs = [
            (I::Slt, Intrinsic::SMin),
            (I::Sge, Intrinsic::SMax),
            (I::Sgt, Intrinsic::SMax),
            (I::Ule, Intrinsic::UMin),
            (I::Ugt, Intrinsic::UMax),
        ];
        let (predicate, op) = maker.choices.pick(&pairs);
        spelled = maker.choices.chance(50).then_some(op);
        predicate.into()
    };
    let mut wins = maker.op(predicate, &operands);
    if maker.choices.chance(20) {
        let allowed = maker.condition();
        let no = maker.number(Scalar::BOOL, 0);
        wins = maker.op(Op::Select, &[allowed, wins, no]);
    }
    let next = match spelled {
        Some(op) => maker.op(op, &[value, best.phi]),
        None => maker.either(wins, value, best.phi),
    };
    maker.close(best, next, 10);
    for _ in 0..maker.choices.pick(&[1, 1, 1, 0, 2]) {
        let ty = maker.any_type();
        let index = maker.index();
        let new = if maker.choices.chance(40) { maker.value(ty) } else { maker.convert(index, ty) };
        let companion = maker.open(ty);
        let next = maker.either(wins, new, companion.phi);
        maker.close(companion, next, 10);
    }
}

/// `if (a[i] > a[best]) best = i`, or with a neighbour of either.
fn best_index(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let kind = maker.choices.pick(&[Scalar::I64, Scalar::I32, Scalar::I8]);
    let array = maker.array(Data::Any(ty), false);
    let start = maker.argument(Source::Between(0, 9), kind);
    let best = Carried { phi: maker.header_phi(start), start };
    let index = maker.index();
    let is_signed = maker.choices.chance(50);
    let chosen = maker.build().resize(best.phi, Scalar::I64, is_signed);
    let elements = [index, chosen].map(|at| {
        let offset = maker.choices.weighted(&[(9, 0), (1, 1)]);
        let at = maker.op_number(BinaryOp::Add, at, offset);
        let address = maker.build().ptr_add(array, at, ty.bytes(), Flags::empty());
        maker.load_at(address, ty)
    });
    let predicate: Op = if ty.is_float() { FloatPredicate::Ogt.into() } else { IntPredicate::Sle.into() };
    let wins = maker.op(predicate, &elements);
    let new = maker.build().resize(index, kind, false);
    let next = maker.either(wins, new, best.phi);
    maker.close(best, next, 10);
}

/// The last value for which a condition held.
fn fill(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let last = maker.open(ty);
    let condition = maker.condition();
    let value = maker.value(ty);
    let next = maker.either(condition, value, last.phi);
    maker.close(last, next, 60);
}

fn scan(maker: &mut Maker<'_>) {
    use {BinaryOp::*, Intrinsic::*};
    let ops: [Op; 8] =
        [Add.into(), Add.into(), Sub.into(), Xor.into(), Or.into(), Mul.into(), SMax.into(), UMin.into()];
    let ty = maker.int_type();
    let op = maker.choices.pick(&ops);
    let total = maker.open(ty);
    let mut next = total.phi;
    for _ in 0..maker.choices.pick(&[1, 1, 1, 2]) {
        let term = maker.value(ty);
        let linked = maker.op(op, &[next, term]);
        next = maker.sometimes(linked, next);
        maker.pool.push(next);
    }
    maker.close(total, next, 100);
}

/// `h = h * m + x`, where `x` may be invariant or missing.
fn linear(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let state = maker.open(ty);
    let scaled = match maker.choices.below(4) {
        0 => maker.op_number(BinaryOp::Mul, state.phi, 31),
        1 => {
            let shifted = maker.op_number(BinaryOp::Shl, state.phi, 5);
            let op = maker.choices.pick(&[BinaryOp::Add, BinaryOp::Sub]);
            maker.op(op, &[shifted, state.phi])
        }
        _ => {
            let factor = maker.invariant(ty);
            maker.op(BinaryOp::Mul, &[factor, state.phi])
        }
    };
    let term = match maker.choices.below(4) {
        0 | 1 => Some(maker.value(ty)),
        2 => Some(maker.invariant(ty)),
        _ => None,
    };
    let op = maker.choices.weighted(&[(6, BinaryOp::Add), (2, BinaryOp::Sub), (1, BinaryOp::Xor)]);
    let next = term.map_or(scaled, |term| maker.op(op, &[scaled, term]));
    let next = maker.sometimes(next, state.phi);
    maker.close(state, next, 40);
}

/// Each sum adds up the one before it. With an invariant first term they are inductions of a higher order.
fn sums_of_sums(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let mut term = if maker.choices.chance(40) { maker.invariant(ty) } else { maker.value(ty) };
    for _ in 0..maker.choices.pick(&[2, 2, 3]) {
        let sum = maker.open(ty);
        let op = maker.choices.weighted(&[(5, BinaryOp::Add), (1, BinaryOp::Sub)]);
        let next = maker.op(op, &[sum.phi, term]);
        maker.close(sum, next, 20);
        term = maker.choices.pick(&[next, sum.phi]);
    }
}

/// A hash or a checksum of bytes or words, with constant factors near the limits of dot products.
fn narrow_terms(maker: &mut Maker<'_>) {
    const FACTORS: &[i64] = &[1, 1, 1, 31, 33, -1, 2, -7, 127, 128, -128, 131, 181, 182, 255, 32767, 65599];
    let scaled = |maker: &mut Maker<'_>, value: Value, percent: usize| {
        let factor = maker.choices.pick(FACTORS);
        if maker.choices.chance(percent) { maker.op_number(BinaryOp::Mul, value, factor) } else { value }
    };
    let ty = maker.choices.pick(&[Scalar::I32, Scalar::I64]);
    let from = maker.choices.pick(&[Scalar::I8, Scalar::I16]);
    let narrow = if maker.choices.chance(25) { maker.value(from) } else { maker.load(Data::Any(from)) };
    let wide = maker.convert(narrow, ty);
    let mut term = scaled(maker, wide, 20);
    let parts = maker.choices.pick(&[1, 1, 2, 2, 3]);
    for _ in 0..parts {
        let state = maker.open(ty);
        let op = maker.choices.weighted(&[(5, BinaryOp::Add), (1, BinaryOp::Sub)]);
        let earlier = scaled(maker, state.phi, if parts == 1 { 100 } else { 25 });
        let next = maker.op(op, &[earlier, term]);
        maker.close(state, next, 0);
        term = maker.choices.pick(&[next, state.phi]);
    }
}

/// Two values that are each made from both.
fn coupled(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let first = maker.open(ty);
    let second = maker.open(ty);
    let factor = maker.invariant(ty);
    let scaled = maker.op(BinaryOp::Mul, &[second.phi, factor]);
    let nexts = [maker.op(BinaryOp::Add, &[first.phi, scaled]), maker.op(BinaryOp::Sub, &[second.phi, first.phi])];
    let other = maker.choices.pick(&[first.phi, nexts[1]]);
    maker.close(first, nexts[0], 70);
    maker.close(second, other, 20);
}

fn saturating(maker: &mut Maker<'_>) {
    use Intrinsic::*;
    let ty = maker.int_type();
    let sum = maker.open(ty);
    let mut term = maker.value(ty);
    if maker.choices.chance(70) {
        term = maker.op_number(BinaryOp::And, term, 3);
    }
    let next = match maker.choices.pick(&[UAddSat, UAddSat, USubSat, SAddSat, SSubSat, UMin, SMin, SMax]) {
        op @ (UMin | SMin | SMax) => {
            let operands = [maker.op(BinaryOp::Add, &[sum.phi, term]), maker.invariant(ty)];
            maker.op(op, &operands)
        }
        op => maker.op(op, &[sum.phi, term]),
    };
    let next = maker.sometimes(next, sum.phi);
    maker.close(sum, next, 10);
}

/// An index or a pointer that advances under a condition, with a store or a load at it.
fn cursor(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let kind = maker.choices.pick(&[Scalar::I64, Scalar::I32, Scalar::Ptr]);
    let array = maker.array(Data::Any(ty), false);
    let step = maker.choices.weighted(&[(10, 1), (1, -1), (1, 2)]);
    let start = if kind == Scalar::Ptr { array } else { maker.argument(Source::OneOf(&[0, 0, 3, -5]), kind) };
    let phi = maker.header_phi(start);
    let condition = maker.condition();
    let is_store = !maker.choices.chance(30);
    let advance = |maker: &mut Maker<'_>| match kind {
        Scalar::Ptr => maker.advance(phi, step, ty),
        _ => maker.op_number(BinaryOp::Add, phi, step),
    };
    let touch = |maker: &mut Maker<'_>, at: Value| {
        let mut address = at;
        if kind != Scalar::Ptr {
            let index = maker.build().resize(at, Scalar::I64, true);
            address = maker.build().ptr_add(array, index, ty.bytes(), Flags::empty());
        }
        let value = if is_store { maker.value(ty) } else { maker.load_at(address, ty) };
        if is_store { maker.store_at(address, value) } else { maker.store(value) }
    };
    let next = if maker.choices.chance(20) {
        touch(maker, phi);
        let advanced = advance(maker);
        maker.either(condition, advanced, phi)
    } else {
        maker.if_then(condition, phi, |maker| {
            let advanced = advance(maker);
            for _ in 0..maker.choices.weighted(&[(9, 1), (1, 2)]) {
                let at = maker.choices.weighted(&[(3, phi), (1, advanced)]);
                touch(maker, at);
            }
            advanced
        })
    };
    maker.carry(phi, next);
    if maker.choices.chance(60) {
        maker.keep_carried(next, phi, start);
    }
}

/// A load at the index that the loop had an iteration or two before. At first that is any other.
fn trailing(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let mut index = maker.index();
    for _ in 0..maker.choices.pick(&[1, 1, 2]) {
        let start = maker.argument(Source::Between(-3, 50), Scalar::I64);
        let phi = maker.header_phi(start);
        maker.carry(phi, index);
        index = phi;
    }
    let address = maker.element_address(ty, index);
    let value = maker.load_at(address, ty);
    maker.consume(value);
}
