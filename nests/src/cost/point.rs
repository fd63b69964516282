//! Values for the parameters, and for the counters of the loops around some place in a tree.

use std::rc::Rc;

use crate::affine::{Affine, Counter, Variable};
use crate::tree::{Loop, Pace, Side};

#[derive(Clone, Debug)]
pub struct Point {
    pub parameters: Rc<[i64]>,
    /// The elements of a row whose length is not known.
    pub row: i64,
    /// The least and the greatest value of each counter, in the stretch of time that is looked at.
    pub(super) counters: [[i64; 2]; Counter::COUNT],
    /// For each level of cache, whether a loop further out has paid for all lines that miss it.
    pub(super) is_cached: [bool; 2],
}

impl Point {
    pub fn new(parameters: Rc<[i64]>, row: i64) -> Self {
        Self { parameters, row, counters: [[0; 2]; Counter::COUNT], is_cached: [false; 2] }
    }

    /// The least and the greatest value of a form.
    pub fn interval(&self, form: &Affine) -> [i64; 2] {
        form.terms().iter().fold([form.constant; 2], |[low, high], &(variable, coefficient)| {
            let ends = match variable {
                Variable::Parameter(parameter) => [self.parameters[usize::from(parameter.0)]; 2],
                Variable::Counter(counter) => self.counters[counter.index()],
                Variable::Twin(_) | Variable::Unknown => unreachable!("a tree has no {variable:?}"),
            };
            let [first, second] = ends.map(|end| end.saturating_mul(coefficient));
            [low.saturating_add(first.min(second)), high.saturating_add(first.max(second))]
        })
    }

    /// The least and the greatest value within the bounds of a loop. The least is greater if there is none.
    pub(super) fn range(&self, the_loop: &Loop) -> [i64; 2] {
        let counter = the_loop.counter;
        let reach =
            |bound: &Affine| self.interval(&bound.without(counter))[1].div_euclid(bound.coefficient(counter).abs());
        let reach_on = |side: Side| the_loop.bounds_from(side).map(reach).min().unwrap_or(0).clamp(-1 << 40, 1 << 40);
        if the_loop.guards().any(|guard| self.interval(guard)[1] < 0) {
            return [1, 0];
        }
        [-reach_on(Side::Below), reach_on(Side::Above)]
    }

    pub(super) fn enter_middle(&mut self, the_loop: &Loop) {
        let [first, last] = self.range(the_loop);
        let middle = if let Pace::Leftover(_) = the_loop.pace { last } else { first + (last - first) / 2 };
        self.counters[the_loop.counter.index()] = [middle; 2];
    }
}
