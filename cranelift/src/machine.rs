//! The instructions that Cranelift may use, as its ISA flags give them.

use cranelift_codegen::ir::Endianness;
use cranelift_codegen::isa::TargetIsa;
use vplan_ir::target::Target;

/// Cranelift's flag and LLVM's feature for each level of x86-64 above SSE2. AVX-512 is no level here: Cranelift uses
/// neither its masks nor its registers.
const X86_LEVELS: [(&str, &str); 5] = [
    ("has_ssse3", "+ssse3"),
    ("has_sse41", "+sse4.1"),
    ("has_sse42", "+sse4.2"),
    ("has_avx", "+avx"),
    ("has_avx2", "+avx2"),
];
/// How many of the levels it takes to have AVX, which FMA builds on.
const LEVELS_UP_TO_AVX: usize = 4;

/// What the flags say, as far as it bears on vector code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Machine {
    X86 {
        /// How many of [`X86_LEVELS`] it has, with none left out.
        levels: usize,
        has_fma: bool,
    },
    /// Its flags add only dot products of bytes, which the emitter does not write, and half floats.
    AArch64,
}

impl Machine {
    pub const SSSE3: Self = Self::X86 { levels: 1, has_fma: false };
    pub const SSE41: Self = Self::X86 { levels: 2, has_fma: false };
    /// One more than the greatest [index](Self::index).
    pub const COUNT: usize = 2 * (X86_LEVELS.len() + 1) + 1;

    pub fn of(isa: &dyn TargetIsa) -> Option<Self> {
        match isa.name() {
            "x64" => {
                // Unlike LLVM's features, one flag does not imply another.
                let flags = isa.isa_flags();
                let has = |name: &str| flags.iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
                let levels = X86_LEVELS.iter().take_while(|(flag, _)| has(flag)).count();
                Some(Self::X86 { levels, has_fma: levels >= LEVELS_UP_TO_AVX && isa.has_native_fma() })
            }
            "aarch64" if isa.endianness() == Endianness::Little => Some(Self::AArch64),
            _ => None,
        }
    }

    pub fn index(self) -> usize {
        match self {
            Self::X86 { levels, has_fma } => 2 * levels + usize::from(has_fma),
            Self::AArch64 => Self::COUNT - 1,
        }
    }

    /// Whether one instruction puts the bytes of a register in any order. If not, Cranelift calls `X86Pshufb` for
    /// most shuffles, which a host need not define.
    pub fn shuffles_bytes(self) -> bool {
        !matches!(self, Self::X86 { levels: 0, .. })
    }

    /// Whether Cranelift may fold a load of floats into `cmpps` or `cmppd`, which fault unless it is aligned.
    pub fn folds_unaligned_floats(self) -> bool {
        matches!(self, Self::X86 { levels, .. } if levels < LEVELS_UP_TO_AVX)
    }

    /// The same hardware, as a back end that uses all of it sees it, at 128 bits.
    pub fn hardware(self) -> Target {
        let target = match self {
            Self::X86 { levels, has_fma } => {
                let features = X86_LEVELS[..levels].iter().map(|&(_, feature)| feature);
                let features: Vec<_> = features.chain(has_fma.then_some("+fma")).collect();
                Target::for_machine("x86_64", Some("x86-64"), None, Some(&features.join(",")), Some(128))
            }
            Self::AArch64 => Target::named("aarch64"),
        };
        target.expect("the machine is built in")
    }
}
