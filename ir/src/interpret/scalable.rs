//! The instructions for scalable vectors. Where a machine has a choice, it takes one that cuts rounds short.

use super::machine::Machine;
use super::program::Slot;
use super::{Lane, Memory, Trap, evaluate};
use crate::{Access, Flags, LimitedOp, ScalableOp, Scalar, low_bits};

/// A first-faulting load may stop for no reason. Here it does at each multiple of this.
const NEEDLESS_STOP_BYTES: u64 = 128;

/// How many of `count` iterations a round of `lanes` takes. RISC-V lets the last two share them evenly.
pub fn round_length(count: u64, lanes: u64) -> u64 {
    if (lanes + 1..2 * lanes).contains(&count) { count.div_ceil(2) } else { count.min(lanes) }
}

/// How many of `wanted` elements from `start` on a first-faulting load reads. The first is read whatever comes of it.
pub fn lanes_before_fault(memory: &Memory, start: u64, element: Scalar, wanted: usize) -> usize {
    let stops = |&lane: &usize| {
        let address = start.wrapping_add(lane as u64 * element.bytes());
        address.is_multiple_of(NEEDLESS_STOP_BYTES) || memory.load(address, element, 1).is_err()
    };
    (1..wanted).find(stops).unwrap_or(wanted)
}

impl Machine<'_> {
    pub fn scalable(&mut self, op: ScalableOp, result: Slot, operands: &[Slot]) -> Result<(), Trap> {
        let lanes = result.ty.lanes() as usize;
        match op {
            ScalableOp::FirstFaultLoad(access) => {
                let wanted = self.count_on(operands[1], lanes).ok_or(Trap::PoisonMask)? as usize;
                if self.count_on(operands[1], wanted) != Some(wanted as u64) {
                    return Err(Trap::Unsupported);
                }
                self.load_first_faulting(result, operands[0], wanted, &access)
            }
            ScalableOp::Compress => {
                let mask = self.lanes(operands[1]);
                let sources = (0..lanes).filter(|&lane| mask[lane] == Some(1) && !mask.contains(&None));
                let sources: Vec<usize> = sources.collect();
                self.fill(result, |this, lane| Ok(sources.get(lane).and_then(|&source| this.get(operands[0], source))))
            }
            _ => self.fill(result, |this, lane| Ok(this.scalable_lane(op, result, operands, lane))),
        }
    }

    fn scalable_lane(&self, op: ScalableOp, result: Slot, operands: &[Slot], lane: usize) -> Lane {
        let lanes = result.ty.lanes() as usize;
        let scalar = |index: usize| self.get(operands[index], 0);
        match op {
            ScalableOp::VScale => Some(self.vscale.into()),
            ScalableOp::Splat => scalar(0),
            ScalableOp::LaneNumbers => Some(lane as u64 & low_bits(result.ty.element().bits())),
            ScalableOp::ActiveLanes => Some(((lane as u64) < scalar(1)?.saturating_sub(scalar(0)?)).into()),
            ScalableOp::RoundLength(vf) => Some(round_length(scalar(0)?, u64::from(vf) * u64::from(self.vscale))),
            ScalableOp::Reverse => self.get(operands[0], lanes - 1 - lane),
            ScalableOp::Splice if lane == 0 => self.get(operands[0], lanes - 1),
            ScalableOp::Splice => self.get(operands[1], lane - 1),
            ScalableOp::SlideUp => match lane.checked_sub(scalar(2).filter(|&by| by < lanes as u64)? as usize) {
                Some(source) => self.get(operands[1], source),
                None => self.get(operands[0], lane),
            },
            ScalableOp::FirstOn => self.first_on(operands[0]),
            ScalableOp::CountOn => self.count_on(operands[0], operands[0].ty.lanes() as usize),
            ScalableOp::Field { factor, field } => self.get(operands[0], lane * factor as usize + field as usize),
            ScalableOp::Interleave => self.get(operands[lane % operands.len()], lane / operands.len()),
            ScalableOp::LanesRead => Some((lane < self.lanes_read[&operands[0].lane(0)]).into()),
            ScalableOp::FirstFaultLoad(_) | ScalableOp::Compress => unreachable!("{op} is done for all lanes at once"),
        }
    }

    pub fn limited(&mut self, op: LimitedOp, flags: Flags, result: Slot, operands: &[Slot]) -> Result<(), Trap> {
        let element = result.ty.element();
        let length = match op {
            LimitedOp::LengthRead => self.lanes_read[&operands[0].lane(0)],
            _ => self.length(result, operands)?,
        };
        match op {
            LimitedOp::Load(access) => self.fill(result, |this, lane| {
                let address =
                    (lane < length).then(|| this.masked_address(operands[0], operands[1], lane, element, &access));
                address.transpose()?.flatten().map_or(Ok(None), |address| this.memory.load(address, element, 1))
            }),
            LimitedOp::Store(access) => {
                let stored = operands[1].ty.element();
                for lane in 0..length {
                    if let Some(address) = self.masked_address(operands[0], operands[2], lane, stored, &access)? {
                        self.memory.store(address, stored, 1, self.get(operands[1], lane))?;
                    }
                }
                Ok(())
            }
            LimitedOp::FirstFaultLoad(access) => self.load_first_faulting(result, operands[0], length, &access),
            LimitedOp::LengthRead => self.fill(result, |_, _| Ok(Some(length as u64))),
            LimitedOp::Select => self.fill(result, |this, lane| {
                let is_on = if lane < length { this.get(operands[0], lane) } else { Some(0) };
                Ok(is_on.and_then(|is_on| this.get(operands[if is_on == 1 { 1 } else { 2 }], lane)))
            }),
            LimitedOp::Reduce(op) => self.fill(result, |this, _| {
                let mut counted = (0..length).filter(|&lane| this.get(operands[2], lane) != Some(0));
                counted.try_fold(this.get(operands[0], 0), |total, lane| {
                    let term = this.get(operands[2], lane).and(this.get(operands[1], lane));
                    evaluate(op.op(), flags & Flags::FAST, element, element, &[total, term])
                })
            }),
            LimitedOp::CountOn => self.fill(result, |this, _| Ok(this.count_on(operands[0], length))),
        }
    }

    /// The last operand. One that is poison, or more than the lanes, is undefined behaviour.
    fn length(&self, result: Slot, operands: &[Slot]) -> Result<usize, Trap> {
        let lanes = operands.iter().chain([&result]).map(|slot| u64::from(slot.ty.lanes())).max();
        let length = self.get(operands[operands.len() - 1], 0).filter(|&length| Some(length) <= lanes);
        Ok(length.ok_or(Trap::PoisonMask)? as usize)
    }

    fn first_on(&self, mask: Slot) -> Lane {
        let lanes = Some(self.lanes(mask)).filter(|lanes| !lanes.contains(&None))?;
        Some(lanes.iter().position(|&bit| bit == Some(1)).unwrap_or(lanes.len()) as u64)
    }

    fn count_on(&self, mask: Slot, length: usize) -> Lane {
        self.lanes(mask)[..length].iter().copied().sum()
    }

    fn load_first_faulting(&mut self, result: Slot, address: Slot, wanted: usize, access: &Access) -> Result<(), Trap> {
        let element = result.ty.element();
        let start = if wanted == 0 { 0 } else { self.address(address, 0, access)? };
        let read = lanes_before_fault(self.memory, start, element, wanted);
        self.lanes_read.insert(result.lane(0), read);
        self.fill(result, |this, lane| match lane < read {
            true => this.memory.load(start.wrapping_add(lane as u64 * element.bytes()), element, 1),
            false => Ok(None),
        })
    }
}
