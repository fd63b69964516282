//! What the body of a nest does. Its arithmetic is neither commutative nor associative, so each change of order shows.

use vplan_ir::{Access, BinaryOp, FloatPredicate, IntPredicate, Value};

use super::{Cell, Nest};

impl Nest<'_> {
    pub(super) fn body(&mut self) {
        let scope = self.variables.len();
        let can_nest = |this: &Self| this.counters.len() < this.depth && this.loops_left > 0;
        let others = if self.result.is_some() { 8 } else { 22 };
        while self.maker.choices.chance(others) {
            self.statement();
        }
        if can_nest(self) {
            self.inner_loop()
        } else {
            self.statement()
        }
        if can_nest(self) && self.maker.choices.chance(20) {
            self.inner_loop();
        }
        while self.maker.choices.chance(others) {
            self.statement();
        }
        self.variables.truncate(scope);
    }

    fn inner_loop(&mut self) {
        let kind = self.maker.choices.weighted::<fn(&mut Self)>(&[
            (10, |this| this.add_loop(&Self::body)),
            (5, Self::accumulate),
            (2, Self::mirror_cell),
            (1, Self::carry_neighbour),
            (2, Self::twin_loops),
        ]);
        kind(self);
    }

    fn statement(&mut self) {
        let kind = self.maker.choices.weighted::<fn(&mut Self)>(&[
            (14, Self::update),
            (6, Self::overwrite),
            (3, Self::hoist),
            (2, Self::under_guard),
            (2, Self::under_condition),
        ]);
        kind(self);
    }

    fn load(&mut self, cell: &Cell) -> Value {
        let address = self.address(cell);
        self.maker.build().load(self.element, address, Access::aligned(self.element.bytes()))
    }

    fn store(&mut self, cell: &Cell, value: Value) {
        let address = self.address(cell);
        self.maker.build().store(address, value, Access::aligned(self.element.bytes()));
    }

    fn operand(&mut self) -> Value {
        match self.maker.choices.below(12) {
            9 | 10 if !self.variables.is_empty() => self.maker.choices.pick(&self.variables).0,
            11 if !self.counters.is_empty() => {
                let counter = self.maker.choices.pick(&self.counters);
                self.maker.convert(counter, self.element)
            }
            _ => {
                let cell = self.choose_cell();
                self.load(&cell)
            }
        }
    }

    /// `old` with one or two operands worked in.
    fn mixed(&mut self, old: Value) -> Value {
        let is_float = self.element.is_float();
        let [multiply, subtract] =
            if is_float { [BinaryOp::FMul, BinaryOp::FSub] } else { [BinaryOp::Mul, BinaryOp::Sub] };
        let mut term = self.operand();
        if self.maker.choices.chance(60) {
            let other = self.operand();
            term = self.maker.op(if is_float { subtract } else { BinaryOp::Xor }, &[term, other]);
        }
        if !is_float && self.maker.choices.chance(15) {
            return self.maker.op(BinaryOp::Add, &[old, term]);
        }
        let factor =
            if is_float { self.maker.build().float(self.element, 0.37) } else { self.maker.number(self.element, 3) };
        let scaled = self.maker.op(multiply, &[old, factor]);
        self.maker.op(subtract, &[scaled, term])
    }

    /// Updates the variable that the loop at hand is there for, or else a cell.
    fn update(&mut self) {
        let assigned = self.variables.iter().rposition(|&(_, is_assigned)| is_assigned);
        if let Some(position) = assigned.filter(|_| !self.maker.choices.chance(20)) {
            self.variables[position].0 = self.mixed(self.variables[position].0);
            return;
        }
        let cell = self.choose_target();
        let old = self.load(&cell);
        let new = self.mixed(old);
        self.store(&cell, new);
        self.variables.push((new, false));
    }

    fn overwrite(&mut self) {
        let first = self.operand();
        let value = self.mixed(first);
        let cell = self.choose_target();
        self.store(&cell, value);
    }

    fn hoist(&mut self) {
        let value = self.operand();
        self.variables.push((value, false));
    }

    fn under_guard(&mut self) {
        let Some(&left) = self.counters.last() else { return };
        let right = self.maker.choices.pick(&[&self.counters[..], &self.sizes].concat());
        let distance = self.maker.choices.between(-2, 1);
        let right = self.plus(right, distance);
        let predicate = self.maker.choices.pick(&[
            IntPredicate::Slt,
            IntPredicate::Sgt,
            IntPredicate::Eq,
            IntPredicate::Ne,
            IntPredicate::Ult,
        ]);
        let condition = self.maker.op(predicate, &[left, right]);
        self.only_if(condition, &Self::update);
    }

    fn under_condition(&mut self) {
        let sides = [self.operand(), self.operand()];
        let condition = match self.element.is_float() {
            true => self.maker.op(FloatPredicate::Olt, &sides),
            false => self.maker.op(IntPredicate::Slt, &sides),
        };
        self.only_if(condition, &Self::update);
    }

    /// `s = ...; for { s = ... }; cell = s`
    pub(super) fn accumulate(&mut self) {
        let cell = self.choose_target();
        let start = if self.maker.choices.chance(50) { self.load(&cell) } else { self.maker.number(self.element, 0) };
        let position = self.variables.len();
        self.variables.push((start, true));
        self.add_loop(&Self::body);
        let sum = self.variables[position].0;
        self.variables[position].1 = false;
        let result = if self.maker.choices.chance(30) { self.mixed(sum) } else { sum };
        self.store(&cell, result);
    }

    /// A cell is updated in a register, and stored each time.
    fn mirror_cell(&mut self) {
        let cell = self.choose_target();
        let start = if self.maker.choices.chance(50) { self.load(&cell) } else { self.operand() };
        if self.maker.choices.chance(50) {
            self.store(&cell, start);
        }
        let position = self.variables.len();
        self.variables.push((start, true));
        self.add_loop(&|this| this.step_and_store(position, &cell));
        self.variables[position].1 = false;
    }

    /// What one iteration stores, the next has in a register.
    fn carry_neighbour(&mut self) {
        let range = self.choose_range();
        let own = self.counters.len();
        let mut cell = self.choose_target();
        cell.subscripts.last_mut().into_iter().for_each(|last| *last = (Some(own), 1));
        let distance = self.maker.choices.pick(&[-1, -1, -1, 0]);
        let position = self.variables.len();
        let prepare = |this: &mut Self| {
            let before = this.plus(range.low, distance * range.step.abs());
            this.counters.push(before);
            let start = this.load(&cell);
            this.counters.pop();
            this.variables.push((start, true));
        };
        self.loop_over(range, &prepare, &|this| this.step_and_store(position, &cell));
    }

    fn step_and_store(&mut self, position: usize, cell: &Cell) {
        self.variables[position].0 = self.mixed(self.variables[position].0);
        self.store(cell, self.variables[position].0);
        if self.maker.choices.chance(25) {
            self.overwrite();
        }
    }

    /// Two loops over one range, which may be fused.
    fn twin_loops(&mut self) {
        let range = self.choose_range();
        (0..2).for_each(|_| self.loop_over(range, &|_| {}, &Self::body));
    }
}
