use itertools::iproduct;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Processor;
use vplan_ir::{BinaryOp, Flags, Function, Inst, InstKind, Intrinsic, ReduceOp, Scalar, Type, low_bits, sign_extend};
use vplan_legalize::{Contract, legalize};

use crate::support::{check, function, insts};

fn wasm() -> Contract {
    Contract::llvm(Processor::resolve("wasm32-wasip1", None, None, Some("+simd128")))
}

fn run(function: &Function, arguments: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let arguments: Vec<_> = arguments.into_iter().map(Some).collect();
    Interpreter::new(function).run(&mut Memory::default(), &arguments).unwrap().into_iter().flatten().collect()
}

#[test]
fn narrow_lanes_divide_by_a_constant_as_a_product() {
    let words = [3, 7, 10, 100, 255, 257, 641, 1000, 21845, 32767, 32769, 43691, 65281, 65529, 65533];
    let bytes = (3..255_u64).filter(|byte| !byte.is_power_of_two() && !(256 - byte).is_power_of_two());
    let divisors = bytes.map(|byte| (Scalar::I8, byte)).chain(words.map(|word| (Scalar::I16, word)));
    for ((element, divisor), op) in
        iproduct!(divisors, [BinaryOp::UDiv, BinaryOp::SDiv, BinaryOp::URem, BinaryOp::SRem])
    {
        let (ty, bits) = (Type::vector(element, 64), element.bits());
        let mut divide = function(&[ty], |ir, it| {
            let divisor = ir.function.splat_bits(ty, divisor);
            ir.op(op, &[it[0], divisor])
        });
        legalize(&mut divide, &wasm(), |_| false).unwrap();
        assert!(insts(&divide).all(|(_, inst)| inst.op() != Some(op.into())), "{divide}");
        let expected = |dividend: u64| match op {
            BinaryOp::UDiv => dividend / divisor,
            BinaryOp::URem => dividend % divisor,
            BinaryOp::SDiv => (sign_extend(dividend, bits) / sign_extend(divisor, bits)) as u64 & low_bits(bits),
            _ => (sign_extend(dividend, bits) % sign_extend(divisor, bits)) as u64 & low_bits(bits),
        };
        for dividends in (0..1_u64 << bits).step_by(64).map(|first| first..first + 64) {
            assert!(run(&divide, dividends.clone()).into_iter().eq(dividends.map(expected)), "{op} by {divisor}");
        }
    }
}

#[test]
fn minima_and_maxima_call_nothing() {
    let ty = Type::vector(Scalar::F32, 4);
    for (op, flags) in iproduct!([ReduceOp::FMin, ReduceOp::FMax], [Flags::empty(), Flags::NNAN | Flags::NSZ]) {
        let lanewise = function(&[ty, ty], |ir, it| ir.op_with(op.op(), flags, it));
        let across = function(&[ty], |ir, it| ir.push(Inst::new(InstKind::Reduce(op), it), Scalar::F32));
        for before in [lanewise, across] {
            let after = check(&before, &wasm(), 300).unwrap();
            let is_left = |inst: &Inst| inst.op() == Some(op.op()) || inst.kind == InstKind::Reduce(op);
            assert!(!insts(&after).any(|(_, inst)| is_left(inst)), "{after}");
        }
    }
}

#[test]
fn a_minimum_skips_nans_and_orders_zeros_as_the_c_library_does() {
    let ty = Type::vector(Scalar::F32, 4);
    let mut least = function(&[ty, ty], |ir, it| ir.op(Intrinsic::MinNum, it));
    legalize(&mut least, &wasm(), |_| false).unwrap();
    let bits = |float: f32| u64::from(float.to_bits());
    let found = run(&least, [0.0, -0.0, f32::NAN, 2.0, -0.0, 0.0, 1.0, f32::NAN].map(bits));
    assert_eq!(found, [-0.0, -0.0, 1.0, 2.0].map(bits));
}
