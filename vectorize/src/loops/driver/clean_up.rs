//! Removes what would block a loop, and means nothing: phis that choose among equal values, and the markers of lifetimes.
//!
//! The function is copied only if there is something to remove. No block or edge changes, so the analyses stay right.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Effects, Function, Inst, InstKind, Meaning, Scalar, Value};

pub fn clean_up(function: &mut Cow<'_, Function>, cfg: &Cfg, loops: &Loops) {
    let copies = trivial_phis(function, cfg, loops);
    if !copies.is_empty() {
        read_through(function.to_mut(), &copies);
    }
    let markers = needless_markers(function, loops);
    for block in markers.iter().filter_map(|&marker| function.block_of(marker)).unique().collect_vec() {
        function.to_mut().retain_insts(block, |value| !markers.contains(&value));
    }
}

/// Each phi that always gives one other value, with that value.
fn trivial_phis(function: &Function, cfg: &Cfg, loops: &Loops) -> FxHashMap<Value, Value> {
    let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
    // In this order, a copy of a copy is seen after it.
    for &block in cfg.reverse_post_order() {
        for (phi, inst) in function.phis(block) {
            let edges = inst.blocks.iter().zip(&inst.operands).filter(|(from, _)| cfg.is_reachable(**from));
            let values = edges.map(|(_, value)| copies.get(value).copied().unwrap_or(*value));
            let Ok(value) = values.filter(|&value| value != phi).all_equal_value() else { continue };
            // A phi that takes a value out of its loop keeps that loop closed.
            let home = function.block_of(value).and_then(|home| loops.of_block(home));
            // The result of an `invoke` exists only on one edge.
            let is_plain = !function.inst(value).is_some_and(Inst::is_terminator);
            if is_plain && home.is_none_or(|id| loops.contains(id, block)) {
                copies.insert(phi, value);
            }
        }
    }
    copies
}

/// The phis themselves stay, since a host may know them.
fn read_through(function: &mut Function, copies: &FxHashMap<Value, Value>) {
    for value in function.blocks().flat_map(|block| function.insts(block)).copied().collect_vec() {
        for operand in function.inst_mut(value).into_iter().flat_map(|inst| &mut inst.operands) {
            *operand = copies.get(operand).copied().unwrap_or(*operand);
        }
    }
}

/// The stack slot whose lifetime an instruction starts or ends.
fn marked_slot(function: &Function, inst: &Inst) -> Option<Value> {
    let InstKind::Opaque(opaque) = &inst.kind else { return None };
    let is_pointer = |operand: &Value| function.ty(*operand).element() == Scalar::Ptr;
    inst.operands.iter().copied().find(is_pointer).filter(|_| opaque.meaning == Some(Meaning::Lifetime))
}

/// The markers of each slot that is marked in a loop which nothing else blocks. Without any, the slot lives as long as
/// the function. That may take more stack, so the others stay.
fn needless_markers(function: &Function, loops: &Loops) -> FxHashSet<Value> {
    let body = |blocks: &[Block]| blocks.iter().flat_map(|&block| function.body(block)).collect_vec();
    let blocks_loop = |inst: &Inst| {
        let has_effects = inst.effects().intersects(Effects::READS | Effects::WRITES | Effects::MAY_LEAVE);
        matches!(inst.kind, InstKind::Opaque(_)) && has_effects && marked_slot(function, inst).is_none()
    };
    let mut slots: FxHashSet<Value> = FxHashSet::default();
    // A sanitizer checks lifetimes.
    for &id in loops.ids().iter().filter(|&&id| loops[id].is_innermost && !function.attrs.sanitized) {
        let body = body(&loops[id].blocks);
        if !body.iter().any(|(_, inst)| blocks_loop(inst)) {
            slots.extend(body.iter().filter_map(|(_, inst)| marked_slot(function, inst)));
        }
    }
    if slots.is_empty() {
        return FxHashSet::default();
    }
    let all = function.blocks().flat_map(|block| function.body(block));
    let markers = all.filter_map(|(marker, inst)| Some((marker, marked_slot(function, inst)?))).collect_vec();
    // A marker on any other pointer may be for one of these slots, and would be left without its partner.
    let is_slot = |slot: Value| function.inst(slot).is_some_and(|inst| matches!(inst.kind, InstKind::Alloca { .. }));
    if !markers.iter().all(|&(_, slot)| is_slot(slot)) {
        return FxHashSet::default();
    }
    markers.into_iter().filter(|(_, slot)| slots.contains(slot)).map(|(marker, _)| marker).collect()
}
