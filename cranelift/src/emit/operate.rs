//! One operation on single registers, scalar or vector. What Cranelift lacks is put together from what it has.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, Value, types};
use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Op, Scalar, low_bits};

use super::{Emitter, held};
use crate::import::operations::{DIVISIONS, SAME, SHIFTS};
use crate::target::is_regular;

impl Emitter<'_> {
    /// A register with these bits in each lane.
    pub(super) fn number(&mut self, ty: clif::Type, bits: u64) -> Value {
        let bits = bits & low_bits(ty.lane_bits());
        match ty {
            types::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            _ if ty.is_vector() => self.register_constant(ty, |_| bits),
            _ => self.cursor.ins().iconst(ty, bits as i64),
        }
    }

    /// An instruction whose result has type `ty`.
    pub(super) fn apply(&mut self, opcode: Opcode, ty: clif::Type, operands: &[Value]) -> Value {
        let (inst, dfg) = match *operands {
            [only] => self.cursor.ins().Unary(opcode, ty, only),
            [left, right] => self.cursor.ins().Binary(opcode, ty, left, right),
            _ => self.cursor.ins().Ternary(opcode, ty, operands[0], operands[1], operands[2]),
        };
        dfg.first_result(inst)
    }

    /// One whose result has the type of its first operand.
    pub(super) fn like(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.apply(opcode, self.type_of(operands[0]), operands)
    }

    pub(super) fn with_number(&mut self, opcode: Opcode, left: Value, bits: u64) -> Value {
        let is_shift = SHIFTS.iter().any(|&(shift, _)| shift == opcode);
        let right = self.number(if is_shift { types::I32 } else { self.type_of(left) }, bits);
        self.like(opcode, &[left, right])
    }

    /// A scalar integer at another width.
    pub(super) fn resize(&mut self, value: Value, to: clif::Type, signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => {
                self.apply(if signed { Opcode::Sextend } else { Opcode::Uextend }, to, &[value])
            }
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cursor.ins().ireduce(to, value),
        }
    }

    /// A select by a scalar condition, or by a mask of the options' width.
    fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if !self.type_of(condition).is_vector() {
            return self.cursor.ins().select(condition, yes, no);
        }
        let mask = self.reinterpret(condition, self.type_of(yes));
        self.cursor.ins().bitselect(mask, yes, no)
    }

    /// Any operation on scalars whose last operand is a `from`, or `None` if it cannot be done.
    pub(super) fn on_scalars(&mut self, op: Op, from: Scalar, to: Scalar, operands: &[Value]) -> Option<Value> {
        use {BinaryOp::*, CastOp::*, Intrinsic::*};
        let is_signed = matches!(op, Op::ICmp(predicate) if predicate.is_signed())
            || matches!(
                op,
                Op::Binary(SDiv | SRem | AShr) | Op::Cast(SExt | SiToFp) | Op::Intrinsic(SMin | SMax | Abs | SCmp)
            );
        let mut operands = operands.to_vec();
        if !is_regular(from) && from.is_int() {
            let counts_bits =
                matches!(op, Op::Intrinsic(it) if !matches!(it, SMin | SMax | UMin | UMax | Abs | CtPop | SCmp | UCmp));
            (!counts_bits).then_some(())?;
            let spare = u64::from(held(from)?.bits() - from.bits());
            for operand in operands.iter_mut().filter(|_| is_signed) {
                let high = self.with_number(Opcode::Ishl, *operand, spare);
                *operand = self.with_number(Opcode::Sshr, high, spare);
            }
        }
        let result = match op {
            Op::Cast(Bitcast) => self.reinterpret(operands[0], held(to)?),
            Op::Cast(ZExt | SExt | CastOp::Trunc | PtrToInt | IntToPtr) => {
                self.resize(operands[0], held(to)?, is_signed)
            }
            Op::Cast(SiToFp | UiToFp) if from.bits() < 32 => {
                let wide = self.resize(operands[0], types::I32, is_signed);
                self.apply(Opcode::FcvtFromSint, held(to)?, &[wide])
            }
            Op::Cast(FpToSi) | Op::Intrinsic(FpToSiSat) => self.saturate(operands[0], to, true)?,
            Op::Cast(FpToUi) | Op::Intrinsic(FpToUiSat) => self.saturate(operands[0], to, false)?,
            Op::Cast(_) => self.apply(SAME.iter().find(|&&(_, same)| same == op)?.0, held(to)?, &operands),
            Op::Intrinsic(SCmp | UCmp) => {
                let greater = if is_signed { IntCC::SignedGreaterThan } else { IntCC::UnsignedGreaterThan };
                let sides = [[0, 1], [1, 0]].map(|[a, b]| self.cursor.ins().icmp(greater, operands[a], operands[b]));
                let sign = self.like(Opcode::Isub, &sides);
                self.resize(sign, held(to)?, true)
            }
            _ => self.operate(op, &operands)?,
        };
        let is_clean = is_regular(to)
            || !to.is_int()
            || matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::Select | Op::Freeze | Op::Binary(And | Or | Xor));
        Some(if is_clean { result } else { self.with_number(Opcode::Band, result, low_bits(to.bits())) })
    }

    /// A float as the nearest integer toward zero that `to` has.
    fn saturate(&mut self, float: Value, to: Scalar, signed: bool) -> Option<Value> {
        let wide = if to.bits() > 32 { types::I64 } else { types::I32 };
        let mut value = self.apply(if signed { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat }, wide, &[float]);
        let most = low_bits(to.bits() - u32::from(signed));
        let limits = if signed { &[(Opcode::Smin, most), (Opcode::Smax, !most)][..] } else { &[(Opcode::Umin, most)] };
        for &(opcode, limit) in limits.iter().filter(|_| to.bits() < wide.bits()) {
            value = self.with_number(opcode, value, limit);
        }
        Some(self.resize(value, held(to)?, signed))
    }

    /// An operation that is no conversion. The amount of a shift is a scalar even for a vector.
    pub(super) fn operate(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        let ty = self.type_of(a);
        Some(match op {
            Op::Freeze => a,
            Op::Select => self.choose(a, b, operands[2]),
            Op::ICmp(predicate) => self.cursor.ins().icmp(predicate.name().parse::<IntCC>().ok()?, a, b),
            Op::FCmp(predicate) => self.compare_floats(predicate, a, b),
            Op::Binary(BinaryOp::Mul) if ty == types::I8X16 => {
                // The low byte of a product of words depends on their low bytes alone.
                let [a, b] = [a, b].map(|bytes| self.reinterpret(bytes, types::I16X8));
                let high = [self.with_number(Opcode::Ushr, a, 8), self.with_number(Opcode::Band, b, 0xff00)];
                let (even, odd) = (self.cursor.ins().imul(a, b), self.like(Opcode::Imul, &high));
                let even = self.with_number(Opcode::Band, even, 0xff);
                let both = self.cursor.ins().bor(even, odd);
                self.reinterpret(both, ty)
            }
            Op::Intrinsic(Rint | NearbyInt) => self.cursor.ins().nearest(a),
            Op::Intrinsic(FMulAdd) => {
                let product = self.cursor.ins().fmul(a, b);
                self.cursor.ins().fadd(product, operands[2])
            }
            Op::Intrinsic(BSwap) if ty.lane_type() == types::I8 => a,
            Op::Intrinsic(BSwap) if ty.is_vector() => {
                let bytes = ty.lane_bits() as u8 / 8;
                self.pick_bytes(a, a, std::array::from_fn(|byte| byte as u8 ^ (bytes - 1)), ty)
            }
            Op::Intrinsic(CopySign) if ty.is_vector() => {
                let sign = self.number(ty, 1 << (ty.lane_bits() - 1));
                self.cursor.ins().bitselect(sign, b, a)
            }
            Op::Intrinsic(extreme @ (MinNum | MaxNum)) => {
                let beats = if extreme == MinNum { FloatCC::LessThan } else { FloatCC::GreaterThan };
                let reasons = [self.cursor.ins().fcmp(beats, b, a), self.cursor.ins().fcmp(FloatCC::Unordered, a, a)];
                let takes_second = self.like(Opcode::Bor, &reasons);
                self.choose(takes_second, b, a)
            }
            Op::Intrinsic(Round) => {
                // Half itself would round the number just below it up.
                let half = if ty.lane_type() == types::F32 { 0.5_f32.to_bits().into() } else { 0.5_f64.to_bits() };
                let nearly_half = self.number(ty, half - 1);
                let away = self.operate(CopySign.into(), &[nearly_half, a])?;
                let moved = self.cursor.ins().fadd(a, away);
                self.cursor.ins().trunc(moved)
            }
            Op::Intrinsic(sum @ (SAddSat | UAddSat | SSubSat | USubSat)) => self.saturating(sum, a, b)?,
            Op::Intrinsic(FShl) if a == b && !ty.is_vector() => self.cursor.ins().rotl(a, operands[2]),
            Op::Intrinsic(FShr) if a == b && !ty.is_vector() => self.cursor.ins().rotr(a, operands[2]),
            Op::Intrinsic(funnel @ (FShl | FShr)) => {
                // The other half moves by the width less the amount, in two steps since that may be the whole width.
                let mut halves = [(Opcode::Ishl, a), (Opcode::Ushr, b)];
                halves.rotate_left(usize::from(funnel == FShr));
                let ([(toward, near), (back, far)], rest) = (halves, self.cursor.ins().bnot(operands[2]));
                let far = self.with_number(back, far, 1);
                let halves = [self.like(toward, &[near, operands[2]]), self.like(back, &[far, rest])];
                self.like(Opcode::Bor, &halves)
            }
            _ => {
                let others = DIVISIONS.iter().chain(&SHIFTS).map(|&(opcode, op)| (opcode, Op::Binary(op)));
                self.like(SAME.iter().copied().chain(others).find(|&(_, same)| same == op)?.0, operands)
            }
        })
    }

    /// Not every back end has the unordered comparisons, so those are the inverse of an ordered one.
    fn compare_floats(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        use {FloatCC::*, FloatPredicate::*};
        let (conditions, is_inverse): (&[FloatCC], bool) = match predicate {
            Oeq | Une => (&[if predicate == Oeq { Equal } else { NotEqual }], false),
            Ord | Uno => (&[if predicate == Ord { Ordered } else { Unordered }], false),
            Ogt | Ule => (&[GreaterThan], predicate == Ule),
            Oge | Ult => (&[GreaterThanOrEqual], predicate == Ult),
            Olt | Uge => (&[LessThan], predicate == Uge),
            Ole | Ugt => (&[LessThanOrEqual], predicate == Ugt),
            One | Ueq => (&[LessThan, GreaterThan], predicate == Ueq),
            True | False => (&[Ordered, Unordered], predicate == False),
        };
        let tests = conditions.iter().map(|&condition| self.cursor.ins().fcmp(condition, a, b)).collect_vec();
        let holds = if tests.len() > 1 { self.like(Opcode::Bor, &tests) } else { tests[0] };
        match is_inverse {
            true if self.type_of(a).is_vector() => self.cursor.ins().bnot(holds),
            true => self.with_number(Opcode::Bxor, holds, 1),
            false => holds,
        }
    }

    fn saturating(&mut self, op: Intrinsic, a: Value, b: Value) -> Option<Value> {
        use Intrinsic::*;
        let (ty, bits) = (self.type_of(a), self.type_of(a).lane_bits());
        let own = [
            (SAddSat, Opcode::SaddSat),
            (UAddSat, Opcode::UaddSat),
            (SSubSat, Opcode::SsubSat),
            (USubSat, Opcode::UsubSat),
        ];
        Some(match op {
            _ if ty.is_vector() && bits <= 16 => self.like(own.into_iter().find(|&(known, _)| known == op)?.1, &[a, b]),
            UAddSat => {
                let room = self.cursor.ins().bnot(a);
                let added = self.cursor.ins().umin(b, room);
                self.cursor.ins().iadd(a, added)
            }
            USubSat => {
                let enough = self.cursor.ins().umax(a, b);
                self.cursor.ins().isub(enough, b)
            }
            _ => {
                // A sum is less than `a` exactly if `b` is negative, unless it has wrapped.
                let (wrapped, zero) =
                    (self.like(if op == SAddSat { Opcode::Iadd } else { Opcode::Isub }, &[a, b]), self.number(ty, 0));
                let lowers = if op == SAddSat { IntPredicate::Slt } else { IntPredicate::Sgt };
                let signs =
                    [self.operate(IntPredicate::Slt.into(), &[wrapped, a])?, self.operate(lowers.into(), &[b, zero])?];
                let (overflows, sign) =
                    (self.like(Opcode::Bxor, &signs), self.with_number(Opcode::Sshr, a, (bits - 1).into()));
                let limit = self.with_number(Opcode::Bxor, sign, low_bits(bits - 1));
                self.choose(overflows, limit, wrapped)
            }
        })
    }
}
