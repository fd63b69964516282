//! Groups of lanes with a shape that the vectorizer looks for, and near misses of each.

use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Scalar, Value, low_bits};

use crate::loops::maker::Maker;
use crate::loops::source::{Data, Source};
use crate::loops::statement::{add, subtract};

/// Each lane joins the same kinds of term, in an order of its own. Some lack one.
pub(super) fn chains(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    use BinaryOp::*;
    let ty = maker.int_type();
    let op = maker.choices.pick(&[Add, Add, Add, Xor, Mul, And, Or]);
    let mut columns = Vec::new();
    for column in 0..maker.choices.between(3, 5) {
        let is_subtracted = op == Add && column > 0 && maker.choices.chance(30);
        columns.push((is_subtracted, maker.lane_values(ty, count, inputs)));
    }
    let mut values = Vec::new();
    for lane in 0..count as usize {
        let mut terms = columns.iter().map(|(is_subtracted, lanes)| (*is_subtracted, lanes[lane])).collect_vec();
        if maker.choices.chance(10) {
            terms.pop();
        }
        while terms.len() > 1 {
            let right = terms.swap_remove(maker.choices.below(terms.len()));
            let position = maker.choices.below(terms.len());
            let left = terms[position];
            terms[position] = match (left.0, right.0) {
                (false, true) => (false, maker.op(Sub, &[left.1, right.1])),
                (true, false) => (false, maker.op(Sub, &[right.1, left.1])),
                (sign, _) => (sign, maker.op(op, &[left.1, right.1])),
            };
        }
        values.push(terms[0].1);
    }
    maker.store_lanes(&values);
    values
}

/// Sums and differences of lanes that lie ever further apart.
pub(super) fn butterflies(maker: &mut Maker<'_>, _: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let count = maker.choices.pick(&[4, 8, 16, 16]);
    let mut values = maker.lane_values(ty, count, inputs);
    for _ in 0..maker.choices.between(1, 4) {
        let distance = 1 << maker.choices.below(count.ilog2() as usize);
        for low in (0..count as usize).filter(|lane| lane & distance == 0) {
            let pair = [values[low], values[low + distance]];
            let addends = if maker.choices.chance(30) { [pair[1], pair[0]] } else { pair };
            values[low] = maker.op(add(ty), &addends);
            values[low + distance] = maker.op(subtract(ty), &pair);
        }
    }
    maker.store_lanes(&values);
    values
}

/// Lanes are taken out of wide integers, or joined into some, or both.
pub(super) fn fields(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let (bits, whole_bits) = maker.choices.pick(&[(8, 32), (8, 16), (8, 64), (16, 32), (16, 64), (32, 64)]);
    let [field, whole] = [bits, whole_bits].map(Scalar::Int);
    let per_whole = i64::from(whole_bits / bits);
    let wholes = maker.choices.pick(&[1, 1, 2, count.min(4)]);
    let is_masked = maker.choices.chance(40);
    let ty = if is_masked { whole } else { field };
    let mask = low_bits(bits.into()) as i64;
    let place = |maker: &mut Maker<'_>, index: i64, is_reversed: bool| {
        let index = if is_reversed { per_whole - 1 - index } else { index };
        if maker.choices.chance(2) { 3 } else { index * i64::from(bits) }
    };

    let mut values = Vec::new();
    if maker.choices.chance(60) {
        let is_reversed = maker.choices.chance(25);
        for (source, index) in maker.lane_values(whole, wholes, inputs).into_iter().cartesian_product(0..per_whole) {
            let shift = place(maker, index, is_reversed);
            let low = if shift == 0 { source } else { maker.op_number(BinaryOp::LShr, source, shift) };
            values.push(if is_masked {
                maker.op_number(BinaryOp::And, low, mask)
            } else {
                maker.build().resize(low, field, false)
            });
        }
        let others = maker.lane_values(ty, wholes * per_whole, inputs);
        values = values.iter().zip(others).map(|(&value, other)| maker.op(BinaryOp::Add, &[value, other])).collect();
    } else {
        values = maker.lane_values(ty, wholes * per_whole, inputs);
    }
    if maker.choices.chance(30) {
        maker.store_lanes(&values);
        return values;
    }

    let is_reversed = maker.choices.chance(25);
    let kept = per_whole as usize - usize::from(per_whole > 2 && maker.choices.chance(20));
    let mut joined = Vec::new();
    for parts in values.chunks(per_whole as usize) {
        let mut placed = Vec::new();
        for (index, &part) in (0..).zip(&parts[..kept]) {
            let wide = match is_masked {
                true => maker.op_number(BinaryOp::And, part, mask),
                false => maker.build().cast(CastOp::ZExt, part, whole),
            };
            let shift = place(maker, index, is_reversed);
            placed.push(if shift == 0 { wide } else { maker.op_number(BinaryOp::Shl, wide, shift) });
        }
        joined.extend(placed.into_iter().reduce(|all, part| maker.op(BinaryOp::Or, &[all, part])));
    }
    maker.store_lanes(&joined);
    values
}

/// A wide sum of narrow numbers, of their distances or of their products.
pub(super) fn narrow_sum(maker: &mut Maker<'_>, _: i64, _: &[Value]) -> Vec<Value> {
    let count = maker.choices.pick(&[8, 16, 16, 32, 4, 20]);
    let total_type = maker.choices.pick(&[Scalar::I32, Scalar::I32, Scalar::I64, Scalar::I16]);
    let term_type = maker.choices.pick(&[total_type, total_type, Scalar::I32, Scalar::I16]);
    let narrow = maker.choices.pick(&[Scalar::I8, Scalar::I8, Scalar::I16]);
    let signs = [(); 3].map(|()| maker.choices.chance(35));
    let kind = maker.choices.below(3);
    let terms = maker.lanes(count, &[], |this, _| {
        let [left, right] = [0, 1].map(|side| {
            let loaded = this.load(Data::Any(narrow));
            this.build().resize(loaded, term_type, signs[side])
        });
        let term = match kind {
            0 => left,
            1 => this.op(BinaryOp::Mul, &[left, right]),
            _ => {
                let difference = this.op(BinaryOp::Sub, &[left, right]);
                this.op(Intrinsic::Abs, &[difference])
            }
        };
        this.build().resize(term, total_type, signs[2])
    });
    let total = terms.iter().copied().reduce(|total, term| maker.op(BinaryOp::Add, &[total, term]));
    total.into_iter().for_each(|total| maker.keep_alone(total));
    terms
}

/// Comparisons that are joined as `&&` or `||` joins them. One that is not needed may be poison.
pub(super) fn conditions(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.int_type();
    let values = maker.lane_values(ty, count + 2, inputs);
    let needs_all = maker.choices.chance(50);
    let predicate = if needs_all { IntPredicate::Ult } else { IntPredicate::Uge };
    let decided = maker.number(Scalar::BOOL, (!needs_all).into());
    // Each shifts by the value that the one before it has found to be small enough.
    let mut amount = maker.number(ty, 0);
    let mut joined = None;
    for &value in &values {
        let shifted = maker.op(BinaryOp::LShr, &[value, amount]);
        let test = maker.op_number(predicate, shifted, ty.bits().into());
        let sides = if needs_all { [test, decided] } else { [decided, test] };
        joined = Some(joined.map_or(test, |so_far| maker.op(Op::Select, &[so_far, sides[0], sides[1]])));
        amount = if maker.choices.chance(50) { shifted } else { amount };
    }
    let flag = maker.build().resize(joined.expect("there are lanes"), Scalar::I8, false);
    maker.keep_alone(flag);
    values
}

/// Each lane is used by itself.
pub(super) fn results(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let op = if ty.is_float() { BinaryOp::FDiv } else { BinaryOp::Mul };
    let values = maker.lanes(count.min(8), inputs, |this, _| {
        let operands = [this.value(ty), this.value(ty)];
        this.op(op, &operands)
    });
    values.iter().for_each(|&value| maker.keep_alone(value));
    values
}

/// Each lane takes its last step in a block of its own, behind a test that may leave them all unstored.
pub(super) fn guarded(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let starts = maker.lane_values(ty, count.min(6), inputs);
    let limit = maker.argument(Source::Between(0, 15), Scalar::I32);
    let after = maker.new_block("after");
    let known = maker.pool.len();
    let mut values = Vec::new();
    for (lane, &start) in (0..).zip(&starts) {
        values.push(maker.op(add(ty), &[start, start]));
        let goes_on = maker.op_number(IntPredicate::Ne, limit, lane);
        let next = maker.new_block("checked");
        maker.build().branch(goes_on, next, after);
        maker.enter(next);
    }
    maker.store_lanes(&values);
    maker.build().jump(after);
    maker.pool.truncate(known);
    maker.enter(after);
    starts
}
