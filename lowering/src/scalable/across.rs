//! The plan's own operations that find, count and pick lanes.

use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, ReduceOp, ScalableOp, Scalar, Value};
use vplan_recipes::{Opcode, ValueId, Width};

use crate::Lowerer;

/// The weights of a round that is whole, and of one that is not.
const MOSTLY_WHOLE: [u32; 2] = [2000, 1];

impl Lowerer<'_> {
    /// Lowers an opcode and says so, unless it is lowered as for fixed vectors.
    pub(crate) fn scalable_instruction(&mut self, opcode: Opcode, operands: &[ValueId], result: ValueId) -> bool {
        let first = operands[0];
        let scalar = match opcode {
            Opcode::TakeLanes => {
                let mask = self.take_lanes(first, operands[1], self.width(result).vf);
                self.set_parts(result, vec![mask]);
                return true;
            }
            Opcode::Scan(op) => {
                self.scalable_scan(op, first, operands[1], result);
                return true;
            }
            _ if self.plan.is_uniform(first) && opcode != Opcode::ExtractLastActive => return false,
            Opcode::Length => self.length(first),
            Opcode::ExtractLast => self.end_of_part(first, self.width(first).uf - 1, true),
            Opcode::ExtractLastActive => {
                let lane = self.last_on(operands[1]);
                self.lane_at(first, lane)
            }
            Opcode::ExtractLane => {
                let lane = self.scalar(operands[1]);
                self.lane_at(first, lane)
            }
            Opcode::FirstLane => self.first_on(first),
            Opcode::LastLane => self.last_on(first),
            Opcode::CountLanes => {
                let none = self.ir.int(Scalar::I64, 0);
                self.parts(first, self.width(first)).into_iter().fold(none, |total, part| {
                    let count = self.count_on(part);
                    self.advance(count, total)
                })
            }
            _ => return false,
        };
        self.set_scalar(result, scalar);
        true
    }

    pub(super) fn count_on(&mut self, mask: Value) -> Value {
        self.ir.scalable(ScalableOp::CountOn, &[mask], Scalar::I64)
    }

    /// The mask of the first so many lanes.
    pub(super) fn leading(&mut self, length: Value, vf: u32) -> Value {
        let zero = self.ir.int(Scalar::I64, 0);
        self.ir.scalable(ScalableOp::ActiveLanes, &[zero, length], self.vector(Scalar::BOOL, vf))
    }

    /// Each further vector sees the end that much sooner, which cannot wrap as a later index could.
    pub(crate) fn scalable_active_lanes(&mut self, index: ValueId, end: ValueId, width: Width) -> Vec<Value> {
        let [index, end] = [index, end].map(|operand| self.scalar(operand));
        let mask_of = |part: u32| {
            let before = self.lane_count(part * width.vf);
            let end = if part == 0 { end } else { self.ir.op(Intrinsic::USubSat, &[end, before]) };
            self.ir.scalable(ScalableOp::ActiveLanes, &[index, end], self.vector(Scalar::BOOL, width.vf))
        };
        (0..width.uf).map(mask_of).collect()
    }

    fn take_lanes(&mut self, index: ValueId, end: ValueId, vf: u32) -> Value {
        if !self.target.for_vectors(true).has_lengths() {
            return self.scalable_active_lanes(index, end, Width { vf, uf: 1 })[0];
        }
        let operands = [end, index].map(|operand| self.scalar(operand));
        let left = self.ir.op(BinaryOp::Sub, &operands);
        let length = self.ir.scalable(ScalableOp::RoundLength(vf), &[left], Scalar::I64);
        self.leading(length, vf)
    }

    /// Where lanes have to be counted, a branch keeps the next round from waiting for that.
    fn length(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let lanes = self.part(mask, 0, width);
        if self.target.for_vectors(true).has_lengths() {
            return self.count_on(lanes);
        }
        let is_whole = self.ir.reduce(ReduceOp::And, Flags::empty(), &[lanes]);
        let before = self.ir.block;
        let [short, after] = [(); 2].map(|()| self.ir.function.add_block());
        let branch = self.ir.branch(is_whole, after, short);
        self.ir.function.set_branch_weights(branch, &MOSTLY_WHOLE);
        self.enter(short);
        let count = self.count_on(lanes);
        // A back end would otherwise make a select of the branch.
        let count = self.ir.op_with(Op::Freeze, Flags::LAUNDER, &[count]);
        self.ir.jump(after);
        self.enter(after);
        let all = self.lane_count(width.vf);
        self.ir.phi(Scalar::I64, &[(before, all), (short, count)])
    }

    /// Each vector gives poison for a lane that it does not have, and only one of those is chosen.
    fn lane_at(&mut self, value: ValueId, lane: Value) -> Value {
        if self.plan.is_uniform(value) {
            return self.scalar(value);
        }
        let width = self.width(value);
        let parts = self.parts(value, width);
        let first = self.extract_at(parts[0], lane);
        if self.ir.function.constant_bits(lane) == Some(0) {
            return first;
        }
        (1..width.uf).fold(first, |earlier, part| {
            let start = self.lane_count(part * width.vf);
            let own_lane = self.ir.op(BinaryOp::Sub, &[lane, start]);
            let own = self.extract_at(parts[part as usize], own_lane);
            let is_reached = self.ir.op(IntPredicate::Uge, &[lane, start]);
            self.ir.op(Op::Select, &[is_reached, own, earlier])
        })
    }

    fn first_on(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let vf = self.lane_count(width.vf);
        let mut parts = self.parts(mask, width).into_iter().rev();
        let last = parts.next().expect("a width has at least one part");
        let in_last = self.ir.scalable(ScalableOp::FirstOn, &[last], Scalar::I64);
        parts.fold(in_last, |later, part| {
            let own = self.ir.scalable(ScalableOp::FirstOn, &[part], Scalar::I64);
            let has_one = self.ir.op(IntPredicate::Ult, &[own, vf]);
            let later = self.advance(later, vf);
            self.ir.op(Op::Select, &[has_one, own, later])
        })
    }

    /// The greatest number of a lane that is on, or -1.
    fn last_on(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let [zero, one] = [0, 1].map(|number| self.ir.int(Scalar::I32, number));
        let none = self.ir.int(self.vector(Scalar::I32, width.vf), -1);
        let greatest = (0..width.uf).fold(none, |earlier, part| {
            let operands =
                [self.part(mask, part, width), self.scalable_steps(zero, one, part * width.vf, width.vf), earlier];
            self.ir.op(Op::Select, &operands)
        });
        let last = self.ir.reduce(ReduceOp::SMax, Flags::empty(), &[greatest]);
        self.ir.cast(CastOp::SExt, last, Scalar::I64)
    }
}
