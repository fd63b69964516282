//! The likely values of a stride that is known only at run time. Each gets a version of the loop.

use itertools::Itertools;
use vplan_ir::Value;
use vplan_ir::analysis::{Atom, Expr};
use vplan_recipes::Memory;

use crate::loops::scalar::{Assumption, Assumptions, ScalarLoop};

/// A stride that has at most this many values gets a version for each.
const FEW: i128 = 2;

/// What each version that is worth trying takes for granted.
pub fn likely(scalar: &ScalarLoop<'_>) -> Vec<Assumptions> {
    let function = scalar.analyses.function;
    let memories = scalar.accesses.iter().map(|access| &access.memory);
    let strided = memories.filter(|memory| memory.affine().is_some() && memory.stride().is_none()).collect_vec();
    let steps = strided.iter().flat_map(|memory| memory.affine()).map(|affine| &affine.step);
    let values = steps.flat_map(Expr::values).unique().collect_vec();
    let are_integers = values.iter().all(|&value| function.ty(value).element().is_int());
    if values.is_empty() || !are_integers || scalar.is_nest() || scalar.assumptions.has_spans() {
        return Vec::new();
    }
    let equals = |value: Value, number: i64| Assumption::Equals { value, bits: function.ty(value).bits(), number };
    if let [value] = values[..] {
        let (least, most) = scalar.scev.unsigned_range(&Expr::atom(function.ty(value).bits(), Atom::Value(value)));
        if most - least < FEW {
            return (least..=most).map(|number| Assumptions::from_iter([equals(value, number as i64)])).collect();
        }
    }
    if !strided.iter().all(|memory| is_consecutive_at_one(memory) && !walks_down_rows(scalar, memory)) {
        return Vec::new();
    }
    vec![values.into_iter().map(|value| equals(value, 1)).collect()]
}

fn is_consecutive_at_one(memory: &Memory) -> bool {
    let mut one = |atom: &Atom| matches!(atom, Atom::Value(_)).then(|| Expr::int(64, 1));
    let step = memory.affine().and_then(|affine| affine.step.substituted(&mut one).as_signed());
    step.is_some_and(|step| step.unsigned_abs() == memory.element.bytes())
}

/// Whether a stride is more likely the length of a row: it is in bytes, or the loop around goes along that row.
fn walks_down_rows(scalar: &ScalarLoop<'_>, memory: &Memory) -> bool {
    let loops = scalar.analyses.loops;
    let outer_header = loops[scalar.id].parent.map(|parent| loops[parent].header);
    let is_column = |factors: &[Atom]| match factors {
        &[Atom::Value(value)] => outer_header.is_some() && scalar.analyses.function.block_of(value) == outer_header,
        _ => false,
    };
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    memory.element.bytes() == 1
        || terms.any(|term| term.coefficient == memory.element.bytes() && is_column(&term.factors))
}
