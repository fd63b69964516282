//! Holds a small table in registers, and looks its entries up by shuffles.
//!
//! ```text
//! %at = widen-gep %digits, %nibble    =>    %digit = lookup of 16 (trunc %nibble), %digits
//! %digit = gather %at
//! ```
//!
//! A lookup has no effect, so it needs no mask, and may run ahead of an exit.

use vplan_ir::{Flags, Scalar};
use vplan_recipes::{Opcode, Pattern, Recipe};

use crate::{Plan, Stage};

/// Replaces the loads of a widened stage that have a [table](vplan_recipes::Memory::table), unless a store may change that.
pub fn look_up(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        let Recipe::WidenLoad { ref memory, pattern: Pattern::Scattered, address, result, .. } = plan[id] else {
            continue;
        };
        let Some(table) = memory.table.filter(|_| memory.is_unchanged) else { continue };
        let Some(&Recipe::WidenGep { base, index, scale, .. }) = plan.recipe_of(address) else { continue };
        if scale != memory.element.bytes() || !stage.is_invariant(plan, base) {
            continue;
        }
        // An index outside the table is in a lane that does not load, where any result will do.
        let index = plan.before(id).resize(index, Scalar::I8, true);
        let operands = [index, base][..].into();
        plan.replace(
            id,
            Recipe::Instruction {
                opcode: Opcode::Lookup(table),
                flags: Flags::empty(),
                operands,
                result: Some(result),
            },
        );
    }
}
