//! Runs two versions of a function on one input after another.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use vplan_ir::interpret::{Stop, Trap};
use vplan_ir::{Effects, Function, Inst, Value};

use super::audit::Tags;
use super::difference::Comparison;
use super::inputs::{Inputs, RUN_FUEL, drop_lifetime_markers, run_at};
use super::sample::Request;
use crate::passes::Subject;
use crate::text::count;

/// The instructions that all scalar runs may take, for each input that is asked for.
const FUEL_PER_INPUT: u64 = 200_000;
/// Inputs take these in turn, if the new code has scalable vectors.
const VSCALES: [u32; 4] = [1, 2, 4, 8];
/// How many inputs may be tried for each one that is asked for.
const TRIES_PER_INPUT: u32 = 5;

/// How hard to look.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The inputs to compare on.
    pub inputs: u32,
    /// Which ones.
    pub seed: u64,
}

/// What the runs showed. Each text is for the user.
pub enum Verdict {
    /// Both versions agree, and all the vector code has run.
    Passed { inputs: usize },
    /// They agree, but some vector code never ran.
    Partly(String),
    /// No input was usable.
    NotRun(String),
    /// They differ.
    Failed(String),
}

/// What the inputs on which both versions agree have covered.
#[derive(Clone)]
struct Coverage {
    inputs: usize,
    /// An instruction for each block of vector code that none of them has run.
    unreached: FxHashSet<Value>,
}

impl Coverage {
    fn add(&mut self, reached: &FxHashSet<Value>) {
        self.inputs += 1;
        self.unreached.retain(|value| !reached.contains(value));
    }
}

/// Compares a function with what the passes made of it.
pub fn compare(mut before: Function, mut after: Function, subject: &Subject<'_>, effort: Effort) -> Verdict {
    [&mut before, &mut after].into_iter().for_each(drop_lifetime_markers);
    let mut trial = Inputs::new(&before, Tags::Types, subject.places);

    // One instruction stands for each block that has new vector code, or accesses that were made lane by lane.
    let does_work = |(value, inst): &(Value, &Inst)| {
        let touches_memory = inst.effects().intersects(Effects::READS | Effects::WRITES);
        !before.has_value(*value) && (after.ty(*value).is_vector() || touches_memory)
    };
    let witness = |block| after.body(block).find(does_work).map(|(value, _)| value);
    let mut certain = Coverage { inputs: 0, unreached: after.blocks().filter_map(witness).collect() };
    let vector_blocks = certain.unreached.len();
    // Inputs that are in doubt count only while the versions agree on every one. To keep those that agree and drop
    // those that differ would let wrong code pass.
    let mut with_doubtful = Some(certain.clone());

    let decisions = subject.loops.iter().filter_map(|report| report.decision.as_ref());
    let lanes = decisions.map(|decision| u64::from(decision.vf * decision.uf)).max().unwrap_or(1);
    let mut unusable = BTreeMap::new();
    let mut seeds = fastrand::Rng::with_seed(effort.seed);
    for attempt in 0..u64::from(effort.inputs) * u64::from(TRIES_PER_INPUT) {
        let coverage = with_doubtful.as_ref().unwrap_or(&certain);
        let is_enough = coverage.inputs >= effort.inputs as usize && coverage.unreached.is_empty();
        if is_enough || trial.steps > FUEL_PER_INPUT * u64::from(effort.inputs) {
            break;
        }
        // Counts grow, so that the first input to fail is a short one.
        let longest = (3 * lanes + 40) * (attempt + 1).min(24) / 24;
        match trial.usable(Request { seed: seeds.u64(..), longest, is_typical: false }) {
            Err(input) => *unusable.entry(input.cause).or_insert(0) += 1,
            Ok((sample, expected)) => {
                let mut reached = FxHashSet::default();
                let vscale = VSCALES[attempt as usize % VSCALES.len()];
                let found = run_at(&after, &sample, vscale, RUN_FUEL * 64, |value, _| {
                    reached.extend(certain.unreached.get(&value).copied())
                });
                if let Err(stop @ Stop { trap: Trap::Unsupported, .. }) = found.result {
                    *unusable.entry(trial.describe(&after, stop)).or_insert(0) += 1;
                    continue;
                }
                let comparison = Comparison { function: &before, sample: &sample, expected: &expected, found: &found };
                match (comparison.report(&|stop| trial.describe(&after, stop)), expected.doubt) {
                    (Some(report), None) => return Verdict::Failed(report),
                    (Some(_), Some(doubt)) => {
                        with_doubtful = None;
                        *unusable.entry(doubt).or_insert(0) += 1;
                    }
                    (None, doubt) => {
                        with_doubtful.iter_mut().for_each(|coverage| coverage.add(&reached));
                        if doubt.is_none() {
                            certain.add(&reached);
                        }
                    }
                }
            }
        }
    }

    let coverage = with_doubtful.unwrap_or(certain);
    let obstacle = unusable.into_iter().max_by_key(|(_, times)| *times).map(|(cause, _)| cause);
    match (coverage.inputs, coverage.unreached.len()) {
        (0, _) => Verdict::NotRun(obstacle.unwrap_or_default()),
        (inputs, 0) => Verdict::Passed { inputs },
        (inputs, unreached) => {
            let inputs = count(inputs, "input");
            let blocks = count(vector_blocks, "block");
            let others = obstacle.map(|cause| format!("; on others, {cause}")).unwrap_or_default();
            Verdict::Partly(format!(
                "{inputs} reached {} of {blocks} of vector code{others}",
                vector_blocks - unreached
            ))
        }
    }
}
