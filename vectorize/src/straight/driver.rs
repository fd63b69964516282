//! Grows the tree of a seed in each style that may suit it, and keeps the best unless a patch pass objects.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::target::Cycles;
use vplan_ir::{Block, Value};

use super::cost::Estimate;
use super::editor::Mark;
use super::memory::Gap;
use super::tree::{Hints, Style, Tree};
use super::workshop::Workshop;
use super::{NAME, extracts, narrow, trim};
use crate::patch::PatchPipeline;
use crate::{Bundle, Outcome, Patch, Seed, SeedKind, Verdict};

/// With fewer values in mixed bundles, there is nothing to regroup.
const MIN_REGROUPED: usize = 8;

/// What starts a tree.
pub(super) type Plant<'p, 'f> = &'p dyn Fn(&mut Tree<'_, 'f>);

/// How a try at a seed ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    Kept,
    /// A tree grew, and was taken back.
    Costly,
    /// Hardly anything could be widened.
    Barren,
}

/// A tree that has been grown and costed.
pub(super) struct Trial {
    style: Style,
    estimate: Estimate,
    bundles: Vec<Bundle>,
    hints: Hints,
    /// Where it would better stop.
    cuts: FxHashSet<Value>,
    /// The first member of each of its vectors.
    leaders: Vec<Value>,
    has_missed_check: bool,
}

impl Trial {
    /// The cycles that it saves in each run of the function.
    pub fn gain(&self) -> f64 {
        if self.widened() == 0 { f64::NEG_INFINITY } else { self.estimate.gain() }
    }

    fn widened(&self) -> usize {
        self.bundles.iter().filter(|bundle| bundle.verdict == Verdict::Widen).count()
    }

    pub fn is_barren(&self) -> bool {
        self.gain() <= 0.0 && self.widened() < 2
    }

    /// Whether all its bundles were alike, so that no other seed is likely to use its scalars better.
    pub fn is_pure(&self) -> bool {
        self.hints.mixed_values == 0
    }
}

/// Tries seeds, and keeps the record.
pub(super) struct Driver<'a, 'f> {
    pub shop: Workshop<'f>,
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
    /// What has been part of a seed that has a refusal in the remarks.
    refused: FxHashSet<Value>,
    /// How many trees that were taken back each scalar has led a vector in.
    failures: FxHashMap<Value, u32>,
}

impl<'a, 'f> Driver<'a, 'f> {
    pub fn new(shop: Workshop<'f>, patch_passes: Option<&'a PatchPipeline>, budget: Option<u64>) -> Self {
        let function = shop.subject.function;
        let is_vector_loop = |block: Block| {
            function.terminator(block).and_then(|(end, _)| function.loop_hints(end)).is_some_and(|it| it.is_vectorized)
        };
        Self {
            shop,
            has_vector_loops: function.blocks().any(is_vector_loop),
            unrolled: FxHashSet::default(),
            patch_passes,
            budget,
            outcome: Outcome::default(),
            widest: 0,
            gains: FxHashMap::default(),
            missed_checks: Vec::new(),
            relied_on: Vec::new(),
            refused: FxHashSet::default(),
            failures: FxHashMap::default(),
        }
    }

    /// Whether the cost model alone decides. Otherwise each seed is taken as it comes, and its tree is not trimmed.
    pub fn compares(&self) -> bool {
        self.patch_passes.is_none()
    }

    /// Whether vectors are seeds too. The widths that a loop vectorizer has chosen should stand.
    pub fn takes_vectors(&self, block: Block) -> bool {
        !self.has_vector_loops || self.unrolled.contains(&block)
    }

    pub fn failures(&self, value: Value) -> u32 {
        self.failures.get(&value).copied().unwrap_or(0)
    }

    /// The best tree that `plant` gives. Nothing changes.
    pub fn assess(&mut self, plant: Plant<'_, 'f>) -> Trial {
        let mark = self.shop.editor.mark();
        let first = self.grow(plant, Style::default());
        self.shop.editor.undo(mark);
        self.improve(plant, first)
    }

    /// Grows the best tree that `plant` gives, and keeps it if it may. `seed` is for the remark.
    pub fn attempt(&mut self, kind: SeedKind, seed: &[Value], plant: Plant<'_, 'f>) -> Attempt {
        let trial = self.assess(plant);
        self.settle(kind, seed, plant, trial)
    }

    /// Keeps a tree that has been assessed, or notes why not. It is costed anew, since others may have been kept since.
    pub fn settle(&mut self, kind: SeedKind, seed: &[Value], plant: Plant<'_, 'f>, mut trial: Trial) -> Attempt {
        if self.budget == Some(0) {
            return Attempt::Barren;
        }
        let home = seed.iter().find_map(|&value| self.shop.editor.block(value));
        let is_kept = trial.widened() > 0 && (trial.gain() > 0.0 || !self.compares()) && {
            let mark = self.shop.editor.mark();
            trial = self.grow(plant, trial.style.clone());
            self.keep_or_undo(&trial, mark)
        };
        let attempt = match is_kept {
            true => Attempt::Kept,
            false if trial.widened() < 2 => Attempt::Barren,
            false => Attempt::Costly,
        };
        match home.filter(|_| is_kept) {
            Some(block) => *self.gains.entry(block).or_default() += trial.gain(),
            None => trial.leaders.iter().for_each(|&leader| *self.failures.entry(leader).or_default() += 1),
        }
        self.missed_checks.extend(home.filter(|_| trial.has_missed_check && kind == SeedKind::Stores));
        self.report(kind, seed, trial, attempt, home);
        attempt
    }

    /// Changes one choice at a time, for as long as that gains.
    fn improve(&mut self, plant: Plant<'_, 'f>, mut best: Trial) -> Trial {
        let changes: [fn(&Trial) -> Option<Style>; 4] = [
            |it| it.hints.has_idle_phis.then(|| Style { fills: true, ..it.style.clone() }),
            |it| (it.hints.has_chains && !it.is_pure()).then(|| Style { reassociates: true, ..it.style.clone() }),
            |it| (it.hints.mixed_values >= MIN_REGROUPED).then(|| Style { regroups: true, ..it.style.clone() }),
            |it| (!it.cuts.is_empty()).then(|| Style { cuts: it.cuts.clone(), ..it.style.clone() }),
        ];
        // The user's patch passes are shown whole trees.
        for change in &changes[..changes.len() - usize::from(!self.compares())] {
            let Some(style) = change(&best).filter(|_| best.widened() > 0) else { continue };
            let mark = self.shop.editor.mark();
            let trial = self.grow(plant, style);
            self.shop.editor.undo(mark);
            if trial.gain() > best.gain() {
                best = trial;
            }
        }
        best
    }

    /// Leaves the tree in the function.
    fn grow(&mut self, plant: Plant<'_, 'f>, style: Style) -> Trial {
        let mark = self.shop.editor.mark();
        self.shop.memory.assumed.iter_mut().for_each(Vec::clear);
        self.shop.memory.has_missed_check = false;
        let mut tree = Tree::new(&mut self.shop, &style);
        plant(&mut tree);
        tree.grow();
        tree.shop.editor.remove_dead(mark);
        extracts::sink(tree.shop, mark);
        let has_packs = tree.bundles.iter().any(|bundle| bundle.verdict.reason().is_some());
        let cuts = if has_packs && style.cuts.is_empty() { trim::cuts(&tree, mark) } else { FxHashSet::default() };
        narrow::narrow(&mut tree, mark);

        let leaders = tree.members.values().filter_map(|members| members.first().copied()).collect();
        let Tree { bundles, hints, .. } = tree;
        let Workshop { editor, memory, costs, fuel, .. } = &mut self.shop;
        let estimate = costs.estimate(editor, memory, fuel, mark);
        Trial { style, estimate, bundles, hints, cuts, leaders, has_missed_check: memory.has_missed_check }
    }

    fn keep_or_undo(&mut self, trial: &Trial, mark: Mark) -> bool {
        let editor = &mut self.shop.editor;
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
        self.shop.costs.commit(&trial.estimate);
        self.relied_on.extend(self.shop.memory.assumed.iter().flatten());
        true
    }

    fn report(&mut self, kind: SeedKind, seed: &[Value], trial: Trial, attempt: Attempt, home: Option<Block>) {
        let is_kept = attempt == Attempt::Kept;
        // Nobody expects a vector of values that merely look alike.
        let is_guess = match kind {
            SeedKind::Results => !is_kept,
            SeedKind::Phis => attempt == Attempt::Barren,
            _ => false,
        };
        // A seed that fails is tried again in narrower slices. One refusal says enough.
        if is_guess || (!is_kept && seed.iter().any(|value| self.refused.contains(value))) {
            return;
        }
        self.refused.extend(seed.iter().filter(|_| !is_kept));
        let [cycles_before, cycles_after] =
            trial.estimate.per_run().map(|cycles| (trial.widened() > 0).then(|| Cycles::from_f64(cycles).as_f64()));
        self.outcome.seeds.push(Seed {
            pass: NAME,
            kind,
            location: trial.bundles.iter().find_map(|bundle| bundle.location),
            values: seed.len() as u32,
            is_vectorized: is_kept,
            cycles_before,
            cycles_after,
            checks: home.and_then(|block| self.shop.memory.checked.get(&block)).map_or(0, |gaps| gaps.len() as u32),
            bundles: trial.bundles,
        });
    }
}
