//! The likely values of a stride that is known only at run time. Each gets a version of the loop.

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{BinaryOp, CastOp, Function, InstKind, Op, Value};
use vplan_recipes::Memory;

use crate::loops::scalar::{Analyses, Assumption, Assumptions, ScalarLoop};

/// A stride that has at most this many values gets a version for each.
const FEW: i128 = 2;
/// How many conversions are followed to the value that they come from.
const MAX_COPIES: usize = 8;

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
    if ends_at_once(scalar, &values) {
        return Vec::new();
    }
    vec![values.into_iter().map(|value| equals(value, 1)).collect()]
}

/// The value that another is a wider or narrower copy of, or else that one itself. Small numbers are the same in both.
fn original(function: &Function, value: Value) -> Value {
    let source = |&value: &Value| {
        let inst = function.inst(value)?;
        let keeps_low_bits = match inst.op()? {
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) | Op::Freeze => true,
            Op::Binary(BinaryOp::And) => function.constant_bits(inst.operands[1])?.trailing_ones() >= 8,
            _ => false,
        };
        keeps_low_bits.then_some(inst.operands[0])
    };
    std::iter::successors(Some(value), source).take(MAX_COPIES).last().unwrap_or(value)
}

/// Whether the loop has one iteration if these values are 1, as in a square matrix whose side is the stride too.
fn ends_at_once(scalar: &ScalarLoop<'_>, values: &[Value]) -> bool {
    let function = scalar.analyses.function;
    let is_one = |value: Value| values.iter().any(|&stride| original(function, stride) == original(function, value));
    let mut one = |atom: &Atom| matches!(*atom, Atom::Value(value) if is_one(value)).then(|| Expr::int(64, 1));
    scalar.last.substituted(&mut one).as_signed().is_some_and(|last| last < 1)
}

fn is_consecutive_at_one(memory: &Memory) -> bool {
    let mut one = |atom: &Atom| matches!(atom, Atom::Value(_)).then(|| Expr::int(64, 1));
    let step = memory.affine().and_then(|affine| affine.step.substituted(&mut one).as_signed());
    step.is_some_and(|step| step.unsigned_abs() == memory.element.bytes())
}

/// Whether a stride is more likely the length of a row: it is in bytes, or a loop around goes along that row.
fn walks_down_rows(scalar: &ScalarLoop<'_>, memory: &Memory) -> bool {
    let Analyses { function, loops, .. } = scalar.analyses;
    let around = std::iter::successors(loops[scalar.id].parent, |&id| loops[id].parent);
    let headers = around.map(|id| Some(loops[id].header)).collect_vec();
    let is_counter = |value: Value| {
        let value = original(function, value);
        headers.contains(&function.block_of(value)) && function.inst(value).is_some_and(|it| it.kind == InstKind::Phi)
    };
    let is_column = |factors: &[Atom]| match factors {
        &[Atom::Value(value)] => is_counter(value),
        [Atom::Extended(narrow, _)] => narrow.values().into_iter().all(is_counter),
        _ => false,
    };
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    memory.element.bytes() == 1
        || terms.any(|term| term.coefficient == memory.element.bytes() && is_column(&term.factors))
}
