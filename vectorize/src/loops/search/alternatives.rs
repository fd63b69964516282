//! The alternatives for one loop: as it stands, perhaps with versions for likely strides, or after some reshaping. Each is
//! imported, planned and scored by itself, against the one scalar loop.

use std::sync::Arc;

use itertools::Itertools;
use vplan::cost::{self, Breakdown, StageCost};
use vplan::dump::Listing;
use vplan::transform::remove_dead;
use vplan::{NoScalableForm, Plan};
use vplan_ir::LoopHints;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;

use super::request::Request;
use super::run_time::{RunModel, Setting};
use super::widths::Choice;
use super::{strides, widths};
use crate::loops::import::{self, Boundary};
use crate::loops::reshape::{self, Side, Step};
use crate::loops::scalar::{self, Analyses, Assumption, Assumptions, MemoryAccess, ScalarLoop};
use crate::loops::stages::{Trace, Version, blocks_of};
use crate::observer::Candidate;
use crate::options::Options;
use crate::remark::Blocker;
use crate::sequence::Sequence;

/// A legal version of a loop, with the ways to run it.
pub struct Planned<'a> {
    pub version: Version<'a>,
    /// The steps that it was made with.
    pub steps: Vec<Step>,
    /// The scalar loop first.
    pub candidates: Vec<Candidate>,
    /// Why the scalar loop is chosen, or why a choice that was forced is not.
    pub blockers: Vec<Blocker>,
    /// Why no candidate is scalable, if one might have been.
    pub no_scalable_form: Option<NoScalableForm>,
    pub(super) model: RunModel,
}

impl Planned<'_> {
    /// The candidate that is chosen, unless that is the scalar loop.
    pub fn choice(&self) -> Option<(&Candidate, &Sequence)> {
        let chosen = self.candidates.iter().find(|candidate| candidate.is_chosen)?;
        Some((chosen, chosen.sequence.as_ref()?))
    }

    fn score(&self) -> Option<f64> {
        let (chosen, _) = self.choice()?;
        Some(self.model.with_failures(chosen.score))
    }

    /// The costs of the stages of a sequence that has been costed.
    pub(super) fn costs(&self, sequence: &Sequence) -> Option<Vec<StageCost>> {
        sequence.slots.iter().map(|slot| self.version.stages.known_cost(slot)).collect()
    }

    /// The iterations for which it pays to enter the choice in the middle of a run.
    pub fn shortest_stay(&self) -> Option<u64> {
        let (_, sequence) = self.choice()?;
        Some(self.model.shortest_stay(sequence, &self.costs(sequence)?))
    }

    /// How many times as fast as the scalar loop the choice is expected to be, in a long run.
    pub fn speedup(&self) -> Option<f64> {
        let (_, sequence) = self.choice()?;
        Some(self.model.speedup(sequence, &self.costs(sequence)?))
    }

    /// The share of the loop's time that the choice is expected to save.
    pub fn saving(&self) -> Option<f64> {
        let (_, sequence) = self.choice()?;
        Some(self.model.saving(sequence, &self.costs(sequence)?))
    }
}

/// One way to run a loop: a version, and the versions that are tried before it.
pub struct Alternative<'a> {
    pub last: Planned<'a>,
    pub earlier: Vec<Planned<'a>>,
    /// `None` if the loop stays scalar.
    pub score: Option<f64>,
}

impl<'a> Alternative<'a> {
    fn new(earlier: Vec<Planned<'a>>, last: Planned<'a>) -> Self {
        // The score of a guess counts the scalar loop for the runs that it does not take.
        let score = earlier.iter().chain([&last]).filter_map(Planned::score).reduce(f64::min);
        Self { score, last, earlier }
    }

    /// The version that does best.
    pub(super) fn best_version(&self) -> &Planned<'a> {
        let rank = |planned: &Planned<'_>| planned.score().unwrap_or(f64::INFINITY);
        self.earlier.iter().fold(&self.last, |best, other| if rank(other) < rank(best) { other } else { best })
    }

    /// What alternatives are compared by.
    fn rank(&self) -> f64 {
        self.score.unwrap_or(f64::INFINITY)
    }
}

/// Everything that keeps a loop scalar whatever the cost.
pub type Refusal = Vec<Blocker>;

/// A loop as a scalar plan, with what blocks it so far.
struct Imported<'a> {
    scalar: ScalarLoop<'a>,
    steps: Vec<Step>,
    plan: Plan,
    boundary: Boundary,
    blockers: Vec<Blocker>,
}

/// The scalar loop, which all alternatives are scored against.
#[derive(Clone)]
struct Baseline {
    cost: StageCost,
    /// If costs are to be explained.
    listing: Option<Arc<Listing>>,
}

pub struct Alternatives<'a, 'o> {
    pub analyses: Analyses<'a>,
    pub id: LoopId,
    pub hints: LoopHints,
    pub setting: Setting,
    pub target: &'a Target,
    pub options: &'o Options,
}

impl<'a> Alternatives<'a, '_> {
    /// The alternative that is expected to be fastest. Only that one is shown to the observer.
    pub fn best(&self, trace: &mut Trace<'_, '_>) -> Result<Alternative<'a>, Refusal> {
        let Some(first_faulting) = trace.unobserved(|trace| self.first_faulting(trace)) else {
            return self.best_with_plain_loads(trace);
        };
        let plain = trace.unobserved(|trace| self.best_with_plain_loads(trace));
        let must_scale = Request::scalable(self.options, &self.hints) == Some(true);
        let wins = |plain: &Alternative<'_>| {
            let is_scalable = plain.last.choice().is_some_and(|(chosen, _)| chosen.is_scalable);
            let is_allowed = is_scalable || !must_scale || first_faulting.score.is_none();
            plain.score.is_some() && plain.rank() <= first_faulting.rank() && is_allowed
        };
        let mut best = match (plain.as_ref().is_ok_and(wins), trace.is_observed()) {
            (true, false) => plain?,
            (true, true) => self.best_with_plain_loads(trace)?,
            (false, false) => first_faulting,
            (false, true) => self.first_faulting(trace).unwrap_or(first_faulting),
        };
        // It has one, even if plain loads do better.
        best.last.no_scalable_form = None;
        Ok(best)
    }

    /// A loop whose loads ahead of its exits stop short of a fault. `None` unless it has such loads, and a scalable form.
    fn first_faulting(&self, trace: &mut Trace<'_, '_>) -> Option<Alternative<'a>> {
        let is_plain_loop = self.analyses.premises.is_none() && self.analyses.loops[self.id].is_innermost;
        self.target.scalable().filter(|_| is_plain_loop)?;
        let imported = self.import(Assumptions::from_iter([Assumption::FirstFaulting]), &[]).ok()?;
        imported.scalar.ahead.iter().find(|ahead| ahead.is_speculative).filter(|_| imported.blockers.is_empty())?;
        Some(Alternative::new(Vec::new(), self.plan(imported, None, trace).ok()?))
    }

    fn best_with_plain_loads(&self, trace: &mut Trace<'_, '_>) -> Result<Alternative<'a>, Refusal> {
        let plain = self.import(Assumptions::default(), &[])?;
        let first_steps = if plain.blockers.is_empty() { reshape::offered(&plain.scalar) } else { Vec::new() };
        if first_steps.is_empty() {
            return self.as_it_stands(plain, trace);
        }
        let baseline = &self.baseline(&plain.scalar, plain.plan.duplicate());
        let reshapings = first_steps.into_iter().flat_map(|step| self.reshapings_from(vec![step]));
        let reshaped = trace.unobserved(|trace| {
            let legal = reshapings.filter_map(|steps| Some((self.reshaped(&steps, baseline, trace)?, steps)));
            legal.min_by(|(a, _), (b, _)| a.rank().total_cmp(&b.rank()))
        });
        let Some((reshaped, steps)) = reshaped else { return self.as_it_stands(plain, trace) };

        let as_it_stands = trace.unobserved(|trace| self.as_it_stands(plain, trace));
        // Where only the reshaped loop is legal, it has the true reason for a refusal too.
        let reshaping_wins = as_it_stands.as_ref().ok().is_none_or(|plain| reshaped.rank() < plain.rank());
        if !trace.is_observed() {
            return if reshaping_wins { Ok(reshaped) } else { as_it_stands };
        }
        if reshaping_wins {
            return Ok(self.reshaped(&steps, baseline, trace).unwrap_or(reshaped));
        }
        self.as_it_stands(self.import(Assumptions::default(), &[])?, trace)
    }

    /// These steps, and every list that goes on from them.
    fn reshapings_from(&self, steps: Vec<Step>) -> Vec<Vec<Step>> {
        let Some(scalar) = self.restructure(Assumptions::default(), &steps, &mut Vec::new()) else { return Vec::new() };
        let longer = reshape::offered(&scalar).into_iter().map(|step| [steps.as_slice(), &[step]].concat());
        let longer = longer.flat_map(|steps| self.reshapings_from(steps)).collect_vec();
        [vec![steps], longer].concat()
    }

    /// The loop as it stands, behind versions for its likely strides.
    fn as_it_stands(&self, plain: Imported<'a>, trace: &mut Trace<'_, '_>) -> Result<Alternative<'a>, Refusal> {
        let guesses = if plain.blockers.is_empty() { strides::likely(&plain.scalar) } else { Vec::new() };
        let general = self.plan(plain, None, trace);
        let mut special = trace.unobserved(|trace| self.stride_versions(guesses, trace));

        let general_pays = general.as_ref().is_ok_and(|general| general.score().is_some());
        if !general_pays && let Some(last) = special.pop() {
            // For other strides, the scalar loop runs.
            return Ok(Alternative::new(special, last));
        }
        let general = general?;
        if general.version.assumptions.has_spans() {
            special.clear();
        }
        Ok(Alternative::new(special, general))
    }

    /// A version for each guess that pays. None has spans: a version is picked before the loop, and spans start inside it.
    fn stride_versions(&self, guesses: Vec<Assumptions>, trace: &mut Trace<'_, '_>) -> Vec<Planned<'a>> {
        let planned =
            guesses.into_iter().filter_map(|given| self.plan(self.import(given, &[]).ok()?, None, trace).ok());
        planned.filter(|planned| planned.score().is_some() && !planned.version.assumptions.has_spans()).collect()
    }

    /// `None` unless it is legal. A range that is split in the middle has a version for each side.
    fn reshaped(&self, steps: &[Step], baseline: &Baseline, trace: &mut Trace<'_, '_>) -> Option<Alternative<'a>> {
        let imported = self.import(Assumptions::default(), steps).ok()?;
        let has_two_sides = imported.scalar.split.as_ref().is_some_and(|split| split.middle.is_some());
        if !has_two_sides {
            let only = self.plan(imported, Some(baseline), trace).ok()?;
            return Some(Alternative::new(Vec::new(), only));
        }

        let plan_steps = |steps: &[Step], trace: &mut Trace<'_, '_>| {
            let imported = self.import(Assumptions::default(), steps).ok()?;
            self.plan(imported, Some(baseline), trace).ok()
        };
        let mirrored = |&step: &Step| if let Step::SplitRange(_) = step { Step::SplitRange(Side::After) } else { step };
        let steps_after = steps.iter().map(mirrored).collect_vec();
        let before = trace.unobserved(|trace| self.plan(imported, Some(baseline), trace).ok());
        let after = trace.unobserved(|trace| plan_steps(&steps_after, trace));

        // Each side is taken to have half of the iterations. One that stays scalar scores 1.
        let score_of = |side: &Option<Planned<'a>>| side.as_ref().and_then(Planned::score).unwrap_or(1.0);
        let score = (score_of(&before) + score_of(&after)) / 2.0;

        let mut earlier = [before, after].into_iter().flatten().filter(|side| side.score().is_some()).collect_vec();
        let mut last = earlier.pop()?;
        if trace.is_observed() {
            // The observer is shown one version, so that one is planned again in its sight.
            last = plan_steps(&last.steps, trace)?;
        }
        Some(Alternative { last, earlier, score: Some(score) })
    }

    fn restructure(&self, given: Assumptions, steps: &[Step], blockers: &mut Vec<Blocker>) -> Option<ScalarLoop<'a>> {
        let plain =
            scalar::analyze(self.analyses, self.id, self.hints.clone(), given, self.target, self.options, blockers)?;
        steps.iter().try_fold(plain, |scalar, step| step.apply(scalar))
    }

    fn import(&self, given: Assumptions, steps: &[Step]) -> Result<Imported<'a>, Refusal> {
        let mut blockers: Vec<Blocker> = Vec::new();
        let scalar = self.restructure(given, steps, &mut blockers);
        // The blockers of a nest's instructions are those of its inner loops, which have remarks of their own.
        let is_nest = !self.analyses.loops[self.id].is_innermost;
        let is_brief = is_nest
            || self.analyses.premises.is_some()
            || (self.options.brief_refusals && self.hints.vectorize != Some(true));
        let Some(scalar) = scalar.filter(|_| blockers.is_empty() || !is_brief) else {
            return Err(if is_nest { Vec::new() } else { blockers });
        };
        let scalar = scalar::with_accesses(scalar, self.target, self.options, &mut blockers);
        let has_unknown_stride =
            |access: &MemoryAccess| access.memory.affine().is_some() && access.memory.stride().is_none();
        if self.analyses.premises.is_some_and(|it| it.is_unrolled) && scalar.accesses.iter().any(has_unknown_stride) {
            return Err(blockers);
        }
        let (plan, boundary) = import::import(&scalar, self.options.explain_costs);
        Ok(Imported { scalar, steps: steps.to_vec(), plan, boundary, blockers })
    }

    fn baseline(&self, scalar: &ScalarLoop<'_>, mut plan: Plan) -> Baseline {
        remove_dead(&mut plan);
        let stage = blocks_of(&plan);
        // A back end unrolls no loop whose count takes a division.
        let is_unrolled = scalar.divisions_in_count().is_empty();
        let cost = cost::of_stage(&plan, stage, self.target);
        let listing = self.options.explain_costs.then(|| {
            let breakdown = Breakdown::new(&plan, stage, self.target);
            Listing::new(&plan, stage, &if is_unrolled { breakdown } else { breakdown.not_unrolled() }).into()
        });
        Baseline { cost: if is_unrolled { cost } else { cost.not_unrolled() }, listing }
    }

    /// Each step adds what blocks it, and the next goes on if it can, so that a refusal lists every blocker.
    /// `baseline` is the loop to beat, unless that is the imported plan's own.
    fn plan(
        &self,
        imported: Imported<'a>,
        baseline: Option<&Baseline>,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Planned<'a>, Refusal> {
        let Imported { scalar, steps, plan, boundary, mut blockers } = imported;
        let Some(version) = Version::new(scalar, (&plan, boundary), self.target, self.options, trace, &mut blockers)
        else {
            return Err(blockers);
        };
        // Only the first span would run.
        if version.assumptions.has_spans() && self.analyses.premises.is_some_and(|premises| !premises.is_reentered) {
            return Err(blockers);
        }
        let baseline = baseline.cloned().unwrap_or_else(|| self.baseline(&version.scalar, plan));
        let model = RunModel::new(&version, baseline.cost, self.setting);
        let request = Request::new(self.options, &self.hints, self.analyses.function.attrs.goal, &mut blockers);
        let Some(Choice { mut candidates, no_scalable_form }) =
            widths::choose(&version, &model, baseline.cost, request, trace, &mut blockers)
        else {
            return Err(blockers);
        };
        if let Some(scalar) = baseline.listing.filter(|_| trace.lists_all || trace.is_observed()) {
            for candidate in &mut candidates {
                candidate.stages = match &candidate.sequence {
                    Some(sequence) => sequence.slots.iter().filter_map(|slot| version.stages.listing(slot)).collect(),
                    None => vec![scalar.clone()],
                };
            }
        }
        trace.compared(&candidates);
        Ok(Planned { version, steps, candidates, blockers, no_scalable_form, model })
    }
}
