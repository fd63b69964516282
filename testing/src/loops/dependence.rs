//! Statements that meet each other in memory.

use vplan_ir::{BinaryOp, Flags, ReduceOp, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};
use super::statement::{add, subtract};

/// `a[i + d] = a[i] + x`, at a distance that is next to a number of lanes.
pub(super) fn shifted_copy(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let stream = maker.record_stream(ty, 1);
    let distance = maker.choices.pick(&[3, 7, 4, 8, 15, 5, 2, -3, -7]);
    let distance = maker.number(Scalar::I64, distance);
    let from = maker.address(stream, None);
    let to = maker.address(stream, Some(distance));
    let operands = [maker.load_at(from, ty), maker.invariant(ty)];
    let sum = maker.op(add(ty), &operands);
    maker.store_at(to, sum);
}

/// `a[i] = a[k] + x` or `a[k] = a[i] + x`, where `k` is next to the last `i`, so that a check of ranges has to be exact.
pub(super) fn touching_copy(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let index = maker.index();
    let slack = maker.signature.variable(Source::Between(-2, 1));
    let terms = maker.current.trips.map(|trips| (1, trips)).into_iter().chain([(1, slack)]).collect();
    let array = maker.array(Data::Any(ty), false);
    let last = maker.argument(Source::Sum(0, terms), Scalar::I64);
    let [from, to] = if maker.choices.chance(50) { [index, last] } else { [last, index] }
        .map(|index| maker.build().ptr_add(array, index, ty.bytes(), Flags::empty()));
    let operands = [maker.load_at(from, ty), maker.invariant(ty)];
    let sum = maker.op(add(ty), &operands);
    maker.store_at(to, sum);
}

/// A few statements over a few arrays, each with subscripts of its own.
pub(super) fn tangle(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let is_private = !maker.choices.chance(25);
    let arrays: Vec<Value> = (0..maker.choices.between(1, 3)).map(|_| maker.array(Data::Any(ty), is_private)).collect();
    let odd_percent = maker.choices.pick(&[0, 0, 20, 50]);
    let address = |maker: &mut Maker<'_>| {
        let array = maker.choices.pick(&arrays);
        let index = subscript(maker, odd_percent);
        maker.build().ptr_add(array, index, ty.bytes(), Flags::empty())
    };
    maker.depth += 2;
    for _ in 0..maker.choices.pick(&[1, 2, 2, 3]) {
        let mut statement = |maker: &mut Maker<'_>| {
            let mut total = maker.value(ty);
            for _ in 0..maker.choices.pick(&[1, 1, 2, 0]) {
                let from = address(maker);
                let operands = [maker.load_at(from, ty), total];
                total = maker.op(subtract(ty), &operands);
            }
            let to = address(maker);
            maker.store_at(to, total);
            maker.pool.push(total);
        };
        if maker.choices.chance(15) { maker.fork(&mut statement) } else { statement(maker) }
    }
    maker.depth -= 2;
}

/// The index plus a small constant or, with a chance of `odd_percent`, one that is fixed, reversed or scaled.
fn subscript(maker: &mut Maker<'_>, odd_percent: usize) -> Value {
    let index = maker.index();
    let offset = maker.choices.pick(&[0, 0, 1, -1, 0, 2, -2, 5]);
    if !maker.choices.chance(odd_percent) {
        return maker.op_number(BinaryOp::Add, index, offset);
    }
    let source = match (maker.choices.below(3), maker.current.trips) {
        (0, Some(trips)) => Source::Sum(offset - 1, vec![(1, trips)]),
        (1, _) => Source::Between(-2, 40),
        _ => Source::Sum(maker.choices.pick(&[0, 1, 7, 20, 33]), Vec::new()),
    };
    let point = maker.argument(source, Scalar::I64);
    let factor = maker.choices.pick(&[0, -1, -1, 0, 1, 2, 3]);
    let scaled = maker.op_number(BinaryOp::Mul, index, factor);
    maker.op(BinaryOp::Add, &[scaled, point])
}

/// One statement, written out for each of some neighbouring elements. Now and then one copy differs.
pub(super) fn unrolled(maker: &mut Maker<'_>) {
    if maker.choices.chance(40) {
        return unrolled_reduction(maker);
    }
    let ty = maker.any_type();
    let copies = maker.choices.between(2, 5);
    let to = maker.record_stream(ty, copies);
    let factor = maker.invariant(ty);
    let offset = maker.choices.pick(&[0, 0, 1, -1]);
    let from = if maker.choices.chance(25) { to } else { maker.record_stream(ty, copies) };
    for copy in 0..copies {
        let [here, there] = [copy, copy + offset].map(|number| maker.number(Scalar::I64, number));
        let target = maker.address(to, Some(here));
        let source = maker.address(from, Some(there));
        let operands = [maker.load_at(source, ty), if maker.choices.chance(5) { maker.value(ty) } else { factor }];
        let operands = [maker.op(add(ty), &operands), maker.load_at(target, ty)];
        let result = maker.op(subtract(ty), &operands);
        maker.store_at(target, result);
    }
}

/// The same for a term of a reduction.
fn unrolled_reduction(maker: &mut Maker<'_>) {
    let [narrow, ty] = [maker.int_type(), maker.int_type()];
    let copies = maker.choices.between(2, 5);
    let streams = [(); 2].map(|()| maker.record_stream(narrow, copies));
    let factor = maker.invariant(ty);
    let is_signed = maker.choices.chance(50);
    let is_product = maker.choices.chance(50);
    let op = maker.choices.pick(&[ReduceOp::Add, ReduceOp::Add, ReduceOp::SMax, ReduceOp::Xor]).op();
    let start = maker.invariant(ty);
    let phi = maker.header_phi(start);
    let mut total = phi;
    for copy in 0..copies {
        let element = |maker: &mut Maker<'_>, stream: usize| {
            let field = maker.number(Scalar::I64, copy);
            let address = maker.address(streams[stream], Some(field));
            let loaded = maker.load_at(address, narrow);
            maker.build().resize(loaded, ty, is_signed)
        };
        let left = element(maker, 0);
        let right = match maker.choices.chance(5) {
            true => maker.value(ty),
            false if is_product => element(maker, 1),
            false => factor,
        };
        let term = maker.op(BinaryOp::Mul, &[left, right]);
        total = maker.op(op, &[total, term]);
    }
    maker.carry(phi, total);
    maker.keep_carried(total, phi, start);
}
