//! Keeps LLVM from taking vectors of 16-bit floats apart, and from putting together what expansion has parted.
//!
//! ```text
//! shuffle <bf16> %a, %b    =>    bitcast (shuffle (bitcast %a to <i16>), (bitcast %b to <i16>))
//! ```
//!
//! Where such a vector has no arithmetic, the back end may load, select or carry it lane by lane.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::target::{HalfSupport, Processor};
use vplan_ir::{Block, Builder, CastOp, Function, Inst, InstKind, Op, Scalar, Type, Value, ValueDef};

use super::fence::fenced;
use crate::rewrite::Editor;

pub(super) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    let is_only_stored = |ty: Type| is_halves(ty) && processor.half_support(ty.element()) < HalfSupport::Arithmetic;
    let phis = start_phis(editor, is_only_stored);
    move_as_integers(editor, is_only_stored, |kind| {
        matches!(kind, InstKind::Load(_) | InstKind::Store(_) | InstKind::Extract | InstKind::Insert)
            || matches!(kind, InstKind::Shuffle(_) | InstKind::Op(Op::Select | Op::Freeze))
    });
    finish_phis(editor.function, phis);
    skip_round_trips(editor, is_only_stored);
    fence_conversions(editor, is_only_stored);
}

/// Joins a bitcast to a wanted type with one from it. Otherwise LLVM loads that type again, and makes `fneg` and `fabs` of
/// the operations on its sign.
fn skip_round_trips(editor: &mut Editor<'_>, wants_type: impl Fn(Type) -> bool) {
    editor.rewrite(
        |function, _, inst| inst.op() == Some(CastOp::Bitcast.into()) && wants_type(function.ty(inst.operands[0])),
        |ir, inst, ty| {
            let bits = bitcast_source(ir.function, inst.operands[0])?;
            Some(ir.bitcast(bits, ty))
        },
    );
}

fn bitcast_source(function: &Function, value: Value) -> Option<Value> {
    function.inst(value).filter(|inst| inst.op() == Some(CastOp::Bitcast.into())).map(|inst| inst.operands[0])
}

fn fence_conversions(editor: &mut Editor<'_>, is_only_stored: impl Fn(Type) -> bool) {
    editor.rewrite(
        |function, value, inst| match inst.op() {
            Some(Op::Cast(CastOp::FpExt)) => is_only_stored(function.ty(inst.operands[0])),
            Some(Op::Cast(CastOp::FpTrunc)) => {
                is_only_stored(function.ty(value)) && function.ty(inst.operands[0]).element() == Scalar::F64
            }
            _ => false,
        },
        |ir, inst, ty| {
            if ty.element().is_half() {
                // LLVM joins this with an exact conversion from integers, and on AArch64 then rounds those twice.
                let doubles = fenced(ir, inst.operands[0]);
                return Some(ir.cast(CastOp::FpTrunc, doubles, ty.element()));
            }
            // LLVM narrows the operations on these again, and then compiles some of them lane by lane.
            let floats = ir.push(inst.clone(), ty);
            Some(fenced(ir, floats))
        },
    );
}

/// Makes masked accesses of 16-bit floats ones of integers, for which there are instructions, tables and guards.
pub(crate) fn mask_halves_as_integers(editor: &mut Editor<'_>) {
    move_as_integers(editor, is_halves, |kind| matches!(kind, InstKind::MaskedLoad(_) | InstKind::MaskedStore(_)));
}

fn is_halves(ty: Type) -> bool {
    ty.is_vector() && ty.element().is_half()
}

/// Rewrites the instructions of a wanted kind that take or give a vector of a wanted type.
fn move_as_integers(editor: &mut Editor<'_>, wants_type: impl Fn(Type) -> bool, wants_kind: fn(&InstKind) -> bool) {
    editor.rewrite(
        |function, value, inst| {
            wants_kind(&inst.kind) && inst.operands.iter().chain([&value]).any(|&it| wants_type(function.ty(it)))
        },
        |ir, inst, ty| {
            let mut on_integers = inst.clone();
            on_integers.operands.iter_mut().for_each(|operand| *operand = as_integers(ir, *operand));
            if !ty.element().is_half() {
                return Some(ir.push(on_integers, ty));
            }
            let integers = ir.push(on_integers, ty.with_element(Scalar::I16));
            Some(ir.bitcast(integers, ty))
        },
    );
}

/// The bits of 16-bit floats, or any other value as it is.
fn as_integers(ir: &mut Builder<'_>, value: Value) -> Value {
    if !ir.ty(value).element().is_half() {
        return value;
    }
    let ty = ir.ty(value).with_element(Scalar::I16);
    if let ValueDef::Constant(constant) = ir.function.def(value) {
        let constant = constant.clone();
        return ir.function.constant(ty, constant);
    }
    let integers = bitcast_source(ir.function, value).filter(|&source| ir.ty(source) == ty);
    integers.unwrap_or_else(|| ir.bitcast(value, ty))
}

/// Replaces each phi of a wanted type by a cast of a phi of integers. Gives those, which have no edges yet, with the old ones.
fn start_phis(editor: &mut Editor<'_>, wants_type: impl Fn(Type) -> bool) -> Vec<(Value, Inst)> {
    let mut started = Vec::new();
    for block in editor.blocks.clone() {
        let function = &*editor.function;
        // There is no place on an edge for a cast of what its own terminator gives.
        let can_cast = |&operand: &Value| function.inst(operand).is_none_or(|inst| !inst.is_terminator());
        let wanted = editor.body(block).filter(|&(value, inst)| {
            inst.kind == InstKind::Phi && wants_type(function.ty(value)) && inst.operands.iter().all(can_cast)
        });
        let wanted = wanted.map(|(value, inst)| (value, inst.clone())).collect_vec();
        if wanted.is_empty() {
            continue;
        }
        let mut ir = Builder::new(editor.function, block);
        let integers = wanted.iter().map(|&(old, _)| ir.phi(ir.ty(old).with_element(Scalar::I16), &[])).collect_vec();
        for ((old, inst), new) in wanted.into_iter().zip(integers) {
            let cast = Inst::new(InstKind::Op(CastOp::Bitcast.into()), &[new]);
            ir.function.redefine(old, ValueDef::Inst(cast), ir.ty(old));
            started.push((new, inst));
        }
        let phis_first = ir.function.body(block).sorted_by_key(|(_, inst)| inst.kind != InstKind::Phi);
        let phis_first = phis_first.map(|(value, _)| value).collect();
        ir.function.replace_insts(block, phis_first);
        editor.is_changed = true;
    }
    started
}

fn finish_phis(function: &mut Function, started: Vec<(Value, Inst)>) {
    // Two edges from one block must bring one value.
    let mut casts: FxHashMap<(Block, Value), Value> = FxHashMap::default();
    for (phi, old) in started {
        for (&from, &value) in old.blocks.iter().zip(&old.operands) {
            let mut ir = Builder::new(function, from);
            let integers = *casts.entry((from, value)).or_insert_with(|| as_integers(&mut ir, value));
            ir.add_incoming(phi, from, integers);
        }
    }
}
