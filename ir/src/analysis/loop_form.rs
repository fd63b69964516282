//! Gives each loop a preheader, and each innermost one a single latch and exit phis, where it lacks them.
//!
//! With exit phis, the only uses of a loop's values outside it are phis on its exit edges. A second way out of the
//! loop then needs one more entry in each of those phis, and nothing else.
//!
//! Blocks that cannot be reached are emptied first, so that no edge into a loop or its exits comes from one. They stay in
//! the function, since a host may have taken their addresses.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cfg, LoopId, Loops};
use crate::{Block, Builder, Function, Inst, InstKind, Type, Value};

/// Whether [`form_loops`] would change the function.
pub fn lacks_form(function: &Function, cfg: &Cfg, loops: &Loops) -> bool {
    loops.ids().iter().any(|&id| !edges_to_funnel(function, cfg, loops, id).is_empty())
        || !dead_code(function, cfg).is_empty()
        || !escaping_uses(function, loops).is_empty()
}

/// Forms the loops, and brings both analyses up to date. An edge from an opaque terminator is never moved, and a
/// value of an opaque type gets no exit phi.
pub fn form_loops(function: &mut Function, cfg: &mut Cfg, loops: &mut Loops) {
    if empty_dead_blocks(function, cfg) {
        *cfg = Cfg::new(function);
        *loops = Loops::new(function, cfg);
    }
    for &id in loops.ids() {
        for sources in edges_to_funnel(function, cfg, loops, id) {
            funnel(function, &sources, loops[id].header, loops.contains(id, sources[0]));
        }
    }
    *cfg = Cfg::new(function);
    *loops = Loops::new(function, cfg);

    let mut closer = Closer { cfg, loops, reaching: FxHashMap::default(), unfilled: Vec::new() };
    for Use { user, index, block, value, id } in escaping_uses(function, loops) {
        let closed = closer.value_in(function, block, value, id);
        if let Some(inst) = function.inst_mut(user) {
            inst.operands[index] = closed;
        }
    }
    while let Some((phi, block, value, id)) = closer.unfilled.pop() {
        for &from in cfg.predecessors(block) {
            let incoming = closer.value_in(function, from, value, id);
            Builder::new(function, block).add_incoming(phi, from, incoming);
        }
    }
}

/// The blocks that cannot be reached, but for those that are empty already.
fn dead_code(function: &Function, cfg: &Cfg) -> Vec<Block> {
    let is_empty = |block: Block| function.body(block).all(|(_, inst)| inst.kind == InstKind::Unreachable);
    function.blocks().filter(|&block| !cfg.is_reachable(block) && !is_empty(block)).collect()
}

/// Leaves nothing but `unreachable` in them, and tells if there was one. Live code reads their values only in phis.
fn empty_dead_blocks(function: &mut Function, cfg: &Cfg) -> bool {
    let dead = dead_code(function, cfg);
    let entered = dead.iter().flat_map(|&block| function.successors(block)).unique();
    for phi in entered.flat_map(|&block| function.phis(block)).map(|(phi, _)| phi).collect_vec() {
        let Some(inst) = function.inst_mut(phi) else { continue };
        let edges = inst.blocks.iter().copied().zip(inst.operands.iter().copied());
        (inst.blocks, inst.operands) = edges.filter(|&(from, _)| cfg.is_reachable(from)).unzip();
    }
    for &block in &dead {
        function.retain_insts(block, |_| false);
        Builder::new(function, block).push(Inst::new(InstKind::Unreachable, &[]), Type::VOID);
    }
    !dead.is_empty()
}

/// The groups of predecessors of the header that should each reach it through one new block.
fn edges_to_funnel(function: &Function, cfg: &Cfg, loops: &Loops, id: LoopId) -> Vec<Vec<Block>> {
    let the_loop = &loops[id];
    let mut groups: Vec<Vec<Block>> = Vec::new();
    if the_loop.preheader.is_none() {
        let entries = cfg.predecessors(the_loop.header).iter().copied().filter(|&from| !loops.contains(id, from));
        groups.push(entries.collect());
    }
    if the_loop.is_innermost && the_loop.latch().is_none() {
        groups.push(the_loop.latches.clone());
    }
    let is_opaque =
        |&from: &Block| matches!(function.terminator(from), Some((_, Inst { kind: InstKind::Opaque(_), .. })));
    groups.retain(|sources| !sources.iter().any(is_opaque));
    groups
}

/// Leads the edges from `sources` to `header` through one new block.
fn funnel(function: &mut Function, sources: &[Block], header: Block, are_latches: bool) {
    let block = function.add_block();
    function.move_block(block, Some(header));
    let moved: FxHashSet<Block> = sources.iter().copied().collect();
    for phi in function.phis(header).map(|(phi, _)| phi).collect_vec() {
        let Some(inst) = function.inst(phi) else { continue };
        let (through, mut others): (Vec<_>, Vec<_>) =
            inst.blocks.iter().copied().zip(inst.operands.iter().copied()).partition(|(from, _)| moved.contains(from));
        let ty = function.ty(phi);
        let same = through.iter().map(|&(_, value)| value).all_equal_value();
        others.push((block, same.unwrap_or_else(|_| Builder::new(function, block).phi(ty, &through))));
        if let Some(inst) = function.inst_mut(phi) {
            (inst.blocks, inst.operands) = others.into_iter().unzip();
        }
    }
    let jump = Builder::new(function, block).jump(header);
    // A switch is among them once for each of its edges.
    for &from in sources.iter().unique() {
        let Some((branch, _)) = function.terminator(from) else { continue };
        let targets = function.inst_mut(branch).into_iter().flat_map(|inst| &mut inst.blocks);
        targets.filter(|target| **target == header).for_each(|target| *target = block);
        if are_latches && let Some(hints) = function.take_loop_hints(branch) {
            *function.loop_hints_mut(jump) = hints;
        }
    }
}

/// An operand that is computed in the innermost loop `id` and read in `block`, outside it.
struct Use {
    user: Value,
    index: usize,
    block: Block,
    value: Value,
    id: LoopId,
}

fn escaping_uses(function: &Function, loops: &Loops) -> Vec<Use> {
    let mut uses: Vec<Use> = Vec::new();
    for home in function.blocks() {
        for (user, inst) in function.body(home) {
            for (index, &value) in inst.operands.iter().enumerate() {
                let block = if matches!(inst.kind, InstKind::Phi) { inst.blocks[index] } else { home };
                if let Some(id) = function.block_of(value).and_then(|source| loops.of_block(source))
                    && loops[id].is_innermost
                    && loops.of_block(block) != Some(id)
                    && function.ty(value).element().is_element()
                    && !function.inst(value).is_some_and(Inst::is_terminator)
                {
                    uses.push(Use { user, index, block, value, id });
                }
            }
        }
    }
    uses
}

struct Closer<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    reaching: FxHashMap<(Block, Value), Value>,
    unfilled: Vec<(Value, Block, Value, LoopId)>,
}

impl Closer<'_> {
    /// What stands for `value` in `block`: a phi in the last dominator of the block that lies outside the loop.
    fn value_in(&mut self, function: &mut Function, block: Block, value: Value, id: LoopId) -> Value {
        if self.loops.contains(id, block) {
            return value;
        }
        let mut path = vec![block];
        let ty = function.ty(value);
        let found = loop {
            let top = path[path.len() - 1];
            match (self.reaching.get(&(top, value)), self.cfg.immediate_dominator(top)) {
                (Some(&known), _) => break known,
                (None, None) => break Builder::new(function, top).poison(ty),
                (None, Some(above)) if !self.loops.contains(id, above) => path.push(above),
                (None, Some(_)) => {
                    let phi = Builder::new(function, top).phi(ty, &[]);
                    self.unfilled.push((phi, top, value, id));
                    break phi;
                }
            }
        };
        self.reaching.extend(path.into_iter().map(|block| ((block, value), found)));
        found
    }
}
