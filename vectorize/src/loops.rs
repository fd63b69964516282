//! The loop vectorizer. All loops of a function are planned before any is lowered, so analyses never go stale.

mod access;
mod ahead;
mod boundary;
mod chain;
mod checks;
mod chosen;
mod cursor;
mod cuts;
mod dependence;
mod edges;
mod exits;
mod fit;
mod fork;
mod function;
mod guess;
mod import;
mod install;
mod instructions;
mod interchange;
mod lead;
mod nest;
mod planner;
mod plans;
mod request;
mod route;
mod score;
mod source;
mod span;
mod stages;
mod strategy;
mod trace;
mod trailing;
mod triangle;
mod versions;

use std::sync::OnceLock;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Aliasing, Cfg, LoopId, Loops};
use vplan_ir::{Function, InstKind};

pub use function::FunctionLoops;
pub use plans::{Chain, JoinError, LoopPlans};
pub(crate) use route::Route;

use crate::{Blocker, Context, Outcome, PassError, Reason, Remark};
use trace::Trace;

pub(crate) const NAME: &str = "loop-vectorize";
/// In the remainder of a nest, a loop has to score below this to be worth its code.
const REMAINDER_SCORE: f64 = 0.5;

/// A function in loop form, with its analyses.
#[derive(Clone, Copy)]
struct Analyses<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    aliasing: Aliasing<'a>,
    /// The function's instructions.
    size: usize,
    /// The open loops, which are found when they are first needed.
    open: &'a OnceLock<FxHashSet<LoopId>>,
}

impl Analyses<'_> {
    /// Whether a value of the loop is read outside it, other than by a phi on an edge that leaves it.
    fn is_open(self, id: LoopId) -> bool {
        let Self { function, loops, .. } = self;
        let find = || {
            let mut open: FxHashSet<LoopId> = FxHashSet::default();
            for (home, (_, inst)) in function.blocks().flat_map(|block| function.body(block).map(move |it| (block, it)))
            {
                for (index, &value) in inst.operands.iter().enumerate() {
                    let is_closing = inst.kind == InstKind::Phi && function.ty(value).element().is_element();
                    let reader = if is_closing { inst.blocks[index] } else { home };
                    let own = function.block_of(value).and_then(|block| loops.of_block(block));
                    let around = std::iter::successors(own, |&id| loops[id].parent);
                    open.extend(around.take_while(|&id| !loops.contains(id, reader)));
                }
            }
            open
        };
        self.open.get_or_init(find).contains(&id)
    }
}

pub(crate) fn run(function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
    let (loops, mut remarks, mut chains) = (FunctionLoops::new(function), Vec::new(), Vec::new());
    let mut resumes: FxHashMap<LoopId, bool> = FxHashMap::default();
    for id in loops.ids() {
        let hints = loops.hints(id);
        let observer = context.observer.as_deref_mut().filter(|observer| observer.watches_loops());
        let mut trace = Trace::new(context.options.verify_each, observer, hints.location);
        // A loop in a vectorized nest is left in its scalar remainder, if it has one.
        let around = loops.around(id).filter_map(|outer| resumes.get(&outer).copied()).min();
        let planned = match around {
            Some(false) => Err(Vec::new()),
            _ => loops.plan(id, context.target, context.options, context.budget, &mut trace),
        };
        let is_wanted = around.is_none() || context.options.force_vf.is_some();
        let planned = planned.and_then(|plans| match is_wanted || plans.score() < Some(REMAINDER_SCORE) {
            true => Ok(plans),
            false => Err(Vec::new()),
        });
        let (decision, mut blockers) = match planned {
            Ok(mut plans) => {
                let built = plans.build_chosen(&mut trace);
                let decision = built.map(|(decision, chain)| {
                    context.budget = context.budget.map(|budget| budget - 1);
                    resumes.insert(id, chain.resumes);
                    chains.push(chain);
                    decision
                });
                (decision, plans.blockers().to_vec())
            }
            Err(blockers) => (None, blockers),
        };
        if around.is_some() && decision.is_none() {
            blockers = vec![Blocker::new(Reason::InnerLoop, None)];
        }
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
