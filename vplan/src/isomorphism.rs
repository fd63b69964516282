//! Whether two plans, or two regions, differ in anything but their ids.
//!
//! This is the check on cloning, so it uses nothing that the cloner uses: it walks the edges itself, and takes recipes
//! apart by its own list of their fields.

mod fields;

use std::fmt::Debug;

use slotmap::SecondaryMap;
use vplan_recipes::ValueId;

use crate::{BlockId, Def, Plan, RecipeId};
use fields::Fields;

/// The first difference that was found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what} differ, at {place}: {left} against {right}")]
#[non_exhaustive]
pub struct Difference {
    /// What differs, such as `predecessors` or `operands`.
    pub what: &'static str,
    /// The block of the left side, and the recipe if the difference is in one.
    pub place: String,
    /// What the left side has there.
    pub left: String,
    /// What the right side has.
    pub right: String,
}

/// Checks that two plans have the same names, widths, blocks, edges in the same order, recipes and operands.
pub fn compare_plans(left: &Plan, right: &Plan) -> Result<(), Difference> {
    let mut matcher = Matcher::new(left, right, None, &|_, _| false);
    matcher.same("names", &left.name, &right.name)?;
    matcher.same("VFs", &left.vfs, &right.vfs)?;
    matcher.same("UFs", &left.ufs, &right.ufs)?;
    matcher.run(left.entry, right.entry)?;
    matcher.same("numbers of blocks", left.blocks.len(), right.blocks.len())
}

/// The same for two regions, which may be of one plan. Their own edges, and where side exits lead, do not count.
/// `outside` says whether two results of recipes outside the regions stand for each other.
pub fn compare_regions(
    (left, left_region): (&Plan, BlockId),
    (right, right_region): (&Plan, BlockId),
    outside: &dyn Fn(ValueId, ValueId) -> bool,
) -> Result<(), Difference> {
    Matcher::new(left, right, Some([left_region, right_region]), outside).run(left_region, right_region)
}

/// Pairs of ids, each of which is in just one pair.
struct Pairing<K: slotmap::Key> {
    forward: SecondaryMap<K, K>,
    backward: SecondaryMap<K, K>,
}

impl<K: slotmap::Key> Pairing<K> {
    fn new() -> Self {
        Self { forward: SecondaryMap::new(), backward: SecondaryMap::new() }
    }

    /// Adds a pair, unless either side is in one.
    fn add(&mut self, left: K, right: K) -> bool {
        let is_new = !self.touches(left, right);
        if is_new {
            self.forward.insert(left, right);
            self.backward.insert(right, left);
        }
        is_new
    }

    fn touches(&self, left: K, right: K) -> bool {
        self.forward.contains_key(left) || self.backward.contains_key(right)
    }

    fn has(&self, left: K, right: K) -> bool {
        self.forward.get(left) == Some(&right)
    }
}

struct Matcher<'a> {
    left: &'a Plan,
    right: &'a Plan,
    roots: Option<[BlockId; 2]>,
    outside: &'a dyn Fn(ValueId, ValueId) -> bool,
    blocks: Pairing<BlockId>,
    values: Pairing<ValueId>,
    /// The left block that is being compared, and the position of the recipe.
    place: (BlockId, Option<usize>),
}

impl<'a> Matcher<'a> {
    fn new(
        left: &'a Plan,
        right: &'a Plan,
        roots: Option<[BlockId; 2]>,
        outside: &'a dyn Fn(ValueId, ValueId) -> bool,
    ) -> Self {
        Self { left, right, roots, outside, blocks: Pairing::new(), values: Pairing::new(), place: (left.entry, None) }
    }

    fn require(&self, holds: bool, what: &'static str, left: impl Debug, right: impl Debug) -> Result<(), Difference> {
        if holds {
            return Ok(());
        }
        let recipe = self.place.1.map(|position| format!(", recipe {position}")).unwrap_or_default();
        let place = format!("{}{recipe}", self.left.blocks[self.place.0].name);
        Err(Difference { what, place, left: format!("{left:?}"), right: format!("{right:?}") })
    }

    fn same<T: PartialEq + Debug>(&self, what: &'static str, left: T, right: T) -> Result<(), Difference> {
        self.require(left == right, what, left, right)
    }

    /// Pairs blocks along the edges, and the results in them; only then can what refers to either be compared.
    fn run(&mut self, left: BlockId, right: BlockId) -> Result<(), Difference> {
        let mut pending = vec![(left, right)];
        let mut paired = Vec::new();
        while let Some((left, right)) = pending.pop() {
            if self.is_inside(left, right) == [true; 2] && self.blocks.add(left, right) {
                let ours = &self.left.blocks[left];
                let theirs = &self.right.blocks[right];
                pending.extend(ours.successors.iter().copied().zip(theirs.successors.iter().copied()));
                pending.extend(ours.region.zip(theirs.region).map(|(ours, theirs)| (ours.entry, theirs.entry)));
                paired.push((left, right));
            }
        }
        paired.iter().try_for_each(|&(left, right)| self.compare_blocks(left, right))?;
        paired.iter().try_for_each(|&(left, right)| self.each_recipe(left, right, Self::pair_results))?;
        paired.iter().try_for_each(|&(left, right)| self.each_recipe(left, right, Self::compare_operands))
    }

    /// Whether each block exists and is part of what is compared.
    fn is_inside(&self, left: BlockId, right: BlockId) -> [bool; 2] {
        let is_inside = |plan: &Plan, block: BlockId, side: usize| {
            let mut chain = std::iter::successors(Some(block), |&block| plan.blocks.get(block)?.parent);
            plan.blocks.contains_key(block) && self.roots.is_none_or(|roots| chain.any(|above| above == roots[side]))
        };
        [is_inside(self.left, left, 0), is_inside(self.right, right, 1)]
    }

    fn same_blocks(&self, what: &'static str, left: &[BlockId], right: &[BlockId]) -> Result<(), Difference> {
        let both_leave =
            |left: BlockId, right: BlockId| self.roots.is_some() && self.is_inside(left, right) == [false; 2];
        let holds = left.len() == right.len()
            && left.iter().zip(right).all(|(&a, &b)| self.blocks.has(a, b) || both_leave(a, b));
        let names = |plan: &'a Plan, blocks: &[BlockId]| -> Vec<&'a str> {
            blocks
                .iter()
                .map(|&block| plan.blocks.get(block).map_or("no block of the plan", |block| &block.name))
                .collect()
        };
        self.require(holds, what, names(self.left, left), names(self.right, right))
    }

    fn compare_blocks(&mut self, left: BlockId, right: BlockId) -> Result<(), Difference> {
        self.place = (left, None);
        let ours = &self.left.blocks[left];
        let theirs = &self.right.blocks[right];
        self.same("names", &ours.name, &theirs.name)?;
        self.same("kinds of vector", ours.is_scalable, theirs.is_scalable)?;
        self.same("kinds of block", ours.region.map(|region| region.kind), theirs.region.map(|region| region.kind))?;
        if let Some((ours, theirs)) = ours.region.zip(theirs.region) {
            self.same_blocks(
                "entries or exiting blocks",
                &[ours.entry, ours.exiting],
                &[theirs.entry, theirs.exiting],
            )?;
        }
        if self.roots != Some([left, right]) {
            self.same_blocks("successors", &ours.successors, &theirs.successors)?;
            self.same_blocks("predecessors", &ours.predecessors, &theirs.predecessors)?;
            self.same_blocks("parents", ours.parent.as_slice(), theirs.parent.as_slice())?;
        }
        self.same("numbers of recipes", self.left.recipes(left).count(), self.right.recipes(right).count())
    }

    fn each_recipe(
        &mut self,
        left: BlockId,
        right: BlockId,
        compare: fn(&mut Self, RecipeId, RecipeId) -> Result<(), Difference>,
    ) -> Result<(), Difference> {
        self.left.recipes(left).zip(self.right.recipes(right)).enumerate().try_for_each(|(position, (ours, theirs))| {
            self.place = (left, Some(position));
            compare(self, ours, theirs)
        })
    }

    fn pair_results(&mut self, left: RecipeId, right: RecipeId) -> Result<(), Difference> {
        let ours = Fields::of(&self.left[left]);
        let theirs = Fields::of(&self.right[right]);
        self.same("kinds of recipe", self.left[left].kind(), self.right[right].kind())?;
        self.same("payloads", &ours.payload, &theirs.payload)?;
        self.same("flags", ours.flags, theirs.flags)?;
        self.same("locations", self.left.location(left), self.right.location(right))?;
        let types = |plan: &Plan, id: RecipeId, results: &[ValueId]| -> Vec<_> {
            let own = |&result: &ValueId| plan.values.get(result).filter(|value| value.def == Def::Recipe(id));
            results.iter().map(|result| own(result).map(|value| value.ty)).collect()
        };
        self.same("results", types(self.left, left, ours.results), types(self.right, right, theirs.results))?;
        ours.results.iter().zip(theirs.results).for_each(|(&ours, &theirs)| _ = self.values.add(ours, theirs));
        Ok(())
    }

    fn compare_operands(&mut self, left: RecipeId, right: RecipeId) -> Result<(), Difference> {
        let ours = Fields::of(&self.left[left]).operands;
        let theirs = Fields::of(&self.right[right]).operands;
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            self.same("numbers of operands", ours.len(), theirs.len())?;
            for (&left, &right) in ours.iter().zip(theirs) {
                let describe =
                    |plan: &Plan, id: ValueId| plan.values.get(id).map(|value| (value.def, value.ty, value.bounds));
                let ours = describe(self.left, left);
                let theirs = describe(self.right, right);
                let holds = match ours.zip(theirs) {
                    _ if self.values.touches(left, right) => self.values.has(left, right),
                    Some(((Def::Recipe(_), ..), _)) => (self.outside)(left, right),
                    both => both.is_some() && ours == theirs,
                };
                self.require(holds, "operands", ours, theirs)?;
            }
        }
        Ok(())
    }
}
