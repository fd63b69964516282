//! Straight-line code: groups of lanes that are alike, since each is made from the same few choices.
//!
//! Now and then a lane gets one other choice, which gives it another opcode, constant, address or shape.

mod patterns;
mod vector_loop;

use itertools::Itertools;
use vplan_ir::{BinaryOp, Flags, Function, IntPredicate, Op, ReduceOp, Scalar, Type, Value};

use super::maker::Maker;
use super::source::{Data, Signature, Source};
use crate::choices::Choices;

/// The choices that one lane is made from.
const LANE_BYTES: usize = 72;

/// The lane that is being made, and how many its group has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lane {
    number: i64,
    count: i64,
}

pub(super) fn make_function(choices: Choices<'_>) -> (Function, Signature) {
    let mut maker = Maker::new(choices);
    maker.current.index = Some(maker.argument(Source::Between(0, 3), Scalar::I64));
    let mut previous: Vec<Value> = Vec::new();
    for _ in 0..maker.choices.between(1, 3) {
        let count = maker.choices.pick(&[2, 4, 4, 3, 8, 8, 5, 6, 16, 2, 9, 7]);
        let group = maker.choices.weighted(GROUPS);
        previous = group(&mut maker, count, &previous);
    }
    maker.build().ret(None);
    (maker.function, maker.signature)
}

/// Makes so many lanes, which may use those of the group before, and does something with them.
type Group = fn(&mut Maker<'_>, i64, &[Value]) -> Vec<Value>;

const GROUPS: &[(usize, Group)] = &[
    (12, stores),
    (4, sum),
    (2, inserts),
    (2, joined),
    (4, carried),
    (2, patterns::chains),
    (2, patterns::butterflies),
    (3, patterns::fields),
    (3, patterns::narrow_sum),
    (1, patterns::conditions),
    (2, patterns::results),
    (1, patterns::guarded),
    (3, vector_loop::vector_loop),
];

impl Maker<'_> {
    /// The address that a lane takes from one of a few arrays.
    pub(super) fn lane_address(&mut self, Lane { number, count }: Lane, data: Data) -> Value {
        let slot = self.choices.below(3);
        while self.arrays.iter().filter(|array| array.1 == data).count() <= slot {
            // Making an array takes choices, which the other lanes would not take.
            let choices = self.choices.clone();
            let array = self.array(data, false);
            self.choices = choices;
            self.arrays.push((array, data));
        }
        let array = self.arrays.iter().filter(|array| array.1 == data).nth(slot).expect("it was made above").0;
        let element = match self.choices.below(20) {
            0..10 => number,
            10 => count - 1 - number,
            11 | 12 => number ^ 1,
            13 => 2 * number,
            14 => 2 * number + 1,
            15 => number / 2,
            16 => 0,
            17 => (number + 1) % count,
            18 => number % 2,
            _ => number + 7 * (2 * number / count),
        };
        let size = data.ty().bytes();
        let shift = self.choices.pick(&[0, 0, 0, 0, 1, -1, 2, 4, 8]);
        let mut index = self.number(Scalar::I64, element + shift);
        let base = match self.choices.below(8) {
            0..6 => array,
            6 => {
                let row = self.index();
                self.build().ptr_add(array, row, size, Flags::empty())
            }
            _ => {
                let row = self.index();
                index = self.op(BinaryOp::Add, &[row, index]);
                array
            }
        };
        self.build().ptr_add(base, index, size, Flags::empty())
    }

    /// Runs `make` for each lane, on nearly the same choices. Each lane can use its own of `inputs`.
    fn lanes<T>(&mut self, count: i64, inputs: &[Value], mut make: impl FnMut(&mut Self, Lane) -> T) -> Vec<T> {
        let odd_percent = self.choices.pick(&[0, 0, 0, 15, 50]);
        let turn = self.choices.pick(&[0, 0, 0, 1, 3]);
        let shares_values = self.choices.chance(10);
        let is_shuffled = self.choices.chance(20);
        let model = (0..LANE_BYTES).map(|_| self.choices.byte()).collect_vec();
        let lane = |position: i64| {
            let lane = Lane { number: if is_shuffled { (position * 7 + 1) % count } else { position }, count };
            let mut bytes = model.clone();
            if self.choices.chance(odd_percent) {
                bytes[self.choices.below(LANE_BYTES / 3)] = self.choices.byte();
            }
            let outer = std::mem::replace(&mut self.choices, Choices::owning(bytes));
            let known = self.pool.len();
            self.pool.extend(inputs.get((lane.number as usize + turn) % inputs.len().max(1)));
            self.lane = Some(lane);
            let made = make(self, lane);
            self.choices = outer;
            self.pool.truncate(if shares_values { usize::MAX } else { known });
            (lane.number, made)
        };
        (0..count).map(lane).sorted_by_key(|&(number, _)| number).map(|(_, made)| made).collect()
    }

    fn lane_values(&mut self, ty: Scalar, count: i64, inputs: &[Value]) -> Vec<Value> {
        self.lanes(count, inputs, |this, _| this.value(ty))
    }

    fn store_lanes(&mut self, values: &[Value]) {
        self.lanes(values.len() as i64, &[], |this, lane| this.store(values[lane.number as usize]));
    }

    /// Stores one value where no other store adjoins it.
    fn keep_alone(&mut self, value: Value) {
        let array = self.array(Data::Any(self.ty(value)), true);
        self.store_at(array, value);
    }
}

/// Each lane is stored at once, or all are afterwards. Some have another user too.
fn stores(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let is_at_once = maker.choices.chance(50);
    let values = maker.lanes(count, inputs, |this, lane| {
        let address = is_at_once.then(|| this.lane_address(lane, Data::Any(ty)));
        let value = this.value(ty);
        address.into_iter().for_each(|address| this.store_at(address, value));
        value
    });
    if !is_at_once {
        maker.store_lanes(&values);
    }
    if maker.choices.chance(25) {
        let value = maker.choices.pick(&values);
        maker.keep_alone(value);
    }
    values
}

fn sum(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    use ReduceOp::*;
    let ty = maker.any_type();
    let count = count + maker.choices.pick(&[2, 0, 4]);
    let (op, flags, values) = match ty.is_float() {
        true => (FAdd, Flags::REASSOC | Flags::NSZ, maker.lanes(count, &[], |this, _| this.exact(ty))),
        false => {
            let op = maker.choices.pick(&[Add, Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax]);
            (op, Flags::empty(), maker.lane_values(ty, count, inputs))
        }
    };
    let mut terms = values.clone();
    if ty.is_int() && maker.choices.chance(40) {
        terms.push(maker.invariant(ty));
    }
    while terms.len() > 1 {
        let right = terms.swap_remove(0);
        let position = maker.choices.below(terms.len());
        terms[position] = maker.build().op_with(op.op(), flags, &[terms[position], right]);
        if maker.choices.chance(3) {
            maker.keep_alone(terms[position]);
        }
    }
    maker.keep_alone(terms[0]);
    values
}

/// A vector is built, perhaps not all of it, and taken apart in another order.
fn inserts(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let values = maker.lane_values(ty, count, inputs);
    let spare = maker.choices.pick(&[0, 0, 1, 2]);
    let vector_type = Type::vector(ty, count as u32 + spare);
    let start = if spare > 0 { maker.function.splat_bits(vector_type, 0) } else { maker.build().poison(vector_type) };
    let vector = (spare..).zip(&values).fold(start, |vector, (lane, &value)| maker.build().insert(vector, value, lane));
    let lanes = (0..vector_type.lanes()).rev().map(|lane| maker.build().extract(vector, lane)).collect_vec();
    maker.store_lanes(&lanes);
    lanes
}

/// Phis, after lanes on two ways.
fn joined(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let before = maker.lane_values(ty, count, inputs);
    let flag = maker.argument(Source::Between(0, 1), Scalar::I32);
    let condition = maker.op_number(IntPredicate::Ne, flag, 0);
    let from = maker.block;
    let arm = maker.new_block("then");
    let join = maker.new_block("join");
    let known = maker.pool.len();
    maker.build().branch(condition, arm, join);
    maker.enter(arm);
    let inside = maker.lane_values(ty, count, &before);
    let end = maker.block;
    maker.build().jump(join);
    maker.pool.truncate(known);
    maker.enter(join);
    let phis =
        before.iter().zip(inside).map(|(&skipped, taken)| maker.build().phi(ty, &[(from, skipped), (end, taken)]));
    let phis = phis.collect_vec();
    maker.store_lanes(&phis);
    phis
}

/// Phis that carry lanes round a short loop.
fn carried(maker: &mut Maker<'_>, count: i64, inputs: &[Value]) -> Vec<Value> {
    let ty = maker.any_type();
    let starts = maker.lane_values(ty, count, inputs);
    let zero = maker.number(Scalar::I64, 0);
    let from = maker.block;
    let header = maker.new_block("loop");
    let after = maker.new_block("after");
    maker.build().jump(header);
    maker.enter(header);
    let round = maker.build().phi(Scalar::I64, &[(from, zero)]);
    let phis = starts.iter().map(|&start| maker.build().phi(ty, &[(from, start)])).collect_vec();
    maker.current.index = Some(round);
    let steps = maker.lane_values(ty, count, &phis);
    let turn = maker.choices.pick(&[0, 0, 1]);
    let op: Op = super::statement::add(ty).into();
    let nexts = phis.iter().cycle().skip(turn).zip(steps).map(|(&phi, step)| maker.op(op, &[phi, step])).collect_vec();
    let next_round = maker.op_number(BinaryOp::Add, round, 1);
    let latch = maker.block;
    for (&phi, &next) in phis.iter().zip(&nexts).chain([(&round, &next_round)]) {
        maker.build().add_incoming(phi, latch, next);
    }
    let goes_on = maker.op_number(IntPredicate::Ult, next_round, 3);
    maker.build().branch(goes_on, header, after);
    maker.enter(after);
    let results = match maker.choices.chance(50) {
        true => nexts.iter().map(|&next| maker.build().phi(ty, &[(latch, next)])).collect_vec(),
        false => nexts,
    };
    match maker.choices.chance(50) {
        true => maker.store_lanes(&results),
        false => results.iter().for_each(|&result| maker.keep_alone(result)),
    }
    results
}
