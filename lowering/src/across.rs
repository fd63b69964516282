//! The plan's own operations, most of which work across lanes.

use itertools::Itertools;
use vplan_ir::{
    BinaryOp, Constant, Flags, Inst, InstKind, IntPredicate, Intrinsic, Op, ReduceOp, ScalableOp, Scalar, Type, Value,
};
use vplan_recipes::{Opcode, ValueId, Width};

use crate::Lowerer;

impl Lowerer<'_> {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn instruction(&mut self, opcode: Opcode, flags: Flags, operands: &[ValueId], result: ValueId) {
        if self.is_scalable && self.scalable_instruction(opcode, operands, result) {
            return;
        }
        let first = operands[0];
        let width = self.width(result);
        let scalar = match opcode {
            Opcode::Not | Opcode::LogicalAnd if self.plan.is_uniform(result) => {
                let scalars = operands.iter().map(|&operand| self.scalar(operand)).collect_vec();
                self.logic(&scalars)
            }
            Opcode::Not | Opcode::LogicalAnd => {
                return self.each_part(result, |this, part| {
                    let vectors = operands.iter().map(|&operand| this.part(operand, part, width)).collect_vec();
                    this.logic(&vectors)
                });
            }
            Opcode::ActiveLaneMask(bits) => {
                let parts = self.active_lanes(first, operands[1], bits, width);
                return self.set_parts(result, parts);
            }
            Opcode::Splice => {
                return self.each_part(result, |this, part| {
                    let before = match part {
                        0 => this.part(first, width.uf - 1, width),
                        _ => this.part(operands[1], part - 1, width),
                    };
                    let current = this.part(operands[1], part, width);
                    match this.is_scalable {
                        true => this.ir.scalable(ScalableOp::Splice, &[before, current], this.ir.ty(current)),
                        false => this.ir.shuffle(before, current, width.vf - 1..2 * width.vf - 1),
                    }
                });
            }
            Opcode::GroupSum(sum) => {
                return self.each_part(result, |this, part| {
                    let [left, right] = [first, operands[1]].map(|side| this.part(side, part, this.width(first)));
                    this.ir.group_sum(sum, left, right)
                });
            }
            Opcode::ExtractLast if self.plan.is_uniform(first) => self.scalar(first),
            Opcode::ExtractLast => self.lane_here(first, self.width(first).lanes() - 1),
            Opcode::ExtractLastActive => {
                let lane = self.last_lane(operands[1]);
                self.extract_lane(first, lane)
            }
            Opcode::ExtractLane => {
                let lane = self.scalar(operands[1]);
                self.extract_lane(first, lane)
            }
            Opcode::FirstLane => self.first_lane(first),
            Opcode::LastLane => self.last_lane(first),
            Opcode::CountLanes => self.count_lanes(first),
            Opcode::Lanes => return self.each_part(result, |this, part| this.vector_of(operands, part, width.vf)),
            Opcode::Scan(op) => return self.scan(op, first, operands[1], result),
            Opcode::Fill => return self.fill(first, operands[1], operands[2], result),
            Opcode::Lookup(table) => return self.look_up(table, first, operands[1], result),
            Opcode::PackBits => self.pack_bits(first),
            Opcode::UnpackBits { order, bits } => {
                return self
                    .each_part(result, |this, part| this.unpack_bits(operands[part as usize], order, bits, width.vf));
            }
            Opcode::AnyLane if !self.is_scalable && self.must_test_bits() => self.any_bit(first),
            Opcode::AnyLane => self.reduce_all(ReduceOp::Or, flags, first),
            Opcode::AllLanes => self.reduce_all(ReduceOp::And, flags, first),
            Opcode::ReductionResult(op) => self.reduce_all(op, flags, first),
            Opcode::BranchOnCond | Opcode::BranchOnCount | Opcode::Switch | Opcode::ExitIf => {
                unreachable!("a branch has no result")
            }
            Opcode::TakeLanes | Opcode::Length => unreachable!("{opcode:?} needs scalable vectors"),
            _ => unreachable!("{opcode:?} has no lowering"),
        };
        self.set_scalar(result, scalar);
    }

    /// The inverse of one mask, or the logical and of two.
    pub(crate) fn logic(&mut self, masks: &[Value]) -> Value {
        let ty = self.ir.ty(masks[0]);
        let inst = match *masks {
            [first, second] => Inst::new(InstKind::Op(Op::Select), &[first, second, self.ir.int(ty, 0)]),
            _ => Inst::new(InstKind::Op(BinaryOp::Xor.into()), &[masks[0], self.ir.int(ty, -1)]),
        };
        self.lanewise(inst, ty)
    }

    /// The lanes from `index` on that are before `end`. They are compared as signed numbers of about `bits` bits,
    /// which every target does in one instruction.
    pub(crate) fn active_lanes(&mut self, index: ValueId, end: ValueId, bits: u8, width: Width) -> Vec<Value> {
        if self.is_scalable {
            return self.scalable_active_lanes(index, end, width);
        }
        let element = Scalar::Int(bits.max(if width.lanes() < 128 { 8 } else { 16 }));
        let index = self.scalar(index);
        let end = self.scalar(end);
        let all = self.ir.int(Scalar::I64, width.lanes().into());
        let left = self.ir.op(Intrinsic::USubSat, &[end, index]);
        let active = self.ir.op(Intrinsic::UMin, &[left, all]);
        let active = self.truncated(active, element);
        let active = self.ir.splat(active, width.vf);
        let parts = (0..width.uf).map(|part| {
            let numbers = self.counting(element, part * width.vf, width.vf, 1);
            self.ir.op(IntPredicate::Sgt, &[active, numbers])
        });
        parts.collect()
    }

    fn extract_lane(&mut self, value: ValueId, lane: Value) -> Value {
        if self.plan.is_uniform(value) {
            return self.scalar(value);
        }
        let parts = self.parts(value, self.width(value));
        let all = self.concatenated(&parts);
        self.ir.push(Inst::new(InstKind::Extract, &[all, lane]), self.plan.element(value))
    }

    /// One part of a vector of uniform values. The constants among them need no instruction.
    fn vector_of(&mut self, values: &[ValueId], part: u32, vf: u32) -> Value {
        let plan = self.plan;
        let values = &values[(part * vf) as usize..][..vf as usize];
        let constants = Constant::Lanes(values.iter().map(|&value| plan.constant_bits(value)).collect());
        let constants = self.ir.function.constant(Type::vector(plan.element(values[0]), vf), constants);
        let others = (0..).zip(values).filter(|&(_, &value)| plan.constant_bits(value).is_none());
        others.fold(constants, |vector, (lane, &value)| {
            let scalar = self.scalar(value);
            self.ir.insert(vector, scalar, lane)
        })
    }

    fn reduce_all(&mut self, op: ReduceOp, flags: Flags, value: ValueId) -> Value {
        let parts = self.parts(value, self.width(value));
        let element = self.plan.element(value);
        // The order of the lanes does not matter.
        let parts = self.mirrors_of(&parts).unwrap_or(parts);
        let flags = if op.rounds() { flags | Flags::REASSOC } else { flags };
        let combine = |left: Value, right: Value| self.ir.op_with(op.op(), flags, &[left, right]);
        let vector = parts.into_iter().tree_reduce(combine).expect("a width has at least one part");
        let identity = self.ir.function.splat_bits(element, op.identity(element));
        self.ir.reduce(op, flags, &[identity, vector][usize::from(!op.rounds())..])
    }

    /// Combines `chain` with the lanes of `vector` that `condition` has on, part after part.
    pub(crate) fn reduce_into(
        &mut self,
        op: ReduceOp,
        flags: Flags,
        chain: ValueId,
        vector: ValueId,
        condition: Option<ValueId>,
        width: Width,
    ) -> Value {
        let element = self.plan.element(chain);
        (0..width.uf).fold(self.scalar(chain), |total, part| {
            let mut lanes = self.part(vector, part, width);
            if let Some(condition) = condition {
                let idle = match op {
                    _ if op.is_idempotent() && element.is_float() => total,
                    _ => self.ir.function.splat_bits(element, op.identity(element)),
                };
                let operands = [self.part(condition, part, width), lanes, self.spread(idle, width.vf)];
                lanes = self.ir.op(Op::Select, &operands);
            }
            if op.rounds() {
                return self.ir.reduce(op, flags, &[total, lanes]);
            }
            let reduced = self.ir.reduce(op, flags, &[lanes]);
            self.ir.op_with(op.op(), flags, &[total, reduced])
        })
    }
}
