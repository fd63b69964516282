//! Chooses the width and the tail for one version. Each stage that a candidate needs is a clone of the template.
//!
//! Sequences are scored by [guesses](super::guess) first. Only the one that looks best gets its clones, until one that has
//! them all still does.

use itertools::{Itertools, iproduct};
use vplan::cost::{BACKEDGE, StageCost};
use vplan_ir::target::{Cycles, Price, Work};
use vplan_ir::{Goal, Scalar};
use vplan_recipes::{Recipe, Width};

use super::guess;
use super::limits::Limits;
use super::request::Request;
use super::run_time::RunModel;
use super::sequences::{Rules, lay_out, outlines, with_halved_stages};
use crate::loops::scalar::Assumptions;
use crate::loops::stages::{Trace, Version};
use crate::loops::tuning::TUNING;
use crate::observer::Candidate;
use crate::options::{Options, Tail};
use crate::remark::{Blocker, Reason};
use crate::sequence::{Sequence, Slot, StageKind};

/// Every way to run the version, the scalar loop first and one of them chosen; `None` if no width is legal. `blockers` get
/// the reason if the scalar loop is chosen, or if the choice is not what was asked for.
pub fn choose(
    version: &Version<'_>,
    model: &RunModel,
    scalar: StageCost,
    request: Request,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<Vec<Candidate>> {
    let limits = Limits::of(version);
    let request = limits.apply(request, blockers)?;
    let rules = Rules {
        may_repeat: version.to_repeat().is_some_and(Assumptions::is_empty),
        narrows: version.dependences.narrows,
        has_exit: version.scalar.has_early_exit(),
    };
    let fitting = FittingVfs::of(version);
    let mut search = WidthSearch { version, model, scalar, limits, request, rules, fitting, scored: Vec::new() };

    let is_hopeless = search.is_hopeless();
    let ranking = if is_hopeless { Ranking::default() } else { search.rank_vfs(trace) };
    search.add_sequences(&ranking.finalists, trace);
    search.settle_best(trace);
    let chosen = search.choice();
    match &chosen {
        None => _ = blockers.splice(..0, search.refusal(is_hopeless)),
        Some(chosen) if request.epilogue_vf.is_some_and(|asked| chosen.epilogue_vfs().first() != Some(&asked)) => {
            blockers
                .push(Blocker::new(Reason::TooFewIterations, None).with_detail("too few are left for the epilogue"));
        }
        Some(_) => {}
    }
    // The choice stands, whatever else is costed to be shown.
    if trace.lists_all || trace.is_observed() {
        let others = if is_hopeless { search.rank_vfs(trace).finalists } else { ranking.runners_up };
        search.add_sequences(&others, trace);
        search.cost_all(trace);
    }
    let candidates = search.candidates(chosen.as_ref());
    trace.compared(&candidates);
    Some(candidates)
}

/// The lanes that fill a register.
#[derive(Clone, Copy)]
struct FittingVfs {
    /// With the narrowest type that is in memory or in an accumulator.
    of_narrowest: u32,
    of_widest: u32,
}

impl FittingVfs {
    fn of(version: &Version<'_>) -> Self {
        let template = &version.stages.template;
        let bits = template.body().filter_map(|(_, recipe)| match recipe {
            Recipe::ReductionPhi { result, .. } => {
                Some(template.plan.element(*result).bits()).filter(|&bits| bits >= 8)
            }
            recipe => recipe.memory().map(|memory| memory.element.bits().max(8)),
        });
        let (narrowest, widest) = bits.minmax().into_option().unwrap_or((32, 32));
        let lanes = |bits: u32| (version.stages.target.vector_bits / bits).clamp(2, Options::MAX_VF);
        Self { of_narrowest: lanes(narrowest), of_widest: lanes(widest) }
    }
}

/// How a VF does in a plain loop. The best sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Trial {
    /// For `MAX_VF` iterations. `None` if only a folded loop can fill the VF, which is then always tried.
    time: Option<Cycles>,
    vf: u32,
}

/// The VFs for a main loop, by how they do in a long run.
#[derive(Default)]
struct Ranking {
    /// Those that are tried with every UF and tail.
    finalists: Vec<u32>,
    runners_up: Vec<u32>,
}

struct Scored {
    sequence: Sequence,
    cycles_per_iteration: f64,
    score: f64,
    /// Whether the cost of some stage is a guess.
    is_guess: bool,
}

struct WidthSearch<'s, 'a> {
    version: &'s Version<'a>,
    model: &'s RunModel,
    scalar: StageCost,
    limits: Limits,
    request: Request,
    rules: Rules,
    fitting: FittingVfs,
    scored: Vec<Scored>,
}

/// Which sequences to try.
impl WidthSearch<'_, '_> {
    fn max_lanes(&self) -> u32 {
        self.limits.max_lanes(&self.request)
    }

    fn is_for_size(&self) -> bool {
        self.request.goal != Goal::Speed && !self.request.insists
    }

    /// A loop of one vector in each round, with the scalar loop after it.
    fn plain_sequence(&self, vf: u32, rules: Rules) -> Option<Sequence> {
        lay_out(Tail::Scalar, &[(Width { vf, uf: 1 }, StageKind::Whole)], self.limits.count, rules)
    }

    /// Whether a search would not be worth its size even with the best stage that could be hoped for. Most are not.
    fn is_hopeless(&self) -> bool {
        if !self.rules.has_exit || self.request.insists {
            return false;
        }
        let mut ideal = self.scalar;
        ideal.round = ideal.round / 2;
        ideal.overhead = Cycles::ZERO;
        let vfs = (1..=self.fitting.of_narrowest.ilog2()).map(|log| 1 << log);
        let scores = vfs.filter_map(|vf| self.plain_sequence(vf, self.rules)).map(|it| self.model.score(&it, &[ideal]));
        scores.reduce(f64::min).is_some_and(|best| best >= TUNING.worthwhile)
    }

    /// From a quarter of a register of the widest type to a whole one of the narrowest, ascending. There is at least one.
    fn plausible_vfs(&self) -> Vec<u32> {
        let above_epilogue = 2 * self.request.epilogue_vf.unwrap_or(1);
        let wanted = self.fitting.of_narrowest.max(above_epilogue).min(Options::MAX_VF);
        let most = wanted.min(self.max_lanes() / self.request.uf.unwrap_or(1)).max(2);
        let least = (self.fitting.of_widest.min(most) / 4).max(above_epilogue.min(most));
        (1..=most.ilog2()).map(|log| 1 << log).filter(|&vf| vf >= least || 2 * vf > most).collect()
    }

    /// The VFs that do best in a plain loop.
    fn rank_vfs(&self, trace: &mut Trace<'_, '_>) -> Ranking {
        if let Some(vf) = self.request.vf {
            return Ranking { finalists: vec![vf], runners_up: Vec::new() };
        }
        let (mut tried, untried) = self.try_vfs(trace);
        tried.sort_unstable();

        let places = TUNING.finalists + usize::from(!self.may_be_long());
        let limit = match tried[0].time {
            Some(best) if self.may_be_long() => best * TUNING.close_percent / 100,
            _ => Cycles::IMPOSSIBLE,
        };
        let is_close = |trial: &&Trial| trial.time.is_none_or(|time| time <= limit);
        let close = tried.iter().take(places).take_while(is_close).count();
        let in_order = tried.iter().map(|trial| trial.vf).chain(untried.into_iter().rev());
        let mut finalists = in_order.take(places).collect_vec();
        let runners_up = finalists.split_off(close);
        Ranking { finalists, runners_up }
    }

    fn may_be_long(&self) -> bool {
        self.limits.count.most >= TUNING.long_run
    }

    /// Costs a plain loop for each VF, from the widest down, as long as a narrower one could be better. Also gives the VFs
    /// that are left, ascending.
    fn try_vfs(&self, trace: &mut Trace<'_, '_>) -> (Vec<Trial>, Vec<u32>) {
        let mut untried = self.plausible_vfs();
        let widest = untried[untried.len() - 1];
        let mut tried: Vec<Trial> = Vec::new();
        while let Some(vf) = untried.pop() {
            let Some(plain) = self.plain_sequence(vf, Rules::default()) else {
                tried.push(Trial { time: None, vf });
                continue;
            };
            let round = self.version.stages.cost(&plain.slots[0], trace).round;
            // Unrolled to as many lanes, whole registers share a backedge as the widest VF does.
            let may_unroll = self.may_be_long() && vf >= self.fitting.of_widest && self.request.uf.is_none();
            let uf = if may_unroll { (widest / vf).clamp(1, TUNING.most_uf) } else { 1 };
            let unrolled = round.saturating_sub(BACKEDGE) + BACKEDGE / uf.into();
            tried.push(Trial { time: Some(unrolled * (Options::MAX_VF / vf).into()), vf });
            // A round of half as many lanes would have to be faster than a scalar iteration.
            let is_unbeatable = vf <= self.fitting.of_widest && round <= self.scalar.round * 3 / 2;
            if self.may_be_long() && is_unbeatable {
                break;
            }
        }
        (tried, untried)
    }

    fn tails(&self) -> Vec<Tail> {
        if let Some(asked) = self.request.tail {
            return vec![asked];
        }
        let stages = &self.version.stages;
        // Without masked loads, each lane of each access would take a branch.
        let has_masks =
            stages.target.price(Work::MaskedLoad, Scalar::I32, stages.target.vector_bits / 32) != Price::IMPOSSIBLE;
        let touches_memory = || stages.template.body().any(|(_, recipe)| recipe.touches_memory());
        let masks_may_pay = has_masks || self.is_for_size() || self.limits.count.most < 4 || !touches_memory();
        // A short distance within one array needs narrower stages, which a masked tail does not have.
        let may_mask = masks_may_pay && !self.rules.narrows;
        let is_worth_trying = |tail: &Tail| match tail {
            Tail::Scalar | Tail::Epilogue => true,
            Tail::Masked => self.limits.can_mask && may_mask,
            Tail::Fold => self.request.may_fold && may_mask,
            Tail::Overlap => self.limits.can_repeat,
        };
        Tail::ALL.iter().copied().filter(is_worth_trying).collect()
    }

    fn main_widths(&self, vf: u32) -> Vec<Width> {
        let count = self.limits.count;
        let mut ufs = vec![1, 2, TUNING.most_uf];
        // Across an inner loop, each vector in flight has a chain of its own to wait for.
        if self.version.scalar.is_nest() {
            ufs.push(2 * TUNING.most_uf);
        }
        let vectors = count.most / u64::from(vf);
        if count.is_known() && (1..=TUNING.most_at_once.into()).contains(&vectors) {
            ufs.push(vectors as u32);
        }
        // An epilogue with the main loop's VF has work only if that is unrolled.
        if self.request.epilogue_vf == Some(vf) && 2 * vf <= self.max_lanes() {
            ufs.retain(|&uf| uf > 1);
        }
        let ufs = self.request.uf.map_or(ufs, |uf| vec![uf]);
        ufs.into_iter().unique().map(|uf| Width { vf, uf }).filter(|main| main.lanes() <= self.max_lanes()).collect()
    }

    /// Adds every sequence with a main loop of one of these VFs.
    fn add_sequences(&mut self, vfs: &[u32], trace: &mut Trace<'_, '_>) {
        for (&vf, tail) in iproduct!(vfs, self.tails()) {
            for main in self.main_widths(vf) {
                self.add_endings(main, tail, trace);
            }
        }
    }

    fn add_endings(&mut self, main: Width, tail: Tail, trace: &mut Trace<'_, '_>) {
        let epilogue_vf = self.request.epilogue_vf.filter(|&lanes| lanes <= main.vf && lanes < main.lanes());
        let mut all = outlines(main, tail, epilogue_vf, self.limits.count);
        if self.version.scalar.is_nest() && tail != Tail::Scalar && epilogue_vf.is_none() {
            all.extend(with_halved_stages(main, &all));
        }
        all.retain(|outline| outline.iter().all(|&(width, _)| self.limits.may_read(width)));
        for outline in all {
            if let Some(sequence) = lay_out(tail, &outline, self.limits.count, self.rules)
                && self.scored.iter().all(|known| known.sequence.slots != sequence.slots)
            {
                self.scored.push(self.score(sequence, trace));
            }
        }
    }
}

/// Which of them is best.
impl WidthSearch<'_, '_> {
    fn score(&self, sequence: Sequence, trace: &mut Trace<'_, '_>) -> Scored {
        let stages = &self.version.stages;
        let guessed = |slot: &Slot| guess::cost(self.version, slot, sequence.main().vf, self.fitting.of_widest);
        let cost =
            |slot: &Slot| stages.known_cost(slot).or_else(|| guessed(slot)).unwrap_or_else(|| stages.cost(slot, trace));
        let costs = sequence.slots.iter().map(cost).collect_vec();
        let allowed_growth = if self.request.goal == Goal::MinSize { 0 } else { TUNING.small_growth };
        let score = if self.is_for_size() && self.model.growth(&sequence, &costs) > allowed_growth {
            f64::INFINITY
        } else {
            self.model.score(&sequence, &costs) * self.handicap(&sequence.slots[0])
        };
        let cycles_per_iteration = costs[0].round.as_f64() / f64::from(sequence.main().lanes());
        Scored { score, cycles_per_iteration, is_guess: self.uncosted(&sequence).is_some(), sequence }
    }

    /// What counts against a main stage that fills no register.
    fn handicap(&self, main: &Slot) -> f64 {
        let fills_register = main.width.vf >= self.fitting.of_widest.min(self.max_lanes());
        if fills_register { 1.0 } else { TUNING.partial_register }
    }

    fn uncosted<'q>(&self, sequence: &'q Sequence) -> Option<&'q Slot> {
        sequence.slots.iter().find(|slot| self.version.stages.known_cost(slot).is_none())
    }

    /// Replaces guesses by costs until the best sequence has none, or is of no use.
    fn settle_best(&mut self, trace: &mut Trace<'_, '_>) {
        while let Some(position) = self.scored.iter().position_min_by(|a, b| a.score.total_cmp(&b.score)) {
            let old = &self.scored[position];
            if !old.is_guess || (old.score >= TUNING.worthwhile && !self.request.insists) {
                return;
            }
            // What has been costed since it was scored may be enough to put it behind another.
            let mut new = self.score(old.sequence.clone(), trace);
            if let Some(slot) = self.uncosted(&old.sequence).filter(|_| new.score <= old.score) {
                self.version.stages.cost(slot, trace);
                new = self.score(new.sequence, trace);
            }
            self.scored[position] = new;
        }
    }

    fn cost_all(&mut self, trace: &mut Trace<'_, '_>) {
        for Scored { sequence, .. } in std::mem::take(&mut self.scored) {
            sequence.slots.iter().for_each(|slot| _ = self.version.stages.cost(slot, trace));
            self.scored.push(self.score(sequence, trace));
        }
    }

    /// Those that have no guess, and that could be taken.
    fn costed(&self) -> impl Iterator<Item = &Scored> {
        self.scored.iter().filter(|it| !it.is_guess && (it.score.is_finite() || self.request.insists))
    }

    /// The best sequence, unless the scalar loop is about as good.
    fn choice(&self) -> Option<Sequence> {
        let best = self.costed().min_by(|a, b| a.score.total_cmp(&b.score))?;
        // Short runs alone must not make up for a main loop that is no faster.
        let gains_in_long_runs = best.cycles_per_iteration < TUNING.worthwhile * self.scalar.round.as_f64();
        let is_worthwhile = best.score < TUNING.worthwhile && gains_in_long_runs;
        (self.request.insists || is_worthwhile).then(|| best.sequence.clone())
    }

    /// Why none was taken. A float reduction that has to stay in order is the likeliest cause of a poor score.
    fn refusal(&self, is_hopeless: bool) -> Vec<Blocker> {
        if self.is_for_size() && !self.scored.iter().any(|it| it.score.is_finite()) {
            return vec![Blocker::new(Reason::OptimizedForSize, None)];
        }
        let template = &self.version.stages.template;
        let ordered = template.body().filter(|(_, recipe)| matches!(recipe, Recipe::Reduction { .. }));
        let ordered = ordered.map(|(id, _)| Blocker::new(Reason::FloatOrder, template.plan.location(id)));
        let is_fast_if_long = self.scored.iter().any(|it| it.cycles_per_iteration < self.scalar.round.as_f64() / 2.0);
        let mut plain = Blocker::new(Reason::NotProfitable, None);
        if is_hopeless || (self.rules.has_exit && is_fast_if_long) {
            plain = plain.with_detail("this search is taken to be short, or too small a part of its function");
        }
        ordered.chain(template.serial.iter().cloned()).chain([plain]).collect()
    }

    fn candidates(&self, chosen: Option<&Sequence>) -> Vec<Candidate> {
        let scalar = Candidate {
            vf: 1,
            uf: 1,
            epilogue_vfs: Vec::new(),
            tail: Tail::Scalar,
            cycles_per_iteration: self.scalar.round.as_f64(),
            score: 1.0,
            is_chosen: chosen.is_none(),
            sequence: None,
        };
        let others = self.costed().map(|&Scored { ref sequence, cycles_per_iteration, score, .. }| Candidate {
            vf: sequence.main().vf,
            uf: sequence.main().uf,
            epilogue_vfs: sequence.epilogue_vfs(),
            tail: sequence.tail,
            cycles_per_iteration,
            score,
            is_chosen: chosen == Some(sequence),
            sequence: Some(sequence.clone()),
        });
        [scalar].into_iter().chain(others).collect()
    }
}
