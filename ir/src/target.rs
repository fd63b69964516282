//! Machines, described as data: their registers, what they can do, and what that costs.

mod aarch64;
mod caches;
mod features;
mod halves;
mod host_ops;
mod instructions;
mod lookup;
mod price;
mod processor;
mod riscv;
mod scalable;
mod shuffles;
mod table;
mod wasm;
mod x86;

use std::fmt;
use std::sync::Arc;

pub use caches::{Cache, Caches};
pub use price::{Cycles, Price, Unit, Work};
pub use processor::{Feature, HalfSupport, Processor};
pub use scalable::VScale;

use crate::{Access, ReduceOp, Scalar};
use processor::Architecture;
use scalable::Scaling;
use table::Table;

/// A machine to vectorize for. It is cheap to clone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The CPU or the level, for messages.
    pub name: &'static str,
    /// The width of the vectors to use; 0 if there are no vector registers.
    pub vector_bits: u32,
    /// How many vector registers there are.
    pub vector_registers: u32,
    /// How many general registers a loop can use.
    pub integer_registers: u32,
    /// Whether masks have registers of their own.
    pub has_mask_registers: bool,
    /// Whether memory is protected by whole pages alone, so that a search may read on to the end of a page.
    pub has_plain_pages: bool,
    /// If memory may be tagged, the aligned size in bytes that shares one tag.
    pub tag_granule: Option<u64>,
    /// Whether the back end has [packed](crate::Access::is_packed) accesses for whatever it can mask.
    pub packs_lanes: bool,
    /// Whether the back end has a [`Fill`](crate::InstKind::Fill) for 256 bits of 32- or 64-bit elements.
    pub fills_lanes: bool,
    /// Whether the back end shifts lanes left by amounts of their own with a conversion of floats, which may raise an
    /// exception.
    pub shifts_through_floats: bool,
    /// Whether `minnum` and `maxnum` skip a signalling NaN as they do a quiet one, and never make a NaN of it.
    pub skips_signalling_nans: bool,
    /// The time lost to a branch that was predicted wrongly.
    pub mispredict: Cycles,
    /// Of the machines that it stands for, the share that issue their instructions in order, and so wait out each latency.
    pub in_order_percent: u32,
    /// Its data caches.
    pub caches: Caches,
    /// The reductions that should reach the back end as shuffles and plain operations, since it knows nothing better.
    pub expanded_reductions: &'static [ReduceOp],
    /// What its instructions are selected for. A host's own machine has none.
    pub processor: Option<Processor>,
    abilities: Abilities,
    scaling: Scaling,
    table: Arc<Table>,
    /// A host's own prices, which stand in for the table and the abilities.
    own_prices: Option<OwnPrices>,
}

#[derive(Clone)]
struct OwnPrices(Arc<dyn Fn(Work, Scalar, u32) -> Price + Send + Sync>);

impl fmt::Debug for OwnPrices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A target that vplan has no description of.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnknownTarget {
    /// A name that is not among [`Target::NAMES`].
    #[error("unknown target {0:?}: the targets are {names}", names = Target::NAMES.join(", "))]
    Name(String),
    /// A triple of some other machine.
    #[error(
        "unknown target triple {0:?}: vplan knows x86-64, little-endian aarch64 with 64-bit pointers, riscv64 and wasm32"
    )]
    Triple(String),
}

impl Target {
    /// The names that [`Self::named`] knows.
    pub const NAMES: &[&str] = &["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "armv9-a", "rv64gcv"];

    /// One of [`Self::NAMES`], with its widest vectors.
    pub fn named(name: &str) -> Result<Self, UnknownTarget> {
        match Self::NAMES.iter().copied().find(|&known| known == name) {
            Some("aarch64") => Ok(aarch64::target(None, None, "")),
            Some(name @ "armv9-a") => Ok(Self { name, ..aarch64::target(None, None, "+sve2,+dotprod") }),
            Some(name @ "rv64gcv") => Ok(Self { name, ..riscv::target(None, None, "+v", true) }),
            Some(level) => Ok(x86::target(Some(level), None, "", Some(512))),
            None => Err(UnknownTarget::Name(name.into())),
        }
    }

    /// The machine that an LLVM triple and a function's attributes describe: `target-cpu`, `tune-cpu`,
    /// `target-features` (such as `+avx2,-fma`) and `prefer-vector-width`. A CPU or a feature that vplan does not know
    /// adds nothing. For the attribute `use-soft-float`, pass the feature `+soft-float`.
    ///
    /// This reads a cost table, so keep the result for other functions with the same attributes.
    ///
    /// ```
    /// use vplan_ir::target::Target;
    ///
    /// let bits = |features| Target::for_machine("x86_64-linux-gnu", Some("znver4"), None, features, None);
    /// assert_eq!(bits(None)?.vector_bits, 512);
    /// assert_eq!(bits(Some("-avx"))?.vector_bits, 128);
    /// # Ok::<(), vplan_ir::target::UnknownTarget>(())
    /// ```
    pub fn for_machine(
        triple: &str,
        cpu: Option<&str>,
        tune_cpu: Option<&str>,
        features: Option<&str>,
        prefer_vector_width: Option<u32>,
    ) -> Result<Self, UnknownTarget> {
        let features = features.unwrap_or_default();
        let has_short_pointers = triple.split('-').any(|part| part.ends_with("x32") || part.ends_with("ilp32"));
        match Architecture::of(triple).filter(|_| !has_short_pointers) {
            Some(Architecture::X86_64) => Ok(x86::target(cpu, tune_cpu, features, prefer_vector_width)),
            Some(Architecture::Aarch64) => Ok(aarch64::target(cpu, tune_cpu, features)),
            Some(Architecture::Riscv64) => Ok(riscv::target(cpu, tune_cpu, features, triple.contains("-linux"))),
            Some(Architecture::Wasm32) => Ok(wasm::target(cpu, features)),
            None => Err(UnknownTarget::Triple(triple.into())),
        }
    }

    /// The aligned size in bytes within which a read cannot fault, once a read of any one byte has not. `None` if nothing
    /// outside an object may be read.
    pub fn granule(&self) -> Option<u64> {
        if self.has_plain_pages { Some(Access::PAGE_BYTES) } else { self.tag_granule }
    }

    /// The widest vector that one instruction takes. RISC-V joins several registers into a group for that.
    pub fn widest_vector_bits(&self) -> u32 {
        self.vector_bits << self.abilities.group_doublings
    }

    /// Whether one instruction subtracts the even lanes of two vectors of floats, and adds the odd ones.
    pub fn has_add_sub(&self) -> bool {
        self.has(Feature::Ssse3)
    }

    /// Whether a vector's elements must be aligned in memory. A back end takes a plain access to others as bytes, and any other
    /// access lane by lane and byte by byte.
    pub fn needs_aligned_elements(&self) -> bool {
        self.has(Feature::RiscvV)
    }

    /// Whether its processor is sure to have a feature. A custom target has none.
    pub fn has(&self, feature: Feature) -> bool {
        self.processor.is_some_and(|processor| processor.has(feature))
    }

    /// A host's own machine, with vectors of `vector_bits`. `prices` answers as [`Self::price`] does, for a number of
    /// lanes that is a power of two; [`Price::IMPOSSIBLE`] for a masked access, a gather, a scatter or a sum of groups
    /// keeps that out of the code. It starts with 16 registers of each kind and none for masks, and expands every
    /// reduction. It never reads outside an object. Set the fields to change that.
    pub fn custom(
        name: &'static str,
        vector_bits: u32,
        prices: impl Fn(Work, Scalar, u32) -> Price + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            vector_bits,
            vector_registers: 16,
            integer_registers: 16,
            has_mask_registers: false,
            has_plain_pages: false,
            tag_granule: None,
            packs_lanes: false,
            fills_lanes: false,
            shifts_through_floats: false,
            skips_signalling_nans: false,
            mispredict: Cycles::whole(16),
            in_order_percent: 0,
            caches: Caches::USUAL,
            expanded_reductions: ReduceOp::ALL,
            processor: None,
            abilities: Abilities::default(),
            scaling: Scaling::Fixed,
            table: Arc::default(),
            own_prices: Some(OwnPrices(Arc::new(prices))),
        }
    }
}

/// Where a machine differs from its cost table, which also serves CPUs with other features.
#[derive(Clone, Copy, Debug, Default)]
struct Abilities {
    fma: bool,
    gather: bool,
    scatter: bool,
    /// Whether masked loads and stores of 8- and 16-bit elements exist.
    masks_narrow_elements: bool,
    /// The widest vector of 8- and 16-bit elements.
    narrow_element_bits: u32,
    /// How often a vector can be doubled by taking a group of registers for it.
    group_doublings: u32,
}
