//! Makes a main loop of a clone of the template, and its epilogue of a clone of that, and dumps both.

mod common;

use vplan::isomorphism::compare_plans;
use vplan::recipes::Width;
use vplan_ir::target::Target;
use vplan_vectorize::{FunctionLoops, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (function, target) = (common::triple(), Target::named("x86-64-v3")?);
    let mut options = Options::default();
    (options.force_vf, options.force_uf, options.force_epilogue_vf) = (Some(8), Some(2), Some(4));
    let loops = FunctionLoops::new(&function);
    let mut plans = loops.analyze(loops.ids()[0], &target, &options).map_err(|why| format!("{why:?}"))?;

    // A clone owes its source nothing, so each can be given a width of its own.
    let mut main = plans.template().duplicate();
    assert!(compare_plans(plans.template(), &main).is_ok());
    main.name = "main".into();
    main.try_set_width(Width { vf: 8, uf: 2 })?;
    let mut epilogue = main.duplicate();
    epilogue.name = "epilogue".into();
    epilogue.try_set_width(Width { vf: 4, uf: 1 })?;
    println!("{main}\n{epilogue}");
    let stages = [main, epilogue];

    // These lack the tuning that `plans.stages` would give them, but they run all the same.
    let candidate = plans.candidates().iter().find(|it| it.epilogue_vfs == [4]).ok_or("no such candidate")?.clone();
    let chain = plans.join(&candidate, &stages)?;
    drop(plans);
    common::check(&loops.lower(&[chain], &target)?, 16 + 3 * 4 + 3)
}

#[test]
fn it_runs() {
    main().unwrap();
}
