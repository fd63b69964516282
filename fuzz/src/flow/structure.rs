//! The property of `structurize`: the same behaviour, in a form that SPIR-V's validator accepts.

use vplan_ir::Function;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_testing::Failure;
use vplan_testing::fuzzing::kind_of;
use vplan_vectorize::{Context, Options, Pipeline, Structure, structurize};

use super::{check_same, failure, generate, spirv};
use crate::Verdicts;

/// Structures the function that `bytes` describe. It runs `spirv-as` and `spirv-val`.
pub fn check_structurize(bytes: &[u8]) -> Result<Verdicts, Failure> {
    let before = generate(bytes, None);
    let fail = |kind: &str, cause: &str, after: &Function| failure(&kind_of(kind, cause), cause, &before, after);
    let run = |function: &Function| {
        let mut after = function.clone();
        structurize(&mut after).map_err(|cause| fail("refused", &cause.to_string(), function)).map(|_| after)
    };
    let after = run(&before)?;
    check_same(&before, &after)?;
    let again = run(&after)?;
    if Structure::of(&after).is_none() || again.to_string() != after.to_string() {
        return Err(failure("a second run changes it", "", &after, &again));
    }
    let loops = |function: &Function| Loops::new(function, &Cfg::new(function)).ids().len();
    if !is_reducible(&after) || (is_reducible(&before) && loops(&after) != loops(&before)) {
        return Err(fail("other loops", "", &after));
    }

    let mut marked = before.clone();
    let pipeline = Pipeline::parse("structurize<markers>").expect("it is built in");
    let outcome = pipeline.run(&mut marked, &mut Context::new(None, &Options::default()));
    outcome.map_err(|cause| fail("error", &cause.to_string(), &marked))?;
    check_same(&before, &marked)?;
    spirv::validate(&marked).map_err(|cause| fail("invalid SPIR-V", &format!("{cause:#}"), &marked))?;

    let input = match Structure::of(&before) {
        Some(_) => "structured",
        None if is_reducible(&before) => "reducible",
        None => "irreducible",
    };
    Ok([input.into()].into_iter().collect())
}

fn is_reducible(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    cfg.reverse_post_order().iter().all(|&from| {
        function.successors(from).iter().all(|&to| cfg.position(to) > cfg.position(from) || cfg.dominates(to, from))
    })
}
