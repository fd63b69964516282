//! The scalar loop: its shape, the instructions that it may hold, and how often it runs.

use itertools::Itertools;
use vplan::{BlockId, Plan, Symbol};
use vplan_ir::analysis::{Atom, Condition, Expr, LoopId, NoWrap, Scev};
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Block, Constant, Inst, LoopHints, Op, Scalar, Value, ValueDef};
use vplan_recipes::{AccessId, Recipe, ValueId, ValueType};

use super::ahead::{Ahead, Unsafe};
use super::cuts::{self, Split};
use super::exits::Exits;
use super::nest::{self, Inner};
use super::route::Count;
use super::span::Span;
use super::versions::{self, Version};
use super::{Analyses, instructions, trailing, triangle};
use crate::{Blocker, Options, Reason, Reshaping};

/// Several analyses are quadratic in these.
const MAX_INSTRUCTIONS: usize = 4096;
const MAX_BLOCKS: usize = 512;
const MAX_EDGES: usize = 2048;

pub(super) struct Source<'a> {
    pub analyses: Analyses<'a>,
    pub scev: Scev<'a>,
    pub id: LoopId,
    pub hints: LoopHints,
    pub version: Version,
    /// With those of inner loops, in reverse post-order, so from the header to the latch.
    pub blocks: Vec<Block>,
    pub preheader: Block,
    pub latch: Block,
    pub inner: Vec<Inner>,
    pub exits: Exits,
    /// Where the loop goes when it ends, if it ends only at its latch, by a count. Otherwise the last iteration is left
    /// to the scalar loop.
    pub exit: Option<Block>,
    /// The number of the last iteration. With an early exit, that of the one after the span.
    pub last: Expr,
    /// What has to be checked before the stages for the analysis to hold.
    pub conditions: Vec<Condition>,
    /// How the chain is entered, unless that is once, before the loop.
    pub span: Option<Span>,
    /// What holds in each span, if the range is split. Blocks that never run in one are gone.
    pub split: Option<Split>,
    /// What loads may read ahead of the early exits.
    pub ahead: Vec<Ahead>,
    /// The loads and stores, by their ids.
    pub accesses: Vec<Value>,
}

impl<'a> Source<'a> {
    /// `None` if the loop cannot even be imported.
    pub fn new(
        analyses: Analyses<'a>,
        id: LoopId,
        hints: LoopHints,
        version: &Version,
        target: &Target,
        options: &Options,
        blockers: &mut Vec<Blocker>,
    ) -> Option<Self> {
        let (function, the_loop) = (analyses.function, &analyses.loops[id]);
        let blocks = if the_loop.is_innermost { the_loop.blocks.clone() } else { nest::blocks(analyses, id)? };
        if blocks.len() > MAX_BLOCKS
            || blocks.iter().map(|&block| function.successors(block).len()).sum::<usize>() > MAX_EDGES
            || blocks.iter().map(|&block| function.insts(block).len()).sum::<usize>() > MAX_INSTRUCTIONS
        {
            blockers.push(Blocker::new(Reason::TooLarge, None));
            return None;
        }
        let imports = instructions::check(analyses, id, &blocks, blockers);
        let Some((preheader, latch)) = the_loop.preheader.zip(the_loop.latch()) else {
            blockers.push(Blocker::new(Reason::ControlFlow, None));
            return None;
        };
        let new_scev = || {
            let mut scev = Scev::new(function, analyses.cfg, analyses.loops, id);
            scev.enter_inner_loops();
            versions::assume(&mut scev, function, version);
            scev
        };
        let mut source = Self {
            analyses,
            scev: new_scev(),
            id,
            hints,
            version: version.clone(),
            blocks,
            preheader,
            latch,
            inner: Vec::new(),
            exits: Exits::default(),
            exit: None,
            last: Expr::int(64, -1),
            conditions: Vec::new(),
            span: None,
            split: None,
            ahead: Vec::new(),
            accesses: Vec::new(),
        };
        (the_loop.is_innermost || blockers.is_empty()).then_some(())?;
        source.find_exits(blockers);
        if the_loop.is_innermost
            && let Some((indices, wait)) = trailing::find(&mut source)
        {
            source.scev = new_scev();
            indices.into_iter().for_each(|(phi, expr)| source.scev.assume(phi, expr));
            // A span is measured from the iteration before it, so that one has to follow the counter too.
            source.span = Some(Span { wait: wait + 1, may_overlap: false, ..Span::default() });
        }
        source.contain_traps(blockers);
        if !source.exits.early.is_empty() {
            let tested = if the_loop.is_innermost { source.read_ahead(target, options) } else { Err(Unsafe::Load) };
            if let Err(cause) = tested {
                blockers.extend(source.exits.blockers(&source).into_iter().map(|it| it.with_detail(cause.detail())));
            }
        }
        if let Some(count) = source.exits.count.clone()
            && !(source.require(count.conditions) && source.assume(&count.assumed))
        {
            blockers.push(Blocker::new(Reason::UnknownTripCount, None).with_detail("the counter wraps"));
        }
        if !the_loop.is_innermost {
            let is_plain = source.span.is_none() && analyses.loops.of_block(latch) == Some(id);
            source.inner = nest::inner_loops(&mut source).filter(|_| is_plain)?;
        }
        match version.reshaping {
            Some(Reshaping::SplitRange) => {
                source.scev = new_scev();
                cuts::apply(&mut source, version.is_past)?;
            }
            Some(Reshaping::Triangle) => triangle::apply(&mut source)?,
            _ => {}
        }
        imports.then_some(source)
    }

    fn find_exits(&mut self, blockers: &mut Vec<Blocker>) {
        let (function, loops, id) = (self.analyses.function, self.analyses.loops, self.id);
        let exit_of = |block: Block| function.successors(block).iter().copied().find(|&to| !loops.contains(id, to));
        let exiting = self.blocks.iter().copied().filter(|&block| exit_of(block).is_some()).collect_vec();
        blockers.extend(exiting.is_empty().then(|| Blocker::new(Reason::UnknownTripCount, None)));
        let must_end = (function.attrs.must_progress || self.hints.must_progress) && blockers.is_empty();
        self.exits = Exits::find(self, &exiting, must_end);
        self.last = self.exits.last();
        // Only an innermost loop has been given exit phis, and only for values that a vector can hold.
        let is_checked = |&(value, _): &(Value, &Inst)| instructions::checked(function, value).is_some();
        let may_be_open = !loops[id].is_innermost || self.instructions().iter().any(is_checked);
        let is_plain = exiting.len() == 1 && self.exits.early.is_empty() && !(may_be_open && self.analyses.is_open(id));
        self.exit = exit_of(self.latch).filter(|_| is_plain);
    }

    /// Every instruction, in order.
    pub fn instructions(&self) -> Vec<(Value, &'a Inst)> {
        self.blocks.iter().flat_map(|&block| self.analyses.function.body(block)).collect()
    }

    /// The inner loop that an access is directly in.
    pub fn inner_loop_of(&self, access: AccessId) -> Option<LoopId> {
        let block = self.analyses.function.block_of(self.accesses[access.0 as usize])?;
        self.analyses.loops.of_block(block).filter(|&id| id != self.id)
    }

    /// Those of the conditions that are not sure to hold; `None` if one is sure to fail.
    pub fn undecided(&mut self, conditions: impl IntoIterator<Item = Condition>) -> Option<Vec<Condition>> {
        let outcomes = conditions.into_iter().unique().filter_map(|condition| match self.scev.decide(&condition) {
            Some(true) => None,
            outcome => Some(outcome.is_none().then_some(condition)),
        });
        outcomes.collect()
    }

    /// Adds run-time checks, unless one of them is sure to fail.
    pub fn require(&mut self, conditions: impl IntoIterator<Item = Condition>) -> bool {
        let Some(mut open) = self.undecided(conditions) else { return false };
        open.retain(|condition| !self.conditions.contains(condition));
        self.conditions.extend(open);
        true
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

    /// What is known about the number of iterations that the chain is entered with.
    pub fn chain_bounds(&mut self) -> Count {
        let all = self.count_bounds();
        self.span.as_ref().map_or(all, |span| Count {
            least: 0,
            most: span.most.min(all.most.saturating_sub(span.wait)),
            multiple: 1,
        })
    }

    /// The share of its function's instructions that the loop has.
    pub fn part_of_function(&self) -> f64 {
        let own: usize = self.blocks.iter().map(|&block| self.analyses.function.insts(block).len()).sum();
        own as f64 / self.analyses.size as f64
    }

    /// The iterations of a typical run, if the branch weights say.
    pub fn estimate(&self) -> Option<u64> {
        let (branch, inst) = self.analyses.function.terminator(self.latch)?;
        let &[first, second] = self.analyses.function.branch_weights(branch)? else { return None };
        let (back, out) = if inst.blocks[0] == self.blocks[0] { (first, second) } else { (second, first) };
        Some(u64::from(back) / u64::from(out.max(1)) + 1)
    }

    /// Whether an instruction of the loop runs in every whole iteration of a stage.
    pub fn always_runs(&self, value: Value) -> bool {
        let Analyses { function, cfg, loops, .. } = self.analyses;
        function.block_of(value).is_some_and(|block| match &self.split {
            Some(split) => split.certain.contains(&block),
            None => cfg.dominates(block, self.latch) && loops.of_block(block) == Some(self.id),
        })
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.analyses.loops.defines(self.id, self.analyses.function, value)
    }

    /// A plan's value for one from before the chain.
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

    /// Whether all the conditions hold, computed at the end of `block`; `None` if there are none.
    pub fn all_hold(&mut self, plan: &mut Plan, block: BlockId, conditions: &[Condition]) -> Option<ValueId> {
        conditions.iter().fold(None, |all, Condition { left, predicate, right }| {
            let sides = [left, right].map(|side| self.expand(plan, side));
            let mut builder = plan.at_end(block).located(self.hints.location);
            let holds = builder.op(*predicate, &sides);
            // A check on an address or a step that is never used may be poison, and may then go either way.
            let holds = builder.op(Op::Freeze, &[holds]);
            Some(all.map_or(holds, |all| builder.op(BinaryOp::And, &[all, holds])))
        })
    }

    /// A plan's value for an invariant expression. In a chain, that may read the number of a span's first iteration.
    pub fn expand(&mut self, plan: &mut Plan, expr: &Expr) -> ValueId {
        let element = Scalar::Int(expr.bits() as u8);
        if let Some(bits) = expr.as_constant() {
            return plan.constant(element, bits);
        }
        let first = expr.has_iteration().then(|| plan.symbol(Symbol::First, Scalar::I64));
        let operands = expr
            .values()
            .into_iter()
            .map(|value| plan.live_in(value, self.analyses.function.ty(value).element(), None))
            .chain(first)
            .collect();
        let recipe = |result| Recipe::ExpandScev { expr: expr.clone().into(), operands, result };
        plan.at_end(plan.preheader()).define(ValueType::uniform(element), recipe)
    }
}
