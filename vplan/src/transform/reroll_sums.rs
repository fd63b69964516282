//! Takes the shuffles out of a reduction that was unrolled in the source. All its terms end in one total, so any lane may have any element.
//!
//! ```text
//! %a, %b: <8 i32> = interleave-load fields 0+1 of 2 %p          %a: <8 i32> = widen-load %p
//!                                                          =>   %b: <8 i32> = widen-load %p + 8
//! %next = %sum + (%a * %k + %b * %k)                            %next = %sum + (%a * %k + %b * %k)
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::Op;
use vplan_recipes::{Pattern, Recipe, ValueId, Values};

use super::interleave::{Records, form_groups};
use super::remove_dead;
use super::reroll::{MAX_DEPTH, alike, as_consecutive};
use crate::accumulator::Accumulator;
use crate::{Form, Plan, RecipeId, Stage};

/// No record has more fields.
const MAX_TERMS: usize = 16;

/// Rerolls the integer reductions of a flat stage of whole rounds, if nothing else reads its records.
pub fn reroll_sums(plan: &mut Plan, stage: Stage) {
    let is_strided = |id: &RecipeId| matches!(&plan[*id], Recipe::WidenLoad { pattern: Pattern::Scattered, mask: None, memory, .. } if memory.stride().is_some());
    if plan.recipes(stage.header).filter(is_strided).count() < 2 || !stage.exits(plan).is_empty() {
        return;
    }
    let has_terms = |sum: &Accumulator| terms_of(plan, sum).len() > 1;
    // A try that fails leaves a plan half changed, so the first is made on a clone.
    if Accumulator::all(plan, stage).iter().any(has_terms) && try_reroll(&mut plan.duplicate()).is_some() {
        try_reroll(plan).expect("a plan rerolls if its clone does");
    }
}

fn try_reroll(plan: &mut Plan) -> Option<()> {
    let stage = Stage::of(plan)?;
    form_groups(plan, stage, Records::EndToEnd, &|plan, group, first| {
        !plan[first].writes() && !group.has_gaps() && !group.is_reverse
    });
    let mut known = FxHashMap::default();
    // What is made for one sum may serve a later one.
    let body = stage.body(plan);
    for sum in
        Accumulator::all(plan, stage).into_iter().sorted_by_key(|sum| body.iter().position(|&id| id == sum.step()))
    {
        let terms = terms_of(plan, &sum);
        let Some(fields) = terms.iter().map(|&term| field_of(plan, term, MAX_DEPTH)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let terms = fields.into_iter().zip(terms).sorted_by_key(|&(field, _)| field).map(|(_, term)| term).collect();
        let step = sum.step();
        let terms = Dealer { plan, stage, step, known: &mut known }.dealt(terms, MAX_DEPTH)?;
        // Other terms meet in each lane now, so their sums promise nothing.
        let mut builder = plan.before(step);
        let term = terms.into_iter().reduce(|left, right| builder.op(sum.op.op(), &[left, right]))?;
        plan.replace_uses_if(sum.term, term, |_, user| user == step);
    }
    remove_dead(plan);
    plan.set_form(Form::Fixed);
    let is_group = |id: RecipeId| matches!(plan[id], Recipe::Interleave { .. });
    (!known.is_empty() && !stage.body(plan).into_iter().any(is_group)).then_some(())
}

/// What a reduction combines in one iteration.
fn terms_of(plan: &Plan, sum: &Accumulator) -> Vec<ValueId> {
    let combining: Op = sum.op.op();
    let mut pending = vec![sum.term];
    let mut terms: Vec<ValueId> = Vec::new();
    while let Some(value) = pending.pop() {
        match plan.op_of(value) {
            Some((op, _, operands)) if op == combining && pending.len() + terms.len() + 2 <= MAX_TERMS => {
                pending.extend(operands)
            }
            _ => terms.push(value),
        }
    }
    terms
}

/// The position in its record of some field that a term is computed from.
fn field_of(plan: &Plan, term: ValueId, depth: u32) -> Option<usize> {
    let mut value = term;
    for _ in 0..depth {
        if let Recipe::Interleave { results, .. } = plan.recipe_of(value)? {
            return results.iter().position(|&field| field == value);
        }
        value = plan.op_of(value)?.2.iter().copied().find(|&operand| !plan.is_uniform(operand))?;
    }
    None
}

/// Deals the elements of a round to the terms in the order of memory.
struct Dealer<'a> {
    plan: &'a mut Plan,
    stage: Stage,
    /// That of the reduction, in front of which new recipes go.
    step: RecipeId,
    known: &'a mut FxHashMap<Values, Values>,
}

impl Dealer<'_> {
    /// `fields` are one function of each field in turn. Gives that function of each vector of consecutive elements.
    fn dealt(&mut self, fields: Values, depth: u32) -> Option<Values> {
        if let Some(known) = self.known.get(&fields) {
            return Some(known.clone());
        }
        let plan = &*self.plan;
        let ty = plan.ty(fields[0]);
        if !fields.iter().all(|&field| plan.ty(field) == ty) {
            return None;
        }
        if ty.is_uniform() {
            return (fields.iter().all_equal() && self.stage.is_invariant(plan, fields[0])).then_some(fields);
        }
        let mut values = Values::new();
        match plan.recipe_of(fields[0])?.clone() {
            Recipe::Interleave { group, results, mask: None, .. } if results == fields => {
                let id = plan.definer(fields[0])?;
                let width = self.stage.width;
                for position in 0..group.factor {
                    let (address, memory) = as_consecutive(self.plan, id, &group, position * width.lanes(), width)?;
                    let pattern = Pattern::Consecutive;
                    let load =
                        |result| Recipe::WidenLoad { memory: memory.into(), pattern, address, mask: None, result };
                    values.push(self.plan.before(id).define(ty, load));
                }
            }
            _ => {
                let (op, flags, columns) = alike(plan, &fields)?;
                let columns = columns.into_iter().map(|column| self.dealt(column, depth.checked_sub(1)?));
                let columns: Vec<Values> = columns.collect::<Option<_>>()?;
                for position in 0..fields.len() {
                    let operands: Values = columns.iter().map(|column| column[position]).collect();
                    values.push(self.plan.before(self.step).define(ty, |it| Recipe::widened(op, flags, &operands, it)));
                }
            }
        }
        self.known.insert(fields, values.clone());
        Some(values)
    }
}
