//! The operands and types of the instructions for scalable vectors.

use super::{Checked, Checker, aligned, has_numbers};
use crate::{InstKind, LimitedOp, ScalableOp, Scalar, Type};

/// How many operands one should have that has `given`.
pub(super) fn arity(op: ScalableOp, given: usize) -> usize {
    use ScalableOp::*;
    match op {
        VScale | LaneNumbers => 0,
        Splat | RoundLength(_) | Reverse | FirstOn | CountOn | Field { .. } | LanesRead => 1,
        ActiveLanes | Splice | Compress | FirstFaultLoad(_) => 2,
        SlideUp => 3,
        Interleave => given.clamp(2, ScalableOp::MAX_FACTOR as usize),
    }
}

pub(super) fn limited_arity(op: LimitedOp) -> usize {
    use LimitedOp::*;
    match op {
        LengthRead => 1,
        FirstFaultLoad(_) | CountOn => 2,
        Load(_) => 3,
        Store(_) | Select | Reduce(_) => 4,
    }
}

fn is_mask(ty: Type) -> bool {
    ty.is_scalable() && ty.element() == Scalar::BOOL
}

impl Checker<'_> {
    pub(super) fn scalable(&self, op: ScalableOp) -> Checked {
        let result = self.result;
        let count = Type::scalar(Scalar::I64);
        match op {
            ScalableOp::VScale => self.gives(count),
            ScalableOp::Splat => self.result(result.is_scalable()).and(self.operand_is(0, result.element())),
            ScalableOp::LaneNumbers => self.result(result.is_scalable() && result.element().is_int()),
            ScalableOp::ActiveLanes => self.rest_are(0, count).and(self.result(is_mask(result))),
            ScalableOp::RoundLength(lanes) => self.operand_is(0, count).and(self.result(lanes > 0 && result == count)),
            ScalableOp::Reverse | ScalableOp::Splice => self.gives(self.alike(Type::is_scalable)?),
            ScalableOp::SlideUp => {
                let vector = self.operand(0, Type::is_scalable)?;
                self.operand_is(1, vector).and(self.operand_is(2, count)).and(self.gives(vector))
            }
            ScalableOp::Compress => {
                let vector = self.operand(0, Type::is_scalable)?;
                self.mask_for(1, vector).and(self.gives(vector))
            }
            ScalableOp::FirstOn | ScalableOp::CountOn => self.operand(0, is_mask).and(self.gives(count)),
            ScalableOp::Field { factor, field } => {
                let is_field = (2..=ScalableOp::MAX_FACTOR).contains(&factor) && field < factor;
                let records =
                    self.operand(0, |ty| is_field && ty.is_scalable() && ty.lanes().is_multiple_of(factor))?;
                self.gives(records.with_lanes(records.lanes() / factor))
            }
            ScalableOp::Interleave => {
                let field = self.alike(Type::is_scalable)?;
                self.gives(field.with_lanes(field.lanes().saturating_mul(self.operands.len() as u32)))
            }
            ScalableOp::FirstFaultLoad(access) => {
                aligned(access.align)?;
                self.result(result.is_scalable()).and(self.operand_is(0, Scalar::Ptr)).and(self.mask_for(1, result))
            }
            ScalableOp::LanesRead => {
                let load = self.load(|kind| matches!(kind, InstKind::Scalable(ScalableOp::FirstFaultLoad(_))))?;
                self.gives(load.with_element(Scalar::BOOL))
            }
        }
    }

    pub(super) fn limited(&self, op: LimitedOp) -> Checked {
        let result = self.result;
        if op != LimitedOp::LengthRead {
            self.operand_is(self.operands.len() - 1, Scalar::I32)?;
        }
        match op {
            LimitedOp::Load(access) => {
                aligned(access.align)?;
                self.result(result.is_scalable()).and(self.address_for(result)).and(self.mask_for(1, result))
            }
            LimitedOp::Store(access) => {
                aligned(access.align)?;
                let vector = self.operand(1, Type::is_scalable)?;
                self.address_for(vector).and(self.mask_for(2, vector)).and(self.gives(Type::VOID))
            }
            LimitedOp::FirstFaultLoad(access) => {
                aligned(access.align)?;
                self.operand_is(0, Scalar::Ptr).and(self.result(result.is_scalable()))
            }
            LimitedOp::LengthRead => {
                self.load(|kind| matches!(kind, InstKind::Limited(LimitedOp::FirstFaultLoad(_))))?;
                self.gives(Scalar::I32)
            }
            LimitedOp::Select => {
                self.result(result.is_scalable())?;
                self.mask_for(0, result).and(self.operand_is(1, result)).and(self.operand_is(2, result))
            }
            LimitedOp::Reduce(op) => {
                let vector = self.operand(1, |ty| ty.is_scalable() && has_numbers(ty, super::takes_floats(op)))?;
                self.operand_is(0, vector.element()).and(self.mask_for(2, vector)).and(self.gives(vector.element()))
            }
            LimitedOp::CountOn => self.operand(0, is_mask).and(self.gives(Scalar::I64)),
        }
    }

    fn mask_for(&self, index: usize, vector: Type) -> Checked {
        self.operand_is(index, vector.with_element(Scalar::BOOL))
    }

    fn address_for(&self, vector: Type) -> Checked {
        self.operand(0, |ty| ty == Scalar::Ptr.into() || ty == vector.with_element(Scalar::Ptr)).map(drop)
    }

    /// The type of the first operand, which must be an instruction of the `wanted` kind.
    fn load(&self, wanted: impl Fn(&InstKind) -> bool) -> Checked<Type> {
        let is_wanted = self.function.inst(self.operands[0]).is_some_and(|inst| wanted(&inst.kind));
        self.operand(0, |_| is_wanted)
    }
}
