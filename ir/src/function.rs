//! A function: its values, its blocks and their order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::{SecondaryMap, SlotMap};

use crate::{
    AliasOracle, Constant, FunctionAttrs, Inst, InstKind, LoopHints, Type, Value, ValueAttrs, ValueDef, low_bits,
};

slotmap::new_key_type! {
    /// A basic block of a [`Function`].
    pub struct Block;
}

#[derive(Clone, Debug)]
struct ValueData {
    def: ValueDef,
    ty: Type,
    block: Option<Block>,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    insts: Vec<Value>,
    previous: Option<Block>,
    next: Option<Block>,
}

/// A function in SSA form. A clone has the same ids, so a host's side tables serve both.
///
/// Methods panic when given an id that this function never made, or has removed.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// The type that it returns.
    pub result: Type,
    /// Facts about all of it.
    pub attrs: FunctionAttrs,
    /// Explains the tags and scopes of its accesses. With none, they say nothing.
    pub alias_oracle: Option<Arc<dyn AliasOracle>>,
    arguments: Vec<Value>,
    values: SlotMap<Value, ValueData>,
    blocks: SlotMap<Block, BlockData>,
    first_block: Option<Block>,
    last_block: Option<Block>,
    constants: FxHashMap<(Type, Constant), Value>,
    value_names: SecondaryMap<Value, Box<str>>,
    block_names: SecondaryMap<Block, Box<str>>,
    value_attrs: FxHashMap<Value, ValueAttrs>,
    loop_hints: FxHashMap<Value, LoopHints>,
    branch_weights: FxHashMap<Value, Box<[u32]>>,
}

/// The values that a new function has room for.
const USUAL_SIZE: usize = 128;

/// Values.
impl Function {
    /// A function with no blocks yet.
    pub fn new(name: &str, arguments: &[Type], result: Type) -> Self {
        let mut values: SlotMap<Value, ValueData> = SlotMap::with_capacity_and_key(USUAL_SIZE);
        let arguments = (0..)
            .zip(arguments)
            .map(|(position, &ty)| values.insert(ValueData { def: ValueDef::Argument(position), ty, block: None }))
            .collect();
        Self {
            name: name.into(),
            result,
            attrs: FunctionAttrs::default(),
            alias_oracle: None,
            arguments,
            values,
            blocks: SlotMap::with_key(),
            first_block: None,
            last_block: None,
            constants: FxHashMap::with_capacity_and_hasher(USUAL_SIZE / 5, rustc_hash::FxBuildHasher),
            value_names: SecondaryMap::new(),
            block_names: SecondaryMap::new(),
            value_attrs: FxHashMap::default(),
            loop_hints: FxHashMap::default(),
            branch_weights: FxHashMap::default(),
        }
    }

    /// The arguments, in order.
    pub fn arguments(&self) -> &[Value] {
        &self.arguments
    }

    /// Adds an argument after the others.
    pub fn add_argument(&mut self, ty: Type) -> Value {
        let argument = self.add_value(ValueDef::Argument(self.arguments.len() as u32), ty);
        self.arguments.push(argument);
        argument
    }

    /// Makes a value. An instruction is in no block until it is [placed](Self::place).
    pub fn add_value(&mut self, def: ValueDef, ty: Type) -> Value {
        self.values.insert(ValueData { def, ty, block: None })
    }

    /// Gives a value another definition, for one that was used before it was known.
    pub fn redefine(&mut self, value: Value, def: ValueDef, ty: Type) {
        let data = &mut self.values[value];
        (data.def, data.ty) = (def, ty);
    }

    /// The one value for this constant.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        *self.constants.entry((ty, constant)).or_insert_with_key(|(_, constant)| {
            self.values.insert(ValueData { def: ValueDef::Constant(constant.clone()), ty, block: None })
        })
    }

    /// The constant with the low bits of `bits` in every lane.
    pub fn splat_bits(&mut self, ty: impl Into<Type>, bits: u64) -> Value {
        let ty: Type = ty.into();
        self.constant(ty, Constant::Bits(bits & low_bits(ty.element().bits())))
    }

    /// Whether the value exists and has not been removed.
    pub fn has_value(&self, value: Value) -> bool {
        self.values.contains_key(value)
    }

    /// Where a value comes from.
    #[inline]
    pub fn def(&self, value: Value) -> &ValueDef {
        &self.values[value].def
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The instruction that defines a value, if one does.
    #[inline]
    pub fn inst(&self, value: Value) -> Option<&Inst> {
        if let ValueDef::Inst(inst) = &self.values[value].def { Some(inst) } else { None }
    }

    /// The instruction that defines a value, to change it.
    pub fn inst_mut(&mut self, value: Value) -> Option<&mut Inst> {
        if let ValueDef::Inst(inst) = &mut self.values[value].def { Some(inst) } else { None }
    }

    /// The bits of a constant that is the same in every lane.
    #[inline]
    pub fn constant_bits(&self, value: Value) -> Option<u64> {
        if let ValueDef::Constant(Constant::Bits(bits)) = self.values[value].def { Some(bits) } else { None }
    }

    /// The scalar in every lane of a vector that [`Builder::splat`](crate::Builder::splat) has made of no constant.
    pub fn splat_source(&self, vector: Value) -> Option<Value> {
        let shuffle = self.inst(vector)?;
        if !matches!(&shuffle.kind, InstKind::Shuffle(picks) if picks.iter().all(|&pick| pick == Some(0))) {
            return None;
        }
        let insert = self.inst(shuffle.operands[0]).filter(|inst| inst.kind == InstKind::Insert)?;
        (self.constant_bits(insert.operands[2]) == Some(0)).then_some(insert.operands[1])
    }

    /// Whether an instruction takes or gives a scalable vector, or asks for their length.
    pub fn is_scalable(&self, value: Value) -> bool {
        let has_scalable_operand = |inst: &Inst| inst.operands.iter().any(|&operand| self.ty(operand).is_scalable());
        self.ty(value).is_scalable()
            || self
                .inst(value)
                .is_some_and(|inst| matches!(inst.kind, InstKind::Scalable(_)) || has_scalable_operand(inst))
    }

    /// The block that holds an instruction.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.values[value].block
    }
}

/// Blocks, and the instructions in them.
impl Function {
    /// Makes an empty block, the last in the layout.
    pub fn add_block(&mut self) -> Block {
        let block = self.blocks.insert(BlockData::default());
        self.link(block, None);
        block
    }

    /// Moves a block in the layout to just before `next`, or to the end.
    pub fn move_block(&mut self, block: Block, next: Option<Block>) {
        self.unlink(block);
        self.link(block, next);
    }

    /// Removes a block and its instructions. Edges into it and uses of its values are the caller's to remove.
    pub fn remove_block(&mut self, block: Block) {
        self.retain_insts(block, |_| false);
        self.unlink(block);
        self.blocks.remove(block);
    }

    fn link(&mut self, block: Block, next: Option<Block>) {
        let previous = next.map_or(&mut self.last_block, |next| &mut self.blocks[next].previous).replace(block);
        *previous.map_or(&mut self.first_block, |previous| &mut self.blocks[previous].next) = Some(block);
        (self.blocks[block].previous, self.blocks[block].next) = (previous, next);
    }

    fn unlink(&mut self, block: Block) {
        let previous = self.blocks[block].previous;
        let next = self.blocks[block].next;
        *next.map_or(&mut self.last_block, |next| &mut self.blocks[next].previous) = previous;
        *previous.map_or(&mut self.first_block, |previous| &mut self.blocks[previous].next) = next;
    }

    /// Whether the block exists and has not been removed.
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks.contains_key(block)
    }

    /// The block that runs first, which is the first in the layout.
    pub fn entry(&self) -> Option<Block> {
        self.first_block
    }

    /// The blocks, in layout order.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(self.first_block, |&block| self.blocks[block].next)
    }

    /// The next block in the layout.
    pub fn block_after(&self, block: Block) -> Option<Block> {
        self.blocks[block].next
    }

    /// The instructions of a block, in order.
    pub fn insts(&self, block: Block) -> &[Value] {
        &self.blocks[block].insts
    }

    /// The instructions of a block, each with its value.
    pub fn body(&self, block: Block) -> impl DoubleEndedIterator<Item = (Value, &Inst)> + '_ {
        self.insts(block).iter().filter_map(|&value| Some((value, self.inst(value)?)))
    }

    /// The phis that open a block.
    pub fn phis(&self, block: Block) -> impl Iterator<Item = (Value, &Inst)> + '_ {
        self.body(block).take_while(|(_, inst)| matches!(inst.kind, InstKind::Phi))
    }

    /// The instruction that ends a block, once it has one.
    pub fn terminator(&self, block: Block) -> Option<(Value, &Inst)> {
        self.body(block).next_back().filter(|(_, inst)| inst.is_terminator())
    }

    /// The blocks that a block may go to, one for each edge.
    pub fn successors(&self, block: Block) -> &[Block] {
        self.terminator(block).map_or(&[], |(_, inst)| &inst.blocks)
    }

    /// Puts an instruction that is in no block at `position` in `block`.
    pub fn place(&mut self, value: Value, block: Block, position: usize) {
        self.values[value].block = Some(block);
        self.blocks[block].insts.insert(position, value);
    }

    /// Makes an instruction at `position` in `block`.
    pub fn insert(&mut self, block: Block, position: usize, inst: Inst, ty: Type) -> Value {
        let value = self.add_value(ValueDef::Inst(inst), ty);
        self.place(value, block, position);
        value
    }

    /// Gives a block these instructions, each of which is in it already or in no block. Those that it had and that are
    /// not among them are removed; their uses are the caller's to remove.
    pub fn replace_insts(&mut self, block: Block, insts: Vec<Value>) {
        let old = std::mem::replace(&mut self.blocks[block].insts, insts);
        old.iter().for_each(|&value| self.values[value].block = None);
        self.blocks[block].insts.iter().for_each(|&value| self.values[value].block = Some(block));
        for value in old {
            if self.values[value].block.is_none() {
                self.remove_value(value);
            }
        }
    }

    /// Takes the last instruction out of a block, to be [placed](Self::place) elsewhere.
    pub fn take_last(&mut self, block: Block) -> Option<Value> {
        self.blocks[block].insts.pop().inspect(|&value| self.values[value].block = None)
    }

    /// Has the phis of a block forget the edges from another.
    pub fn remove_incoming(&mut self, block: Block, from: Block) {
        for phi in self.phis(block).map(|(phi, _)| phi).collect::<Vec<Value>>() {
            let Some(inst) = self.inst_mut(phi) else { continue };
            let edges = inst.blocks.iter().copied().zip(inst.operands.iter().copied());
            (inst.blocks, inst.operands) = edges.filter(|&(source, _)| source != from).unzip();
        }
    }

    /// Moves the instructions of a block from `first` on to the end of `to`. The terminator is among them, so the phis of its
    /// successors then name `to`.
    pub fn move_tail(&mut self, block: Block, first: Value, to: Block) {
        let start = self.insts(block).iter().position(|&value| value == first).expect("the block holds `first`");
        for value in self.blocks[block].insts.split_off(start) {
            self.place(value, to, self.insts(to).len());
        }
        let phis = self.successors(to).iter().flat_map(|&successor| self.phis(successor));
        for phi in phis.map(|(phi, _)| phi).collect::<Vec<Value>>() {
            let edges = self.inst_mut(phi).into_iter().flat_map(|inst| &mut inst.blocks);
            edges.filter(|from| **from == block).for_each(|from| *from = to);
        }
    }

    /// Removes an instruction that is in no block. Its uses are the caller's to remove.
    pub fn remove_value(&mut self, value: Value) {
        self.values.remove(value);
    }

    /// Removes the instructions of a block that `keep` rejects. Their uses are the caller's to remove.
    pub fn retain_insts(&mut self, block: Block, mut keep: impl FnMut(Value) -> bool) {
        self.blocks[block].insts.retain(|&value| keep(value) || self.values.remove(value).is_none());
    }
}

/// Names and hints. None of them changes what a function computes.
impl Function {
    /// The name of a value. Names need not be unique: a host that wants that makes them so.
    pub fn value_name(&self, value: Value) -> Option<&str> {
        self.value_names.get(value).map(AsRef::as_ref)
    }

    /// Names a value.
    pub fn set_value_name(&mut self, value: Value, name: &str) {
        self.value_names.insert(value, name.into());
    }

    /// The name of a block.
    pub fn block_name(&self, block: Block) -> Option<&str> {
        self.block_names.get(block).map(AsRef::as_ref)
    }

    /// Names a block.
    pub fn set_block_name(&mut self, block: Block, name: &str) {
        self.block_names.insert(block, name.into());
    }

    /// What the host knows about a value.
    pub fn value_attrs(&self, value: Value) -> ValueAttrs {
        self.value_attrs.get(&value).copied().unwrap_or_default()
    }

    /// What the host knows about a value, to add to it.
    pub fn value_attrs_mut(&mut self, value: Value) -> &mut ValueAttrs {
        self.value_attrs.entry(value).or_default()
    }

    /// The hints of the loop that `branch` closes.
    pub fn loop_hints(&self, branch: Value) -> Option<&LoopHints> {
        self.loop_hints.get(&branch)
    }

    /// The hints of the loop that `branch` closes, to add to them.
    pub fn loop_hints_mut(&mut self, branch: Value) -> &mut LoopHints {
        self.loop_hints.entry(branch).or_default()
    }

    /// Removes the hints from a branch that has stopped closing its loop.
    pub fn take_loop_hints(&mut self, branch: Value) -> Option<LoopHints> {
        self.loop_hints.remove(&branch)
    }

    /// How often a terminator goes to each of its successors, relative to the others.
    pub fn branch_weights(&self, branch: Value) -> Option<&[u32]> {
        self.branch_weights.get(&branch).map(AsRef::as_ref)
    }

    /// Sets one weight for each successor of a terminator.
    pub fn set_branch_weights(&mut self, branch: Value, weights: &[u32]) {
        self.branch_weights.insert(branch, weights.into());
    }
}
