//! Runs transforms, verifies what they make if the user asks, and shows it to the observer.

use std::sync::Arc;

use vplan::dump::Listing;
use vplan::isomorphism::compare_plans;
use vplan::transform::{Context, Obstacle, Passes};
use vplan::{Form, Plan};
use vplan_ir::Location;

use crate::counting::Probes;
use crate::loops::NAME;
use crate::observer::{Candidate, Observer};
use crate::pipeline::PassError;

pub struct Trace<'a, 'o> {
    pub verifies: bool,
    /// Whether the host wants every candidate costed, as an observer does, and not only those that may win.
    pub lists_all: bool,
    /// Where the probes of the chain go, if the program is to count.
    pub probes: Option<&'a mut Probes>,
    /// For the remark: the vector loop that the scalar loop was chosen over.
    pub rejected_loop: Option<Arc<Listing>>,
    observer: Option<&'a mut (dyn Observer + 'o)>,
    fault: Option<PassError>,
}

impl<'a, 'o> Trace<'a, 'o> {
    /// The trace of the loop at `location`.
    pub fn new(verifies: bool, mut observer: Option<&'a mut (dyn Observer + 'o)>, location: Option<Location>) -> Self {
        observer.iter_mut().for_each(|observer| observer.before_loop(location));
        Self { verifies, lists_all: false, probes: None, rejected_loop: None, observer, fault: None }
    }

    /// One that verifies nothing and shows nothing.
    pub fn silent() -> Self {
        Self::new(false, None, None)
    }

    pub fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Runs `work` on plans that are only being compared, which the observer is spared.
    pub fn unobserved<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let observer = self.observer.take();
        let result = work(self);
        self.observer = observer;
        result
    }

    /// Makes a plan that is only being costed. It is verified once, at the end.
    pub fn candidate<E>(&mut self, make: impl FnOnce(&mut Trace<'_, '_>) -> Result<Plan, E>) -> Result<Plan, E> {
        let mut silent = Trace::silent();
        let plan = make(&mut silent);
        self.fault = self.fault.take().or(silent.fault);
        plan.inspect(|plan| self.unobserved(|trace| trace.record("its last transform", plan)))
    }

    /// Notes that `transform` has run on a plan that is named after its stage.
    pub fn record(&mut self, transform: &str, plan: &Plan) {
        if self.verifies
            && self.fault.is_none()
            && let Err(error) = plan.verify()
        {
            self.fail(format!("after {transform}, {error}\n{plan}"));
        }
        self.observer.iter_mut().for_each(|observer| observer.after_transform(&plan.name, transform, plan));
    }

    /// Notes that one plan stands for another.
    pub fn expect_same(&mut self, watched: &Plan, used: &Plan) {
        if let Some(Err(error)) = self.verifies.then(|| compare_plans(watched, used)) {
            self.fail(format!("a stage differs from the one that was costed: {error}\n{used}"));
        }
    }

    /// Takes a plan through the table, as far as this form. A host's pass that leaves it invalid is noted as a fault.
    pub fn run_passes(
        &mut self,
        passes: &Passes,
        until: Form,
        plan: &mut Plan,
        context: &mut Context<'_>,
    ) -> Result<(), Obstacle> {
        let outcome = passes.run_until(until, plan, context, &mut |name, plan| self.record(name, plan));
        if let Err(Obstacle::Invalid { pass, breach }) = &outcome {
            let cause = format!("in the plan `{}`, {breach}", plan.name);
            self.fault.get_or_insert(PassError::new(pass, cause));
        }
        outcome
    }

    /// Notes a fault in vplan. The first is kept.
    pub fn fail(&mut self, cause: String) {
        self.fault.get_or_insert(PassError::new(NAME, cause));
    }

    pub fn compared(&mut self, candidates: &[Candidate]) {
        if let Some(observer) = &mut self.observer {
            observer.after_costing(candidates);
        }
    }

    /// The first fault, if there has been one.
    pub fn finish(self) -> Result<(), PassError> {
        self.fault.map_or(Ok(()), Err)
    }
}
