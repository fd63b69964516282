//! Tells from the exit test in the latch of a loop how long it is sure to go on.

use vplan_ir::{
    BinaryOp, Block, Builder, CastOp, Function, GepStep, InstKind, IntPredicate, Op, Scalar, Value, sign_extend,
};

/// The latch goes back at least while `phi`, moved by `step`, has not reached `bound`.
pub struct ExitCounter {
    pub phi: Value,
    step: i64,
    bound: Value,
    /// What must hold of `phi` and `bound` for that, besides their distance.
    side: Option<IntPredicate>,
    /// Whether the latch tests `phi` before its step.
    lags: bool,
}

impl ExitCounter {
    /// `is_inside` tells the blocks of the loop, with those of inner ones.
    pub fn of(function: &Function, [header, latch]: [Block; 2], is_inside: impl Fn(Block) -> bool) -> Option<Self> {
        use IntPredicate::*;
        let (_, branch) = function.terminator(latch).filter(|(_, end)| end.kind == InstKind::Branch)?;
        let test = function.inst(branch.operands[0])?;
        let Op::ICmp(predicate) = test.op()? else { return None };
        let goes_on = if branch.blocks[0] == header { predicate } else { predicate.inverse() };
        let is_invariant = |value: Value| !function.block_of(value).is_some_and(&is_inside);
        let (moving, bound, goes_on) = match test.operands[..] {
            [left, right] if is_invariant(right) => (left, right, goes_on),
            [left, right] if is_invariant(left) => (right, left, goes_on.swapped()),
            _ => return None,
        };
        let (phi, step) = function.phis(header).find_map(|(phi, inst)| {
            let next = inst.incoming(latch).filter(|&next| moving == phi || moving == next)?;
            Some((phi, step_of(function, phi, next)?))
        })?;
        let side = match goes_on {
            Ne => None,
            Ult | Ule | Slt | Sle if step > 0 => Some(goes_on),
            Ugt | Uge | Sgt | Sge if step < 0 => Some(goes_on),
            _ => return None,
        };
        Some(Self { phi, step, bound, side, lags: moving == phi })
    }

    /// Whether the loop is sure to go on after each of the next `iterations`, with the counter at `now`.
    pub fn has_room(&self, builder: &mut Builder<'_>, now: Value, iterations: u32) -> Value {
        let (distance, is_before) = self.distance(builder, now);
        let reach = builder.int(builder.ty(distance), self.step.abs() * i64::from(iterations));
        let is_far = builder.op(IntPredicate::Ugt, &[distance, reach]);
        is_before.map_or(is_far, |is_before| builder.op(BinaryOp::And, &[is_before, is_far]))
    }

    /// A number of iterations, of 64 bits, such that the latch goes back in all but perhaps the last.
    pub fn iterations_left(&self, builder: &mut Builder<'_>, now: Value) -> Value {
        let (distance, is_before) = self.distance(builder, now);
        let distance = builder.resize(distance, Scalar::I64, false);
        let [one, step, lag] = [1, self.step.abs(), self.lags.into()].map(|number| builder.int(Scalar::I64, number));
        let steps = builder.op(BinaryOp::UDiv, &[distance, step]);
        let left = builder.op(BinaryOp::Add, &[steps, lag]);
        is_before.map_or(left, |is_before| builder.op(Op::Select, &[is_before, left, one]))
    }

    /// How far the counter has to go from `now`, and what must hold for that to mean anything.
    fn distance(&self, builder: &mut Builder<'_>, now: Value) -> (Value, Option<Value>) {
        let is_pointer = builder.ty(now).element() == Scalar::Ptr;
        let as_number =
            |value: Value| if is_pointer { builder.cast(CastOp::PtrToInt, value, Scalar::I64) } else { value };
        let [now, bound] = [now, self.bound].map(as_number);
        let distance = builder.op(BinaryOp::Sub, &if self.step > 0 { [bound, now] } else { [now, bound] });
        (distance, self.side.map(|side| builder.op(side, &[now, bound])))
    }
}

/// The constant by which `next` lies beyond `phi`, if the steps of all copies together are sure to fit its type.
pub fn step_of(function: &Function, phi: Value, next: Value) -> Option<i64> {
    let inst = function.inst(next)?;
    let &[from, amount] = &inst.operands[..] else { return None };
    let ty = function.ty(amount);
    if from != phi || ty.is_vector() || ty.bits() < 32 || function.may_wrap_address(inst) {
        return None;
    }
    let amount = sign_extend(function.constant_bits(amount)?, ty.bits());
    let step = match &inst.kind {
        InstKind::Op(Op::Binary(BinaryOp::Add)) => amount,
        InstKind::Gep(gep) if let [GepStep::Scaled(scale)] = gep.steps[..] => {
            amount.checked_mul(scale.try_into().ok()?)?
        }
        _ => return None,
    };
    (1..1 << 16).contains(&step.unsigned_abs()).then_some(step)
}
