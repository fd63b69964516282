//! Which loops are worth a fast path, and what each of those guesses about the way through its body.

mod cold;
mod turns;
mod worth;

use itertools::Itertools;
use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, Function, Inst, InstKind, Value};

use super::calls::Call;
use super::choices::Counters;

use super::float_pairs::moves_pairs;
use super::odd_integers::field_type;
use super::periods::Period;
use super::rings::Ring;
use crate::loops::scalar::{Analyses, instructions};
use crate::loops::tuning::TUNING;

/// A larger loop is no kernel. Its copy keeps to the same number of instructions.
const MAX_BLOCKS: usize = 48;
const MAX_INSTRUCTIONS: usize = 400;

/// The way through the body that one fast path takes.
#[derive(Clone)]
pub struct Guess {
    /// The blocks that it may pass, in reverse post-order.
    pub blocks: Vec<Block>,
    /// The edges among those that it does not take.
    pub cold_edges: Vec<(Block, Block)>,
    pub inner: Option<Inner>,
    /// The iterations that it takes as one, if those are several.
    pub period: Option<Period>,
    /// Whether the loop has a way round that this leaves out, so that it goes on after the fast path has left.
    pub has_cold_path: bool,
    pub likelihood: f64,
}

/// What becomes of the one inner loop that is not cold.
#[derive(Clone, Copy)]
pub enum Inner {
    /// Its header runs this many times.
    Unrolled(LoopId, u32),
    /// It skips the items that a filter rejects. Each of its iterations becomes one of the outer loop.
    Merged(LoopId),
}

/// The guesses for the fast paths of a loop. Those that unroll or guess a period are for different runs, and are tried in order at run time. Of
/// any others, the first that pays is taken.
pub fn for_loop(analyses: Analyses<'_>, id: LoopId) -> Vec<Guess> {
    let Some(source) = Source::new(analyses, id) else { return Vec::new() };
    let Some(guess) = source.warm_blocks(&source.blocked) else { return Vec::new() };
    match source.inner_loops(&guess)[..] {
        [] => {
            let single = [Some(guess.clone()), source.wider(&guess)].into_iter().flatten();
            source.for_periods(&guess).into_iter().chain(single.filter_map(|it| source.if_simpler(it))).collect()
        }
        [inner] if source.is_filter(inner) => vec![Guess { inner: Some(Inner::Merged(inner)), ..guess }],
        [inner] => source.unrolled(inner, &guess),
        _ => Vec::new(),
    }
}

struct Source<'a> {
    analyses: Analyses<'a>,
    function: &'a Function,
    id: LoopId,
    latch: Block,
    /// With those of inner loops, in reverse post-order.
    blocks: Vec<Block>,
    /// Those with an instruction that has no vector form.
    blocked: Vec<Block>,
}

impl<'a> Source<'a> {
    fn new(analyses: Analyses<'a>, id: LoopId) -> Option<Self> {
        let Analyses { function, loops, .. } = analyses;
        let latch = loops[id].preheader.and(loops[id].latch())?;
        let is_plain_latch = matches!(function.terminator(latch)?.1.kind, InstKind::Jump | InstKind::Branch);
        let has_plain_state = function.phis(loops[id].header).all(|(phi, _)| is_scalar(function, phi));
        if !function.attrs.may_grow()
            || loops.of_block(latch) != Some(id)
            || !is_plain_latch
            || !has_plain_state
            || analyses.profile(id).is_some_and(|profile| profile.is_cold)
        {
            return None;
        }
        let blocks = analyses.blocks_of(id, MAX_BLOCKS, MAX_INSTRUCTIONS)?;
        // An access that traps needs a scalar iteration in front of it, and it is no sign of a cold block.
        let may_trap = |inst: &Inst| matches!(inst.kind, InstKind::Load(it) | InstKind::Store(it) if it.may_trap);
        if blocks.iter().flat_map(|&block| function.body(block)).any(|(_, inst)| may_trap(inst)) {
            return None;
        }
        let mut source = Self { analyses, function, id, latch, blocks, blocked: Vec::new() };
        let is_blocked = |&block: &Block| function.body(block).any(|(value, inst)| source.is_blocking(value, inst));
        source.blocked = source.blocks.iter().copied().filter(is_blocked).collect();
        Some(source)
    }

    fn header(&self) -> Block {
        self.blocks[0]
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.analyses.loops.defines(self.id, self.function, value)
    }

    fn with_counters<T>(&self, ask: impl FnOnce(&Counters<'_>) -> T) -> T {
        let phis = self.function.phis(self.header());
        let phis = phis.filter_map(|(phi, inst)| Some((phi, inst.incoming(self.latch)?))).collect();
        ask(&Counters { function: self.function, phis, is_invariant: &|value| self.is_invariant(value) })
    }

    /// Whether an instruction has no vector form, even in a fast path.
    fn is_blocking(&self, value: Value, inst: &Inst) -> bool {
        let is_handled = self.is_spelled_out(value, inst) || instructions::marked_slot(self.function, inst).is_some();
        !is_handled && instructions::blocker(self.analyses, self.id, value, inst).is_some()
    }

    fn is_spelled_out(&self, value: Value, inst: &Inst) -> bool {
        let function = self.function;
        Call::of(function, inst).is_some()
            || moves_pairs(function, value, inst)
            || field_type(function, value, inst).is_some()
    }

    fn inner_loops(&self, guess: &Guess) -> Vec<LoopId> {
        let loops = guess.blocks.iter().filter_map(|&block| self.analyses.loops.of_block(block));
        loops.filter(|&own| own != self.id).unique().collect()
    }

    /// The guesses for a whole period, if the loop has one or may have.
    fn for_periods(&self, guess: &Guess) -> Vec<Guess> {
        if !self.analyses.loops[self.id].is_innermost || self.analyses.hints(self.id).no_unroll {
            return Vec::new();
        }
        let ring = || self.with_counters(|counters| Ring::of(counters, &guess.blocks));
        let of_ring = || ring().as_ref().map_or_else(Vec::new, Period::of_ring);
        let periods = Period::of(self.analyses, self.id).map_or_else(of_ring, |period| vec![period]);
        let size: usize = guess.blocks.iter().map(|&block| self.function.insts(block).len()).sum();
        let with_period = |period: Period| {
            let share = if period.is_guess { TUNING.narrow_number_is_small } else { 1.0 };
            Guess { period: Some(period), likelihood: share * guess.likelihood, ..guess.clone() }
        };
        periods.into_iter().filter(|it| size * it.iterations as usize <= MAX_INSTRUCTIONS).map(with_period).collect()
    }

    /// Whether an address is invariant, if what is loaded from such addresses is.
    fn has_fixed_address(&self, address: Value, depth: u32) -> bool {
        let Some(inst) = self.function.inst(address).filter(|_| !self.is_invariant(address)) else { return true };
        let is_step = matches!(inst.kind, InstKind::Gep(_) | InstKind::Load(_));
        is_step && depth > 0 && inst.operands.iter().all(|&operand| self.has_fixed_address(operand, depth - 1))
    }

    /// Whether the outer header only hands its phis to those of the inner one. Compilers make two such loops of one that
    /// has two ways back.
    fn is_filter(&self, inner: LoopId) -> bool {
        let inner = &self.analyses.loops[inner];
        let outer_phis = self.function.phis(self.header()).map(|(phi, _)| phi).collect_vec();
        let is_bare = self.function.insts(self.header()).len() == outer_phis.len() + 1;
        if !is_bare || inner.preheader != Some(self.header()) || inner.latch().is_none() {
            return false;
        }
        let starts =
            self.function.phis(inner.header).filter_map(|(_, inst)| inst.incoming(self.header())).collect_vec();
        // What follows the loop may read them too.
        let readers = self.function.blocks().flat_map(|block| self.function.body(block));
        let readings = readers.flat_map(|(_, inst)| &inst.operands).filter(|operand| starts.contains(operand)).count();
        readings == starts.len() && starts.iter().all_unique() && starts.iter().all(|start| outer_phis.contains(start))
    }
}

pub(super) fn is_scalar(function: &Function, value: Value) -> bool {
    let ty = function.ty(value);
    !ty.is_vector() && ty.element().is_element()
}
