//! The dependence graph, and what is done about each of its cycles.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan::transform::internal::{Edge, cycles};
use vplan::{Plan, RecipeId, Stage};

use super::pair::{Meeting, by_ranges};
use super::{Order, Pair};
use crate::loops::source::Source;

/// A dependence over this many iterations leaves room for any round that pays, so nothing moves for it.
const FAR: u64 = 32;

#[derive(Default)]
pub(super) struct Graph {
    pub edges: Vec<Edge>,
    /// The cycles that nothing breaks.
    pub serial: Vec<Vec<RecipeId>>,
    pub needs_reordering: bool,
}

/// Breaks the cycles that a stricter check or fewer lanes can break.
pub(super) fn resolve(
    source: &mut Source<'_>,
    plan: &Plan,
    stage: Stage,
    pairs: &mut [Pair<'_>],
    order: &mut Order,
) -> Graph {
    for pair in pairs.iter() {
        if let Meeting::Known { ahead: ahead @ FAR.., .. } = pair.meeting {
            order.limit_lanes(ahead, pair);
        }
    }
    let mut all = edges(pairs, order);
    // With no edge from a store there is no cycle, and nothing has to move unless a store is first.
    let stays = |pair: &Pair<'_>| !goes_back(pair, order);
    if all.iter().all(|&(from, _)| !plan[from].writes()) && pairs.iter().all(stays) {
        return Graph::default();
    }
    // Every exit is tested before any store.
    let body = stage.body(plan);
    let exits = body.iter().copied().filter(|&id| plan[id].exit_mask().is_some());
    all.extend(exits.cartesian_product(body.iter().copied().filter(|&id| plan[id].writes())));
    let component = numbered(&cycles(plan, stage, &all));
    for pair in pairs.iter_mut().filter(|pair| are_together(&component, (pair.first.id, pair.second.id))) {
        match pair.meeting {
            Meeting::Window { ref mut is_symmetric, .. } => *is_symmetric = true,
            Meeting::Known { ahead: ahead @ 2.., .. } => order.limit_lanes(ahead, pair),
            // The load cannot go first, so a check has to show that it need not.
            Meeting::Overwritten if pair.first.writes => {
                let most = source.count_bounds().most;
                pair.meeting = by_ranges(source, pair.memories(), most);
            }
            _ => {}
        }
    }

    let edges = edges(pairs, order);
    let mut serial = if component.is_empty() { Vec::new() } else { cycles(plan, stage, &edges) };
    // A cycle of values alone is a carried value.
    let component = numbered(&serial);
    let tangled = edges.iter().filter(|&&edge| are_together(&component, edge)).map(|edge| component[edge.0]).counts();
    serial.retain(|members| tangled.contains_key(&component[members[0]]));
    let needs_reordering = !serial.is_empty() || pairs.iter().any(|pair| goes_back(pair, order));
    Graph { edges, serial, needs_reordering }
}

fn goes_back(pair: &Pair<'_>, order: &Order) -> bool {
    match pair.meeting {
        Meeting::Unknown(_) => true,
        Meeting::Known { ahead, .. } => ahead < order.max_lanes.into(),
        Meeting::Overwritten => pair.first.writes,
        _ => false,
    }
}

fn edges(pairs: &[Pair<'_>], order: &Order) -> Vec<Edge> {
    let of_pair = |pair: &Pair<'_>| {
        let goes_on = match pair.meeting {
            Meeting::Known { at_once, behind, .. } => at_once || behind < order.max_lanes.into(),
            Meeting::Forwarded => false,
            Meeting::Overwritten => pair.second.writes,
            ref meeting => !meeting.is_apart_within(u64::MAX),
        };
        let (first, second) = (pair.first.id, pair.second.id);
        [goes_on.then_some((first, second)), goes_back(pair, order).then_some((second, first))]
    };
    pairs.iter().flat_map(of_pair).flatten().collect()
}

fn numbered(components: &[Vec<RecipeId>]) -> SecondaryMap<RecipeId, usize> {
    components.iter().enumerate().flat_map(|(number, members)| members.iter().map(move |&id| (id, number))).collect()
}

fn are_together(component: &SecondaryMap<RecipeId, usize>, (first, second): Edge) -> bool {
    component.get(first).is_some_and(|number| component.get(second) == Some(number))
}
