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
mod reshape;
mod schedule;
mod seeds;
mod shapes;
mod tree;
mod trim;
mod unroll;
mod windows;
mod workshop;

use itertools::Itertools;
use vplan_ir::{Block, Function, Goal};

use self::checks::Version;
use self::driver::Driver;
pub(crate) use self::marked::MarkedPatches;
pub(crate) use self::rehearsal::{Iteration, Rehearsal};
use self::reshape::Reshaped;
pub(crate) use self::workshop::Subject;
use self::workshop::Workshop;
use crate::patch::PatchPipeline;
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

impl FunctionPass for BottomUp {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let attrs = &function.attrs;
        let is_allowed = attrs.goal != Goal::Unoptimized && !attrs.no_implicit_float && !attrs.strict_float;
        let Some(target) = context.target.filter(|target| is_allowed && target.vector_bits > 0) else {
            return Ok(Outcome::default());
        };
        // New blocks make the code larger, and only the cost model can tell whether they pay.
        let may_reshape = attrs.goal == Goal::Speed && self.patch_passes.is_none() && context.budget != Some(0);
        let pack = |subject: Subject<'_>, reshaped: &Reshaped| {
            self.pack(subject, reshaped, context.budget, may_reshape && reshaped.checked.is_empty())
        };
        let (mut reshaped, mut packed) = Subject::with(function, target, |subject| {
            let unrolled = may_reshape.then(|| Reshaped::by_unrolling(subject, context.has_planned_loops));
            let reshaped = unrolled.unwrap_or_default();
            let packed = match &reshaped.function {
                Some(unrolled) => Subject::with(unrolled, target, |subject| pack(subject, &reshaped)),
                None => pack(subject, &reshaped),
            };
            (reshaped, packed)
        });
        if !packed.versions.is_empty() {
            reshaped.add_versions(function, packed.versions);
            packed = Subject::with(reshaped.or(function), target, |subject| pack(subject, &reshaped));
        }

        let Packed { function: changed, mut outcome, widest, budget, .. } = packed;
        context.budget = budget;
        if let Some(mut changed) = changed {
            if target.shifts_through_floats {
                let blocks = changed.blocks().collect_vec();
                let before = reshaped.or(function);
                vplan_legalize::guard_shifts(&mut changed, &blocks, |value| before.has_value(value));
            }
            *function = changed;
            context.counters.iter_mut().for_each(|counters| reshaped.report_to(counters));
            outcome.changed = true;
            crate::registers::rely_on(function, widest, target);
        }
        Ok(outcome)
    }
}

/// What trying all seeds of a function gave.
struct Packed {
    /// `None` if no patch stands.
    function: Option<Function>,
    outcome: Outcome,
    widest: u32,
    budget: Option<u64>,
    /// The blocks that would do better behind run-time checks.
    versions: Vec<Version>,
}

impl BottomUp {
    fn pack(&self, subject: Subject<'_>, reshaped: &Reshaped, budget: Option<u64>, may_check: bool) -> Packed {
        let mut driver = Driver::new(Workshop::new(subject, self.strict_flags), self.patch_passes.as_ref(), budget);
        driver.unrolled.extend(reshaped.unrolled_blocks());
        reshaped.checked.iter().for_each(|checked| checked.declare(subject.function, &mut driver.shop.memory));
        let is_open = |block: &Block| !reshaped.checked.iter().any(|checked| checked.slow == *block);
        seeds::try_all(&mut driver, &subject.cfg.reverse_post_order().iter().copied().filter(is_open).collect_vec());

        let Driver { shop, outcome, widest, budget, gains, missed_checks, .. } = driver;
        let mut rehearsal = None;
        let versions = missed_checks.into_iter().unique().filter(|_| may_check).filter_map(|block| {
            let rehearsal =
                rehearsal.get_or_insert_with(|| Rehearsal::new(subject).with_unrolled(reshaped.unrolled_blocks()));
            checks::plan(rehearsal, block, gains.get(&block).copied().unwrap_or(0.0))
        });
        Packed { versions: versions.collect(), function: shop.editor.finish(), outcome, widest, budget }
    }
}
