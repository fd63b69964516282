//! The fast paths of a function's loops, from their analysis to the chains that are kept.

use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::LoopId;

use super::function::FunctionLoops;
use super::plans::LoopPlans;
use crate::loops::fast_path::{FastPath, FastPaths, Gate};
use crate::loops::scalar::Analyses;
use crate::loops::search::{Alternative, Search, Setting};
use crate::loops::skeleton::Chain;
use crate::loops::stages::Trace;
use crate::remark::{Blocker, Decision, Reshaping};

pub struct AnalyzedPaths {
    /// The copy of the function that has them.
    loops: FunctionLoops<'static>,
    /// By the loop of the source function.
    gates: FxHashMap<LoopId, Gate>,
}

/// For each path of a gate, its chain if it has one.
pub type PathChains = Vec<Option<Chain>>;

/// A function that has fast paths which nothing leads to yet.
pub struct ChosenPaths {
    pub function: Function,
    pub gates: Vec<(LoopId, Gate, PathChains)>,
}

/// The best way to run each fast path of one loop, where that has vectors.
pub struct PlannedPaths<'a>(Vec<Option<Alternative<'a>>>);

impl AnalyzedPaths {
    /// `None` if no loop has any.
    pub fn of(source: &FunctionLoops<'_>) -> Option<Self> {
        let FastPaths { function, gates } = FastPaths::of(source.analyses())?;
        Some(Self { loops: source.with_function(function), gates })
    }

    /// The fast paths of the source loop `id`, if any pays; or else what blocks the first. `search` is that of the source function.
    pub fn plan<'a>(
        &'a self,
        id: LoopId,
        search: &Search<'a, '_>,
        setting: Setting,
        trace: &mut Trace<'_, '_>,
    ) -> Result<PlannedPaths<'a>, Vec<Blocker>> {
        let mut planned: Vec<Option<Alternative<'a>>> = Vec::new();
        let mut first_refusal: Option<Vec<Blocker>> = None;
        let mut are_runs_left = true;
        for path in self.gates.get(&id).into_iter().flat_map(|gate| &gate.paths) {
            if !are_runs_left {
                planned.push(None);
                continue;
            }
            match self.plan_path(path, search, setting, trace) {
                Ok(best) => {
                    are_runs_left = path.premises.is_for_some_runs;
                    planned.push(Some(best));
                }
                Err(refusal) => {
                    first_refusal.get_or_insert(refusal);
                    planned.push(None);
                }
            }
        }
        if planned.iter().any(Option::is_some) {
            Ok(PlannedPaths(planned))
        } else {
            Err(first_refusal.unwrap_or_default())
        }
    }

    /// Whether the fast paths of a loop only guess that its inner loop is short, and refuse any other run before it starts.
    pub fn is_for_short_loops(&self, id: LoopId) -> bool {
        let is_guess = |path: &FastPath| path.premises.is_unrolled && path.premises.likelihood < 1.0;
        self.gates.get(&id).is_some_and(|gate| !gate.is_reentered && gate.paths.iter().all(is_guess))
    }

    fn plan_path<'a>(
        &'a self,
        path: &'a FastPath,
        search: &Search<'a, '_>,
        setting: Setting,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Alternative<'a>, Vec<Blocker>> {
        let analyses = Analyses { premises: Some(&path.premises), ..self.loops.analyses() };
        let own = analyses.loops.of_block(path.header()).expect("a fast path is a loop");
        let search = Search { analyses, target: search.target, options: search.options, within: None };
        let best = search.plan(own, setting, true, trace)?;
        if best.score.is_some() { Ok(best) } else { Err(best.last.blockers) }
    }

    /// `None` if no loop has chosen its fast paths. `order` has all loops.
    pub fn into_chosen(mut self, order: &[LoopId], mut chosen: FxHashMap<LoopId, PathChains>) -> Option<ChosenPaths> {
        if chosen.is_empty() {
            return None;
        }
        let mut function = self.loops.into_function();
        let detached = |&id: &LoopId| {
            let mut gate = self.gates.remove(&id)?;
            gate.detach(&mut function);
            let chains = chosen.remove(&id).unwrap_or_else(|| gate.paths.iter().map(|_| None).collect());
            Some((id, gate, chains))
        };
        let gates = order.iter().filter_map(detached).collect();
        Some(ChosenPaths { function, gates })
    }
}

impl PlannedPaths<'_> {
    /// That of the path which does best.
    pub fn score(&self) -> f64 {
        self.0.iter().flatten().filter_map(|path| path.score).fold(f64::INFINITY, f64::min)
    }

    /// The decision and the blockers of the path that is tried first, and the chains of all.
    pub fn build(self, trace: &mut Trace<'_, '_>) -> Option<(Decision, Vec<Blocker>, PathChains)> {
        let plans: Vec<Option<LoopPlans<'_>>> = self.0.into_iter().map(|path| path.map(LoopPlans::new)).collect();
        let blockers = plans.iter().flatten().next()?.reported_blockers();
        let built = plans.iter().map(|plans| plans.as_ref()?.build_chosen(trace));
        let (decisions, chains): (Vec<Option<Decision>>, PathChains) = built.map(Option::unzip).unzip();
        let first = decisions.into_iter().flatten().next()?;
        Some((Decision { reshaping: Some(Reshaping::FastPath), ..first }, blockers, chains))
    }
}
