//! Pure operations that work lane by lane, and their flags. Instructions and recipes share them.

use std::fmt;

/// Defines a fieldless enum whose variants each have a name in text.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in text.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The variant with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

named_enum! {
    /// Arithmetic on two operands of the result's type. A shift by the width or more is poison. An integer division
    /// by zero or poison, or a signed one that overflows, is undefined behaviour.
    #[non_exhaustive]
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

named_enum! {
    /// A conversion to the result's type. Only `bitcast` may change the number of lanes; lane 0 is the lowest bits.
    #[non_exhaustive]
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bitcast = "bitcast",
    }
}

named_enum! {
    /// A comparison of integers or pointers.
    IntPredicate {
        Eq = "eq", Ne = "ne", Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
        Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
    }
}

named_enum! {
    /// A comparison of floats. With a NaN, the ordered ones are false and the unordered ones true.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

named_enum! {
    /// A built-in function with the meaning of LLVM's intrinsic of the same name. All operands have one type, which
    /// is the result's too, except for the saturating conversions and the three-way comparisons.
    #[non_exhaustive]
    Intrinsic {
        Abs = "abs", SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
        SAddSat = "sadd.sat", UAddSat = "uadd.sat", SSubSat = "ssub.sat", USubSat = "usub.sat",
        FShl = "fshl", FShr = "fshr", CtPop = "ctpop", Ctlz = "ctlz", Cttz = "cttz",
        BSwap = "bswap", BitReverse = "bitreverse", SCmp = "scmp", UCmp = "ucmp",
        Sqrt = "sqrt", FAbs = "fabs", CopySign = "copysign", Floor = "floor", Ceil = "ceil", Trunc = "trunc",
        Round = "round", RoundEven = "roundeven", Rint = "rint", NearbyInt = "nearbyint",
        MinNum = "minnum", MaxNum = "maxnum", Minimum = "minimum", Maximum = "maximum",
        Fma = "fma", FMulAdd = "fmuladd", FpToSiSat = "fptosi.sat", FpToUiSat = "fptoui.sat",
    }
}

named_enum! {
    /// How the lanes of a vector are combined into one.
    #[non_exhaustive]
    ReduceOp {
        Add = "add", Mul = "mul", And = "and", Or = "or", Xor = "xor",
        SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
        FAdd = "fadd", FMul = "fmul", FMin = "fmin", FMax = "fmax", FMinimum = "fminimum", FMaximum = "fmaximum",
    }
}

/// A pure operation. On vectors it works on each lane alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `left, right`
    Binary(BinaryOp),
    /// `value`
    Cast(CastOp),
    /// `left, right`
    ICmp(IntPredicate),
    /// `left, right`
    FCmp(FloatPredicate),
    /// `value`, with its sign bit flipped.
    FNeg,
    /// `condition, if_true, if_false`. The condition is a scalar or has the result's lanes. Poison in the operand
    /// that is not chosen does no harm.
    Select,
    /// `value`, or any fixed value in the place of poison.
    Freeze,
    /// The intrinsic's operands.
    Intrinsic(Intrinsic),
}

bitflags::bitflags! {
    /// Promises about an operation's operands, and liberties that may be taken with floats.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Flags: u32 {
        /// Unsigned wrapping is poison.
        const NUW = 1;
        /// Signed wrapping is poison. On `abs`: the least integer gives poison.
        const NSW = 1 << 1;
        /// A division or right shift that loses bits is poison.
        const EXACT = 1 << 2;
        /// An `or` whose operands share a bit is poison.
        const DISJOINT = 1 << 3;
        /// A negative operand of `zext` or `uitofp` gives poison.
        const NNEG = 1 << 4;
        /// A comparison of integers of different signs is poison.
        const SAMESIGN = 1 << 5;
        /// An address that leaves its object is poison. Implies what `NUSW` says.
        const INBOUNDS = 1 << 6;
        /// An address that wraps, with its offset read as signed, is poison.
        const NUSW = 1 << 7;
        /// `ctlz` or `cttz` of zero is poison.
        const ZERO_POISON = 1 << 8;
        /// A NaN operand or result gives poison.
        const NNAN = 1 << 9;
        /// An infinite operand or result gives poison.
        const NINF = 1 << 10;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 11;
        /// A division may become a multiplication by the reciprocal.
        const ARCP = 1 << 12;
        /// A multiplication and an addition may be fused.
        const CONTRACT = 1 << 13;
        /// Functions may be approximated.
        const AFN = 1 << 14;
        /// Operations may be reassociated.
        const REASSOC = 1 << 15;
        /// On the `freeze` of a pointer or an `i64`: the back end must forget where it came from. A
        /// [speculative](crate::Access::is_speculative) load may be larger than the object that its pointer came from.
        const LAUNDER = 1 << 16;
    }
}

impl Flags {
    /// All fast-math flags.
    pub const FAST: Self = Self::NNAN.union(Self::NINF).union(Self::LIBERTIES);
    const LIBERTIES: Self = Self::NSZ.union(Self::ARCP).union(Self::CONTRACT).union(Self::AFN).union(Self::REASSOC);

    /// These flags, less those that can make a result poison.
    pub fn without_poison(self) -> Self {
        self & Self::LIBERTIES
    }
}

/// Each flag in lower case, with a space before it.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
    }
}

impl BinaryOp {
    /// Whether the operands are floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }

    /// Whether this is an integer division or remainder, which may trap.
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    /// Whether this is a shift.
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    /// Whether the operands may be swapped.
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul)
    }
}

impl IntPredicate {
    /// The comparison that holds exactly when this one does not.
    pub fn inverse(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Ult => Self::Uge,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
            Self::Uge => Self::Ult,
            Self::Slt => Self::Sge,
            Self::Sle => Self::Sgt,
            Self::Sgt => Self::Sle,
            Self::Sge => Self::Slt,
        }
    }

    /// The same comparison, for swapped operands.
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Ult => Self::Ugt,
            Self::Ule => Self::Uge,
            Self::Ugt => Self::Ult,
            Self::Uge => Self::Ule,
            Self::Slt => Self::Sgt,
            Self::Sle => Self::Sge,
            Self::Sgt => Self::Slt,
            Self::Sge => Self::Sle,
        }
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }
}

impl FloatPredicate {
    /// The same comparison, for swapped operands.
    pub fn swapped(self) -> Self {
        use FloatPredicate::*;
        let mut pairs =
            [(Ogt, Olt), (Oge, Ole), (Ugt, Ult), (Uge, Ule)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        pairs.find(|&(one, _)| one == self).map_or(self, |(_, other)| other)
    }
}

impl Intrinsic {
    /// The number of operands.
    pub fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            Abs | CtPop | Ctlz | Cttz | BSwap | BitReverse | Sqrt | FAbs | Floor | Ceil | Trunc | Round | RoundEven
            | Rint | NearbyInt | FpToSiSat | FpToUiSat => 1,
            SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat | SCmp | UCmp | CopySign | MinNum
            | MaxNum | Minimum | Maximum => 2,
            FShl | FShr | Fma | FMulAdd => 3,
        }
    }

    /// Whether the operands are floats.
    pub fn takes_floats(self) -> bool {
        use Intrinsic::*;
        match self {
            Abs | SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat | FShl | FShr | CtPop | Ctlz
            | Cttz | BSwap | BitReverse | SCmp | UCmp => false,
            Sqrt | FAbs | CopySign | Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt | MinNum | MaxNum
            | Minimum | Maximum | Fma | FMulAdd | FpToSiSat | FpToUiSat => true,
        }
    }

    /// Whether the result has a type of its own.
    pub fn changes_type(self) -> bool {
        matches!(self, Self::SCmp | Self::UCmp | Self::FpToSiSat | Self::FpToUiSat)
    }
}

impl ReduceOp {
    /// The operation that combines two lanes.
    pub fn op(self) -> Op {
        match self {
            Self::Add => Op::Binary(BinaryOp::Add),
            Self::Mul => Op::Binary(BinaryOp::Mul),
            Self::And => Op::Binary(BinaryOp::And),
            Self::Or => Op::Binary(BinaryOp::Or),
            Self::Xor => Op::Binary(BinaryOp::Xor),
            Self::FAdd => Op::Binary(BinaryOp::FAdd),
            Self::FMul => Op::Binary(BinaryOp::FMul),
            Self::SMin => Op::Intrinsic(Intrinsic::SMin),
            Self::SMax => Op::Intrinsic(Intrinsic::SMax),
            Self::UMin => Op::Intrinsic(Intrinsic::UMin),
            Self::UMax => Op::Intrinsic(Intrinsic::UMax),
            Self::FMin => Op::Intrinsic(Intrinsic::MinNum),
            Self::FMax => Op::Intrinsic(Intrinsic::MaxNum),
            Self::FMinimum => Op::Intrinsic(Intrinsic::Minimum),
            Self::FMaximum => Op::Intrinsic(Intrinsic::Maximum),
        }
    }

    /// Whether the order of lanes changes the result, so that [`InstKind::Reduce`](crate::InstKind::Reduce) takes a
    /// start value.
    pub fn rounds(self) -> bool {
        matches!(self, Self::FAdd | Self::FMul)
    }

    /// Whether combining a value twice is the same as combining it once.
    pub fn is_idempotent(self) -> bool {
        !matches!(self, Self::Add | Self::Mul | Self::Xor | Self::FAdd | Self::FMul)
    }
}

impl Op {
    /// The number of operands.
    pub fn arity(self) -> usize {
        match self {
            Self::Cast(_) | Self::FNeg | Self::Freeze => 1,
            Self::Binary(_) | Self::ICmp(_) | Self::FCmp(_) => 2,
            Self::Select => 3,
            Self::Intrinsic(intrinsic) => intrinsic.arity(),
        }
    }

    /// Whether the first two operands may change places.
    pub fn is_commutative(self) -> bool {
        use Intrinsic::*;
        match self {
            Self::Binary(op) => op.is_commutative(),
            Self::ICmp(predicate) => predicate.swapped() == predicate,
            Self::FCmp(predicate) => predicate.swapped() == predicate,
            Self::Intrinsic(op) => {
                matches!(op, SMin | SMax | UMin | UMax | SAddSat | UAddSat | Minimum | Maximum | Fma | FMulAdd)
            }
            _ => false,
        }
    }

    /// Whether this is an integer division or remainder, the only operations that may trap.
    pub fn is_division(self) -> bool {
        matches!(self, Self::Binary(op) if op.is_division())
    }
}

impl From<BinaryOp> for Op {
    fn from(op: BinaryOp) -> Self {
        Self::Binary(op)
    }
}

impl From<CastOp> for Op {
    fn from(op: CastOp) -> Self {
        Self::Cast(op)
    }
}

impl From<IntPredicate> for Op {
    fn from(predicate: IntPredicate) -> Self {
        Self::ICmp(predicate)
    }
}

impl From<FloatPredicate> for Op {
    fn from(predicate: FloatPredicate) -> Self {
        Self::FCmp(predicate)
    }
}

impl From<Intrinsic> for Op {
    fn from(intrinsic: Intrinsic) -> Self {
        Self::Intrinsic(intrinsic)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(op) => op.fmt(f),
            Self::Cast(op) => op.fmt(f),
            Self::ICmp(predicate) => write!(f, "icmp {predicate}"),
            Self::FCmp(predicate) => write!(f, "fcmp {predicate}"),
            Self::FNeg => f.write_str("fneg"),
            Self::Select => f.write_str("select"),
            Self::Freeze => f.write_str("freeze"),
            Self::Intrinsic(intrinsic) => intrinsic.fmt(f),
        }
    }
}
