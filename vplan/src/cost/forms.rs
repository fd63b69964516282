//! Whether a value is held as vectors or as lanes, and what each form takes.

use vplan_ir::BinaryOp;
use vplan_ir::target::{Price, Work};
use vplan_recipes::{Opcode, Operation, Pattern, Recipe, ValueId, Width};

use super::Pricer;
use crate::RecipeId;

impl Pricer<'_> {
    /// Packing a recipe's results for users that want vectors, or unpacking them for those that want lanes.
    pub fn conversions(&self, id: RecipeId) -> Price {
        let plan = self.plan;
        plan[id].results().iter().fold(Price::FREE, |sum, &result| {
            let Some(Width { vf, uf }) = plan.ty(result).width else { return sum };
            let wants =
                |lanes: bool| plan.users(result).iter().any(|&user| wants_lanes(&plan[user], result) == Some(lanes));
            let price = |work: Work| self.target.price(work, self.held_as(result), vf) * uf;
            sum + match plan[id] {
                // An access with a stride takes the first address alone.
                _ if has_steps(&plan[id]) && plan.users(result).iter().all(|&user| self.has_stride(user, vf)) => {
                    Price::FREE
                }
                _ if has_steps(&plan[id]) && wants(false) && vf > 1 => {
                    price(Work::Broadcast) + price(Work::Op(BinaryOp::Add.into()))
                }
                _ if has_steps(&plan[id]) => Price::FREE,
                Recipe::Replicate { mask: None, .. } if plan[id].memory().is_some() && wants(false) && !wants(true) => {
                    self.target.price_of_loaded_pack(self.held_as(result), vf) * uf
                }
                _ if is_by_lanes(&plan[id]) && wants(false) => price(Work::Pack),
                _ if !is_by_lanes(&plan[id]) && wants(true) => price(Work::Unpack),
                _ => Price::FREE,
            }
        })
    }

    fn has_stride(&self, access: RecipeId, vf: u32) -> bool {
        self.plan[access].memory().is_some_and(|memory| self.strided(memory, false, vf).is_some())
    }

    /// About how many instructions a recipe becomes.
    pub fn instructions(&self, id: RecipeId) -> u32 {
        let recipe = &self.plan[id];
        let width = self.width(id);
        match recipe {
            Recipe::BranchOnMask { .. } => 2 * width.lanes(),
            _ if recipe.is_phi()
                || has_steps(recipe)
                || matches!(recipe, Recipe::Leave { .. } | Recipe::Replicate { operation: Operation::Gep(_), .. }) =>
            {
                0
            }
            Recipe::Instruction { opcode: Opcode::Scan(_), .. } if self.is_scalable() => 16 * width.uf,
            _ if self.is_scalable() => width.uf,
            Recipe::Replicate { .. } | Recipe::Reduction { .. } => width.lanes(),
            Recipe::Serial { program, .. } => width.lanes() * (program.statements.len() as u32 + 1),
            Recipe::WidenLoad { pattern: Pattern::Packed, .. }
            | Recipe::WidenStore { pattern: Pattern::Packed, .. }
            | Recipe::Instruction { opcode: Opcode::Scan(_) | Opcode::Fill, .. } => 8 * width.uf,
            Recipe::WidenLoad { pattern: Pattern::Paged, .. } => 24 * width.uf,
            Recipe::Instruction { opcode: Opcode::Lookup(table), result: Some(result), .. } => {
                let registers = u32::from(table.entries).div_ceil(16) * self.plan.element(*result).bytes() as u32;
                3 * registers * (width.uf + 1)
            }
            Recipe::Interleave { group, .. } if group.is_scattered => (3 * group.factor + width.vf) * width.uf,
            Recipe::Interleave { group, .. } => 3 * group.factor * width.uf,
            Recipe::Instruction { opcode: Opcode::ReductionResult(_), .. } => width.uf + 2 * width.vf.ilog2(),
            _ => recipe.results().iter().map(|&result| self.registers(result)).max().unwrap_or(width.uf).max(1),
        }
    }

    /// The vector registers that a value takes.
    pub fn registers(&self, value: ValueId) -> u32 {
        self.plan.ty(value).width.map_or(0, |width| width.uf * self.registers_in(value, width.vf))
    }

    /// The same for `vf` of its lanes.
    pub(super) fn registers_in(&self, value: ValueId, vf: u32) -> u32 {
        (vf * self.held_as(value).bits()).div_ceil(self.target.vector_bits.max(1))
    }
}

/// Whether a recipe's result is as cheap in lanes as it is in a vector.
pub(super) fn has_steps(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::VectorPointer { .. } | Recipe::WidenPointerInduction { .. } | Recipe::ScalarIvSteps { .. })
}

pub(super) fn is_by_lanes(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::Replicate { .. } | Recipe::PredInstPhi { .. } | Recipe::Serial { .. })
}

/// Whether a recipe reads all lanes of an operand as scalars, or as vectors; `None` if it needs only a few.
fn wants_lanes(user: &Recipe, operand: ValueId) -> Option<bool> {
    match *user {
        Recipe::WidenLoad { address, pattern, .. } | Recipe::WidenStore { address, pattern, .. }
            if address == operand && pattern != Pattern::Scattered =>
        {
            None
        }
        Recipe::Interleave { address, .. } | Recipe::FirstFaultLoad { address, .. } if address == operand => None,
        Recipe::Instruction { opcode: Opcode::ExtractLast, .. } => None,
        _ => Some(is_by_lanes(user)),
    }
}
