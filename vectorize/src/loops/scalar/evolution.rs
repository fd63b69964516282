//! Scalar evolution behind a shared reference. Its only state is a cache, so asking it changes no answer.

use std::cell::RefCell;

use vplan_ir::analysis::{Affine, Bounds, Condition, ExitCount, Expr, NoWrap, Scev};
use vplan_ir::{Block, Value};

/// Each method is that of [`Scev`] with the same name, unless it says otherwise.
pub struct Evolution<'a>(RefCell<Scev<'a>>);

impl<'a> Evolution<'a> {
    pub fn new(scev: Scev<'a>) -> Self {
        Self(RefCell::new(scev))
    }

    /// Lets whoever is still building it add facts.
    pub fn get_mut(&mut self) -> &mut Scev<'a> {
        self.0.get_mut()
    }

    pub fn of(&self, value: Value) -> Expr {
        self.0.borrow_mut().of(value)
    }

    /// The affine form of an expression, and the counters that must not wrap for it to hold.
    pub fn affine(&self, expr: &Expr) -> Option<(Affine, Vec<NoWrap>)> {
        let mut no_wraps: Vec<NoWrap> = Vec::new();
        let affine = self.0.borrow().affine(expr, &mut no_wraps)?;
        Some((affine, no_wraps))
    }

    /// The affine form, if it holds with no assumption.
    pub fn exact_affine(&self, expr: &Expr) -> Option<Affine> {
        let (affine, no_wraps) = self.affine(expr)?;
        no_wraps.is_empty().then_some(affine)
    }

    /// The least and the greatest value of an expression, read as unsigned.
    pub fn unsigned_range(&self, expr: &Expr) -> (i128, i128) {
        self.bounds(expr).range(false)
    }

    pub fn bounds(&self, expr: &Expr) -> Bounds {
        self.0.borrow_mut().bounds(expr)
    }

    pub fn decide(&self, condition: &Condition) -> Option<bool> {
        self.0.borrow_mut().decide(condition)
    }

    pub fn decide_given(&self, condition: &Condition, given: &[Condition]) -> Option<bool> {
        self.0.borrow_mut().decide_given(condition, given)
    }

    pub fn base_of(&self, pointer: Value) -> Option<Value> {
        self.0.borrow_mut().base_of(pointer)
    }

    pub fn is_invariant(&self, expr: &Expr) -> bool {
        self.0.borrow().is_invariant(expr)
    }

    pub fn split_varying(&self, expr: &Expr) -> (Expr, Expr) {
        self.0.borrow().split_varying(expr)
    }

    pub fn exit_count(&self, block: Block, must_end: bool) -> Option<ExitCount> {
        self.0.borrow_mut().exit_count(block, must_end)
    }

    pub fn counted_parts(&self, block: Block) -> Vec<(Value, bool, ExitCount)> {
        self.0.borrow_mut().counted_parts(block)
    }
}
