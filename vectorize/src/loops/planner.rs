//! Chooses the width and the tail. Each stage that a candidate needs is a clone of the template, costed once.

use itertools::{Itertools, iproduct};
use vplan::Plan;
use vplan::cost::{self, StageCost};
use vplan::transform::remove_dead;
use vplan_ir::{Goal, LoopHints};
use vplan_recipes::{Recipe, Width};

use super::dependence::Order;
use super::route::{Count, Route, endings};
use super::score::Scorer;
use super::source::Source;
use super::stages::{Stages, parts};
use super::trace::Trace;
use crate::{Blocker, Candidate, Decision, Options, Reason, Tail};

/// A route has to score below this, since the model is not exact and a loss is worse than a missed gain.
const WORTHWHILE: f64 = 0.9;
/// Where a table has a whole register cost twice what a half does, some cores do it in the same time.
const PARTIAL_REGISTER: f64 = 1.15;
/// This many of the VFs that do best alone are tried with every UF and tail.
const FINALISTS: usize = 2;
/// What a function that is optimized for size may grow by, in instructions.
const SMALL_GROWTH: i64 = 8;

/// What the user asks for, by option or by pragma.
#[derive(Clone, Copy)]
pub(super) struct Request {
    vf: Option<u32>,
    uf: Option<u32>,
    epilogue_vf: Option<u32>,
    tail: Option<Tail>,
    may_fold: bool,
    /// Whether to vectorize at any cost.
    insists: bool,
    goal: Goal,
}

impl Request {
    pub fn new(options: &Options, hints: &LoopHints, goal: Goal, blockers: &mut Vec<Blocker>) -> Self {
        let lanes = |number: u32| 1 << number.clamp(2, Options::MAX_VF).ilog2();
        let (vf, epilogue_vf) = (
            options.force_vf.or(hints.width.filter(|&width| width > 1)).map(lanes),
            options.force_epilogue_vf.map(lanes),
        );
        let uf =
            options.force_uf.or(hints.interleave.filter(|&count| count > 0)).map(|uf| uf.clamp(1, Options::MAX_UF));
        let tail = options
            .tail
            .or(epilogue_vf.map(|_| Tail::Epilogue))
            .or((hints.fold_tail == Some(true)).then_some(Tail::Fold));
        if vf != options.force_vf.or(hints.width.filter(|&width| width > 1))
            || uf < options.force_uf.or(hints.interleave.filter(|&count| count > 0))
        {
            blockers.push(Blocker::new(Reason::UnsupportedWidth, None));
        }
        let insists = vf.is_some() || hints.vectorize == Some(true);
        Self { vf, uf, epilogue_vf, tail, may_fold: hints.fold_tail != Some(false), insists, goal }
    }
}

struct Scored {
    route: Route,
    main: StageCost,
    score: f64,
}

struct Planner<'a> {
    stages: &'a Stages<'a>,
    order: &'a Order,
    request: Request,
    count: Count,
    scorer: Scorer,
    scored: Vec<Scored>,
}

/// The best route. `blockers` get the reason if there is none, or if it is not what was asked for.
pub(super) fn choose(
    source: &mut Source<'_>,
    scalar: &mut Plan,
    stages: &Stages<'_>,
    order: &Order,
    request: Request,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<(Decision, Route)> {
    remove_dead(scalar);
    let (count, scalar) = (source.count_bounds(), cost::of_stage(scalar, parts(scalar), stages.target));
    let conditions =
        source.conditions.iter().cloned().chain(order.windows.iter().map(|window| window.condition(2))).collect_vec();
    let check_time = conditions.iter().map(|check| 0.5 + 0.25 * (check.left.size() + check.right.size()) as f64).sum();
    let scorer = Scorer::new(stages.target, scalar, count, source.estimate(), (check_time, conditions.len()));
    let mut planner = Planner { stages, order, request, count, scorer, scored: Vec::new() };
    planner.make_legal(blockers)?;
    planner.search(trace);

    let Planner { request, scored, .. } = planner;
    let best = scored.iter().min_by(|a, b| a.score.total_cmp(&b.score));
    let per_iteration = |candidate: &Scored| candidate.main.round.as_f64() / f64::from(candidate.route.main().lanes());
    let chosen = best.filter(|best| {
        request.insists || (best.score < WORTHWHILE && per_iteration(best) < WORTHWHILE * scalar.round.as_f64())
    });
    trace.compared(|| {
        let (cycles_per_iteration, is_chosen) = (scalar.round.as_f64(), chosen.is_none());
        let first = Candidate {
            vf: 1,
            uf: 1,
            epilogue_vfs: Vec::new(),
            tail: Tail::Scalar,
            cycles_per_iteration,
            score: 1.0,
            is_chosen,
        };
        let others = scored.iter().map(|candidate @ Scored { route, score, .. }| Candidate {
            vf: route.main().vf,
            uf: route.main().uf,
            epilogue_vfs: route.epilogue_vfs(),
            tail: route.tail,
            cycles_per_iteration: per_iteration(candidate),
            score: *score,
            is_chosen: chosen.is_some_and(|chosen| chosen.route == *route),
        });
        [first].into_iter().chain(others).collect()
    });
    let Some(chosen) = chosen else {
        let is_for_size = best.is_none() && request.goal != Goal::Speed;
        blockers
            .insert(0, Blocker::new(if is_for_size { Reason::OptimizedForSize } else { Reason::NotProfitable }, None));
        let plan = &stages.template;
        let ordered = parts(plan)
            .body(plan)
            .into_iter()
            .filter(|&id| matches!(plan[id], Recipe::Reduction { .. }) && !is_for_size);
        blockers.splice(..0, ordered.map(|id| Blocker::new(Reason::FloatOrder, plan.location(id))));
        return None;
    };
    let (route, speedup) = (chosen.route.clone(), (scalar.round.as_f64() / per_iteration(chosen)) as f32);
    let (Width { vf, uf }, epilogue_vfs) = (route.main(), route.epilogue_vfs());
    if request.epilogue_vf.is_some_and(|asked| epilogue_vfs.first() != Some(&asked)) {
        blockers.push(Blocker::new(Reason::TooFewIterations, None).with_detail("too few are left for the epilogue"));
    }
    Some((Decision { vf, uf, epilogue_vfs, tail: route.tail, checks: conditions.len() as u32, speedup }, route))
}

impl Planner<'_> {
    /// The most lanes that a round can have.
    fn max_lanes(&self) -> u32 {
        let folds = self.request.tail == Some(Tail::Fold)
            || (self.request.tail.is_none() && !self.request.insists && self.request.may_fold);
        let filled = if folds { self.count.most.min(1 << 32).next_power_of_two() } else { self.count.most };
        filled.min(self.order.max_lanes.into()) as u32
    }

    /// Cuts the request down to what is legal.
    fn make_legal(&mut self, blockers: &mut Vec<Blocker>) -> Option<()> {
        let (max_lanes, request) = (self.max_lanes(), &mut self.request);
        if request.vf.unwrap_or(2) * request.uf.unwrap_or(1) > max_lanes {
            let too_few =
                || Blocker::new(Reason::TooFewIterations, None).with_detail(format!("at most {}", self.count.most));
            blockers
                .push(self.order.limit.clone().filter(|_| max_lanes == self.order.max_lanes).unwrap_or_else(too_few));
            let widest = 1 << max_lanes.checked_ilog2().filter(|&log| log > 0)?;
            request.vf = request.vf.map(|vf| vf.min(widest));
            request.uf = request.uf.map(|uf| uf.min(max_lanes / request.vf.unwrap_or(2)));
        }
        if request.tail == Some(Tail::Overlap) && !(self.order.repeat_windows.is_some() && self.stages.can_restart()) {
            blockers.push(Blocker::new(Reason::NotRepeatable, None));
            request.tail = None;
        }
        Some(())
    }

    /// The lanes that fill a register with the narrowest type in memory, and with the widest.
    fn fitting(&self) -> [u32; 2] {
        let plan = &self.stages.template;
        let bits = parts(plan).body(plan).into_iter().filter_map(|id| match &plan[id] {
            Recipe::ReductionPhi { result, .. } => Some(plan.element(*result).bits()).filter(|&bits| bits >= 8),
            recipe => recipe.memory().map(|memory| memory.element.bits().max(8)),
        });
        let (narrowest, widest) = bits.minmax().into_option().unwrap_or((32, 32));
        [narrowest, widest].map(|bits| (self.stages.target.vector_bits / bits).clamp(2, Options::MAX_VF))
    }

    /// From a quarter of a register of the widest type, to a whole one of the narrowest.
    fn vfs(&self) -> Vec<u32> {
        let [of_narrowest, of_widest] = self.fitting();
        let most = of_narrowest
            .max(self.request.epilogue_vf.unwrap_or(2))
            .min(self.max_lanes() / self.request.uf.unwrap_or(1));
        let all = (1..=most.max(2).ilog2()).rev().map(|log| 1 << log);
        self.request.vf.map_or_else(|| all.filter(|&vf| vf * 4 >= of_widest.min(most)).collect(), |vf| vec![vf])
    }

    fn search(&mut self, trace: &mut Trace<'_, '_>) {
        let (request, is_for_size) = (self.request, self.request.goal != Goal::Speed && !self.request.insists);
        let alone = |vf: u32| {
            let route = Route::new(
                Tail::Scalar,
                &endings(Width { vf, uf: 1 }, Tail::Scalar, None, self.count)[0],
                self.count,
                true,
            );
            // In a long run, what counts is the round; a VF that only a folded loop can fill is always tried.
            let round = route.map_or(0, |route| {
                self.stages.cost(route.main(), route.legs[0].kind, trace).round.0.saturating_mul(64) / u64::from(vf)
            });
            (round, vf)
        };
        let is_short = self.count.most < 64;
        let finalists =
            self.vfs().into_iter().map(alone).sorted().take(FINALISTS + usize::from(is_short)).collect_vec();
        let repeats = self.order.repeat_windows.as_ref().filter(|_| self.stages.can_restart());
        let tails = Tail::ALL.iter().copied().filter(|&tail| match request.tail {
            Some(asked) => tail == asked,
            None => (tail != Tail::Overlap || repeats.is_some()) && (tail != Tail::Fold || request.may_fold),
        });
        for ((_, vf), tail) in iproduct!(finalists, tails.collect_vec()) {
            // A known small count is best done with no loop at all.
            let all_at_once = u32::try_from(self.count.most / u64::from(vf))
                .ok()
                .filter(|uf| self.count.is_known() && (1..=8).contains(uf));
            let ufs =
                request.uf.map_or_else(|| [1, 2, 4].into_iter().chain(all_at_once).unique().collect(), |uf| vec![uf]);
            for main in
                ufs.into_iter().map(|uf| Width { vf, uf }).filter(|main| main.lanes() <= self.max_lanes()).collect_vec()
            {
                let epilogue_vf = request.epilogue_vf.filter(|&lanes| lanes <= vf && lanes < main.lanes());
                for ending in endings(main, tail, epilogue_vf, self.count) {
                    let route = Route::new(tail, &ending, self.count, repeats.is_some_and(Vec::is_empty));
                    route.into_iter().for_each(|route| self.consider(route, is_for_size, trace));
                }
            }
        }
    }

    fn consider(&mut self, route: Route, is_for_size: bool, trace: &mut Trace<'_, '_>) {
        if self.scored.iter().any(|known| known.route.legs == route.legs) {
            return;
        }
        let costs = route.legs.iter().map(|leg| self.stages.cost(leg.width, leg.kind, trace)).collect_vec();
        let allowed = if self.request.goal == Goal::MinSize { 0 } else { SMALL_GROWTH };
        if !is_for_size || self.scorer.growth(&route, &costs) <= allowed {
            let is_partial = route.main().vf < self.fitting()[1].min(self.max_lanes());
            self.scored.push(Scored {
                score: self.scorer.score(&route, &costs) * if is_partial { PARTIAL_REGISTER } else { 1.0 },
                main: costs[0],
                route,
            });
        }
    }
}
