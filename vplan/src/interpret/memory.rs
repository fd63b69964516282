//! Widened accesses. Each lane goes to its own address, and what the recipe says of the addresses is checked.

use std::sync::Arc;

use vplan_ir::interpret::{Trap, lanes_before_fault};
use vplan_recipes::{Group, Memory, Pattern, ValueId};

use super::{Cause, Machine};

impl Machine<'_> {
    /// For each lane in order, writes `stored` to the `fields` of its record, or reads `results` from them.
    pub(super) fn transfer(
        &mut self,
        fields: &[(u32, Arc<Memory>)],
        pattern: Pattern,
        address: ValueId,
        mask: Option<ValueId>,
        stored: &[ValueId],
        results: &[ValueId],
    ) -> Result<(), Cause> {
        let mut taken = 0..;
        for lane in 0..self.lane_count(address) {
            if !self.is_on(mask, lane)? {
                results.iter().for_each(|&result| self.set(result, lane, None));
                continue;
            }
            let place = match pattern {
                Pattern::Packed => taken.next().unwrap_or(lane),
                Pattern::Shared(lanes) => lane / lanes as usize,
                _ => lane,
            };
            let record = self.get(address, place).ok_or(Trap::PoisonAddress)?;
            for (position, (field, memory)) in fields.iter().enumerate() {
                let ty = memory.element;
                let align = memory.access.align;
                let address = record.wrapping_add(u64::from(*field) * ty.bytes());
                match stored.get(position) {
                    Some(&value) => self.memory.store(address, ty, align, self.get(value, lane))?,
                    None => self.set(results[position], lane, self.memory.load_as(address, ty, &memory.access)?),
                }
            }
        }
        Ok(())
    }

    pub(super) fn load_first_faulting(
        &mut self,
        memory: &Memory,
        address: ValueId,
        mask: Option<ValueId>,
        [value, read]: [ValueId; 2],
    ) -> Result<(), Cause> {
        let element = memory.element;
        self.check_pattern(Pattern::Consecutive, element.bytes(), address, mask)?;
        let wanted = self.leading_lanes(mask, self.lane_count(address))?;
        let start = if wanted == 0 { 0 } else { self.get(address, 0).ok_or(Trap::PoisonAddress)? };
        let length = lanes_before_fault(self.memory, start, element, wanted);
        self.fill(read, |_, lane| Ok(Some((lane < length).into())))?;
        self.fill(value, |this, lane| match lane < length {
            true => {
                Ok(this.memory.load(start.wrapping_add(lane as u64 * element.bytes()), element, memory.access.align)?)
            }
            false => Ok(None),
        })
    }

    pub(super) fn check_records(&self, group: &Group, address: ValueId, mask: Option<ValueId>) -> Result<(), Cause> {
        let pattern = match group {
            Group { is_scattered: true, .. } => Pattern::Scattered,
            Group { is_reverse: true, .. } => Pattern::Reverse,
            _ => Pattern::Consecutive,
        };
        self.check_pattern(pattern, u64::from(group.factor) * group.element().bytes(), address, mask)
    }

    /// Checks that each lane that is on lies the right multiple of `size` bytes after the lowest of its vector.
    pub(super) fn check_pattern(
        &self,
        pattern: Pattern,
        size: u64,
        address: ValueId,
        mask: Option<ValueId>,
    ) -> Result<(), Cause> {
        let vf = self.plan.ty(address).width.map_or(1, |width| self.lane_count(address) / width.uf as usize);
        for lane in 0..self.lane_count(address) {
            let lowest = match pattern {
                _ if !self.is_on(mask, lane)? => continue,
                Pattern::Scattered | Pattern::Shared(_) => continue,
                Pattern::Packed => 0,
                Pattern::Consecutive | Pattern::Paged => lane / vf * vf,
                Pattern::Reverse => lane / vf * vf + vf - 1,
                _ => unreachable!("{pattern:?} has no meaning here"),
            };
            let (start, own) = self.get(address, lowest).zip(self.get(address, lane)).ok_or(Trap::PoisonAddress)?;
            if own.wrapping_sub(start) != lane.abs_diff(lowest) as u64 * size {
                return Err(Cause::WrongPattern);
            }
        }
        Ok(())
    }
}
