//! Takes several steps of a recurrence at once with the target's dot products, if its terms are narrow.
//!
//! ```text
//! h = 31 * h + byte    =>    %pairs: <16 i16> = group-sum dot-byte-pairs %bytes, <31 1 31 1 ...>
//!                            %fours: <8 i32> = group-sum dot-words %pairs, <961 1 961 1 ...>
//!                            h = 31^4 * h + four
//! ```

use itertools::Itertools;
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{BinaryOp, Flags, GroupSum, Op, Scalar, sign_extend};
use vplan_recipes::{Opcode, ValueId, ValueType, Width};

use super::{Form, System};
use crate::Plan;
use crate::ranges::Ranges;

/// The ways to weigh a group, best first. Each instruction takes the sums of the one before.
const CASCADES: &[&[GroupSum]] = &[
    &[GroupSum::DotMixedBytes],
    &[GroupSum::DotUnsignedBytes],
    &[GroupSum::DotSignedBytes],
    &[GroupSum::DotBytePairs, GroupSum::DotWords],
    &[GroupSum::DotWords],
];

/// One dot product of varying lanes with constant weights.
struct Dot {
    sum: GroupSum,
    /// They repeat across the vector.
    weights: Vec<i64>,
    /// The operand that takes the varying lanes.
    side: usize,
}

/// The least and the greatest number in a lane.
type Limits = [i64; 2];

fn limits(bits: u8, signed: bool) -> Limits {
    if signed { [-1 << (bits - 1), (1 << (bits - 1)) - 1] } else { [0, (1 << bits) - 1] }
}

fn covers([least, most]: Limits, numbers: &[i64]) -> bool {
    numbers.iter().all(|number| (least..=most).contains(number))
}

impl Dot {
    /// One that is exact for lanes within `lanes`.
    fn exact(sum: GroupSum, weights: Vec<i64>, lanes: Limits) -> Option<Self> {
        let takes = sum.signed_operands()?.map(|signed| limits(sum.operand_bits(), signed));
        let side = (0..2).find(|&side| covers(takes[side], &lanes) && covers(takes[1 - side], &weights))?;
        let is_exact = weights.chunks(sum.group() as usize).all(|group| {
            let end = |end: usize| group.iter().map(|&weight| weight * lanes[end ^ usize::from(weight < 0)]).sum();
            covers(limits(sum.result_bits(), true), &[end(0), end(1)])
        });
        is_exact.then_some(Self { sum, weights, side })
    }

    /// The products that give each lane of a group its weight. With two, the second takes what the first's lanes have in
    /// common: 31^3, 31^2, 31, 1 fit no bytes, but 31, 1, 31, 1 do, and leave 31^2, 1.
    fn cascade(sums: &[GroupSum], mut weights: Vec<i64>, lanes: Limits) -> Option<Vec<Self>> {
        let (first, second) = match *sums {
            [only] => return Some(vec![Self::exact(only, weights, lanes)?]),
            [first, second] => (first, second),
            _ => unreachable!("a cascade has one product or two"),
        };
        let mut common: Vec<i64> = Vec::new();
        for group in weights.chunks_mut(first.group() as usize) {
            let last = group[group.len() - 1];
            let factor = if group.iter().all(|weight| weight.checked_rem(last) == Some(0)) { last } else { 1 };
            group.iter_mut().for_each(|weight| *weight /= factor);
            common.push(factor);
        }
        Some(vec![Self::exact(first, weights, lanes)?, Self::exact(second, common, limits(first.result_bits(), true))?])
    }
}

/// A term as a constant times a value. The term 0 has no value.
fn scaled(plan: &Plan, term: ValueId) -> (u64, Option<ValueId>) {
    let constant = |value: ValueId| plan.constant_bits(value);
    let inner = match plan.op_of(term) {
        Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) => {
            constant(right).map(|factor| (factor, left)).or(constant(left).map(|factor| (factor, right)))
        }
        Some((Op::Binary(BinaryOp::Sub), _, &[zero, value])) if constant(zero) == Some(0) => Some((u64::MAX, value)),
        _ if constant(term) == Some(0) => return (0, None),
        _ => None,
    };
    inner.map_or((1, Some(term)), |(factor, value)| (factor, Some(value)))
}

impl System<'_> {
    /// What a group of iterations adds to each part of the state, and the size of a group. `powers` are those of the
    /// matrix. It must be constant, and all terms must be multiples of one narrow value.
    pub(super) fn grouped_terms(
        &self,
        plan: &mut Plan,
        terms: &[ValueId],
        powers: &[Vec<Form>],
        target: &Target,
    ) -> Option<(Vec<ValueId>, u32)> {
        let (factors, values): (Vec<u64>, Vec<_>) = terms.iter().map(|&term| scaled(plan, term)).unzip();
        let value = values.into_iter().flatten().all_equal_value().ok().filter(|&value| !plan.is_uniform(value))?;
        let mut ranges = Ranges::default();
        let source = plan.widest_source(value);
        let vf = self.stage.width.vf;
        let mut types = [(8, false), (8, true), (16, true)].into_iter();
        let (bits, signed) = types.find(|&(bits, signed)| ranges.fits(plan, value, bits.into(), signed))?;
        let weight = |power: &[Form], part: usize| {
            let mut pairs = power[part].iter().zip(&factors);
            let sum = pairs.try_fold(0u64, |sum, (&entry, &factor)| {
                Some(sum.wrapping_add(plan.constant_bits(entry)?.wrapping_mul(factor)))
            });
            Some(sign_extend(sum?, self.element.bits()))
        };
        let cascade = |sums: &&[GroupSum]| {
            let group = sums.iter().try_fold(1, |group, &sum| {
                let price = target.price(Work::GroupSum(sum), Scalar::Int(sum.operand_bits()), vf / group);
                Some(group * sum.group()).filter(|&group| group < vf && price != Price::IMPOSSIBLE)
            })?;
            if !(source <= sums[0].operand_bits().into() && self.element.bits() >= 32) {
                return None;
            }
            let dots = (0..terms.len()).map(|part| {
                let weights = powers[..group as usize].iter().rev().map(|power| weight(power, part));
                Dot::cascade(sums, weights.collect::<Option<_>>()?, limits(bits, signed))
            });
            Some((dots.collect::<Option<Vec<_>>>()?, group))
        };
        let (cascades, group) = CASCADES.iter().find_map(cascade)?;
        let mut builder = plan.before(self.id);
        let narrow = builder.resize(value, Scalar::Int(bits), false);
        // A weight of 0 keeps no poison out either.
        let narrow = self.frozen(&mut builder, narrow);
        let lanes = builder.resize(narrow, Scalar::Int(cascades[0][0].sum.operand_bits()), signed);
        let terms = cascades.iter().map(|dots| {
            let sums = dots.iter().fold(lanes, |lanes, dot| self.multiply(plan, dot, lanes));
            plan.before(self.id).resize(sums, self.element, true)
        });
        Some((terms.collect(), group))
    }

    fn multiply(&self, plan: &mut Plan, dot: &Dot, lanes: ValueId) -> ValueId {
        let element = plan.element(lanes);
        let width = plan.ty(lanes).width.expect("the terms vary");
        let weights = dot.weights.iter().cycle().take(width.lanes() as usize);
        let weights = weights.map(|&weight| plan.int(element, weight)).collect_vec();
        let weights = plan.at_end(self.stage.preheader).lanes(&weights, width);
        let mut builder = plan.before(self.id);
        let operands = if dot.side == 0 { [lanes, weights] } else { [builder.spread(weights, width), lanes] };
        let groups = Width { vf: width.vf / dot.sum.group(), ..width };
        let ty = ValueType::varying(Scalar::Int(dot.sum.result_bits()), groups);
        builder.instruction(Opcode::GroupSum(dot.sum), Flags::empty(), &operands, ty)
    }
}
