//! Hides from the back end where a value comes from, which keeps it from forms that it compiles wrongly.
//!
//! `llvm.arithmetic.fence` stays until the end, and costs no instruction.

use itertools::Itertools;
use vplan_ir::{CastOp, Scalar, Type};

use super::Printer;
use super::calls::{Argument, mangled};

impl Printer<'_> {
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

    /// The same mask, taken anew from the signs of a vector of type `ty`.
    pub(super) fn remade_mask(&mut self, mask: &str, ty: Type) -> String {
        let (lanes, wide) = (ty.lanes(), self.cx.ty(ty));
        let signs = self.temporary("signs", format_args!("sext <{lanes} x i1> {mask} to {wide}"));
        let signs = self.fenced(ty, signs);
        self.temporary("mask", format_args!("icmp slt {wide} {signs}, zeroinitializer"))
    }

    /// The same bits from behind a fence, which takes only floats. So they must be a multiple of 32.
    pub(super) fn fenced(&mut self, ty: Type, mut name: String) -> String {
        let (cx, mut types) = (self.cx, vec![ty]);
        if !ty.element().is_float() {
            // A poison lane would spread to its neighbours in a float.
            name = self.temporary("fence", format_args!("freeze {} {name}", cx.ty(ty)));
            types.extend((ty.element() == Scalar::Ptr).then(|| ty.with_element(Scalar::I64)));
            types.push(Type::vector(Scalar::F32, ty.bits() / 32));
        }
        let floats = types[types.len() - 1];
        name = types.iter().tuple_windows().fold(name, |name, (&from, &to)| self.recast(&name, from, to));
        let callee = format!("llvm.arithmetic.fence{}", mangled(floats));
        name = self.called("fence", floats, &callee, &[Argument::new(cx.ty(floats), name)]);
        types.iter().rev().tuple_windows().fold(name, |name, (&from, &to)| self.recast(&name, from, to))
    }

    fn recast(&mut self, name: &str, from: Type, to: Type) -> String {
        let op = match (from.element(), to.element()) {
            (Scalar::Ptr, _) => CastOp::PtrToInt,
            (_, Scalar::Ptr) => CastOp::IntToPtr,
            _ => CastOp::Bitcast,
        };
        let cx = self.cx;
        self.temporary("fence", format_args!("{op} {} {name} to {}", cx.ty(from), cx.ty(to)))
    }
}
