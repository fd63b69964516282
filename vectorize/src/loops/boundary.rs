//! The values that pass between the vector stages and the scalar code around them.

use vplan::{Builder, Plan};
use vplan_ir::analysis::Expr;
use vplan_ir::{Flags, Scalar, Value};
use vplan_recipes::{Recipe, Step, ValueId, ValueType};

use super::source::Source;

/// A value that moves by the same amount in every iteration.
#[derive(Clone)]
pub(super) struct Counter {
    /// For a pointer, the one that `start` is an offset from.
    pub base: Option<Value>,
    pub start: Expr,
    pub step: Expr,
}

/// Where the scalar code gets a value from, once some iterations have run.
pub(super) enum Supply {
    Invariant(Value),
    Counter(Counter),
    /// This part of the state that stages hand on.
    State(usize),
}

/// One scalar of the state.
pub(super) struct Part {
    pub element: Scalar,
    /// What it is before the loop. A result is nothing yet.
    pub start: Option<Value>,
    /// What it is after an iteration.
    pub next: Value,
}

#[derive(Default)]
pub(super) struct Boundary {
    pub state: Vec<Part>,
    /// The phis of the scalar loop's header.
    pub resumed: Vec<(Value, Supply)>,
    /// The phis of the exit block.
    pub results: Vec<(Value, Supply)>,
}

impl Counter {
    /// The counter that a value of the loop is, with no assumption.
    pub fn of(source: &mut Source<'_>, value: Value) -> Option<Self> {
        let element = source.analyses.function.ty(value).element();
        let (expr, mut assumed) =
            ((element.is_int() || element == Scalar::Ptr).then(|| source.scev.of(value))?, Vec::new());
        let affine = source.scev.affine(&expr, &mut assumed).filter(|_| assumed.is_empty())?;
        let base = if element == Scalar::Ptr { Some(source.scev.base_of(value)?) } else { None };
        Some(Self::new(source, base, affine.start, affine.step))
    }

    /// The counter that starts at the integer or address `start`.
    pub fn new(source: &mut Source<'_>, base: Option<Value>, start: Expr, step: Expr) -> Self {
        let start = base.map_or(start.clone(), |base| &start - &source.scev.of(base));
        // The first iteration does not depend on the step, even if that is poison.
        Self { base, start, step: step.frozen() }
    }

    /// Its start and its step, computed in a plan's preheader.
    pub fn expand(&self, source: &mut Source<'_>, plan: &mut Plan) -> [ValueId; 2] {
        let (mut start, step) = (source.expand(plan, &self.start), source.expand(plan, &self.step));
        if let Some(base) = self.base {
            let base = source.live_in(plan, base);
            start = plan.at_end(plan.preheader()).gep(base, start, 1);
        }
        [start, step]
    }
}

/// What the counter with this start and step is in iteration `index`.
pub(super) fn derive(builder: &mut Builder<'_>, [start, step]: [ValueId; 2], index: ValueId) -> ValueId {
    let (ty, direction, flags) = (ValueType::uniform(builder.plan.element(start)), Step::Add, Flags::empty());
    builder.define(ty, |result| Recipe::DerivedIv { direction, flags, start, step, index, result })
}
