//! The scalar loop: its shape, the instructions that it may hold, and how often it runs.

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Atom, Condition, ExitCount, Expr, LoopId, NoWrap, Scev};
use vplan_ir::{Block, Constant, Inst, InstKind, LoopHints, Scalar, Value, ValueDef};
use vplan_recipes::{Recipe, ValueId, ValueType};

use super::route::Count;
use super::{Analyses, instructions};
use crate::{Blocker, Reason};

/// Several analyses are quadratic in these.
const MAX_INSTRUCTIONS: usize = 4096;
const MAX_BLOCKS: usize = 512;

pub(super) struct Source<'a> {
    pub analyses: Analyses<'a>,
    pub scev: Scev<'a>,
    pub id: LoopId,
    pub hints: LoopHints,
    /// In reverse post-order, so from the header to the latch.
    pub blocks: &'a [Block],
    pub preheader: Block,
    pub latch: Block,
    /// Where the loop goes when it ends, if it ends only at its latch. Otherwise the last iteration is cut short, and
    /// is left to the scalar loop.
    pub exit: Option<Block>,
    /// The number of the last iteration.
    pub last: Expr,
    /// What has to be checked before the loop for the analysis to hold.
    pub conditions: Vec<Condition>,
}

impl<'a> Source<'a> {
    /// `None` if the loop cannot even be imported.
    pub fn new(analyses: Analyses<'a>, id: LoopId, hints: LoopHints, blockers: &mut Vec<Blocker>) -> Option<Self> {
        let (function, the_loop) = (analyses.function, &analyses.loops[id]);
        let blocks = the_loop.blocks.as_slice();
        if blocks.len() > MAX_BLOCKS
            || blocks.iter().map(|&block| function.insts(block).len()).sum::<usize>() > MAX_INSTRUCTIONS
        {
            blockers.push(Blocker::new(Reason::TooLarge, None));
            return None;
        }
        let imports = instructions::check(analyses, id, blockers);
        let Some((preheader, latch)) = the_loop.preheader.zip(the_loop.latch()) else {
            blockers.push(Blocker::new(Reason::ControlFlow, None));
            return None;
        };
        let (scev, last) = (Scev::new(function, analyses.cfg, analyses.loops, id), Expr::int(64, -1));
        let conditions = Vec::new();
        let mut source = Self { analyses, scev, id, hints, blocks, preheader, latch, exit: None, last, conditions };
        source.count_exits(blockers);
        imports.then_some(source)
    }

    fn count_exits(&mut self, blockers: &mut Vec<Blocker>) {
        let (function, loops, id) = (self.analyses.function, self.analyses.loops, self.id);
        let exit_of = |block: Block| function.successors(block).iter().copied().find(|&to| !loops.contains(id, to));
        let exiting = self.blocks.iter().copied().filter(|&block| exit_of(block).is_some()).collect_vec();
        let must_end =
            exiting.len() == 1 && (function.attrs.must_progress || self.hints.must_progress) && blockers.is_empty();
        let counts = exiting.iter().map(|&block| self.scev.exit_count(block, must_end)).collect_vec();
        let reason = if counts.iter().any(Option::is_some) || counts.len() > 1 {
            Reason::EarlyExit
        } else {
            Reason::UnknownTripCount
        };
        for (&block, _) in exiting.iter().zip(&counts).filter(|(_, count)| count.is_none()) {
            let branch = function.terminator(block).filter(|(_, end)| !matches!(end.kind, InstKind::Opaque(_)));
            // A latch's branch is at the loop's own place, so the test says more.
            let test = |branch: &Inst| function.inst(*branch.operands.first()?)?.location;
            blockers.extend(branch.map(|(_, branch)| Blocker::new(reason, test(branch).or(branch.location))));
        }
        let Some(count) = counts.into_iter().flatten().reduce(ExitCount::or) else {
            blockers.extend(exiting.is_empty().then(|| Blocker::new(Reason::UnknownTripCount, None)));
            return;
        };
        self.exit = exit_of(self.latch).filter(|_| exiting.len() == 1);
        self.last = count.last;
        if !(self.require(count.conditions) && self.assume(&count.assumed)) {
            let location = function.terminator(exiting[0]).and_then(|(_, end)| end.location);
            blockers.push(Blocker::new(Reason::UnknownTripCount, location).with_detail("the counter wraps"));
        }
    }

    /// Adds run-time checks, unless one of them is sure to fail.
    pub fn require(&mut self, conditions: impl IntoIterator<Item = Condition>) -> bool {
        let outcomes = conditions.into_iter().map(|condition| (self.scev.decide(&condition), condition)).collect_vec();
        let may_hold = outcomes.iter().all(|(outcome, _)| *outcome != Some(false));
        for (outcome, condition) in outcomes {
            if may_hold && outcome.is_none() && !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
        may_hold
    }

    /// The same, for counters that must not wrap.
    pub fn assume(&mut self, assumed: &[NoWrap]) -> bool {
        let conditions = assumed.iter().flat_map(|no_wrap| no_wrap.conditions(&self.last)).collect_vec();
        self.require(conditions)
    }

    /// How many iterations run from the header to the latch, so that vectors can do them. It is 0 for 2^64 too.
    pub fn iterations(&self) -> Expr {
        self.last.plus(self.exit.is_some().into())
    }

    /// What is known about that number.
    pub fn count_bounds(&mut self) -> Count {
        let (whole, (least, most)) =
            (i128::from(self.exit.is_some()), self.scev.bounds(&self.last.clone()).range(false));
        let bounds = self.scev.bounds(&self.iterations());
        let (least, most) =
            if most + whole > u64::MAX.into() { (0, u64::MAX.into()) } else { (least + whole, most + whole) };
        let (low, high) = bounds.range(false);
        Count {
            least: least.max(low) as u64,
            most: most.min(high) as u64,
            multiple: 1 << bounds.trailing_zeros().min(16),
        }
    }

    /// The iterations of a typical run, if the branch weights say.
    pub fn estimate(&self) -> Option<u64> {
        let (branch, inst) = self.analyses.function.terminator(self.latch)?;
        let &[first, second] = self.analyses.function.branch_weights(branch)? else { return None };
        let (back, out) = if inst.blocks[0] == self.blocks[0] { (first, second) } else { (second, first) };
        Some(u64::from(back) / u64::from(out.max(1)) + 1)
    }

    /// Whether an instruction of the loop runs in every whole iteration.
    pub fn always_runs(&self, value: Value) -> bool {
        self.analyses.function.block_of(value).is_some_and(|block| self.analyses.cfg.dominates(block, self.latch))
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.analyses.loops.defines(self.id, self.analyses.function, value)
    }

    /// A plan's value for one from before the loop.
    pub fn live_in(&mut self, plan: &mut Plan, value: Value) -> ValueId {
        let element = self.analyses.function.ty(value).element();
        match *self.analyses.function.def(value) {
            // It only passes through, to a phi of the exit block.
            _ if self.analyses.function.ty(value).is_vector() => plan.live_in(value, element, None),
            ValueDef::Constant(Constant::Bits(bits)) => plan.constant(element, bits),
            ValueDef::Constant(Constant::Poison) => plan.poison(element),
            _ => {
                let bounds =
                    element.is_int().then(|| self.scev.bounds(&Expr::atom(element.bits(), Atom::Value(value))));
                plan.live_in(value, element, bounds)
            }
        }
    }

    /// A plan's value for an invariant expression.
    pub fn expand(&mut self, plan: &mut Plan, expr: &Expr) -> ValueId {
        let element = Scalar::Int(expr.bits() as u8);
        if let Some(bits) = expr.as_constant() {
            return plan.constant(element, bits);
        }
        let operands = expr
            .values()
            .into_iter()
            .map(|value| plan.live_in(value, self.analyses.function.ty(value).element(), None))
            .collect();
        let recipe = |result| Recipe::ExpandScev { expr: expr.clone().into(), operands, result };
        plan.at_end(plan.preheader()).define(ValueType::uniform(element), recipe)
    }
}
