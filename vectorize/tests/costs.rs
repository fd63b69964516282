//! What an embedder learns of a stage's cost.

#[path = "../examples/common/mod.rs"]
mod common;

use vplan::Stage;
use vplan::cost::{self, Breakdown, Limit};
use vplan_ir::target::{Cycles, Target, Unit};
use vplan_vectorize::{Context, FunctionLoops, Options, Pipeline};

fn explaining() -> Options {
    let mut options = Options::default();
    options.explain_costs = true;
    options
}

#[test]
fn the_parts_of_every_stage_add_up_to_its_cost() {
    let function = common::triple();
    let loops = FunctionLoops::new(&function);
    for name in Target::NAMES {
        let target = Target::named(name).unwrap();
        let plans = loops.analyze(loops.ids()[0], &target, &explaining()).unwrap();
        for candidate in plans.candidates().iter().skip(1).step_by(7) {
            assert_eq!(candidate.stages.len(), 1 + candidate.epilogue_vfs.len());
            for (plan, listing) in plans.stages(candidate).iter().zip(&candidate.stages) {
                let stage = Stage::of(plan).unwrap();
                let Breakdown { cost, round, .. } = Breakdown::new(plan, stage, &target);
                let extras: Cycles = round.extras.iter().map(|&(_, time)| time).sum();
                assert_eq!(cost, cost::of_stage(plan, stage, &target));
                assert_eq!(cost, listing.cost);
                assert_eq!(round.bounds[0].1 + extras, cost.round_at_random, "{listing}");
            }
        }
    }
}

#[test]
fn a_unit_is_as_busy_as_its_recipes_keep_it() {
    let function = common::triple();
    let target = Target::named("x86-64-v3").unwrap();
    let loops = FunctionLoops::new(&function);
    let plans = loops.analyze(loops.ids()[0], &target, &Options::default()).unwrap();
    let plan = &plans.stages(plans.candidates().iter().find(|it| it.is_chosen).unwrap())[0];
    let stage = Stage::of(plan).unwrap();
    let breakdown = Breakdown::new(plan, stage, &target);
    let costs = stage.body(plan).into_iter().map(|id| breakdown.recipe(id).unwrap());
    let storing: Cycles = costs.map(|cost| cost.price.busy(Unit::Store)).sum();
    assert!(breakdown.round.bounds.contains(&(Limit::Unit(Unit::Store), storing)), "{breakdown:?}");
}

#[test]
fn only_who_asks_gets_names_and_listings_and_the_code_is_the_same() {
    let target = Target::named("x86-64-v3").unwrap();
    let run = |options: &Options| {
        let mut function = common::triple();
        function.set_value_name(function.arguments()[0], "samples");
        let mut outcome = Pipeline::default().run(&mut function, &mut Context::new(Some(&target), options)).unwrap();
        common::check(&function, 29).unwrap();
        (function.to_string(), outcome.remarks.remove(0).decision.unwrap().main_loop)
    };
    let (plain_code, unasked) = run(&Options::default());
    let (code, listing) = run(&explaining());
    assert_eq!(code, plain_code);
    assert_eq!(unasked, None);
    assert!(listing.unwrap().to_string().contains("vector-pointer %samples"));
}
