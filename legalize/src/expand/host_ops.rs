//! Cuts a host's own operation into the forms that the host has.
//!
//! ```text
//! %y: <8 x i32> = host `f` %x    =>    %low:  <4 x i32> = host `f` (shuffle %x, <0 1 2 3>)
//!                                      %high: <4 x i32> = host `f` (shuffle %x, <4 5 6 7>)
//!                                      %y:    <8 x i32> = shuffle %low, %high, <0 1 2 3 4 5 6 7>
//! ```

use std::ops::Range;

use itertools::Itertools;
use vplan_ir::{Builder, Function, HostForm, HostOp, Inst, InstKind, Scalar, Type, Value};

use super::lanes::lane_of;

/// Whether an instruction is a host's operation on a number of lanes that it has no form for.
pub(super) fn lacks_form(function: &Function, inst: &Inst, ty: Type) -> bool {
    matches!(&inst.kind, InstKind::Host(op) if op.form(&elements(function, &inst.operands), ty).is_none())
}

fn elements(function: &Function, values: &[Value]) -> Vec<Scalar> {
    values.iter().map(|&value| function.ty(value).element()).collect()
}

/// `None` if the operation is in its narrowest form already.
pub(super) fn in_pieces(ir: &mut Builder<'_>, op: &HostOp, operands: &[Value], ty: Type) -> Option<Value> {
    let elements = elements(ir.function, operands);
    // A form gets here only if the contract refuses it, so only narrower ones can help.
    let widest = op.form(&elements, ty).map_or(u32::MAX, |refused| refused.lanes - 1);
    let mut whole: Option<Value> = None;
    for (form, lanes) in op.pieces(&elements, ty.lanes(), widest) {
        let own = operands.iter().map(|&operand| taken(ir, operand, form, &lanes)).collect_vec();
        let piece = ir.host_op(op, &own);
        whole = Some(placed(ir, piece, lanes, whole, ty));
    }
    whole
}

/// Some lanes of an operand, as `form` takes them. Lanes to spare repeat the last, which is safe since the operation is total.
fn taken(ir: &mut Builder<'_>, operand: Value, form: &HostForm, lanes: &Range<u32>) -> Value {
    if form.lanes == 1 {
        return lane_of(ir, operand, lanes.start);
    }
    if !ir.ty(operand).is_vector() {
        return ir.splat(operand, form.lanes);
    }
    ir.permute(operand, (0..form.lanes).map(|lane| (lanes.start + lane).min(lanes.end - 1)))
}

/// A value of type `ty` that has `piece` in these lanes, and before them the lanes of `earlier`.
fn placed(ir: &mut Builder<'_>, piece: Value, lanes: Range<u32>, earlier: Option<Value>, ty: Type) -> Value {
    if !ty.is_vector() {
        return ir.extract(piece, 0);
    }
    if !ir.ty(piece).is_vector() {
        let earlier = earlier.unwrap_or_else(|| ir.poison(ty));
        return ir.insert(earlier, piece, lanes.start);
    }
    let count = ty.lanes();
    let own = |lane: u32| lanes.contains(&lane).then(|| lane - lanes.start);
    let unused = ir.poison(ir.ty(piece));
    let moved = ir.push(Inst::new(InstKind::Shuffle((0..count).map(own).collect()), &[piece, unused]), ty);
    let Some(earlier) = earlier else { return moved };
    ir.shuffle(earlier, moved, (0..count).map(|lane| if lanes.contains(&lane) { count + lane } else { lane }))
}
