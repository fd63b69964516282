//! The last step of each schedule: which loops give the lanes.

use itertools::Itertools;
use vplan_ir::target::Target;

use super::{Found, Search, Site, separated};
use crate::affine::Role;
use crate::steps::{Scheduler, may_give_lanes};
use crate::term::Terms;
use crate::tree::{Body, Lanes, Loop, Pace};

/// The vectors in flight that are tried for a loop with inner loops. An innermost one has the first.
const UNROLL_FACTORS: [u32; 3] = [2, MAX_UF, 1];
const MAX_UF: u32 = 4;
/// The vectors in a strip of a triangle. With more, more of it would lie outside the rectangles.
const TRIANGLE_UF: u32 = 2;

impl Search<'_> {
    /// The best lanes for a loop and for those in it, with all loops left in their order.
    pub fn settle(&mut self, the_loop: &Loop, site: &Site) -> Found {
        let from_inner = self.descend(the_loop, site, Self::settle);
        from_inner.or(self.with_own_lanes(the_loop, site))
    }

    /// The same with no step at all, and with lanes only from the loops that `may_have_lanes` takes.
    pub fn plain(&mut self, the_loop: &Loop, site: &Site, may_have_lanes: &dyn Fn(&Loop) -> bool) -> Found {
        let from_inner = self.descend(the_loop, site, |this, inner, site| this.plain(inner, site, may_have_lanes));
        from_inner.or(may_have_lanes(the_loop).then(|| self.as_lanes(the_loop, site)).flatten())
    }

    /// Takes the lanes from each loop that has too little of the time to make up for their code. Only the whole nest can tell.
    pub fn without_idle_lanes(&self, mut found: Found, site: &Site) -> Found {
        let count = found.body.all_loops().iter().filter(|it| it.lanes.is_some()).count();
        for position in (0..count).rev() {
            let mut body = found.body.clone();
            drop_lanes(&mut body, &mut (0..).map(|it| it == position));
            let scalar = self.costed(body, found.steps.clone(), site);
            found = found.or(Some(scalar));
        }
        found
    }

    pub(super) fn with_own_lanes(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        let is_triangular = the_loop.body.loops().flat_map(|it| &it.bounds).any(|it| it.mentions(the_loop.counter));
        if is_triangular { self.in_rectangles(the_loop, site) } else { self.as_lanes(the_loop, site) }
    }

    fn as_lanes(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        let most = the_loop.strip.as_ref().map_or(i64::MAX, |strip| strip.length);
        let vf = lanes_of_register(the_loop, self.terms, self.target).min(1 << most.clamp(1, u32::MAX.into()).ilog2());
        if the_loop.pace != Pace::Each || the_loop.counter.role != Role::Iteration || vf < 2 {
            return None;
        }
        may_give_lanes(the_loop, &site.held, &site.given, self.terms).ok()?;
        // Transposes and gathers are best left to the loop vectorizer, which knows more ways to do them.
        let cells = the_loop.body.loops().flat_map(|it| it.body.statements()).flat_map(|it| it.cells(self.terms));
        let mut moving = cells.filter(|&cell| self.terms[cell].mentions(the_loop.counter));
        let is_exact =
            !the_loop.is_innermost() && moving.all(|cell| self.terms.cell(cell).is_consecutive_in(the_loop.counter));

        let whole_strip = u32::try_from(most / i64::from(vf)).ok().filter(|&uf| is_exact && uf <= MAX_UF);
        let factors = whole_strip.into_iter().chain(UNROLL_FACTORS).filter(|&uf| i64::from(vf * uf) <= most).unique();
        let found = factors.take(if the_loop.is_innermost() { 1 } else { UNROLL_FACTORS.len() }).map(|uf| {
            let mut vectorized = Loop { lanes: Some(Lanes { vf, uf, is_exact }), ..the_loop.clone() };
            vectorized.registers.carried.clear();
            self.costed(Body::of(vectorized), Vec::new(), site)
        });
        found.reduce(|best, other| best.or(Some(other)))
    }

    /// Lanes for the part of a triangle that all iterations of a strip share. The rest of it stays in its order.
    fn in_rectangles(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        if the_loop.counter.role != Role::Iteration {
            return None;
        }
        let length = i64::from(TRIANGLE_UF * lanes_of_register(the_loop, self.terms, self.target));
        let lanes_or_inner = |this: &mut Self, part: &Loop, site: &Site| this.plain(part, site, &|_| true);
        if the_loop.strip.as_ref().is_some_and(|strip| strip.length <= 2 * length) {
            let separate =
                |scheduler: &mut Scheduler<'_>| separated(scheduler.separate_rectangles(the_loop.clone(), &site.given));
            return self.attempt(site, separate, lanes_or_inner).ok();
        }
        let in_strips = |scheduler: &mut Scheduler<'_>| {
            let mut strips = scheduler.tile(the_loop.clone(), length, Role::Strip, &site.given)?;
            let inside = strips.inside(&site.given);
            strips.body = separated(strips.body.map_loops(|strip| scheduler.separate_rectangles(strip, &inside)))?;
            Ok(Body::of(strips))
        };
        self.attempt(site, in_strips, |this, strips, site| this.descend(strips, site, lanes_or_inner)).ok()
    }
}

/// `drops` says it for each loop that has lanes, in turn.
fn drop_lanes(body: &mut Body, drops: &mut dyn Iterator<Item = bool>) {
    for the_loop in body.loops_mut() {
        the_loop.lanes.take_if(|_| drops.next() == Some(true));
        drop_lanes(&mut the_loop.body, drops);
    }
}

/// How many of the widest values that a loop computes fit in one register.
pub fn lanes_of_register(the_loop: &Loop, terms: &Terms, target: &Target) -> u32 {
    let roots = the_loop.body.statements().into_iter().flat_map(|it| it.inputs().chain([it.target])).collect_vec();
    let data = terms.parts(roots).into_iter().filter(|&term| !terms[term].reads.is_empty());
    target.vector_bits / data.map(|term| terms[term].ty.bits()).max().unwrap_or(0).max(8)
}
