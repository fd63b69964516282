//! Tells from the exit test of a loop of one block how long it is sure to go on.

use vplan_ir::{
    BinaryOp, Block, Builder, CastOp, Function, GepStep, InstKind, IntPredicate, Op, Scalar, Value, sign_extend,
};

/// The loop goes on at least while `phi`, moved by `step`, has not reached `bound`.
pub(super) struct Counter {
    pub phi: Value,
    step: i64,
    bound: Value,
    /// What must hold of `phi` and `bound` for that, besides their distance.
    side: Option<IntPredicate>,
}

impl Counter {
    pub fn of(function: &Function, block: Block) -> Option<Self> {
        use IntPredicate::*;
        let (_, branch) = function.terminator(block).filter(|(_, end)| end.kind == InstKind::Branch)?;
        let test = function.inst(branch.operands[0])?;
        let Op::ICmp(predicate) = test.op()? else { return None };
        let goes_on = if branch.blocks[0] == block { predicate } else { predicate.inverse() };
        let (moving, bound, goes_on) = match test.operands[..] {
            [left, right] if function.block_of(right) != Some(block) => (left, right, goes_on),
            [left, right] if function.block_of(left) != Some(block) => (right, left, goes_on.swapped()),
            _ => return None,
        };
        let (phi, step) = function.phis(block).find_map(|(phi, inst)| {
            let next = inst.incoming(block).filter(|&next| moving == phi || moving == next)?;
            Some((phi, step_of(function, phi, next)?))
        })?;
        let side = match goes_on {
            Ne => None,
            Ult | Ule | Slt | Sle if step > 0 => Some(goes_on),
            Ugt | Uge | Sgt | Sge if step < 0 => Some(goes_on),
            _ => return None,
        };
        Some(Self { phi, step, bound, side })
    }

    /// Whether the loop is sure to go on after each of the next `iterations`, with the counter at `now`.
    pub fn has_room(&self, builder: &mut Builder<'_>, now: Value, iterations: u32) -> Value {
        let is_pointer = builder.ty(now).element() == Scalar::Ptr;
        let as_number =
            |value: Value| if is_pointer { builder.cast(CastOp::PtrToInt, value, Scalar::I64) } else { value };
        let [now, bound] = [now, self.bound].map(as_number);
        let distance = builder.op(BinaryOp::Sub, &if self.step > 0 { [bound, now] } else { [now, bound] });
        let reach = builder.int(builder.ty(now), self.step.abs() * i64::from(iterations));
        let is_far = builder.op(IntPredicate::Ugt, &[distance, reach]);
        let Some(side) = self.side else { return is_far };
        let is_before = builder.op(side, &[now, bound]);
        builder.op(BinaryOp::And, &[is_before, is_far])
    }
}

/// The constant by which `next` lies beyond `phi`, if the steps of all copies together are sure to fit its type.
pub(super) fn step_of(function: &Function, phi: Value, next: Value) -> Option<i64> {
    let inst = function.inst(next)?;
    let &[from, amount] = &inst.operands[..] else { return None };
    let ty = function.ty(amount);
    if from != phi || ty.is_vector() || ty.bits() < 32 {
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
