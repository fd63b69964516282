//! Inner loops that start or end one round later, or sooner, in each outer iteration.
//!
//! ```text
//! for j in 0..n {                    for each vector of j {
//!     for i in j..n {          =>        for row in (the least j)..n {
//!         sum += a[i][j]                     sum += a[row][j], in the lanes with j <= row
//! ```
//!
//! Lanes that all started at once would walk a diagonal. So the rounds of the inner loop get one numbering for all lanes,
//! in which addresses are written, and each lane runs its own stretch of them.

use itertools::Itertools;
use vplan::Plan;
use vplan::transform::internal::Stretch;
use vplan_ir::analysis::{Affine, Atom, Condition, Expr, LoopId};
use vplan_ir::{Block, InstKind, IntPredicate, Intrinsic, Op, Value};
use vplan_recipes::ValueId;

use super::Analyses;
use super::nest::{self, Inner};
use super::source::Source;

/// Within this, no number of a round overflows.
const MAX_ROUNDS: i64 = 1 << 40;

/// Whether any inner loop would be staggered.
pub(super) fn exist(source: &mut Source<'_>) -> bool {
    (0..source.inner.len()).any(|position| stretch(source, position).is_some())
}

/// Staggers every inner loop that it can. `None` if a check is sure to fail.
pub(super) fn apply(source: &mut Source<'_>) -> Option<()> {
    for position in 0..source.inner.len() {
        let Some((stretch, conditions)) = stretch(source, position) else { continue };
        let count = &stretch.ends[1] - &stretch.ends[0];
        let fits = [at_most(source.last.clone(), MAX_ROUNDS), at_most(count.plus(MAX_ROUNDS), 2 * MAX_ROUNDS)];
        source.require(conditions.into_iter().chain(fits)).then_some(())?;
        let last = &stretch.ends[1] + &source.last.times(stretch.slopes[1].max(0));
        source.inner[position].last = Some(Expr::op(Intrinsic::SMax, last.frozen(), Expr::int(64, 0)));
        source.inner[position].may_be_skipped = may_be_skipped(source, source.inner[position].id, &stretch);
        source.inner[position].stretch = Some(stretch);
    }
    Some(())
}

/// Whether an outer iteration may pass the loop by for another reason than that its stretch has about no rounds.
fn may_be_skipped(source: &mut Source<'_>, inner: LoopId, stretch: &Stretch<Expr>) -> bool {
    let Analyses { function, cfg, loops, .. } = source.analyses;
    let rounds = &(&stretch.ends[1] - &stretch.ends[0]) + &source.first().times(stretch.slopes[1] - stretch.slopes[0]);
    let above = std::iter::successors(loops[inner].preheader, |&block| cfg.immediate_dominator(block));
    let own = above.take_while(|block| source.blocks.contains(block));
    let forks = own.filter(|&block| function.successors(block).len() > 1).collect_vec();
    let mut is_entry_test = |block: Block| {
        let test = function.inst(*function.terminator(block)?.1.operands.first()?)?;
        let (Some(Op::ICmp(_)), &[left, right]) = (test.op(), test.operands.as_slice()) else { return None };
        let gap = &source.scev.of(left) - &source.scev.of(right);
        let rounds = rounds.resized(gap.bits(), false);
        Some([&gap - &rounds, &gap + &rounds].iter().any(|rest| matches!(rest.as_signed(), Some(-2..=2))))
    };
    !forks.into_iter().all(|block| is_entry_test(block) == Some(true))
}

/// A stretch with its ends as values of a plan.
pub(super) fn expand(source: &mut Source<'_>, plan: &mut Plan, stretch: Stretch<Expr>) -> Stretch<ValueId> {
    Stretch { ends: stretch.ends.map(|end| source.expand(plan, &end.frozen())), slopes: stretch.slopes }
}

fn at_most(expr: Expr, limit: i64) -> Condition {
    Condition::new(expr, IntPredicate::Ule, Expr::int(64, limit))
}

/// An affine form with no assumption, and a step that cannot make it overflow.
fn slow(source: &Source<'_>, expr: &Expr) -> Option<Affine> {
    let mut assumed = Vec::new();
    source
        .scev
        .affine(expr, &mut assumed)
        .filter(|it| assumed.is_empty() && matches!(it.step.as_signed(), Some(-2..=2)))
}

/// The count of a loop that tests at its end has a maximum or a minimum, for a start that is past the bound. This leaves
/// that out, and adds the conditions for it: a straight line is on one side of another if both its ends are.
fn unclamped(source: &Source<'_>, count: &Expr, conditions: &mut Vec<Condition>) -> Option<Expr> {
    use Intrinsic::*;
    count.rebuilt(64, |atom| match atom {
        Atom::Op(Op::Intrinsic(op), pair) if pair.iter().any(Expr::has_iteration) && pair[0].bits() == 64 => {
            let [low, high] = if matches!(op, SMax | UMax) { [1, 0] } else { [0, 1] }.map(|it| slow(source, &pair[it]));
            let (low, high, shift) = (low?, high?, if matches!(op, SMax | SMin) { MAX_ROUNDS } else { 0 });
            for end in [&Expr::int(64, 0), &source.last] {
                let [low, high] = [&low, &high].map(|side| side.at(end).plus(shift));
                conditions
                    .extend([Condition::new(low, IntPredicate::Ule, high.clone()), at_most(high, 2 * MAX_ROUNDS)]);
            }
            Some(pair[0].clone())
        }
        _ => Some(Expr::atom(64, atom.clone())),
    })
}

/// The stretch that keeps most accesses of an inner loop within a row, unless that is the same for all lanes; and what
/// must hold for it.
fn stretch(source: &mut Source<'_>, position: usize) -> Option<(Stretch<Expr>, Vec<Condition>)> {
    let (function, loops) = (source.analyses.function, source.analyses.loops);
    let Inner { id, latch, exit, ref exact_last, .. } = source.inner[position];
    let (mut conditions, blocks) = (Vec::new(), &loops[id].blocks);
    let last = slow(source, &unclamped(source, exact_last.as_ref()?, &mut conditions)?)?;
    let ends_at_latch = blocks.iter().all(|&block| block == latch || !function.successors(block).contains(&exit));
    (loops[id].is_innermost && loops[id].parent == Some(source.id) && ends_at_latch).then_some(())?;
    let growth = last.step.offset();
    let accesses = blocks.iter().flat_map(|&block| function.body(block)).filter_map(|(value, inst)| match inst.kind {
        InstKind::Load(_) => Some((inst.operands[0], value)),
        InstKind::Store(_) => Some((inst.operands[0], inst.operands[1])),
        _ => None,
    });
    let accesses: Vec<(Value, Value)> = accesses.collect();
    let mut in_row = |slope: i64| {
        let is_in_row = |&&(pointer, data): &&(Value, Value)| {
            let expr = source.scev.of(pointer);
            let (_, outer) = nest::split(source, &delayed(&expr, id, &source.first().times(slope)));
            let stride = source.scev.affine(&outer, &mut Vec::new()).and_then(|affine| affine.step.as_signed());
            stride.is_some_and(|stride| [0, function.ty(data).element().bytes()].contains(&stride.unsigned_abs()))
        };
        accesses.iter().filter(is_in_row).count()
    };
    // Of equals, the last is taken.
    let slope =
        [-1, 1, 0].into_iter().filter(|slope| (slope + growth).abs() <= 1).max_by_key(|&slope| in_row(slope))?;
    let first = source.last.times((slope < 0).into());
    let stretch = Stretch { ends: [first.clone(), &first + &last.start], slopes: [slope, slope + growth] };
    (stretch.slopes != [0, 0]).then_some((stretch, conditions))
}

/// An address over the common numbers of the rounds, where it has been over each lane's own.
pub(super) fn renumbered(source: &Source<'_>, expr: &Expr) -> Expr {
    source.inner.iter().fold(expr.clone(), |expr, inner| match &inner.stretch {
        Some(Stretch { ends, slopes }) => delayed(&expr, inner.id, &(&ends[0] + &source.first().times(slopes[0]))),
        None => expr,
    })
}

fn delayed(expr: &Expr, inner: LoopId, by: &Expr) -> Expr {
    expr.substituted(&mut |atom| (*atom == Atom::Iteration(inner)).then(|| &Expr::atom(64, atom.clone()) - by))
}
