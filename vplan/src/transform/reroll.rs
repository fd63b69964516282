//! Makes lanes again of the statements of a loop that was unrolled in the source, so that nothing is shuffled.
//!
//! ```text
//! %a, %b: <8 f32> = interleave-load fields 0+1 of 2 %p          %x: <8x2 f32> = widen-load %p
//! interleave-store fields 0+1 of 2 %q, (%a * %k), (%b * %k) =>  widen-store %q, (%x * %k)
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Flags, Op, Scalar};
use vplan_recipes::{Group, Memory, Pattern, Recipe, ValueId, ValueType, Values, Width};

use super::interleave::{Records, form_groups};
use super::remove_dead;
use crate::{Form, Plan, RecipeId, Stage};

/// How far up its operands a stored value is followed.
pub(super) const MAX_DEPTH: u32 = 16;

/// Rerolls a flat stage that has its width, if that leaves it no group.
pub fn reroll(plan: &mut Plan, stage: Stage) {
    let is_strided = |id: &RecipeId| matches!(&plan[*id], Recipe::WidenStore { pattern: Pattern::Scattered, mask: None, memory, .. } if memory.stride().is_some());
    if plan.recipes(stage.header).filter(is_strided).count() < 2 {
        return;
    }
    // A try that fails leaves a plan half changed, so the first is made on a clone.
    if try_reroll(&mut plan.duplicate()).is_some() {
        try_reroll(plan).expect("a plan rerolls if its clone does");
    }
}

fn try_reroll(plan: &mut Plan) -> Option<()> {
    let stage = Stage::of(plan)?;
    let mut known = FxHashMap::default();
    form_groups(plan, stage, Records::EndToEnd, &|_, group, _| !group.has_gaps() && !group.is_reverse);
    for id in stage.body(plan) {
        if let Recipe::Interleave { group, stored, mask: None, .. } = plan[id].clone()
            && !stored.is_empty()
        {
            let width = Width { uf: stage.width.uf * group.factor, ..stage.width };
            let mut roller = Roller { plan, stage, width, store: id, known: &mut known };
            let value = roller.merged(stored, MAX_DEPTH)?;
            let (address, memory) = as_consecutive(plan, id, &group, 0, width)?;
            let memory = memory.into();
            let pattern = Pattern::Consecutive;
            plan.replace(id, Recipe::WidenStore { memory, pattern, address, value, mask: None });
        }
    }
    remove_dead(plan);
    plan.set_form(Form::Fixed);
    let is_group = |id: RecipeId| matches!(plan[id], Recipe::Interleave { .. });
    (!known.is_empty() && !stage.body(plan).into_iter().any(is_group)).then_some(())
}

struct Roller<'a> {
    plan: &'a mut Plan,
    stage: Stage,
    /// That of the merged values, which have a lane for each field of each record.
    width: Width,
    store: RecipeId,
    known: &'a mut FxHashMap<Values, ValueId>,
}

impl Roller<'_> {
    /// One value for `fields`, which has one for each field.
    fn merged(&mut self, fields: Values, depth: u32) -> Option<ValueId> {
        if let Some(&known) = self.known.get(&fields) {
            return Some(known);
        }
        let plan = &*self.plan;
        let ty = ValueType::varying(self.plan.element(fields[0]), self.width);
        if !fields.iter().all(|&field| plan.element(field) == ty.element) {
            return None;
        }
        let value = match plan.recipe_of(fields[0]).cloned() {
            _ if fields.iter().all(|&field| plan.is_uniform(field) && self.stage.is_invariant(plan, field)) => {
                let lanes = fields.iter().copied().cycle().take(self.width.lanes() as usize).collect_vec();
                self.plan.at_end(self.stage.preheader).lanes(&lanes, self.width)
            }
            Some(Recipe::Interleave { group, results, mask: None, .. }) if results == fields => {
                let id = plan.definer(fields[0])?;
                let pattern = Pattern::Consecutive;
                let (address, memory) = as_consecutive(self.plan, id, &group, 0, self.width)?;
                let load = |result| Recipe::WidenLoad { memory: memory.into(), pattern, address, mask: None, result };
                self.plan.before(id).define(ty, load)
            }
            _ => {
                let (op, flags, operands) = alike(plan, &fields)?;
                let operands = operands.into_iter().map(|fields| self.merged(fields, depth.checked_sub(1)?));
                let operands: Values = operands.collect::<Option<_>>()?;
                self.plan.before(self.store).define(ty, |result| Recipe::widened(op, flags, &operands, result))
            }
        };
        self.known.insert(fields, value);
        Some(value)
    }
}

/// The one operation that gives all `fields`, with each of its operands for all of them.
pub(super) fn alike(plan: &Plan, fields: &[ValueId]) -> Option<(Op, Flags, Vec<Values>)> {
    let (op, mut shared, first) = plan.op_of(fields[0]).filter(|(op, ..)| !op.is_division())?;
    let source = |value: ValueId| match plan.op_of(value) {
        _ if plan.is_uniform(value) => (None, None),
        Some((op, ..)) => (Some(op), None),
        None => (None, plan.definer(value)),
    };
    let mut columns = vec![Values::new(); first.len()];
    for &field in fields {
        let (_, flags, operands) = plan.op_of(field).filter(|&(other, ..)| other == op)?;
        let mut operands = operands.to_vec();
        if op.is_commutative() && source(operands[0]) != source(first[0]) {
            operands.swap(0, 1);
        }
        columns.iter_mut().zip(operands).for_each(|(column, operand)| column.push(operand));
        shared &= flags;
    }
    Some((op, shared, columns))
}

/// The addresses of as many elements of a group's records as `width` has lanes, after the first `skipped` of a round. Also an access to
/// them that is apart from no other.
pub(super) fn as_consecutive(
    plan: &mut Plan,
    id: RecipeId,
    group: &Group,
    skipped: u32,
    width: Width,
) -> Option<(ValueId, Memory)> {
    let &Recipe::VectorPointer { flags, base, index, .. } = plan.recipe_of(plan[id].operands()[0])? else {
        return None;
    };
    let mut builder = plan.before(id);
    let [factor, stride] = [group.factor.into(), group.element().bytes() as i64].map(|it| builder.count(it));
    let mut index = builder.op(BinaryOp::Mul, &[index, factor]);
    if skipped > 0 {
        let skipped = builder.count(skipped.into());
        index = builder.op(BinaryOp::Add, &[index, skipped]);
    }
    let ty = ValueType::varying(Scalar::Ptr, width);
    let address = builder.define(ty, |result| Recipe::VectorPointer { flags, base, index, stride, result });
    Some((address, Memory::new(group.members[0].1.id, group.element(), group.access())))
}
