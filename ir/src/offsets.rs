//! Pointers that lie a constant distance from another.

use crate::{Flags, Function, GepStep, Inst, InstKind, Value, ValueDef, sign_extend};

impl Function {
    /// The pointer that `pointer` is made from by constant steps alone, and the bytes from there.
    pub fn base_and_offset(&self, pointer: Value) -> (Value, i64) {
        let step = |&(pointer, offset): &(Value, i64)| {
            let (base, bytes) = constant_step(self, pointer)?;
            Some((base, offset.checked_add(bytes)?))
        };
        std::iter::successors(Some((pointer, 0)), step).last().unwrap_or((pointer, 0))
    }

    /// Whether an instruction is address arithmetic that may wrap around at the end of [short pointers](crate::FunctionAttrs::has_short_pointers).
    pub fn may_wrap_address(&self, inst: &Inst) -> bool {
        let is_exact = inst.flags.intersects(Flags::INBOUNDS | Flags::NUSW);
        self.attrs.has_short_pointers && matches!(inst.kind, InstKind::Gep(_)) && !is_exact
    }

    /// Whether so many bytes at a pointer may be read anywhere, since they lie within an object of a known size.
    pub fn is_readable(&self, pointer: Value, bytes: u64) -> bool {
        let (base, offset) = self.base_and_offset(pointer);
        let object_bytes = match self.inst(base).map(|inst| &inst.kind) {
            Some(&InstKind::Alloca { bytes, .. }) => bytes,
            _ => self.value_attrs(base).readable_bytes,
        };
        let end = u64::try_from(offset).ok().and_then(|offset| offset.checked_add(bytes));
        !self.attrs.sanitized && end.is_some_and(|end| end <= object_bytes)
    }
}

/// The pointer that another is a constant distance from, with that distance.
fn constant_step(function: &Function, pointer: Value) -> Option<(Value, i64)> {
    let inst = match function.def(pointer) {
        &ValueDef::GlobalOffset { base, bytes } => return Some((base, bytes)),
        ValueDef::Inst(inst) => inst,
        _ => return None,
    };
    let InstKind::Gep(gep) = &inst.kind else { return None };
    let bytes = gep.steps.iter().zip(&inst.operands[1..]).try_fold(0_i64, |sum, (step, &index)| match *step {
        GepStep::Field(bytes) => sum.checked_add_unsigned(bytes),
        GepStep::Scaled(scale) => {
            let index = sign_extend(function.constant_bits(index)?, function.ty(index).bits());
            sum.checked_add(index.checked_mul(scale.try_into().ok()?)?)
        }
    })?;
    Some((inst.operands[0], bytes))
}
