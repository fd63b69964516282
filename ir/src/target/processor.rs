//! The instructions that a triple, a CPU and a list of features add up to.

use super::features::Resolved;
use super::{aarch64, riscv, wasm, x86};
use crate::{GroupSum, Scalar, TargetInst};

/// The instruction sets that vplan knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Architecture {
    X86_64,
    Aarch64,
    Riscv64,
    Wasm32,
}

impl Architecture {
    pub fn of(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "x86_64" | "x86_64h" | "amd64" => Some(Self::X86_64),
            "aarch64" | "arm64" | "arm64e" => Some(Self::Aarch64),
            "riscv64" => Some(Self::Riscv64),
            "wasm32" => Some(Self::Wasm32),
            _ => None,
        }
    }
}

/// An extension of an instruction set that decides what code is written for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// `sse2`
    Sse2,
    /// `ssse3`
    Ssse3,
    /// `avx`
    Avx,
    /// `avx2`
    Avx2,
    /// `fma`
    Fma,
    /// `avxvnni`
    AvxVnni,
    /// `avx512f`
    Avx512F,
    /// `avx512vl`
    Avx512Vl,
    /// `avx512bw`
    Avx512Bw,
    /// `avx512vbmi`
    Avx512Vbmi,
    /// `avx512ifma`
    Avx512Ifma,
    /// `avx512vnni`
    Avx512Vnni,
    /// `neon`
    Neon,
    /// `dotprod`
    DotProd,
    /// `i8mm`
    I8mm,
    /// `f16c`
    F16c,
    /// `avx512fp16`
    Avx512Fp16,
    /// `avx512bf16`
    Avx512Bf16,
    /// `avxneconvert`
    AvxNeConvert,
    /// `fullfp16`
    FullFp16,
    /// AArch64's `bf16`
    Bf16,
    /// WebAssembly's `simd128`
    Simd128,
    /// AArch64's `sve`
    Sve,
    /// RISC-V's `v`
    RiscvV,
    /// RISC-V's `zvfhmin`
    Zvfhmin,
    /// RISC-V's `zvfh`
    Zvfh,
}

/// The instructions that there are for a 16-bit float. Each level has those of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum HalfSupport {
    /// None.
    Storage,
    /// Conversions from and to `f32`.
    Conversions,
    /// Arithmetic, comparisons and all conversions.
    Arithmetic,
}

/// What a back end may emit for a function. A [`Target`](super::Target) is made from the same tables.
///
/// A list of features need not be complete: rustc names a CPU, and lists only what was asked for beside it.
///
/// ```
/// use vplan_ir::target::{Feature, Processor};
///
/// let resolve = |cpu| Processor::resolve("x86_64-linux-gnu", Some(cpu), None, Some("+aes,+sse,+sse2"));
/// assert!(resolve("x86-64-v4").has(Feature::Avx512F));
/// assert!(!resolve("x86-64-v3").may_have(Feature::Avx512F));
/// assert!(!resolve("znver99").has(Feature::Avx512F));
/// assert!(resolve("znver99").may_have(Feature::Avx512F));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Processor {
    features: Features,
    /// Whether neither a CPU nor a feature is named, so that the back end's own options decide.
    is_left_open: bool,
}

#[derive(Clone, Copy, Debug)]
enum Features {
    X86(Resolved<x86::Set>),
    Aarch64(Resolved<aarch64::Set>),
    Riscv(Resolved<riscv::Set>),
    Wasm(Resolved<wasm::Set>),
    /// With no triple, the back end compiles for its host, which may be x86-64.
    PerhapsX86(Resolved<x86::Set>),
    Other,
}

impl Processor {
    /// Starts from the features of `cpu`, and applies `features` (such as `+avx2,-fma`) to them, as LLVM does.
    pub fn resolve(triple: &str, cpu: Option<&str>, tune_cpu: Option<&str>, features: Option<&str>) -> Self {
        let list = features.unwrap_or_default();
        let features = match Architecture::of(triple) {
            Some(Architecture::X86_64) => Features::X86(x86::resolve(cpu, tune_cpu, list)),
            Some(Architecture::Aarch64) => Features::Aarch64(aarch64::resolve(cpu, list)),
            Some(Architecture::Riscv64) => Features::Riscv(riscv::resolve(cpu, list)),
            Some(Architecture::Wasm32) => Features::Wasm(wasm::resolve(cpu, list)),
            None if triple.is_empty() => Features::PerhapsX86(x86::resolve(cpu, tune_cpu, list)),
            None => Features::Other,
        };
        Self { features, is_left_open: cpu.is_none() && list.is_empty() }
    }

    pub(super) fn x86(resolved: Resolved<x86::Set>) -> Self {
        Self { features: Features::X86(resolved), is_left_open: false }
    }

    pub(super) fn aarch64(resolved: Resolved<aarch64::Set>) -> Self {
        Self { features: Features::Aarch64(resolved), is_left_open: false }
    }

    pub(super) fn riscv(resolved: Resolved<riscv::Set>) -> Self {
        Self { features: Features::Riscv(resolved), is_left_open: false }
    }

    pub(super) fn wasm(resolved: Resolved<wasm::Set>) -> Self {
        Self { features: Features::Wasm(resolved), is_left_open: false }
    }

    /// Whether it surely has a feature. A CPU that vplan does not know adds nothing.
    pub fn has(&self, feature: Feature) -> bool {
        match self.features {
            Features::X86(resolved) => resolved.sure.intersects(x86::flag(feature)),
            Features::Aarch64(resolved) => resolved.sure.intersects(aarch64::flag(feature)),
            Features::Riscv(resolved) => resolved.sure.intersects(riscv::flag(feature)),
            Features::Wasm(resolved) => resolved.sure.intersects(wasm::flag(feature)),
            Features::PerhapsX86(_) | Features::Other => false,
        }
    }

    /// Whether it may have a feature, which is what a guard against a fault of the back end must ask. A CPU that is not
    /// named, or that vplan does not know, may have all that is not turned off.
    pub fn may_have(&self, feature: Feature) -> bool {
        match self.features {
            Features::X86(resolved) | Features::PerhapsX86(resolved) => {
                resolved.possible.intersects(x86::flag(feature))
            }
            Features::Aarch64(resolved) => resolved.possible.intersects(aarch64::flag(feature)),
            Features::Riscv(resolved) => resolved.possible.intersects(riscv::flag(feature)),
            Features::Wasm(resolved) => resolved.possible.intersects(wasm::flag(feature)),
            Features::Other => false,
        }
    }

    /// Whether code may name the instructions of a feature. If the processor is left open, only a target that the user
    /// chose can have asked for them, and the user tells the back end the same.
    pub fn allows(&self, feature: Feature) -> bool {
        let has_triple = !matches!(self.features, Features::PerhapsX86(_));
        self.has(feature) || (self.is_left_open && has_triple && self.may_have(feature))
    }

    /// The instruction for a sum of groups whose operands have so many bits, if code may name one.
    pub fn group_sum(&self, sum: GroupSum, bits: u32) -> Option<TargetInst> {
        use {Feature::*, GroupSum::*};
        let is_neon = matches!(bits, 64 | 128) && self.allows(Neon);
        let has_x86_form = |shortest: Feature| match bits {
            128 => self.allows(shortest),
            256 => self.allows(Avx2),
            512 => self.allows(Avx512Bw),
            _ => false,
        };
        let has_vnni = match bits {
            128 | 256 => self.allows(AvxVnni) || (self.allows(Avx512Vnni) && self.allows(Avx512Vl)),
            512 => self.allows(Avx512Vnni),
            _ => false,
        };
        Some(match sum {
            AbsDiffBytes if has_x86_form(Sse2) => TargetInst::Psadbw,
            DotWords if has_x86_form(Sse2) => TargetInst::Pmaddwd,
            DotWords if bits == 128 && self.allows(Simd128) => TargetInst::Dot,
            DotBytePairs if has_x86_form(Ssse3) => TargetInst::Pmaddubsw,
            DotMixedBytes if has_vnni => TargetInst::Vpdpbusd,
            DotMixedBytes if is_neon && self.allows(I8mm) => TargetInst::Usdot,
            DotSignedBytes if is_neon && self.allows(DotProd) => TargetInst::Sdot,
            DotUnsignedBytes if is_neon && self.allows(DotProd) => TargetInst::Udot,
            _ => return None,
        })
    }

    /// The same for a scalable vector that fills one register.
    pub fn scalable_group_sum(&self, sum: GroupSum) -> Option<TargetInst> {
        let inst = match sum {
            GroupSum::DotSignedBytes => TargetInst::Sdot,
            GroupSum::DotUnsignedBytes => TargetInst::Udot,
            GroupSum::DotMixedBytes if self.allows(Feature::I8mm) => TargetInst::Usdot,
            _ => return None,
        };
        self.allows(Feature::Sve).then_some(inst)
    }

    /// What it has for [`Scalar::F16`] or [`Scalar::BF16`].
    pub fn half_support(&self, half: Scalar) -> HalfSupport {
        use Feature::*;
        // x86's conversion to `bf16` makes subnormal numbers zero. Vector code must use it wherever scalar code may.
        let rounds_to_bf16 = (self.may_have(Avx512Bf16) && self.may_have(Avx512Vl))
            || self.may_have(AvxNeConvert)
            || self.may_have(Bf16);
        match half {
            Scalar::F16 if (self.has(Avx512Fp16) && self.has(Avx512Vl)) || self.has(FullFp16) || self.has(Zvfh) => {
                HalfSupport::Arithmetic
            }
            Scalar::F16 if self.allows(F16c) || self.allows(Neon) || self.has(Zvfhmin) => HalfSupport::Conversions,
            Scalar::BF16 if rounds_to_bf16 => HalfSupport::Conversions,
            _ => HalfSupport::Storage,
        }
    }

    /// Whether it is tuned for a core on which AVX2's masked stores are fast. They are slower than scalar code on AMD's
    /// up to Zen 4, and a level such as x86-64-v3 may run on any.
    pub fn has_fast_masked_stores(&self) -> bool {
        matches!(self.features, Features::X86(resolved) if resolved.sure.contains(x86::Set::FAST_MASKED_STORE))
    }
}
