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
/// Each field must have a doc comment.
macro_rules! recipes {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$data_doc:meta])+ $data:ident: $data_type:ty,)* }
            ($($(#[$operand_doc:meta])+ $operand:ident: $operand_type:ty,)*)
            $(-> $(#[$result_doc:meta])+ $result:ident: $result_type:ty)?;
    )*) => {
        /// One step of a plan. Each variant has first its data, then the values that it reads, and last those that it defines.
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
                    $($(#[$data_doc])+ $data: $data_type,)*
                    $($(#[$operand_doc])+ $operand: $operand_type,)*
                    $($(#[$result_doc])+ $result: $result_type,)?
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
    Instruction {
        /// Which operation. It lists the operands.
        opcode: Opcode,
        /// The liberties with floats, for an opcode that combines lanes.
        flags: Flags,
    } (
        /// What the opcode lists, in that order.
        operands: Values,
    ) ->
        /// `None` for a branch and for [`Opcode::ExitIf`].
        result: Option<ValueId>;

    /// Arithmetic, a comparison or a freeze, on vectors.
    Widen {
        /// What is done in each lane.
        op: Op,
        /// The operation's promises, and its liberties with floats.
        flags: Flags,
    } (
        /// As many as the operation takes, all of one element type.
        operands: Values,
    ) ->
        /// Varying. It is a mask for a comparison, and otherwise has the operands' element type.
        result: ValueId;

    /// A conversion of each lane to the result's type.
    WidenCast {
        /// Which conversion.
        op: CastOp,
        /// Its promises, such as [`Flags::NNEG`].
        flags: Flags,
    } (
        /// What is converted.
        operand: ValueId,
    ) ->
        /// Varying. Its element type is what the lanes are converted to.
        result: ValueId;

    /// A call on vectors.
    WidenCall {
        /// An intrinsic, or a pure function that has vector variants.
        callee: Callee,
        /// The operation's promises, and its liberties with floats.
        flags: Flags,
    } (
        /// The arguments of the scalar call, in order.
        operands: Values,
    ) ->
        /// Varying: what the call gives for each lane.
        result: ValueId;

    /// A choice in each lane: `condition, if_true, if_false`.
    WidenSelect {
        /// The fast-math flags, for a choice between floats.
        flags: Flags,
    } (
        /// The mask, the value where it is on, and the value where it is off.
        operands: Values,
    ) ->
        /// Varying. Poison in the lane that is not chosen does not reach it.
        result: ValueId;

    /// A vector of addresses, `base + index * scale`.
    WidenGep {
        /// The bytes for each unit of the index.
        scale: u64,
        /// What holds for each lane's address, such as [`Flags::INBOUNDS`].
        flags: Flags,
    } (
        /// A pointer.
        base: ValueId,
        /// An integer of any width, read as signed.
        index: ValueId,
    ) ->
        /// A varying pointer.
        result: ValueId;

    /// The addresses `base + (index + lane) * stride`, from uniform operands. The stride is in bytes, and its sign
    /// is the direction. A consecutive access needs only one of them for each vector. The flags hold for lane 0.
    VectorPointer {
        /// What holds for the address in lane 0, such as [`Flags::INBOUNDS`].
        flags: Flags,
    } (
        /// A uniform pointer: the address for the index 0.
        base: ValueId,
        /// A uniform `i64`: the index of lane 0, most often the number of its iteration.
        index: ValueId,
        /// A uniform `i64`: the bytes from each lane's address to the next.
        stride: ValueId,
    ) ->
        /// A varying pointer.
        result: ValueId;

    /// What a phi becomes under masks: each lane takes the last of `values` whose mask is on, or else `default`.
    Blend {} (
        /// What a lane takes if no mask has it on.
        default: ValueId,
        /// The other choices, of the same element type. With none, the blend spreads `default` over the lanes.
        values: Values,
        /// One for each of `values`. A lane is poison if the last mask that is not off there is poison.
        masks: Values,
    ) ->
        /// Varying: the choice of each lane.
        result: ValueId;

    /// Reads each lane's address. Lanes that the mask has off read nothing and are poison.
    WidenLoad {
        /// The load of the source loop: its element type, its alignment and what it may alias.
        memory: Arc<Memory>,
        /// How the lanes' addresses lie, which decides the instruction. It must be true of `address`.
        pattern: Pattern,
    } (
        /// A varying pointer.
        address: ValueId,
        /// The lanes that read. `None` means all.
        mask: Option<ValueId>,
    ) ->
        /// Varying, of the element type of `memory`.
        result: ValueId;

    /// Writes to each lane's address, in lane order. Lanes that the mask has off write nothing.
    WidenStore {
        /// The store of the source loop: its element type, its alignment and what it may alias.
        memory: Arc<Memory>,
        /// How the lanes' addresses lie, which decides the instruction. It must be true of `address`.
        pattern: Pattern,
    } (
        /// A varying pointer.
        address: ValueId,
        /// What is written, of the element type of `memory`.
        value: ValueId,
        /// The lanes that write. `None` means all.
        mask: Option<ValueId>,
    );

    /// Reads or writes the members of a group at once. `address` is that of each lane's record. It has one result or
    /// one stored value for each member.
    Interleave {
        /// The size of a record, the fields that are accessed, and how the records lie.
        group: Arc<Group>,
    } (
        /// A varying pointer to field 0 of each lane's record.
        address: ValueId,
        /// For a store, a value for each member of the group, in their order. Empty for a load.
        stored: Values,
        /// The lanes whose records are accessed. `None` means all.
        mask: Option<ValueId>,
    ) ->
        /// For a load, a varying value for each member, which is poison where the mask is off. Empty for a store.
        results: Values;

    /// Reads consecutive elements into one scalable vector. It reads lane 0 as any load does. It may stop at a later lane, and does
    /// before one that would fault.
    FirstFaultLoad {
        /// The load of the source loop: its element type, its alignment and what it may alias.
        memory: Arc<Memory>,
    } (
        /// A varying pointer.
        address: ValueId,
        /// The lanes to read, which come before all others. `None` means all.
        mask: Option<ValueId>,
    ) ->
        /// The elements, which are poison where nothing was read; then the mask of the lanes that were read.
        results: Values;

    /// The number of the iteration in lane 0.
    CanonicalIvPhi {} (
        /// A uniform `i64`: the number of the loop's first iteration.
        start: ValueId,
        /// A uniform `i64`: the result plus the iterations of one round.
        next: ValueId,
    ) ->
        /// A uniform `i64`.
        result: ValueId;

    /// The lanes whose iterations exist. The first time round, those from `start` that are before `end`.
    ActiveLaneMaskPhi {} (
        /// A uniform `i64`: the iteration in lane 0 of the first round.
        start: ValueId,
        /// A uniform `i64`: the first iteration that does not exist.
        end: ValueId,
        /// The mask for the next round.
        next: ValueId,
    ) ->
        /// A varying mask.
        result: ValueId;

    /// A counter that is `start` in the first lane of the first round, and moves by the uniform `step` from each
    /// iteration to the next. An integer is truncated to the result's type.
    WidenIntOrFpInduction {
        /// Whether the step is added or subtracted.
        direction: Step,
        /// The fast-math flags of a float's arithmetic. Integers wrap.
        flags: Flags,
    } (
        /// Uniform: the counter in the loop's first iteration.
        start: ValueId,
        /// Uniform, of the type of `start`: the change from one iteration to the next.
        step: ValueId,
    ) ->
        /// Varying: the counter in each lane's iteration.
        result: ValueId;

    /// The same for a pointer, whose step is in bytes. Users that want its lanes one by one get them as scalars.
    WidenPointerInduction {} (
        /// A uniform pointer: its value in the loop's first iteration.
        start: ValueId,
        /// A uniform `i64`: the bytes from one iteration to the next.
        step: ValueId,
    ) ->
        /// Varying: the pointer in each lane's iteration.
        result: ValueId;

    /// What `next` was in the round before. The first time round, `start` is in the last lane.
    FirstOrderRecurrencePhi {} (
        /// Uniform: what the first iteration takes as the value of the one before it.
        start: ValueId,
        /// The value that each iteration hands to the one after it.
        next: ValueId,
    ) ->
        /// Varying. In the first round, all lanes but the last are poison. An [`Opcode::Splice`] of this and `next` gives
        /// each lane the value of the iteration before its own.
        result: ValueId;

    /// An accumulator. A varying one starts with lanes that `op` combines to `start`. A uniform one belongs to an
    /// in-loop or ordered reduction.
    ReductionPhi {
        /// How the lanes are combined in the end.
        op: ReduceOp,
    } (
        /// Uniform: the total before the loop. It goes into lane 0. The other lanes get it too if `op` is
        /// [idempotent](ReduceOp::is_idempotent), and otherwise get the identity.
        start: ValueId,
        /// The accumulator after this round.
        next: ValueId,
    ) ->
        /// The accumulator before this round. It varies if `next` does.
        result: ValueId;

    /// Any other phi: one value for each predecessor or, in a header, for entering and for coming back.
    WidenPhi {} (
        /// In the order of the block's predecessors. In a header: the value on entry, then that for the next round.
        incoming: Values,
    ) ->
        /// The value for the edge that was taken. It varies if any of them does.
        result: ValueId;

    /// The iteration number `index + lane` as a vector, truncated to the result's type.
    WidenCanonicalIv {} (
        /// A uniform `i64`: the number for lane 0.
        index: ValueId,
    ) ->
        /// A varying integer of any width.
        result: ValueId;

    /// The uniform value that an induction has in iteration `index`, truncated to the result's type.
    DerivedIv {
        /// Whether the steps are added or subtracted.
        direction: Step,
        /// The fast-math flags of a float's arithmetic. Integers and pointers wrap.
        flags: Flags,
    } (
        /// Uniform: the induction's value for the index 0.
        start: ValueId,
        /// Uniform: its change in one iteration. That is an `i64` of bytes for a pointer, and else of the type of `start`.
        step: ValueId,
        /// A uniform `i64`: how many steps are taken.
        index: ValueId,
    ) ->
        /// Uniform: the value after those steps.
        result: ValueId;

    /// The integers `base + lane * step`, as scalars.
    ScalarIvSteps {} (
        /// Uniform: the value for lane 0.
        base: ValueId,
        /// Uniform, of the type of `base`: the change from one lane to the next.
        step: ValueId,
    ) ->
        /// Varying, and truncated to its own type.
        result: ValueId;

    /// A scalar instruction, once for each lane in order, or just once if its operands, mask and result are all
    /// uniform. Where the mask is off it does not run, and its result is poison.
    Replicate {
        /// The instruction. It lists the operands.
        operation: Operation,
        /// The operation's promises, and its liberties with floats.
        flags: Flags,
    } (
        /// What the operation lists. Each run takes its own lane of those that vary.
        operands: Values,
        /// The lanes for which it runs. `None` means all. In a replicator, it runs only for the lane whose turn it is.
        mask: Option<ValueId>,
    ) ->
        /// `None` if the instruction has none, as a store does. It varies if an operand or the mask does.
        result: Option<ValueId>;

    /// Scalar instructions that all run for one lane before any runs for the next, and that hand on a state. The first
    /// lane takes the uniform `starts`. Where the mask is off, those with effects do not run.
    Serial {
        /// The instructions, and which of their results are the next state and the outputs.
        program: Arc<Program>,
    } (
        /// Uniform: each [part of the state](crate::Slot::State) before lane 0 of this round.
        starts: Values,
        /// The program's [inputs](crate::Slot::Input). Each lane reads its own of those that vary.
        inputs: Values,
        /// The lanes in which statements with effects run. `None` means all.
        mask: Option<ValueId>,
    ) ->
        /// Varying: one for each of the program's [outputs](Program::outputs).
        results: Values;

    /// Opens a replicator: to the first successor if the lane's mask is on, else to the second.
    BranchOnMask {} (
        /// The lanes for which the replicator's guarded block runs.
        mask: ValueId,
    );

    /// Closes a replicator: `value` in the lanes that ran, and poison in the others.
    PredInstPhi {} (
        /// What the replicator's guarded block has computed.
        value: ValueId,
    ) ->
        /// That value, for use after the guarded block. It varies if `value` does.
        result: ValueId;

    /// Combines the uniform `chain` with the lanes of `vector` that `condition` has on. They go in order, unless
    /// the order cannot matter or the flags allow reassociation.
    Reduction {
        /// How two values are combined.
        op: ReduceOp,
        /// The fast-math flags. [`Flags::REASSOC`] frees the order of a float's sum or product.
        flags: Flags,
    } (
        /// Uniform: the total so far, which comes first.
        chain: ValueId,
        /// The terms, of the element type of `chain`.
        vector: ValueId,
        /// The lanes that count. `None` means all.
        condition: Option<ValueId>,
    ) ->
        /// Uniform: the new total.
        result: ValueId;

    /// Computes an invariant expression as an integer. The operands are the live-ins for its [values](Expr::values),
    /// and then the iteration number if it [reads one](Expr::has_iteration).
    ExpandScev {
        /// The expression, in terms of the scalar function's values.
        expr: Arc<Expr>,
    } (
        /// Uniform: a live-in for each of those values, in their order, and then any iteration number, as an `i64`.
        operands: Values,
    ) ->
        /// A uniform integer of the expression's width.
        result: ValueId;

    /// Ends the plan by going to a block of the function, and gives each of that block's `phis` one of `values`.
    /// With no block, `values` are the state that a stage hands on.
    Leave {
        /// The block of the scalar function that runs next. `None` in a stage that is not joined into a chain yet.
        to: Option<Block>,
        /// The phis of that block which get a value on the new edge.
        phis: Vec<Value>,
    } (
        /// With a block, a uniform value for each of `phis`. With none, the state that is handed on.
        values: Values,
    );
}
