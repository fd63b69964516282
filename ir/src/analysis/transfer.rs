//! How each operation turns the bounds of its operands into those of its result.

use super::Bounds;
use crate::{BinaryOp, CastOp, Flags, Intrinsic, Op, low_bits, sign_extend};

impl Bounds {
    /// The bounds of the `bits`-bit result of `op` on integer operands.
    pub fn of_op(op: Op, flags: Flags, bits: u32, operands: &[Self]) -> Self {
        match (op, operands) {
            (Op::Binary(op), &[left, right]) => binary(op, flags, left, right),
            (Op::Cast(CastOp::ZExt), &[value]) => value.resized(bits, false),
            (Op::Cast(CastOp::SExt | CastOp::Trunc), &[value]) => value.resized(bits, true),
            (Op::Select, &[_, if_true, if_false]) => if_true.union(if_false),
            (Op::ICmp(predicate), &[left, right]) if left.always(predicate, right) => Self::exactly(1, 1),
            (Op::ICmp(predicate), &[left, right]) if left.always(predicate.inverse(), right) => Self::exactly(1, 0),
            (Op::Intrinsic(intrinsic), _) => of_intrinsic(intrinsic, bits, operands),
            // A frozen poison can be anything, whatever is known about the operand.
            _ => Self::full(bits),
        }
    }

    /// The bounds after a truncation, or an extension of this signedness.
    pub fn resized(self, bits: u32, signed: bool) -> Self {
        if bits == self.bits() {
            return self;
        }
        let (zeros, ones) = self.known_bits();
        let (low, high) = self.range(signed);
        let resized = Self::wrapping(bits, low, high).intersect(Self::from_known_bits(bits, zeros, ones));
        let (low, high) = self.range(!signed);
        if bits < self.bits() { resized.intersect(Self::wrapping(bits, low, high)) } else { resized }
    }
}

type Range = (i128, i128);

/// The range of an operation that is monotonic in each operand; `None` if it passes what `i128` holds.
fn corners(left: Range, right: Range, op: impl Fn(i128, i128) -> Option<i128>) -> Option<Range> {
    let corners = [op(left.0, right.0)?, op(left.0, right.1)?, op(left.1, right.0)?, op(left.1, right.1)?];
    Some((corners.into_iter().min()?, corners.into_iter().max()?))
}

fn binary(op: BinaryOp, flags: Flags, left: Bounds, right: Bounds) -> Bounds {
    let bits = left.bits();
    let full = Bounds::full(left.bits());
    let (left_zeros, left_ones) = left.known_bits();
    let (right_zeros, right_ones) = right.known_bits();
    let exact = |range: Option<Range>| range.map_or(full, |(low, high)| Bounds::wrapping(bits, low, high));
    let low_zeros = |count: u32| Bounds::from_known_bits(bits, low_bits(count), 0);
    // Larger amounts give poison.
    let amounts = (right.range(false).0.min(bits as i128 - 1), right.range(false).1.min(bits as i128 - 1));
    let arithmetic = |right: &dyn Fn(bool) -> Range, op: fn(i128, i128) -> Option<i128>| {
        let view = |signed: bool, no_wrap: Flags| match corners(left.range(signed), right(signed), op) {
            Some((low, high)) if flags.contains(no_wrap) => Bounds::clamped(bits, signed, low, high),
            range => exact(range),
        };
        view(false, Flags::NUW).intersect(view(true, Flags::NSW))
    };
    let of_right = |signed: bool| right.range(signed);
    let shared_zeros = low_zeros(left.trailing_zeros().min(right.trailing_zeros()));
    let shifted = |shift: &dyn Fn(u64, u32) -> u64, fill: &dyn Fn(u32) -> u64| match amounts {
        (low, high) if low == high => Bounds::from_known_bits(
            bits,
            shift(left_zeros, low as u32) | fill(low as u32),
            shift(left_ones, low as u32),
        ),
        _ => full,
    };
    match op {
        BinaryOp::Add => arithmetic(&of_right, i128::checked_add).intersect(shared_zeros),
        BinaryOp::Sub => arithmetic(&of_right, i128::checked_sub).intersect(shared_zeros),
        BinaryOp::Mul => arithmetic(&of_right, i128::checked_mul)
            .intersect(low_zeros(left.trailing_zeros() + right.trailing_zeros())),
        BinaryOp::Shl => arithmetic(&|_| (1 << amounts.0, 1 << amounts.1), i128::checked_mul)
            .intersect(low_zeros(left.trailing_zeros() + amounts.0 as u32))
            .intersect(shifted(&|word, by| word << by, &low_bits)),
        BinaryOp::LShr => exact(corners(left.range(false), amounts, |value, by| Some(value >> by)))
            .intersect(shifted(&|word, by| word >> by, &|by| !low_bits(bits - by))),
        BinaryOp::AShr => exact(corners(left.range(true), amounts, |value, by| Some(value >> by)))
            .intersect(shifted(&|word, by| (sign_extend(word, bits) >> by) as u64, &|_| 0)),
        BinaryOp::And => Bounds::from_known_bits(bits, left_zeros | right_zeros, left_ones & right_ones)
            .intersect(exact(Some((0, left.range(false).1.min(right.range(false).1))))),
        BinaryOp::Or => Bounds::from_known_bits(bits, left_zeros & right_zeros, left_ones | right_ones),
        BinaryOp::Xor => {
            let zeros = (left_zeros & right_zeros) | (left_ones & right_ones);
            Bounds::from_known_bits(bits, zeros, (left_zeros & right_ones) | (left_ones & right_zeros))
        }
        BinaryOp::UDiv => exact(corners(left.range(false), right.range(false), |value, by| Some(value / by.max(1)))),
        BinaryOp::URem => exact(Some((0, left.range(false).1.min((right.range(false).1 - 1).max(0))))),
        BinaryOp::SDiv if right.range(true).0 > 0 => {
            exact(corners(left.range(true), right.range(true), i128::checked_div))
        }
        BinaryOp::SDiv => exact(Some((-magnitude(left), magnitude(left)))),
        BinaryOp::SRem => {
            let most = (magnitude(right) - 1).max(0);
            exact(Some((left.range(true).0.clamp(-most, 0), left.range(true).1.clamp(0, most))))
        }
        _ => full,
    }
}

fn magnitude(value: Bounds) -> i128 {
    value.range(true).0.abs().max(value.range(true).1.abs())
}

fn of_intrinsic(intrinsic: Intrinsic, bits: u32, operands: &[Bounds]) -> Bounds {
    let saturating = |signed: bool, op: fn(i128, i128) -> i128| {
        let range = corners(operands[0].range(signed), operands[1].range(signed), |left, right| Some(op(left, right)));
        range.map_or(Bounds::full(bits), |(low, high)| Bounds::clamped(bits, signed, low, high))
    };
    match intrinsic {
        Intrinsic::SMin => saturating(true, i128::min),
        Intrinsic::SMax => saturating(true, i128::max),
        Intrinsic::UMin => saturating(false, i128::min),
        Intrinsic::UMax => saturating(false, i128::max),
        Intrinsic::SAddSat => saturating(true, |left, right| left + right),
        Intrinsic::UAddSat => saturating(false, |left, right| left + right),
        Intrinsic::SSubSat => saturating(true, |left, right| left - right),
        Intrinsic::USubSat => saturating(false, |left, right| left - right),
        Intrinsic::Abs => Bounds::wrapping(bits, 0, magnitude(operands[0])),
        Intrinsic::CtPop | Intrinsic::Ctlz | Intrinsic::Cttz => Bounds::wrapping(bits, 0, bits.into()),
        Intrinsic::SCmp | Intrinsic::UCmp => Bounds::wrapping(bits, -1, 1),
        _ => Bounds::full(bits),
    }
}
