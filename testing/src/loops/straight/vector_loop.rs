//! A loop that works on short vectors already.

use itertools::Itertools;
use vplan_ir::{Access, BinaryOp, Flags, IntPredicate, Intrinsic, Op, Scalar, Type, Value};

use crate::loops::maker::Maker;
use crate::loops::source::{Data, Source};
use crate::loops::statement::{add, subtract};

pub(super) fn vector_loop(maker: &mut Maker<'_>, _: i64, _: &[Value]) -> Vec<Value> {
    use IntPredicate::*;
    let element = maker.any_type();
    let lanes = maker.choices.pick(&[2, 4, 2, 8]).min(128 / element.bits());
    let ty = Type::vector(element, lanes);
    let arrays = [(); 3].map(|()| maker.array(Data::Any(element), false));
    let last = maker.argument(Source::Between(0, 40), Scalar::I64);
    let is_down = maker.choices.chance(20);
    let zero = maker.number(Scalar::I64, 0);
    let end = if is_down { maker.number(Scalar::I64, -1) } else { maker.op_number(BinaryOp::Add, last, 1) };
    let address = |maker: &mut Maker<'_>, array: Value, index: Value| {
        maker.build().ptr_add(array, index, u64::from(ty.bits() / 8), Flags::empty())
    };
    let access = Access::aligned(element.bytes());
    let invariant = maker.build().load(ty, arrays[1], access);

    let from = maker.block;
    let header = maker.new_block("vectors");
    let after = maker.new_block("after");
    maker.build().jump(header);
    maker.enter(header);
    let index = maker.build().phi(Scalar::I64, &[(from, if is_down { last } else { zero })]);
    let carried = maker.build().phi(ty, &[(from, invariant)]);
    let mut known = vec![invariant];
    for array in &arrays[..maker.choices.between(1, 2) as usize] {
        let address = address(maker, *array, index);
        known.push(maker.build().load(ty, address, access));
    }
    known.extend(maker.choices.chance(10).then_some(carried));
    for _ in 0..maker.choices.between(1, 4) {
        let [left, right] = [known[known.len() - 1], maker.choices.pick(&known)];
        let picks = (0..lanes).map(|_| maker.choices.below(2 * lanes as usize) as u32).collect_vec();
        known.push(match maker.choices.below(5) {
            0 => maker.build().shuffle(left, right, picks),
            1 if element.is_int() => {
                let bytes = maker.build().bitcast(left, Type::vector(Scalar::I8, ty.bits() / 8));
                let doubled = maker.op(BinaryOp::Add, &[bytes, bytes]);
                maker.build().bitcast(doubled, ty)
            }
            2 => maker.op(subtract(element), &[left, right]),
            _ => maker.op(add(element), &[left, right]),
        });
    }
    let result = known[known.len() - 1];
    if maker.choices.chance(80) {
        let array = maker.choices.pick(&[arrays[2], arrays[2], arrays[0]]);
        let address = address(maker, array, index);
        maker.build().store(address, result, access);
    }
    let extrema =
        if element.is_int() { [Intrinsic::SMin, Intrinsic::UMax] } else { [Intrinsic::Minimum, Intrinsic::Maximum] };
    let gathers: Op = if maker.choices.chance(30) { maker.choices.pick(&extrema).into() } else { add(element).into() };
    let next_carried = if maker.choices.chance(70) { maker.op(gathers, &[carried, result]) } else { result };
    let next = maker.op_number(BinaryOp::Add, index, if is_down { -1 } else { 1 });
    maker.build().add_incoming(carried, header, next_carried);
    maker.build().add_incoming(index, header, next);

    let predicate = maker.choices.pick(if is_down { &[Ne, Sgt, Sgt] } else { &[Ne, Slt, Ult] });
    let goes_on = match maker.choices.chance(30) {
        true => maker.op(predicate.swapped(), &[end, next]),
        false => maker.op(predicate, &[next, end]),
    };
    maker.build().branch(goes_on, header, after);
    maker.enter(after);
    let results = (0..lanes).map(|lane| maker.build().extract(next_carried, lane)).collect_vec();
    if maker.choices.chance(70) {
        maker.store_lanes(&results);
    }
    results
}
