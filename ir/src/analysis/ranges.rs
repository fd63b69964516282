//! The known bits and ranges of a function's integers.

use rustc_hash::FxHashMap;

use super::Bounds;
use super::scev::ADDRESS_BITS;
use crate::{BinaryOp, Flags, Function, Inst, InstKind, Op, Scalar, Value, low_bits};

/// How far up its operands a value is followed.
const MAX_DEPTH: u32 = 12;
/// A phi with more inputs than this is not followed.
const MAX_PHI_INPUTS: usize = 8;

/// Works out [`Bounds`] on demand. They hold wherever the value is, so they owe nothing to branches.
#[derive(Debug)]
pub struct Ranges<'f> {
    function: &'f Function,
    known: FxHashMap<Value, Bounds>,
}

impl<'f> Ranges<'f> {
    /// Knows nothing yet.
    pub fn new(function: &'f Function) -> Self {
        Self { function, known: FxHashMap::default() }
    }

    /// The bounds of a scalar integer or pointer.
    pub fn of(&mut self, value: Value) -> Bounds {
        self.at_depth(value, 0)
    }

    fn at_depth(&mut self, value: Value, depth: u32) -> Bounds {
        let function = self.function;
        let bits = function.ty(value).element().bits().max(1);
        if let Some(constant) = function.constant_bits(value) {
            return Bounds::exactly(bits, constant);
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let mut bounds = match function.value_attrs(value).range {
            Some((low, end)) => {
                let span = end.wrapping_sub(low).wrapping_sub(1) & low_bits(bits);
                Bounds::wrapping(bits, low.into(), i128::from(low) + i128::from(span))
            }
            None if function.attrs.has_short_pointers && function.ty(value).element() == Scalar::Ptr => {
                Bounds::wrapping(bits, 0, low_bits(ADDRESS_BITS).into())
            }
            None => Bounds::full(bits),
        };
        if let Some(inst) = function.inst(value).filter(|_| depth < MAX_DEPTH) {
            // A cycle through a phi finds this entry, and so ends.
            self.known.insert(value, bounds);
            bounds = bounds.intersect(self.of_inst(value, inst, bits, depth + 1));
            self.known.insert(value, bounds);
        }
        bounds
    }

    fn of_inst(&mut self, value: Value, inst: &Inst, bits: u32, depth: u32) -> Bounds {
        let function = self.function;
        let is_integer =
            |&operand: &Value| !function.ty(operand).is_vector() && function.ty(operand).element().is_int();
        match inst.kind {
            _ if !inst.operands.iter().all(is_integer) => Bounds::full(bits),
            InstKind::Op(op) => {
                let operands: Vec<Bounds> =
                    inst.operands.iter().map(|&operand| self.at_depth(operand, depth)).collect();
                Bounds::of_op(op, inst.flags, bits, &operands)
            }
            InstKind::Phi if inst.operands.len() <= MAX_PHI_INPUTS => {
                self.of_counter(value, inst, depth).unwrap_or_else(|| {
                    let inputs = inst.operands.iter().map(|&operand| self.at_depth(operand, depth));
                    inputs.reduce(Bounds::union).unwrap_or(Bounds::full(bits))
                })
            }
            _ => Bounds::full(bits),
        }
    }

    /// A phi that only ever has something added to it moves away from its start in one direction, if it cannot wrap.
    fn of_counter(&mut self, phi: Value, inst: &Inst, depth: u32) -> Option<Bounds> {
        let &[first, second] = inst.operands.as_slice() else { return None };
        let (start, add) = [(first, second), (second, first)].into_iter().find_map(|(start, next)| {
            let add = self.function.inst(next)?;
            (add.op() == Some(Op::Binary(BinaryOp::Add)) && add.operands[0] == phi).then_some((start, add))
        })?;
        let start = self.at_depth(start, depth);
        let step = self.at_depth(add.operands[1], depth);
        let bits = start.bits();
        let mut bounds = Bounds::from_known_bits(bits, low_bits(start.trailing_zeros().min(step.trailing_zeros())), 0);
        if add.flags.contains(Flags::NUW) {
            bounds = bounds.intersect(Bounds::clamped(bits, false, start.range(false).0, i128::MAX));
        }
        if add.flags.contains(Flags::NSW) {
            let low = if step.is_non_negative() { start.range(true).0 } else { i128::MIN };
            let high = if step.range(true).1 <= 0 { start.range(true).1 } else { i128::MAX };
            bounds = bounds.intersect(Bounds::clamped(bits, true, low, high));
        }
        Some(bounds)
    }
}
