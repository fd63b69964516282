//! Turns the branches of a loop's body into masks, which leaves it one block.
//!
//! ```text
//! header: branch-on-cond %c          header: %x = load %p if %c
//! then:   %x = load %p          =>           %y = select %c, %x, 0
//! join:   %y = phi 0, %x
//! ```
//!
//! What has no effect runs in all lanes and keeps its flags: it may be poison in a lane that is off, but nothing
//! reads it there, since masks combine by a logical and.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, IntPredicate, Op, Scalar};
use vplan_recipes::{Opcode, Operation, Recipe, ValueId, Values};

use super::mask_inner_loops::{is_outside, live_outs};
use crate::{BlockId, Builder, Def, Place, Plan, RecipeId, Stage};

/// `None` has every lane on.
type Mask = Option<ValueId>;

/// Flattens a stage whose loop has no side exits. An inner loop stays, flattened too, between two blocks. If not every
/// lane enters it, a branch on those that do goes around it.
pub fn predicate(plan: &mut Plan, stage: Stage) {
    flatten(plan, stage.region);
}

fn flatten(plan: &mut Plan, region: BlockId) {
    let blocks = plan.shallow_order(Some(region));
    let mut masks = Masks::new(plan, &blocks);
    let header = blocks[0];
    let latch = blocks[blocks.len() - 1];
    let first = plan.add_block("flat", Some(region));
    // Each inner loop, with the lanes that enter it and the block after it.
    let mut loops: Vec<(BlockId, Mask, BlockId)> = Vec::new();
    for (position, &block) in blocks.iter().enumerate() {
        let flat = loops.last().map_or(first, |&(.., after)| after);
        if plan.region(block).is_some() {
            flatten(plan, block);
            let mask = masks.of_block(&mut plan.at_end(flat), position, 0);
            loops.push((block, mask, plan.add_block("after-loop", Some(region))));
        }
        for id in plan.recipes(block).collect_vec() {
            let mut builder = Builder { location: plan.location(id), ..plan.at_end(flat) };
            match builder.plan[id] {
                ref recipe if recipe.is_terminator() && block != latch => continue,
                Recipe::WidenPhi { .. } if position > 0 => {
                    masks.blend(&mut builder, position, id);
                    continue;
                }
                ref recipe if let Some(condition) = recipe.exit_mask() => {
                    let within = masks.of_block(&mut builder, position, 0);
                    let mask = builder.restrict(within, condition);
                    plan.edit(id, |recipe| recipe.map_operands(&mut |_| mask));
                }
                ref recipe if needs_mask(builder.plan, recipe) => {
                    let own = recipe.mask();
                    let within = masks.of_block(&mut builder, position, 0);
                    let mask = own.map(|own| builder.restrict(within, own)).or(within);
                    plan.edit(id, |recipe| recipe.set_mask(mask));
                }
                _ => {}
            }
            plan.move_to(id, Place::End(flat));
        }
    }
    plan.terminator(header).into_iter().for_each(|branch| plan.remove(branch));
    plan.recipes(first).collect_vec().into_iter().for_each(|id| plan.move_to(id, Place::End(header)));
    plan.disconnect(header);
    for &block in blocks[1..].iter().chain([&first]) {
        if plan.region(block).is_none() {
            plan.remove_block(block);
        }
    }
    let last = loops.into_iter().fold(header, |before, (inner, mask, after)| {
        link(plan, before, inner, mask, after);
        after
    });
    plan.set_exiting(region, last);
}

fn link(plan: &mut Plan, before: BlockId, inner: BlockId, mask: Mask, after: BlockId) {
    let Some(mask) = mask else {
        plan.connect(before, inner);
        return plan.connect(inner, after);
    };
    let enter = plan.add_block("enter-loop", plan.parent(inner));
    plan.at_end(before).branch(Opcode::BranchOnCond, &[mask]);
    for (from, to) in [(before, enter), (before, after), (enter, inner), (inner, after)] {
        plan.connect(from, to);
    }
    for value in live_outs(plan, inner) {
        let result = plan.fresh(plan.ty(value));
        let skipped = plan.poison(plan.element(value));
        plan.replace_uses_if(value, result, |plan, user| is_outside(plan, user, inner));
        plan.insert(plan.start_of(after), Recipe::WidenPhi { incoming: [skipped, value][..].into(), result }, None);
    }
}

fn needs_mask(plan: &Plan, recipe: &Recipe) -> bool {
    match recipe {
        Recipe::Replicate { operation: Operation::Load(memory), .. } => !memory.is_readable,
        _ => !recipe.effects().is_empty() && !plan.is_safe_division(recipe),
    }
}

/// Blocks are named by their position in reverse post-order.
struct Masks {
    blocks: Vec<BlockId>,
    predecessors: Vec<Vec<usize>>,
    dominator: Vec<usize>,
    post_dominator: Vec<usize>,
    known: FxHashMap<(usize, usize), Mask>,
}

impl Masks {
    fn new(plan: &Plan, blocks: &[BlockId]) -> Self {
        let position: FxHashMap<BlockId, usize> = blocks.iter().copied().zip(0..).collect();
        let positions = |edges: &[BlockId]| edges.iter().map(|block| position[block]).collect_vec();
        let predecessors = blocks.iter().map(|&block| positions(plan.predecessors(block))).collect_vec();
        let last = blocks.len() - 1;
        // Seen from the latch, with positions counted from there, post-dominators are dominators.
        let mirrored =
            blocks.iter().rev().map(|&block| positions(plan.successors(block)).iter().map(|to| last - to).collect());
        let post_dominator = dominators(&mirrored.collect_vec()).into_iter().rev().map(|above| last - above).collect();
        let dominator = dominators(&predecessors);
        Self { blocks: blocks.to_vec(), predecessors, dominator, post_dominator, known: FxHashMap::default() }
    }

    /// The lanes that reach `block`, among those that reach its dominator `root`.
    fn of_block(&mut self, builder: &mut Builder<'_>, block: usize, root: usize) -> Mask {
        if block == root {
            return None;
        }
        if let Some(&known) = self.known.get(&(block, root)) {
            return known;
        }
        let mask = if self.post_dominator[self.dominator[block]] == block {
            self.of_block(builder, self.dominator[block], root)
        } else {
            let sources = self.predecessors[block].iter().copied().unique().collect_vec();
            let edges: Option<Vec<ValueId>> =
                sources.into_iter().map(|from| self.of_edge(builder, from, block, root)).collect();
            edges.and_then(|edges| any_of(builder, edges))
        };
        self.known.insert((block, root), mask);
        mask
    }

    fn of_edge(&mut self, builder: &mut Builder<'_>, from: usize, to: usize, root: usize) -> Mask {
        let within = self.of_block(builder, from, root);
        let takes =
            builder.plan.successors(self.blocks[from]).iter().map(|&block| block == self.blocks[to]).collect_vec();
        if takes.iter().all(|&takes| takes) {
            return within;
        }
        let branch = builder.plan.terminator(self.blocks[from]).map(|id| builder.plan[id].clone());
        let condition =
            match branch.as_ref().and_then(Recipe::as_instruction).expect("a block with a choice has a branch") {
                (Opcode::Switch, [value, cases @ ..]) => {
                    // The default edge is taken unless a case goes elsewhere.
                    let cases = cases.iter().zip(&takes[1..]).filter(|&(_, &case)| case != takes[0]);
                    let hits = cases.map(|(&case, _)| builder.op(IntPredicate::Eq, &[*value, case])).collect_vec();
                    let hit = any_of(builder, hits).expect("some case differs from the default");
                    if takes[0] { builder.not(hit) } else { hit }
                }
                (_, operands) if takes[0] => operands[0],
                (_, operands) => builder.not(operands[0]),
            };
        Some(builder.restrict(within, condition))
    }

    /// Replaces a phi. It need only be right in lanes that reach the block's dominator, which shortens its masks.
    fn blend(&mut self, builder: &mut Builder<'_>, block: usize, id: RecipeId) {
        let incoming = builder.plan[id].operands();
        let phi = builder.plan[id].results()[0];
        let counts = incoming.iter().counts();
        if counts.len() > 2
            && let Some(Some(choice)) =
                self.choice(builder.plan, self.dominator[block], block, &incoming, &mut (counts.len() - 1))
        {
            let chosen = choice.build(builder);
            builder.plan.replace_uses(phi, chosen);
            return builder.plan.remove(id);
        }
        let is_poison = incoming.iter().map(|&value| builder.plan.def(value) == Def::Poison).collect_vec();
        let (&default, _) = (incoming.iter().zip(&is_poison).rev())
            .max_by_key(|&(value, is_poison)| (!is_poison, counts[value]))
            .expect("a block that is reached has an edge");
        let mut values = Values::new();
        let mut masks = Values::new();
        for (from, &value) in self.predecessors[block].clone().into_iter().zip(&incoming).unique() {
            if value != default && builder.plan.def(value) != Def::Poison {
                let mask = self.of_edge(builder, from, block, self.dominator[block]);
                masks.push(mask.unwrap_or_else(|| builder.plan.constant(Scalar::BOOL, 1)));
                values.push(value);
            }
        }
        let blended = match (values.as_slice(), masks.as_slice()) {
            ([], _) => default,
            (&[value], &[mask]) => builder.op(Op::Select, &[mask, value, default]),
            _ => builder.define(builder.plan.ty(phi), |result| Recipe::Blend { default, values, masks, result }),
        };
        builder.plan.replace_uses(phi, blended);
        builder.plan.remove(id);
    }

    /// Which of the `incoming` values of a phi in `block` a lane at `from` gets; `Some(None)` if it never gets there.
    /// It fails unless that takes only two-way branches, and at most `budget` of them.
    fn choice(
        &self,
        plan: &Plan,
        from: usize,
        block: usize,
        incoming: &[ValueId],
        budget: &mut usize,
    ) -> Option<Option<Choice>> {
        let way = |to: BlockId, budget: &mut usize| match self.blocks.iter().position(|&other| other == to)? {
            to if to == block => Some(
                self.predecessors[block].iter().position(|&it| it == from).map(|edge| Choice::Value(incoming[edge])),
            ),
            to if to > block => Some(None),
            to => self.choice(plan, to, block, incoming, budget),
        };
        let branch = plan.terminator(self.blocks[from]).and_then(|id| plan[id].as_instruction());
        match (plan.successors(self.blocks[from]), branch) {
            (&[only], _) => way(only, budget),
            (&[taken, other], Some((Opcode::BranchOnCond, &[condition]))) => {
                *budget = budget.checked_sub(1)?;
                Some(match (way(taken, budget)?, way(other, budget)?) {
                    (Some(taken), Some(other)) => Some(Choice::Select(condition, Box::new([taken, other]))),
                    (taken, other) => taken.or(other),
                })
            }
            _ => None,
        }
    }
}

/// A phi as nested selects on the branches' own conditions, which need no masks to be combined.
enum Choice {
    Value(ValueId),
    Select(ValueId, Box<[Choice; 2]>),
}

impl Choice {
    fn build(&self, builder: &mut Builder<'_>) -> ValueId {
        match self {
            Self::Value(value) => *value,
            Self::Select(condition, options) => {
                let operands = [*condition, options[0].build(builder), options[1].build(builder)];
                builder.op(Op::Select, &operands)
            }
        }
    }
}

fn any_of(builder: &mut Builder<'_>, masks: Vec<ValueId>) -> Option<ValueId> {
    masks.into_iter().reduce(|left, right| builder.op(BinaryOp::Or, &[left, right]))
}

/// The immediate dominator of each node of a graph whose edges all go to a later node.
fn dominators(predecessors: &[Vec<usize>]) -> Vec<usize> {
    let mut above: Vec<usize> = Vec::new();
    for sources in predecessors {
        let common = sources.iter().copied().reduce(|mut left, mut right| {
            while left != right {
                (left, right) = (left.min(right), above[left.max(right)]);
            }
            left
        });
        above.push(common.unwrap_or(0));
    }
    above
}
