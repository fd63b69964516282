//! Which instructions a loop may hold.

use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, Effects, Inst, InstKind, Scalar, Type, Value};

use super::Analyses;
use crate::{Blocker, Reason};

/// Adds a blocker for each instruction that cannot be vectorized. Gives whether the loop can be imported all the same,
/// so that its other blockers can be found.
pub(super) fn check(analyses: Analyses<'_>, id: LoopId, blockers: &mut Vec<Blocker>) -> bool {
    let (function, mut imports) = (analyses.function, true);
    for (value, inst) in analyses.loops[id].blocks.iter().flat_map(|&block| function.body(block)) {
        if let Some(blocker) = check_instruction(analyses, id, value, inst) {
            let has_recipe = matches!(
                inst.kind,
                InstKind::Op(_)
                    | InstKind::Gep(_)
                    | InstKind::Load(_)
                    | InstKind::Store(_)
                    | InstKind::Phi
                    | InstKind::Opaque(_)
            );
            let is_vector = inst.operands.iter().chain([&value]).any(|&value| function.ty(value).is_vector());
            imports &= has_recipe && !is_vector && !inst.is_terminator();
            blockers.push(blocker);
        }
    }
    imports
}

fn has_scalar_types(analyses: Analyses<'_>, value: Value, inst: &Inst) -> bool {
    let (result, mut operands) =
        (analyses.function.ty(value), inst.operands.iter().map(|&operand| analyses.function.ty(operand)));
    let is_scalar =
        |ty: Type| !ty.is_vector() && (ty.element().is_element() || matches!(inst.kind, InstKind::Opaque(_)));
    (result == Type::VOID || (!result.is_vector() && result.element().is_element())) && operands.all(is_scalar)
}

fn check_instruction(analyses: Analyses<'_>, id: LoopId, value: Value, inst: &Inst) -> Option<Blocker> {
    let (function, cfg, header) = (analyses.function, analyses.cfg, analyses.loops[id].header);
    let blocker = |reason: Reason| Blocker::new(reason, inst.location);
    let goes_back = |&to: &Block| {
        to != header
            && analyses.loops.contains(id, to)
            && cfg.position(to) <= function.block_of(value).and_then(|from| cfg.position(from))
    };
    let is_float = |value: &Value| function.ty(*value).element().is_float();
    let harmful = Effects::READS | Effects::WRITES | Effects::MAY_LEAVE | Effects::CONVERGENT;
    match &inst.kind {
        _ if inst.effects().contains(Effects::HINT) => None,
        InstKind::Opaque(opaque) if opaque.is_terminator || opaque.effects.intersects(harmful) => {
            Some(match opaque.name.split_once(' ') {
                _ if function.attrs.strict_float && opaque.name.contains("constrained") => blocker(Reason::StrictFloat),
                Some(("call" | "invoke", callee)) => blocker(Reason::Call).with_detail(callee),
                _ if matches!(&*opaque.name, "call" | "invoke") => blocker(Reason::Call),
                _ if !opaque.is_terminator
                    && inst
                        .operands
                        .iter()
                        .chain([&value])
                        .any(|&value| matches!(function.ty(value).element(), Scalar::Opaque(_))) =>
                {
                    blocker(Reason::UnsupportedType)
                }
                _ if opaque.is_terminator => blocker(Reason::ControlFlow).with_detail(&*opaque.name),
                _ => blocker(Reason::UnsupportedInstruction).with_detail(&*opaque.name),
            })
        }
        InstKind::Load(access) | InstKind::Store(access) if access.may_trap => Some(blocker(Reason::MayTrap)),
        _ if inst.is_terminator() && inst.blocks.iter().any(goes_back) => {
            Some(blocker(Reason::ControlFlow).with_detail("a cycle with several entries"))
        }
        _ if !has_scalar_types(analyses, value, inst) => Some(blocker(Reason::UnsupportedType)),
        InstKind::Op(_) | InstKind::Opaque(_)
            if function.attrs.strict_float && inst.operands.iter().chain([&value]).any(is_float) =>
        {
            Some(blocker(Reason::StrictFloat))
        }
        InstKind::Op(_)
        | InstKind::Gep(_)
        | InstKind::Load(_)
        | InstKind::Store(_)
        | InstKind::Phi
        | InstKind::Opaque(_) => None,
        _ if inst.is_terminator() => None,
        _ => Some(blocker(Reason::UnsupportedType)),
    }
}
