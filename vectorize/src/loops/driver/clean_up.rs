//! Removes what would block a loop, and means nothing: phis that choose among equal values, and the markers of lifetimes.
//!
//! The function is copied only if there is something to remove. No block or edge changes, so the analyses stay right.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Effects, Function, Inst, InstKind, Value};

use crate::loops::scalar::instructions::{can_drop_markers, drop_markers, marked_slot};

pub fn clean_up(function: &mut Cow<'_, Function>, cfg: &Cfg, loops: &Loops) {
    let copies = trivial_phis(function, cfg, loops);
    if !copies.is_empty() {
        read_through(function.to_mut(), &copies);
    }
    let slots = needlessly_marked(function, loops);
    if !slots.is_empty() && can_drop_markers(function) {
        drop_markers(function.to_mut(), &slots);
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

/// Each slot that is marked in a loop which nothing else blocks. Without its markers, a slot lives as long as the function.
/// That may take more stack, so the others keep theirs.
fn needlessly_marked(function: &Function, loops: &Loops) -> Vec<Value> {
    let body = |blocks: &[Block]| blocks.iter().flat_map(|&block| function.body(block)).collect_vec();
    let blocks_loop = |inst: &Inst| {
        let has_effects = inst.effects().intersects(Effects::READS | Effects::WRITES | Effects::MAY_LEAVE);
        matches!(inst.kind, InstKind::Opaque(_)) && has_effects && marked_slot(function, inst).is_none()
    };
    let innermost = loops.ids().iter().filter(|&&id| loops[id].is_innermost).map(|&id| body(&loops[id].blocks));
    let unblocked = innermost.filter(|body| !body.iter().any(|(_, inst)| blocks_loop(inst)));
    unblocked.flatten().filter_map(|(_, inst)| marked_slot(function, inst)).unique().collect()
}
