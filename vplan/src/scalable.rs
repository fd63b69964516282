//! Stages whose vectors are as long as the machine's, and which recipes can be in one.
//!
//! A stage is fixed or scalable as a whole. Each block knows which, so that a chain can hold both.

use vplan_ir::target::{Cycles, HalfSupport, Target};
use vplan_ir::{ReduceOp, Scalar};
use vplan_recipes::{Callee, Memory, Opcode, Operation, Pattern, Recipe, ValueId};

use crate::cost::Pricer;
use crate::{BlockId, Plan, RecipeId};

/// What keeps a loop from scalable vectors. It displays as the words that follow "since".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum NoScalableForm {
    /// Code that is repeated for each lane, or that lists the lanes, has to know how many there are.
    #[error("a part of the loop takes its lanes one by one")]
    LaneByLane,
    /// Vector variants and a host's own operations have a number of lanes.
    #[error("a function that it calls takes fixed vectors only")]
    Call,
    /// Integers of odd widths, and floats of 16 bits that the target only stores or converts.
    #[error("the target's scalable vectors cannot compute with one of its types")]
    Element,
    /// A lookup in a table that is held in registers.
    #[error("it holds a table in fixed vectors")]
    Table,
    /// The target has no instruction for an access, and a back end cannot take a scalable vector apart.
    #[error("the target has no scalable form of one of its accesses")]
    Access,
    /// The same for an operation.
    #[error("the target has no scalable form of one of its operations")]
    Operation,
    /// Its inner loop has a round more for each lane.
    #[error("its lanes start an inner loop one by one")]
    Triangle,
    /// On some machines a round would hold iterations that depend on each other.
    #[error("its dependences allow too few lanes")]
    Dependence,
    /// A host's pass has built the number of lanes into recipes.
    #[error("a pass needs the number of its lanes")]
    HostPass,
}

impl Plan {
    /// Whether the vectors in a block are scalable. A new block is like its region or, at the top, like the preheader.
    pub fn is_scalable(&self, block: BlockId) -> bool {
        self.blocks[block].is_scalable
    }

    /// Whether a value has `vscale` times the lanes that its type says.
    pub fn is_scalable_value(&self, value: ValueId) -> bool {
        let home = self.definer(value).filter(|&id| self.has_recipe(id)).map(|id| self.block_of(id));
        !self.is_uniform(value) && home.is_some_and(|block| self.is_scalable(block))
    }

    /// Checks that all in its scalable blocks can be lowered for this target, and compiled.
    pub fn check_scalable_form(&self, target: &Target) -> Result<(), NoScalableForm> {
        let pricer = Pricer::for_vectors(self, target, true);
        for block in self.deep_order(None).into_iter().filter(|&block| self.is_scalable(block)) {
            if self.loop_shape(block).is_some_and(|shape| shape.stagger > 0) {
                return Err(NoScalableForm::Triangle);
            }
            let on_vectors = self.recipes(block).filter(|&id| self.width_of(id).is_some());
            on_vectors.into_iter().try_for_each(|id| check_recipe(&pricer, id))?;
        }
        Ok(())
    }
}

fn check_recipe(pricer: &Pricer<'_>, id: RecipeId) -> Result<(), NoScalableForm> {
    let plan = pricer.plan;
    let recipe = &plan[id];
    check_kind(plan, recipe)?;
    let computes_with =
        |half: Scalar| pricer.target.processor.is_some_and(|it| it.half_support(half) == HalfSupport::Arithmetic);
    let is_held = |element: Scalar| match element {
        _ if element.is_half() => computes_with(element),
        _ => element == Scalar::BOOL || element.is_regular(),
    };
    if !recipe.operands().iter().chain(recipe.results()).all(|&value| is_held(plan.element(value))) {
        return Err(NoScalableForm::Element);
    }
    let can_access = |memory: &Memory| {
        let stops_at_faults = match recipe {
            Recipe::FirstFaultLoad { .. } => pricer.is_aligned(memory),
            _ => memory.first_faults_after.is_none(),
        };
        memory.packs_densely() && !memory.is_vector_aligned && stops_at_faults
    };
    // A mask has one register, with a lane for each byte of the widest vector.
    let has_mask = plan.width_of(id).is_some_and(|width| width.vf <= pricer.target.widest_vector_bits() / 8);
    let is_priced = has_mask && pricer.recipe(id).throughput() != Cycles::IMPOSSIBLE;
    match recipe.touches_memory() {
        _ if is_priced && recipe.memories().all(|memory| can_access(memory)) => Ok(()),
        true => Err(NoScalableForm::Access),
        false => Err(NoScalableForm::Operation),
    }
}

/// What holds for every target.
#[deny(clippy::wildcard_enum_match_arm)]
fn check_kind(plan: &Plan, recipe: &Recipe) -> Result<(), NoScalableForm> {
    let is_mask = recipe.results().first().is_some_and(|&result| plan.element(result) == Scalar::BOOL);
    let is_logic = |op: ReduceOp| matches!(op, ReduceOp::And | ReduceOp::Or | ReduceOp::Xor);
    let lack = match *recipe {
        Recipe::WidenCall { callee: Callee::Library(_) | Callee::Host(_), .. }
        | Recipe::Replicate { operation: Operation::Opaque(_) | Operation::Host(_), .. } => NoScalableForm::Call,
        Recipe::Instruction { opcode: Opcode::Lookup(_), .. } => NoScalableForm::Table,
        Recipe::Instruction { opcode: Opcode::Lanes | Opcode::PackBits | Opcode::UnpackBits { .. }, .. }
        | Recipe::WidenLoad { pattern: Pattern::Shared(_) | Pattern::Paged, .. }
        | Recipe::Replicate { .. }
        | Recipe::Serial { .. }
        | Recipe::BranchOnMask { .. }
        | Recipe::PredInstPhi { .. } => NoScalableForm::LaneByLane,
        Recipe::Interleave { ref group, .. } if group.is_scattered => NoScalableForm::LaneByLane,
        Recipe::Instruction { opcode: Opcode::Fill, .. } => NoScalableForm::Operation,
        Recipe::Instruction { opcode: Opcode::ReductionResult(op), .. } | Recipe::Reduction { op, .. }
            if is_mask && !is_logic(op) =>
        {
            NoScalableForm::Operation
        }
        Recipe::Instruction { opcode: Opcode::Scan(_), .. }
        | Recipe::WidenIntOrFpInduction { .. }
        | Recipe::WidenCanonicalIv { .. }
        | Recipe::ScalarIvSteps { .. }
            if is_mask =>
        {
            NoScalableForm::Element
        }
        Recipe::Instruction { .. }
        | Recipe::Widen { .. }
        | Recipe::WidenCast { .. }
        | Recipe::WidenCall { .. }
        | Recipe::WidenSelect { .. }
        | Recipe::WidenGep { .. }
        | Recipe::VectorPointer { .. }
        | Recipe::Blend { .. }
        | Recipe::WidenLoad { .. }
        | Recipe::WidenStore { .. }
        | Recipe::Interleave { .. }
        | Recipe::FirstFaultLoad { .. }
        | Recipe::CanonicalIvPhi { .. }
        | Recipe::ActiveLaneMaskPhi { .. }
        | Recipe::WidenIntOrFpInduction { .. }
        | Recipe::WidenPointerInduction { .. }
        | Recipe::FirstOrderRecurrencePhi { .. }
        | Recipe::ReductionPhi { .. }
        | Recipe::WidenPhi { .. }
        | Recipe::WidenCanonicalIv { .. }
        | Recipe::DerivedIv { .. }
        | Recipe::ScalarIvSteps { .. }
        | Recipe::Reduction { .. }
        | Recipe::ExpandScev { .. }
        | Recipe::Leave { .. } => return Ok(()),
        _ => NoScalableForm::Operation,
    };
    Err(lack)
}
