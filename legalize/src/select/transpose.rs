//! Takes records of four fields apart by a transpose. LLVM would gather each field by itself, in over twice the steps.
//!
//! Four [chunks](CHUNK_BITS) become the rows of a matrix of 32-bit words:
//!
//! ```text
//! rgba rgba rgba rgba     sort     rrrr gggg bbbb aaaa     transpose     rrrr rrrr rrrr rrrr
//! rgba ...                 =>      rrrr ...                   =>         gggg ...
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Block, Builder, Function, Inst, InstKind, Type, Value};

use super::zip::{CHUNK_BITS, zip};
use crate::rewrite::Editor;

const FIELDS: u32 = 4;

/// Whether `wanted` fields of type `ty` are had by a transpose, of records that have `fields` in all.
pub(crate) fn applies(processor: &Processor, ty: Type, fields: u32, wanted: usize) -> bool {
    // With fewer fields wanted, the shared steps do not pay. Words need no sorting.
    let least_wanted = if ty.element().bits() == 32 { 2 } else { 3 };
    // AVX-512 has permutations of two whole registers.
    processor.has(Feature::Ssse3)
        && !processor.has(Feature::Avx512F)
        && fields == FIELDS
        && wanted >= least_wanted
        && matches!(ty.element().bits(), 8 | 16 | 32)
        && ty.bits().is_multiple_of(CHUNK_BITS)
}

/// A vector of records, as a block reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Records {
    block: Block,
    vector: Value,
    /// Their last quarter lies so many lanes further on. It was loaded from earlier, since the last fields may not exist.
    shift: u32,
}

pub(super) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    let read = |function: &Function, value: Value, inst: &Inst| field_of(function, function.block_of(value)?, inst);
    let wanted =
        editor.insts().filter_map(|(value, inst)| read(editor.function, value, inst)).unique().into_group_map();
    let is_transposed = |function: &Function, value: Value, inst: &Inst| {
        read(function, value, inst)
            .is_some_and(|(key, _)| applies(processor, function.ty(value), FIELDS, wanted[&key].len()))
    };
    let mut rows: FxHashMap<Records, [Value; 4]> = FxHashMap::default();
    let mut halfway: FxHashMap<(Records, u32), [Value; 2]> = FxHashMap::default();
    editor.rewrite(is_transposed, |ir, inst, _| {
        let (records, field) = field_of(ir.function, ir.block, inst)?;
        let rows = *rows.entry(records).or_insert_with(|| sorted_rows(ir, records));
        let row_pairs = [[rows[0], rows[1]], [rows[2], rows[3]]];
        if let [first, second] = wanted[&records][..] {
            let both =
                halfway.entry((records, 0)).or_insert_with(|| row_pairs.map(|it| two_words(ir, it, [first, second])));
            return Some(two_words(ir, *both, if field == first { [0, 2] } else { [1, 3] }));
        }
        // The first step gives fields 0 and 1 of two rows, or fields 2 and 3.
        let half = field / 2;
        let pairs = halfway.entry((records, half)).or_insert_with(|| row_pairs.map(|it| zip(ir, it, 32, half == 1)));
        Some(zip(ir, *pairs, 64, field % 2 == 1))
    });
}

/// In each chunk of words, two of the first vector's and then the same two of the second's.
fn two_words(ir: &mut Builder<'_>, [left, right]: [Value; 2], words: [u32; 2]) -> Value {
    let lanes = ir.ty(left).lanes();
    let pick = |lane: u32| lane / 4 * 4 + lane / 2 % 2 * lanes + words[lane as usize % 2];
    ir.shuffle(left, right, (0..lanes).map(pick))
}

/// The lanes of one field, in a vector that holds `count` records with this [shift](Records::shift).
pub(crate) fn lanes_of_field(field: u32, fields: u32, count: u32, shift: u32) -> impl Iterator<Item = u32> {
    (0..count).map(move |record| shifted(record * fields + field, count, shift))
}

fn shifted(lane: u32, count: u32, shift: u32) -> u32 {
    if lane < (FIELDS - 1) * count { lane } else { lane + shift }
}

/// The field that a shuffle takes from each record of its first operand.
fn field_of(function: &Function, block: Block, inst: &Inst) -> Option<(Records, u32)> {
    let InstKind::Shuffle(picks) = &inst.kind else { return None };
    let vector = inst.operands[0];
    let count = picks.len() as u32;
    let field = picks[0].filter(|&first| first < FIELDS && function.ty(vector).lanes() == FIELDS * count)?;
    let fits = |&shift: &u32| picks.iter().copied().eq(lanes_of_field(field, FIELDS, count, shift).map(Some));
    let shift = (0..FIELDS - field).find(fits)?;
    Some((Records { block, vector, shift }, field))
}

fn sorted_rows(ir: &mut Builder<'_>, Records { vector, shift, .. }: Records) -> [Value; 4] {
    let lanes = ir.ty(vector).lanes();
    let in_order = (0..lanes).map(|lane| shifted(lane, lanes / FIELDS, shift).min(lanes - 1));
    let records = if shift == 0 { vector } else { ir.permute(vector, in_order) };
    [0, 1, 2, 3].map(|row| sorted_row(ir, records, row))
}

/// Every fourth chunk from `row` on, each with the lanes of one field in each of its words.
fn sorted_row(ir: &mut Builder<'_>, records: Value, row: u32) -> Value {
    let chunk = CHUNK_BITS / ir.ty(records).element().bits();
    let lanes = ir.ty(records).lanes() / FIELDS;
    let chunks = ir.permute(records, (0..lanes).map(|lane| (lane / chunk * FIELDS + row) * chunk + lane % chunk));
    let word = chunk / FIELDS;
    let source = |lane: u32| lane - lane % chunk + lane % word * FIELDS + lane % chunk / word;
    if word == 1 { chunks } else { ir.permute(chunks, (0..lanes).map(source)) }
}
