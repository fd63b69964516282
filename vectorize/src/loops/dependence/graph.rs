//! The dependence graph, and what is done about each of its cycles.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan::transform::{Edge, cycles};
use vplan::{Plan, RecipeId, Stage};

use super::found::Dependences;
use super::pair::{Dependence, Pair};
use super::subscripts::by_ranges;
use crate::loops::scalar::ScalarLoop;

/// A dependence over this many iterations leaves room for any round that pays, so nothing moves for it.
const FAR: u64 = 32;

#[derive(Default)]
pub struct Graph {
    pub edges: Vec<Edge>,
    /// The cycles that nothing breaks.
    pub serial: Vec<Vec<RecipeId>>,
    pub needs_reordering: bool,
}

/// Breaks the cycles that a stricter check or fewer lanes can break.
pub fn resolve(
    scalar: &ScalarLoop<'_>,
    plan: &Plan,
    stage: Stage,
    pairs: &mut [Pair<'_>],
    found: &mut Dependences,
) -> Graph {
    for pair in pairs.iter() {
        if let Dependence::Known { ahead: ahead @ FAR.., .. } = pair.dependence {
            found.limit_lanes(ahead, pair);
        }
    }
    let mut all = edges(pairs, found);
    // With no edge from a store there is no cycle, and nothing has to move unless a store is first.
    let stays = |pair: &Pair<'_>| !goes_back(pair, found);
    if all.iter().all(|&(from, _)| !plan[from].writes()) && pairs.iter().all(stays) {
        return Graph::default();
    }
    // Every exit is tested before any store.
    let body = stage.body(plan);
    let exits = body.iter().copied().filter(|&id| plan[id].exit_mask().is_some());
    all.extend(exits.cartesian_product(body.iter().copied().filter(|&id| plan[id].writes())));
    let component = numbered(&cycles(plan, stage, &all));
    for pair in pairs.iter_mut().filter(|pair| are_together(&component, (pair.first.id, pair.second.id))) {
        match pair.dependence {
            Dependence::Window { ref mut is_symmetric, .. } => *is_symmetric = true,
            Dependence::Known { ahead: ahead @ 2.., .. } => found.limit_lanes(ahead, pair),
            // The load cannot go first, so a check has to show that it need not.
            Dependence::Overwritten if pair.first.writes => {
                let most = scalar.count().most;
                pair.dependence = by_ranges(scalar, pair.memories(), most);
            }
            _ => {}
        }
    }

    let edges = edges(pairs, found);
    let mut serial = if component.is_empty() { Vec::new() } else { cycles(plan, stage, &edges) };
    // A cycle of values alone is a carried value.
    let component = numbered(&serial);
    let tangled = edges.iter().filter(|&&edge| are_together(&component, edge)).map(|edge| component[edge.0]).counts();
    serial.retain(|members| tangled.contains_key(&component[members[0]]));
    let needs_reordering = !serial.is_empty() || pairs.iter().any(|pair| goes_back(pair, found));
    Graph { edges, serial, needs_reordering }
}

fn goes_back(pair: &Pair<'_>, found: &Dependences) -> bool {
    match pair.dependence {
        Dependence::Unknown(_) => true,
        Dependence::Known { ahead, .. } => ahead < found.max_lanes.into(),
        Dependence::Overwritten => pair.first.writes,
        _ => false,
    }
}

fn edges(pairs: &[Pair<'_>], found: &Dependences) -> Vec<Edge> {
    let of_pair = |pair: &Pair<'_>| {
        let goes_on = match pair.dependence {
            Dependence::Known { at_once, behind, .. } => at_once || behind < found.max_lanes.into(),
            Dependence::Forwarded => false,
            Dependence::Overwritten => pair.second.writes,
            ref dependence => !dependence.is_apart_within(u64::MAX),
        };
        let first = pair.first.id;
        let second = pair.second.id;
        [goes_on.then_some((first, second)), goes_back(pair, found).then_some((second, first))]
    };
    pairs.iter().flat_map(of_pair).flatten().collect()
}

fn numbered(components: &[Vec<RecipeId>]) -> SecondaryMap<RecipeId, usize> {
    components.iter().enumerate().flat_map(|(number, members)| members.iter().map(move |&id| (id, number))).collect()
}

fn are_together(component: &SecondaryMap<RecipeId, usize>, (first, second): Edge) -> bool {
    component.get(first).is_some_and(|number| component.get(second) == Some(number))
}
