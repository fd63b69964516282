//! Takes the loops of a function in turn. All are planned before any is lowered, so analyses never go stale.

mod clean_up;
mod function;
mod plans;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::LoopId;

use super::NAME;
use super::search::{Search, Setting, Within};
use super::skeleton::Chain;
use super::stages::Trace;
use crate::pipeline::{Context, Outcome, PassError};
use crate::remark::{Blocker, Decision, Reason, Remark};
pub use function::FunctionLoops;
pub use plans::LoopPlans;

pub(crate) fn run(function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
    let loops = FunctionLoops::new(function);
    let within = (context.straight_line_follows && crate::straight::applies_to(function)).then(Within::default);
    let search = Search { analyses: loops.analyses(), target: context.target, options: context.options, within };
    let mut remarks: Vec<Remark> = Vec::new();
    let mut chains: Vec<Chain> = Vec::new();
    // For each loop that is vectorized, whether it keeps a scalar remainder.
    let mut resumes: FxHashMap<LoopId, bool> = FxHashMap::default();
    // Only the first run over a function counts its loops.
    let mut counters = context.counters.as_deref_mut().filter(|counters| counters.is_empty());
    for id in loops.ids() {
        let hints = loops.hints(id);
        let observer = context.observer.as_deref_mut().filter(|observer| observer.watches_loops());
        let mut trace = Trace::new(context.options.verify_each, observer, hints.location);
        trace.probes = counters.as_deref_mut().map(|counters| &mut counters.probes);
        let may_vectorize = context.budget != Some(0);
        let remainders = loops.around(id).filter_map(|outer| resumes.get(&outer).copied()).collect_vec();
        let (built, blockers) = if remainders.contains(&false) {
            // No scalar copy of this loop is left.
            left_to_outer()
        } else {
            let setting = if remainders.is_empty() { Setting::Free } else { Setting::Remainder };
            vectorize(&search, id, setting, may_vectorize, &mut trace)
        };
        if let Some(cause) = trace.finish() {
            return Err(PassError::new(NAME, cause));
        }
        let (decision, chain) = built.unzip();
        if let Some(chain) = chain {
            context.budget = context.budget.map(|budget| budget - 1);
            resumes.insert(id, chain.resumes);
            chains.push(chain);
        }
        let demanded = hints.vectorize == Some(true) && !hints.is_vectorized && hints.width != Some(1);
        let blockers = blockers.into_iter().unique().collect();
        let header = search.analyses.loops[id].header;
        counters.iter_mut().for_each(|counters| counters.add_loop(header));
        remarks.push(Remark { pass: NAME, location: hints.location, header, decision, blockers, demanded });
    }
    drop(search);
    context.has_planned_loops = !chains.is_empty();
    // A function in which nothing is vectorized stays exactly as it was.
    let target = context.target.filter(|_| !chains.is_empty());
    if let Some(counters) = counters.filter(|_| !remarks.is_empty()) {
        *function = loops.install_with_probes(function, &chains, target, counters);
    } else if let Some(target) = target {
        *function = loops.install(&chains, target);
    }
    Ok(Outcome { changed: target.is_some(), remarks, ..Outcome::default() })
}

/// The vector code of one loop, if it gets any, and the blockers for its remark.
type Built = (Option<(Decision, Chain)>, Vec<Blocker>);

fn left_to_outer() -> Built {
    (None, vec![Blocker::new(Reason::InnerLoop, None)])
}

fn vectorize(
    search: &Search<'_, '_>,
    id: LoopId,
    setting: Setting,
    may_vectorize: bool,
    trace: &mut Trace<'_, '_>,
) -> Built {
    let best = search.plan(id, setting, may_vectorize, trace);
    let stays_scalar = !best.as_ref().is_ok_and(|best| best.score.is_some());
    if setting == Setting::Remainder && stays_scalar {
        return left_to_outer();
    }
    match best.map(LoopPlans::new) {
        Ok(plans) => (plans.build_chosen(trace), plans.blockers().to_vec()),
        Err(blockers) => (None, blockers),
    }
}
