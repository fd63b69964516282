//! Undoes the carrying of a cell's value from one iteration to the next.
//!
//! ```text
//! s = a[0]
//! for j { a[j + 1] = f(s); s = a[j + 1] }    =>    for j { s = a[j]; a[j + 1] = f(s) }
//! ```
//!
//! The cell may also be the same in each iteration. That is what becomes of `c[i][j] += ...` if its stores have to stay.

use super::{Restorer, assignments, position_of_assignment};
use crate::affine::Affine;
use crate::constraints::implies;
use crate::dependence::may_write;
use crate::term::{Shape, Term};
use crate::tree::{Body, Loop, Node, Side, Statement};

impl Restorer<'_> {
    /// Does it for one scalar of a body, and tells whether there was one.
    pub(super) fn reload(&mut self, body: &mut Body, given: &[Affine]) -> bool {
        self.scalars(body).into_iter().any(|scalar| self.reload_scalar(body, scalar, given).is_some())
    }

    fn reload_scalar(&mut self, body: &mut Body, scalar: Term, given: &[Affine]) -> Option<()> {
        let [start, update] = <[&Statement; 2]>::try_from(assignments(&body.nodes, scalar)).ok()?.map(Clone::clone);
        let started = position_of_assignment(body, scalar)?;
        let position = body.nodes.iter().position(|node| node.holds(update.id)).filter(|&it| it > started)?;
        let the_loop = body.nodes[position].as_loop()?;
        let updated = position_of_assignment(&the_loop.body, scalar)?;
        let cell = update.value;
        let is_cell = matches!(self.terms[cell].shape, Shape::Read(_)) && !self.terms.array_of(cell).is_scalar();
        let rest = &the_loop.body.nodes[updated + 1..];
        let inside = the_loop.inside(given);
        if !is_cell || !update.is_unconditional() || !start.conditions.is_empty() || !starts_at_zero(the_loop) {
            return None;
        }
        // The scalar equals the cell at the end of each iteration...
        if may_write(rest, &[cell], &inside, self.terms) || rest.iter().any(|node| self.reads(node, scalar)) {
            return None;
        }
        // ...and before the first one, whenever there is one.
        let counter = the_loop.counter;
        let first = self.terms.substituted(cell, counter, &Affine::number(-1));
        let between = &body.nodes[started + 1..position];
        if !start.guards.iter().all(|guard| implies(&inside, guard))
            || !self.holds(&body.nodes[..started], first, start.value, given)
            || may_write(between, &[first], given, self.terms)
            || between.iter().any(|node| self.reads(node, scalar))
        {
            return None;
        }
        let is_read_later = body.nodes[position + 1..].iter().any(|node| self.reads(node, scalar));
        if is_read_later && self.terms[cell].mentions(counter) {
            return None;
        }

        let own = self.terms.add_scalar(self.terms[scalar].ty);
        let earlier = self.terms.substituted(cell, counter, &Affine::of(counter).plus(-1));
        let mut rewritten = body.nodes[position].clone();
        rewritten.replace_input(scalar, own, self.terms);
        if let Node::Loop(the_loop) = &mut rewritten {
            the_loop.body.nodes.remove(updated);
            the_loop.body.nodes.insert(0, Statement { target: own, value: earlier, ..update }.into());
            the_loop.body.locals.push(self.terms.cell(own).array);
        }
        body.nodes.splice(position..=position, [rewritten, Statement { value: first, ..start }.into()]);
        body.nodes.remove(started);
        Some(())
    }

    /// Whether a cell has this value after some nodes.
    fn holds(&self, before: &[Node], cell: Term, value: Term, given: &[Affine]) -> bool {
        let watched = [&[cell], &self.terms[value].reads[..]].concat();
        let last_write = before.iter().rfind(|node| may_write(std::slice::from_ref(node), &watched, given, self.terms));
        let stores_it = |it: &Statement| it.target == cell && it.value == value && it.is_unconditional();
        // A value that reads memory may be another one after the store.
        let is_fixed = self.terms[value].reads.iter().all(|&read| self.terms.array_of(read).is_scalar());
        value == cell || (is_fixed && last_write.and_then(Node::as_statement).is_some_and(stores_it))
    }
}

fn starts_at_zero(the_loop: &Loop) -> bool {
    the_loop.bounds_from(Side::Below).eq([&Affine::of(the_loop.counter)])
}
