//! One lane of each operation, against Rust's own arithmetic and the edge cases of LLVM's language reference.

use itertools::iproduct;
use vplan_ir::BinaryOp::*;
use vplan_ir::interpret::{Lane, Trap, evaluate};
use vplan_ir::{CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};

const NONE: Flags = Flags::empty();

fn run(op: impl Into<Op>, flags: Flags, from: Scalar, to: Scalar, operands: &[u64]) -> Lane {
    let lanes: Vec<Lane> = operands.iter().copied().map(Some).collect();
    evaluate(op.into(), flags, from, to, &lanes).unwrap()
}

#[test]
fn every_pair_of_bytes() {
    for (a, b) in iproduct!(0..=u8::MAX, 0..=u8::MAX) {
        let (x, y, amount) = (a as i8, b as i8, u32::from(b));
        let signed = |result: Option<i8>| result.map(|result| result as u8);
        let mut table: Vec<(Op, Flags, Option<u8>)> = vec![
            (Add.into(), NONE, Some(a.wrapping_add(b))),
            (Add.into(), Flags::NUW, a.checked_add(b)),
            (Add.into(), Flags::NSW, signed(x.checked_add(y))),
            (Sub.into(), Flags::NUW, a.checked_sub(b)),
            (Sub.into(), Flags::NSW, signed(x.checked_sub(y))),
            (Mul.into(), Flags::NUW, a.checked_mul(b)),
            (Mul.into(), Flags::NSW, signed(x.checked_mul(y))),
            (Shl.into(), NONE, a.checked_shl(amount)),
            (Shl.into(), Flags::NUW, a.checked_shl(amount).filter(|shifted| shifted >> b == a)),
            (Shl.into(), Flags::NSW, signed(x.checked_shl(amount).filter(|shifted| shifted >> b == x))),
            (LShr.into(), Flags::EXACT, a.checked_shr(amount).filter(|shifted| shifted << b == a)),
            (AShr.into(), NONE, signed(x.checked_shr(amount))),
            (Or.into(), Flags::DISJOINT, (a & b == 0).then_some(a | b)),
            (Intrinsic::SAddSat.into(), NONE, Some(x.saturating_add(y) as u8)),
            (Intrinsic::SSubSat.into(), NONE, Some(x.saturating_sub(y) as u8)),
            (Intrinsic::UAddSat.into(), NONE, Some(a.saturating_add(b))),
            (Intrinsic::SCmp.into(), NONE, Some(x.cmp(&y) as u8)),
            (IntPredicate::Slt.into(), Flags::SAMESIGN, (x ^ y >= 0).then_some((x < y).into())),
        ];
        table.extend(
            x.checked_div(y).map(|quotient| (SDiv.into(), Flags::EXACT, (x % y == 0).then_some(quotient as u8))),
        );
        table.extend(x.checked_rem(y).map(|remainder| (SRem.into(), NONE, Some(remainder as u8))));
        for (op, flags, expected) in table {
            let found = run(op, flags, Scalar::I8, Scalar::I8, &[a.into(), b.into()]);
            assert_eq!(found, expected.map(u64::from), "{op}{flags} {a}, {b}");
        }
        let funnel = |op: Intrinsic| run(op, NONE, Scalar::I8, Scalar::I8, &[a.into(), a.into(), b.into()]);
        assert_eq!(funnel(Intrinsic::FShl), Some(a.rotate_left(amount).into()));
        assert_eq!(funnel(Intrinsic::FShr), Some(a.rotate_right(amount).into()));
    }
}

#[test]
fn integer_edges() {
    let (byte, wide) = (Scalar::I8, Scalar::I64);
    assert_eq!(run(Mul, Flags::NUW, wide, wide, &[u64::MAX, u64::MAX]), None);
    assert_eq!(run(Mul, Flags::NSW, wide, wide, &[u64::MAX, u64::MAX]), Some(1));
    assert_eq!(run(Intrinsic::Abs, NONE, wide, wide, &[1 << 63]), Some(1 << 63));
    assert_eq!(run(Intrinsic::Abs, Flags::NSW, wide, wide, &[1 << 63]), None);
    assert_eq!(run(Intrinsic::Ctlz, NONE, byte, byte, &[0]), Some(8));
    assert_eq!(run(Intrinsic::Cttz, Flags::ZERO_POISON, byte, byte, &[0]), None);
    assert_eq!(run(CastOp::Trunc, Flags::NUW, wide, byte, &[200]), Some(200));
    assert_eq!(run(CastOp::Trunc, Flags::NSW, wide, byte, &[200]), None);
    assert_eq!(run(CastOp::ZExt, Flags::NNEG, byte, wide, &[200]), None);
}

#[test]
fn poison_and_traps() {
    let lanes = |op: Op, operands: &[Lane]| evaluate(op, NONE, Scalar::I8, Scalar::I8, operands);
    assert_eq!(lanes(And.into(), &[None, Some(0)]), Ok(None));
    assert_eq!(lanes(Op::Select, &[Some(0), None, Some(3)]), Ok(Some(3)));
    assert_eq!(lanes(Op::Select, &[None, Some(3), Some(3)]), Ok(None));
    assert!(matches!(lanes(Op::Freeze, &[None]), Ok(Some(1..=255))));
    assert_eq!(lanes(UDiv.into(), &[None, Some(255)]), Ok(None));
    assert_eq!(lanes(UDiv.into(), &[None, Some(0)]), Err(Trap::BadDivisor));
    assert_eq!(lanes(URem.into(), &[Some(1), None]), Err(Trap::BadDivisor));
    assert_eq!(lanes(SRem.into(), &[Some(128), Some(255)]), Err(Trap::DivisionOverflow));
    assert_eq!(lanes(SDiv.into(), &[None, Some(255)]), Err(Trap::DivisionOverflow));
}

#[test]
fn float_edges() {
    let (ty, nan, infinity) = (Scalar::F32, f64::NAN, f64::INFINITY);
    let floats = |op: Op, flags: Flags, to: Scalar, numbers: &[f64]| {
        run(op, flags, ty, to, &numbers.iter().map(|&number| ty.float_bits(number)).collect::<Vec<u64>>())
    };
    let bits = |number: f64| Some(ty.float_bits(number));
    assert_eq!(floats(FMul.into(), Flags::NINF, ty, &[1e30, 1e30]), None);
    assert_eq!(floats(FSub.into(), Flags::NNAN, ty, &[infinity, infinity]), None);
    assert_eq!(floats(FloatPredicate::Une.into(), NONE, Scalar::BOOL, &[nan, nan]), Some(1));
    assert_eq!(floats(FloatPredicate::Une.into(), Flags::NNAN, Scalar::BOOL, &[nan, 1.0]), None);
    assert_eq!(floats(Intrinsic::MinNum.into(), NONE, ty, &[nan, 2.0]), bits(2.0));
    assert_eq!(floats(Intrinsic::Minimum.into(), NONE, ty, &[0.0, -0.0]), bits(-0.0));
    assert_eq!(floats(Intrinsic::RoundEven.into(), NONE, ty, &[2.5]), bits(2.0));
    // The square of 4097 is odd and needs 25 bits.
    assert_eq!(floats(Intrinsic::Fma.into(), NONE, ty, &[4097.0, 4097.0, -16785408.0]), bits(1.0));
    assert_eq!(floats(Intrinsic::FMulAdd.into(), NONE, ty, &[4097.0, 4097.0, -16785408.0]), bits(0.0));
    assert_eq!(floats(CastOp::FpToUi.into(), NONE, Scalar::I8, &[-0.9]), Some(0));
    assert_eq!(floats(CastOp::FpToSi.into(), NONE, Scalar::I8, &[128.0]), None);
    assert_eq!(floats(CastOp::FpToSi.into(), NONE, Scalar::I64, &[nan]), None);
    assert_eq!(floats(Intrinsic::FpToSiSat.into(), NONE, Scalar::I8, &[-infinity]), Some(128));
    // Rounding to `f64` first would make a tie of this.
    let above_tie = (1 << 60) + (1 << 36) + 1;
    assert_eq!(run(CastOp::UiToFp, NONE, Scalar::I64, ty, &[above_tie]), bits(((1u64 << 60) + (1 << 37)) as f64));
}

#[test]
fn identities_change_nothing() {
    for &op in ReduceOp::ALL {
        let types = if op.name().starts_with('f') { [Scalar::F32, Scalar::F64] } else { [Scalar::BOOL, Scalar::I64] };
        for ty in types {
            let samples = match ty {
                Scalar::BOOL => vec![0, 1],
                Scalar::I64 => vec![0, 5, u64::MAX, 1 << 63, u64::MAX >> 1],
                _ => [0.0, -0.0, 1.5, f64::INFINITY, f64::NEG_INFINITY].map(|number| ty.float_bits(number)).into(),
            };
            for sample in samples {
                assert_eq!(run(op.op(), NONE, ty, ty, &[op.identity(ty), sample]), Some(sample), "{op} of {ty}");
            }
        }
    }
}

#[test]
fn halves_are_encoded_as_the_standard_says() {
    let tiny = 2f64.powi(-24);
    let f16 = [(1.0, 0x3c00), (-2.5, 0xc100), (65504.0, 0x7bff), (tiny, 1), (1023.0 * tiny, 0x3ff), (-0.0, 0x8000)];
    for (number, bits) in f16.into_iter().chain([(f64::INFINITY, 0x7c00)]) {
        assert_eq!((Scalar::F16.float_bits(number), Scalar::F16.float_value(bits).to_bits()), (bits, number.to_bits()));
    }
    for (number, bits) in [(65519.9, 0x7bff), (65520.0, 0x7c00), (tiny / 2.0, 0), (tiny * 1.5, 2), (2049.0, 0x6800)] {
        assert_eq!(Scalar::F16.float_bits(number), bits, "{number}");
    }
    for bits in (0..1 << 16).filter(|bits| bits & 0x7fff <= 0x7f80) {
        let number = f64::from(f32::from_bits((bits as u32) << 16));
        assert_eq!((Scalar::BF16.float_bits(number), Scalar::BF16.float_value(bits)), (bits, number));
    }
    assert_eq!([Scalar::F16, Scalar::BF16].map(|ty| ReduceOp::FMax.identity(ty)), [0x7e00, 0x7fc0]);
}

/// Each exact result is just off a tie, and would be on it if it were rounded to a wider float first.
#[test]
fn halves_are_rounded_once() {
    let above_tie = (1.0 + 2f64.powi(-11) + 2f64.powi(-40)).to_bits();
    assert_eq!(run(CastOp::FpTrunc, NONE, Scalar::F64, Scalar::F16, &[above_tie]), Some(0x3c01));
    assert_eq!(run(CastOp::UiToFp, NONE, Scalar::I64, Scalar::BF16, &[(1 << 63) + (1 << 55) + 1]), Some(0x5f01));
    assert_eq!(run(CastOp::UiToFp, NONE, Scalar::I64, Scalar::F32, &[(1 << 63) + (1 << 39) + 1]), Some(0x5f00_0001));
    for (addend, sum) in [(1e-30, 260.0), (-1e-30, 258.0)] {
        let operands = [7.0, 37.0, addend].map(|number| Scalar::BF16.float_bits(number));
        assert_eq!(
            run(Intrinsic::Fma, NONE, Scalar::BF16, Scalar::BF16, &operands),
            Some(Scalar::BF16.float_bits(sum))
        );
    }
}
