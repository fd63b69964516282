//! Permutations that a mask chooses at run time. AVX2 has no instruction for them, so their indices come from tables.

use itertools::Itertools;
use vplan_ir::target::Feature;
use vplan_ir::{Scalar, Type};

use super::Printer;
use super::calls::Argument;

impl Printer<'_> {
    /// The mask as an `i64`.
    pub(super) fn mask_bits(&mut self, lanes: u32, mask: &str) -> String {
        let bits = self.temporary("bits", format_args!("bitcast <{lanes} x i1> {mask} to i{lanes}"));
        self.temporary("bits", format_args!("zext i{lanes} {bits} to i64"))
    }

    /// The same for a mask of 4 or 8 lanes that chooses a row of a table.
    ///
    /// With AVX-512, LLVM 22 may take the bits straight from the vector that the mask was made of, and drop the mask
    /// though its other half is still to be shifted down. Behind a fence, the bits come from a mask with no other use.
    pub(super) fn row_bits(&mut self, lanes: u32, mask: &str) -> String {
        if !self.cx.processor().may_have(Feature::Avx512F) {
            return self.mask_bits(lanes, mask);
        }
        let mask = self.remade_mask(mask, Type::vector(Scalar::Int((256 / lanes) as u8), lanes));
        self.mask_bits(lanes, &mask)
    }

    /// Adds a constant array to the module, unless it is there.
    pub(super) fn define_table(&mut self, name: &str, element: Scalar, entries: impl FnOnce() -> Vec<i64>) {
        if self.cx.module.symbol(name).is_none() && self.out.declarations.iter().all(|(known, _)| known != name) {
            let entries = entries();
            let list = entries.iter().format_with(", ", |entry, emit| emit(&format_args!("{element} {entry}")));
            let line =
                format!("@{name} = private unnamed_addr constant [{} x {element}] [{list}], align 32", entries.len());
            self.out.declarations.push((name.into(), line));
        }
    }

    /// Casts a vector of type `ty` to `carrier`, has `permute` move its lanes, and casts it back.
    pub(super) fn moved_as(
        &mut self,
        ty: Type,
        vector: &str,
        carrier: Type,
        permute: impl FnOnce(&mut Self, Argument) -> String,
    ) -> String {
        let (there, back) = if carrier.bits() > ty.bits() { ("zext", "trunc") } else { ("bitcast", "bitcast") };
        let (own, wide) = (self.cx.ty(ty), self.cx.ty(carrier));
        let lanes = Argument::new(&wide, self.temporary("lanes", format_args!("{there} {own} {vector} to {wide}")));
        self.needed_vector_bits = self.needed_vector_bits.max(carrier.bits());
        let lanes = permute(self, lanes);
        self.temporary("lanes", format_args!("{back} {wide} {lanes} to {own}"))
    }

    /// AVX2's `vpermd`. It reads three bits of each of the `<8 x i32>` that `indices` gives.
    pub(super) fn vpermd(&mut self, ty: Type, vector: &str, indices: impl FnOnce(&mut Self) -> String) -> String {
        let words = Type::vector(Scalar::I32, 8);
        self.moved_as(ty, vector, words, |this, lanes| {
            let indices = Argument::new("<8 x i32>", indices(this));
            this.called("lanes", words, "llvm.x86.avx2.permd", &[lanes, indices])
        })
    }
}
