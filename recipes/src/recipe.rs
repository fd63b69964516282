//! The recipes.

use std::sync::Arc;

use vplan_ir::analysis::Expr;
use vplan_ir::{Block, CastOp, Flags, Op, ReduceOp, Value};

use crate::slots::Slots;
use crate::{Callee, Group, Memory, Opcode, Operation, Pattern, Program, Step, ValueId, Values};

/// The first phase of cloning.
pub trait CloneRecipe {
    /// A copy that defines what `fresh` gives for each result, in order, and for now has the same operands.
    fn clone_recipe(&self, fresh: &mut dyn FnMut(ValueId) -> ValueId) -> Self;
}

/// Declares each recipe as `Name { data } (operands) -> results`. Everything that has to name every field of every
/// variant comes from this one list, so that a new field cannot be forgotten by a clone or by the def-use chains.
macro_rules! recipes {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($data:ident: $data_type:ty),* } ($($operand:ident: $operand_type:ty),*)
            $(-> $result:ident: $result_type:ty)?;
    )*) => {
        /// One step of a plan. The documentation of each variant explains its fields.
        ///
        /// A header phi takes `start`, a uniform value, on entry to its loop, and `next` on the way back.
        ///
        /// The fields of a variant never change. New facts go into its payload, or into a new variant.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Recipe {
            $(
                $(#[$doc])*
                $name {
                    $(#[doc = "Part of what it does."] $data: $data_type,)*
                    $(#[doc = "Read by it."] $operand: $operand_type,)*
                    $(#[doc = "Defined by it."] $result: $result_type,)?
                },
            )*
        }

        /// A variant of [`Recipe`], without its fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum RecipeKind {
            $(#[doc = concat!("[`Recipe::", stringify!($name), "`]")] $name,)*
        }

        impl RecipeKind {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }

        impl Recipe {
            /// Which variant it is.
            #[inline]
            pub fn kind(&self) -> RecipeKind {
                match self {
                    $(Self::$name { .. } => RecipeKind::$name,)*
                }
            }

            /// The values that it reads, in the order of its fields.
            pub fn operands(&self) -> Values {
                let mut all = Values::new();
                self.for_each_operand(|operand| all.push(operand));
                all
            }

            /// Visits the same, with no list.
            #[inline]
            pub fn for_each_operand(&self, mut visit: impl FnMut(ValueId)) {
                match self {
                    $(Self::$name { $($operand,)* .. } => { $($operand.slots().iter().for_each(|&it| visit(it));)* })*
                }
            }

            /// Replaces each value that it reads by what `map` gives for it.
            pub fn map_operands(&mut self, map: &mut dyn FnMut(ValueId) -> ValueId) {
                match self {
                    $(Self::$name { $($operand,)* .. } => { $($operand.slots_mut().iter_mut().for_each(|slot| *slot = map(*slot));)* })*
                }
            }

            /// The values that it defines.
            #[inline]
            pub fn results(&self) -> &[ValueId] {
                match self {
                    $(Self::$name { $($result,)? .. } => recipes!(@slots $($result)?),)*
                }
            }
        }

        impl CloneRecipe for Recipe {
            fn clone_recipe(&self, fresh: &mut dyn FnMut(ValueId) -> ValueId) -> Self {
                match self {
                    $(Self::$name { $($data,)* $($operand,)* $($result,)? } => Self::$name {
                        $($data: Clone::clone($data),)*
                        $($operand: $operand.copied(),)*
                        $($result: $result.mapped(fresh),)?
                    },)*
                }
            }
        }
    };
    (@slots) => { &[] };
    (@slots $result:ident) => { $result.slots() };
}

recipes! {
    /// One of the plan's own operations.
    Instruction { opcode: Opcode, flags: Flags } (operands: Values) -> result: Option<ValueId>;

    /// Arithmetic, a comparison or a freeze, on vectors.
    Widen { op: Op, flags: Flags } (operands: Values) -> result: ValueId;
    /// A conversion of each lane to the result's type.
    WidenCast { op: CastOp, flags: Flags } (operand: ValueId) -> result: ValueId;
    /// A call on vectors.
    WidenCall { callee: Callee, flags: Flags } (operands: Values) -> result: ValueId;
    /// A choice in each lane: `condition, if_true, if_false`.
    WidenSelect { flags: Flags } (operands: Values) -> result: ValueId;
    /// A vector of addresses, `base + index * scale`.
    WidenGep { scale: u64, flags: Flags } (base: ValueId, index: ValueId) -> result: ValueId;
    /// The addresses `base + (index + lane) * stride`, from uniform operands. The stride is in bytes, and its sign
    /// is the direction. A consecutive access needs only one of them for each vector. The flags hold for lane 0.
    VectorPointer { flags: Flags } (base: ValueId, index: ValueId, stride: ValueId) -> result: ValueId;
    /// What a phi becomes under masks: each lane takes the last of `values` whose mask is on, or else `default`.
    Blend {} (default: ValueId, values: Values, masks: Values) -> result: ValueId;

    /// Reads each lane's address. Lanes that the mask has off read nothing and are poison.
    WidenLoad { memory: Arc<Memory>, pattern: Pattern } (address: ValueId, mask: Option<ValueId>) -> result: ValueId;
    /// Writes to each lane's address, in lane order. Lanes that the mask has off write nothing.
    WidenStore { memory: Arc<Memory>, pattern: Pattern } (address: ValueId, value: ValueId, mask: Option<ValueId>);
    /// Reads or writes the members of a group at once. `address` is that of each lane's record. It has one result or
    /// one stored value for each member.
    Interleave { group: Arc<Group> } (address: ValueId, stored: Values, mask: Option<ValueId>) -> results: Values;

    /// The number of the iteration in lane 0.
    CanonicalIvPhi {} (start: ValueId, next: ValueId) -> result: ValueId;
    /// The lanes whose iterations exist. The first time round, those from `start` that are before `end`.
    ActiveLaneMaskPhi {} (start: ValueId, end: ValueId, next: ValueId) -> result: ValueId;
    /// A counter that is `start` in the first lane of the first round, and moves by the uniform `step` from each
    /// iteration to the next. An integer is truncated to the result's type.
    WidenIntOrFpInduction { direction: Step, flags: Flags } (start: ValueId, step: ValueId) -> result: ValueId;
    /// The same for a pointer, whose step is in bytes. Users that want its lanes one by one get them as scalars.
    WidenPointerInduction {} (start: ValueId, step: ValueId) -> result: ValueId;
    /// What `next` was in the round before. The first time round, `start` is in the last lane.
    FirstOrderRecurrencePhi {} (start: ValueId, next: ValueId) -> result: ValueId;
    /// An accumulator. A varying one starts with lanes that `op` combines to `start`. A uniform one belongs to an
    /// in-loop or ordered reduction.
    ReductionPhi { op: ReduceOp } (start: ValueId, next: ValueId) -> result: ValueId;
    /// Any other phi: one value for each predecessor or, in a header, for entering and for coming back.
    WidenPhi {} (incoming: Values) -> result: ValueId;

    /// The iteration number `index + lane` as a vector, truncated to the result's type.
    WidenCanonicalIv {} (index: ValueId) -> result: ValueId;
    /// The uniform value that an induction has in iteration `index`, truncated to the result's type.
    DerivedIv { direction: Step, flags: Flags } (start: ValueId, step: ValueId, index: ValueId) -> result: ValueId;
    /// The integers `base + lane * step`, as scalars.
    ScalarIvSteps {} (base: ValueId, step: ValueId) -> result: ValueId;

    /// A scalar instruction, once for each lane in order, or just once if its operands, mask and result are all
    /// uniform. Where the mask is off it does not run, and its result is poison.
    Replicate { operation: Operation, flags: Flags } (operands: Values, mask: Option<ValueId>) -> result: Option<ValueId>;
    /// Scalar instructions that all run for one lane before any runs for the next, and that hand on a state. The first
    /// lane takes the uniform `starts`. Where the mask is off, those with effects do not run.
    Serial { program: Arc<Program> } (starts: Values, inputs: Values, mask: Option<ValueId>) -> results: Values;
    /// Opens a replicator: to the first successor if the lane's mask is on, else to the second.
    BranchOnMask {} (mask: ValueId);
    /// Closes a replicator: `value` in the lanes that ran, and poison in the others.
    PredInstPhi {} (value: ValueId) -> result: ValueId;

    /// Combines the uniform `chain` with the lanes of `vector` that `condition` has on. They go in order, unless
    /// the order cannot matter or the flags allow reassociation.
    Reduction { op: ReduceOp, flags: Flags } (chain: ValueId, vector: ValueId, condition: Option<ValueId>) -> result: ValueId;
    /// Computes an invariant expression as an integer. The operands are the live-ins for its [values](Expr::values),
    /// and then the iteration number if it [reads one](Expr::has_iteration).
    ExpandScev { expr: Arc<Expr> } (operands: Values) -> result: ValueId;
    /// Ends the plan by going to a block of the function, and gives each of that block's `phis` one of `values`.
    /// With no block, `values` are the state that a stage hands on.
    Leave { to: Option<Block>, phis: Vec<Value> } (values: Values);
}
