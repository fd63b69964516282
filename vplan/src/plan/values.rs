//! Values, and who uses them.

use smallvec::SmallVec;
use vplan_ir::analysis::Bounds;
use vplan_ir::{Flags, Op, Scalar, Value, low_bits};
use vplan_recipes::{Recipe, ValueId, ValueType};

use super::{Plan, RecipeId};

/// An input of a stage, which gets its value when the stage is specialized or put into a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// VF × UF, and times `vscale` in a scalable stage.
    Step,
    /// The number of the first iteration that the stage runs.
    First,
    /// The number of the iteration after its last: the vector trip count.
    End,
    /// The number of the first iteration that no earlier stage has run. Only an overlapping stage starts before it.
    Fresh,
    /// The mask of the lanes that count: those that are neither past the end nor run for a second time.
    Active,
    /// The part of the resume state with this index.
    Resume(u32),
    /// The machine's `vscale`. It needs no value from anyone, and stays until the plan is lowered.
    VScale,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Def {
    /// A value of the scalar function, from before the loop.
    LiveIn(Value),
    /// A constant with these bits.
    Constant(u64),
    /// Poison.
    Poison,
    /// An input that is still open.
    Symbol(Symbol),
    /// A recipe.
    Recipe(RecipeId),
}

#[derive(Debug)]
pub(crate) struct ValueData {
    pub def: Def,
    pub ty: ValueType,
    /// What is known about a live-in.
    pub bounds: Option<Bounds>,
    /// One entry for each operand that reads it.
    pub users: SmallVec<[RecipeId; 2]>,
}

impl Plan {
    /// A value for a recipe to define. The plan is not valid until one that does is added.
    pub fn fresh(&mut self, ty: ValueType) -> ValueId {
        self.values.insert(ValueData {
            def: Def::Recipe(RecipeId::default()),
            ty,
            bounds: None,
            users: SmallVec::new(),
        })
    }

    pub(crate) fn leaf(&mut self, def: Def, element: Scalar) -> ValueId {
        let data = || ValueData { def, ty: ValueType::uniform(element), bounds: None, users: SmallVec::new() };
        *self.leaves.entry((def, element)).or_insert_with(|| self.values.insert(data()))
    }

    /// The plan's value for one of the scalar function, with what is known about it.
    pub fn live_in(&mut self, value: Value, element: Scalar, bounds: Option<Bounds>) -> ValueId {
        let id = self.leaf(Def::LiveIn(value), element);
        self.values[id].bounds = bounds.or(self.values[id].bounds);
        id
    }

    /// The constant with the low bits of `bits`.
    pub fn constant(&mut self, element: Scalar, bits: u64) -> ValueId {
        self.leaf(Def::Constant(bits & low_bits(element.bits())), element)
    }

    /// An integer constant. It wraps to the type's width.
    pub fn int(&mut self, element: Scalar, number: i64) -> ValueId {
        self.constant(element, number as u64)
    }

    /// Poison.
    pub fn poison(&mut self, element: Scalar) -> ValueId {
        self.leaf(Def::Poison, element)
    }

    /// The value for a symbol.
    pub fn symbol(&mut self, symbol: Symbol, element: Scalar) -> ValueId {
        self.leaf(Def::Symbol(symbol), element)
    }

    /// Whether the value is this plan's, and has not been removed.
    pub fn has_value(&self, value: ValueId) -> bool {
        self.values.contains_key(value)
    }

    /// Where a value comes from.
    pub fn def(&self, value: ValueId) -> Def {
        self.values[value].def
    }

    /// The recipe that defines a value, if one does.
    pub fn definer(&self, value: ValueId) -> Option<RecipeId> {
        if let Def::Recipe(recipe) = self.def(value) { Some(recipe) } else { None }
    }

    /// The same, looked up.
    pub fn recipe_of(&self, value: ValueId) -> Option<&Recipe> {
        self.definer(value).map(|recipe| &self[recipe])
    }

    /// The pure operation that computes a value, with its flags and operands.
    pub fn op_of(&self, value: ValueId) -> Option<(Op, Flags, &[ValueId])> {
        self.recipe_of(value)?.as_op()
    }

    /// The bits of a constant.
    pub fn constant_bits(&self, value: ValueId) -> Option<u64> {
        if let Def::Constant(bits) = self.def(value) { Some(bits) } else { None }
    }

    /// What the host's analyses knew about a live-in.
    pub fn live_in_bounds(&self, value: ValueId) -> Option<Bounds> {
        self.values[value].bounds
    }

    /// The type of a value.
    pub fn ty(&self, value: ValueId) -> ValueType {
        self.values[value].ty
    }

    /// The type of one lane of a value.
    pub fn element(&self, value: ValueId) -> Scalar {
        self.ty(value).element
    }

    /// The same for several values.
    pub(crate) fn elements(&self, values: &[ValueId]) -> smallvec::SmallVec<[Scalar; 3]> {
        values.iter().map(|&value| self.element(value)).collect()
    }

    /// Whether one scalar stands for all lanes of a value.
    pub fn is_uniform(&self, value: ValueId) -> bool {
        self.ty(value).is_uniform()
    }

    /// Changes the type of a recipe's result.
    pub fn set_type(&mut self, value: ValueId, ty: ValueType) {
        self.values[value].ty = ty;
    }

    /// The recipes that read a value, one entry for each operand.
    pub fn users(&self, value: ValueId) -> &[RecipeId] {
        &self.values[value].users
    }

    /// Makes every reader of `old` read `new`.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        self.hand_on_name(old, new);
        self.replace_uses_if(old, new, |_, _| true);
    }

    /// Makes the readers of `old` that `select` takes read `new`.
    pub fn replace_uses_if(&mut self, old: ValueId, new: ValueId, select: impl Fn(&Self, RecipeId) -> bool) {
        for user in std::mem::take(&mut self.values[old].users) {
            let value = if select(self, user) { new } else { old };
            self.revision += 1;
            self.recipes[user].recipe.map_operands(&mut |operand| if operand == old { value } else { operand });
            self.values[value].users.push(user);
        }
    }
}
