//! Gives each cycle one entry: by a block that dispatches on a label, or by copying part of the cycle.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Builder, Effects, Function, InstKind, Scalar, Value};

use super::build::Exit;
use super::ssa;

/// A cycle with more instructions is not copied.
const MAX_COPIED: usize = 512;

/// A set of blocks that all reach each other, and those of them that others lead to. Both are in reverse post-order.
struct Cycle {
    blocks: Vec<Block>,
    entries: Vec<Block>,
}

fn is_reducible(function: &Function, cfg: &Cfg) -> bool {
    let is_orderly = |from: Block, to: Block| cfg.position(to) > cfg.position(from) || cfg.dominates(to, from);
    cfg.reverse_post_order().iter().all(|&from| function.successors(from).iter().all(|&to| is_orderly(from, to)))
}

/// The largest cycles among `blocks`.
fn cycles(function: &Function, cfg: &Cfg, blocks: &[Block]) -> Vec<Cycle> {
    let mut graph: DiGraphMap<Block, ()> = DiGraphMap::new();
    blocks.iter().for_each(|&block| _ = graph.add_node(block));
    for (from, to) in blocks.iter().flat_map(|&from| function.successors(from).iter().map(move |&to| (from, to))) {
        graph.contains_node(to).then(|| graph.add_edge(from, to, ()));
    }
    let cycle = |mut blocks: Vec<Block>| {
        blocks.sort_by_key(|&block| cfg.position(block));
        let inside: FxHashSet<Block> = blocks.iter().copied().collect();
        let is_entry = |&block: &Block| {
            cfg.predecessors(block).iter().any(|from| cfg.is_reachable(*from) && !inside.contains(from))
        };
        Cycle { entries: blocks.iter().copied().filter(is_entry).collect(), blocks }
    };
    kosaraju_scc(&graph).into_iter().filter(|blocks| blocks.len() > 1).map(cycle).collect()
}

/// The cycles with several entries, outer ones first. Those inside a cycle are among its blocks that are no entry.
fn irreducible(function: &Function, cfg: &Cfg) -> Vec<Cycle> {
    let mut found = Vec::new();
    let mut pending = Vec::new();
    pending.extend((!is_reducible(function, cfg)).then(|| cfg.reverse_post_order().to_vec()));
    while let Some(blocks) = pending.pop() {
        for cycle in cycles(function, cfg, &blocks) {
            let entries: FxHashSet<&Block> = cycle.entries.iter().collect();
            pending.push(cycle.blocks.iter().copied().filter(|block| !entries.contains(block)).collect());
            found.extend(Some(cycle).filter(|cycle| cycle.entries.len() > 1));
        }
    }
    found
}

/// Leads every edge to an entry of a cycle with several through one new block. Phis are mended later.
pub(super) fn add_dispatchers(function: &mut Function) {
    let cfg = Cfg::new(function);
    for Cycle { entries, .. } in irreducible(function, &cfg) {
        let mut exits = Vec::new();
        let mut seen = FxHashSet::default();
        for (number, &to) in (0..).zip(&entries) {
            for &from in cfg.predecessors(to).iter().unique() {
                let mut exit = Exit {
                    from,
                    to,
                    label: function.splat_bits(Scalar::I32, number),
                    targets: [to].into_iter().collect(),
                };
                if !seen.insert(from) {
                    exit.detach(function);
                }
                exits.push(exit);
            }
        }
        let Exit { from: dispatcher, label, .. } = Exit::gather(function, exits, "dispatch");
        Builder::new(function, dispatcher).switch(label, entries[0], &(0..).zip(entries).skip(1).collect_vec());
    }
}

/// Makes a loop of each small cycle that is entered in the middle, by copying the rest of that first round. Unlike a
/// dispatcher, this leaves counters that can be analyzed. `None` if there is no such cycle.
pub(crate) fn split_entries(original: &Function, cfg: &Cfg) -> Option<Function> {
    let is_plain = |block: &Block| {
        original.body(*block).all(|(_, inst)| match &inst.kind {
            InstKind::Opaque(it) => !it.is_pad && !it.is_terminator && !it.effects.contains(Effects::CONVERGENT),
            kind => !matches!(kind, InstKind::DeclareScopes(_) | InstKind::Alloca { .. }),
        })
    };
    let can_be_copied = |Cycle { blocks, entries }: &Cycle| {
        let has_movable_edge =
            |&from: &Block| original.terminator(from).is_some_and(|(_, it)| !matches!(it.kind, InstKind::Opaque(_)));
        blocks.iter().map(|&block| original.insts(block).len()).sum::<usize>() <= MAX_COPIED
            && blocks.iter().all(is_plain)
            && entries.iter().flat_map(|&entry| cfg.predecessors(entry)).all(has_movable_edge)
            && cycles(original, cfg, &blocks[1..]).is_empty()
    };
    let found = irreducible(original, cfg).into_iter().filter(can_be_copied).collect_vec();
    let mut function = (!found.is_empty()).then(|| original.clone())?;
    let mut twins = FxHashMap::default();
    ssa::remove_dead_blocks(&mut function);
    // One at a time, since the copy of one cycle may lead into the next.
    for Cycle { blocks, .. } in found {
        let cfg = Cfg::new(&function);
        let copies: FxHashMap<Block, Block> = blocks[1..].iter().map(|&block| (block, function.add_block())).collect();
        twins.clear();
        for &block in &blocks[1..] {
            function.move_block(copies[&block], Some(blocks[0]));
            for (value, mut inst) in function.body(block).map(|(value, inst)| (value, inst.clone())).collect_vec() {
                inst.blocks.iter_mut().for_each(|named| *named = copies.get(named).copied().unwrap_or(*named));
                let ty = function.ty(value);
                twins.insert(value, Builder::new(&mut function, copies[&block]).push(inst, ty));
            }
            for &from in cfg.predecessors(block).iter().filter(|from| !blocks.contains(from)) {
                Exit { from, to: block, label: Default::default(), targets: FxHashSet::default() }
                    .connect(&mut function, copies[&block]);
            }
        }
        for (&block, to) in blocks[1..]
            .iter()
            .flat_map(|block| function.successors(copies[block]).iter().copied().map(move |to| (block, to)))
            .collect_vec()
        {
            for (phi, inst) in function.phis(to).map(|(phi, inst)| (phi, inst.clone())).collect_vec() {
                inst.incoming(block)
                    .into_iter()
                    .for_each(|value| Builder::new(&mut function, to).add_incoming(phi, copies[&block], value));
            }
        }
        ssa::remove_dead_blocks(&mut function);
        ssa::repair(&mut function, &twins).ok()?;
        bypass_phis(&mut function, &blocks);
    }
    Some(function)
}

/// A block that is no longer an entry may have one predecessor left. Its phis would hide counters.
fn bypass_phis(function: &mut Function, cycle: &[Block]) {
    let phis = cycle.iter().filter(|&&block| function.has_block(block)).flat_map(|&block| function.phis(block));
    let sources: FxHashMap<Value, Value> =
        phis.filter(|(_, phi)| phi.operands.len() == 1).map(|(value, phi)| (value, phi.operands[0])).collect();
    for value in function.blocks().flat_map(|block| function.insts(block)).copied().collect_vec() {
        for operand in function.inst_mut(value).into_iter().flat_map(|inst| &mut inst.operands) {
            while let Some(&source) = sources.get(operand) {
                *operand = source;
            }
        }
    }
}
