//! Joins the stages of a route into the one plan that is lowered.
//!
//! ```text
//! preheader -> checks -> main loop -> epilogue ... -> rest -> the exit block
//!     |          |     `-------------^ `--------^      |
//!     `----------`-------------------------------------`----> the scalar loop
//! ```
//!
//! Whatever runs iterations takes a state, with the number of the next iteration, and hands one on.
//!
//! A chain that runs [spans](super::span) is a stage itself. It starts at `$first`, and hands on a value for each phi of the
//! scalar loop, the number of the next iteration, and that of the one at which to enter it again.

use itertools::Itertools;
use vplan::transform::{remove_dead, share, simplify};
use vplan::{BlockId, Builder, Plan, RecipeId, Symbol};
use vplan_ir::analysis::Condition;
use vplan_ir::{BinaryOp, Block, IntPredicate, Intrinsic, Op, Scalar, Value};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Values};

use super::boundary::{Boundary, Supply, derive};
use super::dependence::Order;
use super::interchange::Interchanged;
use super::route::{Leg, Route};
use super::source::Source;
use super::stages::Kind;
use super::trace::Trace;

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
    source: &'s mut Source<'a>,
    plan: Plan,
    /// For a chain that runs spans, the iteration at which to enter it again.
    due: Option<ValueId>,
    /// Runs that have iterations left for the scalar loop.
    unfinished: Vec<Arrival>,
    finished: Vec<Arrival>,
}

pub(super) fn build(
    source: &mut Source<'_>,
    boundary: &Boundary,
    stages: &[Plan],
    mut interchanged: Option<Interchanged>,
    order: &Order,
    route: &Route,
    trace: &mut Trace<'_, '_>,
) -> Plan {
    let mut plan = Plan::new("chain");
    (plan.vfs, plan.ufs) = (vec![route.main().vf], vec![route.main().uf]);
    let (end, has_spans) = (source.end(), source.span.is_some());
    let mut end = source.expand(&mut plan, &end);
    if has_spans {
        // The scalar loop branches on it, even if a check has found it meaningless.
        end = plan.at_end(plan.preheader()).op(Op::Freeze, &[end]);
    }
    let starts = boundary.state.iter().map(|part| match part.start {
        Some(start) => source.live_in(&mut plan, if has_spans { part.next } else { start }),
        None => plan.poison(part.element),
    });
    let state = starts.collect();
    let index = if has_spans { plan.symbol(Symbol::First, Scalar::I64) } else { plan.int(Scalar::I64, 0) };
    let mut here = Arrival { block: plan.preheader(), index, end, state };
    let mut chain = Joiner { source, plan, due: None, unfinished: Vec::new(), finished: Vec::new() };
    if has_spans {
        here = chain.start_span(here, route.main().vf);
    }

    if route.threshold > 0 {
        let all = chain.at(here.block).op(BinaryOp::Sub, &[end, index]);
        let has_enough = chain.has_at_least(here.block, all, route.threshold);
        here = chain.unless(here, has_enough, "enough");
    }
    let checks = order.checks(chain.source, route.checked_lanes());
    if let Some(is_safe) = chain.source.all_hold(&mut chain.plan, here.block, &checks) {
        here = chain.unless(here, is_safe, "safe");
    }

    let mut going = Some(here);
    for (leg, stage) in route.legs.iter().zip_eq(stages) {
        let lanes = leg.width.lanes().max(2);
        let mut checks = if leg.is_checked { order.window_checks(lanes) } else { Vec::new() };
        if let Some(repeats) = order.repeats.as_ref().filter(|_| leg.kind == Kind::Overlap) {
            checks.extend(repeats.conditions(lanes));
        }
        going = going.and_then(|here| chain.run(here, leg, stage, interchanged.take(), &checks));
    }
    chain.close(going, route, boundary);

    let mut plan = chain.plan;
    trace.record("chain", "join-stages", &plan);
    trace.run(&mut plan, "share", share);
    trace.run(&mut plan, "simplify", simplify);
    trace.run(&mut plan, "remove-dead", remove_dead);
    plan
}

/// Copies a stage or a chain into `plan`. Gives the block that it starts at, and its recipes that leave.
pub(super) fn inline(
    plan: &mut Plan,
    part: &Plan,
    arguments: &dyn Fn(Symbol) -> Option<ValueId>,
) -> (BlockId, Vec<RecipeId>) {
    let copied = plan.inline(part, arguments);
    let copy = |block: BlockId| copied.block(block).expect("all of a plan is copied");
    let start = copy(part.preheader());
    for id in plan.recipes(start).filter(|&id| matches!(plan[id], Recipe::ExpandScev { .. })).collect_vec() {
        plan.move_to(id, plan.start_of(plan.preheader()));
    }
    let ends = part.shallow_order(None).into_iter().filter_map(|block| plan.terminator(copy(block)));
    (start, ends.filter(|&id| matches!(plan[id], Recipe::Leave { .. })).collect())
}

impl Joiner<'_, '_> {
    fn at(&mut self, block: BlockId) -> Builder<'_> {
        self.plan.at_end(block).located(self.source.hints.location)
    }

    fn has_at_least(&mut self, block: BlockId, count: ValueId, least: u64) -> ValueId {
        let least = self.plan.constant(Scalar::I64, least);
        self.at(block).op(IntPredicate::Uge, &[count, least])
    }

    /// Sets the time of the next span. If vectors of `vf` lanes must be aligned and are not, the scalar loop goes on
    /// until they are. Each stage then moves on by whole vectors, and none is wider than the one before it.
    fn start_span(&mut self, here: Arrival, vf: u32) -> Arrival {
        let one = self.plan.int(Scalar::I64, 1);
        let after_span = self.at(here.block).op(BinaryOp::Add, &[here.end, one]);
        let Some(aligned) = self.source.aligned_stream().map(|it| it.next_aligned(&self.source.first(), vf)) else {
            self.due = Some(after_span);
            return here;
        };
        let aligned = self.source.expand(&mut self.plan, &aligned);
        let is_aligned = self.at(here.block).op(IntPredicate::Eq, &[aligned, here.index]);
        self.due = Some(self.at(here.block).op(Op::Select, &[is_aligned, after_span, aligned]));
        self.unless(here, is_aligned, "aligned")
    }

    /// The runs for which `condition` holds, and the others.
    fn fork(&mut self, here: Arrival, condition: ValueId, name: &str) -> [Arrival; 2] {
        self.at(here.block).branch(Opcode::BranchOnCond, &[condition]);
        [name.to_owned(), format!("not-{name}")].map(|name| {
            let block = self.plan.add_block(&name, None);
            self.plan.connect(here.block, block);
            Arrival { block, ..here.clone() }
        })
    }

    /// Sends runs to the scalar loop unless `condition` holds.
    fn unless(&mut self, here: Arrival, condition: ValueId, name: &str) -> Arrival {
        let [passed, failed] = self.fork(here, condition, name);
        self.unfinished.push(failed);
        passed
    }

    fn join(&mut self, arrivals: Vec<Arrival>, name: &str) -> Option<Arrival> {
        let parts = arrivals.first()?.state.len();
        let block = self.plan.add_block(name, None);
        arrivals.iter().for_each(|arrival| self.plan.connect(arrival.block, block));
        let mut phi = |part: &dyn Fn(&Arrival) -> ValueId| {
            arrivals.iter().map(part).all_equal_value().unwrap_or_else(|_| {
                let (ty, incoming) =
                    (ValueType::uniform(self.plan.element(part(&arrivals[0]))), arrivals.iter().map(part).collect());
                self.plan.at_end(block).define(ty, |result| Recipe::WidenPhi { incoming, result })
            })
        };
        let (index, end) = (phi(&|arrival| arrival.index), phi(&|arrival| arrival.end));
        Some(Arrival { block, index, end, state: (0..parts).map(|part| phi(&|arrival| arrival.state[part])).collect() })
    }

    /// Adds a stage, and any other form of it. Gives the runs that may still have iterations left after it.
    fn run(
        &mut self,
        here: Arrival,
        leg: &Leg,
        stage: &Plan,
        other: Option<Interchanged>,
        checks: &[Condition],
    ) -> Option<Arrival> {
        let (all, lanes) = (here.end, self.plan.int(Scalar::I64, leg.width.lanes().into()));
        let rest = self.at(here.block).op(BinaryOp::Sub, &[all, here.index]);
        let (here, skipped) = if leg.is_guarded {
            let fills = match leg.kind {
                Kind::Whole => self.has_at_least(here.block, rest, leg.width.lanes().into()),
                Kind::Masked => self.has_at_least(here.block, rest, 1),
                Kind::Overlap => self.has_at_least(here.block, all, leg.width.lanes().into()),
            };
            let is_apart = self.source.all_hold(&mut self.plan, here.block, checks);
            let has_work = is_apart.map_or(fills, |is_apart| self.at(here.block).op(BinaryOp::And, &[fills, is_apart]));
            let [entered, skipped] = self.fork(here, has_work, "needed");
            (entered, Some(skipped))
        } else {
            (here, None)
        };

        let mut builder = self.at(here.block);
        let (first, end) = match leg.kind {
            Kind::Whole if leg.max_rounds == 1 => (here.index, builder.op(BinaryOp::Add, &[here.index, lanes])),
            Kind::Whole => {
                let left_over = builder.op(BinaryOp::URem, &[rest, lanes]);
                (here.index, builder.op(BinaryOp::Sub, &[all, left_over]))
            }
            Kind::Masked => (here.index, all),
            Kind::Overlap => (builder.op(BinaryOp::Sub, &[all, lanes]), all),
        };
        let is_other = other.as_ref().and_then(|it| self.source.all_hold(&mut self.plan, here.block, &it.conditions));
        let plain = std::slice::from_ref(stage);
        let after = match (other, is_other) {
            (Some(other), Some(is_other)) => {
                let ways = self.fork(here, is_other, "by-rows").into_iter().zip([&other.plans[..], plain]);
                let ends = ways.map(|(here, form)| self.inline_all(here, leg, form, first, end)).collect();
                self.join(ends, "either")?
            }
            (other, _) => self.inline_all(here, leg, other.as_ref().map_or(plain, |other| &other.plans), first, end),
        };
        match leg.kind {
            Kind::Whole => self.join([after].into_iter().chain(skipped).collect(), "next"),
            Kind::Masked => {
                self.finished.extend([after].into_iter().chain(skipped));
                None
            }
            Kind::Overlap => {
                self.finished.push(after);
                skipped
            }
        }
    }

    /// Runs each of `plans` over the same iterations.
    fn inline_all(&mut self, here: Arrival, leg: &Leg, plans: &[Plan], first: ValueId, end: ValueId) -> Arrival {
        let (index, state) = (here.index, here.state.clone());
        plans.iter().fold(here, |here, plan| {
            self.inline(&Arrival { index, state: state.clone(), ..here }, leg, plan, first, end)
        })
    }

    fn inline(&mut self, here: &Arrival, leg: &Leg, stage: &Plan, first: ValueId, end: ValueId) -> Arrival {
        let (preheader, leaves) = inline(&mut self.plan, stage, &|symbol| match symbol {
            Symbol::First => Some(first),
            Symbol::End => Some(end),
            Symbol::Fresh => Some(here.index),
            Symbol::Resume(part) => here.state.get(part as usize).copied(),
            _ => None,
        });
        self.plan.connect(here.block, preheader);
        let mut arrivals: Vec<(Arrival, bool)> = Vec::new();
        for leave in leaves {
            let (block, mut state) = (self.plan.block_of(leave), self.plan[leave].operands().to_vec());
            let stop = (state.len() > here.state.len()).then(|| state.pop()).flatten();
            self.plan.remove(leave);
            arrivals.push((Arrival { block, index: stop.unwrap_or(end), end: here.end, state }, stop.is_some()));
        }
        arrivals.sort_by_key(|&(_, stops)| stops);
        let (mut after, stops) = arrivals.remove(0);
        // A stage with a second way out has found the very iteration that leaves.
        self.unfinished.extend(arrivals.into_iter().map(|(found, _)| found));
        if stops {
            // If it has stopped early, the exit is in the round that comes next. Narrower stages close in on it.
            let mut builder = self.at(after.block);
            let others = builder.count(i64::from(leg.width.lanes()) - 1);
            let rest = builder.op(BinaryOp::Sub, &[after.end, after.index]);
            let rest = builder.op(Intrinsic::UMin, &[rest, others]);
            after.end = builder.op(BinaryOp::Add, &[after.index, rest]);
        }
        after
    }

    fn close(&mut self, going: Option<Arrival>, route: &Route, boundary: &Boundary) {
        let has_spans = self.source.span.is_some();
        let going = match has_spans {
            true => {
                let all = std::mem::take(&mut self.finished).into_iter().chain(going).collect();
                self.join(all, "spanned")
            }
            false => going,
        };
        match going {
            Some(here) if self.source.exit.is_none() => self.unfinished.push(here),
            Some(here) if !has_spans && route.rest.most == 0 => self.finished.push(here),
            Some(here) if !has_spans && route.rest.least > 0 => self.unfinished.push(here),
            Some(here) => {
                let operands = [here.index, self.source.expand(&mut self.plan, &self.source.iterations())];
                let is_done = self.at(here.block).op(IntPredicate::Eq, &operands);
                let done = self.unless(here, is_done, "finished");
                self.finished.push(done);
            }
            None => {}
        }
        let finished = std::mem::take(&mut self.finished);
        if let Some(exit) = self.source.exit {
            if let Some(done) = self.join(finished, "done") {
                let last = self.source.expand(&mut self.plan, &self.source.last.clone());
                self.leave(Arrival { index: last, ..done }, Some(exit), &boundary.results);
            }
        } else {
            self.unfinished.extend(finished);
        }
        let unfinished = std::mem::take(&mut self.unfinished);
        if let Some(resume) = self.join(unfinished, "resume") {
            self.leave(resume, Some(self.source.blocks[0]).filter(|_| !has_spans), &boundary.resumed);
        }
    }

    fn leave(&mut self, here: Arrival, to: Option<Block>, phis: &[(Value, Supply)]) {
        let values = phis.iter().map(|(_, supply)| match supply {
            Supply::Invariant(value) => self.source.live_in(&mut self.plan, *value),
            Supply::State(part) => here.state[*part],
            Supply::Counter(counter) => {
                let counter = counter.expand(self.source, &mut self.plan);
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
