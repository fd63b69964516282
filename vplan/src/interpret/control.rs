//! Blocks, regions and branches.

use itertools::Itertools;
use vplan_ir::interpret::Trap;
use vplan_recipes::{Opcode, Recipe, ValueId};

use super::{Cause, Machine, Outcome};
use crate::{BlockId, LoopShape, Region, RegionKind};

/// Where control goes after a block.
enum Flow {
    /// Along the edge to the block's successor at this position.
    Edge(BlockId, usize),
    /// To the end of the region, with whether a loop's branch says to leave.
    End(bool),
    Left(Outcome),
}

impl Machine<'_> {
    pub(super) fn run(&mut self) -> Result<Outcome, Cause> {
        match self.walk(self.plan.preheader())? {
            Flow::Left(outcome) => Ok(outcome),
            Flow::Edge(..) | Flow::End(_) => Err(Trap::Unreachable.into()),
        }
    }

    /// Runs from `block` on, for as long as control stays in the region that holds it.
    fn walk(&mut self, mut block: BlockId) -> Result<Flow, Cause> {
        let plan = self.plan;
        let mut arrival = None;
        loop {
            let flow = match plan.region(block) {
                Some(Region { kind: RegionKind::Loop(shape), entry, .. }) => self.run_loop(block, entry, shape)?,
                Some(Region { kind: RegionKind::Replicator(width), entry, .. }) => {
                    for lane in 0..width.map_or(1, |width| width.lanes() as usize * self.scale(block)) {
                        self.turn = Some(lane);
                        self.walk(entry)?;
                    }
                    self.turn = None;
                    self.onward(block, false)
                }
                None => self.run_block(block, arrival)?,
            };
            let Flow::Edge(from, position) = flow else { return Ok(flow) };
            let to = plan.successors(from)[position];
            if plan.parent(to) != plan.parent(block) {
                return Ok(flow);
            }
            // Edges between the same two blocks are in the same order at both ends.
            let earlier = plan.successors(from)[..position].iter().filter(|&&other| other == to).count();
            (block, arrival) = (to, plan.predecessors(to).iter().positions(|&other| other == from).nth(earlier));
        }
    }

    fn onward(&self, block: BlockId, is_done: bool) -> Flow {
        if self.plan.successors(block).is_empty() { Flow::End(is_done) } else { Flow::Edge(block, 0) }
    }

    fn run_loop(&mut self, region: BlockId, header: BlockId, shape: LoopShape) -> Result<Flow, Cause> {
        for round in 0..shape.max_rounds.unwrap_or(u64::MAX) {
            self.start_round(header, round)?;
            match self.walk(header)? {
                Flow::End(false) => {}
                Flow::End(true) => return Ok(self.onward(region, false)),
                side_exit => return Ok(side_exit),
            }
        }
        Err(Cause::TooManyRounds)
    }

    /// `arrival` is the position of the predecessor that led here; `None` at the start of a region.
    fn run_block(&mut self, block: BlockId, arrival: Option<usize>) -> Result<Flow, Cause> {
        let plan = self.plan;
        self.fuel = self.fuel.checked_sub(1).ok_or(Trap::OutOfFuel)?;
        for id in plan.recipes(block) {
            self.recipe = Some(id);
            match &plan[id] {
                recipe if recipe.is_terminator() => return self.branch(block, recipe),
                recipe if recipe.is_phi() => arrival.map_or(Ok(()), |arrival| self.join(block, recipe, arrival))?,
                _ => self.execute(id)?,
            }
        }
        Ok(self.onward(block, false))
    }

    fn branch(&self, block: BlockId, recipe: &Recipe) -> Result<Flow, Cause> {
        if let Recipe::Leave { to, phis, values } = recipe {
            let values = values.iter().map(|&value| self.lanes[value].clone()).collect();
            return Ok(Flow::Left(Outcome { to: *to, phis: phis.clone(), values }));
        }
        let read = |value: ValueId| self.get(value, self.turn.unwrap_or(0)).ok_or(Trap::PoisonCondition);
        let operands: Vec<u64> = recipe.operands().into_iter().map(read).try_collect()?;
        let holds = match recipe.as_instruction() {
            Some((Opcode::Switch, _)) => {
                let case = (1..operands.len()).find(|&case| operands[case] == operands[0]);
                return Ok(Flow::Edge(block, case.unwrap_or(0)));
            }
            Some((Opcode::BranchOnCount, _)) => operands[0] == operands[1],
            _ => operands[0] == 1,
        };
        Ok(if self.plan.successors(block).is_empty() {
            Flow::End(holds)
        } else {
            Flow::Edge(block, usize::from(!holds))
        })
    }
}
