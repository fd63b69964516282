//! Fusion: two neighbouring loops over the same range become one, so that the second finds the data of the first nearby.

use itertools::Itertools;

use super::{Refusal, Scheduler, Step};
use crate::affine::Affine;
use crate::dependence::{self, Access, Order};
use crate::tree::{Body, Loop, Node, Pace};

impl Scheduler<'_> {
    /// An iteration of `second` gets ahead of the later ones of `first`. So it must not depend on those.
    fn fuse(&mut self, first: &Loop, second: &Loop, given: &[Affine]) -> Result<Loop, Refusal> {
        let counter = first.counter;
        let renamed = Affine::of(counter);
        let bounds = second.bounds.iter().map(|bound| bound.substituted(second.counter, &renamed));
        let is_taken = second.body.all_loops().iter().any(|inner| inner.counter == counter);
        let are_alike = first.pace == Pace::Each && second.pace == Pace::Each;
        if is_taken || !are_alike || !bounds.sorted().eq(first.bounds.iter().cloned().sorted()) {
            return Err(Refusal::Form);
        }
        let mut late = first.with_body(second.body.clone());
        late.body.substitute(second.counter, &renamed, self.terms);

        let [early_accesses, late_accesses] = [first, &late].map(|it| Access::across(it, &[], self.terms));
        let overtaking = Order::default().earlier_in(counter);
        if let Some(found) = dependence::find(&early_accesses, &late_accesses, &overtaking, given, self.terms) {
            return Err(Refusal::Dependence(found));
        }
        let mut fused = first.with_body(first.body.clone());
        fused.body.append(late.body);
        fused.body.locals = fused.body.locals.into_iter().unique().collect();
        self.note(Step::Fuse(counter));
        Ok(fused)
    }

    /// Fuses all neighbours in a body that can be, and then those that come to be neighbours inside them.
    pub fn fuse_all(&mut self, body: &mut Body, given: &[Affine]) {
        for node in std::mem::take(&mut body.nodes) {
            let loops = body.nodes.last().and_then(Node::as_loop).zip(node.as_loop());
            let Some(Ok(mut fused)) = loops.map(|(first, second)| self.fuse(first, second, given)) else {
                body.nodes.push(node);
                continue;
            };
            let inside = fused.inside(given);
            self.fuse_all(&mut fused.body, &inside);
            body.nodes.pop();
            body.nodes.push(fused.into());
        }
    }
}
