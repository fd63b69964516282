//! Ways out of a loop, other than its counter's.

use vplan_ir::{BinaryOp, FloatPredicate, IntPredicate, Op, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};

impl Maker<'_> {
    /// Leaves the loop if `condition` holds, straight or through a block of its own.
    pub fn exit_if(&mut self, condition: Value) {
        let after = self.current.after;
        let rest = self.new_block("rest");
        let landing = self.choices.chance(50).then(|| self.new_block("leave"));
        self.build().branch(condition, landing.unwrap_or(after), rest);
        if let Some(landing) = landing {
            self.enter(landing);
            self.build().jump(after);
        }
        self.current.exits.push((self.block, self.current.live_outs.len()));
        self.enter(rest);
    }

    /// Whether to go on, by data that nothing else touches, so that the loop is sure to end.
    pub fn before_sentinel(&mut self) -> Value {
        let ty = self.int_type();
        let array = self.array(Data::Any(ty), true);
        let address = self.pointer_induction(array, ty);
        let value = self.load_at(address, ty);
        let bits = self.op_number(BinaryOp::And, value, 31);
        self.op_number(IntPredicate::Ne, bits, 11)
    }

    /// A value of which any one number seldom comes up.
    fn rare_bits(&mut self) -> Value {
        let ty = self.int_type();
        let value = if self.choices.chance(25) { self.value(ty) } else { self.load(Data::Any(ty)) };
        self.pool.push(value);
        let mask = self.choices.pick(&[31, 63, 127]);
        self.op_number(BinaryOp::And, value, mask)
    }

    /// A condition that holds about once in some dozens of iterations, or never.
    pub fn rare_condition(&mut self) -> Value {
        if self.choices.chance(15) {
            let ty = self.float_type();
            let operands = [self.load(Data::Any(ty)), self.build().float(ty, 5.8)];
            let predicate = self.choices.pick(&[FloatPredicate::Ogt, FloatPredicate::Uge]);
            return self.op(predicate, &operands);
        }
        let bits = self.rare_bits();
        let wanted = self.choices.pick(&[11, 20]);
        self.op_number(IntPredicate::Eq, bits, wanted)
    }

    fn is_past_limit(&mut self) -> Value {
        let index = self.index();
        let limit = self.argument(Source::TripCount(0, 300), Scalar::I64);
        let predicate = self.choices.pick(&[IntPredicate::Eq, IntPredicate::Sge, IntPredicate::Ugt]);
        self.op(predicate, &[index, limit])
    }
}

pub(super) fn counted(maker: &mut Maker<'_>) {
    let is_done = maker.is_past_limit();
    maker.exit_if(is_done);
}

pub(super) fn early(maker: &mut Maker<'_>) {
    let is_found = maker.rare_condition();
    let other = match maker.choices.below(12) {
        0..7 => return maker.exit_if(is_found),
        7 | 8 => return maker.fork(&mut |maker| maker.exit_if(is_found)),
        9 => maker.rare_condition(),
        _ => maker.is_past_limit(),
    };
    let [first, second] = maker.choices.pick(&[[is_found, other], [other, is_found]]);
    let yes = maker.number(Scalar::BOOL, 1);
    let either = match maker.choices.chance(50) {
        false => maker.op(BinaryOp::Or, &[first, second]),
        true => maker.op(Op::Select, &[first, yes, second]),
    };
    maker.exit_if(either);
}

/// An exit whose data is loaded only under a condition.
pub(super) fn guarded(maker: &mut Maker<'_>) {
    maker.fork(&mut |maker| {
        let is_found = maker.rare_condition();
        maker.exit_if(is_found);
    });
}

pub(super) fn switch(maker: &mut Maker<'_>) {
    let bits = maker.rare_bits();
    let after = maker.current.after;
    let rest = maker.new_block("rest");
    maker.build().switch(bits, rest, &[(20, after), (29, after)]);
    maker.current.exits.extend([(maker.block, maker.current.live_outs.len()); 2]);
    maker.enter(rest);
}
