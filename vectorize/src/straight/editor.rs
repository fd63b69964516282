//! Edits a function in steps that can be taken back, each in about constant time.
//!
//! The order of instructions lives here while the editor does. The function gets it back in [`Editor::finish`], and
//! until then keeps the instructions that were erased.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;
use smallvec::SmallVec;
use vplan_ir::{Block, Constant, Effects, Function, Inst, InstKind, Op, Type, Value, ValueDef};

/// The distance between the ranks of neighbours, where there is room.
const GAP: u64 = 1 << 24;
/// How many phis that only copy are looked through.
const MAX_COPIES: usize = 4;

#[derive(Clone, Copy)]
struct Node {
    block: Block,
    previous: Option<Value>,
    next: Option<Value>,
    /// Grows along the block.
    rank: u64,
}

#[derive(Clone, Default)]
struct Uses {
    count: u32,
    /// Whatever has used the value at some time. Taking one out would cost a search.
    users: SmallVec<[Value; 2]>,
}

#[derive(Clone, Copy)]
enum Change {
    Created(Value),
    Erased { value: Value, block: Block, next: Value },
    Moved { value: Value, next: Value },
    Operand { user: Value, index: usize, old: Value },
}

/// A moment that the editor can go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

pub(super) struct Editor<'f> {
    function: Cow<'f, Function>,
    nodes: SecondaryMap<Value, Node>,
    uses: SecondaryMap<Value, Uses>,
    log: Vec<Change>,
}

/// Questions.
impl<'f> Editor<'f> {
    pub fn new(function: &'f Function) -> Self {
        let instructions: usize = function.blocks().map(|block| function.insts(block).len()).sum();
        // Constants have ids too.
        let values = instructions * 3 / 2;
        let nodes = SecondaryMap::with_capacity(values);
        let uses = SecondaryMap::with_capacity(values);
        let mut this = Self { function: Cow::Borrowed(function), nodes, uses, log: Vec::new() };
        for block in function.blocks() {
            let insts = function.insts(block);
            for (position, &value) in insts.iter().enumerate() {
                let previous = insts[..position].last().copied();
                let next = insts.get(position + 1).copied();
                this.nodes.insert(value, Node { block, previous, next, rank: (position as u64 + 1) * GAP });
                this.count_uses(value, true);
            }
        }
        this
    }

    /// For definitions and types. Its blocks are out of date.
    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// The instruction of a value that is known to have one.
    pub fn inst(&self, value: Value) -> &Inst {
        self.function.inst(value).expect("only an instruction is asked for")
    }

    /// The block of an instruction that has not been erased.
    pub fn block(&self, value: Value) -> Option<Block> {
        self.nodes.get(value).map(|node| node.block)
    }

    /// Whether a value is an instruction that has not been erased.
    pub fn is_placed(&self, value: Value) -> bool {
        self.nodes.contains_key(value)
    }

    /// The instructions that a block has now, in order.
    pub fn insts(&self, block: Block) -> Vec<Value> {
        let last = self.function.insts(block).last().copied();
        let mut insts = std::iter::successors(last, |&value| self.nodes[value].previous).collect_vec();
        insts.reverse();
        insts
    }

    /// The operation of a value, with its operands.
    pub fn op(&self, value: Value) -> Option<(Op, &[Value])> {
        let inst = self.function.inst(value)?;
        Some((inst.op()?, &inst.operands))
    }

    pub fn is_phi(&self, value: Value) -> bool {
        self.function.inst(value).is_some_and(|inst| inst.kind == InstKind::Phi)
    }

    /// The first instruction from `value` on that is no hint.
    pub fn after_hints(&self, mut value: Value) -> Value {
        while self.inst(value).effects() == Effects::HINT {
            value = self.next(value);
        }
        value
    }

    /// The first instruction from `value` on that is no phi.
    pub fn after_phis(&self, mut value: Value) -> Value {
        while self.is_phi(value) {
            value = self.next(value);
        }
        value
    }

    /// What a value is a copy of, by phis that have one edge. Such phis take values out of loops.
    pub fn uncopied(&self, mut value: Value) -> Value {
        for _ in 0..MAX_COPIES {
            match self.function.inst(value).filter(|inst| inst.kind == InstKind::Phi).map(|phi| &phi.operands[..]) {
                // The result of an `invoke` exists only on one edge.
                Some(&[source]) if !self.function.inst(source).is_some_and(Inst::is_terminator) => value = source,
                _ => break,
            }
        }
        value
    }

    /// Orders the instructions of one block.
    pub fn rank(&self, value: Value) -> u64 {
        self.nodes[value].rank
    }

    /// What follows an instruction that is no terminator.
    pub fn next(&self, value: Value) -> Value {
        self.nodes[value].next.expect("a terminator follows")
    }

    pub fn use_count(&self, value: Value) -> u32 {
        self.uses.get(value).map_or(0, |uses| uses.count)
    }

    /// The instructions that use an instruction, each once.
    pub fn users(&self, value: Value) -> Vec<Value> {
        let users = self.uses.get(value).into_iter().flat_map(|uses| uses.users.iter().copied());
        users.filter(|&user| self.is_placed(user) && self.inst(user).operands.contains(&value)).unique().collect()
    }

    pub fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    /// The instructions made since `mark` that are still there, oldest first.
    pub fn added(&self, mark: Mark) -> Vec<Value> {
        self.created(mark).filter(|&value| self.is_placed(value)).collect()
    }

    /// The instructions from before `mark` that have been erased since, each with the block that it was in.
    pub fn removed(&self, mark: Mark) -> Vec<(Value, Block)> {
        let created: FxHashSet<Value> = self.created(mark).collect();
        let erased = self.log[mark.0..].iter().filter_map(|&change| match change {
            Change::Erased { value, block, .. } => Some((value, block)),
            _ => None,
        });
        erased.filter(|(value, _)| !created.contains(value)).collect()
    }

    fn created(&self, mark: Mark) -> impl Iterator<Item = Value> {
        self.log[mark.0..].iter().filter_map(|&change| if let Change::Created(new) = change { Some(new) } else { None })
    }
}

/// Changes.
impl Editor<'_> {
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.function.to_mut().constant(ty, constant)
    }

    /// Makes an instruction just before `next`.
    pub fn create(&mut self, inst: Inst, ty: Type, next: Value) -> Value {
        let value = self.function.to_mut().add_value(ValueDef::Inst(inst), ty);
        self.link(value, next);
        self.count_uses(value, true);
        self.log.push(Change::Created(value));
        value
    }

    pub fn erase(&mut self, value: Value) {
        self.log.push(Change::Erased { value, block: self.nodes[value].block, next: self.next(value) });
        self.count_uses(value, false);
        self.unlink(value);
    }

    /// Moves an instruction within its block.
    pub fn move_before(&mut self, value: Value, next: Value) {
        self.log.push(Change::Moved { value, next: self.next(value) });
        self.unlink(value);
        self.link(value, next);
    }

    /// Erases an instruction, and has its users take `new` instead.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.users(old).into_iter().for_each(|user| self.replace_in(user, old, new));
        self.erase(old);
    }

    pub fn replace_in(&mut self, user: Value, old: Value, new: Value) {
        for index in self.inst(user).operands.iter().positions(|&operand| operand == old).collect_vec() {
            self.log.push(Change::Operand { user, index, old });
            self.set_operand(user, index, new);
        }
    }

    /// Erases whatever the changes since `mark` have left with no use and no effect.
    pub fn remove_dead(&mut self, mark: Mark) {
        let mut suspects: Vec<Value> = Vec::new();
        for &change in &self.log[mark.0..] {
            match change {
                Change::Created(value) => suspects.push(value),
                Change::Erased { value, .. } => suspects.extend(&self.inst(value).operands),
                Change::Operand { old, .. } => suspects.push(old),
                Change::Moved { .. } => {}
            }
        }
        self.remove_unused(suspects);
    }

    /// Erases what only an instruction that has been erased was using.
    pub fn remove_unused_operands(&mut self, erased: Value) {
        self.remove_unused(self.inst(erased).operands.to_vec());
    }

    fn remove_unused(&mut self, mut suspects: Vec<Value>) {
        while let Some(value) = suspects.pop() {
            if self.is_placed(value) && self.use_count(value) == 0 && is_removable(self.inst(value)) {
                suspects.extend(&self.inst(value).operands);
                self.erase(value);
            }
        }
    }

    /// Takes back every change since `mark`.
    pub fn undo(&mut self, mark: Mark) {
        for change in self.log.split_off(mark.0).into_iter().rev() {
            match change {
                Change::Created(value) => {
                    self.count_uses(value, false);
                    self.unlink(value);
                    self.function.to_mut().remove_value(value);
                }
                Change::Erased { value, next, .. } => {
                    self.link(value, next);
                    self.count_uses(value, true);
                }
                Change::Moved { value, next } => {
                    self.unlink(value);
                    self.link(value, next);
                }
                Change::Operand { user, index, old } => self.set_operand(user, index, old),
            }
        }
    }

    /// The function as it is now, if any change stands.
    pub fn finish(self) -> Option<Function> {
        if self.log.is_empty() {
            return None;
        }
        let bodies = self.function.blocks().map(|block| (block, self.insts(block))).collect_vec();
        let mut function = self.function.into_owned();
        for (block, insts) in bodies {
            function.replace_insts(block, insts);
        }
        Some(function)
    }

    fn set_operand(&mut self, user: Value, index: usize, new: Value) {
        let inst = self.function.to_mut().inst_mut(user).expect("a user is an instruction");
        let old = std::mem::replace(&mut inst.operands[index], new);
        count_use(&mut self.uses, old, user, false);
        count_use(&mut self.uses, new, user, true);
    }

    fn count_uses(&mut self, user: Value, is_added: bool) {
        for &operand in self.function.inst(user).into_iter().flat_map(|inst| &inst.operands) {
            count_use(&mut self.uses, operand, user, is_added);
        }
    }

    fn unlink(&mut self, value: Value) {
        let Node { previous, next, .. } = self.nodes.remove(value).expect("the instruction is in a block");
        previous.into_iter().for_each(|previous| self.nodes[previous].next = next);
        next.into_iter().for_each(|next| self.nodes[next].previous = previous);
    }

    fn link(&mut self, value: Value, next: Value) {
        let block = self.nodes[next].block;
        let previous = self.nodes[next].previous.replace(value);
        previous.into_iter().for_each(|previous| self.nodes[previous].next = Some(value));
        self.nodes.insert(value, Node { block, previous, next: Some(next), rank: 0 });

        // Dietz and Sleator: spread out as many followers as it takes to find a gap of their number squared.
        let low = previous.map_or(0, |previous| self.nodes[previous].rank);
        let mut crowd: SmallVec<[Value; 4]> = [value].into_iter().collect();
        let step = loop {
            let parts = crowd.len() as u64 + 1;
            let Some(follower) = self.nodes[crowd[crowd.len() - 1]].next else { break GAP };
            match self.nodes[follower].rank - low {
                room if room >= parts * parts => break room / parts,
                _ => crowd.push(follower),
            }
        };
        (1..).zip(crowd).for_each(|(place, value)| self.nodes[value].rank = low + place * step);
    }
}

fn count_use(uses: &mut SecondaryMap<Value, Uses>, value: Value, user: Value, is_added: bool) {
    let uses = uses.entry(value).expect("an operand has not been removed").or_default();
    uses.count = if is_added { uses.count + 1 } else { uses.count - 1 };
    if is_added && uses.users.last() != Some(&user) {
        uses.users.push(user);
    }
}

fn is_removable(inst: &Inst) -> bool {
    let is_plain = !inst.is_terminator() && !matches!(inst.kind, InstKind::Opaque(_) | InstKind::Alloca { .. });
    is_plain && (Effects::READS | Effects::NEEDS_GUARD).contains(inst.effects())
}
