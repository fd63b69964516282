//! Gives nests their schedules, before any loop is planned. Each is a second copy of its nest, behind checks.
//!
//! The loops of the source stay, for the runs that are small or that fail a check, and are vectorized by themselves.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;
use vplan_ir::{Block, Function, Goal};
use vplan_nests::{EarlyLoads, Knowledge, Slots, Source};

use super::function::FunctionLoops;
use super::plans::LoopPlans;
use super::scheduled_nest::ScheduledNest;
use crate::loops::scalar::Analyses;
use crate::loops::search::{Request, Search, Setting};
use crate::loops::stages::Trace;
use crate::loops::tuning::TUNING;
use crate::options::Options;
use crate::pipeline::PassError;

/// A larger nest is no kernel.
const MAX_BLOCKS: usize = 96;
const MAX_INSTRUCTIONS: usize = 1024;

/// The schedules of one function.
#[derive(Default)]
pub struct Scheduled {
    /// By the header of the outermost loop of the source.
    nests: FxHashMap<Block, ScheduledNest>,
    /// The blocks that they have added.
    added: FxHashSet<Block>,
}

struct Finder<'a, 'f> {
    source: &'a FunctionLoops<'f>,
    target: &'a Target,
    options: &'a Options,
    /// With the schedules so far, once there is one.
    function: Option<Function>,
    slots: Slots,
    found: Scheduled,
    /// The first that a plan pass has made in a trial.
    fault: OnceCell<PassError>,
}

impl Scheduled {
    /// The loops of the function with its schedules in it. Only the first `most` loops are looked at.
    pub fn find<'f>(
        source: FunctionLoops<'f>,
        target: &Target,
        options: &Options,
        most: u64,
    ) -> Result<(FunctionLoops<'f>, Self), PassError> {
        let Analyses { function, loops, .. } = source.analyses();
        let attrs = &function.attrs;
        let is_allowed = attrs.may_grow() && !attrs.no_implicit_float && !attrs.strict_float && !attrs.sanitized;
        if !is_allowed || target.vector_bits == 0 || loops.ids().iter().all(|&id| loops[id].is_innermost) {
            return Ok((source, Self::default()));
        }
        let mut finder = Finder {
            source: &source,
            target,
            options,
            function: None,
            slots: Slots::default(),
            found: Self::default(),
            fault: OnceCell::new(),
        };
        let mut roots: Vec<LoopId> = Vec::new();
        for (id, _) in source.ids().into_iter().zip(0..most) {
            if !loops[id].is_innermost && !roots.iter().any(|&root| loops.encloses(root, id)) {
                roots.extend(finder.schedule(id).map(|()| id));
            }
        }
        let Finder { function, found, fault, .. } = finder;
        if let Some(fault) = fault.into_inner() {
            return Err(fault);
        }
        Ok((function.map_or(source, FunctionLoops::owning), found))
    }

    pub fn is_empty(&self) -> bool {
        self.nests.is_empty()
    }

    pub fn has_added(&self, header: Block) -> bool {
        self.added.contains(&header)
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.added.iter().copied()
    }

    pub fn of(&self, header: Block) -> Option<&ScheduledNest> {
        self.nests.get(&header)
    }

    /// Takes back the promises that were only for the loop vectorizer, and keeps any other vectorizer off those loops.
    pub fn finish(function: &mut Function) {
        let branches = function.blocks().filter_map(|block| function.terminator(block)).map(|(branch, _)| branch);
        for branch in branches.filter(|&it| function.loop_hints(it).is_some_and(|it| it.is_scheduled)).collect_vec() {
            let hints = function.loop_hints_mut(branch);
            hints.is_scheduled = false;
            hints.is_vectorized = true;
            hints.independent_accesses.clear();
        }
    }
}

impl Finder<'_, '_> {
    fn schedule(&mut self, root: LoopId) -> Option<()> {
        let analyses = self.source.analyses();
        let Analyses { function, cfg, loops, aliasing, .. } = analyses;
        let blocks = analyses.blocks_of(root, MAX_BLOCKS, MAX_INSTRUCTIONS)?;
        let is_hot = analyses.profile(root).is_none_or(|profile| profile.part_of_program >= TUNING.scheduled_part);
        if !is_hot || !blocks.iter().filter_map(|&block| loops.of_block(block)).unique().all(|id| self.is_free(id)) {
            return None;
        }
        if analyses.is_open(root) {
            return None;
        }
        let source = Source { function, cfg, loops, aliasing, root, blocks: &blocks, early: &[] };
        let Some(early_loads) = EarlyLoads::find(source) else {
            return self.add_schedule(analyses, source, None);
        };
        let mut extended = self.function.as_ref().unwrap_or(function).clone();
        let early = early_loads.emit(&mut extended, &loops[root])?;
        let trial = FunctionLoops::new(&extended);
        let analyses = trial.analyses();
        let root = analyses.loops.of_block(loops[root].header)?;
        let Analyses { function, cfg, loops, aliasing, .. } = analyses;
        let source = Source { function, cfg, loops, aliasing, root, blocks: &blocks, early: &early };
        self.add_schedule(analyses, source, Some(function))
    }

    /// `base` is what the schedule is added to, if not the function with the schedules so far.
    fn add_schedule(&mut self, analyses: Analyses<'_>, source: Source<'_>, base: Option<&Function>) -> Option<()> {
        let Source { function, loops, root, .. } = source;
        let trips = |id: LoopId| Some(analyses.profile(id)?.trips);
        let planned = |id: LoopId| self.plan(analyses, id)?.cycles_per_iteration();
        let knowledge = Knowledge { target: self.target, trips: &trips, planned: &planned };
        let schedule = match self.options.schedule_seed {
            Some(seed) => vplan_nests::Schedule::by_chance(source, self.target, &mut chooser(seed))?,
            None => vplan_nests::Schedule::search(source, knowledge)?,
        };

        let description = schedule.description().clone();
        let locations = description.loops.iter().map(|&(_, id)| analyses.hints(id).location).collect_vec();
        let mut extended = base.or(self.function.as_ref()).unwrap_or(function).clone();
        let mut slots = self.slots.clone();
        let emitted = schedule.emit(&mut extended, &loops[root], &locations, &mut slots);
        let hottest = description.hottest_lanes.filter(|_| self.options.schedule_seed.is_none());
        if hottest.is_some_and(|position| !self.gets_lanes(&extended, emitted.lanes[position])) {
            return None;
        }
        self.function = Some(extended);
        self.slots = slots;
        self.found.added.extend(emitted.blocks);
        let vector_loops = [emitted.lanes, emitted.checking].concat();
        self.found.nests.insert(loops[root].header, ScheduledNest { description, locations, vector_loops });
        Some(())
    }

    /// Whether the user has left it to the vectorizer how a loop runs.
    fn is_free(&self, id: LoopId) -> bool {
        let hints = self.source.hints(id);
        let is_forced = Request::new(self.options, &hints, Goal::Speed, &mut Vec::new()).names_a_form();
        !is_forced && !hints.is_vectorized && hints.vectorize.is_none()
    }

    fn plan<'a>(&'a self, analyses: Analyses<'a>, id: LoopId) -> Option<LoopPlans<'a>> {
        let search = Search { analyses, target: Some(self.target), options: self.options, within: None };
        let mut trace = Trace::silent();
        let best = search.plan(id, Setting::Free, true, &mut trace);
        if let Err(fault) = trace.finish() {
            self.fault.get_or_init(|| fault);
        }
        best.ok().map(LoopPlans::new)
    }

    /// A schedule counts on vectors that its own model cannot be sure of.
    fn gets_lanes(&self, function: &Function, header: Block) -> bool {
        let trial = FunctionLoops::new(function);
        let analyses = Analyses { counts: None, ..trial.analyses() };
        let plans = analyses.loops.of_block(header).and_then(|id| self.plan(analyses, id));
        plans.is_some_and(|plans| plans.cycles_per_iteration().is_some())
    }
}

/// Gives a number below the one that it gets, by chance.
fn chooser(seed: u64) -> impl FnMut(usize) -> usize {
    let mut state = seed;
    move |end: usize| {
        // The one keeps a state of zero from staying so, and the high bits are the better mixed.
        state = FxBuildHasher.hash_one((state, seed, 1u8));
        (state >> 16) as usize % end
    }
}
