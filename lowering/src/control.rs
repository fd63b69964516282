//! Blocks, regions and branches.

use itertools::Itertools;
use vplan::{BlockId, LoopShape, RecipeId, Region, RegionKind};
use vplan_ir::{Block, Inst, InstKind, IntPredicate, Type, Value, sign_extend};
use vplan_recipes::{Opcode, Recipe, ValueId};

use crate::Lowerer;

impl Lowerer<'_> {
    /// Emits the blocks directly in `region`, or at the top.
    pub(crate) fn blocks_in(&mut self, region: Option<BlockId>) {
        let plan = self.plan;
        for block in plan.shallow_order(region) {
            let start = self.start_of(block);
            self.enter(start);
            self.is_scalable = plan.is_scalable(block);
            if self.is_scalable {
                self.rely_on_vscale();
            }
            match plan.region(block) {
                Some(inner @ Region { kind: RegionKind::Loop(shape), .. }) => self.lower_loop(block, inner, shape),
                Some(inner @ Region { kind: RegionKind::Replicator(width), .. }) => {
                    self.lower_replicator(block, inner, width.map_or(1, |width| width.lanes()));
                }
                Some(other) => unreachable!("{:?} has no lowering", other.kind),
                None => {
                    plan.recipes(block).filter(|&id| !plan[id].is_terminator()).for_each(|id| self.recipe(id));
                    self.end_block(block);
                }
            }
            self.last.insert(block, self.ir.block);
        }
    }

    fn start_of(&mut self, block: BlockId) -> Block {
        if !self.first.contains_key(block) {
            let start = self.ir.function.add_block();
            self.ir.function.set_block_name(start, &["vector.", self.plan.block_name(block)].concat());
            self.first.insert(block, start);
        }
        self.first[block]
    }

    /// Makes `block` the current one. If it is new, it becomes the last in the layout.
    pub(crate) fn enter(&mut self, block: Block) {
        if self.entered.insert(block) {
            self.ir.function.move_block(block, None);
            self.lowered.blocks.push(block);
        }
        self.ir.block = block;
    }

    fn targets(&mut self, block: BlockId) -> Vec<Block> {
        self.plan.successors(block).iter().map(|&to| self.start_of(to)).collect()
    }

    /// Moves on to the only successor of `block`, if it has one. One that nothing else leads to needs no new block.
    fn go_on(&mut self, block: BlockId) {
        for &next in self.plan.successors(block) {
            let has_phis = self.plan.phis(next).next().is_some();
            if self.plan.predecessors(next).len() == 1 && self.plan.parent(next) == self.plan.parent(block) && !has_phis
            {
                self.first.insert(next, self.ir.block);
            } else {
                let start = self.start_of(next);
                self.ir.jump(start);
            }
        }
    }

    /// Ends a basic block, unless it is the last of a region, which the region does.
    fn end_block(&mut self, block: BlockId) {
        let Some(id) = self.plan.terminator(block) else { return self.go_on(block) };
        let plan = self.plan;
        let targets = self.targets(block);
        self.ir.location = plan.location(id);
        match (&plan[id], targets.as_slice()) {
            (Recipe::Leave { to, phis, values }, _) => {
                for (&phi, &value) in phis.iter().zip(values) {
                    let value = self.scalar(value);
                    self.ir.add_incoming(phi, self.ir.block, value);
                    self.kept.push(value);
                }
                self.ir.jump(to.expect("a stage is lowered only as part of a chain"));
            }
            (Recipe::Instruction { opcode: Opcode::Switch, operands, .. }, [default, others @ ..]) => {
                let number = |&case: &ValueId| {
                    sign_extend(plan.constant_bits(case).expect("cases are constants"), plan.element(case).bits())
                };
                let cases = operands[1..].iter().map(number).zip(others.iter().copied()).collect_vec();
                let value = self.scalar(operands[0]);
                self.ir.switch(value, *default, &cases);
            }
            (branch, &[if_true, if_false]) => {
                let condition = self.condition(branch);
                let branch = self.ir.branch(condition, if_true, if_false);
                self.weigh(branch, id);
            }
            (_, []) => {}
            (other, _) => unreachable!("{:?} does not fit its successors", other.kind()),
        }
    }

    fn weigh(&mut self, branch: Value, recipe: RecipeId) {
        self.plan
            .chance(recipe)
            .into_iter()
            .for_each(|chance| self.ir.function.set_branch_weights(branch, &chance.weights()));
    }

    fn condition(&mut self, branch: &Recipe) -> Value {
        let lane = self.lane.unwrap_or(0);
        match *branch.operands().into_iter().map(|operand| self.lane_of(operand, lane)).collect_vec() {
            [index, end] => self.ir.op(IntPredicate::Eq, &[index, end]),
            ref operands => operands[0],
        }
    }

    fn lower_loop(&mut self, block: BlockId, region: Region, shape: LoopShape) {
        let plan = self.plan;
        let preheader = self.ir.block;
        let repeats = shape.max_rounds != Some(1);
        if !repeats {
            self.first.insert(region.entry, preheader);
        }
        let header = self.start_of(region.entry);
        if repeats {
            self.ir.jump(header);
        }
        self.loops.push((block, preheader));
        self.enter(header);
        let phis = plan.phis(region.entry).map(|id| self.open_header_phi(id, preheader, repeats)).collect_vec();
        self.blocks_in(Some(block));
        phis.into_iter().for_each(|phi| self.close_header_phi(phi));
        match (plan.terminator(region.exiting), plan.successors(block).first()) {
            (_, Some(_)) if !repeats => self.go_on(block),
            (Some(id), Some(&after)) => {
                let is_done = self.condition(&plan[id]);
                let after = self.start_of(after);
                let backedge = self.ir.branch(is_done, after, header);
                self.weigh(backedge, id);
                self.add_backedge(backedge);
            }
            _ if repeats => {
                let backedge = self.ir.jump(header);
                self.add_backedge(backedge);
            }
            _ => _ = self.ir.push(Inst::new(InstKind::Unreachable, &[]), Type::VOID),
        }
        self.loops.pop();
    }

    fn add_backedge(&mut self, backedge: Value) {
        self.lowered.backedges.push(backedge);
        if self.loops.len() == 1 {
            self.lowered.outer_backedges.push(backedge);
        }
    }

    fn lower_replicator(&mut self, block: BlockId, region: Region, lanes: u32) {
        let inner = self.plan.shallow_order(Some(block));
        for lane in 0..lanes {
            inner.iter().for_each(|&inner| _ = self.first.remove(inner));
            self.first.insert(region.entry, self.ir.block);
            self.lane = Some(lane);
            self.blocks_in(Some(block));
        }
        self.lane = None;
        self.go_on(block);
    }

    /// Emits `work` to run only if `condition` holds. Otherwise its result is poison.
    pub(crate) fn guarded(&mut self, condition: Value, work: impl FnOnce(&mut Self) -> Value) -> Value {
        let before = self.ir.block;
        let body = self.ir.function.add_block();
        let after = self.ir.function.add_block();
        self.ir.branch(condition, body, after);
        self.enter(body);
        let value = work(self);
        self.ir.jump(after);
        self.enter(after);
        match self.ir.ty(value) {
            Type::VOID => value,
            ty => {
                let skipped = self.ir.poison(ty);
                self.ir.phi(ty, &[(before, skipped), (body, value)])
            }
        }
    }
}
