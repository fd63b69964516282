//! WebAssembly with 32-bit memories, as an engine on x86-64 runs it.

use std::sync::Arc;

use super::features::{Features, Names, Resolved, find};
use super::table::{self, Table};
use super::{Abilities, Caches, Cycles, Feature, Price, Processor, Scaling, Target, Work};
use crate::{BinaryOp, CastOp, FloatPredicate, Intrinsic, Op, ReduceOp, Scalar};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Set: u8 {
        const SIMD128 = 1;
    }
}

const FEATURES: Features<Set> =
    Features { tracked: &[("simd128", Set::SIMD128, Set::empty())], implying: &[("relaxed-simd fp16", Set::SIMD128)] };

const CPUS: &Names<Set> = &[("generic lime1 mvp", Set::empty()), ("bleeding-edge", Set::SIMD128)];

/// Empty for a feature of another architecture.
pub(super) fn flag(feature: Feature) -> Set {
    if feature == Feature::Simd128 { Set::SIMD128 } else { Set::empty() }
}

pub(super) fn resolve(cpu: Option<&str>, features: &str) -> Resolved<Set> {
    let base = cpu.and_then(|cpu| find(CPUS, cpu)).map_or(Set::empty(), |(_, set)| set);
    let sure = FEATURES.apply(base, features);
    Resolved { name: "wasm32", sure, possible: sure }
}

pub(super) fn target(cpu: Option<&str>, features: &str) -> Target {
    let resolved = resolve(cpu, features);
    let has_vectors = resolved.sure.contains(Set::SIMD128);
    let vector_bits = if has_vectors { 128 } else { 0 };
    Target {
        name: resolved.name,
        vector_bits,
        // An engine keeps some of the machine's registers for itself.
        vector_registers: if has_vectors { 14 } else { 0 },
        integer_registers: 11,
        has_mask_registers: false,
        // Only the end of a memory traps, and that is whole pages of 64 KiB.
        has_plain_pages: true,
        tag_granule: None,
        packs_lanes: false,
        fills_lanes: false,
        shifts_through_floats: false,
        skips_signalling_nans: false,
        mispredict: Cycles::whole(16),
        in_order_percent: 0,
        caches: Caches::USUAL,
        expanded_reductions: &[ReduceOp::Mul, ReduceOp::FMul],
        processor: Some(Processor::wasm(resolved)),
        own_prices: None,
        abilities: Abilities { narrow_element_bits: vector_bits, ..Abilities::default() },
        scaling: Scaling::Fixed,
        table: Arc::new(Table::read(&[table::WASM])),
    }
}

impl Target {
    /// The price of vector work that legalization spells out, since LLVM would do it lane by lane.
    pub(super) fn wasm_price(&self, work: Work, element: Scalar, lanes: u32) -> Option<Price> {
        if lanes == 1 || !self.has(Feature::Simd128) {
            return None;
        }
        let op = |op: Op| self.price(Work::Op(op), element, lanes);
        let choice = || op(FloatPredicate::Olt.into()) + op(Op::Select);
        match work {
            Work::Op(Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum)) => {
                Some(choice() * 2 + op(Intrinsic::Minimum.into()))
            }
            // Only one that meets no NaN is done in each round.
            Work::Reduce(ReduceOp::FMin | ReduceOp::FMax) => {
                let one = |work: Work| self.price(work, element, 2);
                let level = one(Work::Reverse) + one(Work::Op(FloatPredicate::Olt.into())) + one(Work::Op(Op::Select));
                (0..lanes.ilog2()).map(|_| level).reduce(|total, level| total + level)
            }
            Work::ByConstant(division) if division.is_division() && matches!(element, Scalar::I8 | Scalar::I16) => {
                let wide = Scalar::Int(2 * element.bits() as u8);
                let quotient = self.price(Work::Convert(CastOp::ZExt.into(), wide), element, lanes)
                    + self.price(Work::Op(BinaryOp::Mul.into()), wide, lanes)
                    + self.price(Work::ByConstant(BinaryOp::LShr), wide, lanes)
                    + self.price(Work::Convert(CastOp::Trunc.into(), element), wide, lanes);
                let is_remainder = matches!(division, BinaryOp::URem | BinaryOp::SRem);
                let remainder = op(BinaryOp::Mul.into()) + op(BinaryOp::Sub.into());
                Some(if is_remainder { quotient + remainder } else { quotient })
            }
            _ => None,
        }
    }
}
