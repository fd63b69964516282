//! Whether the loop's accesses may run a round at a time: each for all its lanes, before the next for any.
//!
//! That changes a result only if an access touches what an *earlier* one in the body touches in a *later* iteration
//! of the same round, and one of them is a store. Each such pair is an edge of a graph over the recipes. Where the edges
//! make no cycle, the recipes change places. A cycle limits the lanes, needs a check, or runs lane by lane.

mod cells;
mod checks;
mod classify;
mod extent;
mod forward;
mod found;
mod graph;
mod nested;
mod pair;
mod repeat;
mod subscripts;

use itertools::Itertools;
use vplan::transform::{reorder, serialize};
use vplan::{Plan, RecipeId, Stage};
use vplan_recipes::{AccessId, Address, Memory};

use super::scalar::ScalarLoop;
use crate::remark::{Blocker, Reason};
pub(super) use found::Dependences;
use graph::Graph;
use pair::{Access, Dependence, Pair};

/// Pairs of accesses are compared.
const MAX_ACCESSES: usize = 512;
/// A refusal names this many pairs at most.
const MAX_BLOCKERS: usize = 32;

/// Finds the dependences of a predicated stage, puts its recipes in an order that they allow, and tells each access which
/// others it is apart from. `None` if there are too many accesses to compare.
pub(super) fn analyze(
    scalar: &ScalarLoop<'_>,
    plan: &mut Plan,
    stage: Stage,
    blockers: &mut Vec<Blocker>,
) -> Option<Dependences> {
    let accesses = stage.body(plan).into_iter().filter_map(|id| access(plan, id)).collect_vec();
    if accesses.len() > MAX_ACCESSES {
        blockers.push(Blocker::new(Reason::TooLarge, None).with_detail(format!("{} loads and stores", accesses.len())));
        return None;
    }
    let mut pairs = pairs(scalar, &accesses);
    let mut found = Dependences::default();
    let mut own_blockers: Vec<Blocker> = Vec::new();
    let mut graph = Graph::default();
    if scalar.is_nest() {
        // Nothing changes places in a nest, and nothing runs lane by lane.
        own_blockers.extend(pairs.iter().filter_map(Pair::blocker));
    } else {
        forward::forward(plan, stage, &mut pairs);
        graph = graph::resolve(scalar, plan, stage, &mut pairs, &mut found);
    }

    // Within a part that runs lane by lane, the order is the scalar loop's.
    let is_serial =
        |pair: &&Pair<'_>| graph.serial.iter().any(|it| it.contains(&pair.first.id) && it.contains(&pair.second.id));
    let (serial, parallel): (Vec<&Pair<'_>>, Vec<&Pair<'_>>) = pairs.iter().partition(is_serial);
    match cells::assumptions(scalar) {
        Ok(needed) => found.assumptions.extend(needed),
        Err(blocker) => own_blockers.push(blocker),
    }
    own_blockers.extend(checks::add(scalar, &parallel, &mut found));
    record(scalar, plan, &accesses, &parallel, &serial, &found);
    if serial.is_empty() {
        found.to_repeat = repeat::assumptions(scalar, &parallel, &found);
    }
    found.serial = serial.iter().filter_map(|pair| pair.blocker()).unique().take(MAX_BLOCKERS).collect();
    rearrange(plan, stage, graph, &mut found.serial, &mut own_blockers);
    blockers.extend(own_blockers.into_iter().unique().take(MAX_BLOCKERS));
    Some(found)
}

fn access(plan: &Plan, id: RecipeId) -> Option<Access> {
    let memory = plan[id].memory()?.clone();
    Some(Access {
        id,
        memory,
        location: plan.location(id),
        writes: plan[id].writes(),
        is_masked: plan[id].mask().is_some(),
    })
}

/// Each two accesses of which one is a store.
fn pairs<'a>(scalar: &ScalarLoop<'_>, accesses: &'a [Access]) -> Vec<Pair<'a>> {
    let most = scalar.count().most;
    // A store in an inner loop runs many times in each iteration, so it can meet itself.
    let repeated = accesses.iter().filter(|access| access.memory.inner_loop.is_some()).map(|access| (access, access));
    let all = accesses.iter().tuple_combinations().chain(repeated);
    let with_store = all.filter(|(first, second)| first.writes || second.writes);
    with_store
        .map(|(first, second)| Pair { first, second, dependence: classify::classify(scalar, first, second, most) })
        .collect()
}

/// Makes one recipe of each cycle that is left, and sorts the recipes by the graph. `causes` are those of the cycles.
fn rearrange(plan: &mut Plan, stage: Stage, mut graph: Graph, causes: &mut Vec<Blocker>, blockers: &mut Vec<Blocker>) {
    for members in &graph.serial {
        if causes.is_empty() {
            causes.push(Blocker::new(Reason::CarriedValue, members.iter().rev().find_map(|&id| plan.location(id))));
        }
        if serialize(plan, stage, members, &mut graph.edges).is_none() {
            blockers.append(causes);
            break;
        }
    }
    if !graph.needs_reordering {
        return;
    }
    // A loop that is refused may have cycles left. Its plan only has to stay valid.
    let edges = if blockers.is_empty() { graph.edges.as_slice() } else { &[] };
    if let Err(id) = reorder(plan, stage, edges, None) {
        blockers.push(Blocker::new(Reason::Dependence, plan.location(id)));
    }
}

/// Writes what is known into the accesses.
fn record(
    scalar: &ScalarLoop<'_>,
    plan: &mut Plan,
    accesses: &[Access],
    pairs: &[&Pair<'_>],
    serial: &[&Pair<'_>],
    found: &Dependences,
) {
    let count = accesses.iter().map(|access| access.memory.id.0 as usize + 1).max().unwrap_or(0);
    let mut apart: Vec<Vec<AccessId>> = vec![Vec::new(); count];
    let mut is_changed: Vec<bool> = vec![false; count];
    let mut is_overwritten: Vec<bool> = vec![false; count];
    for pair in pairs {
        let ids = pair.memories().map(|memory| memory.id);
        if found.keeps_apart(pair) {
            apart[ids[0].0 as usize].push(ids[1]);
            apart[ids[1].0 as usize].push(ids[0]);
        }
        // A load that runs again after the loop must not rest on a promise. None does in a nest, and a table or a
        // key is not what real code updates in place.
        let is_table = |memory: &Memory| memory.table.is_some() || matches!(memory.address, Address::Within { .. });
        let has_table = pair.memories().into_iter().any(is_table);
        let is_doubted = matches!(pair.dependence, Dependence::DeclaredApart) && !scalar.is_nest() && !has_table;
        for id in ids {
            is_changed[id.0 as usize] |= is_doubted || !pair.dependence.never_meets();
            is_overwritten[id.0 as usize] |= matches!(pair.dependence, Dependence::Overwritten);
        }
    }
    serial.iter().flat_map(|pair| pair.memories()).for_each(|memory| is_changed[memory.id.0 as usize] = true);
    for access in accesses.iter().filter(|access| plan.has_recipe(access.id)).collect_vec() {
        let position = access.memory.id.0 as usize;
        plan.edit(access.id, |recipe| {
            let Some(memory) = recipe.memory_mut() else { return };
            memory.apart_from = std::mem::take(&mut apart[position]).into_iter().sorted().collect();
            memory.is_unchanged = !access.writes && !is_changed[position];
            // By its tag, a back end could move the load after the store.
            if is_overwritten[position] && !access.writes {
                memory.access.tag = None;
            }
        });
    }
}
