//! Puts a lowered chain in front of its scalar loop.

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Cfg, Loop};
use vplan_ir::target::Target;
use vplan_ir::{Block, Function, LoopHints};
use vplan_recipes::Recipe;

pub(super) fn install(function: &mut Function, cfg: &Cfg, the_loop: &Loop, chain: &Plan, target: &Target) {
    let header = the_loop.header;
    let (preheader, latch) = the_loop.preheader.zip(the_loop.latch()).expect("only a loop in form is planned");
    let lowered = vplan_lowering::lower(chain, function, target);
    lowered.blocks.iter().for_each(|&block| function.move_block(block, Some(header)));
    remove_incoming(function, header, preheader);
    if let Some(jump) = function.terminator(preheader).map(|(jump, _)| jump).and_then(|jump| function.inst_mut(jump)) {
        jump.blocks[0] = lowered.blocks[0];
    }

    let mut hints = LoopHints::default();
    if let Some((backedge, _)) = function.terminator(latch) {
        let old = function.loop_hints_mut(backedge);
        old.is_vectorized = true;
        hints.is_vectorized = true;
        hints.location = old.location;
        hints.must_progress = old.must_progress;
        hints.no_unroll = old.no_unroll;
    }
    lowered.backedges.iter().for_each(|&backedge| *function.loop_hints_mut(backedge) = hints.clone());

    let recipes = chain.recipes_in(None);
    let types = recipes.iter().flat_map(|&id| chain[id].results()).map(|&result| chain.ty(result));
    let widest = types.filter_map(|ty| Some(ty.width?.vf * ty.element.bits())).max().unwrap_or(0);
    crate::registers::rely_on(function, widest, target);

    let resumes = recipes.iter().any(|&id| matches!(chain[id], Recipe::Leave { to, .. } if to == Some(header)));
    let has_dead_entries =
        the_loop.blocks.iter().flat_map(|&block| cfg.predecessors(block)).any(|&from| !cfg.is_reachable(from));
    if !resumes && !has_dead_entries {
        for exit in function.successors(latch).to_vec() {
            remove_incoming(function, exit, latch);
        }
        the_loop.blocks.iter().for_each(|&block| function.remove_block(block));
    }
}

pub(super) fn remove_incoming(function: &mut Function, block: Block, from: Block) {
    for phi in function.phis(block).map(|(phi, _)| phi).collect_vec() {
        if let Some(inst) = function.inst_mut(phi) {
            (inst.blocks, inst.operands) = inst
                .blocks
                .iter()
                .copied()
                .zip(inst.operands.iter().copied())
                .filter(|&(source, _)| source != from)
                .unzip();
        }
    }
}
