//! Asks one vector whether some lane of several passes a bound.
//!
//! ```text
//! reduce or (or (slt %a, %bound), (slt %b, %bound))    =>    reduce or (slt (smin %a, %b), %bound)
//! ```
//!
//! SVE's cores have fewer pipes for masks than for data, and LLVM 22 does this only for fixed vectors.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Builder, Function, Inst, InstKind, IntPredicate, Intrinsic, Op, ReduceOp, Type, Value};

use super::leading::op_of;
use crate::rewrite::Editor;

/// The most masks that are looked at, as a power of two.
const MAX_DEPTH: u32 = 4;

pub(super) fn compare_once(editor: &mut Editor<'_>) {
    editor.rewrite(
        |function, value, inst| matches!(inst.kind, InstKind::Reduce(ReduceOp::Or)) && function.is_scalable(value),
        by_extremum,
    );
}

fn by_extremum(ir: &mut Builder<'_>, inst: &Inst, _: Type) -> Option<Value> {
    let comparisons = comparisons(ir.function, inst.operands[0], MAX_DEPTH).filter(|all| all.len() > 1)?;
    let swapped = comparisons.iter().map(|&(predicate, left, right)| (predicate.swapped(), right, left)).collect_vec();
    let (predicate, vectors, bound) = with_one_bound(&comparisons).or_else(|| with_one_bound(&swapped))?;
    let extremum = match predicate {
        IntPredicate::Slt | IntPredicate::Sle => Intrinsic::SMin,
        IntPredicate::Sgt | IntPredicate::Sge => Intrinsic::SMax,
        IntPredicate::Ult | IntPredicate::Ule => Intrinsic::UMin,
        IntPredicate::Ugt | IntPredicate::Uge => Intrinsic::UMax,
        _ => return None,
    };
    if !ir.ty(bound).element().is_int() {
        return None;
    }
    let furthest = vectors.into_iter().tree_reduce(|left, right| ir.op(extremum, &[left, right]))?;
    let passes = ir.op(predicate, &[furthest, bound]);
    Some(ir.reduce(ReduceOp::Or, inst.flags, &[passes]))
}

type Comparison = (IntPredicate, Value, Value);

/// Those of which a mask is the union.
fn comparisons(function: &Function, mask: Value, depth: u32) -> Option<Vec<Comparison>> {
    match op_of(function, mask)? {
        (Op::ICmp(predicate), &[left, right]) => Some(vec![(predicate, left, right)]),
        (Op::Binary(BinaryOp::Or), &[left, right]) => {
            let depth = depth.checked_sub(1)?;
            Some([comparisons(function, left, depth)?, comparisons(function, right, depth)?].concat())
        }
        _ => None,
    }
}

/// The predicate, the left operands and the right one, if only the left ones differ.
fn with_one_bound(comparisons: &[Comparison]) -> Option<(IntPredicate, Vec<Value>, Value)> {
    let (predicate, bound) =
        comparisons.iter().map(|&(predicate, _, bound)| (predicate, bound)).all_equal_value().ok()?;
    Some((predicate, comparisons.iter().map(|&(_, vector, _)| vector).collect(), bound))
}
