//! Gives RISC-V's instructions a length, where their mask only says at which lane a round ends.
//!
//! ```text
//! %on = active_lanes 0, %length
//! %x = masked_load %p, %on                  =>    %x = limited_load %p, true, %length
//! %next = add %sum, (select %on, %x, 0)           %next = limited_select true, (add %sum, %x), %sum, %length
//! ```
//!
//! LLVM hands the length on to the arithmetic between such instructions.

use itertools::Itertools;
use vplan_ir::{
    BinaryOp, Builder, CastOp, Constant, Flags, Function, Inst, InstKind, IntPredicate, LimitedOp, Op, ReduceOp,
    ScalableOp, Scalar, Type, Value, ValueDef,
};

use super::leading::{Bounded, active_length, op_of, scalable_op_of};
use crate::rewrite::Editor;

/// With more lanes for each unit of `vscale`, the longest registers have more than 16 bits can count.
const MOST_LANES_FOR_WORDS: u32 = 32;

/// Each step takes away forms that those before it look for.
pub(super) fn select(editor: &mut Editor<'_>) {
    let steps: [Step; 4] = [first_faulting, consumer, choice, mask_from_length];
    for step in steps {
        editor.rewrite(|function, value, _| function.is_scalable(value), step);
    }
}

type Step = fn(&mut Builder<'_>, &Inst, Type) -> Option<Value>;

fn limited(ir: &mut Builder<'_>, op: LimitedOp, operands: &[Value], ty: impl Into<Type>) -> Value {
    ir.push(Inst::new(InstKind::Limited(op), operands), ty)
}

fn first_faulting(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    match (&inst.kind, inst.operands.as_slice()) {
        (&InstKind::Scalable(ScalableOp::FirstFaultLoad(access)), &[address, mask]) => {
            let wanted = count(ir, mask);
            let wanted = ir.cast(CastOp::Trunc, wanted, Scalar::I32);
            Some(limited(ir, LimitedOp::FirstFaultLoad(access), &[address, wanted], ty))
        }
        (InstKind::Scalable(ScalableOp::LanesRead), &[load]) => {
            let read = limited(ir, LimitedOp::LengthRead, &[load], Scalar::I32);
            let operands = [ir.int(Scalar::I64, 0), ir.cast(CastOp::ZExt, read, Scalar::I64)];
            Some(ir.scalable(ScalableOp::ActiveLanes, &operands, ty))
        }
        _ => None,
    }
}

fn count(ir: &mut Builder<'_>, mask: Value) -> Value {
    let operands = match Bounded::of(ir.function, mask) {
        Some(bounded) if bounded.is_leading() => return bounded.length(ir),
        Some(bounded) => [bounded.mask(ir), bounded.limit(ir)],
        None => {
            let lanes = ir.lane_count(ir.ty(mask));
            [mask, ir.cast(CastOp::Trunc, lanes, Scalar::I32)]
        }
    };
    limited(ir, LimitedOp::CountOn, &operands, Scalar::I64)
}

/// An instruction that reads a mask, or a term that a mask has made harmless.
fn consumer(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    match (&inst.kind, inst.operands.as_slice()) {
        (&InstKind::MaskedLoad(access), &[address, mask, idle])
            if !access.is_packed && is_poison(ir.function, idle) =>
        {
            let [mask, limit] = mask_and_limit(ir, mask)?;
            Some(limited(ir, LimitedOp::Load(access), &[address, mask, limit], ty))
        }
        (&InstKind::MaskedStore(access), &[address, value, mask]) if !access.is_packed => {
            let [mask, limit] = mask_and_limit(ir, mask)?;
            Some(limited(ir, LimitedOp::Store(access), &[address, value, mask, limit], ty))
        }
        (InstKind::Scalable(ScalableOp::CountOn), &[mask]) => Some(count(ir, mask)),
        // Lanes past the length only follow those that count.
        (InstKind::Scalable(ScalableOp::Compress), &[vector, mask]) => {
            let mask = Bounded::of(ir.function, mask)?.mask(ir);
            let mask = ir.op(Op::Freeze, &[mask]);
            Some(ir.scalable(ScalableOp::Compress, &[vector, mask], ty))
        }
        (&InstKind::Reduce(op), operands) => reduction(ir, op, inst.flags, operands),
        (&InstKind::Op(op), &[left, right]) => {
            let reduction = ReduceOp::ALL.iter().copied().find(|reduction| reduction.op() == op)?;
            let mut with_term = |(total, term): (Value, Value)| Some((total, extended_term(ir, reduction, term)?));
            let (total, (bounded, term)) = with_term((left, right)).or_else(|| with_term((right, left)))?;
            let next = ir.op_with(op, inst.flags, &[total, term]);
            let operands = [bounded.mask(ir), next, total, bounded.limit(ir)];
            Some(limited(ir, LimitedOp::Select, &operands, ty))
        }
        _ => None,
    }
}

fn is_poison(function: &Function, value: Value) -> bool {
    matches!(function.def(value), ValueDef::Constant(Constant::Poison))
}

/// The two operands that stand for the mask of an access. One to records has the same mask for each field.
fn mask_and_limit(ir: &mut Builder<'_>, mask: Value) -> Option<[Value; 2]> {
    let Some((ScalableOp::Interleave, fields)) = scalable_op_of(ir.function, mask) else {
        let bounded = Bounded::of(ir.function, mask)?;
        return Some([bounded.mask(ir), bounded.limit(ir)]);
    };
    let factor = fields.len();
    let bounded = Bounded::of(ir.function, *fields.iter().all_equal_value().ok()?)?;
    let of_records = match bounded.is_leading() {
        true => ir.int(ir.ty(mask), 1),
        false => {
            let fields = vec![bounded.mask(ir); factor];
            ir.scalable(ScalableOp::Interleave, &fields, ir.ty(mask))
        }
    };
    // LLVM takes the access for one to records only if it sees this very product.
    let factors = [bounded.limit(ir), ir.int(Scalar::I32, factor as i64)];
    Some([of_records, ir.op_with(BinaryOp::Mul, Flags::NUW | Flags::NSW, &factors)])
}

/// The lanes that count and their values, of data that a mask has made the identity of `op` in all others.
fn counted_term(function: &Function, op: ReduceOp, term: Value) -> Option<(Bounded, Value)> {
    let element = Some(function.ty(term).element()).filter(|&element| element != Scalar::BOOL)?;
    let (Op::Select, &[mask, value, idle]) = op_of(function, term)? else { return None };
    Bounded::of(function, mask).filter(|_| function.constant_bits(idle) == Some(op.identity(element))).zip(Some(value))
}

/// The same for a term that may have been masked while it was narrow.
fn extended_term(ir: &mut Builder<'_>, op: ReduceOp, term: Value) -> Option<(Bounded, Value)> {
    let element = ir.ty(term).element();
    match op_of(ir.function, term)? {
        (Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt)), &[narrow]) if op.identity(element) == 0 => {
            let (bounded, narrow) = counted_term(ir.function, op, narrow)?;
            Some((bounded, ir.cast(cast, narrow, element)))
        }
        _ => counted_term(ir.function, op, term),
    }
}

fn reduction(ir: &mut Builder<'_>, op: ReduceOp, flags: Flags, operands: &[Value]) -> Option<Value> {
    let vector = operands[operands.len() - 1];
    let element = ir.ty(vector).element();
    let (bounded, terms, mask) = if element == Scalar::BOOL {
        let bounded = Bounded::of(ir.function, vector).filter(|_| op == ReduceOp::Or)?;
        let terms = bounded.mask(ir);
        (bounded, terms, ir.int(ir.ty(vector), 1))
    } else {
        // The identity of a float's minimum may be poison under its flags.
        let (bounded, terms) = counted_term(ir.function, op, vector).filter(|_| op.rounds() || element.is_int())?;
        let mask = bounded.mask(ir);
        (bounded, terms, mask)
    };
    let start = if op.rounds() { operands[0] } else { ir.function.splat_bits(element, op.identity(element)) };
    let operands = [start, terms, mask, bounded.limit(ir)];
    Some(ir.push(Inst::new(InstKind::Limited(LimitedOp::Reduce(op)), &operands).with_flags(flags), element))
}

fn choice(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    let (Op::Select, &[mask, if_on, if_off]) = (inst.op()?, inst.operands.as_slice()) else { return None };
    let bounded = Bounded::of(ir.function, mask).filter(|_| ty.element() != Scalar::BOOL)?;
    let operands = [bounded.mask(ir), if_on, if_off, bounded.limit(ir)];
    Some(limited(ir, LimitedOp::Select, &operands, ty))
}

/// What still reads a leading mask gets it from a comparison. LLVM would make that in lanes of 64 bits.
fn mask_from_length(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    let (InstKind::Scalable(ScalableOp::ActiveLanes), &[index, end]) = (&inst.kind, inst.operands.as_slice()) else {
        return None;
    };
    let element = if ty.lanes() <= MOST_LANES_FOR_WORDS { Scalar::I16 } else { Scalar::I32 };
    let length = active_length(ir, index, end, ty);
    let length = ir.cast(CastOp::Trunc, length, element);
    let operands = [ir.scalable(ScalableOp::LaneNumbers, &[], ty.with_element(element)), ir.splat_like(length, ty)];
    Some(ir.op(IntPredicate::Ult, &operands))
}
