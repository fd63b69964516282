//! How the runs of a profiled loop go through its stages. A back end lays out, unrolls and allocates by the weights that this gives.

use vplan::{Chance, Plan};

use crate::sequence::{Sequence, StageKind};

/// Runs differ in length, so this many are tried, from half the typical count to one and a half times.
const SAMPLES: u64 = 8;

#[derive(Clone, Copy, Default)]
struct StageTraffic {
    reached: u64,
    entered: u64,
    rounds: u64,
}

/// Sums over all samples.
pub struct Traffic {
    past_threshold: u64,
    stages: Vec<StageTraffic>,
    /// The runs that get past the last stage.
    past_stages: u64,
    /// The runs that get to the scalar loop, and their iterations there.
    resumed: u64,
    rest: u64,
}

impl Traffic {
    pub fn new(sequence: &Sequence, trips: u64) -> Self {
        let stages = vec![StageTraffic::default(); sequence.slots.len()];
        let mut this = Self { past_threshold: 0, stages, past_stages: 0, resumed: 0, rest: 0 };
        for sample in 0..SAMPLES {
            let count = trips.saturating_mul(SAMPLES / 2 + sample) / SAMPLES + sample % 2;
            let rest = if count < sequence.threshold { count } else { this.pass(sequence, count) };
            this.resumed += u64::from(rest > 0);
            this.rest += rest;
        }
        this
    }

    /// Takes one run through the stages, and gives what is left of it.
    fn pass(&mut self, sequence: &Sequence, count: u64) -> u64 {
        self.past_threshold += 1;
        let mut rest = count;
        for (slot, stage) in sequence.slots.iter().zip(&mut self.stages) {
            let lanes = u64::from(slot.usual_lanes());
            let rounds = slot.rounds(lanes, rest, count);
            *stage = StageTraffic {
                reached: stage.reached + 1,
                entered: stage.entered + u64::from(rounds > 0),
                rounds: stage.rounds + rounds,
            };
            if slot.kind != StageKind::Whole && rounds > 0 {
                return 0;
            }
            rest %= if slot.kind == StageKind::Whole { lanes } else { u64::MAX };
        }
        self.past_stages += 1;
        rest
    }

    pub fn has_enough(&self) -> Chance {
        ratio(self.past_threshold, SAMPLES)
    }

    /// That the stage in this position has work.
    pub fn is_needed(&self, position: usize) -> Chance {
        ratio(self.stages[position].entered, self.stages[position].reached)
    }

    /// That nothing is left after the last stage.
    pub fn is_finished(&self) -> Chance {
        let resumed = self.resumed.saturating_sub(SAMPLES - self.past_threshold);
        ratio(self.past_stages.saturating_sub(resumed), self.past_stages)
    }

    /// That an iteration of the scalar loop is its last.
    pub fn remainder_ends(&self) -> Chance {
        ratio(self.resumed, self.rest)
    }

    /// A copy of the stage in this position, whose loop has its weights.
    pub fn weighed(&self, position: usize, stage: &Plan) -> Plan {
        let mut stage = stage.duplicate();
        let StageTraffic { entered, rounds, .. } = self.stages[position];
        for block in stage.shallow_order(None) {
            let end = stage.region(block).and_then(|region| stage.terminator(region.exiting));
            end.into_iter().for_each(|end| stage.set_chance(end, Some(ratio(entered, rounds))));
        }
        stage
    }
}

/// With nothing to go by, a loop ends and a stage is entered.
fn ratio(part: u64, whole: u64) -> Chance {
    Chance::new(if whole == 0 { 1.0 } else { part as f64 / whole as f64 })
}
