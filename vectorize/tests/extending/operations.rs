//! An operation that is in the host's input.

use vplan::recipes::{Opcode, Recipe, ValueType, Width};
use vplan::{Plan, Symbol};
use vplan_ir::interpret::Memory;
use vplan_ir::target::{Cycles, Price, Target, Unit};
use vplan_ir::{
    BinaryOp, Builder, Function, HostForm, HostOp, HostOpError, Inst, InstKind, ReduceOp, Scalar, Type, Value,
    ValueDef, VerifyCause,
};
use vplan_vectorize::{FunctionLoops, Options};

use crate::support::*;

/// A kernel whose host has fused its sums of products already.
fn fused(name: &str, mac: &HostOp) -> Function {
    let mut function = kernel(name);
    let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block).to_vec()).collect();
    for value in values {
        let operands_of = |value: Value, op: BinaryOp| {
            function.inst(value).filter(|inst| inst.op() == Some(op.into())).map(|it| [it.operands[0], it.operands[1]])
        };
        if let Some([product, term]) = operands_of(value, BinaryOp::Add)
            && let Some([left, right]) = operands_of(product, BinaryOp::Mul)
            && function.ty(value) == Scalar::I32.into()
        {
            let inst = Inst::new(InstKind::Host(mac.clone()), &[left, right, term]);
            function.redefine(value, ValueDef::Inst(inst), Type::from(Scalar::I32));
            function.retain_insts(function.block_of(product).unwrap(), |other| other != product);
        }
    }
    assert_same(&kernel(name), &function);
    function
}

#[test]
fn loops_nests_and_straight_line_code_widen_it() {
    for name in ["plain", "guarded", "recurrence", "cold_call", "split", "columns", "straight"] {
        let mut options = verifying();
        options.force_vf = (name == "recurrence").then_some(4);
        let (function, outcome) = vectorized(&fused(name, &cheap_mac()), &options);
        assert!(widest_host_op(&function) >= 4, "{name}:\n{function}");
        let is_scheduled = outcome.remarks.iter().flat_map(|it| &it.decision).any(|it| it.schedule.is_some());
        assert_eq!(is_scheduled, name == "columns");
    }
}

#[test]
fn its_vector_price_decides_the_width() {
    let lanes =
        |name: &str, forms: &[(u32, u64)]| widest_host_op(&vectorized(&fused(name, &mac(forms)), &verifying()).0);
    assert_eq!(lanes("plain", &[(1, 100), (4, 50), (8, 50)]), 8);
    assert_eq!(lanes("plain", &[(1, 100), (4, 50), (8, 3000)]), 4);
    for name in ["plain", "columns", "straight"] {
        assert_eq!(lanes(name, &[(1, 100), (2, 3000), (4, 3000), (8, 6000)]), 1, "{name}");
    }
}

#[test]
fn its_scalar_price_is_that_of_the_scalar_loop() {
    let target = Target::named("x86-64-v3").unwrap();
    for cycles in [4, 40] {
        let function = fused("plain", &mac(&[(1, 100 * cycles), (8, 50)]));
        let loops = FunctionLoops::new(&function);
        let plans = loops.analyze(loops.ids()[0], &target, &Options::default()).unwrap();
        let found = plans.candidates()[0].cycles_per_iteration;
        assert!((cycles as f64..cycles as f64 + 1.0).contains(&found), "{found}");
    }
}

#[test]
fn with_only_a_scalar_form_it_runs_lane_by_lane() {
    let mut options = verifying();
    options.force_vf = Some(4);
    let (function, outcome) = vectorized(&fused("plain", &mac(&[(1, 100)])), &options);
    assert!(outcome.changed);
    assert_eq!(widest_host_op(&function), 1);
}

#[test]
fn a_width_with_no_form_costs_its_pieces() {
    let target = Target::named("x86-64-v3").unwrap();
    let price = |op: &HostOp, lanes: u32| target.price_of_host_op(op, &[Scalar::I32; 3], lanes);
    let (wide, narrow) = (mac(&[(8, 700)]), mac(&[(1, 100), (8, 700)]));
    assert_eq!(price(&wide, 32), price(&wide, 8) * 4);
    assert_eq!(price(&wide, 4), price(&wide, 8));
    let moves = price(&mac(&[(1, 0), (8, 700)]), 4);
    assert_eq!(price(&narrow, 4).busy(Unit::Multiply), moves.busy(Unit::Multiply) + Cycles(400));
    // Lanes have to get into scalars and back, or the other way round.
    assert!(price(&narrow, 4).busy(Unit::Issue) > price(&narrow, 1).busy(Unit::Issue) * 4);
    assert!(price(&wide, 1).busy(Unit::Issue) > price(&wide, 8).busy(Unit::Issue));
    assert_eq!(target.price_of_host_op(&wide, &[Scalar::I8; 3], 8), Price::IMPOSSIBLE);
}

#[test]
fn the_interpreter_of_plans_knows_its_meaning() {
    let mut plan = Plan::new("squares");
    let index = plan.symbol(Symbol::First, Scalar::I64);
    let [two, minus_one] = [2, -1].map(|number| plan.int(Scalar::I32, number));
    let poison = plan.poison(Scalar::I32);
    let mut builder = plan.at_end(plan.preheader());
    let ty = ValueType::varying(Scalar::I32, Width { vf: 4, uf: 2 });
    let numbers = builder.define(ty, |result| Recipe::WidenCanonicalIv { index, result });
    let wrapped = builder.host_op(&cheap_mac(), &[minus_one, minus_one, two]).unwrap();
    let squares = builder.host_op(&cheap_mac(), &[numbers, numbers, wrapped]).unwrap();
    let spoiled = builder.host_op(&cheap_mac(), &[two, two, poison]).unwrap();
    assert_eq!(builder.host_op(&cheap_mac(), &[two, two, index]), None);
    let sum = builder.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[squares]);
    builder.push(Recipe::Leave { to: None, phis: Vec::new(), values: [wrapped, sum, spoiled][..].into() });
    plan.verify().unwrap();

    let mut interpreter = vplan::interpret::Interpreter::new(&plan);
    interpreter.set_symbol(Symbol::First, Some(10));
    let values = interpreter.run(&mut Memory::default()).unwrap().values;
    assert_eq!(values, [[Some(3)], [Some((10..18).map(|number| number * number + 3).sum())], [None]]);

    for value in [wrapped, squares] {
        let (mut wrong, ids) = (plan.duplicate(), plan.recipes_in(None));
        let position = ids.iter().position(|&id| Some(id) == plan.definer(value)).unwrap();
        let long = wrong.int(Scalar::I64, 1);
        wrong.edit(wrong.recipes_in(None)[position], |recipe| recipe.map_operands(&mut |_| long));
        assert_eq!(wrong.verify().unwrap_err().fault, vplan::Fault::Type);
    }
}

#[test]
fn the_verifier_blames_the_operand_that_no_form_takes() {
    let [int, long]: [Type; 2] = [Scalar::I32.into(), Scalar::I64.into()];
    let ints = Type::vector(Scalar::I32, 5);
    let cases: [(&[Type], Type, Option<VerifyCause>); 5] = [
        (&[ints; 3], ints, None),
        (&[int, int], int, Some(VerifyCause::OperandCount(3))),
        (&[int, long, int], int, Some(VerifyCause::OperandType(1, long))),
        (&[ints, ints, int], ints, Some(VerifyCause::OperandType(2, int))),
        (&[ints; 3], int, Some(VerifyCause::ResultType(int))),
    ];
    for (operands, result, expected) in cases {
        let mut function = Function::new("f", operands, Type::VOID);
        let (entry, arguments) = (function.add_block(), function.arguments().to_vec());
        let mut ir = Builder::new(&mut function, entry);
        ir.push(Inst::new(InstKind::Host(cheap_mac()), &arguments), result);
        ir.ret(None);
        assert_eq!(vplan_ir::verify(&function).err().map(|error| error.cause), expected);
    }
}

#[test]
fn a_wrong_description_is_refused() {
    use Scalar::{F32, F64, Int, Void};
    let form = |operands: &[Scalar], result: Scalar, lanes: u32| HostForm::new(operands, result, lanes, Price::FREE);
    for (forms, expected) in [
        (vec![], HostOpError::NoForm),
        (vec![form(&[], F32, 1)], HostOpError::Operands(0)),
        (vec![form(&[F32], F32, 1), form(&[F32, F32], F32, 1)], HostOpError::Operands(1)),
        (vec![form(&[F32], Void, 1)], HostOpError::Element(0)),
        (vec![form(&[Int(128)], F32, 1)], HostOpError::Element(0)),
        (vec![form(&[F32], F32, 0)], HostOpError::Lanes(0)),
        (vec![form(&[F32], F32, 4), form(&[F32], F32, 4)], HostOpError::Ambiguous(1)),
        (vec![form(&[F32], F32, 4), form(&[F32], F64, 8)], HostOpError::Ambiguous(1)),
    ] {
        assert_eq!(HostOp::new("f", forms, |_, _| 0).unwrap_err(), expected);
    }
}
