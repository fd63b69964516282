//! Takes apart the integers of odd sizes that a front end makes of an array of three bytes or words, such as a pixel.
//!
//! ```text
//! %rgb = load i24 %p; %g = trunc (%rgb >> 8)    =>    %r = load i8 %p; %g = load i8 %p + 1; ...
//! ```

use itertools::Itertools;
use vplan_ir::{Access, BinaryOp, Builder, CastOp, Function, Inst, InstKind, Op, Scalar, Value};

use super::body::{Body, Replacements};
use super::fields::of_field;

const FIELDS: u32 = 3;
/// How many shifts and conversions are followed from a field to where it comes from.
const MAX_DEPTH: u32 = 8;

/// The type of each field, if an instruction loads or stores three as one integer.
pub fn field_type(function: &Function, value: Value, inst: &Inst) -> Option<Scalar> {
    let (InstKind::Load(access) | InstKind::Store(access)) = inst.kind else { return None };
    let ty = function.ty(inst.operands.get(1).copied().unwrap_or(value));
    let is_plain = !ty.is_vector() && !access.is_nontemporal;
    [Scalar::I8, Scalar::I16]
        .into_iter()
        .find(|field| is_plain && ty.element() == Scalar::Int((FIELDS * field.bits()) as u8))
}

pub fn split(body: &mut Body<'_>) {
    let mut has_changed = false;
    for value in body.values() {
        let inst = body.inst(value).clone();
        let Some(field) = field_type(body.function, value, &inst) else { continue };
        has_changed = true;
        match inst.kind {
            InstKind::Load(access) => load(body, value, inst.operands[0], access, field),
            InstKind::Store(access) => store(body, value, &inst.operands, access, field),
            _ => {}
        }
    }
    if has_changed {
        let sources = body.values().into_iter().filter_map(|value| Some((value, source_of(body.function, value)?)));
        body.replace(&sources.collect::<Replacements>());
    }
}

fn shifted(ir: &mut Builder<'_>, op: BinaryOp, value: Value, bits: u32) -> Value {
    let amount = ir.int(ir.ty(value), bits.into());
    ir.op(op, &[value, amount])
}

fn load(body: &mut Body<'_>, load: Value, address: Value, access: Access, field: Scalar) {
    let whole = body.function.ty(load).element();
    let mut ir = body.before(load);
    let placed = |position: u32| {
        let (address, access) = of_field(&mut ir, address, access, field, position);
        let own = ir.load(field, address, access);
        let wide = ir.cast(CastOp::ZExt, own, whole);
        shifted(&mut ir, BinaryOp::Shl, wide, position * field.bits())
    };
    let fields = (0..FIELDS).map(placed).collect_vec();
    let joined = fields[1..].iter().fold(fields[0], |all, &own| ir.op(BinaryOp::Or, &[all, own]));
    body.replace_one(load, joined);
}

fn store(body: &mut Body<'_>, store: Value, operands: &[Value], access: Access, field: Scalar) {
    let mut ir = body.before(store);
    for position in 0..FIELDS {
        let lowest = shifted(&mut ir, BinaryOp::LShr, operands[1], position * field.bits());
        let own = ir.cast(CastOp::Trunc, lowest, field);
        let (address, access) = of_field(&mut ir, operands[0], access, field, position);
        ir.store(address, own, access);
    }
    body.remove(store);
}

/// Where some neighbouring bits of an integer come from.
#[derive(Clone, Copy, PartialEq)]
enum Bits {
    Zero,
    /// They are all of this value.
    Of(Value),
}

/// The field that a truncation takes out of an integer which has been joined from fields.
fn source_of(function: &Function, truncation: Value) -> Option<Value> {
    let inst = function.inst(truncation).filter(|inst| inst.op() == Some(CastOp::Trunc.into()))?;
    match bits_of(function, inst.operands[0], 0, function.ty(truncation).bits(), MAX_DEPTH)? {
        Bits::Of(field) => Some(field),
        Bits::Zero => None,
    }
}

/// The `count` bits of a value from `first` on, which lie within it.
fn bits_of(function: &Function, value: Value, first: u32, count: u32, depth: u32) -> Option<Bits> {
    let length = function.ty(value).bits();
    if length == count {
        return Some(Bits::Of(value));
    }
    let inst = function.inst(value).filter(|_| depth > 0)?;
    let operand = |position: usize, first: u32| {
        let operand = inst.operands[position];
        match function.ty(operand).bits().checked_sub(first) {
            None | Some(0) => Some(Bits::Zero),
            Some(left) => (left >= count).then(|| bits_of(function, operand, first, count, depth - 1))?,
        }
    };
    let amount = || u32::try_from(function.constant_bits(inst.operands[1])?).ok().filter(|&amount| amount < length);
    match inst.op()? {
        Op::Cast(CastOp::ZExt | CastOp::Trunc) => operand(0, first),
        Op::Binary(BinaryOp::LShr) => operand(0, first + amount()?),
        Op::Binary(BinaryOp::Shl) if first + count <= amount()? => Some(Bits::Zero),
        Op::Binary(BinaryOp::Shl) => operand(0, first.checked_sub(amount()?)?),
        Op::Binary(BinaryOp::Or) => match (operand(0, first)?, operand(1, first)?) {
            (Bits::Zero, only) | (only, Bits::Zero) => Some(only),
            _ => None,
        },
        _ => None,
    }
}
