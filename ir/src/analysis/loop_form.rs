//! Gives each loop a preheader, and each innermost one a single latch and exit phis, where it lacks them.
//!
//! With exit phis, the only uses of a loop's values outside it are phis on its exit edges. A second way out of the
//! loop then needs one more entry in each of those phis, and nothing else.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cfg, LoopId, Loops};
use crate::{Block, Builder, Function, Inst, InstKind, Value};

/// Whether [`form_loops`] would change the function.
pub fn lacks_form(function: &Function, cfg: &Cfg, loops: &Loops) -> bool {
    loops.ids().iter().any(|&id| !edges_to_funnel(function, cfg, loops, id).is_empty())
        || !escaping_uses(function, loops).is_empty()
}

/// Forms the loops, and brings both analyses up to date. An edge from an opaque terminator is never moved, and a
/// value of an opaque type gets no exit phi.
pub fn form_loops(function: &mut Function, cfg: &mut Cfg, loops: &mut Loops) {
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
        let (ty, same) = (function.ty(phi), through.iter().map(|&(_, value)| value).all_equal_value());
        others.push((block, same.unwrap_or_else(|_| Builder::new(function, block).phi(ty, &through))));
        if let Some(inst) = function.inst_mut(phi) {
            (inst.blocks, inst.operands) = others.into_iter().unzip();
        }
    }
    let jump = Builder::new(function, block).jump(header);
    for &from in sources {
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
        let (mut path, ty) = (vec![block], function.ty(value));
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
