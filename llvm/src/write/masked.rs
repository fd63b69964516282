//! Prints the masked loads and stores that passes add, in forms that LLVM 22 compiles rightly.

use vplan_ir::target::Feature;
use vplan_ir::{Constant, Inst, InstKind, Op, Scalar, Type, Value, ValueDef};

use super::calls::Argument;
use super::{Context, Printer};

impl Context<'_> {
    pub(super) fn is_new_masked_access(&self, value: Value) -> bool {
        self.function.inst(value).is_some_and(|inst| {
            matches!(inst.kind, InstKind::MaskedLoad(access) | InstKind::MaskedStore(access) if !access.is_packed)
                && self.original(value, inst).is_none()
        })
    }

    /// The new masked load whose idle lanes this select makes zero. The load does that for free, but LLVM does not see
    /// it [through the `freeze`](Printer::frozen_load).
    pub(super) fn zeroed_load(&self, select: &Inst) -> Option<Value> {
        let (Some(Op::Select), &[mask, value, other]) = (select.op(), select.operands.as_slice()) else { return None };
        let load = self.function.inst(value).filter(|_| self.is_new_masked_access(value))?;
        let is_idle_free = matches!(self.function.def(load.operands[2]), ValueDef::Constant(Constant::Poison));
        (load.operands[1] == mask && is_idle_free && self.function.constant_bits(other) == Some(0)).then_some(value)
    }
}

impl Printer<'_> {
    /// Prints the access with its attachments. `is_zeroed` is for a [load that stands for a select](Context::zeroed_load).
    pub(super) fn masked_access(&mut self, value: Value, inst: &Inst, is_zeroed: bool) {
        let (function, mut arguments) = (self.cx.function, self.arguments(inst));
        let is_load = matches!(inst.kind, InstKind::MaskedLoad(_));
        let ty = function.ty(if is_load { value } else { inst.operands[1] });
        match is_load {
            true => self.guard_mask(ty, &mut arguments[1]),
            false => self.guard_store(ty, &mut arguments),
        }
        if is_zeroed {
            arguments[2].value = "zeroinitializer".into();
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
            let loaded = self.guarded_load(ty, loaded);
            self.frozen_load(value, &loaded);
        }
    }

    /// What a masked load gave, for use.
    ///
    /// With AVX-512, LLVM 22 folds a masked load into any instruction that runs under the same mask. A shuffle then reads
    /// the lanes that are off, and may fault. The back end makes shuffles of its own, so every load gets a fence.
    pub(super) fn guarded_load(&mut self, ty: Type, loaded: String) -> String {
        // A load that fills no whole float is padded, and so gets a mask of its own.
        let may_fold = ty.bits().is_multiple_of(32) && self.cx.processor().may_have(Feature::Avx512F);
        if may_fold { self.fenced(ty, loaded) } else { loaded }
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
        let processor = self.cx.processor();
        // Only Xeon Phi has AVX-512 without VL, so a CPU that vplan does not know has both or neither.
        let has_short_forms = match processor.has(Feature::Avx512F) {
            true => processor.has(Feature::Avx512Vl),
            false => processor.may_have(Feature::Avx512Vl),
        };
        let least_bits = if has_short_forms { 128 } else { 512 };
        // Other masks are cleared by shifts.
        if matches!(ty.lanes(), 8 | 16 | 32) && ty.bits() < least_bits && processor.may_have(Feature::Avx512F) {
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
            || !self.cx.processor().may_have(Feature::Avx512F)
        {
            return;
        }
        match ty.bits().is_multiple_of(32) {
            true => arguments[0].value = self.fenced(ty, arguments[0].value.clone()),
            false => arguments[2].value = self.remade_mask(&arguments[2].value, ty.with_element(Scalar::I32)),
        }
    }
}
