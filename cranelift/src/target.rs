//! What Cranelift can do with vectors: 128 bits, with no masks, and with some operations only lane by lane.

use std::sync::LazyLock;

use cranelift_codegen::isa::TargetIsa;
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{BinaryOp, CastOp, GroupSum, Intrinsic, Op, Scalar};

/// The machine that Cranelift generates code for, if vplan knows it: x86-64 or AArch64.
pub fn target(isa: &dyn TargetIsa) -> Option<&'static Target> {
    // Reading a cost table takes as long as vectorizing a loop.
    static X86: LazyLock<Target> = LazyLock::new(|| through_cranelift("cranelift-x86-64", "x86-64-v2"));
    static AARCH64: LazyLock<Target> = LazyLock::new(|| through_cranelift("cranelift-aarch64", "aarch64"));
    match isa.name() {
        "x64" => Some(&X86),
        "aarch64" if isa.endianness() == cranelift_codegen::ir::Endianness::Little => Some(&AARCH64),
        _ => None,
    }
}

fn through_cranelift(name: &'static str, machine: &str) -> Target {
    // On AArch64, only the host knows whether its heap is tagged.
    let is_x86 = machine.starts_with("x86");
    let machine = Target::named(machine).expect("the machine is built in");
    let registers = (machine.vector_registers, machine.integer_registers, machine.mispredict);
    let mut target = Target::custom(name, 128, move |work, element, lanes| price(&machine, work, element, lanes));
    (target.vector_registers, target.integer_registers, target.mispredict) = registers;
    // The emitter expands them, and knows a better way for masks.
    target.expanded_reductions = &[];
    target.has_plain_pages = is_x86;
    target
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
pub(crate) fn takes_one_amount(op: Op) -> bool {
    matches!(op, Op::Binary(op) if op.is_shift()) || matches!(op, Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr))
}

/// Whether a vector's lanes are of a width that Cranelift has.
pub(crate) fn is_regular(element: Scalar) -> bool {
    matches!(element.bits(), 8 | 16 | 32 | 64)
}

/// Whether an operation that is no conversion can be done on whole registers.
pub(crate) fn has_vector_form(op: Op, element: Scalar) -> bool {
    use Intrinsic::*;
    match op {
        Op::Select | Op::Freeze | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => true,
        _ if !is_regular(element) => false,
        Op::Binary(op) => !op.is_division() && op != BinaryOp::FRem,
        Op::Intrinsic(CtPop) => element == Scalar::I8,
        Op::Intrinsic(op) => !op.changes_type() && !matches!(op, Ctlz | Cttz | BitReverse),
        _ => true,
    }
}

/// The same for a conversion.
pub(crate) fn has_vector_conversion(op: Op, from: Scalar, to: Scalar) -> bool {
    use CastOp::*;
    let is_held = |element: Scalar| is_regular(element) || element == Scalar::BOOL;
    match op {
        _ if !is_held(from) || !is_held(to) => false,
        Op::Cast(SiToFp | UiToFp) => from.bits() <= to.bits(),
        Op::Cast(FpToSi | FpToUi) => from == Scalar::F32 && (8..=32).contains(&to.bits()),
        Op::Intrinsic(Intrinsic::FpToSiSat | Intrinsic::FpToUiSat) => (from, to) == (Scalar::F32, Scalar::I32),
        op => matches!(op, Op::Cast(_)),
    }
}
