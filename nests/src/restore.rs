//! Undoes what an optimizer has done to a nest where that hides its form: values that were moved from cells to registers go back,
//! and each counter gets the origin that its subscripts have.
//!
//! A scalar ties together all iterations that it passes through, and a cell only those that touch it. What a register is good
//! for is decided anew once the nest has its schedule.

mod align;
mod homes;
mod inline;
mod reload;

use crate::affine::Affine;
use crate::import::Imported;
use crate::steps::simplify;
use crate::term::{ArrayId, Cell, Term, Terms};
use crate::tree::{Body, Node, Side, Statement, Strip};

/// The state of the passes over one nest.
struct Restorer<'t> {
    terms: &'t mut Terms,
    /// The scalars that are read after the nest.
    results: Vec<Term>,
}

pub fn restore(nest: &mut Imported) {
    let given = &nest.checks.given;
    let results = nest.results.iter().flat_map(|(_, term)| nest.terms[*term].reads.clone()).collect();
    let mut restorer = Restorer { terms: &mut nest.terms, results };
    simplify(&mut nest.body, given);
    restorer.each_body(&mut nest.body, given, Restorer::reread);
    restorer.each_body(&mut nest.body, given, Restorer::remove_scalars);
    // The start of a scalar may have come from one further out, which is gone only now.
    restorer.each_body(&mut nest.body, given, Restorer::remove_scalars);
    restorer.each_body(&mut nest.body, given, |this, body, given| this.move_home(body, homes::Kind::Memory, given));
    simplify(&mut nest.body, given);
    restorer.each_body(&mut nest.body, given, |_, body, given| drop_idle_guards(body, given));
    align::align(&mut nest.body, restorer.terms);
    restorer.each_body(&mut nest.body, given, |_, body, _| find_strips(body));
}

/// Removes each guard of a loop without which nothing in it would run either, as after unswitching.
fn drop_idle_guards(body: &mut Body, given: &[Affine]) {
    for the_loop in body.loops_mut() {
        for guard in the_loop.guards().cloned().collect::<Vec<Affine>>() {
            the_loop.bounds.retain(|bound| *bound != guard);
            let outside = [&the_loop.inside(given)[..], &[guard.negated()]].concat();
            let mut rest = the_loop.body.clone();
            simplify(&mut rest, &outside);
            the_loop.bounds.extend((!rest.nodes.is_empty()).then_some(guard));
        }
    }
}

/// A loop with a known count is its own strip.
fn find_strips(body: &mut Body) {
    for the_loop in body.loops_mut() {
        let start = |bound: &Affine| -&bound.without(the_loop.counter);
        let start = the_loop.bounds_from(Side::Below).next().map(start);
        the_loop.strip = start.zip(the_loop.constant_count()).map(|(start, length)| Strip { start, length });
    }
}

impl Restorer<'_> {
    /// Runs a pass over each body, from the innermost on.
    fn each_body(&mut self, body: &mut Body, given: &[Affine], pass: fn(&mut Self, &mut Body, &[Affine])) {
        for the_loop in body.loops_mut() {
            let inside = the_loop.inside(given);
            self.each_body(&mut the_loop.body, &inside, pass);
        }
        pass(self, body, given);
    }

    fn remove_scalars(&mut self, body: &mut Body, given: &[Affine]) {
        self.inline(body, given);
        self.move_home(body, homes::Kind::Scalar, given);
        while self.reload(body, given) {
            self.each_body(body, given, Self::inline);
        }
    }

    /// The scalars of a body that nothing reads after the nest.
    fn scalars(&mut self, body: &Body) -> Vec<Term> {
        let cell = |&array: &ArrayId| self.terms.read(Cell { array, subscripts: Vec::new() });
        body.locals.iter().map(cell).filter(|scalar| !self.results.contains(scalar)).collect()
    }

    fn reads(&self, node: &Node, cell: Term) -> bool {
        node.statements().iter().any(|statement| statement.reads(self.terms).any(|read| read == cell))
    }

    fn drop_local(&self, body: &mut Body, scalar: Term) {
        body.locals.retain(|&local| local != self.terms.cell(scalar).array);
    }
}

fn assignments(nodes: &[Node], cell: Term) -> Vec<&Statement> {
    nodes.iter().flat_map(Node::statements).filter(|statement| statement.target == cell).collect()
}

/// The position of a statement directly in a body that assigns a cell.
fn position_of_assignment(body: &Body, cell: Term) -> Option<usize> {
    body.nodes.iter().position(|node| node.as_statement().is_some_and(|statement| statement.target == cell))
}

/// Removes the statements that `is_gone` takes, at any depth.
fn remove_statements(body: &mut Body, is_gone: &dyn Fn(&Statement) -> bool) {
    body.nodes.retain(|node| !node.as_statement().is_some_and(is_gone));
    body.loops_mut().for_each(|inner| remove_statements(&mut inner.body, is_gone));
}
