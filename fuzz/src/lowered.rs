//! The property of lowering: the code of a plan does what the plan interpreter allows.

use slotmap::SecondaryMap;
use vplan::Plan;
use vplan_ir::interpret::{Interpreter, Lane, lane_refines};
use vplan_ir::{Builder, Function, Value, verify};
use vplan_testing::fuzzing::{caught, inlined, kind_of};
use vplan_testing::{Failure, PlanCase};

use crate::Census;
use crate::differential::target_named;

/// The function `host`, whose entry is empty, with the plan's code as its body.
pub(crate) fn function(plan: &Plan, host: &Function) -> Function {
    let mut function = host.clone();
    let first = vplan_lowering::lower(plan, &mut function, target_named("x86-64-v3")).blocks[0];
    Builder::new(&mut function, host.entry().expect("a host has an entry")).jump(first);
    function
}

/// Generates the plan that `bytes` describe, lowers it, and interprets both.
pub fn check_lowering(bytes: &[u8]) -> Result<Census, Failure> {
    let PlanCase { plan, host, is_stage: false, state, .. } = PlanCase::generate(bytes) else {
        return Ok(Census::default());
    };
    let code = caught(|| Ok(function(&plan, &host)))
        .map_err(|panic| Failure::plain(&panic.kind, format!("{}\n\n{plan}", panic.details())))?;
    let fail = |kind: &str, cause: String| Failure::plain(kind, format!("{cause}\n\n{plan}\n{code}"));
    let (outcome, reference) = state.run(&plan).map_err(|stop| fail("the generator made a trap", stop.to_string()))?;
    verify(&code).map_err(|error| {
        let place = error.value.map(|value| code.show_inst(value)).unwrap_or_default();
        fail(&kind_of("invalid code", &error.cause.to_string()), format!("in `{place}`"))
    })?;

    let arguments: Vec<Lane> = host.arguments().iter().map(|&argument| state.live_ins[argument]).collect();
    let (mut memory, mut seen): (_, SecondaryMap<Value, Lane>) = (state.memory.clone(), SecondaryMap::new());
    let observe = |value: Value, lanes: &[Lane]| _ = seen.insert(value, lanes.first().copied().flatten());
    Interpreter::new(&inlined(&code)).run_observed(&mut memory, &arguments, observe).map_err(|stop| {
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
    Ok(Census::of(&plan))
}
