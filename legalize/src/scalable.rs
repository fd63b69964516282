//! Puts code on scalable vectors into the forms that LLVM compiles well. Such a vector cannot be split or taken apart, so no
//! other host gets any.

mod any_lane;
mod leading;
mod lengths;
mod passed_lanes;

use vplan_ir::target::Feature;
use vplan_ir::{Function, Inst, InstKind, Value};

use crate::rewrite::Editor;
use crate::{Contract, Illegal, Lack};

/// The instructions that have to do with scalable vectors.
pub(crate) fn insts(function: &Function) -> impl Iterator<Item = Value> {
    function.blocks().flat_map(|block| function.insts(block)).copied().filter(|&value| function.is_scalable(value))
}

/// Tells whether the function changed.
pub(crate) fn legalize(
    function: &mut Function,
    contract: &Contract,
    is_hosts_own: &dyn Fn(Value) -> bool,
) -> Result<bool, Illegal> {
    let mut editor = Editor::new(function, is_hosts_own);
    match contract.llvm_processor {
        Some(processor) if processor.allows(Feature::RiscvV) => lengths::select(&mut editor),
        Some(processor) if processor.allows(Feature::Sve) => {
            editor.rewrite(
                |function, value, inst| matches!(inst.kind, InstKind::GroupSum(_)) && function.is_scalable(value),
                |ir, inst, ty| {
                    let InstKind::GroupSum(sum) = inst.kind else { return None };
                    Some(ir.push(Inst::new(InstKind::Target(processor.scalable_group_sum(sum)?), &inst.operands), ty))
                },
            );
            any_lane::compare_once(&mut editor);
            passed_lanes::guard(&mut editor);
        }
        _ => {
            let first = editor.insts().find(|&(value, _)| editor.function.is_scalable(value));
            return first.map_or(Ok(false), |(value, _)| Err(Illegal::new(editor.function, value, Lack::Operation)));
        }
    }
    Ok(editor.is_changed)
}
