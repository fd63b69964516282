//! Mends SSA form after edges have moved.
//!
//! A value that no longer dominates a use, and a phi whose edges have moved, are each taken as a variable that some
//! blocks assign. Phis for it go on the iterated dominance frontier of those blocks, where a use needs one.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Builder, Constant, Effects, Function, Inst, InstKind, OpaqueKind, Scalar, Type, Value};

use super::Unstructurable;

/// Removes the blocks that cannot be reached, and what phis take from them.
pub(super) fn remove_dead_blocks(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (live, dead): (Vec<Block>, Vec<Block>) = function.blocks().partition(|&block| cfg.is_reachable(block));
    for phi in
        live.iter().filter(|_| !dead.is_empty()).flat_map(|&it| function.phis(it)).map(|(phi, _)| phi).collect_vec()
    {
        if let Some(inst) = function.inst_mut(phi) {
            let edges = inst.blocks.iter().copied().zip(inst.operands.iter().copied());
            (inst.blocks, inst.operands) = edges.filter(|&(from, _)| cfg.is_reachable(from)).unzip();
        }
    }
    dead.into_iter().for_each(|block| function.remove_block(block));
}

struct Frontiers {
    cfg: Cfg,
    of_block: SecondaryMap<Block, Vec<Block>>,
}

struct Variable {
    ty: Type,
    /// What it is at the end of the blocks that assign it.
    assigned: FxHashMap<Block, Value>,
    /// The nearest block that dominates all of those. No run needs a value from before it.
    top: Block,
    joins: FxHashSet<Block>,
    /// What it is at the start of each block that has been asked about.
    known: FxHashMap<Block, Value>,
}

/// `twins` has the copy of each instruction that has one. A copy still has the old operands. A phi has a value for each
/// block that the run may come from, if perhaps by way of new blocks, and no block is dead.
pub(super) fn repair(function: &mut Function, twins: &FxHashMap<Value, Value>) -> Result<(), Unstructurable> {
    let frontiers = &Frontiers::new(function);
    let cfg = &frontiers.cfg;
    let mut variables = FxHashMap::<Value, Variable>::default();
    let insts =
        function.blocks().flat_map(|block| function.insts(block).iter().map(move |&it| (block, it))).collect_vec();
    for &(home, user) in &insts {
        for index in 0..function.inst(user).map_or(0, |inst| inst.operands.len()) {
            let Some(inst) = function.inst(user) else { continue };
            let value = inst.operands[index];
            let is_phi = inst.kind == InstKind::Phi;
            let at = if is_phi { inst.blocks[index] } else { home };
            let block_of =
                |value: Value| function.has_value(value).then(|| Some((function.block_of(value)?, value)))?;
            if !twins.contains_key(&value) && block_of(value).is_none_or(|(block, _)| cfg.dominates(block, at)) {
                continue;
            }
            let assigned = [value].into_iter().chain(twins.get(&value).copied()).filter_map(block_of).collect_vec();
            let ty = function.ty(assigned[0].1);
            let effects = function.inst(assigned[0].1).map(|it| it.effects());
            if matches!(ty.element(), Scalar::Opaque(_)) && effects.unwrap_or_default().contains(Effects::CONVERGENT) {
                return Err(Unstructurable::Token);
            }
            if function.inst(assigned[0].1).is_some_and(|inst| is_stack_slot(function, inst)) {
                return Err(Unstructurable::StackSlot);
            }
            let variable = variables.entry(value).or_insert_with(|| Variable::new(frontiers, ty, assigned));
            let found = variable.at_end(function, cfg, at);
            function.inst_mut(user).into_iter().for_each(|inst| inst.operands[index] = found);
        }
    }
    for &(block, phi) in &insts {
        let sources = cfg.predecessors(block);
        let Some(inst) = function.inst(phi).filter(|inst| inst.kind == InstKind::Phi) else { continue };
        if inst.blocks.iter().counts() != sources.iter().counts() {
            let assigned = inst.blocks.iter().copied().zip(inst.operands.iter().copied()).collect();
            let mut variable = Variable::new(frontiers, function.ty(phi), assigned);
            let operands = sources.iter().map(|&from| variable.at_end(function, cfg, from)).collect();
            function
                .inst_mut(phi)
                .into_iter()
                .zip([operands])
                .for_each(|(inst, it)| (inst.blocks, inst.operands) = (sources.into(), it));
        }
    }
    Ok(())
}

impl Frontiers {
    fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let mut of_block: SecondaryMap<Block, Vec<Block>> =
            function.blocks().map(|block| (block, Vec::new())).collect();
        for &join in cfg.reverse_post_order() {
            for &from in cfg.predecessors(join) {
                let mut runner = Some(from);
                while let Some(block) =
                    runner.filter(|&it| runner != cfg.immediate_dominator(join) && of_block[it].last() != Some(&join))
                {
                    of_block[block].push(join);
                    runner = cfg.immediate_dominator(block);
                }
            }
        }
        Self { cfg, of_block }
    }
}

impl Variable {
    fn new(frontiers: &Frontiers, ty: Type, assigned: Vec<(Block, Value)>) -> Self {
        let cfg = &frontiers.cfg;
        let mut pending = assigned.iter().map(|&(block, _)| block).collect_vec();
        let common = |mut top: Block, block: Block| {
            while let Some(above) = cfg.immediate_dominator(top).filter(|_| !cfg.dominates(top, block)) {
                top = above;
            }
            top
        };
        let top = pending.iter().copied().reduce(common).unwrap_or_default();
        let mut joins = FxHashSet::default();
        while let Some(block) = pending.pop() {
            pending.extend(
                frontiers.of_block[block].iter().filter(|&&join| !cfg.dominates(join, top) && joins.insert(join)),
            );
        }
        Self { ty, assigned: assigned.into_iter().collect(), top, joins, known: FxHashMap::default() }
    }

    fn at_end(&mut self, function: &mut Function, cfg: &Cfg, block: Block) -> Value {
        let mut unfilled = Vec::new();
        let value = self.look_up(function, cfg, block, &mut unfilled);
        while let Some((phi, join)) = unfilled.pop() {
            for &from in cfg.predecessors(join) {
                let incoming = self.look_up(function, cfg, from, &mut unfilled);
                Builder::new(function, join).add_incoming(phi, from, incoming);
            }
        }
        value
    }

    /// Climbs the dominator tree. A phi that this makes goes into `unfilled`.
    fn look_up(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        mut block: Block,
        unfilled: &mut Vec<(Value, Block)>,
    ) -> Value {
        let mut path = Vec::new();
        let value = loop {
            if let Some(&value) = self.assigned.get(&block).or(self.known.get(&block)) {
                break value;
            }
            path.push(block);
            if self.joins.contains(&block) {
                let phi = Builder::new(function, block).phi(self.ty, &[]);
                unfilled.push((phi, block));
                break phi;
            }
            match cfg.immediate_dominator(block).filter(|_| !cfg.dominates(block, self.top)) {
                Some(above) => block = above,
                None => break function.constant(self.ty, Constant::Poison),
            }
        };
        self.known.extend(path.into_iter().map(|block| (block, value)));
        value
    }
}

/// Lifetime markers and the like must name an object of fixed size itself, and not a phi of it.
fn is_stack_slot(function: &Function, inst: &Inst) -> bool {
    let is_fixed = || inst.operands.iter().all(|&count| function.constant_bits(count).is_some());
    matches!(&inst.kind, InstKind::Opaque(opaque) if opaque.kind == OpaqueKind::Alloca && is_fixed())
        || matches!(inst.kind, InstKind::Alloca { .. })
}
