//! Leaves vectors in the order of memory for as long as that does not matter, so that a backward loop reverses few.
//!
//! An operation on reversed vectors is done on their mirrors, and its result is reversed instead. A reversal that no
//! one reads in the end is removed with the other unused code.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan::{Plan, RecipeId};
use vplan_ir::{Inst, ScalableOp, Type, Value};
use vplan_recipes::{Pattern, Recipe};

use crate::Lowerer;

pub(crate) struct Mirrors {
    /// Whether all vector accesses are reversed. If not, some reversal is needed, and what was loaded is the cheapest
    /// to reverse.
    is_backward: bool,
    /// For a reversed vector, the one that it was made from.
    sources: FxHashMap<Value, Value>,
    /// Each is its own mirror.
    splats: FxHashSet<Value>,
}

impl Mirrors {
    pub fn new(plan: &Plan) -> Self {
        let is_other = |id: RecipeId| match &plan[id] {
            Recipe::WidenLoad { pattern, .. } | Recipe::WidenStore { pattern, .. } => *pattern != Pattern::Reverse,
            Recipe::Interleave { .. } | Recipe::FirstFaultLoad { .. } => true,
            _ => false,
        };
        let is_backward = !plan.recipes_in(None).into_iter().any(is_other);
        Self { is_backward, sources: FxHashMap::default(), splats: FxHashSet::default() }
    }

    pub fn note_splat(&mut self, splat: Value) {
        self.splats.insert(splat);
    }
}

impl Lowerer<'_> {
    /// A vector in the order of memory, from one in the order of lanes, or the other way round.
    pub(crate) fn oriented(&mut self, vector: Value, is_reverse: bool) -> Value {
        if !is_reverse {
            return vector;
        }
        self.mirror(vector).unwrap_or_else(|| {
            let ty = self.ir.ty(vector);
            let reversed = match ty.is_scalable() {
                true => self.ir.scalable(ScalableOp::Reverse, &[vector], ty),
                false => self.ir.permute(vector, (0..ty.lanes()).rev()),
            };
            if self.mirrors.is_backward {
                self.mirrors.sources.insert(reversed, vector);
            }
            reversed
        })
    }

    /// The same lanes in reverse, if they are at hand.
    fn mirror(&self, vector: Value) -> Option<Value> {
        let is_splat = self.mirrors.splats.contains(&vector) || self.ir.function.constant_bits(vector).is_some();
        self.mirrors.sources.get(&vector).copied().or(is_splat.then_some(vector))
    }

    /// The mirror of each, if all have one and some is reversed.
    pub(crate) fn mirrors_of(&self, vectors: &[Value]) -> Option<Vec<Value>> {
        let is_reversed = |vector: &Value| self.mirrors.sources.contains_key(vector);
        vectors.iter().any(is_reversed).then(|| vectors.iter().map(|&vector| self.mirror(vector)).collect())?
    }

    /// Emits an instruction that treats each lane alike.
    pub(crate) fn lanewise(&mut self, mut inst: Inst, ty: Type) -> Value {
        let Some(mirrors) = self.mirrors_of(&inst.operands) else { return self.ir.push(inst, ty) };
        inst.operands = mirrors.into();
        let result = self.ir.push(inst, ty);
        self.oriented(result, true)
    }
}
