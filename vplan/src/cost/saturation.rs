//! Clamps that the back end folds into the truncation after them.

use vplan_ir::target::Feature;
use vplan_ir::{CastOp, Intrinsic, Op, Scalar, sign_extend};
use vplan_recipes::ValueId;

use super::Pricer;

impl Pricer<'_> {
    /// Whether a minimum or a maximum is half of a clamp to the range of the type that it is then truncated to. The back end
    /// narrows with saturation, and needs neither.
    pub(super) fn is_part_of_saturation(&self, result: ValueId) -> bool {
        let plan = self.plan;
        let only_user = |value: ValueId| match plan.users(value)[..] {
            [user] => plan[user].results().first().copied(),
            _ => None,
        };
        let mut later = std::iter::successors(only_user(result), |&value| only_user(value)).take(2);
        later.any(|value| self.saturated(value).is_some_and(|halves| halves.contains(&result)))
    }

    /// The two halves of the clamp before a truncation, if the target has one instruction for all three.
    fn saturated(&self, truncated: ValueId) -> Option<[ValueId; 2]> {
        use Intrinsic::{SMax, SMin, UMin};
        let plan = self.plan;
        let (Op::Cast(CastOp::Trunc), _, &[outer]) = plan.op_of(truncated)? else { return None };
        let limit = |value: ValueId| match plan.op_of(value)? {
            (Op::Intrinsic(op), _, &[source, limit]) => {
                Some((op, source, sign_extend(plan.constant_bits(limit)?, plan.element(value).bits())))
            }
            _ => None,
        };
        let (second, inner, last) = limit(outer)?;
        let (first, _, earlier) = limit(inner)?;
        let range = match (first, second) {
            (SMax, SMin) => (earlier, last),
            (SMax, UMin) if earlier == 0 => (earlier, last),
            (SMin, SMax) => (last, earlier),
            _ => return None,
        };
        let has = |feature: Feature| self.target.has(feature);
        let is_one_step = match (plan.element(truncated), range) {
            (Scalar::I8, (0, 0xff) | (-0x80, 0x7f)) | (Scalar::I16, (-0x8000, 0x7fff)) => {
                has(Feature::Sse2) || has(Feature::Neon)
            }
            (Scalar::I16, (0, 0xffff)) => has(Feature::Avx) || has(Feature::Neon),
            _ => false,
        };
        (is_one_step && plan.element(outer).bits() <= 32).then_some([inner, outer])
    }
}
