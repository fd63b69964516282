//! The process that runs one function. It says what it is about to do, in case it does not come back.
//!
//! The interpreter tries each input first. The input's objects are then mapped at the addresses that they had there, so
//! that the pointers in them hold.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use vplan_cranelift::jit::{self, Compiled, Guarded};
use vplan_ir::interpret::{Trap, lane_refines};
use vplan_ir::{Constant, Function, Scalar, ValueDef};
use vplan_vectorize::Observer;

use crate::check::{Inputs, Outcome, Request, Sample, drop_lifetime_markers};
use crate::flags::PassFlags;
use crate::input::Input;
use crate::passes::{self, Scope, Study, Subject, Versions};

/// How many inputs the two versions are compared on, besides the one that is timed.
const INPUTS: u64 = 40;
/// The lengths to time at, of which the first is taken that fits in memory.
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
    Running(Version),
    NotRun(String),
    Differs(String),
    Timed { speedup: f64 },
}

fn send(message: &Message) {
    println!("{}", serde_json::json!(message));
}

struct Worker {
    is_wanted: bool,
}

impl Observer for Worker {
    fn watches_loops(&self) -> bool {
        false
    }
}

impl Study for Worker {
    fn conclude(&mut self, subject: &Subject<'_>) {
        if self.is_wanted {
            send(&race(subject).unwrap_or_else(|error| Message::NotRun(format!("{error:#}"))));
        }
    }
}

pub fn run(input: &Input, mut flags: PassFlags, symbol: &str) -> Result<()> {
    flags.only_function = vec![symbol.into()];
    passes::run_and_study(input, &flags, Scope::ALL, &|name| Worker { is_wanted: name == symbol }).map(drop)
}

fn race(subject: &Subject<'_>) -> Result<Message> {
    let mut scalar = match subject.versions {
        Versions::Llvm { module, index, .. } => module.read_function(index)?.function,
        Versions::Clif([before, _]) => vplan_cranelift::model(before),
    };
    drop_lifetime_markers(&mut scalar);
    let mut inputs = Inputs::new(&scalar, subject.places);
    // Cranelift's code has no poison, so what the interpreter cannot run may still be tried.
    let is_clif = matches!(subject.versions, Versions::Clif(_));
    let mut find = |request: Request| match inputs.usable(request) {
        Ok((sample, expected)) => Ok((sample, Some(expected))),
        Err(unusable) if is_clif && matches!(unusable.trap, Some(Trap::Unsupported | Trap::OutOfFuel)) => {
            inputs.untried(request).map(|sample| (sample, None))
        }
        Err(unusable) => Err(unusable.cause),
    };
    let (mut timed, mut cause) = (None, String::new());
    for (length, seed) in itertools::iproduct!(TIMED_LENGTHS, 0..3) {
        timed =
            timed.or_else(|| find(Request { seed, longest: length, is_typical: true }).map_err(|it| cause = it).ok());
    }
    let (timed, expected) = timed.ok_or_else(|| anyhow!(cause))?;
    let versions = compile(subject, &scalar, &timed)?;
    if let Some(difference) = compare(&versions, &scalar, &timed, expected.as_ref())? {
        return Ok(Message::Differs(difference));
    }
    for seed in 0..INPUTS {
        let Ok((sample, expected)) = find(Request { seed, longest: 10 * seed, is_typical: false }) else { continue };
        // Globals come first, but where they lie is part of the code.
        if sample.globals == timed.globals
            && let Some(difference) = compare(&versions, &scalar, &sample, expected.as_ref())?
        {
            return Ok(Message::Differs(difference));
        }
    }
    Ok(Message::Timed { speedup: time(&versions, &timed)? })
}

fn compile(subject: &Subject<'_>, scalar: &Function, sample: &Sample) -> Result<[Compiled; 2]> {
    let translated = |mut function: Function| {
        drop_lifetime_markers(&mut function);
        for &(global, address) in &sample.globals {
            function.redefine(global, ValueDef::Constant(Constant::Bits(address)), Scalar::Ptr.into());
        }
        Compiled::new(&vplan_cranelift::translate(&function, &*jit::host()?)?)
    };
    Ok(match subject.versions {
        Versions::Llvm { after, .. } => [translated(scalar.clone())?, translated(after.clone())?],
        Versions::Clif([before, after]) => [Compiled::new(before)?, Compiled::new(after)?],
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
    fn call(&self, function: &Compiled) -> Vec<u64> {
        // SAFETY: the function calls nothing, and its pointers lead to these objects, which lie far from all others.
        // This process exists only to run it, so nothing is lost if it strays.
        unsafe { function.call(&self.arguments) }
    }
}

/// How the two differ on an input, if they do. `expected` is the interpreter's outcome, which tells what is poison.
fn compare(
    versions: &[Compiled; 2],
    scalar: &Function,
    sample: &Sample,
    expected: Option<&Outcome>,
) -> Result<Option<String>> {
    let run = |version: Version, function: &Compiled| {
        let mut mapped = Mapped::new(sample)?;
        send(&Message::Running(version));
        let results = mapped.call(function);
        anyhow::Ok((results, mapped.objects.iter_mut().map(|object| object.bytes().to_vec()).collect::<Vec<_>>()))
    };
    let (wanted, found) = (run(Version::Scalar, &versions[0])?, run(Version::Vector, &versions[1])?);
    send(&Message::Running(Version::Both));
    let is_poison = expected.is_some_and(|outcome| outcome.result == Ok(vec![None]));
    let mut results = found.0.iter().zip(&wanted.0).filter(|_| !is_poison);
    if let Some((found, wanted)) = results.find(|&(&a, &b)| !lane_refines(Some(a), Some(b), scalar.result.element())) {
        return Ok(Some(format!("it returns {found:#x}, not {wanted:#x}")));
    }
    for (object, (found, wanted)) in sample.objects.iter().zip(found.1.iter().zip(&wanted.1)) {
        let is_nan = |bytes: &[u8], at: usize, ty: Scalar| {
            let word = bytes.chunks_exact(ty.bytes() as usize).nth(at / ty.bytes() as usize).unwrap_or_default();
            ty.float_value(word.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))).is_nan()
        };
        let is_excused = |at: usize| {
            let is_poison =
                expected.is_some_and(|it| it.memory.load(object.address + at as u64, Scalar::I8, 1) == Ok(None));
            let both_nan = |ty: Scalar| is_nan(found, at, ty) && is_nan(wanted, at, ty);
            is_poison || (object.holds_floats && [Scalar::F32, Scalar::F64].into_iter().any(both_nan))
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
    let mut round = |function: &Compiled, calls: u128| {
        mapped
            .objects
            .iter_mut()
            .zip(&sample.objects)
            .for_each(|(it, object)| it.bytes().copy_from_slice(&object.bytes));
        let start = Instant::now();
        (0..calls).for_each(|_| drop(mapped.call(function)));
        start.elapsed()
    };
    send(&Message::Running(Version::Scalar));
    let once = round(&versions[0], 1).min(round(&versions[0], 1));
    send(&Message::Running(Version::Both));
    // Few calls in a row, so that data which each of them changes stays ordinary.
    let (calls, mut best) = ((ROUND_TIME.as_nanos() / once.as_nanos().max(1)).clamp(1, 32), [Duration::MAX; 2]);
    for _ in 0..ROUNDS {
        best.iter_mut().zip(versions).for_each(|(best, function)| *best = round(function, calls).min(*best));
    }
    Ok(best[0].div_duration_f64(best[1]))
}
