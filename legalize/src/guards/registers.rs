//! Lets a function use the registers that its new code cannot do without.
//!
//! With AVX512-IFMA on Intel's cores, LLVM 22 turns a product of eight 64-bit lanes into `vpmadd52luq` if it can prove that
//! 52 bits hold it. In a function that keeps to 256-bit registers it then fails to split that instruction, and crashes.

use vplan_ir::target::{Feature, Processor};
use vplan_ir::{BinaryOp, CastOp, Function, GepStep, Inst, InstKind, Op, Scalar, Type, Value};

use crate::rewrite::Editor;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    let function = &*editor.function;
    let may_have_ifma = processor.may_have(Feature::Avx512Ifma);
    let needed_bits = |(value, inst): (Value, &Inst)| match inst.kind {
        // Which registers carry a wide vector depends on the width that the function may use.
        InstKind::CallVariant(_) | InstKind::Host(_) => {
            inst.operands.iter().chain([&value]).map(|&it| function.ty(it).bits()).max()
        }
        _ if may_have_ifma && is_long_product(function, inst, function.ty(value)) => Some(512),
        _ => None,
    };
    let needed = editor.insts().filter_map(needed_bits).fold(function.attrs.needed_vector_bits, u32::max);
    editor.function.attrs.needed_vector_bits = needed;
}

fn is_long_product(function: &Function, inst: &Inst, ty: Type) -> bool {
    match &inst.kind {
        InstKind::Op(Op::Binary(BinaryOp::Mul)) => {
            ty == Type::vector(Scalar::I64, 8) && !inst.operands.iter().all(|&factor| is_narrow(function, factor))
        }
        InstKind::Gep(gep) => {
            ty.lanes() == 8 && gep.steps.iter().any(|it| matches!(it, GepStep::Scaled(n) if !n.is_power_of_two()))
        }
        _ => false,
    }
}

/// Whether a factor has at most 32 bits. Two of those make a `vpmuldq` or a `vpmuludq`, which LLVM can split.
fn is_narrow(function: &Function, factor: Value) -> bool {
    match function.inst(factor) {
        Some(inst) if matches!(inst.op(), Some(Op::Cast(CastOp::ZExt | CastOp::SExt))) => {
            function.ty(inst.operands[0]).element().bits() <= 32
        }
        _ => function.constant_bits(factor).is_some_and(|bits| bits < 1 << 31),
    }
}
