//! What is known about expressions once the loop has been reached, from ranges and from the branches before it.

use super::bounds::limits;
use super::{Atom, Bounds, Condition, Expr, Scev};
use crate::{BinaryOp, Flags, InstKind, IntPredicate, Op, Value};

/// How many dominators of the header are searched for branches.
const MAX_DOMINATORS: usize = 24;
/// How many comparisons are taken from one branch.
const MAX_PARTS: usize = 8;

/// A comparison that is known to go one way.
pub(super) struct Comparison {
    /// The instruction, and what it gives.
    pub outcome: (Value, bool),
    /// What then holds of the sides.
    pub predicate: IntPredicate,
    pub sides: [Value; 2],
}

impl Scev<'_> {
    /// Comparisons that all hold if `condition` is `outcome`, and whether together they also imply it.
    pub(super) fn comparisons(&mut self, condition: Value, outcome: bool) -> (Vec<Comparison>, bool) {
        let mut pending = vec![(condition, outcome)];
        let mut found = Vec::new();
        let mut is_whole = true;
        for _ in 0..2 * MAX_PARTS {
            let Some((value, outcome)) = pending.pop() else { break };
            let inst = self.function.inst(value);
            let is = |operand: Value, truth: bool| self.function.constant_bits(operand) == Some(truth.into());
            match inst.and_then(|inst| Some((inst.op()?, inst.operands.as_slice()))) {
                Some((Op::ICmp(predicate), &[left, right])) => {
                    let predicate = if outcome { predicate } else { predicate.inverse() };
                    found.push(Comparison { outcome: (value, outcome), predicate, sides: [left, right] });
                }
                Some((Op::Binary(BinaryOp::Xor), &[inner, one])) if is(one, true) => pending.push((inner, !outcome)),
                Some((Op::Binary(BinaryOp::And), &[first, second])) if outcome => {
                    pending.extend([(second, true), (first, true)])
                }
                Some((Op::Binary(BinaryOp::Or), &[first, second])) if !outcome => {
                    pending.extend([(second, false), (first, false)])
                }
                Some((Op::Select, &[first, second, no])) if is(no, !outcome) => {
                    pending.extend([(second, outcome), (first, true)])
                }
                Some((Op::Select, &[first, no, second])) if is(no, !outcome) => {
                    pending.extend([(second, outcome), (first, false)])
                }
                _ => is_whole = false,
            }
        }
        (found, is_whole && pending.is_empty())
    }

    fn find_guards(&mut self) -> Vec<Condition> {
        let function = self.function;
        let cfg = self.cfg;
        let mut guards: Vec<Condition> = Vec::new();
        let header = self.loops[self.id].header;
        for block in std::iter::successors(Some(header), |&block| cfg.immediate_dominator(block)).take(MAX_DOMINATORS) {
            if let &[from] = cfg.predecessors(block)
                && let Some((_, branch)) = function.terminator(from).filter(|(_, end)| end.kind == InstKind::Branch)
            {
                for Comparison { predicate, sides: [left, right], .. } in
                    self.comparisons(branch.operands[0], branch.blocks[0] == block).0
                {
                    let left = self.of(left);
                    let right = self.of(right);
                    guards.push(Condition::new(right.clone(), predicate.swapped(), left.clone()));
                    guards.push(Condition::new(left, predicate, right));
                }
            }
        }
        guards
    }

    fn with_guards<T>(&mut self, work: impl FnOnce(&mut Self, &[Condition]) -> T) -> T {
        let guards = self.guards.take().unwrap_or_else(|| self.find_guards());
        let result = work(self, &guards);
        self.guards = Some(guards);
        result
    }

    /// The bounds of an expression anywhere in the loop.
    pub fn bounds(&mut self, expr: &Expr) -> Bounds {
        self.with_guards(|this, guards| this.bounds_given(expr, guards))
    }

    fn bounds_given(&mut self, expr: &Expr, guards: &[Condition]) -> Bounds {
        let bits = expr.bits();
        let combine =
            |op: BinaryOp, left: Bounds, right: Bounds| Bounds::of_op(op.into(), Flags::empty(), bits, &[left, right]);
        let mut sum = Bounds::exactly(bits, expr.offset() as u64);
        for term in expr.terms() {
            let mut product = Bounds::exactly(bits, term.coefficient);
            for atom in &term.factors {
                product = combine(BinaryOp::Mul, product, self.bounds_of_atom(atom, bits, guards));
            }
            sum = combine(BinaryOp::Add, sum, product);
        }
        self.guarded(expr, sum, guards)
    }

    fn bounds_of_atom(&mut self, atom: &Atom, bits: u32, guards: &[Condition]) -> Bounds {
        match atom {
            Atom::Iteration(_) | Atom::Frozen(_) | Atom::VScale => Bounds::full(bits),
            Atom::Value(value) => {
                let whole = Expr::atom(self.bits(*value), atom.clone());
                let own = self.ranges.of(*value);
                self.guarded(&whole, own, guards).resized(bits, false)
            }
            Atom::Extended(inner, signed) => self.bounds_given(inner, guards).resized(bits, *signed),
            Atom::Op(op, pair) => {
                let operands = [self.bounds_given(&pair[0], guards), self.bounds_given(&pair[1], guards)];
                Bounds::of_op(*op, Flags::empty(), pair[0].bits(), &operands).resized(bits, false)
            }
        }
    }

    /// Tightens `bounds` by each guard on what lies a constant away from `expr`.
    fn guarded(&mut self, expr: &Expr, mut bounds: Bounds, guards: &[Condition]) -> Bounds {
        let shift = |bounds: Bounds, by: i64| {
            Bounds::of_op(
                BinaryOp::Add.into(),
                Flags::empty(),
                bounds.bits(),
                &[bounds, Bounds::exactly(bounds.bits(), by as u64)],
            )
        };
        for guard in guards.iter().filter(|_| !expr.terms().is_empty()) {
            if let Some(distance) = guard.left.distance_from(expr) {
                let narrowed = shift(bounds, distance).given(guard.predicate, self.bounds_given(&guard.right, &[]));
                bounds = bounds.intersect(shift(narrowed, distance.wrapping_neg()));
            }
        }
        bounds
    }

    /// Whether a condition is known to hold, or known not to.
    pub fn decide(&mut self, condition: &Condition) -> Option<bool> {
        let Condition { left, predicate, right } = condition;
        let bounds = (self.bounds(left), self.bounds(right));
        self.with_guards(|_, guards| {
            let holds = |predicate: IntPredicate| {
                bounds.0.always(predicate, bounds.1)
                    || guards.iter().any(|guard| implies(guard, left, predicate, right))
            };
            if holds(*predicate) { Some(true) } else { holds(predicate.inverse()).then_some(false) }
        })
    }

    /// The same for the runs in which the `given` conditions hold too.
    pub fn decide_given(&mut self, condition: &Condition, given: &[Condition]) -> Option<bool> {
        let own = self.guards.take().unwrap_or_else(|| self.find_guards());
        self.guards = Some([&own, given].concat());
        let outcome = self.decide(condition);
        self.guards = Some(own);
        outcome
    }

    /// An expression extended with zeros to 64 bits, with its constant outside the extension if that cannot wrap.
    pub(super) fn zero_extended(&mut self, expr: &Expr) -> Expr {
        let offset = expr.offset();
        let rest = expr.plus(expr.offset().wrapping_neg());
        let (low, high) = self.bounds(&rest).range(false);
        let fits = low + i128::from(offset) >= 0 && high + i128::from(offset) <= limits(expr.bits(), false).1;
        if fits { rest.resized(64, false).plus(offset) } else { expr.resized(64, false) }
    }
}

/// Whether `guard` implies `left predicate right`.
fn implies(guard: &Condition, left: &Expr, predicate: IntPredicate, right: &Expr) -> bool {
    use IntPredicate::*;
    let Some(distances) = left.distance_from(&guard.left).zip(right.distance_from(&guard.right)) else { return false };
    match (guard.predicate, predicate) {
        (Ult, Ule) | (Slt, Sle) => matches!(distances, (0 | 1, 0) | (0, -1)),
        (Ugt, Uge) | (Sgt, Sge) => matches!(distances, (0 | -1, 0) | (0, 1)),
        (known, wanted) => known == wanted && distances == (0, 0),
    }
}
