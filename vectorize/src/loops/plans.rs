//! The plans of one loop that can be vectorized.

use itertools::Itertools;
use vplan::{Plan, Stage, VerifyError};
use vplan_ir::LoopHints;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;

use super::boundary::Boundary;
use super::dependence::Order;
use super::request::Request;
use super::route::Route;
use super::source::Source;
use super::stages::{self, Stages};
use super::trace::Trace;
use super::{Analyses, chain, import, planner};
use crate::{Blocker, Candidate, Decision, Options};

/// One loop that is legal to vectorize, with the ways to do it.
pub struct LoopPlans<'a> {
    source: Source<'a>,
    boundary: Boundary,
    stages: Stages<'a>,
    order: Order,
    candidates: Vec<Candidate>,
    blockers: Vec<Blocker>,
}

/// All the vector code of one loop, with its checks, ready to be [lowered](super::FunctionLoops::lower).
#[derive(Debug)]
pub struct Chain {
    pub(super) id: LoopId,
    plan: Plan,
}

impl Chain {
    /// The one plan that holds its stages.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }
}

/// Why stages cannot be joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The candidate is the scalar loop, or is not one of this loop's.
    #[error("the candidate is no vector form of this loop")]
    Candidate,
    /// The plans are not as many as the candidate has stages, or one has another width or is no stage.
    #[error("the plans are not the stages of the candidate")]
    Stages,
    /// A plan does not verify.
    #[error("a stage is invalid: {0}")]
    Invalid(#[from] VerifyError),
}

impl<'a> LoopPlans<'a> {
    /// Each step adds what blocks it, and the next goes on if it can, so that a refusal lists every blocker.
    pub(super) fn new(
        analyses: Analyses<'a>,
        id: LoopId,
        hints: LoopHints,
        target: &'a Target,
        options: &Options,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Self, Vec<Blocker>> {
        let (mut blockers, is_brief) = (Vec::new(), options.brief_refusals && hints.vectorize != Some(true));
        let source = Source::new(analyses, id, hints, &mut blockers);
        let Some(mut source) = source.filter(|_| blockers.is_empty() || !is_brief) else { return Err(blockers) };
        let (mut scalar, boundary) = import::import(&mut source);
        let Some((template, order)) = stages::template(&mut source, &scalar, trace, &mut blockers) else {
            return Err(blockers);
        };
        let stages = Stages::new(template, target, &analyses.function.attrs);
        let request = Request::new(options, &source.hints, analyses.function.attrs.goal, &mut blockers);
        let candidates = planner::choose(&mut source, &mut scalar, &stages, &order, request, trace, &mut blockers);
        if candidates.is_empty() {
            Err(blockers)
        } else {
            Ok(Self { source, boundary, stages, order, candidates, blockers })
        }
    }

    /// The ways to run the loop. The first is the scalar loop, and [one](Candidate::is_chosen) is vplan's choice.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// Why the scalar loop is chosen, or why a choice that was forced is not among the candidates.
    pub fn blockers(&self) -> &[Blocker] {
        &self.blockers
    }

    /// The plan of one lane that every stage is a clone of.
    pub fn template(&self) -> &Plan {
        &self.stages.template
    }

    /// A new plan for each stage of a candidate: the main loop, then its epilogues. There are none for the scalar
    /// loop, or for a candidate of another loop.
    pub fn stages(&self, candidate: &Candidate) -> Vec<Plan> {
        let route = self.route_of(candidate);
        route.map(|route| self.stages.of_route(route, &mut Trace::new(false, None, None))).unwrap_or_default()
    }

    /// Joins the [stages](Self::stages) of a candidate, which may have been changed in any way that keeps what they
    /// compute.
    pub fn join(&mut self, candidate: &Candidate, stages: &[Plan]) -> Result<Chain, JoinError> {
        let route = self.route_of(candidate).ok_or(JoinError::Candidate)?;
        stages.iter().try_for_each(Plan::verify)?;
        let widths = stages.iter().map(|plan| Stage::of(plan).map(|stage| stage.width));
        if !widths.eq(route.legs.iter().map(|leg| Some(leg.width))) {
            return Err(JoinError::Stages);
        }
        Ok(self.chain(route, stages, &mut Trace::new(false, None, None)))
    }

    /// The chain of vplan's choice, unless that is the scalar loop.
    pub(super) fn build_chosen(&mut self, trace: &mut Trace<'_, '_>) -> Option<(Decision, Chain)> {
        let Candidate { vf, uf, epilogue_vfs, tail, cycles_per_iteration, route, .. } =
            self.candidates.iter().find(|candidate| candidate.is_chosen)?.clone();
        let (route, checks) = (route?, self.order.checks(&self.source, 2).len() as u32);
        let speedup = (self.candidates[0].cycles_per_iteration / cycles_per_iteration) as f32;
        let stages = self.stages.of_route(&route, trace);
        Some((Decision { vf, uf, epilogue_vfs, tail, checks, speedup }, self.chain(&route, &stages, trace)))
    }

    fn route_of<'c>(&self, candidate: &'c Candidate) -> Option<&'c Route> {
        candidate.route.as_ref().filter(|_| self.candidates.iter().map(|own| &own.route).contains(&candidate.route))
    }

    fn chain(&mut self, route: &Route, stages: &[Plan], trace: &mut Trace<'_, '_>) -> Chain {
        let plan = chain::build(&mut self.source, &self.boundary, stages, &self.order, route, trace);
        Chain { id: self.source.id, plan }
    }
}
