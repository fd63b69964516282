//! The loops and branches of a nest. A loop is tested at its end, behind a guard, and its variables leave it through phis.

use vplan_ir::{Block, IntPredicate, Value};

use super::Nest;

/// A counter goes from `low` up to just below `high`, or the other way.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub low: Value,
    high: Value,
    pub step: i64,
}

type Fill<'f, 'a> = &'f dyn Fn(&mut Nest<'a>);

impl<'a> Nest<'a> {
    pub(super) fn choose_range(&mut self) -> Range {
        let outer = |this: &mut Self, percent: usize| {
            let is_triangular = !this.counters.is_empty() && this.maker.choices.chance(percent);
            let counter = is_triangular.then(|| this.maker.choices.pick(&this.counters))?;
            let more = this.maker.choices.between(0, 1);
            Some(this.plus(counter, more))
        };
        let first = self.maker.choices.weighted(&[(4, 0), (1, 1)]);
        let low = outer(self, 14);
        let high = if low.is_some() { outer(self, 10) } else { outer(self, 18) };
        Range {
            low: low.unwrap_or_else(|| self.index_number(first)),
            high: high.unwrap_or_else(|| self.maker.choices.pick(&self.sizes)),
            step: self.maker.choices.weighted(&[(20, 1), (3, -1), (1, 2)]),
        }
    }

    pub(super) fn add_loop(&mut self, fill: Fill<'_, 'a>) {
        let range = self.choose_range();
        self.loop_over(range, &|_| {}, fill);
    }

    /// `prepare` fills the preheader.
    pub(super) fn loop_over(&mut self, range: Range, prepare: Fill<'_, 'a>, fill: Fill<'_, 'a>) {
        self.loops_left = self.loops_left.saturating_sub(1);
        let is_entered = self.maker.op(IntPredicate::Slt, &[range.low, range.high]);
        self.only_if(is_entered, &|this| {
            let scope = this.variables.len();
            prepare(this);
            this.rotated_loop(range, fill);
            this.variables.truncate(scope);
        });
    }

    fn rotated_loop(&mut self, Range { low, high, step }: Range, fill: Fill<'_, 'a>) {
        let first = if step > 0 { low } else { self.plus(high, -1) };
        let preheader = self.maker.block;
        let header = self.maker.new_block("loop");
        self.maker.build().jump(header);
        self.maker.enter(header);
        let counter = self.phi_of(&[(preheader, first)]);
        let outside = self.variables.clone();
        let assigned: Vec<usize> = (0..outside.len()).filter(|&it| outside[it].1).collect();
        let phis: Vec<Value> = assigned.iter().map(|&it| self.phi_of(&[(preheader, outside[it].0)])).collect();
        assigned.iter().zip(&phis).for_each(|(&it, &phi)| self.variables[it].0 = phi);

        self.counters.push(counter);
        fill(self);
        self.counters.pop();

        let next = self.plus(counter, step);
        let goes_on = match step {
            -1 => self.maker.op(IntPredicate::Sgt, &[counter, low]),
            1 if self.maker.choices.chance(60) => self.maker.op(IntPredicate::Ne, &[next, high]),
            _ => self.maker.op(IntPredicate::Slt, &[next, high]),
        };
        let latch = self.maker.block;
        let exit = self.maker.new_block("exit");
        self.maker.build().add_incoming(counter, latch, next);
        self.maker.build().branch(goes_on, header, exit);
        self.maker.enter(exit);
        let inside = std::mem::replace(&mut self.variables, outside);
        for (it, phi) in assigned.into_iter().zip(phis) {
            self.maker.build().add_incoming(phi, latch, inside[it].0);
            self.variables[it].0 = self.phi_of(&[(latch, inside[it].0)]);
        }
    }

    fn phi_of(&mut self, incoming: &[(Block, Value)]) -> Value {
        let ty = self.maker.ty(incoming[0].1);
        self.maker.build().phi(ty, incoming)
    }

    pub(super) fn only_if(&mut self, condition: Value, fill: Fill<'_, 'a>) {
        let fork = self.maker.block;
        let [arm, join] = ["then", "join"].map(|name| self.maker.new_block(name));
        self.maker.build().branch(condition, arm, join);
        self.maker.enter(arm);
        let before = self.variables.clone();
        fill(self);
        let end_of_arm = self.maker.block;
        self.maker.build().jump(join);
        self.maker.enter(join);
        let after = std::mem::replace(&mut self.variables, before);
        for (position, (new, _)) in after.into_iter().enumerate().take(self.variables.len()) {
            let old = self.variables[position].0;
            if new != old {
                self.variables[position].0 = self.phi_of(&[(fork, old), (end_of_arm, new)]);
            }
        }
    }

    pub(super) fn check_bounds(&mut self, index: Value) {
        let Some((panic, length)) = self.panic else { return };
        let is_within = self.maker.op(IntPredicate::Ult, &[index, length]);
        let next = self.maker.new_block("within");
        self.maker.build().branch(is_within, next, panic);
        self.maker.enter(next);
    }
}
