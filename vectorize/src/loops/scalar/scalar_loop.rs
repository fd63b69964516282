//! One loop as the vectorizer sees it.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan::transform::Stretch;
use vplan_ir::analysis::{Affine, Atom, Condition, Expr, LoopId, NoWrap};
use vplan_ir::{BinaryOp, Block, Inst, InstKind, IntPredicate, Intrinsic, LoopHints, ScopeList, Value};
use vplan_recipes::Memory;

use super::analyses::Analyses;
use super::assumptions::{Assumptions, Refuted};
use super::evolution::Evolution;
use super::span::umin;
use crate::count::Count;
use crate::loops::tuning::TUNING;
use crate::remark::{Blocker, Reason};

/// A loop, and what is known about it under its `assumptions`. Iterations are numbered from 0.
pub struct ScalarLoop<'a> {
    pub analyses: Analyses<'a>,
    pub id: LoopId,
    pub hints: LoopHints,
    /// With those of inner loops, in reverse post-order, so from the header to the latch.
    pub blocks: Vec<Block>,
    pub preheader: Block,
    pub latch: Block,
    pub scev: Evolution<'a>,
    pub exits: Exits,
    /// The number of the iteration that takes a counted exit. With an early exit, that of the one after the span.
    pub last: Expr,
    /// The loops inside it, each before those inside that one.
    pub inner: Vec<InnerLoop>,
    /// What loads may read ahead of the early exits.
    pub ahead: Vec<Ahead>,
    /// What holds in each span, if the range is split. Blocks that never run in one are gone.
    pub split: Option<Split>,
    /// The accesses that stand for one to each of a few addresses.
    pub forks: FxHashMap<Value, Forked>,
    /// The loads and stores, by their ids. They are described last, once the loop has its final shape.
    pub accesses: Vec<MemoryAccess>,
    pub assumptions: Assumptions,
}

/// How a loop ends. An exit that tests only counters gives a trip count. Any other is an *early* exit, which the vector
/// code has to test for.
#[derive(Default)]
pub struct Exits {
    /// Where the loop goes when it ends, if it ends only at its latch, by a count. Otherwise the last iteration is left
    /// to the scalar loop.
    pub normal: Option<Block>,
    /// The blocks that may leave early.
    pub early: Vec<Block>,
    /// The blocks of inner loops that may leave the whole nest. A [check](super::bounds_checks) shows that none does.
    pub inner: Vec<Block>,
    /// The comparisons of counters that give the same in every iteration of a stage, each with what it gives.
    pub settled: Vec<(Value, bool)>,
    /// The [quotients](vplan_ir::analysis::ExitCount::quotients) in their counts.
    pub quotients: Vec<[Expr; 2]>,
    /// Whether any exit can be counted.
    pub is_counted: bool,
    /// Whether there is just one exit, apart from those.
    pub is_single: bool,
}

/// A loop inside the one that gives the lanes. Each lane runs it for one outer iteration, in its own order.
pub struct InnerLoop {
    pub id: LoopId,
    pub latch: Block,
    /// The one block that it leaves to.
    pub exit: Block,
    /// No run has an iteration after the one with this number.
    pub last: Option<Expr>,
    /// A bound on the iterations of a run.
    pub most: Option<u64>,
    /// The number of the iteration that takes its first counted exit, over the outer iterations.
    pub exact_last: Option<Expr>,
    /// The rounds that each lane runs, if the loop is skewed. Their numbers are from 0 up to `last`.
    pub stretch: Option<Stretch<Expr>>,
}

/// A place that can be read for every iteration of a span.
#[derive(PartialEq)]
pub struct Ahead {
    pub address: Affine,
    pub bytes: u64,
    /// Whether that is thanks to its page, its alignment or its instruction, and not to its object.
    pub is_speculative: bool,
    /// If it is to be first-faulting, how many early exits come before it.
    pub first_faults_after: Option<u32>,
}

/// What the split points of a loop settle.
#[derive(Default)]
pub struct Split {
    /// The counter less the bound, for the one split point that has vector code on both its sides.
    pub middle: Option<Expr>,
    /// The branches that always go one way, each with its target.
    pub taken: FxHashMap<Block, Block>,
    /// The blocks that every iteration passes.
    pub certain: FxHashSet<Block>,
}

/// An access whose address is one of a few affine ones.
pub struct Forked {
    pub choice: Fork,
    pub ways: Vec<Way>,
}

/// One of those addresses.
#[derive(PartialEq)]
pub struct Way {
    pub expr: Expr,
    pub base: Value,
}

/// Which way an iteration takes. What a choice depends on has been computed by the time that it is made.
pub enum Fork {
    Way(usize),
    /// By a condition, at a select in this block.
    Select(Block, Value, Box<[Fork; 2]>),
    /// By the edge into this block.
    Join(Block, Vec<(Block, Fork)>),
}

/// A load or a store, or one way of one that is forked.
pub struct MemoryAccess {
    pub value: Value,
    pub memory: Memory,
    /// The pointer from before the loop that an affine address is reached from.
    pub base: Option<Value>,
    /// Whether it runs in every iteration.
    pub is_certain: bool,
    /// For a load from a bitmap, all that is made of it.
    pub bit_tests: Vec<BitTest>,
}

/// An integer that is 1 if the iteration's own bit of a bitmap is set, and otherwise 0; or the inverse.
#[derive(Clone, Copy)]
pub struct BitTest {
    pub value: Value,
    pub is_inverse: bool,
}

impl<'a> ScalarLoop<'a> {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn is_nest(&self) -> bool {
        !self.analyses.loops[self.id].is_innermost
    }

    pub fn has_early_exit(&self) -> bool {
        !self.exits.early.is_empty()
    }

    /// Whether it is expected to end at an early exit. An assertion has one too, but is not there to be taken.
    pub fn is_search(&self) -> bool {
        let function = self.analyses.function;
        let is_dead_end = |to: Block| function.terminator(to).is_some_and(|(_, end)| end.kind == InstKind::Unreachable);
        let is_rare = |block: Block| {
            let weights = function.terminator(block).and_then(|(branch, _)| function.branch_weights(branch));
            let all: u64 = weights.into_iter().flatten().map(|&weight| u64::from(weight)).sum();
            let is_light =
                |edge: usize| weights.is_some_and(|weights| u64::from(weights[edge]) * TUNING.cold_odds < all);
            let mut ways_out =
                function.successors(block).iter().enumerate().filter(|(_, to)| !self.blocks.contains(to));
            ways_out.all(|(edge, &to)| is_light(edge) || is_dead_end(to))
        };
        !self.is_fast_path() && !self.exits.early.iter().all(|&block| is_rare(block))
    }

    /// Every instruction, in order.
    pub fn instructions(&self) -> impl Iterator<Item = (Value, &'a Inst)> {
        let function = self.analyses.function;
        self.blocks.iter().flat_map(move |&block| function.body(block))
    }

    /// The loads and stores among them.
    pub fn loads_and_stores(&self) -> impl Iterator<Item = (Value, &'a Inst)> {
        self.instructions().filter(|(_, inst)| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_)))
    }

    /// The scopes that start anew in each iteration.
    pub fn renewed_scopes(&self) -> Vec<ScopeList> {
        let declared =
            |(_, inst): (Value, &Inst)| if let InstKind::DeclareScopes(it) = inst.kind { Some(it) } else { None };
        self.instructions().filter_map(declared).collect()
    }

    /// Whether it is a [fast path](crate::loops::fast_path). No scalar copy of one runs, so its spans start at once.
    pub fn is_fast_path(&self) -> bool {
        self.analyses.premises.is_some()
    }

    /// Whether each iteration that starts gets to an instruction, whichever early exit it then takes.
    pub fn precedes_exits(&self, value: Value) -> bool {
        let Analyses { function, cfg, .. } = self.analyses;
        function
            .block_of(value)
            .is_some_and(|home| self.exits.early.iter().all(|&exiting| cfg.dominates(home, exiting)))
    }

    /// The same for the first iteration alone, in which the guards of a fast path rule some exits out.
    pub fn precedes_first_exits(&self, value: Value) -> bool {
        let Analyses { function, cfg, premises, .. } = self.analyses;
        let is_guarded = |exiting: Block| {
            let branch = function.terminator(exiting).map(|(branch, _)| branch);
            premises.zip(branch).is_some_and(|(premises, branch)| premises.guarded_exits.contains(&branch))
        };
        let precedes = |home: Block| self.exits.early.iter().all(|&it| cfg.dominates(home, it) || is_guarded(it));
        function.block_of(value).is_some_and(precedes)
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.analyses.loops.defines(self.id, self.analyses.function, value)
    }

    /// Whether an instruction of the loop runs in every whole iteration of a stage.
    pub fn always_runs(&self, value: Value) -> bool {
        let Analyses { function, cfg, loops, .. } = self.analyses;
        function.block_of(value).is_some_and(|block| match &self.split {
            Some(split) => split.certain.contains(&block),
            None => cfg.dominates(block, self.latch) && loops.of_block(block) == Some(self.id),
        })
    }

    /// Whether a stage may take an edge that starts in the loop.
    pub fn may_take(&self, from: Block, to: Block) -> bool {
        let Some(split) = &self.split else { return true };
        self.blocks.contains(&from) && split.taken.get(&from).is_none_or(|&only| only == to)
    }

    /// Splits an expression into what each inner iteration adds to it, by loop, and the rest.
    pub fn split_inner(&self, expr: &Expr) -> (Vec<(LoopId, Expr)>, Expr) {
        let mut steps: Vec<(LoopId, Expr)> = Vec::new();
        let mut rest = expr.clone();
        for &InnerLoop { id, .. } in &self.inner {
            let iteration = Atom::Iteration(id);
            let is_linear = |factors: &[Atom]| factors.iter().filter(|&it| *it == iteration).count() == 1;
            let (moving, others) = rest.partition(|term| is_linear(&term.factors));
            if moving.terms().is_empty() {
                continue;
            }
            let once =
                |atom: &Atom| Some(if *atom == iteration { Expr::int(64, 1) } else { Expr::atom(64, atom.clone()) });
            if let Some(step) = moving.rebuilt(64, once).filter(|step| self.scev.is_invariant(step)) {
                steps.push((id, step));
                rest = others;
            }
        }
        (steps, rest)
    }

    /// In an expression, the number of the iteration; in a run-time test, that of the first of the span.
    pub fn first(&self) -> Expr {
        Expr::atom(64, Atom::Iteration(self.id))
    }

    /// How many iterations run from the header to the latch, so that vectors can do them. It is 0 for 2^64 too.
    pub fn iterations(&self) -> Expr {
        self.last.plus(self.exits.normal.is_some().into())
    }

    /// The number of the iteration after the last that stages run.
    pub fn end(&self, assumptions: &Assumptions) -> Expr {
        let Some(span) = assumptions.span() else { return self.iterations() };
        let first = self.first();
        // A counter that steps over its bound takes the scalar loop past the count.
        let end = if self.exits.normal.is_some() {
            self.iterations()
        } else {
            Expr::op(Intrinsic::UMax, self.iterations(), first.clone())
        };
        match span.rooms.into_iter().cloned().reduce(umin) {
            Some(room) => &first + &umin(room, &end - &first),
            None => end,
        }
    }

    /// What is known about [`Self::iterations`].
    pub fn count(&self) -> Count {
        let whole = i128::from(self.exits.normal.is_some());
        let (least_last, most_last) = self.scev.unsigned_range(&self.last);
        let may_wrap = most_last + whole > u64::MAX.into();
        let (least, most) = if may_wrap { (0, u64::MAX.into()) } else { (least_last + whole, most_last + whole) };
        // The sum may be a value that has bounds of its own.
        let bounds = self.scev.bounds(&self.iterations());
        let (low, high) = bounds.range(false);
        Count {
            least: least.max(low) as u64,
            most: most.min(high) as u64,
            multiple: 1 << bounds.trailing_zeros().min(16),
        }
    }

    /// What is known about the number of iterations that the vector code is entered with.
    pub fn count_at_entry(&self, assumptions: &Assumptions) -> Count {
        let all = self.count();
        let Some(span) = assumptions.span() else { return all };
        let peeled = if self.is_fast_path() { 0 } else { span.peeled };
        Count::up_to(span.most.min(all.most.saturating_sub(peeled)))
    }

    /// That these counters do not wrap in any iteration that a stage runs.
    pub fn not_wrapping(&self, no_wraps: &[NoWrap]) -> Result<Assumptions, Refuted> {
        let through_last = Assumptions::not_wrapping(&self.scev, no_wraps, &self.last);
        if self.exits.normal.is_some() || through_last.as_ref().is_ok_and(Assumptions::is_empty) {
            return through_last;
        }
        // The iteration that leaves is the scalar loop's. An index that counts down has often wrapped by then.
        Assumptions::not_wrapping(&self.scev, no_wraps, &self.last.plus(-1))
    }

    /// The divisions by a variable that its trip count takes.
    pub fn divisions_in_count(&self) -> Vec<Atom> {
        let mut divisions: Vec<Atom> = Vec::new();
        self.last.any_atom(&mut |atom| {
            let divides = matches!(atom, Atom::Op(op, pair) if op.is_division() && pair[1].as_signed().is_none());
            divisions.extend((divides && !divisions.contains(atom)).then(|| atom.clone()));
            false
        });
        divisions
    }

    /// Tests that take no division, and fail for runs that are short because a quotient in their trip count is small.
    pub fn tests_before_dividing(&self) -> Vec<Condition> {
        let test = |[distance, step]: &[Expr; 2]| {
            let shift = Expr::int(distance.bits(), TUNING.least_quotient.ilog2().into());
            Condition::new(Expr::op(BinaryOp::AShr, distance.clone(), shift), IntPredicate::Sge, step.clone())
        };
        self.exits.quotients.iter().map(test).collect()
    }

    /// The share of its function's instructions that the loop has.
    pub fn part_of_function(&self) -> f64 {
        self.instructions().count() as f64 / self.analyses.size as f64
    }

    /// The iterations of a typical run, if the branch weights say.
    pub fn typical_count(&self) -> Option<u64> {
        if let Some(profile) = self.analyses.profile(self.id) {
            return Some(profile.trips);
        }
        let (branch, inst) = self.analyses.function.terminator(self.latch)?;
        let &[first, second] = self.analyses.function.branch_weights(branch)? else { return None };
        let (back, out) = if inst.blocks[0] == self.header() { (first, second) } else { (second, first) };
        Some(u64::from(back) / u64::from(out.max(1)) + 1)
    }

    /// For each early exit, why the loop stays scalar if that cannot be tested ahead.
    pub fn early_exit_blockers(&self) -> Vec<Blocker> {
        let function = self.analyses.function;
        let is_only_end = self.exits.is_single && !self.exits.is_counted;
        let reason = if is_only_end { Reason::UnknownTripCount } else { Reason::EarlyExit };
        let branches = self.exits.early.iter().filter_map(|&block| function.terminator(block));
        let branches = branches.map(|(_, branch)| branch).filter(|branch| !matches!(branch.kind, InstKind::Opaque(_)));
        // A latch's branch is at the loop's own place, so the test says more.
        let test = |branch: &Inst| function.inst(*branch.operands.first()?)?.location;
        branches.map(|branch| Blocker::new(reason, test(branch).or(branch.location))).collect()
    }
}

impl InnerLoop {
    /// An expression over this loop's iteration number, if that is counted from `start` and no longer from 0.
    pub fn renumber(&self, expr: &Expr, start: &Expr) -> Expr {
        expr.substituted(&mut |atom| (*atom == Atom::Iteration(self.id)).then(|| &Expr::atom(64, atom.clone()) - start))
    }
}
