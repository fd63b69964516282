//! Blocks, their parameters, and the branches between them.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, InstBuilder, TrapCode};
use itertools::Itertools;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Inst, InstKind, Value};

use super::Emitter;
use super::masks::is_mask;
use crate::Error;

impl Emitter<'_> {
    /// Makes the new blocks and parameters, and removes the blocks that are gone.
    pub(super) fn lay_out(&mut self, cfg: &Cfg) -> Result<(), Error> {
        let gone = self.origins.blocks.iter().filter(|&(block, _)| !cfg.is_reachable(block));
        gone.for_each(|(_, &block)| self.cursor.func.layout.remove_block_and_insts(block));
        let mut previous = None;
        for block in self.ir.blocks().filter(|&block| cfg.is_reachable(block)) {
            let function = &mut *self.cursor.func;
            let made = self.origins.blocks.get(block).copied().unwrap_or_else(|| {
                let made = function.dfg.make_block();
                match previous {
                    Some(previous) => function.layout.insert_block_after(made, previous),
                    None => function.layout.append_block(made),
                }
                made
            });
            let arguments = if previous.replace(made).is_none() { self.ir.arguments() } else { &[] };
            let phis = self.ir.phis(block).map(|(phi, _)| phi);
            // Those that were imported have their parameters, and come first.
            let phis = phis.sorted_by_key(|&phi| !self.origins.values.contains_key(phi)).collect_vec();
            for &value in arguments.iter().chain(&phis).filter(|&&value| !self.origins.values.contains_key(value)) {
                let ty = self.register_type(value)?;
                self.registers.insert(value, self.cursor.func.dfg.append_block_param(made, ty));
            }
            self.blocks.insert(block, made);
            self.phis.insert(block, phis);
        }
        Ok(())
    }

    /// What the edge from one block to another passes.
    fn arguments(&mut self, from: Block, to: Block) -> Result<Vec<BlockArg>, Error> {
        let mut arguments = Vec::new();
        for phi in self.phis[to].clone() {
            let incoming = self.ir.inst(phi).and_then(|inst| inst.incoming(from)).expect("the function verifies");
            let mut register = self.value(incoming)?;
            if is_mask(self.ir.ty(phi)) {
                register = self.fit_mask(register, self.register_type(phi)?.lane_type());
            }
            arguments.push(BlockArg::Value(register));
        }
        Ok(arguments)
    }

    /// Ends a block. One that was imported has its terminator `old`. If that is still its end, only the edges may change.
    pub(super) fn terminator(
        &mut self,
        block: Block,
        value: Value,
        inst: &Inst,
        old: Option<clif::Inst>,
    ) -> Result<(), Error> {
        let edge = |&to: &Block| Ok::<_, Error>((self.blocks[to], self.arguments(block, to)?));
        let edges: Vec<(clif::Block, Vec<BlockArg>)> = inst.blocks.iter().map(edge).try_collect()?;
        let is_kept = self.origins.terminators.get(block) == Some(&value);
        if let Some(replaced) = old.filter(|_| !is_kept) {
            self.cursor.func.layout.remove_inst(replaced);
            self.cursor.goto_bottom(self.blocks[block]);
        }
        match (old.filter(|_| is_kept), &inst.kind) {
            // Each edge of a call has a block to itself, which nothing changes.
            (Some(old), _) if self.cursor.func.dfg.insts[old].opcode().is_call() => {}
            (Some(old), _) => {
                let dfg = &mut self.cursor.func.dfg;
                for (edge, (target, arguments)) in edges.into_iter().enumerate() {
                    let call = BlockCall::new(target, arguments, &mut dfg.value_lists);
                    dfg.insts[old].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)[edge] = call;
                }
            }
            (_, InstKind::Jump) => _ = self.cursor.ins().jump(edges[0].0, &edges[0].1),
            (_, InstKind::Branch) => {
                let condition = self.value(inst.operands[0])?;
                self.cursor.ins().brif(condition, edges[0].0, &edges[0].1, edges[1].0, &edges[1].1);
            }
            (_, InstKind::Switch) => {
                let subject = self.value(inst.operands[0])?;
                let mut here = self.blocks[block];
                for (&case, (target, arguments)) in inst.operands[1..].iter().zip(&edges[1..]) {
                    let case = self.value(case)?;
                    let next = self.cursor.func.dfg.make_block();
                    let is_hit = self.cursor.ins().icmp(IntCC::Equal, subject, case);
                    self.cursor.ins().brif(is_hit, *target, arguments, next, &[]);
                    self.cursor.func.layout.insert_block_after(next, std::mem::replace(&mut here, next));
                    self.cursor.goto_bottom(next);
                }
                self.cursor.ins().jump(edges[0].0, &edges[0].1);
            }
            (_, InstKind::Return) => {
                let results = self.values(&inst.operands)?;
                self.cursor.ins().return_(&results);
            }
            (_, InstKind::Unreachable) => _ = self.cursor.ins().trap(TrapCode::unwrap_user(1)),
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }
}
