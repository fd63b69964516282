//! Scans and fills, in a logarithmic number of steps unless the target has something better.
//!
//! In each step, the upper half of every block of lanes takes in the last lane of its lower half, and blocks double.
//! So all steps but the last few stay within 128 bits, where shuffles are cheap.

use vplan_ir::{BinaryOp, Inst, InstKind, IntPredicate, Op, ReduceOp, Scalar, Value};
use vplan_recipes::ValueId;

use crate::Lowerer;

impl Lowerer<'_> {
    /// What each lane takes in when blocks have `half` lanes. The lower halves get `idle`, or else themselves.
    fn lower_half_end(&mut self, vector: Value, half: u32, idle: Option<u64>) -> Value {
        let ty = self.ir.ty(vector);
        let source = |lane: u32| match lane & half {
            0 => lane + idle.map_or(0, |_| ty.lanes()),
            _ => lane / half * half - 1,
        };
        let idle = match idle {
            Some(bits) => self.ir.function.splat_bits(ty, bits),
            None => self.ir.poison(ty),
        };
        self.ir.shuffle(vector, idle, (0..ty.lanes()).map(source))
    }

    fn last_everywhere(&mut self, vector: Value) -> Value {
        let lanes = self.ir.ty(vector).lanes();
        self.ir.permute(vector, (0..lanes).map(|_| lanes - 1))
    }

    /// Each part is scanned by itself, so that only one operation for each waits for the part before.
    pub(crate) fn scan(&mut self, op: ReduceOp, start: ValueId, value: ValueId, result: ValueId) {
        let width = self.width(result);
        let idle = (!op.is_idempotent()).then(|| op.identity(self.plan.element(result)));
        let mut carry = self.part(start, 0, width);
        self.each_part(result, |this, part| {
            let mut own = this.part(value, part, width);
            for half in (0..width.vf.ilog2()).map(|log| 1 << log) {
                let earlier = this.lower_half_end(own, half, idle);
                own = this.ir.op(op.op(), &[own, earlier]);
            }
            let scanned = this.ir.op(op.op(), &[own, carry]);
            let total = this.last_everywhere(own);
            carry = this.ir.op(op.op(), &[carry, total]);
            scanned
        });
        self.scan_totals.insert(result, carry);
    }

    fn by_sign(&mut self, signs: Value, negative: Value, other: Value) -> Value {
        let zero = self.ir.function.splat_bits(self.ir.ty(signs), 0);
        let is_negative = self.ir.op(IntPredicate::Slt, &[signs, zero]);
        self.ir.op(Op::Select, &[is_negative, negative, other])
    }

    pub(crate) fn fill(&mut self, start: ValueId, value: ValueId, mask: ValueId, result: ValueId) {
        let width = self.width(result);
        if let Some(lanes) = self.target.fill_lanes(self.plan.element(result), width.vf) {
            return self.fill_in_pieces([start, value, mask], lanes, result);
        }
        let mut carry = self.part(start, 0, width);
        self.each_part(result, |this, part| {
            let [mut own, is_set] = [value, mask].map(|operand| this.part(operand, part, width));
            // Shuffling the mask as wide as the data saves packing it between the steps.
            let carrier = Scalar::Int(this.plan.element(result).bits() as u8);
            let mut signs = this.ir.resize(is_set, carrier, true);
            for half in (0..width.vf.ilog2()).map(|log| 1 << log) {
                let [earlier, was_set] = [own, signs].map(|vector| this.lower_half_end(vector, half, None));
                own = this.by_sign(signs, own, earlier);
                signs = this.ir.op(BinaryOp::Or, &[signs, was_set]);
            }
            let filled = this.by_sign(signs, own, carry);
            carry = this.last_everywhere(filled);
            filled
        });
        self.scan_totals.insert(result, carry);
    }

    /// The total of a piece is not read off its filled lanes, so that the next piece waits for no shuffle.
    fn fill_in_pieces(&mut self, [start, value, mask]: [ValueId; 3], lanes: u32, result: ValueId) {
        let width = self.width(result);
        let start = self.part(start, 0, width);
        let mut carry = self.slice(start, 0, lanes);
        self.each_part(result, |this, part| {
            let whole = [value, mask].map(|operand| this.part(operand, part, width));
            let mut pieces = Vec::new();
            for first in (0..width.vf).step_by(lanes as usize) {
                let [own, is_set] = whole.map(|vector| this.slice(vector, first, lanes));
                let [filled, total] = [false, true].map(|is_total| {
                    this.ir.push(Inst::new(InstKind::Fill { is_total }, &[carry, own, is_set]), this.ir.ty(own))
                });
                pieces.push(filled);
                carry = total;
            }
            this.concatenated(&pieces)
        });
        let total = self.concatenated(&vec![carry; (width.vf / lanes) as usize]);
        self.scan_totals.insert(result, total);
    }
}
