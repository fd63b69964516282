//! Prints the masked loads and stores that passes add, in forms that LLVM 22 compiles rightly.

use vplan_ir::{Inst, InstKind, Scalar, Type, Value};

use super::Printer;
use super::calls::Argument;

impl Printer<'_> {
    pub(super) fn is_new_masked_access(&self, value: Value, inst: &Inst) -> bool {
        matches!(inst.kind, InstKind::MaskedLoad(access) | InstKind::MaskedStore(access) if !access.is_packed)
            && self.cx.original(value, inst).is_none()
    }

    /// Prints the access with its attachments.
    pub(super) fn masked_access(&mut self, value: Value, inst: &Inst) {
        let (function, mut arguments) = (self.cx.function, self.arguments(inst));
        let is_load = matches!(inst.kind, InstKind::MaskedLoad(_));
        let ty = function.ty(if is_load { value } else { inst.operands[1] });
        match is_load {
            true => self.guard_mask(ty, &mut arguments[1]),
            false => self.guard_store(ty, &mut arguments),
        }
        let is_gather = function.ty(inst.operands[0]).is_vector();
        let loaded = (is_load && !is_gather).then(|| format!("%{}", self.fresh.make("loaded")));
        match &loaded {
            Some(loaded) => put!(self, "  {loaded} = "),
            None => self.start(value),
        }
        self.call(value, inst, arguments);
        self.attachments(value, inst);
        if let Some(loaded) = loaded {
            put!(self, "\n");
            self.frozen_load(value, &loaded);
        }
    }

    /// Defines `value` as the result of a masked load.
    ///
    /// LLVM 22 folds a select on the load's mask into the load, and moves the load down to the select, past any store.
    /// Later passes can bring about such a select. They don't look through a `freeze`.
    pub(super) fn frozen_load(&mut self, value: Value, loaded: &str) {
        self.start(value);
        put!(self, "freeze {} {loaded}", self.cx.ty(self.cx.function.ty(value)));
    }

    /// Guards the mask of a masked load or store of type `ty`.
    ///
    /// AVX-512 widens an access that is narrower than its instructions, and clears the added bits of the mask with a
    /// `kmov`. LLVM 22 takes that for a copy, and drops it if it spills the mask. So those bits must be clear already.
    pub(super) fn guard_mask(&mut self, ty: Type, mask: &mut Argument) {
        let machine = self.cx.module.machine(self.cx.source.index);
        let least_bits = if machine.may_have("avx512vl") { 128 } else { 512 };
        // Other masks are cleared by shifts.
        if matches!(ty.lanes(), 8 | 16 | 32) && ty.bits() < least_bits && machine.may_have_avx512() {
            mask.value = self.remade_mask(&mask.value, ty.with_element(Scalar::Int((least_bits / ty.lanes()) as u8)));
        }
    }

    /// Guards a masked store of type `ty`, whose arguments are the value, the address and the mask.
    ///
    /// With AVX-512, LLVM 22 folds a truncation into the store. If it then finds just one lane on, it stores that lane
    /// at its old width. Later passes can bring about both the truncation and the constant mask.
    pub(super) fn guard_store(&mut self, ty: Type, arguments: &mut [Argument]) {
        self.guard_mask(ty, &mut arguments[2]);
        if !matches!(ty.element(), Scalar::I8 | Scalar::I16 | Scalar::I32)
            || !self.cx.module.machine(self.cx.source.index).may_have_avx512()
        {
            return;
        }
        match ty.bits().is_multiple_of(32) {
            true => arguments[0].value = self.fenced(ty, arguments[0].value.clone()),
            false => arguments[2].value = self.remade_mask(&arguments[2].value, ty.with_element(Scalar::I32)),
        }
    }
}
