//! Recipes in their blocks. Every change to one goes through here, which keeps the def-use chains right.

use vplan_ir::Location;
use vplan_recipes::{Recipe, ValueId, Width};

use super::{BlockId, Def, Plan};
use crate::Place;

slotmap::new_key_type! {
    /// A recipe of a [`Plan`].
    pub struct RecipeId;
}

#[derive(Debug)]
pub(crate) struct Node {
    pub recipe: Recipe,
    pub location: Option<Location>,
    pub chance: Option<super::Chance>,
    pub block: BlockId,
    previous: Option<RecipeId>,
    next: Option<RecipeId>,
}

impl std::ops::Index<RecipeId> for Plan {
    type Output = Recipe;
    fn index(&self, id: RecipeId) -> &Recipe {
        &self.recipes[id].recipe
    }
}

impl Plan {
    /// Adds a recipe, whose results are [fresh](Self::fresh).
    pub fn insert(&mut self, place: Place, recipe: Recipe, location: Option<Location>) -> RecipeId {
        let id = self.insert_unlinked(place, recipe, location);
        self.link_operands(id);
        id
    }

    /// The same, but its operands do not know of it yet, and need not be this plan's.
    pub(crate) fn insert_unlinked(&mut self, place: Place, recipe: Recipe, location: Option<Location>) -> RecipeId {
        let id =
            self.recipes.insert(Node { recipe, location, chance: None, block: self.entry, previous: None, next: None });
        self.link(id, place);
        self.claim_results(id);
        id
    }

    fn claim_results(&mut self, id: RecipeId) {
        for &result in self.recipes[id].recipe.results() {
            self.values[result].def = Def::Recipe(id);
        }
    }

    pub(crate) fn link_operands(&mut self, id: RecipeId) {
        self.revision += 1;
        self.recipes[id].recipe.for_each_operand(|operand| self.values[operand].users.push(id));
    }

    fn unlink_operands(&mut self, id: RecipeId) {
        self.revision += 1;
        self.recipes[id].recipe.for_each_operand(|operand| {
            // Among recipes that are removed together, an operand may have gone first.
            if let Some(value) = self.values.get_mut(operand)
                && let Some(position) = value.users.iter().rposition(|&user| user == id)
            {
                value.users.remove(position);
            }
        });
    }

    /// Changes a recipe in place.
    pub fn edit(&mut self, id: RecipeId, change: impl FnOnce(&mut Recipe)) {
        self.unlink_operands(id);
        change(&mut self.recipes[id].recipe);
        self.link_operands(id);
        self.claim_results(id);
    }

    /// Puts another recipe, which defines the same values, in the place of one.
    pub fn replace(&mut self, id: RecipeId, recipe: Recipe) {
        self.edit(id, |old| *old = recipe);
    }

    /// Removes a recipe, with those of its results that no other recipe has taken over.
    pub fn remove(&mut self, id: RecipeId) {
        self.unlink_operands(id);
        self.unlink(id);
        for &result in self.recipes.remove(id).iter().flat_map(|node| node.recipe.results()) {
            if self.def(result) == Def::Recipe(id) {
                self.values.remove(result);
            }
        }
    }

    /// Moves a recipe to a place that is not given by that recipe.
    pub fn move_to(&mut self, id: RecipeId, place: Place) {
        self.revision += 1;
        self.unlink(id);
        self.link(id, place);
    }

    fn link(&mut self, id: RecipeId, place: Place) {
        let (block, next) = match place {
            Place::Before(next) => (self.block_of(next), Some(next)),
            Place::End(block) => (block, self.terminator(block)),
        };
        let previous = next.map_or(&mut self.blocks[block].last, |next| &mut self.recipes[next].previous).replace(id);
        *previous.map_or(&mut self.blocks[block].first, |previous| &mut self.recipes[previous].next) = Some(id);
        let node = &mut self.recipes[id];
        (node.block, node.previous, node.next) = (block, previous, next);
    }

    fn unlink(&mut self, id: RecipeId) {
        let Node { block, previous, next, .. } = self.recipes[id];
        *next.map_or(&mut self.blocks[block].last, |next| &mut self.recipes[next].previous) = previous;
        *previous.map_or(&mut self.blocks[block].first, |previous| &mut self.recipes[previous].next) = next;
    }

    /// Whether the recipe is this plan's, and has not been removed.
    pub fn has_recipe(&self, id: RecipeId) -> bool {
        self.recipes.contains_key(id)
    }

    /// The basic block that holds a recipe.
    pub fn block_of(&self, id: RecipeId) -> BlockId {
        self.recipes[id].block
    }

    /// Where in the source a recipe comes from.
    pub fn location(&self, id: RecipeId) -> Option<Location> {
        self.recipes[id].location
    }

    /// The width of a recipe's first varying result or operand; `None` if all are uniform.
    pub fn width_of(&self, id: RecipeId) -> Option<Width> {
        let mut width = self[id].results().iter().find_map(|&result| self.ty(result).width);
        if width.is_none() {
            self[id].for_each_operand(|operand| width = width.or_else(|| self.ty(operand).width));
        }
        width
    }

    /// The recipes of a basic block, in order; none for a region.
    pub fn recipes(&self, block: BlockId) -> impl Iterator<Item = RecipeId> + '_ {
        std::iter::successors(self.blocks[block].first, |&id| self.recipes[id].next)
    }

    /// The recipes after one in its block.
    pub fn recipes_after(&self, id: RecipeId) -> impl Iterator<Item = RecipeId> + '_ {
        std::iter::successors(self.recipes[id].next, |&id| self.recipes[id].next)
    }

    /// The phis that open a basic block.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = RecipeId> + '_ {
        self.recipes(block).take_while(|&id| self[id].is_phi())
    }

    /// The recipe that ends a basic block. One with a single successor needs none.
    pub fn terminator(&self, block: BlockId) -> Option<RecipeId> {
        self.blocks[block].last.filter(|&id| self[id].is_terminator())
    }

    /// Adds a plain phi for `result` to the header of a loop.
    pub fn add_header_phi(&mut self, header: BlockId, start: ValueId, next: ValueId, result: ValueId) -> RecipeId {
        let location = self.definer(next).filter(|&id| self.has_recipe(id)).and_then(|id| self.location(id));
        self.insert(self.after_phis(header), Recipe::WidenPhi { incoming: [start, next][..].into(), result }, location)
    }

    /// The first place in a basic block, where a new phi can go.
    pub fn start_of(&self, block: BlockId) -> Place {
        self.blocks[block].first.map_or(Place::End(block), Place::Before)
    }

    /// The first place in a basic block that is after its phis.
    pub fn after_phis(&self, block: BlockId) -> Place {
        self.recipes(block).find(|&id| !self[id].is_phi()).map_or(Place::End(block), Place::Before)
    }

    /// The first place after a recipe that is not among phis.
    pub fn after(&self, id: RecipeId) -> Place {
        self.recipes_after(id).find(|&next| !self[next].is_phi()).map_or(Place::End(self.block_of(id)), Place::Before)
    }
}
