//! Hides from the back end where a value comes from, which keeps it from forms that it compiles wrongly.
//!
//! `llvm.arithmetic.fence` stays until the end, and costs no instruction.

use itertools::Itertools;
use vplan_ir::{CastOp, Scalar, Type};

use super::Printer;
use super::calls::{Argument, mangled};

impl Printer<'_> {
    /// The mask for a masked load or store of type `ty`.
    ///
    /// AVX-512 widens an access that is narrower than its instructions, and clears the added bits of the mask with a
    /// `kmov`. LLVM 22 takes that for a copy, and drops it if it spills the mask. So those bits must be clear already.
    pub(super) fn access_mask(&mut self, ty: Type, mask: String) -> String {
        let machine = self.cx.module.machine(self.cx.source.index);
        let least_bits = if machine.may_have("avx512vl") { 128 } else { 512 };
        // Other masks are cleared by shifts.
        let is_cleared_by_move = matches!(ty.lanes(), 8 | 16 | 32) && ty.bits() < least_bits;
        if is_cleared_by_move && machine.may_have_avx512() {
            self.remade_mask(ty.lanes(), &mask, least_bits)
        } else {
            mask
        }
    }

    /// The same mask, taken anew from the signs of a vector of `bits`.
    pub(super) fn remade_mask(&mut self, lanes: u32, mask: &str, bits: u32) -> String {
        let ty = Type::vector(Scalar::Int((bits / lanes) as u8), lanes);
        let wide = self.cx.ty(ty);
        let signs = self.temporary("signs", format_args!("sext <{lanes} x i1> {mask} to {wide}"));
        let signs = self.fenced(ty, signs);
        self.temporary("mask", format_args!("icmp slt {wide} {signs}, zeroinitializer"))
    }

    /// The same bits from behind a fence, which takes only floats.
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
