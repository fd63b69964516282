//! Finds out how a loop ends.

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Condition, ExitCount, Expr, Term};
use vplan_ir::{Block, InstKind, IntPredicate, Intrinsic, Op};

use super::scalar_loop::{Exits, ScalarLoop};
use super::{Analyses, Evolution, instructions};
use crate::remark::{Blocker, Reason};

/// No compiler unrolls further.
const MAX_REMAINDER: i128 = 63;

/// The exits, and the first of those that can be counted.
pub fn find(scalar: &ScalarLoop<'_>, blockers: &mut Vec<Blocker>) -> (Exits, Option<ExitCount>) {
    let exiting = scalar.blocks.iter().copied().filter(|&block| way_out(scalar, block).is_some());
    let (exiting, inner): (Vec<Block>, Vec<Block>) =
        exiting.partition(|&block| scalar.analyses.loops.of_block(block) == Some(scalar.id));
    if exiting.is_empty() {
        blockers.push(Blocker::new(Reason::UnknownTripCount, None));
    }
    let mut exits = Exits { is_single: exiting.len() == 1, inner, ..Exits::default() };
    // A loop with effects that block it, such as calls, may rightly run forever.
    let must_progress = scalar.analyses.function.attrs.must_progress || scalar.hints.must_progress;
    let must_end = must_progress && blockers.is_empty() && exits.is_single && exits.inner.is_empty();

    let mut counts: Vec<ExitCount> = Vec::new();
    let mut fixed: Vec<(Block, Condition)> = Vec::new();
    for block in exiting {
        if let Some(stays) = fixed_test(scalar, &scalar.scev, block) {
            fixed.push((block, stays));
            continue;
        }
        if let Some(count) = scalar.scev.exit_count(block, must_end).filter(|count| may_hold(scalar, count)) {
            counts.push(count);
            continue;
        }
        // In `i < n && a[i] != 0`, the first part still bounds the count.
        exits.early.push(block);
        for (comparison, outcome, count) in scalar.scev.counted_parts(block) {
            if may_hold(scalar, &count) {
                exits.settled.push((comparison, outcome));
                counts.push(count);
            }
        }
    }
    exits.early.extend(fixed.iter().map(|&(block, _)| block).filter(|_| counts.is_empty()));
    exits.early.sort_by_key(|&block| scalar.analyses.cfg.position(block));
    exits.is_counted = !counts.is_empty();
    exits.quotients = counts.iter().flat_map(|count| count.quotients.clone()).collect();
    if exits.is_single && exits.early.is_empty() && is_closed(scalar, &exits.inner) {
        exits.normal = way_out(scalar, scalar.latch);
    }
    let mut count = counts.into_iter().map(|count| without_whole_turn(scalar, count)).reduce(ExitCount::or);
    if let Some(count) = &mut count {
        for (_, stays) in fixed {
            // The same test may say whether a counter hits its bound, and that one need not always be made.
            count.hits_bound.retain(|it| *it != stays);
            count.conditions.push(stays);
        }
    }
    (exits, count)
}

/// What keeps a block from leaving, if that is the same in each iteration. Vector code then only has to test it once.
pub fn fixed_test(scalar: &ScalarLoop<'_>, scev: &Evolution<'_>, block: Block) -> Option<Condition> {
    let Analyses { function, loops, .. } = scalar.analyses;
    let (_, branch) = function.terminator(block).filter(|(_, it)| it.kind == InstKind::Branch)?;
    let test = function.inst(branch.operands[0])?;
    let Op::ICmp(predicate) = test.op()? else { return None };
    let sides = [0, 1].map(|side| scev.of(test.operands[side]));
    if !sides.iter().all(|side| scev.is_invariant(side)) {
        return None;
    }
    let [left, right] = sides;
    let stays = if loops.contains(scalar.id, branch.blocks[0]) { predicate } else { predicate.inverse() };
    Some(Condition::new(left, stays, right)).filter(|it| scev.decide(it) != Some(false))
}

/// The remainder of an unrolled loop counts down from a number such as `n & 3`. Only from zero would it go all the way round,
/// and that run is left to the scalar loop.
fn without_whole_turn(scalar: &ScalarLoop<'_>, mut count: ExitCount) -> ExitCount {
    let [Term { factors, coefficient: 1, .. }] = count.last.terms() else { return count };
    let ([Atom::Extended(last, false)], 0) = (&factors[..], count.last.offset()) else { return count };
    let (least, most) = scalar.scev.unsigned_range(&last.plus(1));
    if least == 0 && (1..=MAX_REMAINDER).contains(&most) && scalar.scev.unsigned_range(last).1 >= most {
        let most_last = Expr::int(64, most as i64 - 1);
        count.conditions.push(Condition::new(count.last.clone(), IntPredicate::Ule, most_last.clone()));
        count.last = Expr::op(Intrinsic::UMin, count.last, most_last);
    }
    count
}

pub fn way_out(scalar: &ScalarLoop<'_>, block: Block) -> Option<Block> {
    let successors = scalar.analyses.function.successors(block);
    successors.iter().copied().find(|&to| !scalar.analyses.loops.contains(scalar.id, to))
}

/// Whether what follows the latch reads the loop's values through phis alone. The `inner` exits lead elsewhere.
fn is_closed(scalar: &ScalarLoop<'_>, inner: &[Block]) -> bool {
    if let Some(premises) = scalar.analyses.premises {
        return premises.may_finish;
    }
    // Only an innermost loop has been given exit phis, and only for values that a vector can hold.
    let has_pairs =
        || scalar.instructions().any(|(it, _)| instructions::checked(scalar.analyses.function, it).is_some());
    let cfg = scalar.analyses.cfg;
    let landings = inner.iter().filter_map(|&block| way_out(scalar, block));
    let landings =
        landings.filter(|&landing| cfg.predecessors(landing).iter().all(|from| inner.contains(from))).collect_vec();
    let is_elsewhere = |&reader: &Block| landings.iter().any(|&landing| cfg.dominates(landing, reader));
    !(scalar.is_nest() || has_pairs()) || scalar.analyses.open_readers(scalar.id).iter().all(is_elsewhere)
}

fn may_hold(scalar: &ScalarLoop<'_>, count: &ExitCount) -> bool {
    let no_wraps = count.assumed.iter().flat_map(|no_wrap| no_wrap.conditions(&count.last)).collect_vec();
    count.conditions.iter().chain(&no_wraps).all(|condition| scalar.scev.decide(condition) != Some(false))
}
