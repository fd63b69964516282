//! What would help, for each reason and language.

use vplan_vectorize::Reason;

use crate::report::Obstacle;
use crate::source::Language::{self, C, Clif, Cxx, Llvm, Rust};

/// The functions of libm that have a vector form, without their suffix for `float`.
const MATH_FUNCTIONS: [&str; 26] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "exp", "exp10", "exp2",
    "expm1", "hypot", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "sqrt", "tan", "tanh",
];

/// What the user can do about a blocker.
pub fn for_obstacle(obstacle: &Obstacle, language: Language) -> Option<&'static str> {
    let callee = obstacle.detail.as_str();
    let math = MATH_FUNCTIONS.into_iter().find(|&name| matches!(callee.strip_prefix(name), Some("" | "f")));
    let meets_itself = obstacle.place.is_some() && obstacle.place == obstacle.other;
    Some(match (obstacle.reason, language, math) {
        (Reason::Call, C | Cxx, Some("sqrt")) => "it may set `errno`: compile with `-fno-math-errno`",
        (Reason::Call, C | Cxx, Some(_)) => {
            "it may set `errno`, and needs a vector library: compile with `-fno-math-errno -fveclib=libmvec`"
        }
        (Reason::UnknownAlias, C | Cxx, _) if meets_itself => {
            "two iterations may update the same element; if none ever do, put\n\
             `#pragma clang loop vectorize(assume_safety)` before the loop"
        }
        (Reason::EarlyExit, ..) if obstacle.detail.contains("aligned vectors") => {
            "bound the search by a count; or, if the program never runs with memory tagging or under Valgrind,\n\
             pass `--read-whole-pages`"
        }
        (reason, ..) => for_reason(reason, language)?,
    })
}

fn for_reason(reason: Reason, language: Language) -> Option<&'static str> {
    if language == Clif {
        return for_clif(reason);
    }
    about_settings(reason, language).or_else(|| about_code(reason, language)).or_else(|| about_memory(reason, language))
}

/// How to be rid of run-time checks.
pub fn for_checks(language: Language) -> &'static str {
    match language {
        C => "`restrict` pointers need no check for overlap, and a `size_t` counter that steps by 1 none for wrapping",
        Cxx => {
            "`__restrict` pointers need no check for overlap, and a `size_t` counter that steps by 1 none for wrapping"
        }
        Rust => "slices that are arguments of the function need no check for overlap",
        Llvm => "`noalias` arguments need no check for overlap, and `nsw` or `nuw` counters none for wrapping",
        Clif => "accesses in different alias regions need no check for overlap, and `i64` indices none for wrapping",
    }
}

/// Cranelift's IR has no pragmas and no flags on floats, so most advice does not apply to it.
fn for_clif(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::UnknownTarget => "choose a machine with a `target` line, or with `--target`",
        Reason::Call => "inline the call",
        Reason::FloatOrder => "if other rounding is acceptable, keep several sums in the source",
        Reason::UnknownAlias | Reason::TooManyChecks => "put accesses that never overlap into different alias regions",
        Reason::NotProfitable => "overrule the estimate with `--force-vf`",
        Reason::MayTrap => return for_reason(reason, Llvm),
        _ => return None,
    })
}

fn about_settings(reason: Reason, language: Language) -> Option<&'static str> {
    Some(match (reason, language) {
        (Reason::MayTrap, _) => {
            "make the access in every iteration, at a short and constant stride, or mark it `notrap`"
        }
        (Reason::UnknownTarget, Llvm) => "give the module a `target triple`, or choose a machine with `--target`",
        (Reason::UnknownTarget, _) => "compile for x86-64 or aarch64",
        (Reason::NoVectorRegisters, C | Cxx) => {
            "remove `-mno-implicit-float`, `-mgeneral-regs-only` or `-mno-sse`, if the code may use vector registers"
        }
        (Reason::NoVectorRegisters, Rust) => "choose a target, or a `-C target-feature`, that has SSE2 or NEON",
        (Reason::NoVectorRegisters, Llvm) => "remove `noimplicitfloat`, and check the function's \"target-features\"",
        (Reason::Unoptimized, C | Cxx) => "remove `__attribute__((optnone))` or `#pragma clang optimize off`",
        (Reason::Unoptimized, Rust) => "build with `-C opt-level=3`",
        (Reason::Unoptimized, Llvm) => "remove `optnone`, which clang adds at `-O0`",
        (Reason::StrictFloat, C | Cxx) => {
            "remove `-frounding-math`, `-ffp-model=strict` or `#pragma STDC FENV_ACCESS ON` if the loop can do without"
        }
        (Reason::StrictFloat, _) => "move the loop to a function that is not `strictfp`",
        (Reason::OptimizedForSize, C | Cxx) => {
            "compile with `-O2`, or put `#pragma clang loop vectorize(enable)` before the loop"
        }
        (Reason::OptimizedForSize, Rust) => "build with `-C opt-level=3`, and remove any `#[cold]`",
        (Reason::OptimizedForSize, Llvm) => "remove `optsize` and `minsize` from the function",
        (Reason::Disabled, C | Cxx) => {
            "compile with `-O2` and no `-fno-vectorize`, or give the loop `#pragma clang loop vectorize(enable)`"
        }
        (Reason::Disabled, _) => "remove the loop's `llvm.loop.vectorize` metadata",
        (Reason::AlreadyVectorized, C | Cxx) => "remove any `vectorize(disable)` or `vectorize_width(1)` pragma",
        (Reason::AlreadyVectorized, _) => "use IR that LLVM's vectorizer has not seen, or explain the source file",
        (Reason::BisectLimit, _) => "raise `--bisect-limit`",
        (Reason::UnsupportedWidth, _) => {
            "ask for a width of 2, 4, 8, 16, 32 or 64, and an interleave count of at most 16"
        }
        (Reason::NotRepeatable | Reason::NotMaskable, _) => "leave the choice of the tail to vplan",
        (Reason::NotProfitable, C | Cxx) => {
            "try `-march=native`, or overrule the estimate with `#pragma clang loop vectorize(enable)` and measure"
        }
        (Reason::NotProfitable, Rust) => "try `-C target-cpu=native`, and read and write consecutive elements",
        (Reason::NotProfitable, Llvm) => "try a wider `--target`, or overrule the estimate with `--force-vf`",
        _ => return None,
    })
}

fn about_code(reason: Reason, language: Language) -> Option<&'static str> {
    Some(match (reason, language) {
        (Reason::OuterLoop, _) => "let one loop of the nest go over consecutive data, with independent iterations",
        (Reason::InnerLoop, _) => "nothing: each lane runs it for one iteration of the outer loop",
        (Reason::ControlFlow, C | Cxx) => "write the body with `if` and `else`, and no `goto` or exception handler",
        (Reason::ControlFlow, _) => "keep to conditional branches that go forward and join within the body",
        (Reason::EarlyExit, _) => {
            "let the exit depend only on consecutive elements that every iteration loads, and not on what the loop\n\
             stores; or keep a flag in place of leaving, and test it after the loop or after each block"
        }
        (Reason::UnknownTripCount, C | Cxx) => {
            "count with a `size_t`, and copy the bound and the pointers to local variables before the loop;\n\
             if the loop searches for its end, find that first"
        }
        (Reason::UnknownTripCount, Rust) => "loop over a range or a slice whose length is known before the loop",
        (Reason::UnknownTripCount, Llvm) => {
            "count with an `nsw` or `nuw` step up to a bound that the loop leaves alone"
        }
        (Reason::Call, C | Cxx) => "let the compiler see the function's body, or move the call out of the loop",
        (Reason::Call, Rust) => "mark the function `#[inline]`, or move the call out of the loop",
        (Reason::Call, Llvm) => "inline the call, or give it `memory(none)` and a \"vector-function-abi-variant\"",
        (Reason::UnsupportedInstruction, _) => "move the instruction that has no vector form out of the loop",
        (Reason::UnsupportedType, _) => "keep to scalar integers of up to 64 bits and floats of 32 or 64 bits",
        (Reason::CarriedValue, _) => {
            "compute the value from the index, or make it a sum, a minimum, a maximum or a linear recurrence of\n\
             integers; or give it a loop of its own"
        }
        (Reason::FloatOrder, C | Cxx) => {
            "if other rounding is acceptable, start the body with `#pragma clang fp reassociate(on)`,\n\
             or compile with `-ffast-math`"
        }
        (Reason::FloatOrder, Rust) => {
            "if other rounding is acceptable, keep an array of partial results and feed it from `chunks_exact`"
        }
        (Reason::FloatOrder, Llvm) => "if other rounding is acceptable, give the operations the `reassoc` flag",
        (Reason::TooLarge, _) => "split it into several smaller loops",
        (Reason::TooFewIterations, _) => "merge it with the loop around it, so that one loop covers more data",
        _ => return None,
    })
}

fn about_memory(reason: Reason, language: Language) -> Option<&'static str> {
    Some(match (reason, language) {
        (Reason::NonTemporal, _) => "use ordinary accesses, or make non-temporal ones of whole, aligned vectors",
        (Reason::Dependence, _) => "write the results to another array, or split the loop between the two accesses",
        (Reason::UnknownAlias | Reason::TooManyChecks, C) => {
            "if the arrays never overlap, declare the pointers `restrict`; if no iteration touches what another\n\
             writes, put `#pragma clang loop vectorize(assume_safety)` before the loop"
        }
        (Reason::UnknownAlias | Reason::TooManyChecks, Cxx) => {
            "if the arrays never overlap, declare the pointers `__restrict`; if no iteration touches what another\n\
             writes, put `#pragma clang loop vectorize(assume_safety)` before the loop"
        }
        (Reason::UnknownAlias | Reason::TooManyChecks, Rust) => {
            "move the loop to a function that takes each array as a slice of its own, and write at the loop's index"
        }
        (Reason::UnknownAlias | Reason::TooManyChecks, Llvm) => {
            "mark arguments `noalias`, or list independent accesses in `llvm.loop.parallel_accesses`"
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_has_advice_in_every_language() {
        for &reason in Reason::ALL {
            for language in [C, Cxx, Rust, Llvm] {
                assert!(for_reason(reason, language).is_some(), "no advice for {reason}");
            }
        }
    }

    #[test]
    fn advice_for_rust_names_nothing_of_clang() {
        for advice in Reason::ALL.iter().filter_map(|&reason| for_reason(reason, Rust)) {
            assert!(!["#pragma", "restrict", "`-f", "`-m"].iter().any(|word| advice.contains(word)), "{advice}");
        }
    }
}
