//! What an edit does to the time of a function.
//!
//! The *work* of an edit is that of the instructions which it added, beside that of those which it removed. An edit that saves
//! work may still lengthen a chain that the next iteration waits for, or load what was just stored in pieces. So each *region* that
//! it touches is then timed as a whole, before and after. A region is the blocks of one loop, or one block outside loops.

mod forwarding;
mod registers;
mod timing;

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, Frequencies, LoopId, Loops};
use vplan_ir::target::{Price, Target, Unit, Work};
use vplan_ir::{Block, Constant, Effects, Function, Inst, InstKind, Op, Value, ValueDef};

use self::timing::Timer;
use super::editor::{Editor, Mark};
use super::memory::Memory;

/// A loop with more instructions is timed block by block, and such a block only by its work.
const MAX_TIMED: usize = 4096;
/// So is a loop with more blocks.
const MAX_TIMED_BLOCKS: usize = 256;
/// The fuel for timing one instruction.
const FUEL_PER_TIMED: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Region {
    /// The blocks of a loop that are in no inner loop.
    Loop(LoopId),
    Block(Block),
}

/// Cycles for each run of the function, unless the name says otherwise.
#[derive(Clone, Default)]
pub(super) struct Estimate {
    /// The work of the instructions that were removed, and of the new ones.
    removed_work: f64,
    added_work: f64,
    /// How much shorter the regions have become. Where one was not timed, its work stands for its time.
    gain: f64,
    /// How often the block runs that runs most often, of those that it touches.
    frequency: f64,
    /// The time of one run of each of those regions now, if it is known.
    times: Vec<(Region, Option<f64>)>,
}

impl Estimate {
    pub fn gain(&self) -> f64 {
        self.gain
    }

    /// The cycles before and after, for each run of the block that runs most often.
    pub fn per_run(&self) -> [f64; 2] {
        // A gain beyond the work that is saved is waiting of the scalars. A smaller one is waiting of the vectors.
        let before = self.removed_work.max(self.added_work + self.gain);
        [before, before - self.gain].map(|cycles| cycles / self.frequency.max(f64::MIN_POSITIVE))
    }
}

pub(super) struct Costs<'f> {
    original: &'f Function,
    cfg: &'f Cfg,
    loops: &'f Loops,
    target: &'f Target,
    frequencies: OnceCell<Frequencies>,
    /// The function with no edit, to time a region in as it was.
    untouched: OnceCell<Editor<'f>>,
    /// The time of one run of each region that has been timed, with the edits that stand. `None` if it is no longer known.
    times: FxHashMap<Region, Option<f64>>,
}

/// The cycles that some work takes if nothing waits. Real code seldom keeps every issue slot of a core filled.
pub(super) fn work(price: Price) -> f64 {
    let busiest = price.throughput().as_f64();
    busiest.max(busiest / 2.0 + price.busy(Unit::Issue).as_f64())
}

impl<'f> Costs<'f> {
    pub fn new(original: &'f Function, cfg: &'f Cfg, loops: &'f Loops, target: &'f Target) -> Self {
        let times = FxHashMap::default();
        Self { original, cfg, loops, target, frequencies: OnceCell::new(), untouched: OnceCell::new(), times }
    }

    fn frequencies(&self) -> &Frequencies {
        self.frequencies.get_or_init(|| Frequencies::new(self.original, self.cfg, self.loops))
    }

    /// How often a block runs for each run of the function.
    pub fn frequency(&self, block: Block) -> f64 {
        self.frequencies().of_block(block)
    }

    /// The work of some instructions, each in its block. Constants are loaded before the loop that reads them.
    pub fn work_of(&self, function: &Function, insts: impl IntoIterator<Item = (Value, Block)>) -> f64 {
        let mut total = 0.0;
        let by_block = insts.into_iter().sorted_by_key(|&(_, block)| self.cfg.position(block));
        for (block, insts) in &by_block.chunk_by(|&(_, block)| block) {
            let mut own = Price::FREE;
            let mut constants = Price::FREE;
            for (value, _) in insts {
                own += self.target.price_of(function, value);
                constants +=
                    function.inst(value).map_or(Price::FREE, |inst| load_constants(self.target, function, inst));
            }
            total += match self.loops.of_block(block) {
                Some(id) => work(own) * self.frequency(block) + work(constants) * self.frequencies().of_entry(id),
                None => work(own + constants) * self.frequency(block),
            };
        }
        total
    }

    /// Whether what has been added since `mark` is less work than what has been removed.
    pub fn saves_work(&self, editor: &Editor<'_>, mark: Mark) -> bool {
        self.work_of(editor.function(), placed(editor, mark)) < self.work_of(editor.function(), editor.removed(mark))
    }

    /// The effect of the changes since `mark`.
    pub fn estimate(&mut self, editor: &Editor<'_>, memory: &mut Memory<'_>, fuel: &mut u64, mark: Mark) -> Estimate {
        let added = placed(editor, mark);
        let removed = editor.removed(mark);
        let blocks = added.iter().chain(&removed).map(|&(_, block)| block).unique().collect_vec();
        let removed_work = self.work_of(editor.function(), removed.iter().copied());
        let added_work = self.work_of(editor.function(), added.iter().copied());
        let frequency = blocks.iter().map(|&block| self.frequency(block)).fold(0.0, f64::max);
        let mut estimate =
            Estimate { removed_work, added_work, gain: removed_work - added_work, frequency, times: Vec::new() };
        // Vectors are hardly ever quicker to give a result, so more work is a loss whatever else holds.
        let may_pay = added_work < removed_work;
        for region in blocks.iter().map(|&block| self.region_of(block)).unique().collect_vec() {
            let times = if may_pay { self.before_and_after(editor, memory, fuel, region) } else { None };
            estimate.times.push((region, times.map(|[_, after]| after)));
            let Some([before, after]) = times else { continue };
            let work_here = |insts: &[(Value, Block)]| {
                let here = insts.iter().copied().filter(|&(_, block)| self.holds(region, block));
                self.work_of(editor.function(), here)
            };
            let saved_work = work_here(&removed) - work_here(&added);
            estimate.gain += (before - after) * self.runs(region) - saved_work;
        }
        estimate
    }

    /// Notes that an edit stands.
    pub fn commit(&mut self, estimate: &Estimate) {
        self.times.extend(estimate.times.iter().copied());
    }

    /// What [`Self::restore`] needs to forget the edits that follow.
    pub fn snapshot(&self) -> FxHashMap<Region, Option<f64>> {
        self.times.clone()
    }

    pub fn restore(&mut self, snapshot: FxHashMap<Region, Option<f64>>) {
        self.times = snapshot;
    }

    /// The cycles that the region of a block takes for each run of the function, with the edits that stand.
    pub fn time_around(&mut self, memory: &mut Memory<'_>, block: Block) -> Option<f64> {
        let region = self.region_of(block);
        Some(self.time(memory, region)? * self.runs(region))
    }

    fn before_and_after(
        &mut self,
        editor: &Editor<'_>,
        memory: &mut Memory<'_>,
        fuel: &mut u64,
        region: Region,
    ) -> Option<[f64; 2]> {
        *fuel = fuel.checked_sub(FUEL_PER_TIMED * self.size(region).min(MAX_TIMED) as u64)?;
        let before = self.time(memory, region)?;
        Some([before, self.time_in(editor, memory, region)])
    }

    fn time(&mut self, memory: &mut Memory<'_>, region: Region) -> Option<f64> {
        if let Some(&known) = self.times.get(&region) {
            return known;
        }
        let untouched = || self.untouched.get_or_init(|| Editor::new(self.original));
        let time = (self.size(region) <= MAX_TIMED).then(|| self.time_in(untouched(), memory, region));
        self.times.insert(region, time);
        time
    }

    fn time_in(&self, editor: &Editor<'_>, memory: &mut Memory<'_>, region: Region) -> f64 {
        let share = |block: Block| (block, self.frequency(block) / self.runs(region));
        let blocks = self.blocks(region).into_iter().map(share).collect_vec();
        let repeats = if let Region::Loop(id) = region { Some(id) } else { None };
        Timer { editor, target: self.target, blocks: &blocks, repeats }.time(memory)
    }

    fn region_of(&self, block: Block) -> Region {
        let around = self.loops.of_block(block).filter(|&id| self.loops[id].blocks.len() <= MAX_TIMED_BLOCKS);
        around.map(Region::Loop).filter(|&region| self.size(region) <= MAX_TIMED).unwrap_or(Region::Block(block))
    }

    fn holds(&self, region: Region, block: Block) -> bool {
        match region {
            Region::Loop(id) => self.loops.of_block(block) == Some(id),
            Region::Block(only) => block == only,
        }
    }

    fn blocks(&self, region: Region) -> Vec<Block> {
        match region {
            Region::Loop(id) => self.loops[id].blocks.clone(),
            Region::Block(block) => vec![block],
        }
    }

    fn size(&self, region: Region) -> usize {
        self.blocks(region).into_iter().map(|block| self.original.insts(block).len()).sum()
    }

    fn runs(&self, region: Region) -> f64 {
        self.frequency(match region {
            Region::Loop(id) => self.loops[id].header,
            Region::Block(block) => block,
        })
    }
}

/// The instructions made since `mark`, each with its block.
fn placed(editor: &Editor<'_>, mark: Mark) -> Vec<(Value, Block)> {
    let real = editor.added(mark).into_iter().filter(|&value| !serves_hints(editor, value));
    real.filter_map(|value| Some((value, editor.block(value)?))).collect()
}

/// Whether a lane is extracted only for hints. Those make no code, or only that of `--count`, which must decide nothing.
fn serves_hints(editor: &Editor<'_>, value: Value) -> bool {
    let is_hint = |&user: &Value| editor.inst(user).effects() == Effects::HINT;
    editor.inst(value).kind == InstKind::Extract && editor.users(value).iter().all(is_hint)
}

/// Scalar integers are part of their instruction, and zero needs no memory. Other constants are loaded.
fn load_constants(target: &Target, function: &Function, inst: &Inst) -> Price {
    let is_shift = match inst.op() {
        Some(Op::Binary(op)) => op.is_shift(),
        Some(Op::Intrinsic(op)) => op.arity() == 3 && !op.takes_floats(),
        _ => false,
    };
    let is_loaded = |&&operand: &&Value| {
        let ty = function.ty(operand);
        match function.def(operand) {
            ValueDef::Constant(Constant::Bits(0)) => false,
            ValueDef::Constant(Constant::Bits(_)) if is_shift => false,
            ValueDef::Constant(Constant::Bits(_) | Constant::Lanes(_)) => ty.is_vector() || ty.element().is_float(),
            _ => false,
        }
    };
    let types = inst.operands.iter().filter(is_loaded).map(|&operand| function.ty(operand));
    let loads = types.map(|ty| target.price(Work::Load, ty.element(), ty.lanes()));
    loads.fold(Price::FREE, |sum, load| sum + load)
}
