//! When a branch leaves its loop.

use super::bounds::limits;
use super::guards::Comparison;
use super::{Affine, Condition, Expr, NoWrap, Scev};
use crate::{BinaryOp, Block, Effects, Inst, InstKind, IntPredicate, Intrinsic, Value, low_bits};

/// No item is as large as a longer shift would make it.
const MAX_SHIFT: u64 = 16;

/// The iteration in which an exit is taken, unless another is taken before it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExitCount {
    /// The number of that iteration, counted from 0, in 64 bits. It is also how often the backedge is taken.
    pub last: Expr,
    /// What must hold before the loop for that to be right. One may be poison where the loop is well defined: freeze
    /// it before a branch, and either outcome is safe.
    pub conditions: Vec<Condition>,
    /// Those among them without which the counter steps over its bound. The exit is then never taken, so no exit is
    /// taken before `last` all the same.
    pub hits_bound: Vec<Condition>,
    /// The counters that must not wrap for it to be right.
    pub assumed: Vec<NoWrap>,
    /// For each counter whose step is no constant, how far its bound is and how far a step goes toward that. `last` is about
    /// their least quotient, and they are much cheaper to compute. Either may be negative.
    pub quotients: Vec<[Expr; 2]>,
}

impl ExitCount {
    /// The first of two exits. `later` may be poison if this one is taken before the loop ever tests that one.
    pub fn or(mut self, later: Self) -> Self {
        if self.last != later.last {
            self.last = Expr::op(Intrinsic::UMin, self.last, later.last.frozen());
        }
        self.conditions.extend(later.conditions);
        self.hits_bound.extend(later.hits_bound);
        self.assumed.extend(later.assumed);
        self.quotients.extend(later.quotients);
        self
    }
}

impl Scev<'_> {
    /// When `block` leaves the loop, if it does so by a branch that every iteration reaches and that tests counters.
    ///
    /// `must_end` says that nothing else leaves the loop, and that running forever would be undefined behaviour.
    pub fn exit_count(&mut self, block: Block, must_end: bool) -> Option<ExitCount> {
        let (comparisons, true) = self.comparisons_to_stay(block)? else { return None };
        let is_only = comparisons.len() == 1 && self.is_only_way_out(block);
        let counts =
            comparisons.into_iter().map(|it| self.count_while(it.predicate, it.sides, is_only, must_end && is_only));
        counts.collect::<Option<Vec<ExitCount>>>()?.into_iter().reduce(ExitCount::or)
    }

    /// For a branch that tests more than counters, each comparison of counters that it needs to stay in the loop: the
    /// instruction, what it gives until it ends the loop, and when that is.
    pub fn counted_parts(&mut self, block: Block) -> Vec<(Value, bool, ExitCount)> {
        let comparisons = self.comparisons_to_stay(block).unwrap_or_default().0.into_iter();
        let counted = comparisons.filter_map(|Comparison { outcome: (value, outcome), predicate, sides }| {
            Some((value, outcome, self.count_while(predicate, sides, false, false)?))
        });
        counted.collect()
    }

    fn comparisons_to_stay(&mut self, block: Block) -> Option<(Vec<Comparison>, bool)> {
        let (_, branch) = self.function.terminator(block).filter(|(_, end)| end.kind == InstKind::Branch)?;
        let stays = [0, 1].map(|side| self.loops.contains(self.id, branch.blocks[side]));
        if stays[0] == stays[1] || !self.cfg.dominates(block, self.loops[self.id].latch()?) {
            return None;
        }
        Some(self.comparisons(branch.operands[0], stays[0]))
    }

    fn is_only_way_out(&self, exiting: Block) -> bool {
        let function = self.function;
        let the_loop = &self.loops[self.id];
        let stays = |block: Block| function.successors(block).iter().all(|&to| self.loops.contains(self.id, to));
        let goes_on = |block: Block| function.body(block).all(|(_, inst)| !inst.effects().contains(Effects::MAY_LEAVE));
        the_loop.is_innermost
            && the_loop.blocks.iter().all(|&block| (block == exiting || stays(block)) && goes_on(block))
    }

    /// The first iteration in which the comparison is false. `is_only` says that nothing else ends the loop.
    fn count_while(
        &mut self,
        mut predicate: IntPredicate,
        mut sides: [Value; 2],
        is_only: bool,
        must_end: bool,
    ) -> Option<ExitCount> {
        use IntPredicate::*;
        let mut conditions = Vec::new();
        let mut assumed = Vec::new();
        let exprs =
            self.without_shift(predicate, sides, &mut conditions).unwrap_or_else(|| sides.map(|side| self.of(side)));
        let mut left = self.affine(&exprs[0], &mut assumed)?;
        let mut right = self.affine(&exprs[1], &mut assumed)?;
        if left.step.as_constant() == Some(0) {
            (left, right, predicate, sides) = (right, left, predicate.swapped(), [sides[1], sides[0]]);
        }
        let mut quotients = Vec::new();
        let last = match predicate {
            Eq => return None,
            Ne => {
                let gap = Affine { start: &left.start - &right.start, step: &left.step - &right.step };
                // A counter that wraps may end the loop where its affine form would step over zero.
                count_to_zero(&gap, must_end && assumed.is_empty(), &mut conditions)?
            }
            _ if right.step.as_constant() != Some(0) => {
                self.count_to_meeting(left, predicate, right, &mut conditions)?
            }
            _ => {
                // With another way out, a bound that the counter cannot pass is no undefined behaviour.
                let never_wraps = is_only && self.never_wraps(sides[0], predicate.is_signed());
                if left.step.as_constant().is_none() {
                    let direction = if matches!(predicate, Ult | Ule | Slt | Sle) { 1 } else { -1 };
                    quotients.push([(&right.start - &left.start).times(direction), left.step.times(direction)]);
                }
                self.count_to_bound(left, predicate, right.start, never_wraps, &mut conditions)?
            }
        };
        let hits_bound = if predicate == Ne { conditions.clone() } else { Vec::new() };
        Some(ExitCount { last: self.zero_extended(&last), conditions, hits_bound, assumed, quotients })
    }

    /// The sides of `bytes >> 2 > bound` as `bytes > 4 * bound + 3`. That is how the items between two pointers are counted.
    fn without_shift(
        &mut self,
        predicate: IntPredicate,
        sides: [Value; 2],
        conditions: &mut Vec<Condition>,
    ) -> Option<[Expr; 2]> {
        let function = self.function;
        let is_shift = |value: Value| {
            self.is_inside(value) && function.inst(value).and_then(Inst::op) == Some(BinaryOp::LShr.into())
        };
        let side = sides.into_iter().position(is_shift)?;
        let shift = function.inst(sides[side])?;
        let by = function
            .constant_bits(shift.operands[1])
            .filter(|&by| by < MAX_SHIFT.min(self.bits(sides[side]).into()))?;
        let bound = self.of(sides[1 - side]);
        let includes_rest = match if side == 0 { predicate } else { predicate.swapped() } {
            IntPredicate::Ugt | IntPredicate::Ule => true,
            IntPredicate::Uge | IntPredicate::Ult => false,
            _ => return None,
        };
        let is_opaque = self.of(sides[side]).values().contains(&sides[side]);
        if !is_opaque || !self.is_invariant(&bound) {
            return None;
        }
        let most = Expr::int(bound.bits(), (low_bits(bound.bits()) >> by) as i64);
        let mut exprs =
            [self.of(shift.operands[0]), bound.times(1 << by).plus(if includes_rest { (1 << by) - 1 } else { 0 })];
        conditions.push(Condition::new(bound, IntPredicate::Ule, most));
        exprs.swap(0, side);
        Some(exprs)
    }

    /// Two counters that move toward each other meet when one that moves by both steps gets to the other's start.
    fn count_to_meeting(
        &mut self,
        left: Affine,
        predicate: IntPredicate,
        right: Affine,
        conditions: &mut Vec<Condition>,
    ) -> Option<Expr> {
        let steps = [left.step.as_signed()?, right.step.as_signed()?];
        let is_slow = |step: &i64| step.unsigned_abs() < 1 << left.step.bits().saturating_sub(2);
        if !(steps[0].signum() == -steps[1].signum() && steps.iter().all(is_slow)) {
            return None;
        }
        let closing = &left.step - &right.step;
        // Seen from the other side, the same count says when the right counter does not wrap.
        let mirrored = Affine { start: right.start.clone(), step: -&closing };
        self.count_to_bound(mirrored, predicate.swapped(), left.start.clone(), false, conditions)?;
        self.count_to_bound(Affine { start: left.start, step: closing }, predicate, right.start, false, conditions)
    }

    fn count_to_bound(
        &mut self,
        counter: Affine,
        predicate: IntPredicate,
        bound: Expr,
        never_wraps: bool,
        conditions: &mut Vec<Condition>,
    ) -> Option<Expr> {
        use IntPredicate::*;
        let bits = bound.bits();
        let signed = predicate.is_signed();
        let rises = matches!(predicate, Ult | Ule | Slt | Sle);
        let direction = if rises { 1 } else { -1 };
        let one = Expr::int(bits, 1);
        let (least, most) = limits(bits, signed);
        let edge = Expr::int(bits, if rises { most } else { least } as i64);
        let stride = counter.step.times(direction);
        let (not_past, further) = match (signed, rises) {
            (false, true) => (Ule, Intrinsic::UMax),
            (true, true) => (Sle, Intrinsic::SMax),
            (false, false) => (Uge, Intrinsic::UMin),
            (true, false) => (Sge, Intrinsic::SMin),
        };
        if stride.as_signed().is_some_and(|stride| stride <= 0) {
            return None;
        }
        conditions.push(Condition::new(stride.clone(), Sgt, Expr::int(bits, 0)));
        let is_inclusive = predicate == not_past;
        if !never_wraps {
            // The step that passes the bound must not pass the edge of the type.
            let room = stride.plus(i64::from(is_inclusive) - 1).times(direction);
            conditions.push(Condition::new(bound.clone(), not_past, &edge - &room));
            if is_inclusive && stride.as_constant().is_none() {
                // That says nothing if the stride is poison, as it may be in a loop that runs once.
                conditions.push(Condition::new(bound.clone(), Ne, edge));
            }
        }
        let mut end = bound.plus(if is_inclusive { direction } else { 0 });
        if self.decide(&Condition::new(counter.start.clone(), not_past, end.clone())) != Some(true) {
            end = Expr::op(further, end, counter.start.clone());
        }
        let distance = (&end - &counter.start).times(direction);
        Some(match stride.as_constant() {
            Some(1) => distance,
            Some(stride) if stride.is_power_of_two() => {
                Expr::op(BinaryOp::UDiv, distance.plus(stride as i64 - 1), Expr::int(bits, stride as i64))
            }
            _ => {
                // Rounds up with no sum that could overflow. The divisor is safe even where the conditions fail.
                let first = Expr::op(Intrinsic::UMin, distance.clone(), one.clone());
                &first + &Expr::op(BinaryOp::UDiv, &distance - &first, Expr::op(Intrinsic::UMax, stride.frozen(), one))
            }
        })
    }
}

/// The first iteration in which a wrapping counter is zero.
fn count_to_zero(counter: &Affine, must_end: bool, conditions: &mut Vec<Condition>) -> Option<Expr> {
    let bits = counter.start.bits();
    let step = counter.step.as_signed().filter(|&step| step != 0)?;
    let distance = counter.start.times(-step.signum());
    let zeros = step.trailing_zeros();
    if zeros > 0 && !must_end {
        // Otherwise the counter steps over zero, forever.
        conditions.push(Condition::new(distance.truncated(zeros), IntPredicate::Eq, Expr::int(zeros, 0)));
    }
    let steps = if zeros == 0 { distance } else { Expr::op(BinaryOp::UDiv, distance, Expr::int(bits, 1 << zeros)) };
    let odd = step.unsigned_abs() >> zeros;
    // Each round of Newton's method doubles the bits of the inverse that are right.
    let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
    Some(if odd == 1 { steps } else { steps.times(inverse as i64).truncated(bits - zeros) })
}
