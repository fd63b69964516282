//! The rows of a table. `Target::price` derives the price of all other work from these.

use itertools::iproduct;
use vplan_ir::target::Work;
use vplan_ir::{BinaryOp, CastOp, FloatPredicate, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};

use crate::machines::Machine;
use crate::probe::Probe;

const INTS: [Scalar; 4] = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64];
const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];

/// A probe for each cell: from one lane to as many as fill a register with the narrowest type.
pub fn probes(machine: &Machine) -> Vec<Probe> {
    let mut rows = rows();
    if machine.has_scalable_registers() {
        rows.extend(of_scalable_registers());
    }
    let rows = rows.into_iter().filter(|&(work, _)| (machine.has_row)(work));
    rows.flat_map(|(work, element)| {
        let result = if let Work::Convert(_, result) = work { result } else { element };
        let narrowest = [element.bits(), result.bits()].into_iter().filter(|&bits| bits > 1).min().unwrap_or(8);
        let most = if work == Work::Branch { 1 } else { machine.vector_bits / narrowest };
        (0..=most.ilog2()).map(move |power| Probe { work, element, lanes: 1 << power })
    })
    .collect()
}

fn rows() -> Vec<(Work, Scalar)> {
    let mut rows = vec![(Work::Branch, Scalar::BOOL)];
    rows.extend(iproduct!(on_integers(), INTS).filter(|&row| row != (intrinsic(Intrinsic::BSwap), Scalar::I8)));
    rows.extend(iproduct!(on_floats(), FLOATS));
    let on_any = [Work::Op(Op::Select), Work::Load, Work::Store, Work::TestMask];
    let moves = [Work::Broadcast, Work::Unpack, Work::Pack];
    rows.extend(iproduct!(on_any.into_iter().chain(moves), INTS.into_iter().chain(FLOATS)));
    let on_masks = [Work::Op(BinaryOp::Or.into()), Work::Reverse, Work::Splice];
    rows.extend(iproduct!(on_masks.into_iter().chain(moves), [Scalar::BOOL]));
    rows.extend(iproduct!([Work::Gather, Work::Scatter], [Scalar::I32, Scalar::I64]));
    rows.extend(conversions());
    use GroupSum::*;
    let sums = [AbsDiffBytes, DotWords, DotSignedBytes, DotUnsignedBytes, DotMixedBytes];
    rows.extend(sums.map(|sum| (Work::GroupSum(sum), Scalar::Int(sum.operand_bits()))));
    rows
}

/// The work that only SVE and RISC-V have instructions for.
fn of_scalable_registers() -> Vec<(Work, Scalar)> {
    use Work::*;
    let mut rows = vec![(ActiveLanes, Scalar::BOOL)];
    rows.extend(iproduct!([Gather, Scatter], [Scalar::I8, Scalar::I16]));
    rows.extend(iproduct!([StridedLoad, StridedStore, FirstFaultLoad, Compress, SlideUp], INTS));
    rows.extend(iproduct!([OrderedSum], FLOATS));
    rows
}

fn intrinsic(intrinsic: Intrinsic) -> Work {
    Work::Op(intrinsic.into())
}

fn on_integers() -> Vec<Work> {
    use {BinaryOp::*, IntPredicate::*, Intrinsic::*};
    let dear = [Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr];
    let mut works = vec![Work::Op(Add.into()), Work::Op(Or.into())];
    works.extend(dear.map(|op| Work::Op(op.into())));
    works.extend(dear.map(Work::ByConstant));
    works.extend([Eq, Ne, Sgt, Sge, Ugt, Uge].map(|predicate| Work::Op(predicate.into())));
    works.extend(
        [Abs, SMin, UMin, SAddSat, UAddSat, USubSat, FShl, CtPop, Ctlz, Cttz, BSwap, BitReverse].map(intrinsic),
    );
    works.extend([ReduceOp::Add, ReduceOp::Mul, ReduceOp::Or, ReduceOp::SMin, ReduceOp::UMin].map(Work::Reduce));
    works.extend([Work::MaskedLoad, Work::MaskedStore, Work::Reverse, Work::Splice]);
    works.extend((2..=8).map(Work::Deinterleave).chain((2..=8).map(Work::Interleave)));
    works
}

fn on_floats() -> Vec<Work> {
    use {BinaryOp::*, FloatPredicate::*, Intrinsic::*};
    let mut works = vec![Work::Op(Op::FNeg)];
    works.extend([FAdd, FMul, FDiv, FRem].map(|op| Work::Op(op.into())));
    works.extend([Olt, Ult, One].map(|predicate| Work::Op(predicate.into())));
    works.extend([Sqrt, FAbs, CopySign, Floor, Round, MinNum, Minimum, Fma].map(intrinsic));
    works.extend([ReduceOp::FAdd, ReduceOp::FMul, ReduceOp::FMin, ReduceOp::FMinimum].map(Work::Reduce));
    works
}

fn conversions() -> Vec<(Work, Scalar)> {
    use CastOp::*;
    let row = |op: Op, from, to| (Work::Convert(op, to), from);
    let mut rows = vec![row(FpExt.into(), Scalar::F32, Scalar::F64), row(FpTrunc.into(), Scalar::F64, Scalar::F32)];
    let with_bool = || [Scalar::BOOL].into_iter().chain(INTS);
    for (narrow, wide) in iproduct!(with_bool(), INTS).filter(|(narrow, wide)| narrow.bits() < wide.bits()) {
        rows.extend([row(ZExt.into(), narrow, wide), row(SExt.into(), narrow, wide), row(Trunc.into(), wide, narrow)]);
    }
    rows.extend(iproduct!([SiToFp, UiToFp], with_bool(), FLOATS).map(|(op, from, to)| row(op.into(), from, to)));
    let to_integers = [FpToSi.into(), FpToUi.into(), Intrinsic::FpToSiSat.into(), Intrinsic::FpToUiSat.into()];
    rows.extend(iproduct!(to_integers, FLOATS, INTS).map(|(op, from, to)| row(op, from, to)));
    for (int, float) in [(Scalar::I32, Scalar::F32), (Scalar::I64, Scalar::F64)] {
        rows.extend([row(Bitcast.into(), int, float), row(Bitcast.into(), float, int)]);
    }
    rows
}
