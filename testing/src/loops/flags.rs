//! Adds poison flags that hold wherever the inputs lead, and perhaps nowhere else.

use fastrand::Rng;
use slotmap::SecondaryMap;
use vplan_ir::interpret::{Lane, Memory, Trap, evaluate, offset_address};
use vplan_ir::{BinaryOp, CastOp, Flags, Function, Inst, InstKind, Intrinsic, Op, Scalar, Value};

use super::Input;

/// Tries each flag with a chance of `percent`.
pub(super) fn add_true_flags(function: &mut Function, inputs: &[Input], percent: u8, mut rng: Rng) -> Result<(), Trap> {
    let mut holding: SecondaryMap<Value, Flags> = SecondaryMap::new();
    for (value, inst) in function.blocks().flat_map(|block| function.body(block)) {
        holding.insert(value, candidates(function, inst).iter().filter(|_| rng.u8(..100) < percent).collect());
    }
    for input in inputs.iter().filter(|_| percent > 0) {
        let (memory, _) = input.instantiate();
        input.trace(function, |value, inst, operands, _| {
            let holds = |flags: Flags| is_defined(function, &memory, (value, inst), flags, operands);
            if !holding[value].is_empty() && !holds(holding[value]) {
                holding[value] = holding[value].iter().filter(|&flag| holds(flag)).collect();
            }
        })?;
    }
    for (value, flags) in holding {
        function.inst_mut(value).into_iter().for_each(|inst| inst.flags |= flags);
    }
    Ok(())
}

fn candidates(function: &Function, inst: &Inst) -> Flags {
    use BinaryOp::*;
    match inst.kind {
        InstKind::Gep(_) => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
        InstKind::Op(Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc)) => Flags::NUW | Flags::NSW,
        InstKind::Op(Op::Binary(UDiv | SDiv | LShr | AShr)) => Flags::EXACT,
        InstKind::Op(Op::Binary(Or)) => Flags::DISJOINT,
        InstKind::Op(Op::Binary(FAdd | FSub | FMul | FDiv) | Op::FCmp(_)) => Flags::NNAN | Flags::NINF,
        InstKind::Op(Op::Intrinsic(Intrinsic::Minimum | Intrinsic::Maximum))
            if function.ty(inst.operands[0]).is_vector() =>
        {
            Flags::NNAN | Flags::NINF
        }
        InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::UiToFp)) => Flags::NNEG,
        InstKind::Op(Op::ICmp(_)) if function.ty(inst.operands[0]).element() != Scalar::Ptr => Flags::SAMESIGN,
        InstKind::Op(Op::Intrinsic(Intrinsic::Abs)) => Flags::NSW,
        InstKind::Op(Op::Intrinsic(Intrinsic::Ctlz | Intrinsic::Cttz)) => Flags::ZERO_POISON,
        _ => Flags::empty(),
    }
}

fn is_defined(
    function: &Function,
    memory: &Memory,
    (value, inst): (Value, &Inst),
    flags: Flags,
    operands: &[Lane],
) -> bool {
    let ty = |position: usize| function.ty(inst.operands[position]).element();
    match &inst.kind {
        InstKind::Op(op) => {
            matches!(evaluate(*op, flags, ty(operands.len() - 1), function.ty(value).element(), operands), Ok(Some(_)))
        }
        InstKind::Gep(gep) => {
            let steps = gep.steps.iter().zip(1..).map(|(&step, position)| (step, operands[position], ty(position)));
            offset_address(memory, flags, operands[0], steps).is_some()
        }
        _ => false,
    }
}
