//! Joins 4, 8 or 16 fields into records by rounds of zips. LLVM would gather each register of records by itself.
//!
//! ```text
//! rrrr  gggg  bbbb  aaaa     =>     rgrg rgrg  baba baba     =>     rgba rgba rgba rgba
//! ```

use itertools::Itertools;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Builder, Function, Inst, InstKind, Type, Value};

use crate::guards::fenced;
use crate::rewrite::Editor;

/// x86 moves lanes cheaply within each *chunk* of so many bits.
pub(super) const CHUNK_BITS: u32 = 128;
const FACTORS: [u32; 3] = [4, 8, 16];

/// Whether records are made by zips, of `factor` fields of type `ty`.
pub(crate) fn applies(processor: &Processor, ty: Type, factor: u32) -> bool {
    // AVX-512 has permutations of two whole registers.
    processor.has(Feature::Sse2)
        && !processor.has(Feature::Avx512F)
        && FACTORS.contains(&factor)
        && matches!(ty.element().bits(), 8 | 16 | 32)
        && ty.bits().is_multiple_of(CHUNK_BITS)
}

pub(super) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    editor.rewrite(
        |function, _, inst| factor_of(processor, function, inst).is_some(),
        |ir, inst, _| Some(records(ir, inst.operands[0], factor_of(processor, ir.function, inst)?)),
    );
}

/// How many fields lie end to end in the first operand of a shuffle that makes records of them.
fn factor_of(processor: &Processor, function: &Function, inst: &Inst) -> Option<u32> {
    let InstKind::Shuffle(picks) = &inst.kind else { return None };
    let all = function.ty(inst.operands[0]);
    FACTORS.into_iter().filter(|&factor| all.lanes().is_multiple_of(factor)).find(|&factor| {
        let lanes = all.lanes() / factor;
        let in_records = (0..all.lanes()).map(|place| Some(place % factor * lanes + place / factor));
        applies(processor, Type::vector(all.element(), lanes), factor) && picks.iter().copied().eq(in_records)
    })
}

fn records(ir: &mut Builder<'_>, fields: Value, factor: u32) -> Value {
    let element_bits = ir.ty(fields).element().bits();
    let lanes = ir.ty(fields).lanes() / factor;
    // A stream has some neighbouring fields of all records. Each round joins two streams.
    let mut streams =
        (0..factor).map(|field| vec![ir.permute(fields, field * lanes..(field + 1) * lanes)]).collect_vec();
    for round in 0..factor.ilog2() {
        streams = streams.chunks(2).map(|pair| joined(ir, &pair[0], &pair[1], element_bits << round)).collect();
    }

    // Each chunk of the fields has given one chunk to each of these vectors. LLVM would merge their zips into what follows.
    let mut vectors = streams.concat().into_iter().map(|vector| fenced(ir, vector)).collect_vec();
    while vectors.len() > 1 {
        let both = 2 * ir.ty(vectors[0]).lanes();
        vectors = vectors.chunks(2).map(|pair| ir.shuffle(pair[0], pair[1], 0..both)).collect();
    }
    let chunk = CHUNK_BITS / element_bits;
    let source = |place: u32| place / chunk % factor * lanes + place / chunk / factor * chunk + place % chunk;
    ir.permute(vectors[0], (0..lanes * factor).map(source))
}

/// One stream of two, each of which has `bits` bits of a record.
fn joined(ir: &mut Builder<'_>, left: &[Value], right: &[Value], bits: u32) -> Vec<Value> {
    if bits >= CHUNK_BITS {
        let [left, right] = [left, right].map(|stream| stream.chunks((bits / CHUNK_BITS) as usize));
        return left.interleave(right).flatten().copied().collect();
    }
    let pairs = left.iter().zip(right).map(|(&left, &right)| [left, right]);
    pairs.flat_map(|pair| [false, true].map(|is_high| zip(ir, pair, bits, is_high))).collect()
}

/// In each chunk, pieces of `bits` bits from two vectors by turns, out of their low or their high halves.
pub(super) fn zip(ir: &mut Builder<'_>, [left, right]: [Value; 2], bits: u32, is_high: bool) -> Value {
    let ty = ir.ty(left);
    let chunk = CHUNK_BITS / ty.element().bits();
    let piece = bits / ty.element().bits();
    let source = |lane: u32| {
        let start = lane - lane % chunk + if is_high { chunk / 2 } else { 0 };
        let number = lane % chunk / piece;
        number % 2 * ty.lanes() + start + number / 2 * piece + lane % piece
    };
    ir.shuffle(left, right, (0..ty.lanes()).map(source))
}
