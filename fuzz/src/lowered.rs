//! The property of lowering: the code of a plan does what the plan interpreter allows.

use slotmap::SecondaryMap;
use vplan::Plan;
use vplan_ir::interpret::{Interpreter, Lane, lane_refines};
use vplan_ir::target::Target;
use vplan_ir::{Builder, Function, Value, verify};
use vplan_legalize::{Contract, legalize};
use vplan_testing::fuzzing::{Choices, caught, choose_target, inlined, kind_of};
use vplan_testing::{Failure, PlanCase, State};

use crate::Census;
use crate::differential::target_named;

/// The plan that `bytes` describe, and the target to lower it for. It is scalable if that has such vectors.
pub(crate) fn generate(bytes: &[u8]) -> (PlanCase, &'static Target) {
    let mut choices = Choices::new(bytes);
    let target = target_named(choose_target(&mut choices).name);
    let Some(vscale) = target.scalable().and_then(Target::vscale) else {
        return (PlanCase::generate(bytes), target_named("x86-64-v3"));
    };
    let vscale = choices.pick(&[1, 2, 4]).max(vscale.least);
    (PlanCase::generate_scalable(bytes.get(2..).unwrap_or_default(), vscale), target)
}

/// The function `host`, whose entry is empty, with the plan's code as its body.
pub(crate) fn function(plan: &Plan, host: &Function, target: &Target) -> Function {
    let mut function = host.clone();
    let first = vplan_lowering::lower(plan, &mut function, target).blocks[0];
    Builder::new(&mut function, host.entry().expect("a host has an entry")).jump(first);
    function
}

/// Generates the plan that `bytes` describe, lowers it, and interprets both. Scalable code is interpreted once more as LLVM gets it.
pub fn check_lowering(bytes: &[u8]) -> Result<Census, Failure> {
    let (PlanCase { plan, host, is_stage: false, state, .. }, target) = generate(bytes) else {
        return Ok(Census::default());
    };
    let with_plan = |panic: Failure| Failure::plain(&panic.kind, format!("{}\n\n{plan}", panic.details()));
    let mut code = inlined(&caught(|| Ok(function(&plan, &host, target))).map_err(with_plan)?);
    check_code(&code, &plan, &host, &state)?;
    if let Some(processor) = target.processor.filter(|_| state.vscale.is_some()) {
        let illegal = |cause: String| Failure::plain("illegal code", cause);
        let legalized =
            || legalize(&mut code, &Contract::llvm(processor), |_| false).map_err(|it| illegal(it.to_string()));
        caught(legalized).map_err(with_plan)?;
        check_code(&code, &plan, &host, &state)
            .map_err(|failure| Failure::plain(&format!("legalized: {}", failure.kind), failure.details().into()))?;
    }
    Ok(Census::of(&plan))
}

fn check_code(code: &Function, plan: &Plan, host: &Function, state: &State) -> Result<(), Failure> {
    let fail = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{plan}\n{code}"));
    let (outcome, reference) = state.run(plan).map_err(|stop| fail("the generator made a trap", stop.to_string()))?;
    verify(code).map_err(|error| {
        let place = error.value.map(|value| code.show_inst(value)).unwrap_or_default();
        fail(&kind_of("invalid code", &error.cause.to_string()), format!("in `{place}`"))
    })?;

    let arguments: Vec<Lane> = host.arguments().iter().map(|&argument| state.live_ins[argument]).collect();
    let (mut memory, mut seen): (_, SecondaryMap<Value, Lane>) = (state.memory.clone(), SecondaryMap::new());
    let observe = |value: Value, lanes: &[Lane]| _ = seen.insert(value, lanes.first().copied().flatten());
    Interpreter::at_vscale(code, &[], state.vscale.unwrap_or(1))
        .run_observed(&mut memory, &arguments, observe)
        .map_err(|stop| {
            fail(&kind_of("trap", &stop.to_string()), format!("{stop}, in `{}`", code.show_inst(stop.value)))
        })?;
    memory.refines(&reference).map_err(|mismatch| fail("wrong memory", mismatch.to_string()))?;
    if !outcome.to.and_then(|block| code.terminator(block)).is_some_and(|(end, _)| seen.contains_key(end)) {
        return Err(fail("wrong exit", String::new()));
    }
    for (&phi, wanted) in outcome.phis.iter().zip(&outcome.values) {
        if !lane_refines(seen[phi], wanted[0], code.ty(phi).element()) {
            return Err(fail(
                "wrong live-out",
                format!("`{}` is {:?}, not {wanted:?}", code.show_inst(phi), seen[phi]),
            ));
        }
    }
    Ok(())
}
