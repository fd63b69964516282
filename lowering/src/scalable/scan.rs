//! Scans. In each step every lane takes in the one that is some way below it, and that way doubles.
//!
//! The steps that the shortest vectors need are spelled out. A loop takes the others, until the way is as long as the vector.

use vplan_ir::{BinaryOp, IntPredicate, ReduceOp, ScalableOp, Scalar, Value};
use vplan_recipes::ValueId;

use crate::Lowerer;

impl Lowerer<'_> {
    /// Each part is scanned by itself, so that only one operation for each waits for the part before.
    pub(super) fn scalable_scan(&mut self, op: ReduceOp, start: ValueId, value: ValueId, result: ValueId) {
        let width = self.width(result);
        let mut carry = self.part(start, 0, width);
        self.each_part(result, |this, part| {
            let own = this.part(value, part, width);
            let own = this.scan_vector(op, own);
            let scanned = this.ir.op(op.op(), &[own, carry]);
            let last = this.last_of(width.vf);
            let total = this.extract_at(own, last);
            let total = this.spread(total, width.vf);
            carry = this.ir.op(op.op(), &[carry, total]);
            scanned
        });
        self.scan_totals.insert(result, carry);
    }

    fn scan_vector(&mut self, op: ReduceOp, mut vector: Value) -> Value {
        let vf = self.ir.ty(vector).lanes();
        let (least, most) = self.vscale_range();
        let mut way = 1;
        while way < vf * least {
            let amount = self.ir.int(Scalar::I64, way.into());
            vector = self.take_in(op, vector, amount);
            way *= 2;
        }
        if least == most { vector } else { self.scan_further(op, vector, way) }
    }

    fn take_in(&mut self, op: ReduceOp, vector: Value, way: Value) -> Value {
        let ty = self.ir.ty(vector);
        let idle = if op.is_idempotent() { vector } else { self.ir.function.splat_bits(ty, op.identity(ty.element())) };
        let below = self.ir.scalable(ScalableOp::SlideUp, &[idle, vector, way], ty);
        self.ir.op(op.op(), &[vector, below])
    }

    fn scan_further(&mut self, op: ReduceOp, vector: Value, first_way: u32) -> Value {
        let ty = self.ir.ty(vector);
        let lanes = self.lane_count(ty.lanes());
        let first_way = self.ir.int(Scalar::I64, first_way.into());
        let before = self.ir.block;
        let [step, after] = [(); 2].map(|()| self.ir.function.add_block());
        let is_longer = self.ir.op(IntPredicate::Ult, &[first_way, lanes]);
        self.ir.branch(is_longer, step, after);

        self.enter(step);
        let so_far = self.ir.phi(ty, &[(before, vector)]);
        let way = self.ir.phi(Scalar::I64, &[(before, first_way)]);
        let further = self.take_in(op, so_far, way);
        let next_way = self.ir.op(BinaryOp::Add, &[way, way]);
        self.ir.add_incoming(so_far, step, further);
        self.ir.add_incoming(way, step, next_way);
        let goes_on = self.ir.op(IntPredicate::Ult, &[next_way, lanes]);
        let backedge = self.ir.branch(goes_on, step, after);
        self.lowered.backedges.push(backedge);

        self.enter(after);
        self.ir.phi(ty, &[(before, vector), (step, further)])
    }
}
