//! Scores the sequences of one version, and takes the best or says why none is taken.

use itertools::Itertools;
use vplan::cost::StageCost;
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
    pub score: f64,
    /// Whether the cost of some stage is a guess.
    is_guess: bool,
    /// Whether some stage has turned out to have no scalable form.
    is_ruled_out: bool,
}

impl WidthSearch<'_, '_> {
    pub(super) fn score(&self, mut sequence: Sequence, trace: &mut Trace<'_, '_>) -> Scored {
        let stages = &self.version.stages;
        let guessed = |slot: &Slot| guess::cost(self.version, slot, sequence.main().vf, self.fitting.of_widest);
        let guessed = |slot: &Slot| guessed(slot).filter(|_| !stages.is_ruled_out(slot));
        let cost =
            |slot: &Slot| stages.known_cost(slot).or_else(|| guessed(slot)).or_else(|| stages.cost(slot, trace).ok());
        let Some(costs) = sequence.slots.iter().map(cost).collect::<Option<Vec<StageCost>>>() else {
            let never = f64::INFINITY;
            return Scored { score: never, cycles_per_iteration: never, is_guess: false, is_ruled_out: true, sequence };
        };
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
        let cycles_per_iteration = costs[0].round.as_f64() / f64::from(sequence.slots[0].usual_lanes());
        Scored { score, cycles_per_iteration, is_guess, is_ruled_out: false, sequence }
    }

    pub(super) fn has_possible_sequence(&self) -> bool {
        self.scored.iter().any(|it| !it.is_ruled_out)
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
        while let Some(position) = self
            .scored
            .iter()
            .position_min_by(|a, b| a.is_ruled_out.cmp(&b.is_ruled_out).then(a.score.total_cmp(&b.score)))
        {
            let old = &self.scored[position];
            if !old.is_guess || (old.score >= TUNING.worthwhile && !self.request.insists) {
                return;
            }
            // What has been costed since it was scored may be enough to put it behind another.
            let mut new = self.score(old.sequence.clone(), trace);
            if let Some(slot) = self.uncosted(&old.sequence).filter(|_| new.score <= old.score) {
                _ = self.version.stages.cost(slot, trace);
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
        self.scored
            .iter()
            .filter(|it| !it.is_guess && !it.is_ruled_out && (it.score.is_finite() || self.request.insists))
    }

    /// The best sequence, unless the scalar loop is about as good.
    pub(super) fn choice(&self) -> Option<&Scored> {
        let best = self.costed().min_by(|a, b| a.score.total_cmp(&b.score))?;
        // Short runs alone must not make up for a main loop that is no faster.
        let gains_in_long_runs = best.cycles_per_iteration < TUNING.worthwhile * self.scalar.round.as_f64();
        // Nor may a gain on some data make up for a clear loss on other data.
        let main = self.version.stages.known_cost(&best.sequence.slots[0])?;
        let ratio = |own: Cycles, scalar: Cycles| {
            own.as_f64() / (scalar * best.sequence.slots[0].usual_lanes().into()).as_f64()
        };
        let may_lose = ratio(main.round_at_random, self.scalar.round_at_random) > TUNING.tolerated_loss
            || ratio(main.round_if_always, self.scalar.round_if_always) > 1.0 / TUNING.worthwhile;
        let is_worthwhile = best.score < TUNING.worthwhile && gains_in_long_runs && !may_lose;
        (self.request.insists || is_worthwhile).then_some(best)
    }

    /// Why none was taken. A float reduction that has to stay in order is the likeliest cause of a poor score.
    pub(super) fn refusal(&self) -> Vec<Blocker> {
        if self.is_for_size() && !self.scored.iter().any(|it| it.score.is_finite()) {
            return vec![Blocker::new(Reason::OptimizedForSize, None)];
        }
        let template = &self.version.stages.template;
        let ordered = template.body().filter(|(_, recipe)| matches!(recipe, Recipe::Reduction { .. }));
        let ordered = ordered.map(|(id, _)| Blocker::new(Reason::FloatOrder, template.plan.location(id)));
        let is_fast_if_long = self.scored.iter().any(|it| it.cycles_per_iteration < self.scalar.round.as_f64() / 2.0);
        let mut plain = Blocker::new(Reason::NotProfitable, None);
        if self.runners_up.is_none() || (self.rules.has_exit && is_fast_if_long) {
            plain = plain.with_detail("this search is taken to be short, or too small a part of its function");
        }
        ordered.chain(template.serial.iter().cloned()).chain([plain]).collect()
    }

    pub(super) fn candidates(&self, chosen: Option<&Sequence>) -> impl Iterator<Item = Candidate> {
        self.costed().map(move |&Scored { ref sequence, cycles_per_iteration, score, .. }| Candidate {
            vf: sequence.main().vf,
            uf: sequence.main().uf,
            is_scalable: sequence.slots[0].is_scalable(),
            epilogue_vfs: sequence.epilogue_vfs(),
            scalable_epilogues: sequence.scalable_epilogues(),
            tail: sequence.tail,
            cycles_per_iteration,
            score,
            is_chosen: chosen == Some(sequence),
            stages: Vec::new(),
            sequence: Some(sequence.clone()),
        })
    }
}

pub(super) fn scalar_candidate(cost: StageCost, is_chosen: bool) -> Candidate {
    Candidate {
        vf: 1,
        uf: 1,
        is_scalable: false,
        epilogue_vfs: Vec::new(),
        scalable_epilogues: Vec::new(),
        tail: Tail::Scalar,
        cycles_per_iteration: cost.round.as_f64(),
        score: 1.0,
        is_chosen,
        stages: Vec::new(),
        sequence: None,
    }
}
