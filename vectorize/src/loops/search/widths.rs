//! Chooses the width and the tail for one version. Each stage that a candidate needs is a clone of the template.
//!
//! Sequences are scored by [guesses](super::guess) first. Only the one that looks best gets its clones, until one that has
//! them all still does.

mod choice;
mod families;

use itertools::{Itertools, iproduct};
use vplan::cost::{BACKEDGE, STALLED_ROUND, StageCost};
use vplan_ir::target::{Cycles, Price, Target, VScale, Work};
use vplan_ir::{Goal, Scalar};
use vplan_recipes::{Recipe, Width};

use self::choice::Scored;
pub use self::families::{Choice, choose};
use super::limits::Limits;
use super::request::Request;
use super::run_time::RunModel;
use super::sequences::{
    Outline, Outlined, Rules, ScalableRules, lay_out, outlines, scale, with_halved_stages, with_narrower_tail,
};
use crate::loops::scalar::Assumptions;
use crate::loops::stages::{Trace, Version};
use crate::loops::tuning::TUNING;
use crate::options::{Options, Tail};
use crate::remark::Blocker;
use crate::sequence::{Sequence, StageKind};

fn rules_for(version: &Version<'_>, scalar: StageCost, request: &Request, limits: &Limits) -> Rules {
    // A stage that stops at an exit brings the end forward. Unless the scalar loop has run first, less than a round may then
    // lie before that.
    let may_end_too_soon = version.scalar.is_fast_path() && version.scalar.has_early_exit();
    let narrows = version.dependences.narrows;
    let is_free = request.vf.is_none();
    let vscale = version.stages.target.scalable().and_then(Target::vscale);
    Rules {
        may_repeat: version.to_repeat().is_some_and(Assumptions::is_empty) && !may_end_too_soon,
        narrows,
        least_distance: if narrows && is_free { least_distance(scalar, limits.count.most) } else { 0 },
        has_exit: version.scalar.has_early_exit(),
        is_first_faulting: version.stages.template.is_first_faulting,
        scalable: vscale.map(|vscale| ScalableRules { vscale, most_lanes: version.dependences.max_lanes }),
    }
}

/// The lanes that fill a register.
#[derive(Clone, Copy)]
struct FittingVfs {
    /// With the narrowest type that is in memory or in an accumulator, and a group of registers if the target has those.
    of_narrowest: u32,
    of_widest: u32,
    /// With the widest such type, and a group of registers.
    of_widest_in_group: u32,
}

impl FittingVfs {
    fn of(version: &Version<'_>, target: &Target) -> Self {
        let template = &version.stages.template;
        let bits = template.body().filter_map(|(_, recipe)| match recipe {
            Recipe::ReductionPhi { result, .. } => {
                Some(template.plan.element(*result).bits()).filter(|&bits| bits >= 8)
            }
            recipe => recipe.memory().map(|memory| memory.element.bits().max(8)),
        });
        let (narrowest, widest) = bits.minmax().into_option().unwrap_or((32, 32));
        let lanes = |vector_bits: u32, bits: u32| (vector_bits / bits).clamp(2, Options::MAX_VF);
        Self {
            of_narrowest: lanes(target.widest_vector_bits(), narrowest),
            of_widest: lanes(target.vector_bits, widest),
            of_widest_in_group: lanes(target.widest_vector_bits(), widest),
        }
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

/// The sequences whose main loop has one kind of vectors.
struct WidthSearch<'s, 'a> {
    version: &'s Version<'a>,
    model: &'s RunModel,
    scalar: StageCost,
    /// As those vectors see it.
    target: &'s Target,
    limits: Limits,
    /// What is legal of the request.
    request: Request,
    /// Why that is not all of it.
    not_as_asked: Vec<Blocker>,
    rules: Rules,
    fitting: FittingVfs,
    /// The VFs that came next after those that have sequences. `None` if the search was hopeless.
    runners_up: Option<Vec<u32>>,
    scored: Vec<Scored>,
}

impl WidthSearch<'_, '_> {
    fn max_lanes(&self) -> u32 {
        self.limits.max_lanes(&self.request)
    }

    fn is_for_size(&self) -> bool {
        self.request.goal != Goal::Speed && !self.request.insists
    }

    /// A loop of one vector in each round, with the scalar loop after it unless its rounds have to vary in length.
    fn plain_sequence(&self, vf: u32, rules: Rules) -> Option<Sequence> {
        let (tail, kind) = if self.rules.is_first_faulting {
            (Tail::Fold, StageKind::Variable)
        } else {
            (Tail::Scalar, StageKind::Whole)
        };
        let main = Outlined { width: Width { vf, uf: 1 }, kind, is_scalable: self.target.vscale().is_some() };
        lay_out(tail, &[main], self.limits.count, rules)
    }

    /// Adds and costs all that a listing shows beside the best.
    fn cost_the_others(&mut self, trace: &mut Trace<'_, '_>) {
        let others = self.runners_up.clone().unwrap_or_else(|| self.rank_vfs(trace).finalists);
        self.add_sequences(&others, trace);
        self.cost_all(trace);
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
        // Where no narrower stage follows, a short run pays for a whole round. Each VF has few sequences then.
        if self.target.has_lengths() || self.rules.is_first_faulting {
            let plausible = self.plausible_vfs();
            // A pair of registers takes no longer than two single ones, in half the instructions.
            let registers = if self.target.has_lengths() { 2 } else { 1 };
            let least = (registers * self.fitting.of_widest).min(plausible[plausible.len() - 1]);
            return Ranking {
                finalists: plausible.into_iter().filter(|&vf| vf >= least).collect(),
                runners_up: Vec::new(),
            };
        }
        let (mut tried, untried) = self.try_vfs(trace);
        tried.sort_unstable();

        let places = TUNING.finalists + usize::from(!self.may_be_long());
        let limit = match tried.first().and_then(|best| best.time) {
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
            let Some(plain) = self.plain_sequence(vf, Rules { scalable: self.rules.scalable, ..Rules::default() })
            else {
                tried.push(Trial { time: None, vf });
                continue;
            };
            let Ok(StageCost { round, .. }) = self.version.stages.cost(&plain.slots[0], trace) else { continue };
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
        if self.rules.is_first_faulting {
            return self
                .request
                .tail
                .is_none_or(|asked| asked == Tail::Fold)
                .then_some(Tail::Fold)
                .into_iter()
                .collect();
        }
        if let Some(asked) = self.request.tail {
            return vec![asked];
        }
        let stages = &self.version.stages;
        // Without masked loads, each lane of each access would take a branch.
        let has_masks =
            self.target.price(Work::MaskedLoad, Scalar::I32, self.target.vector_bits / 32) != Price::IMPOSSIBLE;
        let touches_memory = || stages.template.body().any(|(_, recipe)| recipe.touches_memory());
        let masks_may_pay = has_masks || self.is_for_size() || self.limits.count.most < 4 || !touches_memory();
        // A short distance within one array needs narrower stages, which a masked tail does not have.
        let may_mask = masks_may_pay && !self.rules.narrows;
        let is_worth_trying = |tail: &Tail| match tail {
            Tail::Scalar | Tail::Epilogue => true,
            Tail::Masked => (self.limits.can_mask && may_mask) || self.scalable_tail_vscale().is_some(),
            Tail::Fold => self.request.may_fold && may_mask,
            // A scalable vector can be masked for less, and may be longer than any run.
            Tail::Overlap => self.limits.can_repeat && !(self.target.vscale().is_some() && self.limits.can_mask),
        };
        Tail::ALL.iter().copied().filter(is_worth_trying).collect()
    }

    fn main_widths(&self, vf: u32) -> Vec<Width> {
        if self.rules.is_first_faulting {
            return self.request.uf.is_none_or(|uf| uf == 1).then_some(Width { vf, uf: 1 }).into_iter().collect();
        }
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
        // A group of registers does what more vectors would, in fewer instructions.
        if self.target.has_lengths() {
            ufs.truncate(1);
        }
        // An epilogue with the main loop's VF has work only if that is unrolled.
        if self.request.epilogue_vf == Some(vf) && 2 * vf <= self.max_lanes() {
            ufs.retain(|&uf| uf > 1);
            ufs.extend(ufs.is_empty().then_some(2));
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
        let is_one_group = self.target.has_lengths() && main.vf <= self.fitting.of_widest_in_group;
        if is_one_group && tail == Tail::Masked && epilogue_vf.is_none() {
            all.extend(with_narrower_tail(main, self.fitting.of_widest));
        }
        if let Some(vscale) = self.target.vscale() {
            let varies_length = self.target.has_lengths() || self.rules.is_first_faulting;
            all.iter_mut().for_each(|outline| scale(outline, vscale, varies_length, epilogue_vf.is_some()));
        } else if let Some(vscale) =
            self.scalable_tail_vscale().filter(|_| tail == Tail::Masked && epilogue_vf.is_none())
        {
            all.retain(|_| self.limits.can_mask);
            all.push(self.with_scalable_tail(main, vscale));
        }
        all.retain(|outline| outline.iter().all(|stage| self.limits.may_read(stage.width)));
        for outline in all {
            if let Some(sequence) = lay_out(tail, &outline, self.limits.count, self.rules)
                && self.scored.iter().all(|known| known.sequence.slots != sequence.slots)
            {
                self.scored.push(self.score(sequence, trace));
            }
        }
    }

    /// If the main loop is fixed, and a masked scalable stage may end it.
    fn scalable_tail_vscale(&self) -> Option<VScale> {
        let may_mask = self.version.stages.template.can_mask_scalable && !self.rules.narrows;
        let is_offered = may_mask && self.target.vscale().is_none() && self.request.scalable.is_none();
        self.rules.scalable.filter(|_| is_offered).map(|rules| rules.vscale)
    }

    fn with_scalable_tail(&self, main: Width, vscale: VScale) -> Outline {
        let kind = if self.target.for_vectors(true).has_lengths() { StageKind::Variable } else { StageKind::Masked };
        let width = Width { vf: (main.vf / vscale.least).max(2), uf: 1 };
        vec![Outlined::fixed(main, StageKind::Whole), Outlined { width, kind, is_scalable: true }]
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
