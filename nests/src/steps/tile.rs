//! Strip-mining, which is the first half of tiling. It keeps the order of all iterations, so it is always legal.
//!
//! ```text
//! for i in 0..n        =>    for t in 0..ceil(n / 64)
//!                              for i in 64 * t..min(64 * t + 64, n)
//! ```

use super::{Refusal, Scheduler, Step};
use crate::affine::{Affine, Role};
use crate::constraints::{eliminate, lower_bound, without_redundant};
use crate::tree::{Body, Loop, Pace, Strip};

impl Scheduler<'_> {
    /// A loop over strips of `length` iterations, whose counter has this role.
    pub fn tile(&mut self, mut the_loop: Loop, length: i64, role: Role, given: &[Affine]) -> Result<Loop, Refusal> {
        let counter = the_loop.counter;
        let outer = counter.with_role(role);
        let is_taken = the_loop.inside(given).iter().any(|it| it.mentions(outer))
            || the_loop.body.all_loops().iter().any(|inner| inner.counter == outer);
        if the_loop.pace != Pace::Each || is_taken {
            return Err(Refusal::Form);
        }
        // Any origin is right. One that mentions no other counter lets the strips go outside all other loops.
        let own = Affine::of(counter);
        let origin = the_loop.strip.as_ref().map(|strip| strip.start.clone());
        let origin = origin.or_else(|| lower_bound(&own, &the_loop.inside(given))).unwrap_or_default();
        let start = origin.plus_multiple(&Affine::of(outer), length);
        let in_strip = vec![&own - &start, &start.plus(length - 1) - &own];
        let bounds = [in_strip, the_loop.bounds].concat();

        let outer_bounds = without_redundant(eliminate(bounds.clone(), counter.into()), given);
        the_loop.bounds = without_redundant(bounds, &[given, &outer_bounds].concat());
        the_loop.strip = Some(Strip { start, length });
        let strips = bounded(Loop::new(outer, outer_bounds, Body::of(bounded(the_loop)?)))?;
        self.note(Step::Tile(counter, length));
        Ok(strips)
    }
}

/// A loop that never runs may have lost a bound as redundant, and an elimination may have dropped one.
pub(super) fn bounded(the_loop: Loop) -> Result<Loop, Refusal> {
    if the_loop.is_bounded() { Ok(the_loop) } else { Err(Refusal::Form) }
}
