//! Takes the loops of a function in turn. All are planned before any is lowered, so analyses never go stale.

mod clean_up;
mod fast_paths;
mod function;
mod nests;
mod plans;
mod scheduled_nest;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::LoopId;

use super::NAME;
use super::search::{Search, Setting, Within};
use super::skeleton::Chain;
use super::stages::Trace;
use crate::options::Options;
use crate::pipeline::{Context, Outcome, PassError};
use crate::remark::{Blocker, Decision, Reason, Remark};
use fast_paths::{AnalyzedPaths, PathChains, PlannedPaths};
pub use function::FunctionLoops;
use nests::Scheduled;
pub use plans::LoopPlans;

/// `options` stand in for those of the context.
pub(crate) fn run(function: &mut Function, context: &mut Context<'_>, options: &Options) -> Result<Outcome, PassError> {
    let loops = FunctionLoops::new(function);
    let (loops, scheduled) = match context.target {
        Some(target) => Scheduled::find(loops, target, options, context.budget.unwrap_or(u64::MAX))?,
        None => (loops, Scheduled::default()),
    };
    let within = (context.straight_line_follows && crate::straight::applies_to(function)).then(Within::default);
    let search = Search { analyses: loops.analyses(), target: context.target, options, within };
    let fast_paths = context.target.and_then(|_| AnalyzedPaths::of(&loops));
    let mut chosen_paths: FxHashMap<LoopId, PathChains> = FxHashMap::default();
    let mut remarks: Vec<Remark> = Vec::new();
    let mut chains: Vec<Chain> = Vec::new();
    // For each loop with a chain of its own, whether it keeps a scalar remainder. Behind fast paths alone, the scalar loop
    // may take whole runs.
    let mut resumes: FxHashMap<LoopId, bool> = FxHashMap::default();
    // Only the first run over a function counts its loops.
    let mut counters = context.counters.as_deref_mut().filter(|counters| counters.is_empty());
    let ids = loops.ids();
    for &id in &ids {
        let header = search.analyses.loops[id].header;
        if scheduled.has_added(header) {
            continue;
        }
        let hints = loops.hints(id);
        let observer = context.observer.as_deref_mut().filter(|observer| observer.watches_loops());
        let mut trace = Trace::new(options.verify_each, observer, hints.location);
        trace.probes = counters.as_deref_mut().map(|counters| &mut counters.probes);
        let may_vectorize = context.budget != Some(0);
        let remainders = loops.around(id).filter_map(|outer| resumes.get(&outer).copied()).collect_vec();
        let as_it_stands = |trace: &mut Trace<'_, '_>| {
            if remainders.contains(&false) {
                // No scalar copy of this loop is left.
                return left_to_outer();
            }
            let setting = if remainders.is_empty() { Setting::Free } else { Setting::Remainder };
            vectorize(&search, fast_paths.as_ref(), id, setting, may_vectorize, trace)
        };
        let of_schedule = scheduled.of(header).map(|nest| nest.vectorize(&search, &mut trace));
        let (built, mut blockers) =
            if of_schedule.is_some() { trace.unobserved(as_it_stands) } else { as_it_stands(&mut trace) };
        let rejected_loop = trace.rejected_loop.take().filter(|_| of_schedule.is_none());
        trace.finish()?;
        let (mut decision, code) = built.unzip();
        if let Some((of_schedule, more)) = of_schedule {
            decision = Some(of_schedule);
            blockers.clear();
            chains.extend(more);
        }
        context.budget = context.budget.map(|budget| budget.saturating_sub(decision.is_some().into()));
        if let Some(Code { paths, own }) = code {
            chosen_paths.extend(paths.map(|paths| (id, paths)));
            resumes.extend(own.as_ref().map(|chain| (id, chain.resumes)));
            chains.extend(own);
        }
        let demanded = hints.vectorize == Some(true) && !hints.is_vectorized && hints.width != Some(1);
        let blockers = blockers.into_iter().unique().collect();
        counters.iter_mut().for_each(|counters| counters.add_loop(header));
        remarks.push(Remark {
            pass: NAME,
            location: hints.location,
            header,
            decision,
            blockers,
            demanded,
            rejected_loop,
        });
    }
    drop(search);
    let fast_paths = fast_paths.and_then(|paths| paths.into_chosen(&ids, chosen_paths));
    let changed = !chains.is_empty() || fast_paths.is_some() || !scheduled.is_empty();
    context.has_planned_loops = changed;
    context.scheduled_blocks.extend(scheduled.blocks());
    // A function in which nothing is vectorized stays exactly as it was.
    let counters = counters.filter(|_| !remarks.is_empty());
    if changed || counters.is_some() {
        let original = (!changed).then_some(&*function);
        *function = loops.install_all(original, &chains, fast_paths, context.target.filter(|_| changed), counters);
        Scheduled::finish(function);
    }
    Ok(Outcome { changed, remarks, ..Outcome::default() })
}

/// The vector code of one loop.
struct Code {
    paths: Option<PathChains>,
    /// For the loop as it stands. With fast paths, it takes the runs that those refuse.
    own: Option<Chain>,
}

/// The vector code of one loop, if it gets any, and the blockers for its remark.
type Built = (Option<(Decision, Code)>, Vec<Blocker>);

fn left_to_outer() -> Built {
    (None, vec![Blocker::new(Reason::InnerLoop, None)])
}

fn vectorize<'a>(
    search: &Search<'a, '_>,
    fast_paths: Option<&'a AnalyzedPaths>,
    id: LoopId,
    setting: Setting,
    may_vectorize: bool,
    trace: &mut Trace<'_, '_>,
) -> Built {
    let mut path_blockers: Vec<Blocker> = Vec::new();
    if let Some(fast_paths) = fast_paths.filter(|_| may_vectorize) {
        match trace.unobserved(|trace| fast_paths.plan(id, search, setting, trace)) {
            Ok(planned) => {
                if let Some(built) = by_fast_paths(search, fast_paths, planned, id, setting, trace) {
                    return built;
                }
            }
            Err(blockers) => path_blockers = blockers,
        }
    }
    let best = search.plan(id, setting, may_vectorize, trace);
    let stays_scalar = !best.as_ref().is_ok_and(|best| best.score.is_some());
    if setting == Setting::Remainder && stays_scalar {
        return left_to_outer();
    }
    match best.map(LoopPlans::new) {
        Ok(plans) => {
            let built =
                plans.build_chosen(trace).map(|(decision, chain)| (decision, Code { paths: None, own: Some(chain) }));
            if built.is_none() {
                trace.rejected_loop = plans.fastest_loop();
            }
            (built, plans.reported_blockers())
        }
        // What blocks the usual case too is what the user would meet next.
        Err(blockers) if search.analyses.loops[id].is_innermost => (None, [blockers, path_blockers].concat()),
        Err(blockers) => (None, blockers),
    }
}

/// `None` if the loop as it stands does better. A nest that keeps a chain of its own behind them has that one's decision.
fn by_fast_paths<'a>(
    search: &Search<'a, '_>,
    fast_paths: &'a AnalyzedPaths,
    mut planned: PlannedPaths<'a>,
    id: LoopId,
    setting: Setting,
    trace: &mut Trace<'_, '_>,
) -> Option<Built> {
    let own = trace.unobserved(|trace| search.plan(id, setting, true, trace)).ok();
    // A nest is scored for long inner loops, and its fast paths for short ones. So each takes its own runs.
    let is_for_other_runs = fast_paths.is_for_short_loops(id);
    if !is_for_other_runs && own.as_ref().and_then(|own| own.score).is_some_and(|own| own <= planned.score()) {
        return None;
    }
    if trace.is_observed() {
        planned = fast_paths.plan(id, search, setting, trace).ok()?;
    }
    let (of_paths, blockers, paths) = planned.build(trace)?;
    let own = own.filter(|_| is_for_other_runs).map(LoopPlans::new);
    let built = own.as_ref().and_then(|own| trace.unobserved(|trace| own.build_chosen(trace)));
    let Some((own, (of_nest, mut chain))) = own.zip(built) else {
        return Some((Some((of_paths, Code { paths: Some(paths), own: None })), blockers));
    };
    // The fast paths leave to the scalar loop.
    chain.resumes = true;
    Some((Some((of_nest, Code { paths: Some(paths), own: Some(chain) })), own.reported_blockers()))
}
