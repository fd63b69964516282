//! The kinds of machine that kernels are built for, and how the tools name them.

/// An instruction set, as far as building and running differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Architecture {
    /// This machine's.
    X86,
    /// AArch64 with NEON alone.
    Neon,
    /// AArch64 with SVE.
    Sve,
    /// RV64 with the V extension.
    RiscV,
    /// WebAssembly with SIMD.
    Wasm,
}

impl Architecture {
    /// That of a name for `bench --march`.
    pub fn of(march: &str) -> Self {
        match march {
            "aarch64" => Self::Neon,
            "wasm32" => Self::Wasm,
            _ if march.starts_with("armv") || march.starts_with("neoverse-") => Self::Sve,
            _ if march.starts_with("rv64") => Self::RiscV,
            _ => Self::X86,
        }
    }

    /// Whether it runs under qemu-user, where time means nothing.
    pub fn is_emulated(self) -> bool {
        self.qemu_name().is_some()
    }

    /// Whether the length of its vectors is unknown until the code runs.
    pub fn is_scalable(self) -> bool {
        !self.vector_bits().is_empty()
    }

    /// The lengths of vectors that builds are checked at by default, from the least to the most that qemu has.
    pub fn vector_bits(self) -> &'static [u32] {
        match self {
            Self::Sve => &[128, 256, 512, 2048],
            Self::RiscV => &[128, 256, 1024],
            Self::X86 | Self::Neon | Self::Wasm => &[],
        }
    }

    /// Its name in qemu's programs and in GNU's triples.
    pub(crate) fn qemu_name(self) -> Option<&'static str> {
        match self {
            Self::Neon | Self::Sve => Some("aarch64"),
            Self::RiscV => Some("riscv64"),
            Self::X86 | Self::Wasm => None,
        }
    }
}

/// The flags that make clang compile for `march`.
pub(crate) fn clang_flags(march: &str) -> Vec<String> {
    let cpu = format!("{}={march}", if march.starts_with("neoverse-") { "-mcpu" } else { "-march" });
    let flags: &[&str] = match Architecture::of(march) {
        Architecture::X86 if march == "x86-64-v4" => &[&cpu, "-mprefer-vector-width=512", "-fPIC"],
        Architecture::X86 => &[&cpu, "-fPIC"],
        Architecture::Neon => &["--target=aarch64-linux-gnu", "-fPIC"],
        Architecture::Sve => &["--target=aarch64-linux-gnu", &cpu, "-fPIC"],
        Architecture::RiscV => &["--target=riscv64-linux-gnu", &cpu, "-fPIC"],
        Architecture::Wasm => &["--target=wasm32-wasi", "-msimd128", "-fvisibility=default", "-Wno-deprecated"],
    };
    flags.iter().map(|&flag| flag.into()).collect()
}
