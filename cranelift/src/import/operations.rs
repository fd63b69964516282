//! Pure operations. None of Cranelift's gives poison, so they get no flags, and the amount of a shift is masked.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstructionData, Opcode};
use vplan_ir::{
    BinaryOp, CastOp, FloatPredicate, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Value, low_bits,
};

use super::Importer;

/// The operations that both IRs have in just the same form, on scalars.
pub(crate) const SAME: &[(Opcode, Op)] = {
    use {BinaryOp as B, Intrinsic as I, Op::Binary, Op::Cast, Op::Intrinsic as Call};
    &[
        (Opcode::Iadd, Binary(B::Add)),
        (Opcode::Isub, Binary(B::Sub)),
        (Opcode::Imul, Binary(B::Mul)),
        (Opcode::Band, Binary(B::And)),
        (Opcode::Bor, Binary(B::Or)),
        (Opcode::Bxor, Binary(B::Xor)),
        (Opcode::Smin, Call(I::SMin)),
        (Opcode::Smax, Call(I::SMax)),
        (Opcode::Umin, Call(I::UMin)),
        (Opcode::Umax, Call(I::UMax)),
        (Opcode::Iabs, Call(I::Abs)),
        (Opcode::Popcnt, Call(I::CtPop)),
        (Opcode::Clz, Call(I::Ctlz)),
        (Opcode::Ctz, Call(I::Cttz)),
        (Opcode::Bswap, Call(I::BSwap)),
        (Opcode::Bitrev, Call(I::BitReverse)),
        (Opcode::Fadd, Binary(B::FAdd)),
        (Opcode::Fsub, Binary(B::FSub)),
        (Opcode::Fmul, Binary(B::FMul)),
        (Opcode::Fdiv, Binary(B::FDiv)),
        (Opcode::Fneg, Op::FNeg),
        (Opcode::Fabs, Call(I::FAbs)),
        (Opcode::Sqrt, Call(I::Sqrt)),
        (Opcode::Fma, Call(I::Fma)),
        (Opcode::Fcopysign, Call(I::CopySign)),
        (Opcode::Fmin, Call(I::Minimum)),
        (Opcode::Fmax, Call(I::Maximum)),
        (Opcode::Ceil, Call(I::Ceil)),
        (Opcode::Floor, Call(I::Floor)),
        (Opcode::Trunc, Call(I::Trunc)),
        (Opcode::Nearest, Call(I::RoundEven)),
        (Opcode::Ireduce, Cast(CastOp::Trunc)),
        (Opcode::Uextend, Cast(CastOp::ZExt)),
        (Opcode::Sextend, Cast(CastOp::SExt)),
        (Opcode::Fpromote, Cast(CastOp::FpExt)),
        (Opcode::Fdemote, Cast(CastOp::FpTrunc)),
        (Opcode::FcvtFromSint, Cast(CastOp::SiToFp)),
        (Opcode::FcvtFromUint, Cast(CastOp::UiToFp)),
        (Opcode::FcvtToSintSat, Call(I::FpToSiSat)),
        (Opcode::FcvtToUintSat, Call(I::FpToUiSat)),
    ]
};

/// The same, but Cranelift's traps where ours is undefined.
pub(crate) const DIVISIONS: [(Opcode, BinaryOp); 4] = [
    (Opcode::Udiv, BinaryOp::UDiv),
    (Opcode::Sdiv, BinaryOp::SDiv),
    (Opcode::Urem, BinaryOp::URem),
    (Opcode::Srem, BinaryOp::SRem),
];

/// The same, but Cranelift's takes its amount modulo the width, and of any type.
pub(crate) const SHIFTS: [(Opcode, BinaryOp); 3] =
    [(Opcode::Ishl, BinaryOp::Shl), (Opcode::Ushr, BinaryOp::LShr), (Opcode::Sshr, BinaryOp::AShr)];

fn lookup<T: Copy>(table: &[(Opcode, T)], opcode: Opcode) -> Option<T> {
    table.iter().find(|&&(known, _)| known == opcode).map(|&(_, op)| op)
}

/// Both name their comparisons of integers alike.
fn int_predicate(condition: IntCC) -> Option<IntPredicate> {
    IntPredicate::from_name(condition.to_static_str())
}

fn float_predicate(condition: FloatCC) -> Option<FloatPredicate> {
    match condition.to_string().as_str() {
        "ne" => Some(FloatPredicate::Une),
        ordered @ ("eq" | "lt" | "le" | "gt" | "ge") => FloatPredicate::from_name(&format!("o{ordered}")),
        name => FloatPredicate::from_name(name),
    }
}

impl Importer<'_> {
    /// Models the instruction if it is a pure operation that vplan has, and tells whether it is.
    pub(super) fn operation(&mut self, inst: clif::Inst, operands: &[Value]) -> bool {
        let &[result] = self.source.dfg.inst_results(inst) else { return false };
        let ty = self.ty(result);
        let Some(value) = self.value_of(self.source.dfg.insts[inst], operands, ty) else { return false };
        self.values[result] = value;
        if self.ir.function.inst(value).is_some() {
            self.define(result, value);
        }
        true
    }

    /// A constant, or the last of some new instructions.
    fn value_of(&mut self, data: InstructionData, operands: &[Value], ty: Scalar) -> Option<Value> {
        let opcode = data.opcode();
        Some(match (data, operands) {
            (InstructionData::UnaryImm { imm, .. }, _) => self.ir.int(ty, imm.bits()),
            (InstructionData::UnaryIeee32 { imm, .. }, _) => self.ir.function.splat_bits(ty, imm.bits().into()),
            (InstructionData::UnaryIeee64 { imm, .. }, _) => self.ir.function.splat_bits(ty, imm.bits()),
            (InstructionData::IntCompare { cond, .. }, _) => self.counted(int_predicate(cond)?.into(), operands, ty),
            (InstructionData::FloatCompare { cond, .. }, _) => {
                self.counted(float_predicate(cond)?.into(), operands, ty)
            }
            (_, &[value])
                if opcode == Opcode::Uextend
                    && let Some(condition) = self.condition_in(value) =>
            {
                self.ir.cast(CastOp::ZExt, condition, ty)
            }
            _ if let Some(op) = lookup(SAME, opcode) => self.same(op, operands, ty)?,
            (_, &[_, divisor]) if let Some(op) = lookup(&DIVISIONS, opcode) => {
                self.ir.function.constant_bits(divisor).filter(|&bits| bits != 0 && bits != low_bits(ty.bits()))?;
                self.ir.op(op, operands)
            }
            (_, &[value, amount]) if let Some(op) = lookup(&SHIFTS, opcode) => {
                let amount = self.amount(amount, ty);
                self.ir.op(op, &[value, amount])
            }
            (_, &[value, amount]) if matches!(opcode, Opcode::Rotl | Opcode::Rotr) => {
                let operands = [value, value, self.amount(amount, ty)];
                self.ir.op(if opcode == Opcode::Rotl { Intrinsic::FShl } else { Intrinsic::FShr }, &operands)
            }
            (_, &[value]) if opcode == Opcode::Ineg => {
                let zero = self.ir.int(ty, 0);
                self.ir.op(BinaryOp::Sub, &[zero, value])
            }
            (_, &[value]) if opcode == Opcode::Bnot && ty.is_int() => self.ir.not(value),
            (_, &[value]) if opcode == Opcode::Bitcast => self.ir.bitcast(value, ty),
            (_, &[value]) if opcode == Opcode::Bmask => {
                let condition = self.truth(value);
                self.ir.cast(CastOp::SExt, condition, ty)
            }
            (_, &[test, yes, no]) if opcode == Opcode::Select => {
                let condition = self.truth(test);
                match self.extreme(condition, yes, no) {
                    Some(extreme) => self.ir.op(extreme, &[yes, no]),
                    None => self.ir.op(Op::Select, &[condition, yes, no]),
                }
            }
            _ => return None,
        })
    }

    fn same(&mut self, op: Op, operands: &[Value], ty: Scalar) -> Option<Value> {
        if let (Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), &[left, right]) = (op, operands) {
            // Cranelift also has these on floats.
            if !ty.is_int() {
                return None;
            }
            let one = (self.ir.function.constant_bits(right) == Some(1)).then(|| self.ir.int(Scalar::BOOL, 1));
            if let Some((left, right)) = self.condition_in(left).zip(self.condition_in(right).or(one)) {
                return Some(self.counted(op, &[left, right], ty));
            }
        }
        Some(self.ir.push(Inst::new(InstKind::Op(op), operands), ty))
    }

    /// A condition, as 0 or 1.
    fn counted(&mut self, op: Op, operands: &[Value], ty: Scalar) -> Value {
        let condition = self.ir.op(op, operands);
        self.ir.cast(CastOp::ZExt, condition, ty)
    }

    /// The condition that `value` is the [count](Self::counted) of.
    fn condition_in(&self, value: Value) -> Option<Value> {
        let inst = self.ir.function.inst(value).filter(|inst| inst.op() == Some(CastOp::ZExt.into()))?;
        Some(inst.operands[0]).filter(|&source| self.ir.ty(source) == Scalar::BOOL.into())
    }

    /// Whether an integer is not zero.
    pub(super) fn truth(&mut self, value: Value) -> Value {
        self.condition_in(value).unwrap_or_else(|| {
            let zero = self.ir.int(self.ir.ty(value), 0);
            self.ir.op(IntPredicate::Ne, &[value, zero])
        })
    }

    /// The minimum or maximum that a select spells out. A reduction is recognized only in that form.
    fn extreme(&self, condition: Value, yes: Value, no: Value) -> Option<Intrinsic> {
        use IntPredicate::*;
        let inst = self.ir.function.inst(condition)?;
        let Op::ICmp(predicate) = inst.op()? else { return None };
        let views = [([yes, no], predicate), ([no, yes], predicate.swapped())];
        match views.into_iter().find(|(operands, _)| inst.operands[..] == *operands)?.1 {
            Slt | Sle => Some(Intrinsic::SMin),
            Sgt | Sge => Some(Intrinsic::SMax),
            Ult | Ule => Some(Intrinsic::UMin),
            Ugt | Uge => Some(Intrinsic::UMax),
            Eq | Ne => None,
        }
    }

    fn amount(&mut self, amount: Value, ty: Scalar) -> Value {
        let mask = u64::from(ty.bits() - 1);
        if let Some(bits) = self.ir.function.constant_bits(amount) {
            return self.ir.function.splat_bits(ty, bits & mask);
        }
        let operands = [self.ir.resize(amount, ty, false), self.ir.function.splat_bits(ty, mask)];
        self.ir.op(BinaryOp::And, &operands)
    }
}
