//! Computes before a loop what does not change in it.
//!
//! Cranelift does that itself, but only after we have run, and a heap base that is loaded inside the loop would make
//! every address unknown. The instructions are copied, not moved, since each stands for one of Cranelift's.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Cfg, LoopId, Loops, form_loops};
use vplan_ir::{Access, Builder, Effects, Function, Inst, InstKind, Type, Value};

/// Values of loops, each with the one in front of its loop that new code reads in its place.
pub(crate) type Copies = FxHashMap<Value, Value>;

/// The loads that may be made in front of a loop, though they come after something that may trap.
pub(crate) struct Movable<'m> {
    pub can_move: &'m dyn Fn(&Access) -> bool,
    /// The loads of polls. The poll in front of the loop has just made each, so it cannot fault, and the scalar loop still repeats it.
    pub polled: FxHashSet<Value>,
}

pub(crate) fn hoist(function: &mut Function, movable: &Movable<'_>) -> (Loops, Copies) {
    let mut cfg = Cfg::new(function);
    let mut loops = Loops::new(function, &cfg);
    form_loops(function, &mut cfg, &mut loops);
    let mut copies = Copies::default();
    for &id in loops.ids().iter().filter(|&&id| loops[id].is_innermost) {
        hoist_from(function, &loops, id, movable, &mut copies);
    }
    (loops, copies)
}

fn hoist_from(function: &mut Function, loops: &Loops, id: LoopId, movable: &Movable<'_>, copies: &mut Copies) {
    let (header, Some(preheader)) = (loops[id].header, loops[id].preheader) else { return };
    let body = loops[id].blocks.iter().flat_map(|&block| function.insts(block)).copied().collect_vec();
    let writers =
        body.iter().filter_map(|&value| function.inst(value)).filter(|it| it.effects().contains(Effects::WRITES));
    let written = writers.map(|it| if let InstKind::Store(access) = it.kind { access.tag } else { None }).unique();
    let written = written.collect_vec();
    let oracle = function.alias_oracle.clone();
    let is_unchanged = |access: &Access| {
        let differs =
            |tag| access.tag.zip(tag).zip(oracle.as_ref()).is_some_and(|((a, b), it)| !it.tags_may_alias(a, b));
        written.iter().copied().all(differs)
    };

    let mut made: FxHashMap<(InstKind, Vec<Value>, Type), Value> = FxHashMap::default();
    // A load that is said not to trap may rely on an earlier instruction that does, such as a check for null.
    let mut may_have_trapped = false;
    for value in body {
        // An anchor keeps its operands, and so the scalar loop stays as it is.
        let Some(inst) = function.inst_mut(value).filter(|inst| !inst.effects().contains(Effects::HINT)) else {
            continue;
        };
        inst.operands.iter_mut().for_each(|operand| *operand = copies.get(operand).copied().unwrap_or(*operand));
        let (inst, is_first): (Inst, bool) = (inst.clone(), !may_have_trapped);
        may_have_trapped |= inst.effects().contains(Effects::MAY_LEAVE)
            || matches!(inst.kind, InstKind::Load(access) | InstKind::Store(access) if access.may_trap);
        if inst.operands.iter().any(|&operand| loops.defines(id, function, operand)) {
            continue;
        }
        let is_safe = match &inst.kind {
            InstKind::Load(access) if (movable.can_move)(access) => true,
            InstKind::Load(access) if movable.polled.contains(&value) => is_unchanged(access),
            InstKind::Load(access) => {
                is_first && !access.may_trap && is_unchanged(access) && function.block_of(value) == Some(header)
            }
            InstKind::Op(_) | InstKind::Gep(_) | InstKind::Opaque(_) => {
                inst.effects().is_empty() && !inst.is_terminator()
            }
            _ => false,
        };
        let ty = function.ty(value);
        let key = (inst.kind.clone(), inst.operands.to_vec(), function.ty(value));
        let copy =
            made.get(&key).copied().or_else(|| is_safe.then(|| Builder::new(function, preheader).push(inst, ty)));
        if let Some(copy) = copy {
            copies.insert(value, copy);
            made.insert(key, copy);
        }
    }
}
