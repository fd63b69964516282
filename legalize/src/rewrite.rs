//! Replaces single instructions by several, in time that is linear in their blocks.

use itertools::Itertools;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Builder, Function, Inst, Type, Value};

/// A function, and which of its instructions may change.
pub(crate) struct Editor<'a> {
    pub function: &'a mut Function,
    pub blocks: Vec<Block>,
    pub is_kept: &'a dyn Fn(Value) -> bool,
    pub is_changed: bool,
}

impl<'a> Editor<'a> {
    pub fn new(function: &'a mut Function, is_kept: &'a dyn Fn(Value) -> bool) -> Self {
        let has_work = |&block: &Block| !function.insts(block).iter().copied().all(is_kept);
        let blocks = function.blocks().filter(has_work).collect();
        Self::in_blocks(function, blocks, is_kept)
    }

    pub fn in_blocks(function: &'a mut Function, blocks: Vec<Block>, is_kept: &'a dyn Fn(Value) -> bool) -> Self {
        Self { function, blocks, is_kept, is_changed: false }
    }

    /// The instructions of a block that may change.
    pub fn body(&self, block: Block) -> impl Iterator<Item = (Value, &Inst)> {
        self.function.body(block).filter(|&(value, _)| !(self.is_kept)(value))
    }

    /// Those of all blocks.
    pub fn insts(&self) -> impl Iterator<Item = (Value, &Inst)> {
        self.blocks.iter().flat_map(|&block| self.body(block))
    }

    /// Offers each instruction that `wants` takes to `replace`, with the type of its result. That gives the value to stand in
    /// for it, or `None` to leave it. Tells whether one was replaced.
    pub fn rewrite(
        &mut self,
        wants: impl Fn(&Function, Value, &Inst) -> bool,
        mut replace: impl FnMut(&mut Builder<'_>, &Inst, Type) -> Option<Value>,
    ) -> bool {
        let wanted = self.insts().filter(|&(value, inst)| wants(self.function, value, inst));
        let wanted = wanted.map(|(value, _)| (self.function.block_of(value), value)).collect_vec();
        let mut has_replaced = false;
        for in_block in wanted.chunk_by(|first, second| first.0 == second.0) {
            let block = in_block[0].0.expect("an instruction is in a block");
            let mut pending = in_block.iter().map(|&(_, value)| value).peekable();
            rebuild(self.function, block, |ir, value| {
                pending.next_if_eq(&value)?;
                let inst = ir.function.inst(value)?.clone();
                replace(ir, &inst, ir.ty(value)).inspect(|_| has_replaced = true)
            });
        }
        self.is_changed |= has_replaced;
        has_replaced
    }
}

/// All blocks, in an order in which a definition comes before its uses, but for those in phis and in dead code.
pub(crate) fn definitions_first(function: &Function) -> Vec<Block> {
    let cfg = Cfg::new(function);
    let dead = function.blocks().filter(|&block| !cfg.is_reachable(block));
    cfg.reverse_post_order().iter().copied().chain(dead).collect()
}

/// Calls `visit` on each instruction of a block, in order, and puts what it builds in front of that instruction. If it gives
/// a value, the instruction takes on that value's definition, so that its users need not be found.
pub(crate) fn rebuild(
    function: &mut Function,
    block: Block,
    mut visit: impl FnMut(&mut Builder<'_>, Value) -> Option<Value>,
) {
    let mut order: Vec<Value> = Vec::new();
    for value in function.insts(block).to_vec() {
        // The builder adds before the terminator.
        let start = function.insts(block).len() - 1;
        let location = function.inst(value).and_then(|inst| inst.location);
        let mut ir = Builder::new(function, block).located(location);
        let result = visit(&mut ir, value);
        let built = |function: &Function| function.insts(block)[start..function.insts(block).len() - 1].to_vec();
        let mut steps = built(ir.function);
        if let Some(mut result) = result {
            // Only the last step has no user among the others. Any other result is copied.
            if steps.pop_if(|last| *last == result).is_none() {
                result = ir.bitcast(result, ir.ty(result));
            }
            function.redefine(value, function.def(result).clone(), function.ty(result));
        }
        order.extend(steps);
        order.push(value);
    }
    function.replace_insts(block, order);
}
