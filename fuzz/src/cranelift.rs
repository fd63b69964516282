//! The property of Cranelift as a host: what it compiles from our code does what the interpreter says.
//!
//! Most loops become Cranelift's IR first, and are vectorized there in place. The rest, and straight-line code, are
//! vectorized with all that a host may know and translated afterwards.

use itertools::Itertools;
use vplan_cranelift::cranelift_codegen::{ir as clif, verify_function};
use vplan_cranelift::jit::{self, Compiled, Guarded};
use vplan_ir::interpret::{Interpreter, lane_refines};
use vplan_ir::{Function, InstKind, Scalar};
use vplan_vectorize::{Context, Remark};

use crate::loops::{Argument, Case, Input, without_facts};
use crate::property::kind_of;
use crate::{Failure, Verdicts};

/// Generates the case that `bytes` describe, vectorizes it for Cranelift, and runs it on this machine.
pub fn check_cranelift(bytes: &[u8]) -> Result<Verdicts, Failure> {
    let (way, bytes) = bytes.split_first().map_or((0, bytes), |(way, rest)| (way / 32, rest));
    let case = if way == 7 { Case::generate_block(bytes) } else { Case::generate(bytes) };
    let Ok(case) = case else { return Ok(["discarded".into()].into_iter().collect()) };
    let fail = |cause: &dyn std::fmt::Display| {
        Failure::new(&kind_of("error", &cause.to_string()), &cause.to_string(), &case, None, None)
    };
    let isa = jit::host().map_err(|error| fail(&error))?;
    let mut context = Context::new(vplan_cranelift::target(&*isa), &case.options);
    let (how, function, remarks) = if way < 5 {
        let scalar = if way == 4 { with_traps(&case.function) } else { case.function.clone() };
        let mut function = vplan_cranelift::translate(&scalar, &*isa).map_err(|error| fail(&error))?;
        let remarks =
            vplan_cranelift::vectorize_with(&mut function, &*isa, &mut context).map_err(|error| fail(&error))?;
        (if way == 4 { "with traps" } else { "in place" }, function, remarks)
    } else {
        let (mut after, pipeline) = (case.declared.clone(), crate::blocks::registry().parse(case.passes));
        let outcome =
            pipeline.map_err(|error| fail(&error))?.run(&mut after, &mut context).map_err(|error| fail(&error))?;
        let function = vplan_cranelift::translate(&without_facts(&after), &*isa).map_err(|error| fail(&error))?;
        ("and translated", function, outcome.remarks)
    };
    run(&case, &function).map_err(|(cause, input)| {
        Failure::new(&kind_of(how, &cause), &format!("{cause}\n\n{function}"), &case, input, None)
    })?;
    let name =
        |remark: &Remark| remark.reason().map_or(format!("vectorized {how}"), |reason| format!("refused: {reason}"));
    Ok(remarks.iter().map(name).collect())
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

fn run<'c>(case: &'c Case, function: &clif::Function) -> Result<(), (String, Option<&'c Input>)> {
    let isa = jit::host().map_err(|error| (error.to_string(), None))?;
    verify_function(function, &*isa).map_err(|errors| (errors.to_string(), None))?;
    let (compiled, scalar) =
        (Compiled::new(function).map_err(|error| (error.to_string(), None))?, Interpreter::new(&case.function));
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
