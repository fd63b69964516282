//! What the straight-line vectorizer did with each seed, and why.

use std::fmt;

use vplan_ir::Location;

/// The name of the pass that tries seeds.
pub(crate) const PASS: &str = "bottom-up-vec";

/// What a tree of bundles starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SeedKind {
    /// Stores to consecutive addresses.
    Stores,
    /// The leaves of a tree of one associative operation.
    Reduction,
    /// The scalars that a chain of inserts puts into a vector, or that shifts join into one wide integer.
    Inserts,
    /// Like phis of one block.
    Phis,
    /// Like operations whose results are used one by one.
    Results,
}

impl SeedKind {
    /// The stable name in remarks.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stores => "stores",
            Self::Reduction => "reduction",
            Self::Inserts => "inserts",
            Self::Phis => "phis",
            Self::Results => "results",
        }
    }
}

/// How a bundle is made from vectors that exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reuse {
    /// It is one vector.
    AsItIs,
    /// Its lanes are in one vector, in another order or with others.
    Shuffled,
    /// Its lanes are in several vectors.
    Collected,
}

crate::remark::reasons! {
    /// Why the values of a bundle are computed one by one, and then put into a vector.
    PackReason {
        NotInstructions = "not-instructions": "a value is a constant or an argument",
        DifferentBlocks = "different-blocks": "the instructions are in different blocks",
        RepeatedInstructions = "repeated-instructions": "an instruction is in more than one lane",
        DifferentOpcodes = "different-opcodes": "the instructions have different opcodes or predicates",
        DifferentTypes = "different-types": "the instructions have operands of different types",
        DifferentMathFlags = "different-math-flags": "the instructions have different fast-math flags",
        DifferentWrapFlags = "different-wrap-flags": "the instructions have different flags about wrapping",
        NotConsecutive = "not-consecutive": "the addresses are not consecutive",
        NonTemporal = "non-temporal": "an access is to bypass the cache, which a vector of these would not do",
        CannotSchedule = "cannot-schedule": "one instruction has to wait for another, perhaps through memory",
        Unimplemented = "unimplemented": "vplan has no vector form for the instructions",
        Infeasible = "infeasible": "the instructions can have no vector form",
        Costly = "costly": "vectors would take longer to compute the values",
        TooLarge = "too-large": "the tree is too large, or its instructions are too far apart",
    }
}

/// What becomes of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// One vector instruction does the work of its instructions.
    Widen,
    /// Its values are in vectors already.
    Reuse(Reuse),
    /// Its values are put into a vector one by one.
    Pack(PackReason),
}

impl Verdict {
    /// The stable name in remarks, without the reason for packing.
    pub fn name(self) -> &'static str {
        match self {
            Self::Widen => "widen",
            Self::Reuse(Reuse::AsItIs) => "reuse",
            Self::Reuse(Reuse::Shuffled) => "reuse-shuffled",
            Self::Reuse(Reuse::Collected) => "reuse-collected",
            Self::Pack(_) => "pack",
        }
    }

    /// Why the bundle is packed, if it is.
    pub fn reason(self) -> Option<PackReason> {
        if let Self::Pack(reason) = self { Some(reason) } else { None }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.reason().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

/// Values that were wanted side by side in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bundle {
    /// Where the first that has a place is.
    pub location: Option<Location>,
    /// How many there are. One may itself be a vector.
    pub values: u32,
    /// What became of them.
    pub verdict: Verdict,
}

/// The report on one seed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Seed {
    /// The name of the pass.
    pub pass: &'static str,
    /// Its kind.
    pub kind: SeedKind,
    /// Where it is.
    pub location: Option<Location>,
    /// How many stores, leaves or scalars it has.
    pub values: u32,
    /// Whether the vector code was kept.
    pub is_vectorized: bool,
    /// The cycles that the replaced code is expected to take, if anything could be widened.
    pub cycles_before: Option<f64>,
    /// The same for the new code.
    pub cycles_after: Option<f64>,
    /// How many run-time checks of addresses guard the vector code of its block.
    pub checks: u32,
    /// The bundles of its tree, from the seed outwards.
    pub bundles: Vec<Bundle>,
}
