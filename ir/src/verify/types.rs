//! The operands, successors and types that each kind of instruction has.

mod scalable;

use rustc_hash::FxHashSet;

use super::VerifyCause;
use crate::{
    CastOp, Constant, Function, GroupSum, HostOp, Inst, InstKind, Intrinsic, Op, ReduceOp, Scalar, TargetInst, Type,
    Value, ValueDef, low_bits,
};

type Checked<T = ()> = Result<T, VerifyCause>;

/// Checks an instruction whose operands all exist.
pub(super) fn check(function: &Function, inst: &Inst, result: Type) -> Checked {
    let checker = Checker { function, operands: &inst.operands, result };
    let (operands, blocks) = counts(function, inst);
    require(inst.operands.len() == operands, VerifyCause::OperandCount(operands))?;
    require(inst.blocks.len() == blocks, VerifyCause::BlockCount(blocks))?;
    checker.result(result == Type::VOID || is_value_type(result))?;
    for (index, &operand) in inst.operands.iter().enumerate() {
        let ty = checker.operand(index, is_value_type)?;
        require(fits(function.def(operand), ty), VerifyCause::BadConstant(index))?;
    }
    checker.kind(&inst.kind)
}

fn require(holds: bool, cause: VerifyCause) -> Checked {
    if holds { Ok(()) } else { Err(cause) }
}

fn aligned(align: u64) -> Checked {
    require(align.is_power_of_two(), VerifyCause::BadAlignment(align))
}

/// How many operands and blocks an instruction should have.
fn counts(function: &Function, inst: &Inst) -> (usize, usize) {
    let operands = inst.operands.len();
    match &inst.kind {
        InstKind::Op(op) => (op.arity(), 0),
        InstKind::Host(op) => (op.arity(), 0),
        InstKind::Gep(gep) => (1 + gep.steps.len(), 0),
        InstKind::Alloca { .. } | InstKind::SaveStack | InstKind::DeclareScopes(_) | InstKind::Unreachable => (0, 0),
        InstKind::Load(_) | InstKind::RestoreStack | InstKind::Fence => (1, 0),
        InstKind::Target(_) | InstKind::Lookup => (2, 0),
        InstKind::Store(_) | InstKind::Extract | InstKind::Shuffle(_) | InstKind::GroupSum(_) => (2, 0),
        InstKind::MaskedLoad(_) | InstKind::MaskedStore(_) | InstKind::Insert | InstKind::Fill { .. } => (3, 0),
        InstKind::Reduce(op) => (1 + usize::from(op.rounds()), 0),
        InstKind::CallVariant(_) => (operands, 0),
        InstKind::Scalable(op) => (scalable::arity(*op, operands), 0),
        InstKind::Limited(op) => (scalable::limited_arity(*op), 0),
        InstKind::Phi => (operands, operands),
        InstKind::Merge => (0, inst.blocks.len().clamp(1, 2)),
        InstKind::Jump => (0, 1),
        InstKind::Branch => (1, 2),
        InstKind::Switch => (operands.max(1), operands),
        InstKind::Return => (usize::from(function.result != Type::VOID), 0),
        InstKind::Opaque(opaque) => (operands, if opaque.is_terminator { inst.blocks.len() } else { 0 }),
    }
}

fn is_value_type(ty: Type) -> bool {
    match ty.element() {
        Scalar::Int(bits) => (1..=64).contains(&bits),
        Scalar::F16 | Scalar::BF16 | Scalar::F32 | Scalar::F64 | Scalar::Ptr => true,
        Scalar::Opaque(_) => !ty.is_vector(),
        Scalar::Void => false,
    }
}

fn fits(def: &ValueDef, ty: Type) -> bool {
    let element = ty.element();
    let largest = if element == Scalar::Ptr { 0 } else { low_bits(element.bits()) };
    match def {
        ValueDef::Constant(Constant::Bits(bits)) => element.is_element() && *bits <= largest,
        ValueDef::Constant(Constant::Lanes(lanes)) => {
            is_fixed_vector(ty) && lanes.len() == ty.lanes() as usize && lanes.iter().all(|&lane| lane <= Some(largest))
        }
        _ => true,
    }
}

fn is_fixed_vector(ty: Type) -> bool {
    ty.is_vector() && !ty.is_scalable()
}

fn is_scalar_int(ty: Type) -> bool {
    !ty.is_vector() && ty.element().is_int()
}

fn has_numbers(ty: Type, floats: bool) -> bool {
    if floats { ty.element().is_float() } else { ty.element().is_int() }
}

fn takes_floats(op: ReduceOp) -> bool {
    op.rounds() || matches!(op.op(), Op::Intrinsic(intrinsic) if intrinsic.takes_floats())
}

fn converts(op: CastOp, from: Type, to: Type) -> bool {
    let source = from.element();
    let target = to.element();
    let lane_by_lane = from.with_element(target) == to;
    match op {
        CastOp::Trunc => lane_by_lane && source.is_int() && target.is_int() && source.bits() > target.bits(),
        CastOp::ZExt | CastOp::SExt => converts(CastOp::Trunc, to, from),
        CastOp::FpTrunc => lane_by_lane && source.is_float() && target.is_float() && source.bits() > target.bits(),
        CastOp::FpExt => converts(CastOp::FpTrunc, to, from),
        CastOp::FpToUi | CastOp::FpToSi => lane_by_lane && source.is_float() && target.is_int(),
        CastOp::UiToFp | CastOp::SiToFp => converts(CastOp::FpToSi, to, from),
        CastOp::PtrToInt => lane_by_lane && source == Scalar::Ptr && target.is_int(),
        CastOp::IntToPtr => converts(CastOp::PtrToInt, to, from),
        CastOp::Bitcast => {
            let bits = |ty: Type| u64::from(ty.element().bits()) * u64::from(ty.lanes());
            let is_as_wide = bits(from) == bits(to) && from.is_scalable() == to.is_scalable();
            source.is_element() && is_as_wide && (source == Scalar::Ptr) == (target == Scalar::Ptr)
        }
    }
}

struct Checker<'f> {
    function: &'f Function,
    operands: &'f [Value],
    result: Type,
}

impl Checker<'_> {
    fn operand(&self, index: usize, accepts: impl Fn(Type) -> bool) -> Checked<Type> {
        let ty = self.function.ty(self.operands[index]);
        require(accepts(ty), VerifyCause::OperandType(index, ty)).map(|()| ty)
    }

    fn operand_is(&self, index: usize, wanted: impl Into<Type>) -> Checked {
        let wanted: Type = wanted.into();
        self.operand(index, |ty| ty == wanted).map(drop)
    }

    /// Checks that the operands from `first` on all have type `wanted`.
    fn rest_are(&self, first: usize, wanted: Type) -> Checked {
        (first..self.operands.len()).try_for_each(|index| self.operand_is(index, wanted))
    }

    /// The type of all operands.
    fn alike(&self, accepts: impl Fn(Type) -> bool) -> Checked<Type> {
        let ty = self.operand(0, accepts)?;
        self.rest_are(1, ty).map(|()| ty)
    }

    fn result(&self, holds: bool) -> Checked {
        require(holds, VerifyCause::ResultType(self.result))
    }

    fn gives(&self, wanted: impl Into<Type>) -> Checked {
        self.result(self.result == wanted.into())
    }

    /// Blames the first operand that no form takes after those before it.
    fn host_op(&self, op: &HostOp) -> Checked {
        let first = self.function.ty(self.operands[0]);
        let mut elements: Vec<Scalar> = Vec::new();
        for (index, &operand) in self.operands.iter().enumerate() {
            elements.push(self.function.ty(operand).element());
            let is_taken = op.forms().iter().any(|form| form.operands.starts_with(&elements));
            self.operand(index, |ty| is_taken && ty == first.with_element(ty.element()))?;
        }
        self.result(op.result(&elements).is_some_and(|element| self.result == first.with_element(element)))
    }

    fn kind(&self, kind: &InstKind) -> Checked {
        match kind {
            InstKind::Op(op) => self.op(*op),
            InstKind::Host(op) => self.host_op(op),
            InstKind::Gep(_) => self.gep(),
            InstKind::Alloca { align, .. } => aligned(*align).and(self.gives(Scalar::Ptr)),
            InstKind::Load(access) => {
                aligned(access.align)?;
                self.operand_is(0, Scalar::Ptr)?;
                self.result(self.result != Type::VOID)
            }
            InstKind::Store(access) => {
                aligned(access.align)?;
                self.operand_is(0, Scalar::Ptr)?;
                self.gives(Type::VOID)
            }
            InstKind::MaskedLoad(access) => aligned(access.align).and(self.gives(self.masked(2, 1)?)),
            InstKind::MaskedStore(access) => aligned(access.align).and(self.masked(1, 2)).and(self.gives(Type::VOID)),
            InstKind::Extract => {
                let vector = self.operand(0, Type::is_vector)?;
                self.operand(1, is_scalar_int)?;
                self.gives(vector.element())
            }
            InstKind::Insert => {
                let vector = self.operand(0, Type::is_vector)?;
                self.operand_is(1, vector.element())?;
                self.operand(2, is_scalar_int)?;
                self.gives(vector)
            }
            InstKind::Shuffle(picks) => {
                let vector = self.alike(is_fixed_vector)?;
                if let Some(&lane) = picks.iter().flatten().find(|&&lane| lane / 2 >= vector.lanes()) {
                    return Err(VerifyCause::BadLane(lane));
                }
                self.result(!picks.is_empty())?;
                self.gives(Type::vector(vector.element(), picks.len() as u32))
            }
            InstKind::Reduce(op) => self.reduce(*op),
            InstKind::GroupSum(sum) => self.group_sum(*sum),
            InstKind::Target(inst) => self.target_inst(*inst),
            InstKind::Fence => self.gives(self.operand(0, |ty| ty.element().is_float())?),
            InstKind::Lookup => {
                let table = self.operand(0, is_fixed_vector)?;
                let indices = self.operand(1, |ty| is_fixed_vector(ty) && ty.element() == Scalar::I8)?;
                self.gives(indices.with_element(table.element()))
            }
            InstKind::Scalable(op) => self.scalable(*op),
            InstKind::Limited(op) => self.limited(*op),
            InstKind::Fill { .. } => {
                let vector = self.operand(0, is_fixed_vector)?;
                self.operand_is(1, vector)?;
                self.operand_is(2, vector.with_element(Scalar::BOOL))?;
                self.gives(vector)
            }
            InstKind::SaveStack => self.gives(Scalar::Ptr),
            InstKind::RestoreStack => self.rest_are(0, Scalar::Ptr.into()).and(self.gives(Type::VOID)),
            InstKind::CallVariant(_) | InstKind::Opaque(_) => Ok(()),
            InstKind::Phi => self.result(self.result != Type::VOID).and(self.rest_are(0, self.result)),
            InstKind::DeclareScopes(_) | InstKind::Merge | InstKind::Jump | InstKind::Unreachable => {
                self.gives(Type::VOID)
            }
            InstKind::Branch => self.operand_is(0, Scalar::BOOL).and(self.gives(Type::VOID)),
            InstKind::Switch => self.switch(),
            InstKind::Return => self.rest_are(0, self.function.result).and(self.gives(Type::VOID)),
        }
    }

    fn op(&self, op: Op) -> Checked {
        match op {
            Op::Binary(op) => self.gives(self.alike(|ty| has_numbers(ty, op.is_float()))?),
            Op::Cast(op) => self.result(converts(op, self.function.ty(self.operands[0]), self.result)),
            Op::ICmp(_) => {
                let ty = self.alike(|ty| ty.element().is_int() || ty.element() == Scalar::Ptr)?;
                self.gives(ty.with_element(Scalar::BOOL))
            }
            Op::FCmp(_) => self.gives(self.alike(|ty| has_numbers(ty, true))?.with_element(Scalar::BOOL)),
            Op::FNeg => self.gives(self.alike(|ty| has_numbers(ty, true))?),
            Op::Select => {
                self.operand(0, |ty| ty == Scalar::BOOL.into() || ty == self.result.with_element(Scalar::BOOL))?;
                self.rest_are(1, self.result)
            }
            Op::Freeze => self.operand_is(0, self.result),
            Op::Intrinsic(intrinsic) => {
                let ty = self.alike(|ty| has_numbers(ty, intrinsic.takes_floats()))?;
                let element = self.result.element();
                self.result(match intrinsic {
                    Intrinsic::BSwap => element.bits().is_multiple_of(16),
                    Intrinsic::SCmp | Intrinsic::UCmp => element.is_int() && element.bits() >= 2,
                    Intrinsic::FpToSiSat | Intrinsic::FpToUiSat => element.is_int(),
                    _ => true,
                })?;
                self.gives(if intrinsic.changes_type() { ty.with_element(element) } else { ty })
            }
        }
    }

    fn group_sum(&self, sum: GroupSum) -> Checked {
        let element = Scalar::Int(sum.operand_bits());
        let vector = self.alike(|ty| ty.element() == element && ty.lanes() % sum.group() == 0)?;
        self.gives(vector.with_lanes(vector.lanes() / sum.group()).with_element(Scalar::Int(sum.result_bits())))
    }

    fn target_inst(&self, inst: TargetInst) -> Checked {
        if let Some(sum) = inst.group_sum() {
            return self.group_sum(sum);
        }
        if inst == TargetInst::Vpermd {
            return self.gives(self.alike(|ty| ty == Type::vector(Scalar::I32, 8))?);
        }
        if matches!(inst, TargetInst::Pshufb | TargetInst::Tbl | TargetInst::Swizzle) {
            let lanes: &[u32] = if inst == TargetInst::Pshufb { &[16, 32, 64] } else { &[16] };
            return self.gives(self.alike(|ty| ty.element() == Scalar::I8 && lanes.contains(&ty.lanes()))?);
        }
        let vector = self.operand(0, |ty| ty.is_vector() && ty.element().is_int())?;
        self.operand_is(1, vector.with_element(Scalar::BOOL))?;
        self.gives(vector)
    }

    fn gep(&self) -> Checked {
        let mut result = self.operand(0, |ty| ty.element() == Scalar::Ptr)?;
        for index in 1..self.operands.len() {
            let agrees = |ty: Type| !ty.is_vector() || !result.is_vector() || ty.with_element(Scalar::Ptr) == result;
            let ty = self.operand(index, |ty| ty.element().is_int() && agrees(ty))?;
            if ty.is_vector() {
                result = ty.with_element(Scalar::Ptr);
            }
        }
        self.gives(result)
    }

    /// The type of the data of a masked access, given the positions of its data and its mask.
    fn masked(&self, data: usize, mask: usize) -> Checked<Type> {
        let vector = self.operand(data, Type::is_vector)?;
        self.operand(0, |ty| ty == Scalar::Ptr.into() || ty == vector.with_element(Scalar::Ptr))?;
        self.operand_is(mask, vector.with_element(Scalar::BOOL)).map(|()| vector)
    }

    fn reduce(&self, op: ReduceOp) -> Checked {
        let vector = self.operand(self.operands.len() - 1, |ty| ty.is_vector() && has_numbers(ty, takes_floats(op)))?;
        if op.rounds() {
            self.operand_is(0, vector.element())?;
        }
        self.gives(vector.element())
    }

    fn switch(&self) -> Checked {
        self.alike(is_scalar_int)?;
        let mut seen: FxHashSet<u64> = FxHashSet::default();
        for (index, &case) in self.operands.iter().enumerate().skip(1) {
            let is_new = self.function.constant_bits(case).is_some_and(|bits| seen.insert(bits));
            require(is_new, VerifyCause::BadCase(index))?;
        }
        self.gives(Type::VOID)
    }
}
