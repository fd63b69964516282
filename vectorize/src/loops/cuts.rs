//! Splits the range of a loop where a counter passes a bound that the body tests it against.
//!
//! ```text
//! for i in 0..n {                         scalar:  i = 0
//!     j = if i < k { i } else { 0 }  =>   vectors: i in 1..k,     with j = i
//!     b[i] = a[j]                         scalar:  i = k
//! }                                       vectors: i in k + 1..n, with j = 0
//! ```
//!
//! Each such *cut* ends a [span](super::span). So a span lies on one side of every cut, and a check at its first iteration
//! says which. The tests are constants there, a minimum or a remainder is one of its operands, and some blocks never run.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Affine, Atom, Condition, Expr};
use vplan_ir::{BinaryOp, Block, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Value, low_bits};

use super::source::Source;
use super::span::{Span, umin};

/// Each adds to the checks of every span.
const MAX_CUTS: usize = 8;
/// The iterations between a cut and an end of the loop that is this near are left to the scalar loop.
const NEAR: i64 = 16;

/// What the cuts of a loop settle.
#[derive(Default)]
pub(super) struct Split {
    /// That a span starts on the sides that the vector code is for.
    pub sides: Vec<Condition>,
    /// The counter less the bound, for the one cut that has vector code on both its sides.
    pub middle: Option<Expr>,
    /// The branches that always go one way, each with its target.
    taken: FxHashMap<Block, Block>,
    /// The blocks that every iteration passes.
    pub certain: FxHashSet<Block>,
}

impl Split {
    /// Whether an edge from a block that runs may be taken.
    pub fn takes(&self, from: Block, to: Block) -> bool {
        self.taken.get(&from).is_none_or(|&only| only == to)
    }
}

#[derive(Clone, Copy)]
enum Outcome {
    Truth(bool),
    Operand(Value),
    Zero,
    /// The counter less the bound.
    Difference,
}

/// An instruction that is simpler while a counter stays on one side of a bound.
struct Cut {
    counter: Affine,
    step: i64,
    bound: Expr,
    /// `None` if it only matters that the two differ.
    signed: Option<bool>,
    /// Below the bound, and above it.
    outcomes: [Outcome; 2],
    /// For a minimum or a maximum, the side on which it moves with the counter.
    usual: Option<usize>,
    /// The remainder that it is, whose outcome above the bound holds only up to twice that.
    remainder: Option<BinaryOp>,
}

/// The operations that some of these values are computed from within an iteration.
fn feeding(source: &Source<'_>, mut pending: Vec<Value>) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if let Some(inst) = source.analyses.function.inst(value)
            && matches!(inst.kind, InstKind::Op(_) | InstKind::Gep(_))
            && source.is_inside(value)
            && found.insert(value)
        {
            pending.extend(&inst.operands);
        }
    }
    found
}

/// The instructions that may be cuts: tests that do more than end the loop, and bounds on indices.
fn candidates(source: &Source<'_>) -> FxHashSet<Value> {
    let (mut addresses, mut others): (Vec<Value>, Vec<Value>) = Default::default();
    for (_, inst) in source.instructions() {
        match inst.kind {
            InstKind::Op(_) | InstKind::Gep(_) => {}
            InstKind::Load(_) | InstKind::Store(_) => {
                addresses.push(inst.operands[0]);
                others.extend(&inst.operands[1..]);
            }
            _ if inst.is_terminator() && !inst.blocks.iter().all(|to| source.blocks.contains(to)) => {}
            _ => others.extend(&inst.operands),
        }
    }
    let is_test = |value: &Value| matches!(source.analyses.function.inst(*value).and_then(Inst::op), Some(Op::ICmp(_)));
    feeding(source, others).into_iter().filter(is_test).chain(feeding(source, addresses)).collect()
}

/// The number of the last iteration, without the masks that narrow a count. It serves only to guess where a cut lies.
fn rough_last(source: &mut Source<'_>) -> Expr {
    let function = source.analyses.function;
    source.last.clone().substituted(&mut |atom| {
        let &Atom::Value(value) = atom else { return None };
        let mask = function.inst(value).filter(|inst| inst.op() == Some(BinaryOp::And.into()))?;
        (function.constant_bits(mask.operands[1])?.trailing_ones() >= 31).then(|| source.scev.of(mask.operands[0]))
    })
}

/// Whether a loop has any cut.
pub(super) fn exist(source: &mut Source<'_>) -> bool {
    let function = source.analyses.function;
    candidates(source).into_iter().any(|value| function.inst(value).and_then(|inst| Cut::of(source, inst)).is_some())
}

impl Cut {
    fn of(source: &mut Source<'_>, inst: &Inst) -> Option<Self> {
        use {BinaryOp::*, Intrinsic::*, Outcome::*};
        let (op, &[left, right]) = (inst.op()?, inst.operands.as_slice()) else { return None };
        let element = source.analyses.function.ty(left).element();
        let is_cut =
            matches!(op, Op::ICmp(_) | Op::Binary(URem | SRem) | Op::Intrinsic(SMin | SMax | UMin | UMax | USubSat));
        (is_cut && (element.is_int() || element == Scalar::Ptr) && element.bits() >= 8).then_some(())?;
        let mut affine = |value: Value| {
            let (expr, mut assumed) = (source.scev.of(value), Vec::new());
            source.scev.affine(&expr, &mut assumed).filter(|_| assumed.is_empty())
        };
        let (mut sides, mut values) = ([affine(left)?, affine(right)?], [left, right]);
        let is_swapped = sides[0].step.as_constant() == Some(0);
        if is_swapped {
            sides.reverse();
            values.reverse();
        }
        let [counter, Affine { start: bound, step: drift }] = sides;
        let step = counter.step.as_signed().filter(|&step| step != 0 && drift.as_constant() == Some(0))?;
        let [moving, fixed] = values.map(Operand);
        let (signed, outcomes, usual) = match op {
            Op::ICmp(predicate) => {
                use IntPredicate::*;
                let predicate = if is_swapped { predicate.swapped() } else { predicate };
                let holds =
                    [matches!(predicate, Ne | Ult | Ule | Slt | Sle), matches!(predicate, Ne | Ugt | Uge | Sgt | Sge)];
                ((!matches!(predicate, Eq | Ne)).then(|| predicate.is_signed()), holds.map(Truth), None)
            }
            Op::Intrinsic(which @ (SMin | UMin)) => (Some(which == SMin), [moving, fixed], Some(0)),
            Op::Intrinsic(which @ (SMax | UMax)) => (Some(which == SMax), [fixed, moving], Some(1)),
            _ if is_swapped => return None,
            Op::Intrinsic(_) => (Some(false), [Zero, Difference], Some(1)),
            _ => (Some(false), [moving, Difference], None),
        };
        Some(Self {
            counter,
            step,
            bound,
            signed,
            outcomes,
            usual,
            remainder: if let Op::Binary(op) = op { Some(op) } else { None },
        })
    }

    /// The steps of the counter from one value to another, if that is a constant.
    fn steps(&self, from: &Expr, to: &Expr) -> Option<i64> {
        // A count and a bound are often one number that has been extended in two ways.
        (to - from).truncated(from.bits().min(32)).as_signed().map(|distance| distance / self.step)
    }

    /// The side that nearly all iterations are on, if there is a sign of one.
    fn likely_side(&self, last: &Expr) -> Option<usize> {
        let (start, end, past) = (&self.counter.start, self.counter.at(last), usize::from(self.step > 0));
        let is_near = |from: &Expr, to: &Expr| self.steps(from, to).is_some_and(|steps| steps <= NEAR);
        // An index is most often clamped to the ends of the very array that the loop walks.
        let is_end_of_array = |&side: &usize| match side == past {
            true => self.bound.as_constant().is_some() && start.as_constant().is_none(),
            false => self.bound.values().iter().any(|value| last.values().contains(value)),
        };
        match (is_near(start, &self.bound), is_near(&self.bound, &end)) {
            _ if self.signed.is_none() => Some(past),
            (_, true) => Some(1 - past),
            (true, _) => Some(past),
            _ => self.usual.filter(is_end_of_array),
        }
    }

    /// Whether the loop takes a remainder round its divisor about once at most.
    fn has_one_turn(&self, last: &Expr) -> bool {
        let turn = &self.counter.start + &self.bound.times(self.step.signum());
        self.steps(&turn, &self.counter.at(last)).is_some_and(|steps| steps <= NEAR)
    }

    /// The iterations from `first` on in which the counter neither gets to the bound nor wraps.
    ///
    /// Distances are taken modulo the counter's range, in its direction. So a bound that it has passed is reached only
    /// by wrapping, and the edge of the range comes before that.
    fn room(&self, first: &Expr) -> Expr {
        let (here, bits) = (self.counter.at(first), self.bound.bits());
        let distance_to = |end: &Expr| (end - &here).times(self.step.signum());
        let edge = self.signed.map(|signed| {
            let greatest = low_bits(bits - u32::from(signed)) as i64;
            distance_to(&Expr::int(bits, if self.step > 0 { greatest } else { !greatest }))
        });
        let distance = edge.into_iter().fold(distance_to(&self.bound), umin).resized(64, false).frozen();
        match self.step.unsigned_abs() {
            1 => distance,
            step => Expr::op(BinaryOp::UDiv, distance, Expr::int(64, step as i64)),
        }
    }
}

struct Splitter<'s, 'a> {
    source: &'s mut Source<'a>,
    /// Which side of the cut in the middle is meant.
    is_past: bool,
    split: Split,
    rooms: Vec<Expr>,
    truths: FxHashMap<Value, bool>,
}

/// Makes a source stand for the spans on one side of each cut. It must have no early exit and no span, and its evolution
/// must be fresh. `None` if it has no cut.
pub(super) fn apply(source: &mut Source<'_>, is_past: bool) -> Option<()> {
    let (function, candidates, blocks) = (source.analyses.function, candidates(source), source.blocks.clone());
    let mut this =
        Splitter { source, is_past, split: Split::default(), rooms: Vec::new(), truths: FxHashMap::default() };
    // The edges that are taken, to blocks that have not been seen yet.
    let (mut edges, mut live): (Vec<(Block, Block)>, Vec<Block>) = Default::default();
    for &block in &blocks {
        let sources = edges.extract_if(.., |&mut (_, to)| to == block).map(|(from, _)| from).collect_vec();
        if sources.is_empty() && block != blocks[0] {
            continue;
        }
        live.push(block);
        this.split.certain.extend(edges.is_empty().then_some(block));
        for (value, inst) in function.body(block) {
            let outcome = this.follow(inst, &sources);
            if let Some(outcome) = outcome.or_else(|| candidates.contains(&value).then(|| this.cut(inst))?) {
                this.settle(value, inst, outcome);
            }
        }
        let (_, end) = function.terminator(block)?;
        let stay = end.blocks.iter().copied().filter(|to| blocks[1..].contains(to)).collect_vec();
        if let (InstKind::Branch, &[if_true, if_false]) = (&end.kind, stay.as_slice()) {
            let truth = this.truth(end.operands[0]);
            this.split.taken.extend(truth.map(|holds| (block, if holds { if_true } else { if_false })));
        }
        edges.extend(stay.into_iter().filter(|&to| this.split.takes(block, to)).map(|to| (block, to)));
    }
    let Splitter { split, rooms, .. } = this;
    (!rooms.is_empty() && source.require(split.sides.clone())).then_some(())?;
    source.span = Some(Span { rooms, may_overlap: false, ..Span::default() });
    source.scev.start_anywhere();
    (source.blocks, source.split) = (live, Some(split));
    Some(())
}

impl Splitter<'_, '_> {
    fn truth(&self, value: Value) -> Option<bool> {
        let function = self.source.analyses.function;
        let constant = function.constant_bits(value).filter(|_| function.ty(value) == Scalar::BOOL.into());
        constant.map(|bits| bits == 1).or_else(|| self.truths.get(&value).copied())
    }

    /// What follows for an instruction from what is settled already. `sources` lead to its block.
    fn follow(&self, inst: &Inst, sources: &[Block]) -> Option<Outcome> {
        let truth = |position: usize| self.truth(inst.operands[position]);
        let operand = match inst.kind {
            InstKind::Phi => sources.iter().map(|&from| inst.incoming(from)).all_equal_value().ok()??,
            InstKind::Op(Op::Select) => inst.operands[if truth(0)? { 1 } else { 2 }],
            InstKind::Op(Op::Binary(BinaryOp::Xor)) => return Some(Outcome::Truth(truth(0)? != truth(1)?)),
            InstKind::Op(Op::Binary(op @ (BinaryOp::And | BinaryOp::Or))) => {
                let known = (0..2).find(|&position| truth(position).is_some())?;
                let decides = |position: &usize| truth(*position) == Some(op == BinaryOp::Or);
                inst.operands[(0..2).find(decides).unwrap_or(1 - known)]
            }
            _ => return None,
        };
        Some(self.truth(operand).map_or(Outcome::Operand(operand), Outcome::Truth))
    }

    fn cut(&mut self, inst: &Inst) -> Option<Outcome> {
        let (cut, last) = (Cut::of(self.source, inst)?, &rough_last(self.source));
        (self.rooms.len() < MAX_CUTS && (cut.remainder.is_none() || cut.has_one_turn(last))).then_some(())?;
        let side = cut.likely_side(last).or_else(|| {
            let gap = &cut.counter.at(&self.source.first()) - &cut.bound;
            let apart = gap.distance_from(self.split.middle.get_or_insert_with(|| gap.clone()))?;
            let is_near = apart.unsigned_abs() / cut.step.unsigned_abs() <= NEAR as u64;
            is_near.then_some(usize::from(self.is_past == (cut.step > 0)))
        })?;
        self.keep_to(&cut, side);
        let outcome = cut.outcomes[side];
        if cut.remainder == Some(BinaryOp::SRem) {
            // Below twice this, no counter is negative.
            let limit = Expr::int(cut.bound.bits(), low_bits(cut.bound.bits() - 2) as i64);
            self.split.sides.push(Condition::new(cut.bound.clone(), IntPredicate::Ule, limit));
        }
        if cut.remainder.is_some() && side == 1 {
            let counter = Affine { start: &cut.counter.start - &cut.bound, ..cut.counter.clone() };
            self.keep_to(&Cut { counter, ..cut }, 0);
        }
        Some(outcome)
    }

    /// Keeps each span on one side of a cut.
    fn keep_to(&mut self, cut: &Cut, side: usize) {
        let (first, below) =
            (self.source.first(), cut.signed.map(|it| if it { IntPredicate::Slt } else { IntPredicate::Ult }));
        let predicate = below.map(|below| if side == 0 { below } else { below.swapped() });
        self.rooms.extend(Some(cut.room(&first)).filter(|room| !self.rooms.contains(room)));
        self.split.sides.extend(predicate.map(|it| Condition::new(cut.counter.at(&first), it, cut.bound.clone())));
    }

    fn settle(&mut self, value: Value, inst: &Inst, outcome: Outcome) {
        let scev = &mut self.source.scev;
        match outcome {
            Outcome::Truth(holds) => {
                self.truths.insert(value, holds);
                self.source.exits.settled.push((value, holds));
                scev.assume_locally(value, Expr::int(1, holds.into()));
            }
            Outcome::Operand(operand) => scev.alias(value, operand),
            Outcome::Zero | Outcome::Difference => {
                let difference = &scev.of(inst.operands[0]) - &scev.of(inst.operands[1]);
                scev.assume_locally(value, difference.times(matches!(outcome, Outcome::Difference).into()));
            }
        }
    }
}
