//! Keeps LLVM from crashing on a product of eight 64-bit lanes.
//!
//! With AVX512-IFMA on Intel's cores, LLVM 22 turns such a product into `vpmadd52luq` if it can prove that 52 bits hold
//! it. In a function that keeps to 256-bit registers it then fails to split that instruction.

use vplan_ir::target::Feature;
use vplan_ir::{BinaryOp, CastOp, GepStep, Inst, InstKind, Op, Scalar, Type, Value};

use super::Context;

impl Context<'_> {
    /// Whether this is a new product that LLVM can compile only if the function may use 512-bit registers.
    pub(super) fn needs_whole_register(&self, value: Value, inst: &Inst) -> bool {
        let ty = self.function.ty(value);
        let multiplies = match &inst.kind {
            InstKind::Op(Op::Binary(BinaryOp::Mul)) => {
                ty == Type::vector(Scalar::I64, 8) && !inst.operands.iter().all(|&factor| self.is_narrow(factor))
            }
            InstKind::Gep(gep) => {
                ty.lanes() == 8 && gep.steps.iter().any(|it| matches!(it, GepStep::Scaled(n) if !n.is_power_of_two()))
            }
            _ => false,
        };
        multiplies && self.original(value, inst).is_none() && self.processor().may_have(Feature::Avx512Ifma)
    }

    /// Whether a factor has at most 32 bits. Two of those make a `vpmuldq` or a `vpmuludq`, which LLVM can split.
    fn is_narrow(&self, factor: Value) -> bool {
        match self.function.inst(factor) {
            Some(inst) if matches!(inst.op(), Some(Op::Cast(CastOp::ZExt | CastOp::SExt))) => {
                self.function.ty(inst.operands[0]).element().bits() <= 32
            }
            _ => self.function.constant_bits(factor).is_some_and(|bits| bits < 1 << 31),
        }
    }
}
