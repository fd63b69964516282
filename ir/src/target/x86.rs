//! The CPUs and features of x86-64.

use std::sync::Arc;

use super::features::{Features, Names, Resolved, find};
use super::table::{self, Table};
use super::{Abilities, Caches, Cycles, Feature, Processor, Scaling, Target};
use crate::ReduceOp::{FAdd, FMax, FMaximum, FMin, FMinimum, FMul, Mul};

bitflags::bitflags! {
    /// Instructions, and below them the tuning, which comes from the CPU to tune for.
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Set: u64 {
        const SSE = 1;
        const SSE2 = 1 << 1;
        const SSE3 = 1 << 2;
        const SSSE3 = 1 << 3;
        const SSE4_1 = 1 << 4;
        const SSE4_2 = 1 << 5;
        const AVX = 1 << 6;
        const AVX2 = 1 << 7;
        const FMA = 1 << 8;
        const FMA4 = 1 << 9;
        const F16C = 1 << 10;
        const AVX_VNNI = 1 << 11;
        const AVX512 = 1 << 12;
        const AVX512_VL = 1 << 13;
        const AVX512_BW = 1 << 14;
        const AVX512_VNNI = 1 << 15;
        const EVEX512 = 1 << 16;
        const EGPR = 1 << 17;
        const SOFT_FLOAT = 1 << 18;
        const AVX512_VBMI = 1 << 19;
        const SSE4A = 1 << 20;
        const AVX512_IFMA = 1 << 21;
        const AVX512_BF16 = 1 << 22;
        const AVX512_FP16 = 1 << 23;
        const AVX_NE_CONVERT = 1 << 24;

        const FAST_MASKED_STORE = 1 << 32;
        const PREFER_128 = 1 << 33;
        const PREFER_256 = 1 << 34;
        const FAST_GATHER = 1 << 35;
        const NO_GATHER = 1 << 36;
        const NO_SCATTER = 1 << 37;
        const INTEL = 1 << 38;
        const ZEN = 1 << 39;
    }
}

const NONE: Set = Set::empty();
const V3: Set = Set::AVX2.union(Set::FMA).union(Set::F16C);
const V4: Set = Set::AVX512_VL.union(Set::AVX512_BW);
const V4_VNNI: Set = V4.union(Set::AVX512_VNNI);
const CANNON_LAKE: Set = V4.union(Set::AVX512_VBMI).union(Set::AVX512_IFMA);
const ICE_LAKE: Set = CANNON_LAKE.union(Set::AVX512_VNNI);
const BOTH_VNNI: Set = ICE_LAKE.union(Set::AVX_VNNI);
const BOTH_HALVES: Set = Set::AVX512_BF16.union(Set::AVX512_FP16);
const ALDER_LAKE: Set = V3.union(Set::AVX_VNNI);
const SAPPHIRE_RAPIDS: Set = BOTH_VNNI.union(BOTH_HALVES);
const DIAMOND_RAPIDS: Set = SAPPHIRE_RAPIDS.union(Set::EGPR).union(Set::AVX_NE_CONVERT);
/// All that a CPU which is not in the table may have.
const ANY: Set = DIAMOND_RAPIDS.union(Set::FMA4);
const INTEL: Set = Set::INTEL.union(Set::FAST_MASKED_STORE);
const CORE: Set = INTEL.union(Set::FAST_GATHER);
const XEON: Set = CORE.union(Set::PREFER_256);

const FEATURES: Features<Set> = Features {
    tracked: &[
        ("sse", Set::SSE, NONE),
        ("sse2", Set::SSE2, Set::SSE),
        ("sse3", Set::SSE3, Set::SSE2),
        ("ssse3", Set::SSSE3, Set::SSE3),
        ("sse4.1", Set::SSE4_1, Set::SSSE3),
        ("sse4.2", Set::SSE4_2, Set::SSE4_1),
        ("sse4a", Set::SSE4A, Set::SSE3),
        ("avx", Set::AVX, Set::SSE4_2),
        ("avx2", Set::AVX2, Set::AVX),
        ("fma", Set::FMA, Set::AVX),
        ("fma4", Set::FMA4, Set::AVX.union(Set::SSE4A)),
        ("f16c", Set::F16C, Set::AVX),
        ("avxvnni", Set::AVX_VNNI, Set::AVX2),
        ("avx512f", Set::AVX512, V3),
        ("avx512vl", Set::AVX512_VL, Set::AVX512),
        ("avx512bw", Set::AVX512_BW, Set::AVX512),
        ("avx512vnni", Set::AVX512_VNNI, Set::AVX512),
        ("avx512vbmi", Set::AVX512_VBMI, Set::AVX512_BW),
        ("avx512ifma", Set::AVX512_IFMA, Set::AVX512),
        ("avx512bf16", Set::AVX512_BF16, Set::AVX512_BW),
        ("avx512fp16", Set::AVX512_FP16, Set::AVX512_BW),
        ("avxneconvert", Set::AVX_NE_CONVERT, Set::AVX2),
        ("evex512", Set::EVEX512, NONE),
        ("egpr", Set::EGPR, NONE),
        ("soft-float", Set::SOFT_FLOAT, NONE),
        ("prefer-128-bit", Set::PREFER_128, NONE),
        ("prefer-256-bit", Set::PREFER_256, NONE),
        ("fast-gather", Set::FAST_GATHER, NONE),
        ("prefer-no-gather", Set::NO_GATHER, NONE),
        ("prefer-no-scatter", Set::NO_SCATTER, NONE),
    ],
    implying: &[
        ("aes pclmul sha gfni kl widekl", Set::SSE2),
        ("vpclmulqdq sm3", Set::AVX),
        ("xop", Set::FMA4),
        ("vaes sha512 sm4 avxifma avxvnniint8 avxvnniint16", Set::AVX2),
        ("avx512cd avx512dq avx512vpopcntdq avx512vp2intersect", Set::AVX512),
        ("avx512vbmi2 avx512bitalg", Set::AVX512_BW),
        ("avx10.1 avx10.1-256 avx10.1-512 avx10.2 avx10.2-256 avx10.2-512", ICE_LAKE.union(BOTH_HALVES)),
    ],
};

/// The instructions and the tuning of each CPU that runs 64-bit code.
const CPUS: &Names<(Set, Set)> = &[
    ("x86-64 generic k8 opteron athlon64 athlon-fx", (Set::SSE2, NONE)),
    ("nocona k8-sse3 opteron-sse3 athlon64-sse3 amdfam10 barcelona", (Set::SSE3, NONE)),
    ("core2 core_2_duo_ssse3 atom bonnell btver1", (Set::SSSE3, NONE)),
    ("penryn core_2_duo_sse4_1", (Set::SSE4_1, NONE)),
    (
        "x86-64-v2 nehalem corei7 core_i7_sse4_2 westmere core_aes_pclmulqdq silvermont slm atom_sse4_2
         atom_sse4_2_movbe goldmont goldmont-plus goldmont_plus tremont",
        (Set::SSE4_2, NONE),
    ),
    ("sandybridge corei7-avx core_2nd_gen_avx", (Set::AVX, INTEL)),
    ("ivybridge core-avx-i core_3rd_gen_avx", (Set::F16C, INTEL)),
    ("btver2", (Set::F16C, NONE)),
    ("bdver1", (Set::FMA4, NONE)),
    ("bdver2 bdver3", (Set::FMA4.union(Set::FMA).union(Set::F16C), NONE)),
    ("bdver4", (V3.union(Set::FMA4), NONE)),
    ("x86-64-v3", (V3, NONE)),
    (
        "haswell core-avx2 core_4th_gen_avx core_4th_gen_avx_tsx broadwell core_5th_gen_avx core_5th_gen_avx_tsx",
        (V3, INTEL),
    ),
    ("skylake", (V3, CORE)),
    ("gracemont", (ALDER_LAKE, INTEL)),
    ("sierraforest grandridge", (ALDER_LAKE.union(Set::AVX_NE_CONVERT), INTEL)),
    ("alderlake raptorlake meteorlake", (ALDER_LAKE, CORE)),
    (
        "arrowlake arrowlake-s arrowlake_s lunarlake pantherlake wildcatlake clearwaterforest",
        (ALDER_LAKE.union(Set::AVX_NE_CONVERT), CORE),
    ),
    ("knl knm mic_avx512", (Set::AVX512, CORE)),
    ("x86-64-v4", (V4, Set::PREFER_256)),
    ("skylake-avx512 skylake_avx512 skx", (V4, XEON)),
    ("cannonlake", (CANNON_LAKE, XEON)),
    ("cascadelake", (V4_VNNI, XEON)),
    ("cooperlake", (V4_VNNI.union(Set::AVX512_BF16), XEON)),
    ("icelake-client icelake_client icelake-server icelake_server rocketlake tigerlake", (ICE_LAKE, XEON)),
    ("sapphirerapids emeraldrapids graniterapids graniterapids-d graniterapids_d", (SAPPHIRE_RAPIDS, XEON)),
    ("diamondrapids", (DIAMOND_RAPIDS, XEON)),
    ("novalake", (DIAMOND_RAPIDS, CORE)),
    ("znver1 znver2 znver3", (V3, Set::ZEN)),
    ("znver4", (ICE_LAKE.union(Set::AVX512_BF16), Set::ZEN)),
    ("znver5", (BOTH_VNNI.union(Set::AVX512_BF16), Set::ZEN.union(Set::FAST_MASKED_STORE))),
];

/// Empty for a feature of another architecture.
pub(super) fn flag(feature: Feature) -> Set {
    match feature {
        Feature::Sse2 => Set::SSE2,
        Feature::Ssse3 => Set::SSSE3,
        Feature::Avx => Set::AVX,
        Feature::Avx2 => Set::AVX2,
        Feature::AvxVnni => Set::AVX_VNNI,
        Feature::Avx512F => Set::AVX512,
        Feature::Avx512Vl => Set::AVX512_VL,
        Feature::Avx512Bw => Set::AVX512_BW,
        Feature::Avx512Vbmi => Set::AVX512_VBMI,
        Feature::Avx512Ifma => Set::AVX512_IFMA,
        Feature::Fma => Set::FMA,
        Feature::Avx512Vnni => Set::AVX512_VNNI,
        Feature::F16c => Set::F16C,
        Feature::Avx512Fp16 => Set::AVX512_FP16,
        Feature::Avx512Bf16 => Set::AVX512_BF16,
        Feature::AvxNeConvert => Set::AVX_NE_CONVERT,
        Feature::Simd128 | Feature::Neon | Feature::DotProd | Feature::I8mm | Feature::FullFp16 | Feature::Bf16 => NONE,
        Feature::Sve | Feature::RiscvV | Feature::Zvfhmin | Feature::Zvfh => NONE,
    }
}

pub(super) fn resolve(cpu: Option<&str>, tune_cpu: Option<&str>, features: &str) -> Resolved<Set> {
    let known = cpu.and_then(|cpu| find(CPUS, cpu));
    let (name, (instructions, own_tuning)) = known.unwrap_or(("x86-64", (Set::SSE2, NONE)));
    let tuning = match tune_cpu {
        None => own_tuning,
        // Generic tuning is for any core that can run the code.
        Some("generic") => own_tuning & Set::FAST_MASKED_STORE,
        Some(cpu) => find(CPUS, cpu).map_or(NONE, |(_, (_, tuning))| tuning),
    };
    let sure = FEATURES.apply(instructions | tuning | Set::EVEX512, features);
    let possible = if known.is_some() { sure } else { FEATURES.apply(ANY, features) };
    Resolved { name, sure, possible }
}

pub(super) fn target(cpu: Option<&str>, tune_cpu: Option<&str>, features: &str, preferred: Option<u32>) -> Target {
    let resolved = resolve(cpu, tune_cpu, features);
    let Resolved { name, sure: set, .. } = resolved;
    let has = |features| set.contains(features);

    let vector_bits = vector_bits(set, preferred);
    let avx512 = has(Set::AVX512) && vector_bits > 0;
    let abilities = Abilities {
        fma: has(Set::FMA) || has(Set::FMA4),
        gather: (avx512 || has(Set::AVX2 | Set::FAST_GATHER)) && !has(Set::NO_GATHER),
        scatter: avx512 && !has(Set::NO_SCATTER),
        masks_narrow_elements: has(Set::AVX512_BW),
        narrow_element_bits: if has(Set::AVX512_BW) { vector_bits } else { vector_bits.min(256) },
        group_doublings: 0,
    };
    Target {
        name,
        vector_bits,
        vector_registers: match vector_bits {
            0 => 0,
            _ if avx512 && (vector_bits == 512 || has(Set::AVX512_VL)) => 32,
            _ => 16,
        },
        integer_registers: if has(Set::EGPR) { 31 } else { 15 },
        has_mask_registers: avx512,
        has_plain_pages: true,
        tag_granule: None,
        packs_lanes: has(Set::AVX2),
        fills_lanes: has(Set::AVX2),
        shifts_through_floats: !has(Set::AVX2),
        skips_signalling_nans: true,
        mispredict: Cycles::whole(16),
        in_order_percent: 0,
        caches: Caches::USUAL,
        expanded_reductions: &[Mul, FAdd, FMul, FMin, FMax, FMinimum, FMaximum],
        processor: Some(Processor::x86(resolved)),
        own_prices: None,
        abilities,
        scaling: Scaling::Fixed,
        table: Arc::new(Table::read(tables(set, vector_bits))),
    }
}

fn vector_bits(set: Set, preferred: Option<u32>) -> u32 {
    let tuned = [(Set::PREFER_128, 128), (Set::PREFER_256, 256)].into_iter().find(|&(tuning, _)| set.contains(tuning));
    let limit = preferred.filter(|&bits| bits > 0).or(tuned.map(|(_, bits)| bits)).unwrap_or(u32::MAX);
    let widths = [(Set::AVX512 | Set::EVEX512, 512), (Set::AVX, 256), (Set::SSE2, 128)];
    let usable = widths.into_iter().find(|&(needs, bits)| set.contains(needs) && bits <= limit);
    usable.filter(|_| !set.contains(Set::SOFT_FLOAT)).map_or(0, |(_, bits)| bits)
}

/// The nearest cost table, then what amends it.
fn tables(set: Set, vector_bits: u32) -> &'static [&'static str] {
    let zen = set.contains(Set::ZEN);
    let intel = set.contains(Set::INTEL);
    if set.contains(Set::AVX512) {
        match vector_bits {
            _ if zen => &[table::ZEN4],
            512 if intel => &[table::AVX512, table::AVX512_INTEL],
            512 => &[table::AVX512],
            _ if intel => &[table::AVX512_256, table::AVX512_INTEL],
            _ => &[table::AVX512_256],
        }
    } else if set.contains(Set::AVX2) {
        match (zen, intel) {
            (true, _) => &[table::ZEN3],
            (_, true) => &[table::AVX2, table::AVX2_INTEL],
            _ => &[table::AVX2],
        }
    } else if set.contains(Set::AVX) {
        &[table::AVX]
    } else if set.contains(Set::SSE4_1) {
        &[table::SSE4]
    } else {
        &[table::SSE2]
    }
}
