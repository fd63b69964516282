//! Sorts the values of mixed bundles into bundles of like ones. Shuffles then give each request what it asked for.
//!
//! ```text
//! asked      <a + b, a - b>   <c + d, c - d>
//! widened    <a + b, c + d>   <a - b, c - d>
//! ```
//!
//! Butterflies so use every lane of every operation, and their transposes fall out as shuffles.

use std::cmp::Reverse;

use itertools::Itertools;
use vplan_ir::{InstKind, Value};

use super::{MAX_BUNDLES, Tree};
use crate::straight::legality::Judge;
use crate::straight::memory::Place;
use crate::straight::shapes::{Heights, shape};
use crate::straight::slp::Slp;
use crate::{PackReason, Verdict};

/// How many levels of operands decide which values become neighbours.
const SHAPE_DEPTH: u32 = 2;
/// An extension and one operation on it.
const NEAR_MEMORY: usize = 2;

impl Tree<'_, '_> {
    /// Says why a bundle with so many operations is better regrouped, though it could be widened.
    pub(super) fn refuse_for_regrouping(&mut self, bundle: &[Value], operations: usize) -> Result<(), PackReason> {
        if operations > 1 {
            return Err(PackReason::DifferentOpcodes);
        }
        // What is loaded is mostly narrower than what is made of it, and so dearer to shuffle.
        let loads: Option<Vec<Place>> = bundle.iter().map(|&value| nearest_load(self.slp, value)).collect();
        let is_scattered =
            |loads: Vec<Place>| !loads.iter().tuple_windows().any(|(a, &b)| a.adjoins(b) || a.overlaps(b));
        if loads.is_some_and(is_scattered) { Err(PackReason::NotConsecutive) } else { Ok(()) }
    }

    /// The positions of values that may sit in any lanes, in the order that suits the style.
    pub fn free_order(&self, values: &[Value]) -> Vec<usize> {
        let mut positions = (0..values.len()).collect_vec();
        let editor = &self.slp.editor;
        if self.style.regroups {
            let operand = |value: Value| editor.op(value).map_or(value, |(_, operands)| operands[0]);
            let operands = values.iter().map(|&value| operand(value)).collect_vec();
            let ordered = self.ordered(operands.clone());
            let kinds = ordered.iter().map(|&value| shape(editor, value, 0)).unique().collect_vec();
            positions.sort_by_cached_key(|&position| {
                let kind = shape(editor, operands[position], 0);
                (kinds.iter().position(|&it| it == kind), ordered.iter().position(|&it| it == operands[position]))
            });
        }
        positions
    }

    /// The scalars that the deferred requests still ask for.
    fn pool(&self) -> Vec<Value> {
        let editor = &self.slp.editor;
        let asked = self.deferred.iter().flat_map(|&request| editor.inst(request).operands.iter().copied());
        let is_open = |value: &Value| editor.is_placed(*value) && !self.style.cuts.contains(value);
        asked.filter(|value| is_open(value) && !editor.ty(*value).is_vector()).unique().collect()
    }

    /// Widens the operations that are furthest from memory, and says whether there were any. The others wait, since the
    /// operands of these may join them.
    pub(super) fn regroup_operations(&mut self) -> bool {
        let editor = &self.slp.editor;
        let Some(lanes) = self.deferred.iter().map(|&request| editor.ty(request).lanes() as usize).max() else {
            return false;
        };
        let mut heights = Heights::default();
        let keyed = self.pool().into_iter().filter_map(|value| {
            let (op, operands) = editor.op(value)?;
            let kind = (editor.block(value)?, op, editor.ty(value), editor.ty(operands[0]));
            Some(((heights.of(editor, value), kind), value))
        });
        let keyed = keyed.collect_vec();
        // A commutative operation can follow the operands of its twin.
        let keys = keyed.iter().map(|&(key, _)| key).unique();
        let keys = keys.sorted_by_key(|&(height, (_, op, ..))| (Reverse(height), op.is_commutative())).collect_vec();

        for level in keys.chunk_by(|a, b| a.0 == b.0) {
            let mut has_widened = false;
            for key in level {
                let group = keyed.iter().filter(|(other, _)| other == key).map(|&(_, value)| value).collect_vec();
                for bundle in self.ordered(group).chunks(lanes).filter(|bundle| 2 * bundle.len() >= lanes.max(3)) {
                    let is_widened = self.widen(bundle, None).is_ok();
                    is_widened.then(|| self.record(bundle, Verdict::Widen));
                    has_widened |= is_widened;
                }
            }
            if has_widened {
                return true;
            }
        }
        false
    }

    /// Those of one shape together, and otherwise as the block has them.
    fn ordered(&self, mut group: Vec<Value>) -> Vec<Value> {
        let editor = &self.slp.editor;
        group.retain(|&value| editor.is_placed(value));
        group.sort_by_key(|&value| editor.rank(value));
        let shapes = group.iter().map(|&value| shape(editor, value, SHAPE_DEPTH)).collect_vec();
        let first_of_shape = |&(_, shape): &(Value, &u64)| shapes.iter().position(|other| other == shape);
        group.into_iter().zip(&shapes).sorted_by_key(first_of_shape).map(|(value, _)| value).collect()
    }

    /// Widens the runs among the loads that all deferred requests together ask for.
    pub(super) fn regroup_loads(&mut self) {
        let mut loads = Vec::new();
        for value in self.pool() {
            let editor = &self.slp.editor;
            if matches!(editor.inst(value).kind, InstKind::Load(_)) && !self.slp.loaded.has(editor, value) {
                let position = editor.block(value).and_then(|block| self.slp.subject.cfg.position(block));
                loads.extend(position.zip(self.slp.memory.place(value)).map(|(block, place)| (block, place, value)));
            }
        }
        loads.sort_by_key(|&(block, place, _)| (block, place.base, place.offset));
        let users = self.deferred.clone();
        for mut run in loads.chunk_by(|a, b| a.0 == b.0 && a.1.adjoins(b.1)) {
            let most = (self.slp.subject.target.vector_bits / run[0].1.ty.bits()).max(2) as usize;
            while run.len() > 1 && self.bundles.len() < MAX_BUNDLES {
                let piece;
                (piece, run) = run.split_at(1 << run.len().min(most).ilog2());
                let bundle = piece.iter().map(|&(.., load)| load).collect_vec();
                let outcome = Judge::new(self.slp).check_consecutive(&bundle);
                let outcome = outcome.and_then(|()| self.widen_loads(&bundle, &users));
                self.record(&bundle, outcome.map_or_else(Verdict::Pack, |()| Verdict::Widen));
            }
        }
    }
}

/// The load that a value is made of by its first operands, if that takes few steps.
fn nearest_load(slp: &mut Slp<'_>, value: Value) -> Option<Place> {
    let firsts = std::iter::successors(Some(value), |&value| slp.editor.op(value).map(|(_, operands)| operands[0]));
    slp.memory.place(firsts.take(NEAR_MEMORY + 1).last()?)
}
