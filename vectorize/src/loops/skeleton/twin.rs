//! Copies the blocks of a scalar loop.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Block, Function, InstKind, Value};

/// A copy of some blocks, which leaves them to where they do.
pub struct Twin {
    pub blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
}

impl Twin {
    pub fn new(function: &mut Function, old: &[Block]) -> Self {
        let blocks = old.iter().map(|&block| (block, function.add_block())).collect();
        let mut copy = Self { blocks, values: FxHashMap::default() };
        for (block, value) in old.iter().flat_map(|&it| function.insts(it).iter().map(move |&v| (it, v))).collect_vec()
        {
            let Some(mut inst) = function.inst(value).cloned() else { continue };
            // A scope may hold for one iteration alone.
            if let InstKind::Load(access) | InstKind::Store(access) = &mut inst.kind {
                (access.scopes, access.excluded_scopes) = (None, None);
            }
            inst.blocks.iter_mut().for_each(|to| *to = copy.blocks.get(to).copied().unwrap_or(*to));
            let home = copy.blocks[&block];
            copy.values.insert(value, function.insert(home, function.insts(home).len(), inst, function.ty(value)));
        }
        for &value in copy.values.values() {
            function
                .inst_mut(value)
                .into_iter()
                .flat_map(|inst| &mut inst.operands)
                .for_each(|it| *it = copy.value(*it));
        }
        let exits = old.iter().flat_map(|&block| function.successors(block)).filter(|to| !old.contains(to)).unique();
        for phi in exits.flat_map(|&exit| function.phis(exit)).map(|(phi, _)| phi).collect_vec() {
            let Some(inst) = function.inst_mut(phi) else { continue };
            for (from, value) in inst.blocks.clone().into_iter().zip(inst.operands.clone()) {
                inst.operands.extend(old.contains(&from).then(|| copy.value(value)));
                inst.blocks.extend(copy.blocks.get(&from).copied());
            }
        }
        copy
    }

    pub fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }
}
