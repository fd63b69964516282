//! Joins the stages of a sequence into the one plan that is lowered.
//!
//! ```text
//! preheader -> checks -> main loop -> epilogue ... -> rest -> the exit block
//!     |          |     `-------------^ `--------^      |
//!     `----------`-------------------------------------`----> the scalar loop
//! ```
//!
//! Whatever runs iterations takes a state, with the number of the next iteration, and hands one on.
//!
//! A chain that runs spans is a stage itself. It starts at `$first`, and hands on a value for each phi of the
//! scalar loop, the number of the next iteration, and that of the one at which to enter it again.

use itertools::Itertools;
use vplan::transform::{remove_dead, share, simplify};
use vplan::{BlockId, Builder, Chance, Plan, RecipeId, Symbol};
use vplan_ir::analysis::{Atom, Condition, Expr};
use vplan_ir::{BinaryOp, Block, IntPredicate, Intrinsic, Op, Scalar, Value};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Values};

use super::probing::Prober;
use super::traffic::Traffic;
use crate::loops::import::{Boundary, Supply, derive, expand};
use crate::loops::scalar::{Assumptions, ScalarLoop};
use crate::loops::stages::{Trace, Version};
use crate::loops::tuning::TUNING;
use crate::sequence::{Sequence, Slot, StageKind};

/// An empty block that a run has come to, with its state.
#[derive(Clone)]
struct Arrival {
    block: BlockId,
    index: ValueId,
    /// The iteration before which stages have to stop.
    end: ValueId,
    state: Vec<ValueId>,
}

struct Joiner<'s, 'a> {
    scalar: &'s ScalarLoop<'a>,
    assumptions: &'s Assumptions,
    plan: Plan,
    prober: Prober<'s, 'a>,
    /// If the loop has a profile.
    traffic: Option<&'s Traffic>,
    /// For a chain that runs spans, the iteration at which to enter it again.
    due: Option<ValueId>,
    /// Runs that have iterations left for the scalar loop.
    unfinished: Vec<Arrival>,
    finished: Vec<Arrival>,
}

/// The chain that runs `stages` in the slots of `sequence`.
pub fn join(version: &Version<'_>, sequence: &Sequence, stages: &[Plan], trace: &mut Trace<'_, '_>) -> Plan {
    let Version { scalar, boundary, assumptions, .. } = version;
    let mut plan = Plan::new("chain");
    plan.vfs = vec![sequence.main().vf];
    plan.ufs = vec![sequence.main().uf];
    let prober = Prober { probes: trace.probes.as_deref_mut(), version };
    let traffic = scalar.analyses.profile(scalar.id).map(|profile| Traffic::new(sequence, profile.trips));
    let traffic = traffic.as_ref();
    let mut joiner =
        Joiner { scalar, assumptions, plan, prober, traffic, due: None, unfinished: Vec::new(), finished: Vec::new() };

    let mut here = joiner.enter(boundary, sequence.main().vf);
    if sequence.threshold > 0 {
        let all = joiner.at(here.block).op(BinaryOp::Sub, &[here.end, here.index]);
        let has_enough = joiner.has_at_least(here.block, all, &Expr::int(64, sequence.threshold as i64));
        here = joiner.unless(here, has_enough, "enough", traffic.map(Traffic::has_enough));
        let failed = joiner.last_failure();
        joiner.prober.too_few(&mut joiner.plan, failed, sequence.threshold);
    }
    let mut tests = assumptions.tests(&sequence.checked_lanes());
    let within =
        |most: u32| Condition::new(Expr::atom(64, Atom::VScale), IntPredicate::Ule, Expr::int(64, most.into()));
    tests.extend(sequence.vscale_limit.map(within));
    if let Some(is_safe) = expand::all_hold(scalar, &mut joiner.plan, here.block, &tests) {
        here = joiner.unless(here, is_safe, "safe", traffic.map(|_| Chance::new(1.0 - TUNING.overlap_fails)));
        let failed = joiner.last_failure();
        joiner.prober.failed_checks(&mut joiner.plan, failed, &sequence.checked_lanes());
    }

    let mut going = Some(here);
    for (position, (slot, stage)) in sequence.slots.iter().zip_eq(stages).enumerate() {
        let weighed = traffic.map(|traffic| traffic.weighed(position, stage));
        let stage = weighed.as_ref().unwrap_or(stage);
        let is_needed = traffic.map(|traffic| traffic.is_needed(position));
        let lanes = &slot.lanes();
        let mut tests = if slot.is_checked { assumptions.window_tests(lanes) } else { Vec::new() };
        if slot.kind == StageKind::Overlap {
            tests.extend(version.to_repeat().expect("only iterations that may run twice do").tests(lanes));
        }
        going = going.and_then(|here| joiner.run(here, slot, stage, &tests, is_needed));
    }
    joiner.close(going, sequence, boundary);

    let mut plan = joiner.plan;
    trace.record("join-stages", &plan);
    let clean_ups: [(&str, CleanUp); 3] = [("share", share), ("simplify", simplify), ("remove-dead", remove_dead)];
    for (name, clean_up) in clean_ups {
        clean_up(&mut plan);
        trace.record(name, &plan);
    }
    plan
}

type CleanUp = fn(&mut Plan);

/// Copies a stage or a chain into `plan`. Gives the block that it starts at, and its recipes that leave.
pub fn inline(plan: &mut Plan, part: &Plan, arguments: &dyn Fn(Symbol) -> Option<ValueId>) -> (BlockId, Vec<RecipeId>) {
    let copied = plan.inline(part, arguments);
    let copy = |block: BlockId| copied.block(block).expect("all of a plan is copied");
    let start = copy(part.preheader());
    let ends = part.shallow_order(None).into_iter().filter_map(|block| plan.terminator(copy(block)));
    (start, ends.filter(|&id| matches!(plan[id], Recipe::Leave { .. })).collect())
}

impl Joiner<'_, '_> {
    fn at(&mut self, block: BlockId) -> Builder<'_> {
        self.plan.at_end(block).located(self.scalar.hints.location)
    }

    fn has_at_least(&mut self, block: BlockId, count: ValueId, least: &Expr) -> ValueId {
        let least = expand::expr(self.scalar, &mut self.plan, least);
        self.at(block).op(IntPredicate::Uge, &[count, least])
    }

    /// Where every run starts: before the loop or, with spans, on its way back.
    fn enter(&mut self, boundary: &Boundary, vf: u32) -> Arrival {
        let block = self.plan.preheader();
        let has_spans = self.assumptions.has_spans();
        let mut end = expand::expr(self.scalar, &mut self.plan, &self.scalar.end(self.assumptions));
        if has_spans {
            // The scalar loop branches on it, even if a check has found it meaningless.
            end = self.plan.at_end(block).op(Op::Freeze, &[end]);
        }
        let is_on_way_back = has_spans && !self.scalar.is_fast_path();
        let starts = boundary.state.iter().map(|part| match part.start {
            Some(start) => expand::live_in(self.scalar, &mut self.plan, if is_on_way_back { part.next } else { start }),
            None => self.plan.poison(part.element),
        });
        let state = starts.collect();
        if !has_spans {
            return Arrival { block, index: self.plan.int(Scalar::I64, 0), end, state };
        }
        let index = self.plan.symbol(Symbol::First, Scalar::I64);
        self.start_span(Arrival { block, index, end, state }, vf)
    }

    /// Sets the time of the next span. If vectors of `vf` lanes must be aligned or in phase and are not, the scalar loop goes on
    /// until they are. Each stage then moves on by whole vectors, and none is wider than the one before it.
    fn start_span(&mut self, here: Arrival, vf: u32) -> Arrival {
        let one = self.plan.int(Scalar::I64, 1);
        let after_span = self.at(here.block).op(BinaryOp::Add, &[here.end, one]);
        let Some(aligned) = self.assumptions.span().and_then(|span| span.next_start(&self.scalar.first(), vf)) else {
            self.due = Some(after_span);
            return here;
        };
        let aligned = expand::expr(self.scalar, &mut self.plan, &aligned);
        let is_aligned = self.at(here.block).op(IntPredicate::Eq, &[aligned, here.index]);
        self.due = Some(self.at(here.block).op(Op::Select, &[is_aligned, after_span, aligned]));
        self.unless(here, is_aligned, "aligned", None)
    }

    /// The runs for which `condition` holds, and the others.
    fn fork(&mut self, here: Arrival, condition: ValueId, name: &str, chance: Option<Chance>) -> [Arrival; 2] {
        self.at(here.block).branch(Opcode::BranchOnCond, &[condition]);
        self.plan.set_chance(self.plan.terminator(here.block).expect("the block has just been ended"), chance);
        [name.to_owned(), format!("not-{name}")].map(|name| {
            let block = self.plan.add_block(&name, None);
            self.plan.connect(here.block, block);
            Arrival { block, ..here.clone() }
        })
    }

    /// Sends runs to the scalar loop unless `condition` holds.
    fn unless(&mut self, here: Arrival, condition: ValueId, name: &str, chance: Option<Chance>) -> Arrival {
        let [passed, failed] = self.fork(here, condition, name, chance);
        self.unfinished.push(failed);
        passed
    }

    /// The block to which the latest [`unless`](Self::unless) sends the runs that fail.
    fn last_failure(&self) -> BlockId {
        self.unfinished[self.unfinished.len() - 1].block
    }

    fn join(&mut self, arrivals: Vec<Arrival>, name: &str) -> Option<Arrival> {
        let parts = arrivals.first()?.state.len();
        let block = self.plan.add_block(name, None);
        arrivals.iter().for_each(|arrival| self.plan.connect(arrival.block, block));
        let mut phi = |part: &dyn Fn(&Arrival) -> ValueId| {
            arrivals.iter().map(part).all_equal_value().unwrap_or_else(|_| {
                let ty = ValueType::uniform(self.plan.element(part(&arrivals[0])));
                let incoming = arrivals.iter().map(part).collect();
                self.plan.at_end(block).define(ty, |result| Recipe::WidenPhi { incoming, result })
            })
        };
        let index = phi(&|arrival| arrival.index);
        let end = phi(&|arrival| arrival.end);
        Some(Arrival { block, index, end, state: (0..parts).map(|part| phi(&|arrival| arrival.state[part])).collect() })
    }

    /// Adds a stage. Gives the runs that may still have iterations left after it.
    fn run(
        &mut self,
        here: Arrival,
        slot: &Slot,
        stage: &Plan,
        checks: &[Condition],
        is_needed: Option<Chance>,
    ) -> Option<Arrival> {
        let all = here.end;
        let lanes = expand::expr(self.scalar, &mut self.plan, &slot.lanes());
        let rest = self.at(here.block).op(BinaryOp::Sub, &[all, here.index]);
        let (here, skipped) = if slot.is_guarded {
            let fills = match slot.kind {
                StageKind::Whole => self.has_at_least(here.block, rest, &slot.lanes()),
                StageKind::Masked | StageKind::Variable => self.has_at_least(here.block, rest, &Expr::int(64, 1)),
                StageKind::Overlap => self.has_at_least(here.block, all, &slot.lanes()),
            };
            let is_apart = expand::all_hold(self.scalar, &mut self.plan, here.block, checks);
            let has_work = is_apart.map_or(fills, |is_apart| self.at(here.block).op(BinaryOp::And, &[fills, is_apart]));
            let [entered, skipped] = self.fork(here, has_work, "needed", is_needed);
            self.prober.skipped_stage(&mut self.plan, skipped.block, slot, fills);
            (entered, Some(skipped))
        } else {
            (here, None)
        };

        let mut builder = self.at(here.block);
        let (first, end) = match slot.kind {
            StageKind::Whole if slot.max_rounds == 1 => (here.index, builder.op(BinaryOp::Add, &[here.index, lanes])),
            StageKind::Whole => {
                let left_over = builder.op(BinaryOp::URem, &[rest, lanes]);
                (here.index, builder.op(BinaryOp::Sub, &[all, left_over]))
            }
            StageKind::Masked | StageKind::Variable => (here.index, all),
            StageKind::Overlap => (builder.op(BinaryOp::Sub, &[all, lanes]), all),
        };
        let start = here.index;
        let earlier_failures = self.unfinished.len();
        let after = self.inline(&here, slot, stage, first, end);
        let ways_out = self.unfinished[earlier_failures..].iter().chain([&after]);
        self.prober.stage(&mut self.plan, slot, start, ways_out.map(|way| (way.block, way.index)));
        match slot.kind {
            StageKind::Whole => self.join([after].into_iter().chain(skipped).collect(), "next"),
            StageKind::Masked | StageKind::Variable => {
                self.finished.extend([after].into_iter().chain(skipped));
                None
            }
            StageKind::Overlap => {
                self.finished.push(after);
                skipped
            }
        }
    }

    fn inline(&mut self, here: &Arrival, slot: &Slot, stage: &Plan, first: ValueId, end: ValueId) -> Arrival {
        let (preheader, leaves) = inline(&mut self.plan, stage, &|symbol| match symbol {
            Symbol::First => Some(first),
            Symbol::End => Some(end),
            Symbol::Fresh => Some(here.index),
            Symbol::Resume(part) => here.state.get(part as usize).copied(),
            _ => None,
        });
        self.plan.connect(here.block, preheader);
        // All stages share their expressions.
        let is_expression = |&id: &RecipeId| matches!(self.plan[id], Recipe::ExpandScev { .. });
        for id in self.plan.recipes(preheader).filter(is_expression).collect_vec() {
            self.plan.move_to(id, self.plan.start_of(self.plan.preheader()));
        }
        // A stage leaves at its end, at an early exit, or both. An early exit hands on one more value: where to go on from.
        let mut at_end: Vec<Arrival> = Vec::new();
        let mut early: Vec<Arrival> = Vec::new();
        for leave in leaves {
            let block = self.plan.block_of(leave);
            let mut state = self.plan[leave].operands().to_vec();
            self.plan.remove(leave);
            match state.split_off(here.state.len().min(state.len())).pop() {
                Some(index) => early.push(Arrival { block, index, end: here.end, state }),
                None => at_end.push(Arrival { block, index: end, end: here.end, state }),
            }
        }
        let may_have_stopped = at_end.is_empty();
        let mut ways_out = at_end.into_iter().chain(early);
        let mut after = ways_out.next().expect("a stage has a way out");
        // Any further way out has found the very iteration that leaves, which the scalar loop runs.
        self.unfinished.extend(ways_out);
        if may_have_stopped {
            // The exit is then in the next round, so narrower stages get fewer iterations than a round has.
            let others = expand::expr(self.scalar, &mut self.plan, &slot.lanes().plus(-1));
            let mut builder = self.at(after.block);
            let rest = builder.op(BinaryOp::Sub, &[after.end, after.index]);
            let rest = builder.op(Intrinsic::UMin, &[rest, others]);
            after.end = builder.op(BinaryOp::Add, &[after.index, rest]);
        }
        after
    }

    /// Sends each run on: to the exit block if it has done all iterations, and otherwise to the scalar loop.
    fn close(&mut self, mut going: Option<Arrival>, sequence: &Sequence, boundary: &Boundary) {
        let has_spans = self.assumptions.has_spans();
        let exit = self.scalar.exits.normal;
        if has_spans {
            // To finish a span is not to finish the loop.
            let all = std::mem::take(&mut self.finished).into_iter().chain(going).collect();
            going = self.join(all, "spanned");
        }
        match going {
            Some(here) if exit.is_none() => self.unfinished.push(here),
            Some(here) if !has_spans && sequence.rest.most == 0 => self.finished.push(here),
            Some(here) if !has_spans && sequence.rest.least > 0 => self.unfinished.push(here),
            Some(here) => {
                let all = expand::expr(self.scalar, &mut self.plan, &self.scalar.iterations());
                let is_done = self.at(here.block).op(IntPredicate::Eq, &[here.index, all]);
                let done = self.unless(here, is_done, "finished", self.traffic.map(Traffic::is_finished));
                self.finished.push(done);
            }
            None => {}
        }
        let finished = std::mem::take(&mut self.finished);
        if exit.is_none() {
            self.unfinished.extend(finished);
        } else if let Some(done) = self.join(finished, "done") {
            let last = expand::expr(self.scalar, &mut self.plan, &self.scalar.last);
            self.leave(Arrival { index: last, ..done }, exit, &boundary.results);
        }
        let unfinished = std::mem::take(&mut self.unfinished);
        if let Some(resume) = self.join(unfinished, "resume") {
            self.leave(resume, Some(self.scalar.header()).filter(|_| !has_spans), &boundary.resumed);
        }
    }

    fn leave(&mut self, here: Arrival, to: Option<Block>, phis: &[(Value, Supply)]) {
        let values = phis.iter().map(|(_, supply)| match supply {
            Supply::Invariant(value) => expand::live_in(self.scalar, &mut self.plan, *value),
            Supply::State(part) => here.state[*part],
            Supply::Counter(counter) => {
                let counter = counter.expand(self.scalar, &mut self.plan);
                derive(&mut self.at(here.block), counter, here.index)
            }
        });
        let mut values: Values = values.collect();
        if to.is_none() {
            values.push(here.index);
            values.extend(self.due);
        }
        let mut builder = self.at(here.block);
        builder.push(Recipe::Leave { to, phis: to.iter().flat_map(|_| phis).map(|&(phi, _)| phi).collect(), values });
    }
}
