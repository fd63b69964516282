use itertools::iproduct;
use vplan_ir::{
    BinaryOp, CastOp, FloatPredicate, Function, Gep, GepStep, GroupSum, Inst, InstKind, IntPredicate, Intrinsic, Op,
    ReduceOp, Scalar, Type,
};
use vplan_legalize::{Contract, legalize};

use crate::support::{INTEGERS, check, function, insts};

/// A host that takes only the operations which the rules are made of.
fn takes_little(function: &Function, inst: &Inst, ty: Type) -> bool {
    use {CastOp::*, FloatPredicate::*, Intrinsic::*};
    let Some(&last) = inst.operands.last() else { return true };
    let (from, to) = (function.ty(last).element(), ty.element());
    let is_regular = |element: Scalar| matches!(element.bits(), 8 | 16 | 32 | 64);
    let op = match inst.kind {
        InstKind::Op(op) => op,
        InstKind::Extract | InstKind::Insert => return function.constant_bits(last).is_some(),
        InstKind::Shuffle(_) | InstKind::Return => return true,
        _ => return false,
    };
    match op {
        Op::Select | Op::Freeze | Op::Cast(Bitcast) | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => true,
        Op::Cast(ZExt | SExt | CastOp::Trunc) if !ty.is_vector() || (op == SExt.into() && from == Scalar::BOOL) => true,
        Op::Cast(ZExt | SExt) => is_regular(from) && to.bits() == 2 * from.bits(),
        Op::Cast(CastOp::Trunc) => is_regular(to) && from.bits() == 2 * to.bits(),
        Op::Cast(PtrToInt | IntToPtr) => from.bits() == to.bits(),
        Op::Cast(_) | Op::Intrinsic(FpToSiSat | FpToUiSat) => [from, to].iter().all(|it| matches!(it.bits(), 32 | 64)),
        _ if !is_regular(from) => false,
        Op::FCmp(predicate) => matches!(predicate, Oeq | Ogt | Oge | Olt | Ole | Ord | Uno | Une),
        Op::Binary(BinaryOp::Mul) => !ty.is_vector() || from != Scalar::I8,
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat | FShl | FShr | SCmp | UCmp) => false,
        Op::Intrinsic(Round | Rint | NearbyInt | CopySign | MinNum | MaxNum | FMulAdd) => false,
        Op::Intrinsic(_) => !ty.is_vector() || matches!(op, Op::Intrinsic(SMin | SMax | UMin | UMax)),
        _ => true,
    }
}

fn host() -> Contract {
    Contract::new(4096, takes_little)
}

fn single(kind: InstKind, operands: &[Type], ty: Type) -> Function {
    function(operands, |ir, arguments| ir.push(Inst::new(kind, arguments), ty))
}

#[test]
fn every_operation_keeps_its_meaning() {
    let ops = (BinaryOp::ALL.iter().map(|&op| Op::from(op)))
        .chain(CastOp::ALL.iter().map(|&op| op.into()))
        .chain(Intrinsic::ALL.iter().map(|&op| op.into()))
        .chain(IntPredicate::ALL.iter().map(|&op| op.into()))
        .chain(FloatPredicate::ALL.iter().map(|&op| op.into()));
    let elements = [&INTEGERS[..], &[Scalar::F32, Scalar::F64]].concat();
    let mut checked = 0;
    for (op, &from, &to, lanes) in iproduct!(ops, &elements, &elements, [0, 2]) {
        let before = single(InstKind::Op(op), &vec![Type::vector(from, lanes); op.arity()], Type::vector(to, lanes));
        if vplan_ir::verify(&before).is_err() {
            continue;
        }
        // These depend on the width, so an odd one has no other form.
        let counts_bits = matches!(op, Op::Intrinsic(_)) && !matches!(from.bits(), 8 | 16 | 32 | 64);
        match check(&before, &host(), 100) {
            Some(_) => checked += 1,
            None => assert!(counts_bits, "{before}"),
        }
    }
    assert!(checked > 1000, "{checked}");
}

#[test]
fn a_funnel_shift_by_one_amount_stays_in_vectors() {
    let ty = Type::vector(Scalar::I16, 4);
    for (which, constant) in iproduct!([Intrinsic::FShl, Intrinsic::FShr], [None, Some(0), Some(3), Some(16), Some(21)])
    {
        let before = function(&[ty, ty, Scalar::I16.into()], |ir, arguments| {
            let amount = constant.map_or(arguments[2], |amount| ir.int(Scalar::I16, amount));
            let amounts = ir.splat(amount, 4);
            ir.op(which, &[arguments[0], arguments[1], amounts])
        });
        let after = check(&before, &host(), 100).unwrap();
        assert!(insts(&after).all(|(_, inst)| inst.kind != InstKind::Extract), "{after}");
    }
}

#[test]
fn work_across_lanes_keeps_its_meaning() {
    let words = Type::vector(Scalar::I32, 5);
    let index = Type::from(Scalar::Int(3));
    let mut cases = vec![
        single(InstKind::Extract, &[words, index], Scalar::I32.into()),
        single(InstKind::Insert, &[words, Scalar::I32.into(), index], words),
    ];
    for is_total in [false, true] {
        cases.push(single(InstKind::Fill { is_total }, &[words, words, words.with_element(Scalar::BOOL)], words));
    }
    for op in [ReduceOp::Add, ReduceOp::Xor, ReduceOp::SMin, ReduceOp::UMax] {
        cases.push(single(InstKind::Reduce(op), &[words], Scalar::I32.into()));
    }
    let floats = [Scalar::F32.into(), words.with_element(Scalar::F32)];
    cases.push(single(InstKind::Reduce(ReduceOp::FAdd), &floats, Scalar::F32.into()));
    for sum in [GroupSum::AbsDiffBytes, GroupSum::DotWords, GroupSum::DotMixedBytes, GroupSum::DotBytePairs] {
        let operand = Type::vector(Scalar::Int(sum.operand_bits()), 16);
        cases.push(function(&[operand; 2], |ir, sides| ir.group_sum(sum, sides[0], sides[1])));
    }
    let steps = Gep::new([GepStep::Scaled(12), GepStep::Field(4), GepStep::Scaled(8)], None);
    let operands = [Scalar::Ptr.into(), words, Scalar::I32.into(), Scalar::I16.into()];
    cases.push(single(InstKind::Gep(steps), &operands, words.with_element(Scalar::Ptr)));
    for before in cases {
        check(&before, &host(), 200).unwrap_or_else(|| panic!("{before}"));
    }
}

#[test]
fn what_has_no_other_form_is_named_unless_it_is_the_hosts_own() {
    let mut function = single(InstKind::Op(BinaryOp::FRem.into()), &[Scalar::F32.into(); 2], Scalar::F32.into());
    let contract = Contract::new(128, |_, inst, _| inst.op().is_none());
    assert_eq!(legalize(&mut function, &contract, |_| true), Ok(false));
    let error = legalize(&mut function, &contract, |_| false).unwrap_err();
    assert_eq!(error.to_string(), "the host does not take `%2: f32 = frem %0, %1`");
}
