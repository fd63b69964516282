//! Each invariant of the verifier, broken once; and the odd things that it must let through.

use vplan_ir::VerifyCause::*;
use vplan_ir::{
    Access, BinaryOp, Block, Builder, CastOp, Constant, Effects, Flags, Function, GroupSum, HostId, Inst, InstKind,
    IntPredicate, Intrinsic, Op, Opaque, ReduceOp, Scalar, Type, Value, ValueDef, VerifyCause, verify,
};

const I32: Type = Type::scalar(Scalar::I32);
const V4: Type = Type::vector(Scalar::I32, 4);
const PTR: Type = Type::scalar(Scalar::Ptr);

/// Verifies what `make` adds to a function whose entry it must end. It gets an `i1`, an `i32`, a vector and a pointer.
fn verdict(make: impl FnOnce(&mut Builder<'_>, [Value; 4])) -> Option<VerifyCause> {
    let mut function = Function::new("f", &[Scalar::BOOL.into(), I32, V4, PTR], Type::VOID);
    let (entry, arguments) = (function.add_block(), function.arguments().try_into().unwrap());
    make(&mut Builder::new(&mut function, entry), arguments);
    assert!(function.to_string().ends_with('}'), "even a malformed function prints");
    verify(&function).err().map(|error| error.cause)
}

fn straight(make: impl FnOnce(&mut Builder<'_>, [Value; 4]) -> Value) -> Option<VerifyCause> {
    verdict(|b, arguments| {
        make(b, arguments);
        b.ret(None);
    })
}

/// The entry goes to a join directly and through a side block. `make` gets both, and a value of the side block.
fn joined(make: impl FnOnce(&mut Builder<'_>, [Block; 2], [Value; 2]) -> Value) -> Option<VerifyCause> {
    straight(|b, [flag, x, ..]| {
        let (entry, side, join) = (b.block, b.function.add_block(), b.function.add_block());
        b.branch(flag, side, join);
        b.block = side;
        let doubled = b.op(BinaryOp::Add, &[x, x]);
        b.jump(join);
        b.block = join;
        make(b, [entry, side], [x, doubled])
    })
}

fn opaque(is_terminator: bool, is_pad: bool) -> Inst {
    let mut opaque = Opaque::new(HostId(0), "host", Effects::UNKNOWN);
    (opaque.is_terminator, opaque.is_pad) = (is_terminator, is_pad);
    Inst::new(InstKind::Opaque(opaque.into()), &[])
}

#[test]
fn layout() {
    assert_eq!(verify(&Function::new("f", &[], Type::VOID)).unwrap_err().cause, NoBlocks);
    assert_eq!(verdict(|_, _| {}), Some(NoTerminator));
    assert_eq!(straight(|b, _| b.ret(None)), Some(EarlyTerminator));
    assert_eq!(verdict(|b, _| _ = b.jump(b.block)), Some(EdgeToEntry));
    assert_eq!(verdict(|b, _| _ = b.jump(Block::default())), Some(MissingBlock));
    assert_eq!(verdict(|b, [flag, ..]| b.function.place(flag, b.block, 0)), Some(Misplaced));
    let twice = straight(|b, [_, x, ..]| {
        let sum = b.op(BinaryOp::Add, &[x, x]);
        b.function.place(sum, b.block, 0);
        sum
    });
    assert_eq!(twice, Some(Misplaced));
    for late in [opaque(false, true), Inst::new(InstKind::Phi, &[])] {
        let cause = straight(|b, [_, x, ..]| {
            b.op(BinaryOp::Add, &[x, x]);
            b.function.insert(b.block, 1, late, I32)
        });
        assert_eq!(cause, Some(NotAtStart));
    }
}

#[test]
fn removed_and_unplaced_operands() {
    let removed = straight(|b, [_, x, ..]| {
        let first = b.op(BinaryOp::Add, &[x, x]);
        let second = b.op(BinaryOp::Add, &[x, first]);
        b.function.retain_insts(b.block, |value| value != first);
        second
    });
    assert_eq!(removed, Some(MissingOperand(1)));
    let unplaced = straight(|b, _| {
        let nowhere = b.function.add_value(ValueDef::Inst(opaque(false, false)), I32);
        b.op(Op::Freeze, &[nowhere])
    });
    assert_eq!(unplaced, Some(MissingOperand(0)));
}

#[test]
fn phis_and_dominance() {
    assert_eq!(joined(|b, [entry, side], [x, y]| b.phi(I32, &[(side, y), (entry, x)])), None);
    assert_eq!(joined(|b, [entry, _], [x, _]| b.phi(I32, &[(entry, x)])), Some(PhiEdges));
    assert_eq!(joined(|b, [entry, _], [x, _]| b.phi(I32, &[(entry, x), (entry, x)])), Some(PhiEdges));
    assert_eq!(joined(|b, [entry, side], [x, y]| b.phi(I32, &[(side, x), (entry, y)])), Some(NotDominated(1)));
    assert_eq!(joined(|b, _, [x, y]| b.op(BinaryOp::Add, &[y, x])), Some(NotDominated(0)));
    assert_eq!(straight(|b, [_, x, ..]| uses_itself(b, x)), Some(NotDominated(1)));
}

fn uses_itself(b: &mut Builder<'_>, x: Value) -> Value {
    let sum = b.op(BinaryOp::Add, &[x, x]);
    b.function.inst_mut(sum).unwrap().operands[1] = sum;
    sum
}

#[test]
fn unreachable_code_may_use_anything() {
    let cause = joined(|b, _, [_, y]| {
        b.ret(None);
        b.block = b.function.add_block();
        b.phi(I32, &[]);
        uses_itself(b, y)
    });
    assert_eq!(cause, None);
}

#[test]
fn a_terminator_may_define_a_value() {
    let cause = straight(|b, _| {
        let (entry, next) = (b.block, b.function.add_block());
        let result = b.push(opaque(true, false).with_blocks(&[next]), I32);
        b.block = next;
        let phi = b.phi(I32, &[(entry, result)]);
        b.op(BinaryOp::Add, &[phi, result])
    });
    assert_eq!(cause, None);
}

#[test]
fn a_switch_with_many_edges_to_one_block() {
    const CASES: i64 = 50_000;
    let with_last = |last_case: i64, last_value: i64| {
        straight(|b, [_, x, ..]| {
            let (entry, join) = (b.block, b.function.add_block());
            let cases: Vec<(i64, Block)> = (1..CASES).chain([last_case]).map(|case| (case, join)).collect();
            b.switch(x, join, &cases);
            b.block = join;
            let values = (0..CASES).map(|_| 7).chain([last_value]);
            let incoming: Vec<(Block, Value)> = values.map(|value| (entry, b.int(I32, value))).collect();
            b.phi(I32, &incoming)
        })
    };
    assert_eq!(with_last(0, 7), None);
    assert_eq!(with_last(0, 8), Some(PhiConflict));
    assert_eq!(with_last(9, 7), Some(BadCase(CASES as usize)));
}

#[test]
fn types() {
    let access = Access::aligned(4);
    assert_eq!(straight(|b, [_, x, ..]| b.op(BinaryOp::Add, &[x])), Some(OperandCount(2)));
    assert_eq!(straight(|b, [_, x, v, _]| b.op(BinaryOp::Add, &[x, v])), Some(OperandType(1, V4)));
    assert_eq!(straight(|b, [_, x, ..]| b.op(BinaryOp::FAdd, &[x, x])), Some(OperandType(0, I32)));
    assert_eq!(straight(|b, [.., p]| b.op(IntPredicate::Ult, &[p, p])), None);
    assert_eq!(straight(|b, [flag, _, v, _]| b.op(Op::Select, &[flag, v, v])), None);
    assert_eq!(straight(|b, [_, x, v, _]| b.op(Op::Select, &[x, v, v])), Some(OperandType(0, I32)));
    assert_eq!(straight(|b, [_, x, ..]| b.cast(CastOp::ZExt, x, Scalar::I32)), Some(ResultType(I32)));
    assert_eq!(straight(|b, [_, _, v, _]| b.bitcast(v, Type::vector(Scalar::F64, 2))), None);
    assert_eq!(straight(|b, [_, _, v, _]| b.bitcast(v, I32)), Some(ResultType(I32)));
    assert_eq!(straight(|b, [.., p]| b.bitcast(p, Scalar::I64)), Some(ResultType(Scalar::I64.into())));
    assert_eq!(straight(|b, [flag, ..]| b.op(Intrinsic::BSwap, &[flag])), Some(ResultType(Scalar::BOOL.into())));
    assert_eq!(straight(|b, [.., v, p]| b.ptr_add(p, v, 4, Flags::empty())), None);
    assert_eq!(straight(|b, [.., p]| b.ptr_add(p, p, 4, Flags::empty())), Some(OperandType(1, PTR)));
    assert_eq!(straight(|b, [.., p]| b.load(Scalar::Opaque(HostId(1)), p, access)), None);
    assert_eq!(straight(|b, [.., p]| b.load(I32, p, Access::aligned(3))), Some(BadAlignment(3)));
    assert_eq!(straight(|b, [.., v, p]| b.masked_store(p, v, v, access)), Some(OperandType(2, V4)));
    assert_eq!(straight(|b, [.., v, _]| b.shuffle(v, v, [7, 8])), Some(BadLane(8)));
    assert_eq!(straight(|b, [.., v, _]| b.reduce(ReduceOp::FMin, Flags::empty(), &[v])), Some(OperandType(0, V4)));
    assert_eq!(straight(|b, [.., v, _]| b.group_sum(GroupSum::DotWords, v, v)), Some(OperandType(0, V4)));
    let fill = |operands: &[Value]| Inst::new(InstKind::Fill { is_total: false }, operands);
    assert_eq!(straight(|b, [.., v, _]| b.push(fill(&[v, v, v]), V4)), Some(OperandType(2, V4)));
    assert_eq!(verdict(|b, [_, x, ..]| _ = b.ret(Some(x))), Some(OperandCount(0)));
    assert_eq!(verdict(|b, _| _ = b.push(Inst::new(InstKind::Jump, &[]), Type::VOID)), Some(BlockCount(1)));
    for (ty, constant) in
        [(I32, Constant::Bits(1 << 32)), (PTR, Constant::Bits(8)), (V4, Constant::Lanes([None].into()))]
    {
        let cause = straight(|b, _| {
            let constant = b.function.constant(ty, constant);
            b.op(Op::Freeze, &[constant])
        });
        assert_eq!(cause, Some(BadConstant(0)));
    }
}
