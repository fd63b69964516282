//! The mathematical functions for which glibc has vector forms, in its `libmvec`.
//!
//! Those may be off by 4 units in the last place, so a call has them only under `afn`, which `-ffast-math` gives. They need no
//! flag for the linker: glibc's `libm.so` is a script that names `libmvec` too.

mod prices;

use vplan_ir::target::{Cycles, Feature};
use vplan_ir::{Effects, Flags, Scalar, Type, VectorVariant};

use super::Reader;
use super::intrinsics::without_types;
use prices::FUNCTIONS;

/// A function, for floats and for doubles.
struct Function {
    name: &'static str,
    arguments: usize,
    /// The release 2.N of glibc that has added its vector forms for x86-64.
    glibc: u32,
    /// The cycles of a call for one number, for 128 bits and for 256; of floats, and of doubles.
    cycles: [[u64; 3]; 2],
}

const fn row(name: &'static str, arguments: usize, glibc: u32, floats: [u64; 3], doubles: [u64; 3]) -> Function {
    Function { name, arguments, glibc, cycles: [floats, doubles] }
}

/// The first release that has a `libmvec`.
const OLDEST_GLIBC: u32 = 22;
/// The letter that the vector function ABI gives each width, and what that needs.
const WIDTHS: [(char, u32, Feature); 3] =
    [('b', 128, Feature::Sse2), ('d', 256, Feature::Avx2), ('e', 512, Feature::Avx512F)];

impl Reader<'_, '_> {
    /// Gives the draft of a call to one of them its price, and the vector forms that it may have.
    pub(super) fn describe_math_call(&mut self, callee: &str, result: Type) {
        let has_effects = self.draft.effects.intersects(Effects::READS | Effects::WRITES | Effects::MAY_LEAVE);
        let is_float = result == Scalar::F32.into();
        let suffix = if is_float { "f" } else { "" };
        let name = callee.strip_prefix("llvm.").map(without_types).or(callee.strip_suffix(suffix));
        let Some(function) = FUNCTIONS.iter().find(|function| Some(function.name) == name) else { return };
        let operands = &self.draft.operands;
        let fits = operands.len() == function.arguments && operands.iter().all(|&it| self.function.ty(it) == result);
        if has_effects || !fits || !(is_float || result == Scalar::F64.into()) {
            return;
        }
        let is_there = self.module.triple.starts_with("x86_64-")
            && self.module.triple.ends_with("-linux-gnu")
            && function.glibc <= self.module.glibc.unwrap_or(OLDEST_GLIBC);
        if is_there && self.draft.flags.contains(Flags::AFN) && self.draft.variants.is_empty() {
            let processor = self.module.machine(self.source.index).processor();
            let variant = |&(letter, bits, _): &(char, u32, Feature)| {
                let lanes = bits / result.bits();
                let name = format!("_ZGV{letter}N{lanes}{}_{}{suffix}", "v".repeat(function.arguments), function.name);
                VectorVariant::new(&name, lanes)
            };
            self.draft.variants = WIDTHS.iter().filter(|&&(.., needed)| processor.has(needed)).map(variant).collect();
        }
        let [one, short, long] = function.cycles[usize::from(!is_float)];
        self.draft.time = Some(Cycles::whole(one));
        for variant in &mut self.draft.variants {
            // Wider ones have not been measured, and are taken to be no faster for each lane.
            let bits = u64::from(variant.lanes * result.bits());
            variant.time = Some(Cycles::whole(if bits <= 128 { short } else { long * bits.div_ceil(256) }));
        }
    }
}
