//! A value that some iterations overwrite, and that only the code after the loop reads. In each round, the last lane
//! that writes it wins.

use vplan_ir::IntPredicate;
use vplan_recipes::Opcode;

use super::Cycle;
use super::winner::Winner;
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(choices) = cycle.choices(plan).filter(|_| cycle.is_closed(plan)) else { return false };
    let writes = cycle.is_replaced(plan, &choices);
    let value = cycle.replacement(plan, &choices);
    let mut builder = cycle.at_end(plan);
    let writes = builder.active(writes, cycle.stage.width);
    let zero = builder.count(0);
    let lane = builder.locate(Opcode::LastLane, writes);
    let any = builder.op(IntPredicate::Sge, &[lane, zero]);
    Winner::new(any, lane).keep(plan, cycle, value, &[]);
    cycle.remove(plan);
    true
}
