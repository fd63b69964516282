//! Runs transforms, verifies what they make if the user asks, and shows it to the observer.

use vplan::Plan;
use vplan::isomorphism::compare_plans;
use vplan_ir::Location;

use crate::{Candidate, Observer, PassError};

pub(super) struct Trace<'a, 'o> {
    pub verifies: bool,
    /// Whether the host wants every candidate costed, as an observer does, and not only those that may win.
    pub lists_all: bool,
    observer: Option<&'a mut (dyn Observer + 'o)>,
    fault: Option<String>,
}

impl<'a, 'o> Trace<'a, 'o> {
    /// The trace of the loop at `location`.
    pub fn new(verifies: bool, mut observer: Option<&'a mut (dyn Observer + 'o)>, location: Option<Location>) -> Self {
        observer.iter_mut().for_each(|observer| observer.before_loop(location));
        Self { verifies, lists_all: false, observer, fault: None }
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
    pub fn candidate(&mut self, make: impl FnOnce(&mut Trace<'_, '_>) -> Plan) -> Plan {
        let plan = make(&mut Trace::new(false, None, None));
        self.unobserved(|trace| trace.record(&plan.name, "its last transform", &plan));
        plan
    }

    /// Notes that `transform` has run.
    pub fn record(&mut self, stage: &str, transform: &str, plan: &Plan) {
        if self.verifies
            && self.fault.is_none()
            && let Err(error) = plan.verify()
        {
            self.fault = Some(format!("after {transform}, {error}\n{plan}"));
        }
        self.observer.iter_mut().for_each(|observer| observer.after_transform(stage, transform, plan));
    }

    /// Notes that one plan stands for another.
    pub fn expect_same(&mut self, watched: &Plan, used: &Plan) {
        if let Some(Err(error)) = self.verifies.then(|| compare_plans(watched, used)) {
            self.fault.get_or_insert_with(|| format!("a stage differs from the one that was costed: {error}\n{used}"));
        }
    }

    /// Runs a transform on a plan that is named after its stage.
    pub fn run(&mut self, plan: &mut Plan, transform: &str, work: impl FnOnce(&mut Plan)) {
        work(plan);
        self.record(&plan.name, transform, plan);
    }

    pub fn compared(&mut self, candidates: &[Candidate]) {
        if let Some(observer) = &mut self.observer {
            observer.after_costing(candidates);
        }
    }

    pub fn finish(self) -> Result<(), PassError> {
        self.fault.map_or(Ok(()), |cause| Err(PassError { pass: super::NAME, cause }))
    }
}
