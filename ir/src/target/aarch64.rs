//! The CPUs and features of AArch64. Fixed vectors are NEON's, and scalable ones SVE's.

use std::sync::Arc;

use super::features::{Features, Names, Resolved, find};
use super::table::{self, Table};
use super::{Abilities, Caches, Cycles, Feature, Processor, Scaling, Target, VScale};
use crate::ReduceOp;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Set: u16 {
        const FP = 1;
        const NEON = 1 << 1;
        const DOTPROD = 1 << 2;
        const I8MM = 1 << 3;
        const STRICT_ALIGN = 1 << 4;
        const SOFT_FLOAT = 1 << 5;
        const FULL_FP16 = 1 << 6;
        const BF16 = 1 << 7;
        const SVE = 1 << 8;
    }
}

const ALL_OF_NEON: Set = Set::DOTPROD.union(Set::I8MM).union(Set::FULL_FP16).union(Set::BF16);
/// All that a CPU which is not in the table may have.
const ANY: Set = ALL_OF_NEON.union(Set::SVE);

const FEATURES: Features<Set> = Features {
    tracked: &[
        ("fp-armv8", Set::FP, Set::empty()),
        ("neon", Set::NEON, Set::FP),
        ("dotprod", Set::DOTPROD, Set::NEON),
        ("i8mm", Set::I8MM, Set::NEON),
        ("fullfp16", Set::FULL_FP16, Set::FP),
        ("bf16", Set::BF16, Set::NEON),
        ("sve", Set::SVE, Set::FULL_FP16),
        ("strict-align", Set::STRICT_ALIGN, Set::empty()),
        ("soft-float", Set::SOFT_FLOAT, Set::empty()),
    ],
    implying: &[
        ("aes sha2 sha3 sm4 crypto rdm complxnum", Set::NEON),
        ("fp16fml", Set::FULL_FP16),
        ("sve2 sve2p1 sve2p2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 f32mm f64mm", Set::SVE),
        ("sme sme2 v8.6a v8.7a v8.8a v8.9a v9.1a v9.2a v9.3a v9.4a v9.5a v9.6a v9.7a", Set::BF16),
    ],
};

const CPUS: &Names<Set> = &[
    (
        "apple-a7 apple-a8 apple-a9 apple-a10 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 cyclone
         exynos-m3 falkor kryo thunderx thunderx2t99 thunderx3t110 thunderxt81 thunderxt83 thunderxt88",
        Set::NEON,
    ),
    ("a64fx", Set::NEON.union(Set::SVE)),
    ("apple-a11 apple-a12 apple-s4 apple-s5 carmel", Set::NEON.union(Set::FULL_FP16)),
    ("saphira", Set::DOTPROD),
    (
        "apple-a13 apple-a14 apple-m1 apple-s6 apple-s7 apple-s8 cortex-a55 cortex-a65 cortex-a65ae cortex-a75
         cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae cortex-a78c cortex-r82 cortex-r82ae cortex-x1
         cortex-x1c exynos-m4 exynos-m5 neoverse-e1 neoverse-n1 tsv110",
        Set::DOTPROD.union(Set::FULL_FP16),
    ),
    (
        "ampere1 ampere1a ampere1b apple-a15 apple-a16 apple-a17 apple-a18 apple-a19 apple-m2 apple-m3 apple-m4 apple-m5
         apple-s9 apple-s10 oryon-1",
        ALL_OF_NEON,
    ),
    (
        "ampere1c c1-nano c1-premium c1-pro c1-ultra cobalt-100 cortex-a320 cortex-a510 cortex-a520 cortex-a520ae
         cortex-a710 cortex-a715 cortex-a720 cortex-a720ae cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925
         fujitsu-monaka gb10 grace neoverse-512tvb neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3
         neoverse-v3ae olympus",
        ANY,
    ),
];

/// The cores with four vector pipes, each with the table of the one that it is most like. Apple's have their own.
const WIDE_CORES: &Names<&str> = &[
    ("cortex-x1 cortex-x1c cortex-x2 neoverse-512tvb neoverse-v1", table::NEOVERSE_V1),
    (
        "c1-premium c1-ultra cortex-x3 cortex-x4 cortex-x925 gb10 grace neoverse-v2 neoverse-v3 neoverse-v3ae olympus oryon-1",
        table::NEOVERSE_V2,
    ),
];

fn table_for(core: Option<&str>) -> &'static str {
    match core {
        Some(core) if core.starts_with("apple-") || core == "cyclone" => table::APPLE,
        _ => core.and_then(|core| find(WIDE_CORES, core)).map_or(table::NEON, |(_, table)| table),
    }
}

/// The cores whose SVE has more than 128 bits, with their `vscale`.
const LONG_VECTORS: &Names<u32> = &[("fujitsu-monaka neoverse-512tvb neoverse-v1", 2), ("a64fx", 4)];

/// The `vscale` of the machines that code for no one core runs on.
const LIKELY_VSCALES: [u32; 4] = [1, 1, 1, 2];

/// The likely values of `vscale`, and the table of SVE.
fn sve_of(core: Option<&str>) -> ([u32; 4], &'static str) {
    let Some((core, _)) = core.and_then(|core| find(CPUS, core)) else { return (LIKELY_VSCALES, table::SVE) };
    match (find(LONG_VECTORS, core), find(WIDE_CORES, core)) {
        (Some((_, vscale)), _) => ([vscale; 4], table::SVE_V1),
        (None, Some(_)) => ([1; 4], table::SVE_V2),
        (None, None) => ([1; 4], table::SVE),
    }
}

/// Empty for a feature of another architecture.
pub(super) fn flag(feature: Feature) -> Set {
    match feature {
        Feature::Neon => Set::NEON,
        Feature::DotProd => Set::DOTPROD,
        Feature::I8mm => Set::I8MM,
        Feature::FullFp16 => Set::FULL_FP16,
        Feature::Bf16 => Set::BF16,
        Feature::Sve => Set::SVE,
        _ => Set::empty(),
    }
}

pub(super) fn resolve(cpu: Option<&str>, features: &str) -> Resolved<Set> {
    let known = match cpu {
        Some("generic") => Some(("aarch64", Set::NEON)),
        _ => cpu.and_then(|cpu| find(CPUS, cpu)),
    };
    let (name, base) = known.unwrap_or(("aarch64", Set::NEON));
    let sure = FEATURES.apply(base, features);
    let possible = if known.is_some() { sure } else { FEATURES.apply(ANY, features) };
    Resolved { name, sure, possible }
}

pub(super) fn target(cpu: Option<&str>, tune_cpu: Option<&str>, features: &str) -> Target {
    let resolved = resolve(cpu, features);
    let Resolved { name, sure: set, .. } = resolved;
    // Under strict alignment the back end takes apart a vector load that is only as aligned as its elements.
    let has_vectors = set.contains(Set::NEON) && !set.intersects(Set::STRICT_ALIGN | Set::SOFT_FLOAT);
    let vector_bits = if has_vectors { 128 } else { 0 };
    let neon = Target {
        name,
        vector_bits,
        vector_registers: if has_vectors { 32 } else { 0 },
        integer_registers: 29,
        has_mask_registers: false,
        // The C library can turn memory tagging on in any process, whatever its code was compiled for.
        has_plain_pages: false,
        tag_granule: Some(16),
        packs_lanes: false,
        fills_lanes: false,
        shifts_through_floats: false,
        skips_signalling_nans: false,
        mispredict: Cycles::whole(11),
        in_order_percent: 0,
        caches: Caches::USUAL,
        expanded_reductions: &[ReduceOp::Mul, ReduceOp::FMul],
        processor: Some(Processor::aarch64(resolved)),
        own_prices: None,
        abilities: Abilities { fma: true, narrow_element_bits: vector_bits, ..Abilities::default() },
        scaling: Scaling::Fixed,
        table: Arc::new(Table::read(&[table_for(tune_cpu.or(cpu))])),
    };
    if !has_vectors || !set.contains(Set::SVE) {
        return neon;
    }

    let (likely, table) = sve_of(tune_cpu.or(cpu));
    let abilities = Abilities { gather: true, scatter: true, masks_narrow_elements: true, ..neon.abilities };
    let sve = Target { has_mask_registers: true, abilities, table: Arc::new(Table::read(&[table])), ..neon.clone() };
    neon.beside(sve, VScale { least: 1, most: 16, likely, most_in_use: 4 })
}
