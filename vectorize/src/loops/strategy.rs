//! Chooses how to read a loop: as it stands, perhaps with versions for likely strides, or reshaped. Each reading is
//! imported, planned and scored by itself, against the one scalar loop.

use itertools::Itertools;
use vplan::Plan;
use vplan::cost::{self, StageCost};
use vplan::transform::remove_dead;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;
use vplan_ir::{InstKind, LoopHints};

use super::boundary::Boundary;
use super::request::Request;
use super::source::Source;
use super::stages::{self, Stages, parts};
use super::trace::Trace;
use super::versions::{self, Version};
use super::{Analyses, LoopPlans, cuts, fork, import, interchange, planner, triangle};
use crate::{Blocker, Options, Reshaping};

/// A reshaped loop has to score this much of what the plain one does. Its spans start at no aligned address, and its
/// masks may be mostly off, neither of which the model sees.
const MARGIN: f64 = 0.85;
/// A triangle may score worse if its loops may then change places, which those of the plain nest cannot.
const TRIANGLE_MARGIN: f64 = 1.2;

type Planned<'a> = Result<LoopPlans<'a>, Vec<Blocker>>;

pub(super) struct Strategy<'a, 'o> {
    pub analyses: Analyses<'a>,
    pub id: LoopId,
    pub hints: LoopHints,
    pub target: &'a Target,
    pub options: &'o Options,
}

/// One reading of the loop, with what blocks it so far.
struct Reading<'a> {
    source: Source<'a>,
    plan: Plan,
    boundary: Boundary,
    blockers: Vec<Blocker>,
}

impl Reading<'_> {
    /// The reshapings that would change a plain loop.
    fn offers(&mut self) -> Vec<Reshaping> {
        let source = &mut self.source;
        if !self.blockers.is_empty() || source.span.is_some() || !source.exits.early.is_empty() {
            return Vec::new();
        }
        if !source.inner.is_empty() {
            return Vec::from_iter(triangle::exist(source).then_some(Reshaping::Triangle));
        }
        let mut instructions = source.instructions().into_iter();
        let forks = instructions.any(|(_, inst)| {
            matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_))
                && fork::find(source, inst.operands[0]).is_some()
        });
        cuts::exist(source)
            .then_some(Reshaping::SplitRange)
            .into_iter()
            .chain(forks.then_some(Reshaping::ForkedAccess))
            .collect()
    }
}

impl<'a> Strategy<'a, '_> {
    pub fn plan(&self, trace: &mut Trace<'_, '_>) -> Planned<'a> {
        let mut plain = self.read(&Version::default())?;
        let offers = plain.offers();
        let Some(scalar) = (!offers.is_empty()).then(|| self.cost(&mut plain.plan.duplicate())) else {
            return self.as_it_stands(plain, trace);
        };
        let score = |plans: &LoopPlans<'_>| plans.score().unwrap_or(f64::INFINITY);
        let rivals =
            offers.into_iter().filter_map(|it| Some((it, trace.unobserved(|trace| self.reshaped(it, scalar, trace))?)));
        let Some((offer, rival)) = rivals.min_by(|a, b| score(&a.1).total_cmp(&score(&b.1))) else {
            return self.as_it_stands(plain, trace);
        };
        let planned = trace.unobserved(|trace| self.as_it_stands(plain, trace));
        let margin = if interchange::is_in_reach(&rival.source, &rival.order) { TRIANGLE_MARGIN } else { MARGIN };
        // Where only the rival is legal, it has the true reason for a refusal too.
        let wins = planned.as_ref().ok().is_none_or(|plain| score(&rival) < margin * score(plain));
        // The observer gets to see the winner being made.
        match (wins, trace.is_observed()) {
            (true, true) => Ok(self.reshaped(offer, scalar, trace).unwrap_or(rival)),
            (true, false) => Ok(rival),
            (false, true) => self.as_it_stands(self.read(&Version::default())?, trace),
            (false, false) => planned,
        }
    }

    fn as_it_stands(&self, mut plain: Reading<'a>, trace: &mut Trace<'_, '_>) -> Planned<'a> {
        let likely =
            if plain.blockers.is_empty() { versions::likely(&mut plain.source, &plain.plan) } else { Vec::new() };
        let general = self.compare(plain, None, trace);
        let others = likely.iter().flat_map(|it| trace.unobserved(|trace| self.compare(self.read(it)?, None, trace)));
        let mut others = others.filter(|other| other.score().is_some() && other.source.span.is_none()).collect_vec();
        match general {
            Ok(general) if general.source.span.is_some() && general.score().is_some() => Ok(general),
            Ok(general) if others.is_empty() || general.score().is_some() => Ok(LoopPlans { others, ..general }),
            general => others.pop().map_or(general, |last| Ok(LoopPlans { others, ..last })),
        }
    }

    /// `None` unless it is legal. A split range may have a version for each side of its middle.
    fn reshaped(&self, reshaping: Reshaping, scalar: StageCost, trace: &mut Trace<'_, '_>) -> Option<LoopPlans<'a>> {
        let read =
            |is_past: bool| self.read(&Version { reshaping: Some(reshaping), is_past, ..Version::default() }).ok();
        let plan =
            |reading: Option<Reading<'a>>, trace: &mut Trace<'_, '_>| self.compare(reading?, Some(scalar), trace).ok();
        let first = read(false)?;
        if first.source.split.as_ref().is_none_or(|split| split.middle.is_none()) {
            return plan(Some(first), trace);
        }
        let sides = trace.unobserved(|trace| [plan(Some(first), trace), plan(read(true), trace)]);
        let score = sides.iter().map(|side| side.as_ref().and_then(LoopPlans::score).unwrap_or(1.0)).sum::<f64>() / 2.0;
        let mut others = sides.into_iter().flatten().filter(|side| side.score().is_some()).collect_vec();
        let last = others.pop()?;
        let last = if trace.is_observed() { plan(read(last.source.version.is_past), trace)? } else { last };
        Some(LoopPlans { others, score: Some(score), ..last })
    }

    fn read(&self, version: &Version) -> Result<Reading<'a>, Vec<Blocker>> {
        let (&Self { analyses, id, ref hints, target, options }, mut blockers) = (self, Vec::new());
        let source = Source::new(analyses, id, hints.clone(), version, target, options, &mut blockers);
        // The blockers of a nest's instructions are those of its inner loops.
        let is_nest = !analyses.loops[id].is_innermost;
        let is_brief = is_nest || (options.brief_refusals && hints.vectorize != Some(true));
        let Some(mut source) = source.filter(|_| blockers.is_empty() || !is_brief) else {
            return Err(if is_nest { Vec::new() } else { blockers });
        };
        let (plan, boundary) = import::import(&mut source, &mut blockers);
        Ok(Reading { source, plan, boundary, blockers })
    }

    fn cost(&self, scalar: &mut Plan) -> StageCost {
        remove_dead(scalar);
        cost::of_stage(scalar, parts(scalar), self.target)
    }

    /// Each step adds what blocks it, and the next goes on if it can, so that a refusal lists every blocker. `scalar` is
    /// the cost to beat, unless that is the reading's own.
    fn compare(&self, reading: Reading<'a>, scalar: Option<StageCost>, trace: &mut Trace<'_, '_>) -> Planned<'a> {
        let Reading { mut source, mut plan, boundary, mut blockers } = reading;
        let Some((template, order)) = stages::template(&mut source, &plan, self.target, trace, &mut blockers) else {
            return Err(blockers);
        };
        let attrs = &source.analyses.function.attrs;
        let (stages, scalar) =
            (Stages::new(template, self.target, attrs), scalar.unwrap_or_else(|| self.cost(&mut plan)));
        let request = Request::new(self.options, &source.hints, attrs.goal, &mut blockers);
        let candidates = planner::choose(&mut source, scalar, &stages, &order, request, trace, &mut blockers);
        if candidates.is_empty() {
            return Err(blockers);
        }
        let score = candidates.iter().find(|it| it.is_chosen && it.route.is_some()).map(|it| it.score);
        Ok(LoopPlans { source, boundary, stages, order, candidates, blockers, score, others: Vec::new() })
    }
}
