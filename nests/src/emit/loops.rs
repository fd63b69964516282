//! The code of a loop, in the form that the loop vectorizer takes: it counts from zero, and only phis use its values outside it.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Block, Flags, IntPredicate, Intrinsic, Scalar, Value};

use super::Emitter;
use crate::affine::Affine;
use crate::steps::always_runs;
use crate::term::Term;
use crate::tree::{Loop, Pace, Side};

/// The iterations of a loop.
struct Run {
    first: Value,
    count: Value,
    /// It has some if all of these hold.
    tests: Vec<Value>,
}

impl Emitter<'_> {
    pub(super) fn emit_loop(&mut self, the_loop: &Loop, given: &[Affine]) {
        self.ir.location =
            self.locations.get(usize::from(the_loop.counter.source)).copied().unwrap_or(self.locations[0]);
        let Run { first, count, tests } = self.run_of(the_loop);
        let tests = if always_runs(the_loop, given) { Vec::new() } else { tests };
        let is_entered = tests.into_iter().reduce(|all, test| self.index_op(BinaryOp::And, all, test));
        let targets = the_loop.body.statements().into_iter().map(|statement| statement.target).unique().collect_vec();
        let inner = the_loop.body.all_loops();
        let locals = inner.iter().chain([&the_loop]).flat_map(|it| &it.body.locals).collect_vec();
        let written = targets.into_iter().filter(|&it| !locals.contains(&&self.terms.cell(it).array)).collect_vec();
        self.only_if(is_entered, &written, |this| this.entered_loop(the_loop, [first, count], &written, given));
        self.known.cells.clear();
    }

    fn run_of(&mut self, the_loop: &Loop) -> Run {
        let counter = the_loop.counter;
        let [zero, one] = [0, 1].map(|number| self.number(number));
        let lower = the_loop.bounds_from(Side::Below).map(|bound| {
            let divisor = bound.coefficient(counter);
            self.floor(&(-&bound.without(counter)).plus(divisor - 1), divisor)
        });
        let lower = lower.collect();
        let first = self.extreme(Intrinsic::SMax, lower);
        let all = match the_loop.span() {
            Some(span) => self.affine(&span.plus(1)),
            None => {
                let upper = the_loop
                    .bounds_from(Side::Above)
                    .map(|it| self.floor(&it.without(counter), -it.coefficient(counter)));
                let upper = upper.collect();
                let last = self.extreme(Intrinsic::SMin, upper);
                let span = self.index_op(BinaryOp::Sub, last, first);
                self.index_op(BinaryOp::Add, span, one)
            }
        };
        let mut tests = self.all_at_least_zero(the_loop.guards());
        tests.push(self.index_op(IntPredicate::Sgt, all, zero));
        match the_loop.pace {
            // The loop vectorizer makes no stage for more iterations than it sees that there can be.
            Pace::Each if let Some(strip) = the_loop.strip.as_ref().filter(|_| the_loop.constant_count().is_none()) => {
                let most = self.number(strip.length);
                Run { first, count: self.index_op(Intrinsic::UMin, all, most), tests }
            }
            Pace::Each => Run { first, count: all, tests },
            Pace::Every(step) => {
                let [step, rounding] = [step, step - 1].map(|number| self.number(number));
                let rounded = self.index_op(BinaryOp::Add, all, rounding);
                Run { first, count: self.index_op(BinaryOp::UDiv, rounded, step), tests }
            }
            Pace::Leftover(group) => {
                let group = self.number(group);
                let count = self.index_op(BinaryOp::URem, all, group);
                let done = self.index_op(BinaryOp::Sub, all, count);
                tests.push(self.index_op(IntPredicate::Sgt, count, zero));
                Run { first: self.index_op(BinaryOp::Add, first, done), count, tests }
            }
        }
    }

    fn entered_loop(&mut self, the_loop: &Loop, [first, count]: [Value; 2], written: &[Term], given: &[Affine]) {
        let location = self.ir.location;
        let kept = &the_loop.registers.kept;
        for &cell in kept {
            let value = self.value_of(cell);
            self.known.registers.insert(cell, value);
        }
        self.kept.extend(kept);
        let changing = written.iter().copied().filter(|&cell| self.is_in_register(cell)).collect_vec();
        self.indices.counters.push((the_loop.counter, first));
        let carried = the_loop.registers.carried.iter().map(|&[cell, _]| self.load(cell)).collect_vec();
        self.indices.counters.pop();
        let starts = changing.iter().map(|&cell| self.value_of(cell)).chain(carried).collect_vec();

        let [preheader, header] = self.open_loop();
        let phis = starts.iter().map(|&start| self.ir.phi(self.ir.ty(start), &[(preheader, start)])).collect_vec();
        let number = self.open_counter(the_loop, first, [preheader, header]);
        let outside = self.known.clone();
        self.known.registers.extend(changing.iter().copied().zip(phis.iter().copied()));
        let carried_phis = phis[changing.len()..].iter().copied();
        self.known.cells = the_loop.registers.carried.iter().map(|pair| pair[0]).zip(carried_phis).collect();
        self.emitted.lanes.extend(the_loop.lanes.map(|_| header));
        let first_access = self.accesses.len();

        self.body(&the_loop.body, &the_loop.inside(given));

        self.ir.location = location;
        let handed_on = changing.iter().copied().chain(the_loop.registers.carried.iter().map(|pair| pair[1]));
        let ends = handed_on.map(|cell| self.value_of(cell)).collect_vec();
        let latch = self.ir.block;
        phis.iter().zip(&ends).for_each(|(&phi, &end)| self.ir.add_incoming(phi, latch, end));
        let backedge = self.close_loop(number, count, header);
        self.indices.homes.pop();
        self.indices.counters.pop();
        self.give_hints(the_loop, backedge, first_access);

        self.known = outside;
        self.known.cells.clear();
        for (&cell, end) in changing.iter().zip(ends) {
            let last = self.ir.phi(self.ir.ty(end), &[(latch, end)]);
            self.known.registers.insert(cell, last);
        }
        self.kept.truncate(self.kept.len() - kept.len());
        for cell in kept {
            let value = self.known.registers.remove(cell).filter(|_| written.contains(cell));
            value.into_iter().for_each(|value| self.write(*cell, value));
        }
    }

    /// Goes on in the header of a new loop. Gives its preheader and that.
    pub(super) fn open_loop(&mut self) -> [Block; 2] {
        let preheader = self.new_block("nest.enter");
        let header = self.new_block("nest.loop");
        self.ir.jump(preheader);
        self.ir.block = preheader;
        self.ir.jump(header);
        self.ir.block = header;
        [preheader, header]
    }

    /// Gives the phi that numbers the iterations.
    fn open_counter(&mut self, the_loop: &Loop, first: Value, [preheader, header]: [Block; 2]) -> Value {
        let zero = self.number(0);
        let number = self.ir.phi(Scalar::I64, &[(preheader, zero)]);
        self.indices.depths.insert(number, self.indices.homes.len());
        self.indices.homes.push(header);
        let step = self.number(if let Pace::Every(step) = the_loop.pace { step } else { 1 });
        let advance = self.index_op(BinaryOp::Mul, number, step);
        let counter = self.index_op(BinaryOp::Add, advance, first);
        self.indices.counters.push((the_loop.counter, counter));
        number
    }

    /// Ends the loop, and gives its branch.
    pub(super) fn close_loop(&mut self, number: Value, count: Value, header: Block) -> Value {
        let one = self.number(1);
        let next = self.ir.op_with(BinaryOp::Add, Flags::NUW | Flags::NSW, &[number, one]);
        self.ir.add_incoming(number, self.ir.block, next);
        let is_done = self.ir.op(IntPredicate::Eq, &[next, count]);
        let exit = self.new_block("nest.exit");
        let backedge = self.ir.branch(is_done, exit, header);
        self.ir.block = exit;
        backedge
    }

    fn give_hints(&mut self, the_loop: &Loop, backedge: Value, first_access: usize) {
        let hints = self.ir.function.loop_hints_mut(backedge);
        hints.location = self.ir.location;
        hints.must_progress = true;
        let Some(lanes) = the_loop.lanes else {
            hints.is_vectorized = true;
            return;
        };
        hints.independent_accesses = self.accesses[first_access..].to_vec();
        hints.is_scheduled = true;
        if lanes.is_exact {
            hints.vectorize = Some(true);
            hints.width = Some(lanes.vf);
            hints.interleave = Some(lanes.uf);
        }
    }
}
