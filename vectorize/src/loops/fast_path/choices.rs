//! Guesses the choices that keep a counter from being one, and that seldom go the other way.
//!
//! ```text
//! size = min(left, 4); left -= size         if left < 4 { leave }; left -= 4
//! x = (x + 1 == width ? 0 : x + 1)     =>   if x + 1 == width { leave }; x += 1
//! ```

use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, Function, InstKind, IntPredicate, Intrinsic, Op, Value};

use super::body::Body;
use crate::loops::tuning::TUNING;

/// How many instructions may lie between a counter and a choice.
const MAX_DEPTH: u32 = 4;

#[derive(Clone, Copy)]
pub enum Choice {
    /// The minimum of what is left and of a `whole` piece is the latter, until the last piece.
    Piece { rest: Value, whole: Value, is_signed: bool },
    /// A condition that resets a counter is `usual` in all other iterations.
    Reset { condition: Value, usual: bool },
}

/// Looks at the counters of one loop.
pub struct Counters<'a> {
    pub function: &'a Function,
    /// The phis of its header, each with its next value.
    pub phis: Vec<(Value, Value)>,
    pub is_invariant: &'a dyn Fn(Value) -> bool,
}

impl Counters<'_> {
    /// The guess for an instruction, if that is a choice which depends on a counter and moves it.
    pub fn choice(&self, value: Value) -> Option<Choice> {
        let inst = self.function.inst(value)?;
        let op = inst.op().filter(|op| matches!(op, Op::Select | Op::Intrinsic(Intrinsic::UMin | Intrinsic::SMin)))?;
        let mut moved = self.phis.iter().filter(|&&(_, next)| self.follows(next, value, MAX_DEPTH));
        moved.find_map(|&(phi, next)| match op {
            Op::Select => self.reset(phi, &inst.operands),
            // A running minimum is no step.
            _ if next == value => None,
            _ => self.piece(value),
        })
    }

    /// The guess for an instruction, if that is the minimum of an invariant and of what follows a counter.
    fn piece(&self, value: Value) -> Option<Choice> {
        let inst = self.function.inst(value)?;
        let Op::Intrinsic(minimum @ (Intrinsic::UMin | Intrinsic::SMin)) = inst.op()? else { return None };
        let whole = inst.operands.iter().copied().find(|&it| (self.is_invariant)(it))?;
        let rest = inst.operands.iter().copied().find(|&it| self.is_counter(it))?;
        Some(Choice::Piece { rest, whole, is_signed: minimum == Intrinsic::SMin })
    }

    fn is_counter(&self, value: Value) -> bool {
        self.phis.iter().any(|&(phi, _)| self.follows(value, phi, MAX_DEPTH))
    }

    fn reset(&self, phi: Value, select: &[Value]) -> Option<Choice> {
        let counter = self.counter_at_bound(select[0]).filter(|&counter| self.follows(counter, phi, MAX_DEPTH))?;
        let usual = [true, false].into_iter().find(|&holds| {
            let [kept, other] = if holds { [select[1], select[2]] } else { [select[2], select[1]] };
            let is_step = self.follows(kept, phi, MAX_DEPTH);
            is_step && (kept == counter || (self.is_invariant)(other)) && !self.is_bound(other, select[0])
        })?;
        Some(Choice::Reset { condition: select[0], usual })
    }

    /// A counter that stops at its bound stays there, so that is not seldom.
    fn is_bound(&self, value: Value, condition: Value) -> bool {
        self.function.inst(condition).is_some_and(|test| test.operands.contains(&value))
    }

    /// The counter that a condition compares with a bound which may be far off.
    pub fn counter_at_bound(&self, condition: Value) -> Option<Value> {
        let test = self.function.inst(condition).filter(|test| matches!(test.op(), Some(Op::ICmp(_))))?;
        let is_far = |bound: Value| match self.function.constant_bits(bound) {
            Some(bits) => bits >= TUNING.far_bound,
            None => (self.is_invariant)(bound) || self.is_counter(bound),
        };
        let mut orders = test.operands.iter().copied().circular_tuple_windows();
        orders.find(|&(counter, bound)| self.is_counter(counter) && is_far(bound)).map(|(counter, _)| counter)
    }

    /// Whether `value` is `source`, or a multiple of that plus invariants and phis of the header.
    pub fn follows(&self, value: Value, source: Value, depth: u32) -> bool {
        if value == source {
            return true;
        }
        let Some(inst) = self.function.inst(value).filter(|_| depth > 0 && !(self.is_invariant)(value)) else {
            return false;
        };
        let is_sum = matches!(
            inst.kind,
            InstKind::Gep(_)
                | InstKind::Op(
                    Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)
                        | Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc | CastOp::PtrToInt)
                )
        );
        let is_plain = |value: Value| (self.is_invariant)(value) || self.phis.iter().any(|&(phi, _)| phi == value);
        let (leading, others): (Vec<Value>, Vec<Value>) =
            inst.operands.iter().partition(|&&operand| is_sum && self.follows(operand, source, depth - 1));
        !leading.is_empty() && others.into_iter().all(is_plain)
    }
}

/// Makes the first guess that there is.
pub fn guess_one(body: &mut Body<'_>) -> Option<Choice> {
    let phis = body.phis(body.header()).into_iter().map(|phi| (phi, body.start_and_next(phi)[1])).collect();
    let counters = Counters { function: body.function, phis, is_invariant: &|value| body.is_invariant(value) };
    let certain = body.certain_blocks();
    let mut values = certain.iter().flat_map(|&block| body.function.insts(block)).copied();
    // The count of an inner loop that has been unrolled may be a piece that moves no counter.
    let of_turns =
        |value: Value| counters.piece(value).filter(|_| body.premises.is_unrolled && decides_exit(body, value));
    let (value, choice) =
        values.find_map(|value| Some((value, counters.choice(value).or_else(|| of_turns(value))?)))?;
    match choice {
        Choice::Piece { rest, whole, is_signed } => {
            let at_least = if is_signed { IntPredicate::Sge } else { IntPredicate::Uge };
            let is_whole = body.before(value).op(at_least, &[rest, whole]);
            body.leave_unless(is_whole, true, value);
            body.replace_one(value, whole);
        }
        Choice::Reset { condition, usual } => {
            let test = body.inst(condition).clone();
            let mut ir = body.before(condition);
            let tested = ir.push(test, vplan_ir::Scalar::BOOL);
            let known = ir.int(vplan_ir::Scalar::BOOL, usual.into());
            body.leave_unless(tested, usual, condition);
            body.replace_one(condition, known);
        }
    }
    Some(choice)
}

fn decides_exit(body: &Body<'_>, value: Value) -> bool {
    let exiting = body.blocks.iter().filter(|&&block| body.may_leave(block));
    let mut tests =
        exiting.filter_map(|&block| body.function.inst(*body.inst(body.terminator(block)).operands.first()?));
    tests.any(|test| test.operands.contains(&value))
}
