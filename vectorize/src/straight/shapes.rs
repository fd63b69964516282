//! Tells which scalars are alike, and in which order they would best sit in a vector.

use std::hash::BuildHasher;
use std::mem::discriminant;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use vplan_ir::{Flags, ReduceOp, Value, ValueDef};

use super::editor::Editor;
use super::memory::Base;
use super::slp::Slp;

/// How many instructions are looked at for the loads behind a value.
const MAX_SEARCH: usize = 24;

/// A number that is the same for values that the same operations give, down to `depth` levels of operands.
pub(super) fn shape(editor: &Editor<'_>, value: Value, depth: u32) -> u64 {
    let inst = match editor.function().def(value) {
        ValueDef::Inst(inst) => inst,
        other => return FxBuildHasher.hash_one(discriminant(other)),
    };
    let Some(op) = inst.op() else { return FxBuildHasher.hash_one((discriminant(&inst.kind), "no operation")) };
    let operands = inst.operands.iter().filter(|_| depth > 0);
    let mut shapes: SmallVec<[u64; 3]> = operands.map(|&operand| shape(editor, operand, depth - 1)).collect();
    if depth > 0 && op.is_commutative() {
        shapes[..2].sort_unstable();
    }
    FxBuildHasher.hash_one((op, shapes))
}

/// The values of a mixed bundle that one kind of instruction gives, if those are most of them.
pub(super) fn majority(editor: &Editor<'_>, bundle: &[Value]) -> Option<Vec<Value>> {
    let kind = |value: Value| editor.block(value).map(|_| shape(editor, value, 0));
    let like = |&model: &Value| bundle.iter().copied().filter(|&value| kind(value) == kind(model)).collect::<Vec<_>>();
    let models = bundle.iter().take(bundle.len().div_ceil(2)).filter(|&&model| kind(model).is_some());
    models.map(like).find(|most| 2 * most.len() > bundle.len() && most.len() < bundle.len())
}

/// The longest chain of operations of its block that ends in each value. Values of one height do not need each other.
#[derive(Default)]
pub(super) struct Heights(FxHashMap<Value, u32>);

impl Heights {
    pub fn of(&mut self, editor: &Editor<'_>, value: Value) -> u32 {
        let block = editor.block(value);
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let operands = editor.op(top).map_or(&[][..], |(_, operands)| operands);
            let own = || operands.iter().filter(|&&it| editor.op(it).is_some() && editor.block(it) == block);
            match own().find(|operand| !self.0.contains_key(operand)) {
                Some(&unknown) => pending.push(unknown),
                None => {
                    let below = own().map(|operand| self.0[operand]).max().unwrap_or(0);
                    self.0.insert(top, below + 1);
                    pending.pop();
                }
            }
        }
        self.0[&value]
    }
}

/// Where a value takes an input from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Memory(Base, i64),
    /// A lane of the vector of this rank.
    Lane(u64, u64),
}

/// The nearest loads and lanes that a value is computed from, in order. Like values are sorted by this.
pub(super) fn origins(slp: &mut Slp<'_>, value: Value) -> Vec<Origin> {
    let editor = &slp.editor;
    let mut seen = vec![value];
    let mut origins = Vec::new();
    for index in 0..MAX_SEARCH {
        let Some(value) = seen.get(index).map(|&value| editor.uncopied(value)) else { break };
        if let Some((_, operands)) = editor.op(value) {
            seen.extend(operands);
        } else if let Some(place) = slp.memory.place(value) {
            origins.push(Origin::Memory(place.base, place.offset));
        } else if let Some((vector, lane)) = super::lanes::extracted(editor, value) {
            origins.push(Origin::Lane(editor.block(vector).map_or(0, |_| editor.rank(vector)), lane.into()));
        }
    }
    origins.sort_unstable();
    origins
}

/// Whether the steps of a reduction may change places, if they have these flags.
pub(super) fn may_reorder(op: ReduceOp, flags: Flags) -> bool {
    match op {
        ReduceOp::FAdd | ReduceOp::FMul => flags.contains(Flags::REASSOC | Flags::NSZ),
        // Which zero these give depends on the order, and so does the fate of a signalling NaN.
        ReduceOp::FMin | ReduceOp::FMax => flags.contains(Flags::NNAN | Flags::NSZ),
        _ => true,
    }
}
