//! Distribution: the parts of a body get loops of their own.
//!
//! ```text
//! for j in strip                 for j in strip { s[j - start] = 0 }
//!   s = 0                  =>    for j in strip { for k { s[j - start] += ... } }
//!   for k { s += ... }           for j in strip { c[j] += s[j - start] }
//!   c[j] += s
//! ```
//!
//! The nodes of the body are sorted by their dependences, and those on a cycle stay together. A local that several parts use
//! gets a cell for each iteration (*scalar expansion*), which takes a loop with a known strip.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::{Refusal, Scheduler, Step};
use crate::affine::Affine;
use crate::dependence::{self, Access, Dependence, Order};
use crate::term::{Array, ArrayId, Cell};
use crate::tree::{Body, Loop, Node, Pace, StatementId};

/// Between the positions of nodes. An edge that only a shared local makes has no dependence.
type Graph = DiGraphMap<usize, Option<Dependence>, rustc_hash::FxBuildHasher>;

impl Scheduler<'_> {
    /// Gives each node that `is_wanted` takes a loop of its own, if it can have one. The others stay together where they can.
    pub fn distribute(&mut self, the_loop: Loop, is_wanted: &dyn Fn(&Node) -> bool, given: &[Affine]) -> Body {
        let graph = self.graph(&the_loop, given);
        self.split_by(the_loop, &graph, is_wanted)
    }

    /// The same for the one node that holds a statement, which must get its loop.
    pub(super) fn isolate(&mut self, the_loop: Loop, id: StatementId, given: &[Affine]) -> Result<Body, Refusal> {
        let graph = self.graph(&the_loop, given);
        let position = the_loop.body.nodes.iter().position(|node| node.holds(id)).ok_or(Refusal::Form)?;
        let cycle = tarjan_scc(&graph).into_iter().find(|cycle| cycle.contains(&position)).unwrap_or_default();
        if cycle.len() > 1 {
            let goes_back = |from: usize, to: usize| to < from && cycle.contains(&from) && cycle.contains(&to);
            let cause = graph.all_edges().filter(|&(from, to, _)| goes_back(from, to)).find_map(|(.., cause)| *cause);
            return Err(cause.map_or(Refusal::Form, Refusal::Dependence));
        }
        Ok(self.split_by(the_loop, &graph, &|node| node.holds(id)))
    }

    /// Distributes the innermost loops first, and then each loop around them, as far as they go.
    pub fn distribute_all(&mut self, mut the_loop: Loop, given: &[Affine]) -> Body {
        let inside = the_loop.inside(given);
        let is_innermost = the_loop.is_innermost();
        the_loop.body = the_loop.body.map_loops(|inner| self.distribute_all(inner, &inside));
        // A buffer between two statements would cost more than it could gain.
        let strip = the_loop.strip.take_if(|_| is_innermost);
        let mut parts = self.distribute(the_loop, &|node| is_innermost || node.as_loop().is_some(), given);
        parts.loops_mut().filter(|_| is_innermost).for_each(|part| part.strip.clone_from(&strip));
        parts
    }

    /// An edge says that all of one node has to run before the other, unless they share a loop.
    fn graph(&self, the_loop: &Loop, given: &[Affine]) -> Graph {
        let Body { locals, nodes } = &the_loop.body;
        let mut graph = Graph::default();
        (0..nodes.len()).for_each(|position| _ = graph.add_node(position));
        let accesses = |node| {
            let all = Access::all_in(std::slice::from_ref(node), &[the_loop], self.terms).into_iter();
            all.partition::<Vec<Access<'_>>, _>(|access| locals.contains(&self.terms.cell(access.cell).array))
        };
        let forward = Order::default().no_earlier_in(the_loop.counter);
        let backward = Order::default().later_in(the_loop.counter);
        let can_expand = the_loop.strip.is_some() && the_loop.pace == Pace::Each;
        let array_of = |access: &Access<'_>| self.terms.cell(access.cell).array;
        for (early, late) in nodes.iter().map(accesses).enumerate().collect_vec().iter().tuple_combinations() {
            let (early, (early_locals, early_others)) = early;
            let (late, (late_locals, late_others)) = late;
            if early_locals.iter().any(|mine| late_locals.iter().any(|theirs| array_of(mine) == array_of(theirs))) {
                graph.add_edge(*early, *late, None);
                if !can_expand {
                    graph.add_edge(*late, *early, None);
                }
            }
            if let Some(found) = dependence::find(early_others, late_others, &forward, given, self.terms) {
                graph.add_edge(*early, *late, Some(found));
            }
            if let Some(found) = dependence::find(late_others, early_others, &backward, given, self.terms) {
                graph.add_edge(*late, *early, Some(found));
            }
        }
        graph
    }

    fn split_by(&mut self, mut the_loop: Loop, graph: &Graph, is_wanted: &dyn Fn(&Node) -> bool) -> Body {
        let nodes = &the_loop.body.nodes;
        let stands_alone = |group: &[usize]| matches!(*group, [position] if is_wanted(&nodes[position]));
        let cycles = sorted_cycles(graph).into_iter().map(|cycle| (stands_alone(&cycle), cycle));
        let groups = cycles.coalesce(|early, late| match (early, late) {
            ((false, early), (false, late)) => Ok((false, [early, late].concat())),
            apart => Err(apart),
        });
        let groups = groups.map(|(_, group)| group.into_iter().sorted().collect_vec()).collect_vec();
        if groups.len() < 2 {
            return Body::of(the_loop);
        }

        let mut result = Body::default();
        let mut parts = vec![Body::default(); groups.len()];
        for local in std::mem::take(&mut the_loop.body.locals) {
            let uses = |group: &Vec<usize>| group.iter().any(|&it| the_loop.body.nodes[it].touches(local, self.terms));
            match groups.iter().positions(uses).at_most_one().ok() {
                Some(user) => user.into_iter().for_each(|user| parts[user].locals.push(local)),
                None => result.locals.push(self.expand(&mut the_loop, local)),
            }
        }
        for (mut part, group) in parts.into_iter().zip(groups) {
            part.nodes = group.into_iter().map(|position| the_loop.body.nodes[position].clone()).collect();
            result.nodes.push(the_loop.with_body(part).into());
        }
        self.note(Step::Distribute(the_loop.counter));
        result
    }

    /// Puts an array with a cell for each iteration in the place of a local.
    fn expand(&mut self, the_loop: &mut Loop, local: ArrayId) -> ArrayId {
        let strip = the_loop.strip.as_ref().expect("without a strip, the users of a local are on one cycle");
        let lengths = [&[strip.length], self.terms[local].lengths()].concat();
        let array = self.terms.add_array(Array::local(self.terms[local].element, lengths));
        let position = &Affine::of(the_loop.counter) - &strip.start;
        the_loop.body.map_cells(local, self.terms, &mut |cell| Cell {
            array,
            subscripts: [std::slice::from_ref(&position), &cell.subscripts].concat(),
        });
        array
    }
}

/// The strongly connected components, each after those that it depends on, and otherwise in the order of the body.
fn sorted_cycles(graph: &Graph) -> Vec<Vec<usize>> {
    let mut left = tarjan_scc(graph);
    left.sort_by_key(|cycle| cycle.iter().copied().min());
    let leads_to = |from: &[usize], to: &[usize]| from.iter().any(|&a| to.iter().any(|&b| graph.contains_edge(a, b)));
    let next = || {
        let is_ready = |cycle: &Vec<usize>| left.iter().all(|other| other == cycle || !leads_to(other, cycle));
        let ready = left.iter().position(is_ready)?;
        Some(left.remove(ready))
    };
    std::iter::from_fn(next).collect()
}
