use itertools::{Itertools, iproduct};
use vplan_ir::{Access, BinaryOp, Builder, CastOp, Flags, Function, IntPredicate, Op, ReduceOp, Scalar, Type, Value};
use vplan_legalize::Contract;

use crate::support::{check, function, insts};

const ELEMENTS: [Scalar; 4] = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64];
const LANES: [u32; 6] = [1, 3, 8, 12, 32, 48];

/// Splits a function that loads two vectors and stores what `build` makes of them.
fn split(ty: Type, build: impl Fn(&mut Builder<'_>, Value, Value) -> Value) -> Function {
    let before = function(&[Scalar::Ptr.into(); 3], |ir, arrays| {
        let [a, b] = [arrays[0], arrays[1]].map(|array| ir.load(ty, array, Access::aligned(8)));
        let result = build(ir, a, b);
        ir.store(arrays[2], result, Access::aligned(8))
    });
    let after = check(&before, &Contract::new(128, |_, _, _| true), 4).unwrap();
    for ty in
        insts(&after).flat_map(|(value, inst)| inst.operands.iter().copied().chain([value])).map(|it| after.ty(it))
    {
        assert!(ty.lanes() * ty.element().bits().max(8) <= 128, "{after}");
    }
    after
}

#[test]
fn conversions_and_masks_change_their_number_of_pieces() {
    for (from, to, lanes) in iproduct!(ELEMENTS, ELEMENTS, LANES) {
        split(Type::vector(from, lanes), |ir, a, b| {
            let is_less = ir.op(IntPredicate::Slt, &[a, b]);
            let [a, b] = [a, b].map(|side| ir.resize(side, to, true));
            let is_above = ir.op(IntPredicate::Ugt, &[a, b]);
            let mask = ir.op(BinaryOp::Xor, &[is_less, is_above]);
            let mask = ir.permute(mask, (0..lanes).rev());
            ir.op(Op::Select, &[mask, a, b])
        });
    }
}

#[test]
fn any_shuffle_is_gathered_from_the_pieces() {
    let mut random = fastrand::Rng::with_seed(1);
    for (element, from, to) in iproduct!(ELEMENTS, LANES, LANES) {
        let scattered = (0..to).map(|_| random.u32(..2 * from)).collect_vec();
        let in_order = (0..to).map(|lane| lane % (2 * from)).collect_vec();
        for picks in [scattered, in_order] {
            split(Type::vector(element, from), |ir, a, b| ir.shuffle(a, b, picks.iter().copied()));
        }
    }
}

#[test]
fn single_lanes_reductions_and_the_bits_of_masks_come_from_the_right_pieces() {
    for (element, lanes) in iproduct!(ELEMENTS, LANES) {
        let ty = Type::vector(element, lanes);
        split(ty, |ir, a, b| {
            let last = ir.extract(a, lanes - 1);
            let all = ir.splat(last, lanes);
            let total = ir.reduce(ReduceOp::Add, Flags::empty(), &[b]);
            ir.insert(all, total, lanes / 2)
        });
        split(ty, |ir, a, b| {
            let mask = ir.op(IntPredicate::Ult, &[a, b]);
            let bits = ir.bitcast(mask, Scalar::Int(lanes as u8));
            ir.cast(CastOp::ZExt, bits, Scalar::I64)
        });
        split(ty, |ir, a, _| ir.bitcast(a, Type::vector(Scalar::I8, ty.bits() / 8)));
    }
}

#[test]
fn a_loop_carries_each_piece() {
    let ty = Type::vector(Scalar::I32, 20);
    let after = split(ty, |ir, a, b| {
        let (entry, body, exit) = (ir.block, ir.function.add_block(), ir.function.add_block());
        let is_less = ir.op(IntPredicate::Slt, &[a, b]);
        let (no, yes) = (ir.int(Scalar::BOOL, 0), ir.int(Scalar::BOOL, 1));
        ir.jump(body);
        ir.block = body;
        let [sum, mask, is_last] = [a, is_less, no].map(|start| ir.phi(ir.ty(start), &[(entry, start)]));
        let added = ir.op(BinaryOp::Add, &[sum, b]);
        let next = ir.op(Op::Select, &[mask, added, sum]);
        let is_above = ir.op(IntPredicate::Ugt, &[next, b]);
        [(sum, next), (mask, is_above), (is_last, yes)]
            .into_iter()
            .for_each(|(phi, it)| ir.add_incoming(phi, body, it));
        ir.branch(is_last, exit, body);
        ir.block = exit;
        next
    });
    assert_eq!(after.to_string().matches("phi").count(), 5 + 2 + 1);
}
