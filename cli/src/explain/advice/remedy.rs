//! The changes that can be tried on a loop, and how the user makes each.

use vplan_vectorize::Reason;

use super::facts::{Facts, is_math};
use crate::remarks::Obstacle;
use crate::source::Language::{self, C, Clif, Cxx, Llvm, Rust};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Remedy {
    /// The compiler's flags leave every loop to the vectorizer.
    AllLoops,
    /// The function is optimized for speed.
    Speed,
    NoErrno,
    VectorLibrary,
    /// The function's pointer parameters are `restrict`.
    Restrict,
    /// The loop promises that its iterations are independent.
    Independent,
    /// Rust's way to tell that slices are apart. That promise stands in for it.
    OwnSlices,
    /// The loop's float operations may be reassociated.
    Reassociate,
    /// They have all fast-math flags.
    FastMath,
    /// Rust's way to reassociate. That flag stands in for it.
    PartialSums,
    ReadWholePages,
    /// The target is x86-64-v3.
    Avx2,
    /// The loop asks for vectors, whatever its short runs cost.
    Insist,
}

impl Remedy {
    /// Those that may remove a blocker.
    pub fn against(obstacle: &Obstacle) -> &'static [Self] {
        let meets_itself = obstacle.place.is_some() && obstacle.place == obstacle.other;
        match obstacle.reason {
            Reason::Disabled => &[Self::AllLoops],
            Reason::OptimizedForSize => &[Self::Speed],
            Reason::Call if is_math(&obstacle.detail) => &[Self::NoErrno],
            Reason::UnknownAlias if meets_itself => &[Self::Restrict, Self::Independent],
            Reason::UnknownAlias | Reason::TooManyChecks => &[Self::Restrict, Self::Independent, Self::OwnSlices],
            // A distance that is known would make any promise false.
            Reason::Dependence if obstacle.detail.is_empty() => &[Self::Restrict],
            Reason::UnknownTripCount | Reason::EarlyExit => &[Self::Restrict, Self::ReadWholePages],
            Reason::FloatOrder => &[Self::Reassociate, Self::FastMath, Self::PartialSums],
            Reason::NotProfitable => &[Self::VectorLibrary, Self::Restrict, Self::Avx2, Self::Insist],
            _ => &[],
        }
    }

    /// Whether the user can make this change, and has not made it yet.
    pub fn is_possible(self, language: Language, facts: &Facts) -> bool {
        let is_c = matches!(language, C | Cxx);
        // A pragma has to go on the loop itself.
        let takes_pragma = language == Llvm || (is_c && facts.is_users_own);
        match self {
            _ if language == Clif => false,
            Self::AllLoops => facts.is_off_by_flags,
            Self::Speed => true,
            Self::NoErrno => is_c,
            Self::VectorLibrary => is_c && facts.lacks_vector_library,
            Self::Restrict => language != Rust && facts.has_plain_pointers,
            Self::Independent | Self::Reassociate | Self::Insist => takes_pragma,
            Self::OwnSlices => language == Rust,
            Self::FastMath => language != Rust,
            Self::PartialSums => language == Rust && !facts.has_partial_sums,
            Self::ReadWholePages => facts.may_read_further,
            Self::Avx2 => facts.may_have_avx2,
        }
    }

    /// Whether what is tried only shows that the change could help, and is not the change itself.
    pub fn has_stand_in(self) -> bool {
        matches!(self, Self::OwnSlices | Self::PartialSums)
    }

    /// The flag, if the remedy is tried by compiling the source again.
    pub fn compiler_flag(self) -> Option<&'static str> {
        match self {
            Self::NoErrno => Some("-fno-math-errno"),
            Self::VectorLibrary => Some("-fveclib=libmvec"),
            _ => None,
        }
    }

    /// What to do, for a loop in the function of this name.
    pub fn wording(self, language: Language, function: &str) -> String {
        let text = match (self, language) {
            (Self::AllLoops, Rust) => "build with `opt-level` 2 or 3, and without `-C no-vectorize-loops`",
            (Self::AllLoops, _) => "compile with `-fvectorize`",
            (Self::Speed, Rust) => "optimize the function for speed: no `opt-level` of `s` or `z`, and no `#[cold]`",
            (Self::Speed, Llvm) => "remove `optsize`, `minsize` and `cold` from the function",
            (Self::Speed, _) => "optimize the function for speed: no `-Os` or `-Oz`, and no `cold` attribute",
            (Self::NoErrno, _) => "if nothing reads `errno` after the call, compile with `-fno-math-errno`",
            (Self::VectorLibrary, _) => "if results may differ in their last bits, compile with `-fveclib=libmvec`",
            (Self::Restrict, C) => {
                "if what they point to never overlaps, declare the pointer parameters of `{}` `restrict`"
            }
            (Self::Restrict, Cxx) => {
                "if what they point to never overlaps, declare `__restrict` the pointers and references that\n\
                 `{}` takes, with any `this`"
            }
            (Self::Restrict, _) => "if what they point to never overlaps, mark the pointer arguments of `{}` `noalias`",
            (Self::Independent, Llvm) => {
                "if no iteration touches what another writes, list the accesses in `llvm.loop.parallel_accesses`,\n\
                 and set `llvm.loop.vectorize.enable`"
            }
            (Self::Independent, _) => {
                "if no iteration touches what another writes, put `#pragma clang loop vectorize(assume_safety)`\n\
                 before the loop"
            }
            (Self::OwnSlices, _) => {
                "if the accesses are to different slices, move the loop to a function that takes each as an argument"
            }
            (Self::Reassociate, Llvm) => "if other rounding is acceptable, give the operations the `reassoc` flag",
            (Self::Reassociate, _) => {
                "if other rounding is acceptable, start the body with `#pragma clang fp reassociate(on)`"
            }
            (Self::FastMath, Llvm) => {
                "if other rounding is acceptable and no value is NaN or infinite, give the operations the `fast` flag"
            }
            (Self::FastMath, _) => {
                "if other rounding is acceptable and no value is NaN or infinite, compile with `-ffast-math`"
            }
            (Self::PartialSums, _) => {
                "if other rounding is acceptable, keep an array of 8 partial results and feed it from `chunks_exact`"
            }
            (Self::ReadWholePages, _) => {
                "if the program never runs with memory tagging or under Valgrind, give vplan `--read-whole-pages`"
            }
            (Self::Avx2, Rust) => "if the program runs only on CPUs with AVX2, build with `-C target-cpu=x86-64-v3`",
            (Self::Avx2, Llvm) => "if the program runs only on CPUs with AVX2, set \"target-cpu\" to `x86-64-v3`",
            (Self::Avx2, _) => "if the program runs only on CPUs with AVX2, compile with `-march=x86-64-v3`",
            (Self::Insist, Llvm) => "if its runs are long, set `llvm.loop.vectorize.enable` on the loop",
            (Self::Insist, _) => "if its runs are long, put `#pragma clang loop vectorize(enable)` before the loop",
        };
        text.replace("{}", function)
    }
}
