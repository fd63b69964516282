//! Reductions, and a few things that only look like one.

use vplan_ir::{BinaryOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, ReduceOp, Scalar, Value};

use super::expression::without_minus_zero;
use super::maker::Maker;
use super::source::Data;

/// Folds one more term into the running value.
type Link = Box<dyn Fn(&mut Maker<'_>, Value) -> Value>;

/// Gives the start value and the link.
type Kind = fn(&mut Maker<'_>) -> (Value, Link);

const KINDS: &[(usize, Kind)] = &[
    (10, integer),
    (5, min_max),
    (4, widening_sum),
    (3, count),
    (5, dot_product),
    (3, absolute_differences),
    (2, narrow_sum),
    (4, any_of),
    (6, float_sum),
    (3, ordered),
    (1, float_product),
    (3, float_min_max),
    (1, last_match),
];

pub(super) fn reduction(maker: &mut Maker<'_>) {
    let (start, link) = maker.choices.weighted(KINDS)(maker);
    let phi = maker.header_phi(start);
    let mut total = phi;
    maker.depth += 1;
    for _ in 0..maker.choices.pick(&[1, 1, 1, 1, 2]) {
        total = guarded_link(maker, total, &link);
    }
    maker.depth -= 1;
    maker.carry(phi, total);
    match maker.choices.below(32) {
        0..26 => maker.keep_carried(total, phi, start),
        26..30 => {
            let address = maker.array(Data::Any(maker.ty(total)), false);
            maker.store_at(address, total);
        }
        // These two need the value of every iteration, or of the last but one.
        30 => maker.store(total),
        _ => maker.keep_carried(phi, phi, start),
    }
}

/// Applies the link always, under a select, or under branches.
fn guarded_link(maker: &mut Maker<'_>, total: Value, link: &Link) -> Value {
    match maker.choices.below(10) {
        7 => {
            let condition = maker.condition();
            let linked = link(maker, total);
            let operands = maker.choices.pick(&[[condition, linked, total], [condition, total, linked]]);
            maker.op(Op::Select, &operands)
        }
        8 | 9 if maker.depth < 3 => maker.fork_value(total, &mut |maker| guarded_link(maker, total, link)),
        _ => link(maker, total),
    }
}

/// A link that combines the running value with what `term` gives, on either side if that is the same.
fn fold(op: impl Into<Op>, flags: Flags, term: impl Fn(&mut Maker<'_>) -> Value + 'static) -> Link {
    let op: Op = op.into();
    Box::new(move |maker, total| {
        let term = term(maker);
        let is_swapped = !matches!(op, Op::Binary(op) if !op.is_commutative()) && maker.choices.chance(50);
        maker.build().op_with(op, flags, &if is_swapped { [term, total] } else { [total, term] })
    })
}

fn sum_of(maker: &mut Maker<'_>, ty: Scalar, term: impl Fn(&mut Maker<'_>) -> Value + 'static) -> (Value, Link) {
    let op = maker.choices.weighted(&[(7, BinaryOp::Add), (1, BinaryOp::Sub)]);
    (maker.invariant(ty), fold(op, Flags::empty(), term))
}

fn extended(maker: &mut Maker<'_>, from: Scalar, to: Scalar, signed: bool) -> Value {
    let value = if maker.choices.chance(25) { maker.value(from) } else { maker.load(Data::Any(from)) };
    maker.build().resize(value, to, signed)
}

fn integer(maker: &mut Maker<'_>) -> (Value, Link) {
    use BinaryOp::*;
    let ty = maker.int_type();
    let op = maker.choices.pick(&[Add, Add, Add, Sub, Mul, And, Or, Xor]);
    let link = fold(op, Flags::empty(), move |maker| {
        let value = maker.value(ty);
        // Left as they are, such terms would soon fix the result, and a lost one would not show.
        match op {
            Mul => maker.op_number(Or, value, 1),
            And | Or if maker.choices.chance(70) => {
                let one = maker.number(ty, 1);
                let amount = maker.op_number(And, value, (ty.bits() - 1).into());
                let bit = maker.op(Shl, &[one, amount]);
                if op == And { maker.build().not(bit) } else { bit }
            }
            _ => value,
        }
    });
    (maker.invariant(ty), link)
}

/// A link that keeps the running value if `predicate` holds of it and the term, in one of its two spellings.
fn compare_and_select(
    (predicate, swapped): (Op, Op),
    flags: Flags,
    term: impl Fn(&mut Maker<'_>) -> Value + 'static,
) -> Link {
    Box::new(move |maker, total| {
        let term = term(maker);
        let (op, operands) = maker.choices.pick(&[(predicate, [total, term]), (swapped, [term, total])]);
        let keeps = maker.build().op_with(op, flags, &operands);
        maker.build().op_with(Op::Select, flags, &[keeps, total, term])
    })
}

fn min_max(maker: &mut Maker<'_>) -> (Value, Link) {
    let ty = maker.int_type();
    let term = move |maker: &mut Maker<'_>| maker.value(ty);
    let link = if maker.choices.chance(35) {
        let predicate = maker.choices.pick(&IntPredicate::ALL[2..]);
        compare_and_select((predicate.into(), predicate.swapped().into()), Flags::empty(), term)
    } else {
        let op = maker.choices.pick(&[ReduceOp::SMin, ReduceOp::SMax, ReduceOp::UMin, ReduceOp::UMax]);
        fold(op.op(), Flags::empty(), term)
    };
    (maker.invariant(ty), link)
}

fn narrow_and_wide(maker: &mut Maker<'_>) -> (Scalar, Scalar) {
    let pairs = [(8, (8, 32)), (5, (16, 32)), (2, (8, 64)), (2, (8, 16)), (1, (16, 64)), (2, (32, 64))];
    let (narrow, wide) = maker.choices.weighted(&pairs);
    (Scalar::Int(narrow), Scalar::Int(wide))
}

fn widening_sum(maker: &mut Maker<'_>) -> (Value, Link) {
    let (narrow, wide) = narrow_and_wide(maker);
    let signed = maker.choices.chance(50);
    sum_of(maker, wide, move |maker| extended(maker, narrow, wide, signed))
}

fn count(maker: &mut Maker<'_>) -> (Value, Link) {
    let ty = maker.int_type();
    let is_plain = maker.choices.chance(30);
    sum_of(maker, ty, move |maker| {
        let condition = if is_plain { maker.number(Scalar::BOOL, 1) } else { maker.condition() };
        if is_plain { maker.number(ty, 1) } else { maker.convert(condition, ty) }
    })
}

/// The type that a term is computed in before it is extended to `wide`. It may be too narrow to hold the term.
fn middle_type(maker: &mut Maker<'_>, narrow: Scalar, wide: Scalar) -> Scalar {
    maker.choices.pick(&[wide, wide, Scalar::I32, Scalar::I16]).clamp(narrow, wide)
}

fn dot_product(maker: &mut Maker<'_>) -> (Value, Link) {
    let (narrow, wide) = narrow_and_wide(maker);
    let middle = middle_type(maker, narrow, wide);
    let signs = maker.choices.pick(&[[true, true], [true, true], [false, false], [false, true], [true, false]]);
    sum_of(maker, wide, move |maker| {
        let [left, right] = signs.map(|signed| extended(maker, narrow, middle, signed));
        let right = if maker.choices.chance(15) { left } else { right };
        let product = maker.op(BinaryOp::Mul, &[left, right]);
        maker.convert(product, wide)
    })
}

fn absolute_differences(maker: &mut Maker<'_>) -> (Value, Link) {
    let (narrow, wide) = narrow_and_wide(maker);
    let middle = middle_type(maker, narrow, wide);
    let signed = maker.choices.chance(20);
    sum_of(maker, wide, move |maker| {
        let operands = [(); 2].map(|()| extended(maker, narrow, middle, signed));
        let difference = maker.op(BinaryOp::Sub, &operands);
        let distance = maker.op(Intrinsic::Abs, &[difference]);
        maker.convert(distance, wide)
    })
}

/// A narrow sum kept in a wide phi, as `unsigned char sum` becomes.
fn narrow_sum(maker: &mut Maker<'_>) -> (Value, Link) {
    let narrow = maker.choices.pick(&[Scalar::I8, Scalar::I16]);
    let link: Link = Box::new(move |maker, total| {
        let kept = maker.op_number(BinaryOp::And, total, (1 << narrow.bits()) - 1);
        let term = extended(maker, narrow, Scalar::I32, false);
        maker.op(BinaryOp::Add, &[kept, term])
    });
    (maker.invariant(Scalar::I32), link)
}

/// A condition that holds in few iterations.
fn seldom(maker: &mut Maker<'_>, holds: bool) -> Value {
    let ty = maker.int_type();
    let value = maker.value(ty);
    let bits = maker.op_number(BinaryOp::And, value, 31);
    maker.op_number(if holds { IntPredicate::Eq } else { IntPredicate::Ne }, bits, 9)
}

fn any_of(maker: &mut Maker<'_>) -> (Value, Link) {
    let ty = maker.any_type();
    let start = maker.invariant(ty);
    let found = maker.invariant(ty);
    let link: Link = Box::new(move |maker, total| {
        // Two links with different values make it depend on which came last.
        let found = if maker.choices.chance(10) { maker.invariant(ty) } else { found };
        let operands = match maker.choices.chance(40) {
            false => [seldom(maker, true), found, total],
            true => [seldom(maker, false), total, found],
        };
        maker.op(Op::Select, &operands)
    });
    (start, link)
}

fn last_match(maker: &mut Maker<'_>) -> (Value, Link) {
    let link: Link = Box::new(|maker, total| {
        let operands = [seldom(maker, true), maker.index(), total];
        maker.op(Op::Select, &operands)
    });
    (maker.invariant(Scalar::I64), link)
}

fn multiply_add(ty: Scalar, flags: Flags) -> Link {
    Box::new(move |maker, total| {
        let operands = [maker.exact(ty), maker.exact(ty), total];
        maker.build().op_with(Intrinsic::FMulAdd, flags, &operands)
    })
}

fn float_sum(maker: &mut Maker<'_>) -> (Value, Link) {
    let ty = maker.wide_float_type();
    let flags = maker.choices.pick(&[Flags::REASSOC, Flags::FAST]);
    let link = match maker.choices.pick(&[Some(BinaryOp::FAdd), Some(BinaryOp::FAdd), Some(BinaryOp::FSub), None]) {
        Some(op) => fold(op, flags, move |maker| maker.exact(ty)),
        None => multiply_add(ty, flags),
    };
    (maker.exact_invariant(ty), link)
}

/// Its terms round, so any other order shows.
fn ordered(maker: &mut Maker<'_>) -> (Value, Link) {
    use BinaryOp::*;
    let ty = maker.float_type();
    let link = match maker.choices.pick(&[Some(FAdd), Some(FAdd), Some(FAdd), Some(FSub), Some(FMul), None]) {
        Some(op) => fold(op, Flags::empty(), move |maker| maker.value(ty)),
        None => multiply_add(ty, Flags::empty()),
    };
    (maker.invariant(ty), link)
}

/// Its factors are so near to 1 that no order of them overflows.
fn float_product(maker: &mut Maker<'_>) -> (Value, Link) {
    let ty = maker.float_type();
    let link = fold(BinaryOp::FMul, Flags::REASSOC, move |maker| {
        let condition = maker.condition();
        let one = maker.number(ty, 1);
        let factor = maker.number(ty, -1);
        maker.op(Op::Select, &[condition, factor, one])
    });
    (maker.number(ty, 3), link)
}

fn float_min_max(maker: &mut Maker<'_>) -> (Value, Link) {
    use FloatPredicate::*;
    let ty = maker.float_type();
    let relaxed = Flags::NNAN | Flags::NSZ;
    let predicates = maker.choices.pick(&[(Olt, Ogt), (Ogt, Olt), (Ule, Uge), (Oge, Ole)]);
    let predicates = (predicates.0.into(), predicates.1.into());
    let number = maker.choices.pick(&[Intrinsic::MinNum, Intrinsic::MaxNum]);
    let link = match maker.choices.below(8) {
        0 | 1 => fold(number, maker.choices.pick(&[relaxed, Flags::FAST]), move |maker| maker.exact(ty)),
        2 | 3 => compare_and_select(predicates, relaxed, move |maker| maker.exact(ty)),
        4 | 5 => {
            let op = maker.choices.pick(&[Intrinsic::Minimum, Intrinsic::Maximum]);
            fold(op, Flags::empty(), move |maker| maker.value(ty))
        }
        6 => fold(number, Flags::empty(), move |maker| without_minus_zero(maker, ty)),
        _ => compare_and_select(predicates, Flags::empty(), move |maker| maker.value(ty)),
    };
    (maker.exact_invariant(ty), link)
}
