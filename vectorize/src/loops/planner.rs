//! Chooses the width and the tail. Each stage that a candidate needs is a clone of the template, costed once.
//!
//! Routes are scored by [guesses](super::guess) first. Only the one that looks best gets its clones, until one that has them
//! all still does.

use std::ops::RangeInclusive;

use itertools::{Itertools, iproduct};
use vplan::cost::{BACKEDGE, StageCost};
use vplan_ir::target::{Cycles, Price, Work};
use vplan_ir::{Goal, Scalar};
use vplan_recipes::{Recipe, Width};

use super::checks::RepeatChecks;
use super::dependence::Order;
use super::guess;
use super::request::Request;
use super::route::{Count, Leg, Route, Rules, endings};
use super::score::Scorer;
use super::source::Source;
use super::stages::{Kind, Stages, parts};
use super::trace::Trace;
use crate::{Blocker, Candidate, Options, Reason, Tail};

/// A route has to score below this, since the model is not exact and a loss is worse than a missed gain.
const WORTHWHILE: f64 = 0.9;
/// Where a table has a whole register cost twice what a half does, some cores do it in the same time.
const PARTIAL_REGISTER: f64 = 1.25;
/// That cannot be all, if the whole register costs this many times as much for each lane. It then takes other work too.
const DEARER_WHOLE: f64 = 1.1;
/// This many of the VFs that do best in a long run are tried with every UF and tail; one more if no run is long.
const FINALISTS: usize = 2;
const LONG_RUN: u64 = 64;
/// Where runs may be long, a finalist takes at most this percentage of the time of the best.
const CLOSE_PERCENT: u64 = 140;
/// A loop with no inner one is unrolled at most this many times, unless its count is known.
const MOST_UF: u32 = 4;
/// A known count of up to this many vectors is also tried with no loop at all.
const MOST_AT_ONCE: u32 = 8;
/// What a function that is optimized for size may grow by, in instructions.
const SMALL_GROWTH: i64 = 8;

struct Scored {
    route: Route,
    cycles_per_iteration: f64,
    score: f64,
    /// Whether the cost of some stage is a guess.
    is_guess: bool,
}

struct Planner<'a> {
    stages: &'a Stages<'a>,
    order: &'a Order,
    request: Request,
    count: Count,
    rules: Rules,
    is_nest: bool,
    /// If each round must read one aligned vector, the lanes that it may have.
    aligned_vfs: Option<RangeInclusive<u32>>,
    scalar: StageCost,
    scorer: Scorer,
    /// The lanes that fill a register with the narrowest type in memory, and with the widest.
    fitting: [u32; 2],
    scored: Vec<Scored>,
}

/// Every way to run the loop, the scalar one first and one of them chosen; none if no width is legal. `blockers` get the
/// reason if the scalar loop is chosen, or if the choice is not what was asked for.
pub(super) fn choose(
    source: &mut Source<'_>,
    scalar: StageCost,
    stages: &Stages<'_>,
    order: &Order,
    request: Request,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Vec<Candidate> {
    let (count, is_nest) = (source.chain_bounds(), !source.inner.is_empty());
    let checks = order.checks(source, 2);
    let scorer = Scorer::new(source, stages.target, scalar, count, &checks);
    let may_repeat = order.repeats.as_ref().is_some_and(RepeatChecks::is_empty);
    let rules = Rules { may_repeat, narrows: order.narrows, has_exit: !source.exits.early.is_empty() };
    let mut planner = Planner {
        stages,
        order,
        request,
        count,
        rules,
        is_nest,
        aligned_vfs: source.aligned_stream().map(|stream| stream.vfs()),
        scalar,
        scorer,
        fitting: fitting(stages),
        scored: Vec::new(),
    };
    if planner.make_legal(blockers).is_none() {
        return Vec::new();
    }
    let is_hopeless = planner.is_hopeless();
    let (finalists, others) = if is_hopeless { Default::default() } else { planner.finalists(trace) };
    planner.add_routes(&finalists, trace);
    planner.settle_best(trace);
    let best = planner.best().filter(|best| planner.request.insists || planner.is_worthwhile(best));
    let (chosen, refusal) = (best.map(|best| best.route.clone()), best.is_none().then(|| planner.refusal(is_hopeless)));
    blockers.splice(..0, refusal.into_iter().flatten());
    if trace.lists_all || trace.is_observed() {
        let others = if is_hopeless { planner.finalists(trace).0 } else { others };
        planner.add_routes(&others, trace);
        planner.cost_all(trace);
    }
    if let Some((chosen, asked)) = chosen.as_ref().zip(planner.request.epilogue_vf)
        && chosen.epilogue_vfs().first() != Some(&asked)
    {
        blockers.push(Blocker::new(Reason::TooFewIterations, None).with_detail("too few are left for the epilogue"));
    }
    let candidates = planner.candidates(chosen.as_ref());
    trace.compared(&candidates);
    candidates
}

fn fitting(stages: &Stages<'_>) -> [u32; 2] {
    let plan = &stages.template.plan;
    let bits = parts(plan).body(plan).into_iter().filter_map(|id| match &plan[id] {
        Recipe::ReductionPhi { result, .. } => Some(plan.element(*result).bits()).filter(|&bits| bits >= 8),
        recipe => recipe.memory().map(|memory| memory.element.bits().max(8)),
    });
    let (narrowest, widest) = bits.minmax().into_option().unwrap_or((32, 32));
    [narrowest, widest].map(|bits| (stages.target.vector_bits / bits).clamp(2, Options::MAX_VF))
}

impl Planner<'_> {
    fn is_for_size(&self) -> bool {
        self.request.goal != Goal::Speed && !self.request.insists
    }

    fn is_worthwhile(&self, candidate: &Scored) -> bool {
        candidate.score < WORTHWHILE && candidate.cycles_per_iteration < WORTHWHILE * self.scalar.round.as_f64()
    }

    /// Whether a search would not be worth its size even with the best stage that could be hoped for. Most are not.
    fn is_hopeless(&self) -> bool {
        let mut ideal = self.scalar;
        (ideal.round, ideal.overhead) = (ideal.round / 2, Cycles::ZERO);
        let widths = (1..=self.fitting[0].ilog2()).map(|log| [(Width { vf: 1 << log, uf: 1 }, Kind::Whole)]);
        let mut routes =
            widths.filter_map(|stages| Route::new(Tail::Scalar, &stages, self.count, self.rules)).peekable();
        self.rules.has_exit
            && !self.request.insists
            && routes.peek().is_some()
            && routes.all(|route| self.scorer.score(&route, &[ideal]) >= WORTHWHILE)
    }

    /// Why no route was taken. A float reduction that has to stay in order is the likeliest cause of a poor score.
    fn refusal(&self, is_hopeless: bool) -> Vec<Blocker> {
        if self.is_for_size() && !self.scored.iter().any(|it| it.score.is_finite()) {
            return vec![Blocker::new(Reason::OptimizedForSize, None)];
        }
        let plan = &self.stages.template.plan;
        let ordered = parts(plan).body(plan).into_iter().filter(|&id| matches!(plan[id], Recipe::Reduction { .. }));
        let ordered = ordered.map(|id| Blocker::new(Reason::FloatOrder, plan.location(id)));
        let mut plain = Blocker::new(Reason::NotProfitable, None);
        if is_hopeless
            || (self.rules.has_exit
                && self.scored.iter().any(|it| it.cycles_per_iteration < self.scalar.round.as_f64() / 2.0))
        {
            plain = plain.with_detail("this search is taken to be short, or too small a part of its function");
        }
        ordered.chain(self.stages.template.serial.iter().cloned()).chain([plain]).collect()
    }

    fn candidates(&self, chosen: Option<&Route>) -> Vec<Candidate> {
        let scalar = Candidate {
            vf: 1,
            uf: 1,
            epilogue_vfs: Vec::new(),
            tail: Tail::Scalar,
            cycles_per_iteration: self.scalar.round.as_f64(),
            score: 1.0,
            is_chosen: chosen.is_none(),
            route: None,
        };
        let costed = self.scored.iter().filter(|it| !it.is_guess && (it.score.is_finite() || self.request.insists));
        let others = costed.map(|&Scored { ref route, cycles_per_iteration, score, .. }| Candidate {
            vf: route.main().vf,
            uf: route.main().uf,
            epilogue_vfs: route.epilogue_vfs(),
            tail: route.tail,
            cycles_per_iteration,
            score,
            is_chosen: chosen == Some(route),
            route: Some(route.clone()),
        });
        [scalar].into_iter().chain(others).collect()
    }

    /// The most lanes that a round can have. Under a mask, it need not be full.
    fn max_lanes(&self) -> u32 {
        let Request { tail, insists, may_fold, .. } = self.request;
        let folds = tail.map_or(may_fold && !insists, |tail| tail == Tail::Fold);
        let filled = if folds { self.count.most.min(1 << 32).next_power_of_two() } else { self.count.most };
        let readable = self.aligned_vfs.as_ref().map_or(u32::MAX, |vfs| *vfs.end());
        filled.min(self.order.max_lanes.min(readable).into()) as u32
    }

    /// Whether a stage of this width reads nothing that it may not. With one lane, it reads what the scalar loop does.
    fn may_read(&self, width: Width) -> bool {
        self.aligned_vfs.as_ref().is_none_or(|vfs| width.uf == 1 && (width.vf == 1 || vfs.contains(&width.vf)))
    }

    /// Cuts the request down to one aligned vector in each round.
    fn keep_to_aligned_vectors(&mut self, blockers: &mut Vec<Blocker>) {
        let Some(vfs) = &self.aligned_vfs else { return };
        let asked = self.request;
        let nearest = |vf: u32| vf.max(*vfs.start()).min(*vfs.end());
        self.request.vf = asked.vf.map(nearest);
        self.request.uf = Some(1);
        let is_narrower = |lanes: &u32| *lanes < self.request.vf.unwrap_or(*vfs.end());
        self.request.epilogue_vf = asked.epilogue_vf.filter(|lanes| vfs.contains(lanes) && is_narrower(lanes));
        if asked.vf != self.request.vf || asked.uf > Some(1) || asked.epilogue_vf != self.request.epilogue_vf {
            let detail = "this search reads one aligned vector at a time";
            blockers.push(Blocker::new(Reason::UnsupportedWidth, None).with_detail(detail));
        }
    }

    /// Cuts the request down to what is legal.
    fn make_legal(&mut self, blockers: &mut Vec<Blocker>) -> Option<()> {
        if !self.stages.template.can_mask {
            let asked = self.request.tail.take_if(|tail| matches!(tail, Tail::Masked | Tail::Fold));
            blockers.extend(asked.map(|_| Blocker::new(Reason::NotMaskable, None)));
            self.request.may_fold = false;
        }
        self.keep_to_aligned_vectors(blockers);
        let max_lanes = self.max_lanes();
        let request = &mut self.request;
        if request.vf.unwrap_or(2) * request.uf.unwrap_or(1) > max_lanes {
            let too_few =
                || Blocker::new(Reason::TooFewIterations, None).with_detail(format!("at most {}", self.count.most));
            blockers
                .push(self.order.limit.clone().filter(|_| max_lanes == self.order.max_lanes).unwrap_or_else(too_few));
            let widest = 1 << max_lanes.checked_ilog2().filter(|&log| log > 0)?;
            request.vf = request.vf.map(|vf| vf.min(widest));
            request.uf = request.uf.zip(request.vf).map(|(uf, vf)| uf.min(max_lanes / vf));
        }
        if request.tail == Some(Tail::Overlap) && !(self.order.repeats.is_some() && self.stages.template.can_restart) {
            blockers.push(Blocker::new(Reason::NotRepeatable, None));
            request.tail = None;
        }
        Some(())
    }

    /// The VFs that do best, from a quarter of a register of the widest type to a whole one of the narrowest; and those
    /// that come next.
    fn finalists(&self, trace: &mut Trace<'_, '_>) -> (Vec<u32>, Vec<u32>) {
        if let Some(vf) = self.request.vf {
            return (vec![vf], Vec::new());
        }
        let [of_narrowest, of_widest] = self.fitting;
        let wanted = of_narrowest.max(2 * self.request.epilogue_vf.unwrap_or(1)).min(Options::MAX_VF);
        let most = wanted.min(self.max_lanes() / self.request.uf.unwrap_or(1)).max(2);
        let least = (of_widest.min(most) / 4).max(self.request.epilogue_vf.map_or(2, |lanes| (2 * lanes).min(most)));
        let vfs = (1..=most.ilog2()).map(|log| 1 << log).filter(|&vf| vf >= least || vf * 2 > most);
        let (mut ranked, mut untried, is_long) = (Vec::new(), vfs.collect_vec(), self.count.most >= LONG_RUN);
        while let Some(vf) = untried.pop() {
            // A VF that only a folded loop can fill has no such route, and is always tried.
            let route = Route::new(Tail::Scalar, &[(Width { vf, uf: 1 }, Kind::Whole)], self.count, Rules::default());
            let round = route.map(|route| self.stages.cost(&route.legs[0], trace).round);
            // Unrolled to as many lanes, whole registers share a backedge as the widest VF does.
            let may_unroll = is_long && vf >= of_widest && self.request.uf.is_none();
            let uf = if may_unroll { (most / vf).clamp(1, MOST_UF) } else { 1 };
            let shared = round.map(|round| Cycles(round.0.saturating_sub(BACKEDGE.0)) + BACKEDGE / uf.into());
            ranked.push((shared.map(|round| round * (Options::MAX_VF / vf).into()), vf));
            // A round of half as many lanes would have to be faster than a scalar iteration.
            if is_long && vf <= of_widest && round.is_some_and(|round| round <= self.scalar.round * 3 / 2) {
                break;
            }
        }
        ranked.sort_unstable();
        let is_close =
            |time: Option<Cycles>| time.zip(ranked[0].0).is_none_or(|(time, best)| time <= best * CLOSE_PERCENT / 100);
        let count = FINALISTS + usize::from(!is_long);
        let close = ranked.iter().take(count).take_while(|&&(time, _)| !is_long || is_close(time)).count();
        let mut all = ranked.iter().map(|&(_, vf)| vf).chain(untried.into_iter().rev()).take(count);
        (all.by_ref().take(close).collect(), all.collect())
    }

    /// Adds every route with a main loop of one of these VFs.
    fn add_routes(&mut self, vfs: &[u32], trace: &mut Trace<'_, '_>) {
        let (request, max_lanes, target) = (self.request, self.max_lanes(), self.stages.target);
        // Without masked loads, each lane of each access would take a branch.
        let has_masks = target.price(Work::MaskedLoad, Scalar::I32, target.vector_bits / 32) != Price::IMPOSSIBLE;
        // A short distance within one array needs narrower stages, which a masked tail does not have.
        let may_mask =
            (has_masks || self.is_for_size() || self.count.most < 4 || !self.stages.template.touches_memory())
                && !self.rules.narrows;
        let repeats = self.order.repeats.as_ref().filter(|_| self.stages.template.can_restart);
        let tails = Tail::ALL.iter().copied().filter(|&tail| match request.tail {
            Some(asked) => tail == asked,
            None => match tail {
                Tail::Overlap => repeats.is_some(),
                Tail::Masked => self.stages.template.can_mask && may_mask,
                Tail::Fold => request.may_fold && may_mask,
                _ => true,
            },
        });
        for (vf, tail) in iproduct!(vfs.iter().copied(), tails.collect_vec()) {
            let vectors = u32::try_from(self.count.most / u64::from(vf)).ok();
            let at_once = vectors.filter(|uf| self.count.is_known() && (1..=MOST_AT_ONCE).contains(uf));
            // Across an inner loop, each vector in flight has a chain of its own to wait for.
            let ufs = [1, 2, MOST_UF].into_iter().chain(self.is_nest.then_some(2 * MOST_UF));
            let ufs = request.uf.map_or_else(|| ufs.chain(at_once).unique().collect(), |uf| vec![uf]);
            for main in ufs.into_iter().map(|uf| Width { vf, uf }).filter(|main| main.lanes() <= max_lanes) {
                let epilogue_vf = request.epilogue_vf.filter(|&lanes| lanes <= vf && lanes < main.lanes());
                if epilogue_vf.is_none()
                    && request.epilogue_vf.is_some_and(|lanes| lanes == vf && 2 * vf <= max_lanes)
                    && request.uf.is_none()
                {
                    continue;
                }
                let mut all = endings(main, tail, epilogue_vf, self.count);
                if self.is_nest && main.uf >= 4 && tail != Tail::Scalar && epilogue_vf.is_none() {
                    let halves = [2, 4].map(|by| (Width { vf, uf: main.uf / by }, Kind::Whole));
                    let steps = (1..=main.uf.ilog2().min(3) as usize - 1).map(|count| &halves[..count]);
                    let longer = iproduct!(steps, &all).map(|(steps, it)| [&it[..1], steps, &it[1..]].concat());
                    all.extend(longer.collect_vec());
                }
                for ending in all {
                    if ending.iter().all(|&(width, _)| self.may_read(width))
                        && let Some(route) = Route::new(tail, &ending, self.count, self.rules)
                        && self.scored.iter().all(|known| known.route.legs != route.legs)
                    {
                        self.scored.push(self.score(route, trace));
                    }
                }
            }
        }
    }

    fn score(&self, route: Route, trace: &mut Trace<'_, '_>) -> Scored {
        let (vf, full_vf) = (route.main().vf, self.fitting[1]);
        let cost = |leg: &Leg| {
            let cheap = self.stages.known_cost(leg).or_else(|| guess::cost(self.stages, leg, vf, full_vf));
            cheap.unwrap_or_else(|| self.stages.cost(leg, trace))
        };
        let costs = route.legs.iter().map(cost).collect_vec();
        let allowed = if self.request.goal == Goal::MinSize { 0 } else { SMALL_GROWTH };
        let is_too_large = self.is_for_size() && self.scorer.growth(&route, &costs) > allowed;
        let cycles_per_iteration = costs[0].round.as_f64() / f64::from(route.main().lanes());
        let score = if is_too_large {
            f64::INFINITY
        } else {
            self.scorer.score(&route, &costs) * self.handicap(&route.legs[0])
        };
        Scored { score, cycles_per_iteration, is_guess: self.uncosted(&route).is_some(), route }
    }

    /// What counts against a main stage that fills no register.
    fn handicap(&self, main: &Leg) -> f64 {
        let per_lane = |vf: u32| {
            let leg = Leg { width: Width { vf, uf: 1 }, kind: Kind::Whole, max_rounds: 2, ..*main };
            self.stages.known_cost(&leg).map(|cost| cost.round.as_f64() / f64::from(vf))
        };
        let (vf, full_vf) = (main.width.vf, self.fitting[1]);
        match per_lane(vf).zip(per_lane(full_vf)) {
            _ if vf >= full_vf.min(self.max_lanes()) => 1.0,
            Some((own, whole)) if whole > DEARER_WHOLE * own => DEARER_WHOLE,
            _ => PARTIAL_REGISTER,
        }
    }

    /// The position of the route with the lowest score.
    fn lowest(&self) -> Option<usize> {
        self.scored.iter().position_min_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// The best of those that have no guess.
    fn best(&self) -> Option<&Scored> {
        let costed = self.scored.iter().filter(|it| !it.is_guess && (it.score.is_finite() || self.request.insists));
        costed.min_by(|a, b| a.score.total_cmp(&b.score))
    }

    fn uncosted<'r>(&self, route: &'r Route) -> Option<&'r Leg> {
        route.legs.iter().find(|leg| self.stages.known_cost(leg).is_none())
    }

    /// Replaces guesses by costs until the best route has none, or is of no use.
    fn settle_best(&mut self, trace: &mut Trace<'_, '_>) {
        while let Some(position) = self.lowest()
            && let old @ Scored { is_guess: true, .. } = &self.scored[position]
            && (old.score < WORTHWHILE || self.request.insists)
        {
            // What has been costed since it was scored may be enough to put it behind another.
            let mut new = self.score(old.route.clone(), trace);
            if let Some(leg) = self.uncosted(&old.route).filter(|_| new.score <= old.score) {
                self.stages.cost(leg, trace);
                new = self.score(new.route, trace);
            }
            self.scored[position] = new;
        }
    }

    fn cost_all(&mut self, trace: &mut Trace<'_, '_>) {
        for Scored { route, .. } in std::mem::take(&mut self.scored) {
            route.legs.iter().for_each(|leg| _ = self.stages.cost(leg, trace));
            self.scored.push(self.score(route, trace));
        }
    }
}
