//! One cell of a table, and what must be true of its code.

use vplan_ir::target::Work;
use vplan_ir::{BinaryOp, FloatPredicate, IntPredicate, Op, ReduceOp, Scalar};

use crate::assembly::Instruction;
use crate::machines::{Arch, Machine};

/// Some work on one type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Probe {
    pub work: Work,
    pub element: Scalar,
    pub lanes: u32,
}

impl Probe {
    /// How many masks the work takes.
    pub fn masks(self) -> u32 {
        match self.work {
            Work::Op(Op::Select) | Work::MaskedLoad | Work::MaskedStore | Work::TestMask => 1,
            _ if self.element != Scalar::BOOL => 0,
            Work::Op(_) | Work::Splice => 2,
            Work::Convert(..) | Work::Reverse | Work::Unpack => 1,
            _ => 0,
        }
    }

    /// The comparison that makes each of those masks.
    pub fn mask_source(self, machine: &Machine) -> Option<Self> {
        let element = self.compared(machine);
        let compares = self.masks() > 0 && !machine.passes_masks(self.lanes);
        compares.then_some(Self { work: Work::Op(comparison(element)), element, ..self })
    }

    /// The type whose comparison gives a mask its layout. Where the work has none, one that fits a register.
    pub fn compared(self, machine: &Machine) -> Scalar {
        match (self.work, self.element) {
            (Work::Convert(_, wide), Scalar::BOOL) => wide,
            (_, Scalar::BOOL) => Scalar::Int((machine.vector_bits / self.lanes).min(32) as u8),
            (_, element) => element,
        }
    }

    /// Whether there is code to ask LLVM for. It crashes on most scalable work that has no instruction.
    pub fn exists(self, machine: &Machine) -> bool {
        if self.lanes == 1 {
            return self.has_scalar_form();
        }
        let is_riscv = machine.arch == Arch::RiscV;
        let fills_register = self.element.bits() * self.lanes == machine.vector_bits;
        match self.work {
            Work::GroupSum(_) if is_riscv => false,
            Work::StridedLoad | Work::StridedStore => is_riscv,
            Work::FirstFaultLoad | Work::Compress | Work::SlideUp | Work::ActiveLanes if !machine.is_scalable() => {
                false
            }
            _ if !machine.is_scalable() => true,
            Work::Op(Op::Binary(BinaryOp::FRem)) | Work::Pack => false,
            // Neither has an instruction. For SVE, LLVM takes as many steps as the longest possible vector needs.
            Work::Reduce(ReduceOp::Mul | ReduceOp::FMul) => false,
            // This cell has the price of one lane.
            Work::Unpack => self.lanes == 2,
            // The fields of a segment share eight registers.
            Work::Deinterleave(fields) | Work::Interleave(fields) if is_riscv => {
                fields * self.element.bits() * self.lanes <= machine.vector_bits
            }
            Work::Deinterleave(fields) | Work::Interleave(fields) => fields <= 4 && fills_register,
            Work::SlideUp | Work::GroupSum(_) => is_riscv || fills_register,
            // SVE compacts only lanes that take 32 or 64 bits of a register.
            Work::Compress => is_riscv || self.lanes <= 4,
            _ => true,
        }
    }

    /// Whether `code` is the target's own instruction, for work that has no price without one.
    pub fn is_real(self, code: &[Instruction], machine: &Machine) -> bool {
        let has = |part| code.iter().any(|inst| inst.text.contains(part));
        let has_any = |parts: &[&str]| code.iter().any(|inst| parts.iter().any(|part| inst.text.contains(part)));
        let uses_stack = code.iter().any(Instruction::uses_stack);
        match self.work {
            _ if !self.exists(machine) => false,
            Work::MaskedLoad | Work::MaskedStore if machine.has_scalable_registers() => {
                has_any(&["ld1", "st1", "v0.t"])
            }
            Work::MaskedLoad | Work::MaskedStore => has("maskmov") || (has("vmov") && has("{%k")),
            Work::Gather | Work::Scatter if machine.has_scalable_registers() => {
                code.iter().any(Instruction::has_sve_indices) || has("xei")
            }
            Work::Gather => has("gather"),
            Work::Scatter => has("scatter"),
            Work::Deinterleave(_) if machine.is_scalable() => has_any(&["ld2", "ld3", "ld4", "vlseg"]) && !uses_stack,
            Work::Interleave(_) if machine.is_scalable() => has_any(&["st2", "st3", "st4", "vsseg"]) && !uses_stack,
            Work::StridedLoad | Work::StridedStore => has_any(&["vlse", "vsse"]),
            Work::FirstFaultLoad => has_any(&["ldff1", "ff.v"]),
            Work::Compress => has_any(&["compact", "vcompress"]) && !uses_stack,
            Work::OrderedSum => has_any(&["fadda", "vfredosum"]),
            Work::GroupSum(_) => code.iter().any(|inst| !inst.is_free),
            _ => true,
        }
    }

    /// Whether the work means something for one lane.
    fn has_scalar_form(self) -> bool {
        use Work::*;
        matches!(self.work, Op(_) | Convert(..) | ByConstant(_) | Load | Store | Branch)
    }
}

/// The cheapest comparison that no other work absorbs.
pub fn comparison(element: Scalar) -> Op {
    if element.is_float() { FloatPredicate::Olt.into() } else { IntPredicate::Sgt.into() }
}
