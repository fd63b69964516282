//! The loops inside a loop that is vectorized as a whole. Each lane runs them for one outer iteration, in its own order.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::transform::internal::Stretch;
use vplan_ir::analysis::{Atom, Expr, LoopId, Scev};
use vplan_ir::{Block, InstKind, Intrinsic};

use super::Analyses;
use super::source::Source;

/// A larger nest is no kernel, and its copies would not be worth their size.
const MAX_BLOCKS: usize = 32;
const MAX_INSTRUCTIONS: usize = 256;
/// How many loops may lie within each other inside it.
pub(super) const MAX_DEPTH: usize = 2;
/// A bound from the types alone is of no use to a check of ranges.
const MAX_BOUND: i128 = 1 << 16;

pub(super) struct Inner {
    pub id: LoopId,
    pub latch: Block,
    /// The one block that it leaves to.
    pub exit: Block,
    /// No run has an iteration after the one with this number.
    pub last: Option<Expr>,
    /// A bound on the iterations of a run.
    pub most: Option<u64>,
    /// The number of the iteration that takes its first counted exit, over the outer iterations.
    pub exact_last: Option<Expr>,
    /// The rounds that each lane runs, if lanes are staggered. Their numbers are from 0 up to `last`.
    pub stretch: Option<Stretch<Expr>>,
    /// Whether a lane may skip a stretch that has rounds. Row by row, it would then take time for each of those.
    pub may_be_skipped: bool,
}

/// The blocks of a loop and of those inside it, in reverse post-order, unless they are too many for a nest.
pub(super) fn blocks(analyses: Analyses<'_>, id: LoopId) -> Option<Vec<Block>> {
    let Analyses { function, cfg, loops, .. } = analyses;
    let (mut found, mut seen) = (vec![loops[id].header], FxHashSet::from_iter([loops[id].header]));
    for position in 0..=MAX_BLOCKS {
        let Some(&block) = found.get(position) else {
            found.sort_by_key(|&block| cfg.position(block));
            let size: usize = found.iter().map(|&block| function.insts(block).len()).sum();
            return (size <= MAX_INSTRUCTIONS).then_some(found);
        };
        found.extend(function.successors(block).iter().filter(|&&to| loops.contains(id, to) && seen.insert(to)));
    }
    None
}

/// The inner loops, each before those inside it, if all have the form that a plan needs.
pub(super) fn inner_loops(source: &mut Source<'_>) -> Option<Vec<Inner>> {
    let (Analyses { function, loops, .. }, own) = (source.analyses, source.id);
    let ids =
        source.blocks.iter().filter_map(|&block| loops.of_block(block)).filter(|&id| id != own).unique().collect_vec();
    let describe = |id: LoopId| {
        let blocks = source.blocks.iter().copied().filter(|&block| loops.contains(id, block)).collect_vec();
        let ways_out = |&block: &Block| function.successors(block).iter().filter(move |&&to| !loops.contains(id, to));
        let exit = *blocks.iter().flat_map(ways_out).all_equal_value().ok()?;
        let latch = loops[id].preheader.and(loops[id].latch())?;
        let is_own = |block: &Block| loops.of_block(*block) == Some(id);
        let mut around = std::iter::successors(loops[id].parent, |&id| loops[id].parent).take(MAX_DEPTH);
        let fits = around.contains(&own)
            && loops.of_block(exit) == loops[id].parent
            && loops[loops[id].parent?].header != exit
            && is_own(&latch)
            && function.terminator(latch)?.1.kind != InstKind::Switch
            && function.successors(latch).iter().all(|&to| to == exit || to == loops[id].header)
            && !source.analyses.is_open(id);
        let mut inner =
            Inner { id, latch, exit, last: None, most: None, exact_last: None, stretch: None, may_be_skipped: false };
        count(source, &mut inner, &blocks);
        fits.then_some(inner)
    };
    ids.into_iter().map(describe).collect()
}

/// Fills in what is known about the iterations of a run.
fn count(source: &mut Source<'_>, inner: &mut Inner, blocks: &[Block]) {
    let Analyses { function, cfg, loops, .. } = source.analyses;
    let mut scev = Scev::new(function, cfg, loops, inner.id);
    let own = blocks.iter().find_map(|&block| {
        let count = scev.exit_count(block, false).filter(|count| count.assumed.is_empty())?;
        count.conditions.iter().all(|condition| scev.decide(condition) == Some(true)).then_some(count.last)
    });
    let Some(own) = own else { return };
    let most = scev.bounds(&own).range(false).1;
    let mut outer_view = |atom: &Atom| if let Atom::Value(value) = atom { Some(source.scev.of(*value)) } else { None };
    let (last, mut assumed) = (own.substituted(&mut outer_view), Vec::new());
    inner.last = match source.scev.affine(&last, &mut assumed).filter(|_| assumed.is_empty()) {
        Some(affine) if affine.step.as_constant() == Some(0) => Some(affine.start.frozen()),
        // In a triangle, the longest run is the first or the last.
        Some(affine) if matches!(affine.step.as_signed(), Some(-8..=8)) => {
            let longest = Expr::op(Intrinsic::SMax, affine.at(&source.last), affine.start);
            Some(Expr::op(Intrinsic::SMax, longest.frozen(), Expr::int(64, 0)))
        }
        _ => (most < MAX_BOUND).then(|| Expr::int(64, most as i64)),
    };
    (inner.most, inner.exact_last) = (u64::try_from(most + 1).ok(), Some(last));
}

/// Splits an expression into what each inner iteration adds to it, by loop, and the rest.
pub(super) fn split(source: &Source<'_>, expr: &Expr) -> (Vec<(LoopId, Expr)>, Expr) {
    let (mut steps, mut rest) = (Vec::new(), expr.clone());
    for &Inner { id, .. } in &source.inner {
        let iteration = Atom::Iteration(id);
        let (moving, others) = rest.partition(|term| term.factors.iter().filter(|&it| *it == iteration).count() == 1);
        let once = |atom: &Atom| Some(if *atom == iteration { Expr::int(64, 1) } else { Expr::atom(64, atom.clone()) });
        if let Some(step) =
            moving.rebuilt(64, once).filter(|it| !moving.terms().is_empty() && source.scev.is_invariant(it))
        {
            steps.push((id, step));
            rest = others;
        }
    }
    (steps, rest)
}
