//! The loops inside a loop that is vectorized as a whole.

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Expr, LoopId};
use vplan_ir::{Block, InstKind, Intrinsic};

use super::analyses::Analyses;
use super::scalar_loop::{InnerLoop, ScalarLoop};

/// A larger nest is no kernel, and its copies would not be worth their size.
const MAX_BLOCKS: usize = 32;
const MAX_INSTRUCTIONS: usize = 256;
/// How many loops may lie within each other inside it.
pub const MAX_DEPTH: usize = 2;
/// A bound from the types alone is of no use to a check of ranges.
const MAX_BOUND: i128 = 1 << 16;

/// The blocks of a loop and of those inside it, in reverse post-order, unless they are too many for a nest.
pub fn blocks(analyses: Analyses<'_>, id: LoopId) -> Option<Vec<Block>> {
    analyses.blocks_of(id, MAX_BLOCKS, MAX_INSTRUCTIONS)
}

/// The inner loops, each before those inside it, if the nest has the form that a plan needs.
pub fn inner_loops(scalar: &ScalarLoop<'_>) -> Option<Vec<InnerLoop>> {
    let loops = scalar.analyses.loops;
    if scalar.has_early_exit() || scalar.assumptions.has_spans() || loops.of_block(scalar.latch) != Some(scalar.id) {
        return None;
    }
    let ids = scalar.blocks.iter().filter_map(|&block| loops.of_block(block)).unique();
    ids.filter(|&id| id != scalar.id).map(|id| describe(scalar, id)).collect()
}

fn describe(scalar: &ScalarLoop<'_>, id: LoopId) -> Option<InnerLoop> {
    let Analyses { function, loops, .. } = scalar.analyses;
    let blocks = scalar.blocks.iter().copied().filter(|&block| loops.contains(id, block)).collect_vec();
    let is_exit = |&&to: &&Block| !loops.contains(id, to) && loops.contains(scalar.id, to);
    let ways_out = |&block: &Block| function.successors(block).iter().filter(is_exit);
    let exit = *blocks.iter().flat_map(ways_out).all_equal_value().ok()?;
    let latch = loops[id].preheader.and(loops[id].latch())?;
    let parent = loops[id].parent?;

    let is_shallow = std::iter::successors(Some(parent), |&id| loops[id].parent).take(MAX_DEPTH).contains(&scalar.id);
    // A region has one way out, to a block of the region around it.
    let leaves_to_parent = loops.of_block(exit) == Some(parent) && loops[parent].header != exit;
    let has_plain_latch = loops.of_block(latch) == Some(id)
        && function.terminator(latch)?.1.kind != InstKind::Switch
        && function.successors(latch).iter().all(|&to| to == exit || to == loops[id].header);
    let is_open = scalar.analyses.open_readers(id).iter().any(|&reader| loops.contains(scalar.id, reader));
    if !is_shallow || !leaves_to_parent || !has_plain_latch || is_open {
        return None;
    }

    let mut inner = InnerLoop { id, latch, exit, last: None, most: None, exact_last: None, stretch: None };
    if let Some((exact_last, greatest)) = last_iteration(scalar, id, &blocks) {
        inner.last = longest_run(scalar, &exact_last, greatest);
        inner.most = u64::try_from(greatest + 1).ok();
        inner.exact_last = Some(exact_last);
    }
    Some(inner)
}

/// The iteration that takes an inner loop's first counted exit, over the outer iterations; and the greatest that it can be.
fn last_iteration(scalar: &ScalarLoop<'_>, id: LoopId, blocks: &[Block]) -> Option<(Expr, i128)> {
    let mut scev = scalar.analyses.scev(id);
    let own = blocks.iter().filter(|block| !scalar.exits.inner.contains(block)).find_map(|&block| {
        let count = scev.exit_count(block, false).filter(|count| count.assumed.is_empty())?;
        count.conditions.iter().all(|condition| scev.decide(condition) == Some(true)).then_some(count.last)
    })?;
    let mut outer_view = |atom: &Atom| if let Atom::Value(value) = atom { Some(scalar.scev.of(*value)) } else { None };
    Some((own.substituted(&mut outer_view), scev.bounds(&own).range(false).1))
}

/// An invariant bound on `last`.
fn longest_run(scalar: &ScalarLoop<'_>, last: &Expr, greatest: i128) -> Option<Expr> {
    match scalar.scev.exact_affine(last) {
        Some(affine) if affine.step.as_constant() == Some(0) => Some(affine.start.frozen()),
        // In a triangle, the longest run is the first or the last.
        Some(affine) if matches!(affine.step.as_signed(), Some(-8..=8)) => {
            let longest = Expr::op(Intrinsic::SMax, affine.at(&scalar.last), affine.start);
            Some(Expr::op(Intrinsic::SMax, longest.frozen(), Expr::int(64, 0)))
        }
        _ => (greatest < MAX_BOUND).then(|| Expr::int(64, greatest as i64)),
    }
}
