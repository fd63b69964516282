//! The levels of x86-64 that `--dispatch` names.

use clap::ValueEnum;
use vplan_ir::target::Feature;

/// What each adds to the one before, by the psABI and in LLVM's names. `plugin/level.ll` tests for the same.
const FEATURES: [&str; 3] = [
    "+cx16,+sahf,+popcnt,+crc32,+sse3,+ssse3,+sse4.1,+sse4.2",
    "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave",
    "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Level {
    #[value(name = "x86-64-v2")]
    V2,
    #[value(name = "x86-64-v3")]
    V3,
    #[value(name = "x86-64-v4")]
    V4,
}

impl Level {
    pub fn number(self) -> usize {
        self as usize + 2
    }

    /// All that it has beyond the baseline.
    pub fn features(self) -> String {
        FEATURES[..=self as usize].join(",")
    }

    /// A machine with this has little to gain from the level.
    pub fn hallmark(self) -> Feature {
        match self {
            Self::V2 => Feature::Ssse3,
            Self::V3 => Feature::Avx2,
            Self::V4 => Feature::Avx512F,
        }
    }

    /// What the symbol of a clone ends in. Demanglers take it for a compiler's own.
    pub fn suffix(self) -> String {
        format!(".x86_64_v{}", self.number())
    }

    /// The symbol of the function that a clone was made of. Any other stays as it is.
    pub fn without_suffix(symbol: &str) -> &str {
        Self::value_variants().iter().find_map(|level| symbol.strip_suffix(&level.suffix())).unwrap_or(symbol)
    }
}
