//! Integer operations on words that are not poison. A result may have bits set above its width.

use super::Lane;
use crate::{BinaryOp, Flags, IntPredicate, Intrinsic, low_bits, sign_extend};

/// Wraps a result, given exactly under both readings of its operands, unless the flags forbid that.
#[inline]
pub(super) fn wrap(flags: Flags, bits: u32, unsigned: u128, signed: i128) -> Lane {
    let word = unsigned as u64 & low_bits(bits);
    let is_poison = (flags.contains(Flags::NUW) && unsigned != word.into())
        || (flags.contains(Flags::NSW) && signed != sign_extend(word, bits).into());
    (!is_poison).then_some(word)
}

/// The caller has ruled out divisions that trap.
#[inline]
pub(super) fn binary(op: BinaryOp, flags: Flags, bits: u32, a: u64, b: u64) -> Lane {
    let signed_a = sign_extend(a, bits);
    let signed_b = sign_extend(b, bits);
    let ua = u128::from(a);
    let ub = u128::from(b);
    let sa = i128::from(signed_a);
    let sb = i128::from(signed_b);
    let exact = |word: u64, lost: u64| (lost == 0 || !flags.contains(Flags::EXACT)).then_some(word);
    match op {
        BinaryOp::Add => wrap(flags, bits, ua + ub, sa + sb),
        BinaryOp::Sub => wrap(flags, bits, ua.wrapping_sub(ub), sa - sb),
        BinaryOp::Mul => wrap(flags, bits, ua * ub, sa * sb),
        BinaryOp::UDiv => exact(a / b, a % b),
        BinaryOp::SDiv => exact((signed_a / signed_b) as u64, (signed_a % signed_b) as u64),
        BinaryOp::URem => Some(a % b),
        BinaryOp::SRem => Some((signed_a % signed_b) as u64),
        BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr if b >= bits.into() => None,
        BinaryOp::Shl => wrap(flags, bits, ua << b, sa << b),
        BinaryOp::LShr => exact(a >> b, a & low_bits(b as u32)),
        BinaryOp::AShr => exact((signed_a >> b) as u64, a & low_bits(b as u32)),
        BinaryOp::And => Some(a & b),
        BinaryOp::Or => (a & b == 0 || !flags.contains(Flags::DISJOINT)).then_some(a | b),
        BinaryOp::Xor => Some(a ^ b),
        _ => unreachable!("{op} takes floats"),
    }
}

#[inline]
pub(super) fn compare(predicate: IntPredicate, flags: Flags, bits: u32, a: u64, b: u64) -> Option<bool> {
    let signed_a = sign_extend(a, bits);
    let signed_b = sign_extend(b, bits);
    if flags.contains(Flags::SAMESIGN) && (signed_a < 0) != (signed_b < 0) {
        return None;
    }
    Some(match predicate {
        IntPredicate::Eq => a == b,
        IntPredicate::Ne => a != b,
        IntPredicate::Ult => a < b,
        IntPredicate::Ule => a <= b,
        IntPredicate::Ugt => a > b,
        IntPredicate::Uge => a >= b,
        IntPredicate::Slt => signed_a < signed_b,
        IntPredicate::Sle => signed_a <= signed_b,
        IntPredicate::Sgt => signed_a > signed_b,
        IntPredicate::Sge => signed_a >= signed_b,
    })
}

pub(super) fn intrinsic(intrinsic: Intrinsic, flags: Flags, bits: u32, [a, b, c]: [u64; 3]) -> Lane {
    let signed_a = sign_extend(a, bits);
    let signed_b = sign_extend(b, bits);
    let greatest = (low_bits(bits) >> 1) as i64;
    let saturate = |number: i64| number.clamp(!greatest, greatest) as u64;
    let joined = u128::from(a) << bits | u128::from(b);
    Some(match intrinsic {
        Intrinsic::Abs if flags.contains(Flags::NSW) && signed_a == !greatest => return None,
        Intrinsic::Abs => signed_a.unsigned_abs(),
        Intrinsic::SMin => signed_a.min(signed_b) as u64,
        Intrinsic::SMax => signed_a.max(signed_b) as u64,
        Intrinsic::UMin => a.min(b),
        Intrinsic::UMax => a.max(b),
        Intrinsic::SAddSat => saturate(signed_a.saturating_add(signed_b)),
        Intrinsic::UAddSat => a.saturating_add(b).min(low_bits(bits)),
        Intrinsic::SSubSat => saturate(signed_a.saturating_sub(signed_b)),
        Intrinsic::USubSat => a.saturating_sub(b),
        Intrinsic::FShl => (joined << (c % u64::from(bits)) >> bits) as u64,
        Intrinsic::FShr => (joined >> (c % u64::from(bits))) as u64,
        Intrinsic::CtPop => a.count_ones().into(),
        Intrinsic::Ctlz | Intrinsic::Cttz if flags.contains(Flags::ZERO_POISON) && a == 0 => return None,
        Intrinsic::Ctlz => (a.leading_zeros() - (64 - bits)).into(),
        Intrinsic::Cttz => a.trailing_zeros().min(bits).into(),
        Intrinsic::BSwap => a.swap_bytes() >> (64 - bits),
        Intrinsic::BitReverse => a.reverse_bits() >> (64 - bits),
        Intrinsic::SCmp => signed_a.cmp(&signed_b) as i64 as u64,
        Intrinsic::UCmp => a.cmp(&b) as i64 as u64,
        _ => unreachable!("{intrinsic} takes floats"),
    })
}
