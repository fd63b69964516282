//! The instructions that the emitter takes. Legalization expands all others, and splits vectors into registers.

use vplan_ir::{
    BinaryOp, CastOp, FloatPredicate, Function, GroupSum, Inst, InstKind, Intrinsic, Op, ReduceOp, Scalar, Type,
};
use vplan_legalize::Contract;

/// What Cranelift takes, on any machine.
pub fn contract() -> Contract {
    Contract::new(128, takes)
}

fn takes(function: &Function, inst: &Inst, ty: Type) -> bool {
    let Some(&last) = inst.operands.last() else { return true };
    let from = function.ty(last);
    match inst.kind {
        InstKind::Op(Op::Cast(CastOp::Bitcast)) => repacks(from, ty),
        // A 16-bit float is held as an integer, so it can only be moved.
        InstKind::Op(op) if from.element().is_half() || ty.element().is_half() => matches!(op, Op::Select | Op::Freeze),
        InstKind::Op(Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr)) => {
            !ty.is_vector() && ty.element().is_regular() && inst.operands[0] == inst.operands[1]
        }
        InstKind::Op(op) if !ty.is_vector() => takes_scalars(op, from.element(), ty.element()),
        InstKind::Op(Op::Binary(op)) if op.is_shift() => {
            let has_one_amount = function.constant_bits(last).is_some() || function.splat_source(last).is_some();
            ty.element().is_regular() && has_one_amount
        }
        InstKind::Op(op) => takes_vectors(op, from.element(), ty.element()),
        InstKind::Gep(_) => !ty.is_vector(),
        InstKind::Load(_) => can_be_moved(ty),
        InstKind::Store(_) => can_be_moved(from),
        InstKind::Extract | InstKind::Insert => function.constant_bits(last).is_some(),
        InstKind::Reduce(op) => from.element() == Scalar::BOOL && matches!(op, ReduceOp::And | ReduceOp::Or),
        InstKind::GroupSum(sum) => sum == GroupSum::DotWords,
        InstKind::MaskedLoad(_) | InstKind::MaskedStore(_) | InstKind::Fill { .. } | InstKind::Lookup => false,
        _ => true,
    }
}

fn can_be_moved(ty: Type) -> bool {
    ty.element().is_regular() || ty == Scalar::BOOL.into()
}

fn repacks(from: Type, to: Type) -> bool {
    let is_bits_of_mask = from.element() == Scalar::BOOL && !to.is_vector() && to.element().is_int();
    from == to || is_bits_of_mask || (from.element().is_regular() && to.element().is_regular())
}

/// `from` is the type of the last operand.
fn takes_scalars(op: Op, from: Scalar, to: Scalar) -> bool {
    use {CastOp::*, FloatPredicate::*, Intrinsic::*};
    match op {
        Op::Select | Op::Freeze | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => true,
        Op::Cast(CastOp::Trunc | ZExt | SExt | PtrToInt | IntToPtr) => true,
        Op::Cast(SiToFp | UiToFp) => matches!(from.bits(), 32 | 64),
        Op::Cast(FpToSi | FpToUi) | Op::Intrinsic(FpToSiSat | FpToUiSat) => matches!(to.bits(), 32 | 64),
        _ if !from.is_regular() => false,
        // Not every back end has the others.
        Op::FCmp(predicate) => matches!(predicate, Oeq | Ogt | Oge | Olt | Ole | Ord | Uno | Une),
        Op::Binary(op) => op != BinaryOp::FRem,
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat | SCmp | UCmp) => false,
        Op::Intrinsic(Round | Rint | NearbyInt | MinNum | MaxNum | FMulAdd) => false,
        _ => true,
    }
}

fn takes_vectors(op: Op, from: Scalar, to: Scalar) -> bool {
    use {CastOp::*, Intrinsic::*};
    match op {
        Op::Select | Op::Freeze | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => true,
        Op::Cast(SExt) if from == Scalar::BOOL => to.is_regular(),
        _ if !from.is_regular() => false,
        Op::Cast(ZExt | SExt | FpExt) => to.bits() == 2 * from.bits(),
        Op::Cast(CastOp::Trunc | FpTrunc) => to.is_regular() && from.bits() == 2 * to.bits(),
        Op::Cast(PtrToInt | IntToPtr | SiToFp | UiToFp) => from.bits() == to.bits(),
        Op::Cast(FpToSi | FpToUi) | Op::Intrinsic(FpToSiSat | FpToUiSat) => from == Scalar::F32 && to == Scalar::I32,
        Op::Binary(BinaryOp::Mul) => from != Scalar::I8,
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) => from.bits() <= 16,
        Op::Intrinsic(CtPop) => from == Scalar::I8,
        Op::Intrinsic(Ctlz | Cttz | BitReverse | BSwap | CopySign) => false,
        _ => !op.is_division() && takes_scalars(op, from, to),
    }
}
