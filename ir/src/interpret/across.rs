//! One lane of the result of an instruction that reads several lanes of its operands.

use super::Lane;
use crate::{GroupSum, TargetInst, low_bits, sign_extend};

pub(super) fn group_sum(sum: GroupSum, left: &[Lane], right: &[Lane], lane: usize) -> Lane {
    let group = sum.group() as usize;
    let mut members = lane * group..(lane + 1) * group;
    let total = members.try_fold(0, |total, member| Some(total + group_term(sum, left[member]?, right[member]?)))?;
    if sum == GroupSum::DotBytePairs && i16::try_from(total).is_err() {
        return None;
    }
    Some(total as u64 & low_bits(sum.result_bits().into()))
}

fn group_term(sum: GroupSum, left: u64, right: u64) -> i64 {
    let signed = |word: u64| sign_extend(word, sum.operand_bits().into());
    match sum {
        GroupSum::AbsDiffBytes => left.abs_diff(right) as i64,
        GroupSum::DotWords | GroupSum::DotSignedBytes => signed(left) * signed(right),
        GroupSum::DotUnsignedBytes => (left * right) as i64,
        GroupSum::DotMixedBytes | GroupSum::DotBytePairs => left as i64 * signed(right),
    }
}

pub(super) fn target_inst(inst: TargetInst, left: &[Lane], right: &[Lane], lane: usize) -> Lane {
    if let Some(sum) = inst.group_sum() {
        return group_sum(sum, left, right, lane);
    }
    if inst == TargetInst::Vpermd {
        return left[right[lane]? as usize % left.len()];
    }
    if matches!(inst, TargetInst::Pshufb | TargetInst::Tbl | TargetInst::Swizzle) {
        let index = right[lane]? as usize;
        let gives_zero = index >= if inst == TargetInst::Pshufb { 128 } else { 16 };
        return if gives_zero { Some(0) } else { left[lane / 16 * 16 + index % 16] };
    }
    if right.contains(&None) {
        return None;
    }
    let mut on = (0..right.len()).filter(|&place| right[place] == Some(1));
    let source = if inst == TargetInst::Vpcompress { on.nth(lane) } else { on.position(|place| place == lane) };
    source.map_or(Some(0), |source| left[source])
}
