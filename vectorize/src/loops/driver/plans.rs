//! The plans of one loop that can be vectorized.

use std::hash::BuildHasher;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use vplan::Plan;
use vplan::dump::Listing;

use crate::loops::search::{Alternative, Planned};
use crate::loops::skeleton::{self, Chain, JoinError};
use crate::loops::stages::Trace;
use crate::observer::Candidate;
use crate::remark::{Blocker, Decision};
use crate::sequence::Sequence;

/// One loop that is legal to vectorize, with the ways to do it.
pub struct LoopPlans<'a> {
    /// The version that a host sees, which runs if no other does.
    own: Planned<'a>,
    /// The versions that are tried first, in order.
    earlier: Vec<Planned<'a>>,
}

impl<'a> LoopPlans<'a> {
    pub(super) fn new(alternative: Alternative<'a>) -> Self {
        Self { own: alternative.last, earlier: alternative.earlier }
    }

    /// Marks the plans that a host will see as this loop's, under this analysis.
    pub(super) fn with_origin(mut self) -> Self {
        let version = &self.own.version;
        let name = &version.scalar.analyses.function.name;
        let identity = (name, &version.scalar.blocks, version.assumptions.least_tests(), self.template().to_string());
        let origin = FxBuildHasher.hash_one(identity);
        self.own.version.stages.template.plan.set_origin(origin);
        self
    }

    /// The ways to run the loop. The first is the scalar loop, and [one](Candidate::is_chosen) is vplan's choice.
    pub fn candidates(&self) -> &[Candidate] {
        &self.own.candidates
    }

    /// Why the scalar loop is chosen, or why a choice that was forced is not among the candidates.
    pub fn blockers(&self) -> &[Blocker] {
        &self.own.blockers
    }

    /// The plan of one lane that every stage is a clone of. It may rely on run-time checks, such as that a stride is 1,
    /// which [`join`](Self::join) adds.
    pub fn template(&self) -> &Plan {
        &self.own.version.stages.template.plan
    }

    /// A new plan for each stage of a candidate: the main loop, then its epilogues. There are none for the scalar
    /// loop, or for a candidate of another loop.
    pub fn stages(&self, candidate: &Candidate) -> Vec<Plan> {
        let Some(sequence) = self.sequence_of(candidate) else { return Vec::new() };
        let mut stages = self.own.version.stages.of_sequence(sequence, &mut Trace::silent());
        // Those that were costed are older than the template's mark.
        if let Some(origin) = self.template().origin() {
            stages.iter_mut().for_each(|stage| stage.set_origin(origin));
        }
        stages
    }

    /// Joins the [stages](Self::stages) of a candidate, which may have been changed in any way that keeps what they
    /// compute. vplan's own versions for likely strides, or for another part of the range, go in front.
    ///
    /// A clone of the template or of another stage can take a stage's place, once it has been
    /// [given that width](Plan::set_width). One of the template gets the mask and the exit that its place needs,
    /// and does lane by lane the accesses that the target cannot do well as vectors.
    pub fn join(&mut self, candidate: &Candidate, stages: &[Plan]) -> Result<Chain, JoinError> {
        let version = &self.own.version;
        let sequence = self.sequence_of(candidate).ok_or(JoinError::Candidate)?;
        if stages.len() != sequence.slots.len() {
            return Err(JoinError::Stages);
        }
        let places = stages.iter().zip(&sequence.slots).enumerate();
        let stages: Vec<Plan> =
            places.map(|(position, (plan, slot))| skeleton::fit(version, plan, position, slot)).try_collect()?;
        let trace = &mut Trace::silent();
        let own = skeleton::join(version, sequence, &stages, trace);
        let mut plan = skeleton::behind_version_test(version, own, None, trace);
        for earlier in self.earlier.iter().rev() {
            plan = build(earlier, Some(&plan), trace).map_or(plan, |(_, plan)| plan);
        }
        Ok(Chain::new(version, sequence, plan))
    }

    /// The chain of vplan's choice, unless that is the scalar loop. The decision is that of the version which is tried first.
    pub(super) fn build_chosen(&self, trace: &mut Trace<'_, '_>) -> Option<(Decision, Chain)> {
        // The observer has seen only the general version being planned.
        let is_general = self.own.version.assumptions.constants().next().is_none();
        let own =
            if is_general { build(&self.own, None, trace) } else { trace.unobserved(|it| build(&self.own, None, it)) };
        let (mut decision, mut plan) = own?;
        for earlier in self.earlier.iter().rev() {
            (decision, plan) = trace.unobserved(|trace| build(earlier, Some(&plan), trace))?;
        }
        if !is_general || !self.earlier.is_empty() || !self.own.version.scalar.tests_before_dividing().is_empty() {
            trace.record("join-versions", &plan);
        }
        let mut chain = Chain::new(&self.own.version, self.own.choice()?.1, plan);
        chain.shortest_stay = self.own.shortest_stay()?;
        Some((decision, chain))
    }

    /// Those of an iteration in the fastest version, unless the loop stays scalar.
    pub(super) fn cycles_per_iteration(&self) -> Option<f64> {
        let choices = self.earlier.iter().chain([&self.own]).filter_map(Planned::choice);
        choices.map(|(chosen, _)| chosen.cycles_per_iteration).reduce(f64::min)
    }

    /// The fastest vector loop that has been costed, if costs are to be explained.
    pub(super) fn fastest_loop(&self) -> Option<Arc<Listing>> {
        self.own.version.stages.fastest_listing()
    }

    /// The blockers for the remark, which describes the version that is tried first.
    pub(super) fn reported_blockers(&self) -> Vec<Blocker> {
        self.earlier.iter().take(1).chain([&self.own]).flat_map(|planned| &planned.blockers).cloned().collect()
    }

    fn sequence_of<'c>(&self, candidate: &'c Candidate) -> Option<&'c Sequence> {
        let is_own = self.candidates().iter().any(|own| own.sequence == candidate.sequence);
        candidate.sequence.as_ref().filter(|_| is_own)
    }
}

/// The chain of a version's choice, which goes to `otherwise` if the version does not hold.
fn build(planned: &Planned<'_>, otherwise: Option<&Plan>, trace: &mut Trace<'_, '_>) -> Option<(Decision, Plan)> {
    let version = &planned.version;
    let (chosen, sequence) = planned.choice()?;
    let main_loop = version.stages.listing(&sequence.slots[0]);
    let stages = version.stages.of_sequence(sequence, trace);
    let decision = Decision {
        vf: chosen.vf,
        uf: chosen.uf,
        is_scalable: chosen.is_scalable,
        no_scalable_form: planned.no_scalable_form,
        epilogue_vfs: chosen.epilogue_vfs.clone(),
        scalable_epilogues: chosen.scalable_epilogues.clone(),
        tail: chosen.tail,
        checks: (version.assumptions.least_tests().len() + version.assumptions.constants().count()) as u32,
        speedup: planned.speedup()? as f32,
        saving: planned.saving()? as f32,
        reshaping: planned.steps.first().map(|step| step.reshaping()),
        schedule: None,
        main_loop,
    };
    let own = skeleton::join(version, sequence, &stages, trace);
    Some((decision, skeleton::behind_version_test(version, own, otherwise, trace)))
}
