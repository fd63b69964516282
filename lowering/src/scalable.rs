//! What is lowered in another way for scalable vectors, whose lanes no constant or shuffle can list.

mod across;
mod memory;
mod scan;

use vplan_ir::{BinaryOp, CastOp, Flags, Inst, InstKind, ScalableOp, Scalar, Value};
use vplan_recipes::ValueId;

use crate::Lowerer;

impl Lowerer<'_> {
    /// The least `vscale` and the most that the code has to be right for.
    fn vscale_range(&self) -> (u32, u32) {
        self.target.for_vectors(true).vscale().map_or((1, u32::MAX), |vscale| (vscale.least, vscale.most))
    }

    /// Notes in the function which machines its code is for. The plan's limits on rounds count on that too.
    pub(crate) fn rely_on_vscale(&mut self) {
        self.ir.function.attrs.vscale_range = Some(self.vscale_range());
    }

    pub(crate) fn times_vscale(&mut self, factor: u32) -> Value {
        if let Some(&known) = self.vscale_multiples.get(&factor) {
            return known;
        }
        let multiple = self.in_block(self.lowered.blocks[0], |this| {
            if factor == 1 {
                return this.ir.scalable(ScalableOp::VScale, &[], Scalar::I64);
            }
            let operands = [this.times_vscale(1), this.ir.int(Scalar::I64, factor.into())];
            this.ir.op_with(BinaryOp::Mul, Flags::NUW | Flags::NSW, &operands)
        });
        self.vscale_multiples.insert(factor, multiple);
        multiple
    }

    /// The numbers from 0 on, as integers or floats.
    pub(crate) fn lane_numbers(&mut self, element: Scalar, vf: u32) -> Value {
        if element.is_int() {
            return self.ir.scalable(ScalableOp::LaneNumbers, &[], self.vector(element, vf));
        }
        let integers = self.lane_numbers(Scalar::Int(element.bits() as u8), vf);
        self.ir.cast(CastOp::UiToFp, integers, element)
    }

    /// The integers or addresses `first + lane * step`, for one vector from the lane `from` times `vscale` on.
    pub(crate) fn scalable_steps(&mut self, first: Value, step: Value, from: u32, vf: u32) -> Value {
        let skipped = self.lane_count(from);
        let first = self.after_steps(first, step, skipped);
        let numbers = self.lane_numbers(self.ir.ty(step).element(), vf);
        let steps = self.spread(step, vf);
        let offsets = self.product(numbers, steps);
        let first = if self.ir.ty(first).element() == Scalar::Ptr { first } else { self.spread(first, vf) };
        self.advance(first, offsets)
    }

    fn after_steps(&mut self, first: Value, step: Value, count: Value) -> Value {
        if self.ir.function.constant_bits(count) == Some(0) {
            return first;
        }
        let count = self.truncated(count, self.ir.ty(step).element());
        let distance = self.product(count, step);
        self.advance(first, distance)
    }

    /// The number of the last of so many lanes.
    fn last_of(&mut self, lanes: u32) -> Value {
        let operands = [self.lane_count(lanes), self.ir.int(Scalar::I64, 1)];
        self.ir.op(BinaryOp::Sub, &operands)
    }

    fn extract_at(&mut self, vector: Value, lane: Value) -> Value {
        self.ir.push(Inst::new(InstKind::Extract, &[vector, lane]), self.ir.ty(vector).element())
    }

    /// The first or the last lane of one vector of a varying value.
    pub(crate) fn end_of_part(&mut self, value: ValueId, part: u32, is_last: bool) -> Value {
        let width = self.width(value);
        if let Some((first, step)) = self.steps_of(value) {
            let lane = if is_last { self.last_of((part + 1) * width.vf) } else { self.lane_count(part * width.vf) };
            return self.after_steps(first, step, lane);
        }
        let lane = if is_last { self.last_of(width.vf) } else { self.lane_count(0) };
        let vector = self.part(value, part, width);
        self.extract_at(vector, lane)
    }
}
