//! What recipes of different variants have in common.

use std::sync::Arc;

use vplan_ir::{Effects, Flags, HostOp, Op};

use crate::{Callee, Memory, Opcode, Operation, Recipe, ValueId};

/// The variants that touch no memory and take no mask. A match that uses this has no wildcard, so it has to be told
/// of each new variant.
macro_rules! never_masked {
    () => {
        Self::Instruction { .. }
            | Self::Widen { .. }
            | Self::WidenCast { .. }
            | Self::WidenCall { .. }
            | Self::WidenSelect { .. }
            | Self::WidenGep { .. }
            | Self::VectorPointer { .. }
            | Self::Blend { .. }
            | Self::CanonicalIvPhi { .. }
            | Self::ActiveLaneMaskPhi { .. }
            | Self::WidenIntOrFpInduction { .. }
            | Self::WidenPointerInduction { .. }
            | Self::FirstOrderRecurrencePhi { .. }
            | Self::ReductionPhi { .. }
            | Self::WidenPhi { .. }
            | Self::WidenCanonicalIv { .. }
            | Self::DerivedIv { .. }
            | Self::ScalarIvSteps { .. }
            | Self::BranchOnMask { .. }
            | Self::PredInstPhi { .. }
            | Self::ExpandScev { .. }
            | Self::Leave { .. }
    };
}

/// Where in a block a recipe belongs. A phi has the value that it takes on a loop's way back.
enum Role {
    HeaderPhi(Option<ValueId>),
    Phi(Option<ValueId>),
    Body,
    Terminator,
}

impl Recipe {
    /// The recipe that does `op` on vectors.
    pub fn widened(op: Op, flags: Flags, operands: &[ValueId], result: ValueId) -> Self {
        match op {
            Op::Cast(op) => Self::WidenCast { op, flags, operand: operands[0], result },
            Op::Select => Self::WidenSelect { flags, operands: operands.into(), result },
            Op::Intrinsic(intrinsic) => {
                Self::WidenCall { callee: Callee::Intrinsic(intrinsic), flags, operands: operands.into(), result }
            }
            _ => Self::Widen { op, flags, operands: operands.into(), result },
        }
    }

    /// The recipe that does `operation` on scalars, with no mask.
    pub fn replicated(operation: Operation, flags: Flags, operands: &[ValueId], result: ValueId) -> Self {
        Self::Replicate { operation, flags, operands: operands.into(), mask: None, result: Some(result) }
    }

    /// The pure operation that it does with no mask, widened or not, with its flags and operands.
    #[inline]
    pub fn as_op(&self) -> Option<(Op, Flags, &[ValueId])> {
        match self {
            Self::Widen { op, flags, operands, .. }
            | Self::Replicate { operation: Operation::Op(op), flags, operands, mask: None, .. } => {
                Some((*op, *flags, operands))
            }
            Self::WidenCast { op, flags, operand, .. } => Some((Op::Cast(*op), *flags, std::slice::from_ref(operand))),
            Self::WidenSelect { flags, operands, .. } => Some((Op::Select, *flags, operands)),
            Self::WidenCall { callee: Callee::Intrinsic(intrinsic), flags, operands, .. } => {
                Some((Op::Intrinsic(*intrinsic), *flags, operands))
            }
            _ => None,
        }
    }

    /// The host's own operation that it does with no mask, widened or not, with its operands.
    pub fn as_host_op(&self) -> Option<(&HostOp, &[ValueId])> {
        match self {
            Self::WidenCall { callee: Callee::Host(op), operands, .. }
            | Self::Replicate { operation: Operation::Host(op), operands, mask: None, .. } => Some((op, operands)),
            _ => None,
        }
    }

    /// The plan's own operation that it is, with its operands.
    pub fn as_instruction(&self) -> Option<(Opcode, &[ValueId])> {
        if let Self::Instruction { opcode, operands, .. } = self { Some((*opcode, operands)) } else { None }
    }

    /// The access that it makes, unless it makes none or may make several.
    #[inline]
    pub fn memory(&self) -> Option<&Arc<Memory>> {
        match self {
            Self::WidenLoad { memory, .. }
            | Self::WidenStore { memory, .. }
            | Self::FirstFaultLoad { memory, .. }
            | Self::Replicate { operation: Operation::Load(memory) | Operation::Store(memory), .. } => Some(memory),
            Self::Replicate { .. }
            | Self::Interleave { .. }
            | Self::Serial { .. }
            | Self::Reduction { .. }
            | never_masked!() => None,
        }
    }

    /// The same, to change it.
    pub fn memory_mut(&mut self) -> Option<&mut Memory> {
        match self {
            Self::WidenLoad { memory, .. }
            | Self::WidenStore { memory, .. }
            | Self::FirstFaultLoad { memory, .. }
            | Self::Replicate { operation: Operation::Load(memory) | Operation::Store(memory), .. } => {
                Some(Arc::make_mut(memory))
            }
            Self::Replicate { .. }
            | Self::Interleave { .. }
            | Self::Serial { .. }
            | Self::Reduction { .. }
            | never_masked!() => None,
        }
    }

    /// Every access that it makes.
    pub fn memories(&self) -> impl Iterator<Item = &Arc<Memory>> {
        let members = if let Self::Interleave { group, .. } = self { &group.members[..] } else { &[] };
        let serial = if let Self::Serial { program, .. } = self { Some(program.memories()) } else { None };
        self.memory().into_iter().chain(members.iter().map(|(_, memory)| memory)).chain(serial.into_iter().flatten())
    }

    /// Whether it makes any access.
    pub fn touches_memory(&self) -> bool {
        self.memories().next().is_some()
    }

    /// The mask that it tests, if it is an [`Opcode::ExitIf`].
    pub fn exit_mask(&self) -> Option<ValueId> {
        if let (Opcode::ExitIf, &[mask]) = self.as_instruction()? { Some(mask) } else { None }
    }

    /// The mask that it runs under.
    #[inline]
    pub fn mask(&self) -> Option<ValueId> {
        match self {
            Self::WidenLoad { mask, .. }
            | Self::WidenStore { mask, .. }
            | Self::Interleave { mask, .. }
            | Self::FirstFaultLoad { mask, .. }
            | Self::Replicate { mask, .. }
            | Self::Serial { mask, .. }
            | Self::Reduction { condition: mask, .. } => *mask,
            never_masked!() => None,
        }
    }

    /// Makes it run under another mask, or under none.
    ///
    /// # Panics
    ///
    /// If it is given a mask and has no place for one.
    pub fn set_mask(&mut self, new: Option<ValueId>) {
        match self {
            Self::WidenLoad { mask, .. }
            | Self::WidenStore { mask, .. }
            | Self::Interleave { mask, .. }
            | Self::FirstFaultLoad { mask, .. }
            | Self::Replicate { mask, .. }
            | Self::Serial { mask, .. }
            | Self::Reduction { condition: mask, .. } => *mask = new,
            never_masked!() => assert!(new.is_none(), "{:?} cannot run under a mask", self.kind()),
        }
    }

    /// Its flags, if it can have any.
    pub fn flags_mut(&mut self) -> Option<&mut Flags> {
        match self {
            Self::Instruction { flags, .. }
            | Self::Widen { flags, .. }
            | Self::WidenCast { flags, .. }
            | Self::WidenCall { flags, .. }
            | Self::WidenSelect { flags, .. }
            | Self::WidenGep { flags, .. }
            | Self::VectorPointer { flags, .. }
            | Self::WidenIntOrFpInduction { flags, .. }
            | Self::DerivedIv { flags, .. }
            | Self::Replicate { flags, .. }
            | Self::Reduction { flags, .. } => Some(flags),
            Self::Blend { .. }
            | Self::WidenLoad { .. }
            | Self::WidenStore { .. }
            | Self::Interleave { .. }
            | Self::FirstFaultLoad { .. }
            | Self::Serial { .. }
            | Self::CanonicalIvPhi { .. }
            | Self::ActiveLaneMaskPhi { .. }
            | Self::WidenPointerInduction { .. }
            | Self::FirstOrderRecurrencePhi { .. }
            | Self::ReductionPhi { .. }
            | Self::WidenPhi { .. }
            | Self::WidenCanonicalIv { .. }
            | Self::ScalarIvSteps { .. }
            | Self::BranchOnMask { .. }
            | Self::PredInstPhi { .. }
            | Self::ExpandScev { .. }
            | Self::Leave { .. } => None,
        }
    }

    #[inline]
    fn role(&self) -> Role {
        match *self {
            Self::CanonicalIvPhi { next, .. }
            | Self::ActiveLaneMaskPhi { next, .. }
            | Self::FirstOrderRecurrencePhi { next, .. }
            | Self::ReductionPhi { next, .. } => Role::HeaderPhi(Some(next)),
            Self::WidenIntOrFpInduction { .. } | Self::WidenPointerInduction { .. } => Role::HeaderPhi(None),
            Self::WidenPhi { ref incoming, .. } => Role::Phi(incoming.get(1).copied()),
            Self::PredInstPhi { .. } => Role::Phi(None),
            Self::Instruction { opcode, .. } if opcode.is_branch() => Role::Terminator,
            Self::BranchOnMask { .. } | Self::Leave { .. } => Role::Terminator,
            Self::Instruction { .. }
            | Self::Widen { .. }
            | Self::WidenCast { .. }
            | Self::WidenCall { .. }
            | Self::WidenSelect { .. }
            | Self::WidenGep { .. }
            | Self::VectorPointer { .. }
            | Self::Blend { .. }
            | Self::WidenLoad { .. }
            | Self::WidenStore { .. }
            | Self::Interleave { .. }
            | Self::FirstFaultLoad { .. }
            | Self::WidenCanonicalIv { .. }
            | Self::DerivedIv { .. }
            | Self::ScalarIvSteps { .. }
            | Self::Replicate { .. }
            | Self::Serial { .. }
            | Self::Reduction { .. }
            | Self::ExpandScev { .. } => Role::Body,
        }
    }

    /// Whether it belongs at the start of a block.
    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self.role(), Role::HeaderPhi(_) | Role::Phi(_))
    }

    /// Whether it can only be in a loop's header. A [`Self::WidenPhi`] can be elsewhere too.
    pub fn is_header_phi(&self) -> bool {
        matches!(self.role(), Role::HeaderPhi(_))
    }

    /// For a phi in a header, the value that it takes on the way back, if it has one.
    #[inline]
    pub fn next(&self) -> Option<ValueId> {
        if let Role::HeaderPhi(next) | Role::Phi(next) = self.role() { next } else { None }
    }

    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        matches!(self.role(), Role::Terminator)
    }

    /// What it may do besides giving its results and, for a terminator, moving on.
    #[inline]
    pub fn effects(&self) -> Effects {
        match self {
            Self::Widen { op, .. } if op.is_division() => Effects::NEEDS_GUARD,
            Self::Replicate { operation, .. } => operation.effects(),
            Self::Serial { program, .. } => program.effects(),
            Self::WidenLoad { .. } | Self::FirstFaultLoad { .. } => Effects::READS | Effects::NEEDS_GUARD,
            Self::Interleave { stored, .. } if stored.is_empty() => Effects::READS | Effects::NEEDS_GUARD,
            Self::WidenStore { .. } | Self::Interleave { .. } => Effects::WRITES | Effects::NEEDS_GUARD,
            Self::Reduction { .. } | never_masked!() => Effects::empty(),
        }
    }

    /// Whether it writes memory.
    #[inline]
    pub fn writes(&self) -> bool {
        self.effects().contains(Effects::WRITES)
    }

    /// Whether the order of the two recipes' accesses matters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let are_apart = |mine: &Memory, theirs: &Memory| mine.is_apart_from(theirs) && theirs.is_apart_from(mine);
        self.touches_memory()
            && (self.writes() || other.writes())
            && self.memories().any(|mine| other.memories().any(|theirs| !are_apart(mine, theirs)))
    }

    /// Whether it has to stay even if nothing uses its results.
    pub fn is_observable(&self) -> bool {
        self.is_terminator()
            || self.exit_mask().is_some()
            || self.effects().intersects(Effects::WRITES | Effects::MAY_LEAVE)
    }
}
