//! A fast path while it is being built.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{Block, Builder, Function, Inst, InstKind, Op, Value};

use crate::loops::scalar::Premises;

/// Values, each with the one that takes its place.
pub type Replacements = FxHashMap<Value, Value>;

pub struct Body<'f> {
    pub function: &'f mut Function,
    /// The blocks before the loop, in order. Each ends in a guard, but for the last, which is the preheader.
    pub entry: Vec<Block>,
    /// The blocks of the loop, from the header to the latch. Each edge but the one back goes to a later block.
    pub blocks: Vec<Block>,
    /// Where a guard sends the runs that it refuses.
    pub refused: Block,
    /// Where the loop leaves to, for the source loop to run that iteration.
    pub side_exit: Block,
    /// Where the latch goes when the source loop is done. It has a phi for each of the source loop's exit.
    pub finished: Block,
    /// For each phi of the source loop's header, what it is at the start of an iteration.
    pub state: Vec<Value>,
    pub premises: Premises,
    /// What rests on a premise even in the first iteration: values of the entry, which may be wrong, and accesses, which the
    /// source loop may not get to.
    ///
    /// The entry runs before the premises are checked, so it must not load by these. In `*p = q; x = self->v->size`, `v` may be null
    /// until that store has set it.
    pub unchecked: FxHashSet<Value>,
    /// Whether a guard tests one of those, so that the source loop may go another way even in its first iteration.
    pub has_unchecked_guard: bool,
}

impl Body<'_> {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn latch(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn preheader(&self) -> Block {
        self.entry[self.entry.len() - 1]
    }

    pub fn inst(&self, value: Value) -> &Inst {
        self.function.inst(value).expect("a block holds instructions")
    }

    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        self.function.inst_mut(value).expect("a block holds instructions")
    }

    pub fn terminator(&self, block: Block) -> Value {
        self.function.terminator(block).expect("a block has a terminator").0
    }

    /// The instructions of the loop, in order.
    pub fn values(&self) -> Vec<Value> {
        self.blocks.iter().flat_map(|&block| self.function.insts(block)).copied().collect()
    }

    pub fn phis(&self, block: Block) -> Vec<Value> {
        self.function.phis(block).map(|(phi, _)| phi).collect()
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.function.block_of(value).is_none_or(|block| !self.blocks.contains(&block))
    }

    /// Those of these values that are in the loop, and all of its values that they are computed from, in any iteration.
    pub fn slice(&self, mut pending: Vec<Value>) -> FxHashSet<Value> {
        let mut seen: FxHashSet<Value> = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !self.is_invariant(value) && seen.insert(value) {
                pending.extend(&self.inst(value).operands);
            }
        }
        seen
    }

    /// What a phi of the header takes on entry, and on the way back.
    pub fn start_and_next(&self, phi: Value) -> [Value; 2] {
        [self.preheader(), self.latch()].map(|from| self.inst(phi).incoming(from).expect("the header has both edges"))
    }

    /// The blocks of the loop that lead to one other than the header, once for each edge.
    pub fn predecessors(&self, block: Block) -> Vec<Block> {
        let edges = |&from: &Block| self.function.successors(from).iter().filter(|&&to| to == block).map(move |_| from);
        self.blocks.iter().flat_map(edges).collect()
    }

    /// The blocks that each complete iteration passes: those that no edge goes around.
    pub fn certain_blocks(&self) -> Vec<Block> {
        let mut furthest = 0;
        let mut certain: Vec<Block> = Vec::new();
        for (position, &block) in self.blocks.iter().enumerate() {
            if furthest <= position {
                certain.push(block);
            }
            let successors = self.function.successors(block).iter();
            furthest =
                successors.filter_map(|to| self.blocks.iter().position(|it| it == to)).fold(furthest, usize::max);
        }
        certain
    }

    pub fn may_leave(&self, block: Block) -> bool {
        self.function.successors(block).contains(&self.side_exit)
    }

    pub fn may_leave_at_first(&self, block: Block) -> bool {
        self.may_leave(block) && !self.premises.guarded_exits.contains(&self.terminator(block))
    }

    /// The values of the loop that decide whether it goes on.
    pub fn tested_by_exits(&self) -> FxHashSet<Value> {
        let exiting = self.blocks.iter().filter(|&&block| self.may_leave(block) || block == self.latch());
        self.slice(exiting.map(|&block| self.terminator(block)).collect())
    }

    /// Makes the loop read other values in the place of these, and removes those that it had defined.
    pub fn replace(&mut self, replacements: &Replacements) {
        let last_of = |value: Value| std::iter::successors(Some(value), |it| replacements.get(it).copied()).last();
        for user in self.values().into_iter().chain(self.phis(self.finished)) {
            self.inst_mut(user).operands.iter_mut().for_each(|it| *it = last_of(*it).unwrap_or(*it));
        }
        self.state.iter_mut().for_each(|it| *it = last_of(*it).unwrap_or(*it));
        for &block in &self.blocks {
            self.function.retain_insts(block, |value| !replacements.contains_key(&value));
        }
    }

    pub fn replace_one(&mut self, old: Value, new: Value) {
        self.replace(&Replacements::from_iter([(old, new)]));
    }

    /// Removes an instruction that has no result.
    pub fn remove(&mut self, value: Value) {
        let home = self.function.block_of(value).expect("the instruction is in the loop");
        self.function.retain_insts(home, |other| other != value);
    }

    /// A builder at the end of the entry.
    pub fn at_entry(&mut self) -> Builder<'_> {
        let preheader = self.preheader();
        Builder::new(self.function, preheader)
    }

    /// A builder directly before an instruction that is no phi. The instruction starts a new block for that.
    pub fn before(&mut self, value: Value) -> Builder<'_> {
        let location = self.inst(value).location;
        let head = self.function.block_of(value).expect("the instruction is in the loop");
        let tail = self.function.add_block();
        self.function.move_tail(head, value, tail);
        let position = self.blocks.iter().position(|&block| block == head).expect("the instruction is in the loop");
        self.blocks.insert(position + 1, tail);
        let mut ir = Builder::new(self.function, head).located(location);
        ir.jump(tail);
        ir
    }

    /// Leaves the loop directly before an instruction, unless a condition that has been computed by then is `expected`.
    pub fn leave_unless(&mut self, condition: Value, expected: bool, before: Value) {
        let head = self.before(before).block;
        self.add_way_out(head, condition, expected, self.side_exit);
    }

    /// Refuses the runs in which an invariant condition is not `expected`.
    pub fn guard(&mut self, condition: Value, expected: bool) {
        // The source loop may never get to test it, and then it may be poison.
        let frozen = self.at_entry().op(Op::Freeze, &[condition]);
        let old = self.preheader();
        let new = self.function.add_block();
        self.function.move_tail(old, self.terminator(old), new);
        Builder::new(self.function, old).jump(new);
        self.entry.push(new);
        self.add_way_out(old, frozen, expected, self.refused);
    }

    /// Makes a branch of the jump that ends a block.
    fn add_way_out(&mut self, block: Block, condition: Value, expected: bool, out: Block) {
        let jump = self.inst_mut(self.terminator(block));
        jump.kind = InstKind::Branch;
        jump.operands.push(condition);
        jump.blocks.insert(usize::from(expected), out);
    }

    /// The guards, each as its condition and what that has to be.
    pub fn guards(&self) -> Vec<(Value, bool)> {
        let branches = self.entry.iter().dropping_back(1).map(|&block| self.inst(self.terminator(block)));
        branches.map(|branch| (self.inst(branch.operands[0]).operands[0], branch.blocks[1] == self.refused)).collect()
    }

    /// Every block that has been made for it.
    pub fn all_blocks(&self) -> Vec<Block> {
        [&self.entry[..], &self.blocks, &[self.refused, self.side_exit, self.finished]].concat()
    }
}
