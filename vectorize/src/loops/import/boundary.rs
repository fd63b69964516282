//! The values that pass between the vector stages and the scalar code around them.

use vplan::{Builder, Plan};
use vplan_ir::analysis::Expr;
use vplan_ir::{Flags, Scalar, Value};
use vplan_recipes::{Recipe, Step, ValueId, ValueType};

use super::expand;
use crate::loops::scalar::ScalarLoop;

/// A value that moves by the same amount in every iteration.
#[derive(Clone)]
pub struct Counter {
    /// For a pointer, the one that `start` is an offset from.
    pub base: Option<Value>,
    pub start: Expr,
    pub step: Expr,
}

/// Where the scalar code gets a value from, once some iterations have run.
pub enum Supply {
    Invariant(Value),
    Counter(Counter),
    /// This part of the state that stages hand on.
    State(usize),
}

/// One scalar of the state.
pub struct Part {
    pub element: Scalar,
    /// What it is before the loop. A result is nothing yet.
    pub start: Option<Value>,
    /// What it is after an iteration.
    pub next: Value,
}

#[derive(Default)]
pub struct Boundary {
    pub state: Vec<Part>,
    /// The phis of the scalar loop's header.
    pub resumed: Vec<(Value, Supply)>,
    /// The phis of the exit block.
    pub results: Vec<(Value, Supply)>,
}

impl Counter {
    /// The counter that a value of the loop is, with no assumption.
    pub fn of(scalar: &ScalarLoop<'_>, value: Value) -> Option<Self> {
        let element = scalar.analyses.function.ty(value).element();
        if !element.is_int() && element != Scalar::Ptr {
            return None;
        }
        let affine = scalar.scev.exact_affine(&scalar.scev.of(value))?;
        let base = if element == Scalar::Ptr { Some(scalar.scev.base_of(value)?) } else { None };
        Some(Self::new(scalar, base, affine.start, affine.step))
    }

    /// The counter that starts at the integer or address `start`.
    pub fn new(scalar: &ScalarLoop<'_>, base: Option<Value>, start: Expr, step: Expr) -> Self {
        let start = base.map_or(start.clone(), |base| &start - &scalar.scev.of(base));
        // The first iteration does not depend on the step, even if that is poison.
        Self { base, start, step: step.frozen() }
    }

    /// Its start and its step, computed in a plan's preheader.
    pub fn expand(&self, scalar: &ScalarLoop<'_>, plan: &mut Plan) -> [ValueId; 2] {
        let mut start = expand::expr(scalar, plan, &self.start);
        let step = expand::expr(scalar, plan, &self.step);
        if let Some(base) = self.base {
            let base = expand::live_in(scalar, plan, base);
            start = plan.at_end(plan.preheader()).gep(base, start, 1);
        }
        [start, step]
    }
}

/// What the counter with this start and step is in iteration `index`.
pub fn derive(builder: &mut Builder<'_>, [start, step]: [ValueId; 2], index: ValueId) -> ValueId {
    let ty = ValueType::uniform(builder.plan.element(start));
    builder.define(ty, |result| Recipe::DerivedIv {
        direction: Step::Add,
        flags: Flags::empty(),
        start,
        step,
        index,
        result,
    })
}
