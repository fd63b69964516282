//! The blocks of the loop, its branches and its phis.
//!
//! An inner loop becomes a region with one way out. If it has exits before its latch, they go to a new last block, whose
//! phis say whether to leave and with what.

use itertools::Itertools;
use vplan::transform::stagger;
use vplan::{BlockId, LoopShape, RegionKind, Stage};
use vplan_ir::analysis::{Atom, Expr, LoopId};
use vplan_ir::{BinaryOp, Block, Inst, InstKind, IntPredicate, Scalar, Value};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Values, Width};

use vplan::Chance;

use super::{HAS_EVERY_EDGE, Importer, expand, varying};
use crate::loops::scalar::Analyses;
use crate::profile::share_of_edge;

/// An inner loop in the plan.
#[derive(Clone, Copy)]
pub(super) struct Nested {
    pub region: BlockId,
    pub header: BlockId,
    /// The block that ends each round.
    pub end: BlockId,
    latch: Block,
    exit: Block,
}

impl Importer<'_, '_> {
    /// Makes an empty block for each of the loop's, in `region` or in a region of their own loop.
    pub(super) fn add_blocks(&mut self, region: BlockId) {
        let function = self.scalar.analyses.function;
        let loops = self.scalar.analyses.loops;
        for &block in &self.scalar.blocks[1..] {
            let region_of = |id: Option<LoopId>| id.and_then(|id| self.nested.get(&id)).map_or(region, |it| it.region);
            let own = loops.of_block(block);
            let Some(inner) = self.scalar.inner.iter().find(|inner| loops[inner.id].header == block) else {
                self.blocks.insert(block, self.plan.add_block("block", Some(region_of(own))));
                continue;
            };
            let kind = RegionKind::Loop(LoopShape::new(Width::SCALAR));
            let parent = region_of(loops[inner.id].parent);
            let (region, header) = self.plan.add_region("inner", "inner-body", kind, Some(parent));
            self.plan.set_max_rounds(region, inner.most.map(|most| most.max(2)));
            self.blocks.insert(block, header);
            self.nested.insert(inner.id, Nested { region, header, end: header, latch: inner.latch, exit: inner.exit });
        }
        for inner in &self.scalar.inner {
            let leaves_early = |&block: &Block| {
                block != inner.latch
                    && loops.contains(inner.id, block)
                    && function.successors(block).contains(&inner.exit)
            };
            let nested = self.nested.get_mut(&inner.id).expect("each header has been seen");
            nested.end = match self.scalar.blocks.iter().any(leaves_early) {
                true => self.plan.add_block("inner-end", Some(nested.region)),
                false => self.blocks[&inner.latch],
            };
            self.plan.set_exiting(nested.region, nested.end);
        }
    }

    /// Makes the lanes run the rounds that the addresses are written for.
    pub(super) fn stagger(&mut self) {
        for inner in &self.scalar.inner {
            let Some(stretch) = &inner.stretch else { continue };
            let stretch = expand::stretch(self.scalar, &mut self.plan, stretch);
            let stage = Stage::of(&self.plan).expect("the plan has been built as a stage");
            stagger(&mut self.plan, stage, self.nested[&inner.id].region, stretch);
        }
    }

    fn nested_at(&self, block: Block) -> Option<Nested> {
        self.nested.get(&self.scalar.analyses.loops.of_block(block)?).copied()
    }

    /// Adds all edges, which phis need to know. An inner latch is followed by no block of its loop in the source.
    pub(super) fn connect(&mut self) {
        for &block in &self.scalar.blocks {
            self.edges(block).into_iter().for_each(|(_, to)| self.plan.connect(self.blocks[&block], to));
            if let Some(nested) = self.nested_at(block).filter(|nested| nested.latch == block) {
                (nested.end != self.blocks[&block]).then(|| self.plan.connect(self.blocks[&block], nested.end));
                self.plan.connect(nested.region, self.blocks[&nested.exit]);
            }
        }
    }

    /// The edges of a block that stay in the plan, each with its position among the block's own.
    fn edges(&self, block: Block) -> Vec<(usize, BlockId)> {
        let own = self.nested_at(block);
        let target = |&to: &Block| match (own, self.nested_at(to)) {
            (Some(own), _) if to == own.exit => Some(own.end),
            (_, Some(inner)) if inner.header == self.blocks[&to] => Some(inner.region),
            _ => self.blocks.get(&to).copied(),
        };
        let is_latch = block == own.map_or(self.scalar.latch, |own| own.latch);
        let successors = self.scalar.analyses.function.successors(block).iter().enumerate().filter(|_| !is_latch);
        let stay = successors.filter(|&(_, &to)| self.blocks.contains_key(&to) && self.scalar.may_take(block, to));
        stay.filter_map(|(edge, to)| Some((edge, target(to)?))).collect()
    }

    pub(super) fn branch(&mut self, block: Block, inst: &Inst) {
        let home = self.blocks[&block];
        let edges = self.edges(block);
        if self.scalar.exits.early.contains(&block) {
            let leaves = self.takes(home, inst, &|this, to| !this.blocks.contains_key(&to));
            self.at(home, inst).exit_if(leaves);
        }
        if let Some(nested) = self.nested_at(block).filter(|nested| nested.latch == block) {
            let counted = self.count_rounds(nested, inst);
            let own = counted.unwrap_or_else(|| self.takes(home, inst, &|_, to| to == nested.exit));
            let always = self.plan.constant(Scalar::BOOL, 1);
            let done = self.at_end_of_round(nested, &mut |_, from| Some(if from == block { own } else { always }));
            self.at(nested.end, inst).branch(Opcode::BranchOnCond, &[done]);
            let Analyses { loops, .. } = self.scalar.analyses;
            let profile = loops.of_block(block).and_then(|inner| self.scalar.analyses.profile(inner));
            self.set_chance(nested.end, profile.map(|profile| 1.0 / profile.trips as f64));
        }
        if edges.len() > 1 {
            let is_switch = inst.kind == InstKind::Switch;
            let cases = edges[1..].iter().filter(|_| is_switch).map(|&(edge, _)| edge);
            let operands: Values =
                [0].into_iter().chain(cases).map(|operand| self.value(inst.operands[operand])).collect();
            self.at(home, inst).branch(if is_switch { Opcode::Switch } else { Opcode::BranchOnCond }, &operands);
            let share = share_of_edge(self.scalar.analyses.function, block, 0).filter(|_| !is_switch);
            self.set_chance(home, share);
        }
    }

    /// Weights that nobody has measured, such as those of `__builtin_expect`, tell too little to cost by.
    fn set_chance(&mut self, block: BlockId, share: Option<f64>) {
        let branch = self.plan.terminator(block).expect("the block has just been ended");
        self.plan.set_chance(branch, share.filter(|_| self.scalar.analyses.counts.is_some()).map(Chance::new));
    }

    /// How often the blocks that run under a condition did so in the profile, as a mean by their sizes.
    pub(super) fn mask_chance(&self) -> Option<Chance> {
        let Analyses { function, cfg, loops, counts, .. } = self.scalar.analyses;
        let counts = counts?;
        let share = |&block: &Block| {
            let own = &loops[loops.of_block(block)?];
            let rounds = Some(counts.of_block(own.header)).filter(|&rounds| rounds > 0.0)?;
            (!cfg.dominates(block, own.latch()?))
                .then(|| (counts.of_block(block) / rounds, function.insts(block).len() as f64))
        };
        let shares = self.scalar.blocks.iter().filter_map(share);
        let (sum, sizes) = shares.fold((0.0, 0.0), |(sum, sizes), (share, size)| (sum + share * size, sizes + size));
        (sizes > 0.0).then(|| Chance::new(sum / sizes))
    }

    /// Whether an inner loop is in its last round, by a counter of its own. Each lane may test a pointer into its own row, and
    /// yet all end together. `None` unless they do, or if the latch's `branch` tests such a counter already.
    fn count_rounds(&mut self, nested: Nested, branch: &Inst) -> Option<ValueId> {
        let scalar = self.scalar;
        let inner = scalar.inner.iter().find(|inner| inner.latch == nested.latch && inner.stretch.is_none())?;
        let last = inner.exact_last.as_ref().filter(|last| scalar.scev.is_invariant(last))?;
        let has_one_exit = nested.end == self.blocks[&nested.latch];
        let test = scalar.analyses.function.inst(*branch.operands.first()?).filter(|_| has_one_exit)?;
        let turn = Expr::atom(64, Atom::Iteration(inner.id));
        let is_counter = |side: Value| {
            scalar.analyses.function.ty(side) == Scalar::I64.into()
                && scalar.scev.is_invariant(&(&scalar.scev.of(side) - &turn))
        };
        let is_plain = test.op() == Some(IntPredicate::Eq.into()) && is_counter(test.operands[0]);
        if is_plain {
            return None;
        }
        let rounds = expand::expr(scalar, &mut self.plan, &last.clone().frozen().plus(1));
        let [zero, one] = [0, 1].map(|number| self.plan.int(Scalar::I64, number));
        let round = self.plan.fresh(ValueType::uniform(Scalar::I64));
        let mut builder = self.at(nested.end, branch);
        let next = builder.op(BinaryOp::Add, &[round, one]);
        let is_last = builder.op(IntPredicate::Eq, &[next, rounds]);
        self.plan.add_header_phi(nested.header, zero, next, round);
        Some(is_last)
    }

    /// Whether a branch goes to a block that `is_meant` takes.
    fn takes(&mut self, home: BlockId, branch: &Inst, is_meant: &dyn Fn(&Self, Block) -> bool) -> ValueId {
        let meant = branch.blocks.iter().map(|&to| is_meant(self, to)).collect_vec();
        let operands = branch.operands.iter().map(|&operand| self.value(operand)).collect_vec();
        let mut builder = self.at(home, branch);
        let never = builder.plan.constant(Scalar::BOOL, 0);
        let is_switch = branch.kind == InstKind::Switch;
        // Whether it goes another way than by its first edge.
        let differs = (1..meant.len()).filter(|&edge| meant[edge] != meant[0]).fold(never, |any, edge| {
            let is_taken = if is_switch {
                builder.op(IntPredicate::Eq, &[operands[0], operands[edge]])
            } else {
                builder.not(operands[0])
            };
            builder.op(BinaryOp::Or, &[any, is_taken])
        });
        if meant[0] { builder.not(differs) } else { differs }
    }

    /// One value at the end of an inner round, from what `of` gives for the block that the round ended at.
    fn at_end_of_round(&mut self, nested: Nested, of: &mut dyn FnMut(&mut Self, Block) -> Option<ValueId>) -> ValueId {
        if nested.end == self.blocks[&nested.latch] {
            return of(self, nested.latch).expect(HAS_EVERY_EDGE);
        }
        let sources = self.plan.predecessors(nested.end).iter().map(|&from| self.source_of(from)).collect_vec();
        let values = sources.into_iter().map(|from| of(self, from)).collect_vec();
        let element = self.plan.element(*values.iter().flatten().next().expect(HAS_EVERY_EDGE));
        let incoming = values.into_iter().map(|value| value.unwrap_or_else(|| self.plan.poison(element))).collect();
        self.plan
            .at(self.plan.after_phis(nested.end))
            .define(varying(element), |result| Recipe::WidenPhi { incoming, result })
    }

    fn source_of(&self, block: BlockId) -> Block {
        *self.scalar.blocks.iter().find(|old| self.blocks[old] == block).expect("an edge starts at an imported block")
    }

    /// The operands of a phi that is not in the header of the loop itself.
    pub(super) fn incoming(&mut self, block: Block, phi: &Inst) -> Values {
        let loops = self.scalar.analyses.loops;
        let mut along = |this: &mut Self, from: Block| phi.incoming(from).map(|value: Value| this.value(value));
        if let Some(nested) = self.nested_at(block).filter(|nested| nested.header == self.blocks[&block]) {
            let preheader = loops.of_block(block).and_then(|id| loops[id].preheader);
            let start = preheader.and_then(|from| along(self, from)).expect(HAS_EVERY_EDGE);
            return [start, self.at_end_of_round(nested, &mut along)][..].into();
        }
        let sources = self.plan.predecessors(self.blocks[&block]).to_vec();
        let value = |from: BlockId| match self.nested.values().find(|nested| nested.region == from) {
            Some(&nested) => self.at_end_of_round(nested, &mut along),
            None => along(self, self.source_of(from)).expect(HAS_EVERY_EDGE),
        };
        sources.into_iter().map(value).collect()
    }
}
