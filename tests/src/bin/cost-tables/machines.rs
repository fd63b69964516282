//! The tables to make: what each is compiled for, and which model of a core measures it.

use vplan_ir::target::Work;

use crate::model::{APPLE, ICE_LAKE, Model, NEOVERSE_N2, NEOVERSE_V1, NEOVERSE_V2, SPACEMIT_X60, ZEN_3, ZEN_4};
use crate::timed::Timed;

/// An instruction set, as far as the syntax of its assembly goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    X86,
    Aarch64,
    RiscV,
    Wasm,
}

/// What a table's lanes count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vectors {
    /// `<N x T>`
    Fixed,
    /// `<vscale x N x T>`
    Scalable,
}

/// The recipe for one table.
pub struct Machine {
    pub name: &'static str,
    pub about: &'static str,
    pub arch: Arch,
    /// The CPU and the features that llc compiles for.
    pub cpu: &'static str,
    pub features: &'static str,
    pub vectors: Vectors,
    /// Where the rows end. For scalable vectors, the bits for each unit of vscale.
    pub vector_bits: u32,
    pub has_mask_registers: bool,
    /// `None` if its instructions are timed under Node.
    pub model: Option<&'static Model>,
    /// The timings that overrule the model.
    pub timed: &'static [Timed],
    /// The rows to measure. A table that amends another has only a few.
    pub has_row: fn(Work) -> bool,
}

impl Machine {
    pub fn triple(&self) -> &'static str {
        match self.arch {
            Arch::X86 => "x86_64-linux-gnu",
            Arch::Aarch64 => "aarch64-linux-gnu",
            Arch::RiscV => "riscv64-linux-gnu",
            Arch::Wasm => "wasm32",
        }
    }

    pub fn is_scalable(&self) -> bool {
        self.vectors == Vectors::Scalable
    }

    /// Whether it has SVE or RISC-V's V, whatever its types.
    pub fn has_scalable_registers(&self) -> bool {
        self.is_scalable() || self.arch == Arch::RiscV
    }

    /// Whether a condition of so many lanes is passed to a function in the form that a comparison leaves it in.
    pub fn passes_masks(&self, lanes: u32) -> bool {
        self.arch == Arch::RiscV || (self.is_scalable() && lanes > 1)
    }
}

/// A generic level runs on any vendor's core. Ice Lake is the slower case for shuffles and multiplications, and the
/// timings bring in what Zen is slower at.
const GENERIC: Machine = Machine {
    name: "sse2",
    about: "x86-64 on any core.",
    arch: Arch::X86,
    cpu: "x86-64",
    features: "",
    vectors: Vectors::Fixed,
    vector_bits: 128,
    has_mask_registers: false,
    model: Some(&ICE_LAKE),
    timed: &[Timed::Division, Timed::MemoryPorts, Timed::MaskedStore, Timed::GatherAndScatter],
    has_row: |_| true,
};

const AVX512: Machine = Machine {
    name: "avx512",
    about: "x86-64-v4 with 512-bit vectors, on any core.",
    cpu: "x86-64-v4",
    vector_bits: 512,
    has_mask_registers: true,
    ..GENERIC
};

const ZEN: &[Timed] = &[
    Timed::Division,
    Timed::MemoryPorts,
    Timed::MaskedStore,
    Timed::GatherAndScatter,
    Timed::TwoHalves,
    Timed::SlowInModel,
];

const NEON: Machine = Machine {
    name: "neon",
    about: "AArch64 with two 128-bit NEON pipes.",
    arch: Arch::Aarch64,
    cpu: "generic",
    features: "+neon",
    model: Some(&NEOVERSE_N2),
    timed: &[],
    ..GENERIC
};

const SVE: Machine = Machine {
    name: "sve",
    about: "AArch64 with two 128-bit SVE2 pipes. Lanes are times vscale.",
    features: "+sve2",
    vectors: Vectors::Scalable,
    timed: &[Timed::SveByLane { register_bits: 128.0 }, Timed::SveDivision],
    ..NEON
};

/// A unit of vscale is 64 bits, and an instruction takes up to eight registers.
const RVV: Machine = Machine {
    name: "rvv",
    about: "RISC-V with V, on a core with 256-bit registers. Lanes are times vscale, which is 4 there.",
    arch: Arch::RiscV,
    cpu: "generic-rv64",
    features: "+m,+a,+f,+d,+c,+v",
    vectors: Vectors::Scalable,
    vector_bits: 512,
    model: Some(&SPACEMIT_X60),
    timed: &[Timed::ByElement],
    ..GENERIC
};

pub const MACHINES: &[Machine] = &[
    GENERIC,
    Machine { name: "sse4", about: "x86-64-v2 on any core.", cpu: "x86-64-v2", ..GENERIC },
    Machine {
        name: "avx",
        about: "AVX and FMA without AVX2, on any core.",
        cpu: "x86-64-v2",
        features: "+avx,+fma,-slow-unaligned-mem-32",
        vector_bits: 256,
        ..GENERIC
    },
    Machine { name: "avx2", about: "x86-64-v3 on any core.", cpu: "x86-64-v3", vector_bits: 256, ..GENERIC },
    Machine {
        name: "avx2-intel",
        about: "What Intel's cores do faster than avx2.txt says.",
        cpu: "skylake",
        vector_bits: 256,
        timed: &[],
        has_row: |work| matches!(work, Work::MaskedStore | Work::Gather),
        ..GENERIC
    },
    Machine {
        name: "zen3",
        about: "AMD Zen with AVX2.",
        cpu: "znver3",
        vector_bits: 256,
        model: Some(&ZEN_3),
        timed: ZEN,
        ..GENERIC
    },
    Machine { name: "avx512-256", about: "x86-64-v4 with 256-bit vectors, on any core.", vector_bits: 256, ..AVX512 },
    AVX512,
    Machine {
        name: "avx512-intel",
        about: "What Intel's cores do faster than avx512.txt and avx512-256.txt say.",
        cpu: "icelake-server",
        timed: &[],
        has_row: |work| matches!(work, Work::Gather | Work::Scatter),
        ..AVX512
    },
    Machine { name: "zen4", about: "AMD Zen with AVX-512.", cpu: "znver4", model: Some(&ZEN_4), timed: ZEN, ..AVX512 },
    NEON,
    Machine { name: "neoverse-v1", about: "Arm's Neoverse V1, with NEON.", model: Some(&NEOVERSE_V1), ..NEON },
    Machine { name: "neoverse-v2", about: "Arm's Neoverse V2, with NEON.", model: Some(&NEOVERSE_V2), ..NEON },
    Machine { name: "apple", about: "Apple's cores.", model: Some(&APPLE), timed: &[Timed::Unshifted], ..NEON },
    SVE,
    Machine {
        name: "sve-v1",
        about: "Arm's Neoverse V1, with 256-bit SVE. Lanes are times vscale, which is 2 there.",
        features: "+sve",
        model: Some(&NEOVERSE_V1),
        timed: &[Timed::SveByLane { register_bits: 256.0 }],
        ..SVE
    },
    Machine {
        name: "sve-v2",
        about: "Arm's Neoverse V2, with 128-bit SVE2. Lanes are times vscale.",
        model: Some(&NEOVERSE_V2),
        timed: &[Timed::SveByLane { register_bits: 128.0 }],
        ..SVE
    },
    RVV,
    Machine {
        name: "rvv-fixed",
        about: "RISC-V with V: fixed vectors for registers of at least 128 bits, on a core with 256.",
        vectors: Vectors::Fixed,
        ..RVV
    },
    Machine {
        name: "wasm",
        about: "WebAssembly with SIMD128, timed under Node.",
        arch: Arch::Wasm,
        features: "+simd128",
        model: None,
        ..NEON
    },
];
