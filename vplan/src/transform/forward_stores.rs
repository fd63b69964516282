//! Keeps in registers what one round stores and the next one loads.
//!
//! ```text
//!                                          preheader: %first = widen-load %v + $first
//! loop: %x = widen-load %v + i        =>   loop:      %x = phi %first, %y
//!       widen-store %v + i + $step, %y                widen-store %v + i + $step, %y
//! ```

use itertools::Itertools;
use vplan_ir::Flags;
use vplan_recipes::{Pattern, Recipe};

use crate::{Form, Plan, Stage, Symbol};

/// Forwards within a flat stage that has its width, if it has just one store.
pub fn forward_stores(plan: &mut Plan, stage: Stage) {
    let body = stage.body(plan);
    // With an early exit, the first round's loads may never be due.
    let Ok(&store) = body.iter().filter(|&&id| plan[id].is_observable() && !plan[id].is_terminator()).exactly_one()
    else {
        return;
    };
    let Recipe::WidenStore {
        memory: stored, pattern: Pattern::Consecutive | Pattern::Reverse, value, mask: None, ..
    } = plan[store].clone()
    else {
        return;
    };
    for id in body {
        if let Recipe::WidenLoad { memory, pattern, address, mask: None, result } = plan[id].clone()
            && memory.element == stored.element
            && memory.lag_behind(&stored) == Some(stage.width.lanes().into())
            && let Some(&Recipe::VectorPointer { base, stride, .. }) = plan.recipe_of(address)
        {
            let index = Stage::iteration(plan, Symbol::First);
            let flags = Flags::empty();
            let types = [address, result].map(|value| plan.ty(value));
            let mut builder = plan.at_end(stage.preheader);
            let address =
                builder.define(types[0], |result| Recipe::VectorPointer { flags, base, index, stride, result });
            let first =
                builder.define(types[1], |result| Recipe::WidenLoad { memory, pattern, address, mask: None, result });
            plan.replace(id, Recipe::WidenPhi { incoming: [first, value].as_slice().into(), result });
            plan.move_to(id, plan.start_of(stage.header));
            plan.set_form(Form::Fixed);
        }
    }
}
