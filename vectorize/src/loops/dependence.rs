//! Whether the loop's accesses may run a round at a time: each for all its lanes, before the next for any.
//!
//! That changes a result only if an access touches what an *earlier* one in the body touches in a *later* iteration
//! of the same round, and one of them is a store.

use std::sync::Arc;

use itertools::Itertools;
use vplan::{Plan, RecipeId, Stage};
use vplan_ir::analysis::{Affine, Condition, Expr};
use vplan_ir::{IntPredicate, Intrinsic};
use vplan_recipes::{AccessId, Memory};

use super::checks::{Extent, Window};
use super::source::Source;
use crate::{Blocker, Options, Reason};

/// Pairs of accesses are compared.
const MAX_ACCESSES: usize = 512;
/// No loop gains enough to pay for more.
const MAX_CHECKS: usize = 128;
/// An overlapping stage saves less than more checks would cost.
const MAX_REPEAT_CHECKS: usize = 8;
/// A refusal names this many pairs at most.
const MAX_BLOCKERS: usize = 32;
/// A check that is sure to fail for this many iterations is not worth making.
const TELLING_ITERATIONS: u64 = 64;
/// Accesses this near each other are taken to be fields of one record.
const NEAR: u64 = 1 << 12;
/// Longer strides are not compared by their distance.
const MAX_STRIDE: u64 = 1 << 32;

/// What the order of the loop's accesses asks of its vector form. Checks that do not depend on the width are among
/// the source's conditions.
pub(super) struct Order {
    pub max_lanes: u32,
    /// The dependence that sets that limit.
    pub limit: Option<Blocker>,
    pub windows: Vec<Window>,
    /// What must hold as well for iterations to run twice; `None` if they never may.
    pub repeat_windows: Option<Vec<Window>>,
}

impl Order {
    /// Every check that must pass before rounds of up to `lanes` iterations run.
    pub fn checks(&self, source: &Source<'_>, lanes: u32) -> Vec<Condition> {
        source
            .conditions
            .iter()
            .cloned()
            .chain(self.windows.iter().map(|window| window.condition(lanes.max(2))))
            .collect()
    }
}

struct Access {
    id: RecipeId,
    memory: Arc<Memory>,
    writes: bool,
    is_guarded: bool,
}

/// How two accesses are kept in order.
enum Relation {
    /// They never touch the same byte, in this many iterations around each other.
    ApartWithin(u64),
    /// They may, but in an order that vectors keep. The window, if it holds, shows that they do not.
    Ordered(Option<Window>),
}

struct Analysis<'s, 'a> {
    source: &'s mut Source<'a>,
    order: Order,
    most_iterations: u64,
    extents: Vec<Extent>,
    /// Pairs of extents to check, each with a pair of accesses to blame.
    ranges: Vec<([usize; 2], Blocker)>,
}

/// Finds the order of a flat stage, and tells each access which others it is apart from.
pub(super) fn analyze(source: &mut Source<'_>, plan: &mut Plan, stage: Stage, blockers: &mut Vec<Blocker>) -> Order {
    let access = |id: RecipeId| {
        let memory = plan[id].memory()?.clone();
        Some(Access { id, is_guarded: !memory.is_readable, memory, writes: plan[id].writes() })
    };
    let accesses = stage.body(plan).into_iter().filter_map(access).collect_vec();
    let order = Order {
        max_lanes: Options::MAX_VF * Options::MAX_UF,
        limit: None,
        windows: Vec::new(),
        repeat_windows: Some(Vec::new()),
    };
    if accesses.len() > MAX_ACCESSES {
        blockers.push(Blocker::new(Reason::TooLarge, None).with_detail(format!("{} loads and stores", accesses.len())));
        return order;
    }
    let most_iterations = source.count_bounds().most;
    let mut this = Analysis { source, order, most_iterations, extents: Vec::new(), ranges: Vec::new() };
    let (mut relations, mut found) = (Vec::new(), Vec::new());
    for (first, second) in accesses.iter().tuple_combinations().filter(|(first, second)| first.writes || second.writes)
    {
        let (store, other) = if second.writes { (second, first) } else { (first, second) };
        let blame = |reason: Reason| Blocker {
            other: plan.location(other.id),
            ..Blocker::new(reason, plan.location(store.id))
        };
        match this.relate(first, second, &blame) {
            Ok(relation) => relations.push((first, second, relation)),
            Err(blocker) => found.push(blocker),
        }
    }
    this.check_ranges(&mut found);
    let checks = this.source.conditions.len() + this.order.windows.len();
    found.extend((checks > MAX_CHECKS).then(|| Blocker::new(Reason::TooManyChecks, None)));
    blockers.extend(found.into_iter().unique().take(MAX_BLOCKERS));

    let mut order = this.order;
    order.repeat_windows.take_if(|windows| windows.len() > MAX_REPEAT_CHECKS);
    let mut apart: Vec<Vec<AccessId>> =
        vec![Vec::new(); accesses.iter().map(|access| access.memory.id.0 as usize + 1).max().unwrap_or(0)];
    for (first, second, relation) in relations {
        let is_apart = match &relation {
            Relation::ApartWithin(iterations) => *iterations >= order.max_lanes.into(),
            Relation::Ordered(window) => window.as_ref().is_some_and(|window| window.follows_from(&order.windows)),
        };
        match relation {
            _ if is_apart => {
                apart[first.memory.id.0 as usize].push(second.memory.id);
                apart[second.memory.id.0 as usize].push(first.memory.id);
            }
            // Stores that run again in order leave what they left before.
            _ if first.writes && second.writes => {}
            Relation::Ordered(Some(window)) => {
                order.repeat_windows.iter_mut().for_each(|windows| window.clone().add_to(windows))
            }
            _ => order.repeat_windows = None,
        }
    }
    for access in &accesses {
        let others = std::mem::take(&mut apart[access.memory.id.0 as usize]).into_iter().sorted().collect();
        plan.edit(access.id, |recipe| {
            if let Some(memory) = recipe.memory_mut() {
                memory.apart_from = others;
            }
        });
    }
    order
}

impl Analysis<'_, '_> {
    fn relate(
        &mut self,
        first: &Access,
        second: &Access,
        blame: &dyn Fn(Reason) -> Blocker,
    ) -> Result<Relation, Blocker> {
        let pair = [&*first.memory, &*second.memory];
        let aliasing = self.source.analyses.aliasing;
        if !aliasing.may_conflict(&pair[0].footprint, &pair[1].footprint) {
            if first.writes != second.writes && aliasing.may_share_object(&pair[0].footprint, &pair[1].footprint) {
                self.doubt_promise(pair);
            }
            return Ok(Relation::ApartWithin(u64::MAX));
        }
        let is_promised = pair[0].is_independent && pair[1].is_independent;
        let streams = pair[0].affine().zip(pair[1].affine()).filter(|(first, second)| first.step == second.step);
        if let Some((Affine { start, step }, later)) = streams {
            match (
                later.start.distance_from(start),
                step.as_signed().filter(|stride| stride.unsigned_abs() < MAX_STRIDE),
            ) {
                (Some(distance), Some(stride)) => return self.at_known_distance(distance, stride, pair, blame),
                _ if is_promised => {}
                (Some(distance), None) if distance.unsigned_abs() < NEAR => {
                    return self.at_unknown_stride(distance, step, pair, blame);
                }
                (None, Some(stride)) if stride != 0 => {
                    let distance = &later.start - start;
                    // Strided accesses will want to change places, to form groups.
                    let is_strided = pair.iter().any(|memory| stride.unsigned_abs() != memory.element.bytes());
                    Window::new(&distance, stride, pair, is_strided).add_to(&mut self.order.windows);
                    let both_ways = Window::new(&distance, stride, pair, true);
                    return Ok(if is_strided {
                        Relation::ApartWithin(u64::MAX)
                    } else {
                        Relation::Ordered(Some(both_ways))
                    });
                }
                _ => {}
            }
        }
        if is_promised {
            return Ok(Relation::Ordered(None));
        }
        let mut positions = [0; 2];
        for (position, access) in positions.iter_mut().zip([first, second]) {
            let extent = Extent::of(&access.memory).ok_or_else(|| blame(Reason::UnknownAlias))?;
            // A last iteration that is cut short may not reach the access.
            if (access.is_guarded || self.source.exit.is_none())
                && !self.source.require(extent.is_measurable(&self.source.last))
            {
                return Err(blame(Reason::UnknownAlias));
            }
            *position = extent.add_to(&mut self.extents);
        }
        positions.sort_unstable();
        if self.ranges.len() <= MAX_CHECKS && self.ranges.iter().all(|(known, _)| *known != positions) {
            self.ranges.push((positions, blame(Reason::Dependence)));
        }
        Ok(Relation::ApartWithin(u64::MAX))
    }

    /// Real code passes one array as both input and output, whatever its types and `restrict` say. That survives
    /// vectors, since each lane loads before it stores, but not an iteration that runs twice.
    fn doubt_promise(&mut self, pair: [&Memory; 2]) {
        let Some((first, second)) = pair[0].affine().zip(pair[1].affine()) else { return };
        let strides = pair.map(|memory| memory.stride().map_or(memory.element.bytes(), i64::unsigned_abs));
        let (distance, stride) = (&second.start - &first.start, strides[0].max(strides[1]).min(MAX_STRIDE));
        if !strides.contains(&0) && distance.as_signed().is_none_or(|bytes| bytes.unsigned_abs() < stride) {
            let window = Window::new(&distance, stride as i64, pair, true);
            self.order.repeat_windows.iter_mut().for_each(|windows| window.clone().add_to(windows));
        }
    }

    fn at_known_distance(
        &mut self,
        distance: i64,
        stride: i64,
        pair: [&Memory; 2],
        blame: &dyn Fn(Reason) -> Blocker,
    ) -> Result<Relation, Blocker> {
        let last = self.most_iterations.saturating_sub(1);
        let [first, second] = pair.map(|memory| i128::from(memory.element.bytes()));
        let touches = |distance: i128| -second < distance && distance < first;
        // The fewest iterations, at least 1, that `first` has to be ahead, or behind, for the two to meet.
        let lead = |stride: i128| {
            let gap = if stride < 0 { -i128::from(distance) - second } else { i128::from(distance) - first };
            let lead = if stride == 0 { 1 } else { (gap.div_euclid(stride.abs()) + 1).max(1) };
            u64::try_from(lead)
                .ok()
                .filter(|&count| count <= last && touches(i128::from(distance) - lead * stride))
                .unwrap_or(u64::MAX)
        };
        let (ahead, behind) = (lead(stride.into()), lead(-i128::from(stride)));
        if ahead < self.order.max_lanes.into() {
            let plural = if ahead == 1 { "" } else { "s" };
            let blocker = blame(Reason::Dependence).with_detail(format!("{ahead} iteration{plural} apart"));
            if ahead == 1 {
                return Err(blocker);
            }
            (self.order.max_lanes, self.order.limit) = (ahead as u32, Some(blocker));
        }
        Ok(if touches(distance.into()) { Relation::Ordered(None) } else { Relation::ApartWithin(ahead.min(behind)) })
    }

    /// Two accesses to one record meet in no other iteration, if the stride is at least as long as the record.
    fn at_unknown_stride(
        &mut self,
        distance: i64,
        step: &Expr,
        pair: [&Memory; 2],
        blame: &dyn Fn(Reason) -> Blocker,
    ) -> Result<Relation, Blocker> {
        let [first, second] = pair.map(|memory| memory.element.bytes() as i64);
        let record = first.max(distance + second) - distance.min(0);
        let length = Expr::op(Intrinsic::SMax, step.clone(), -step);
        if !self.source.require([Condition::new(length.plus(-record), IntPredicate::Ule, Expr::int(64, 1 << 48))]) {
            return Err(blame(Reason::Dependence));
        }
        Ok(if -second < distance && distance < first {
            Relation::Ordered(None)
        } else {
            Relation::ApartWithin(u64::MAX)
        })
    }

    fn check_ranges(&mut self, blockers: &mut Vec<Blocker>) {
        if self.ranges.len() > MAX_CHECKS {
            return blockers.push(Blocker::new(Reason::TooManyChecks, None));
        }
        let telling = Expr::int(64, self.most_iterations.clamp(1, TELLING_ITERATIONS) as i64 - 1);
        for ([first, second], blocker) in std::mem::take(&mut self.ranges) {
            let apart = |last: &Expr| self.extents[first].apart_from(&self.extents[second], last);
            let check = apart(&self.source.last);
            if self.source.scev.decide(&apart(&telling)) == Some(false) || !self.source.require([check]) {
                blockers.push(blocker);
            }
        }
    }
}
