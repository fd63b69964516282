//! How well two values would sit in neighbouring lanes, judged by looking a few operands ahead.
//!
//! After Porpodas, Rocha and Góes, "Look-Ahead SLP" (CGO 2018).

use vplan_ir::{BinaryOp, InstKind, Op, Value, ValueDef};

use super::editor::Editor;
use super::memory::Memory;

/// How many levels of operands are compared.
const DEPTH: u32 = 3;
/// Loads this many elements apart may still come from one vector.
const NEAR: i64 = 16;

const IN_ORDER: u32 = 8;
const SAME: u32 = 6;
const FROM_ONE_VECTOR: u32 = 5;
const CONSTANTS: u32 = 4;
const ALIKE: u32 = 2;

/// The operation that a bundle may mix with `op`, by doing both and blending the results.
pub(super) fn alternative(op: Op) -> Option<Op> {
    use BinaryOp::*;
    let pairs = [(Add, Sub), (FAdd, FSub), (Shl, LShr)];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|&(a, _)| op == a.into()).map(|(_, b)| b.into())
}

/// A score for `right` in the lane after `left`; 0 if they have nothing in common.
pub(super) fn affinity(editor: &Editor<'_>, memory: &mut Memory<'_>, left: Value, right: Value) -> u32 {
    at_depth(editor, memory, left, right, DEPTH)
}

fn at_depth(editor: &Editor<'_>, memory: &mut Memory<'_>, left: Value, right: Value, depth: u32) -> u32 {
    let function = editor.function();
    let (a, b) = match (function.def(left), function.def(right)) {
        _ if left == right => return SAME,
        (ValueDef::Constant(_), ValueDef::Constant(_)) => return CONSTANTS,
        (ValueDef::Inst(a), ValueDef::Inst(b)) if editor.block(left) == editor.block(right) => (a, b),
        _ => return 0,
    };
    match (&a.kind, &b.kind) {
        (InstKind::Load(_), InstKind::Load(_)) => match memory.place(left).zip(memory.place(right)) {
            Some((a, b)) if a.adjoins(b) => IN_ORDER,
            Some((a, b)) if a.base == b.base && (a.offset - b.offset).abs() < NEAR * (a.end() - a.offset) => {
                FROM_ONE_VECTOR
            }
            _ => 1,
        },
        (InstKind::Extract, InstKind::Extract) if a.operands[0] == b.operands[0] => {
            let [first, second] = [a, b].map(|extract| function.constant_bits(extract.operands[1]));
            if first.and_then(|lane| lane.checked_add(1)) == second { IN_ORDER } else { FROM_ONE_VECTOR }
        }
        (InstKind::Phi, InstKind::Phi) => ALIKE,
        (InstKind::Host(op), InstKind::Host(other)) if op == other => ALIKE,
        (&InstKind::Op(op), &InstKind::Op(other)) if op == other || alternative(op) == Some(other) => {
            if depth == 0 {
                return ALIKE;
            }
            let mut pair = |i: usize, j: usize| at_depth(editor, memory, a.operands[i], b.operands[j], depth - 1);
            let straight: u32 = (0..op.arity().min(2)).map(|index| pair(index, index)).sum();
            let crossed = if op.is_commutative() || other.is_commutative() { pair(0, 1) + pair(1, 0) } else { 0 };
            ALIKE + straight.max(crossed) / 2
        }
        (&InstKind::Op(Op::FNeg), _) if depth > 0 => at_depth(editor, memory, a.operands[0], right, depth - 1),
        (_, &InstKind::Op(Op::FNeg)) if depth > 0 => at_depth(editor, memory, left, b.operands[0], depth - 1),
        _ => 0,
    }
}
