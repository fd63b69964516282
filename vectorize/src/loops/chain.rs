//! Joins the stages of a route into the one plan that is lowered.
//!
//! ```text
//! preheader -> checks -> main loop -> epilogue ... -> rest -> the exit block
//!     |          |     `-------------^ `--------^      |
//!     `----------`-------------------------------------`----> the scalar loop
//! ```
//!
//! Whatever runs iterations takes a state, with the number of the next iteration, and hands one on.

use itertools::Itertools;
use vplan::transform::{remove_dead, share, simplify};
use vplan::{BlockId, Builder, Plan, Symbol};
use vplan_ir::analysis::Condition;
use vplan_ir::{BinaryOp, Block, IntPredicate, Op, Scalar, Value};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use super::boundary::{Boundary, Supply, derive};
use super::dependence::Order;
use super::route::{Leg, Route};
use super::source::Source;
use super::stages::{Kind, parts};
use super::trace::Trace;

/// An empty block that a run has come to, with its state.
#[derive(Clone)]
struct Arrival {
    block: BlockId,
    index: ValueId,
    state: Vec<ValueId>,
}

struct Chain<'s, 'a> {
    source: &'s mut Source<'a>,
    plan: Plan,
    iterations: ValueId,
    /// Runs that have iterations left for the scalar loop.
    unfinished: Vec<Arrival>,
    finished: Vec<Arrival>,
}

pub(super) fn build(
    source: &mut Source<'_>,
    boundary: &Boundary,
    stages: &[Plan],
    order: &Order,
    route: &Route,
    trace: &mut Trace<'_, '_>,
) -> Plan {
    let mut plan = Plan::new("chain");
    (plan.vfs, plan.ufs) = (vec![route.main().vf], vec![route.main().uf]);
    let iterations = source.expand(&mut plan, &source.iterations());
    let starts = boundary.state.iter().map(|&(element, start)| match start {
        Some(start) => source.live_in(&mut plan, start),
        None => plan.poison(element),
    });
    let (state, index) = (starts.collect(), plan.int(Scalar::I64, 0));
    let mut here = Arrival { block: plan.preheader(), index, state };
    let mut chain = Chain { source, plan, iterations, unfinished: Vec::new(), finished: Vec::new() };

    if route.threshold > 0 {
        let has_enough = chain.has_at_least(here.block, iterations, route.threshold);
        here = chain.unless(here, has_enough, "enough");
    }
    let checks = order.checks(chain.source, route.main().lanes());
    if let Some(is_safe) = chain.all_hold(here.block, &checks) {
        here = chain.unless(here, is_safe, "safe");
    }

    let mut going = Some(here);
    for (leg, stage) in route.legs.iter().zip_eq(stages) {
        let repeat_checks =
            order.repeat_windows.iter().flatten().map(|window| window.condition(leg.width.lanes().max(2)));
        going = going.and_then(|here| chain.run(here, leg, stage, &repeat_checks.collect_vec()));
    }
    chain.close(going, route, boundary);

    let mut plan = chain.plan;
    trace.record("chain", "join-stages", &plan);
    trace.run(&mut plan, "share", share);
    trace.run(&mut plan, "simplify", simplify);
    trace.run(&mut plan, "remove-dead", remove_dead);
    plan
}

impl Chain<'_, '_> {
    fn at(&mut self, block: BlockId) -> Builder<'_> {
        self.plan.at_end(block).located(self.source.hints.location)
    }

    fn has_at_least(&mut self, block: BlockId, count: ValueId, least: u64) -> ValueId {
        let least = self.plan.constant(Scalar::I64, least);
        self.at(block).op(IntPredicate::Uge, &[count, least])
    }

    fn all_hold(&mut self, block: BlockId, conditions: &[Condition]) -> Option<ValueId> {
        conditions.iter().fold(None, |all, Condition { left, predicate, right }| {
            let sides = [left, right].map(|side| self.source.expand(&mut self.plan, side));
            let mut builder = self.at(block);
            let holds = builder.op(*predicate, &sides);
            // A check on an address or a step that is never used may be poison, and may then go either way.
            let holds = builder.op(Op::Freeze, &[holds]);
            Some(all.map_or(holds, |all| builder.op(BinaryOp::And, &[all, holds])))
        })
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
        let index = phi(&|arrival| arrival.index);
        Some(Arrival { block, index, state: (0..parts).map(|part| phi(&|arrival| arrival.state[part])).collect() })
    }

    /// Adds a stage. Gives the runs that may still have iterations left after it.
    fn run(&mut self, here: Arrival, leg: &Leg, stage: &Plan, repeat_checks: &[Condition]) -> Option<Arrival> {
        let (all, lanes) = (self.iterations, self.plan.int(Scalar::I64, leg.width.lanes().into()));
        let rest = self.at(here.block).op(BinaryOp::Sub, &[all, here.index]);
        let (here, skipped) = if leg.is_guarded {
            let has_work = match leg.kind {
                Kind::Whole => self.has_at_least(here.block, rest, leg.width.lanes().into()),
                Kind::Masked => self.has_at_least(here.block, rest, 1),
                Kind::Overlap => {
                    let (fills, is_apart) = (
                        self.has_at_least(here.block, all, leg.width.lanes().into()),
                        self.all_hold(here.block, repeat_checks),
                    );
                    is_apart.map_or(fills, |is_apart| self.at(here.block).op(BinaryOp::And, &[fills, is_apart]))
                }
            };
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
        let after = self.inline(&here, stage, first, end);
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

    fn inline(&mut self, here: &Arrival, stage: &Plan, first: ValueId, end: ValueId) -> Arrival {
        let copied = self.plan.inline(stage, &|symbol| match symbol {
            Symbol::First => Some(first),
            Symbol::End => Some(end),
            Symbol::Fresh => Some(here.index),
            Symbol::Resume(part) => here.state.get(part as usize).copied(),
            _ => None,
        });
        let [preheader, middle] =
            [stage.preheader(), parts(stage).middle].map(|block| copied.block(block).expect("all of a plan is copied"));
        self.plan.connect(here.block, preheader);
        for id in
            self.plan.recipes(preheader).filter(|&id| matches!(self.plan[id], Recipe::ExpandScev { .. })).collect_vec()
        {
            self.plan.move_to(id, self.plan.start_of(self.plan.preheader()));
        }
        let leave = self.plan.terminator(middle).expect("a stage hands its state on");
        let state = self.plan[leave].operands().to_vec();
        self.plan.remove(leave);
        Arrival { block: middle, index: end, state }
    }

    fn close(&mut self, going: Option<Arrival>, route: &Route, boundary: &Boundary) {
        match going {
            Some(here) if route.rest.most == 0 => self.finished.push(here),
            Some(here) if route.rest.least > 0 || self.source.exit.is_none() => self.unfinished.push(here),
            Some(here) => {
                let operands = [here.index, self.iterations];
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
                self.leave(Arrival { index: last, ..done }, exit, &boundary.results);
            }
        } else {
            self.unfinished.extend(finished);
        }
        let unfinished = std::mem::take(&mut self.unfinished);
        if let Some(resume) = self.join(unfinished, "resume") {
            self.leave(resume, self.source.blocks[0], &boundary.resumed);
        }
    }

    fn leave(&mut self, here: Arrival, to: Block, phis: &[(Value, Supply)]) {
        let values = phis.iter().map(|(_, supply)| match supply {
            Supply::Invariant(value) => self.source.live_in(&mut self.plan, *value),
            Supply::State(part) => here.state[*part],
            Supply::Counter(counter) => {
                let counter = counter.expand(self.source, &mut self.plan);
                derive(&mut self.at(here.block), counter, here.index)
            }
        });
        let leave =
            Recipe::Leave { to: Some(to), phis: phis.iter().map(|&(phi, _)| phi).collect(), values: values.collect() };
        self.at(here.block).push(leave);
    }
}
