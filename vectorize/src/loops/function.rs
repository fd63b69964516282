//! The loops of one function, from analysis to lowering.

use std::borrow::Cow;

use itertools::Itertools;
use vplan_ir::analysis::{Aliasing, Cfg, Escapes, LoopId, Loops, form_loops, lacks_form};
use vplan_ir::target::Target;
use vplan_ir::{Function, Goal, LoopHints};

use super::pages::{self, Split};
use super::trace::Trace;
use super::{Analyses, Chain, LoopPlans, install};
use crate::{Blocker, Options, PassError, Reason};

/// The steps of the loop vectorizer, for a host that wants to take them itself: [analyze](Self::analyze) each loop,
/// choose among its plans, and [lower](Self::lower) them all. The function that it was given never changes.
#[derive(Debug)]
pub struct FunctionLoops<'f> {
    function: Cow<'f, Function>,
    cfg: Cfg,
    loops: Loops,
    escapes: Escapes,
    splits: Vec<Split>,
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
        let splits = pages::split_all(&mut function, &cfg, &loops);
        if !splits.is_empty() {
            cfg = Cfg::new(&function);
            loops = Loops::new(&function, &cfg);
        }
        Self { function, cfg, loops, escapes: Escapes::default(), splits }
    }

    /// Each loop, in the order of the headers.
    pub fn ids(&self) -> Vec<LoopId> {
        // The copy of a loop that was split by pages stands for it.
        let is_split = |id: LoopId| self.splits.iter().any(|split| split.outer_header == self.loops[id].header);
        self.loops.ids().iter().copied().filter(|&id| !is_split(id)).collect()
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
        self.plan(id, Some(target), options, None, &mut Trace::new(false, None, None))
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
            (!self.loops[id].is_innermost, Reason::OuterLoop),
            (budget == Some(0), Reason::BisectLimit),
        ];
        let admitted = match reasons.into_iter().find(|&(applies, _)| applies) {
            Some((_, reason)) => Err(reason),
            None => target.ok_or(Reason::UnknownTarget),
        };
        let target = admitted.map_err(|reason| vec![Blocker::new(reason, None)])?;
        let aliasing = Aliasing::new(function, &self.escapes);
        let analyses = Analyses { function, cfg: &self.cfg, loops: &self.loops, aliasing };
        LoopPlans::new(analyses, id, hints, target, options, trace)
    }

    /// The function with each chain in front of its loop. The other loops stay scalar. It is an error if two chains are
    /// for one loop, or if the result does not verify.
    ///
    /// # Panics
    ///
    /// Perhaps, if a chain was made from another `FunctionLoops`.
    pub fn lower(self, chains: &[Chain], target: &Target) -> Result<Function, PassError> {
        if !chains.iter().map(|chain| chain.id).all_unique() {
            return Err(PassError::new(super::NAME, "a loop can have only one chain"));
        }
        let function = self.install(chains, target);
        vplan_ir::verify(&function).map_err(|error| PassError::new(super::NAME, error))?;
        Ok(function)
    }

    pub(crate) fn install(self, chains: &[Chain], target: &Target) -> Function {
        let (mut function, headers) = (self.function.into_owned(), chains.iter().map(|it| self.loops[it.id].header));
        self.splits.iter().for_each(|split| split.set_may_trap(&mut function, true));
        let mut vectorized = rustc_hash::FxHashSet::default();
        for (chain, header) in chains.iter().zip(headers) {
            vectorized.insert(header);
            install::install(&mut function, &self.cfg, &self.loops[chain.id], chain.plan(), target);
        }
        self.splits.iter().filter(|it| !vectorized.contains(&it.inner_header)).for_each(|it| it.undo(&mut function));
        function
    }
}
