//! Instructions.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::target::Cycles;
use crate::{
    Access, BinaryOp, Block, Flags, HostOp, Intrinsic, LimitedOp, Op, ReduceOp, ScalableOp, ScopeList, TargetInst,
    Value,
};

/// Names something that only the host knows, such as the text of an instruction or of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u32);

/// A place in the source program. The host turns it into a file, a line and a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(pub u32);

bitflags::bitflags! {
    /// What an instruction may do besides giving its result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        /// It may read memory.
        const READS = 1;
        /// It may write memory, or do something else that can be observed.
        const WRITES = 1 << 1;
        /// Some operands make it undefined behaviour, so it must stay under its guards.
        const NEEDS_GUARD = 1 << 2;
        /// Control may not reach the next instruction: it may trap, unwind or never return.
        const MAY_LEAVE = 1 << 3;
        /// It must not be copied or put under other conditions.
        const CONVERGENT = 1 << 4;
        /// It only informs an optimizer, as an assumption does, and may be dropped.
        const HINT = 1 << 5;
    }
}

impl Effects {
    /// What to assume of an instruction that nothing is known about.
    pub const UNKNOWN: Self = Self::READS.union(Self::WRITES).union(Self::NEEDS_GUARD).union(Self::MAY_LEAVE);
}

/// An instruction that this IR does not model. A copy with other operands of the same types is valid too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Opaque {
    /// How the host finds the instruction again.
    pub id: HostId,
    /// What to call it in messages: an opcode, or `call NAME`.
    pub name: Box<str>,
    /// What sort of instruction it is. Passes go by this, and never by its name.
    pub kind: OpaqueKind,
    /// What else, besides its operands, tells it from others of that name; often empty. It only goes into hashes.
    pub detail: Box<str>,
    /// What it may do.
    pub effects: Effects,
    /// Whether it ends its block. Its successors are then in [`Inst::blocks`].
    pub is_terminator: bool,
    /// Whether it must follow the phis of its block directly, as a landing pad must. Edges into it cannot be split.
    pub is_pad: bool,
    /// Whether it only uses its pointers: no copy of one outlives it, or is its result.
    pub keeps_no_pointer: bool,
    /// Whether it is a call that the back end turns into a few instructions of its own, as it does most intrinsics.
    pub is_inline: bool,
    /// For a call, the functions that do the same on vectors. The operands are then exactly the arguments.
    pub variants: Vec<VectorVariant>,
    /// For a call of a pure function, how long one of many takes, if that is known.
    pub time: Option<Cycles>,
    /// What it computes, if a loop's vector form can do that with operations of this IR.
    pub meaning: Option<Meaning>,
}

/// The sorts of [`Opaque`] instruction that some pass treats in a way of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpaqueKind {
    /// A call, with its callee if that is known.
    Call(Option<Box<str>>),
    /// Arithmetic that heeds the floating-point environment.
    StrictFloat,
    /// A call that must be followed directly by a return.
    LastCall,
    /// It makes an object in the function's frame, whose size is its operand, if it has one.
    Alloca,
    /// It does what [`InstKind::Merge`] does.
    Merge,
    /// It marks where something is to be counted, until the passes are through. Its id means nothing to a host.
    Probe,
    /// It adds its operand, an `i64`, to one of the function's counters. Its id is the number of that counter.
    Count,
    /// Anything else.
    #[default]
    Other,
}

/// What an [`Opaque`] instruction does, though its types or its form are the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Meaning {
    /// `left, right`: a pair of the wrapped sum, difference or product, and of whether it overflowed. The flag says
    /// whether the operands are signed.
    Checked {
        /// The operation.
        op: BinaryOp,
        /// Whether overflow is that of signed numbers.
        signed: bool,
    },
    /// `aggregate`: its member with this index.
    Member(u32),
    /// It starts or ends the lifetime of the stack slot that its pointer names. All such instructions for one slot may be
    /// dropped together.
    Lifetime,
    /// `float`: its square root. It has no effect unless the float is less than zero.
    SquareRoot,
    /// `float`: the integer that this intrinsic rounds it to. It has no effect if that fits the result.
    RoundToInteger(Intrinsic),
    /// `to, from, bytes, ...`: copies so many bytes, as if by way of a buffer.
    Copy,
    /// `to, byte, bytes, ...`: sets so many bytes to one value.
    Fill,
    /// `a, b, c, d`, all `f32`: the complex quotient `(a + bi) / (c + di)` as a vector of two, rounded as some library does it.
    ComplexQuotient,
}

impl Opaque {
    /// An instruction in the middle of a block. One that is named `call` or `call NAME` is a [call](OpaqueKind::Call).
    pub fn new(id: HostId, name: &str, effects: Effects) -> Self {
        let kind = match name.strip_prefix("call ") {
            Some(callee) => OpaqueKind::Call(Some(callee.into())),
            None if name == "call" => OpaqueKind::Call(None),
            None => OpaqueKind::Other,
        };
        Self {
            id,
            name: name.into(),
            kind,
            detail: Box::default(),
            effects,
            is_terminator: false,
            is_pad: false,
            keeps_no_pointer: false,
            is_inline: false,
            variants: Vec::new(),
            time: None,
            meaning: None,
        }
    }

    /// The widest variant that can do `lanes` lanes in a whole number of calls.
    pub fn variant_for(&self, lanes: u32) -> Option<&VectorVariant> {
        self.variants.iter().filter(|variant| lanes.is_multiple_of(variant.lanes)).max_by_key(|variant| variant.lanes)
    }
}

/// A pure function that takes a vector for each argument of a scalar function, and gives a vector of its results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VectorVariant {
    /// The function's symbol.
    pub name: Arc<str>,
    /// The lanes of each argument and of the result.
    pub lanes: u32,
    /// How long one of many calls takes, if that is known.
    pub time: Option<Cycles>,
}

impl VectorVariant {
    /// The function `name`, on vectors of `lanes` lanes.
    pub fn new(name: &str, lanes: u32) -> Self {
        Self { name: name.into(), lanes, time: None }
    }
}

/// What one index of a [`Gep`] adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GepStep {
    /// The index, read as signed, times this many bytes.
    Scaled(u64),
    /// This many bytes. The index is a constant that names a field, and matters only to the host.
    Field(u64),
}

/// Address arithmetic: one step for each operand after the base.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Gep {
    /// The steps, in order.
    pub steps: SmallVec<[GepStep; 1]>,
    /// The host's type that the steps were worked out from, if any.
    pub source_type: Option<HostId>,
}

impl Gep {
    /// Address arithmetic with these steps.
    pub fn new(steps: impl IntoIterator<Item = GepStep>, source_type: Option<HostId>) -> Self {
        Self { steps: steps.into_iter().collect(), source_type }
    }
}

/// Combines two vectors lane by lane and adds each group of neighbouring lanes into one wider lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum GroupSum {
    /// Absolute differences of unsigned bytes, eight to an `i64`.
    AbsDiffBytes,
    /// Products of signed 16-bit integers, two to an `i32`.
    DotWords,
    /// Products of signed bytes, four to an `i32`.
    DotSignedBytes,
    /// Products of unsigned bytes, four to an `i32`.
    DotUnsignedBytes,
    /// Products of an unsigned byte on the left and a signed one on the right, four to an `i32`.
    DotMixedBytes,
    /// Products of an unsigned byte on the left and a signed one on the right, two to a signed `i16`. A sum that does
    /// not fit is poison.
    DotBytePairs,
}

impl GroupSum {
    /// The bits of a lane of the operands.
    pub fn operand_bits(self) -> u8 {
        if self == Self::DotWords { 16 } else { 8 }
    }

    /// The bits of a lane of the result.
    pub fn result_bits(self) -> u8 {
        match self {
            Self::AbsDiffBytes => 64,
            Self::DotBytePairs => 16,
            Self::DotWords | Self::DotSignedBytes | Self::DotUnsignedBytes | Self::DotMixedBytes => 32,
        }
    }

    /// For a dot product, whether each of its operands is signed.
    pub fn signed_operands(self) -> Option<[bool; 2]> {
        match self {
            Self::AbsDiffBytes => None,
            Self::DotWords | Self::DotSignedBytes => Some([true, true]),
            Self::DotUnsignedBytes => Some([false, false]),
            Self::DotMixedBytes | Self::DotBytePairs => Some([false, true]),
        }
    }

    /// How many lanes of the operands go into one of the result.
    pub fn group(self) -> u32 {
        (self.result_bits() / self.operand_bits()).into()
    }
}

/// What an instruction does. Each variant lists its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstKind {
    /// A pure operation, on the operands that it lists.
    Op(Op),
    /// `base, indices...`. If any operand is a vector, so is the result.
    Gep(Gep),
    /// An object in the function's frame, with no operands.
    Alloca {
        /// Its size.
        bytes: u64,
        /// Its alignment.
        align: u64,
    },
    /// No operands. It gives a mark for [`Self::RestoreStack`]. vplan makes one only in a function that
    /// [may recurse](crate::FunctionAttrs::may_recurse).
    SaveStack,
    /// `mark`. It frees each [`Self::Alloca`] that has run since the mark was made.
    RestoreStack,
    /// `address`
    Load(Access),
    /// `address, value`
    Store(Access),
    /// `address, mask, idle`. Lanes that are off read nothing and come from `idle`. A vector of addresses makes it
    /// a gather.
    MaskedLoad(Access),
    /// `address, value, mask`. A vector of addresses makes it a scatter, which stores its lanes in order.
    MaskedStore(Access),
    /// `vector, index`
    Extract,
    /// `vector, element, index`
    Insert,
    /// `left, right`. Each entry picks a lane of the two laid end to end; `None` gives poison.
    Shuffle(Box<[Option<u32>]>),
    /// `vector`, or `start, vector` if the operation [rounds](ReduceOp::rounds). Those go through the lanes in order
    /// unless [`Flags::REASSOC`] is set.
    Reduce(ReduceOp),
    /// `left, right`
    GroupSum(GroupSum),
    /// `start, vector, mask`. Each lane is that of `vector` at the last lane so far that is on, or else its own of
    /// `start`. It is made only for a target that [has it](crate::target::Target::fill_lanes).
    Fill {
        /// Whether each lane looks at the whole mask, and not only up to itself.
        is_total: bool,
    },
    /// `table, indices`. Each lane is that of the table which its `i8` index names, unsigned; poison if there is none.
    Lookup,
    /// The operands that the instruction lists. Only legalization makes one.
    Target(TargetInst),
    /// `floats`, unchanged. The back end must not combine what made them with what uses them. Only legalization makes one.
    Fence,
    /// The arguments of a pure function with this symbol.
    CallVariant(Arc<str>),
    /// Starts new instances of these scopes: accesses before and after it are not compared by them.
    DeclareScopes(ScopeList),
    /// Marks the header of a structured construct. [`Inst::blocks`] has its merge block and, for a loop, its continue
    /// block.
    Merge,
    /// One value for each of [`Inst::blocks`], which has an entry for each edge into the block.
    Phi,
    /// No operands; one successor.
    Jump,
    /// `condition`; the successors for true and for false.
    Branch,
    /// `value, constants...`; the default successor, then one for each constant.
    Switch,
    /// The result, if the function has one.
    Return,
    /// Reaching it is undefined behaviour.
    Unreachable,
    /// Every value that the instruction uses.
    Opaque(Arc<Opaque>),
    /// The operands of a host's own operation, all with the lanes of the result. Before legalization, those may be any number.
    Host(HostOp),
    /// The operands that the operation lists. It is made only for a target that has [scalable vectors](crate::target::Target::scalable).
    Scalable(ScalableOp),
    /// The operands that the operation lists, and a length.
    Limited(LimitedOp),
}

/// An instruction. The [`Value`] that it defines is also its id.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inst {
    /// What it does.
    pub kind: InstKind,
    /// Its operands, in the order that the kind gives.
    pub operands: SmallVec<[Value; 3]>,
    /// The successors of a terminator, or the incoming blocks of a phi.
    pub blocks: SmallVec<[Block; 2]>,
    /// Its flags.
    pub flags: Flags,
    /// Where in the source it comes from.
    pub location: Option<Location>,
}

impl Inst {
    /// An instruction with no blocks, flags or location.
    pub fn new(kind: InstKind, operands: &[Value]) -> Self {
        Self { kind, operands: operands.into(), blocks: SmallVec::new(), flags: Flags::empty(), location: None }
    }

    /// The same, with these successors or incoming blocks.
    pub fn with_blocks(self, blocks: &[Block]) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    /// The same, with these flags.
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// The pure operation that this is, if it is one.
    pub fn op(&self) -> Option<Op> {
        if let InstKind::Op(op) = self.kind { Some(op) } else { None }
    }

    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        match &self.kind {
            InstKind::Opaque(opaque) => opaque.is_terminator,
            kind => matches!(
                kind,
                InstKind::Jump | InstKind::Branch | InstKind::Switch | InstKind::Return | InstKind::Unreachable
            ),
        }
    }

    /// The value that a phi takes from `block`.
    pub fn incoming(&self, block: Block) -> Option<Value> {
        self.blocks.iter().position(|&from| from == block).map(|index| self.operands[index])
    }

    /// What it may do besides giving its result and, for a terminator, moving on.
    pub fn effects(&self) -> Effects {
        let of_address = |access: &Access| {
            Effects::NEEDS_GUARD | if access.may_trap { Effects::MAY_LEAVE } else { Effects::empty() }
        };
        match &self.kind {
            InstKind::Op(op) if op.is_division() => Effects::NEEDS_GUARD,
            InstKind::Load(access) | InstKind::MaskedLoad(access) => Effects::READS | of_address(access),
            InstKind::Store(access) | InstKind::MaskedStore(access) => Effects::WRITES | of_address(access),
            InstKind::Limited(LimitedOp::Store(access)) => Effects::WRITES | of_address(access),
            InstKind::Scalable(ScalableOp::FirstFaultLoad(access))
            | InstKind::Limited(LimitedOp::Load(access) | LimitedOp::FirstFaultLoad(access)) => {
                Effects::READS | of_address(access)
            }
            InstKind::Alloca { .. } | InstKind::Unreachable | InstKind::CallVariant(_) => Effects::NEEDS_GUARD,
            InstKind::SaveStack | InstKind::RestoreStack => Effects::READS | Effects::WRITES | Effects::NEEDS_GUARD,
            InstKind::DeclareScopes(_) => Effects::HINT,
            InstKind::Merge => Effects::CONVERGENT,
            InstKind::Opaque(opaque) => opaque.effects,
            InstKind::Op(_)
            | InstKind::Host(_)
            | InstKind::Gep(_)
            | InstKind::Extract
            | InstKind::Insert
            | InstKind::Shuffle(_)
            | InstKind::Reduce(_)
            | InstKind::GroupSum(_)
            | InstKind::Fill { .. }
            | InstKind::Lookup
            | InstKind::Scalable(_)
            | InstKind::Limited(_)
            | InstKind::Target(_)
            | InstKind::Fence
            | InstKind::Phi
            | InstKind::Jump
            | InstKind::Branch
            | InstKind::Switch
            | InstKind::Return => Effects::empty(),
        }
    }
}
