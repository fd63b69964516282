//! Records how the plans of each loop take shape.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan::Plan;
use vplan::dump::{History, Listing, Snapshot};
use vplan_ir::Location;
use vplan_vectorize::{Candidate, Observer};

use crate::passes::{Study, Subject};
use crate::remarks::{LoopReport, Place};

/// All that happened to one loop.
pub struct LoopTrace {
    /// How it ended.
    pub report: LoopReport,
    /// Its plans, in the order that they were begun.
    pub stages: Vec<Stage>,
    /// The ways to run it that were compared: the scalar loop, then the others from the best to the worst.
    pub candidates: Vec<Candidate>,
    /// The plan that was lowered, with nothing marked.
    pub result: Option<Snapshot>,
    /// The same in normal form.
    pub normal: Option<String>,
    /// Where its recipes come from.
    pub places: FxHashMap<Location, Place>,
}

impl LoopTrace {
    /// The main loop of the version that is tried first, unless the loop stays scalar.
    pub fn main_loop(&self) -> Option<&Arc<Listing>> {
        self.report.decision.as_ref().and(self.report.costs.as_ref()).map(|costs| &costs.listing)
    }

    /// The number of the candidate with that main loop. There is none if only another version was watched.
    pub fn taken(&self) -> Option<usize> {
        let main = self.main_loop()?;
        let has_it = |candidate: &Candidate| candidate.stages.first().is_some_and(|own| Arc::ptr_eq(own, main));
        self.candidates.iter().position(|candidate| candidate.is_chosen && has_it(candidate))
    }
}

/// One plan, through its transforms.
pub struct Stage {
    /// The observer's name for it.
    pub name: String,
    /// At least one.
    pub steps: Vec<Step>,
}

impl Stage {
    /// The steps, with each run of those that change nothing as one.
    pub fn runs(&self) -> impl Iterator<Item = &[Step]> {
        let (first, rest) = self.steps.split_at(1);
        [first].into_iter().chain(rest.chunk_by(|a, b| a.is_idle() && b.is_idle()))
    }
}

/// A plan just after a transform.
pub struct Step {
    /// The name of the transform.
    pub transform: String,
    /// The plan, marked with what differs from the step before.
    pub snapshot: Snapshot,
}

impl Step {
    /// Whether nothing is marked, which goes for the first step of a plan too.
    pub fn is_idle(&self) -> bool {
        self.snapshot.changes().is_empty()
    }
}

/// A trace that still lacks its remark.
#[derive(Default)]
struct Draft {
    stages: Vec<(Stage, History)>,
    candidates: Vec<Candidate>,
    latest: Option<Snapshot>,
    normal: Option<String>,
    locations: Vec<Location>,
}

impl Draft {
    /// Those of its plans and of its costed stages.
    fn all_locations(&self, report: &LoopReport) -> Vec<Location> {
        let listings = self.candidates.iter().flat_map(|candidate| &candidate.stages);
        let listings = listings.chain(report.costs.as_ref().map(|costs| &costs.listing));
        let rows = listings.flat_map(|listing| listing.before.iter().chain(&listing.body).chain(&listing.after));
        rows.filter_map(|row| row.location).chain(self.locations.iter().copied()).unique().collect()
    }
}

/// Traces the loops of one function.
pub struct Tracer {
    is_on: bool,
    drafts: Vec<Draft>,
    loops: Vec<LoopTrace>,
}

impl Tracer {
    /// One that is not on records nothing.
    pub fn new(is_on: bool) -> Self {
        Self { is_on, drafts: Vec::new(), loops: Vec::new() }
    }

    /// The loops, in the order of their remarks.
    pub fn into_loops(self) -> Vec<LoopTrace> {
        self.loops
    }
}

impl Observer for Tracer {
    fn before_loop(&mut self, _location: Option<Location>) {
        self.drafts.extend(self.is_on.then(Draft::default));
    }

    fn after_transform(&mut self, stage: &str, transform: &str, plan: &Plan) {
        let (Some(draft), name) = (self.drafts.last_mut(), stage) else { return };
        let index = draft.stages.iter().position(|(known, _)| known.name == stage).unwrap_or_else(|| {
            draft.stages.push((Stage { name: stage.into(), steps: Vec::new() }, History::default()));
            draft.stages.len() - 1
        });
        let (stage, history) = &mut draft.stages[index];
        let snapshot = history.record(plan);
        stage.steps.push(Step { transform: transform.into(), snapshot });
        draft.latest = Some(Snapshot::new(plan));
        draft.normal = (name == "chain").then(|| vplan::dump::normal_form(plan));
        draft.locations.extend(plan.recipes_in(None).into_iter().filter_map(|id| plan.location(id)));
        draft.locations.sort_unstable();
        draft.locations.dedup();
    }

    fn after_costing(&mut self, candidates: &[Candidate]) {
        if let Some(draft) = self.drafts.last_mut() {
            draft.candidates.extend_from_slice(candidates);
            draft.candidates.sort_by(|a, b| (a.vf > 1).cmp(&(b.vf > 1)).then(a.score.total_cmp(&b.score)));
        }
    }
}

impl Study for Tracer {
    fn conclude(&mut self, subject: &Subject<'_>) {
        let place = |location: Location| Some((location, Place::new(subject.places, Some(location))?));
        self.loops.extend(self.drafts.drain(..).zip(subject.loops).map(|(draft, report)| LoopTrace {
            report: report.clone(),
            places: draft.all_locations(report).into_iter().filter_map(place).collect(),
            stages: draft.stages.into_iter().map(|(stage, _)| stage).collect(),
            candidates: draft.candidates,
            result: draft.latest.filter(|_| report.decision.is_some()),
            normal: draft.normal,
        }));
    }
}
