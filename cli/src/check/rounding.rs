//! Tells whether fast-math flags leave a run more than one right result.
//!
//! Vectors reorder the floating-point operations that carry a value round a loop. If every number on that way has bits
//! to spare, none of them is rounded, and their order cannot matter.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use vplan_ir::{Flags, Function, Scalar, Value};

/// The operands and results of each cycle of floats on which some operation may be reordered.
pub fn reorderable(function: &Function) -> FxHashSet<Value> {
    let is_float = |value: &Value| function.ty(*value).element().is_float();
    let insts = function.blocks().flat_map(|block| function.body(block)).filter(|(value, _)| is_float(value));
    let uses =
        insts.flat_map(|(value, inst)| inst.operands.iter().copied().filter(is_float).map(move |it| (value, it)));
    let graph: DiGraphMap<Value, (), FxBuildHasher> = DiGraphMap::from_edges(uses);
    let is_free =
        |&value: &Value| function.inst(value).is_some_and(|it| it.flags.intersects(Flags::REASSOC | Flags::NSZ));
    let cycles = kosaraju_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1 && cycle.iter().any(is_free));
    cycles.flatten().flat_map(|value| graph.neighbors(value)).collect()
}

/// Whether a number is so short that sums and products of its like are exact.
pub fn has_bits_to_spare(bits: u64, ty: Scalar) -> bool {
    let number = ty.float_value(bits);
    let digits = 53 - number.to_bits().trailing_zeros().min(52);
    // The sign of a zero may change too.
    bits == 0 || (1e-9..1e12).contains(&number.abs()) && digits <= if ty == Scalar::F32 { 18 } else { 40 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_finite_numbers_have_bits_to_spare() {
        let spare = |number, ty: Scalar| has_bits_to_spare(ty.float_bits(number), ty);
        assert!([0.0, 1.0, -0.375, 100_001.0].iter().all(|&number| spare(number, Scalar::F32)));
        assert!([-0.0, 0.1, 1e30, f64::NAN, f64::INFINITY].iter().all(|&number| !spare(number, Scalar::F64)));
        assert!(spare(1_000_001.0, Scalar::F64) && !spare(1_000_001.0, Scalar::F32));
    }
}
