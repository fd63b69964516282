//! Values that go from one iteration to the next, other than reductions.

use vplan_ir::{BinaryOp, Flags, Value};

use super::maker::Maker;
use super::statement::{add, subtract};

/// Offers an induction to the body, and perhaps to the code after the loop.
fn finish_induction(maker: &mut Maker<'_>, start: Value, phi: Value, next: Value) {
    maker.carry(phi, next);
    let used = maker.choices.pick(&[phi, phi, next]);
    maker.pool.push(used);
    maker.consume(used);
    if maker.choices.chance(30) {
        let value = maker.choices.pick(&[next, phi]);
        maker.keep_carried(value, phi, start);
    }
}

pub(super) fn integer_induction(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let start = maker.invariant(ty);
    let step = maker.invariant(ty);
    let phi = maker.header_phi(start);
    let op = maker.choices.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub]);
    let next = maker.op(op, &[phi, step]);
    finish_induction(maker, start, phi, next);
}

/// With exact steps if it may be reassociated, and otherwise with steps that round.
pub(super) fn float_induction(maker: &mut Maker<'_>) {
    let ty = maker.wide_float_type();
    let start = maker.exact_invariant(ty);
    let is_strict = maker.choices.chance(15);
    let step = if is_strict { maker.build().float(ty, 0.1) } else { maker.exact_invariant(ty) };
    let phi = maker.header_phi(start);
    let op = maker.choices.pick(&[BinaryOp::FAdd, BinaryOp::FSub]);
    let next = maker.build().op_with(op, if is_strict { Flags::empty() } else { Flags::REASSOC }, &[phi, step]);
    finish_induction(maker, start, phi, next);
}

/// The values that something had one, two or three iterations ago.
pub(super) fn recurrence(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let mut chain: Vec<(Value, Value)> = Vec::new();
    for _ in 0..maker.choices.pick(&[1, 1, 1, 2, 2, 3]) {
        let start = maker.invariant(ty);
        chain.push((maker.header_phi(start), start));
    }
    // A use that comes before the new value has to sink below it, which a store may not be able to do.
    let mut total = chain[chain.len() - 1].0;
    if maker.choices.chance(35) {
        total = maker.op_number(add(ty), total, 3);
        if maker.choices.chance(20) {
            maker.store(total);
        }
    }
    let mut newer = maker.value(ty);
    for &(phi, start) in &chain {
        maker.carry(phi, newer);
        total = maker.op(subtract(ty), &[newer, total]);
        if maker.choices.chance(25) {
            let value = maker.choices.pick(&[phi, newer]);
            maker.keep_carried(value, phi, start);
        }
        newer = phi;
    }
    maker.pool.extend([chain[0].0, total]);
    maker.consume(total);
}

/// A value that depends on itself in any way, so that it is seldom fit for vectors.
pub(super) fn feedback(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let start = maker.invariant(ty);
    let phi = maker.header_phi(start);
    maker.pool.push(phi);
    let operands = [maker.value(ty), phi];
    let next = maker.op(subtract(ty), &operands);
    maker.carry(phi, next);
    maker.keep_carried(next, phi, start);
}
