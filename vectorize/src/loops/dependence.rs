//! Whether the loop's accesses may run a round at a time: each for all its lanes, before the next for any.
//!
//! That changes a result only if an access touches what an *earlier* one in the body touches in a *later* iteration
//! of the same round, and one of them is a store. Each such pair is an edge of a graph over the recipes. Where the edges
//! make no cycle, the recipes change places. A cycle limits the lanes, needs a check, or runs lane by lane.

mod forward;
mod graph;
mod nested;
mod pair;
mod repeat;

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::transform::internal::{reorder, serialize};
use vplan::{Plan, RecipeId, Stage};
use vplan_ir::Location;
use vplan_ir::analysis::{Condition, LoopId};
use vplan_recipes::{AccessId, Memory};

use super::checks::{Extent, RepeatChecks, Window};
use super::source::Source;
use crate::{Blocker, Options, Reason};
use pair::Meeting;

/// Pairs of accesses are compared.
const MAX_ACCESSES: usize = 512;
/// No loop gains enough to pay for more.
const MAX_CHECKS: usize = 128;
/// A refusal names this many pairs at most.
const MAX_BLOCKERS: usize = 32;

/// What the order of the loop's accesses asks of its vector form. Checks that do not depend on the width are among
/// the source's conditions.
pub(super) struct Order {
    pub max_lanes: u32,
    /// The dependence that sets that limit.
    pub limit: Option<Blocker>,
    pub windows: Vec<Window>,
    /// Whether a window is within one array, so that a narrower stage may well pass where a wider one has failed.
    pub narrows: bool,
    /// What must hold as well for iterations to run twice; `None` if they never may.
    pub repeats: Option<RepeatChecks>,
    /// For a nest, what must hold as well for all iterations to share one round; `None` if they never may.
    pub at_any_width: Option<Vec<Condition>>,
    /// For a nest, the pairs of accesses that may touch the same byte at any time.
    meetings: FxHashSet<[AccessId; 2]>,
    /// Why a part of the loop runs lane by lane.
    pub serial: Vec<Blocker>,
}

impl Order {
    /// Whether two accesses of a nest, one of which is a store, may touch the same byte at any time.
    pub fn may_meet(&self, first: AccessId, second: AccessId) -> bool {
        self.meetings.contains(&[first, second]) || self.meetings.contains(&[second, first])
    }

    /// Every check that must pass before rounds of up to `lanes` iterations run.
    pub fn checks(&self, source: &Source<'_>, lanes: u32) -> Vec<Condition> {
        source.conditions.iter().cloned().chain(self.window_checks(lanes)).collect()
    }

    /// Those among them that depend on `lanes`.
    pub fn window_checks(&self, lanes: u32) -> Vec<Condition> {
        self.windows.iter().map(|window| window.condition(lanes.max(2))).collect()
    }

    fn limit_lanes(&mut self, lanes: u64, pair: &Pair<'_>) {
        if lanes < self.max_lanes.into() {
            (self.max_lanes, self.limit) = (lanes as u32, Some(pair.at_distance(lanes)));
        }
    }
}

struct Access {
    id: RecipeId,
    memory: Arc<Memory>,
    location: Option<Location>,
    writes: bool,
    is_masked: bool,
    /// The inner loop that it is directly in.
    inner: Option<LoopId>,
}

impl Access {
    /// The bytes that it touches in the whole loop, and what must hold for their number not to wrap.
    fn extent(&self, source: &Source<'_>) -> Option<(Extent, Vec<Condition>)> {
        let extent = Extent::of(source, &self.memory)?;
        // A last iteration that is cut short may not reach the access.
        let is_certain = self.memory.is_readable && source.exit.is_some() && source.span.is_none();
        let conditions = if is_certain { Vec::new() } else { extent.is_measurable(&source.last) };
        Some((extent, conditions))
    }
}

/// Two accesses in the order of the body, of which one or both write.
struct Pair<'a> {
    first: &'a Access,
    second: &'a Access,
    meeting: Meeting,
}

impl Pair<'_> {
    fn memories(&self) -> [&Memory; 2] {
        [&self.first.memory, &self.second.memory]
    }

    /// If a window keeps the two in order, the one that would keep them apart.
    fn symmetric_window(&self) -> Option<Window> {
        let Meeting::Window { distance, stride, .. } = &self.meeting else { return None };
        Some(Window::new(distance, *stride, self.memories(), true))
    }

    /// Whether the two share no byte within any round that the checks of `order` admit.
    fn is_apart_in_round(&self, order: &Order) -> bool {
        self.meeting.is_apart_within(order.max_lanes.into())
            || self.symmetric_window().is_some_and(|window| window.follows_from(&order.windows))
    }

    fn blame(&self, reason: Reason) -> Blocker {
        let (store, other) = if self.second.writes { (self.second, self.first) } else { (self.first, self.second) };
        Blocker { other: other.location, ..Blocker::new(reason, store.location) }
    }

    fn at_distance(&self, iterations: u64) -> Blocker {
        let plural = if iterations == 1 { "" } else { "s" };
        self.blame(Reason::Dependence).with_detail(format!("{iterations} iteration{plural} apart"))
    }

    /// Why the two cannot run one after the other, if that is so.
    fn tangle(&self) -> Option<Blocker> {
        match self.meeting {
            Meeting::Unknown(reason) => Some(self.blame(reason)),
            Meeting::Known { ahead: 1, .. } => Some(self.at_distance(1)),
            _ => None,
        }
    }
}

/// Finds the order of a predicated stage, puts its recipes in it, and tells each access which others it is apart from.
pub(super) fn analyze(source: &mut Source<'_>, plan: &mut Plan, stage: Stage, blockers: &mut Vec<Blocker>) -> Order {
    let access = |id: RecipeId| {
        let (memory, location, writes) = (plan[id].memory()?.clone(), plan.location(id), plan[id].writes());
        let inner = source.inner_loop_of(memory.id);
        Some(Access { id, memory, location, writes, is_masked: plan[id].mask().is_some(), inner })
    };
    let accesses = stage.body(plan).into_iter().filter_map(access).collect_vec();
    let mut order = Order {
        max_lanes: Options::MAX_VF * Options::MAX_UF,
        limit: None,
        windows: Vec::new(),
        narrows: false,
        repeats: None,
        at_any_width: None,
        meetings: FxHashSet::default(),
        serial: Vec::new(),
    };
    if accesses.len() > MAX_ACCESSES {
        blockers.push(Blocker::new(Reason::TooLarge, None).with_detail(format!("{} loads and stores", accesses.len())));
        return order;
    }
    // A store in an inner loop runs many times in each iteration, so it can meet itself.
    let repeated = accesses.iter().filter(|access| access.inner.is_some()).map(|access| (access, access));
    let all =
        accesses.iter().tuple_combinations().chain(repeated).filter(|(first, second)| first.writes || second.writes);
    let most = source.count_bounds().most;
    let mut pairs = all
        .map(|(first, second)| Pair { first, second, meeting: pair::meeting(source, first, second, most) })
        .collect_vec();

    let (mut graph, mut found) = (graph::Graph::default(), Vec::new());
    if source.inner.is_empty() {
        forward::forward(plan, stage, &mut pairs);
        graph = graph::resolve(source, plan, stage, &mut pairs, &mut order);
    } else {
        found.extend(pairs.iter().filter_map(Pair::tangle));
        let is_doubted = |pair: &&Pair<'_>| matches!(pair.meeting, Meeting::Promised | Meeting::Overwritten);
        let meeting = pairs.iter().filter(|pair| !pair.meeting.never_meets() && !is_doubted(pair));
        order.meetings = meeting.clone().map(|pair| pair.memories().map(|memory| memory.id)).collect();
        let conditions = meeting.map(|pair| nested::at_any_width(source, pair.first, pair.second, most));
        let doubted = pairs.iter().filter(is_doubted);
        let conditions = conditions.chain(doubted.map(|pair| nested::promise_holds(source, pair.first, pair.second)));
        order.at_any_width = conditions.collect::<Option<Vec<_>>>().map(|all| all.concat());
    }
    let are_serial =
        |pair: &Pair<'_>| graph.serial.iter().any(|it| it.contains(&pair.first.id) && it.contains(&pair.second.id));
    let (inside, outside): (Vec<&Pair<'_>>, Vec<&Pair<'_>>) = pairs.iter().partition(|pair| are_serial(pair));
    add_checks(source, &outside, &mut order, &mut found);
    record(plan, &accesses, &outside, &inside, &order);
    if inside.is_empty() {
        order.repeats = repeat::checks(source, &outside, &order);
    }

    order.serial = inside.iter().filter_map(|pair| pair.tangle()).unique().take(MAX_BLOCKERS).collect();
    for members in &graph.serial {
        let location = members.iter().rev().find_map(|&id| plan.location(id));
        order.serial.extend(order.serial.is_empty().then(|| Blocker::new(Reason::CarriedValue, location)));
        if serialize(plan, stage, members, &mut graph.edges).is_none() {
            found.append(&mut order.serial);
            break;
        }
    }
    if graph.needs_reordering {
        // A loop that is refused may have cycles left. Its plan only has to stay valid.
        if let Err(id) = reorder(plan, stage, if found.is_empty() { &graph.edges } else { &[] }, None) {
            found.push(Blocker::new(Reason::Dependence, plan.location(id)));
        }
    }
    blockers.extend(found.into_iter().unique().take(MAX_BLOCKERS));
    order
}

/// Adds what has to be checked, and where spans have to end.
fn add_checks(source: &mut Source<'_>, pairs: &[&Pair<'_>], order: &mut Order, blockers: &mut Vec<Blocker>) {
    // Pairs of extents to check, each with a pair of accesses to blame.
    let (mut extents, mut ranges): (Vec<Extent>, Vec<([usize; 2], &Pair<'_>)>) = Default::default();
    for &pair in pairs {
        match &pair.meeting {
            Meeting::Window { distance, stride, is_symmetric } => {
                Window::new(distance, *stride, pair.memories(), *is_symmetric).add_to(&mut order.windows);
                order.narrows |= pair::is_within_object(source, distance);
            }
            Meeting::Checked { conditions, max_lanes, .. } => {
                order.limit_lanes(*max_lanes, pair);
                blockers.extend((!source.require(conditions.clone())).then(|| pair.blame(Reason::Dependence)));
            }
            Meeting::Crossing(room) => {
                let span = source.span.get_or_insert_default();
                span.rooms.extend(Some(room.clone()).filter(|room| !span.rooms.contains(room)));
            }
            Meeting::Ranges => match [pair.first, pair.second].map(|access| measured(source, access, &mut extents)) {
                [Some(first), Some(second)] => {
                    let positions = [first.min(second), first.max(second)];
                    if ranges.len() <= MAX_CHECKS && ranges.iter().all(|(known, _)| *known != positions) {
                        ranges.push((positions, pair));
                    }
                }
                _ => blockers.push(pair.blame(Reason::UnknownAlias)),
            },
            Meeting::Never | Meeting::Promised | Meeting::Overwritten => {}
            Meeting::Known { .. } | Meeting::Forwarded | Meeting::Unknown(_) => {}
        }
    }
    for &([first, second], pair) in ranges.iter().filter(|_| ranges.len() <= MAX_CHECKS) {
        if !source.require([extents[first].apart_from(&extents[second], &source.last)]) {
            blockers.push(pair.blame(Reason::Dependence));
        }
    }
    let rooms = source.span.as_ref().map_or(0, |span| span.rooms.len());
    if ranges.len().max(source.conditions.len() + order.windows.len() + rooms) > MAX_CHECKS {
        blockers.push(Blocker::new(Reason::TooManyChecks, None));
    }
}

/// The position of an access's extent, once it is sure that its length does not wrap.
fn measured(source: &mut Source<'_>, access: &Access, extents: &mut Vec<Extent>) -> Option<usize> {
    let (extent, conditions) = access.extent(source)?;
    source.require(conditions).then(|| extent.add_to(extents))
}

/// Writes what is known into the accesses.
fn record(plan: &mut Plan, accesses: &[Access], pairs: &[&Pair<'_>], serial: &[&Pair<'_>], order: &Order) {
    let count = accesses.iter().map(|access| access.memory.id.0 as usize + 1).max().unwrap_or(0);
    let mut apart: Vec<Vec<AccessId>> = vec![Vec::new(); count];
    let mut is_changed: Vec<bool> = vec![false; count];
    let mut is_overwritten: Vec<bool> = vec![false; count];
    for pair in pairs {
        let ids = pair.memories().map(|memory| memory.id);
        if pair.is_apart_in_round(order) {
            apart[ids[0].0 as usize].push(ids[1]);
            apart[ids[1].0 as usize].push(ids[0]);
        }
        for id in ids {
            is_changed[id.0 as usize] |= !pair.meeting.never_meets();
            is_overwritten[id.0 as usize] |= matches!(pair.meeting, Meeting::Overwritten);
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
