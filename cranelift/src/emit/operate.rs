//! Pure operations, each as the one instruction that Cranelift has for it.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use vplan_ir::{FloatPredicate, Intrinsic, Op, Value, low_bits};

use super::Emitter;
use super::masks::is_mask;
use crate::Error;
use crate::import::operations::{DIVISIONS, SAME, SHIFTS};

/// Those that Cranelift has only for vectors.
const SATURATING: [(Opcode, Intrinsic); 4] = [
    (Opcode::SaddSat, Intrinsic::SAddSat),
    (Opcode::UaddSat, Intrinsic::UAddSat),
    (Opcode::SsubSat, Intrinsic::SSubSat),
    (Opcode::UsubSat, Intrinsic::USubSat),
];

pub(super) fn opcode_of(op: Op) -> Option<Opcode> {
    let binary = DIVISIONS.iter().chain(&SHIFTS).map(|&(opcode, op)| (opcode, Op::Binary(op)));
    let saturating = SATURATING.map(|(opcode, op)| (opcode, Op::Intrinsic(op)));
    SAME.iter().copied().chain(binary).chain(saturating).find(|&(_, same)| same == op).map(|(opcode, _)| opcode)
}

/// Cranelift's names lack the `o` of the ordered comparisons.
fn float_condition(predicate: FloatPredicate) -> Option<FloatCC> {
    match predicate {
        FloatPredicate::Une => Some(FloatCC::NotEqual),
        FloatPredicate::Ord | FloatPredicate::One => predicate.name().parse().ok(),
        _ => predicate.name().trim_start_matches('o').parse().ok(),
    }
}

impl Emitter<'_> {
    /// A register with these bits in each lane.
    pub(super) fn number(&mut self, ty: clif::Type, bits: u64) -> clif::Value {
        let bits = bits & low_bits(ty.lane_bits());
        match ty {
            types::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            _ if ty.is_vector() => self.register_constant(ty, |_| bits),
            _ => self.cursor.ins().iconst(ty, bits as i64),
        }
    }

    /// An instruction whose result has type `ty`.
    pub(super) fn apply(&mut self, opcode: Opcode, ty: clif::Type, operands: &[clif::Value]) -> clif::Value {
        let (inst, dfg) = match *operands {
            [only] => self.cursor.ins().Unary(opcode, ty, only),
            [left, right] => self.cursor.ins().Binary(opcode, ty, left, right),
            _ => self.cursor.ins().Ternary(opcode, ty, operands[0], operands[1], operands[2]),
        };
        dfg.first_result(inst)
    }

    /// One whose result has the type of its first operand.
    pub(super) fn like(&mut self, opcode: Opcode, operands: &[clif::Value]) -> clif::Value {
        self.apply(opcode, self.type_of(operands[0]), operands)
    }

    pub(super) fn with_immediate(&mut self, opcode: Opcode, left: clif::Value, bits: u64) -> clif::Value {
        let is_shift = SHIFTS.iter().any(|&(shift, _)| shift == opcode);
        let right = self.number(if is_shift { types::I32 } else { self.type_of(left) }, bits);
        self.like(opcode, &[left, right])
    }

    pub(super) fn operation(&mut self, op: Op, operands: &[Value], result: Value) -> Result<clif::Value, Error> {
        if matches!(op, Op::Cast(_)) || matches!(op, Op::Intrinsic(it) if it.changes_type()) {
            return self.convert(op, operands[0], result);
        }
        let registers = match op {
            Op::Binary(op) if op.is_shift() => vec![self.value(operands[0])?, self.amount(operands[1])?],
            _ => self.with_fitted_masks(operands)?,
        };
        self.operate(op, &registers).ok_or_else(|| self.unsupported(result))
    }

    /// The amount of a shift, which is a scalar even for a vector.
    fn amount(&mut self, amount: Value) -> Result<clif::Value, Error> {
        match self.ir.constant_bits(amount) {
            Some(bits) => Ok(self.number(types::I32, bits)),
            None => self.value(self.ir.splat_source(amount).unwrap_or(amount)),
        }
    }

    /// The registers of some operands. Every mask takes the width of the last one that is no constant mask.
    fn with_fitted_masks(&mut self, operands: &[Value]) -> Result<Vec<clif::Value>, Error> {
        let mut registers = self.values(operands)?;
        let has_own_width = |&operand: &Value| !is_mask(self.ir.ty(operand)) || self.ir.inst(operand).is_some();
        let is_vector = |&operand: &Value| self.ir.ty(operand).is_vector();
        let leader = operands.iter().rposition(|it| is_vector(it) && has_own_width(it)).unwrap_or(operands.len() - 1);
        let lane = self.type_of(registers[leader]).lane_type();
        for (register, _) in registers.iter_mut().zip(operands).filter(|&(_, &it)| is_mask(self.ir.ty(it))) {
            *register = self.fit_mask(*register, lane.as_int());
        }
        Ok(registers)
    }

    fn operate(&mut self, op: Op, operands: &[clif::Value]) -> Option<clif::Value> {
        Some(match (op, operands) {
            (Op::Freeze, &[value]) => value,
            (Op::Select, &[mask, yes, no]) if self.type_of(mask).is_vector() => {
                let mask = self.reinterpret(mask, self.type_of(yes));
                self.cursor.ins().bitselect(mask, yes, no)
            }
            (Op::Select, &[condition, yes, no]) => self.cursor.ins().select(condition, yes, no),
            (Op::ICmp(predicate), &[a, b]) => self.cursor.ins().icmp(predicate.name().parse::<IntCC>().ok()?, a, b),
            (Op::FCmp(predicate), &[a, b]) => self.cursor.ins().fcmp(float_condition(predicate)?, a, b),
            (Op::Intrinsic(Intrinsic::FShl), &[value, _, amount]) => self.cursor.ins().rotl(value, amount),
            (Op::Intrinsic(Intrinsic::FShr), &[value, _, amount]) => self.cursor.ins().rotr(value, amount),
            _ => self.like(opcode_of(op)?, operands),
        })
    }

    /// This is the form that Cranelift selects `pmaddwd` for.
    pub(super) fn dot_words(&mut self, operands: &[Value]) -> Result<clif::Value, Error> {
        let sides = [self.value(operands[0])?, self.value(operands[1])?];
        let products = [Opcode::SwidenLow, Opcode::SwidenHigh].map(|widen| {
            let factors = sides.map(|side| self.like(widen, &[side]));
            self.like(Opcode::Imul, &factors)
        });
        Ok(self.like(Opcode::IaddPairwise, &products))
    }
}
