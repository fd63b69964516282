//! The alternatives for one loop: as it stands, perhaps with versions for likely strides, or after some schedule. Each is
//! imported, planned and scored by itself, against the one scalar loop.

use itertools::Itertools;
use vplan::Plan;
use vplan::cost::{self, StageCost};
use vplan::transform::remove_dead;
use vplan_ir::LoopHints;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;

use super::request::Request;
use super::run_time::{RunModel, Setting};
use super::{strides, widths};
use crate::loops::import::{self, Boundary};
use crate::loops::scalar::{self, Analyses, Assumptions, ScalarLoop};
use crate::loops::schedule::{self, Side, Step};
use crate::loops::stages::{Interchanged, Trace, Version, parts};
use crate::observer::Candidate;
use crate::options::Options;
use crate::remark::Blocker;
use crate::sequence::Sequence;

/// A legal version of a loop, with the ways to run it.
pub struct Planned<'a> {
    pub version: Version<'a>,
    /// The schedule that it was made with.
    pub steps: Vec<Step>,
    /// The scalar loop first.
    pub candidates: Vec<Candidate>,
    /// Why the scalar loop is chosen, or why a choice that was forced is not.
    pub blockers: Vec<Blocker>,
    /// Another form of the chosen main stage, for long rows.
    pub interchanged: Option<Interchanged>,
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
        Some(self.model.with_failures(chosen.score * self.model.mean(|count| self.factor(count))))
    }

    /// What the other form of the main stage multiplies the time of a run by.
    pub(super) fn factor(&self, count: u64) -> f64 {
        self.interchanged.as_ref().map_or(1.0, |interchanged| interchanged.factor(count))
    }

    /// The costs of the stages of a sequence that has been costed.
    pub(super) fn costs(&self, sequence: &Sequence) -> Option<Vec<StageCost>> {
        sequence.slots.iter().map(|slot| self.version.stages.known_cost(slot)).collect()
    }

    /// How many times as fast as the scalar loop the choice is expected to be, in a long run.
    pub fn speedup(&self) -> Option<f64> {
        let (_, sequence) = self.choice()?;
        Some(self.model.speedup(sequence, &self.costs(sequence)?))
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
        Self { score: last.score(), last, earlier }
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
        let plain = self.import(Assumptions::default(), &[])?;
        let first_steps = if plain.blockers.is_empty() { schedule::offered(&plain.scalar) } else { Vec::new() };
        if first_steps.is_empty() {
            return self.unscheduled(plain, trace);
        }
        let scalar_cost = self.cost(plain.plan.duplicate());
        let schedules = first_steps.into_iter().flat_map(|step| self.schedules_from(vec![step]));
        let scheduled = trace.unobserved(|trace| {
            let legal = schedules.filter_map(|steps| Some((self.scheduled(&steps, scalar_cost, trace)?, steps)));
            legal.min_by(|(a, _), (b, _)| a.rank().total_cmp(&b.rank()))
        });
        let Some((scheduled, steps)) = scheduled else { return self.unscheduled(plain, trace) };

        let unscheduled = trace.unobserved(|trace| self.unscheduled(plain, trace));
        // Where only the schedule is legal, it has the true reason for a refusal too.
        let schedule_wins = unscheduled.as_ref().ok().is_none_or(|plain| scheduled.rank() < plain.rank());
        if !trace.is_observed() {
            return if schedule_wins { Ok(scheduled) } else { unscheduled };
        }
        if schedule_wins {
            return Ok(self.scheduled(&steps, scalar_cost, trace).unwrap_or(scheduled));
        }
        self.unscheduled(self.import(Assumptions::default(), &[])?, trace)
    }

    /// These steps, and every schedule that goes on from them.
    fn schedules_from(&self, steps: Vec<Step>) -> Vec<Vec<Step>> {
        let Some(scalar) = self.restructure(Assumptions::default(), &steps, &mut Vec::new()) else { return Vec::new() };
        let longer = schedule::offered(&scalar).into_iter().map(|step| [steps.as_slice(), &[step]].concat());
        let longer = longer.flat_map(|steps| self.schedules_from(steps)).collect_vec();
        [vec![steps], longer].concat()
    }

    /// The loop as it stands, behind versions for its likely strides.
    fn unscheduled(&self, plain: Imported<'a>, trace: &mut Trace<'_, '_>) -> Result<Alternative<'a>, Refusal> {
        let likely = if plain.blockers.is_empty() { strides::likely(&plain.scalar) } else { Vec::new() };
        let general = self.plan(plain, None, trace);
        let mut special: Vec<Planned<'a>> = trace.unobserved(|trace| {
            likely.into_iter().flat_map(|given| self.plan(self.import(given, &[])?, None, trace)).collect()
        });
        // A version is picked once, before the loop, and spans start inside it.
        special.retain(|planned| planned.score().is_some() && !planned.version.assumptions.has_spans());
        match general {
            Ok(general) if general.score().is_some() => {
                let earlier = if general.version.assumptions.has_spans() { Vec::new() } else { special };
                Ok(Alternative::new(earlier, general))
            }
            // For other strides, the scalar loop runs.
            general => special.pop().map_or(general, Ok).map(|last| Alternative::new(special, last)),
        }
    }

    /// `None` unless it is legal. A range that is split in the middle has a version for each side.
    fn scheduled(&self, steps: &[Step], scalar_cost: StageCost, trace: &mut Trace<'_, '_>) -> Option<Alternative<'a>> {
        let plan = |steps: &[Step], trace: &mut Trace<'_, '_>| {
            self.plan(self.import(Assumptions::default(), steps).ok()?, Some(scalar_cost), trace).ok()
        };
        let before = self.import(Assumptions::default(), steps).ok()?;
        if before.scalar.split.as_ref().is_none_or(|split| split.middle.is_none()) {
            return Some(Alternative::new(Vec::new(), self.plan(before, Some(scalar_cost), trace).ok()?));
        }
        let other_side =
            |&step: &Step| if let Step::SplitRange(_) = step { Step::SplitRange(Side::After) } else { step };
        let after = steps.iter().map(other_side).collect_vec();
        let sides = trace.unobserved(|trace| [self.plan(before, Some(scalar_cost), trace).ok(), plan(&after, trace)]);
        // Each side is taken to have half of the iterations.
        let score = sides.iter().map(|side| side.as_ref().and_then(Planned::score).unwrap_or(1.0)).sum::<f64>() / 2.0;
        let mut earlier = sides.into_iter().flatten().filter(|side| side.score().is_some()).collect_vec();
        let last = earlier.pop()?;
        let last = if trace.is_observed() { plan(&last.steps, trace)? } else { last };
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
        let is_brief = is_nest || (self.options.brief_refusals && self.hints.vectorize != Some(true));
        let Some(scalar) = scalar.filter(|_| blockers.is_empty() || !is_brief) else {
            return Err(if is_nest { Vec::new() } else { blockers });
        };
        let scalar = scalar::with_accesses(scalar, &mut blockers);
        let (plan, boundary) = import::import(&scalar);
        Ok(Imported { scalar, steps: steps.to_vec(), plan, boundary, blockers })
    }

    fn cost(&self, mut scalar_plan: Plan) -> StageCost {
        remove_dead(&mut scalar_plan);
        cost::of_stage(&scalar_plan, parts(&scalar_plan), self.target)
    }

    /// Each step adds what blocks it, and the next goes on if it can, so that a refusal lists every blocker.
    /// `scalar_cost` is the cost to beat, unless that is the imported plan's own.
    fn plan(
        &self,
        imported: Imported<'a>,
        scalar_cost: Option<StageCost>,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Planned<'a>, Refusal> {
        let Imported { scalar, steps, plan, boundary, mut blockers } = imported;
        let Some(version) = Version::new(scalar, (&plan, boundary), self.target, self.options, trace, &mut blockers)
        else {
            return Err(blockers);
        };
        let scalar_cost = scalar_cost.unwrap_or_else(|| self.cost(plan));
        let model = RunModel::new(&version, scalar_cost, self.setting);
        let request = Request::new(self.options, &self.hints, self.analyses.function.attrs.goal, &mut blockers);
        let Some(candidates) = widths::choose(&version, &model, scalar_cost, request, trace, &mut blockers) else {
            return Err(blockers);
        };
        let mut planned = Planned { version, steps, candidates, blockers, interchanged: None, model };
        planned.interchanged =
            planned.choice().and_then(|(_, sequence)| Interchanged::new(&planned.version, &sequence.slots[0]));
        Ok(planned)
    }
}
