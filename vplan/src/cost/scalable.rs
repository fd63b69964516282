//! The prices of the recipes that are lowered in another way for scalable vectors.

use vplan_ir::target::{Cycles, Price, Unit, Work};
use vplan_ir::{BinaryOp, CastOp, Flags, Op, ReduceOp, Scalar};
use vplan_recipes::{Group, Memory, Opcode, Recipe, ValueId, Width};

use super::Pricer;
use crate::RecipeId;

impl Pricer<'_> {
    pub(super) fn is_scalable(&self) -> bool {
        self.target.vscale().is_some()
    }

    /// What the lanes of a width count for on a likely machine.
    pub(super) fn vscale(&self) -> u32 {
        self.target.vscale().map_or(1, |vscale| vscale.usual())
    }

    /// Whether a mask is only the length of its round, on a target whose instructions take that as it is.
    pub(super) fn is_length(&self, mask: ValueId) -> bool {
        self.target.has_lengths()
            && match self.plan.recipe_of(mask) {
                Some(Recipe::Instruction { opcode, .. }) => {
                    matches!(opcode, Opcode::TakeLanes | Opcode::ActiveLaneMask(_))
                }
                Some(Recipe::FirstFaultLoad { results, .. }) => results[1] == mask,
                _ => false,
            }
    }

    /// `None` if the vectors are fixed, or if that makes no difference.
    pub(super) fn on_scalable_vectors(&self, id: RecipeId) -> Option<Price> {
        let width = self.plan.width_of(id).filter(|_| self.is_scalable())?;
        match self.plan[id] {
            Recipe::Instruction { opcode, ref operands, .. } => self.scalable_instruction(opcode, operands, width),
            // An instruction leaves the lanes past its length as they were.
            Recipe::WidenSelect { ref operands, .. } if self.is_length(operands[0]) => Some(Price::FREE),
            Recipe::WidenCast { op, operand, result, .. } if self.is_part_of_access(op, operand, result) => {
                Some(Price::FREE)
            }
            // SVE has one register of first faults, and the next such load waits until that has been read.
            Recipe::FirstFaultLoad { ref memory, .. } if !self.target.has_lengths() => {
                let price = self.target.price(Work::FirstFaultLoad, memory.element, width.vf);
                Some(price.with(Unit::Issue, price.latency))
            }
            Recipe::ScalarIvSteps { .. } => Some(Price::FREE),
            Recipe::Reduction { op, flags, condition, result, .. }
                if op.rounds() && !flags.contains(Flags::REASSOC) =>
            {
                let price = |work: Work| self.target.price(work, self.plan.element(result), width.vf);
                let is_masked = condition.is_some_and(|mask| !self.is_length(mask));
                let sum = if op == ReduceOp::FAdd { price(Work::OrderedSum) } else { Price::IMPOSSIBLE };
                let mut all = (sum + price(Work::Op(Op::Select)) * is_masked.into()) * width.uf;
                all.latency = sum.latency * width.uf.into();
                Some(all)
            }
            _ => None,
        }
    }

    /// SVE's loads extend their elements to the lanes of one register, and its stores truncate those.
    fn is_part_of_access(&self, cast: CastOp, operand: ValueId, result: ValueId) -> bool {
        let plan = self.plan;
        let fits = |wide: ValueId| plan.ty(wide).width.is_some_and(|width| self.registers_in(wide, width.vf) == 1);
        let is_store = |&user: &RecipeId| matches!(plan[user], Recipe::WidenStore { value, .. } if value == result);
        match cast {
            _ if self.target.has_lengths() => false,
            CastOp::ZExt | CastOp::SExt => {
                matches!(plan.recipe_of(operand), Some(Recipe::WidenLoad { .. }))
                    && plan.users(operand).len() == 1
                    && fits(result)
            }
            CastOp::Trunc => plan.users(result).iter().all(is_store) && fits(operand),
            _ => false,
        }
    }

    fn scalable_instruction(&self, opcode: Opcode, operands: &[ValueId], width: Width) -> Option<Price> {
        let Width { vf, uf } = width;
        let price = |work: Work| self.target.price(work, self.plan.element(operands[0]), vf);
        let add = self.scalar(BinaryOp::Add);
        let active_lanes = self.target.price(Work::ActiveLanes, Scalar::BOOL, vf);
        // The tables have the price of one lane in the column of two.
        let one_lane = self.target.price(Work::Unpack, self.plan.element(operands[0]), 2);
        Some(match opcode {
            // The iterations that are left, the length, and the bytes that it takes.
            Opcode::TakeLanes if self.target.has_lengths() => add * 3,
            Opcode::ActiveLaneMask(_) if self.target.has_lengths() => add * 6 * uf,
            Opcode::TakeLanes | Opcode::ActiveLaneMask(_) => active_lanes * uf,
            Opcode::Length if self.target.has_lengths() => Price::FREE,
            Opcode::Length => self.target.price(Work::Branch, Scalar::BOOL, 1),
            Opcode::LogicalAnd if self.is_length(operands[0]) => Price::FREE,
            Opcode::ExtractLane if self.plan.element(operands[0]) == Scalar::BOOL => {
                let is_first = self.plan.constant_bits(operands[1]) == Some(0);
                if is_first { price(Work::TestMask) } else { one_lane * uf }
            }
            Opcode::ExtractLane => one_lane * uf,
            Opcode::CountLanes => (price(Work::TestMask) + add) * uf,
            Opcode::LastLane => self.last_lane(width),
            Opcode::ExtractLastActive => self.last_lane(width) + one_lane * uf,
            Opcode::Scan(op) => {
                let step = price(Work::Op(op.op()));
                // A slide overwrites a copy of the lanes that stay idle.
                let doubling = price(Work::SlideUp) + step + price(Work::Op(BinaryOp::Or.into())) + add;
                let carry = step * 2 + one_lane + price(Work::Broadcast);
                let mut all = (doubling * (vf * self.vscale()).ilog2() + carry) * uf;
                all.latency = step.latency * uf.into();
                all
            }
            _ => return None,
        })
    }

    /// The greatest number of a lane that is on.
    fn last_lane(&self, Width { vf, uf }: Width) -> Price {
        let price = |work: Work| self.target.price(work, Scalar::I32, vf);
        (price(Work::Op(Op::Select)) + price(Work::Reduce(ReduceOp::SMax))) * uf
    }

    /// One vector of an access whose lanes are a fixed number of bytes apart, if the target has an instruction for that.
    pub(super) fn strided(&self, memory: &Memory, is_store: bool, vf: u32) -> Option<Price> {
        let work = if is_store { Work::StridedStore } else { Work::StridedLoad };
        let price = memory.affine().map(|_| self.target.price(work, memory.element, vf));
        price.filter(|price| self.target.processor.is_some() && price.throughput() != Cycles::IMPOSSIBLE)
    }

    /// One vector of a packed access.
    pub(super) fn scalable_packed(&self, is_store: bool, element: Scalar, vf: u32) -> Price {
        let price = |work: Work| self.target.price(work, element, vf);
        let count = self.target.price(Work::TestMask, Scalar::BOOL, vf) + self.scalar(BinaryOp::Add) * 2;
        let leading = self.target.price(Work::ActiveLanes, Scalar::BOOL, vf) * (!self.target.has_lengths()).into();
        match is_store {
            _ if element == Scalar::Ptr => Price::IMPOSSIBLE,
            true => price(Work::Compress) + count + leading + price(Work::MaskedStore),
            // Numbering the lanes and moving them take about what a compress and a reversal do. LLVM 22 crashes on bytes.
            false if self.target.has_lengths() && element.bits() > 8 => {
                count + price(Work::Load) + price(Work::Compress) + price(Work::Reverse)
            }
            false => Price::IMPOSSIBLE,
        }
    }

    /// One vector of each member of a group. The target's instructions take whole records, under one mask.
    pub(super) fn scalable_group(&self, group: &Group, is_store: bool, mask: Option<ValueId>, width: Width) -> Price {
        let vf = width.vf;
        let price = |work: Work| self.target.price(work, group.element(), vf);
        let work = if is_store { Work::Interleave(group.factor) } else { Work::Deinterleave(group.factor) };
        let whole = price(work) + price(Work::Reverse) * (u32::from(group.is_reverse) * group.members.len() as u32);
        // LLVM cannot cut a masked access to three fields down to SVE's registers.
        let is_one_register = vf * group.element().bits() == self.target.vector_bits && group.element() != Scalar::Ptr;
        // The gap after the last record may lie outside the object. Of several whole vectors, the last takes the gaps before
        // its records instead.
        let masks_gaps = group.trailing_gap() > 0 && (mask.is_some() || width.uf == 1);
        match is_store {
            _ if group.is_scattered => Price::IMPOSSIBLE,
            _ if !group.factor.is_power_of_two() && !self.target.has_lengths() && !is_one_register => Price::IMPOSSIBLE,
            true if group.has_gaps() => Price::IMPOSSIBLE,
            // No masked load may read ahead.
            false if masks_gaps && group.access().is_speculative => Price::IMPOSSIBLE,
            false if masks_gaps => {
                let can_unzip =
                    group.factor.is_power_of_two() && !self.target.has_lengths() && whole != Price::IMPOSSIBLE;
                if can_unzip { self.unzipped(group, Work::MaskedLoad, vf) } else { Price::IMPOSSIBLE }
            }
            _ => whole,
        }
    }
}
