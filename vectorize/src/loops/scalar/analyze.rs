//! Makes a [`ScalarLoop`], one analysis after the other.

use rustc_hash::FxHashMap;
use vplan_ir::LoopHints;
use vplan_ir::analysis::{ExitCount, Expr, LoopId};
use vplan_ir::target::Target;

use super::analyses::Analyses;
use super::assumptions::{Assumption, Assumptions, Check, Refuted};
use super::scalar_loop::{Exits, ScalarLoop};
use super::{bounds_checks, exits, instructions, nest, pages, read_ahead, trailing};
use crate::options::Options;
use crate::remark::{Blocker, Reason};

/// Several analyses are quadratic in these.
const MAX_INSTRUCTIONS: usize = 4096;
const MAX_BLOCKS: usize = 512;
const MAX_EDGES: usize = 2048;

/// The loop under the `given` assumptions. It goes on past a blocker, to find the others, and gives `None` only if the
/// loop cannot even be imported.
pub fn analyze<'a>(
    analyses: Analyses<'a>,
    id: LoopId,
    hints: LoopHints,
    given: Assumptions,
    target: &Target,
    options: &Options,
    blockers: &mut Vec<Blocker>,
) -> Option<ScalarLoop<'a>> {
    let the_loop = &analyses.loops[id];
    let blocks = if the_loop.is_innermost { the_loop.blocks.clone() } else { nest::blocks(analyses, id)? };
    let size: usize = blocks.iter().map(|&block| analyses.function.insts(block).len()).sum();
    let edges: usize = blocks.iter().map(|&block| analyses.function.successors(block).len()).sum();
    if blocks.len() > MAX_BLOCKS || edges > MAX_EDGES || size > MAX_INSTRUCTIONS {
        blockers.push(Blocker::new(Reason::TooLarge, None));
        return None;
    }
    let can_import = instructions::check(analyses, id, &blocks, blockers);
    let Some((preheader, latch)) = the_loop.preheader.zip(the_loop.latch()) else {
        blockers.push(Blocker::new(Reason::ControlFlow, None));
        return None;
    };
    // The blockers of a nest's instructions are those of its inner loops.
    if !the_loop.is_innermost && !blockers.is_empty() {
        return None;
    }
    let bare = ScalarLoop {
        analyses,
        id,
        hints,
        blocks,
        preheader,
        latch,
        scev: given.evolution(analyses, id),
        exits: Exits::default(),
        last: Expr::int(64, -1),
        inner: Vec::new(),
        ahead: Vec::new(),
        split: None,
        forks: FxHashMap::default(),
        accesses: Vec::new(),
        assumptions: given,
    };

    let (exits, count) = exits::find(&bare, blockers);
    let last = count.as_ref().map_or(bare.last.clone(), |count| count.last.clone());
    let mut scalar = with_trailing_indices(ScalarLoop { exits, last, ..bare });
    scalar.assumptions.extend(pages::containing_traps(&scalar, blockers));
    scalar.assumptions.extend(pages::leaving_polls(&scalar));
    if scalar.has_early_exit() {
        scalar = read_ahead::with_exits_tested_ahead(scalar, target, options, blockers);
    }
    match count.map_or(Ok(Assumptions::default()), |count| needed_for(&scalar, count)) {
        Ok(needed) => scalar.assumptions.extend(needed),
        Err(Refuted) => blockers.push(Blocker::new(Reason::UnknownTripCount, None).with_detail("the counter wraps")),
    }
    if scalar.is_nest() {
        scalar.inner = nest::inner_loops(&scalar)?;
        scalar.assumptions.extend(bounds_checks::never_taken(&scalar)?);
    }
    can_import.then_some(scalar)
}

/// The loop from the iteration on at which its [trailing] indices are counters.
fn with_trailing_indices(mut scalar: ScalarLoop<'_>) -> ScalarLoop<'_> {
    let Some(found) = trailing::find(&scalar) else { return scalar };
    scalar.scev = scalar.assumptions.evolution(scalar.analyses, scalar.id);
    found.indices.into_iter().for_each(|(phi, expr)| scalar.scev.get_mut().assume(phi, expr));
    // A span is measured from the iteration before it, so that one has to follow the counter too.
    scalar.assumptions.push(Assumption::Peeled { iterations: found.lag + 1, may_go_back: false });
    scalar
}

/// What must hold for no stage to run past a counted exit.
fn needed_for(scalar: &ScalarLoop<'_>, count: ExitCount) -> Result<Assumptions, Refuted> {
    // Where the scalar loop runs the last iteration and finds the exit by itself, the count may be too low.
    let must_be_exact = scalar.exits.normal.is_some();
    let conditions = count.conditions.into_iter().filter(|it| must_be_exact || !count.hits_bound.contains(it));
    let mut needed = Assumptions::checking(&scalar.scev, Check::TripCount, conditions)?;
    needed.extend(Assumptions::not_wrapping(&scalar.scev, &count.assumed, &scalar.last)?);
    Ok(needed)
}
