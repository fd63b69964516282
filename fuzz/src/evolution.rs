//! The property of scalar evolution and ranges: all that they claim of a function holds in every run of it.

mod claims;
mod counters;
mod watch;

use std::fmt;
use std::ops::AddAssign;

use vplan_ir::analysis::{Cfg, Loops, Ranges, form_loops};
use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::{Function, verify};
use vplan_testing::fuzzing::Choices;
use vplan_testing::{Failure, FunctionCase};

use claims::Claims;
use watch::Watch;

/// Enough for a counter of 8 bits to go round.
const FUEL: u64 = 6000;

/// How many claims of each kind were compared with a run. An analysis that claims nothing is never wrong.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Compared {
    /// Affine forms that assume nothing.
    pub affine: u64,
    /// Affine forms that assume that a counter does not wrap.
    pub assuming: u64,
    /// Conditions that were decided.
    pub decisions: u64,
    /// Exits that were taken when their count said.
    pub exits: u64,
}

impl AddAssign for Compared {
    fn add_assign(&mut self, Self { affine, assuming, decisions, exits }: Self) {
        self.affine += affine;
        self.assuming += assuming;
        self.decisions += decisions;
        self.exits += exits;
    }
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { affine, assuming, decisions, exits } = self;
        write!(
            f,
            "compared: {affine} affine values, {assuming} that assume no wrap, {decisions} decisions, {exits} exits"
        )
    }
}

/// Checks the analyses on a small loop of narrow counters, whose flags need not hold.
pub fn check_counter_analyses(bytes: &[u8]) -> Result<Compared, Failure> {
    let (function, inputs) = counters::generate(Choices::new(bytes));
    check(function, inputs.into_iter().map(|arguments| (Memory::default(), arguments)))
}

/// Checks the analyses on a whole generated loop.
pub fn check_loop_analyses(bytes: &[u8]) -> Result<Compared, Failure> {
    let Ok(case) = FunctionCase::generate(bytes) else { return Ok(Compared::default()) };
    check(case.function, case.inputs.iter().map(|input| input.instantiate()))
}

fn check(mut function: Function, inputs: impl Iterator<Item = (Memory, Vec<Lane>)>) -> Result<Compared, Failure> {
    let mut cfg = Cfg::new(&function);
    let mut loops = Loops::new(&function, &cfg);
    form_loops(&mut function, &mut cfg, &mut loops);
    let fail = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{function}"));
    verify(&function).map_err(|error| fail("invalid code", error.to_string()))?;

    let innermost = loops.ids().iter().filter(|&&id| loops[id].is_innermost);
    let claims: Vec<Claims> = innermost.map(|&id| Claims::new(&function, &cfg, &loops, id)).collect();
    let mut ranges = Ranges::new(&function);
    let mut compared = Compared::default();
    let mut interpreter = Interpreter::new(&function);
    interpreter.fuel = FUEL;
    for (mut memory, arguments) in inputs {
        let mut watch = Watch::new(&function, &claims, &mut ranges, &arguments);
        let end = interpreter.run_observed(&mut memory, &arguments, |value, lanes| watch.observe(value, lanes));
        compared += watch
            .finish(end.err().map(|stop| stop.trap))
            .map_err(|(kind, cause)| fail(kind, format!("{cause}\narguments: {arguments:?}")))?;
    }
    Ok(compared)
}
