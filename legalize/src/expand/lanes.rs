//! Work that is done for one lane after another.

use vplan_ir::{Builder, CastOp, Constant, Inst, IntPredicate, Op, Scalar, Type, Value, ValueDef};

use super::with_constant;

/// A pure operation on vectors, as one on scalars for each lane.
pub(super) fn one_by_one(ir: &mut Builder<'_>, inst: &Inst, ty: Type) -> Option<Value> {
    let repacks = inst.op() == Some(CastOp::Bitcast.into()) && ir.ty(inst.operands[0]).with_element(ty.element()) != ty;
    if !ty.is_vector() || repacks {
        return None;
    }
    let mut vector = ir.poison(ty);
    for lane in 0..ty.lanes() {
        let mut scalar = inst.clone();
        scalar.operands.iter_mut().for_each(|operand| *operand = lane_of(ir, *operand, lane));
        let result = ir.push(scalar, ty.element());
        vector = ir.insert(vector, result, lane);
    }
    Some(vector)
}

/// A scalar stands for all lanes.
pub(super) fn lane_of(ir: &mut Builder<'_>, value: Value, lane: u32) -> Value {
    let ty = ir.ty(value);
    match *ir.function.def(value) {
        _ if !ty.is_vector() => value,
        ValueDef::Constant(Constant::Bits(bits)) => ir.function.splat_bits(ty.element(), bits),
        ValueDef::Constant(Constant::Lanes(ref lanes)) if let Some(bits) = lanes[lane as usize] => {
            ir.function.splat_bits(ty.element(), bits)
        }
        _ => ir.function.splat_source(value).unwrap_or_else(|| ir.extract(value, lane)),
    }
}

/// The lane at an index that is no constant.
pub(super) fn extract_by_comparing(ir: &mut Builder<'_>, vector: Value, index: Value) -> Value {
    let index = ir.resize(index, Scalar::I64, false);
    let first = ir.extract(vector, 0);
    (1..ir.ty(vector).lanes()).fold(first, |found, lane| {
        let scalar = ir.extract(vector, lane);
        let is_wanted = with_constant(ir, IntPredicate::Eq, index, lane.into());
        ir.op(Op::Select, &[is_wanted, scalar, found])
    })
}

/// A vector with the lane at such an index replaced.
pub(super) fn insert_by_comparing(ir: &mut Builder<'_>, operands: &[Value], ty: Type) -> Value {
    let index = ir.resize(operands[2], Scalar::I32, false);
    let indices = ir.splat(index, ty.lanes());
    let numbers = Constant::Lanes((0..ty.lanes().into()).map(Some).collect());
    let numbers = ir.function.constant(ty.with_element(Scalar::I32), numbers);
    let is_wanted = ir.op(IntPredicate::Eq, &[indices, numbers]);
    let elements = ir.splat(operands[1], ty.lanes());
    ir.op(Op::Select, &[is_wanted, elements, operands[0]])
}

/// A [fill](vplan_ir::InstKind::Fill). Each lane that is on, in turn, overwrites all that it reaches.
pub(super) fn fill(ir: &mut Builder<'_>, operands: &[Value], is_total: bool) -> Value {
    let lanes = ir.ty(operands[0]).lanes();
    (0..lanes).fold(operands[0], |filled, source| {
        let [spread, is_reached] = [operands[1], operands[2]].map(|vector| {
            let zeros = ir.int(ir.ty(vector), 0);
            ir.shuffle(vector, zeros, (0..lanes).map(|lane| if is_total || lane >= source { source } else { lanes }))
        });
        ir.op(Op::Select, &[is_reached, spread, filled])
    })
}

/// A [lookup](vplan_ir::InstKind::Lookup). Each entry, in turn, goes to the lanes that name it.
pub(super) fn look_up(ir: &mut Builder<'_>, table: Value, indices: Value, ty: Type) -> Value {
    let none = ir.poison(ty);
    (0..ir.ty(table).lanes().min(256)).fold(none, |found, entry| {
        let is_named = super::with_constant(ir, IntPredicate::Eq, indices, entry.into());
        let spread = ir.permute(table, (0..ty.lanes()).map(|_| entry));
        ir.op(Op::Select, &[is_named, spread, found])
    })
}
