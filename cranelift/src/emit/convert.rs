//! Conversions of vectors, which change how many registers they take.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use smallvec::smallvec;
use vplan_ir::{CastOp, Intrinsic, Op, Scalar, Type, low_bits};

use super::lanes::{register_of, registers_for};
use super::{Emitter, Parts, held};
use crate::target::is_regular;

/// The bytes of the even 32-bit lanes of two registers, and those of their low halves.
const EVEN_WORDS: [u8; 16] = [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27];
const LOW_HALVES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];

impl Emitter<'_> {
    /// One for which [`has_vector_conversion`](crate::target::has_vector_conversion) holds.
    pub(super) fn convert(&mut self, op: Op, parts: Parts, from: Type, to: Scalar) -> Option<Parts> {
        use CastOp::*;
        let (lane, lanes) = (held(to)?, from.lanes());
        let mut each = |parts: Parts, make: &dyn Fn(&mut Self, clif::Value) -> clif::Value| -> Parts {
            parts.into_iter().map(|part| make(self, part)).collect()
        };
        Some(match op {
            Op::Cast(Trunc) if to == Scalar::BOOL => each(parts, &|this, part| {
                let (bit, zero) = (this.with_number(Opcode::Band, part, 1), this.number(this.type_of(part), 0));
                this.cursor.ins().icmp(IntCC::NotEqual, bit, zero)
            }),
            Op::Cast(FpToSi | FpToUi) | Op::Intrinsic(_) => {
                // Unsigned results of under 32 bits are signed ones too, which are much faster.
                let is_unsigned =
                    to == Scalar::I32 && matches!(op, Op::Cast(FpToUi) | Op::Intrinsic(Intrinsic::FpToUiSat));
                let opcode = if is_unsigned { Opcode::FcvtToUintSat } else { Opcode::FcvtToSintSat };
                let words = each(parts, &|this, part| this.apply(opcode, types::I32X4, &[part]));
                self.resize_lanes(words, lane, lanes, false, false)
            }
            Op::Cast(FpExt) => {
                let halves = (0..registers_for(lane, lanes)).map(|index| {
                    let (part, start) = (parts[index / 2], index as u8 % 2 * 8);
                    let low = self.pick_bytes(
                        part,
                        part,
                        std::array::from_fn(|byte| (start + byte as u8) % 16),
                        types::F32X4,
                    );
                    self.cursor.ins().fvpromote_low(low)
                });
                halves.collect()
            }
            Op::Cast(FpTrunc) => {
                let halves = each(parts, &|this, part| this.cursor.ins().fvdemote(part));
                halves
                    .chunks(2)
                    .map(|pair| self.pick_bytes(pair[0], pair[pair.len() - 1], LOW_HALVES, types::F32X4))
                    .collect()
            }
            _ => {
                let (is_mask, signed) = (from.element() == Scalar::BOOL, matches!(op, Op::Cast(SExt | SiToFp)));
                let mut parts = self.resize_lanes(parts, lane.as_int(), lanes, signed || is_mask, is_mask);
                let is_unsigned = !signed && from.element().bits() == to.bits();
                for part in &mut parts {
                    if is_mask && !signed {
                        *part = self.with_number(Opcode::Band, *part, 1);
                    }
                    if to.is_float() {
                        *part = self.apply(
                            if is_unsigned { Opcode::FcvtFromUint } else { Opcode::FcvtFromSint },
                            register_of(lane),
                            &[*part],
                        );
                    }
                }
                parts
            }
        })
    }

    pub(super) fn fit_mask(&mut self, parts: Parts, lane: clif::Type, lanes: u32) -> Parts {
        self.resize_lanes(parts, lane, lanes, true, true)
    }

    /// Extends or truncates integer lanes, by a factor of two at a time.
    fn resize_lanes(&mut self, mut parts: Parts, to: clif::Type, lanes: u32, signed: bool, is_mask: bool) -> Parts {
        loop {
            let (bits, old) = (self.type_of(parts[0]).lane_bits(), std::mem::take(&mut parts));
            if bits == to.bits() {
                return old;
            }
            if bits < to.bits() {
                let halves = if signed {
                    [Opcode::SwidenLow, Opcode::SwidenHigh]
                } else {
                    [Opcode::UwidenLow, Opcode::UwidenHigh]
                };
                let count = (2 * bits * lanes).div_ceil(128) as usize;
                parts.extend((0..count).map(|index| self.like(halves[index % 2], &[old[index / 2]])));
                continue;
            }
            for pair in old.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]]) {
                parts.push(match bits {
                    64 => self.pick_bytes(pair[0], pair[1], EVEN_WORDS, types::I32X4),
                    _ if is_mask => self.like(Opcode::Snarrow, &pair),
                    _ => {
                        let small = pair.map(|part| self.with_number(Opcode::Band, part, low_bits(bits / 2)));
                        self.like(Opcode::Unarrow, &small)
                    }
                });
            }
        }
    }

    /// A bit for each lane of a mask, as an `i64`.
    pub(super) fn mask_bits(&mut self, parts: &Parts, lanes: u32) -> Option<clif::Value> {
        let each = self.type_of(parts[0]).lane_count();
        let mut bits = None;
        for (index, &part) in (0..).zip(parts).filter(|_| lanes <= 64) {
            let own = self.cursor.ins().vhigh_bits(types::I64, part);
            bits = Some(bits.map_or(own, |lower| {
                let own = self.with_number(Opcode::Ishl, own, (index * each).into());
                self.cursor.ins().bor(lower, own)
            }));
        }
        Some(self.with_number(Opcode::Band, bits?, low_bits(lanes)))
    }

    /// The same bits as another type, of which at least one is a vector.
    pub(super) fn repack(&mut self, parts: &Parts, from: Type, to: Type) -> Option<Parts> {
        let lane = held(to.element())?;
        Some(match (from.is_vector(), to.is_vector()) {
            _ if from == to => parts.clone(),
            (true, false) if from.element() == Scalar::BOOL && to.element().is_int() => {
                let bits = self.mask_bits(parts, from.lanes())?;
                smallvec![self.resize(bits, lane, false)]
            }
            _ if !is_regular(from.element()) || !is_regular(to.element()) => return None,
            (true, true) => parts.iter().map(|&part| self.reinterpret(part, register_of(lane))).collect(),
            (true, false) => {
                let whole = self.reinterpret(parts[0], register_of(lane));
                smallvec![self.cursor.ins().extractlane(whole, 0)]
            }
            _ => {
                let whole = self.apply(Opcode::Splat, register_of(self.type_of(parts[0])), parts);
                smallvec![self.reinterpret(whole, register_of(lane))]
            }
        })
    }
}
