//! What each recipe does, other than a phi or a terminator.

use smallvec::SmallVec;
use vplan_ir::analysis::Atom;
use vplan_ir::interpret::{Lane, Trap, evaluate, offset_address};
use vplan_ir::{Effects, Flags, GepStep, Op, Scalar, low_bits};
use vplan_recipes::{Callee, Operation, Recipe, Step, ValueId};

use super::{Cause, Machine};
use crate::RecipeId;

impl Machine<'_> {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn execute(&mut self, id: RecipeId) -> Result<(), Cause> {
        let plan = self.plan;
        let count = plan.width_of(id).map_or(1, |width| width.lanes() as usize);
        let mut widened = |operation: Operation, flags: Flags, operands: &[ValueId], result: ValueId| {
            (0..count).try_for_each(|lane| self.operate(&operation, flags, operands, Some(result), lane))
        };
        match plan[id] {
            Recipe::Widen { op, flags, ref operands, result } => widened(Operation::Op(op), flags, operands, result),
            Recipe::WidenCast { op, flags, operand, result } => {
                widened(Operation::Op(op.into()), flags, &[operand], result)
            }
            Recipe::WidenCall { ref callee, flags, ref operands, result } => {
                let operation = match callee {
                    Callee::Intrinsic(intrinsic) => Operation::Op((*intrinsic).into()),
                    Callee::Library(function) => Operation::Opaque(function.clone()),
                    _ => return Err(Trap::Unsupported.into()),
                };
                widened(operation, flags, operands, result)
            }
            Recipe::WidenSelect { flags, ref operands, result } => {
                widened(Operation::Op(Op::Select), flags, operands, result)
            }
            Recipe::WidenGep { scale, flags, base, index, result } => {
                widened(Operation::Gep(scale), flags, &[base, index], result)
            }
            Recipe::Replicate { ref operation, flags, ref operands, mask, result } => {
                for lane in self.turn.map_or(0..count, |lane| lane..lane + 1) {
                    if self.is_on(mask, lane)? {
                        self.operate(operation, flags, operands, result, lane)?;
                    } else if let Some(result) = result {
                        self.set(result, lane, None);
                    }
                }
                Ok(())
            }
            Recipe::Instruction { opcode, flags, ref operands, result } => {
                let result = result.ok_or(Trap::Unsupported)?;
                self.fill(result, |this, lane| this.instruction(opcode, flags, operands, result, lane))
            }
            // The flags speak of the address in lane 0.
            Recipe::VectorPointer { flags, base, index, stride, result } => self.fill(result, |this, lane| {
                Ok(this.get(stride, 0).and_then(|stride| {
                    Some(this.offset(flags, base, index, stride, 0)?.wrapping_add(stride.wrapping_mul(lane as u64)))
                }))
            }),
            Recipe::Blend { default, ref values, ref masks, result } => self.fill(result, |this, lane| {
                let chosen = values.iter().zip(masks).rfind(|&(_, &mask)| this.get(mask, lane) != Some(0));
                Ok(chosen
                    .map_or(this.get(default, lane), |(&value, &mask)| this.get(mask, lane).and(this.get(value, lane))))
            }),
            Recipe::WidenLoad { ref memory, pattern, address, mask, result } => {
                self.check_pattern(pattern, memory.element.bytes(), address, mask)?;
                self.transfer(&[(0, memory.clone())], address, mask, &[], &[result])
            }
            Recipe::WidenStore { ref memory, pattern, address, value, mask } => {
                self.check_pattern(pattern, memory.element.bytes(), address, mask)?;
                self.transfer(&[(0, memory.clone())], address, mask, &[value], &[])
            }
            Recipe::Interleave { ref group, address, ref stored, mask, ref results } => {
                self.check_records(group, address, mask)?;
                self.transfer(&group.members, address, mask, stored, results)
            }
            Recipe::WidenCanonicalIv { index, result } => self.fill(result, |this, lane| {
                Ok(this
                    .get(index, 0)
                    .map(|index| index.wrapping_add(lane as u64) & low_bits(plan.element(result).bits())))
            }),
            Recipe::DerivedIv { direction, flags, start, step, index, result } => self.fill(result, |this, _| {
                Ok(this.stepped([start, step, result], direction, flags, this.get(index, 0))?)
            }),
            Recipe::ScalarIvSteps { base, step, result } => self.fill(result, |this, lane| {
                Ok(this.stepped([base, step, result], Step::Add, Flags::empty(), Some(lane as u64))?)
            }),
            Recipe::Reduction { op, flags, chain, vector, condition, result } => self.fill(result, |this, _| {
                let lanes =
                    (0..count).filter_map(|lane| match condition.map_or(Some(1), |mask| this.get(mask, lane)) {
                        Some(0) => None,
                        on => Some(on.and(this.get(vector, lane))),
                    });
                super::across::combine(op, flags, plan.element(result), this.get(chain, 0), lanes)
            }),
            Recipe::ExpandScev { ref expr, ref operands, result } => self.fill(result, |this, _| {
                let values = expr.values();
                Ok(expr.evaluate(&|atom| {
                    this.get(operands[values.iter().position(|&value| *atom == Atom::Value(value))?], 0)
                }))
            }),
            Recipe::CanonicalIvPhi { .. }
            | Recipe::ActiveLaneMaskPhi { .. }
            | Recipe::WidenIntOrFpInduction { .. }
            | Recipe::WidenPointerInduction { .. }
            | Recipe::FirstOrderRecurrencePhi { .. }
            | Recipe::ReductionPhi { .. }
            | Recipe::WidenPhi { .. }
            | Recipe::PredInstPhi { .. }
            | Recipe::BranchOnMask { .. }
            | Recipe::Leave { .. }
            | _ => Err(Trap::Unsupported.into()),
        }
    }

    /// Does a scalar operation on one lane.
    fn operate(
        &mut self,
        operation: &Operation,
        flags: Flags,
        operands: &[ValueId],
        result: Option<ValueId>,
        lane: usize,
    ) -> Result<(), Cause> {
        let inputs: SmallVec<[Lane; 3]> = operands.iter().map(|&operand| self.get(operand, lane)).collect();
        let ty = result.map_or(Scalar::Void, |result| self.plan.element(result));
        let address = || inputs[0].ok_or(Trap::PoisonAddress);
        let bits = match operation {
            Operation::Op(op) => evaluate(*op, flags, self.plan.element(operands[operands.len() - 1]), ty, &inputs)?,
            Operation::Gep(scale) => self.offset(flags, operands[0], operands[1], *scale, lane),
            Operation::Load(memory) => self.memory.load(address()?, memory.element, memory.access.align)?,
            Operation::Store(memory) => {
                self.memory.store(address()?, memory.element, memory.access.align, inputs[1])?;
                None
            }
            Operation::Opaque(opaque) if opaque.effects.contains(Effects::HINT) => None,
            Operation::Opaque(opaque) => (self.host)(opaque, &inputs, ty)?,
            _ => return Err(Trap::Unsupported.into()),
        };
        result.into_iter().for_each(|result| self.set(result, lane, bits));
        Ok(())
    }

    fn offset(&self, flags: Flags, base: ValueId, index: ValueId, scale: u64, lane: usize) -> Lane {
        let step = (GepStep::Scaled(scale), self.get(index, lane), self.plan.element(index));
        offset_address(self.memory, flags, self.get(base, lane), [step])
    }
}
