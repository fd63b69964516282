//! Keeps LLVM from putting a constant field into records lane by lane.
//!
//! To store records, their fields are joined end to end and then shuffled. If one is a constant, such as the alpha of a pixel,
//! LLVM 22 for x86 may insert each of its narrow lanes by itself. Behind a fence, it is a register like the other fields.

use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Constant, Function, Inst, InstKind, Value, ValueDef};

use super::fence::{can_fence, fenced};
use crate::rewrite::Editor;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    if !processor.has(Feature::Sse2) {
        return;
    }
    editor.rewrite(
        |function, _, inst| joins_constant(function, inst),
        |ir, inst, ty| {
            let mut shuffle = inst.clone();
            let constant = shuffle.operands.iter_mut().find(|operand| is_filled(ir.function, **operand))?;
            *constant = fenced(ir, *constant);
            Some(ir.push(shuffle, ty))
        },
    );
}

fn joins_constant(function: &Function, inst: &Inst) -> bool {
    let InstKind::Shuffle(picks) = &inst.kind else { return false };
    let half = function.ty(inst.operands[0]);
    let is_narrow = matches!(half.element().bits(), 8 | 16) && half.element().is_int();
    let joins = || picks.iter().copied().eq((0..2 * half.lanes()).map(Some));
    is_narrow && can_fence(half) && inst.operands.iter().any(|&operand| is_filled(function, operand)) && joins()
}

/// Zeros cost nothing, since most instructions on a part of a register clear the rest.
fn is_filled(function: &Function, vector: Value) -> bool {
    matches!(function.def(vector), ValueDef::Constant(Constant::Bits(1..)))
}
