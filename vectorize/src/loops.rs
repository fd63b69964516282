//! The loop vectorizer. All loops of a function are planned before any is lowered, so analyses never go stale.

mod access;
mod boundary;
mod chain;
mod checks;
mod dependence;
mod import;
mod install;
mod instructions;
mod planner;
mod request;
mod route;
mod score;
mod source;
mod stages;
mod trace;

use std::borrow::Cow;

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Aliasing, Cfg, LoopId, Loops, form_loops, lacks_form};
use vplan_ir::target::Target;
use vplan_ir::{Function, Goal, LoopHints};

use crate::{Blocker, Context, Decision, Options, Outcome, PassError, Reason, Remark};
use source::Source;
use trace::Trace;

pub(crate) const NAME: &str = "loop-vectorize";

/// A function in loop form, with its analyses.
#[derive(Clone, Copy)]
struct Analyses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    aliasing: &'a Aliasing<'a>,
}

pub(crate) fn run(function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
    let mut cfg = Cfg::new(function);
    let mut loops = Loops::new(function, &cfg);
    // A function in which nothing is vectorized stays exactly as it was.
    let mut formed = Cow::Borrowed(&*function);
    if !loops.ids().is_empty() && lacks_form(function, &cfg, &loops) {
        form_loops(formed.to_mut(), &mut cfg, &mut loops);
    }
    let aliasing = Aliasing::new(&formed);
    let analyses = Analyses { function: &formed, cfg: &cfg, loops: &loops, aliasing: &aliasing };

    let (mut remarks, mut chains) = (Vec::new(), Vec::new());
    for &id in loops.ids() {
        let hints = hints_of(analyses, id);
        let mut trace = Trace::new(context.options.verify_each, context.observer.as_deref_mut(), hints.location);
        let mut blockers: Vec<Blocker> = Vec::new();
        let planned = match admit(analyses, id, &hints, context.target, context.budget) {
            Ok(target) => plan_loop(analyses, id, &hints, target, context.options, &mut trace, &mut blockers),
            Err(reason) => {
                blockers.push(Blocker::new(reason, None));
                None
            }
        };
        trace.finish()?;
        let decision = planned.map(|(decision, chain)| {
            context.budget = context.budget.map(|budget| budget - 1);
            chains.push((id, chain));
            decision
        });
        let demanded = hints.vectorize == Some(true) && !hints.is_vectorized && hints.width != Some(1);
        let blockers = blockers.into_iter().unique().collect();
        remarks.push(Remark { pass: NAME, location: hints.location, decision, blockers, demanded });
    }

    let changed = !chains.is_empty();
    if let Some(target) = context.target.filter(|_| changed) {
        if let Cow::Owned(formed) = formed {
            *function = formed;
        }
        chains.iter().for_each(|(id, chain)| install::install(function, &cfg, &loops[*id], chain, target));
    }
    Ok(Outcome { changed, remarks, ..Outcome::default() })
}

fn hints_of(analyses: Analyses<'_>, id: LoopId) -> LoopHints {
    let (function, the_loop) = (analyses.function, &analyses.loops[id]);
    let branches = the_loop.latches.iter().filter_map(|&latch| function.terminator(latch));
    let mut hints = branches.filter_map(|(branch, _)| function.loop_hints(branch)).next().cloned().unwrap_or_default();
    let first_located = || function.body(the_loop.header).find_map(|(_, inst)| inst.location);
    hints.location = hints.location.or_else(first_located);
    hints
}

/// The target, unless the loop is to be left alone whatever it holds.
fn admit<'t>(
    analyses: Analyses<'_>,
    id: LoopId,
    hints: &LoopHints,
    target: Option<&'t Target>,
    budget: Option<u64>,
) -> Result<&'t Target, Reason> {
    let attrs = &analyses.function.attrs;
    let reasons = [
        (hints.is_vectorized, Reason::AlreadyVectorized),
        (attrs.goal == Goal::Unoptimized, Reason::Unoptimized),
        (hints.vectorize == Some(false) || (hints.width == Some(1) && hints.interleave <= Some(1)), Reason::Disabled),
        (attrs.no_implicit_float || target.is_some_and(|target| target.vector_bits == 0), Reason::NoVectorRegisters),
        (target.is_none(), Reason::UnknownTarget),
        (!analyses.loops[id].is_innermost, Reason::OuterLoop),
        (budget == Some(0), Reason::BisectLimit),
    ];
    reasons
        .into_iter()
        .find(|&(applies, _)| applies)
        .map_or(target.ok_or(Reason::UnknownTarget), |(_, reason)| Err(reason))
}

/// The chain of stages for one loop. Each step adds what blocks it, and the next goes on if it can, so that a refusal
/// lists every blocker.
fn plan_loop(
    analyses: Analyses<'_>,
    id: LoopId,
    hints: &LoopHints,
    target: &Target,
    options: &Options,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<(Decision, Plan)> {
    let mut source = Source::new(analyses, id, hints, blockers)
        .filter(|_| blockers.is_empty() || !options.brief_refusals || hints.vectorize == Some(true))?;
    let (mut scalar, boundary) = import::import(&mut source);

    let (template, order) = stages::template(&mut source, &scalar, trace, blockers)?;
    let stages = stages::Stages::new(template, target, &analyses.function.attrs);
    let request = request::Request::new(options, hints, analyses.function.attrs.goal, blockers);
    let (decision, route) = planner::choose(&mut source, &mut scalar, &stages, &order, request, trace, blockers)?;
    let chain = chain::build(&mut source, &boundary, &stages, &order, &route, trace);
    Some((decision, chain))
}
