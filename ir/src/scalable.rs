//! The instructions for vectors whose length only the machine knows. No shuffle can list the lanes of those.

use std::fmt;

use crate::{Access, Builder, Inst, InstKind, ReduceOp, Scalar, Type, Value};

/// An operation on [scalable](Type::scalable) vectors. Each variant lists its operands. Counts and lane numbers are `i64`.
///
/// A *leading* mask has its first lanes on, which may be none or all, and the others off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScalableOp {
    /// No operands: the machine's `vscale`.
    VScale,
    /// `scalar`, in every lane.
    Splat,
    /// No operands: the number of each lane, truncated to the element.
    LaneNumbers,
    /// `index, end`: the leading mask of the lanes for which `index + lane` is less than `end`, with no wrapping.
    ActiveLanes,
    /// `count`: how many of so many iterations the machine takes in a round of this many lanes times `vscale`. It takes all
    /// if they fit, and otherwise at least half of a round.
    RoundLength(u32),
    /// `vector`, backward.
    Reverse,
    /// `previous, current`: the last lane of the first, then all but the last lane of the second.
    Splice,
    /// `idle, vector, amount`: so many lanes of `idle`, then the first lanes of `vector`. The amount is less than the lanes.
    SlideUp,
    /// `vector, mask`: the lanes that are on, end to end, and poison after them.
    Compress,
    /// `mask`: the number of the first lane that is on, or the number of lanes if none is.
    FirstOn,
    /// `mask`: how many lanes are on.
    CountOn,
    /// `records`: one field of each.
    Field {
        /// The fields in a record.
        factor: u32,
        /// Which of them.
        field: u32,
    },
    /// One vector for each of 2 to 8 fields: the records, end to end.
    Interleave,
    /// `address, leading mask`. Lane 0 is read as by a masked load. The load may stop at any later lane, and does before one
    /// that would fault. The lanes that it has not read are poison.
    FirstFaultLoad(Access),
    /// `load`, which is a [`Self::FirstFaultLoad`]: the leading mask of the lanes that it has read.
    LanesRead,
}

/// An operation that ends at some lane, as each of RISC-V's does. Its last operand is that *length*: an `i32` that is no more than
/// the lanes. Each variant lists the others. A lane is *on* if it is before the length and the mask has it on.
///
/// Only legalization makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LimitedOp {
    /// `address, mask`. Lanes that are off read nothing, and are poison. A vector of addresses makes it a gather.
    Load(Access),
    /// `address, value, mask`. A vector of addresses makes it a scatter.
    Store(Access),
    /// `address`: a [`ScalableOp::FirstFaultLoad`] of the lanes before the length.
    FirstFaultLoad(Access),
    /// `load`, which is a [`Self::FirstFaultLoad`], and no length: how many lanes it has read, as an `i32`.
    LengthRead,
    /// `mask, if_on, if_off`
    Select,
    /// `start, vector, mask`: the lanes that are on, combined as by [`InstKind::Reduce`].
    Reduce(ReduceOp),
    /// `mask`: how many lanes are on.
    CountOn,
}

impl ScalableOp {
    /// The most fields that a record can have.
    pub const MAX_FACTOR: u32 = 8;
}

impl InstKind {
    /// What is known of the memory that it reads or writes, if it is a load or a store of any kind.
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(access)
            | Self::Store(access)
            | Self::MaskedLoad(access)
            | Self::MaskedStore(access)
            | Self::Scalable(ScalableOp::FirstFaultLoad(access))
            | Self::Limited(LimitedOp::Load(access) | LimitedOp::Store(access) | LimitedOp::FirstFaultLoad(access)) => {
                Some(access)
            }
            _ => None,
        }
    }
}

impl Builder<'_> {
    /// An operation on scalable vectors, with a result of this type.
    pub fn scalable(&mut self, op: ScalableOp, operands: &[Value], ty: impl Into<Type>) -> Value {
        self.push(Inst::new(InstKind::Scalable(op), operands), ty)
    }

    /// A vector of the shape of `shape`, fixed or scalable, with `scalar` in each lane.
    pub fn splat_like(&mut self, scalar: Value, shape: Type) -> Value {
        let ty = shape.with_element(self.ty(scalar).element());
        match self.function.constant_bits(scalar) {
            Some(bits) => self.function.splat_bits(ty, bits),
            None if ty.is_scalable() => self.scalable(ScalableOp::Splat, &[scalar], ty),
            None => self.splat(scalar, ty.lanes()),
        }
    }

    /// The lanes that a vector of this shape has on the machine, as an `i64`.
    pub fn lane_count(&mut self, shape: Type) -> Value {
        let lanes = self.int(Scalar::I64, shape.lanes().into());
        if !shape.is_scalable() {
            return lanes;
        }
        let vscale = self.scalable(ScalableOp::VScale, &[], Scalar::I64);
        self.op_with(crate::BinaryOp::Mul, crate::Flags::NUW, &[vscale, lanes])
    }
}

impl fmt::Display for ScalableOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::VScale => "vscale",
            Self::Splat => "splat",
            Self::LaneNumbers => "lane_numbers",
            Self::ActiveLanes => "active_lanes",
            Self::RoundLength(lanes) => return write!(f, "round_length.{lanes}"),
            Self::Reverse => "reverse",
            Self::Splice => "splice",
            Self::SlideUp => "slide_up",
            Self::Compress => "compress",
            Self::FirstOn => "first_on",
            Self::CountOn => "count_on",
            Self::Field { factor, field } => return write!(f, "field.{field}_of_{factor}"),
            Self::Interleave => "interleave",
            Self::FirstFaultLoad(_) => "first_fault_load",
            Self::LanesRead => "lanes_read",
        })
    }
}

impl fmt::Display for LimitedOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Load(_) => "limited_load",
            Self::Store(_) => "limited_store",
            Self::FirstFaultLoad(_) => "limited_first_fault_load",
            Self::LengthRead => "length_read",
            Self::Select => "limited_select",
            Self::Reduce(op) => return write!(f, "limited_reduce.{op}"),
            Self::CountOn => "limited_count_on",
        })
    }
}
