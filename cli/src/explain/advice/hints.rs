//! Advice that cannot be tried, because it is to rewrite the loop or its setting.

use vplan_vectorize::Reason;

use super::facts::{Facts, is_math};
use crate::remarks::Obstacle;
use crate::source::Language::{self, C, Clif, Cxx, Llvm, Rust};
use crate::symbol::demangle;

/// The crates of Rust's own library, in which the user can mark nothing.
const STANDARD_CRATES: [&str; 4] = ["core::", "alloc::", "std::", "__rustc::"];

/// What the user can do about a blocker, unless the loop shows that this is done already or is beside the point.
pub fn for_obstacle(obstacle: &Obstacle, language: Language, facts: &Facts) -> Option<&'static str> {
    match (obstacle.reason, language) {
        (Reason::FloatOrder, _) if facts.has_partial_sums => None,
        (reason, Clif) => for_clif(reason),
        (Reason::Call, _) => Some(for_call(&obstacle.detail, language, facts)),
        (Reason::Disabled, _) if facts.is_off_by_flags => None,
        (Reason::UnsupportedType, _) if facts.has_vectors => None,
        (Reason::TooFewIterations, _) if !facts.is_nested => None,
        (reason, _) => about_settings(reason, language).or_else(|| about_code(reason, language)),
    }
}

fn for_call(callee: &str, language: Language, facts: &Facts) -> &'static str {
    let name = demangle(callee);
    let path = name.trim_start_matches('<');
    let is_standard = match language {
        Rust => name == callee || STANDARD_CRATES.iter().any(|start| path.starts_with(start)),
        _ => path.contains("std::") || callee.starts_with("llvm.") || is_math(callee),
    };
    let has_body = facts.defined_callees.iter().any(|known| known == callee);
    match language {
        Rust if is_standard && name.ends_with("::grow_one") => {
            "in place of `push`, give the vector its length first and write to its elements"
        }
        Llvm | Clif => "inline the call, or give it `memory(none)` and a \"vector-function-abi-variant\"",
        _ if is_standard || callee.is_empty() => "move the call out of the loop",
        Rust => "move the call out of the loop; or, if the function is your own, mark it `#[inline(always)]`",
        C | Cxx if has_body => {
            "move the call out of the loop; or, if the function is your own, mark it `always_inline`"
        }
        C | Cxx => "move the call out of the loop; or, if the function is your own, let the compiler see its body",
    }
}

/// Cranelift's IR has no pragmas and no flags on floats, so most advice does not apply to it.
fn for_clif(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::UnknownTarget => "choose a machine with a `target` line, or with `--target`",
        Reason::Call => "inline the call",
        Reason::FloatOrder => "if other rounding is acceptable, keep several sums in the source",
        Reason::UnknownAlias | Reason::TooManyChecks => "put accesses that never overlap into different alias regions",
        Reason::MayTrap => return about_settings(reason, Llvm),
        _ => return None,
    })
}

fn about_settings(reason: Reason, language: Language) -> Option<&'static str> {
    Some(match (reason, language) {
        (Reason::MayTrap, _) => {
            "make the access in every iteration, at a short and constant stride, or mark it `notrap`"
        }
        (Reason::UnknownTarget, Llvm) => "give the module a `target triple`, or choose a machine with `--target`",
        (Reason::UnknownTarget, _) => "compile for x86-64, aarch64, riscv64 or wasm32",
        (Reason::NoVectorRegisters, C | Cxx) => {
            "remove `-mno-implicit-float`, `-mgeneral-regs-only` or `-mno-sse`, if the code may use vector registers"
        }
        (Reason::NoVectorRegisters, Rust) => "choose a target, or a `-C target-feature`, that has SSE2 or NEON",
        (Reason::NoVectorRegisters, Llvm) => "remove `noimplicitfloat`, and check the function's \"target-features\"",
        (Reason::Unoptimized, C | Cxx) => "remove `__attribute__((optnone))` or `#pragma clang optimize off`",
        (Reason::Unoptimized, Rust) => "remove `#[optimize(none)]`",
        (Reason::Unoptimized, Llvm) => "remove `optnone`, which clang adds at `-O0`",
        (Reason::StrictFloat, C | Cxx) => {
            "remove `-frounding-math`, `-ffp-model=strict` or `#pragma STDC FENV_ACCESS ON` if the loop can do without"
        }
        (Reason::StrictFloat, _) => "move the loop to a function that is not `strictfp`",
        (Reason::Disabled, Llvm) => "remove the loop's `llvm.loop.vectorize` metadata",
        (Reason::Disabled | Reason::AlreadyVectorized, C | Cxx) => {
            "remove any `vectorize(disable)` or `vectorize_width(1)` pragma"
        }
        (Reason::AlreadyVectorized, Llvm) => "use IR that LLVM's vectorizer has not seen, or explain the source file",
        (Reason::BisectLimit, _) => "raise `--bisect-limit`",
        (Reason::UnsupportedWidth, _) => {
            "ask for a width of 2, 4, 8, 16, 32 or 64, and an interleave count of at most 16"
        }
        (Reason::NotScalable, _) => "leave the choice of fixed or scalable vectors to vplan",
        (Reason::NotRepeatable | Reason::NotMaskable, _) => "leave the choice of the tail to vplan",
        _ => return None,
    })
}

fn about_code(reason: Reason, language: Language) -> Option<&'static str> {
    Some(match (reason, language) {
        (Reason::InnerLoop, _) => "nothing: each lane runs it for one iteration of the outer loop",
        (Reason::ControlFlow, C | Cxx) => "write the body with `if` and `else`, and no `goto` or exception handler",
        (Reason::ControlFlow, Llvm) => "keep to conditional branches that go forward and join within the body",
        (Reason::EarlyExit, _) => {
            "let the exit depend only on consecutive elements that every iteration loads, and not on what the loop\n\
             stores; or keep a flag in place of leaving, and test it after the loop or after each block"
        }
        (Reason::UnknownTripCount, C | Cxx) => {
            "work out the number of iterations before the loop, and count up to it in a local `size_t`"
        }
        (Reason::UnknownTripCount, Rust) => "work out the number of iterations before the loop, and count up to it",
        (Reason::UnknownTripCount, Llvm) => {
            "count with an `nsw` or `nuw` step up to a bound that the loop leaves alone"
        }
        (Reason::UnsupportedInstruction, _) => "move the instruction that has no vector form out of the loop",
        (Reason::UnsupportedType, _) => "keep to scalar integers of up to 64 bits and floats of 32 or 64 bits",
        (Reason::CarriedValue, _) => {
            "compute the value from the index, or make it a sum, a minimum, a maximum or a linear recurrence of\n\
             integers; or give it a loop of its own"
        }
        (Reason::NonTemporal, _) => "use ordinary accesses, or make non-temporal ones of whole, aligned vectors",
        (Reason::Dependence, _) => "if the loop need not read its own results, write them to another array",
        (Reason::TooLarge, _) => "split it into several smaller loops",
        (Reason::TooFewIterations, _) => "merge it with the loop around it, so that one loop covers more data",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_for_rust_name_nothing_of_clang() {
        let hints = Reason::ALL.iter().flat_map(|&reason| [about_settings(reason, Rust), about_code(reason, Rust)]);
        for hint in hints.flatten() {
            assert!(!["#pragma", "restrict", "`-f", "`-m"].iter().any(|word| hint.contains(word)), "{hint}");
        }
    }
}
