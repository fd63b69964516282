//! The plan's own operations, most of which work across lanes.

use vplan_ir::interpret::{Lane, Trap, evaluate, round_length};
use vplan_ir::{Access, Flags, GroupSum, ReduceOp, Scalar, low_bits, sign_extend};
use vplan_recipes::{BitOrder, Opcode, ValueId};

use super::{Cause, Machine};

impl Machine<'_> {
    /// One lane of the result.
    pub(super) fn instruction(
        &self,
        opcode: Opcode,
        flags: Flags,
        operands: &[ValueId],
        result: ValueId,
        lane: usize,
    ) -> Result<Lane, Cause> {
        let first = operands[0];
        let last = operands[operands.len() - 1];
        let all = &self.lanes[first];
        let ty = self.plan.element(result);
        let reduced = |op: ReduceOp| combine(op, flags, ty, all[0], all[1..].iter().copied());
        let before = || if lane == 0 { all[0] } else { self.lanes.get(result).and_then(|lanes| lanes[lane - 1]) };
        Ok(match opcode {
            Opcode::Not => self.get(first, lane).map(|bit| bit ^ 1),
            Opcode::LogicalAnd => {
                self.get(first, lane).and_then(|bit| if bit == 0 { Some(0) } else { self.get(last, lane) })
            }
            Opcode::ActiveLaneMask(_) => self.is_before(first, lane, last),
            Opcode::TakeLanes => self.get(first, 0).zip(self.get(last, 0)).map(|(index, end)| {
                let length = round_length(end.saturating_sub(index), self.lane_count(result) as u64);
                ((lane as u64) < length).into()
            }),
            Opcode::Length => Some(self.leading_lanes(Some(first), all.len())? as u64),
            Opcode::Splice if lane > 0 => self.get(last, lane - 1),
            Opcode::Splice | Opcode::ExtractLast => all[all.len() - 1],
            Opcode::ExtractLastActive if self.lanes[last].contains(&None) => None,
            Opcode::ExtractLastActive => {
                self.get(first, self.lanes[last].iter().rposition(|&bit| bit == Some(1)).ok_or(Cause::NoActiveLane)?)
            }
            Opcode::ExtractLane => self.get(last, 0).and_then(|lane| *all.get(usize::try_from(lane).ok()?)?),
            Opcode::FirstLane | Opcode::LastLane | Opcode::CountLanes if all.contains(&None) => None,
            Opcode::FirstLane => Some(all.iter().position(|&bit| bit == Some(1)).unwrap_or(all.len()) as u64),
            Opcode::LastLane => Some(all.iter().rposition(|&bit| bit == Some(1)).map_or(u64::MAX, |lane| lane as u64)),
            Opcode::CountLanes => all.iter().copied().sum(),
            Opcode::Lanes => self.get(operands[lane], 0),
            // Lanes are filled in order, so the one before is there.
            Opcode::Scan(op) => combine(op, flags, ty, before(), [self.get(last, lane)].into_iter())?,
            Opcode::Fill => {
                self.get(last, lane).and_then(|bit| if bit == 1 { self.get(operands[1], lane) } else { before() })
            }
            Opcode::Lookup(table) => {
                let Some(index) = self.get(first, lane).filter(|&index| index < table.entries.into()) else {
                    return Ok(None);
                };
                let mut access = Access::aligned(1);
                access.is_speculative = table.is_speculative;
                let start = self.get(last, 0).ok_or(Trap::PoisonAddress)?;
                self.memory.load_as(start.wrapping_add(index * ty.bytes()), ty, &access)?
            }
            Opcode::PackBits => all.iter().zip(0..).map(|(bit, place)| Some((*bit)? << place)).sum(),
            Opcode::UnpackBits { order, .. } => {
                let vf = self.lane_count(result) / operands.len();
                let place = if order == BitOrder::HighestFirst { (lane % vf) ^ 7 } else { lane % vf };
                self.get(operands[lane / vf], 0).map(|word| word >> place & 1)
            }
            Opcode::AnyLane => reduced(ReduceOp::Or)?,
            Opcode::AllLanes => reduced(ReduceOp::And)?,
            Opcode::ReductionResult(op) => reduced(op)?,
            Opcode::GroupSum(sum) => {
                let members = lane * sum.group() as usize..(lane + 1) * sum.group() as usize;
                let terms = members.map(|member| term(sum, self.get(first, member)?, self.get(last, member)?));
                let fits = |total: &i64| sum != GroupSum::DotBytePairs || (-0x8000..0x8000).contains(total);
                terms.sum::<Option<i64>>().filter(fits).map(|total| total as u64 & low_bits(ty.bits()))
            }
            _ => return Err(Trap::Unsupported.into()),
        })
    }

    /// How many of `lanes` are on, in a mask that must have those first.
    pub(super) fn leading_lanes(&self, mask: Option<ValueId>, lanes: usize) -> Result<usize, Cause> {
        let on: Vec<bool> = (0..lanes).map(|lane| self.is_on(mask, lane)).collect::<Result<_, Trap>>()?;
        let length = on.iter().take_while(|&&is_on| is_on).count();
        if on[length..].contains(&true) { Err(Cause::GapInMask) } else { Ok(length) }
    }

    /// Whether `index + lane` is before `end`, with no wrapping.
    pub(super) fn is_before(&self, index: ValueId, lane: usize, end: ValueId) -> Lane {
        Some((u128::from(self.get(index, 0)?) + (lane as u128) < self.get(end, 0)?.into()).into())
    }
}

/// Combines `start` with `lanes`, in order. Integer flags would speak of partial results, which nothing fixes.
pub(super) fn combine(
    op: ReduceOp,
    flags: Flags,
    ty: Scalar,
    start: Lane,
    mut lanes: impl Iterator<Item = Lane>,
) -> Result<Lane, Cause> {
    Ok(lanes.try_fold(start, |total, lane| evaluate(op.op(), flags & Flags::FAST, ty, ty, &[total, lane]))?)
}

fn term(sum: GroupSum, left: u64, right: u64) -> Option<i64> {
    let signed = |bits: u64| sign_extend(bits, sum.operand_bits().into());
    match sum {
        GroupSum::AbsDiffBytes => Some((left as i64 - right as i64).abs()),
        GroupSum::DotWords | GroupSum::DotSignedBytes => Some(signed(left) * signed(right)),
        GroupSum::DotUnsignedBytes => Some(left as i64 * right as i64),
        GroupSum::DotMixedBytes | GroupSum::DotBytePairs => Some(left as i64 * signed(right)),
        _ => None,
    }
}
