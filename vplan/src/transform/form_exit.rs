//! Turns the early exit of a stage into a side exit of its loop.
//!
//! ```text
//! loop:   exit-if %hit                   loop: branch-on-cond (any-lane %hit) -> hit, rest
//!         %next = widen add %sum, %x  => hit:  -> join
//! middle: hand-on (reduce %next)         join: hand-on (reduce (phi %next, %sum)), (phi $end, %index)
//! ```
//!
//! The stage hands on the state from before the round, for a narrower stage or the scalar loop to go through it again. If
//! there is nothing to store and each lane has its own state, it goes straight to the iteration that leaves instead.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Values};

use crate::{BlockId, Place, Plan, RecipeId, Stage, Symbol};

/// A part of the state that is what a value of the loop was in the last iteration.
struct Tracked {
    part: usize,
    value: ValueId,
    /// What it was in the round before.
    previous: ValueId,
}

/// Forms the exit of a stage whose recipes have their final form. `overlaps` says that it may start before
/// [`Symbol::Fresh`].
pub fn form_exit(plan: &mut Plan, stage: Stage, overlaps: bool) {
    let body = stage.body(plan);
    let Some(position) = body.iter().position(|&id| plan[id].exit_mask().is_some()) else { return };
    let exit = body[position];
    let leave = plan.terminator(stage.middle).expect("a stage hands its state on");
    let mask = plan[exit].operands()[0];
    let state = plan[leave].operands();
    let tracked = (0..state.len()).filter_map(|part| track(plan, stage, part, state[part])).collect_vec();

    let head = plan.block_of(exit);
    let hit = plan.add_block("hit", None);
    let rest = plan.split_block(exit, "no-exit");
    plan.move_to(exit, Place::End(head));
    let any = plan.before(exit).across_lanes(Opcode::AnyLane, &[mask]);
    plan.replace(
        exit,
        Recipe::Instruction {
            opcode: Opcode::BranchOnCond,
            flags: Flags::empty(),
            operands: [any][..].into(),
            result: None,
        },
    );
    plan.connect(head, hit);
    plan.connect(head, rest);

    let is_ready = |value: ValueId| {
        stage.is_invariant(plan, value)
            || (!plan.is_uniform(value) && plan.definer(value).is_some_and(|id| body[..position].contains(&id)))
    };
    let has_stores = body.iter().any(|&id| plan[id].writes());
    if !has_stores && tracked.len() == state.len() && tracked.iter().all(|part| is_ready(part.value)) {
        take_lane(plan, stage, hit, mask, &tracked);
    } else {
        repeat_round(plan, stage, hit, leave, &tracked, overlaps);
    }
}

/// Gives a part of the state a phi of its own, unless the middle block computes it from the loop's phis.
fn track(plan: &mut Plan, stage: Stage, part: usize, handed: ValueId) -> Option<Tracked> {
    let in_middle = |value: ValueId| plan.definer(value).is_some_and(|id| plan.block_of(id) == stage.middle);
    let value = match plan.recipe_of(handed).and_then(Recipe::as_instruction) {
        _ if !in_middle(handed) => handed,
        Some((Opcode::ExtractLast | Opcode::ExtractLastActive, operands)) if !in_middle(operands[0]) => operands[0],
        _ => return None,
    };
    let start = plan.symbol(Symbol::Resume(part as u32), plan.element(value));
    let previous = plan.fresh(plan.ty(value));
    if plan.is_uniform(value) {
        plan.add_header_phi(stage.header, start, value, previous);
    } else {
        let phi = Recipe::FirstOrderRecurrencePhi { start, next: value, result: previous };
        plan.insert(plan.after_phis(stage.header), phi, None);
    }
    Some(Tracked { part, value, previous })
}

fn take_lane(plan: &mut Plan, stage: Stage, hit: BlockId, mask: ValueId, tracked: &[Tracked]) {
    let mut builder = plan.at_end(hit);
    let mask = builder.spread(mask, stage.width);
    let lane = builder.locate(Opcode::FirstLane, mask);
    let mut values = Values::new();
    for &Tracked { value, previous, .. } in tracked {
        let ty = ValueType::varying(builder.plan.element(value), stage.width);
        let delayed = builder.instruction(Opcode::Splice, Flags::empty(), &[previous, value], ty);
        values.push(builder.across_lanes(Opcode::ExtractLane, &[delayed, lane]));
    }
    values.push(builder.op(BinaryOp::Add, &[stage.index, lane]));
    builder.push(Recipe::Leave { to: None, phis: Vec::new(), values });
}

fn repeat_round(plan: &mut Plan, stage: Stage, hit: BlockId, leave: RecipeId, tracked: &[Tracked], overlaps: bool) {
    let join = plan.add_block("join", None);
    let mut values = plan[leave].operands();
    plan.connect(stage.middle, join);
    plan.connect(hit, join);
    let joined = |plan: &mut Plan, incoming: [ValueId; 2]| {
        let ty = plan.ty(incoming[1]);
        let incoming = incoming[..].into();
        plan.at(plan.after_phis(join)).define(ty, |result| Recipe::WidenPhi { incoming, result })
    };
    let extracts = tracked.iter().filter_map(|it| plan.definer(values[it.part])).collect_vec();
    let phis = plan.phis(stage.header).filter_map(|id| Some((plan[id].next()?, plan[id].results()[0])));
    let phis: FxHashMap<ValueId, ValueId> = phis.collect_vec().into_iter().rev().collect();
    let mut known: FxHashMap<ValueId, ValueId> = FxHashMap::default();
    // All else in the middle block can read the values of the round before just as well.
    for id in plan.recipes(stage.middle).filter(|id| *id != leave && !extracts.contains(id)).collect_vec() {
        plan.move_to(id, Place::End(join));
        let in_loop = |&value: &ValueId| plan.definer(value).is_some_and(|id| stage.contains(plan, id));
        for next in plan[id].operands().into_iter().filter(in_loop).collect_vec() {
            let either = *known.entry(next).or_insert_with(|| {
                let previous = phis.get(&next).copied().unwrap_or_else(|| {
                    let none = plan.poison(plan.element(next));
                    let previous = plan.fresh(plan.ty(next));
                    plan.add_header_phi(stage.header, none, next, previous);
                    previous
                });
                joined(plan, [next, previous])
            });
            plan.replace_uses_if(next, either, |_, user| user == id);
        }
    }
    // The first round has none before it, and a phi's start is gone if a round makes it irrelevant.
    let first = plan.symbol(Symbol::First, Scalar::I64);
    let no = plan.constant(Scalar::BOOL, 0);
    let is_first = plan.at_end(hit).op(IntPredicate::Eq, &[stage.index, first]);
    let is_first = joined(plan, [no, is_first]);
    for part in (0..values.len()).filter(|&part| tracked.iter().all(|it| it.part != part)) {
        let start = plan.symbol(Symbol::Resume(part as u32), plan.element(values[part]));
        values[part] = plan.at_end(join).op(Op::Select, &[is_first, start, values[part]]);
    }
    for &Tracked { part, previous, .. } in tracked {
        let before = plan.at_end(hit).across_lanes(Opcode::ExtractLast, &[previous]);
        values[part] = joined(plan, [values[part], before]);
    }
    let [end, fresh] = [Symbol::End, Symbol::Fresh].map(|symbol| plan.symbol(symbol, Scalar::I64));
    let index = if overlaps { plan.at_end(hit).op(Intrinsic::UMax, &[stage.index, fresh]) } else { stage.index };
    values.push(joined(plan, [end, index]));
    plan.remove(leave);
    plan.at_end(join).push(Recipe::Leave { to: None, phis: Vec::new(), values });
}
