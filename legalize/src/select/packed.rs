//! A [packed](Access::is_packed) access, as a permutation and an access to as many lanes as are on.
//!
//! LLVM's own `masked.compressstore` and `masked.expandload` take the vector apart on AVX2, and AVX-512's instructions
//! for them are slow on AMD's cores unless they work on registers.
//!
//! Where a masked store is slow or does not exist, plain stores of a few sizes overlap to cover the lanes. Those that are
//! too large for the count go to a slot on the stack, the *sink*, so that there is no branch.

use itertools::Itertools;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{
    Access, BinaryOp, Builder, CastOp, Flags, Gep, GepStep, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar,
    TargetInst, Type, Value,
};

use super::permute::{Permutation, Permuter, WORDS, mask_bits, moved, recast};
use crate::expand::{int, with_constant};
use crate::rewrite::Editor;

/// The largest store that may go to the sink, in bytes.
const LARGEST_PIECE: u64 = 16;

/// How the lanes change places.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// By AVX-512's instruction.
    Instruction,
    /// By AVX2's `vpermd`, with its indices from a table.
    Table,
}

/// `None` if that is left to the back end.
fn way(processor: &Processor, ty: Type) -> Option<Way> {
    match carrier(ty).bits() {
        _ if ty.element() == Scalar::Ptr || !ty.element().is_regular() => None,
        128 | 256 | 512 if processor.has(Feature::Avx512Vl) => Some(Way::Instruction),
        256 if processor.allows(Feature::Avx2) => Some(Way::Table),
        _ => None,
    }
}

/// The type that the lanes move in: no instruction or table moves fewer than 32 bits.
fn carrier(ty: Type) -> Type {
    ty.with_element(int(ty.element().bits().max(32)))
}

fn stores_in_pieces(processor: &Processor, ty: Type) -> bool {
    way(processor, ty) == Some(Way::Table) && (ty.element().bits() < 32 || !processor.has_fast_masked_stores())
}

/// Makes the sink at the start of the function, if any store needs it.
pub(super) fn make_sink(editor: &mut Editor<'_>, processor: &Processor) -> Option<Value> {
    editor.insts().find(|(_, inst)| {
        matches!(inst.kind, InstKind::MaskedStore(access) if access.is_packed)
            && stores_in_pieces(processor, editor.function.ty(inst.operands[1]))
    })?;
    let function = &mut *editor.function;
    let entry = function.entry()?;
    let pointer: Type = Scalar::Ptr.into();
    let slot = InstKind::Alloca { bytes: 2 * LARGEST_PIECE, align: 2 * LARGEST_PIECE };
    let slot = function.insert(entry, 0, Inst::new(slot, &[]), pointer);
    // A piece is placed from its end, which may be the start.
    let offset = function.splat_bits(Scalar::I64, LARGEST_PIECE);
    let middle = Inst::new(InstKind::Gep(Gep::new([GepStep::Scaled(1)], None)), &[slot, offset]);
    let middle = function.insert(entry, 1, middle, pointer);
    // If LLVM knew the slot, it would branch round it.
    let hidden = Inst::new(InstKind::Op(Op::Freeze), &[middle]).with_flags(Flags::LAUNDER);
    Some(function.insert(entry, 2, hidden, pointer))
}

/// One of the stores that cover the lanes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    First(u32),
    Last(u32),
}

impl Permuter<'_> {
    pub fn store(
        &mut self,
        ir: &mut Builder<'_>,
        address: Value,
        vector: Value,
        mask: Value,
        access: &Access,
    ) -> Option<Value> {
        let ty = ir.ty(vector);
        if stores_in_pieces(self.processor, ty) {
            return self.store_pieces(ir, address, vector, mask, access);
        }
        let (packed, first) = match way(self.processor, ty)? {
            Way::Instruction => (moved(ir, TargetInst::Vpcompress, carrier(ty), vector, mask), first_lanes(ir, mask)),
            Way::Table => {
                let number = self.row_number(ir, mask);
                let indices = self.indices(ir, Permutation::Compress, ty.lanes(), number);
                (moved(ir, TargetInst::Vpermd, WORDS, vector, indices), picked_lanes(ir, indices, ty))
            }
        };
        Some(ir.masked_store(address, packed, first, Access::aligned(access.align)))
    }

    fn store_pieces(
        &mut self,
        ir: &mut Builder<'_>,
        address: Value,
        vector: Value,
        mask: Value,
        access: &Access,
    ) -> Option<Value> {
        let sink = self.sink?;
        let lanes = ir.ty(vector).lanes();
        let size = ir.ty(vector).element().bytes();
        let number = self.row_number(ir, mask);
        let indices = self.indices(ir, Permutation::Ends, lanes, number);
        let ends = moved(ir, TargetInst::Vpermd, WORDS, vector, indices);
        let count = ir.op(Intrinsic::CtPop, &[number]);

        // Four lanes have no use for the third.
        let pieces = [Piece::First(lanes / 2), Piece::Last(lanes / 2), Piece::First(2), Piece::Last(1)];
        let store = |piece: Piece| {
            let (Piece::First(length) | Piece::Last(length)) = piece;
            let fits = with_constant(ir, IntPredicate::Uge, count, length.into());
            let mut to = ir.op(Op::Select, &[fits, address, sink]);
            let mut picks = 0..length;
            if piece == Piece::Last(length) {
                let end = ir.ptr_add(to, count, size, Flags::empty());
                let back = ir.int(Scalar::I64, -i64::from(length));
                to = ir.ptr_add(end, back, size, Flags::empty());
                picks = lanes - length..lanes;
            }
            let stored = ir.permute(ends, picks);
            ir.store(to, stored, Access::aligned(access.align.min(size)))
        };
        pieces.into_iter().unique().map(store).collect_vec().pop()
    }

    pub fn load(
        &mut self,
        ir: &mut Builder<'_>,
        address: Value,
        mask: Value,
        idle: Value,
        access: &Access,
    ) -> Option<Value> {
        let ty = ir.ty(idle);
        let zeros = ir.int(ty, 0);
        let access = Access::aligned(access.align);
        let expanded = match way(self.processor, ty)? {
            Way::Instruction => {
                let first = first_lanes(ir, mask);
                let packed = ir.masked_load(address, first, zeros, access);
                moved(ir, TargetInst::Vpexpand, carrier(ty), packed, mask)
            }
            Way::Table => {
                let number = self.row_number(ir, mask);
                let compressing = self.indices(ir, Permutation::Compress, ty.lanes(), number);
                let first = picked_lanes(ir, compressing, ty);
                let packed = ir.masked_load(address, first, zeros, access);
                let indices = self.indices(ir, Permutation::Expand, ty.lanes(), number);
                moved(ir, TargetInst::Vpermd, WORDS, packed, indices)
            }
        };
        Some(ir.op(Op::Select, &[mask, expanded, idle]))
    }

    /// A row of a table, for `vpermd`.
    fn indices(&mut self, ir: &mut Builder<'_>, permutation: Permutation, lanes: u32, number: Value) -> Value {
        let row = self.row(ir, permutation, lanes, number);
        let bytes = ir.load(WORDS.with_element(Scalar::I8), row, Access::aligned(8));
        ir.cast(CastOp::SExt, bytes, Scalar::I32)
    }
}

/// The lanes of a vector of type `ty` that a row picks anything for.
fn picked_lanes(ir: &mut Builder<'_>, indices: Value, ty: Type) -> Value {
    let signs = recast(ir, indices, carrier(ty));
    with_constant(ir, IntPredicate::Slt, signs, 0)
}

/// A mask with as many lanes on as `mask` has, from lane 0 up.
fn first_lanes(ir: &mut Builder<'_>, mask: Value) -> Value {
    let ty = ir.ty(mask);
    let bits = mask_bits(ir, mask);
    let count = ir.op(Intrinsic::CtPop, &[bits]);
    let ones = ir.int(Scalar::I64, -1);
    let others = ir.op(BinaryOp::Shl, &[ones, count]);
    let first = ir.not(others);
    let first = ir.cast(CastOp::Trunc, first, int(ty.lanes()));
    ir.bitcast(first, ty)
}
