//! The loops of one function, from analysis to lowering.

use std::borrow::Cow;
use std::sync::OnceLock;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Aliasing, Cfg, Escapes, LoopId, Loops, form_loops, lacks_form};
use vplan_ir::target::Target;
use vplan_ir::{Function, Goal, LoopHints};

use super::strategy::Strategy;
use super::trace::Trace;
use super::{Analyses, Chain, LoopPlans, install, nest};
use crate::{Blocker, Options, PassError, Reason};

/// A nest has to score this much of what its inner loops do, since it takes more code and longer runs.
const OUTER_MARGIN: f64 = 0.85;

/// The steps of the loop vectorizer, for a host that wants to take them itself: [analyze](Self::analyze) each loop,
/// choose among its plans, and [lower](Self::lower) them all. The function that it was given never changes.
#[derive(Debug)]
pub struct FunctionLoops<'f> {
    function: Cow<'f, Function>,
    cfg: Cfg,
    loops: Loops,
    escapes: Escapes,
    size: usize,
    open: OnceLock<FxHashSet<LoopId>>,
}

impl<'f> FunctionLoops<'f> {
    /// Finds the loops of a function that [verifies](vplan_ir::verify).
    pub fn new(function: &'f Function) -> Self {
        let (mut cfg, mut function) = (Cfg::new(function), Cow::Borrowed(function));
        if let Some(reducible) = crate::structure::split_entries(&function, &cfg) {
            (cfg, function) = (Cfg::new(&reducible), Cow::Owned(reducible));
        }
        let mut loops = Loops::new(&function, &cfg);
        if !loops.ids().is_empty() && lacks_form(&function, &cfg, &loops) {
            form_loops(function.to_mut(), &mut cfg, &mut loops);
        }
        let size = function.blocks().map(|block| function.insts(block).len()).sum();
        Self { function, cfg, loops, size, escapes: Escapes::default(), open: OnceLock::new() }
    }

    /// Each loop, in the order of the headers, except that a loop comes before those inside it.
    pub fn ids(&self) -> Vec<LoopId> {
        let with_outer = |&id: &LoopId| [id].into_iter().chain(self.around(id)).collect_vec().into_iter().rev();
        self.loops.ids().iter().flat_map(with_outer).unique().collect()
    }

    /// The loops around one that could be vectorized with it inside, from the nearest on.
    pub(super) fn around(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loops[id].parent, |&id| self.loops[id].parent).take(nest::MAX_DEPTH)
    }

    /// What the host has said about a loop, and where it is.
    pub fn hints(&self, id: LoopId) -> LoopHints {
        let (function, the_loop) = (&*self.function, &self.loops[id]);
        let branches = the_loop.latches.iter().filter_map(|&latch| function.terminator(latch));
        let mut hints = branches.filter_map(|(it, _)| function.loop_hints(it)).next().cloned().unwrap_or_default();
        let first_located = || function.body(the_loop.header).find_map(|(_, inst)| inst.location);
        hints.location = hints.location.or_else(first_located);
        hints
    }

    /// The ways to run a loop, or everything that keeps it scalar whatever the cost.
    pub fn analyze<'a>(
        &'a self,
        id: LoopId,
        target: &'a Target,
        options: &Options,
    ) -> Result<LoopPlans<'a>, Vec<Blocker>> {
        let mut trace = Trace::new(false, None, None);
        trace.lists_all = true;
        let mut plans = self.plan(id, Some(target), options, None, &mut trace)?;
        plans.set_origin();
        Ok(plans)
    }

    pub(super) fn plan<'a>(
        &'a self,
        id: LoopId,
        target: Option<&'a Target>,
        options: &Options,
        budget: Option<u64>,
        trace: &mut Trace<'_, '_>,
    ) -> Result<LoopPlans<'a>, Vec<Blocker>> {
        let (function, hints) = (&*self.function, self.hints(id));
        let is_off = hints.vectorize == Some(false) || (hints.width == Some(1) && hints.interleave <= Some(1));
        let lacks_registers = function.attrs.no_implicit_float || target.is_some_and(|it| it.vector_bits == 0);
        let reasons = [
            (hints.is_vectorized, Reason::AlreadyVectorized),
            (function.attrs.goal == Goal::Unoptimized, Reason::Unoptimized),
            (is_off, Reason::Disabled),
            (lacks_registers, Reason::NoVectorRegisters),
            (target.is_none(), Reason::UnknownTarget),
            (budget == Some(0), Reason::BisectLimit),
        ];
        let admitted = match reasons.into_iter().find(|&(applies, _)| applies) {
            Some((_, reason)) => Err(reason),
            None => target.ok_or(Reason::UnknownTarget),
        };
        let target = admitted.map_err(|reason| vec![Blocker::new(reason, None)])?;
        let aliasing = Aliasing::new(function, &self.escapes);
        let analyses =
            Analyses { function, cfg: &self.cfg, loops: &self.loops, aliasing, size: self.size, open: &self.open };
        let is_demanded = hints.vectorize == Some(true);
        let planned = Strategy { analyses, id, hints, target, options }.plan(trace);
        if self.loops[id].is_innermost {
            return planned;
        }
        let refusal = |others: Vec<Blocker>| [vec![Blocker::new(Reason::OuterLoop, None)], others].concat();
        let plans = planned.map_err(refusal)?;
        let score = plans.score().ok_or_else(|| refusal(plans.blockers().to_vec()))?;
        let inner =
            plans.inner_loops().into_iter().filter(|&inner| self.loops[inner].parent == Some(id)).map(|inner| {
                let plans = trace.unobserved(|trace| self.plan(inner, Some(target), options, None, trace));
                plans.ok().and_then(|plans| plans.score()).unwrap_or(f64::INFINITY)
            });
        let inner = inner.collect_vec();
        let rival = inner.iter().map(|score| score.min(1.0)).sum::<f64>() / inner.len() as f64;
        match is_demanded || inner.iter().all(|score| score.is_infinite()) || score < OUTER_MARGIN * rival {
            true => Ok(plans),
            false => Err(vec![Blocker::new(Reason::OuterLoop, None).with_detail("they gain as much by themselves")]),
        }
    }

    /// The function with each chain in front of its loop. The other loops stay scalar. It is an error if two chains are
    /// for one loop, or for a nest that leaves no scalar loop and for a loop inside it, or if the result does not verify.
    ///
    /// # Panics
    ///
    /// Perhaps, if a chain was made from another `FunctionLoops`.
    pub fn lower(self, chains: &[Chain], target: &Target) -> Result<Function, PassError> {
        let is_gone =
            |chain: &Chain| self.around(chain.id).any(|id| chains.iter().any(|it| it.id == id && !it.resumes));
        if !chains.iter().map(|chain| chain.id).all_unique() || chains.iter().any(is_gone) {
            return Err(PassError::new(super::NAME, "a loop can have only one chain"));
        }
        let function = self.install(chains, target);
        vplan_ir::verify(&function).map_err(|error| PassError::new(super::NAME, error))?;
        Ok(function)
    }

    pub(crate) fn install(self, chains: &[Chain], target: &Target) -> Function {
        let mut function = self.function.into_owned();
        chains.iter().for_each(|chain| install::install(&mut function, &self.loops[chain.id], chain, target));
        function
    }
}
