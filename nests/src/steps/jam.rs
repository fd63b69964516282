//! Unroll and jam: a few iterations of an outer loop run together in its inner loops, and share what they load.
//!
//! ```text
//! for i in 0..n                      for i in 0..n - 1, every 2
//!   for k { s[i] += x[k] }     =>      for k { s[i] += x[k]; s[i + 1] += x[k] }
//!                                    for i in what is left over { ... }
//! ```
//!
//! The copies are a short loop at first. That sinks by splitting, distribution and interchange, each as far as it is legal.
//! With a *lag*, the inner loops are skewed first, so that each copy runs behind the one before it: a wavefront.

use itertools::Itertools;

use super::split::is_rectangular;
use super::{Refusal, Scheduler, Step, simplify};
use crate::affine::{Affine, Counter, Role};
use crate::dependence::Dependence;
use crate::term::{Array, ArrayId, Cell};
use crate::tree::{Body, Loop, Pace, Strip};

/// What has come of sinking the copies.
#[derive(Default)]
struct Sunk {
    /// The loops that they have got into.
    passed: usize,
    obstacle: Option<Dependence>,
}

impl Scheduler<'_> {
    /// It is refused unless the copies get into some inner loop.
    pub fn jam(&mut self, the_loop: Loop, factor: i64, lag: i64, given: &[Affine]) -> Result<Body, Refusal> {
        let counter = the_loop.counter;
        if the_loop.pace != Pace::Each || counter.role != Role::Iteration {
            return Err(Refusal::Form);
        }
        let has_room = |bound: &Affine| bound.plus(bound.coefficient(counter).min(0) * (factor - 1));
        let bounds = the_loop.bounds.iter().map(has_room).collect_vec();
        let inside = [given, &bounds].concat();

        let copies = self.copies_of(&the_loop, factor, lag);
        let copy = copies.counter;
        let mut sunk = Sunk::default();
        let mut body = self.sink(copies, &inside, &mut sunk);
        if sunk.passed == 0 {
            return Err(sunk.obstacle.map_or(Refusal::Form, Refusal::Dependence));
        }
        body = self.unroll(body, copy, factor, &mut Vec::new());
        self.note(Step::Jam(counter, factor));

        let mut result = Body::of(Loop { pace: Pace::Every(factor), ..Loop::new(counter, bounds, body) });
        if the_loop.constant_count().is_none_or(|count| count % factor != 0) {
            result.nodes.push(Loop { pace: Pace::Leftover(factor), ..the_loop }.into());
        }
        simplify(&mut result, given);
        Ok(result)
    }

    /// A loop over the next `factor` iterations.
    fn copies_of(&mut self, the_loop: &Loop, factor: i64, lag: i64) -> Loop {
        let counter = the_loop.counter;
        let copy = counter.with_role(Role::Copy);
        let number = Affine::of(copy);
        let mut body = the_loop.body.clone();
        body.substitute(counter, &(&Affine::of(counter) + &number), self.terms);
        for inner in body.loops_mut().filter(|_| lag != 0) {
            inner.shift(&number.times(lag), self.terms);
            self.note(Step::Skew(inner.counter, counter, lag));
        }
        let bounds = vec![number.clone(), number.negated().plus(factor)];
        Loop { strip: Some(Strip { start: Affine::default(), length: factor }), ..Loop::new(copy, bounds, body) }
    }

    fn sink(&mut self, copies: Loop, given: &[Affine], sunk: &mut Sunk) -> Body {
        if copies.is_innermost() {
            return Body::of(copies);
        }
        self.separate_rectangles(copies, given).map_loops(|part| {
            if !part.body.only_loop().is_some_and(|inner| is_rectangular(inner, part.counter)) {
                return Body::of(part);
            }
            match self.interchange(&part, given) {
                Ok(mut outer) => {
                    sunk.passed += 1;
                    let inside = outer.inside(given);
                    // The range of the copies is the same everywhere, whatever the interchange has made of it.
                    let whole = |inner: Loop| Loop { bounds: part.bounds.clone(), ..inner };
                    outer.body = outer.body.map_loops(|inner| self.sink(whole(inner), &inside, sunk));
                    Body::of(outer)
                }
                Err(refusal) => {
                    if let Refusal::Dependence(found) = refusal {
                        sunk.obstacle = Some(found);
                    }
                    Body::of(part)
                }
            }
        })
    }

    /// Spells out the loops over the copies. A local that was expanded over those becomes one for each copy: `parted` has them.
    fn unroll(
        &mut self,
        mut body: Body,
        copy: Counter,
        factor: i64,
        parted: &mut Vec<(ArrayId, Vec<ArrayId>)>,
    ) -> Body {
        let is_expanded = |local: &mut ArrayId, body: &Body| {
            let mut cells = body.statements().into_iter().map(|statement| self.terms.cell(statement.target));
            cells.any(|cell| cell.array == *local && cell.subscripts.first() == Some(&Affine::of(copy)))
        };
        let mut locals = std::mem::take(&mut body.locals);
        for expanded in locals.extract_if(.., |local| is_expanded(local, &body)).collect_vec() {
            let one = Array::local(self.terms[expanded].element, self.terms[expanded].lengths()[1..].to_vec());
            let each = (0..factor).map(|_| self.terms.add_array(one.clone())).collect_vec();
            locals.extend(&each);
            parted.push((expanded, each));
        }
        body.locals = locals;
        body.map_loops(|mut the_loop| {
            if the_loop.counter != copy {
                the_loop.body = self.unroll(the_loop.body, copy, factor, parted);
                return Body::of(the_loop);
            }
            let is_parted =
                |(array, _): &(ArrayId, _)| the_loop.body.nodes.iter().any(|it| it.touches(*array, self.terms));
            // What is not jammed runs seldom, and is not worth its copies.
            if !the_loop.is_innermost() && !parted.iter().any(is_parted) {
                return Body::of(the_loop);
            }
            let mut all = Body::default();
            (0..factor).for_each(|number| all.append(self.one_copy(&the_loop, number, parted)));
            all
        })
    }

    fn one_copy(&mut self, copies: &Loop, number: i64, parted: &[(ArrayId, Vec<ArrayId>)]) -> Body {
        let mut body = copies.body.clone();
        for (expanded, each) in parted {
            let array = each[number as usize];
            body.map_cells(*expanded, self.terms, &mut |cell| Cell {
                array,
                subscripts: cell.subscripts[1..].to_vec(),
            });
        }
        for position in 0..body.locals.len() {
            let array = self.terms.add_array(self.terms[body.locals[position]].clone());
            let shared = std::mem::replace(&mut body.locals[position], array);
            body.map_cells(shared, self.terms, &mut |cell| Cell { array, ..cell.clone() });
        }
        body.substitute(copies.counter, &Affine::number(number), self.terms);
        body
    }
}
