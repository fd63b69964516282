//! The straight-line vectorizer, which finds like operations in a block and does them as one (SLP).
//!
//! It rewrites first and asks afterwards: each seed is grown into a tree, the [`Patch`] that this makes goes to the
//! patch passes, and if one of them objects the editor takes it back.

mod affinity;
mod cost;
mod editor;
mod lanes;
mod legality;
mod marked;
mod matching;
mod memory;
mod narrow;
mod schedule;
mod seeds;
mod tree;
mod windows;

use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Cfg, Escapes, Loops, Ranges};
use vplan_ir::target::Target;
use vplan_ir::{Function, Goal, Value};

pub(crate) use self::marked::MarkedPatches;
use crate::patch::PatchPipeline;
use crate::{Arguments, Context, FunctionPass, Outcome, PassError, Patch, PipelineError, Seed, SeedKind, Verdict};
use editor::Editor;
use lanes::{Loaded, Source};
use memory::Memory;
use tree::Tree;

pub(crate) const NAME: &str = "bottom-up-vec";

/// The steps that scheduling may take for each instruction of a function, and for any function. They keep the pass
/// linear.
const FUEL_PER_INST: u64 = 256;
const BASE_FUEL: u64 = 1 << 20;

pub(crate) struct BottomUp {
    strict_flags: bool,
    patch_passes: PatchPipeline,
}

impl BottomUp {
    pub fn new(arguments: &Arguments<'_>) -> Result<Self, PipelineError> {
        let ([strict_flags], rest) = arguments.options_and_rest(["strict-flags"])?;
        let names_passes = arguments.text().is_some() && !(strict_flags && rest.text() == Some(""));
        let patch_passes = if names_passes { rest.patch_passes()? } else { PatchPipeline::by_cost() };
        Ok(Self { strict_flags, patch_passes })
    }
}

impl FunctionPass for BottomUp {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let attrs = &function.attrs;
        let is_allowed = attrs.goal != Goal::Unoptimized && !attrs.no_implicit_float && !attrs.strict_float;
        let Some(target) = context.target.filter(|target| is_allowed && target.vector_bits > 0) else {
            return Ok(Outcome::default());
        };
        let original = &*function;
        let cfg = &Cfg::new(function);
        let loops = &Loops::new(original, cfg);
        let escapes = &Escapes::default();
        let size: usize = original.blocks().map(|block| original.insts(block).len()).sum();
        let shop = Workshop {
            original,
            cfg,
            loops,
            target,
            strict_flags: self.strict_flags,
            editor: Editor::new(original, size),
            memory: Memory::new(original, cfg, loops, escapes),
            ranges: Ranges::new(original),
            loaded: Loaded::default(),
            fuel: BASE_FUEL + FUEL_PER_INST * size as u64,
        };
        let is_vector_loop = |block| {
            original.terminator(block).and_then(|(end, _)| original.loop_hints(end)).is_some_and(|it| it.is_vectorized)
        };
        let mut driver = Driver {
            shop,
            takes_vectors: !original.blocks().any(is_vector_loop),
            patch_passes: &self.patch_passes,
            budget: &mut context.budget,
            outcome: Outcome::default(),
            refused: FxHashSet::default(),
            widest: 0,
        };
        cfg.reverse_post_order().iter().for_each(|&block| seeds::try_all(&mut driver, block));

        let Driver { shop, mut outcome, widest, .. } = driver;
        if let Some(mut changed) = shop.editor.finish() {
            if target.shifts_through_floats {
                let blocks: Vec<_> = changed.blocks().collect();
                vplan_legalize::guard_shifts(&mut changed, &blocks, |value| original.has_value(value));
            }
            (*function, outcome.changed) = (changed, true);
            crate::registers::rely_on(function, widest, target);
        }
        Ok(outcome)
    }
}

/// What all the trees of one function share.
struct Workshop<'f> {
    /// The function before the pass, which the analyses describe.
    original: &'f Function,
    cfg: &'f Cfg,
    loops: &'f Loops,
    target: &'f Target,
    strict_flags: bool,
    editor: Editor<'f>,
    memory: Memory<'f>,
    ranges: Ranges<'f>,
    loaded: Loaded,
    fuel: u64,
}

impl Workshop<'_> {
    /// Where to put together a vector that `user` needs: before the loops in which its lanes do not change.
    fn hoisted(&self, mut user: Value, sources: &[Source]) -> Value {
        let homes = || sources.iter().filter_map(|source| self.editor.block(source.value()?));
        while let Some(id) = self.editor.block(user).and_then(|block| self.loops.of_block(block))
            && let Some((jump, _)) = self.loops[id].preheader.and_then(|block| self.original.terminator(block))
            && !homes().any(|home| self.loops.contains(id, home))
        {
            user = jump;
        }
        user
    }
}

/// How a try at a seed ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Kept,
    /// A tree grew, and was taken back.
    Costly,
    /// Hardly anything could be widened.
    Barren,
}

/// Tries seeds, and keeps the record.
struct Driver<'a, 'f> {
    shop: Workshop<'f>,
    /// Whether vectors are seeds too. The widths that a loop vectorizer has chosen should stand.
    takes_vectors: bool,
    patch_passes: &'a PatchPipeline,
    budget: &'a mut Option<u64>,
    outcome: Outcome,
    /// What has been part of a seed that has a refusal in the remarks.
    refused: FxHashSet<Value>,
    widest: u32,
}

impl<'f> Driver<'_, 'f> {
    /// Grows a tree from what `plant` starts, and keeps it unless a patch pass objects. `seed` is for the remark.
    fn attempt(&mut self, kind: SeedKind, seed: &[Value], plant: impl FnOnce(&mut Tree<'_, 'f>)) -> Attempt {
        if *self.budget == Some(0) {
            return Attempt::Barren;
        }
        let mark = self.shop.editor.mark();
        let mut tree = Tree::new(&mut self.shop);
        plant(&mut tree);
        tree.grow();
        tree.shop.editor.remove_dead(mark);
        narrow::narrow(&mut tree, mark);
        let bundles = tree.bundles;

        let Workshop { editor, loops, target, .. } = &mut self.shop;
        let widened = bundles.iter().filter(|bundle| bundle.verdict == Verdict::Widen).count();
        let added = editor.added(mark);
        let (before, after) = cost::of_edit(editor, mark, loops, target);
        let is_kept = widened > 0 && {
            let mut patch = Patch::new(editor.function(), &added, (before, after), &mut self.outcome.printed);
            self.patch_passes.run(&mut patch);
            !patch.is_undone()
        };
        if is_kept {
            self.widest = added.iter().map(|&value| editor.ty(value).bits()).fold(self.widest, u32::max);
            let stored = added.iter().flat_map(|&value| &editor.inst(value).operands);
            self.widest = stored.map(|&operand| editor.ty(operand).bits()).fold(self.widest, u32::max);
            *self.budget = self.budget.map(|budget| budget - 1);
        } else {
            editor.undo(mark);
        }
        // A seed that fails is tried again in narrower slices. One refusal says enough.
        if is_kept || !seed.iter().any(|value| self.refused.contains(value)) {
            self.refused.extend(seed.iter().filter(|_| !is_kept));
            let location = bundles.iter().find_map(|bundle| bundle.location);
            let values = seed.len() as u32;
            let cycles = [before, after].map(|it| (widened > 0).then(|| it.as_f64()));
            self.outcome.seeds.push(Seed {
                pass: NAME,
                kind,
                location,
                values,
                is_vectorized: is_kept,
                cycles_before: cycles[0],
                cycles_after: cycles[1],
                bundles,
            });
        }
        match widened {
            _ if is_kept => Attempt::Kept,
            0 | 1 => Attempt::Barren,
            _ => Attempt::Costly,
        }
    }
}
