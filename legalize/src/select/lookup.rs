//! A [lookup](vplan_ir::InstKind::Lookup), as shuffles by a vector of indices.
//!
//! One shuffle of bytes looks into a *chunk* of 16. A longer table takes one for each chunk, and wider entries take that much
//! for each of their bytes. What is done to the table alone is left for the back end to hoist.

use itertools::Itertools;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{BinaryOp, Builder, IntPredicate, Intrinsic, Op, Scalar, TargetInst, Type, Value};

use super::permute::recast;
use super::target_inst;
use crate::expand::{int, with_constant};

const CHUNK: u32 = 16;
/// The entries that `vpermd` looks into, and the most that it is used for.
const WORDS: u32 = 8;
const MAX_WORDS: u32 = 32;

pub(crate) fn applies(processor: &Processor, ty: Type) -> bool {
    let has_shuffle = [Feature::Ssse3, Feature::Neon, Feature::Simd128].into_iter().any(|it| processor.allows(it));
    has_shuffle
        && ty.element() != Scalar::Ptr
        && matches!(ty.element().bits(), 8 | 16 | 32)
        && ty.lanes().is_power_of_two()
}

pub(super) fn select(ir: &mut Builder<'_>, processor: &Processor, table: Value, indices: Value) -> Option<Value> {
    let entries = ir.ty(table).lanes();
    let ty = ir.ty(indices).with_element(ir.ty(table).element());
    if !applies(processor, ty) || entries > 256 {
        return None;
    }
    // An entry that no lane names may be poison, and is mixed with others on the way.
    let table = ir.op(Op::Freeze, &[table]);
    let table = recast(ir, table, Type::vector(int(ty.element().bits()), entries));
    let found = match ty.element().bits() {
        32 if entries <= MAX_WORDS && processor.allows(Feature::Avx2) => {
            by_registers(ir, indices, WORDS, |ir, indices| words(ir, table, indices))
        }
        _ => by_bytes(ir, processor, table, indices),
    };
    Some(recast(ir, found, ty))
}

/// Applies `look_up` to `lanes` indices at a time.
fn by_registers(
    ir: &mut Builder<'_>,
    indices: Value,
    lanes: u32,
    look_up: impl Fn(&mut Builder<'_>, Value) -> Value,
) -> Value {
    let all = ir.ty(indices).lanes();
    let pieces = (0..all).step_by(lanes as usize).map(|first| {
        let piece =
            if all == lanes { indices } else { ir.permute(indices, (first..first + lanes).map(|lane| lane % all)) };
        look_up(ir, piece)
    });
    let pieces = pieces.collect_vec();
    let joined = pieces.into_iter().tree_reduce(|low, high| ir.shuffle(low, high, 0..2 * ir.ty(low).lanes()));
    let joined = joined.expect("a vector has lanes");
    if all < lanes { ir.permute(joined, 0..all) } else { joined }
}

/// `count` entries from `first` on, over and over to fill `lanes`. The last entry stands for any past the end.
fn part_of(ir: &mut Builder<'_>, table: Value, first: u32, count: u32, lanes: u32) -> Value {
    let last = ir.ty(table).lanes() - 1;
    ir.permute(table, (0..lanes).map(|lane| (first + lane % count).min(last)))
}

fn words(ir: &mut Builder<'_>, table: Value, indices: Value) -> Value {
    let indices = ir.resize(indices, Scalar::I32, false);
    let mut found: Option<Value> = None;
    for first in (0..ir.ty(table).lanes()).step_by(WORDS as usize) {
        let part = part_of(ir, table, first, WORDS, WORDS);
        let own = target_inst(ir, TargetInst::Vpermd, [part, indices], ir.ty(part));
        found = Some(found.map_or(own, |earlier| {
            let is_reached = with_constant(ir, IntPredicate::Sgt, indices, (first - 1).into());
            ir.op(Op::Select, &[is_reached, own, earlier])
        }));
    }
    found.expect("a table has entries")
}

/// Looks up the low and the high half of each entry by itself, down to bytes.
fn by_bytes(ir: &mut Builder<'_>, processor: &Processor, table: Value, indices: Value) -> Value {
    let element = ir.ty(table).element();
    let entries = ir.ty(table).lanes();
    let lanes = ir.ty(indices).lanes();
    if element == Scalar::I8 {
        let widest = [(Feature::Avx512Bw, 64), (Feature::Avx2, 32)].into_iter().find(|&(it, _)| processor.allows(it));
        let register = lanes.clamp(CHUNK, widest.map_or(CHUNK, |(_, lanes)| lanes));
        return by_registers(ir, indices, register, |ir, indices| match () {
            () if processor.allows(Feature::Neon) => zeroing_chunks(ir, TargetInst::Tbl, table, indices),
            () if processor.allows(Feature::Simd128) => zeroing_chunks(ir, TargetInst::Swizzle, table, indices),
            () => x86_chunks(ir, table, indices),
        });
    }
    let halves = ir.bitcast(table, Type::vector(int(element.bits() / 2), 2 * entries));
    let [low, high] = [0, 1].map(|half| {
        let own = ir.permute(halves, (0..entries).map(|entry| 2 * entry + half));
        by_bytes(ir, processor, own, indices)
    });
    let zipped = ir.shuffle(low, high, (0..2 * lanes).map(|place| place / 2 + place % 2 * lanes));
    ir.bitcast(zipped, Type::vector(element, lanes))
}

/// `tbl` gives zero for an index outside its chunk.
fn zeroing_chunks(ir: &mut Builder<'_>, shuffle: TargetInst, table: Value, indices: Value) -> Value {
    let found = (0..ir.ty(table).lanes()).step_by(CHUNK as usize).map(|first| {
        let chunk = part_of(ir, table, first, CHUNK, CHUNK);
        let own = if first == 0 { indices } else { with_constant(ir, BinaryOp::Sub, indices, first.into()) };
        target_inst(ir, shuffle, [chunk, own], ir.ty(chunk))
    });
    combined(found.collect_vec(), ir, BinaryOp::Or)
}

/// `pshufb` gives zero only for a negative index, so a lane gets a byte from its own chunk and from each before it. With each
/// chunk replaced by its difference from the one before, all but the own cancel. Each half of 256 entries goes by itself.
fn x86_chunks(ir: &mut Builder<'_>, table: Value, indices: Value) -> Value {
    const HALF: u32 = 128;
    let ty = ir.ty(indices);
    let mut found: Vec<Value> = Vec::new();
    let mut before: Option<(Value, Value)> = None;
    for first in (0..ir.ty(table).lanes()).step_by(CHUNK as usize) {
        let chunk = part_of(ir, table, first, CHUNK, ty.lanes());
        let (difference, own) = match before {
            None => (chunk, indices),
            Some(_) if first == HALF => (chunk, with_constant(ir, BinaryOp::Xor, indices, HALF.into())),
            // A negative index stays one.
            Some((earlier, theirs)) => {
                (ir.op(BinaryOp::Xor, &[chunk, earlier]), with_constant(ir, Intrinsic::SSubSat, theirs, CHUNK.into()))
            }
        };
        found.push(target_inst(ir, TargetInst::Pshufb, [difference, own], ty));
        before = Some((chunk, own));
    }
    combined(found, ir, BinaryOp::Xor)
}

fn combined(found: Vec<Value>, ir: &mut Builder<'_>, op: BinaryOp) -> Value {
    found.into_iter().reduce(|all, own| ir.op(op, &[all, own])).expect("a table has entries")
}
