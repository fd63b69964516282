//! Which loops are worth a fast path, and what each of those guesses about the way through its body.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Atom, Expr, LoopId};
use vplan_ir::{Block, Effects, Function, Goal, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::bytes::field_type;
use super::calls::Call;
use super::choices::Counters;
use super::lanes::moves_pairs;
use super::periods::Period;
use crate::loops::scalar::{Analyses, instructions};
use crate::loops::tuning::TUNING;

/// A larger loop is no kernel. That goes for the loop as it stands, and for its copy.
const MAX_BLOCKS: usize = 48;
const MAX_INSTRUCTIONS: usize = 400;
/// A longer inner loop is not unrolled, even if its count is known.
const MAX_TURNS: i128 = 16;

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

/// The guesses for the fast paths of a loop. Those that unroll are for different runs, and are tried in order at run time. Of
/// any others, the first that pays is taken.
pub fn for_loop(analyses: Analyses<'_>, id: LoopId) -> Vec<Guess> {
    let Some(source) = Source::new(analyses, id) else { return Vec::new() };
    let Some(guess) = source.warm_way(&source.blocked) else { return Vec::new() };
    match source.inner_loops(&guess)[..] {
        [] => {
            let single = [Some(guess.clone()), source.wider(&guess)].into_iter().flatten();
            source.repeated(guess).into_iter().chain(single.filter_map(|it| source.if_simpler(it))).collect()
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
        if function.attrs.goal != Goal::Speed
            || loops.of_block(latch) != Some(id)
            || !is_plain_latch
            || !has_plain_state
        {
            return None;
        }
        let blocks = analyses.blocks_of(id, MAX_BLOCKS, MAX_INSTRUCTIONS)?;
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
        let may_trap = matches!(inst.kind, InstKind::Load(access) | InstKind::Store(access) if access.may_trap);
        let is_handled = self.is_spelled_out(value, inst) || instructions::marked_slot(self.function, inst).is_some();
        may_trap || (!is_handled && instructions::blocker(self.analyses, self.id, value, inst).is_some())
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

    /// The guess that nothing runs under the outermost condition of any blocked block: not just that a `push` has room,
    /// but that there is none.
    fn wider(&self, narrow: &Guess) -> Option<Guess> {
        let cfg = self.analyses.cfg;
        let cold = self.blocks.iter().copied().filter(|block| !narrow.blocks.contains(block)).collect_vec();
        let leads_there =
            |&block: &Block| !cfg.dominates(block, self.latch) && cold.iter().any(|&it| cfg.dominates(block, it));
        let wide = self.warm_way(&self.blocks.iter().copied().filter(leads_there).collect_vec())?;
        (wide.blocks != narrow.blocks).then_some(wide)
    }

    /// The blocks that are left without the `blocked` ones and without the cold edges, if they get to the latch.
    fn warm_way(&self, blocked: &[Block]) -> Option<Guess> {
        let mut reached: FxHashSet<Block> = FxHashSet::from_iter([self.header()]);
        let mut guess = Guess {
            blocks: Vec::new(),
            cold_edges: Vec::new(),
            inner: None,
            period: None,
            has_cold_path: false,
            likelihood: 1.0,
        };
        for &block in &self.blocks {
            if !reached.contains(&block) {
                continue;
            }
            if blocked.contains(&block) {
                if self.analyses.cfg.dominates(block, self.latch) {
                    return None;
                }
                // Nothing says that this call is rare, but for its being under a condition.
                guess.likelihood = TUNING.call_is_cold;
                continue;
            }
            guess.blocks.push(block);
            let cold = self.cold_successor(block);
            guess.cold_edges.extend(cold.map(|to| (block, to)));
            reached.extend(self.function.successors(block).iter().filter(|&&to| Some(to) != cold));
        }
        guess.has_cold_path = guess.blocks.len() < self.blocks.len();
        guess.blocks.contains(&self.latch).then_some(guess)
    }

    /// The way out of a block that its weights call rare, or that is taken when a counter is at its bound.
    fn cold_successor(&self, block: Block) -> Option<Block> {
        let (branch, inst) = self.function.terminator(block).filter(|(_, inst)| inst.kind == InstKind::Branch)?;
        let side = match self.function.branch_weights(branch) {
            Some(&[first, second]) if u64::from(first.min(second)) * TUNING.cold_odds < first.max(second).into() => {
                usize::from(second < first)
            }
            _ => usize::from(!self.with_counters(|counters| outcome_at_bound(counters, inst.operands[0], 2))?),
        };
        let to = inst.blocks[side];
        // The last of some chunks may be empty, and then skips the loop over its items.
        let loops = self.analyses.loops;
        let mut inner = self.blocks.iter().filter_map(|&block| loops.of_block(block));
        let skips_loop = inner.any(|it| loops[it].preheader == Some(inst.blocks[1 - side]));
        let is_detour = self.blocks.contains(&to) && (!self.analyses.cfg.dominates(to, self.latch) || skips_loop);
        let is_own = self.analyses.loops.of_block(block) == Some(self.id);
        (is_detour && is_own).then_some(to)
    }

    /// The guess for a whole period, if the loop has one.
    fn repeated(&self, guess: Guess) -> Option<Guess> {
        let period = self.analyses.loops[self.id].is_innermost.then(|| Period::of(self.analyses, self.id))??;
        let size: usize = guess.blocks.iter().map(|&block| self.function.insts(block).len()).sum();
        (size * period.iterations as usize <= MAX_INSTRUCTIONS).then_some(Guess { period: Some(period), ..guess })
    }

    /// The guess, if its fast path is rid of anything that would block the loop or make it gather.
    fn if_simpler(&self, guess: Guess) -> Option<Guess> {
        let warm = guess.blocks.iter().flat_map(|&block| self.function.body(block)).collect_vec();
        let has_store = warm.iter().any(|(_, inst)| matches!(inst.kind, InstKind::Store(_)));
        if !guess.has_cold_path {
            return self.has_simpler_form(&warm, has_store).then_some(guess);
        }
        if has_store || self.function.phis(self.header()).any(|(phi, _)| self.sums_loads(phi, &guess)) {
            return Some(guess);
        }
        // The loop is there for what its cold path does, and the warm way is a search for the next time. In text, that is long.
        let mut loads = warm.iter().filter(|(_, inst)| matches!(inst.kind, InstKind::Load(_))).peekable();
        let is_text = loads.peek().is_some() && loads.all(|&(load, _)| self.function.ty(load).bits() <= 16);
        is_text.then_some(Guess { likelihood: TUNING.search_weight, ..guess })
    }

    fn has_simpler_form(&self, warm: &[(Value, &Inst)], has_store: bool) -> bool {
        let is_cell = |value: Value, inst: &Inst| {
            let element = self.function.ty(value).element();
            let is_load = matches!(inst.kind, InstKind::Load(_)) && (element == Scalar::Ptr || element.is_int());
            is_load && self.has_fixed_address(inst.operands[0], 3)
        };
        let cells = warm.iter().filter(|&&(value, inst)| has_store && is_cell(value, inst)).map(|&(value, _)| value);
        self.steers(&cells.collect(), warm)
            || warm.iter().any(|&(value, inst)| self.is_spelled_out(value, inst))
            || self.with_counters(|counters| warm.iter().any(|&(value, _)| counters.choice(value).is_some()))
    }

    /// Whether the next value of a phi of the header is computed from itself and from more than constants and loads.
    fn sums_loads(&self, phi: Value, guess: &Guess) -> bool {
        let is_own_step = |(value, inst): (Value, &Inst)| {
            let is_arithmetic = matches!(inst.op(), Some(Op::Binary(_) | Op::Intrinsic(_)));
            let has_term = inst.operands.iter().any(|&it| it != phi && !self.is_invariant(it));
            is_arithmetic && has_term && inst.operands.contains(&phi) && is_scalar(self.function, value)
        };
        guess.blocks.iter().flat_map(|&block| self.function.body(block)).any(is_own_step)
    }

    /// Whether an address is invariant, if what is loaded from such addresses is.
    fn has_fixed_address(&self, address: Value, depth: u32) -> bool {
        let Some(inst) = self.function.inst(address).filter(|_| !self.is_invariant(address)) else { return true };
        let is_step = matches!(inst.kind, InstKind::Gep(_) | InstKind::Load(_));
        is_step && depth > 0 && inst.operands.iter().all(|&operand| self.has_fixed_address(operand, depth - 1))
    }

    /// Whether any of these values goes into an address or into the test of an exit.
    fn steers(&self, sources: &FxHashSet<Value>, warm: &[(Value, &Inst)]) -> bool {
        let leaves = |inst: &Inst| inst.is_terminator() && inst.blocks.iter().any(|to| !self.blocks.contains(to));
        let users =
            warm.iter().filter(|(_, it)| leaves(it) || matches!(it.kind, InstKind::Load(_) | InstKind::Store(_)));
        let mut pending = users.filter_map(|(_, inst)| inst.operands.first().copied()).collect_vec();
        let mut seen: FxHashSet<Value> = FxHashSet::default();
        while let Some(value) = pending.pop().filter(|_| !sources.is_empty()) {
            if sources.contains(&value) {
                return true;
            }
            if !self.is_invariant(value) && seen.insert(value) {
                pending.extend(self.function.inst(value).into_iter().flat_map(|inst| &inst.operands));
            }
        }
        false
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

    /// A guess for each likely number of turns of a short inner loop.
    fn unrolled(&self, inner: LoopId, guess: &Guess) -> Vec<Guess> {
        let Some((turns, likelihood)) = self.likely_turns(inner) else { return Vec::new() };
        let size = |blocks: &[Block]| blocks.iter().map(|&block| self.function.insts(block).len()).sum::<usize>();
        let fits = |&turns: &u32| {
            size(&guess.blocks) + (turns as usize - 1) * size(&self.analyses.loops[inner].blocks) <= MAX_INSTRUCTIONS
        };
        let with_turns = |turns: u32| Guess {
            inner: Some(Inner::Unrolled(inner, turns)),
            likelihood: guess.likelihood * likelihood,
            ..guess.clone()
        };
        turns.into_iter().filter(fits).map(with_turns).collect()
    }

    /// The numbers of turns, and how likely each is.
    fn likely_turns(&self, inner: LoopId) -> Option<(Vec<u32>, f64)> {
        let own = &self.analyses.loops[inner];
        let latch = own.latch().filter(|_| own.is_innermost && own.parent == Some(self.id))?;
        let mut scev = self.analyses.scev(inner);
        let Some(count) = scev.exit_count(latch, false) else {
            return self.has_reloaded_bound(latch).then(|| (TUNING.likely_numbers.into(), TUNING.number_is_small));
        };
        let (least, most) = scev.bounds(&count.last).range(false);
        // The loop is not entered for no turns, though its bound may be 0.
        let most = most.min(scev.bounds(&count.last.plus(1)).range(false).1 - 1).max(least);
        // Only the last of some chunks is short.
        let is_chunk =
            || count.last.values().into_iter().any(|value| !self.is_invariant(value) && self.is_minimum(value));
        if least == most || is_chunk() {
            return (most < MAX_TURNS).then(|| (vec![most as u32 + 1], 1.0));
        }
        let [bound] = count.last.values()[..] else { return None };
        let is_reloaded = self.function.inst(bound).is_some_and(|it| self.is_fixed_load(it));
        if !(self.is_invariant(bound) || is_reloaded) {
            return None;
        }
        let possible =
            TUNING.likely_numbers.into_iter().filter(|&turns| (least..=most).contains(&(i128::from(turns) - 1)));
        match most <= u8::MAX.into() {
            true => Some((possible.collect(), TUNING.narrow_number_is_small)),
            false => (is_reloaded || self.strides_by(bound)).then(|| (possible.collect(), TUNING.number_is_small)),
        }
    }

    fn is_minimum(&self, value: Value) -> bool {
        matches!(self.function.inst(value).and_then(Inst::op), Some(Op::Intrinsic(Intrinsic::UMin | Intrinsic::SMin)))
    }

    fn is_fixed_load(&self, inst: &Inst) -> bool {
        matches!(inst.kind, InstKind::Load(_)) && self.has_fixed_address(inst.operands[0], 3)
    }

    /// Whether a latch compares with a member that it has loaded again.
    fn has_reloaded_bound(&self, latch: Block) -> bool {
        let test =
            self.function.terminator(latch).and_then(|(_, branch)| self.function.inst(*branch.operands.first()?));
        let sides = test.into_iter().flat_map(|test| &test.operands);
        let mut sources = sides.filter_map(|&side| self.function.inst(instructions::original(self.function, side)));
        sources.any(|source| self.is_fixed_load(source))
    }

    /// Whether each iteration moves some address by a multiple of `bound`, as it does over pixels of so many channels.
    fn strides_by(&self, bound: Value) -> bool {
        let mut scev = self.analyses.scev(self.id);
        scev.enter_inner_loops();
        let bound = instructions::original(self.function, bound);
        let is_bound = |value: Value| instructions::original(self.function, value) == bound;
        let moves_by_bound = |address: &Expr| {
            let is_own = |atom: &Atom| *atom == Atom::Iteration(self.id);
            let (moving, _) = address.partition(|term| {
                term.factors
                    .iter()
                    .any(|it| is_own(it) || it.operands().iter().any(|inner| inner.any_atom(&mut { is_own })))
            });
            moving.values().into_iter().any(is_bound)
        };
        let insts = self.blocks.iter().flat_map(|&block| self.function.body(block));
        let mut accesses = insts.filter(|(_, inst)| inst.effects().intersects(Effects::READS | Effects::WRITES));
        accesses.any(|(_, inst)| {
            let address = inst.operands.first().filter(|&&it| self.function.ty(it) == Scalar::Ptr.into());
            address.is_some_and(|&address| moves_by_bound(&scev.of(address)) || self.walks_on(address))
        })
    }

    /// Whether an address is a pointer that the inner loop moves on, and hands back to the outer one.
    fn walks_on(&self, address: Value) -> bool {
        let is_outer_phi = |value: &Value| self.function.phis(self.header()).any(|(phi, _)| phi == *value);
        let is_inner_phi = |inst: &&Inst| inst.kind == InstKind::Phi && !is_outer_phi(&address);
        let starts = self.function.inst(address).filter(is_inner_phi).into_iter().flat_map(|inst| &inst.operands);
        starts.filter(|start| is_outer_phi(start)).any(|&start| {
            let mut scev = self.analyses.scev(self.id);
            let expr = scev.of(start);
            scev.affine(&expr, &mut Vec::new()).is_none()
        })
    }
}

fn is_scalar(function: &Function, value: Value) -> bool {
    let ty = function.ty(value);
    !ty.is_vector() && ty.element().is_element()
}

/// What a condition is when a counter has got to a bound, if it tests that for equality.
fn outcome_at_bound(counters: &Counters<'_>, condition: Value, depth: u32) -> Option<bool> {
    let function = counters.function;
    let inst = function.inst(condition)?;
    let either = |parts: [Value; 2], outcome: bool| {
        let is_at_bound = |part: Value| depth > 0 && outcome_at_bound(counters, part, depth - 1) == Some(outcome);
        parts.into_iter().any(is_at_bound).then_some(outcome)
    };
    match (inst.op()?, inst.operands.as_slice()) {
        (Op::ICmp(IntPredicate::Eq), _) => counters.counter_at_bound(condition).map(|_| true),
        (Op::ICmp(IntPredicate::Ne), _) => counters.counter_at_bound(condition).map(|_| false),
        (Op::Select, &[first, always, second]) if function.constant_bits(always) == Some(1) => {
            either([first, second], true)
        }
        (Op::Select, &[first, second, never]) if function.constant_bits(never) == Some(0) => {
            either([first, second], false)
        }
        _ => None,
    }
}
