//! What a host takes, as data.

mod target;

use std::collections::BTreeSet;

use vplan_ir::{
    BinaryOp, CastOp, FloatPredicate, Function, GroupSum, Inst, InstKind, IntPredicate, Intrinsic, Op, ReduceOp,
    Scalar, Type,
};

use crate::Lack;

const INTEGERS: [Scalar; 4] = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64];
const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];

/// Something that a host may be able to do with an element type. Any [`Op`] but a conversion turns into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// An operation whose result has the type of its operands, or is a condition. A shift has an amount for each lane.
    Op(Op),
    /// A cast, a saturating conversion or a three-way comparison, from the element type to this one. Vectors get it only where
    /// the set has both types with one number of lanes.
    Convert(Op, Scalar),
    /// A shift of a vector whose amount is a constant, or has a [splat source](Function::splat_source).
    ShiftAll(BinaryOp),
    /// A [reduction](InstKind::Reduce). For a test of any lane or of all, the element type is [`Scalar::BOOL`].
    Reduce(ReduceOp),
    /// A [sum of groups](InstKind::GroupSum). The element type is that of its operands.
    GroupSum(GroupSum),
    /// A [masked load](InstKind::MaskedLoad) of consecutive elements.
    MaskedLoad,
    /// A [masked store](InstKind::MaskedStore) of consecutive elements.
    MaskedStore,
}

impl<T: Into<Op>> From<T> for Operation {
    fn from(op: T) -> Self {
        Self::Op(op.into())
    }
}

/// The vector widths, element types and operations that a host takes.
///
/// Start from the [smallest](Self::smallest), and add what the host has besides. Vectorize for its [target](Self::target), and
/// then [legalize](crate::legalize) with its [`Contract`](crate::Contract). The result has nothing else.
///
/// ```
/// use vplan_ir::target::Work;
/// use vplan_ir::{Intrinsic, Scalar};
/// use vplan_legalize::InstructionSet;
///
/// let smallest = InstructionSet::smallest(128);
/// let richer = smallest.clone().with_width(64).with(Intrinsic::SMin, &[Scalar::I16, Scalar::I32]);
///
/// // Without a minimum, it takes a comparison and a select.
/// let latency = |set: &InstructionSet| set.target().price(Work::Op(Intrinsic::SMin.into()), Scalar::I32, 4).latency;
/// assert_eq!(latency(&smallest), latency(&richer) * 2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionSet {
    /// In bits.
    widths: BTreeSet<u32>,
    elements: BTreeSet<Scalar>,
    scalars: BTreeSet<Scalar>,
    on_vectors: BTreeSet<(Operation, Scalar)>,
    on_scalars: BTreeSet<(Operation, Scalar)>,
}

/// Making one.
impl InstructionSet {
    /// The least that a host with vectors of `bits` has to take. Every vector has just that width.
    ///
    /// | Types | Operations |
    /// |---|---|
    /// | Any | `phi`, `freeze`, a `bitcast` to the same type |
    /// | Any but a mask | `select`; `bitcast` among vectors or among scalars; `load` and `store`, but not of `i1` |
    /// | Vectors | `shuffle`; `extract` and `insert` at a constant lane |
    /// | Vectors of `i8`, `i16`, `i32`, `i64` | `add`, `sub`, `and`, `or`, `xor`, `icmp eq`, `icmp slt`; `shl`, `lshr` and `ashr` by one amount; `mul`, but not of `i8` |
    /// | `f32`, `f64` and their vectors | `fadd`, `fsub`, `fmul`, `fdiv`, `sqrt`, `fcmp oeq`, `fcmp olt`, `fcmp ole` |
    /// | Vectors of `i32` and `f32` | `sitofp`, `fptosi` |
    /// | Masks, which have the lanes of one of those vectors | `and`, `or`, `xor`, `sext` |
    /// | `i8`, `i16`, `i32`, `i64` | Every [`BinaryOp`] and `icmp`; `trunc`, `zext`, `sext` |
    /// | `i1` | `and`, `or`, `xor`; `trunc`, `zext`, `sext` |
    /// | `f32`, `f64` | `frem`, `fma`, `fpext`, `fptrunc`; the four conversions to and from `i32` and `i64` |
    /// | `ptr` | `gep`, `alloca`, `icmp`; `ptrtoint` and `inttoptr` with `i64` |
    ///
    /// It also has the terminators, and what stands for something of the host's: opaque instructions, calls of vector variants,
    /// and the markers of scopes, of constructs and of the stack.
    ///
    /// # Panics
    ///
    /// Unless `bits` is a power of two of at least 64.
    pub fn smallest(bits: u32) -> Self {
        use {BinaryOp::*, CastOp::*};
        let mut set = Self {
            widths: BTreeSet::new(),
            elements: BTreeSet::new(),
            scalars: [Scalar::BOOL, Scalar::Ptr].into(),
            on_vectors: BTreeSet::new(),
            on_scalars: BTreeSet::new(),
        };
        for op in [And, Or, Xor] {
            set = set.with(op, &INTEGERS).with(op, &[Scalar::BOOL]).with_scalar(op, &[Scalar::BOOL]);
        }
        for op in [Op::from(Add), Sub.into(), IntPredicate::Eq.into(), IntPredicate::Slt.into()] {
            set = set.with(op, &INTEGERS);
        }
        for op in [Shl, LShr, AShr] {
            set = set.with(Operation::ShiftAll(op), &INTEGERS);
        }
        let arithmetic = [FAdd, FSub, FMul, FDiv].map(Op::from);
        let comparisons = [FloatPredicate::Oeq, FloatPredicate::Olt, FloatPredicate::Ole].map(Op::from);
        for op in arithmetic.into_iter().chain(comparisons).chain([Intrinsic::Sqrt.into()]) {
            set = set.with(op, &FLOATS).with_scalar(op, &FLOATS);
        }
        for &op in BinaryOp::ALL.iter().filter(|op| !op.is_float()) {
            set = set.with_scalar(op, &INTEGERS);
        }
        for &predicate in IntPredicate::ALL {
            set = set.with_scalar(predicate, &INTEGERS).with_scalar(predicate, &[Scalar::Ptr]);
        }
        let convert = |op: CastOp, to: Scalar| Operation::Convert(op.into(), to);
        let words = [Scalar::I32, Scalar::I64];
        for (word, float) in words.into_iter().zip(FLOATS) {
            set = set.with_scalar(convert(SiToFp, float), &words).with_scalar(convert(UiToFp, float), &words);
            set = set.with_scalar(convert(FpToSi, word), &FLOATS).with_scalar(convert(FpToUi, word), &FLOATS);
        }
        set.with_width(bits)
            .with(Mul, &[Scalar::I16, Scalar::I32, Scalar::I64])
            .with(convert(SiToFp, Scalar::F32), &[Scalar::I32])
            .with(convert(FpToSi, Scalar::I32), &[Scalar::F32])
            .with_scalar(FRem, &FLOATS)
            .with_scalar(Intrinsic::Fma, &FLOATS)
            .with_scalar(convert(FpExt, Scalar::F64), &[Scalar::F32])
            .with_scalar(convert(FpTrunc, Scalar::F32), &[Scalar::F64])
            .with_scalar(convert(PtrToInt, Scalar::I64), &[Scalar::Ptr])
            .with_scalar(convert(IntToPtr, Scalar::Ptr), &[Scalar::I64])
    }

    /// The same, with vectors of `bits` too. Each has at least two lanes, and a shuffle may go from one width to another.
    ///
    /// # Panics
    ///
    /// Unless `bits` is a power of two of at least 64.
    #[must_use]
    pub fn with_width(mut self, bits: u32) -> Self {
        assert!(bits >= 64 && bits.is_power_of_two(), "no register has {bits} bits");
        self.widths.insert(bits);
        self
    }

    /// The same, with vectors of `element`. They can be loaded, stored, shuffled, selected and cast to other bits.
    ///
    /// # Panics
    ///
    /// Unless it is an integer or a float of 8, 16, 32 or 64 bits.
    #[must_use]
    pub fn with_element(mut self, element: Scalar) -> Self {
        assert!(is_lane(element), "no register has lanes of {element}");
        self.elements.insert(element);
        self.with_scalar_type(element)
    }

    /// The same, with no vectors of `element`. Work on it is then done in scalars.
    #[must_use]
    pub fn without_element(mut self, element: Scalar) -> Self {
        self.elements.remove(&element);
        self
    }

    /// The same, with scalars of a type that the host's own code has, such as `f16` or `i24`. They can be selected, resized and cast
    /// to other bits. Those of 16 bits can be loaded and stored too.
    #[must_use]
    pub fn with_scalar_type(mut self, scalar: Scalar) -> Self {
        self.scalars.insert(scalar);
        self
    }

    /// The same, with an operation on vectors of each of `elements`, and so [with the vectors](Self::with_element) that it takes
    /// and gives.
    ///
    /// # Panics
    ///
    /// If one of them is neither an element nor [`Scalar::BOOL`], or if a conversion is not given as [`Operation::Convert`].
    #[must_use]
    pub fn with(mut self, operation: impl Into<Operation>, elements: &[Scalar]) -> Self {
        let operation = with_known_result(operation.into());
        if let Operation::Convert(_, result) = operation {
            self = if is_lane(result) { self.with_element(result) } else { self.with_scalar_type(result) };
        }
        for &element in elements {
            if element != Scalar::BOOL {
                self = self.with_element(element);
            }
            self.on_vectors.insert((operation, element));
        }
        self
    }

    /// The same, with an operation on each of `scalars`, and so [with the types](Self::with_scalar_type) that it takes and gives.
    ///
    /// # Panics
    ///
    /// If a conversion is not given as [`Operation::Convert`].
    #[must_use]
    pub fn with_scalar(mut self, operation: impl Into<Operation>, scalars: &[Scalar]) -> Self {
        let operation = with_known_result(operation.into());
        if let Operation::Convert(_, result) = operation {
            self.scalars.insert(result);
        }
        self.scalars.extend(scalars);
        self.on_scalars.extend(scalars.iter().map(|&scalar| (operation, scalar)));
        self
    }
}

fn with_known_result(operation: Operation) -> Operation {
    if let Operation::Op(op) = operation {
        assert!(!converts(op), "`{op}` needs the type of its result: use `Operation::Convert`");
    }
    operation
}

fn converts(op: Op) -> bool {
    matches!(op, Op::Cast(_)) || matches!(op, Op::Intrinsic(intrinsic) if intrinsic.changes_type())
}

fn is_lane(element: Scalar) -> bool {
    element.is_regular() && element != Scalar::Ptr
}

fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.element() == Scalar::BOOL
}

/// Its types.
impl InstructionSet {
    /// Whether the host may get values of a type. It always has the types that only it knows.
    pub fn has_type(&self, ty: Type) -> bool {
        match ty.element() {
            Scalar::Void | Scalar::Opaque(_) => true,
            scalar if !ty.is_vector() => self.scalars.contains(&scalar),
            Scalar::BOOL => self.signs(ty.lanes()).is_some(),
            element => self.elements.contains(&element) && ty.lanes() > 1 && self.widths.contains(&ty.bits()),
        }
    }

    pub(crate) fn widest(&self) -> u32 {
        *self.widths.last().expect("a set starts with a width")
    }

    pub(crate) fn has_element(&self, element: Scalar) -> bool {
        self.has_type(Type::vector(element, self.widest() / element.bits().max(1)))
    }

    /// A vector of integers that a mask of so many lanes can be extended to.
    pub(crate) fn signs(&self, lanes: u32) -> Option<Type> {
        INTEGERS.into_iter().map(|element| Type::vector(element, lanes)).find(|&ty| self.has_type(ty))
    }

    /// The type that holds a scalar: itself, or the next integer that has room for its bits.
    pub(crate) fn scalar_carrier(&self, scalar: Scalar) -> Scalar {
        if self.has_type(scalar.into()) { scalar } else { Scalar::Int(scalar.bits().next_power_of_two().max(8) as u8) }
    }

    /// The shortest vector that holds one of type `ty` in its lowest lanes. `None` if each lane has to be a scalar.
    pub(crate) fn carrier(&self, ty: Type) -> Option<Type> {
        let is_only_moved = ty.element() == Scalar::Ptr || (ty.element().is_half() && !self.has_element(ty.element()));
        let element = if is_only_moved { Scalar::Int(ty.element().bits() as u8) } else { ty.element() };
        let counts = (ty.lanes().next_power_of_two().ilog2()..=self.widest().ilog2()).map(|log| 1 << log);
        counts.map(|lanes| Type::vector(element, lanes)).find(|&ty| self.has_type(ty))
    }
}

/// Its instructions.
impl InstructionSet {
    /// What keeps an instruction out of the set, as it stands.
    pub(crate) fn lack(&self, function: &Function, inst: &Inst, ty: Type) -> Option<Lack> {
        let mut types = [ty].into_iter().chain(inst.operands.iter().map(|&operand| function.ty(operand)));
        if let Some(missing) = types.find(|&ty| !self.has_type(ty)) {
            return Some(Lack::Type(missing));
        }
        (!self.has_operation(function, inst, ty)).then_some(Lack::Operation)
    }

    /// Whether it has the operation of an instruction for those elements, whatever the number of lanes.
    pub(crate) fn has_operation(&self, function: &Function, inst: &Inst, ty: Type) -> bool {
        let operand = |index: usize| function.ty(inst.operands[index]);
        let last = || operand(inst.operands.len() - 1);
        let is_in_memory = |ty: Type| ty.element().is_regular() || matches!(ty.element(), Scalar::Opaque(_));
        let is_masked = |operation: Operation, moved: Type| {
            let has_mask = self.has_element(Scalar::Int(moved.element().bits() as u8));
            self.lists(operation, moved) && has_mask && !operand(0).is_vector()
        };
        match &inst.kind {
            &InstKind::Op(op) => self.has_op(function, op, inst, ty),
            InstKind::Gep(_) => {
                !ty.is_vector() && (1..inst.operands.len()).all(|index| operand(index).element().is_regular())
            }
            InstKind::Host(_) => self.has_type(ty) && inst.operands.iter().all(|&it| self.has_type(function.ty(it))),
            InstKind::Load(_) => is_in_memory(ty),
            InstKind::Store(_) => is_in_memory(last()),
            InstKind::MaskedLoad(access) => !access.is_packed && is_masked(Operation::MaskedLoad, ty),
            InstKind::MaskedStore(access) => !access.is_packed && is_masked(Operation::MaskedStore, operand(1)),
            InstKind::Extract | InstKind::Insert => {
                let lane = function.constant_bits(inst.operands[inst.operands.len() - 1]);
                operand(0).element() != Scalar::BOOL && lane.is_some_and(|lane| lane < operand(0).lanes().into())
            }
            InstKind::Shuffle(_) => ty.element() != Scalar::BOOL,
            &InstKind::Reduce(op) => self.lists(Operation::Reduce(op), last()),
            &InstKind::GroupSum(sum) => self.lists(Operation::GroupSum(sum), last()) && self.has_element(ty.element()),
            InstKind::Phi | InstKind::Jump | InstKind::Branch | InstKind::Switch => true,
            InstKind::Return | InstKind::Unreachable | InstKind::Alloca { .. } => true,
            // The vectorizers make these only of what the host has given them.
            InstKind::Opaque(_) | InstKind::CallVariant(_) | InstKind::DeclareScopes(_) | InstKind::Merge => true,
            InstKind::SaveStack | InstKind::RestoreStack => true,
            _ => false,
        }
    }

    fn has_op(&self, function: &Function, op: Op, inst: &Inst, ty: Type) -> bool {
        let last = inst.operands[inst.operands.len() - 1];
        let from = function.ty(last);
        match op {
            Op::Freeze => true,
            Op::Select => !is_mask(ty) && function.ty(inst.operands[0]).is_vector() == ty.is_vector(),
            Op::Cast(CastOp::Bitcast) => {
                from == ty || (from.is_vector() == ty.is_vector() && !is_mask(from) && !is_mask(ty))
            }
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) if !ty.is_vector() => true,
            Op::Cast(CastOp::SExt) if is_mask(from) => self.has_element(ty.element()),
            _ if converts(op) => self.lists(Operation::Convert(op, ty.element()), from),
            Op::Binary(shift) if shift.is_shift() && self.lists(Operation::ShiftAll(shift), from) => {
                let has_one_amount = function.constant_bits(last).is_some() || function.splat_source(last).is_some();
                has_one_amount || self.lists(op.into(), from)
            }
            _ => self.lists(op.into(), from),
        }
    }

    /// Whether it has an operation on vectors or scalars like `ty`.
    pub(crate) fn lists(&self, operation: Operation, ty: Type) -> bool {
        let key = (operation, ty.element());
        if ty.is_vector() {
            self.on_vectors.contains(&key) && (ty.element() == Scalar::BOOL || self.has_element(ty.element()))
        } else {
            self.on_scalars.contains(&key)
        }
    }
}
