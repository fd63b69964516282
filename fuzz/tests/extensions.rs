//! Generated loops and nests keep their results with a host's operations in them, and under any table of plan passes.

use itertools::Itertools;
use rayon::prelude::*;
use vplan::transform::{Pass, Passes};
use vplan::{Form, Plan, Stage};
use vplan_fuzz::{compare, vectorize};
use vplan_ir::interpret::evaluate;
use vplan_ir::target::{Cycles, Price, Unit};
use vplan_ir::{BinaryOp, Flags, Function, HostForm, HostOp, Inst, InstKind, Op, Scalar, ValueDef};
use vplan_testing::FunctionCase;
use vplan_testing::fuzzing::random_case;

const CASES: u64 = 600;

/// The host's twin of a total operation on integers.
fn twin(op: Op, lanes: &[u32]) -> Option<HostOp> {
    use BinaryOp::{Add, And, Mul, Sub, Xor};
    if !matches!(op, Op::Binary(Add | And | Mul | Sub | Xor)) {
        return None;
    }
    let price = Price::FREE.with(Unit::Issue, Cycles(25));
    let elements = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64];
    let forms = elements.into_iter().cartesian_product(lanes);
    let forms = forms.map(|(element, &lanes)| HostForm::new(&[element; 2], element, lanes, price));
    let meaning = move |types: &[Scalar], bits: &[u64]| {
        evaluate(op, Flags::empty(), types[0], types[0], &[Some(bits[0]), Some(bits[1])]).unwrap().unwrap()
    };
    Some(HostOp::new(&op.to_string(), forms, meaning).unwrap())
}

fn use_twins_in_plan(plan: &mut Plan, lanes: &[u32]) {
    let index = plan.definer(Stage::of(plan).unwrap().index).unwrap();
    for id in plan.recipes_in(None) {
        let operands = plan[id].operands();
        if let Some((op, ..)) = plan[id].as_op()
            && plan[index].next() != Some(plan[id].results()[0])
            && let Some(twin) = twin(op, lanes)
            && let Some(result) = plan.before(id).host_op(&twin, &operands)
        {
            plan.replace_uses(plan[id].results()[0], result);
        }
    }
}

/// Sums stay, and so do 64-bit operations, since those make counters and addresses.
fn use_twins_in_function(function: &mut Function, lanes: &[u32]) {
    for value in function.blocks().flat_map(|block| function.insts(block).to_vec()).collect_vec() {
        let (inst, ty) = (function.inst(value).unwrap().clone(), function.ty(value));
        if let Some(twin) = inst.op().filter(|&op| op != BinaryOp::Add.into()).and_then(|op| twin(op, lanes))
            && matches!(ty.element(), Scalar::I8 | Scalar::I16 | Scalar::I32)
        {
            function.redefine(value, ValueDef::Inst(Inst::new(InstKind::Host(twin), &inst.operands)), ty);
        }
    }
}

/// Tries edits by chance. The table refuses those that it does not allow.
fn edit_table(table: &mut Passes, random: &mut fastrand::Rng) {
    let rows = table.iter().cloned().collect_vec();
    for _ in 0..60 {
        let [row, place] = [(); 2].map(|()| &rows[random.usize(..rows.len())]);
        let _ =
            if random.u8(..4) == 0 { table.skip(row.name()) } else { table.insert_after(place.name(), row.clone()) };
    }
}

/// Whether the result has an operation of the host's on vectors.
fn check(index: u64) -> Result<bool, String> {
    let mut random = fastrand::Rng::with_seed(index);
    let generate = if index.is_multiple_of(8) { FunctionCase::generate_nest } else { FunctionCase::generate };
    let Ok(mut case) = generate(&random_case(2, index)) else { return Ok(false) };
    // Each list has a form that fits the narrowest registers.
    let lanes: &[u32] = random.choice([&[1, 4, 8][..], &[2, 16], &[1]]).unwrap();
    let table = &mut case.options.plan_passes;
    match random.u8(..4) {
        0 => use_twins_in_function(&mut case.declared, lanes),
        1 => edit_table(table, &mut random),
        _ => {
            let row = table.iter().nth(random.usize(..table.iter().count())).unwrap();
            let (name, form): (&str, Form) = (row.name(), row.leaves());
            table.insert_after(name, Pass::new("twins", form, move |plan, _| use_twins_in_plan(plan, lanes))).unwrap();
        }
    }
    let describe = |failure: vplan_testing::Failure| format!("case {index}: {failure}");
    let function = vectorize(&case).map_err(describe)?.function;
    compare(&case, &function).map_err(describe)?;
    let mut insts = function.blocks().flat_map(|block| function.body(block));
    Ok(insts.any(|(value, inst)| matches!(inst.kind, InstKind::Host(_)) && function.ty(value).is_vector()))
}

#[test]
fn seeded_loops_keep_their_results() {
    let outcomes: Vec<Result<bool, String>> = (0..CASES).into_par_iter().map(check).collect();
    let (widened, failures): (Vec<bool>, Vec<String>) = outcomes.into_iter().partition_result();
    let causes = failures.iter().filter_map(|failure| failure.lines().next()).join("\n");
    assert!(failures.is_empty(), "{causes}\n\n{}", failures[0]);
    let widened = widened.into_iter().filter(|&is_widened| is_widened).count() as u64;
    assert!(widened * 8 > CASES, "only {widened} cases have a host's operation on vectors");
}
