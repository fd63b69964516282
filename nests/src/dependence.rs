//! Whether two accesses can touch one cell, in iterations that stand in some order.
//!
//! The counters of the first access keep their names, and those of the second become their twins. The two meet if integers
//! satisfy the bounds of both, the equations of their subscripts, and the order. Loops around both are in one iteration.

use itertools::Itertools;
use vplan_ir::Location;

use crate::affine::{Affine, Counter, Variable};
use crate::constraints::is_empty_with;
use crate::term::{ArrayId, Term, Terms};
use crate::tree::{Loop, Node, Statement};

/// A statement's read or write of one cell.
#[derive(Clone, Debug)]
pub struct Access<'t> {
    pub cell: Term,
    pub writes: bool,
    /// The loops around it, from the outermost that is looked at.
    pub loops: Vec<&'t Loop>,
    /// `None` for a look at the cell from outside all those loops.
    pub statement: Option<&'t Statement>,
}

/// Two accesses that may touch one cell in an order that a step would change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependence {
    pub array: ArrayId,
    pub locations: [Option<Location>; 2],
}

impl<'t> Access<'t> {
    /// Those in `nodes`, which lie in `loops`. Arrays that are local to a loop in the nodes are left out.
    pub fn all_in(nodes: &'t [Node], loops: &[&'t Loop], terms: &Terms) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for node in nodes {
            match node {
                Node::Loop(inner) => found.extend(Self::across(inner, loops, terms)),
                Node::Statement(statement) => {
                    let reads = statement.reads(terms).sorted_unstable().dedup().map(|cell| (cell, false));
                    let cells = reads.chain([(statement.target, true)]);
                    let statement = Some(statement);
                    found.extend(cells.map(|(cell, writes)| Self { cell, writes, loops: loops.to_vec(), statement }));
                }
            }
        }
        found
    }

    /// Those that different iterations of a loop may share.
    pub fn across(the_loop: &'t Loop, around: &[&'t Loop], terms: &Terms) -> Vec<Self> {
        let mut found = Self::all_in(&the_loop.body.nodes, &[around, &[the_loop]].concat(), terms);
        found.retain(|access| !the_loop.body.locals.contains(&terms.cell(access.cell).array));
        found
    }

    /// One that stands beside the nodes that it is compared with.
    pub fn beside(cell: Term, writes: bool) -> Self {
        Self { cell, writes, loops: Vec::new(), statement: None }
    }

    /// The constraints on its counters.
    pub fn domain(&self) -> impl Iterator<Item = &'t Affine> {
        self.loops.iter().flat_map(|it| &it.bounds).chain(self.statement.into_iter().flat_map(|it| &it.guards))
    }

    /// Whether one of the two is a write, and `other` may touch this one's cell in such an order.
    pub fn meets(&self, other: &Self, order: &Order, given: &[Affine], terms: &Terms) -> bool {
        let [mine, theirs] = [self.cell, other.cell].map(|cell| terms.cell(cell));
        if mine.array != theirs.array || !(self.writes || other.writes) {
            return false;
        }
        let twins = other.loops.iter().map(|it| it.counter).collect_vec();
        let pairs = mine.subscripts.iter().zip(&theirs.subscripts);
        let equations = pairs.map(|(mine, theirs)| mine - &theirs.twinned(&twins)).collect_vec();
        // Most pairs are settled by a subscript that is just a counter, which the order says to differ.
        let forbids = |equation: &Affine| {
            let breaks = |needed: &Affine| needed.distance_from(equation).is_some_and(|slack| slack < 0);
            order.0.iter().any(|needed| breaks(needed) || needed.distance_from(&-equation).is_some_and(|it| it < 0))
        };
        let constraints = || {
            let own = given.iter().chain(self.domain()).chain(&order.0).cloned();
            own.chain(other.domain().map(|it| it.twinned(&twins))).collect()
        };
        !equations.iter().any(forbids) && !is_empty_with(equations, constraints)
    }
}

/// Constraints on where the second of two accesses is, as seen from the first.
#[derive(Clone, Debug, Default)]
pub struct Order(Vec<Affine>);

impl Order {
    /// The second is also in a later iteration of this loop.
    pub fn later_in(self, counter: Counter) -> Self {
        self.with(distance_in(counter).plus(-1))
    }

    pub fn earlier_in(self, counter: Counter) -> Self {
        self.with(distance_in(counter).negated())
    }

    pub fn no_earlier_in(self, counter: Counter) -> Self {
        self.with(distance_in(counter))
    }

    fn with(mut self, constraint: Affine) -> Self {
        self.0.push(constraint);
        self
    }
}

fn distance_in(counter: Counter) -> Affine {
    &Affine::of(Variable::Twin(counter)) - &Affine::of(counter)
}

/// A dependence from one of `first` to one of `second` in this order, unless there can be none.
pub fn find(
    first: &[Access<'_>],
    second: &[Access<'_>],
    order: &Order,
    given: &[Affine],
    terms: &Terms,
) -> Option<Dependence> {
    let mut pairs = first.iter().cartesian_product(second);
    let (from, to) = pairs.find(|(from, to)| from.meets(to, order, given, terms))?;
    let locations = [from, to].map(|access| access.statement.and_then(|statement| statement.location));
    Some(Dependence { array: terms.cell(from.cell).array, locations })
}

/// Whether `nodes` may write one of these cells.
pub fn may_write(nodes: &[Node], cells: &[Term], given: &[Affine], terms: &Terms) -> bool {
    let is_read = |target: Term| cells.iter().any(|&cell| terms.cell(cell).array == terms.cell(target).array);
    if !nodes.iter().flat_map(Node::statements).any(|statement| is_read(statement.target)) {
        return false;
    }
    let reads = cells.iter().map(|&cell| Access::beside(cell, false)).collect_vec();
    find(&reads, &Access::all_in(nodes, &[], terms), &Order::default(), given, terms).is_some()
}
