//! What a host knows about a function, a value or a loop beyond its instructions.

use crate::{HostId, Location, Value};

/// What a function is compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// Fast code.
    #[default]
    Speed,
    /// Fast code that does not grow much.
    Size,
    /// The least code.
    MinSize,
    /// The code as it was written.
    Unoptimized,
}

/// Facts about a whole function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionAttrs {
    /// What it is compiled for.
    pub goal: Goal,
    /// It must use no vector register that its source does not ask for.
    pub no_implicit_float: bool,
    /// It reads the floating-point environment, so float operations have effects.
    pub strict_float: bool,
    /// Its back end may approximate float operations, whatever their flags say.
    pub loose_float: bool,
    /// Its loops either end or have effects.
    pub must_progress: bool,
    /// It may be active many times at once, so a large object should be in its frame only while it is needed.
    pub may_recurse: bool,
    /// A sanitizer or memory tagging checks its accesses, so it must read nothing that its source does not read.
    pub sanitized: bool,
    /// Its addresses have 32 bits. A pointer is then such a number, extended with zeros, and a [`Gep`](crate::Gep) wraps around there unless
    /// its flags rule that out. No pointer may be loaded, stored or compared as signed, and the interpreter does not run the function.
    pub has_short_pointers: bool,
    /// The widest vector register, in bits, that code added by a pass relies on; 0 if there is none.
    pub needed_vector_bits: u32,
    /// The least `vscale` and the most that code added by a pass is right for; `None` if it has no scalable vectors.
    pub vscale_range: Option<(u32, u32)>,
    /// What a run of the program has counted of it. With one, the weights of its branches are measured too.
    pub profile: Option<Profile>,
    /// Most machines run a copy of it that is compiled for them, so it is worth less code than other functions.
    pub is_fallback: bool,
}

impl FunctionAttrs {
    /// Whether its speed is worth second copies of its code.
    pub fn may_grow(&self) -> bool {
        self.goal == Goal::Speed && !self.is_fallback
    }
}

/// How often a function ran when its program was profiled, beside the rest of that program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// How often it was called.
    pub calls: u64,
    /// The blocks that ran at least this often are where the program spends nearly all its time.
    pub hot: u64,
    /// Those that ran at most this often take next to none.
    pub cold: u64,
    /// The sum of the program's counters, of which about every other block has one.
    pub total: u64,
}

impl Profile {
    /// A profile with these counts.
    pub fn new(calls: u64, hot: u64, cold: u64, total: u64) -> Self {
        Self { calls, hot, cold, total }
    }
}

/// Facts about one argument, global or result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValueAttrs {
    /// While the function runs, memory that is written is reached either only through this pointer or never
    /// through it. True of `restrict` arguments and of fresh allocations.
    pub no_alias: bool,
    /// This many bytes from the pointer on can be read for as long as the function runs.
    pub readable_bytes: u64,
    /// The pointer is a multiple of this; 0 if nothing is known.
    pub align: u64,
    /// The value is never poison or undef.
    pub well_defined: bool,
    /// The integer is poison unless it lies from the first bound up to, not including, the second. It may wrap.
    pub range: Option<(u64, u64)>,
    /// The instruction belongs to a set that the host has marked, for passes over such sets. This names the set.
    pub patch: Option<HostId>,
}

/// What the source, or an earlier pass, says about a loop. It is kept on the branch that goes back to the header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopHints {
    /// Where the loop starts in the source.
    pub location: Option<Location>,
    /// Whether to vectorize it, whatever that costs.
    pub vectorize: Option<bool>,
    /// The lanes to use.
    pub width: Option<u32>,
    /// Whether to use scalable vectors. A width is then for each unit of `vscale`.
    pub scalable: Option<bool>,
    /// The vectors to have in flight.
    pub interleave: Option<u32>,
    /// Whether to fold its tail under a mask.
    pub fold_tail: Option<bool>,
    /// The loads and stores that the source promises to carry no dependence from one iteration to another.
    /// Leave out memory that is private to an iteration but has one address in all. For stack slots, vplan does that itself.
    pub independent_accesses: Vec<Value>,
    /// The schedule of a nest has made it to give the lanes. Its independent accesses are proved to be, in stack slots too.
    #[doc(hidden)]
    pub is_scheduled: bool,
    /// The scalar loop has to run at least once in so many iterations, since it looks at something that another thread
    /// changes. Vector code does the iterations between those.
    pub polls_within: Option<u32>,
    /// It either ends or has effects.
    pub must_progress: bool,
    /// A vectorizer made it, or left it as a remainder: it is not to be vectorized or unrolled at run time again.
    pub is_vectorized: bool,
    /// It is not to be unrolled at all.
    pub no_unroll: bool,
    /// The host's own record of the loop that this one is, or was made from. It may ask more of the loops that a
    /// vectorizer leaves, such as that they be unrolled.
    pub origin: Option<HostId>,
    /// It is the scalar loop that runs what vector loops leave over.
    pub is_remainder: bool,
    /// It is such a remainder, and also does every run for which a guess is wrong. It is worth unrolling.
    pub is_fallback: bool,
}
