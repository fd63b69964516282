//! Scores the sequences of one version, and takes the best or says why none is taken.

use itertools::Itertools;
use vplan_ir::Goal;
use vplan_ir::target::Cycles;
use vplan_recipes::Recipe;

use super::WidthSearch;
use crate::loops::search::guess;
use crate::loops::stages::Trace;
use crate::loops::tuning::TUNING;
use crate::observer::Candidate;
use crate::options::Tail;
use crate::remark::{Blocker, Reason};
use crate::sequence::{Sequence, Slot};

pub(super) struct Scored {
    pub sequence: Sequence,
    cycles_per_iteration: f64,
    score: f64,
    /// Whether the cost of some stage is a guess.
    is_guess: bool,
}

impl WidthSearch<'_, '_> {
    pub(super) fn score(&self, mut sequence: Sequence, trace: &mut Trace<'_, '_>) -> Scored {
        let stages = &self.version.stages;
        let guessed = |slot: &Slot| guess::cost(self.version, slot, sequence.main().vf, self.fitting.of_widest);
        let cost =
            |slot: &Slot| stages.known_cost(slot).or_else(|| guessed(slot)).unwrap_or_else(|| stages.cost(slot, trace));
        let costs = sequence.slots.iter().map(cost).collect_vec();
        let is_guess = self.uncosted(&sequence).is_some();
        if !is_guess && self.may_raise_threshold(&sequence) {
            sequence.threshold = sequence.threshold.max(self.model.break_even(&sequence, &costs));
        }
        let allowed_growth = if self.request.goal == Goal::MinSize { 0 } else { TUNING.small_growth };
        let is_too_large = self.is_for_size() && self.model.growth(&sequence, &costs) > allowed_growth;
        let score = if is_too_large {
            f64::INFINITY
        } else {
            self.model.score(&sequence, &costs) * self.handicap(&sequence.slots[0])
        };
        let cycles_per_iteration = costs[0].round.as_f64() / f64::from(sequence.main().lanes());
        Scored { score, cycles_per_iteration, is_guess, sequence }
    }

    /// What was asked for runs whenever it can. A search has got past its scalar start, and so is likely to go on.
    fn may_raise_threshold(&self, sequence: &Sequence) -> bool {
        sequence.threshold > 0 && !self.request.insists && !self.version.scalar.has_early_exit()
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
    pub(super) fn settle_best(&mut self, trace: &mut Trace<'_, '_>) {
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

    pub(super) fn cost_all(&mut self, trace: &mut Trace<'_, '_>) {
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
    pub(super) fn choice(&self) -> Option<Sequence> {
        let best = self.costed().min_by(|a, b| a.score.total_cmp(&b.score))?;
        // Short runs alone must not make up for a main loop that is no faster.
        let gains_in_long_runs = best.cycles_per_iteration < TUNING.worthwhile * self.scalar.round.as_f64();
        // Nor may a gain on some data make up for a clear loss on other data.
        let main = self.version.stages.known_cost(&best.sequence.slots[0])?;
        let ratio =
            |own: Cycles, scalar: Cycles| own.as_f64() / (scalar * best.sequence.main().lanes().into()).as_f64();
        let may_lose = ratio(main.round_at_random, self.scalar.round_at_random) > TUNING.tolerated_loss
            || ratio(main.round_if_always, self.scalar.round_if_always) > 1.0 / TUNING.worthwhile;
        let is_worthwhile = best.score < TUNING.worthwhile && gains_in_long_runs && !may_lose;
        (self.request.insists || is_worthwhile).then(|| best.sequence.clone())
    }

    /// Why none was taken. A float reduction that has to stay in order is the likeliest cause of a poor score.
    pub(super) fn refusal(&self, is_hopeless: bool) -> Vec<Blocker> {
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

    pub(super) fn candidates(&self, chosen: Option<&Sequence>) -> Vec<Candidate> {
        let scalar = Candidate {
            vf: 1,
            uf: 1,
            epilogue_vfs: Vec::new(),
            tail: Tail::Scalar,
            cycles_per_iteration: self.scalar.round.as_f64(),
            score: 1.0,
            is_chosen: chosen.is_none(),
            stages: Vec::new(),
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
            stages: Vec::new(),
            sequence: Some(sequence.clone()),
        });
        [scalar].into_iter().chain(others).collect()
    }
}
