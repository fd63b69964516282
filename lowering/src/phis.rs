//! Phis: those of a loop's header, inductions among them, and those that join branches.

use itertools::Itertools;
use vplan::RecipeId;
use vplan_ir::{BinaryOp, Block, CastOp, Flags, ReduceOp, Scalar, Value};
use vplan_recipes::{Recipe, Step, ValueId, Width};

use crate::Lowerer;

/// A header phi that still lacks its value for the way back.
pub(crate) enum OpenPhi {
    /// The loop runs once, so there is no phi.
    Absent,
    /// The phis for the last parts of a value, or the one for a uniform value.
    Taking { phis: Vec<Value>, next: ValueId, width: Option<Width> },
    /// A uniform value that comes from the end of `scan`. Its splat goes round too, which saves the way through a
    /// scalar register.
    Scanning { phi: Value, next: ValueId, splat: Value, scan: ValueId },
    /// An induction, which moves by `by` in each round.
    Moving { phi: Value, by: Value, direction: Step, flags: Flags },
}

impl Lowerer<'_> {
    /// The scalar of a uniform value for no width, and otherwise its parts.
    fn pieces(&mut self, value: ValueId, width: Option<Width>) -> Vec<Value> {
        match width {
            Some(width) => self.parts(value, width),
            None => vec![self.scalar(value)],
        }
    }

    fn set_pieces(&mut self, value: ValueId, pieces: Vec<Value>) {
        if self.plan.is_uniform(value) { self.set_scalar(value, pieces[0]) } else { self.set_parts(value, pieces) }
    }

    /// Defines a header phi's result, with what it starts from computed in `preheader`.
    pub(crate) fn open_header_phi(&mut self, id: RecipeId, preheader: Block, repeats: bool) -> OpenPhi {
        let recipe = &self.plan[id];
        self.ir.location = self.plan.location(id);
        let result = recipe.results()[0];
        let operands = recipe.operands();
        let ty = self.plan.ty(result);
        let width = self.width(result);
        let phi = |this: &mut Self, start: Value| {
            if repeats { this.ir.phi(this.ir.ty(start), &[(preheader, start)]) } else { start }
        };
        let Some(next) = recipe.next() else {
            let (direction, flags) = match *recipe {
                Recipe::WidenIntOrFpInduction { direction, flags, .. } => (direction, flags),
                _ => (Step::Add, Flags::empty()),
            };
            let start = self.scalar(operands[0]);
            let step = self.scalar(operands[1]);
            let (phi, by) = if ty.element == Scalar::Ptr {
                let first = phi(self, start);
                self.set_steps(result, first, step);
                (
                    first,
                    self.in_block(preheader, |this| {
                        let lanes = this.lane_count(width.lanes());
                        this.product(step, lanes)
                    }),
                )
            } else {
                let (start, by) = self.in_block(preheader, |this| {
                    let start = this.truncated(start, ty.element);
                    let step = this.truncated(step, ty.element);
                    let by = (1..=width.uf).map(|parts| this.leap(step, parts * width.vf, width.vf, flags));
                    let by = by.collect_vec();
                    (this.first_lanes(start, step, width.vf, direction, flags), by)
                });
                let first = phi(self, start);
                let others = by[..by.len() - 1].iter().map(|&by| self.moved(first, by, direction, flags));
                let parts = std::iter::once(first).chain(others).collect();
                self.set_parts(result, parts);
                (first, by[by.len() - 1])
            };
            return if repeats { OpenPhi::Moving { phi, by, direction, flags } } else { OpenPhi::Absent };
        };
        let starts = self.in_block(preheader, |this| match *recipe {
            Recipe::ActiveLaneMaskPhi { start, end, .. } => this.active_lanes(start, end, 32, width),
            Recipe::ReductionPhi { op, start, .. } if !ty.is_uniform() => this.accumulators(op, start, width),
            _ => this.pieces(operands[0], ty.width),
        });
        let phis = starts.into_iter().map(|start| phi(self, start)).collect_vec();
        self.set_pieces(result, phis.clone());
        if let Some(scan) = self.plan.scan_ended_by(next).filter(|_| repeats && ty.is_uniform()) {
            let start = self.in_block(preheader, |this| this.part(operands[0], 0, this.width(scan)));
            let splat = phi(self, start);
            self.set_splat(result, splat);
            return OpenPhi::Scanning { phi: phis[0], next, splat, scan };
        }
        if repeats { OpenPhi::Taking { phis, next, width: ty.width } } else { OpenPhi::Absent }
    }

    /// Gives a header phi its value from the current block, which is the latch.
    pub(crate) fn close_header_phi(&mut self, phi: OpenPhi) {
        let (phis, values) = match phi {
            OpenPhi::Absent => return,
            OpenPhi::Taking { phis, next, width } => (phis, self.pieces(next, width)),
            OpenPhi::Scanning { phi, next, splat, scan } => {
                (vec![phi, splat], vec![self.scalar(next), self.scan_totals[scan]])
            }
            OpenPhi::Moving { phi, by, direction, flags } => (vec![phi], vec![self.moved(phi, by, direction, flags)]),
        };
        for (phi, value) in phis.into_iter().zip(values) {
            self.ir.add_incoming(phi, self.ir.block, value);
        }
    }

    fn accumulators(&mut self, op: ReduceOp, start: ValueId, width: Width) -> Vec<Value> {
        let element = self.plan.element(start);
        if op.is_idempotent() || self.plan.constant_bits(start) == Some(op.identity(element)) {
            return self.parts(start, width);
        }
        let identity = self.ir.function.splat_bits(self.vector(element, width.vf), op.identity(element));
        let mut parts = vec![identity; width.uf as usize];
        let start = self.scalar(start);
        parts[0] = self.ir.insert(identity, start, 0);
        parts
    }

    /// The first vector of an integer or float induction.
    fn first_lanes(&mut self, start: Value, step: Value, vf: u32, direction: Step, flags: Flags) -> Value {
        let element = self.ir.ty(start).element();
        if element.is_int() {
            let step = if direction == Step::Subtract { self.times(step, -1) } else { step };
            return self.stepped(start, step, 0, vf);
        }
        let numbers = if self.is_scalable { self.lane_numbers(element, vf) } else { self.counting(element, 0, vf, 1) };
        let steps = self.spread(step, vf);
        let starts = self.spread(start, vf);
        let offsets = self.ir.op_with(BinaryOp::FMul, flags, &[numbers, steps]);
        let lanes = self.moved(starts, offsets, direction, flags);
        // Zero times an infinite step is no zero.
        self.ir.insert(lanes, start, 0)
    }

    /// `count` steps, in each of `vf` lanes.
    fn leap(&mut self, step: Value, count: u32, vf: u32, flags: Flags) -> Value {
        let count = self.lane_count(count);
        let leap = self.steps_in(count, step, flags);
        self.spread(leap, vf)
    }

    /// How far `count` steps go. The count has 64 bits.
    fn steps_in(&mut self, count: Value, step: Value, flags: Flags) -> Value {
        let element = self.ir.ty(step).element();
        if element.is_int() {
            let count = self.truncated(count, element);
            return self.product(count, step);
        }
        let count = self.ir.cast(CastOp::UiToFp, count, element);
        self.ir.op_with(BinaryOp::FMul, flags, &[count, step])
    }

    fn moved(&mut self, value: Value, by: Value, direction: Step, flags: Flags) -> Value {
        match (self.ir.ty(value).element().is_float(), direction) {
            (true, Step::Add) => self.ir.op_with(BinaryOp::FAdd, flags, &[value, by]),
            (true, Step::Subtract) => self.ir.op_with(BinaryOp::FSub, flags, &[value, by]),
            (false, Step::Add) => self.advance(value, by),
            (false, Step::Subtract) => {
                let back = self.times(by, -1);
                self.advance(value, back)
            }
            _ => unreachable!("{direction:?} has no lowering"),
        }
    }

    /// What an induction is in iteration `index`.
    pub(crate) fn derived(&mut self, [start, step, index]: [Value; 3], direction: Step, flags: Flags) -> Value {
        let by = self.steps_in(index, step, flags);
        self.moved(start, by, direction, flags)
    }

    /// A phi that is in no header.
    pub(crate) fn join(&mut self, id: RecipeId, incoming: &[ValueId], result: ValueId) {
        let width = self.plan.ty(result).width;
        let mut edges: Vec<(Block, Vec<Value>)> = Vec::new();
        // A value that is read on an edge out of a loop is not available before that loop.
        let loops = std::mem::take(&mut self.loops);
        for (&from, &value) in self.plan.predecessors(self.plan.block_of(id)).iter().zip(incoming) {
            edges.push((self.last[from], self.in_block(self.last[from], |this| this.pieces(value, width))));
        }
        self.loops = loops;
        let phis = (0..edges[0].1.len()).map(|piece| {
            let incoming = edges.iter().map(|(from, pieces)| (*from, pieces[piece])).collect_vec();
            self.ir.phi(self.ir.ty(incoming[0].1), &incoming)
        });
        let phis = phis.collect();
        self.set_pieces(result, phis);
    }

    /// The phi that ends one lane's turn in a replicator.
    pub(crate) fn join_lane(&mut self, id: RecipeId, value: ValueId, result: ValueId) {
        let plan = self.plan;
        let lane = self.lane.unwrap_or(0);
        let ran = self.lane_of(value, lane);
        let skipped = self.ir.poison(plan.element(result));
        let edges = plan.predecessors(plan.block_of(id)).iter();
        let edges = edges.map(|&from| (self.last[from], if plan.successors(from).len() == 1 { ran } else { skipped }));
        let phi = self.ir.phi(plan.element(result), &edges.collect_vec());
        self.set_lane(result, lane, phi);
    }
}
