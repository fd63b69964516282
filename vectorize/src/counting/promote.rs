//! Keeps counts in registers while a loop runs, since an addition to memory that threads share is slow.
//!
//! ```text
//! loop {                     pending = 0
//!     count #0 1             loop {
//!     if rare: call    =>        pending += 1
//! }                              if rare: count #0 pending; pending = 0; call
//!                            }
//!                            count #0 pending
//! ```
//!
//! Nothing is pending during a call that may not return. So a loop loses no count to `exit`, `longjmp` or an exception,
//! and `fork` copies none.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::{BinaryOp, Block, Builder, Effects, Function, Inst, InstKind, IntPredicate, Op, OpaqueKind};
use vplan_ir::{Scalar, Type, Value};

use super::probes::{count, start_of};
use super::records::Counter;

/// The most counts that are added on the ways out of one loop and before its calls. It bounds the growth of the code.
const MAX_FLUSHES: usize = 192;
/// The most counters, times the blocks that they are carried through.
const MAX_CARRIED: usize = 1 << 14;

pub(super) fn promote(function: &mut Function, cfg: &Cfg) {
    let loops = Loops::new(function, cfg);
    let mut blocks: FxHashMap<LoopId, Vec<Block>> = FxHashMap::default();
    for &block in cfg.reverse_post_order() {
        for id in std::iter::successors(loops.of_block(block), |&id| loops[id].parent) {
            blocks.entry(id).or_default().push(block);
        }
    }
    // A loop's header comes before those of the loops inside it. They have no counts left once it is promoted.
    for &header in cfg.reverse_post_order() {
        let Some(id) = loops.of_block(header).filter(|&id| loops[id].header == header) else { continue };
        let region = Region { cfg, loops: &loops, id, blocks: &blocks[&id] };
        let counts = region.blocks.iter().flat_map(|&block| function.body(block));
        let counters = counts.filter_map(|(_, inst)| counter_of(inst)).unique().collect_vec();
        if region.is_worthwhile(function, counters.len()) {
            counters.into_iter().for_each(|counter| region.carry(function, counter));
        }
    }
    skip_zeros(function);
}

fn counter_of(inst: &Inst) -> Option<Counter> {
    let InstKind::Opaque(opaque) = &inst.kind else { return None };
    (opaque.kind == OpaqueKind::Count).then_some(Counter(opaque.id.0))
}

/// Whether the function may not go on after an instruction, or may do so in two processes.
fn may_leave(inst: &Inst) -> bool {
    let InstKind::Opaque(opaque) = &inst.kind else { return false };
    matches!(opaque.kind, OpaqueKind::Call(_) | OpaqueKind::LastCall) && opaque.effects.contains(Effects::MAY_LEAVE)
}

/// A loop with all that is inside it.
struct Region<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    id: LoopId,
    /// In reverse post-order.
    blocks: &'a [Block],
}

impl Region<'_> {
    fn exits(&self, function: &Function) -> Vec<Block> {
        let successors = self.blocks.iter().flat_map(|&block| function.successors(block)).copied();
        successors.filter(|&to| !self.loops.contains(self.id, to)).unique().collect()
    }

    fn is_worthwhile(&self, function: &Function, counters: usize) -> bool {
        let calls = |&&block: &&Block| function.body(block).any(|(_, inst)| may_leave(inst));
        let calling = self.blocks.iter().filter(calls).collect_vec();
        // Before a call that each iteration makes, everything would be added to memory all the same.
        let is_frequent = |&&block: &&Block| {
            self.loops.of_block(block) != Some(self.id)
                || self.loops[self.id].latches.iter().all(|&latch| self.cfg.dominates(block, latch))
        };
        !calling.iter().any(is_frequent)
            && counters * (calling.len() + self.exits(function).len()) <= MAX_FLUSHES
            && counters * self.blocks.len() <= MAX_CARRIED
    }

    /// Carries what is pending for one counter through the blocks, and adds it wherever they may be left.
    fn carry(&self, function: &mut Function, counter: Counter) {
        let zero = function.splat_bits(Scalar::I64, 0);
        let mut at_end: FxHashMap<Block, Value> = FxHashMap::default();
        let mut phis: Vec<(Block, Value)> = Vec::new();
        for &block in self.blocks {
            let pending = match self.cfg.predecessors(block) {
                [only] => at_end[only],
                _ => {
                    let phi = Builder::new(function, block).phi(Scalar::I64, &[]);
                    phis.push((block, phi));
                    phi
                }
            };
            at_end.insert(block, carry_through(function, block, counter, pending));
        }
        for exit in self.exits(function) {
            let phi = Builder::new(function, exit).phi(Scalar::I64, &[]);
            function.insert(exit, start_of(function, exit), count(counter, phi), Type::VOID);
            phis.push((exit, phi));
        }
        for (block, phi) in phis {
            for &from in self.cfg.predecessors(block) {
                Builder::new(function, block).add_incoming(phi, from, at_end.get(&from).copied().unwrap_or(zero));
            }
        }
    }
}

/// Gives what is pending at the end of a block.
fn carry_through(function: &mut Function, block: Block, counter: Counter, mut pending: Value) -> Value {
    let zero = function.splat_bits(Scalar::I64, 0);
    let mut position = 0;
    while let Some(&value) = function.insts(block).get(position) {
        let inst = function.inst(value).expect("a block holds instructions");
        if counter_of(inst) == Some(counter) {
            let sum = Inst::new(InstKind::Op(Op::Binary(BinaryOp::Add)), &[pending, inst.operands[0]]);
            function.redefine(value, vplan_ir::ValueDef::Inst(sum), Scalar::I64.into());
            pending = value;
        } else if may_leave(inst) && pending != zero {
            function.insert(block, position, count(counter, pending), Type::VOID);
            pending = zero;
        }
        position += 1;
    }
    pending
}

/// Branches around each count whose amount may be zero, as most are on a way out of a nest.
fn skip_zeros(function: &mut Function) {
    let insts = function.blocks().flat_map(|block| function.body(block));
    let counts = insts.filter(|(_, inst)| counter_of(inst).is_some()).map(|(value, inst)| (value, inst.operands[0]));
    for (value, amount) in counts.filter(|&(_, amount)| function.constant_bits(amount).is_none()).collect_vec() {
        let Some(block) = function.block_of(value) else { continue };
        let next = function.block_after(block);
        let [adding, after] = ["count.add", "count.done"].map(|name| {
            let new = function.add_block();
            function.set_block_name(new, name);
            function.move_block(new, next);
            new
        });
        let following = function.insts(block).iter().copied().skip_while(|&it| it != value).nth(1);
        function.move_tail(block, following.expect("a block ends in a terminator"), after);
        function.take_last(block);
        function.place(value, adding, 0);
        Builder::new(function, adding).jump(after);
        let mut ir = Builder::new(function, block);
        let zero = ir.int(Scalar::I64, 0);
        let is_zero = ir.op(IntPredicate::Eq, &[amount, zero]);
        ir.branch(is_zero, after, adding);
    }
}
