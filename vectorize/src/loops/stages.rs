//! From the scalar plan to the template, and from that to a clone for each stage.

mod carry_chosen;
mod clones;
mod template;
mod trace;

use vplan::Plan;
use vplan_ir::target::Target;

use super::dependence::Dependences;
use super::import::Boundary;
use super::scalar::{Assumptions, ScalarLoop};
use crate::count::Count;
use crate::options::Options;
use crate::remark::{Blocker, Reason};
pub(super) use clones::Stages;
pub(super) use template::blocks_of;
pub(super) use trace::Trace;

/// A loop that can be vectorized under one list of assumptions.
pub(super) struct Version<'a> {
    pub scalar: ScalarLoop<'a>,
    pub boundary: Boundary,
    pub dependences: Dependences,
    pub stages: Stages<'a>,
    /// Those of the scalar loop, and all that later analyses have added.
    pub assumptions: Assumptions,
    /// A power of two of iterations, from which on every run fails some check.
    pub failing_count: Option<u64>,
}

impl<'a> Version<'a> {
    /// `plan` and `boundary` are what importing the loop gave. It adds what blocks the loop to what `blockers` has
    /// already, and gives `None` if anything does.
    pub fn new(
        scalar: ScalarLoop<'a>,
        (plan, boundary): (&Plan, Boundary),
        target: &'a Target,
        options: &Options,
        trace: &mut Trace<'_, '_>,
        blockers: &mut Vec<Blocker>,
    ) -> Option<Self> {
        let passes = options.plan_passes.clone();
        let (template, dependences, assumptions) = template::make(&scalar, plan, &passes, target, trace, blockers)?;
        let failing_count = assumptions.failing_count(&scalar.scev, &scalar.iterations(), scalar.count().most);
        // No stage is entered with fewer than two iterations.
        if failing_count == Some(2) {
            blockers.push(Blocker::new(Reason::UnknownTripCount, None).with_detail("no run could pass its checks"));
            return None;
        }
        let may_unroll = scalar.inner.iter().all(|inner| !scalar.analyses.hints(inner.id).no_unroll);
        let mut stages = Stages::new(template, passes, target, &scalar.analyses.function.attrs, may_unroll);
        stages.explains = options.explain_costs;
        Some(Self { scalar, boundary, dependences, stages, assumptions, failing_count })
    }

    /// What is known about the number of iterations that its vector code is entered with.
    pub fn count(&self) -> Count {
        self.scalar.count_at_entry(&self.assumptions)
    }

    /// What must hold as well for a stage to run iterations again; `None` if none ever may.
    pub fn to_repeat(&self) -> Option<&Assumptions> {
        let may_go_back = self.assumptions.span().is_none_or(|span| span.may_go_back);
        self.dependences.to_repeat.as_ref().filter(|_| may_go_back && self.stages.template.can_restart)
    }
}
