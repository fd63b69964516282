//! Hides from the back end where a value comes from, which keeps it from forms that it compiles wrongly.
//!
//! `llvm.arithmetic.fence` stays until the end, and costs no instruction.

use itertools::Itertools;
use vplan_ir::{CastOp, Scalar, Type};

use super::Printer;
use super::calls::{Argument, mangled};

impl Printer<'_> {
    /// The same mask, taken anew from the signs of a vector of type `ty`.
    pub(super) fn remade_mask(&mut self, mask: &str, ty: Type) -> String {
        let (signs, wide) = (self.fenced_signs(mask, ty), self.cx.ty(ty));
        self.temporary("mask", format_args!("icmp slt {wide} {signs}, zeroinitializer"))
    }

    /// A mask as the signs of a vector of type `ty`, from behind a fence.
    pub(super) fn fenced_signs(&mut self, mask: &str, ty: Type) -> String {
        let (lanes, wide) = (ty.lanes(), self.cx.ty(ty));
        let signs = self.temporary("signs", format_args!("sext <{lanes} x i1> {mask} to {wide}"));
        self.fenced(ty, signs)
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
