//! A [fill](vplan_ir::InstKind::Fill), as AVX2's `vpermd` with indices from a table.

use vplan_ir::target::Feature;
use vplan_ir::{Access, Builder, ConstantTable, Flags, IntPredicate, Op, Scalar, TargetInst, Type, Value};

use super::permute::{Permutation, Permuter, WORDS, moved, recast};
use crate::expand::{int, with_constant};

impl Permuter<'_> {
    /// `None` unless the vector is one register of whole words.
    pub fn fill(
        &mut self,
        ir: &mut Builder<'_>,
        start: Value,
        vector: Value,
        mask: Value,
        is_total: bool,
    ) -> Option<Value> {
        let ty = ir.ty(vector);
        let is_whole_words = matches!(ty.element(), Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64);
        if ty.bits() != WORDS.bits() || !is_whole_words || !self.processor.allows(Feature::Avx2) {
            return None;
        }
        let element = int(ty.element().bits());

        // A lane past an exit may be poison, which must not reach an address.
        let mask = ir.op(Op::Freeze, &[mask]);
        let number = self.row_number(ir, mask);
        let row = self.row(ir, Permutation::Fill, ty.lanes(), number);
        let picks = if is_total {
            let last = ir.int(Scalar::I64, (ty.lanes() - 1).into());
            let end = ir.ptr_add(row, last, element.bytes(), Flags::INBOUNDS);
            let end = ir.load(Type::vector(element, 1), end, Access::aligned(4));
            ir.permute(end, (0..ty.lanes()).map(|_| 0))
        } else {
            ir.load(ty.with_element(element), row, Access::aligned(ConstantTable::ALIGN))
        };
        let indices = recast(ir, picks, WORDS);
        let filled = moved(ir, TargetInst::Vpermd, WORDS, vector, indices);
        let is_reached = with_constant(ir, IntPredicate::Slt, picks, 0);
        Some(ir.op(Op::Select, &[is_reached, filled, start]))
    }
}
