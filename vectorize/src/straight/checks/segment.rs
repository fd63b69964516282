//! The part of a block that a check guards, and the addresses that the check needs before it.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{Block, Effects, Function, Inst, InstKind, Value};

use crate::straight::memory::{Base, Memory, Place};

/// No more instructions are copied.
const MAX_SIZE: usize = 2048;

pub(super) struct Segment {
    pub block: Block,
    /// Neighbours in the block, in order.
    pub insts: Vec<Value>,
    /// The first access to each base.
    pub anchors: FxHashMap<Base, (Value, Place)>,
    /// Those of `insts` that compute the anchors' addresses, and so move up before the check.
    hoisted: FxHashSet<Value>,
}

impl Segment {
    /// The stretch from the first access to any of `bases` to the last, if their addresses can be had before it.
    pub fn around(function: &Function, memory: &mut Memory<'_>, block: Block, bases: &[Base]) -> Option<Self> {
        let all = function.insts(block);
        let places = all.iter().enumerate().filter_map(|(position, &value)| Some((position, memory.place(value)?)));
        let accesses = places.filter(|(_, place)| bases.contains(&place.base)).collect_vec();
        let insts = all[accesses.first()?.0..=accesses.last()?.0].to_vec();
        let inst = |value: Value| function.inst(value).expect("a block holds instructions");
        // A stack slot that left the entry block would be allocated at run time.
        let is_slot = |&value: &Value| matches!(inst(value).kind, InstKind::Alloca { .. });
        let moves_slot = all[accesses[0].0..].iter().any(is_slot);
        if insts.len() > MAX_SIZE || moves_slot || !insts.iter().all(|&value| can_copy(inst(value))) {
            return None;
        }

        let last_first = accesses.iter().rev();
        let anchors: FxHashMap<Base, (Value, Place)> =
            last_first.map(|&(position, place)| (place.base, (all[position], place))).collect();
        let mut needed: FxHashSet<Value> = anchors.values().map(|(_, place)| place.pointer).collect();
        let mut hoisted = FxHashSet::default();
        for &value in insts.iter().rev() {
            if needed.contains(&value) {
                if !inst(value).effects().is_empty() || matches!(inst(value).kind, InstKind::Opaque(_)) {
                    return None;
                }
                hoisted.insert(value);
                needed.extend(&inst(value).operands);
            }
        }
        (anchors.len() == bases.len()).then_some(Self { block, insts, anchors, hoisted })
    }

    /// Moves it into the block `body`, and what follows it into `tail`. Its own block is left without a terminator.
    pub fn split(&self, function: &mut Function, body: Block, tail: Block) {
        let insts = function.insts(self.block);
        let last =
            insts.iter().position(|value| Some(value) == self.insts.last()).expect("the block holds the segment");
        function.move_tail(self.block, insts[last + 1], tail);
        self.insts.iter().for_each(|_| _ = function.take_last(self.block));
        for &value in &self.insts {
            let home = if self.hoisted.contains(&value) { self.block } else { body };
            function.place(value, home, function.insts(home).len());
        }
    }
}

fn can_copy(inst: &Inst) -> bool {
    match inst.kind {
        InstKind::Opaque(_) => inst.effects() == Effects::HINT,
        InstKind::DeclareScopes(_) | InstKind::Merge => false,
        _ => true,
    }
}
