//! Forward substitution, which undoes the hoisting of loads and the forwarding of stores.
//!
//! ```text
//! t = a[i][k]                          for j { c[i][j] += a[i][k] * b[k][j] }
//! for j { c[i][j] += t * b[k][j] }  =>
//! ```

use super::{Restorer, assignments, position_of_assignment, remove_statements};
use crate::affine::Affine;
use crate::dependence::may_write;
use crate::term::Term;
use crate::tree::{Body, Node};

impl Restorer<'_> {
    /// Puts the value of each scalar that is assigned once in its place, and removes the scalars that nothing reads.
    ///
    /// Such a scalar comes from a value in SSA form, so whatever reads it runs only after its assignment has.
    pub(super) fn inline(&mut self, body: &mut Body, given: &[Affine]) {
        for scalar in self.scalars(body) {
            let values = assignments(&body.nodes, scalar).iter().map(|it| it.value).collect::<Vec<Term>>();
            if values.iter().any(|&value| self.terms[value].is_pinned) {
                continue;
            }
            if let (&[value], Some(position)) = (&values[..], position_of_assignment(body, scalar)) {
                self.replace_while_unchanged(&mut body.nodes[position + 1..], scalar, value, &[value], given);
            }
            if !body.nodes.iter().any(|node| self.reads(node, scalar)) {
                remove_statements(body, &|statement| statement.target == scalar);
                self.drop_local(body, scalar);
            }
        }
    }

    /// Has the statements after a store read its cell, where they would compute its value again.
    pub(super) fn reread(&mut self, body: &mut Body, given: &[Affine]) {
        for position in 0..body.nodes.len() {
            let Some(store) = body.nodes[position].as_statement().filter(|it| it.is_unconditional()) else { continue };
            let (cell, value) = (store.target, store.value);
            // A constant is not taken from a cell that just happens to hold it.
            if !self.terms.array_of(cell).is_scalar() && !self.terms[value].reads.is_empty() {
                self.replace_while_unchanged(&mut body.nodes[position + 1..], value, cell, &[cell, value], given);
            }
        }
    }

    /// Puts `new` in the place of `old`, up to the first write that may change one of the `watched` terms.
    fn replace_while_unchanged(
        &mut self,
        nodes: &mut [Node],
        old: Term,
        new: Term,
        watched: &[Term],
        given: &[Affine],
    ) {
        let cells: Vec<Term> = watched.iter().flat_map(|&term| self.terms[term].reads.clone()).collect();
        for node in nodes {
            let changes = may_write(std::slice::from_ref(node), &cells, given, self.terms);
            // A statement reads before it writes.
            if !changes || node.as_statement().is_some() {
                node.replace_input(old, new, self.terms);
            }
            if changes {
                return;
            }
        }
    }
}
