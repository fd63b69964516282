//! The CPUs and features of 64-bit RISC-V. Vectors need the whole V extension.

use std::sync::Arc;

use super::features::{Features, Names, Resolved, find};
use super::table::{self, Table};
use super::{Abilities, Caches, Cycles, Feature, Processor, Scaling, Target, VScale};
use crate::ReduceOp;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Set: u16 {
        const F = 1;
        const D = 1 << 1;
        const ZVE32X = 1 << 2;
        const ZVE32F = 1 << 3;
        const ZVE64X = 1 << 4;
        const ZVE64F = 1 << 5;
        const ZVE64D = 1 << 6;
        const V = 1 << 7;
        const ZVFHMIN = 1 << 8;
        const ZVFH = 1 << 9;
    }
}

const FEATURES: Features<Set> = Features {
    tracked: &[
        ("f", Set::F, Set::empty()),
        ("d", Set::D, Set::F),
        ("zve32x", Set::ZVE32X, Set::empty()),
        ("zve32f", Set::ZVE32F, Set::ZVE32X.union(Set::F)),
        ("zve64x", Set::ZVE64X, Set::ZVE32X),
        ("zve64f", Set::ZVE64F, Set::ZVE64X.union(Set::ZVE32F)),
        ("zve64d", Set::ZVE64D, Set::ZVE64F.union(Set::D)),
        ("v", Set::V, Set::ZVE64D),
        ("zvfhmin", Set::ZVFHMIN, Set::ZVE32F),
        ("zvfh", Set::ZVFH, Set::ZVFHMIN),
    ],
    implying: &[("rva23u64 rva23s64", Set::V.union(Set::ZVFHMIN))],
};

/// LLVM's `vscale` is the number of these in a register.
const BLOCK_BITS: u32 = 64;
/// What the V extension allows a register to have.
const LEAST_BITS: u32 = 128;
const MOST_BITS: u32 = 65536;

#[derive(Clone, Copy)]
struct Core {
    register_bits: u32,
    is_in_order: bool,
}

/// The CPUs that have the V extension.
const CPUS: &Names<Core> = &[
    (
        "sifive-p470 sifive-p670 sifive-p870 syntacore-scr7 xiangshan-kunminghu",
        Core { register_bits: 128, is_in_order: false },
    ),
    ("tt-ascalon-d8", Core { register_bits: 256, is_in_order: false }),
    ("andes-ax45mpv", Core { register_bits: 128, is_in_order: true }),
    ("spacemit-x60", Core { register_bits: 256, is_in_order: true }),
    ("sifive-x280", Core { register_bits: 512, is_in_order: true }),
];

/// The registers of the machines that code for no one CPU runs on.
const LIKELY_BITS: [u32; 4] = [128, 256, 256, 256];

/// Empty for a feature of another architecture.
pub(super) fn flag(feature: Feature) -> Set {
    match feature {
        Feature::RiscvV => Set::V,
        Feature::Zvfhmin => Set::ZVFHMIN,
        Feature::Zvfh => Set::ZVFH,
        _ => Set::empty(),
    }
}

pub(super) fn resolve(cpu: Option<&str>, features: &str) -> Resolved<Set> {
    let known = cpu.and_then(|cpu| find(CPUS, cpu));
    let (name, base) = known.map_or(("riscv64", Set::empty()), |(name, _)| (name, Set::V));
    let sure = FEATURES.apply(base, features);
    let possible = if cpu.is_some() { sure } else { FEATURES.apply(Set::V, features) };
    Resolved { name, sure, possible }
}

/// Without a system that maps pages, memory may be protected in pieces of 4 bytes.
pub(super) fn target(cpu: Option<&str>, tune_cpu: Option<&str>, features: &str, has_pages: bool) -> Target {
    let resolved = resolve(cpu, features);
    let core = tune_cpu.or(cpu).and_then(|name| find(CPUS, name)).map(|(_, core)| core);
    let has_vectors = resolved.sure.contains(Set::V);
    let abilities = |vector_bits: u32, group_doublings: u32| Abilities {
        fma: true,
        gather: true,
        scatter: true,
        masks_narrow_elements: true,
        narrow_element_bits: vector_bits,
        group_doublings,
    };
    let vector_bits = if has_vectors { LEAST_BITS } else { 0 };
    let fixed = Target {
        name: resolved.name,
        vector_bits,
        // One more holds the mask.
        vector_registers: if has_vectors { 31 } else { 0 },
        integer_registers: 27,
        has_mask_registers: true,
        has_plain_pages: has_pages,
        tag_granule: None,
        packs_lanes: false,
        fills_lanes: false,
        shifts_through_floats: false,
        skips_signalling_nans: false,
        mispredict: Cycles::whole(9),
        in_order_percent: core.map_or(50, |core| if core.is_in_order { 100 } else { 0 }),
        caches: Caches::USUAL,
        expanded_reductions: &[ReduceOp::Mul, ReduceOp::FMul],
        processor: Some(Processor::riscv(resolved)),
        own_prices: None,
        abilities: abilities(vector_bits, 2),
        scaling: Scaling::Fixed,
        table: Arc::new(Table::read(&[table::RVV_FIXED])),
    };
    if !has_vectors {
        return fixed;
    }

    let vscale = VScale {
        least: LEAST_BITS / BLOCK_BITS,
        most: MOST_BITS / BLOCK_BITS,
        likely: core.map_or(LIKELY_BITS, |core| [core.register_bits; 4]).map(|bits| bits / BLOCK_BITS),
        most_in_use: 512 / BLOCK_BITS,
    };
    let table = Arc::new(Table::read(&[table::RVV]));
    let scalable = Target { vector_bits: BLOCK_BITS, abilities: abilities(BLOCK_BITS, 3), table, ..fixed.clone() };
    fixed.beside(scalable, vscale)
}
