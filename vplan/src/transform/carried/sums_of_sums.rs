//! Linear recurrences that feed each other and nothing else, as the two sums of a checksum do. Taken one by one, the
//! first would need a scan. Together they can be [solved](crate::transform::solve_linear).

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_recipes::Opcode;

use super::{Cycle, is_open};
use crate::transform::solve_linear::is_linear;
use crate::{Plan, RecipeId};

/// The cycle with all that depends on it, in order, if that is linear and has another phi.
pub(super) fn members(plan: &Plan, cycle: &Cycle) -> Option<Vec<RecipeId>> {
    let stage = cycle.stage;
    let mut pending = vec![cycle.id];
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if !stage.contains(plan, id) {
            let (opcode, operands) = plan[id].as_instruction()?;
            if opcode != Opcode::ExtractLast || !plan.users(operands[0]).iter().any(|&user| is_open(plan, user)) {
                return None;
            }
        } else if found.insert(id) {
            if !(is_open(plan, id) || plan[id].as_op().is_some()) {
                return None;
            }
            pending.extend(plan.users(plan[id].results()[0]));
        }
    }
    let members = stage.body(plan).into_iter().filter(|id| found.contains(id)).collect_vec();
    let all_linear = members.iter().filter_map(|&id| plan[id].as_op()).all(|(op, flags, operands)| {
        let others = operands.iter().map(|&it| plan.definer(it).is_none_or(|id| !found.contains(&id)).then_some(it));
        is_linear(plan, stage, op, flags, &others.collect_vec())
    });
    (all_linear && members.iter().filter(|&&id| plan[id].is_phi()).count() > 1).then_some(members)
}
