//! Lets lanes share the values that one iteration hands to the next.
//!
//! ```text
//! loop:   %sum = phi $resume0, %next         loop:   %sum = reduction-phi add 0, %next
//!         %next = widen add nsw %sum, %x  =>         %next = widen add %sum, %x
//! middle: %out = extract-last %next          middle: %part = reduction-result add %next
//!                                                    %out = add $resume0, %part
//! ```
//!
//! Each kind of carried value is a file of its own with one function. That function recognizes the kind, starts its
//! vector state from the resume value, steps it, and turns it back into a resume value; or it changes nothing. What no
//! kind takes is [serialized](super::serialize). Extrema, sums of sums and delays have several phis each, and go first or
//! last as groups. A kind that keeps its state in a scalar has to ignore the lanes that
//! [`Symbol::Active`](crate::Symbol::Active) has off.

mod any_of;
mod counter;
mod cycle;
mod extremum;
mod fill;
mod float_induction;
mod last_value;
mod ordered;
mod recurrence;
mod reduction;
mod saturating;
mod scan;
mod sums_of_sums;
mod truth;
mod winner;

use itertools::Itertools;
use vplan_ir::{BinaryOp, Location, Op};
use vplan_recipes::Recipe;

use super::reorder::{Edge, conflicts, cycles, reorder};
use super::serialize::serialize;
use super::solve_linear::solvable;
use crate::{Plan, RecipeId, Stage};
use cycle::Cycle;

/// Says whether it took the cycle.
type Kind = fn(&mut Plan, &Cycle) -> bool;

/// The kinds that leave the recipes in order, and so serve a loop with others inside it too. They are tried in order.
const IN_PLACE: [Kind; 4] = [reduction::widen, ordered::widen, any_of::widen, last_value::widen];
/// The kinds whose stages must start where the one before has ended.
const IN_SEQUENCE: [Kind; 5] = [float_induction::widen, saturating::widen, counter::widen, scan::widen, fill::widen];

/// A carried value that no kind fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncarried {
    /// Where it is updated.
    pub location: Option<Location>,
    /// Whether it would fit if its float operations had fast-math flags.
    pub needs_fast_math: bool,
}

/// What has become of the carried values.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Carried {
    /// Whether a stage has to start at the very iteration that its state belongs to.
    pub needs_sequence: bool,
    /// Those that run lane by lane.
    pub serial: Vec<Uncarried>,
    /// Those that cannot even do that. With any, the plan is of no further use.
    pub failed: Vec<Uncarried>,
}

/// Replaces each varying plain phi in the header of a predicated, widened stage.
pub fn widen_carried(plan: &mut Plan, stage: Stage) -> Carried {
    let mut carried = Carried::default();
    let is_flat = stage.is_flat();
    if open_phis(plan, stage).is_empty() {
        return carried;
    }
    let mut edges = conflicts(plan, stage);
    if is_flat {
        widen_groups(plan, stage, &mut edges, &mut carried);
    }
    let mut delays = Vec::new();
    for id in open_phis(plan, stage) {
        match Cycle::through(plan, stage, id) {
            None if is_flat => delays.push(id),
            Some(cycle) if cycle.is_in_own_loop(plan) && IN_PLACE.iter().any(|kind| kind(plan, &cycle)) => {}
            Some(cycle) if is_flat && IN_SEQUENCE.iter().any(|kind| kind(plan, &cycle)) => {
                carried.needs_sequence = true
            }
            Some(cycle) if is_flat => {
                let members =
                    stage.body(plan).into_iter().filter(|it| *it == id || cycle.steps.contains(it)).collect_vec();
                carried.split_off(plan, stage, &members, needs_fast_math(plan, &cycle), &mut edges);
            }
            _ => carried.failed.push(Uncarried { location: plan.location(id), needs_fast_math: false }),
        }
    }
    delays.iter().for_each(|&id| recurrence::widen(plan, stage, id));
    carried.needs_sequence |= !delays.is_empty();
    if carried.needs_sequence
        && carried.failed.is_empty()
        && let Err(id) = reorder(plan, stage, &edges, None)
    {
        carried.failed.push(Uncarried { location: plan.location(id), needs_fast_math: false });
    }
    carried
}

fn open_phis(plan: &Plan, stage: Stage) -> Vec<RecipeId> {
    plan.phis(stage.header).filter(|&id| is_open(plan, id)).collect()
}

fn is_open(plan: &Plan, id: RecipeId) -> bool {
    matches!(plan[id], Recipe::WidenPhi { result, .. } if !plan.is_uniform(result))
}

/// Takes the phis that belong together, before a kind takes one of them alone.
fn widen_groups(plan: &mut Plan, stage: Stage, edges: &mut Vec<Edge>, carried: &mut Carried) {
    if open_phis(plan, stage).len() > 1 {
        for members in cycles(plan, stage, &[]) {
            if members.iter().filter(|&&id| is_open(plan, id)).count() > 1 {
                carried.split_off(plan, stage, &members, false, edges);
            }
        }
    }
    for id in open_phis(plan, stage) {
        if let Some(cycle) = plan.has_recipe(id).then(|| Cycle::through(plan, stage, id)).flatten()
            && !extremum::widen(plan, &cycle)
            && let Some(members) = sums_of_sums::members(plan, &cycle)
        {
            carried.split_off(plan, stage, &members, false, edges);
        }
    }
}

impl Carried {
    fn split_off(
        &mut self,
        plan: &mut Plan,
        stage: Stage,
        members: &[RecipeId],
        needs_fast_math: bool,
        edges: &mut Vec<Edge>,
    ) {
        let value = Uncarried { location: members.iter().rev().find_map(|&id| plan.location(id)), needs_fast_math };
        self.needs_sequence = true;
        match serialize(plan, stage, members, edges) {
            Some(serial) if solvable(plan, stage, serial).is_some() => {}
            Some(_) => self.serial.push(value),
            None => self.failed.push(value),
        }
    }
}

/// Whether the cycle is a float reduction or induction in all but its flags.
fn needs_fast_math(plan: &Plan, cycle: &Cycle) -> bool {
    let mut ops = cycle
        .steps
        .iter()
        .filter(|&&id| cycle.choice(plan, id).is_none())
        .map(|&id| Some(reduction::step(plan, cycle, id)?.0));
    let is_induction = matches!(plan.op_of(cycle.next), Some((Op::Binary(BinaryOp::FAdd | BinaryOp::FSub), _, operands))
        if operands.iter().all(|&operand| operand == cycle.phi || cycle.stage.is_invariant(plan, operand)));
    matches!(ops.all_equal_value(), Ok(Some(op)) if op.rounds() && (is_induction || cycle.is_closed(plan)))
}
