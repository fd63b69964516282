//! Runs two versions of a function on one input after another.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::interpret::{Interpreter, Lane, Memory, Stop, Trap};
use vplan_ir::{Effects, Function, Inst, InstKind, Value};

use super::audit::{Audit, Promises};
use super::difference::Comparison;
use super::sample::Sample;
use super::shape::Shapes;
use crate::passes::Subject;
use crate::report::{Place, count, printable};

/// The sizes to try for each object, until the function stays inside.
const OBJECT_BYTES: [usize; 3] = [4 << 10, 32 << 10, 256 << 10];
/// The instructions that one scalar run may take, and those that all may take for each input that is asked for.
const RUN_FUEL: u64 = 4_000_000;
const FUEL_PER_INPUT: u64 = 200_000;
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

/// What a run gave, and the memory after it.
pub struct Outcome {
    pub result: Result<Vec<Lane>, Stop>,
    pub memory: Memory,
}

/// Compares a function with what the passes made of it.
pub fn compare(mut before: Function, subject: &Subject<'_>, effort: Effort) -> Verdict {
    let mut after = subject.after.clone();
    [&mut before, &mut after].into_iter().for_each(drop_lifetime_markers);
    let (shapes, promises) = (Shapes::new(&before), Promises::new(&before));
    let mut trial = Trial { before: &before, after: &after, subject, shapes, promises, steps: 0 };

    // One instruction stands for each block that has new vector code, or accesses that were made lane by lane.
    let does_work = |(value, inst): &(Value, &Inst)| {
        let touches_memory = inst.effects().intersects(Effects::READS | Effects::WRITES);
        !before.has_value(*value) && (after.ty(*value).is_vector() || touches_memory)
    };
    let witness = |block| after.body(block).find(does_work).map(|(value, _)| value);
    let mut unreached: FxHashSet<Value> = after.blocks().filter_map(witness).collect();
    let vector_blocks = unreached.len();

    let decisions = subject.loops.iter().filter_map(|report| report.decision.as_ref());
    let lanes = decisions.map(|decision| u64::from(decision.vf * decision.uf)).max().unwrap_or(1);
    let (mut agreed, mut unusable, mut seeds) = (0, BTreeMap::new(), fastrand::Rng::with_seed(effort.seed));
    for attempt in 0..u64::from(effort.inputs) * u64::from(TRIES_PER_INPUT) {
        let is_enough = agreed >= effort.inputs as usize && unreached.is_empty();
        if is_enough || trial.steps > FUEL_PER_INPUT * u64::from(effort.inputs) {
            break;
        }
        // Counts grow, so that the first input to fail is a short one.
        let longest = (3 * lanes + 40) * (attempt + 1).min(24) / 24;
        match trial.usable_input(seeds.u64(..), longest) {
            Err(cause) => *unusable.entry(cause).or_insert(0) += 1,
            Ok((sample, expected)) => {
                let mut reached = FxHashSet::default();
                let found =
                    run(&after, &sample, RUN_FUEL * 64, |value, _| reached.extend(unreached.get(&value).copied()));
                if let Err(stop @ Stop { trap: Trap::Unsupported, .. }) = found.result {
                    *unusable.entry(trial.describe(&after, stop)).or_insert(0) += 1;
                    continue;
                }
                let comparison = Comparison { function: &before, sample: &sample, expected: &expected, found: &found };
                if let Some(report) = comparison.report(&|stop| trial.describe(trial.after, stop)) {
                    return Verdict::Failed(report);
                }
                unreached.retain(|value| !reached.contains(value));
                agreed += 1;
            }
        }
    }

    let obstacle = unusable.into_iter().max_by_key(|(_, times)| *times).map(|(cause, _)| cause);
    match (agreed, unreached.len()) {
        (0, _) => Verdict::NotRun(obstacle.unwrap_or_default()),
        (inputs, 0) => Verdict::Passed { inputs },
        (inputs, unreached) => {
            let (inputs, blocks) = (count(inputs, "input"), count(vector_blocks, "block"));
            let others = obstacle.map(|cause| format!("; on others, {cause}")).unwrap_or_default();
            Verdict::Partly(format!(
                "{inputs} reached {} of {blocks} of vector code{others}",
                vector_blocks - unreached
            ))
        }
    }
}

/// They only let a back end share stack slots, and the interpreter would stop at them.
fn drop_lifetime_markers(function: &mut Function) {
    for block in function.blocks().collect_vec() {
        let is_marker =
            |kind: &InstKind| matches!(kind, InstKind::Opaque(it) if it.name.starts_with("call llvm.lifetime."));
        let markers = function.body(block).filter(|(_, inst)| is_marker(&inst.kind)).map(|(value, _)| value);
        let markers: FxHashSet<Value> = markers.collect();
        function.retain_insts(block, |value| !markers.contains(&value));
    }
}

fn run(function: &Function, sample: &Sample, fuel: u64, observe: impl FnMut(Value, &[Lane])) -> Outcome {
    let (mut interpreter, mut memory) = (Interpreter::with_globals(function, &sample.globals), sample.memory());
    interpreter.fuel = fuel;
    Outcome { result: interpreter.run_observed(&mut memory, &sample.arguments.concat(), observe), memory }
}

struct Trial<'a> {
    before: &'a Function,
    after: &'a Function,
    subject: &'a Subject<'a>,
    shapes: Shapes<'a>,
    promises: Promises<'a>,
    /// The work so far, in instructions.
    steps: u64,
}

impl Trial<'_> {
    /// An input on which the scalar function has just one right outcome, with that outcome; or else why it has none.
    fn usable_input(&mut self, seed: u64, longest: u64) -> Result<(Sample, Outcome), String> {
        let mut cause = String::new();
        for bytes in OBJECT_BYTES {
            let sample = Sample::generate(&self.shapes, seed, longest, bytes)?;
            let mut audit = Audit::new(&self.promises, &sample);
            let outcome = run(self.before, &sample, RUN_FUEL, |value, lanes| audit.observe(value, lanes));
            self.steps += audit.steps + sample.bytes() as u64 / 8;
            match (outcome.result.as_ref(), audit.objection) {
                (_, Some((objection, value))) => return Err(format!("{objection}{}", self.place(self.before, value))),
                (Ok(_), None) => {
                    // With objects that end where the scalar function stops, vector code that reads further traps.
                    let tight = sample.trimmed(&audit.touched);
                    let again = run(self.before, &tight, RUN_FUEL, |_, _| {});
                    return Ok(if again.result == outcome.result { (tight, again) } else { (sample, outcome) });
                }
                (Err(&stop), None) => {
                    cause = self.describe(self.before, stop);
                    if !matches!(stop.trap, Trap::OutOfBounds(_) | Trap::PoisonAddress) {
                        break;
                    }
                }
            }
        }
        Err(cause)
    }

    fn place(&self, function: &Function, value: Value) -> String {
        // A phi has no place of its own.
        let block = function.block_of(value).map_or(&[][..], |block| function.insts(block));
        let mut from_here = block.iter().skip_while(|&&other| other != value);
        let place = from_here.find_map(|&value| Place::new(self.subject.module, function.inst(value)?.location));
        place.map(|place| format!(" at {}", crate::explain::excerpt::shown(&place))).unwrap_or_default()
    }

    fn describe(&self, function: &Function, stop: Stop) -> String {
        let what = match (stop.trap, function.inst(stop.value).map(|inst| &inst.kind)) {
            (Trap::Unsupported, Some(InstKind::Opaque(opaque))) => match opaque.name.split_once(' ') {
                Some(("call" | "invoke", callee)) => {
                    format!("the interpreter cannot call `{}`", crate::symbol::demangle(callee))
                }
                _ => format!("the interpreter cannot run `{}`", printable(&opaque.name)),
            },
            (Trap::Unsupported, _) => {
                format!("the interpreter cannot run `{}`", printable(&function.show_inst(stop.value)))
            }
            (Trap::OutOfBounds(_) | Trap::PoisonAddress, _) => "an access is out of bounds".into(),
            (Trap::Misaligned(_), _) => "an access is misaligned".into(),
            (Trap::ReadOnly(_), _) => "a constant is written".into(),
            (trap, _) => trap.to_string(),
        };
        what + &self.place(function, stop.value)
    }
}
