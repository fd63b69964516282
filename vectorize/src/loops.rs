//! The loop vectorizer. All loops of a function are planned before any is lowered, so analyses never go stale.

mod access;
mod boundary;
mod chain;
mod checks;
mod dependence;
mod function;
mod import;
mod install;
mod instructions;
mod pages;
mod planner;
mod plans;
mod request;
mod route;
mod score;
mod source;
mod stages;
mod trace;

use itertools::Itertools;
use vplan_ir::Function;
use vplan_ir::analysis::{Aliasing, Cfg, Loops};

pub use function::FunctionLoops;
pub use plans::{Chain, JoinError, LoopPlans};
pub(crate) use route::Route;

use crate::{Context, Outcome, PassError, Remark};
use trace::Trace;

pub(crate) const NAME: &str = "loop-vectorize";

/// A function in loop form, with its analyses.
#[derive(Clone, Copy)]
struct Analyses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    aliasing: Aliasing<'a>,
}

pub(crate) fn run(function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
    let (loops, mut remarks, mut chains) = (FunctionLoops::new(function), Vec::new(), Vec::new());
    for id in loops.ids() {
        let hints = loops.hints(id);
        let mut trace = Trace::new(context.options.verify_each, context.observer.as_deref_mut(), hints.location);
        let (decision, blockers) = match loops.plan(id, context.target, context.options, context.budget, &mut trace) {
            Ok(mut plans) => {
                let built = plans.build_chosen(&mut trace);
                let decision = built.map(|(decision, chain)| {
                    context.budget = context.budget.map(|budget| budget - 1);
                    chains.push(chain);
                    decision
                });
                (decision, plans.blockers().to_vec())
            }
            Err(blockers) => (None, blockers),
        };
        trace.finish()?;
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
