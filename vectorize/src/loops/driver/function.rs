//! The loops of one function, from analysis to lowering.

use std::borrow::Cow;
use std::sync::OnceLock;

use itertools::Itertools;
use vplan_ir::analysis::{Aliasing, Cfg, Escapes, LoopId, Loops, form_loops, lacks_form};
use vplan_ir::target::Target;
use vplan_ir::{Function, LoopHints};

use super::clean_up::clean_up;
use super::fast_paths::ChosenPaths;
use super::plans::LoopPlans;
use crate::counting::Counters;
use crate::loops::NAME;
use crate::loops::scalar::{Analyses, MAX_NEST_DEPTH, OpenReaders};
use crate::loops::search::{Search, Setting};
use crate::loops::skeleton::{Chain, install, install_fast_paths};
use crate::loops::stages::Trace;
use crate::options::Options;
use crate::pipeline::PassError;
use crate::profile::BlockCounts;
use crate::remark::{Blocker, Reason};

/// The steps of the loop vectorizer, for a host that wants to take them itself: [analyze](Self::analyze) each loop,
/// choose among its plans, and [lower](Self::lower) them all. The function that it was given never changes.
#[derive(Debug)]
pub struct FunctionLoops<'f> {
    function: Cow<'f, Function>,
    cfg: Cfg,
    loops: Loops,
    escapes: Escapes,
    size: usize,
    open: OnceLock<OpenReaders>,
    counts: Option<BlockCounts>,
}

impl<'f> FunctionLoops<'f> {
    /// Finds the loops of a function that [verifies](vplan_ir::verify).
    pub fn new(function: &'f Function) -> Self {
        Self::of(Cow::Borrowed(function))
    }

    pub(super) fn owning(function: Function) -> Self {
        Self::of(Cow::Owned(function))
    }

    fn of(mut function: Cow<'f, Function>) -> Self {
        let mut cfg = Cfg::new(&function);
        if let Some(reducible) = crate::structure::split_entries(&function, &cfg) {
            cfg = Cfg::new(&reducible);
            function = Cow::Owned(reducible);
        }
        let mut loops = Loops::new(&function, &cfg);
        if !loops.ids().is_empty() {
            clean_up(&mut function, &cfg, &loops);
            if lacks_form(&function, &cfg, &loops) {
                form_loops(function.to_mut(), &mut cfg, &mut loops);
            }
        }
        let size = function.blocks().map(|block| function.insts(block).len()).sum();
        let counts = BlockCounts::new(&function, &cfg, &loops);
        Self { function, cfg, loops, size, counts, escapes: Escapes::default(), open: OnceLock::new() }
    }

    /// Each loop, in the order of the headers, except that a loop comes before those inside it.
    pub fn ids(&self) -> Vec<LoopId> {
        let with_outer = |&id: &LoopId| [id].into_iter().chain(self.around(id)).collect_vec().into_iter().rev();
        self.loops.ids().iter().flat_map(with_outer).unique().collect()
    }

    /// The loops around one that could be vectorized with it inside, from the nearest on.
    pub(super) fn around(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loops[id].parent, |&id| self.loops[id].parent).take(MAX_NEST_DEPTH)
    }

    /// What the host has said about a loop, and where it is.
    pub fn hints(&self, id: LoopId) -> LoopHints {
        self.analyses().hints(id)
    }

    pub(super) fn analyses(&self) -> Analyses<'_> {
        let function = &*self.function;
        let aliasing = Aliasing::new(function, &self.escapes);
        Analyses {
            function,
            cfg: &self.cfg,
            loops: &self.loops,
            aliasing,
            size: self.size,
            open: &self.open,
            counts: self.counts.as_ref(),
            premises: None,
        }
    }

    /// The ways to run a loop, or everything that keeps it scalar whatever the cost. A plan pass that leaves an invalid plan
    /// is such a blocker, whose detail names it.
    pub fn analyze<'a>(
        &'a self,
        id: LoopId,
        target: &'a Target,
        options: &Options,
    ) -> Result<LoopPlans<'a>, Vec<Blocker>> {
        let mut trace = Trace::silent();
        trace.lists_all = true;
        let search = Search { analyses: self.analyses(), target: Some(target), options, within: None };
        let best = search.plan(id, Setting::Free, true, &mut trace);
        if let Err(fault) = trace.finish() {
            return Err(vec![Blocker::new(Reason::UnsupportedInstruction, None).with_detail(fault.to_string())]);
        }
        Ok(LoopPlans::new(best?).with_origin())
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
            return Err(PassError::new(NAME, "a loop can have only one chain"));
        }
        let function = self.install(chains, target);
        vplan_ir::verify(&function).map_err(|error| PassError::new(NAME, error))?;
        Ok(function)
    }

    /// Another function with the same loops, and more. Shares of its size stay as they were.
    pub(super) fn with_function(&self, function: Function) -> FunctionLoops<'static> {
        let cfg = Cfg::new(&function);
        let loops = Loops::new(&function, &cfg);
        let escapes = Escapes::default();
        FunctionLoops {
            function: Cow::Owned(function),
            cfg,
            loops,
            size: self.size,
            counts: None,
            escapes,
            open: OnceLock::new(),
        }
    }

    pub(super) fn into_function(self) -> Function {
        self.function.into_owned()
    }

    /// Installs what has been chosen, and probes if there are `counters`. With nothing chosen, later passes get the
    /// `original` as they would if nothing were counted.
    pub(super) fn install_all(
        self,
        original: Option<&Function>,
        chains: &[Chain],
        fast_paths: Option<ChosenPaths>,
        target: Option<&Target>,
        counters: Option<&mut Counters>,
    ) -> Function {
        let Self { function, loops, .. } = self;
        let (mut function, gates) = match fast_paths {
            Some(ChosenPaths { function, gates }) => (function, gates),
            None if let Some(original) = original.filter(|it| counters.as_ref().is_some_and(|all| all.fits(it))) => {
                (original.clone(), Vec::new())
            }
            None => (function.into_owned(), Vec::new()),
        };
        let is_counted = counters.map(|counters| counters.plant(&mut function)).is_some();
        let Some(target) = target else { return function };
        let has_paths = |chain: &&Chain| gates.iter().any(|(id, ..)| *id == chain.id);
        let (behind_paths, alone): (Vec<&Chain>, Vec<&Chain>) = chains.iter().partition(has_paths);
        // Fast paths go first, since the chain of an inner loop may remove its blocks.
        for (id, gate, paths) in &gates {
            let mut the_loop = loops[*id].clone();
            the_loop.preheader = install_fast_paths(&mut function, &loops[*id], gate, paths, target);
            let own = behind_paths.iter().find(|chain| chain.id == *id);
            own.into_iter().for_each(|chain| install(&mut function, &the_loop, chain, target));
        }
        alone.into_iter().for_each(|chain| install(&mut function, &loops[chain.id], chain, target));
        if is_counted {
            Counters::soften(&mut function);
        }
        function
    }

    fn install(self, chains: &[Chain], target: &Target) -> Function {
        let mut function = self.function.into_owned();
        chains.iter().for_each(|chain| install(&mut function, &self.loops[chain.id], chain, target));
        function
    }
}
