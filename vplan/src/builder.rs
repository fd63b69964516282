//! Adds recipes at a place in a plan, and works out their types.

use vplan_ir::{BinaryOp, CastOp, Flags, HostOp, Location, Op, ReduceOp, Scalar};
use vplan_recipes::{Callee, Opcode, Operation, Recipe, ValueId, ValueType, Values, Width};

use crate::{BlockId, Form, Plan, RecipeId, RegionKind, Symbol};

/// Where a recipe goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// Directly before this recipe.
    Before(RecipeId),
    /// At the end of this basic block, or before its terminator if it has one.
    End(BlockId),
}

/// Adds recipes one after the other. A result varies if any operand does, and constants are folded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Builder<'p> {
    /// The plan being built.
    pub plan: &'p mut Plan,
    /// Where recipes go.
    pub place: Place,
    /// The location that they get.
    pub location: Option<Location>,
}

impl Plan {
    /// A builder at `place`. Before a recipe, it starts with that recipe's location.
    pub fn at(&mut self, place: Place) -> Builder<'_> {
        let location = if let Place::Before(next) = place { self.location(next) } else { None };
        Builder { plan: self, place, location }
    }

    /// A builder directly before a recipe.
    pub fn before(&mut self, id: RecipeId) -> Builder<'_> {
        self.at(Place::Before(id))
    }

    /// A builder at the end of a basic block.
    pub fn at_end(&mut self, block: BlockId) -> Builder<'_> {
        self.at(Place::End(block))
    }
}

impl Builder<'_> {
    /// The same builder, with another location for what it adds.
    pub fn located(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    /// Adds any recipe.
    pub fn push(&mut self, recipe: Recipe) -> RecipeId {
        self.plan.insert(self.place, recipe, self.location)
    }

    /// Adds the recipe that `make` gives for a fresh result of type `ty`.
    pub fn define(&mut self, ty: ValueType, make: impl FnOnce(ValueId) -> Recipe) -> ValueId {
        let result = self.plan.fresh(ty);
        self.push(make(result));
        result
    }

    /// A 64-bit constant, the type of iteration numbers.
    pub fn count(&mut self, number: i64) -> ValueId {
        self.plan.int(Scalar::I64, number)
    }

    /// Whether its recipes run for one lane at a time, and so cannot be widened.
    fn is_in_replicator(&self) -> bool {
        let block = match self.place {
            Place::Before(id) => self.plan.block_of(id),
            Place::End(block) => block,
        };
        let region = self.plan.parent(block).and_then(|parent| self.plan.region(parent));
        region.is_some_and(|region| matches!(region.kind, RegionKind::Replicator(_)))
    }

    fn type_from(&self, element: Scalar, operands: &[ValueId]) -> ValueType {
        ValueType { element, width: operands.iter().find_map(|&operand| self.plan.ty(operand).width) }
    }

    /// An operation whose type follows from its operands, which is any but a conversion.
    pub fn op(&mut self, op: impl Into<Op>, operands: &[ValueId]) -> ValueId {
        self.op_with(op, Flags::empty(), operands)
    }

    /// The same, with flags.
    pub fn op_with(&mut self, op: impl Into<Op>, flags: Flags, operands: &[ValueId]) -> ValueId {
        let (op, last): (Op, Scalar) = (op.into(), self.plan.element(operands[operands.len() - 1]));
        self.typed_op(op, flags, operands, if matches!(op, Op::ICmp(_) | Op::FCmp(_)) { Scalar::BOOL } else { last })
    }

    /// Any operation, with the type of its result's lanes.
    pub(crate) fn typed_op(&mut self, op: Op, flags: Flags, operands: &[ValueId], element: Scalar) -> ValueId {
        self.plan.folded(op, flags, operands, element).unwrap_or_else(|| match self.type_from(element, operands) {
            // In a scalar plan, a division has yet to get the mask of its block.
            ty if ty.is_uniform()
                || self.is_in_replicator()
                || (op.is_division() && self.plan.form() == Form::Scalar) =>
            {
                self.define(ty, |result| Recipe::replicated(Operation::Op(op), flags, operands, result))
            }
            ty => self.define(ty, |result| Recipe::widened(op, flags, operands, result)),
        })
    }

    /// A host's own operation; `None` if it has no form for the element types of these operands.
    pub fn host_op(&mut self, op: &HostOp, operands: &[ValueId]) -> Option<ValueId> {
        let elements = self.plan.elements(operands);
        let ty = self.type_from(op.result(&elements)?, operands);
        let flags = Flags::empty();
        // Before `widen`, it is not yet known what is uniform.
        let may_widen = self.plan.form() >= Form::Widened && !self.is_in_replicator();
        if ty.is_uniform() || !may_widen || !op.has_vector_form(&elements) {
            return Some(
                self.define(ty, |result| Recipe::replicated(Operation::Host(op.clone()), flags, operands, result)),
            );
        }
        let callee = Callee::Host(op.clone());
        Some(self.define(ty, |result| Recipe::WidenCall { callee, flags, operands: operands.into(), result }))
    }

    /// Converts each lane of `value` to `to`.
    pub fn cast(&mut self, op: CastOp, value: ValueId, to: Scalar) -> ValueId {
        self.typed_op(op.into(), Flags::empty(), &[value], to)
    }

    /// Truncates or extends an integer, or leaves it as it is.
    pub fn resize(&mut self, value: ValueId, to: Scalar, signed: bool) -> ValueId {
        let widens = to.bits() > self.plan.element(value).bits();
        match self.plan.op_of(value) {
            _ if to == self.plan.element(value) => value,
            // An extension that is resized again needs only its own source.
            Some((Op::Cast(CastOp::ZExt), _, &[source])) => self.resize(source, to, false),
            Some((Op::Cast(CastOp::SExt), _, &[source])) if signed || !widens => self.resize(source, to, true),
            _ if widens => self.cast(if signed { CastOp::SExt } else { CastOp::ZExt }, value, to),
            _ => self.cast(CastOp::Trunc, value, to),
        }
    }

    /// A value with a lane for each iteration: itself, unless it is uniform.
    pub fn spread(&mut self, value: ValueId, width: Width) -> ValueId {
        if !self.plan.is_uniform(value) {
            return value;
        }
        let ty = ValueType::varying(self.plan.element(value), width);
        let values = Values::new();
        let masks = Values::new();
        self.define(ty, |result| Recipe::Blend { default: value, values, masks, result })
    }

    /// The address `base + index * scale`.
    pub fn gep(&mut self, base: ValueId, index: ValueId, scale: u64) -> ValueId {
        let flags = Flags::empty();
        match self.type_from(Scalar::Ptr, &[base, index]) {
            _ if self.plan.constant_bits(index) == Some(0) => base,
            ty if ty.is_uniform() => {
                self.define(ty, |result| Recipe::replicated(Operation::Gep(scale), flags, &[base, index], result))
            }
            ty => self.define(ty, |result| Recipe::WidenGep { scale, flags, base, index, result }),
        }
    }

    /// One of the plan's own operations that has a result.
    pub fn instruction(&mut self, opcode: Opcode, flags: Flags, operands: &[ValueId], ty: ValueType) -> ValueId {
        self.define(ty, |result| Recipe::Instruction { opcode, flags, operands: operands.into(), result: Some(result) })
    }

    /// One of those that turn the lanes of their first operand into one scalar of its type.
    pub fn across_lanes(&mut self, opcode: Opcode, operands: &[ValueId]) -> ValueId {
        match self.plan.ty(operands[0]) {
            ty if ty.is_uniform() && !matches!(opcode, Opcode::ReductionResult(_)) => operands[0],
            ty => self.instruction(opcode, Flags::empty(), operands, ValueType::uniform(ty.element)),
        }
    }

    /// [`Opcode::FirstLane`], [`Opcode::LastLane`] or [`Opcode::CountLanes`] of a varying mask.
    pub(crate) fn locate(&mut self, opcode: Opcode, mask: ValueId) -> ValueId {
        self.instruction(opcode, Flags::empty(), &[mask], ValueType::uniform(Scalar::I64))
    }

    /// The lanes of `mask` that count.
    pub(crate) fn active(&mut self, mask: ValueId, width: Width) -> ValueId {
        let active = self.plan.symbol(Symbol::Active, Scalar::BOOL);
        let mask = self.spread(mask, width);
        self.restrict(Some(active), mask)
    }

    /// The number of each lane, added to the `i64` `first` and truncated to `element`.
    pub(crate) fn numbers(&mut self, first: ValueId, element: Scalar, width: Width) -> ValueId {
        self.define(ValueType::varying(element, width), |result| Recipe::WidenCanonicalIv { index: first, result })
    }

    /// A vector of uniform values, one for each lane. If they are all one, it is that one.
    pub(crate) fn lanes(&mut self, values: &[ValueId], width: Width) -> ValueId {
        let ty = ValueType::varying(self.plan.element(values[0]), width);
        let is_uniform = values.iter().all(|&value| value == values[0]);
        if is_uniform { values[0] } else { self.instruction(Opcode::Lanes, Flags::empty(), values, ty) }
    }

    /// In each lane, `step` times the number of earlier lanes that `mask` has on. The mask is varying and never poison.
    pub(crate) fn rank(&mut self, mask: ValueId, step: ValueId) -> ValueId {
        let element = self.plan.element(step);
        let narrow = Scalar::I32;
        let ones = self.cast(CastOp::ZExt, mask, narrow);
        let zero = self.plan.int(narrow, 0);
        let counts = self.instruction(Opcode::Scan(ReduceOp::Add), Flags::empty(), &[zero, ones], self.plan.ty(ones));
        let earlier = self.op(BinaryOp::Sub, &[counts, ones]);
        let earlier = self.resize(earlier, element, false);
        self.op(BinaryOp::Mul, &[earlier, step])
    }

    /// Adds a recipe that ends the stage before any round in which `mask` has a lane on.
    pub fn exit_if(&mut self, mask: ValueId) -> RecipeId {
        self.branch(Opcode::ExitIf, &[mask])
    }

    /// Ends the block with one of the plan's branches.
    pub fn branch(&mut self, opcode: Opcode, operands: &[ValueId]) -> RecipeId {
        self.push(Recipe::Instruction { opcode, flags: Flags::empty(), operands: operands.into(), result: None })
    }

    /// A mask, inverted.
    pub fn not(&mut self, mask: ValueId) -> ValueId {
        match (self.plan.constant_bits(mask), self.plan.recipe_of(mask).and_then(Recipe::as_instruction)) {
            (Some(bit), _) => self.plan.constant(Scalar::BOOL, bit ^ 1),
            (_, Some((Opcode::Not, &[inner]))) => inner,
            _ => self.instruction(Opcode::Not, Flags::empty(), &[mask], self.plan.ty(mask)),
        }
    }

    /// The lanes of `within`, or of all, that `mask` has on. `mask` may be poison outside `within`.
    pub fn restrict(&mut self, within: Option<ValueId>, mask: ValueId) -> ValueId {
        let Some(within) = within.filter(|&within| self.plan.constant_bits(within) != Some(1)) else { return mask };
        match self.plan.constant_bits(mask) {
            Some(1) => within,
            _ => self.instruction(
                Opcode::LogicalAnd,
                Flags::empty(),
                &[within, mask],
                self.type_from(Scalar::BOOL, &[within, mask]),
            ),
        }
    }
}
