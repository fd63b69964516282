//! Uses a processor's own instructions for work that LLVM has no good way to be told of.

mod extremes;
mod fill;
pub(crate) mod lookup;
mod packed;
mod permute;
mod quotients;
pub(crate) mod transpose;
pub(crate) mod unzip;
pub(crate) mod zip;

use vplan_ir::target::Processor;
use vplan_ir::{Builder, Inst, InstKind, TargetInst, Type, Value};

use self::permute::Permuter;
use crate::rewrite::Editor;

pub(crate) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    transpose::select(editor, processor);
    unzip::select(editor, processor);
    zip::select(editor, processor);
    extremes::select(editor, processor);
    quotients::select(editor, processor);
    let mut permuter = Permuter::new(processor, packed::make_sink(editor, processor));
    let has_choices = |inst: &Inst| match inst.kind {
        InstKind::MaskedLoad(access) | InstKind::MaskedStore(access) => access.is_packed,
        InstKind::GroupSum(_) | InstKind::Fill { .. } | InstKind::Lookup => true,
        _ => false,
    };
    editor.rewrite(
        |_, _, inst| has_choices(inst),
        |ir, inst, ty| match (&inst.kind, inst.operands.as_slice()) {
            (&InstKind::GroupSum(sum), &[left, right]) => {
                Some(target_inst(ir, processor.group_sum(sum, ir.ty(left).bits())?, [left, right], ty))
            }
            (&InstKind::Fill { is_total }, &[start, vector, mask]) => permuter.fill(ir, start, vector, mask, is_total),
            (InstKind::Lookup, &[table, indices]) => lookup::select(ir, processor, table, indices),
            (InstKind::MaskedLoad(access), &[address, mask, idle]) => permuter.load(ir, address, mask, idle, access),
            (InstKind::MaskedStore(access), &[address, vector, mask]) => {
                permuter.store(ir, address, vector, mask, access)
            }
            _ => None,
        },
    );
}

/// The back end crashes on an instruction that is wider than the function may use.
fn target_inst(ir: &mut Builder<'_>, inst: TargetInst, operands: [Value; 2], ty: Type) -> Value {
    let needed = &mut ir.function.attrs.needed_vector_bits;
    *needed = ty.bits().max(*needed);
    ir.push(Inst::new(InstKind::Target(inst), &operands), ty)
}
