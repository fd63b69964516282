//! Copies a plan, or a region of one, into the same plan or another.
//!
//! Header phis read values that are defined later, so there are two phases. The first copies blocks and recipes:
//! each recipe gets fresh results and keeps its old operands. The second rewrites every operand.

use std::borrow::Borrow;
use std::convert::identity;

use slotmap::SecondaryMap;
use vplan_ir::Location;
use vplan_recipes::{CloneRecipe, Recipe, ValueId, ValueType};

use crate::plan::Block;
use crate::{BlockId, Chance, Def, Place, Plan, RecipeId, Region, Symbol};

/// What each block, recipe and value of the source became.
#[derive(Debug, Default)]
pub struct Copied {
    blocks: SecondaryMap<BlockId, BlockId>,
    recipes: SecondaryMap<RecipeId, RecipeId>,
    values: SecondaryMap<ValueId, ValueId>,
    side_exits: Vec<SideExit>,
}

/// An edge that leaves a copied region from inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SideExit {
    /// The block of the source that it starts at.
    pub from: BlockId,
    /// The block of the source that it goes to.
    pub to: BlockId,
    /// The new, empty block next to the copy that the copy's edge goes to. It leads nowhere yet.
    pub landing: BlockId,
}

impl Copied {
    /// The copy of a block, if it was copied.
    pub fn block(&self, old: BlockId) -> Option<BlockId> {
        self.blocks.get(old).copied()
    }

    /// The copy of a recipe, if it was copied.
    pub fn recipe(&self, old: RecipeId) -> Option<RecipeId> {
        self.recipes.get(old).copied()
    }

    /// What stands for a value that the copied recipes define or read.
    pub fn value(&self, old: ValueId) -> Option<ValueId> {
        self.values.get(old).copied()
    }

    /// The side exits of a copied region, in deep order.
    pub fn side_exits(&self) -> &[SideExit] {
        &self.side_exits
    }
}

/// Blocks taken out of a plan. One that owns its recipes can go into that same plan.
struct Excerpt<R> {
    blocks: Vec<(BlockId, Block)>,
    recipes: Vec<TakenRecipe<R>>,
    types: SecondaryMap<ValueId, ValueType>,
}

/// A recipe of an [`Excerpt`], with what its plan knows of it.
struct TakenRecipe<R> {
    block: BlockId,
    id: RecipeId,
    recipe: R,
    location: Option<Location>,
    chance: Option<Chance>,
}

impl<R: Borrow<Recipe>> Excerpt<R> {
    fn new<'s>(source: &'s Plan, order: Vec<BlockId>, take: fn(&'s Recipe) -> R) -> Self {
        let blocks = Vec::with_capacity(order.len());
        let recipes = Vec::with_capacity(source.recipes.len());
        let mut excerpt = Self { blocks, recipes, types: SecondaryMap::with_capacity(source.values.len()) };
        for id in order {
            let Block { name, parent, predecessors, successors, region, is_scalable, first: _, last: _ } =
                &source.blocks[id];
            let name = name.clone();
            let predecessors = predecessors.clone();
            let successors = successors.clone();
            let block = Block {
                name,
                parent: *parent,
                predecessors,
                successors,
                region: *region,
                is_scalable: *is_scalable,
                first: None,
                last: None,
            };
            excerpt.blocks.push((id, block));
            for recipe in source.recipes(id) {
                excerpt.types.extend(source[recipe].results().iter().map(|&result| (result, source.ty(result))));
                excerpt.recipes.push(TakenRecipe {
                    block: id,
                    id: recipe,
                    recipe: take(&source[recipe]),
                    location: source.location(recipe),
                    chance: source.chance(recipe),
                });
            }
        }
        excerpt
    }

    /// Adds the blocks to `plan`. Those whose parent was not taken go into `parent`, and lose their edges to blocks
    /// that were not taken. `outside` gives the value for an operand that no copied recipe defines.
    fn paste(
        self,
        plan: &mut Plan,
        parent: Option<BlockId>,
        outside: &mut dyn FnMut(&mut Plan, ValueId) -> ValueId,
    ) -> Copied {
        let order: Vec<(BlockId, BlockId)> =
            self.blocks.into_iter().map(|(old, block)| (old, plan.blocks.insert(block))).collect();
        let values = SecondaryMap::with_capacity(self.types.capacity());
        let mut copied = Copied { blocks: order.iter().copied().collect(), values, ..Copied::default() };
        for (from, new) in order {
            let block = &mut plan.blocks[new];
            let inner_parent = block.parent.and_then(|old| copied.block(old));
            block.parent = inner_parent.or(parent);
            block.predecessors = block.predecessors.iter().filter_map(|&old| copied.block(old)).collect();
            block.region = block.region.map(|Region { kind, entry, exiting }| Region {
                kind,
                entry: copied.blocks[entry],
                exiting: copied.blocks[exiting],
            });
            for to in std::mem::take(&mut block.successors) {
                if let Some(target) = copied.block(to) {
                    plan.blocks[new].successors.push(target);
                } else if inner_parent.is_some() {
                    // The edge has to keep its position, since the block's branch indexes by it.
                    let landing = plan.add_block("side-exit", parent);
                    plan.blocks[landing].is_scalable = plan.blocks[new].is_scalable;
                    plan.connect(new, landing);
                    copied.side_exits.push(SideExit { from, to, landing });
                }
            }
        }

        let mut recipes: Vec<RecipeId> = Vec::with_capacity(self.recipes.len());
        copied.recipes.set_capacity(self.recipes.len());
        for TakenRecipe { block, id: old_id, recipe, location, chance } in &self.recipes {
            let recipe: &Recipe = recipe.borrow();
            let mut fresh = |old: ValueId| {
                let new = plan.fresh(self.types[old]);
                copied.values.insert(old, new);
                new
            };
            let copy = recipe.clone_recipe(&mut fresh);
            let id = plan.insert_unlinked(Place::End(copied.blocks[*block]), copy, *location);
            plan.set_chance(id, *chance);
            copied.recipes.insert(*old_id, id);
            recipes.push(id);
        }

        for id in recipes {
            for old in plan[id].operands() {
                if !copied.values.contains_key(old) {
                    copied.values.insert(old, outside(plan, old));
                }
            }
            plan.recipes[id].recipe.map_operands(&mut |old| copied.values[old]);
            plan.link_operands(id);
        }
        copied
    }
}

impl Plan {
    /// A copy that shares nothing with this plan, not even an id.
    pub fn duplicate(&self) -> Self {
        self.duplicate_with_ids().0
    }

    /// The same, with the copy's id for each of this plan's.
    pub fn duplicate_with_ids(&self) -> (Self, Copied) {
        let mut copy = self.new_relative();
        (copy.vfs, copy.ufs) = (self.vfs.clone(), self.ufs.clone());
        copy.mask_chance = self.mask_chance;
        let unused = copy.entry;
        let copied = copy.inline(self, &|_| None);
        copy.entry = copied.blocks[self.entry];
        copy.blocks.remove(unused);
        copy.specialization = self.specialization;
        (copy, copied)
    }

    /// Copies all of `source` to the top of this plan, with no edge to or from it. Each symbol for which
    /// `arguments` has a value is replaced by that.
    pub fn inline(&mut self, source: &Self, arguments: &dyn Fn(Symbol) -> Option<ValueId>) -> Copied {
        self.specialization.inherit(&source.specialization);
        let copied = Excerpt::new(source, source.deep_order(None), identity).paste(self, None, &mut |plan, old| {
            let argument = if let Def::Symbol(symbol) = source.def(old) { arguments(symbol) } else { None };
            argument.unwrap_or_else(|| plan.adopt(source, old))
        });
        self.copy_names(source, &copied);
        copied
    }

    /// Copies a region of this plan into `parent`, with no edge to or from it but its
    /// [side exits](Copied::side_exits). Operands from outside it stay.
    pub fn clone_region(&mut self, region: BlockId, parent: Option<BlockId>) -> Copied {
        let copied =
            Excerpt::new(self, self.with_contents(region), Recipe::clone).paste(self, parent, &mut |_, old| old);
        self.repeat_names(&copied);
        copied
    }

    /// Copies a region of `source` into `parent`, as [`Self::clone_region`] does. `outside` gives this plan's value for
    /// each result of a recipe outside the region; live-ins, constants and symbols carry over by themselves.
    pub fn clone_region_from(
        &mut self,
        source: &Self,
        region: BlockId,
        parent: Option<BlockId>,
        outside: &mut dyn FnMut(ValueId) -> ValueId,
    ) -> Copied {
        self.specialization.inherit(&source.specialization);
        let excerpt = Excerpt::new(source, source.with_contents(region), identity);
        let copied = excerpt.paste(self, parent, &mut |plan, old| match source.def(old) {
            Def::Recipe(_) => outside(old),
            _ => plan.adopt(source, old),
        });
        self.copy_names(source, &copied);
        copied
    }

    fn with_contents(&self, block: BlockId) -> Vec<BlockId> {
        let contents = self.region(block).map(|_| self.deep_order(Some(block)));
        std::iter::once(block).chain(contents.into_iter().flatten()).collect()
    }

    /// This plan's value for a live-in, a constant or a symbol of `source`.
    fn adopt(&mut self, source: &Self, old: ValueId) -> ValueId {
        match source.def(old) {
            Def::LiveIn(value) => self.live_in(value, source.element(old), source.live_in_bounds(old)),
            Def::Recipe(_) => unreachable!("a plan that verifies defines no operand in a block that is never reached"),
            leaf @ (Def::Constant(_) | Def::Poison | Def::Symbol(_)) => self.leaf(leaf, source.element(old)),
        }
    }
}
