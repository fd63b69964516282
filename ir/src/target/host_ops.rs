//! The price of a host's operation on any number of lanes.

use super::{Cycles, Price, Target, Work};
use crate::{HostForm, HostOp, Scalar};

impl Target {
    /// What `op` costs on `lanes` lanes of operands with these element types: its [pieces](HostOp::pieces), and moving
    /// lanes into and out of them. One lane means scalar code.
    pub fn price_of_host_op(&self, op: &HostOp, operands: &[Scalar], lanes: u32) -> Price {
        let pieces = op.pieces(operands, lanes, u32::MAX);
        if pieces.is_empty() {
            return Price::IMPOSSIBLE;
        }
        let mut all = Price::FREE;
        let mut slowest = Cycles::ZERO;
        for (form, own) in pieces {
            let piece = form.price + self.moves(form, own.start, lanes);
            all += piece;
            slowest = slowest.max(piece.latency);
        }
        // No piece waits for another.
        all.latency = slowest;
        all
    }

    /// Brings the operands to the piece that starts at lane `first` of `lanes`, and its result back.
    fn moves(&self, form: &HostForm, first: u32, lanes: u32) -> Price {
        let one_move = |element: Scalar, work: Work| match (lanes, form.lanes) {
            (1, 1) => Price::FREE,
            // Between a scalar and a lane.
            (1, vector) | (vector, 1) => {
                let vector = vector.next_power_of_two();
                self.price(work, element, vector) / vector
            }
            // A piece that starts where a register does is in its place already.
            _ if (first * element.bits()).is_multiple_of(self.vector_bits) => Price::FREE,
            _ => self.price(Work::Reverse, Scalar::I32, 4),
        };
        let (inward, outward) = if lanes == 1 { (Work::Pack, Work::Unpack) } else { (Work::Unpack, Work::Pack) };
        let mut price = one_move(form.result, outward);
        let mut slowest = Cycles::ZERO;
        for &operand in &form.operands {
            let mut moved = one_move(operand, inward);
            slowest = slowest.max(std::mem::take(&mut moved.latency));
            price += moved;
        }
        price.latency += slowest;
        price
    }
}
