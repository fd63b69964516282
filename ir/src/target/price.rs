//! The questions that a cost table answers, and the form of its answers.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul};

use crate::{BinaryOp, GroupSum, Op, ReduceOp, Scalar};

/// A time in hundredths of a cycle. Arithmetic saturates, and whatever takes in [`Self::IMPOSSIBLE`] gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cycles(pub u64);

impl Cycles {
    /// No time.
    pub const ZERO: Self = Self(0);
    /// The cost of what cannot be done.
    pub const IMPOSSIBLE: Self = Self(u64::MAX);

    /// This many whole cycles.
    pub const fn whole(cycles: u64) -> Self {
        Self(cycles.saturating_mul(100))
    }

    /// The time that is nearest to this many cycles.
    pub fn from_f64(cycles: f64) -> Self {
        Self((cycles * 100.0).round() as u64)
    }

    /// The difference, or no time at all.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The number of cycles, for printing and for ratios.
    pub fn as_f64(self) -> f64 {
        if self == Self::IMPOSSIBLE { f64::INFINITY } else { self.0 as f64 / 100.0 }
    }
}

impl Add for Cycles {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Cycles {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<u64> for Cycles {
    type Output = Self;
    #[inline]
    fn mul(self, times: u64) -> Self {
        if self == Self::IMPOSSIBLE { self } else { Self(self.0.saturating_mul(times)) }
    }
}

impl Div<u64> for Cycles {
    type Output = Self;
    fn div(self, parts: u64) -> Self {
        if self == Self::IMPOSSIBLE { self } else { Self(self.0 / parts) }
    }
}

impl Sum for Cycles {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}

/// A part of a core that works beside the others, so that the busiest one sets the pace of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// Decoding and issuing, which every instruction needs.
    Issue,
    /// Reading memory.
    Load,
    /// Writing memory.
    Store,
    /// Arithmetic and branches on general registers.
    Integer,
    /// All the pipes that work on vector registers, together.
    Vector,
    /// The pipes that multiply. On some cores they also add floats and shift.
    Multiply,
    /// The vector pipes that add floats, where they are not those that multiply.
    FloatAdd,
    /// The vector pipes that move lanes.
    Shuffle,
    /// Division and square roots.
    Divide,
}

impl Unit {
    /// Every unit.
    pub const ALL: &[Self] = &[
        Self::Issue,
        Self::Load,
        Self::Store,
        Self::Integer,
        Self::Vector,
        Self::Multiply,
        Self::FloatAdd,
        Self::Shuffle,
        Self::Divide,
    ];

    /// The letter that stands for the unit in a cost table.
    pub fn letter(self) -> char {
        match self {
            Self::Issue => 'i',
            Self::Load => 'r',
            Self::Store => 'w',
            Self::Integer => 'g',
            Self::Vector => 'v',
            Self::Multiply => 'm',
            Self::FloatAdd => 'a',
            Self::Shuffle => 's',
            Self::Divide => 'd',
        }
    }
}

/// What some work costs: how long it keeps each unit busy, and how long until its result is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Price {
    busy: [Cycles; Unit::ALL.len()],
    /// The time from the last operand to the result.
    pub latency: Cycles,
}

impl Price {
    /// Work that takes no instruction.
    pub const FREE: Self = Self { busy: [Cycles::ZERO; Unit::ALL.len()], latency: Cycles::ZERO };
    /// Work that cannot be done.
    pub const IMPOSSIBLE: Self = Self { busy: [Cycles::IMPOSSIBLE; Unit::ALL.len()], latency: Cycles::IMPOSSIBLE };

    /// The same price, with `unit` busy for `time`.
    pub fn with(mut self, unit: Unit, time: Cycles) -> Self {
        self.busy[unit as usize] = time;
        self
    }

    /// How long `unit` is busy.
    pub fn busy(&self, unit: Unit) -> Cycles {
        self.busy[unit as usize]
    }

    /// The time between repetitions that do not wait for each other: that of the busiest unit.
    pub fn throughput(&self) -> Cycles {
        self.busy.into_iter().max().unwrap_or_default()
    }

    /// One number to compare pieces of work by, when it is not known which unit will be the busiest.
    pub fn weight(&self) -> Cycles {
        (self.throughput() + self.busy(Unit::Issue)) / 2
    }
}

/// One piece of work after the other.
impl Add for Price {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        let busy = std::array::from_fn(|unit| self.busy[unit] + other.busy[unit]);
        Self { busy, latency: self.latency + other.latency }
    }
}

impl AddAssign for Price {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Copies of the work that do not wait for each other.
impl Mul<u32> for Price {
    type Output = Self;
    #[inline]
    fn mul(self, copies: u32) -> Self {
        if copies == 0 { Self::FREE } else { Self { busy: self.busy.map(|time| time * copies.into()), ..self } }
    }
}

/// One of several like parts of the work.
impl Div<u32> for Price {
    type Output = Self;
    fn div(self, parts: u32) -> Self {
        Self { busy: self.busy.map(|time| time / parts.into()), ..self }
    }
}

/// Something that a target puts a price on, given an element type and a number of lanes. One lane means scalar code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Work {
    /// An operation on operands of the element type, whose result has that type too or is a condition.
    Op(Op),
    /// An operation that turns operands of the element type into this type.
    Convert(Op, Scalar),
    /// A multiplication, division, remainder or shift whose right operand is one constant in all lanes, and no power
    /// of two unless it is a shift.
    ByConstant(BinaryOp),
    /// A load of consecutive elements.
    Load,
    /// A store of consecutive elements.
    Store,
    /// A load of consecutive elements under a mask.
    MaskedLoad,
    /// A store of consecutive elements under a mask.
    MaskedStore,
    /// A load from a base and a vector of 32-bit indices, as the target's own instruction.
    Gather,
    /// A store to a base and a vector of 32-bit indices, as the target's own instruction.
    Scatter,
    /// A load of records of this many fields, split into one vector for each field.
    Deinterleave(u32),
    /// A store of records of this many fields, from one vector for each field.
    Interleave(u32),
    /// A scalar into every lane.
    Broadcast,
    /// The lanes in the opposite order.
    Reverse,
    /// The last lane of one vector, then all but the last of another.
    Splice,
    /// Every lane out to a scalar.
    Unpack,
    /// A scalar into each lane.
    Pack,
    /// The lanes combined into one, in any order.
    Reduce(ReduceOp),
    /// A mask made by comparing this element type, moved to a general register and tested.
    TestMask,
    /// A sum of groups. The element type and the lanes are those of its operands.
    GroupSum(GroupSum),
    /// A branch that is predicted well.
    Branch,
    /// A load of elements that lie a number of bytes apart, as the target's own instruction.
    StridedLoad,
    /// A store of such elements.
    StridedStore,
    /// A load of consecutive elements that may stop short of a fault, and the question where it has stopped.
    FirstFaultLoad,
    /// The lanes that a mask has on, moved to the front of their vector.
    Compress,
    /// Every lane moved up by a number of places that is no constant.
    SlideUp,
    /// The mask of the first so many lanes.
    ActiveLanes,
    /// A sum of floats that takes the lanes in their order, as the target's own instruction.
    OrderedSum,
}

/// As a cost table names it.
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(op) => op.fmt(f),
            Self::Convert(op, result) => write!(f, "{op} to {result}"),
            Self::ByConstant(op) => write!(f, "{op} by constant"),
            Self::Load => f.write_str("load"),
            Self::Store => f.write_str("store"),
            Self::MaskedLoad => f.write_str("masked-load"),
            Self::MaskedStore => f.write_str("masked-store"),
            Self::Gather => f.write_str("gather"),
            Self::Scatter => f.write_str("scatter"),
            Self::Deinterleave(fields) => write!(f, "deinterleave {fields}"),
            Self::Interleave(fields) => write!(f, "interleave {fields}"),
            Self::Broadcast => f.write_str("broadcast"),
            Self::Reverse => f.write_str("reverse"),
            Self::Splice => f.write_str("splice"),
            Self::Unpack => f.write_str("unpack"),
            Self::Pack => f.write_str("pack"),
            Self::Reduce(op) => write!(f, "reduce {op}"),
            Self::TestMask => f.write_str("test-mask"),
            Self::GroupSum(GroupSum::AbsDiffBytes) => f.write_str("abs-diff-bytes"),
            Self::GroupSum(GroupSum::DotWords) => f.write_str("dot-words"),
            Self::GroupSum(GroupSum::DotSignedBytes) => f.write_str("dot-signed-bytes"),
            Self::GroupSum(GroupSum::DotUnsignedBytes) => f.write_str("dot-unsigned-bytes"),
            Self::GroupSum(GroupSum::DotMixedBytes) => f.write_str("dot-mixed-bytes"),
            Self::GroupSum(GroupSum::DotBytePairs) => f.write_str("dot-byte-pairs"),
            Self::Branch => f.write_str("branch"),
            Self::StridedLoad => f.write_str("strided-load"),
            Self::StridedStore => f.write_str("strided-store"),
            Self::FirstFaultLoad => f.write_str("first-fault-load"),
            Self::Compress => f.write_str("compress"),
            Self::SlideUp => f.write_str("slide-up"),
            Self::ActiveLanes => f.write_str("active-lanes"),
            Self::OrderedSum => f.write_str("ordered-sum"),
        }
    }
}
