//! Moves a scalar into the cell that its result ends up in, its *home*.
//!
//! ```text
//! s = 0                        c[i][j] = 0
//! for k { s += ... }     =>    for k { c[i][j] += ... }
//! c[i][j] = max(s, 0)          c[i][j] = max(c[i][j], 0)
//! ```

use itertools::Itertools;

use super::{Restorer, remove_statements};
use crate::affine::Affine;
use crate::constraints::{implies, is_empty};
use crate::dependence::{self, Access, Order};
use crate::term::{Term, Terms};
use crate::tree::{Body, Node, Statement};

/// What a home may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Memory,
}

impl Restorer<'_> {
    pub(super) fn move_home(&mut self, body: &mut Body, kind: Kind, given: &[Affine]) {
        for scalar in self.scalars(body) {
            let Some(home) = self.home_of(body, scalar, given) else { continue };
            if self.terms.array_of(home).is_scalar() == (kind == Kind::Scalar) {
                let cell = self.terms.cell(home).clone();
                body.map_cells(self.terms.cell(scalar).array, self.terms, &mut |_| cell.clone());
                remove_statements(body, &|statement| statement.target == statement.value);
                self.drop_local(body, scalar);
                merge_arms(body, home, given, self.terms);
            }
        }
    }

    /// The cell has to be sure of its last write, and nothing may look at it or write it while the scalar lives there.
    fn home_of(&self, body: &Body, scalar: Term, given: &[Affine]) -> Option<Term> {
        let terms = &*self.terms;
        let mentions = body.nodes.iter().positions(|node| node.touches(terms.cell(scalar).array, terms)).collect_vec();
        let (&last, earlier) = mentions.split_last()?;
        let ending = body.nodes[last].as_statement().filter(|it| it.conditions.is_empty() && it.target != scalar)?;
        let home = ending.target;
        if terms[home].ty != terms[scalar].ty || earlier.iter().all(|&it| body.nodes[it].as_loop().is_none()) {
            return None;
        }

        let mut accesses = Access::all_in(&body.nodes[earlier[0]..=last], &[], terms);
        let is_sure = |access: &Access<'_>| {
            let domain = given.iter().chain(access.domain()).cloned().collect_vec();
            ending.guards.iter().all(|guard| implies(&domain, guard))
        };
        if !accesses.iter().filter(|access| access.cell == scalar && access.writes).all(is_sure) {
            return None;
        }
        // The first statement reads before the scalar has moved in, and the last writes after it has left.
        let starting = body.nodes[earlier[0]].as_statement();
        let is_in =
            |access: &Access<'_>, statement: &Statement| access.statement.is_some_and(|it| std::ptr::eq(it, statement));
        accesses
            .retain(|it| if it.writes { !is_in(it, ending) } else { !starting.is_some_and(|first| is_in(it, first)) });
        let known = [given, &ending.guards].concat();
        dependence::find(&[Access::beside(home, true)], &accesses, &Order::default(), &known, terms)
            .is_none()
            .then_some(home)
    }
}

/// `if g { x = v } ... if !g { x = v }` becomes one assignment. Those come from a phi after a loop that may be skipped.
fn merge_arms(body: &mut Body, cell: Term, given: &[Affine], terms: &Terms) {
    let assigns = |node: &Node| node.as_statement().is_some_and(|it| it.target == cell);
    let Some((early, late)) = body.nodes.iter().positions(assigns).next_tuple() else { return };
    let Some((first, second)) = body.nodes[early].as_statement().zip(body.nodes[late].as_statement()) else { return };
    let mut ways_past = first.guards.iter().cartesian_product(&second.guards);
    let are_arms = is_empty([given, &first.guards, &second.guards].concat())
        && ways_past.all(|(mine, theirs)| is_empty([given, &[mine.negated(), theirs.negated()]].concat()));
    if !are_arms || first.value != second.value || !first.conditions.is_empty() || !second.conditions.is_empty() {
        return;
    }
    // Where the second runs, nothing between the two may.
    let between = Access::all_in(&body.nodes[early + 1..late], &[], terms);
    if between
        .iter()
        .all(|access| is_empty(given.iter().chain(&second.guards).chain(access.domain()).cloned().collect()))
    {
        body.nodes[early] = Statement { guards: Vec::new(), ..first.clone() }.into();
        body.nodes.remove(late);
    }
}
