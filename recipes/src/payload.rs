//! What tells recipes of one variant apart.

use std::sync::Arc;

use vplan_ir::{Access, Effects, GroupSum, HostOp, Intrinsic, Op, Opaque, ReduceOp, Scalar};

use crate::{BitOrder, Memory, Table};

/// An operation that the source loop does not have, but its vector form needs. Each variant lists its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Opcode {
    /// `mask`, inverted.
    Not,
    /// `first, second`. False where `first` is, even if `second` is poison there.
    LogicalAnd,
    /// `index, end`: on in the lanes whose iteration `index + lane` is before `end`. The payload is the width of the
    /// elements that the mask will govern, at which a target without mask registers should compare.
    ActiveLaneMask(u8),
    /// `previous, current`: the last lane of the first, then all but the last lane of the second.
    Splice,
    /// `value`: its last lane.
    ExtractLast,
    /// `value, mask`: the last lane that is on. At least one is.
    ExtractLastActive,
    /// `value, lane`: that lane, or poison if there is none with that number.
    ExtractLane,
    /// `mask`: the number of the first lane that is on, as an `i64`; the number of lanes if none is.
    FirstLane,
    /// `mask`: the number of the last lane that is on, as an `i64`; -1 if none is.
    LastLane,
    /// `mask`: how many lanes are on, as an `i64`.
    CountLanes,
    /// One uniform operand for each lane: the vector of them.
    Lanes,
    /// `start, value`: in each lane, the uniform `start` combined with the lanes of `value` up to and including that
    /// one. They are integers.
    Scan(ReduceOp),
    /// `start, value, mask`: in each lane, the last lane of `value` up to and including that one that is on, or else the
    /// uniform `start`.
    Fill,
    /// `mask`: has no result. The stage must end before the round if any lane is on. It stands for that side exit while
    /// a loop's body is one block.
    ExitIf,
    /// `mask`: whether any lane is on.
    AnyLane,
    /// `mask`: whether every lane is on.
    AllLanes,
    /// `value`: all its lanes combined, in any order.
    ReductionResult(ReduceOp),
    /// `left, right`. The result has fewer lanes than they have.
    GroupSum(GroupSum),
    /// `index, address`: in each lane, the entry that the `i8` index names, unsigned, in the table at the uniform address; poison
    /// if there is none. The table is the same for as long as the plan runs.
    Lookup(Table),
    /// `mask`, of at most 64 lanes: an `i64` with a bit for each, from the lowest on.
    PackBits,
    /// One uniform integer for each part, with a bit for each lane and at least 8: the mask of those bits.
    UnpackBits {
        /// How the bits of each byte are ordered.
        order: BitOrder,
        /// The width of the elements that the mask will govern.
        bits: u8,
    },
    /// `index, end`: the first lanes of one scalable vector, as many as the machine takes of the iterations from `index` up to `end`, of which there is one at least.
    /// It takes all if they fit, and otherwise at least half of the lanes.
    TakeLanes,
    /// `mask`, whose lanes that are on come first: how many those are, as an `i64`. It is expected to be all.
    Length,
    /// `condition`: to the first successor if it holds, else to the second. At the end of a loop, it leaves if it holds.
    BranchOnCond,
    /// `index, end`: at the end of a loop, leaves if they are equal.
    BranchOnCount,
    /// `value, constants...`: to the successor after the first that has this constant, else to the first.
    Switch,
}

impl Opcode {
    /// Whether it ends a block.
    pub(crate) fn is_branch(self) -> bool {
        matches!(self, Self::BranchOnCond | Self::BranchOnCount | Self::Switch)
    }
}

/// What a widened call calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callee {
    /// The vector form of an intrinsic.
    Intrinsic(Intrinsic),
    /// A pure function that has [variants](Opaque::variants). The widest that divides VF is used.
    Library(Arc<Opaque>),
    /// A host's own operation, at any VF.
    Host(HostOp),
}

/// What a scalar instruction does. Each variant lists its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// A pure operation, on the operands that it lists.
    Op(Op),
    /// `base, index`: the address `base + index * scale`, with this scale.
    Gep(u64),
    /// `address`
    Load(Arc<Memory>),
    /// `address, value`
    Store(Arc<Memory>),
    /// The operands of an instruction that only the host knows.
    Opaque(Arc<Opaque>),
    /// The operands of a host's own operation.
    Host(HostOp),
}

impl Operation {
    /// What it may do besides giving its result.
    pub fn effects(&self) -> Effects {
        match self {
            Self::Op(op) if op.is_division() => Effects::NEEDS_GUARD,
            Self::Op(_) | Self::Gep(_) | Self::Host(_) => Effects::empty(),
            Self::Load(_) => Effects::READS | Effects::NEEDS_GUARD,
            Self::Store(_) => Effects::WRITES | Effects::NEEDS_GUARD,
            Self::Opaque(opaque) => opaque.effects,
        }
    }
}

/// How an induction moves from one iteration to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// The step is added. For a pointer it is a number of bytes.
    Add,
    /// A float's step is subtracted.
    Subtract,
}

/// Accesses to the fields of records, one record for each iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// The fields in a record, all of one size.
    pub factor: u32,
    /// The fields that are accessed, ascending from 0, each with its access. The others are gaps.
    pub members: Vec<(u32, Arc<Memory>)>,
    /// Whether each iteration's record lies before that of the one before.
    pub is_reverse: bool,
    /// Whether the records lie anywhere, and not end to end. Each is then one access of at most 128 bits, with no gap or mask.
    pub is_scattered: bool,
}

impl Group {
    /// A group with these members.
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn new(factor: u32, members: Vec<(u32, Arc<Memory>)>, is_reverse: bool) -> Self {
        assert!(!members.is_empty(), "a group has at least one member");
        Self { factor, members, is_reverse, is_scattered: false }
    }

    /// The type of each field.
    pub fn element(&self) -> Scalar {
        self.members[0].1.element
    }

    /// What holds for an access to all members at once.
    pub fn access(&self) -> Access {
        let first = self.members[0].1.access;
        let mut access = Access::aligned(first.align.min(self.element().bytes()));
        access.is_speculative = self.members.iter().any(|(_, memory)| memory.access.is_speculative);
        access.tag = first
            .tag
            .filter(|_| !self.has_gaps() && self.members.iter().all(|(_, memory)| memory.access.tag == first.tag));
        access
    }

    /// Whether some field is not accessed.
    pub fn has_gaps(&self) -> bool {
        self.members.len() < self.factor as usize
    }

    /// The fields after the last one that is accessed. In the last record, they may lie outside the object.
    pub fn trailing_gap(&self) -> u32 {
        self.members.last().map_or(0, |(field, _)| self.factor - 1 - field)
    }
}
