//! What each instruction does to the values and the memory of a run.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::check_alignment;
use super::program::Slot;
use super::{Lane, Memory, Trap, across, evaluate, offset_address};
use crate::{Access, CastOp, Effects, Flags, Inst, InstKind, Op, Scalar, Type, low_bits};

/// The most bytes that the allocas of one run may take, with [`ALLOCA_OVERHEAD`] for each.
const MAX_FRAME_BYTES: u64 = 1 << 24;
const ALLOCA_OVERHEAD: u64 = 16;

pub(super) struct Machine<'m> {
    pub registers: Vec<Lane>,
    pub memory: &'m mut Memory,
    pub frame_bytes: u64,
    pub vscale: u32,
    /// For each first-faulting load, by the position of its lane 0, the lanes that it read when it last ran.
    pub lanes_read: FxHashMap<usize, usize>,
}

/// Where control goes after an instruction.
pub(super) enum Flow {
    Next,
    Successor(usize),
    Return,
}

impl Machine<'_> {
    #[inline]
    pub fn execute(&mut self, inst: &Inst, result: Slot, operands: &[Slot]) -> Result<Flow, Trap> {
        let element = result.ty.element();
        match &inst.kind {
            InstKind::Op(Op::Cast(CastOp::Bitcast)) if operands[0].ty.lanes() != result.ty.lanes() => {
                let lanes = repack(self.lanes(operands[0]), operands[0].ty.element(), result.ty);
                self.registers[result.range()].copy_from_slice(&lanes);
            }
            InstKind::Op(op) => {
                let ty = operands[operands.len() - 1].ty.element();
                self.fill(result, |this, lane| {
                    let mut lanes: [Lane; 3] = [None; 3];
                    lanes.iter_mut().zip(operands).for_each(|(into, &slot)| *into = this.get(slot, lane));
                    evaluate(*op, inst.flags, ty, element, &lanes[..operands.len()])
                })?;
            }
            InstKind::Host(op) => {
                let types: SmallVec<[Scalar; 3]> = operands.iter().map(|slot| slot.ty.element()).collect();
                self.fill(result, |this, lane| {
                    let lanes: SmallVec<[Lane; 3]> = operands.iter().map(|&slot| this.get(slot, lane)).collect();
                    Ok(op.evaluate(&types, &lanes))
                })?;
            }
            InstKind::Gep(gep) => self.fill(result, |this, lane| {
                let steps = gep.steps.iter().zip(&operands[1..]);
                let steps = steps.map(|(&step, &index)| (step, this.get(index, lane), index.ty.element()));
                Ok(offset_address(this.memory, inst.flags, this.get(operands[0], lane), steps))
            })?,
            InstKind::Alloca { bytes, align } => {
                self.frame_bytes = self.frame_bytes.saturating_add(*bytes).saturating_add(ALLOCA_OVERHEAD);
                if self.frame_bytes.max(*align) > MAX_FRAME_BYTES {
                    return Err(Trap::Unsupported);
                }
                self.registers[result.lane(0)] = Some(self.memory.allocate(*bytes as usize, *align));
            }
            InstKind::SaveStack => self.registers[result.lane(0)] = Some(self.frame_bytes),
            InstKind::RestoreStack => self.frame_bytes = self.condition(operands[0])?,
            InstKind::Load(access) => self.load(result, operands[0], access)?,
            InstKind::Store(access) => self.store(operands[0], operands[1], access)?,
            InstKind::MaskedLoad(access) => self.fill(result, |this, lane| {
                match this.masked_address(operands[0], operands[1], lane, element, access)? {
                    Some(address) => this.memory.load(address, element, 1),
                    None => Ok(this.get(operands[2], lane)),
                }
            })?,
            InstKind::MaskedStore(access) => {
                let ty = operands[1].ty;
                for lane in 0..ty.lanes() as usize {
                    if let Some(address) = self.masked_address(operands[0], operands[2], lane, ty.element(), access)? {
                        self.memory.store(address, ty.element(), 1, self.get(operands[1], lane))?;
                    }
                }
            }
            InstKind::Extract => {
                let lane = self.lane_index(operands[1], operands[0]);
                self.registers[result.lane(0)] = lane.and_then(|lane| self.get(operands[0], lane));
            }
            InstKind::Insert => {
                let chosen = self.lane_index(operands[2], result);
                self.fill(result, |this, lane| {
                    Ok(chosen.and_then(|chosen| this.get(operands[usize::from(lane == chosen)], lane)))
                })?;
            }
            InstKind::Shuffle(picks) => self.fill(result, |this, lane| {
                let lanes = operands[0].ty.lanes();
                Ok(picks[lane].and_then(|pick| this.get(operands[(pick / lanes) as usize], (pick % lanes) as usize)))
            })?,
            InstKind::Reduce(op) => {
                // Integer flags would speak of partial results in an order that nothing fixes.
                let flags = inst.flags & Flags::FAST;
                let mut lanes = operands.iter().flat_map(|&slot| self.lanes(slot).iter().copied());
                let first = lanes.next().flatten();
                let total =
                    lanes.try_fold(first, |total, lane| evaluate(op.op(), flags, element, element, &[total, lane]));
                self.registers[result.lane(0)] = total?;
            }
            InstKind::GroupSum(sum) => self.fill(result, |this, lane| {
                Ok(across::group_sum(*sum, this.lanes(operands[0]), this.lanes(operands[1]), lane))
            })?,
            InstKind::Target(inst) => self.fill(result, |this, lane| {
                Ok(across::target_inst(*inst, this.lanes(operands[0]), this.lanes(operands[1]), lane))
            })?,
            InstKind::Lookup => self.fill(result, |this, lane| {
                Ok(this.get(operands[1], lane).and_then(|index| *this.lanes(operands[0]).get(index as usize)?))
            })?,
            InstKind::Fence => self.fill(result, |this, lane| Ok(this.get(operands[0], lane)))?,
            InstKind::Fill { is_total } => self.fill(result, |this, lane| {
                let seen = if *is_total { this.lanes(operands[2]) } else { &this.lanes(operands[2])[..=lane] };
                Ok(match seen.iter().rposition(|&bit| bit != Some(0)) {
                    Some(source) => seen[source].and(this.get(operands[1], source)),
                    None => this.get(operands[0], lane),
                })
            })?,
            InstKind::Scalable(op) => self.scalable(*op, result, operands)?,
            InstKind::Limited(op) => self.limited(*op, inst.flags, result, operands)?,
            InstKind::Jump => return Ok(Flow::Successor(0)),
            InstKind::Branch => return Ok(Flow::Successor(usize::from(self.condition(operands[0])? == 0))),
            InstKind::Switch => {
                let value = Some(self.condition(operands[0])?);
                let case = (1..operands.len()).find(|&case| self.get(operands[case], 0) == value);
                return Ok(Flow::Successor(case.unwrap_or(0)));
            }
            InstKind::Return => return Ok(Flow::Return),
            InstKind::Unreachable => return Err(Trap::Unreachable),
            InstKind::Opaque(opaque) if opaque.effects.contains(Effects::HINT) && !opaque.is_terminator => {}
            InstKind::Opaque(_) | InstKind::CallVariant(_) => return Err(Trap::Unsupported),
            InstKind::DeclareScopes(_) | InstKind::Merge | InstKind::Phi => {}
        }
        Ok(Flow::Next)
    }

    pub fn lanes(&self, slot: Slot) -> &[Lane] {
        &self.registers[slot.range()]
    }

    pub fn get(&self, slot: Slot, lane: usize) -> Lane {
        self.registers[slot.lane(lane)]
    }

    #[inline]
    pub fn fill(&mut self, result: Slot, compute: impl Fn(&Self, usize) -> Result<Lane, Trap>) -> Result<(), Trap> {
        for (lane, position) in result.range().enumerate() {
            self.registers[position] = compute(self, lane)?;
        }
        Ok(())
    }

    fn condition(&self, slot: Slot) -> Result<u64, Trap> {
        self.get(slot, 0).ok_or(Trap::PoisonCondition)
    }

    fn lane_index(&self, index: Slot, vector: Slot) -> Option<usize> {
        self.get(index, 0).filter(|&index| index < vector.ty.lanes().into()).map(|index| index as usize)
    }

    pub fn address(&self, slot: Slot, lane: usize, access: &Access) -> Result<u64, Trap> {
        let address = self.get(slot, lane).ok_or(Trap::PoisonAddress)?;
        check_alignment(address, access.align).map(|()| address)
    }

    /// The address of a lane that is on. The address of one that is off does not matter.
    pub fn masked_address(
        &self,
        address: Slot,
        mask: Slot,
        lane: usize,
        element: Scalar,
        access: &Access,
    ) -> Result<Option<u64>, Trap> {
        if self.get(mask, lane).ok_or(Trap::PoisonMask)? == 0 {
            return Ok(None);
        }
        if !address.ty.is_vector() && packed_bytes(mask.ty.with_element(element)).is_some() {
            return Err(Trap::Unsupported);
        }
        let earlier = match access.is_packed {
            _ if address.ty.is_vector() => 0,
            true => (0..lane).filter(|&lane| self.get(mask, lane) == Some(1)).count(),
            false => lane,
        };
        Ok(Some(self.address(address, lane, access)?.wrapping_add(earlier as u64 * element.bytes())))
    }

    fn load(&mut self, result: Slot, address: Slot, access: &Access) -> Result<(), Trap> {
        let start = self.address(address, 0, access)?;
        let element = result.ty.element();
        if access.is_speculative {
            self.memory.check_read_ahead(start, result.ty.bits().div_ceil(8).into())?;
        }
        let each = Access { align: 1, ..*access };
        let read =
            |this: &Self, ty: Scalar, lane: u64| this.memory.load_as(start.wrapping_add(lane * ty.bytes()), ty, &each);
        let Some(packed) = packed_bytes(result.ty) else {
            return self.fill(result, |this, lane| read(this, element, lane as u64));
        };
        let bytes = (0..packed.lanes()).map(|lane| read(self, Scalar::I8, lane.into()));
        let lanes = repack(&bytes.collect::<Result<Vec<Lane>, Trap>>()?, Scalar::I8, result.ty);
        self.registers[result.range()].copy_from_slice(&lanes);
        Ok(())
    }

    fn store(&mut self, address: Slot, value: Slot, access: &Access) -> Result<(), Trap> {
        let start = self.address(address, 0, access)?;
        let element = value.ty.element();
        let lanes = &self.registers[value.range()];
        let packed = packed_bytes(value.ty).map(|packed| repack(lanes, element, packed));
        let (lanes, ty) = packed.as_deref().map_or((lanes, element), |bytes| (bytes, Scalar::I8));
        (0..)
            .zip(lanes)
            .try_for_each(|(index, &lane)| self.memory.store(start.wrapping_add(index * ty.bytes()), ty, 1, lane))
    }
}

/// The bytes that a vector takes in memory, if its lanes are packed because they are not whole bytes.
fn packed_bytes(ty: Type) -> Option<Type> {
    (ty.is_vector() && !ty.element().bits().is_multiple_of(8)).then(|| Type::vector(Scalar::I8, ty.bits().div_ceil(8)))
}

/// The same bits in other lanes, with zeros after the last. A lane is poison if any of its bits is.
fn repack(lanes: &[Lane], from: Scalar, to: Type) -> Vec<Lane> {
    let old = from.bits();
    let new = to.element().bits();
    let gather = |lane: u32| {
        let start = lane * new;
        let end = (lane + 1) * new;
        let word = (start / old..end.div_ceil(old)).try_fold(0, |word, source| {
            let bits = lanes.get(source as usize).copied().unwrap_or(Some(0))?;
            let position = source * old;
            Some(word | if position < start { bits >> (start - position) } else { bits << (position - start) })
        });
        word.map(|word| word & low_bits(new))
    };
    (0..to.lanes()).map(gather).collect()
}
