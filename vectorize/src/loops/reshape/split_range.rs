//! Splits the range of a loop where a counter passes a bound that the body tests it against.
//!
//! ```text
//! for i in 0..n {                         scalar:  i = 0
//!     j = if i < k { i } else { 0 }  =>   vectors: i in 1..k,     with j = i
//!     b[i] = a[j]                         scalar:  i = k
//! }                                       vectors: i in k + 1..n, with j = 0
//! ```
//!
//! Each such *split point* ends a span. So a span lies on one side of every one, and a check at its first iteration
//! says which. The tests are constants there, a minimum or a remainder is one of its operands, and some blocks never run.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Affine, Atom, Condition, Expr};
use vplan_ir::{BinaryOp, Block, Inst, InstKind, IntPredicate, Op, Scalar, Value, low_bits};

use super::split_point::{NEAR, Outcome, SplitPoint};
use crate::loops::scalar::{Assumption, Assumptions, Check, ScalarLoop, Split};

/// Each adds to the checks of every span.
const MAX_SPLIT_POINTS: usize = 8;

/// The iterations on one side of the split point in the middle of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

pub fn applies(scalar: &ScalarLoop<'_>) -> bool {
    let function = scalar.analyses.function;
    candidates(scalar)
        .into_iter()
        .filter_map(|value| function.inst(value))
        .any(|it| SplitPoint::of(scalar, it).is_some())
}

/// The loop as it is in the spans on one side of each split point. It must have no early exit and no span.
pub fn apply(mut scalar: ScalarLoop<'_>, side: Side) -> Option<ScalarLoop<'_>> {
    let function = scalar.analyses.function;
    let candidates = candidates(&scalar);
    let blocks = scalar.blocks.clone();
    // What the evolution has found out so far does not know what is settled here.
    scalar.scev = scalar.assumptions.evolution(scalar.analyses, scalar.id);
    let mut splitter = Splitter {
        scalar,
        side,
        split: Split::default(),
        sides: Vec::new(),
        rooms: Vec::new(),
        truths: FxHashMap::default(),
    };

    // The edges that are taken, to blocks that have not been seen yet.
    let mut edges: Vec<(Block, Block)> = Vec::new();
    let mut live: Vec<Block> = Vec::new();
    for &block in &blocks {
        let sources = edges.extract_if(.., |&mut (_, to)| to == block).map(|(from, _)| from).collect_vec();
        if sources.is_empty() && block != blocks[0] {
            continue;
        }
        live.push(block);
        if edges.is_empty() {
            splitter.split.certain.insert(block);
        }
        for (value, inst) in function.body(block) {
            let outcome = splitter.follow(inst, &sources);
            if let Some(outcome) = outcome.or_else(|| candidates.contains(&value).then(|| splitter.split_at(inst))?) {
                splitter.settle(value, inst, outcome);
            }
        }
        let (_, end) = function.terminator(block)?;
        let mut targets = end.blocks.iter().copied().filter(|to| blocks[1..].contains(to)).collect_vec();
        if let (InstKind::Branch, &[if_true, if_false]) = (&end.kind, targets.as_slice())
            && let Some(holds) = splitter.truth(end.operands[0])
        {
            targets = vec![if holds { if_true } else { if_false }];
            splitter.split.taken.insert(block, targets[0]);
        }
        edges.extend(targets.into_iter().map(|to| (block, to)));
    }

    let Splitter { mut scalar, split, sides, rooms, .. } = splitter;
    if rooms.is_empty() {
        return None;
    }
    scalar.assumptions.extend(Assumptions::checking(&scalar.scev, Check::Side, sides).ok()?);
    scalar.assumptions.push(Assumption::Peeled { iterations: 1, may_go_back: false });
    scalar.assumptions.extend(rooms.into_iter().map(Assumption::Room));
    scalar.scev.get_mut().start_anywhere();
    Some(ScalarLoop { blocks: live, split: Some(split), ..scalar })
}

/// The instructions that may be split points: tests that do more than end the loop, and bounds on indices.
fn candidates(scalar: &ScalarLoop<'_>) -> FxHashSet<Value> {
    let mut addresses: Vec<Value> = Vec::new();
    let mut others: Vec<Value> = Vec::new();
    for (_, inst) in scalar.instructions() {
        match inst.kind {
            InstKind::Op(_) | InstKind::Gep(_) => {}
            InstKind::Load(_) | InstKind::Store(_) => {
                addresses.push(inst.operands[0]);
                others.extend(&inst.operands[1..]);
            }
            _ if inst.is_terminator() && !inst.blocks.iter().all(|to| scalar.blocks.contains(to)) => {}
            _ => others.extend(&inst.operands),
        }
    }
    let is_test = |value: &Value| matches!(scalar.analyses.function.inst(*value).and_then(Inst::op), Some(Op::ICmp(_)));
    feeding(scalar, others).into_iter().filter(is_test).chain(feeding(scalar, addresses)).collect()
}

/// The operations that some of these values are computed from within an iteration.
fn feeding(scalar: &ScalarLoop<'_>, mut pending: Vec<Value>) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if let Some(inst) = scalar.analyses.function.inst(value)
            && matches!(inst.kind, InstKind::Op(_) | InstKind::Gep(_))
            && scalar.is_inside(value)
            && found.insert(value)
        {
            pending.extend(&inst.operands);
        }
    }
    found
}

/// The number of the last iteration, without the masks that narrow a count. It serves only to guess where a split
/// point lies.
fn rough_last(scalar: &ScalarLoop<'_>) -> Expr {
    let function = scalar.analyses.function;
    scalar.last.substituted(&mut |atom| {
        let &Atom::Value(value) = atom else { return None };
        let mask = function.inst(value).filter(|inst| inst.op() == Some(BinaryOp::And.into()))?;
        (function.constant_bits(mask.operands[1])?.trailing_ones() >= 31).then(|| scalar.scev.of(mask.operands[0]))
    })
}

struct Splitter<'a> {
    scalar: ScalarLoop<'a>,
    side: Side,
    split: Split,
    /// That a span starts on the sides that the vector code is for.
    sides: Vec<Condition>,
    rooms: Vec<Expr>,
    truths: FxHashMap<Value, bool>,
}

impl Splitter<'_> {
    fn truth(&self, value: Value) -> Option<bool> {
        let function = self.scalar.analyses.function;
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

    /// Keeps the spans to one side of an instruction, if it is a split point and it is clear which side matters.
    fn split_at(&mut self, inst: &Inst) -> Option<Outcome> {
        let point = SplitPoint::of(&self.scalar, inst)?;
        let last = rough_last(&self.scalar);
        if self.rooms.len() >= MAX_SPLIT_POINTS || (point.remainder.is_some() && !point.has_one_turn(&last)) {
            return None;
        }
        let side = point.likely_side(&last).or_else(|| self.side_in_middle(&point))?;
        self.keep_to(&point, side);
        let outcome = point.outcomes[side];
        if point.remainder == Some(BinaryOp::SRem) {
            // Below twice this, no counter is negative.
            let limit = Expr::int(point.bound.bits(), low_bits(point.bound.bits() - 2) as i64);
            self.sides.push(Condition::new(point.bound.clone(), IntPredicate::Ule, limit));
        }
        if point.remainder.is_some() && side == 1 {
            let counter = Affine { start: &point.counter.start - &point.bound, ..point.counter.clone() };
            self.keep_to(&SplitPoint { counter, ..point }, 0);
        }
        Some(outcome)
    }

    /// The first split point with no likely side is the middle. Those near it go with it.
    fn side_in_middle(&mut self, point: &SplitPoint) -> Option<usize> {
        let gap = &point.counter.at(&self.scalar.first()) - &point.bound;
        let apart = gap.distance_from(self.split.middle.get_or_insert_with(|| gap.clone()))?;
        let is_near = apart.unsigned_abs() / point.step.unsigned_abs() <= NEAR as u64;
        let is_above = (self.side == Side::After) == (point.step > 0);
        is_near.then_some(usize::from(is_above))
    }

    /// Keeps each span on one side of a split point.
    fn keep_to(&mut self, point: &SplitPoint, side: usize) {
        let first = self.scalar.first();
        let room = point.room(&first);
        if !self.rooms.contains(&room) {
            self.rooms.push(room);
        }
        // For a test of equality, the room alone keeps the counter from the bound.
        let Some(signed) = point.signed else { return };
        let below = if signed { IntPredicate::Slt } else { IntPredicate::Ult };
        let predicate = if side == 0 { below } else { below.swapped() };
        self.sides.push(Condition::new(point.counter.at(&first), predicate, point.bound.clone()));
    }

    fn settle(&mut self, value: Value, inst: &Inst, outcome: Outcome) {
        let scev = self.scalar.scev.get_mut();
        match outcome {
            Outcome::Truth(holds) => {
                self.truths.insert(value, holds);
                self.scalar.exits.settled.push((value, holds));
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
