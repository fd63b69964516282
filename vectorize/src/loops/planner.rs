//! Chooses the width and the tail. Each stage that a candidate needs is a clone of the template, costed once.

use itertools::{Itertools, iproduct};
use vplan::cost::StageCost;
use vplan_ir::Goal;
use vplan_recipes::{Recipe, Width};

use super::dependence::Order;
use super::request::Request;
use super::route::{Count, Route, Rules, endings};
use super::score::Scorer;
use super::source::Source;
use super::stages::{Kind, Stages, parts};
use super::trace::Trace;
use crate::{Blocker, Candidate, Options, Reason, Tail};

/// A route has to score below this, since the model is not exact and a loss is worse than a missed gain.
const WORTHWHILE: f64 = 0.9;
/// Where a table has a whole register cost twice what a half does, some cores do it in the same time.
const PARTIAL_REGISTER: f64 = 1.25;
/// This many of the VFs that do best in a long run are tried with every UF and tail; one more if no run is long.
const FINALISTS: usize = 2;
const LONG_RUN: u64 = 64;
/// A known count of up to this many vectors is also tried with no loop at all.
const MOST_AT_ONCE: u32 = 8;
/// What a function that is optimized for size may grow by, in instructions.
const SMALL_GROWTH: i64 = 8;

struct Scored {
    route: Route,
    cycles_per_iteration: f64,
    score: f64,
}

struct Planner<'a> {
    stages: &'a Stages<'a>,
    order: &'a Order,
    request: Request,
    count: Count,
    rules: Rules,
    is_nest: bool,
    scalar: StageCost,
    scorer: Scorer,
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
    let may_repeat = order.repeat_windows.as_ref().is_some_and(Vec::is_empty);
    let rules = Rules { may_repeat, narrows: order.narrows, has_exit: !source.exits.early.is_empty() };
    let mut planner = Planner { stages, order, request, count, rules, is_nest, scalar, scorer, scored: Vec::new() };
    if planner.make_legal(blockers).is_none() {
        return Vec::new();
    }
    planner.search(trace);

    let best = planner.scored.iter().min_by(|a, b| a.score.total_cmp(&b.score));
    let chosen = best.filter(|best| planner.request.insists || planner.is_worthwhile(best));
    match (chosen, planner.request.epilogue_vf) {
        (None, _) => _ = blockers.splice(..0, planner.refusal()),
        (Some(chosen), Some(asked)) if chosen.route.epilogue_vfs().first() != Some(&asked) => {
            blockers
                .push(Blocker::new(Reason::TooFewIterations, None).with_detail("too few are left for the epilogue"));
        }
        _ => {}
    }
    let candidates = planner.candidates(chosen);
    trace.compared(&candidates);
    candidates
}

impl Planner<'_> {
    fn is_for_size(&self) -> bool {
        self.request.goal != Goal::Speed && !self.request.insists
    }

    fn is_worthwhile(&self, candidate: &Scored) -> bool {
        candidate.score < WORTHWHILE && candidate.cycles_per_iteration < WORTHWHILE * self.scalar.round.as_f64()
    }

    /// Why no route was taken. A float reduction that has to stay in order is the likeliest cause of a poor score.
    fn refusal(&self) -> Vec<Blocker> {
        if self.scored.is_empty() && self.is_for_size() {
            return vec![Blocker::new(Reason::OptimizedForSize, None)];
        }
        let plan = &self.stages.template.plan;
        let ordered = parts(plan).body(plan).into_iter().filter(|&id| matches!(plan[id], Recipe::Reduction { .. }));
        let ordered = ordered.map(|id| Blocker::new(Reason::FloatOrder, plan.location(id)));
        let mut plain = Blocker::new(Reason::NotProfitable, None);
        if self.rules.has_exit
            && self.scored.iter().any(|it| it.cycles_per_iteration < self.scalar.round.as_f64() / 2.0)
        {
            plain = plain.with_detail("this search is taken to be short, or too small a part of its function");
        }
        ordered.chain(self.stages.template.serial.iter().cloned()).chain([plain]).collect()
    }

    fn candidates(&self, chosen: Option<&Scored>) -> Vec<Candidate> {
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
        let others = self.scored.iter().map(|&Scored { ref route, cycles_per_iteration, score }| Candidate {
            vf: route.main().vf,
            uf: route.main().uf,
            epilogue_vfs: route.epilogue_vfs(),
            tail: route.tail,
            cycles_per_iteration,
            score,
            is_chosen: chosen.is_some_and(|chosen| chosen.route == *route),
            route: Some(route.clone()),
        });
        [scalar].into_iter().chain(others).collect()
    }

    /// The most lanes that a round can have. Under a mask, it need not be full.
    fn max_lanes(&self) -> u32 {
        let Request { tail, insists, may_fold, .. } = self.request;
        let folds = tail.map_or(may_fold && !insists, |tail| tail == Tail::Fold);
        let filled = if folds { self.count.most.min(1 << 32).next_power_of_two() } else { self.count.most };
        filled.min(self.order.max_lanes.into()) as u32
    }

    /// Cuts the request down to what is legal.
    fn make_legal(&mut self, blockers: &mut Vec<Blocker>) -> Option<()> {
        if !self.stages.template.can_mask {
            let asked = self.request.tail.take_if(|tail| matches!(tail, Tail::Masked | Tail::Fold));
            blockers.extend(asked.map(|_| Blocker::new(Reason::NotMaskable, None)));
            self.request.may_fold = false;
        }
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
        if request.tail == Some(Tail::Overlap)
            && !(self.order.repeat_windows.is_some() && self.stages.template.can_restart)
        {
            blockers.push(Blocker::new(Reason::NotRepeatable, None));
            request.tail = None;
        }
        Some(())
    }

    /// The lanes that fill a register with the narrowest type in memory, and with the widest.
    fn fitting(&self) -> [u32; 2] {
        let plan = &self.stages.template.plan;
        let bits = parts(plan).body(plan).into_iter().filter_map(|id| match &plan[id] {
            Recipe::ReductionPhi { result, .. } => Some(plan.element(*result).bits()).filter(|&bits| bits >= 8),
            recipe => recipe.memory().map(|memory| memory.element.bits().max(8)),
        });
        let (narrowest, widest) = bits.minmax().into_option().unwrap_or((32, 32));
        [narrowest, widest].map(|bits| (self.stages.target.vector_bits / bits).clamp(2, Options::MAX_VF))
    }

    /// The VFs that do best, from a quarter of a register of the widest type to a whole one of the narrowest.
    fn finalists(&self, trace: &mut Trace<'_, '_>) -> Vec<u32> {
        if let Some(vf) = self.request.vf {
            return vec![vf];
        }
        let [of_narrowest, of_widest] = self.fitting();
        let wanted = of_narrowest.max(2 * self.request.epilogue_vf.unwrap_or(1)).min(Options::MAX_VF);
        let most = wanted.min(self.max_lanes() / self.request.uf.unwrap_or(1)).max(2);
        let least = (of_widest.min(most) / 4).max(self.request.epilogue_vf.map_or(2, |lanes| (2 * lanes).min(most)));
        let vfs = (1..=most.ilog2()).map(|log| 1 << log).filter(|&vf| vf >= least || vf * 2 > most);
        let time_for_most = |vf: u32| {
            // A VF that only a folded loop can fill has no such route, and is always tried.
            let route = Route::new(Tail::Scalar, &[(Width { vf, uf: 1 }, Kind::Whole)], self.count, Rules::default());
            route.map(|route| self.stages.cost(&route.legs[0], trace).round * (Options::MAX_VF / vf).into())
        };
        let vfs = vfs.collect_vec();
        let ranked = vfs.iter().copied().map(time_for_most).zip(vfs.iter().copied()).sorted();
        ranked.take(FINALISTS + usize::from(self.count.most < LONG_RUN)).map(|(_, vf)| vf).collect()
    }

    fn search(&mut self, trace: &mut Trace<'_, '_>) {
        let (request, max_lanes) = (self.request, self.max_lanes());
        let repeats = self.order.repeat_windows.as_ref().filter(|_| self.stages.template.can_restart);
        let tails = Tail::ALL.iter().copied().filter(|&tail| match request.tail {
            Some(asked) => tail == asked,
            None => match tail {
                Tail::Overlap => repeats.is_some(),
                Tail::Masked => self.stages.template.can_mask,
                Tail::Fold => request.may_fold,
                _ => true,
            },
        });
        let full_vf = self.fitting()[1].min(max_lanes);
        for (vf, tail) in iproduct!(self.finalists(trace), tails.collect_vec()) {
            let vectors = u32::try_from(self.count.most / u64::from(vf)).ok();
            let at_once = vectors.filter(|uf| self.count.is_known() && (1..=MOST_AT_ONCE).contains(uf));
            // Across an inner loop, each vector in flight has a chain of its own to wait for.
            let ufs = [1, 2, 4].into_iter().chain(self.is_nest.then_some(8));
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
                    let half = [(Width { vf, uf: main.uf / 2 }, Kind::Whole)];
                    all.extend(all.clone().iter().map(|stages| [&stages[..1], &half, &stages[1..]].concat()));
                }
                for ending in all {
                    if let Some(route) = Route::new(tail, &ending, self.count, self.rules) {
                        self.consider(route, if vf < full_vf { PARTIAL_REGISTER } else { 1.0 }, trace);
                    }
                }
            }
        }
    }

    fn consider(&mut self, route: Route, handicap: f64, trace: &mut Trace<'_, '_>) {
        if self.scored.iter().any(|known| known.route.legs == route.legs) {
            return;
        }
        let costs = route.legs.iter().map(|leg| self.stages.cost(leg, trace)).collect_vec();
        let allowed = if self.request.goal == Goal::MinSize { 0 } else { SMALL_GROWTH };
        if !self.is_for_size() || self.scorer.growth(&route, &costs) <= allowed {
            let cycles_per_iteration = costs[0].round.as_f64() / f64::from(route.main().lanes());
            self.scored.push(Scored {
                score: self.scorer.score(&route, &costs) * handicap,
                cycles_per_iteration,
                route,
            });
        }
    }
}
