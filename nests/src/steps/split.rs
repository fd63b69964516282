//! Index-set splitting: the part of an inner loop's range that all iterations of a strip share gets a loop of its own.
//! The order of all iterations stays, so it is always legal.
//!
//! ```text
//! for j in start..start + 16            for j in start..start + 16
//!   for k in 0..j               =>        for k in 0..start
//!                                         for k in start..j
//! ```

use itertools::Itertools;

use super::{Scheduler, Step, simplify};
use crate::affine::{Affine, Counter};
use crate::tree::{Body, Loop, Node, Pace, Side, Strip};

impl Scheduler<'_> {
    /// Splits the inner loops of a strip, and gives each rectangle that comes of it a loop of its own where that is legal.
    pub fn separate_rectangles(&mut self, mut the_loop: Loop, given: &[Affine]) -> Body {
        let counter = the_loop.counter;
        let inside = the_loop.inside(given);
        if let Some(strip) = &the_loop.strip {
            the_loop.body = the_loop.body.map_loops(|inner| self.split(inner, counter, strip, &inside));
        }
        let is_rectangle = |node: &Node| node.as_loop().is_some_and(|inner| is_rectangular(inner, counter));
        self.distribute(the_loop, &is_rectangle, given)
    }

    fn split(&mut self, inner: Loop, outer: Counter, strip: &Strip, given: &[Affine]) -> Body {
        let moving = |side: Side| inner.bounds_from(side).filter(|it| it.mentions(outer)).at_most_one().ok();
        let Some((below, above)) = moving(Side::Below).zip(moving(Side::Above)) else { return Body::of(inner) };
        if inner.pace != Pace::Each || is_rectangular(&inner, outer) || inner.guards().any(|it| it.mentions(outer)) {
            return Body::of(inner);
        }
        // What a bound says in the iteration of the strip where it says most.
        let strictest = |bound: &Affine| {
            let offset = if bound.coefficient(outer) > 0 { 0 } else { strip.length - 1 };
            bound.substituted(outer, &strip.start.plus(offset))
        };
        let below = below.map(strictest);
        let above = above.map(strictest);
        let fixed = inner.bounds.iter().filter(|it| !it.mentions(outer));
        let shared = fixed.chain(&below).chain(&above).cloned().collect_vec();
        let before = below.iter().map(|below| inner.inside(&[below.negated()]));
        let after =
            above.iter().map(|above| inner.inside(&below.iter().cloned().chain([above.negated()]).collect_vec()));

        let mut parts = Body::default();
        for bounds in before.chain([shared]).chain(after) {
            let mut part = Body::of(Loop { bounds, ..inner.clone() });
            simplify(&mut part, given);
            parts.append(part);
        }
        self.note(Step::Split(inner.counter, outer));
        parts
    }
}

/// Whether an inner loop has the same range in each iteration of an outer one.
pub(super) fn is_rectangular(inner: &Loop, outer: Counter) -> bool {
    !inner.bounds.iter().any(|bound| bound.mentions(outer))
}
