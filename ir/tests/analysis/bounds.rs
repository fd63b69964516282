//! Bounds must contain all that the interpreter can give: exhaustively at small widths, by samples at the others.

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use vplan_ir::analysis::Bounds;
use vplan_ir::interpret::evaluate;
use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, Scalar, low_bits, sign_extend};

/// Bounds, and numbers that they were made to contain.
type Sample = (Bounds, Vec<u64>);

fn int(bits: u32) -> Scalar {
    Scalar::Int(bits as u8)
}

/// Every range, wrapping ones too, and every pattern of known bits.
fn all_samples(bits: u32) -> Vec<Sample> {
    let all = low_bits(bits);
    let ranges = iproduct!(0..=all, 0..=all).map(|(low, span)| {
        (Bounds::wrapping(bits, low.into(), (low + span).into()), (low..=low + span).map(|n| n & all).collect())
    });
    let patterns = iproduct!(0..=all, 0..=all).filter(|(zeros, ones)| zeros & ones == 0).map(|(zeros, ones)| {
        (Bounds::from_known_bits(bits, zeros, ones), (0..=all).filter(|n| n & zeros == 0 && !n & ones == 0).collect())
    });
    ranges.chain(patterns).collect()
}

/// Each operation on two integers, with each set of flags that its bounds depend on.
fn binary_ops() -> Vec<(Op, Flags)> {
    use BinaryOp::*;
    let wrapping = [Flags::NUW, Flags::NSW, Flags::NUW | Flags::NSW];
    let intrinsics = Intrinsic::ALL.iter().filter(|op| !op.takes_floats() && op.arity() == 2).map(|&op| Op::from(op));
    let arithmetic = BinaryOp::ALL.iter().filter(|op| !op.is_float()).map(|&op| op.into());
    let plain = intrinsics.chain(arithmetic).chain(IntPredicate::ALL.iter().map(|&op| op.into()));
    plain.map(|op| (op, Flags::empty())).chain(iproduct!([Add, Sub, Mul, Shl].map(Op::from), wrapping)).collect()
}

fn check_op(op: Op, flags: Flags, to: u32, operands: &[&Sample]) {
    let inputs: Vec<Bounds> = operands.iter().map(|sample| sample.0).collect();
    let (bounds, last) = (Bounds::of_op(op, flags, to, &inputs), operands[operands.len() - 1]);
    for (&first, &second) in iproduct!(&operands[0].1, &last.1) {
        let lanes = &[Some(first), Some(second)][..operands.len()];
        if let Ok(Some(result)) = evaluate(op, flags, int(last.0.bits()), int(to), lanes) {
            assert!(bounds.contains(result), "{op}{flags} of {lanes:?} in {inputs:?} is {result}, not in {bounds:?}");
        }
    }
}

fn check_one(sample: &Sample) {
    let (bounds, bits) = (sample.0, sample.0.bits());
    for &number in &sample.1 {
        assert!(bounds.contains(number), "{number} is not in {bounds:?}");
        assert!(number.trailing_zeros() >= bounds.trailing_zeros());
        assert!(!bounds.is_non_negative() || sign_extend(number, bits) >= 0);
        assert!(bounds.constant().is_none_or(|constant| constant == number));
        assert_eq!(number & low_bits(bounds.needed_bits(false)), number);
        assert_eq!(sign_extend(number, bounds.needed_bits(true)), sign_extend(number, bits));
    }
    for op in [Intrinsic::Abs, Intrinsic::CtPop, Intrinsic::Ctlz, Intrinsic::Cttz, Intrinsic::BitReverse] {
        check_op(op.into(), Flags::empty(), bits, &[sample]);
    }
    for to in [1, 2, 3, 5, 8, 32, 63, 64].into_iter().filter(|&to| to != bits) {
        let casts: &[CastOp] = if to < bits { &[CastOp::Trunc] } else { &[CastOp::ZExt, CastOp::SExt] };
        casts.iter().for_each(|&op| check_op(op.into(), Flags::empty(), to, &[sample]));
    }
}

fn check_pair(ops: &[(Op, Flags)], left: &Sample, right: &Sample) {
    let bits = left.0.bits();
    for &(op, flags) in ops {
        let to = match op {
            Op::ICmp(_) => 1,
            Op::Intrinsic(intrinsic) if intrinsic.changes_type() => 2,
            _ => bits,
        };
        check_op(op, flags, to, &[left, right]);
    }
    let (either, both) = (left.0.union(right.0), left.0.intersect(right.0));
    assert!(left.1.iter().chain(&right.1).all(|&number| either.contains(number)), "{left:?} or {right:?}");
    assert!(left.1.iter().all(|&number| both.contains(number) || !right.0.contains(number)), "{left:?} and {right:?}");
    for &predicate in IntPredicate::ALL {
        let narrowed = left.0.given(predicate, right.0);
        for (&a, &b) in iproduct!(&left.1, &right.1) {
            let holds = evaluate(predicate.into(), Flags::empty(), int(bits), Scalar::BOOL, &[Some(a), Some(b)]);
            assert!(holds == Ok(Some(0)) || narrowed.contains(a), "{a} {predicate} {b}, for {left:?} and {right:?}");
        }
    }
}

#[test]
fn all_bounds_of_up_to_three_bits_hold() {
    let ops = binary_ops();
    (1..=5).flat_map(all_samples).for_each(|sample| check_one(&sample));
    for samples in (1..=3).map(all_samples) {
        iproduct!(&samples, &samples).for_each(|(left, right)| check_pair(&ops, left, right));
    }
}

/// A few numbers near each other or near a power of two, with the tightest bounds that hold them.
fn sample(bits: u32) -> impl Strategy<Value = Sample> {
    let near_power = (0..=bits, -3..=3i64, any::<bool>()).prop_map(|(power, offset, is_negative)| {
        let number = low_bits(power).wrapping_add_signed(offset);
        if is_negative { !number } else { number }
    });
    let number = prop_oneof![3 => near_power, 1 => any::<u64>()].prop_map(move |number| number & low_bits(bits));
    prop::collection::vec(number, 1..4).prop_map(move |numbers| {
        (numbers.iter().map(|&number| Bounds::exactly(bits, number)).reduce(Bounds::union).unwrap(), numbers)
    })
}

proptest! {
    #![proptest_config(crate::seeded(6000))]

    #[test]
    fn wider_bounds_hold(
        (left, right) in prop::sample::select(vec![4, 8, 32, 63, 64]).prop_flat_map(|bits| (sample(bits), sample(bits)))
    ) {
        check_one(&left);
        check_pair(&binary_ops(), &left, &right);
    }
}

/// Bounds that say nothing would pass the tests above.
#[test]
fn bounds_are_tight_for_common_operations() {
    let (byte, number) = (Bounds::full(8).resized(32, false), |number: u64| Bounds::exactly(32, number));
    let cases = [
        (BinaryOp::Add, byte, byte),
        (BinaryOp::Sub, byte, byte),
        (BinaryOp::Mul, byte, byte),
        (BinaryOp::Shl, byte, number(4)),
        (BinaryOp::LShr, Bounds::full(32), number(28)),
        (BinaryOp::And, Bounds::full(32), number(12)),
        (BinaryOp::URem, Bounds::full(32), number(10)),
    ];
    let ranges = cases.iter().map(|&(op, a, b)| Bounds::of_op(op.into(), Flags::empty(), 32, &[a, b]).range(true));
    assert_eq!(ranges.collect_vec(), [(0, 510), (-255, 255), (0, 65025), (0, 4080), (0, 15), (0, 12), (0, 9)]);
}

#[test]
fn a_change_to_the_same_width_keeps_a_signed_range() {
    let word = Bounds::full(32).resized(64, true);
    assert_eq!(word.resized(64, false).range(true), (i32::MIN.into(), i32::MAX.into()));
}
