//! An integer or a pointer that advances by a constant under a condition. A round counts its lanes, and an access that
//! walks through an array with it compresses or expands them.

use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Op, Scalar, sign_extend};
use vplan_recipes::{Address, Opcode, Pattern, Recipe, ValueId, ValueType, Values};

use super::cycle::{Choice, Cycle};
use super::truth::{Table, Truth, choose};
use crate::{Builder, Plan, RecipeId};

/// How many operations may lie between the counter and an address.
const MAX_DEPTH: u32 = 4;

/// The one step that adds something.
struct Advance {
    /// For a pointer, in bytes.
    amount: i64,
    /// The flag that it adds, if it does not add a constant.
    flag: Option<ValueId>,
}

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some((Advance { amount, flag }, guards)) = advance(plan, cycle).zip(cycle.guards(plan)) else { return false };
    let mut truth = Truth::default();
    let Some(table) = table_of(plan, cycle, flag, &guards, &mut truth) else { return false };
    let element = plan.element(cycle.phi);
    let width = cycle.stage.width;
    let state = plan.fresh(plan.ty(cycle.start));
    let step = plan.int(if element.is_int() { element } else { Scalar::I64 }, amount);
    let moved = |builder: &mut Builder<'_>, by: ValueId| match element {
        Scalar::Ptr => builder.gep(state, by, 1),
        _ => builder.op(BinaryOp::Add, &[state, by]),
    };

    let mut builder = cycle.at_end(plan);
    let advances = truth.build(&mut builder, table);
    let advances = builder.active(advances, width);
    let count = builder.locate(Opcode::CountLanes, advances);
    let count = builder.resize(count, builder.plan.element(step), false);
    let distance = builder.op(BinaryOp::Mul, &[count, step]);
    let ranks = builder.rank(advances, step);
    let next = moved(&mut builder, distance);
    let lanes = moved(&mut builder, ranks);
    let lanes = builder.spread(lanes, width);
    for id in cycle.stage.body(plan) {
        let is_own = match plan[id].mask() {
            Some(mask) => truth.of(plan, mask) == Some(table),
            None => plan[id].writes(),
        };
        is_own.then(|| pack(plan, cycle, id, state, advances));
    }
    cycle.finish(plan, |_| next);
    plan.replace_uses(cycle.phi, lanes);
    plan.add_header_phi(cycle.stage.header, cycle.start, next, state);
    plan.remove(cycle.id);
    true
}

fn advance(plan: &Plan, cycle: &Cycle) -> Option<Advance> {
    let (by, scale) = match (&plan[*cycle.steps.first()?], plan[cycle.steps[0]].as_op()) {
        (&Recipe::WidenGep { base, index, scale, .. }, _) if base == cycle.phi => (index, scale as i64),
        (_, Some((Op::Binary(BinaryOp::Add), _, &[phi, by] | &[by, phi]))) if phi == cycle.phi => (by, 1),
        _ => return None,
    };
    let (amount, flag) = match (plan.constant_bits(by), plan.op_of(by)) {
        (Some(bits), _) => (sign_extend(bits, plan.element(by).bits()), None),
        (_, Some((Op::Cast(CastOp::ZExt), _, &[flag]))) if plan.element(flag) == Scalar::BOOL => (1, Some(flag)),
        _ => return None,
    };
    let is_conditional = flag.is_some() || cycle.steps.len() > 1;
    is_conditional.then_some(Advance { amount: amount.wrapping_mul(scale), flag })
}

/// When the counter advances.
fn table_of(plan: &Plan, cycle: &Cycle, flag: Option<ValueId>, guards: &[Choice], truth: &mut Truth) -> Option<Table> {
    let stepped = flag.map_or(Some(Table::MAX), |flag| truth.of(plan, flag))?;
    let mut tables = vec![(cycle.phi, 0), (plan[cycle.steps[0]].results()[0], stepped)];
    for (&id, guard) in cycle.steps[1..].iter().zip(guards) {
        let of = |option: ValueId| tables.iter().find(|&&(value, _)| value == option).map(|&(_, table)| table);
        let mut choices = guard.values.iter().zip(&guard.masks);
        let table = choices
            .try_fold(of(guard.default)?, |other, (&it, &mask)| Some(choose(truth.of(plan, mask)?, of(it)?, other)))?;
        tables.push((plan[id].results()[0], table));
    }
    tables.last().map(|&(_, table)| table)
}

/// Packs an access that runs when the counter advances, or a store that always runs, if each advance takes it to the next
/// element.
fn pack(plan: &mut Plan, cycle: &Cycle, id: RecipeId, state: ValueId, advances: ValueId) -> Option<()> {
    let (Recipe::WidenLoad { memory, address, mask, .. } | Recipe::WidenStore { memory, address, mask, .. }) =
        plan[id].clone()
    else {
        return None;
    };
    let bytes = memory.element.bytes() as i64;
    if !matches!(&memory.address, Address::Cursor(cursor) if cursor.step.as_signed() == Some(bytes)) {
        return None;
    }
    let mut builder = cycle.at_end(plan);
    let width = cycle.stage.width;
    let base = at_start(&mut builder, cycle, address, state, MAX_DEPTH)?;
    let [index, stride] = [0, bytes].map(|number| builder.count(number));
    let flags = Flags::empty();
    let ty = ValueType::varying(Scalar::Ptr, width);
    let first = builder.define(ty, |result| Recipe::VectorPointer { flags, base, index, stride, result });
    let packed = match mask {
        Some(mask) => builder.spread(mask, width),
        // Of the lanes that stay in place, each is overwritten by the next. Only the last one's store is left.
        None => {
            let all = builder.plan.constant(Scalar::BOOL, 1);
            let all = builder.active(all, width);
            let last = builder.locate(Opcode::LastLane, all);
            let operands = [builder.numbers(index, Scalar::I32, width), builder.resize(last, Scalar::I32, true)];
            let is_last = builder.op(IntPredicate::Eq, &operands);
            builder.op(BinaryOp::Or, &[advances, is_last])
        }
    };
    plan.edit(id, |recipe| {
        if let Recipe::WidenLoad { pattern, address, mask, .. } | Recipe::WidenStore { pattern, address, mask, .. } =
            recipe
        {
            (*pattern, *address, *mask) = (Pattern::Packed, first, Some(packed));
        }
    });
    Some(())
}

/// What a value that depends on the counter alone is when the round starts. No lane need use it then, so it has no flags.
fn at_start(builder: &mut Builder<'_>, cycle: &Cycle, value: ValueId, state: ValueId, depth: u32) -> Option<ValueId> {
    if value == cycle.phi || builder.plan.is_uniform(value) {
        return Some(if value == cycle.phi { state } else { value });
    }
    let recipe = builder.plan.recipe_of(value)?.clone();
    let depth = depth.checked_sub(1)?;
    let operands = recipe.operands().into_iter().map(|operand| at_start(builder, cycle, operand, state, depth));
    let operands: Values = operands.collect::<Option<_>>()?;
    match (&recipe, recipe.as_op()) {
        (&Recipe::WidenGep { scale, .. }, _) => Some(builder.gep(operands[0], operands[1], scale)),
        (_, op) => op.map(|(op, ..)| builder.typed_op(op, Flags::empty(), &operands, builder.plan.element(value))),
    }
}
