//! What the body of a loop is made of.

use vplan_ir::{BinaryOp, CastOp, Scalar, Value};

use super::maker::{LiveOut, Maker};
use super::source::Data;
use super::{carried, dependence, exit, guessed, idiom, in_place, pieces, reduction, shaped};

type Kind = fn(&mut Maker<'_>);

/// Statements that may stand under a condition.
const ANYWHERE: &[(usize, Kind)] =
    &[(20, store), (6, update), (7, conditional), (3, read_records), (3, write_records), (7, pieces::access)];

/// Statements that run in every iteration.
const UNCONDITIONAL: &[(usize, Kind)] = &[
    (40, anywhere),
    (30, reduction::reduction),
    (7, carried::recurrence),
    (5, carried::integer_induction),
    (3, carried::float_induction),
    (5, last_value),
    (2, pointer_value),
    (3, dependence::shifted_copy),
    (3, dependence::touching_copy),
    (3, exit::counted),
    (2, carried::feedback),
    (12, exit::early),
    (1, exit::guarded),
    (1, exit::switch),
    (26, idiom::idiom),
    (12, dependence::tangle),
    (3, dependence::unrolled),
    (4, in_place::convert),
    (20, guessed::statement),
    (16, shaped::statement),
];

impl Maker<'_> {
    pub fn statement(&mut self) {
        self.choices.weighted(UNCONDITIONAL)(self);
    }

    /// Makes `value` matter: stores it, alone or combined with something else, or uses it after the loop.
    pub fn consume(&mut self, value: Value) {
        let ty = self.ty(value);
        match self.choices.below(8) {
            0..4 => self.store(value),
            4..7 => {
                let other = self.value(ty);
                let sum = self.op(add(ty), &[value, other]);
                self.store(sum);
            }
            _ => self.keep(value),
        }
    }

    fn keep(&mut self, value: Value) {
        let zero = self.number(self.ty(value), 0);
        self.current.live_outs.push(LiveOut { value, early: zero, skipped: zero });
    }
}

pub(super) fn add(ty: Scalar) -> BinaryOp {
    if ty.is_float() { BinaryOp::FAdd } else { BinaryOp::Add }
}

pub(super) fn subtract(ty: Scalar) -> BinaryOp {
    if ty.is_float() { BinaryOp::FSub } else { BinaryOp::Sub }
}

fn anywhere(maker: &mut Maker<'_>) {
    let kind = if maker.depth < 3 { maker.choices.weighted(ANYWHERE) } else { store };
    kind(maker);
}

fn store(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let value = maker.value(ty);
    maker.store(value);
}

/// `*p += x`
fn update(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let address = maker.any_address(ty);
    let operands = [maker.load_at(address, ty), maker.value(ty)];
    let sum = maker.op(add(ty), &operands);
    maker.store_at(address, sum);
}

fn conditional(maker: &mut Maker<'_>) {
    maker.fork(&mut |maker| {
        anywhere(maker);
        if maker.choices.chance(15) {
            anywhere(maker);
        }
    });
}

/// Calls `touch` with the address of most members of a record, not always in order.
fn each_member(maker: &mut Maker<'_>, ty: Scalar, mut touch: impl FnMut(&mut Maker<'_>, Value)) {
    let members = maker.choices.pick(&[2, 2, 3, 3, 4, 4, 5, 8]);
    let stream = maker.record_stream(ty, members);
    let first = maker.choices.between(0, members - 1);
    let gap_percent = maker.choices.pick(&[0, 0, 40]);
    for position in 0..members {
        if position == 0 || !maker.choices.chance(gap_percent) {
            let member = maker.number(Scalar::I64, (first + position) % members);
            let address = maker.address(stream, Some(member));
            touch(maker, address);
        }
    }
}

fn read_records(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let mut total: Option<Value> = None;
    each_member(maker, ty, |maker, address| {
        let member = maker.load_at(address, ty);
        maker.pool.push(member);
        // Members are subtracted, so that swapping two shows.
        total = Some(total.map_or(member, |total| maker.op(subtract(ty), &[member, total])));
    });
    total.into_iter().for_each(|total| maker.store(total));
}

fn write_records(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let is_update = maker.choices.chance(30);
    maker.depth += 2;
    each_member(maker, ty, |maker, address| {
        let mut value = maker.value(ty);
        if is_update {
            let old = maker.load_at(address, ty);
            value = maker.op(add(ty), &[old, value]);
        }
        maker.store_at(address, value);
    });
    maker.depth -= 2;
}

fn last_value(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let value = if maker.choices.chance(15) { maker.condition() } else { maker.value(ty) };
    maker.keep(value);
}

/// Uses a pointer induction as a number. Only its distance from its start is the same in every layout of memory.
fn pointer_value(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let start = maker.array(Data::Any(ty), false);
    let ends = [maker.pointer_induction(start, ty), start];
    let ends = ends.map(|pointer| maker.build().cast(CastOp::PtrToInt, pointer, Scalar::I64));
    let distance = maker.op(BinaryOp::Sub, &ends);
    maker.consume(distance);
}
