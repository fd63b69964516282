//! Leaves vectors in the order of memory for as long as that does not matter, so that a backward loop reverses few.
//!
//! An operation on reversed vectors is done on their mirrors, and its result is reversed instead. A reversal that no
//! one reads in the end is removed with the other unused code.

use vplan::{Plan, RecipeId};
use vplan_ir::{Inst, Type, Value};
use vplan_recipes::{Pattern, Recipe};

use crate::Lowerer;

/// Whether all vector accesses of a plan are reversed. If not, some reversal is needed, and what was loaded is the
/// cheapest to reverse.
pub(crate) fn walks_backward(plan: &Plan) -> bool {
    let is_other = |id: RecipeId| match &plan[id] {
        Recipe::WidenLoad { pattern, .. } | Recipe::WidenStore { pattern, .. } => *pattern != Pattern::Reverse,
        Recipe::Interleave { .. } => true,
        _ => false,
    };
    !plan.recipes_in(None).into_iter().any(is_other)
}

impl Lowerer<'_> {
    /// A vector in the order of memory, from one in the order of lanes, or the other way round.
    pub(crate) fn oriented(&mut self, vector: Value, is_reverse: bool) -> Value {
        if !is_reverse {
            return vector;
        }
        self.mirror(vector).unwrap_or_else(|| {
            let reversed = self.ir.permute(vector, (0..self.ir.ty(vector).lanes()).rev());
            if self.walks_backward {
                self.mirrors.insert(reversed, vector);
            }
            reversed
        })
    }

    /// The same lanes in reverse, if they are at hand.
    fn mirror(&self, vector: Value) -> Option<Value> {
        self.mirrors.get(&vector).copied().or(self.ir.function.constant_bits(vector).map(|_| vector))
    }

    /// The mirror of each, if all have one and some is reversed.
    pub(crate) fn mirrors_of(&self, vectors: &[Value]) -> Option<Vec<Value>> {
        let is_reversed = |vector: &Value| self.mirrors.get(vector).is_some_and(|mirror| mirror != vector);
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
