//! The machine that each function is vectorized for.

use std::fmt;

use rustc_hash::FxHashMap;
use vplan_ir::target::{Feature, Target, UnknownTarget};

use crate::{Machine, Module};

/// The target of each function. Making one is slow, and most modules need only one.
#[derive(Clone, Debug)]
pub struct Targets {
    distinct: Vec<Result<Target, UnknownTarget>>,
    /// For each of those, what was assumed to make it.
    assumed: Vec<Option<AssumedTarget>>,
    of_function: Vec<usize>,
}

impl Targets {
    /// Takes `chosen` for every function, or else what its attributes say.
    pub fn new(module: &Module<'_>, chosen: Option<&Target>) -> Self {
        // The fields of an integer would be other lanes than the passes take them for.
        let chosen = chosen.filter(|_| module.is_little_endian());
        let mut distinct = Vec::new();
        let mut assumed = Vec::new();
        let mut known = FxHashMap::default();
        let takes_scalable_vectors = takes_scalable_vectors(module);
        let of_function = (0..module.function_count()).map(|index| {
            let key = (module.machine(index), takes_scalable_vectors && !module.is_sanitized(index));
            *known.entry(key).or_insert_with_key(|&(ref machine, may_scale): &(Machine, bool)| {
                let own = Target::for_machine(
                    &machine.triple,
                    machine.cpu.as_deref(),
                    machine.tune_cpu.as_deref(),
                    machine.features.as_deref(),
                    machine.prefer_vector_width,
                );
                let is_assumed = chosen.is_none() && machine.cpu.as_deref().is_none_or(str::is_empty);
                assumed.push(own.as_ref().ok().filter(|_| is_assumed).map(|own| AssumedTarget::new(own, machine)));
                let target = chosen.cloned().map_or(own.clone(), |mut target| {
                    // How memory is protected is a fact of the system, whichever CPU is named.
                    if let Ok(own) = &own {
                        target.has_plain_pages &= own.has_plain_pages;
                        target.tag_granule = target.tag_granule.or(own.tag_granule);
                    }
                    Ok(target)
                });
                distinct.push(target.map(|target| fit_scalable_vectors(target, machine, may_scale)));
                distinct.len() - 1
            })
        });
        Self { of_function: of_function.collect(), distinct, assumed }
    }

    /// The target of the function with this index.
    pub fn of(&self, index: usize) -> Result<&Target, &UnknownTarget> {
        self.distinct[self.of_function[index]].as_ref()
    }

    /// What was assumed for the function with this index, if it names no CPU and no target was chosen.
    pub fn assumed(&self, index: usize) -> Option<AssumedTarget> {
        self.assumed[self.of_function[index]]
    }
}

/// The first release of LLVM that has all the intrinsics which scalable vectors are written with.
const FIRST_SCALABLE_RELEASE: u32 = 22;

/// Code that reads SVE's register of first faults counts on no loop of ours to write it.
fn takes_scalable_vectors(module: &Module<'_>) -> bool {
    let readers = ["llvm.aarch64.sve.rdffr", "llvm.aarch64.sve.rdffr.z"];
    let reads_first_faults = readers.iter().any(|name| module.symbol_indices.contains_key(name));
    !reads_first_faults && module.release().is_none_or(|release| release >= FIRST_SCALABLE_RELEASE)
}

/// Keeps of a target's scalable vectors what the back end will take. It cannot fall back on other instructions for them, and the
/// sanitizers crash on some of their accesses and overlook others.
fn fit_scalable_vectors(target: Target, machine: &Machine, may_scale: bool) -> Target {
    if target.scalable().is_none() {
        return target;
    }
    let processor = machine.processor();
    let compiles = [Feature::Sve, Feature::RiscvV].into_iter().all(|it| !target.has(it) || processor.allows(it));
    if !compiles || !may_scale {
        return target.without_scalable_vectors();
    }
    let (least, most) = machine.vscale_range.unwrap_or((1, u32::MAX));
    target.with_vscale_range(least, most)
}

/// The target that is taken for a function that names no CPU: the base level of its triple.
///
/// It displays as the words that follow the function's name in a remark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AssumedTarget {
    /// Such as `x86-64` or `aarch64`.
    pub name: &'static str,
    /// Whether the function lists features, which are applied to that.
    pub has_features: bool,
    /// The width of the vectors that this gives; 0 if there are none.
    pub vector_bits: u32,
}

impl AssumedTarget {
    /// The stable name of the remark.
    pub const REASON: &str = "assumed-target";

    fn new(target: &Target, machine: &Machine) -> Self {
        let has_features = machine.features.as_deref().is_some_and(|list| !list.is_empty());
        Self { name: target.name, has_features, vector_bits: target.vector_bits }
    }
}

impl fmt::Display for AssumedTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features = if self.has_features { "the features that it lists and " } else { "" };
        write!(f, "names no CPU, so {} is assumed, with {features}", self.name)?;
        match self.vector_bits {
            0 => f.write_str("no vectors"),
            bits => write!(f, "vectors of {bits} bits"),
        }
    }
}
