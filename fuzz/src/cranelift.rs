//! The property of Cranelift as a host: what it compiles from our code does what the interpreter says.
//!
//! Most loops become Cranelift's IR first, and are vectorized there in place. The rest, and straight-line code, are
//! vectorized with all that a host may know and translated afterwards. Each case draws the ISA flags that it is
//! vectorized and compiled with, and its vector code may call no library function that its scalar code does not.

use itertools::Itertools;
use vplan_cranelift::cranelift_codegen::isa::{self, OwnedTargetIsa};
use vplan_cranelift::cranelift_codegen::settings::{self, Configurable};
use vplan_cranelift::cranelift_codegen::{ir as clif, verify_function};
use vplan_cranelift::jit::{self, Compiled, Guarded};
use vplan_ir::interpret::{Interpreter, lane_refines};
use vplan_ir::{Function, InstKind, Scalar, Value};
use vplan_testing::fuzzing::{kind_of, without_facts};
use vplan_testing::{Argument, Failure, FunctionCase as Case, Input};
use vplan_vectorize::{Context, Remark};

use crate::Verdicts;

/// The flags of x86-64 above SSE2, each of which a machine has only if it has those before.
const X86_FLAGS: [&str; 7] = ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_avx", "has_avx2", "has_fma"];
/// How many of them a case may have; `None` for all that this machine has. SSE2 alone differs most from the rest.
const LEVELS: [Option<usize>; 11] =
    [Some(0), Some(0), Some(0), Some(1), Some(2), Some(3), Some(4), Some(5), Some(6), Some(7), None];

/// Generates the case that `bytes` describe, vectorizes it for Cranelift, and runs it on this machine.
pub fn check_cranelift(bytes: &[u8]) -> Result<Verdicts, Failure> {
    let (first, bytes) = bytes.split_first().map_or((0, bytes), |(&first, rest)| (first, rest));
    let way = first / 32;
    let level = LEVELS[usize::from(first % 32) % LEVELS.len()];
    let case = if way == 7 { Case::generate_block(bytes) } else { Case::generate(bytes) };
    let Some(case) = case.ok().filter(|case| !loads_odd_integer(&case.function)) else {
        return Ok(["discarded".into()].into_iter().collect());
    };
    let fail = |cause: &dyn std::fmt::Display| {
        Failure::new(&kind_of("error", &cause.to_string()), &cause.to_string(), &case, None, None)
    };
    let isa = host_up_to(level).map_err(|error| fail(&error))?;
    let mut context = Context::new(vplan_cranelift::target(&*isa), &case.options);
    let (how, function, remarks) = if way < 5 {
        let scalar = if way == 4 { with_traps(&case.function) } else { case.function.clone() };
        let mut function = vplan_cranelift::translate(&scalar, &*isa).map_err(|error| fail(&error))?;
        let remarks =
            vplan_cranelift::vectorize_with(&mut function, &*isa, &mut context).map_err(|error| fail(&error))?;
        (if way == 4 { "with traps" } else { "in place" }, function, remarks)
    } else {
        let mut after = case.declared.clone();
        let pipeline = crate::blocks::registry().parse(case.passes);
        let outcome =
            pipeline.map_err(|error| fail(&error))?.run(&mut after, &mut context).map_err(|error| fail(&error))?;
        let function = vplan_cranelift::translate(&without_facts(&after), &*isa).map_err(|error| fail(&error))?;
        ("and translated", function, outcome.remarks)
    };
    run(&case, &function, &isa).map_err(|(cause, input)| {
        let flags = isa.isa_flags();
        let flags = flags.iter().filter(|flag| flag.as_bool() == Some(true)).map(|flag| flag.name).join(" ");
        let report = format!("{cause}\n\ntarget {} {flags}\n{function}", isa.triple().architecture);
        Failure::new(&kind_of(how, &cause), &report, &case, input, None)
    })?;
    let name =
        |remark: &Remark| remark.reason().map_or(format!("vectorized {how}"), |reason| format!("refused: {reason}"));
    Ok(remarks.iter().map(name).collect())
}

/// Cranelift has no type for one, such as a pixel of 24 bits.
fn loads_odd_integer(function: &Function) -> bool {
    let is_load = |value: &&Value| function.inst(**value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_)));
    let mut loads = function.blocks().flat_map(|block| function.insts(block)).filter(is_load);
    loads.any(|&load| !function.ty(load).element().bits().is_power_of_two())
}

/// This machine, less the flags above a level.
fn host_up_to(level: Option<usize>) -> anyhow::Result<OwnedTargetIsa> {
    let host = jit::host()?;
    let Some(level) = level else { return Ok(host) };
    let mut builder = isa::lookup(host.triple().clone())?;
    for flag in host.isa_flags() {
        if flag.as_bool() == Some(true) && X86_FLAGS[..level].contains(&flag.name) {
            builder.enable(flag.name)?;
        }
    }
    Ok(builder.finish(host.flags().clone())?)
}

fn with_traps(function: &Function) -> Function {
    let mut trapping = function.clone();
    for &value in function.blocks().flat_map(|block| function.insts(block)) {
        if let Some(InstKind::Load(access) | InstKind::Store(access)) =
            trapping.inst_mut(value).map(|inst| &mut inst.kind)
        {
            access.may_trap = true;
        }
    }
    trapping
}

/// Fails if the vector code calls a library function that the scalar code does not.
fn compile(case: &Case, function: &clif::Function, isa: &OwnedTargetIsa) -> anyhow::Result<Compiled> {
    verify_function(function, &**isa)?;
    let compiled = Compiled::with_isa(function, isa.clone())?;
    if !compiled.libcalls().is_empty() {
        // An optimizer might find that the scalar code never gets to its call.
        let mut flags = settings::builder();
        flags.set("opt_level", "none")?;
        let plain = isa::Builder::from_target_isa(&**isa).finish(settings::Flags::new(flags))?;
        let scalar = Compiled::with_isa(&vplan_cranelift::translate(&case.function, &**isa)?, plain)?;
        if let Some(call) = compiled.libcalls().iter().find(|call| !scalar.libcalls().contains(call)) {
            anyhow::bail!("only the vector code needs the libcall {call}");
        }
    }
    Ok(compiled)
}

fn run<'c>(case: &'c Case, function: &clif::Function, isa: &OwnedTargetIsa) -> Result<(), (String, Option<&'c Input>)> {
    let compiled = compile(case, function, isa).map_err(|error| (error.to_string(), None))?;
    let scalar = Interpreter::new(&case.function);
    case.inputs
        .iter()
        .try_for_each(|input| compare(&scalar, &compiled, input).map_err(|cause| (cause.to_string(), Some(input))))
}

#[allow(unsafe_code, reason = "it calls compiled code")]
fn compare(scalar: &Interpreter<'_>, compiled: &Compiled, input: &Input) -> anyhow::Result<()> {
    let (mut expected, starts, arguments) = input.lay_out();
    scalar.run(&mut expected, &arguments)?;
    let buffers = input.buffers.iter().map(|buffer| Guarded::new(&buffer.bytes, None, buffer.element.bytes() as usize));
    let mut buffers: Vec<Guarded> = buffers.try_collect()?;
    let arguments = input.arguments.iter().map(|&argument| match argument {
        Argument::Number(_, bits) => bits,
        Argument::Pointer(buffer, offset) => buffers[buffer].address().wrapping_add_signed(offset),
    });
    // SAFETY: the interpreter has just shown that the function stays inside these buffers. If its vector form does
    // not, the guard pages end the run.
    unsafe { compiled.call(&arguments.collect_vec()) };
    for (position, (buffer, start)) in buffers.iter_mut().zip(starts).enumerate() {
        let element = Some(input.buffers[position].element).filter(|it| it.is_float()).unwrap_or(Scalar::I8);
        for (offset, bytes) in
            (0..).step_by(element.bytes() as usize).zip(buffer.bytes().chunks_exact(element.bytes() as usize))
        {
            let found = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            let wanted = expected.load(start + offset, element, 1)?;
            anyhow::ensure!(
                lane_refines(Some(found), wanted, element),
                "a wrong result at buffer{position}+{offset}: {found:#x} for {wanted:x?}"
            );
        }
    }
    Ok(())
}
