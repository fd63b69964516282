//! Gives each scalar recipe its vector form, or marks it uniform if all its lanes would be the same.
//!
//! ```text
//! %k: <i32> = load %invariant         %k: i32 = load %invariant
//! %x: <i32> = load %consecutive  =>   %x: <i32> = widen-load %consecutive
//! %y: <i32> = mul %x, %k              %y: <i32> = widen mul %x, %k
//! ```
//!
//! A division that may trap and a call stay as they are, for the transforms that know the width and the target.

use vplan_recipes::{Callee, Opcode, Operation, Recipe, ValueType};

use crate::{Plan, Stage};

/// Widens a flat stage.
pub fn widen(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        let recipe = plan[id].clone();
        if recipe.operands().iter().all(|&operand| plan.is_uniform(operand)) {
            if let Recipe::Replicate { result: Some(result), .. }
            | Recipe::Instruction { opcode: Opcode::Not | Opcode::LogicalAnd, result: Some(result), .. } = recipe
            {
                plan.set_type(result, ValueType::uniform(plan.element(result)));
            }
            continue;
        }
        let Recipe::Replicate { ref operation, flags, ref operands, mask, result } = recipe else { continue };
        let widened = match (operation, operands.as_slice(), result) {
            (&Operation::Op(op), _, Some(result)) if !op.is_division() || plan.is_safe_division(&recipe) => {
                Recipe::widened(op, flags, operands, result)
            }
            (Operation::Host(op), _, Some(result)) if op.has_vector_form(&plan.elements(operands)) => {
                Recipe::WidenCall { callee: Callee::Host(op.clone()), flags, operands: operands.clone(), result }
            }
            (&Operation::Gep(scale), &[base, index], Some(result)) => {
                Recipe::WidenGep { scale, flags, base, index, result }
            }
            (Operation::Load(memory) | Operation::Store(memory), &[address, ..], _)
                if plan.is_uniform(address) || !memory.packs_densely() =>
            {
                continue;
            }
            (Operation::Load(memory), &[address], Some(result)) => {
                Recipe::WidenLoad { memory: memory.clone(), pattern: memory.pattern(), address, mask, result }
            }
            (Operation::Store(memory), &[address, value], _) => {
                Recipe::WidenStore { memory: memory.clone(), pattern: memory.pattern(), address, value, mask }
            }
            _ => continue,
        };
        plan.replace(id, widened);
    }
}
