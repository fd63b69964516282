//! The rules that lead down to the [smallest instruction set](InstructionSet::smallest). A host that answers for itself does not get
//! them: its own scalar instruction for each lane may well be better.
//!
//! ```text
//! smin %a, %b    =>    select (icmp slt %a, %b), %a, %b
//! ```

mod bits;
mod floats;
mod integers;

use vplan_ir::{Access, BinaryOp, Builder, CastOp, Flags, Inst, InstKind, Op, Scalar, Type, Value};

pub(crate) use bits::regroup;

use super::{halves, int, lanes, with_constant};
use crate::InstructionSet;

pub(super) fn instruction(ir: &mut Builder<'_>, set: &InstructionSet, inst: &Inst, ty: Type) -> Option<Value> {
    let operands = inst.operands.as_slice();
    match inst.kind {
        InstKind::Op(op) if halves::half_of(ir.function, inst, ty).is_none() => operation(ir, set, op, inst, ty),
        InstKind::Gep(_) if !ty.is_vector() => {
            let mut gep = inst.clone();
            gep.operands[1..].iter_mut().for_each(|index| *index = ir.resize(*index, Scalar::I64, true));
            Some(ir.push(gep, ty))
        }
        InstKind::Load(access) if !ty.is_vector() => Some(load_in_parts(ir, operands[0], access, ty.element())),
        InstKind::Store(access) if !ir.ty(operands[1]).is_vector() => {
            store_in_parts(ir, operands[0], operands[1], access)
        }
        _ => None,
    }
}

fn operation(ir: &mut Builder<'_>, set: &InstructionSet, op: Op, inst: &Inst, ty: Type) -> Option<Value> {
    let operands = inst.operands.as_slice();
    let from = ir.ty(operands[operands.len() - 1]).element();
    match op {
        Op::Select => Some(select(ir, operands, ty)),
        Op::Cast(CastOp::Bitcast) => Some(bits::bitcast(ir, operands[0], ty)),
        Op::ICmp(_) if from == Scalar::Ptr => {
            let words = [operands[0], operands[1]].map(|side| ir.cast(CastOp::PtrToInt, side, Scalar::I64));
            Some(ir.op(op, &words))
        }
        _ if ty.is_vector() && from.is_regular() && from != Scalar::Ptr && !set.has_element(from) => {
            lanes::one_by_one(ir, inst, ty)
        }
        Op::Cast(_) => None,
        _ if from.is_float() => floats::operation(ir, op, operands, ty),
        _ => integers::operation(ir, op, operands, ty),
    }
}

/// A select of vectors by a scalar, or of masks.
fn select(ir: &mut Builder<'_>, operands: &[Value], ty: Type) -> Value {
    let condition = operands[0];
    if !ir.ty(condition).is_vector() {
        let mask = ir.splat(condition, ty.lanes());
        return ir.op(Op::Select, &[mask, operands[1], operands[2]]);
    }
    // Logic would let through the poison of a lane that is not chosen.
    let [yes, no] = [operands[1], operands[2]].map(|side| match ir.function.constant_bits(side) {
        Some(_) => side,
        None => ir.op(Op::Freeze, &[side]),
    });
    match [yes, no].map(|side| ir.function.constant_bits(side)) {
        [_, Some(0)] => ir.op(BinaryOp::And, &[condition, yes]),
        [Some(1), _] => ir.op(BinaryOp::Or, &[condition, no]),
        _ => {
            let differences = ir.op(BinaryOp::Xor, &[yes, no]);
            let changes = ir.op(BinaryOp::And, &[condition, differences]);
            ir.op(BinaryOp::Xor, &[no, changes])
        }
    }
}

/// The address and the facts of a part of an access, which starts so many bytes into it.
pub(crate) fn part_at(ir: &mut Builder<'_>, address: Value, mut access: Access, bytes: u64) -> (Value, Access) {
    if bytes == 0 {
        return (address, access);
    }
    access.align = access.align.min(1 << bytes.trailing_zeros());
    let offset = ir.function.splat_bits(Scalar::I64, bytes);
    (ir.ptr_add(address, offset, 1, Flags::empty()), access)
}

/// The offsets and the types of the whole integers that one of an odd width takes up in memory.
fn parts(odd: Scalar) -> impl Iterator<Item = (u64, Scalar)> {
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| odd.bytes() & size != 0);
    sizes.map(move |size: u64| (odd.bytes() & !(2 * size - 1), int(8 * size as u32)))
}

fn load_in_parts(ir: &mut Builder<'_>, address: Value, access: Access, odd: Scalar) -> Value {
    let mut word = ir.int(Scalar::I64, 0);
    for (offset, ty) in parts(odd) {
        let (address, access) = part_at(ir, address, access, offset);
        let part = ir.load(ty, address, access);
        let part = ir.resize(part, Scalar::I64, false);
        let placed = with_constant(ir, BinaryOp::Shl, part, 8 * offset);
        word = ir.op(BinaryOp::Or, &[word, placed]);
    }
    ir.resize(word, odd, false)
}

/// Gives the last store.
fn store_in_parts(ir: &mut Builder<'_>, address: Value, value: Value, access: Access) -> Option<Value> {
    let word = ir.resize(value, Scalar::I64, false);
    let mut last = None;
    for (offset, ty) in parts(ir.ty(value).element()) {
        let (address, access) = part_at(ir, address, access, offset);
        let lowered = with_constant(ir, BinaryOp::LShr, word, 8 * offset);
        let part = ir.resize(lowered, ty, false);
        last = Some(ir.store(address, part, access));
    }
    last
}
