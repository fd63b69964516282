//! What was done with each loop, or why not.

use std::sync::Arc;

use vplan::NoScalableForm;
use vplan::dump::Listing;
use vplan_ir::{Block, Location};

use crate::Tail;

/// Defines an enum of reasons or the like, each with its name in remarks and its description.
macro_rules! reasons {
    ($(#[$meta:meta])* $enum:ident { $($variant:ident = $name:literal: $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $(#[doc = $text] $variant,)*
        }

        impl $enum {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The stable name in remarks.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The same in words.
            pub fn describe(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(crate) use reasons;

reasons! {
    /// Why a loop stays scalar, or why a choice that was asked for was not taken.
    Reason {
        UnknownTarget = "unknown-target": "the target is not one that vplan knows",
        NoVectorRegisters = "no-vector-registers": "the function may not use vector registers",
        Unoptimized = "unoptimized": "the function is not to be optimized",
        StrictFloat = "strict-float": "the function reads the floating-point environment",
        OptimizedForSize = "optimized-for-size": "the function is optimized for size, and vectors would make it larger",
        Cold = "cold": "the profile shows that the loop hardly runs",
        Disabled = "disabled": "vectorization is turned off for this loop",
        AlreadyVectorized = "already-vectorized": "the loop is vectorized already, or is the remainder of one that is",
        BisectLimit = "bisect-limit": "the loop is past the bisect limit",
        OuterLoop = "outer-loop": "the loop has other loops inside it, and is not vectorized across them",
        InnerLoop = "inner-loop": "the loop runs inside the vectors of a loop around it",
        ControlFlow = "control-flow": "the loop has a branch that cannot become a mask",
        EarlyExit = "early-exit": "the loop can leave on a condition that is not safe to test for later iterations",
        UnknownTripCount = "unknown-trip-count": "the loop has no trip count, and its end is not safe to look ahead for",
        Call = "call": "a call may have side effects",
        MayTrap = "may-trap": "an access may trap, and no earlier iteration is sure to touch its page",
        NonTemporal = "non-temporal": "an access is to bypass the cache, and the loop's vectors would not be aligned for that",
        UnsupportedInstruction = "unsupported-instruction": "an instruction has no vector form",
        UnsupportedType = "unsupported-type": "a value has a type that a vector cannot hold",
        CarriedValue = "carried-value": "a value is carried from one iteration to the next in a way that lanes cannot share",
        FloatOrder = "float-order": "vectors would change the order of floating-point operations",
        Dependence = "dependence": "an iteration touches memory that a nearby one writes",
        UnknownAlias = "unknown-alias": "two accesses may touch the same memory, and no run-time check can tell",
        TooManyChecks = "too-many-checks": "too many pointers would have to be checked for overlap",
        TooLarge = "too-large": "the loop is too large to analyze",
        TooFewIterations = "too-few-iterations": "the loop has too few iterations to fill a vector",
        UnsupportedWidth = "unsupported-width": "the width, interleave count or epilogue that was asked for does not exist",
        NotRepeatable = "not-repeatable": "running an iteration twice would change the result",
        NotMaskable = "not-maskable": "a nest in fixed vectors, or a search that reads ahead within pages, cannot run under a mask",
        NotScalable = "not-scalable": "the loop cannot have the scalable vectors that were asked for",
        WithinIteration = "within-iteration": "vectors within each iteration are expected to be faster",
        NotProfitable = "not-profitable": "the scalar loop is expected to be as fast",
    }
}

reasons! {
    /// How a loop was rewritten, because its vector form is better that way.
    Reshaping {
        SplitRange = "split-range": "its range is split where a test of the counter changes, so the vectors need no test",
        ForkedAccess = "forked-access": "an access to one of several places is one masked access for each place",
        Triangle = "triangle": "its lanes join and leave an inner loop one by one, so that they stay in one row",
        Interchange = "interchange": "its nest has a schedule that puts the loops in another order",
        FastPath = "fast-path": "the vectors do its usual case, and leave any other to the scalar loop",
        Schedule = "schedule": "its nest has a schedule that leaves the loops in their order",
    }
}

/// One thing that stands in the way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Blocker {
    /// Its kind.
    pub reason: Reason,
    /// The access, call, branch or value at fault, if it is not the loop as a whole.
    pub location: Option<Location>,
    /// The other access, where two conflict.
    pub other: Option<Location>,
    /// Particulars, such as the callee or the distance; may be empty.
    pub detail: String,
}

impl Blocker {
    pub(crate) fn new(reason: Reason, location: Option<Location>) -> Self {
        Self { reason, location, other: None, detail: String::new() }
    }

    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

/// How a loop was vectorized.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// The lanes of the main loop.
    pub vf: u32,
    /// The vectors in flight in the main loop.
    pub uf: u32,
    /// Whether the main loop has scalable vectors, of `vscale` times its VF.
    pub is_scalable: bool,
    /// Why it could not have them, on a target that has.
    pub no_scalable_form: Option<NoScalableForm>,
    /// The lanes of each vector stage after the main loop.
    pub epilogue_vfs: Vec<u32>,
    /// For each of those, whether it is scalable.
    pub scalable_epilogues: Vec<bool>,
    /// What runs the last iterations.
    pub tail: Tail,
    /// The number of run-time checks for overlap, wrapping and strides.
    pub checks: u32,
    /// How many times as fast as the scalar loop the cost model expects a long run to be.
    pub speedup: f32,
    /// The share of the loop's time that it expects to save, over short and long runs.
    pub saving: f32,
    /// How the loop was rewritten first, if it was.
    pub reshaping: Option<Reshaping>,
    /// If the loop is the outermost of a nest that has one. The other fields are then those of its hottest vector loop,
    /// or of a scalar loop if it has none, and of the whole nest for `checks` and `speedup`.
    pub schedule: Option<Box<Schedule>>,
    /// The main loop with the cost of each recipe, under [`explain_costs`](crate::Options::explain_costs).
    pub main_loop: Option<Arc<Listing>>,
}

impl Decision {
    pub(crate) fn scalar() -> Self {
        let epilogue_vfs = Vec::new();
        Self {
            vf: 1,
            uf: 1,
            is_scalable: false,
            no_scalable_form: None,
            epilogue_vfs,
            scalable_epilogues: Vec::new(),
            tail: Tail::Scalar,
            checks: 0,
            speedup: 1.0,
            saving: 0.0,
            reshaping: None,
            schedule: None,
            main_loop: None,
        }
    }
}

/// How a whole nest was restructured. Its words are for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// The name that each loop of the source has here, such as `L2`, and where that loop starts.
    pub loops: Vec<(String, Option<Location>)>,
    /// A phrase for each step, such as `tile L3 by 256`.
    pub steps: Vec<String>,
    /// The new nest, as a few lines of loops.
    pub outline: Vec<String>,
    /// The dependence that forbids the schedule which was tried first.
    pub obstacle: Option<Blocker>,
}

/// The report on one loop.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Remark {
    /// The name of the pass.
    pub pass: &'static str,
    /// Where the loop starts.
    pub location: Option<Location>,
    /// Its header. The function had that block before the pass, unless the loop was a cycle with several entries.
    pub header: Block,
    /// What was done; `None` if the loop stays scalar.
    pub decision: Option<Decision>,
    /// With no decision, everything that blocks the loop, the main thing first. With one, whatever kept a forced
    /// width or tail from being taken.
    pub blockers: Vec<Blocker>,
    /// Whether the source demands vectorization, so that a refusal deserves a warning.
    pub demanded: bool,
    /// The fastest vector loop that was costed, if the scalar loop was chosen over it. Only under
    /// [`explain_costs`](crate::Options::explain_costs).
    pub rejected_loop: Option<Arc<Listing>>,
}

impl Remark {
    /// The main reason that the loop stays scalar.
    pub fn reason(&self) -> Option<Reason> {
        self.blockers.first().filter(|_| self.decision.is_none()).map(|blocker| blocker.reason)
    }
}

/// A pass has left the whole function alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    /// The name of the pass.
    pub pass: &'static str,
    /// The stable name of the cause.
    pub reason: &'static str,
    /// The cause in words.
    pub message: String,
}
