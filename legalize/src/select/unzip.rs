//! Takes records of 8 or 16 fields apart by rounds of zips. For the rows of a block, that is a transpose.
//!
//! A round zips the first half of some [chunks](CHUNK_BITS) with the second, which rotates the bits of each lane's number by
//! one. After as many rounds as a chunk has such bits, the number of the field has got to the top.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Block, Builder, Function, Inst, InstKind, Type, Value};

use super::zip::{CHUNK_BITS, zip};
use crate::guards::fenced;
use crate::rewrite::Editor;

const FACTORS: [u32; 2] = [8, 16];

/// Whether `wanted` fields of type `ty` are had that way, of records that have `fields` in all.
pub(crate) fn applies(processor: &Processor, ty: Type, fields: u32, wanted: usize) -> bool {
    // AVX-512 has permutations of two whole registers, but would take too many for 16 fields.
    processor.has(Feature::Sse2)
        && (fields == 16 || !processor.has(Feature::Avx512F))
        && FACTORS.contains(&fields)
        && 2 * wanted > fields as usize
        && matches!(ty.element().bits(), 8 | 16 | 32)
        && ty.bits().is_multiple_of(CHUNK_BITS)
}

/// A vector of records, as a block reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Records {
    block: Block,
    vector: Value,
    fields: u32,
}

pub(super) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    let records_of =
        |function: &Function, value: Value, inst: &Inst| Some(field_of(function, function.block_of(value)?, inst)?.0);
    let wanted = editor.insts().filter_map(|(value, inst)| records_of(editor.function, value, inst)).counts();
    let is_unzipped = |function: &Function, value: Value, inst: &Inst| {
        records_of(function, value, inst)
            .is_some_and(|it| applies(processor, function.ty(value), it.fields, wanted[&it]))
    };
    let mut unzipped: FxHashMap<Records, Vec<Value>> = FxHashMap::default();
    editor.rewrite(is_unzipped, |ir, inst, _| {
        let (records, field) = field_of(ir.function, ir.block, inst)?;
        let before_last = unzipped.entry(records).or_insert_with(|| all_but_last_round(ir, records));
        Some(zipped(ir, before_last, field as usize))
    });
}

/// The field that a shuffle takes from each record of its first operand.
fn field_of(function: &Function, block: Block, inst: &Inst) -> Option<(Records, u32)> {
    let InstKind::Shuffle(picks) = &inst.kind else { return None };
    let vector = inst.operands[0];
    let count = picks.len() as u32;
    let fields = FACTORS.into_iter().find(|&fields| function.ty(vector).lanes() == fields * count)?;
    let field = picks[0].filter(|&first| first < fields)?;
    let is_field = picks.iter().copied().eq((0..count).map(|record| Some(record * fields + field)));
    is_field.then_some((Records { block, vector, fields }, field))
}

fn all_but_last_round(ir: &mut Builder<'_>, Records { vector, fields, .. }: Records) -> Vec<Value> {
    let chunk = CHUNK_BITS / ir.ty(vector).element().bits();
    let lanes = ir.ty(vector).lanes() / fields;
    // Each chunk of a row goes through the rounds by itself. LLVM would merge the zips into how the rows are made.
    let row = |row: u32| {
        let chunks = ir.permute(vector, (0..lanes).map(|lane| (lane / chunk * fields + row) * chunk + lane % chunk));
        fenced(ir, chunks)
    };
    let rows = (0..fields).map(row).collect_vec();
    (1..chunk.ilog2()).fold(rows, |rows, _| (0..rows.len()).map(|row| zipped(ir, &rows, row)).collect())
}

/// One row after the next round.
fn zipped(ir: &mut Builder<'_>, rows: &[Value], row: usize) -> Value {
    let pair = [rows[row / 2], rows[(row + rows.len()) / 2]];
    zip(ir, pair, ir.ty(rows[0]).element().bits(), row % 2 == 1)
}
