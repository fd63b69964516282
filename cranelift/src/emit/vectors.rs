//! Operations on values of any number of lanes: register by register where Cranelift can, and otherwise lane by lane.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use itertools::Itertools;
use smallvec::smallvec;
use vplan_ir::{CastOp, GroupSum, Op, Scalar, Value, low_bits};

use super::{Emitter, Parts};
use crate::Error;
use crate::target::{has_vector_conversion, has_vector_form, takes_one_amount};

impl Emitter<'_> {
    pub(super) fn operation(&mut self, op: Op, operands: &[Value], result: Value) -> Result<Option<Parts>, Error> {
        let (last, to) = (operands[operands.len() - 1], self.ir.ty(result));
        let from = self.ir.ty(last);
        let is_conversion = matches!(op, Op::Cast(_)) || matches!(op, Op::Intrinsic(it) if it.changes_type());
        let amount = if takes_one_amount(op) && to.is_vector() { self.same_in_all_lanes(last)? } else { None };
        let mut inputs: Vec<Parts> = operands.iter().map(|&operand| self.value(operand)).try_collect()?;
        Ok(match op {
            _ if !from.is_vector() && !to.is_vector() => {
                let scalars = inputs.iter().map(|parts| parts[0]).collect_vec();
                self.on_scalars(op, from.element(), to.element(), &scalars).map(|scalar| smallvec![scalar])
            }
            Op::Cast(CastOp::Bitcast) => self.repack(&inputs[0], from, to),
            _ if is_conversion && has_vector_conversion(op, from.element(), to.element()) => {
                self.convert(op, inputs.remove(0), from, to.element())
            }
            _ if !is_conversion && has_vector_form(op, from.element()) && takes_one_amount(op) == amount.is_some() => {
                // Every mask takes the width of the last operand.
                let lane = self.type_of(inputs[inputs.len() - 1][0]).lane_type().as_int();
                for (parts, &operand) in inputs.iter_mut().zip(operands) {
                    if self.ir.ty(operand) == to.with_element(Scalar::BOOL) {
                        *parts = self.fit_mask(parts.clone(), lane, to.lanes());
                    }
                }
                let count = inputs[inputs.len() - 1].len();
                inputs.last_mut().into_iter().zip(amount).for_each(|(last, amount)| *last = smallvec![amount]);
                let register =
                    |index: usize| inputs.iter().map(|parts| parts[index.min(parts.len() - 1)]).collect_vec();
                (0..count).map(|index| self.operate(op, &register(index))).collect()
            }
            _ => {
                let lanes = (0..to.lanes()).map(|lane| {
                    let scalar = |(parts, &operand): (&Parts, &Value)| self.lane(parts, self.ir.ty(operand), lane);
                    let scalars = inputs.iter().zip(operands).map(scalar).collect_vec();
                    self.on_scalars(op, from.element(), to.element(), &scalars)
                });
                let Some(lanes) = lanes.collect::<Option<Vec<clif::Value>>>() else { return Ok(None) };
                let mut parts = self.constant(to, self.registers(result)?.0, |_| 0);
                (0..).zip(lanes).for_each(|(lane, scalar)| self.set_lane(&mut parts, to, lane, scalar));
                Some(parts)
            }
        })
    }

    /// Whether any lane of a mask is on, or all are.
    pub(super) fn test_mask(&mut self, mask: Value, wants_all: bool) -> Result<Option<Parts>, Error> {
        let (lanes, parts) = (self.ir.ty(mask).lanes(), self.value(mask)?);
        let Some(bits) = self.mask_bits(&parts, lanes) else { return Ok(None) };
        let (condition, other) = if wants_all { (IntCC::Equal, low_bits(lanes)) } else { (IntCC::NotEqual, 0) };
        let other = self.number(types::I64, other);
        Ok(Some(smallvec![self.cursor.ins().icmp(condition, bits, other)]))
    }

    /// This is the form that Cranelift selects `pmaddwd` for.
    pub(super) fn group_sum(&mut self, sum: GroupSum, operands: &[Value]) -> Result<Option<Parts>, Error> {
        let (left, right) = (self.value(operands[0])?, self.value(operands[1])?);
        let sums = left.into_iter().zip(right).map(|sides| {
            let products = [Opcode::SwidenLow, Opcode::SwidenHigh].map(|widen| {
                let factors = [sides.0, sides.1].map(|side| self.like(widen, &[side]));
                self.like(Opcode::Imul, &factors)
            });
            self.like(Opcode::IaddPairwise, &products)
        });
        Ok((sum == GroupSum::DotWords).then(|| sums.collect()))
    }
}
