//! What Cranelift can do with vectors: 128 bits, with no masks, and with some operations only lane by lane.

use std::sync::OnceLock;

use cranelift_codegen::isa::TargetIsa;
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{BinaryOp, CastOp, GroupSum, Intrinsic, Op, Scalar};

use crate::machine::Machine;
use crate::sse2::Shuffle;

/// The machine that Cranelift generates code for, with the features that the flags of `isa` turn on, if vplan knows
/// it: x86-64 or AArch64.
pub fn target(isa: &dyn TargetIsa) -> Option<&'static Target> {
    // Reading a cost table takes as long as vectorizing a loop.
    static TARGETS: [OnceLock<Target>; Machine::COUNT] = [const { OnceLock::new() }; Machine::COUNT];
    let machine = Machine::of(isa)?;
    Some(TARGETS[machine.index()].get_or_init(|| through_cranelift(machine)))
}

fn through_cranelift(kind: Machine) -> Target {
    // On AArch64, only the host knows whether its heap is tagged.
    let is_x86 = matches!(kind, Machine::X86 { .. });
    let name = if is_x86 { "cranelift-x86-64" } else { "cranelift-aarch64" };
    let machine = kind.hardware();
    let registers = (machine.vector_registers, machine.integer_registers, machine.mispredict);
    // SSSE3 has no cost table of its own, and shuffles as SSE4.1 does.
    let shuffler = (kind == Machine::SSSE3).then(|| Machine::SSE41.hardware());
    let prices = move |work, element, lanes| match &shuffler {
        Some(shuffler) if is_shuffle(work) => price(shuffler, work, element, lanes),
        _ if !kind.shuffles_bytes()
            && let Some(price) = sse2_price(&machine, work, element, lanes) =>
        {
            price
        }
        _ => price(&machine, work, element, lanes),
    };
    let mut target = Target::custom(name, 128, prices);
    (target.vector_registers, target.integer_registers, target.mispredict) = registers;
    // Legalization expands them, and leaves those of masks to the emitter.
    target.expanded_reductions = &[];
    target.has_plain_pages = is_x86;
    target
}

fn is_shuffle(work: Work) -> bool {
    matches!(work, Work::Reverse | Work::Splice | Work::Deinterleave(_) | Work::Interleave(_))
        || work == Work::Op(Intrinsic::BSwap.into())
}

/// The price of work that is a shuffle, by the instructions that the emitter makes of it without SSSE3.
fn sse2_price(machine: &Target, work: Work, element: Scalar, lanes: u32) -> Option<Price> {
    if !is_shuffle(work) || lanes == 1 || !element.is_regular() {
        return None;
    }
    let size = element.bytes() as usize;
    // The first register of the result stands for them all.
    let filled = (lanes as usize).min(16 / size);
    let registers = lanes.div_ceil(filled as u32);
    let shuffle = |source: &dyn Fn(usize) -> usize| {
        let picks = std::array::from_fn(|byte| (byte < filled * size).then(|| source(byte)));
        let steps = Shuffle::new(&picks).length() as u32;
        machine.price(Work::Reverse, Scalar::I32, 4) * (steps * registers)
    };
    let by_lane = |source: &dyn Fn(usize) -> usize| shuffle(&|byte| source(byte / size) * size + byte % size);
    Some(match work {
        Work::Reverse => by_lane(&|lane| filled - 1 - lane),
        Work::Splice => by_lane(&|lane| if lane == 0 { filled - 1 } else { 16 / size + lane - 1 }),
        Work::Op(Op::Intrinsic(Intrinsic::BSwap)) if size > 1 => shuffle(&|byte| byte ^ (size - 1)),
        Work::Deinterleave(fields @ 2..=8) => {
            (machine.price(Work::Load, element, lanes) + by_lane(&|lane| lane * fields as usize)) * fields
        }
        Work::Interleave(fields @ 2..=8) => {
            let source = |lane: usize| lane % fields as usize * (16 / size) + lane / fields as usize;
            (machine.price(Work::Store, element, lanes) + by_lane(&source)) * fields
        }
        _ => return None,
    })
}

fn price(machine: &Target, work: Work, element: Scalar, lanes: u32) -> Price {
    let whole = |work: Work| machine.price(work, element, lanes);
    let by_lanes = |operands: usize, result: Scalar| {
        whole(Work::Unpack) * operands as u32
            + machine.price(work, element, 1) * lanes
            + machine.price(Work::Pack, result, lanes)
    };
    match work {
        Work::MaskedLoad | Work::MaskedStore | Work::Gather | Work::Scatter => Price::IMPOSSIBLE,
        Work::GroupSum(sum) if sum != GroupSum::DotWords => Price::IMPOSSIBLE,
        // It is expanded, and never fused.
        Work::Op(Op::Intrinsic(Intrinsic::FMulAdd)) => {
            whole(Work::Op(BinaryOp::FMul.into())) + whole(Work::Op(BinaryOp::FAdd.into()))
        }
        _ if lanes == 1 => whole(work),
        Work::Op(op) if takes_one_amount(op) || !has_vector_form(op, element) => by_lanes(op.arity(), element),
        Work::ByConstant(op) if op.is_division() => by_lanes(1, element),
        Work::ByConstant(BinaryOp::Mul) => whole(Work::Op(BinaryOp::Mul.into())),
        Work::Convert(op, to) if !has_vector_conversion(op, element, to) => by_lanes(op.arity(), to),
        // Each vector is put together from all the others by general shuffles.
        Work::Deinterleave(fields @ 2..=8) | Work::Interleave(fields @ 2..=8) => {
            let access = if matches!(work, Work::Interleave(_)) { Work::Store } else { Work::Load };
            (whole(access) + whole(Work::Reverse) * (2 * (fields - 1))) * fields
        }
        _ => whole(work),
    }
}

/// Whether the last operand is an amount, which must be the same in all lanes.
fn takes_one_amount(op: Op) -> bool {
    matches!(op, Op::Binary(op) if op.is_shift()) || matches!(op, Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr))
}

/// Whether an operation that is no conversion is done on whole registers, as it is or once it is expanded.
fn has_vector_form(op: Op, element: Scalar) -> bool {
    use Intrinsic::*;
    match op {
        Op::Select | Op::Freeze | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => true,
        _ if !element.is_regular() => false,
        Op::Binary(op) => !op.is_division() && op != BinaryOp::FRem,
        Op::Intrinsic(CtPop) => element == Scalar::I8,
        Op::Intrinsic(op) => !op.changes_type() && !matches!(op, Ctlz | Cttz | BitReverse),
        _ => true,
    }
}

/// The same for a conversion.
fn has_vector_conversion(op: Op, from: Scalar, to: Scalar) -> bool {
    use CastOp::*;
    let is_held = |element: Scalar| element.is_regular() || element == Scalar::BOOL;
    match op {
        _ if !is_held(from) || !is_held(to) => false,
        Op::Cast(SiToFp | UiToFp) => from.bits() <= to.bits(),
        Op::Cast(FpToSi | FpToUi) | Op::Intrinsic(Intrinsic::FpToSiSat | Intrinsic::FpToUiSat) => {
            from == Scalar::F32 && to.bits() <= 32
        }
        Op::Intrinsic(Intrinsic::SCmp | Intrinsic::UCmp) => from.is_regular() && to.is_regular(),
        op => matches!(op, Op::Cast(_)),
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use vplan_ir::{Builder, FloatPredicate, Function, Inst, InstKind, IntPredicate, Type};

    use super::*;

    /// Whether legalization takes the vectors of an operation apart. `None` if there is no such operation.
    fn goes_by_lanes(op: Op, from: Scalar, to: Scalar) -> Option<bool> {
        let mut function = Function::new("", &vec![Type::vector(from, 8); op.arity()], Type::VOID);
        let operands = function.arguments().to_vec();
        let block = function.add_block();
        let mut ir = Builder::new(&mut function, block);
        ir.push(Inst::new(InstKind::Op(op), &operands), Type::vector(to, 8));
        ir.ret(None);
        vplan_ir::verify(&function).ok()?;
        vplan_legalize::legalize(&mut function, &crate::contract(), |_| false).ok()?;
        Some(function.body(block).any(|(_, inst)| inst.kind == InstKind::Extract))
    }

    #[test]
    fn what_is_priced_by_lanes_is_what_is_done_by_lanes() {
        let ops = (BinaryOp::ALL.iter().map(|&op| Op::from(op)))
            .chain(CastOp::ALL.iter().map(|&op| op.into()))
            .chain(Intrinsic::ALL.iter().map(|&op| op.into()))
            .chain(IntPredicate::ALL.iter().map(|&op| op.into()))
            .chain(FloatPredicate::ALL.iter().map(|&op| op.into()));
        let elements = [Scalar::BOOL, Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];
        let mut compared = 0;
        for (op, from, to) in iproduct!(ops, elements, elements) {
            let Some(found) = goes_by_lanes(op, from, to) else { continue };
            let converts = matches!(op, Op::Cast(_)) || matches!(op, Op::Intrinsic(it) if it.changes_type());
            let priced = match converts {
                true => !has_vector_conversion(op, from, to),
                false => takes_one_amount(op) || !has_vector_form(op, from),
            };
            assert_eq!(priced, found, "{op} from {from} to {to}");
            compared += 1;
        }
        assert!(compared > 300, "{compared}");
    }
}
