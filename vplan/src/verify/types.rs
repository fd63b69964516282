//! The types that each recipe takes and gives.

use itertools::Itertools;
use smallvec::SmallVec;
use vplan_ir::{CastOp, Op, Scalar};
use vplan_recipes::{Callee, Frame, Opcode, Operation, Program, Recipe, Slot, Statement, ValueId, ValueType, Width};

use crate::{Def, Plan, RecipeId};

pub(super) fn fit(plan: &Plan, id: RecipeId) -> bool {
    let recipe = &plan[id];
    let types = Types { plan };
    let operands = recipe.operands();
    let results = recipe.results();
    let one_width = operands.iter().chain(results).filter_map(|&value| plan.ty(value).width).all_equal();
    let changes_width =
        matches!(recipe.as_instruction(), Some((Opcode::GroupSum(_), _))) || matches!(recipe, Recipe::Leave { .. });
    let is_scalable = plan.is_scalable(plan.block_of(id));
    let scales_alike = |&operand: &ValueId| plan.is_uniform(operand) || plan.is_scalable_value(operand) == is_scalable;
    operands.iter().all(scales_alike)
        && (one_width || changes_width)
        && recipe.mask().is_none_or(|mask| types.is(mask, Scalar::BOOL))
        && types.fit(recipe)
}

struct Types<'p> {
    plan: &'p Plan,
}

impl Types<'_> {
    fn is(&self, value: ValueId, element: Scalar) -> bool {
        self.plan.element(value) == element
    }

    fn alike(&self, values: &[ValueId]) -> bool {
        values.iter().map(|&value| self.plan.element(value)).all_equal()
    }

    fn uniform(&self, values: &[ValueId]) -> bool {
        values.iter().all(|&value| self.plan.is_uniform(value))
    }

    fn varies(&self, value: ValueId) -> bool {
        !self.plan.is_uniform(value)
    }

    fn counts(&self, values: &[ValueId]) -> bool {
        self.uniform(values) && values.iter().all(|&value| self.is(value, Scalar::I64))
    }

    fn is_one_scalable_vector(&self, value: ValueId) -> bool {
        self.plan.is_scalable_value(value) && self.plan.ty(value).width.is_some_and(|width| width.uf == 1)
    }

    /// Whether `result` varies if any of `operands` does.
    fn follows(&self, operands: &[ValueId], result: ValueId) -> bool {
        self.varies(result) || self.uniform(operands)
    }

    fn fit(&self, recipe: &Recipe) -> bool {
        let operands = recipe.operands();
        match recipe {
            Recipe::Instruction { opcode, operands, result, .. } => self.instruction(*opcode, operands, *result),
            Recipe::WidenCall { callee: Callee::Library(function), result, .. } => {
                self.varies(*result) && !function.variants.is_empty()
            }
            Recipe::WidenCall { callee: Callee::Host(op), operands, result, .. } => {
                self.varies(*result) && op.result(&self.plan.elements(operands)) == Some(self.plan.element(*result))
            }
            Recipe::Widen { result, .. }
            | Recipe::WidenCast { result, .. }
            | Recipe::WidenCall { result, .. }
            | Recipe::WidenSelect { result, .. } => {
                self.varies(*result) && recipe.as_op().is_some_and(|(op, _, operands)| self.op(op, operands, *result))
            }
            &Recipe::WidenGep { base, index, result, .. } => self.varies(result) && self.gep(base, index, result),
            &Recipe::VectorPointer { base, index, stride, result, .. } => {
                self.varies(result)
                    && self.uniform(&[base])
                    && self.counts(&[index, stride])
                    && self.gep(base, index, result)
            }
            Recipe::Blend { default, values, masks, result } => {
                values.len() == masks.len()
                    && values.iter().chain([default]).all(|&value| self.alike(&[value, *result]))
                    && masks.iter().all(|&mask| self.is(mask, Scalar::BOOL))
                    && self.varies(*result)
            }
            Recipe::WidenLoad { memory, address, result: value, .. }
            | Recipe::WidenStore { memory, address, value, .. } => {
                self.varies(*address)
                    && self.is(*address, Scalar::Ptr)
                    && self.is(*value, memory.element)
                    && recipe.results().iter().all(|&result| self.varies(result))
            }
            Recipe::Interleave { group, address, stored, results, mask } => {
                self.varies(*address)
                    && !(group.is_scattered && (group.has_gaps() || group.is_reverse || mask.is_some()))
                    && self.is(*address, Scalar::Ptr)
                    && stored.is_empty() != results.is_empty()
                    && stored.len() + results.len() == group.members.len()
                    && stored.iter().chain(results).all(|&value| self.is(value, group.element()))
                    && results.iter().all(|&result| self.varies(result))
            }
            Recipe::FirstFaultLoad { memory, address, results, .. } => {
                matches!(results[..], [value, read] if self.is(value, memory.element) && self.is(read, Scalar::BOOL))
                    && self.is(*address, Scalar::Ptr)
                    && results.iter().chain([address]).all(|&value| self.is_one_scalable_vector(value))
            }
            &Recipe::CanonicalIvPhi { start, next, result } => self.counts(&[start, next, result]),
            &Recipe::ActiveLaneMaskPhi { start, end, next, result } => {
                self.counts(&[start, end])
                    && self.varies(result)
                    && self.is(result, Scalar::BOOL)
                    && self.alike(&[next, result])
            }
            &Recipe::WidenIntOrFpInduction { start, step, result, .. }
            | &Recipe::ScalarIvSteps { base: start, step, result } => {
                self.varies(result) && !self.is(result, Scalar::Ptr) && self.counter(start, step, result)
            }
            &Recipe::WidenPointerInduction { start, step, result } => {
                self.varies(result) && self.is(result, Scalar::Ptr) && self.counter(start, step, result)
            }
            &Recipe::DerivedIv { start, step, index, result, .. } => {
                self.uniform(&[result]) && self.counts(&[index]) && self.counter(start, step, result)
            }
            &Recipe::FirstOrderRecurrencePhi { start, next, result } => {
                self.uniform(&[start]) && self.varies(result) && self.alike(&[start, next, result])
            }
            &Recipe::ReductionPhi { start, next, result, .. } => {
                self.uniform(&[start]) && self.follows(&[next], result) && self.alike(&[start, next, result])
            }
            &Recipe::WidenPhi { result, .. } | &Recipe::PredInstPhi { result, .. } => {
                operands.iter().all(|&value| self.alike(&[value, result])) && self.follows(&operands, result)
            }
            &Recipe::WidenCanonicalIv { index, result } => {
                self.counts(&[index]) && self.varies(result) && self.plan.element(result).is_int()
            }
            Recipe::Replicate { operation, operands: inputs, result, .. } => {
                result.is_none_or(|result| self.follows(&operands, result))
                    && self.operation(operation, inputs, *result)
            }
            Recipe::Serial { program, starts, inputs, results, .. } => {
                self.uniform(starts)
                    && results.iter().all(|&result| self.varies(result))
                    && inputs.iter().chain(results).any(|&value| self.varies(value))
                    && self.program(program, starts, inputs, results)
            }
            &Recipe::BranchOnMask { mask } => self.is(mask, Scalar::BOOL),
            &Recipe::Reduction { chain, vector, result, .. } => {
                self.uniform(&[chain, result]) && self.alike(&[chain, vector, result])
            }
            Recipe::ExpandScev { expr, result, .. } => {
                self.uniform(&operands)
                    && operands
                        .iter()
                        .dropping_back(expr.has_iteration().into())
                        .map(|&operand| self.plan.def(operand))
                        .eq(expr.values().into_iter().map(Def::LiveIn))
                    && (!expr.has_iteration() || operands.last().is_some_and(|&last| self.counts(&[last])))
                    && self.plan.ty(*result) == ValueType::uniform(Scalar::Int(expr.bits() as u8))
            }
            Recipe::Leave { to, phis, values } => to.is_none() || (self.uniform(values) && phis.len() == values.len()),
            _ => false,
        }
    }

    fn program(&self, program: &Program, starts: &[ValueId], inputs: &[ValueId], results: &[ValueId]) -> bool {
        let elements = |values: &[ValueId]| values.iter().map(|&value| self.plan.element(value)).collect_vec();
        let mut frame = Frame::new(elements(starts), elements(inputs));
        let exists = |frame: &Frame<Scalar>, slot: &Slot| match *slot {
            Slot::State(index) => index < frame.state.len(),
            Slot::Input(index) => index < frame.inputs.len(),
            Slot::Result(index) => index < frame.results.len(),
        };
        for Statement { operation, operands, mask, element, .. } in &program.statements {
            if !operands.iter().chain(mask).all(|slot| exists(&frame, slot))
                || mask.is_some_and(|mask| frame[mask] != Scalar::BOOL)
                || !operation_fits(operation, &frame.read(operands), Some(*element).filter(|it| it.is_element()))
            {
                return false;
            }
            frame.results.push(*element);
        }
        program.next.iter().chain(&program.outputs).all(|slot| exists(&frame, slot))
            && frame.read(&program.next) == frame.state
            && frame.read(&program.outputs) == elements(results)
    }

    fn gep(&self, base: ValueId, index: ValueId, result: ValueId) -> bool {
        self.is(base, Scalar::Ptr) && self.plan.element(index).is_int() && self.is(result, Scalar::Ptr)
    }

    fn counter(&self, start: ValueId, step: ValueId, result: ValueId) -> bool {
        self.uniform(&[start, step])
            && match (self.plan.element(start), self.plan.element(result)) {
                (Scalar::Ptr, Scalar::Ptr) => self.counts(&[step]),
                (Scalar::Int(from), Scalar::Int(to)) => from >= to && self.alike(&[start, step]),
                _ => self.alike(&[start, step, result]),
            }
    }

    fn op(&self, op: Op, operands: &[ValueId], result: ValueId) -> bool {
        self.operation(&Operation::Op(op), operands, Some(result))
    }

    fn operation(&self, operation: &Operation, operands: &[ValueId], result: Option<ValueId>) -> bool {
        let operands: SmallVec<[Scalar; 3]> = operands.iter().map(|&operand| self.plan.element(operand)).collect();
        operation_fits(operation, &operands, result.map(|result| self.plan.element(result)))
    }

    fn instruction(&self, opcode: Opcode, operands: &[ValueId], result: Option<ValueId>) -> bool {
        let masks = |values: &[ValueId]| values.iter().all(|&value| self.is(value, Scalar::BOOL));
        match (opcode, operands, result) {
            (Opcode::Not, [_], Some(result)) | (Opcode::LogicalAnd, [_, _], Some(result)) => {
                masks(operands) && masks(&[result]) && self.follows(operands, result)
            }
            (Opcode::ActiveLaneMask(_), [_, _], Some(result)) => {
                self.counts(operands) && masks(&[result]) && self.varies(result)
            }
            (Opcode::TakeLanes, [_, _], Some(result)) => {
                self.counts(operands) && masks(&[result]) && self.is_one_scalable_vector(result)
            }
            (Opcode::Length, &[mask], Some(result)) => {
                masks(&[mask]) && self.is_one_scalable_vector(mask) && self.counts(&[result])
            }
            (Opcode::Splice, &[previous, current], Some(result)) => {
                self.alike(&[previous, current, result]) && self.varies(result)
            }
            (Opcode::ExtractLast | Opcode::ReductionResult(_), &[value], Some(result)) => {
                (self.varies(value) || opcode == Opcode::ExtractLast)
                    && self.alike(&[value, result])
                    && self.uniform(&[result])
            }
            (Opcode::ExtractLastActive, &[value, mask], Some(result)) => {
                self.varies(mask) && masks(&[mask]) && self.alike(&[value, result]) && self.uniform(&[result])
            }
            (Opcode::ExtractLane, &[value, lane], Some(result)) => {
                self.varies(value) && self.counts(&[lane]) && self.alike(&[value, result]) && self.uniform(&[result])
            }
            (Opcode::FirstLane | Opcode::LastLane | Opcode::CountLanes, &[mask], Some(result)) => {
                self.varies(mask) && masks(&[mask]) && self.counts(&[result])
            }
            (Opcode::Lanes, &[first, ..], Some(result)) => {
                self.uniform(operands)
                    && self.alike(operands)
                    && self.alike(&[first, result])
                    && self.plan.ty(result).width.is_some_and(|width| width.lanes() as usize == operands.len())
            }
            (Opcode::Scan(_), &[start, value], Some(result)) | (Opcode::Fill, &[start, value, _], Some(result)) => {
                self.uniform(&[start])
                    && self.varies(result)
                    && self.alike(&[start, value, result])
                    && masks(&operands[2..])
                    && (opcode == Opcode::Fill || self.plan.element(result).is_int())
            }
            (Opcode::Lookup(table), &[index, address], Some(result)) => {
                self.is(index, Scalar::I8)
                    && self.is(address, Scalar::Ptr)
                    && self.uniform(&[address])
                    && self.varies(result)
                    && (1..=256).contains(&table.entries)
            }
            (Opcode::PackBits, &[mask], Some(result)) => {
                masks(&[mask]) && self.counts(&[result]) && self.plan.ty(mask).width.is_some_and(|it| it.lanes() <= 64)
            }
            (Opcode::UnpackBits { .. }, &[_, ..], Some(result)) => {
                let fits = |Width { vf, uf }: Width| {
                    let word = Scalar::Int(vf.max(8) as u8);
                    operands.len() == uf as usize && operands.iter().all(|&operand| self.is(operand, word))
                };
                self.uniform(operands) && masks(&[result]) && self.plan.ty(result).width.is_some_and(fits)
            }
            (Opcode::ExitIf, [_], None) => masks(operands),
            (Opcode::AnyLane | Opcode::AllLanes, &[mask], Some(result)) => {
                self.varies(mask) && masks(&[mask, result]) && self.uniform(&[result])
            }
            (Opcode::GroupSum(sum), &[left, right], Some(result)) => {
                let grouped = self.plan.ty(left).width.map(|Width { vf, uf }| Width { vf: vf / sum.group(), uf });
                self.is(left, Scalar::Int(sum.operand_bits()))
                    && self.alike(operands)
                    && self.plan.ty(right).width.is_none_or(|width| Some(width) == self.plan.ty(left).width)
                    && grouped.is_some_and(|width| {
                        self.plan.ty(result) == ValueType::varying(Scalar::Int(sum.result_bits()), width)
                    })
            }
            (Opcode::BranchOnCond, &[condition], None) => {
                masks(operands) && self.plan.ty(condition).width.is_none_or(|width| width == Width::SCALAR)
            }
            (Opcode::BranchOnCount, [_, _], None) => self.counts(operands),
            (Opcode::Switch, [_, cases @ ..], None) => {
                self.alike(operands) && cases.iter().all(|&case| self.plan.constant_bits(case).is_some())
            }
            _ => false,
        }
    }
}

fn operation_fits(operation: &Operation, operands: &[Scalar], result: Option<Scalar>) -> bool {
    match (operation, operands, result) {
        (Operation::Op(op), [.., from], Some(to)) => operands.len() == op.arity() && op_fits(*op, operands, *from, to),
        (Operation::Gep(_), [Scalar::Ptr, index], Some(Scalar::Ptr)) => index.is_int(),
        (Operation::Load(memory), [Scalar::Ptr], Some(value))
        | (Operation::Store(memory), &[Scalar::Ptr, value], None) => value == memory.element,
        (Operation::Host(op), _, Some(result)) => op.result(operands) == Some(result),
        (Operation::Opaque(_), ..) => true,
        _ => false,
    }
}

fn op_fits(op: Op, operands: &[Scalar], from: Scalar, to: Scalar) -> bool {
    let are_alike = operands.iter().all_equal();
    match op {
        Op::Select => operands == [Scalar::BOOL, to, to],
        Op::ICmp(_) | Op::FCmp(_) => are_alike && to == Scalar::BOOL && from.is_float() == matches!(op, Op::FCmp(_)),
        Op::Cast(CastOp::Trunc | CastOp::FpTrunc) => from.bits() > to.bits(),
        Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::FpExt) => from.bits() < to.bits(),
        Op::Cast(_) => true,
        Op::Intrinsic(intrinsic) if intrinsic.changes_type() => are_alike,
        Op::Binary(op) => are_alike && from == to && op.is_float() == to.is_float(),
        _ => are_alike && from == to,
    }
}
