//! The straight-line vectorizer, which finds like operations in a block and does them as one (SLP).
//!
//! It rewrites first and asks afterwards: each seed is grown into a tree, the [`Patch`] that this makes goes to the
//! patch passes, and if one of them objects the editor takes it back.

mod affinity;
mod checks;
mod cost;
mod cursor;
mod driver;
mod editor;
mod extracts;
mod fields;
mod lanes;
mod legality;
mod marked;
mod matching;
mod memory;
mod narrow;
mod rehearsal;
mod remarks;
mod reshape;
mod schedule;
mod seeds;
mod shapes;
mod slp;
mod tree;
mod trim;
mod unroll;
mod windows;

use itertools::Itertools;
use vplan_ir::target::Target;
use vplan_ir::{Block, Function, Goal};

use self::checks::Version;
use self::driver::Driver;
pub(crate) use self::marked::MarkedPatches;
pub(crate) use self::rehearsal::{Iteration, Rehearsal};
use self::reshape::Reshaped;
pub(crate) use self::slp::Subject;
use self::slp::{Analyses, Slp};
use crate::patch::PatchPipeline;
use crate::profile::BlockCounts;
use crate::{Arguments, Context, FunctionPass, Outcome, PassError, PipelineError};

pub(crate) const NAME: &str = crate::seed::PASS;

pub(crate) struct BottomUp {
    strict_flags: bool,
    /// With none, the cheapest tree of a seed is kept if it is cheaper than the scalars.
    patch_passes: Option<PatchPipeline>,
}

impl BottomUp {
    pub fn new(arguments: &Arguments<'_>) -> Result<Self, PipelineError> {
        let ([strict_flags], rest) = arguments.options_and_rest(["strict-flags"])?;
        let names_passes = arguments.text().is_some() && !(strict_flags && rest.text() == Some(""));
        let patch_passes = names_passes.then(|| rest.patch_passes()).transpose()?;
        Ok(Self { strict_flags, patch_passes })
    }
}

/// Whether the pass may change a function at all.
pub(crate) fn applies_to(function: &Function) -> bool {
    let attrs = &function.attrs;
    attrs.goal != Goal::Unoptimized && !attrs.no_implicit_float && !attrs.strict_float
}

impl FunctionPass for BottomUp {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let Some(target) = context.target.filter(|target| applies_to(function) && target.vector_bits > 0) else {
            return Ok(Outcome::default());
        };
        let (reshaped, vectorized) = self.reshape_and_vectorize(function, target, context);
        let Vectorized { function: changed, mut outcome, widest, budget, .. } = vectorized;
        context.budget = budget;
        let Some(mut changed) = changed else { return Ok(outcome) };

        if target.shifts_through_floats {
            let blocks = changed.blocks().collect_vec();
            let before = reshaped.current(function);
            vplan_legalize::guard_shifts(&mut changed, &blocks, |value| before.has_value(value));
        }
        *function = changed;
        context.counters.iter_mut().for_each(|counters| reshaped.report_to(counters));
        crate::registers::rely_on(function, widest, target);
        outcome.changed = true;
        Ok(outcome)
    }
}

/// What trying all seeds of a function gave.
struct Vectorized {
    /// `None` if no patch stands.
    function: Option<Function>,
    outcome: Outcome,
    widest: u32,
    budget: Option<u64>,
    /// The blocks that would do better behind run-time checks.
    versions: Vec<Version>,
}

impl BottomUp {
    /// Unrolls loops of short vectors, and tries all seeds. If some blocks then ask for checks, they get them, and all seeds are
    /// tried anew.
    fn reshape_and_vectorize(
        &self,
        function: &Function,
        target: &Target,
        context: &Context<'_>,
    ) -> (Reshaped, Vectorized) {
        // New blocks make the code larger, and only a rehearsal can tell whether they pay.
        let is_as_rehearsed = self.patch_passes.is_none() && !self.strict_flags;
        let analyses = Analyses::new(function);
        let original = analyses.subject(target);
        let may_be_hot = BlockCounts::new(function, original.cfg, original.loops).is_none_or(|it| it.has_hot_block());
        let may_reshape = function.attrs.may_grow() && may_be_hot && is_as_rehearsed && context.budget != Some(0);

        let mut reshaped =
            if may_reshape { Reshaped::by_unrolling(original, context.has_planned_loops) } else { Reshaped::default() };
        let try_seeds = |reshaped: &Reshaped, may_check: bool| {
            let renewed = reshaped.function.as_ref().map(Analyses::new);
            let subject = renewed.as_ref().map_or(original, |analyses| analyses.subject(target));
            self.try_seeds(subject, reshaped, context, may_check)
        };
        let mut vectorized = try_seeds(&reshaped, may_reshape);
        if !vectorized.versions.is_empty() {
            reshaped.add_versions(function, vectorized.versions);
            vectorized = try_seeds(&reshaped, false);
        }
        (reshaped, vectorized)
    }

    fn try_seeds(
        &self,
        subject: Subject<'_>,
        reshaped: &Reshaped,
        context: &Context<'_>,
        may_check: bool,
    ) -> Vectorized {
        let mut driver = Driver::new(Slp::new(subject, self.strict_flags), self.patch_passes.as_ref(), context.budget);
        driver.unrolled.extend(reshaped.unrolled_blocks());
        reshaped.checked.iter().for_each(|checked| checked.declare(subject.function, &mut driver.slp.memory));
        let is_open = |block: &Block| {
            !context.scheduled_blocks.contains(block) && !reshaped.checked.iter().any(|checked| checked.slow == *block)
        };
        seeds::try_all(&mut driver, &subject.cfg.reverse_post_order().iter().copied().filter(is_open).collect_vec());

        let Driver { slp, outcome, widest, budget, gains, missed_checks, .. } = driver;
        let mut rehearsal = None;
        let versions = missed_checks.into_iter().unique().filter(|_| may_check).filter_map(|block| {
            let rehearsal =
                rehearsal.get_or_insert_with(|| Rehearsal::new(subject).with_unrolled(reshaped.unrolled_blocks()));
            checks::plan(rehearsal, block, gains.get(&block).copied().unwrap_or(0.0))
        });
        Vectorized { versions: versions.collect(), function: slp.editor.finish(), outcome, widest, budget }
    }
}
