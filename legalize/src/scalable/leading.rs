//! Finds the masks that are off from some lane on, and works out that lane.

use vplan_ir::{
    BinaryOp, Builder, CastOp, Function, InstKind, Intrinsic, LimitedOp, Op, ScalableOp, Scalar, Type, Value,
};

/// How far up its operands a mask is followed.
const MAX_DEPTH: u32 = 16;

/// A mask as a leading one, and others that turn off more of its lanes.
pub(super) struct Bounded {
    leading: Value,
    /// Each counts only where those before it are on.
    others: Vec<Value>,
}

impl Bounded {
    pub fn of(function: &Function, mask: Value) -> Option<Self> {
        Self::within(function, mask, MAX_DEPTH).filter(|_| function.ty(mask).is_scalable())
    }

    fn within(function: &Function, mask: Value, depth: u32) -> Option<Self> {
        if function.constant_bits(mask).is_none() && is_leading(function, mask, depth) {
            return Some(Self { leading: mask, others: Vec::new() });
        }
        let depth = depth.checked_sub(1)?;
        let (first, second) = match op_of(function, mask)? {
            (Op::Select, &[first, second, off]) if function.constant_bits(off) == Some(0) => (first, second),
            (Op::Binary(BinaryOp::And), &[first, second]) => (first, second),
            _ => return None,
        };
        if let Some(mut bounded) = Self::within(function, first, depth) {
            bounded.others.push(second);
            return Some(bounded);
        }
        let mut bounded = Self::within(function, second, depth).filter(|_| function.ty(first).is_vector())?;
        bounded.others.insert(0, first);
        Some(bounded)
    }

    /// Whether all lanes up to its length are on.
    pub fn is_leading(&self) -> bool {
        self.others.is_empty()
    }

    /// A mask that is right up to its length.
    pub fn mask(&self, ir: &mut Builder<'_>) -> Value {
        let [none, all] = [0, 1].map(|bit| ir.int(ir.ty(self.leading), bit));
        self.others.iter().copied().reduce(|first, second| ir.op(Op::Select, &[first, second, none])).unwrap_or(all)
    }

    /// As an `i64`.
    pub fn length(&self, ir: &mut Builder<'_>) -> Value {
        length(ir, self.leading)
    }

    /// The same as the last operand of a [`LimitedOp`].
    pub fn limit(&self, ir: &mut Builder<'_>) -> Value {
        let length = self.length(ir);
        ir.cast(CastOp::Trunc, length, Scalar::I32)
    }
}

pub(super) fn op_of(function: &Function, value: Value) -> Option<(Op, &[Value])> {
    let inst = function.inst(value)?;
    Some((inst.op()?, &inst.operands))
}

pub(super) fn scalable_op_of(function: &Function, value: Value) -> Option<(ScalableOp, &[Value])> {
    let inst = function.inst(value)?;
    if let InstKind::Scalable(op) = inst.kind { Some((op, &inst.operands)) } else { None }
}

/// The scalar condition and the two masks of a choice that all lanes make alike.
fn uniform_choice(function: &Function, mask: Value) -> Option<[Value; 3]> {
    let (Op::Select, &[condition, first, second]) = op_of(function, mask)? else { return None };
    let (ScalableOp::Splat, &[condition]) = scalable_op_of(function, condition)? else { return None };
    Some([condition, first, second])
}

fn is_leading(function: &Function, mask: Value, depth: u32) -> bool {
    function.constant_bits(mask).is_some()
        || matches!(scalable_op_of(function, mask), Some((ScalableOp::ActiveLanes, _)))
        || uniform_choice(function, mask).is_some_and(|[_, first, second]| {
            depth > 0 && [first, second].iter().all(|&it| is_leading(function, it, depth - 1))
        })
}

/// The lanes that a leading mask has on.
fn length(ir: &mut Builder<'_>, mask: Value) -> Value {
    let ty = ir.ty(mask);
    if let Some([condition, first, second]) = uniform_choice(ir.function, mask) {
        let lengths = [first, second].map(|choice| length(ir, choice));
        // A mask may be poison where a length may not.
        let condition = ir.op(Op::Freeze, &[condition]);
        return ir.op(Op::Select, &[condition, lengths[0], lengths[1]]);
    }
    let Some((ScalableOp::ActiveLanes, &[index, end])) = scalable_op_of(ir.function, mask) else {
        return if ir.function.constant_bits(mask) == Some(0) { ir.int(Scalar::I64, 0) } else { ir.lane_count(ty) };
    };
    active_length(ir, index, end, ty)
}

/// The lanes that are on in an [`ScalableOp::ActiveLanes`] of this type.
pub(super) fn active_length(ir: &mut Builder<'_>, index: Value, end: Value, ty: Type) -> Value {
    if ir.function.constant_bits(index) == Some(0) && fits(ir.function, end, ty.lanes()) {
        return end;
    }
    let left = ir.op(Intrinsic::USubSat, &[end, index]);
    let lanes = ir.lane_count(ty);
    ir.op(Intrinsic::UMin, &[left, lanes])
}

/// Whether a count is sure to be no more than the lanes of a scalable vector.
fn fits(function: &Function, count: Value, lanes: u32) -> bool {
    let Some(inst) = function.inst(count) else { return false };
    match inst.kind {
        InstKind::Scalable(ScalableOp::RoundLength(own)) => own <= lanes,
        InstKind::Scalable(ScalableOp::CountOn) | InstKind::Limited(LimitedOp::CountOn | LimitedOp::LengthRead) => {
            function.ty(inst.operands[0]).lanes() <= lanes
        }
        InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::Bitcast)) => fits(function, inst.operands[0], lanes),
        _ => false,
    }
}
