//! The machine that each function is vectorized for.

use rustc_hash::FxHashMap;
use vplan_ir::target::{Target, UnknownTarget};
use vplan_llvm::{Machine, Module};

/// The warning for a target that vplan does not know.
pub fn describe_unknown(unknown: &UnknownTarget) -> String {
    match unknown {
        UnknownTarget::Triple(triple) if triple.is_empty() => {
            "the module has no target triple, so its code is left as it is; choose a machine with --target".into()
        }
        _ => format!("{unknown}; the code is left as it is"),
    }
}

/// The target of each function. Making one is slow, and most modules need only one.
pub struct Targets {
    distinct: Vec<Result<Target, UnknownTarget>>,
    of_function: Vec<usize>,
}

impl Targets {
    /// Takes `chosen` for every function, or else what its attributes say.
    pub fn new(module: &Module<'_>, chosen: Option<&Target>) -> Self {
        // The fields of an integer would be other lanes than the passes take them for.
        let chosen = chosen.filter(|_| module.is_little_endian());
        let mut distinct = Vec::new();
        let mut known = FxHashMap::default();
        let of_function = (0..module.function_count()).map(|index| {
            *known.entry(module.machine(index)).or_insert_with_key(|machine: &Machine| {
                let own = Target::for_machine(
                    &machine.triple,
                    machine.cpu.as_deref(),
                    machine.tune_cpu.as_deref(),
                    machine.features.as_deref(),
                    machine.prefer_vector_width,
                );
                distinct.push(chosen.cloned().map_or(own.clone(), |mut target| {
                    // How memory is protected is a fact of the system, whichever CPU is named.
                    if let Ok(own) = &own {
                        target.has_plain_pages &= own.has_plain_pages;
                        target.tag_granule = target.tag_granule.or(own.tag_granule);
                    }
                    Ok(target)
                }));
                distinct.len() - 1
            })
        });
        Self { of_function: of_function.collect(), distinct }
    }

    /// The target of the function with this index.
    pub fn of(&self, index: usize) -> Result<&Target, &UnknownTarget> {
        self.distinct[self.of_function[index]].as_ref()
    }
}
