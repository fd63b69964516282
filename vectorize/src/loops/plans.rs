//! The plans of one loop that can be vectorized.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use vplan::{Plan, VerifyError};
use vplan_ir::Block;
use vplan_ir::analysis::LoopId;
use vplan_recipes::Recipe;

use super::boundary::Boundary;
use super::dependence::Order;
use super::fit::Contract;
use super::interchange::{self, Interchanged};
use super::lead::Lead;
use super::route::Route;
use super::source::Source;
use super::stages::Stages;
use super::trace::Trace;
use super::{chain, versions};
use crate::{Blocker, Candidate, Decision, Reshaping};

/// One loop that is legal to vectorize, with the ways to do it.
pub struct LoopPlans<'a> {
    pub(super) source: Source<'a>,
    pub(super) boundary: Boundary,
    pub(super) stages: Stages<'a>,
    pub(super) order: Order,
    pub(super) candidates: Vec<Candidate>,
    pub(super) blockers: Vec<Blocker>,
    pub(super) score: Option<f64>,
    /// The plans of other versions, which are tried first.
    pub(super) others: Vec<Self>,
}

/// All the vector code of one loop, with its checks, ready to be [lowered](super::FunctionLoops::lower).
#[derive(Debug)]
pub struct Chain {
    pub(super) id: LoopId,
    plan: Plan,
    /// Those of the scalar loop.
    pub(super) blocks: Vec<Block>,
    /// Whether any run gets to the scalar loop.
    pub(super) resumes: bool,
    /// If the chain runs spans, the iterations before the first.
    pub(super) wait: Option<u64>,
    pub(super) lead: Option<Lead>,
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
    /// The plans are not as many as the candidate has stages, or one has another width or state, or is no stage.
    #[error("the plans are not the stages of the candidate")]
    Stages,
    /// A plan does not verify.
    #[error("a stage is invalid: {0}")]
    Invalid(#[from] VerifyError),
    /// A plan is a clone of another loop's, or of another analysis that came out differently.
    #[error("stage {position} was made for another loop, or relies on other run-time checks")]
    Checks {
        /// Which of the stages, from 0.
        position: usize,
    },
    /// A plan says that it runs fewer rounds than its place may give it.
    #[error("stage {position} is limited to fewer rounds than the {needed} that it may have to run")]
    Rounds {
        /// Which of the stages, from 0.
        position: usize,
        /// The most rounds that its place may give it.
        needed: u64,
    },
    /// A plan's [coverage](Plan::coverage) is not what a masked or an overlapping place needs.
    #[error("stage {position} lacks the mask that its place needs; a clone of the template would get it")]
    Coverage {
        /// Which of the stages, from 0.
        position: usize,
    },
}

impl LoopPlans<'_> {
    /// That of vplan's choice, unless that is the scalar loop.
    pub(super) fn score(&self) -> Option<f64> {
        self.score
    }

    pub(super) fn inner_loops(&self) -> Vec<LoopId> {
        self.source.inner.iter().map(|inner| inner.id).collect()
    }

    /// Marks the plans that a host will see as this loop's, under this analysis.
    pub(super) fn set_origin(&mut self) {
        let name = &self.source.analyses.function.name;
        let checks = &self.source.conditions;
        let origin = FxBuildHasher.hash_one((name, &self.source.blocks, checks, self.template().to_string()));
        self.stages.template.plan.set_origin(origin);
    }

    /// The ways to run the loop. The first is the scalar loop, and [one](Candidate::is_chosen) is vplan's choice.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// Why the scalar loop is chosen, or why a choice that was forced is not among the candidates.
    pub fn blockers(&self) -> &[Blocker] {
        &self.blockers
    }

    /// The plan of one lane that every stage is a clone of. It may rely on run-time checks, such as that a stride is 1,
    /// which [`join`](Self::join) adds.
    pub fn template(&self) -> &Plan {
        &self.stages.template.plan
    }

    /// A new plan for each stage of a candidate: the main loop, then its epilogues. There are none for the scalar
    /// loop, or for a candidate of another loop.
    pub fn stages(&self, candidate: &Candidate) -> Vec<Plan> {
        let Some(route) = self.route_of(candidate) else { return Vec::new() };
        let mut stages = self.stages.of_route(route, &mut Trace::new(false, None, None));
        // Those that were costed are older than the template's mark.
        if let Some(origin) = self.template().origin() {
            stages.iter_mut().for_each(|stage| stage.set_origin(origin));
        }
        stages
    }

    /// Joins the [stages](Self::stages) of a candidate, which may have been changed in any way that keeps what they
    /// compute. vplan's own versions for likely strides, or for another part of the range, go in front. The loops of a nest
    /// are not interchanged, since a change may rely on their order.
    ///
    /// A clone of the template or of another stage can take a stage's place, once it has been
    /// [given that width](Plan::set_width). One of the template gets the mask and the exit that its place needs,
    /// and does lane by lane the accesses that the target cannot do well as vectors.
    pub fn join(&mut self, candidate: &Candidate, stages: &[Plan]) -> Result<Chain, JoinError> {
        let route = self.route_of(candidate).ok_or(JoinError::Candidate)?;
        if stages.len() != route.legs.len() {
            return Err(JoinError::Stages);
        }
        let contract = Contract {
            target: self.stages.target,
            origin: self.template().origin(),
            state: self.boundary.state.len(),
            has_exit: !self.source.exits.early.is_empty(),
        };
        let places = stages.iter().zip(&route.legs).enumerate();
        let stages: Vec<Plan> =
            places.map(|(position, (plan, leg))| contract.fit(plan, position, leg)).try_collect()?;
        let trace = &mut Trace::new(false, None, None);
        let plan = self.linked(route, &stages, None, None, trace);
        let plan =
            self.others.iter_mut().rev().fold(plan, |plan, it| it.build(Some(&plan), trace).map_or(plan, |it| it.1));
        Ok(self.chain(plan))
    }

    /// The chain of vplan's choice, unless that is the scalar loop.
    pub(super) fn build_chosen(&mut self, trace: &mut Trace<'_, '_>) -> Option<(Decision, Chain)> {
        let is_general = self.source.version.strides.is_empty();
        let mut built = if is_general { self.build(None, trace) } else { trace.unobserved(|it| self.build(None, it)) }?;
        for other in self.others.iter_mut().rev() {
            built = trace.unobserved(|trace| other.build(Some(&built.1), trace))?;
        }
        if !is_general || !self.others.is_empty() {
            trace.record("versions", "join-versions", &built.1);
        }
        Some((built.0, self.chain(built.1)))
    }

    fn build(&mut self, otherwise: Option<&Plan>, trace: &mut Trace<'_, '_>) -> Option<(Decision, Plan)> {
        let Candidate { vf, uf, epilogue_vfs, tail, cycles_per_iteration, route, .. } =
            self.candidates.iter().find(|candidate| candidate.is_chosen)?.clone();
        let (route, checks) =
            (route?, (self.order.checks(&self.source, 2).len() + self.source.version.strides.len()) as u32);
        let speedup = (self.candidates[0].cycles_per_iteration / cycles_per_iteration) as f32;
        let stages = self.stages.of_route(&route, trace);
        let by_rows = interchange::of_main(&mut self.source, &self.order, &route.legs[0], &stages[0]);
        by_rows.iter().flat_map(|it| &it.plans).for_each(|plan| trace.record(&plan.name, "interchange", plan));
        let reshaping = self.source.version.reshaping.or(by_rows.as_ref().map(|_| Reshaping::Interchange));
        let decision = Decision { vf, uf, epilogue_vfs, tail, checks, speedup, reshaping };
        Some((decision, self.linked(&route, &stages, by_rows, otherwise, trace)))
    }

    fn route_of<'c>(&self, candidate: &'c Candidate) -> Option<&'c Route> {
        candidate.route.as_ref().filter(|_| self.candidates.iter().map(|own| &own.route).contains(&candidate.route))
    }

    /// The stages in one plan, which goes to `otherwise` if this version does not hold.
    fn linked(
        &mut self,
        route: &Route,
        stages: &[Plan],
        by_rows: Option<Interchanged>,
        otherwise: Option<&Plan>,
        trace: &mut Trace<'_, '_>,
    ) -> Plan {
        let plan = chain::build(&mut self.source, &self.boundary, stages, by_rows, &self.order, route, trace);
        versions::join(&mut self.source, plan, otherwise)
    }

    fn chain(&mut self, plan: Plan) -> Chain {
        let lead = Lead::new(&mut self.source);
        let Source { id, ref blocks, ref span, .. } = self.source;
        let goes_back = |id| matches!(plan[id], Recipe::Leave { to, .. } if to.is_none_or(|to| to == blocks[0]));
        let resumes = plan.recipes_in(None).into_iter().any(goes_back);
        Chain { id, plan, blocks: blocks.clone(), resumes, wait: span.as_ref().map(|span| span.wait), lead }
    }
}
