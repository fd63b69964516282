//! Keeps LLVM from merging vector comparisons where that loses something.
//!
//! The back end turns `a > t | b > t` into `max(a, b) > t`. On AArch64 that maximum is a NaN if one operand signals, so
//! the other's answer is lost. On x86 Valgrind takes the maximum of a written and an unwritten lane for undefined, and
//! reports a search that reads ahead. A comparison behind a fence stays what it is.

use rustc_hash::FxHashSet;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{BinaryOp, CastOp, Flags, Function, Inst, InstKind, IntPredicate, Op, Scalar, Type, Value};

use super::fence::{can_fence, remade_mask};
use crate::rewrite::Editor;

/// The width of Neon's registers. A wider comparison is split, and the back end merges its halves.
const NEON_BITS: u32 = 128;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    let mut fenced = for_valgrind(editor);
    if processor.may_have(Feature::Neon) && editor.insts().any(|(_, inst)| orders_nans(inst)) {
        fenced.extend(for_nans(editor));
    }
    editor.rewrite(
        |_, value, _| fenced.contains(&value),
        |ir, inst, ty| {
            let signs = signs_of(ir.function, inst)?;
            let mask = ir.push(inst.clone(), ty);
            Some(remade_mask(ir, mask, signs.element()))
        },
    );
}

/// Those of a search that reads ahead. Lowering launders the bits of its mask before it tests them.
fn for_valgrind(editor: &Editor<'_>) -> FxHashSet<Value> {
    let function = &*editor.function;
    let laundered = editor.insts().filter(|(_, inst)| inst.flags.contains(Flags::LAUNDER));
    let mut comparisons = comparisons_behind(function, laundered.map(|(_, inst)| inst.operands[0]).collect());
    comparisons.retain(|&comparison| confuses_valgrind(function, comparison));
    comparisons
}

/// The orderings of floats whose masks are joined with others.
fn for_nans(editor: &Editor<'_>) -> FxHashSet<Value> {
    let function = &*editor.function;
    let merges = editor.insts().filter(|&(value, inst)| merges_masks(function, value, inst));
    let mut comparisons = comparisons_behind(function, merges.flat_map(|(_, inst)| inst.operands.clone()).collect());
    comparisons.retain(|&comparison| function.inst(comparison).is_some_and(orders_nans));
    comparisons
}

/// The integers that hold a vector comparison's result in its operands' lanes, if a fence takes them.
fn signs_of(function: &Function, comparison: &Inst) -> Option<Type> {
    let compared = function.ty(comparison.operands[0]);
    let lane_bits = compared.element().bits();
    let fits = compared.is_vector() && lane_bits >= 8 && can_fence(compared);
    fits.then(|| compared.with_element(Scalar::Int(lane_bits as u8)))
}

/// The comparisons that these masks, or these words of a mask's bits, are put together from.
fn comparisons_behind(function: &Function, mut pending: Vec<Value>) -> FxHashSet<Value> {
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    let mut comparisons: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let Some(inst) = function.inst(value).filter(|_| seen.insert(value)) else { continue };
        match inst.kind {
            InstKind::Op(Op::ICmp(_) | Op::FCmp(_)) => _ = comparisons.insert(value),
            InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::Bitcast)) => pending.extend(&inst.operands),
            InstKind::Op(Op::Binary(_) | Op::Select | Op::Freeze) | InstKind::Shuffle(_)
                if is_mask(function, value) =>
            {
                pending.extend(&inst.operands)
            }
            _ => {}
        }
    }
    comparisons
}

fn is_mask(function: &Function, value: Value) -> bool {
    let ty = function.ty(value);
    ty.is_vector() && ty.element() == Scalar::Int(1)
}

/// Whether an instruction joins two masks, or the registers of one.
fn merges_masks(function: &Function, value: Value, inst: &Inst) -> bool {
    match inst.kind {
        InstKind::Op(Op::Binary(BinaryOp::And | BinaryOp::Or) | Op::Select) => is_mask(function, value),
        InstKind::Reduce(_) | InstKind::Op(Op::Cast(CastOp::Bitcast)) if is_mask(function, inst.operands[0]) => {
            let behind = comparisons_behind(function, vec![inst.operands[0]]);
            behind.into_iter().filter_map(|it| signs_of(function, function.inst(it)?)).any(|ty| ty.bits() > NEON_BITS)
        }
        _ => false,
    }
}

/// Whether it asks which of two floats is greater, and may meet a NaN.
fn orders_nans(inst: &Inst) -> bool {
    let is_ordering = matches!(inst.kind, InstKind::Op(Op::FCmp(predicate)) if predicate.swapped() != predicate);
    is_ordering && !inst.flags.contains(Flags::NNAN)
}

/// Whether the back end may compare integers by arithmetic, in which an unwritten lane spoils others for Valgrind. It
/// tests one bit by a shift or a sum of wider lanes.
fn confuses_valgrind(function: &Function, comparison: Value) -> bool {
    let Some(Inst { kind: InstKind::Op(Op::ICmp(predicate)), operands, .. }) = function.inst(comparison) else {
        return false;
    };
    let takes_bits =
        |&operand: &Value| function.inst(operand).is_some_and(|inst| inst.kind == InstKind::Op(BinaryOp::And.into()));
    !matches!(predicate, IntPredicate::Eq | IntPredicate::Ne) || operands.iter().any(takes_bits)
}
