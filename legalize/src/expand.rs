//! Spells out what a host lacks. Each rule makes simpler instructions, which may be expanded in their turn. An operation on
//! vectors that no rule fits is done lane by lane.

mod conversions;
mod floats;
mod halves;
mod host_ops;
mod integers;
mod lanes;
mod minimal;
pub(crate) mod reductions;
mod sums;

use vplan_ir::{Builder, Function, Inst, InstKind, Op, Scalar, Type, Value};

pub(crate) use halves::suits_llvm;
pub(crate) use minimal::{part_at, regroup};
pub use reductions::expand_reductions;

use crate::contract::Takes;
use crate::rewrite::Editor;
use crate::{Contract, Illegal, Lack, fit, split};

pub(crate) fn expand(editor: &mut Editor<'_>, contract: &Contract) -> Result<(), Illegal> {
    let is_illegal = |function: &Function, value: Value, inst: &Inst| {
        let ty = function.ty(value);
        let will_fit = contract.register_bits.is_none_or(|bits| split::will_fit(function, inst, ty, bits));
        let is_taken = match &contract.takes {
            Takes::Set(set) => fit::can_fit(set, function, inst, ty),
            Takes::Answered(takes) => takes(function, inst, ty),
        };
        host_ops::lacks_form(function, inst, ty) || !(is_taken && will_fit)
    };
    let replace = |ir: &mut Builder<'_>, inst: &Inst, ty: Type| match &contract.takes {
        Takes::Set(set) => minimal::instruction(ir, set, inst, ty).or_else(|| instruction(ir, inst, ty)),
        Takes::Answered(_) => instruction(ir, inst, ty),
    };
    while editor.rewrite(is_illegal, replace) {}
    match editor.insts().find(|&(value, inst)| is_illegal(editor.function, value, inst)) {
        Some((value, inst)) => {
            // Other instructions are split or widened to types that the host has.
            let of_host = matches!(inst.kind, InstKind::Host(_))
                .then(|| contract.lack(editor.function, inst, editor.function.ty(value)));
            Err(Illegal::new(editor.function, value, of_host.flatten().unwrap_or(Lack::Operation)))
        }
        None => Ok(()),
    }
}

fn instruction(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    let operands = inst.operands.as_slice();
    let has_variable_index = || ir.function.constant_bits(operands[operands.len() - 1]).is_none();
    match &inst.kind {
        &InstKind::Op(op) if halves::half_of(ir.function, inst, ty).is_some() => {
            halves::operation(ir, op, inst, ty).or_else(|| lanes::one_by_one(ir, inst, ty))
        }
        &InstKind::Op(op) => operation(ir, op, operands, ty).or_else(|| lanes::one_by_one(ir, inst, ty)),
        InstKind::Gep(gep) if ty.is_vector() => Some(conversions::addresses(ir, gep, operands, ty)),
        InstKind::Extract if has_variable_index() => Some(lanes::extract_by_comparing(ir, operands[0], operands[1])),
        InstKind::Insert if has_variable_index() => Some(lanes::insert_by_comparing(ir, operands, ty)),
        &InstKind::Reduce(op) => Some(reductions::expand(ir, op, inst)),
        &InstKind::GroupSum(sum) => Some(sums::group_sum(ir, sum, operands[0], operands[1])),
        &InstKind::Fill { is_total } => Some(lanes::fill(ir, operands, is_total)),
        InstKind::Host(op) => host_ops::in_pieces(ir, op, operands, ty),
        InstKind::Lookup => Some(lanes::look_up(ir, operands[0], operands[1], ty)),
        _ => None,
    }
}

fn operation(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    let from = ir.ty(operands[operands.len() - 1]).element();
    match op {
        Op::Cast(cast) => conversions::cast(ir, cast, operands[0], ty),
        Op::Intrinsic(intrinsic) if intrinsic.changes_type() => conversions::intrinsic(ir, intrinsic, operands, ty),
        _ if from.is_float() => floats::operation(ir, op, operands, ty),
        _ if from.is_regular() => integers::operation(ir, op, operands, ty),
        _ if from.is_int() && !ty.is_vector() => integers::promoted(ir, op, operands, ty),
        _ => None,
    }
}

/// The integer type of so many bits.
pub(crate) fn int(bits: u32) -> Scalar {
    Scalar::Int(bits as u8)
}

/// An operation whose second operand has these bits in every lane.
pub(crate) fn with_constant(ir: &mut Builder<'_>, op: impl Into<Op>, value: Value, bits: u64) -> Value {
    let constant = ir.function.splat_bits(ir.ty(value), bits);
    ir.op(op, &[value, constant])
}
