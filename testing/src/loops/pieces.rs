//! Indices and addresses that are affine in pieces: on each side of a bound, or for each outcome of a condition.

use vplan_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};
use super::statement::subtract;

/// A load, a store or an update at such an address.
pub(super) fn access(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    maker.depth += 1;
    let address = if maker.choices.chance(50) { bounded_address(maker, ty) } else { chosen_address(maker, ty, 0) };
    match maker.choices.below(4) {
        0 | 1 => {
            let loaded = maker.load_at(address, ty);
            maker.pool.push(loaded);
            maker.store(loaded);
        }
        kind => {
            let mut value = maker.value(ty);
            if kind == 2 {
                let old = maker.load_at(address, ty);
                value = maker.op(subtract(ty), &[value, old]);
            }
            maker.store_at(address, value);
        }
    }
    maker.depth -= 1;
}

/// A counter, and a bound of its type: near either end of the loop, or anywhere.
fn counter_and_bound(maker: &mut Maker<'_>) -> [Value; 2] {
    let index = maker.index();
    let offset = maker.choices.pick(&[0, 0, 1, -1, 2, -3]);
    let factor = maker.choices.weighted(&[(10, 1), (1, -1), (1, 2), (1, 3)]);
    let scaled = maker.op_number(BinaryOp::Mul, index, factor);
    let counter = maker.op_number(BinaryOp::Add, scaled, offset);
    let source = match (maker.choices.below(4), maker.current.trips) {
        (0, Some(trips)) => Source::Sum(maker.choices.pick(&[0, -1, -2]), vec![(1, trips)]),
        (1, _) => Source::Sum(maker.choices.pick(&[0, 1, 2, 20, 50]), Vec::new()),
        (2, _) => Source::Between(-5, 5),
        _ => Source::TripCount(0, 120),
    };
    let ty = maker.choices.weighted(&[(6, Scalar::I64), (3, Scalar::I32), (1, Scalar::I8)]);
    let bound = maker.current.bound.filter(|_| maker.choices.chance(25)).unwrap_or_else(|| maker.argument(source, ty));
    let ty = maker.ty(bound);
    [maker.build().resize(counter, ty, true), bound]
}

/// Any comparison of those two.
pub(super) fn test(maker: &mut Maker<'_>) -> Value {
    let mut operands = counter_and_bound(maker);
    let predicate = maker.choices.pick(IntPredicate::ALL);
    operands.rotate_left(maker.choices.chance(25).into());
    maker.op(predicate, &operands)
}

fn bounded_address(maker: &mut Maker<'_>, ty: Scalar) -> Value {
    let [counter, bound] = counter_and_bound(maker);
    let zero = maker.number(maker.ty(counter), 0);
    let index = match maker.choices.below(7) {
        0 => maker.op(Intrinsic::SMin, &[counter, bound]),
        1 => maker.op(Intrinsic::SMax, &[bound, counter]),
        2 => {
            let above = maker.op(Intrinsic::SMax, &[counter, zero]);
            maker.op(Intrinsic::SMin, &[above, bound])
        }
        kind @ (3 | 4) => {
            // Only a divisor that is about the trip count makes a cut.
            let trips = maker.current.trips.filter(|_| maker.ty(counter) != Scalar::I8 && maker.choices.chance(80));
            let source = match trips {
                Some(trips) => Source::Sum(maker.choices.pick(&[0, 0, 1, 3]), vec![(1, trips)]),
                None => Source::OneOf(&[1, 7, 40, 100, -9]),
            };
            let own = maker.current.bound.filter(|&it| trips.is_some() && maker.ty(it) == maker.ty(counter));
            let divisor = own.unwrap_or_else(|| maker.argument(source, maker.ty(counter)));
            let shift = maker.choices.pick(&[zero, bound]);
            let shifted = maker.op(BinaryOp::Add, &[counter, shift]);
            maker.op(if kind == 3 { BinaryOp::SRem } else { BinaryOp::URem }, &[shifted, divisor])
        }
        5 => {
            let op = maker.choices.pick(&[Intrinsic::UMin, Intrinsic::UMax, Intrinsic::USubSat]);
            maker.op(op, &[counter, bound])
        }
        _ => {
            let predicate = maker.choices.pick(IntPredicate::ALL);
            let holds = maker.op(predicate, &[counter, bound]);
            let other = maker.op(BinaryOp::Sub, &[counter, bound]);
            let other = maker.choices.pick(&[zero, bound, other]);
            match maker.choices.chance(50) {
                true => maker.op(Op::Select, &[holds, counter, other]),
                false => maker.if_then(holds, other, |_| counter),
            }
        }
    };
    let index = maker.build().resize(index, Scalar::I64, true);
    maker.element_address(ty, index)
}

/// One of several addresses, by a select or by the arms of a branch. The choice may be of an array or of an index alone.
fn chosen_address(maker: &mut Maker<'_>, ty: Scalar, depth: u32) -> Value {
    let index = maker.index();
    let arm = |maker: &mut Maker<'_>| match depth == 0 && maker.choices.chance(15) {
        true => chosen_address(maker, ty, 1),
        false => maker.any_address(ty),
    };
    match maker.choices.below(5) {
        0 | 1 => {
            let otherwise = arm(maker);
            maker.fork_value(otherwise, &mut |maker| arm(maker))
        }
        2 => {
            let operands = [maker.condition(), arm(maker), arm(maker)];
            maker.op(Op::Select, &operands)
        }
        _ => {
            let first = maker.condition();
            let second = if maker.choices.chance(50) { first } else { maker.condition() };
            let arrays = [(); 2].map(|()| maker.array(Data::Any(ty), false));
            let array = maker.op(Op::Select, &[first, arrays[0], arrays[1]]);
            let shift = maker.choices.pick(&[0, 1, -1, 9]);
            let shifted = maker.op_number(BinaryOp::Add, index, shift);
            let index = if shift == 0 { index } else { maker.op(Op::Select, &[second, index, shifted]) };
            maker.build().ptr_add(array, index, ty.bytes(), Flags::empty())
        }
    }
}
