//! The property of whole loops on a real processor: the scalar function through `clang -O0`, the vectorized one through
//! `clang -O2`, both between guard pages. The interpreter's result must be the scalar one, which checks the interpreter.

pub(crate) mod machine;
mod text;
mod tools;

use anyhow::{Context, Result};
use itertools::{Itertools, izip};
use vplan_ir::interpret::{Interpreter, Lane, Trap, lane_refines};
use vplan_ir::{Flags, Function, Scalar};
use vplan_testing::fuzzing::aim_at;
use vplan_testing::{Argument, Failure, FunctionCase, Input};

use self::machine::Machine;
use self::tools::Tools;
use crate::differential::target_named;
use crate::{Vectorized, Verdict, compare, vectorize};

/// The prefixes of the two versions' symbols, and the names of their files.
const VERSIONS: [&str; 2] = ["scalar", "vector"];
/// What it means if each is wrong.
const KINDS: [&str; 2] = ["clang -O0 differs from the interpreter", "wrong only after clang -O2"];

/// Generates, vectorizes, compiles and runs the cases that these bytes describe, all for `target`. If nothing here can run
/// its code, they are only compiled.
///
/// It needs `clang-22`, or the `clang` in the folder that `LLVM_BIN` names. For another architecture than this one it
/// needs GCC's cross libraries and `qemu-user` too. The error is for a tool that is missing or broken.
pub fn check_native(
    generate: fn(&[u8]) -> Result<FunctionCase, Trap>,
    cases: &[Vec<u8>],
    target: &'static str,
) -> Result<Vec<Result<Verdict, Failure>>> {
    let can_run = Machine::named(target)?.runner().is_some();
    let retarget = |mut case: FunctionCase| {
        case.target = target_named(target).clone();
        case
    };
    let mut outcomes: Vec<Result<Verdict, Failure>> = Vec::new();
    let mut ready: Vec<(usize, FunctionCase, Function)> = Vec::new();
    for (position, bytes) in cases.iter().enumerate() {
        // The options of a case go by whether its target has scalable vectors.
        let mut bytes = bytes.clone();
        aim_at(&mut bytes, if target_named(target).scalable().is_some() { "armv9-a" } else { target });
        outcomes.push(match generate(&bytes).map(retarget) {
            Err(trap) => Ok(Verdict::Discarded(trap)),
            Ok(case) => vectorize(&case).and_then(|Vectorized { function: after, remarks, census, .. }| {
                compare(&case, &after)?;
                ready.push((position, case, after));
                Ok(if can_run { Verdict::Passed(remarks, census) } else { Verdict::CompiledOnly(remarks, census) })
            }),
        });
    }
    let pairs: Vec<(&FunctionCase, &Function)> = ready.iter().map(|(_, case, after)| (case, after)).collect();
    for ((position, case, _), outcome) in ready.iter().zip(compare_native(&pairs, target)?) {
        let Err(failure) = outcome else { continue };
        let is_spoiled = failure.kind == KINDS[1]
            && compare_native(&[(case, &case.function)], target)?.remove(0).is_err_and(|it| it.kind == KINDS[1]);
        outcomes[*position] = if is_spoiled { Ok(Verdict::Spoiled) } else { Err(failure) };
    }
    Ok(outcomes)
}

/// Compiles each case's function and its changed version into one program, and compares them on the case's inputs.
/// If nothing here can run the target's code, it only compiles the changed versions.
pub fn compare_native(pairs: &[(&FunctionCase, &Function)], target: &str) -> Result<Vec<Result<(), Failure>>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let folder = tempfile::tempdir()?;
    let tools = Tools { folder: folder.path(), machine: Machine::named(target)? };
    let runner = tools.machine.runner();
    let (scalar, vector): (Vec<&Function>, Vec<&Function>) =
        pairs.iter().map(|&(case, after)| (&case.function, after)).unzip();
    let mut compiled = tools.compile_vector(&vector)?;
    if compiled.is_ok() && runner.is_some() {
        compiled = tools.compile_scalar(&scalar)?;
    }
    if let Err(refusal) = compiled {
        // Halving finds the function that clang refuses, or hangs on.
        let [(case, after)] = pairs else {
            let (first, second) = pairs.split_at(pairs.len() / 2);
            return Ok([compare_native(first, target)?, compare_native(second, target)?].concat());
        };
        return Ok(vec![Err(Failure::new(refusal.kind, &refusal.message, case, None, Some(after)))]);
    }
    let Some(runner) = runner else { return Ok(vec![Ok(()); pairs.len()]) };
    tools.link(&scalar)?;
    let expected: Vec<Vec<Expected<'_>>> = pairs.iter().map(|(case, _)| Expected::of(case)).collect::<Result<_>>()?;
    let mut requests: Vec<u8> = Vec::new();
    for (position, inputs) in expected.iter().enumerate() {
        for (expected, (version, at_end)) in inputs.iter().cartesian_product(RUNS) {
            expected.request(VERSIONS.len() * position + version, at_end, &mut requests);
        }
    }
    let mut outcomes = vec![Ok(()); pairs.len()];
    for answers in tools.run(runner, &requests)? {
        let mut answers = &answers[..];
        for (&(case, after), inputs, outcome) in izip!(pairs, &expected, &mut outcomes) {
            for (expected, (version, _)) in inputs.iter().cartesian_product(RUNS) {
                let answer =
                    answers.split_off(..expected.answer_bytes()).context("the driver's output is cut short")?;
                let fail =
                    |cause: String| Failure::new(KINDS[version], &cause, case, Some(expected.input), Some(after));
                if outcome.is_ok() {
                    *outcome = expected.check(answer).map_err(fail);
                }
            }
        }
    }
    Ok(outcomes)
}

/// Generated functions as an LLVM module for `target`, named `kernel0` and so on.
pub fn llvm_text(functions: &[&Function], target: &str) -> Result<String> {
    let machine = Machine::named(target)?;
    text::module(functions, "kernel", &machine.triple(), &machine.attributes())
}

/// The runs on each input: the version, and whether buffers end at their guard page or start at it.
const RUNS: [(usize, bool); 3] = [(0, true), (1, true), (1, false)];

/// What the scalar function leaves in the buffers of an input.
struct Expected<'a> {
    input: &'a Input,
    /// For each buffer: whether any of it is written, and its bytes.
    buffers: Vec<(bool, Vec<Lane>)>,
    /// Whether the function has `nsz`, which lets LLVM give a zero either sign.
    has_unsigned_zeros: bool,
}

impl<'a> Expected<'a> {
    fn of(case: &'a FunctionCase) -> Result<Vec<Self>> {
        let interpreter = Interpreter::new(&case.function);
        let mut insts = case.function.blocks().flat_map(|block| case.function.body(block));
        let has_unsigned_zeros = insts.any(|(_, inst)| inst.flags.contains(Flags::NSZ));
        let run = |input: &'a Input| {
            let (mut memory, starts, arguments) = input.lay_out();
            interpreter.run(&mut memory, &arguments)?;
            let buffers = input.buffers.iter().zip(starts).map(|(buffer, start)| {
                let addresses = start..start + buffer.bytes.len() as u64;
                let bytes = addresses.clone().map(|address| memory.load(address, Scalar::I8, 1)).try_collect()?;
                Ok((addresses.into_iter().any(|address| memory.is_written(address)), bytes))
            });
            Ok(Self { input, buffers: buffers.collect::<Result<_>>()?, has_unsigned_zeros })
        };
        case.inputs.iter().map(run).collect()
    }

    /// Appends one run, in the form that the driver reads.
    fn request(&self, kernel: usize, at_end: bool, out: &mut Vec<u8>) {
        let put = |out: &mut Vec<u8>, words: &[u64]| out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        put(out, &[kernel as u64, at_end.into(), self.buffers.len() as u64]);
        for (buffer, &(is_written, _)) in self.input.buffers.iter().zip(&self.buffers) {
            put(out, &[buffer.bytes.len() as u64, buffer.element.bytes(), is_written.into()]);
            out.extend(&buffer.bytes);
        }
        put(out, &[self.input.arguments.len() as u64]);
        for &argument in &self.input.arguments {
            match argument {
                Argument::Number(_, bits) => put(out, &[u64::MAX, bits]),
                Argument::Pointer(buffer, offset) => put(out, &[buffer as u64, offset as u64]),
            }
        }
    }

    fn answer_bytes(&self) -> usize {
        1 + self.buffers.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()
    }

    fn check(&self, answer: &[u8]) -> Result<(), String> {
        if answer[0] != 0 {
            return Err(format!("stopped by signal {}", answer[0]));
        }
        let mut rest = &answer[1..];
        for (position, (buffer, (_, bytes))) in self.input.buffers.iter().zip(&self.buffers).enumerate() {
            let ty = if buffer.element.is_float() { buffer.element } else { Scalar::I8 };
            for (index, wanted) in bytes.chunks(ty.bytes() as usize).enumerate() {
                let found =
                    rest.split_off(..wanted.len()).and_then(|bytes| join(bytes.iter().map(|&byte| Some(byte.into()))));
                let wanted = join(wanted.iter().copied());
                let is_zero = |lane: Lane| ty.is_float() && lane.is_some_and(|bits| bits << (65 - ty.bits()) == 0);
                let are_like_zeros = self.has_unsigned_zeros && is_zero(found) && is_zero(wanted);
                if !lane_refines(found, wanted, ty) && !are_like_zeros {
                    return Err(format!("{ty} number {index} of buffer{position} is {found:x?}, not {wanted:x?}"));
                }
            }
        }
        Ok(())
    }
}

/// Little-endian bytes as one lane.
fn join(bytes: impl Iterator<Item = Lane>) -> Lane {
    bytes.enumerate().try_fold(0, |word, (index, byte)| Some(word | byte? << (8 * index)))
}
