//! What each recipe does, other than a phi or a terminator.

use smallvec::SmallVec;
use vplan_ir::analysis::Atom;
use vplan_ir::interpret::{Lane, Trap, evaluate, offset_address};
use vplan_ir::{Effects, Flags, GepStep, Op, Scalar, low_bits};
use vplan_recipes::{Callee, Frame, Opcode, Operation, Pattern, Program, Recipe, Statement, Step, ValueId};

use super::{Cause, Machine};
use crate::RecipeId;

impl Machine<'_> {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn execute(&mut self, id: RecipeId) -> Result<(), Cause> {
        let plan = self.plan;
        let count = plan.width_of(id).map_or(1, |width| width.lanes() as usize * self.scale(plan.block_of(id)));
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
                    Callee::Host(op) => Operation::Host(op.clone()),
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
            Recipe::Serial { ref program, ref starts, ref inputs, mask, ref results } => {
                let mut state: Vec<(Lane, Scalar)> = starts.iter().map(|&start| self.typed(start, 0)).collect();
                for lane in 0..count {
                    let mut frame = Frame::new(state, inputs.iter().map(|&input| self.typed(input, lane)).collect());
                    self.run_program(program, &mut frame, self.is_on(mask, lane)?)?;
                    results.iter().zip(&program.outputs).for_each(|(&to, &slot)| self.set(to, lane, frame[slot].0));
                    state = frame.read(&program.next);
                }
                Ok(())
            }
            Recipe::Instruction { opcode: Opcode::ExitIf, ref operands, .. } => (0..count)
                .try_for_each(|lane| if self.is_on(Some(operands[0]), lane)? { Err(Cause::Exit) } else { Ok(()) }),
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
                self.transfer(&[(0, memory.clone())], pattern, address, mask, &[], &[result])
            }
            Recipe::WidenStore { ref memory, pattern, address, value, mask } => {
                self.check_pattern(pattern, memory.element.bytes(), address, mask)?;
                self.transfer(&[(0, memory.clone())], pattern, address, mask, &[value], &[])
            }
            Recipe::Interleave { ref group, address, ref stored, mask, ref results } => {
                self.check_records(group, address, mask)?;
                self.transfer(&group.members, Pattern::Scattered, address, mask, stored, results)
            }
            Recipe::FirstFaultLoad { ref memory, address, mask, ref results } => {
                self.load_first_faulting(memory, address, mask, [results[0], results[1]])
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
                    if *atom == Atom::VScale {
                        return Some(this.vscale.into());
                    }
                    let position = values.iter().position(|&value| *atom == Atom::Value(value));
                    this.get(operands[position.unwrap_or(values.len())], 0)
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
        let inputs: SmallVec<[(Lane, Scalar); 3]> = operands.iter().map(|&operand| self.typed(operand, lane)).collect();
        let bits = self.apply(operation, flags, &inputs, result.map_or(Scalar::Void, |it| self.plan.element(it)))?;
        result.into_iter().for_each(|result| self.set(result, lane, bits));
        Ok(())
    }

    fn typed(&self, value: ValueId, lane: usize) -> (Lane, Scalar) {
        (self.get(value, lane), self.plan.element(value))
    }

    fn apply(
        &mut self,
        operation: &Operation,
        flags: Flags,
        typed: &[(Lane, Scalar)],
        ty: Scalar,
    ) -> Result<Lane, Trap> {
        let inputs: SmallVec<[Lane; 3]> = typed.iter().map(|&(lane, _)| lane).collect();
        let address = || inputs[0].ok_or(Trap::PoisonAddress);
        let last = || typed[typed.len() - 1].1;
        Ok(match operation {
            Operation::Op(op) => evaluate(*op, flags, last(), ty, &inputs)?,
            Operation::Gep(scale) => {
                offset_address(self.memory, flags, inputs[0], [(GepStep::Scaled(*scale), inputs[1], last())])
            }
            Operation::Load(memory) => self.memory.load_as(address()?, memory.element, &memory.access)?,
            Operation::Store(memory) => {
                self.memory.store(address()?, memory.element, memory.access.align, inputs[1])?;
                None
            }
            Operation::Host(op) => {
                let types: SmallVec<[Scalar; 3]> = typed.iter().map(|&(_, element)| element).collect();
                op.evaluate(&types, &inputs)
            }
            Operation::Opaque(opaque) if opaque.effects.contains(Effects::HINT) => None,
            Operation::Opaque(opaque) => (self.host)(opaque, &inputs, ty)?,
            _ => return Err(Trap::Unsupported),
        })
    }

    fn run_program(&mut self, program: &Program, frame: &mut Frame<(Lane, Scalar)>, is_on: bool) -> Result<(), Trap> {
        for Statement { operation, flags, operands, mask, element, .. } in &program.statements {
            let runs = (is_on || operation.effects().is_empty())
                && mask.map_or(Some(1), |mask| frame[mask].0).ok_or(Trap::PoisonMask)? == 1;
            let bits = if runs { self.apply(operation, *flags, &frame.read(operands), *element)? } else { None };
            frame.results.push((bits, *element));
        }
        Ok(())
    }

    fn offset(&self, flags: Flags, base: ValueId, index: ValueId, scale: u64, lane: usize) -> Lane {
        let step = (GepStep::Scaled(scale), self.get(index, lane), self.plan.element(index));
        offset_address(self.memory, flags, self.get(base, lane), [step])
    }
}
