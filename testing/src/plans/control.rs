//! Branches, joins, replicators, and the ways out of a loop and of the plan.

use itertools::Itertools;
use vplan::{BlockId, RegionKind};
use vplan_ir::{Builder, Flags, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Width};

use super::maker::{Known, Maker, Shape};
use super::statement::values;

/// An edge into a join: the basic block at whose end it starts, and what may be used there.
pub(super) type Edge = (BlockId, Vec<Known>);

impl Maker<'_> {
    /// A basic block next to the current one.
    pub fn new_block(&mut self, name: &str) -> BlockId {
        self.plan.add_block(name, self.plan.parent(self.block))
    }

    /// A region that the current block goes to, and its entry.
    pub fn new_region(&mut self, name: &str, kind: RegionKind) -> (BlockId, BlockId) {
        let (region, entry) = self.plan.add_region(name, "entry", kind, self.plan.parent(self.block));
        self.plan.connect(self.block, region);
        (region, entry)
    }

    pub fn edge(&self) -> Edge {
        (self.block, self.pool.clone())
    }

    /// Goes on in `block`, which the `edges` lead to in this order, and gives it some phis.
    pub fn join(&mut self, block: BlockId, edges: &[Edge]) {
        let is_everywhere =
            |known: &&Known| edges.iter().all(|(_, pool)| pool.iter().any(|other| other.value == known.value));
        let mut pool: Vec<Known> = edges[0].1.iter().filter(is_everywhere).copied().collect();
        for _ in 0..self.choices.between(0, 2) {
            let element = self.number_type();
            let shape = self.choices.pick(&[Shape::Either, Shape::Uniform]);
            let mut incoming: Vec<Known> = Vec::new();
            for (position, edge) in edges.iter().enumerate() {
                (self.block, self.pool) = edge.clone();
                let twin = edges[..position].iter().position(|other| other.0 == edge.0);
                incoming.push(twin.map_or_else(|| self.any(element, shape), |twin| incoming[twin]));
            }
            let ty = ValueType { element, width: (shape == Shape::Either).then_some(self.width) };
            let value =
                self.plan.at_end(block).define(ty, |result| Recipe::WidenPhi { incoming: values(&incoming), result });
            pool.push(self.offer(value, Flags::empty(), &incoming));
        }
        (self.block, self.pool) = (block, pool);
    }

    pub fn condition(&mut self) -> ValueId {
        self.defined(Scalar::BOOL, if self.width == Width::SCALAR { Shape::Either } else { Shape::Uniform })
    }

    /// Ends the block with a branch to `target` or to a new block, in either order. Gives that block.
    pub fn branch_to(&mut self, target: BlockId, condition: ValueId, is_first: bool) -> BlockId {
        let rest = self.new_block("rest");
        self.build().branch(Opcode::BranchOnCond, &[condition]);
        for to in if is_first { [target, rest] } else { [rest, target] } {
            self.plan.connect(self.block, to);
        }
        rest
    }

    /// Ends the plan with a few live-outs.
    pub fn leave(&mut self) {
        let fits = |known: &&Known| self.is_stage || self.plan.is_uniform(known.value);
        let values = values(&self.pool.iter().rev().filter(fits).take(self.choices.below(5)).copied().collect_vec());
        let to = (!self.is_stage).then(|| self.host.add_block());
        let mut phis = Vec::new();
        if let Some(block) = to {
            let mut builder = Builder::new(&mut self.host, block);
            phis.extend(values.iter().map(|&value| builder.phi(self.plan.element(value), &[])));
            builder.ret(None);
        }
        self.build().push(Recipe::Leave { to, phis, values });
    }
}

/// A branch or a switch. Any arm may go straight to the join, and the arms reach it in any order.
pub(super) fn fork(maker: &mut Maker<'_>) {
    let mut operands = Vec::new();
    let is_switch = maker.choices.chance(40);
    if is_switch {
        operands.push(maker.small(Scalar::I8, Shape::Uniform, 3));
        operands.extend((0..maker.choices.between(1, 3)).map(|case| maker.plan.int(Scalar::I8, 3 - case)));
    } else {
        operands.push(maker.condition());
    }
    maker.build().branch(if is_switch { Opcode::Switch } else { Opcode::BranchOnCond }, &operands);
    let start = maker.edge();
    let width = maker.width;
    let join = maker.new_block("join");
    let mut edges = Vec::new();
    let mut arms = Vec::new();
    for _ in 0..operands.len().max(2) {
        let target = if maker.choices.chance(30) { join } else { maker.new_block("arm") };
        maker.plan.connect(start.0, target);
        if target == join { edges.push(start.clone()) } else { arms.push(target) }
    }
    if maker.choices.chance(50) {
        arms.reverse();
    }
    for arm in arms {
        (maker.block, maker.pool, maker.width) = (arm, start.1.clone(), width);
        maker.sequence(55);
        maker.plan.connect(maker.block, join);
        edges.push(maker.edge());
    }
    maker.join(join, &edges);
}

pub(super) fn replicator(maker: &mut Maker<'_>) {
    let shape = maker.shape_by_lanes(&[Shape::Either, Shape::Either, Shape::Uniform]);
    let mask = maker.defined(Scalar::BOOL, shape);
    let width = (shape == Shape::Either).then_some(maker.width);
    let operations = (0..maker.choices.between(1, 3)).map(|_| maker.scalar_operation(shape)).collect_vec();
    let (region, entry) = maker.new_region("lanes", RegionKind::Replicator(width));
    let after = maker.new_block("after");
    let [body, end] = ["on", "end"].map(|name| maker.plan.add_block(name, Some(region)));
    maker.plan.at_end(entry).push(Recipe::BranchOnMask { mask });
    let edges = match maker.choices.chance(50) {
        false => [(entry, body), (entry, end), (body, end)],
        true => [(entry, body), (body, end), (entry, end)],
    };
    edges.into_iter().chain([(region, after)]).for_each(|(from, to)| maker.plan.connect(from, to));
    maker.plan.set_exiting(region, end);
    for (operation, flags, operands, element) in operations {
        let ty = element.map(|element| ValueType { element, width });
        let result = ty.map(|ty| maker.plan.fresh(ty));
        maker.plan.at_end(body).push(Recipe::Replicate {
            operation,
            flags,
            operands: values(&operands),
            mask: None,
            result,
        });
        if let Some((value, ty)) = result.zip(ty) {
            let joined = maker.plan.at_end(end).define(ty, |result| Recipe::PredInstPhi { value, result });
            maker.offer_unsure(joined);
        }
    }
    maker.block = after;
}

/// Leaves any of the loops around this place.
pub(super) fn side_exit(maker: &mut Maker<'_>) {
    if !maker.exits.is_empty() {
        let level = maker.choices.below(maker.exits.len());
        let condition = maker.condition();
        let edge = maker.edge();
        let is_first = maker.choices.chance(50);
        maker.block = maker.branch_to(maker.exits[level].0, condition, is_first);
        maker.exits[level].1.push(edge);
    }
}

pub(super) fn leave_early(maker: &mut Maker<'_>) {
    let way_out = maker.plan.add_block("out", None);
    let condition = maker.condition();
    let is_first = maker.choices.chance(50);
    let rest = maker.branch_to(way_out, condition, is_first);
    maker.block = way_out;
    maker.leave();
    maker.block = rest;
}
