//! Keeps LLVM from hanging on a shuffle.
//!
//! With AVX512-VBMI, LLVM 22 splits a shuffle of 64 bytes that spreads one of them into two shuffles, and those again,
//! without end. It does so if the bytes come from an operation such as `add` or `xor`, so a fence hides where they come
//! from. Another hides the shuffle from its users, since LLVM moves an operation on a shuffle in front of it.

use itertools::Itertools;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Builder, Function, Inst, InstKind, Value, ValueDef};

use super::fence::{can_fence, fenced};
use crate::rewrite::Editor;

/// The bytes within which x86's in-lane shuffles move.
const BLOCK: u32 = 16;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    if !processor.may_have(Feature::Avx512Vbmi) {
        return;
    }
    editor.rewrite(
        |function, _, inst| may_hang(function, inst),
        |ir, inst, ty| {
            let mut shuffle = inst.clone();
            shuffle.operands.iter_mut().for_each(|operand| *operand = hidden(ir, *operand));
            let shuffled = ir.push(shuffle, ty);
            Some(hidden(ir, shuffled))
        },
    );
}

fn hidden(ir: &mut Builder<'_>, vector: Value) -> Value {
    let is_constant = matches!(ir.function.def(vector), ValueDef::Constant(_));
    if is_constant || !can_fence(ir.ty(vector)) { vector } else { fenced(ir, vector) }
}

/// Wider integers count too, since later passes may narrow them to bytes.
fn may_hang(function: &Function, inst: &Inst) -> bool {
    let InstKind::Shuffle(picks) = &inst.kind else { return false };
    let source = function.ty(inst.operands[0]);
    picks.len() > 32
        && source.element().is_int()
        && source.element().bits() >= 8
        && spreads_across_blocks(picks, source.lanes())
}

/// Whether some lane goes to several places, one of them in another block. A broadcast of lane 0 has its own instruction.
fn spreads_across_blocks(picks: &[Option<u32>], source_lanes: u32) -> bool {
    let copies = picks.iter().flatten().counts();
    let is_broadcast = copies.keys().all(|&&pick| pick == 0);
    let spreads = |place: u32, pick: u32| copies[&pick] > 1 && pick % source_lanes / BLOCK != place / BLOCK;
    !is_broadcast && (0..).zip(picks).any(|(place, pick)| pick.is_some_and(|pick| spreads(place, pick)))
}
