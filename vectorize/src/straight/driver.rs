//! Grows the tree of a seed in each style that may suit it, and keeps the best unless a patch pass objects.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::target::Cycles;
use vplan_ir::{Block, Value};

use super::cost::Estimate;
use super::editor::Mark;
use super::memory::Gap;
use super::remarks::{Remarked, remark};
use super::slp::Slp;
use super::tree::{Hints, Style, Tree};
use super::{extracts, narrow, trim};
use crate::patch::PatchPipeline;
use crate::{Bundle, Outcome, Patch, SeedKind, Verdict};

/// With fewer values in mixed bundles, there is nothing to regroup.
const MIN_REGROUPED: usize = 8;

/// What starts a tree.
pub(super) type Seeder<'p, 'f> = &'p dyn Fn(&mut Tree<'_, 'f>);

/// How a try at a seed ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    Kept,
    /// A tree grew, and was taken back.
    Costly,
    /// Hardly anything could be widened.
    NoTree,
}

/// A tree that has been grown and costed.
pub(super) struct Trial {
    style: Style,
    pub estimate: Estimate,
    pub bundles: Vec<Bundle>,
    hints: Hints,
    /// Where it would better stop.
    cuts: FxHashSet<Value>,
    /// The first member of each of its vectors.
    leaders: Vec<Value>,
    has_missed_check: bool,
}

/// One way in which a [`Style`] may differ from the plain one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Fill,
    Reassociate,
    Regroup,
    Trim,
}

impl Trial {
    /// Its style with a change, if the tree has met anything that this would treat differently.
    fn changed(&self, change: Change) -> Option<Style> {
        let style = || self.style.clone();
        match change {
            Change::Fill => self.hints.has_idle_phis.then(|| Style { fills: true, ..style() }),
            Change::Reassociate => {
                (self.hints.has_chains && !self.is_isomorphic()).then(|| Style { reassociates: true, ..style() })
            }
            Change::Regroup => (self.hints.mixed_values >= MIN_REGROUPED).then(|| Style { regroups: true, ..style() }),
            Change::Trim => (!self.cuts.is_empty()).then(|| Style { cuts: self.cuts.clone(), ..style() }),
        }
    }

    /// The cycles that it saves in each run of the function.
    pub fn gain(&self) -> f64 {
        if self.widened() == 0 { f64::NEG_INFINITY } else { self.estimate.gain() }
    }

    pub fn widened(&self) -> usize {
        self.bundles.iter().filter(|bundle| bundle.verdict == Verdict::Widen).count()
    }

    pub fn is_hopeless(&self) -> bool {
        self.gain() <= 0.0 && self.widened() < 2
    }

    /// Whether all its bundles were alike, so that no other seed is likely to use its scalars better.
    pub fn is_isomorphic(&self) -> bool {
        self.hints.mixed_values == 0
    }
}

/// Tries seeds, and keeps the record.
pub(super) struct Driver<'a, 'f> {
    pub slp: Slp<'f>,
    /// Whether the function has loops that a loop vectorizer has chosen the widths of.
    has_vector_loops: bool,
    /// The blocks that have been unrolled so that their vectors may be widened.
    pub unrolled: FxHashSet<Block>,
    /// The user's patch passes. With none, a patch is kept if it is cheaper.
    patch_passes: Option<&'a PatchPipeline>,
    /// How many more seeds may be vectorized.
    pub budget: Option<u64>,
    pub outcome: Outcome,
    /// The most bits of any vector that was kept.
    pub widest: u32,
    /// The cycles that the patches have saved in each run of the function, by the blocks of their seeds.
    pub gains: FxHashMap<Block, f64>,
    /// The blocks of the seeds that a run-time check might have helped.
    pub missed_checks: Vec<Block>,
    /// What the patches that stand have taken for granted, where that is allowed.
    pub relied_on: Vec<Gap>,
    remarked: Remarked,
    /// How many trees that were taken back each scalar has led a vector in.
    failures: FxHashMap<Value, u32>,
}

impl<'a, 'f> Driver<'a, 'f> {
    pub fn new(slp: Slp<'f>, patch_passes: Option<&'a PatchPipeline>, budget: Option<u64>) -> Self {
        let function = slp.subject.function;
        let is_vector_loop = |block: Block| {
            function.terminator(block).and_then(|(end, _)| function.loop_hints(end)).is_some_and(|it| it.is_vectorized)
        };
        Self {
            slp,
            has_vector_loops: function.blocks().any(is_vector_loop),
            unrolled: FxHashSet::default(),
            patch_passes,
            budget,
            outcome: Outcome::default(),
            widest: 0,
            gains: FxHashMap::default(),
            missed_checks: Vec::new(),
            relied_on: Vec::new(),
            remarked: Remarked::default(),
            failures: FxHashMap::default(),
        }
    }

    /// Whether the cost model alone decides. Otherwise each seed is taken as it comes, and its tree is not trimmed.
    pub fn decides_by_cost(&self) -> bool {
        self.patch_passes.is_none()
    }

    /// Whether vectors are seeds too. The widths that a loop vectorizer has chosen should stand.
    pub fn takes_vectors(&self, block: Block) -> bool {
        !self.has_vector_loops || self.unrolled.contains(&block)
    }

    pub fn failures(&self, value: Value) -> u32 {
        self.failures.get(&value).copied().unwrap_or(0)
    }

    /// The best tree that `seeder` gives. Nothing changes.
    pub fn assess(&mut self, seeder: Seeder<'_, 'f>) -> Trial {
        let mark = self.slp.editor.mark();
        let first = self.grow(seeder, Style::default());
        self.slp.editor.undo(mark);
        self.improve(seeder, first)
    }

    /// Grows the best tree that `seeder` gives, and keeps it if it may. `seed` is for the remark.
    pub fn attempt(&mut self, kind: SeedKind, seed: &[Value], seeder: Seeder<'_, 'f>) -> Attempt {
        let trial = self.assess(seeder);
        self.settle(kind, seed, seeder, trial)
    }

    /// Keeps a tree that has been assessed, or notes why not. It is costed anew, since others may have been kept since.
    pub fn settle(&mut self, kind: SeedKind, seed: &[Value], seeder: Seeder<'_, 'f>, mut trial: Trial) -> Attempt {
        if self.budget == Some(0) {
            return Attempt::NoTree;
        }
        let home = seed.iter().find_map(|&value| self.slp.editor.block(value));
        let mut is_kept = false;
        if trial.widened() > 0 && (trial.gain() > 0.0 || !self.decides_by_cost()) {
            let mark = self.slp.editor.mark();
            trial = self.grow(seeder, trial.style);
            is_kept = self.keep_or_undo(&trial, mark);
        }
        let attempt = match is_kept {
            true => Attempt::Kept,
            false if trial.widened() < 2 => Attempt::NoTree,
            false => Attempt::Costly,
        };
        match home.filter(|_| is_kept) {
            Some(block) => *self.gains.entry(block).or_default() += trial.gain(),
            None => trial.leaders.iter().for_each(|&leader| *self.failures.entry(leader).or_default() += 1),
        }
        self.missed_checks.extend(home.filter(|_| trial.has_missed_check && kind == SeedKind::Stores));
        if self.remarked.is_news(kind, seed, self.slp.editor.ty(seed[0]), attempt) {
            let checks = home.and_then(|block| self.slp.memory.checked.get(&block)).map_or(0, Vec::len);
            self.outcome.seeds.push(remark(kind, seed, trial, attempt, checks));
        }
        attempt
    }

    /// Tries each change of style in turn, and keeps those that gain.
    fn improve(&mut self, seeder: Seeder<'_, 'f>, mut best: Trial) -> Trial {
        for change in [Change::Fill, Change::Reassociate, Change::Regroup, Change::Trim] {
            // The user's patch passes are shown whole trees.
            let is_allowed = best.widened() > 0 && (change != Change::Trim || self.decides_by_cost());
            let Some(style) = best.changed(change).filter(|_| is_allowed) else { continue };
            let mark = self.slp.editor.mark();
            let trial = self.grow(seeder, style);
            self.slp.editor.undo(mark);
            if trial.gain() > best.gain() {
                best = trial;
            }
        }
        best
    }

    /// Leaves the tree in the function.
    fn grow(&mut self, seeder: Seeder<'_, 'f>, style: Style) -> Trial {
        let mark = self.slp.editor.mark();
        self.slp.memory.start_tree();
        let mut tree = Tree::new(&mut self.slp, &style);
        seeder(&mut tree);
        tree.grow();
        tree.slp.editor.remove_dead(mark);
        extracts::sink(tree.slp, mark);
        let has_packs = tree.bundles.iter().any(|bundle| bundle.verdict.reason().is_some());
        let cuts = if has_packs && style.cuts.is_empty() { trim::cuts(&tree, mark) } else { FxHashSet::default() };
        narrow::narrow(&mut tree, mark);

        let leaders = tree.members.values().filter_map(|members| members.first().copied()).collect();
        let Tree { bundles, hints, .. } = tree;
        let Slp { editor, memory, costs, fuel, .. } = &mut self.slp;
        let estimate = costs.estimate(editor, memory, fuel, mark);
        Trial { style, estimate, bundles, hints, cuts, leaders, has_missed_check: memory.has_missed_check }
    }

    fn keep_or_undo(&mut self, trial: &Trial, mark: Mark) -> bool {
        let editor = &mut self.slp.editor;
        let added = editor.added(mark);
        let is_kept = match self.patch_passes {
            None => trial.gain() > 0.0,
            Some(passes) => {
                let [before, after] = trial.estimate.per_run().map(Cycles::from_f64);
                let mut patch = Patch::new(editor.function(), &added, (before, after), &mut self.outcome.printed);
                passes.run(&mut patch);
                !patch.is_undone()
            }
        };
        if !is_kept {
            editor.undo(mark);
            return false;
        }
        let touched = added.iter().flat_map(|value| editor.inst(*value).operands.iter().chain([value]));
        self.widest = touched.map(|&value| editor.ty(value).bits()).fold(self.widest, u32::max);
        self.budget = self.budget.map(|budget| budget - 1);
        self.slp.costs.commit(&trial.estimate);
        self.relied_on.extend(self.slp.memory.assumed_gaps());
        true
    }
}
