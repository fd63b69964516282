//! Puts masked loads and stores into forms that LLVM 22 compiles rightly.

use itertools::Itertools;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Builder, Constant, Function, Inst, InstKind, Op, Scalar, Type, Value, ValueDef};

use super::fence::{can_fence, fenced, remade_mask};
use crate::expand::int;
use crate::rewrite::Editor;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    zero_in_loads(editor);
    editor.rewrite(
        |_, _, inst| matches!(inst.kind, InstKind::MaskedLoad(it) | InstKind::MaskedStore(it) if !it.is_packed),
        |ir, inst, ty| match inst.kind {
            InstKind::MaskedLoad(_) => Some(load(ir, processor, inst.clone(), ty)),
            _ => store(ir, processor, inst),
        },
    );
}

/// Lets a masked load do the work of a select that makes its idle lanes zero. It does that for free, but LLVM will not see
/// the chance [through the `freeze`](load).
fn zero_in_loads(editor: &mut Editor<'_>) {
    let new_loads = editor.insts().filter(|(_, inst)| matches!(inst.kind, InstKind::MaskedLoad(it) if !it.is_packed));
    let new_loads = new_loads.map(|(value, _)| value).sorted().collect_vec();
    let zeroed = |function: &Function, select: &Inst| {
        zeroed_load(function, select).filter(|load| new_loads.binary_search(load).is_ok())
    };
    editor.rewrite(
        |function, _, inst| zeroed(function, inst).is_some(),
        |ir, select, _| {
            let &[_, load, zeros] = select.operands.as_slice() else { return None };
            ir.function.inst_mut(load)?.operands[2] = zeros;
            Some(ir.op(Op::Freeze, &[load]))
        },
    );
}

/// The masked load whose idle lanes this select makes zero, if they are still free.
fn zeroed_load(function: &Function, select: &Inst) -> Option<Value> {
    let (Some(Op::Select), &[mask, value, other]) = (select.op(), select.operands.as_slice()) else { return None };
    let load = function.inst(value).filter(|inst| matches!(inst.kind, InstKind::MaskedLoad(_)))?;
    let is_idle_free = matches!(function.def(load.operands[2]), ValueDef::Constant(Constant::Poison));
    (load.operands[1] == mask && is_idle_free && function.constant_bits(other) == Some(0)).then_some(value)
}

fn load(ir: &mut Builder<'_>, processor: &Processor, mut inst: Inst, ty: Type) -> Value {
    inst.operands[1] = cleared_mask(ir, processor, inst.operands[1], ty);
    let is_gather = ir.ty(inst.operands[0]).is_vector();
    let mut loaded = ir.push(inst, ty);
    if is_gather {
        return loaded;
    }
    // With AVX-512, LLVM folds a masked load into any instruction that runs under the same mask. A shuffle then reads the
    // lanes that are off, and may fault. The back end makes shuffles of its own, so every load gets a fence. One that fills
    // no whole float is padded, and so gets a mask of its own.
    if processor.may_have(Feature::Avx512F) && can_fence(ty) {
        loaded = fenced(ir, loaded);
    }
    // LLVM folds a select on the load's mask into the load, and moves the load down to the select, past any store. Later
    // passes can bring about such a select. They don't look through a `freeze`.
    ir.op(Op::Freeze, &[loaded])
}

/// With AVX-512, LLVM folds a truncation into a masked store. If it then finds just one lane on, it stores that lane at its
/// old width. Later passes can bring about both the truncation and the constant mask.
fn store(ir: &mut Builder<'_>, processor: &Processor, inst: &Inst) -> Option<Value> {
    let (&InstKind::MaskedStore(access), &[address, mut vector, mask]) = (&inst.kind, inst.operands.as_slice()) else {
        return None;
    };
    if !processor.may_have(Feature::Avx512F) {
        return None;
    }
    let ty = ir.ty(vector);
    let mut mask = cleared_mask(ir, processor, mask, ty);
    if matches!(ty.element(), Scalar::I8 | Scalar::I16 | Scalar::I32) {
        if can_fence(ty) {
            vector = fenced(ir, vector);
        } else {
            mask = remade_mask(ir, mask, Scalar::I32);
        }
    }
    Some(ir.masked_store(address, vector, mask, access))
}

/// The mask for an access of type `ty`.
///
/// AVX-512 widens an access that is narrower than its instructions, and clears the added bits of the mask with a
/// `kmov`. LLVM takes that for a copy, and drops it if it spills the mask. So those bits must be clear already.
fn cleared_mask(ir: &mut Builder<'_>, processor: &Processor, mask: Value, ty: Type) -> Value {
    // Only Xeon Phi has AVX-512 without VL, so a CPU that vplan does not know has both or neither.
    let has_short_forms = match processor.has(Feature::Avx512F) {
        true => processor.has(Feature::Avx512Vl),
        false => processor.may_have(Feature::Avx512Vl),
    };
    let least_bits = if has_short_forms { 128 } else { 512 };
    // Other masks are cleared by shifts.
    if matches!(ty.lanes(), 8 | 16 | 32) && ty.bits() < least_bits && processor.may_have(Feature::Avx512F) {
        return remade_mask(ir, mask, int(least_bits / ty.lanes()));
    }
    mask
}
