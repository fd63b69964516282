//! Chooses the width and the tail for one version. Each stage that a candidate needs is a clone of the template.
//!
//! Sequences are scored by [guesses](super::guess) first. Only the one that looks best gets its clones, until one that has
//! them all still does.

mod choice;

use itertools::{Itertools, iproduct};
use vplan::cost::{BACKEDGE, STALLED_ROUND, StageCost};
use vplan_ir::target::{Cycles, Price, Work};
use vplan_ir::{Goal, Scalar};
use vplan_recipes::{Recipe, Width};

use self::choice::Scored;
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
use crate::sequence::{Sequence, StageKind};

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
    // A stage that stops at an exit brings the end forward. Unless the scalar loop has run first, less than a round may then
    // lie before that.
    let may_end_too_soon = version.scalar.is_fast_path() && version.scalar.has_early_exit();
    let narrows = version.dependences.narrows;
    let is_free = request.vf.is_none();
    let rules = Rules {
        may_repeat: version.to_repeat().is_some_and(Assumptions::is_empty) && !may_end_too_soon,
        narrows,
        least_distance: if narrows && is_free { least_distance(scalar, limits.count.most) } else { 0 },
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
    Some(search.candidates(chosen.as_ref()))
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
        ideal.round = ideal.round * TUNING.search_percent / 100;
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
            let may_unroll = self.may_be_long()
                && vf >= self.fitting.of_widest
                && self.request.uf.is_none()
                && !self.version.scalar.hints.no_unroll;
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
        // As for clang, a loop that may not be unrolled has one vector in flight.
        if self.version.scalar.hints.no_unroll {
            ufs.truncate(1);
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

/// A vector that spans two recent stores has to wait for both. This many iterations of the scalar loop take as long, so a
/// distance within one array must be that long to gain anything. One that is as long as the run cannot hold it up.
fn least_distance(scalar: StageCost, most_iterations: u64) -> u32 {
    let iterations = (STALLED_ROUND.as_f64() / scalar.round.as_f64().max(1.0)) as u64;
    let least = iterations.next_power_of_two();
    // For a short run, one test then serves all stages.
    (if most_iterations < 2 * least { most_iterations } else { least }) as u32
}
