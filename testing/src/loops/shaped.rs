//! Data that is not one element for each iteration: shared elements, bitmaps, periodic values, tables and rows of a block.

use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Op, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};

type Kind = fn(&mut Maker<'_>);

const KINDS: &[(usize, Kind)] = &[
    (4, shared_element),
    (5, bit_of_map),
    (3, bits_of_comparisons),
    (4, periodic),
    (5, table),
    (4, rows),
    (2, neighbours),
];

pub(super) fn statement(maker: &mut Maker<'_>) {
    maker.choices.weighted(KINDS)(maker);
}

/// The index plus a start, which is in phase or not, and may be of a type that wraps.
fn counter(maker: &mut Maker<'_>) -> Value {
    let index = maker.index();
    let ty = maker.choices.pick(&[Scalar::I64, Scalar::I64, Scalar::I32, Scalar::I8]);
    let index = maker.build().resize(index, ty, false);
    match maker.choices.below(4) {
        0 | 1 => index,
        2 => maker.op_number(BinaryOp::Add, index, 64),
        _ => {
            let start = maker.argument(Source::OneOf(&[0, 1, 5, 8, 31, 64, 100]), ty);
            maker.op(BinaryOp::Add, &[index, start])
        }
    }
}

/// A counter that may be negative has to be taken as signed, or its element would be out of reach.
fn quotient(maker: &mut Maker<'_>, counter: Value, shift: i64) -> Value {
    let is_narrow = maker.ty(counter) == Scalar::I8;
    let (op, by) = match maker.choices.below(4) {
        0 if is_narrow => (BinaryOp::LShr, shift),
        1 if is_narrow => (BinaryOp::UDiv, 1 << shift),
        2 => (BinaryOp::SDiv, 1 << shift),
        3 if !is_narrow => {
            let positive = maker.op_number(BinaryOp::And, counter, 0xffff);
            let quotient = maker.op_number(BinaryOp::LShr, positive, shift);
            return maker.build().resize(quotient, Scalar::I64, false);
        }
        _ => (BinaryOp::AShr, shift),
    };
    let quotient = maker.op_number(op, counter, by);
    let is_signed = maker.choices.chance(50) || !is_narrow;
    maker.build().resize(quotient, Scalar::I64, is_signed)
}

/// `x[i >> 2]`
fn shared_element(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let mut counter = counter(maker);
    if maker.choices.chance(15) {
        counter = maker.op_number(BinaryOp::Shl, counter, 1);
    }
    let shift = maker.choices.between(1, 6);
    let mut index = quotient(maker, counter, shift);
    if maker.choices.chance(20) {
        index = maker.op_number(BinaryOp::Mul, index, 3);
    }
    let address = maker.element_address(ty, index);
    let element = maker.load_at(address, ty);
    maker.consume(element);
}

/// `map[i / 8] >> i % 8 & 1`, in several spellings, and now and then with the bit of another iteration.
fn bit_of_map(maker: &mut Maker<'_>) {
    let ty = maker.choices.pick(&[Scalar::I8, Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64]);
    let last = i64::from(ty.bits()) - 1;
    let counter = counter(maker);
    let index = quotient(maker, counter, ty.bits().ilog2().into());
    let address = maker.element_address(ty, index);
    let word = maker.load_at(address, ty);
    let own = if maker.choices.chance(10) { maker.op_number(BinaryOp::Add, counter, 1) } else { counter };
    let own = maker.build().resize(own, ty, false);
    let own = if maker.choices.chance(30) { maker.op_number(BinaryOp::Xor, own, -1) } else { own };
    let place = maker.op_number(BinaryOp::And, own, last);
    let shifted = maker.op(BinaryOp::LShr, &[word, place]);
    let is_set = match maker.choices.below(3) {
        0 => {
            let bit = maker.op_number(BinaryOp::And, shifted, 1);
            return maker.consume(bit);
        }
        1 => maker.build().cast(CastOp::Trunc, shifted, Scalar::BOOL),
        _ => {
            maker.function.retain_insts(maker.block, |value| value != shifted);
            let one = maker.number(ty, 1);
            let bit = maker.op(BinaryOp::Shl, &[one, place]);
            let masked = maker.op(BinaryOp::And, &[word, bit]);
            let predicate = maker.choices.pick(&[IntPredicate::Eq, IntPredicate::Ne]);
            maker.op_number(predicate, masked, 0)
        }
    };
    let other = maker.any_type();
    let otherwise = maker.value(other);
    let chosen = maker.if_then(is_set, otherwise, |maker| maker.load(Data::Any(other)));
    maker.consume(chosen);
}

/// `if (0 <= k && k < 64 && c) word |= 1 << k`
fn bits_of_comparisons(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let none = maker.number(ty, 0);
    let word = maker.header_phi(none);
    let start = maker.argument(Source::OneOf(&[0, 0, 3, -5, 40]), ty);
    let place = maker.header_phi(start);
    let next_place = maker.op_number(BinaryOp::Add, place, 1);
    maker.carry(place, next_place);
    let operands = [maker.op_number(IntPredicate::Ult, place, ty.bits().into()), maker.condition()];
    let is_set = maker.op(BinaryOp::And, &operands);
    let one = maker.number(ty, 1);
    let bit = maker.op(BinaryOp::Shl, &[one, place]);
    let term = maker.op(Op::Select, &[is_set, bit, none]);
    let join = maker.choices.pick(&[BinaryOp::Or, BinaryOp::Xor, BinaryOp::Add]);
    let next = maker.op(join, &[word, term]);
    maker.carry(word, next);
    maker.keep_carried(next, word, none);
}

/// `key[i & 3]`
fn periodic(maker: &mut Maker<'_>) {
    let mut counter = counter(maker);
    if maker.choices.chance(30) {
        let op = maker.choices.pick(&[BinaryOp::LShr, BinaryOp::Mul, BinaryOp::Shl, BinaryOp::Xor]);
        let by = maker.choices.between(1, 3);
        counter = maker.op_number(op, counter, by);
    }
    let mask = maker.choices.pick(&[1, 3, 3, 7, 15, 6, 31]);
    let phase = maker.op_number(BinaryOp::And, counter, mask);
    if maker.choices.chance(25) {
        return maker.consume(phase);
    }
    let ty = maker.any_type();
    let index = maker.build().resize(phase, Scalar::I64, false);
    let address = maker.element_address(ty, index);
    let key = maker.load_at(address, ty);
    maker.consume(key);
}

/// `table[x >> 4]`, or `x < 20 ? table[x] : y`
fn table(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let array = maker.array(Data::Any(ty), false);
    let byte = maker.value(Scalar::I8);
    let look_up = |maker: &mut Maker<'_>, index: Value| {
        let index = maker.build().resize(index, Scalar::I64, false);
        let address = maker.build().ptr_add(array, index, ty.bytes(), Flags::empty());
        maker.load_at(address, ty)
    };
    let entry = if maker.choices.chance(30) {
        let entries = maker.choices.pick(&[1, 10, 16, 17, 64]);
        let is_in_table = maker.op_number(IntPredicate::Ult, byte, entries);
        let otherwise = maker.value(ty);
        maker.if_then(is_in_table, otherwise, |maker| look_up(maker, byte))
    } else {
        let shift = maker.choices.between(0, 6);
        let index = maker.op_number(BinaryOp::LShr, byte, shift);
        look_up(maker, index)
    };
    maker.consume(entry);
}

/// Some neighbouring elements of a row that each iteration has, at a pitch that may be less than their number.
fn rows(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let pitch = match maker.choices.chance(50) {
        true => maker.argument(Source::OneOf(&[1, 2, 3, 4, 4, 8, 16, 20, -9]), Scalar::I64),
        false => {
            let pitch = maker.choices.pick(&[4, 8, 16, 16, 23, -16]);
            maker.number(Scalar::I64, pitch)
        }
    };
    let index = maker.index();
    let start = maker.op(BinaryOp::Mul, &[index, pitch]);
    let row = maker.element_address(ty, start);
    let is_store = maker.choices.chance(50);
    let mut value = maker.value(ty);
    let subtract = super::statement::subtract(ty);
    for column in 0..maker.choices.pick(&[2, 3, 4, 4, 8, 16]) {
        let address = maker.advance(row, column, ty);
        if is_store {
            maker.store_at(address, value);
            value = maker.op_number(subtract, value, 1);
        } else {
            let loaded = maker.load_at(address, ty);
            value = maker.op(subtract, &[loaded, value]);
        }
    }
    maker.consume(value);
}

/// `a[at + i - 1] - a[at + i + 2]`, with sums of 32 bits that may wrap. The index is taken as signed, to stay within reach.
fn neighbours(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let array = maker.array(Data::Any(ty), false);
    let start = maker.argument(Source::OneOf(&[-20, -2, -1, 0, 1, 2, 9]), Scalar::I32);
    let index = maker.index();
    let index = maker.build().resize(index, Scalar::I32, false);
    let own = maker.op(BinaryOp::Add, &[start, index]);
    let loads = [(); 2].map(|()| {
        let distance = maker.choices.between(-3, 3);
        let place = maker.op_number(BinaryOp::Add, own, distance);
        let place = maker.build().resize(place, Scalar::I64, true);
        let address = maker.build().ptr_add(array, place, ty.bytes(), Flags::empty());
        maker.load_at(address, ty)
    });
    let difference = maker.op(BinaryOp::Sub, &loads);
    maker.consume(difference);
}
