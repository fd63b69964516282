//! Interchange of two loops, of which one is all the body of the other, and any permutation by way of that.
//!
//! ```text
//! for i in 0..n            =>    for j in 0..n
//!   for j in 0..=i                 for i in j..n
//! ```

use super::tile::bounded;
use super::{Refusal, Scheduler, Step};
use crate::affine::{Affine, Counter};
use crate::constraints::{eliminate, without_redundant};
use crate::dependence::{self, Access, Order};
use crate::tree::{Body, Loop, Pace, StatementId};

impl Scheduler<'_> {
    /// Two iterations change their order only if one is later in the outer loop and earlier in the inner one. So the step is
    /// legal if no dependence goes that way.
    pub fn interchange(&mut self, outer: &Loop, given: &[Affine]) -> Result<Loop, Refusal> {
        let inner = outer.body.only_loop().ok_or(Refusal::Form)?;
        // A local of the outer loop lasts for a whole run of the inner one, and those runs would take turns.
        if outer.pace != Pace::Each || inner.pace != Pace::Each || !outer.body.locals.is_empty() {
            return Err(Refusal::Form);
        }
        let accesses = Access::across(outer, &[], self.terms);
        let crossing = Order::default().later_in(outer.counter).earlier_in(inner.counter);
        if let Some(found) = dependence::find(&accesses, &accesses, &crossing, given, self.terms) {
            return Err(Refusal::Dependence(found));
        }

        let [outer_bounds, inner_bounds] = nested_bounds(outer.inside(&inner.bounds), outer.counter, given);
        let new_inner = Loop { bounds: inner_bounds, ..outer.with_body(inner.body.clone()) };
        let mut new_outer = Loop { bounds: outer_bounds, ..inner.with_body(Body::of(bounded(new_inner)?)) };
        new_outer.strip.take_if(|strip| strip.start.mentions(outer.counter));
        self.note(Step::Interchange(outer.counter, inner.counter));
        bounded(new_outer)
    }

    /// Gives the loops around a statement this order, from `the_loop` inward. Whatever else is in their way gets loops of its own.
    pub fn permute(
        &mut self,
        the_loop: Loop,
        order: &[Counter],
        id: StatementId,
        given: &[Affine],
    ) -> Result<Body, Refusal> {
        let [first, rest @ ..] = order else { return Ok(Body::of(the_loop)) };
        let mut body = self.raise(the_loop, *first, id, given)?;
        if !rest.is_empty() {
            self.rewrite_around(&mut body, id, |this, mut outer| {
                let inside = outer.inside(given);
                this.rewrite_around(&mut outer.body, id, |this, inner| this.permute(inner, rest, id, &inside))?;
                Ok(Body::of(outer))
            })?;
        }
        Ok(body)
    }

    /// Makes the loop of `counter` the outermost one around a statement.
    fn raise(
        &mut self,
        mut the_loop: Loop,
        counter: Counter,
        id: StatementId,
        given: &[Affine],
    ) -> Result<Body, Refusal> {
        if the_loop.counter == counter {
            return Ok(Body::of(the_loop));
        }
        let inside = the_loop.inside(given);
        self.rewrite_around(&mut the_loop.body, id, |this, inner| this.raise(inner, counter, id, &inside))?;
        let mut parts = self.isolate(the_loop, id, given)?;
        self.rewrite_around(&mut parts, id, |this, part| this.interchange(&part, given).map(Body::of))?;
        Ok(parts)
    }
}

/// The bounds of an outer and an inner loop that together have just the iterations which satisfy `constraints`.
pub(super) fn nested_bounds(constraints: Vec<Affine>, inner: Counter, given: &[Affine]) -> [Vec<Affine>; 2] {
    let own = constraints.iter().filter(|it| it.mentions(inner)).cloned().collect();
    let outer_bounds = without_redundant(eliminate(constraints, inner.into()), given);
    let inner_bounds = without_redundant(own, &[given, &outer_bounds].concat());
    [outer_bounds, inner_bounds]
}
