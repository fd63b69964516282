//! Runs a transform of one's own on each stage of a loop, and keeps it where it is cheaper.

mod common;

use vplan::{Plan, Stage, cost};
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Op};
use vplan_vectorize::{FunctionLoops, Options};

/// `x * 3` becomes `x + x + x`.
fn add_instead_of_multiplying(plan: &mut Plan) {
    for id in plan.recipes_in(None) {
        if let Some((Op::Binary(BinaryOp::Mul), _, &[value, factor])) = plan[id].as_op()
            && plan.constant_bits(factor) == Some(3)
        {
            let (product, mut builder) = (plan[id].results()[0], plan.at(plan.after(id)));
            let twice = builder.op(BinaryOp::Add, &[value, value]);
            let thrice = builder.op(BinaryOp::Add, &[twice, value]);
            plan.replace_uses(product, thrice);
            plan.remove(id);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (function, target) = (common::triple(), Target::named("x86-64")?);
    let loops = FunctionLoops::new(&function);
    let mut plans = loops.analyze(loops.ids()[0], &target, &Options::default()).map_err(|why| format!("{why:?}"))?;
    let chosen = plans.candidates().iter().find(|candidate| candidate.is_chosen).ok_or("nothing is chosen")?.clone();

    let round = |plan: &Plan| Stage::of(plan).map(|stage| cost::of_stage(plan, stage, &target).round);
    let mut stages = plans.stages(&chosen);
    for stage in &mut stages {
        let mut changed = stage.duplicate();
        add_instead_of_multiplying(&mut changed);
        println!("{}: {:?} for a round, and then {:?}", stage.name, round(stage), round(&changed));
        if round(&changed) <= round(stage) {
            *stage = changed;
        }
    }

    let chain = plans.join(&chosen, &stages)?;
    assert!(chain.plan().to_string().matches(" add ").count() > plans.template().to_string().matches(" add ").count());
    drop(plans);
    let vectorized = loops.lower(&[chain], &target)?;
    println!("{vectorized}");
    common::check(&vectorized, 77)
}

#[test]
fn it_runs() {
    main().unwrap();
}
