//! What the IR has no meaning for where pointers have 32 bits. It stays opaque.

use vplan_ir::{Flags, GepStep, InstKind, Op, Scalar, Type, Value, sign_extend};

use super::Reader;

/// Analyses add up constant steps without regard to wrapping, and few steps of this length together reach that far.
const MAX_WRAPPING_STEP: u64 = 1 << 24;

impl Reader<'_, '_> {
    /// Whether the instruction being read does what the IR's would, if this is its kind and its type.
    pub(super) fn fits_short_pointers(&self, kind: &InstKind, ty: Type) -> bool {
        let operands = self.draft.operands.as_slice();
        let is_pointer = |value: &Value| self.function.ty(*value).element() == Scalar::Ptr;
        match kind {
            // The IR takes a pointer in memory for eight bytes. LLVM's stores have their data first.
            InstKind::Load(_) | InstKind::MaskedLoad(_) => ty.element() != Scalar::Ptr,
            InstKind::Store(_) | InstKind::MaskedStore(_) => !is_pointer(&operands[0]),
            InstKind::Op(Op::ICmp(predicate)) => !predicate.is_signed() || !is_pointer(&operands[0]),
            InstKind::Gep(_) if self.draft.flags.intersects(Flags::INBOUNDS | Flags::NUSW) => true,
            // `nuw` alone reads an index as unsigned.
            InstKind::Gep(gep) => {
                let mut steps = gep.steps.iter().zip(&operands[1..]);
                self.draft.flags.is_empty()
                    && steps.all(|(&step, &index)| self.constant_bytes(step, index) < MAX_WRAPPING_STEP)
            }
            _ => true,
        }
    }

    /// How far a step goes either way, or 0 if that is no constant.
    fn constant_bytes(&self, step: GepStep, index: Value) -> u64 {
        let count = self
            .function
            .constant_bits(index)
            .map_or(0, |it| sign_extend(it, self.function.ty(index).element().bits()));
        match step {
            GepStep::Field(bytes) => bytes,
            GepStep::Scaled(scale) => scale.saturating_mul(count.unsigned_abs()),
        }
    }
}
