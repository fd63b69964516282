//! Gives the rounds of an inner loop one numbering for all lanes, and lets each lane run its own stretch of them.
//!
//! ```text
//!                                   loop { %round = phi (the first of any lane), %round + 1
//! loop { %sum = phi %start, %next          %sum = phi %start, %kept
//!        %next = ...            =>         if %round is in this lane's stretch { once { %next = ... } }
//!        branch-on-cond %done }            %kept = phi %sum, %next
//!                                          branch-on-cond %round is the last of any lane }
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use super::mask_inner_loops::{is_outside, live_outs};
use crate::{BlockId, Builder, LoopShape, Place, Plan, RegionKind, Stage, Symbol};

/// The rounds of an inner loop that each outer iteration runs: from the first of two ends up to and including the second.
#[derive(Clone, Copy)]
pub struct Stretch<T> {
    /// The two ends in iteration 0.
    pub ends: [T; 2],
    /// What each iteration adds to them: -1, 0 or 1.
    pub slopes: [i64; 2],
}

impl Stretch<ValueId> {
    /// Whether one of the two ends lies furthest out in the last of some iterations, and not in the first.
    fn reaches_out_last(self, end: usize) -> bool {
        (end == 1) == (self.slopes[end] > 0)
    }

    /// The iteration whose stretch has a moving end in this round. If that end [reaches out last](Self::reaches_out_last),
    /// the iterations from that one on are within it, and otherwise those up to that one.
    fn edge(self, builder: &mut Builder<'_>, end: usize, round: ValueId) -> ValueId {
        builder.op(BinaryOp::Sub, &if self.slopes[end] > 0 { [round, self.ends[end]] } else { [self.ends[end], round] })
    }

    /// The first round of any of the iterations from one up to and including another, and the last round.
    fn extremes(self, builder: &mut Builder<'_>, iterations: [ValueId; 2]) -> [ValueId; 2] {
        [0, 1].map(|end| {
            let operands = [self.ends[end], iterations[usize::from(self.reaches_out_last(end))]];
            match self.slopes[end] {
                0 => self.ends[end],
                slope => builder.op(if slope > 0 { BinaryOp::Add } else { BinaryOp::Sub }, &operands),
            }
        })
    }
}

/// Staggers a loop directly in a scalar stage. Each stretch must have as many rounds as its iteration ran before.
///
/// A uniform phi has to be a step times the number of the round, and stays that.
pub fn stagger(plan: &mut Plan, stage: Stage, inner: BlockId, stretch: Stretch<ValueId>) {
    let Some((old, shape)) = plan.region(inner).zip(plan.loop_shape(inner)) else { return };
    let before = plan.predecessors(inner)[0];
    let results = live_outs(plan, inner);
    let kind = RegionKind::Loop(LoopShape {
        stagger: stretch.slopes.iter().filter(|&&slope| slope != 0).count() as u8,
        ..shape
    });
    let (region, gate) = plan.add_region("staggered", "gate", kind, plan.parent(inner));
    let [enter, join] = ["in-stretch", "round-end"].map(|name| plan.add_block(name, Some(region)));
    plan.wrap(inner, region);
    for (from, to) in [(gate, enter), (gate, join), (enter, inner), (inner, join)] {
        plan.connect(from, to);
    }
    plan.set_exiting(region, join);
    plan.set_max_rounds(inner, Some(1));
    let always = plan.constant(Scalar::BOOL, 1);
    plan.terminator(old.exiting).into_iter().for_each(|end| plan.edit(end, |end| end.map_operands(&mut |_| always)));

    let lanes = Stage::iteration(plan, Symbol::Step);
    let mut builder = plan.at_end(before);
    let one = builder.count(1);
    let others = builder.op(BinaryOp::Sub, &[lanes, one]);
    let last_lane = builder.op(BinaryOp::Add, &[stage.index, others]);
    let [first, last] = stretch.extremes(&mut builder, [stage.index, last_lane]);
    let round = plan.fresh(ValueType::uniform(Scalar::I64));
    let mut builder = plan.at_end(join);
    let next = builder.op(BinaryOp::Add, &[round, one]);
    let is_last = builder.op(IntPredicate::Sge, &[round, last]);
    builder.branch(Opcode::BranchOnCond, &[is_last]);
    plan.add_header_phi(gate, first, next, round);
    let is_on = in_stretch(plan, stage, gate, round, stretch);
    plan.at_end(gate).branch(Opcode::BranchOnCond, &[is_on]);

    // What each value is after a round, in the lanes that have run it and in the others.
    let mut kept: FxHashMap<ValueId, ValueId> = FxHashMap::default();
    let hold = |plan: &mut Plan, start: ValueId, next: ValueId, phi: ValueId| {
        let ty = plan.ty(phi);
        let incoming = [phi, next][..].into();
        let place = plan.start_of(join);
        let held = plan.at(place).define(ty, |result| Recipe::WidenPhi { incoming, result });
        plan.add_header_phi(gate, start, held, phi);
        held
    };
    for id in plan.phis(old.entry).collect_vec() {
        let (phi, &[start, next]) = (plan[id].results()[0], plan[id].operands().as_slice()) else { continue };
        if let Some(step) = plan.definer(next).filter(|_| plan.is_uniform(phi)) {
            let amount = plan[step].operands()[1];
            let start = plan.at_end(before).op(BinaryOp::Mul, &[amount, first]);
            plan.move_to(step, Place::End(join));
            plan.add_header_phi(gate, start, next, phi);
        } else {
            kept.insert(next, hold(plan, start, next, phi));
        }
        plan.remove(id);
    }
    for value in results {
        let held = kept.get(&value).copied().unwrap_or_else(|| {
            let element = plan.element(value);
            let nothing = plan.poison(element);
            let phi = plan.fresh(ValueType::varying(element, stage.width));
            hold(plan, nothing, value, phi)
        });
        plan.replace_uses_if(value, held, |plan, user| is_outside(plan, user, region));
    }
}

fn in_stretch(plan: &mut Plan, stage: Stage, gate: BlockId, round: ValueId, stretch: Stretch<ValueId>) -> ValueId {
    let widths = plan.parent(gate).into_iter().flat_map(|region| plan.recipes_in(Some(region)));
    let bits = widths.filter_map(|id| Some(plan[id].memory()?.element.bits())).min().unwrap_or(32);
    let opcode = Opcode::ActiveLaneMask(bits.clamp(8, 64).next_power_of_two() as u8);
    let ty = ValueType::varying(Scalar::BOOL, stage.width);
    let always = plan.constant(Scalar::BOOL, 1);
    let mut builder = plan.at_end(gate);
    (0..2).filter(|&end| stretch.slopes[end] != 0).fold(always, |others, end| {
        let edge = stretch.edge(&mut builder, end, round);
        let are_before = !stretch.reaches_out_last(end);
        let own = builder.count(are_before.into());
        let zero = builder.count(0);
        let limit = builder.op(BinaryOp::Add, &[edge, own]);
        let limit = builder.op(Intrinsic::SMax, &[limit, zero]);
        let before = builder.instruction(opcode, Flags::empty(), &[stage.index, limit], ty);
        let is_on = if are_before { before } else { builder.not(before) };
        builder.restrict(Some(others), is_on)
    })
}
