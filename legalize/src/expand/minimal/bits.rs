//! Bitcasts that no register can do, since a side is a mask or has lanes of an odd width.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Builder, CastOp, Constant, Flags, IntPredicate, ReduceOp, Scalar, Type, Value};

use crate::expand::{int, with_constant};

pub(super) fn bitcast(ir: &mut Builder<'_>, value: Value, to: Type) -> Value {
    let from = ir.ty(value);
    let is_integer = |ty: Type| !ty.is_vector() && ty.element().is_int();
    if from.element() == Scalar::BOOL && is_integer(to) {
        let weights = weights(ir, from.lanes());
        let signs = ir.cast(CastOp::SExt, value, ir.ty(weights).element());
        let bits = ir.op(BinaryOp::And, &[signs, weights]);
        let word = ir.reduce(ReduceOp::Or, Flags::empty(), &[bits]);
        return ir.resize(word, to.element(), false);
    }
    if is_integer(from) && to.element() == Scalar::BOOL {
        let weights = weights(ir, to.lanes());
        let word = ir.resize(value, ir.ty(weights).element(), false);
        let words = ir.splat(word, to.lanes());
        let bits = ir.op(BinaryOp::And, &[words, weights]);
        return ir.op(IntPredicate::Eq, &[bits, weights]);
    }
    let old =
        (0..from.lanes()).map(|lane| if from.is_vector() { ir.extract(value, lane) } else { value }).collect_vec();
    let new = regroup(ir, &old, to.element());
    if !to.is_vector() {
        return new[0];
    }
    let empty = ir.poison(to);
    (0..).zip(new).fold(empty, |vector, (lane, scalar)| ir.insert(vector, scalar, lane))
}

/// A vector that has bit k set in lane k.
fn weights(ir: &mut Builder<'_>, lanes: u32) -> Value {
    let ty = Type::vector(int(lanes.next_power_of_two().max(8)), lanes);
    ir.function.constant(ty, Constant::Lanes((0..lanes).map(|lane| Some(1 << lane)).collect()))
}

/// The bits of some scalars of one type, from the lowest on, as scalars of the type `to`.
pub(crate) fn regroup(ir: &mut Builder<'_>, scalars: &[Value], to: Scalar) -> Vec<Value> {
    let old_bits = ir.ty(scalars[0]).bits();
    let new_bits = to.bits();
    let as_word = |&scalar: &Value| {
        let integer = if ir.ty(scalar).element().is_int() { scalar } else { ir.bitcast(scalar, int(old_bits)) };
        ir.resize(integer, Scalar::I64, false)
    };
    let words = scalars.iter().map(as_word).collect_vec();
    let scalar_from = |start: u32| {
        let mut word = ir.int(Scalar::I64, 0);
        for index in start / old_bits..(start + new_bits).div_ceil(old_bits) {
            let shift = if index * old_bits < start { BinaryOp::LShr } else { BinaryOp::Shl };
            let placed = with_constant(ir, shift, words[index as usize], start.abs_diff(index * old_bits).into());
            word = ir.op(BinaryOp::Or, &[word, placed]);
        }
        let integer = ir.resize(word, int(new_bits), false);
        if to.is_int() { integer } else { ir.bitcast(integer, to) }
    };
    (0..old_bits * scalars.len() as u32).step_by(new_bits as usize).map(scalar_from).collect()
}
