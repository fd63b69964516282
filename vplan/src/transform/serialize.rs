//! Splits a true recurrence off from the rest of its loop. It runs lane by lane, and the rest as vectors.
//!
//! ```text
//! %y: <f32> = phi $resume0, %z         %s: f32 = phi $resume0, %last
//! %h = widen fmul %y, 0.5         =>   %z = serial {t0 = fmul s0, x0; t1 = fadd t0, x1; next t1; gives t1} %s, 0.5, %x
//! %z = widen fadd %h, %x               %last = extract-last %z
//! ```

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{BinaryOp, Flags, Op, Scalar};
use vplan_recipes::{Opcode, Operation, Pattern, Program, Recipe, Slot, Statement, ValueId, ValueType, Values};

use super::reorder::Edge;
use crate::{Plan, RecipeId, Stage};

/// A longer recurrence leaves too little to gain, and each lane repeats its code.
const MAX_MEMBERS: usize = 48;

/// Replaces `members`, which are in the order of a flat stage's body, by one recipe, and lets `edges` name that. The
/// stage then has to be [reordered](super::reorder::reorder). Changes nothing if a member has no scalar form.
pub fn serialize(plan: &mut Plan, stage: Stage, members: &[RecipeId], edges: &mut Vec<Edge>) -> Option<RecipeId> {
    let (phis, steps): (Vec<RecipeId>, Vec<RecipeId>) = members.iter().partition(|&&id| plan[id].is_phi());
    let is_plain = |&id: &RecipeId| matches!(plan[id], Recipe::WidenPhi { .. }) && plan.width_of(id).is_some();
    if !(members.len() <= MAX_MEMBERS && phis.iter().all(is_plain)) {
        return None;
    }
    let slots = phis.iter().enumerate().map(|(part, &id)| (plan[id].results()[0], Slot::State(part))).collect();
    let mut writer = Writer { plan, program: Program::default(), slots, inputs: Values::new() };
    steps.iter().try_for_each(|&id| writer.add(id))?;
    let nexts: Vec<ValueId> = phis.iter().map(|&id| writer.plan[id].next()).collect::<Option<_>>()?;
    let Writer { mut program, slots, mut inputs, .. } = writer;
    program.next = nexts.iter().map(|next| slots.get(next).copied()).collect::<Option<_>>()?;

    let inside: FxHashSet<RecipeId> = members.iter().copied().collect();
    let is_needed = |value: &ValueId| nexts.contains(value) || plan.users(*value).iter().any(|it| !inside.contains(it));
    let results: Values = members.iter().flat_map(|&id| plan[id].results()).copied().filter(is_needed).collect();
    program.outputs = results.iter().map(|result| slots[result]).collect();
    let last = members[members.len() - 1];
    let starts: Values = nexts.iter().map(|&next| plan.fresh(ValueType::uniform(plan.element(next)))).collect();
    let place = plan.after(last);
    let location = members.iter().rev().find_map(|&id| plan.location(id));
    let mut builder = plan.at(place).located(location);
    if results.is_empty() {
        // The lanes are counted by what varies.
        let anything = builder.plan.constant(Scalar::BOOL, 0);
        inputs.push(builder.spread(anything, stage.width));
    }
    let serial =
        builder.push(Recipe::Serial { program: program.into(), starts: starts.clone(), inputs, mask: None, results });
    for ((&id, next), state) in phis.iter().zip(nexts).zip(starts) {
        let start = builder.plan[id].operands()[0];
        let last = builder.across_lanes(Opcode::ExtractLast, &[next]);
        builder.plan.add_header_phi(stage.header, start, last, state);
    }
    members.iter().rev().for_each(|&id| plan.remove(id));
    let renamed = |id: RecipeId| if inside.contains(&id) { serial } else { id };
    *edges = edges.iter().map(|&(from, to)| (renamed(from), renamed(to))).filter(|(from, to)| from != to).collect();
    Some(serial)
}

struct Writer<'p> {
    plan: &'p mut Plan,
    program: Program,
    slots: FxHashMap<ValueId, Slot>,
    inputs: Values,
}

impl Writer<'_> {
    fn slot(&mut self, value: ValueId) -> Slot {
        *self.slots.entry(value).or_insert_with(|| {
            self.inputs.push(value);
            Slot::Input(self.inputs.len() - 1)
        })
    }

    fn truth(&mut self, bit: u64) -> Slot {
        let constant = self.plan.constant(Scalar::BOOL, bit);
        self.slot(constant)
    }

    fn push(&mut self, statement: Statement) -> Slot {
        self.program.statements.push(statement);
        Slot::Result(self.program.statements.len() - 1)
    }

    fn add(&mut self, id: RecipeId) -> Option<()> {
        let recipe = self.plan[id].clone();
        let result = recipe.results().first().copied();
        let element = result.map_or(Scalar::Void, |result| self.plan.element(result));
        let mut operands = recipe.operands().into_iter().map(|operand| self.slot(operand)).collect_vec();
        let mask = recipe.mask().and_then(|_| operands.pop());
        let plain = |op: Op| (Operation::Op(op), Flags::empty());
        let (operation, flags) = match (&recipe, recipe.as_op()) {
            (Recipe::Replicate { operation, flags, .. }, _) => (operation.clone(), *flags),
            (_, Some((op, flags, _))) => (Operation::Op(op), flags),
            _ if let Some((op, _)) = recipe.as_host_op() => (Operation::Host(op.clone()), Flags::empty()),
            (Recipe::WidenGep { scale, flags, .. }, _) => (Operation::Gep(*scale), *flags),
            (Recipe::WidenLoad { memory, pattern, .. }, _) if *pattern != Pattern::Packed => {
                (Operation::Load(memory.clone()), Flags::empty())
            }
            (Recipe::Instruction { opcode: Opcode::Not, .. }, _) => {
                operands.push(self.truth(1));
                plain(BinaryOp::Xor.into())
            }
            (Recipe::Instruction { opcode: Opcode::LogicalAnd, .. }, _) => {
                operands.push(self.truth(0));
                plain(Op::Select)
            }
            (Recipe::Blend { values, .. }, _) => {
                let (values, masks) = operands[1..].split_at(values.len());
                let chosen = values.iter().zip(masks).fold(operands[0], |other, (&value, &mask)| {
                    self.push(Statement::new(Operation::Op(Op::Select), Flags::empty(), &[mask, value, other], element))
                });
                self.slots.insert(result?, chosen);
                return Some(());
            }
            _ => return None,
        };
        let mut statement = Statement::new(operation, flags, &operands, element);
        statement.mask = mask;
        let slot = self.push(statement);
        self.slots.extend(result.map(|result| (result, slot)));
        Some(())
    }
}
