//! Indices that trail a counter by an iteration or two, but start elsewhere, as one that wraps around an array does.
//! Once the scalar loop has run those first iterations, they are counters too.

use vplan_ir::Value;
use vplan_ir::analysis::{Atom, Expr};

use super::scalar_loop::ScalarLoop;

/// How many iterations behind an index may be.
const MAX_LAG: u64 = 3;

pub struct Trailing {
    /// What each such phi is from the iteration `lag` on.
    pub indices: Vec<(Value, Expr)>,
    pub lag: u64,
}

/// `None` unless an address of an innermost loop depends on one.
pub fn find(scalar: &ScalarLoop<'_>) -> Option<Trailing> {
    if scalar.is_nest() || scalar.is_fast_path() {
        return None;
    }
    let function = scalar.analyses.function;
    let is_opaque = |phi: Value| {
        let element = function.ty(phi).element();
        element.is_int() && matches!(scalar.scev.of(phi), it if it == Expr::atom(it.bits(), Atom::Value(phi)))
    };
    let phis = function.phis(scalar.header()).filter(|&(phi, _)| is_opaque(phi));
    let mut open: Vec<(Value, Value)> = phis.filter_map(|(phi, it)| Some((phi, it.incoming(scalar.latch)?))).collect();

    // Each round finds the phis whose next value is affine, given those of the rounds before.
    let mut found = Trailing { indices: Vec::new(), lag: 0 };
    while found.lag < MAX_LAG {
        let mut known = |atom: &Atom| found.expr_of(atom).cloned();
        let mut new: Vec<(Value, Expr)> = Vec::new();
        for &(phi, next) in &open {
            let next = scalar.scev.of(next).substituted(&mut known);
            new.extend(scalar.scev.exact_affine(&next).map(|affine| (phi, &next - &affine.step)));
        }
        if new.is_empty() {
            break;
        }
        open.retain(|(phi, _)| new.iter().all(|(other, _)| other != phi));
        found.indices.extend(new);
        found.lag += 1;
    }

    let reads_one = |pointer: Value| scalar.scev.of(pointer).any_atom(&mut |atom| found.expr_of(atom).is_some());
    let is_used = found.lag > 0 && scalar.loads_and_stores().any(|(_, inst)| reads_one(inst.operands[0]));
    is_used.then_some(found)
}

impl Trailing {
    fn expr_of(&self, atom: &Atom) -> Option<&Expr> {
        self.indices.iter().find(|(phi, _)| *atom == Atom::Value(*phi)).map(|(_, expr)| expr)
    }
}
