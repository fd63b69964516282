//! The process that runs one function. It says what it is about to do, in case it does not come back.
//!
//! The interpreter tries each input first. The input's objects are then mapped at the addresses that they had there, so
//! that the pointers in them hold.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use vplan_cranelift::jit::{self, Compiled, Guarded};
use vplan_ir::interpret::{Trap, lane_refines};
use vplan_ir::{Constant, Function, Scalar, ValueDef};
use vplan_vectorize::{Observer, Options};

use super::{alone, stages};
use crate::check::{Expected, Inputs, Request, Sample, Tags, drop_lifetime_markers};
use crate::flags::{PassFlags, Scope};
use crate::input::Input;
use crate::passes::{self, Study, Subject, Versions};

/// How many inputs the two versions are compared on, besides the one that is timed.
const INPUTS: u64 = 40;
/// The instructions that the interpreter may take for them.
const SEARCH_STEPS: u64 = 3_000_000;
/// The lengths to time at, of which the first is taken that fits in memory and does not take too long.
const TIMED_LENGTHS: [u64; 4] = [2048, 256, 48, 16];
const ROUNDS: usize = 25;
const ROUND_TIME: Duration = Duration::from_micros(400);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Version {
    Scalar,
    Vector,
    Both,
}

/// One line of what a worker prints.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Searching,
    Compiling,
    Running(Version),
    NotRun(String),
    Differs(String),
    Timed {
        speedup: f64,
        /// For each vectorized loop, the stages that did its iterations.
        stages: Vec<String>,
    },
}

fn send(message: &Message) {
    println!("{}", serde_json::json!(message));
}

struct Worker {
    is_wanted: bool,
    options: Options,
}

impl Observer for Worker {
    fn watches_loops(&self) -> bool {
        false
    }
}

impl Study for Worker {
    fn conclude(&mut self, subject: &Subject<'_>) {
        if self.is_wanted {
            send(&race(subject, &self.options).unwrap_or_else(|error| Message::NotRun(format!("{error:#}"))));
        }
    }
}

pub fn run(input: &Input, mut flags: PassFlags, symbol: &str) -> Result<()> {
    flags.only_function = vec![symbol.into()];
    let begin = |name: &str| Worker { is_wanted: name == symbol, options: flags.options() };
    passes::run_and_study(input, &flags, Scope::ALL, &begin).map(drop)
}

/// An input, with what the interpreter says of it if it can run the function.
struct Trial {
    sample: Sample,
    expected: Option<Expected>,
}

fn race(subject: &Subject<'_>, options: &Options) -> Result<Message> {
    let (mut scalar, tags) = match subject.versions {
        Versions::Llvm { module, index, .. } => (module.read_function(index)?.function, Tags::Types),
        Versions::Clif([before, _]) => (vplan_cranelift::model(before), Tags::Regions),
    };
    drop_lifetime_markers(&mut scalar);
    let as_vectorized = scalar.clone();
    alone::make_interpretable(&mut scalar);
    let mut inputs = Inputs::new(&scalar, tags, subject.places);
    // Cranelift's code has no poison, so what the interpreter cannot run may still be tried.
    let is_clif = matches!(subject.versions, Versions::Clif(_));
    let (timed, timed_length) = timed_input(&mut inputs, is_clif)?;
    send(&Message::Compiling);
    let versions = compile(subject, &scalar, &timed)?;

    inputs.steps = 0;
    let mut requests =
        (0..INPUTS).map(|seed| Request { seed, longest: timed_length.min(10 * seed), is_typical: false });
    let mut next_input = || {
        send(&Message::Searching);
        requests.find_map(|request| match (inputs.steps < SEARCH_STEPS).then(|| inputs.usable(request))? {
            Ok((sample, expected)) => Some(Trial { sample, expected: Some(expected) }),
            Err(unusable) if timed.expected.is_none() && unusable.trap == Some(Trap::Unsupported) => {
                Some(Trial { sample: inputs.untried(request).ok()?, expected: None })
            }
            Err(_) => None,
        })
    };
    let doubt = |trial: &Trial| trial.expected.as_ref().and_then(|expected| expected.doubt.clone());
    // What keeps every input so far from being compared.
    let mut obstacle = doubt(&timed);
    if obstacle.is_none()
        && let Some(difference) = compare(&versions, &scalar, &timed)?
    {
        return Ok(Message::Differs(difference));
    }
    while let Some(trial) = next_input() {
        // Globals come first, but where they lie is part of the code.
        if doubt(&trial).is_some() || trial.sample.globals != timed.sample.globals {
            continue;
        }
        if let Some(difference) = compare(&versions, &scalar, &trial)? {
            return Ok(Message::Differs(difference));
        }
        obstacle = None;
    }
    Ok(match obstacle {
        Some(cause) => Message::NotRun(cause),
        None => {
            let target = vplan_cranelift::target(&*jit::host()?);
            let stages = target.and_then(|target| stages::that_ran(&as_vectorized, target, options, &timed.sample));
            Message::Timed { speedup: time(&versions, &timed.sample)?, stages: stages.unwrap_or_default() }
        }
    })
}

/// The input to time on, and its length. One that the interpreter cannot finish is the last resort.
fn timed_input(inputs: &mut Inputs<'_>, may_be_untried: bool) -> Result<(Trial, u64)> {
    let mut cause = String::new();
    let mut untried = None;
    for longest in TIMED_LENGTHS {
        for seed in 0..3 {
            let request = Request { seed, longest, is_typical: true };
            let unusable = match inputs.usable(request) {
                Ok((sample, expected)) => return Ok((Trial { sample, expected: Some(expected) }, longest)),
                Err(unusable) => unusable,
            };
            cause = unusable.cause;
            if matches!(unusable.trap, Some(Trap::Unsupported | Trap::OutOfFuel)) {
                untried.get_or_insert(request);
                break;
            }
        }
    }
    match untried.filter(|_| may_be_untried) {
        Some(request) => {
            let sample = inputs.untried(request).map_err(anyhow::Error::msg)?;
            Ok((Trial { sample, expected: None }, request.longest))
        }
        None => bail!(cause),
    }
}

fn compile(subject: &Subject<'_>, scalar: &Function, timed: &Trial) -> Result<[Compiled; 2]> {
    let translated = |mut function: Function| {
        drop_lifetime_markers(&mut function);
        for &(global, address) in &timed.sample.globals {
            function.redefine(global, ValueDef::Constant(Constant::Bits(address)), Scalar::Ptr.into());
        }
        Compiled::new(&vplan_cranelift::translate(&function, &*jit::host()?)?)
    };
    Ok(match subject.versions {
        Versions::Llvm { after, .. } => [translated(scalar.clone())?, translated(after.clone())?],
        Versions::Clif([before, after]) => {
            let avoids_calls = timed.expected.is_some();
            [alone::compile(before, avoids_calls)?, alone::compile(after, avoids_calls)?]
        }
    })
}

/// An input in real memory.
struct Mapped {
    objects: Vec<Guarded>,
    arguments: Vec<u64>,
}

impl Mapped {
    fn new(sample: &Sample) -> Result<Self> {
        let objects = sample.objects.iter().map(|object| Guarded::new(&object.bytes, Some(object.address), 1));
        let objects = objects.collect::<Result<_, _>>().context("its data cannot be mapped")?;
        Ok(Self { objects, arguments: sample.arguments.iter().map(|lanes| lanes[0].unwrap_or(0)).collect() })
    }

    #[allow(unsafe_code, reason = "it calls compiled code")]
    fn call(&self, function: &Compiled, calls: u32) -> Vec<u64> {
        // SAFETY: the function calls nothing, and its pointers lead to these objects, which lie far from all others.
        // This process exists only to run it, so nothing is lost if it strays.
        unsafe { function.call_repeatedly(&self.arguments, calls) }
    }
}

/// The little-endian number in some bytes.
fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// How the two differ on an input, if they do. The interpreter tells what is poison, and which floats may vary.
fn compare(versions: &[Compiled; 2], scalar: &Function, trial: &Trial) -> Result<Option<String>> {
    let sample = &trial.sample;
    let expected = trial.expected.as_ref().map(|expected| &expected.outcome);
    let leeway = trial.expected.as_ref().map(|expected| &expected.leeway);
    let run = |version: Version, function: &Compiled| {
        let mut mapped = Mapped::new(sample)?;
        send(&Message::Running(version));
        let results = mapped.call(function, 1);
        anyhow::Ok((results, mapped.objects.iter_mut().map(|object| object.bytes().to_vec()).collect::<Vec<_>>()))
    };
    let wanted = run(Version::Scalar, &versions[0])?;
    let found = run(Version::Vector, &versions[1])?;
    send(&Message::Searching);
    let ty = scalar.result.element();
    let is_poison = expected.is_some_and(|outcome| outcome.result == Ok(vec![None]));
    let is_in_spread = |bits| leeway.and_then(|it| it.result).is_some_and(|spread| spread.allows(Some(bits), ty));
    for (&found, &wanted) in found.0.iter().zip(&wanted.0) {
        if !is_poison && !lane_refines(Some(found), Some(wanted), ty) && !is_in_spread(found) {
            return Ok(Some(format!("it returns {found:#x}, not {wanted:#x}")));
        }
    }
    for (object, (found, wanted)) in sample.objects.iter().zip(found.1.iter().zip(&wanted.1)) {
        let mut in_spread = FxHashSet::default();
        for (address, ty, spread) in leeway.iter().flat_map(|leeway| leeway.spreads()) {
            if object.range().contains(&address) {
                let start = (address - object.address) as usize;
                let bytes = start..start + ty.bytes() as usize;
                if spread.allows(Some(word(&found[bytes.clone()])), ty) {
                    in_spread.extend(bytes);
                }
            }
        }
        let is_nan = |bytes: &[u8], at: usize, ty: Scalar| {
            let bytes = bytes.chunks_exact(ty.bytes() as usize).nth(at / ty.bytes() as usize).unwrap_or_default();
            ty.float_value(word(bytes)).is_nan()
        };
        let is_excused = |at: usize| {
            let is_poison =
                expected.is_some_and(|it| it.memory.load(object.address + at as u64, Scalar::I8, 1) == Ok(None));
            let both_nan = |ty: Scalar| is_nan(found, at, ty) && is_nan(wanted, at, ty);
            is_poison || in_spread.contains(&at) || object.floats.iter().copied().any(both_nan)
        };
        if let Some(at) = (0..wanted.len()).find(|&at| found[at] != wanted[at] && !is_excused(at)) {
            return Ok(Some(format!("byte {at} of `{}` is {:#04x}, not {:#04x}", object.name, found[at], wanted[at])));
        }
    }
    Ok(None)
}

/// The two take turns, and each keeps its best round.
fn time(versions: &[Compiled; 2], sample: &Sample) -> Result<f64> {
    let mut mapped = Mapped::new(sample)?;
    let mut round = |function: &Compiled, calls: u32| {
        mapped
            .objects
            .iter_mut()
            .zip(&sample.objects)
            .for_each(|(it, object)| it.bytes().copy_from_slice(&object.bytes));
        let start = Instant::now();
        mapped.call(function, calls);
        start.elapsed()
    };
    send(&Message::Running(Version::Scalar));
    let once = round(&versions[0], 1).min(round(&versions[0], 1));
    send(&Message::Running(Version::Both));
    // Few calls in a row, so that data which each of them changes stays ordinary.
    let calls = (ROUND_TIME.as_nanos() / once.as_nanos().max(1)).clamp(1, 32) as u32;
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        best.iter_mut().zip(versions).for_each(|(best, function)| *best = round(function, calls).min(*best));
    }
    Ok(best[0].div_duration_f64(best[1]))
}
