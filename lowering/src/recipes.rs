//! What each recipe becomes.

use itertools::Itertools;
use vplan::RecipeId;
use vplan_ir::{Flags, Inst, InstKind, Op, Opaque, Scalar, Type, Value};
use vplan_recipes::{Callee, Operation, Pattern, Recipe, ValueId, Width};

use crate::Lowerer;
use crate::memory::access_of;

impl Lowerer<'_> {
    /// Emits any recipe but a terminator.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn recipe(&mut self, id: RecipeId) {
        let plan = self.plan;
        let recipe = &plan[id];
        let width = plan.width_of(id).unwrap_or(Width::SCALAR);
        self.ir.location = plan.location(id);
        match recipe {
            // Their loop has made them.
            _ if recipe.is_phi() && plan.loop_headed_by(plan.block_of(id)).is_some() => {}
            Recipe::WidenPhi { incoming, result } => self.join(id, incoming, *result),
            &Recipe::PredInstPhi { value, result } => self.join_lane(id, value, result),
            Recipe::Instruction { opcode, flags, operands, result: Some(result) } => {
                self.instruction(*opcode, *flags, operands, *result);
            }
            Recipe::WidenCall { callee: Callee::Library(function), flags, operands, result } => {
                self.library_call(function, *flags, operands, *result);
            }
            &Recipe::WidenCall { callee: Callee::Host(ref op), ref operands, result, .. } => {
                self.each_part(result, |this, part| {
                    let vectors = operands.iter().map(|&operand| this.part(operand, part, width)).collect_vec();
                    let inst = Inst::new(InstKind::Host(op.clone()), &vectors);
                    this.lanewise(inst, Type::vector(plan.element(result), width.vf))
                });
            }
            &Recipe::WidenGep { scale, flags, base, index, result } => self.each_part(result, |this, part| {
                let base = if plan.is_uniform(base) { this.scalar(base) } else { this.part(base, part, width) };
                let index = this.part(index, part, width);
                this.ir.ptr_add(base, index, scale, flags)
            }),
            &Recipe::VectorPointer { flags, base, index, stride, result } => {
                let [base, index, step] = [base, index, stride].map(|operand| self.scalar(operand));
                let first = match plan.constant_bits(stride).filter(|&bytes| (1..1 << 32).contains(&bytes)) {
                    Some(bytes) => self.ir.ptr_add(base, index, bytes, flags),
                    None => {
                        let offset = self.product(index, step);
                        self.ir.ptr_add(base, offset, 1, flags)
                    }
                };
                self.set_steps(result, first, step);
            }
            Recipe::Blend { default, values, masks, result } => self.each_part(*result, |this, part| {
                values.iter().zip(masks).fold(this.part(*default, part, width), |other, (&value, &mask)| {
                    let operands = [this.part(mask, part, width), this.part(value, part, width), other];
                    this.ir.op(Op::Select, &operands)
                })
            }),
            &Recipe::WidenLoad { ref memory, pattern: Pattern::Packed, address, mask: Some(mask), result } => {
                let parts = self.packed(memory, address, mask, None);
                self.set_parts(result, parts);
            }
            &Recipe::WidenStore { ref memory, pattern: Pattern::Packed, address, value, mask: Some(mask) } => {
                self.packed(memory, address, mask, Some(value));
            }
            &Recipe::WidenLoad { ref memory, pattern: Pattern::Shared(lanes), address, result, .. } => {
                self.each_part(result, |this, part| this.load_shared(memory, lanes, address, part));
            }
            &Recipe::WidenLoad { ref memory, pattern: Pattern::Paged, address, mask: Some(mask), result } => {
                self.each_part(result, |this, part| this.load_paged(memory, address, mask, part));
            }
            &Recipe::WidenLoad { ref memory, pattern, address, mask, result } => {
                self.each_part(result, |this, part| this.load(memory, pattern, address, mask, part));
            }
            &Recipe::WidenStore { ref memory, pattern, address, value, mask } => {
                for (part, value) in (0..).zip(self.parts(value, width)) {
                    self.store(memory, pattern, address, value, mask, part);
                }
            }
            Recipe::FirstFaultLoad { memory, address, mask, results } => {
                self.load_first_faulting(memory, *address, *mask, [results[0], results[1]]);
            }
            Recipe::Interleave { group, address, stored, mask, results } => match (self.is_scalable, stored.is_empty())
            {
                (true, true) => self.scalable_load_group(group, *address, *mask, results),
                (true, false) => self.scalable_store_group(group, *address, *mask, stored),
                (false, true) => self.load_group(group, *address, *mask, results),
                (false, false) => self.store_group(group, *address, *mask, stored),
            },
            &Recipe::WidenCanonicalIv { index, result } => {
                let index = self.scalar(index);
                let one = self.ir.int(plan.element(result), 1);
                let first = self.truncated(index, plan.element(result));
                self.set_steps(result, first, one);
            }
            &Recipe::ScalarIvSteps { base, step, result } => {
                let [first, step] = [base, step].map(|operand| {
                    let scalar = self.scalar(operand);
                    self.truncated(scalar, plan.element(result))
                });
                self.set_steps(result, first, step);
            }
            &Recipe::DerivedIv { direction, flags, start, step, index, result } => {
                let operands = [start, step, index].map(|operand| self.scalar(operand));
                let value = self.derived(operands, direction, flags);
                let value = self.truncated(value, plan.element(result));
                self.set_scalar(result, value);
            }
            Recipe::Replicate { operation, flags, operands, mask, result } => {
                for lane in self.lane.map_or(0..width.lanes(), |lane| lane..lane + 1) {
                    let scalars = operands.iter().map(|&operand| self.lane_of(operand, lane)).collect_vec();
                    let element = result.map_or(Scalar::Void, |result| plan.element(result));
                    let work = |this: &mut Self| this.operation(operation, *flags, &scalars, element);
                    let value = match mask.map(|mask| self.lane_of(mask, lane)) {
                        Some(condition) => self.guarded(condition, work),
                        None => work(self),
                    };
                    result.iter().for_each(|&result| self.set_lane(result, lane, value));
                }
            }
            &Recipe::Reduction { op, flags, chain, vector, condition, result } => {
                let value = self.reduce_into(op, flags, chain, vector, condition, width);
                self.set_scalar(result, value);
            }
            Recipe::Serial { program, starts, inputs, mask, results } => {
                self.serial(program, starts, inputs, *mask, results, width);
            }
            Recipe::ExpandScev { expr, operands, result } => {
                self.iteration = operands.last().filter(|_| expr.has_iteration()).map(|&last| self.scalar(last));
                let value = self.expand(expr);
                self.set_scalar(*result, value);
            }
            &Recipe::Widen { result, .. }
            | &Recipe::WidenCast { result, .. }
            | &Recipe::WidenCall { result, .. }
            | &Recipe::WidenSelect { result, .. } => {
                let (op, flags, operands) = recipe.as_op().expect("other calls have their own cases");
                self.each_part(result, |this, part| {
                    let vectors = operands.iter().map(|&operand| this.part(operand, part, width)).collect_vec();
                    let inst = Inst::new(InstKind::Op(op), &vectors).with_flags(flags);
                    this.lanewise(inst, this.vector(plan.element(result), width.vf))
                });
            }
            Recipe::Instruction { .. }
            | Recipe::BranchOnMask { .. }
            | Recipe::Leave { .. }
            | Recipe::CanonicalIvPhi { .. }
            | Recipe::ActiveLaneMaskPhi { .. }
            | Recipe::WidenIntOrFpInduction { .. }
            | Recipe::WidenPointerInduction { .. }
            | Recipe::FirstOrderRecurrencePhi { .. }
            | Recipe::ReductionPhi { .. } => unreachable!("{:?} is out of place", recipe.kind()),
            _ => unreachable!("{:?} has no lowering", recipe.kind()),
        }
    }

    /// Defines a value by one vector for each part.
    pub(crate) fn each_part(&mut self, result: ValueId, mut make: impl FnMut(&mut Self, u32) -> Value) {
        let parts = (0..self.width(result).uf).map(|part| make(self, part)).collect();
        self.set_parts(result, parts);
    }

    pub(crate) fn operation(
        &mut self,
        operation: &Operation,
        flags: Flags,
        operands: &[Value],
        element: Scalar,
    ) -> Value {
        let kind = match operation {
            Operation::Op(op) => InstKind::Op(*op),
            Operation::Gep(scale) => return self.ir.ptr_add(operands[0], operands[1], *scale, flags),
            Operation::Load(memory) => InstKind::Load(access_of(memory)),
            Operation::Store(memory) => InstKind::Store(access_of(memory)),
            Operation::Host(op) => InstKind::Host(op.clone()),
            Operation::Opaque(opaque) => InstKind::Opaque(opaque.clone()),
            _ => unreachable!("{operation:?} has no lowering"),
        };
        self.ir.push(Inst::new(kind, operands).with_flags(flags), element)
    }

    fn library_call(&mut self, function: &Opaque, flags: Flags, operands: &[ValueId], result: ValueId) {
        let width = self.width(result);
        let element = self.plan.element(result);
        let variant = function.variant_for(width.vf).expect("a call is widened only if a variant fits");
        self.each_part(result, |this, part| {
            let vectors = operands.iter().map(|&operand| this.part(operand, part, width)).collect_vec();
            let calls = (0..width.vf).step_by(variant.lanes as usize).map(|first| {
                let arguments = vectors.iter().map(|&vector| this.slice(vector, first, variant.lanes)).collect_vec();
                let call = Inst::new(InstKind::CallVariant(variant.name.clone()), &arguments).with_flags(flags);
                this.ir.push(call, Type::vector(element, variant.lanes))
            });
            let calls = calls.collect_vec();
            this.concatenated(&calls)
        });
    }
}
