//! The steps of a schedule. Each takes a loop and gives what runs in its place, with the same results bit for bit.
//!
//! A step asks for the dependences of the tree as it finds it. So steps compose in any order.

mod copy;
mod distribute;
mod fuse;
mod interchange;
mod jam;
mod lanes;
mod registers;
mod split;
mod tile;

pub use self::lanes::{is_reduction, may_give_lanes};
pub use self::registers::always_runs;
use crate::affine::{Affine, Counter};
use crate::constraints::{is_empty, without_redundant};
use crate::dependence::Dependence;
use crate::term::Terms;
use crate::tree::{Body, Loop, Node, StatementId};

/// A step that was taken, for the user to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Distribute(Counter),
    Fuse(Counter),
    /// The outer loop, and the inner one, before they changed places.
    Interchange(Counter, Counter),
    Tile(Counter, i64),
    /// A loop whose range is split, and the one whose strips it is split at.
    Split(Counter, Counter),
    /// The inner loop, the outer one, and the factor.
    Skew(Counter, Counter, i64),
    Jam(Counter, i64),
    /// The loop in front of which a strip is copied, and the bytes of the buffer.
    Copy(Counter, u64),
}

/// Why a step is not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Dependence(Dependence),
    /// The loops do not have the form that the step works on.
    Form,
}

/// Takes steps, and notes them.
pub struct Scheduler<'t> {
    pub terms: &'t mut Terms,
    pub steps: Vec<Step>,
}

impl<'t> Scheduler<'t> {
    pub fn new(terms: &'t mut Terms) -> Self {
        Self { terms, steps: Vec::new() }
    }

    /// Replaces the first loop of `body` that holds a statement.
    pub fn rewrite_around(
        &mut self,
        body: &mut Body,
        id: StatementId,
        rewrite: impl FnOnce(&mut Self, Loop) -> Result<Body, Refusal>,
    ) -> Result<(), Refusal> {
        let position = body.nodes.iter().position(|node| node.holds(id)).ok_or(Refusal::Form)?;
        let Node::Loop(the_loop) = &body.nodes[position] else { return Err(Refusal::Form) };
        let rewritten = rewrite(self, the_loop.clone())?;
        body.splice(position, rewritten);
        Ok(())
    }

    /// The same for the loop of `counter` around that statement, at any depth. `rewrite` also gets what holds there.
    pub fn rewrite_at(
        &mut self,
        body: &mut Body,
        (id, counter): (StatementId, Counter),
        given: &[Affine],
        rewrite: &mut impl FnMut(&mut Self, Loop, &[Affine]) -> Result<Body, Refusal>,
    ) -> Result<(), Refusal> {
        self.rewrite_around(body, id, |this, mut the_loop| {
            if the_loop.counter == counter {
                return rewrite(this, the_loop, given);
            }
            let inside = the_loop.inside(given);
            this.rewrite_at(&mut the_loop.body, (id, counter), &inside, rewrite)?;
            Ok(Body::of(the_loop))
        })
    }

    fn note(&mut self, step: Step) {
        if !self.steps.contains(&step) {
            self.steps.push(step);
        }
    }
}

/// Removes what never runs where `given` holds, and the bounds and guards that say nothing there.
pub fn simplify(body: &mut Body, given: &[Affine]) {
    body.nodes.retain_mut(|node| {
        let own = match node {
            Node::Loop(the_loop) => &mut the_loop.bounds,
            Node::Statement(statement) => &mut statement.guards,
        };
        if !own.is_empty() && is_empty([given, own].concat()) {
            return false;
        }
        *own = without_redundant(std::mem::take(own), given);
        let Node::Loop(the_loop) = node else { return true };
        let inside = the_loop.inside(given);
        simplify(&mut the_loop.body, &inside);
        // The last bound on a side is redundant only if the loop never runs.
        the_loop.is_bounded() && !the_loop.body.nodes.is_empty()
    });
}
