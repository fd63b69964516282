//! One cell of a table, and what must be true of its code.

use vplan_ir::target::Work;
use vplan_ir::{FloatPredicate, IntPredicate, Op, Scalar};

use crate::assembly::Instruction;
use crate::machines::Machine;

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
        (self.masks() > 0).then_some(Self { work: Work::Op(comparison(element)), element, ..self })
    }

    /// The type whose comparison gives a mask its layout. Where the work has none, one that fits a register.
    pub fn compared(self, machine: &Machine) -> Scalar {
        match (self.work, self.element) {
            (Work::Convert(_, wide), Scalar::BOOL) => wide,
            (_, Scalar::BOOL) => Scalar::Int((machine.vector_bits / self.lanes).min(32) as u8),
            (_, element) => element,
        }
    }

    /// Whether `code` is the target's own instruction, for work that has no price without one.
    pub fn is_real(self, code: &[Instruction]) -> bool {
        let has = |part| code.iter().any(|inst| inst.text.contains(part));
        match self.work {
            Work::MaskedLoad | Work::MaskedStore => has("maskmov") || (has("vmov") && has("{%k")),
            Work::Gather => has("gather"),
            Work::Scatter => has("scatter"),
            Work::GroupSum(_) => code.iter().any(|inst| !inst.is_free),
            _ => self.lanes > 1 || self.has_scalar_form(),
        }
    }

    /// Whether the work means something for one lane.
    pub fn has_scalar_form(self) -> bool {
        use Work::*;
        matches!(self.work, Op(_) | Convert(..) | ByConstant(_) | Load | Store | Branch)
    }
}

/// The cheapest comparison that no other work absorbs.
pub fn comparison(element: Scalar) -> Op {
    if element.is_float() { FloatPredicate::Olt.into() } else { IntPredicate::Sgt.into() }
}
