//! Phis and inductions.

use itertools::Itertools;
use vplan_ir::interpret::{Lane, Trap, evaluate};
use vplan_ir::{BinaryOp, CastOp, Flags, Scalar, low_bits};
use vplan_recipes::{Recipe, Step, ValueId};

use super::{Cause, Machine};
use crate::BlockId;

impl Machine<'_> {
    /// Sets the phis of a header. All read before any is written, since one may be the operand of another.
    pub(super) fn start_round(&mut self, header: BlockId, round: u64) -> Result<(), Cause> {
        let plan = self.plan;
        let mut all = Vec::new();
        for id in plan.phis(header) {
            self.recipe = Some(id);
            let result = plan[id].results()[0];
            let lanes = (0..self.lane_count(result)).map(|lane| self.header_lane(&plan[id], round, lane));
            all.push((result, lanes.try_collect()?));
        }
        self.lanes.extend(all);
        Ok(())
    }

    fn header_lane(&self, phi: &Recipe, round: u64, lane: usize) -> Result<Lane, Trap> {
        if let Some(next) = phi.next().filter(|_| round > 0) {
            return Ok(self.get(next, lane));
        }
        let count = self.lane_count(phi.results()[0]);
        let iteration = Some(round * count as u64 + lane as u64);
        Ok(match *phi {
            Recipe::CanonicalIvPhi { start, .. } => self.get(start, 0),
            Recipe::ActiveLaneMaskPhi { start, end, .. } => self.is_before(start, lane, end),
            Recipe::WidenIntOrFpInduction { direction, flags, start, step, result } => {
                self.stepped([start, step, result], direction, flags, iteration)?
            }
            Recipe::WidenPointerInduction { start, step, result } => {
                self.stepped([start, step, result], Step::Add, Flags::empty(), iteration)?
            }
            Recipe::FirstOrderRecurrencePhi { start, .. } => self.get(start, 0).filter(|_| lane + 1 == count),
            Recipe::ReductionPhi { op, start, .. } if lane == 0 || op.is_idempotent() => self.get(start, 0),
            Recipe::ReductionPhi { op, start, .. } => Some(op.identity(self.plan.element(start))),
            Recipe::WidenPhi { ref incoming, .. } => self.get(incoming[0], lane),
            _ => return Err(Trap::Unsupported),
        })
    }

    /// What is `count` steps from `start`, in the type of `result`.
    pub(super) fn stepped(
        &self,
        [start, step, result]: [ValueId; 3],
        direction: Step,
        flags: Flags,
        count: Lane,
    ) -> Result<Lane, Trap> {
        let ty = self.plan.element(result);
        let start = self.get(start, 0);
        let step = self.get(step, 0);
        let Some((count, by)) = count.zip(step) else { return Ok(None) };
        if !ty.is_float() {
            let by = if direction == Step::Subtract { by.wrapping_neg() } else { by };
            return Ok(start.map(|start| start.wrapping_add(count.wrapping_mul(by)) & low_bits(ty.bits())));
        }
        let steps = evaluate(CastOp::UiToFp.into(), Flags::empty(), Scalar::I64, ty, &[Some(count)])?;
        let distance = evaluate(BinaryOp::FMul.into(), flags, ty, ty, &[steps, step])?;
        let op = if direction == Step::Subtract { BinaryOp::FSub } else { BinaryOp::FAdd };
        if count == 0 { Ok(start) } else { evaluate(op.into(), flags, ty, ty, &[start, distance]) }
    }

    /// Runs a phi that is in no header, for the predecessor at `arrival`.
    pub(super) fn join(&mut self, block: BlockId, phi: &Recipe, arrival: usize) -> Result<(), Cause> {
        match *phi {
            Recipe::WidenPhi { ref incoming, result } => {
                self.fill(result, |this, lane| Ok(this.get(incoming[arrival], lane)))
            }
            Recipe::PredInstPhi { value, result } => {
                let branch = self.plan.terminator(self.plan.predecessors(block)[arrival]);
                let lane = self.turn.unwrap_or(0);
                self.set(result, lane, self.get(value, lane).filter(|_| branch.is_none()));
                Ok(())
            }
            _ => Err(Trap::Unsupported.into()),
        }
    }
}
