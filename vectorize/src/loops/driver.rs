//! Takes the loops of a function in turn. All are planned before any is lowered, so analyses never go stale.

mod clean_up;
mod function;
mod plans;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::LoopId;

use super::NAME;
use super::search::Search;
use super::skeleton::Chain;
use super::stages::Trace;
use super::tuning::TUNING;
use crate::pipeline::{Context, Outcome, PassError};
use crate::remark::{Blocker, Decision, Reason, Remark};
pub use function::FunctionLoops;
pub use plans::LoopPlans;

/// Where a loop is, after the choices for the loops around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Setting {
    /// In no loop that is vectorized.
    Free,
    /// In the scalar remainder of one.
    Remainder,
    /// In one that has no scalar remainder.
    Gone,
}

pub(crate) fn run(function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
    let loops = FunctionLoops::new(function);
    let search = Search { analyses: loops.analyses(), target: context.target, options: context.options };
    let mut remarks: Vec<Remark> = Vec::new();
    let mut chains: Vec<Chain> = Vec::new();
    // For each loop that is vectorized, the setting of those inside it.
    let mut inside: FxHashMap<LoopId, Setting> = FxHashMap::default();
    for id in loops.ids() {
        let hints = loops.hints(id);
        let observer = context.observer.as_deref_mut().filter(|observer| observer.watches_loops());
        let mut trace = Trace::new(context.options.verify_each, observer, hints.location);
        let setting = loops.around(id).filter_map(|outer| inside.get(&outer).copied()).max().unwrap_or(Setting::Free);
        let (built, blockers) = vectorize(&search, id, setting, context.budget != Some(0), &mut trace);
        if let Some(cause) = trace.finish() {
            return Err(PassError::new(NAME, cause));
        }
        let (decision, chain) = built.unzip();
        if let Some(chain) = chain {
            context.budget = context.budget.map(|budget| budget - 1);
            inside.insert(id, if chain.resumes { Setting::Remainder } else { Setting::Gone });
            chains.push(chain);
        }
        let demanded = hints.vectorize == Some(true) && !hints.is_vectorized && hints.width != Some(1);
        let blockers = blockers.into_iter().unique().collect();
        remarks.push(Remark { pass: NAME, location: hints.location, decision, blockers, demanded });
    }
    // A function in which nothing is vectorized stays exactly as it was.
    let target = context.target.filter(|_| !chains.is_empty());
    if let Some(target) = target {
        *function = loops.install(&chains, target);
    }
    Ok(Outcome { changed: target.is_some(), remarks, ..Outcome::default() })
}

/// The vector code of one loop, if it gets any, and the blockers for its remark.
fn vectorize(
    search: &Search<'_, '_>,
    id: LoopId,
    setting: Setting,
    may_vectorize: bool,
    trace: &mut Trace<'_, '_>,
) -> (Option<(Decision, Chain)>, Vec<Blocker>) {
    let left_to_outer = || (None, vec![Blocker::new(Reason::InnerLoop, None)]);
    if setting == Setting::Gone {
        return left_to_outer();
    }
    let best = search.plan(id, may_vectorize, trace);
    if setting == Setting::Remainder {
        let score = best.as_ref().ok().and_then(|best| best.score);
        let is_forced = search.options.force_vf.is_some();
        if !score.is_some_and(|score| is_forced || score < TUNING.remainder_score) {
            return left_to_outer();
        }
    }
    match best.map(LoopPlans::new) {
        Ok(plans) => (plans.build_chosen(trace), plans.blockers().to_vec()),
        Err(blockers) => (None, blockers),
    }
}
