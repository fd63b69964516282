//! The graph of what has to come before what in a flat stage: its cycles, and an order that fits it.
//!
//! A recipe follows its operands. Further *edges* keep accesses in order.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use slotmap::SecondaryMap;
use vplan_recipes::Opcode;

use crate::{Place, Plan, RecipeId, Stage};

/// The first recipe must run for all its lanes before the second runs for any.
pub type Edge = (RecipeId, RecipeId);

/// The edges that keep the accesses that conflict in the order that they have.
pub(super) fn conflicts(plan: &Plan, stage: Stage) -> Vec<Edge> {
    let accesses = stage.body(plan).into_iter().filter(|&id| plan[id].touches_memory());
    accesses.tuple_combinations().filter(|&(first, second)| plan[first].conflicts_with(&plan[second])).collect()
}

/// The strongly connected components of more than one recipe, each in the order of the body. A phi follows its next
/// value here, since a lane of the one is the lane before of the other.
pub fn cycles(plan: &Plan, stage: Stage, edges: &[Edge]) -> Vec<Vec<RecipeId>> {
    let body = stage.body(plan);
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: SecondaryMap<RecipeId, _> = body.iter().map(|&id| (id, graph.add_node(()))).collect();
    let reads = |&id: &RecipeId| plan[id].operands().into_iter().filter_map(move |it| Some((plan.definer(it)?, id)));
    let all = body.iter().flat_map(reads).chain(edges.iter().copied());
    graph.extend_with_edges(all.filter_map(|(from, to)| Some((*nodes.get(from)?, *nodes.get(to)?))));
    let components = kosaraju_scc(&graph).into_iter().filter(|nodes| nodes.len() > 1);
    let components = components.map(|nodes| nodes.into_iter().map(|node| node.index()).sorted().collect_vec()).sorted();
    components.map(|positions| positions.into_iter().map(|position| body[position]).collect()).collect()
}

/// Puts the recipes in an order that fits, moving few, with `first` as early as it can be. Otherwise gives a recipe that
/// would have to come before itself.
pub fn reorder(plan: &mut Plan, stage: Stage, edges: &[Edge], first: Option<RecipeId>) -> Result<(), RecipeId> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Waiting,
        Open,
        Placed,
    }
    let body = plan.recipes(stage.header).filter(|&id| !plan[id].is_phi() && !plan[id].is_terminator()).collect_vec();
    let earlier = edges.iter().map(|&(from, to)| (to, from)).into_group_map();
    let mut states: SecondaryMap<RecipeId, State> = body.iter().map(|&id| (id, State::Waiting)).collect();
    // A splice is placed when its first user is.
    let is_splice = |id: RecipeId| matches!(plan[id].as_instruction(), Some((Opcode::Splice, _)));
    let (splices, others): (Vec<RecipeId>, Vec<RecipeId>) = body.iter().rev().partition(|&&id| is_splice(id));
    let mut stack = splices.into_iter().chain(others).chain(first).map(|id| (id, false)).collect_vec();
    while let Some((id, is_ready)) = stack.pop() {
        match states.get(id) {
            _ if is_ready => {
                states.insert(id, State::Placed);
                plan.move_to(id, Place::End(stage.header));
            }
            Some(State::Open) => return Err(id),
            Some(State::Waiting) => {
                states.insert(id, State::Open);
                stack.push((id, true));
                let definers = plan[id].operands().into_iter().filter_map(|operand| plan.definer(operand));
                let needs = earlier.get(&id).into_iter().flatten().copied().chain(definers);
                stack.extend(needs.rev().map(|needed| (needed, false)));
            }
            Some(State::Placed) | None => {}
        }
    }
    Ok(())
}
