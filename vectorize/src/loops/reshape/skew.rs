//! Skews inner loops that start or end one round later, or sooner, in each outer iteration.
//!
//! ```text
//! for j in 0..n {                    for each vector of j {
//!     for i in j..n {          =>        for row in (the least j)..n {
//!         sum += a[i][j]                     sum += a[row][j], in the lanes with j <= row
//! ```
//!
//! Lanes that all started at once would walk a diagonal. So the rounds of the inner loop get one numbering for all lanes,
//! in which addresses are written, and each lane runs its own stretch of them.

use vplan::transform::Stretch;
use vplan_ir::analysis::{Affine, Atom, Condition, Expr};
use vplan_ir::{Block, InstKind, IntPredicate, Intrinsic, Op};

use crate::loops::scalar::{Assumptions, Check, InnerLoop, ScalarLoop};

/// Within this, no number of a round overflows.
const MAX_ROUNDS: i64 = 1 << 40;

pub fn applies(scalar: &ScalarLoop<'_>) -> bool {
    scalar.inner.iter().any(|inner| inner.stretch.is_none() && stretch(scalar, inner).is_some())
}

/// Skews every inner loop that it can.
pub fn apply(mut scalar: ScalarLoop<'_>) -> Option<ScalarLoop<'_>> {
    for position in 0..scalar.inner.len() {
        let Some((stretch, mut conditions)) = stretch(&scalar, &scalar.inner[position]) else { continue };
        let rounds = &stretch.ends[1] - &stretch.ends[0];
        conditions.push(at_most(scalar.last.clone(), MAX_ROUNDS));
        conditions.push(at_most(rounds.plus(MAX_ROUNDS), 2 * MAX_ROUNDS));
        scalar.assumptions.extend(Assumptions::checking(&scalar.scev, Check::NoWrap, conditions).ok()?);

        let last = &stretch.ends[1] + &scalar.last.times(stretch.slopes[1].max(0));
        let inner = &mut scalar.inner[position];
        inner.last = Some(Expr::op(Intrinsic::SMax, last.frozen(), Expr::int(64, 0)));
        inner.stretch = Some(stretch);
    }
    Some(scalar)
}

fn at_most(expr: Expr, limit: i64) -> Condition {
    Condition::new(expr, IntPredicate::Ule, Expr::int(64, limit))
}

/// An affine form with no assumption, and a step that cannot make it overflow.
fn slow(scalar: &ScalarLoop<'_>, expr: &Expr) -> Option<Affine> {
    scalar.scev.exact_affine(expr).filter(|affine| matches!(affine.step.as_signed(), Some(-2..=2)))
}

/// The count of a loop that tests at its end has a maximum or a minimum, for a start that is past the bound. This leaves
/// that out, and adds the conditions for it: a straight line is on one side of another if both its ends are.
fn unclamped(scalar: &ScalarLoop<'_>, count: &Expr, conditions: &mut Vec<Condition>) -> Option<Expr> {
    use Intrinsic::*;
    count.rebuilt(64, |atom| match atom {
        Atom::Op(Op::Intrinsic(op), pair) if pair.iter().any(Expr::has_iteration) && pair[0].bits() == 64 => {
            let kept = slow(scalar, &pair[0])?;
            let clamp = slow(scalar, &pair[1])?;
            let (low, high) = if matches!(op, SMax | UMax) { (clamp, kept) } else { (kept, clamp) };
            // Shifted, signed numbers compare as unsigned ones.
            let shift = if matches!(op, SMax | SMin) { MAX_ROUNDS } else { 0 };
            for end in [&Expr::int(64, 0), &scalar.last] {
                let [low, high] = [&low, &high].map(|side| side.at(end).plus(shift));
                conditions.push(Condition::new(low, IntPredicate::Ule, high.clone()));
                conditions.push(at_most(high, 2 * MAX_ROUNDS));
            }
            Some(pair[0].clone())
        }
        _ => Some(Expr::atom(64, atom.clone())),
    })
}

/// The stretch that keeps most accesses of an inner loop within a row, unless that is the same for all lanes; and what
/// must hold for it.
fn stretch(scalar: &ScalarLoop<'_>, inner: &InnerLoop) -> Option<(Stretch<Expr>, Vec<Condition>)> {
    let function = scalar.analyses.function;
    let the_loop = &scalar.analyses.loops[inner.id];
    let leaves = |block: &&Block| function.successors(**block).contains(&inner.exit);
    let ends_at_latch = the_loop.blocks.iter().filter(leaves).all(|&block| block == inner.latch);
    if !the_loop.is_innermost || the_loop.parent != Some(scalar.id) || !ends_at_latch {
        return None;
    }
    let mut conditions: Vec<Condition> = Vec::new();
    let last = slow(scalar, &unclamped(scalar, inner.exact_last.as_ref()?, &mut conditions)?)?;
    let growth = last.step.offset();
    let slopes = [-1, 1, 0].into_iter().filter(|slope| (slope + growth).abs() <= 1);
    // Of equals, the last is taken.
    let slope = slopes.max_by_key(|&slope| accesses_in_row(scalar, inner, slope))?;
    let first = scalar.last.times((slope < 0).into());
    let stretch = Stretch { ends: [first.clone(), &first + &last.start], slopes: [slope, slope + growth] };
    (stretch.slopes != [0, 0]).then_some((stretch, conditions))
}

/// How many accesses of an inner loop are consecutive or uniform, if each lane starts `slope` rounds after the one before.
fn accesses_in_row(scalar: &ScalarLoop<'_>, inner: &InnerLoop, slope: i64) -> usize {
    let function = scalar.analyses.function;
    let body = scalar.analyses.loops[inner.id].blocks.iter().flat_map(|&block| function.body(block));
    let accesses = body.filter(|(_, inst)| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_)));
    let in_row = accesses.filter(|&(value, inst)| {
        let bytes = function.ty(inst.operands.get(1).copied().unwrap_or(value)).element().bytes();
        let address = inner.renumber(&scalar.scev.of(inst.operands[0]), &scalar.first().times(slope));
        let (_, outer) = scalar.split_inner(&address);
        let stride = scalar.scev.affine(&outer).and_then(|(affine, _)| affine.step.as_signed());
        stride.is_some_and(|stride| [0, bytes].contains(&stride.unsigned_abs()))
    });
    in_row.count()
}
