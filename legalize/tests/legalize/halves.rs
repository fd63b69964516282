use itertools::{Itertools, iproduct};
use vplan_ir::interpret::{Interpreter, Memory, lane_refines};
use vplan_ir::target::{Price, Processor, Target, Unit, Work};
use vplan_ir::{
    Access, BinaryOp, CastOp, FloatPredicate, Function, Inst, InstKind, Intrinsic, Op, ReduceOp, Scalar, Type, Value,
};
use vplan_legalize::{Contract, legalize};

use crate::support::{check, function, insts};

const HALVES: [Scalar; 2] = [Scalar::F16, Scalar::BF16];

fn llvm(cpu: &str) -> Contract {
    let triple = if matches!(cpu, "generic" | "neoverse-n2") { "aarch64-linux-gnu" } else { "x86_64-linux-gnu" };
    Contract::llvm(Processor::resolve(triple, Some(cpu), None, None))
}

fn single(op: impl Into<Op>, from: Scalar, to: Scalar, lanes: u32) -> Function {
    let op: Op = op.into();
    function(&vec![Type::vector(from, lanes); op.arity()], |ir, arguments| {
        ir.push(Inst::new(InstKind::Op(op), arguments), Type::vector(to, lanes))
    })
}

fn legalized(mut function: Function, cpu: &str) -> Function {
    legalize(&mut function, &llvm(cpu), |_| false).unwrap();
    function
}

/// The instructions other than bitcasts that take or give a vector of 16-bit floats.
fn on_halves(function: &Function) -> Vec<&InstKind> {
    let is_halves = |&value: &Value| function.ty(value).is_vector() && function.ty(value).element().is_half();
    let touches = |&(value, inst): &(Value, &Inst)| inst.operands.iter().chain([&value]).any(is_halves);
    let kinds = insts(function).filter(touches).map(|(_, inst)| &inst.kind);
    kinds.filter(|kind| !matches!(kind, InstKind::Op(Op::Cast(CastOp::Bitcast)) | InstKind::Return)).collect()
}

/// Runs the arithmetic that stands for a conversion on pairs of an operand and its result.
fn assert_converts(op: CastOp, from: Scalar, to: Scalar, pairs: &[(u64, u64)]) {
    const LANES: usize = 128;
    let code = legalized(single(op, from, to, LANES as u32), "x86-64");
    assert_eq!(on_halves(&code), [] as [&InstKind; 0]);
    let interpreter = Interpreter::new(&code);
    for chunk in pairs.chunks(LANES) {
        let operands = chunk.iter().cycle().take(LANES).map(|pair| Some(pair.0)).collect_vec();
        let results = interpreter.run(&mut Memory::default(), &operands).unwrap();
        for (&(operand, wanted), found) in chunk.iter().zip(results) {
            assert!(lane_refines(found, Some(wanted), to), "{from} {operand:#x} is {to} {found:x?}, not {wanted:#x}");
        }
    }
}

#[test]
fn every_half_is_widened_exactly() {
    for half in HALVES {
        let pairs = (0..1 << 16).map(|bits| (bits, Scalar::F32.float_bits(half.float_value(bits)))).collect_vec();
        assert_converts(CastOp::FpExt, half, Scalar::F32, &pairs);
    }
}

#[test]
fn every_tie_and_its_neighbours_are_rounded_to_nearest_even() {
    for (half, wide) in iproduct!(HALVES, [Scalar::F32, Scalar::F64]) {
        let [narrow_format, wide_format] = [half, wide].map(|float| float.float_format().unwrap());
        let infinity = narrow_format.infinity();
        let mut pairs = vec![(1, 0), (wide_format.infinity() - 1, infinity), (wide_format.infinity(), infinity)];
        let nans = [wide_format.infinity() + 1, wide_format.sign_bit() - 1];
        pairs.extend(nans.map(|nan| (nan, infinity + 1)));
        for below in 0..infinity {
            let number = half.float_value(below);
            // The greatest number has no finite one above it.
            let next = if below + 1 < infinity { below + 1 } else { below - 1 };
            let tie = wide.float_bits(number + (half.float_value(next) - number).abs() / 2.0);
            pairs.extend([(tie - 1, below), (tie, below + below % 2), (tie + 1, below + 1)]);
        }
        for (operand, result) in pairs.iter_mut().step_by(5) {
            *operand |= wide_format.sign_bit();
            *result |= narrow_format.sign_bit();
        }
        assert_converts(CastOp::FpTrunc, wide, half, &pairs);
    }
}

#[test]
fn every_operation_keeps_its_meaning_on_every_kind_of_processor() {
    let ops = (BinaryOp::ALL.iter().map(|&op| Op::from(op)))
        .chain(CastOp::ALL.iter().map(|&op| op.into()))
        .chain(Intrinsic::ALL.iter().map(|&op| op.into()))
        .chain(FloatPredicate::ALL.iter().map(|&op| op.into()))
        .chain([Op::FNeg]);
    let elements =
        [&HALVES[..], &[Scalar::BOOL, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64]].concat();
    let mut cases = iproduct!(ops, &elements, &elements)
        .filter(|(_, from, to)| from.is_half() || to.is_half())
        .map(|(op, &from, &to)| single(op, from, to, 4))
        .filter(|before| vplan_ir::verify(before).is_ok())
        .collect_vec();
    for (half, op) in iproduct!(HALVES, [ReduceOp::FAdd, ReduceOp::FMaximum]) {
        let operands = [half.into(), Type::vector(half, 8)];
        let operands = &operands[usize::from(!op.rounds())..];
        cases.push(function(operands, |ir, arguments| ir.reduce(op, Default::default(), arguments)));
    }
    assert!(cases.len() > 130, "{}", cases.len());
    for (before, cpu) in iproduct!(&cases, ["x86-64", "x86-64-v3", "znver4", "generic", "neoverse-n2"]) {
        let after = check(before, &llvm(cpu), 40).unwrap();
        let is_conversion = |kind: &&InstKind| matches!(kind, InstKind::Op(Op::Cast(_)));
        assert!(cpu == "neoverse-n2" || on_halves(&after).iter().all(is_conversion), "{cpu}\n{after}");
    }
}

#[test]
fn a_conversion_is_an_instruction_just_where_scalar_code_has_one() {
    let is_kept = |to, cpu| !on_halves(&legalized(single(CastOp::FpTrunc, Scalar::F32, to, 8), cpu)).is_empty();
    let cpus = ["x86-64", "x86-64-v3", "alderlake", "arrowlake", "znver4", "znver99", "generic", "neoverse-n2"];
    assert_eq!(cpus.map(|cpu| is_kept(Scalar::F16, cpu)), [false, true, true, true, true, false, true, true]);
    assert_eq!(cpus.map(|cpu| is_kept(Scalar::BF16, cpu)), [false, false, false, true, true, true, false, true]);
}

#[test]
fn on_aarch64_a_long_integer_is_rounded_once() {
    let after = legalized(single(CastOp::SiToFp, Scalar::I32, Scalar::BF16, 4), "neoverse-n2").to_string();
    assert!(after.contains("<4 x f64> = sitofp") && after.contains("<4 x f64> = fence"), "{after}");
}

#[test]
fn the_sign_of_what_is_loaded_is_changed_without_its_ever_being_a_float() {
    let before = function(&[Scalar::Ptr.into()], |ir, arguments| {
        let loaded = ir.push(Inst::new(InstKind::Load(Access::aligned(2)), arguments), Type::vector(Scalar::BF16, 8));
        ir.op(Op::FNeg, &[loaded])
    });
    let after = legalized(before, "x86-64-v3");
    let takes_halves = |inst: &Inst| inst.operands.iter().any(|&operand| after.ty(operand).element().is_half());
    assert!(insts(&after).all(|(_, inst)| inst.is_terminator() || !takes_halves(inst)), "{after}");
}

#[test]
fn a_price_is_that_of_the_arithmetic_that_stands_for_a_conversion() {
    for (name, half) in [("x86-64", Scalar::F16), ("x86-64", Scalar::BF16), ("x86-64-v3", Scalar::BF16)] {
        let target = Target::named(name).unwrap();
        let conversions = [
            (CastOp::FpExt, half, Scalar::F32),
            (CastOp::FpTrunc, Scalar::F32, half),
            (CastOp::FpTrunc, Scalar::F64, half),
        ];
        for (op, from, to) in conversions {
            let code = legalized(single(op, from, to, 16), name);
            // An ordering and its select are one minimum or maximum.
            let price = |(value, inst): (Value, &Inst)| match (inst.op(), code.ty(value).element()) {
                (Some(Op::FCmp(FloatPredicate::Olt | FloatPredicate::Ogt)), _) => Price::FREE,
                (Some(Op::Select), float) if float.is_float() => {
                    target.price(Work::Op(BinaryOp::FAdd.into()), float, 16)
                }
                _ => target.price_of(&code, value),
            };
            let counted = insts(&code).map(|it| price(it).busy(Unit::Issue).as_f64()).sum::<f64>();
            let priced = target.price(Work::Convert(op.into(), to), from, 16).busy(Unit::Issue).as_f64();
            assert!((priced / counted - 1.0).abs() < 0.1, "{name}: {from} to {to} is {priced}, not {counted}");
        }
    }
}
