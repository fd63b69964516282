//! Finds one operation, or two that alternate, that all lanes of a bundle can be written as.
//!
//! ```text
//! shl a, 2    mul b, 5    c        is        mul <a, b, c>, <4, 5, 1>
//! ```

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};
use vplan_ir::{BinaryOp, CastOp, Constant, Flags, Op, Value, low_bits};

use super::affinity::{affinity, alternative};
use super::editor::Editor;
use super::memory::Memory;

/// How many earlier lanes a lane is compared with, to order its operands.
const LOOK_BACK: usize = 3;

/// One lane, as an operation that gives its value.
#[derive(Clone, Debug)]
pub(super) struct View {
    /// With none, the value is the one operand.
    pub op: Option<Op>,
    pub flags: Flags,
    pub operands: SmallVec<[Value; 3]>,
    /// Whether this stands for no instruction: the first operand passes through unchanged.
    pub is_copy: bool,
}

/// A view of each lane. They have at most two operations between them.
pub(super) fn match_ops(editor: &mut Editor<'_>, memory: &mut Memory<'_>, bundle: &[Value]) -> Option<Vec<View>> {
    let ops = bundle.iter().filter_map(|&value| editor.function().inst(value)?.op()).unique().collect_vec();
    let mut all_as = |op: Op, other: Option<Op>| -> Option<Vec<View>> {
        bundle.iter().map(|&value| view(editor, value, op).or_else(|| view(editor, value, other?))).collect()
    };
    let same = ops.iter().find_map(|&op| all_as(op, None));
    let alternating = same.or_else(|| ops.iter().find_map(|&op| all_as(op, Some(alternative(op)?))));
    let mut views = alternating.or_else(|| ops.iter().find_map(|&op| with_copies(editor, memory, bundle, op)))?;
    order_operands(editor, memory, &mut views);
    Some(views)
}

/// An instruction as `op`, if it is that or computes the same.
fn view(editor: &mut Editor<'_>, value: Value, op: Op) -> Option<View> {
    use {BinaryOp::*, CastOp::*};
    let inst = editor.function().inst(value)?;
    let ty = editor.ty(value);
    let mut flags = inst.flags;
    let mut operands = inst.operands.clone();
    match (inst.op()?, op) {
        (own, _) if own == op => {}
        (Op::ICmp(own), Op::ICmp(wanted)) if own.swapped() == wanted => operands.swap(0, 1),
        (Op::FCmp(own), Op::FCmp(wanted)) if own.swapped() == wanted => operands.swap(0, 1),
        (Op::Binary(Or), Op::Binary(Add)) if flags.contains(Flags::DISJOINT) => flags = Flags::NUW | Flags::NSW,
        (Op::Cast(ZExt), Op::Cast(SExt)) | (Op::Cast(UiToFp), Op::Cast(SiToFp)) if flags.contains(Flags::NNEG) => {
            flags = Flags::empty();
        }
        (Op::Binary(Shl), Op::Binary(Mul)) => {
            // A shift into the sign bit would be a negative factor, for which `nsw` means something else.
            let by =
                editor.function().constant_bits(operands[1]).filter(|&by| by < (ty.element().bits() - 1).into())?;
            operands[1] = editor.constant(ty, Constant::Bits(1 << by));
        }
        _ => return None,
    }
    Some(View { op: Some(op), flags, operands, is_copy: false })
}

/// Lanes that lack `op` pass through it, if they resemble the operands of those that have it.
fn with_copies(editor: &mut Editor<'_>, memory: &mut Memory<'_>, bundle: &[Value], op: Op) -> Option<Vec<View>> {
    use BinaryOp::*;
    let bits = editor.ty(bundle[0]).element().bits();
    let neutral = match op {
        Op::FNeg => None,
        // In one bit, 1 is -1 too, and multiplying by it can overflow.
        _ if bits < 2 => return None,
        Op::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr) => Some(0),
        Op::Binary(Mul) => Some(1),
        Op::Binary(And) => Some(low_bits(bits)),
        _ => return None,
    };
    let views = bundle.iter().map(|&value| view(editor, value, op)).collect_vec();
    let has_constant = |view: &View| editor.function().constant_bits(view.operands[1]).is_some();
    let real = views.iter().flatten().collect_vec();
    if neutral.is_some() && (2 * real.len() < bundle.len() || !real.iter().all(|view| has_constant(view))) {
        return None;
    }
    let model = real.first()?.operands[0];
    let complete = bundle.iter().zip(views).map(|(&value, view)| {
        view.or_else(|| {
            let mut operands: SmallVec<[Value; 3]> = smallvec![value];
            operands.extend(neutral.map(|bits| editor.constant(editor.ty(value), Constant::Bits(bits))));
            let copy = View { op: neutral.map(|_| op), flags: Flags::all(), operands, is_copy: true };
            (affinity(editor, memory, model, value) > 1).then_some(copy)
        })
    });
    complete.collect()
}

/// Swaps the operands of commutative lanes to suit the lanes that are settled. Those that have no choice come first.
fn order_operands(editor: &Editor<'_>, memory: &mut Memory<'_>, views: &mut [View]) {
    let is_free = |view: &View| !view.is_copy && view.op.is_some_and(Op::is_commutative);
    let (free, mut settled): (Vec<usize>, Vec<usize>) = (0..views.len()).partition(|&lane| is_free(&views[lane]));
    for lane in free {
        let nearest = settled.iter().copied().k_smallest_by_key(LOOK_BACK, |other| other.abs_diff(lane)).collect_vec();
        let mut score = |own: usize, theirs: usize| -> u32 {
            let scores = nearest.iter().map(|&other| {
                let mine = views[lane].operands[own];
                let other_value = views[other].operands[theirs];
                let (left, right) = if other < lane { (other_value, mine) } else { (mine, other_value) };
                affinity(editor, memory, left, right)
            });
            scores.sum()
        };
        if score(0, 1) + score(1, 0) > score(0, 0) + score(1, 1) {
            views[lane].operands.swap(0, 1);
        }
        settled.push(lane);
    }
}
