//! The price of each recipe, for all its lanes.

use vplan_ir::target::{Cycles, Price, Target, Unit, Work};
use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};
use vplan_recipes::{Callee, Group, Opcode, Operation, Pattern, Recipe, ValueId, Width};

use super::weight;
use crate::{Plan, RecipeId};

/// A branch on data is taken to be predicted wrongly once in this many times.
const MISPREDICTED_ONCE_IN: u64 = 8;

/// A call of a pure function that nothing more is known about.
const CALL: Cycles = Cycles::whole(15);
/// What a call for each lane adds, since no vector register lives through it.
const SAVING_VECTORS: Cycles = Cycles::whole(3);

#[derive(Clone, Copy)]
pub(crate) struct Pricer<'a> {
    pub plan: &'a Plan,
    pub target: &'a Target,
}

fn stall(time: Cycles) -> Price {
    let mut price = Price::FREE.with(Unit::Issue, time);
    price.latency = time;
    price
}

impl<'a> Pricer<'a> {
    pub fn new(plan: &'a Plan, target: &'a Target) -> Self {
        Self { plan, target }
    }

    fn width(&self, id: RecipeId) -> Width {
        self.plan.width_of(id).unwrap_or(Width::SCALAR)
    }

    fn scalar(&self, op: impl Into<Op>) -> Price {
        self.target.price(Work::Op(op.into()), Scalar::I64, 1)
    }

    fn branch_on_data(&self) -> Price {
        self.target.price(Work::Branch, Scalar::BOOL, 1) + stall(self.target.mispredict / MISPREDICTED_ONCE_IN)
    }

    /// The type of a value's lanes in a register.
    pub fn held_as(&self, value: ValueId) -> Scalar {
        match self.plan.element(value) {
            Scalar::BOOL if !self.target.has_mask_registers => self.plan.mask_element(value),
            element => element,
        }
    }

    /// Brings one vector of a mask to the width of `element`.
    fn fit_mask(&self, mask: ValueId, element: Scalar, vf: u32) -> Price {
        let (from, to) = (self.held_as(mask), Scalar::Int(element.bits().clamp(8, 64) as u8));
        if vf == 1 || from == Scalar::BOOL || self.plan.is_uniform(mask) {
            return Price::FREE;
        }
        self.target.price(
            Work::Convert(if from.bits() < to.bits() { CastOp::SExt } else { CastOp::Trunc }.into(), to),
            from,
            vf,
        )
    }

    /// One vector, or one scalar, of a pure operation.
    fn op(&self, op: Op, operands: &[ValueId], result: ValueId, vf: u32) -> Price {
        use BinaryOp::*;
        let (last, to) = (operands[operands.len() - 1], self.plan.element(result));
        let (from, constant) = (self.plan.element(last), self.plan.constant_bits(last));
        let price = |work: Work| {
            self.target.price(
                work,
                if vf > 1 { self.held_as(operands[operands.len().saturating_sub(2)]) } else { from },
                vf,
            )
        };
        let plain = |op: BinaryOp| price(Work::Op(op.into()));
        match op {
            Op::Cast(CastOp::ZExt | CastOp::SExt)
                if vf == 1 && self.plan.recipe_of(last).is_some_and(|source| source.memory().is_some()) =>
            {
                Price::FREE
            }
            Op::Cast(CastOp::SExt) if from == Scalar::BOOL && vf > 1 && !self.target.has_mask_registers => {
                self.fit_mask(last, to, vf)
            }
            Op::Cast(CastOp::ZExt) if from == Scalar::BOOL && vf > 1 && !self.target.has_mask_registers => {
                self.fit_mask(last, to, vf) + self.target.price(Work::Op(And.into()), to, vf)
            }
            Op::Cast(_) => self.target.price(Work::Convert(op, to), from, vf),
            Op::Intrinsic(intrinsic) if intrinsic.changes_type() => self.target.price(Work::Convert(op, to), from, vf),
            Op::Select if to == Scalar::BOOL => plain(And),
            Op::Select if operands[1..].iter().any(|&option| self.plan.constant_bits(option) == Some(0)) && vf > 1 => {
                self.fit_mask(operands[0], to, vf)
                    + self.target.price(Work::Op(And.into()), Scalar::Int(to.bits() as u8), vf)
            }
            Op::Select => self.fit_mask(operands[0], to, vf) + price(Work::Op(op)),
            Op::Binary(Mul | UDiv) if constant.is_some_and(u64::is_power_of_two) => price(Work::ByConstant(LShr)),
            Op::Binary(URem) if constant.is_some_and(u64::is_power_of_two) => plain(And),
            Op::Binary(SDiv | SRem) if constant.is_some_and(u64::is_power_of_two) => {
                price(Work::ByConstant(AShr)) * 3 + plain(Add)
            }
            Op::Binary(op) if constant.is_some() || (op.is_shift() && vf > 1 && self.plan.is_uniform(last)) => {
                price(Work::ByConstant(op))
            }
            Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr) if constant.is_some() && vf > 1 => {
                price(Work::ByConstant(Shl)) * 2 + plain(Or)
            }
            _ => price(Work::Op(op)),
        }
    }

    /// What a recipe costs if its operands have the form that it wants.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn recipe(&self, id: RecipeId) -> Price {
        let (plan, recipe, width) = (self.plan, &self.plan[id], self.width(id));
        let Width { vf, uf } = width;
        let of_result = |work: Work| self.target.price(work, plan.element(recipe.results()[0]), vf);
        let in_sequence = |lanes: u32, price: Price| {
            let mut all = price * lanes;
            all.latency = price.latency * lanes.into();
            all
        };
        match recipe {
            Recipe::Instruction { opcode, operands, .. } => self.instruction(id, *opcode, operands),
            Recipe::WidenCall { callee: Callee::Library(function), .. } => function
                .variant_for(vf)
                .map_or(Price::IMPOSSIBLE, |variant| stall(CALL) * (width.lanes() / variant.lanes)),
            Recipe::Widen { result, .. }
            | Recipe::WidenCast { result, .. }
            | Recipe::WidenCall { result, .. }
            | Recipe::WidenSelect { result, .. } => {
                recipe.as_op().map_or(Price::IMPOSSIBLE, |(op, _, operands)| self.op(op, operands, *result, vf) * uf)
            }
            // A gather or a scatter takes a base and indices as they are.
            &Recipe::WidenGep { base, result, .. }
                if plan.is_uniform(base) && plan.users(result).iter().all(|&user| plan[user].memory().is_some()) =>
            {
                Price::FREE
            }
            Recipe::WidenGep { .. } => {
                (of_result(Work::ByConstant(BinaryOp::Shl)) + of_result(Work::Op(BinaryOp::Add.into()))) * uf
            }
            Recipe::Blend { masks, result, .. } => {
                let choices = masks
                    .iter()
                    .map(|&mask| self.fit_mask(mask, plan.element(*result), vf) + of_result(Work::Op(Op::Select)));
                choices.fold(Price::FREE, |sum, choice| sum + choice) * uf
            }
            Recipe::WidenLoad { .. } | Recipe::WidenStore { .. } => self.widened_access(id),
            Recipe::Interleave { group, stored, mask, .. } => {
                self.group(group, !stored.is_empty(), mask.is_some(), vf) * uf
            }
            &Recipe::WidenIntOrFpInduction { result, .. } => {
                of_result(Work::Op(if plan.element(result).is_float() { BinaryOp::FAdd } else { BinaryOp::Add }.into()))
                    * uf
            }
            Recipe::WidenCanonicalIv { .. } => {
                of_result(Work::Broadcast) + of_result(Work::Op(BinaryOp::Add.into())) * uf
            }
            Recipe::WidenPointerInduction { .. } | Recipe::DerivedIv { .. } => self.scalar(BinaryOp::Add),
            Recipe::ScalarIvSteps { .. } => self.scalar(BinaryOp::Add) * width.lanes(),
            Recipe::Replicate { operation, operands, mask, result, .. } => {
                let once = match (operation, result) {
                    (Operation::Op(op), Some(result)) => self.op(*op, operands, *result, 1),
                    (Operation::Gep(1 | 2 | 4 | 8), _) => Price::FREE,
                    (Operation::Gep(_), _) => self.scalar(BinaryOp::Add),
                    (Operation::Load(memory), _) => self.target.price(Work::Load, memory.element, 1),
                    (Operation::Store(memory), _) => self.target.price(Work::Store, memory.element, 1),
                    _ if vf > 1 => stall(CALL + SAVING_VECTORS),
                    _ => stall(CALL),
                };
                (once + mask.map_or(Price::FREE, |_| self.branch_on_data())) * width.lanes()
            }
            &Recipe::BranchOnMask { mask } => {
                self.target.price(Work::TestMask, self.held_as(mask), vf) * uf
                    + (self.scalar(BinaryOp::And) + self.branch_on_data()) * width.lanes()
            }
            &Recipe::Reduction { op, flags, condition, result, .. } => {
                let (element, step) =
                    (plan.element(result), self.target.price(Work::Op(op.op()), plan.element(result), 1));
                let masking = condition
                    .map_or(Price::FREE, |mask| self.fit_mask(mask, element, vf) + of_result(Work::Op(Op::Select)));
                let (lanes, steps) = match op.rounds() && !flags.contains(Flags::REASSOC) {
                    true => (of_result(Work::Unpack), width.lanes()),
                    false => (of_result(Work::Reduce(op)), uf),
                };
                // Only the steps are on the way from the chain to the result.
                let mut aside = (masking + lanes) * uf;
                aside.latency = Cycles::ZERO;
                aside + in_sequence(steps, step)
            }
            Recipe::VectorPointer { .. }
            | Recipe::CanonicalIvPhi { .. }
            | Recipe::ActiveLaneMaskPhi { .. }
            | Recipe::FirstOrderRecurrencePhi { .. }
            | Recipe::ReductionPhi { .. }
            | Recipe::WidenPhi { .. }
            | Recipe::PredInstPhi { .. }
            | Recipe::ExpandScev { .. }
            | Recipe::Leave { .. } => Price::FREE,
            _ => Price::IMPOSSIBLE,
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn instruction(&self, id: RecipeId, opcode: Opcode, operands: &[ValueId]) -> Price {
        let Width { vf, uf } = self.plan.ty(operands[0]).width.unwrap_or(self.width(id));
        let price = |work: Work| self.target.price(work, self.held_as(operands[0]), vf);
        let branch = self.target.price(Work::Branch, Scalar::BOOL, 1);
        let across = |op: ReduceOp, work: Work| price(Work::Op(op.op())) * (uf - 1) + price(work);
        match opcode {
            // Selects and logical operations take a mask either way round.
            Opcode::Not => Price::FREE,
            Opcode::LogicalAnd => {
                (self.fit_mask(operands[1], self.held_as(operands[0]), vf) + price(Work::Op(BinaryOp::And.into()))) * uf
            }
            Opcode::ActiveLaneMask(bits) => {
                let price = |work: Work| self.target.price(work, Scalar::Int(bits), vf);
                self.scalar(BinaryOp::Add) * 6 + price(Work::Broadcast) + price(Work::Op(IntPredicate::Sgt.into())) * uf
            }
            Opcode::Splice => price(Work::Splice) * uf,
            Opcode::ExtractLast => self.target.price(Work::Unpack, self.plan.element(operands[0]), vf.min(2)),
            Opcode::ExtractLastActive => {
                (price(Work::Store) + price(Work::TestMask) + self.scalar(BinaryOp::Add) * 4) * uf
            }
            Opcode::AnyLane | Opcode::AllLanes => across(ReduceOp::Or, Work::TestMask),
            Opcode::ReductionResult(op) if self.plan.element(operands[0]) == Scalar::BOOL => across(op, Work::TestMask),
            Opcode::ReductionResult(op) => across(op, Work::Reduce(op)),
            Opcode::GroupSum(sum) => price(Work::GroupSum(sum)) * uf,
            Opcode::BranchOnCond if self.plan.is_uniform(operands[0]) => branch,
            Opcode::BranchOnCond => self.branch_on_data(),
            Opcode::Switch => self.branch_on_data() * 2,
            Opcode::BranchOnCount => branch,
            _ => Price::IMPOSSIBLE,
        }
    }

    /// A widened load or store, as the target's own instruction.
    pub fn widened_access(&self, id: RecipeId) -> Price {
        let (recipe, Width { vf, uf }) = (&self.plan[id], self.width(id));
        let (Recipe::WidenLoad { memory, pattern, mask, .. } | Recipe::WidenStore { memory, pattern, mask, .. }) =
            recipe
        else {
            return Price::IMPOSSIBLE;
        };
        let price = |work: Work| self.target.price(work, memory.element, vf);
        let [plain, masked, scattered] = match recipe.writes() {
            true => [Work::Store, Work::MaskedStore, Work::Scatter],
            false => [Work::Load, Work::MaskedLoad, Work::Gather],
        };
        let access = match (pattern, mask) {
            (Pattern::Scattered, _) => price(scattered),
            (_, Some(_)) => price(masked),
            (_, None) => price(plain),
        };
        let reversals = if *pattern == Pattern::Reverse { 1 + u32::from(mask.is_some()) } else { 0 };
        (access
            + price(Work::Reverse) * reversals
            + mask.map_or(Price::FREE, |mask| self.fit_mask(mask, memory.element, vf)))
            * uf
    }

    /// The same access done for each lane, with the moves between vectors and scalars that it would take.
    pub fn access_by_lanes(&self, id: RecipeId) -> Price {
        let (recipe, width) = (&self.plan[id], self.width(id));
        let Some(memory) = recipe.memory() else { return Price::IMPOSSIBLE };
        let (access, moves) = if recipe.writes() { (Work::Store, Work::Unpack) } else { (Work::Load, Work::Pack) };
        let addresses = if memory.affine().is_some() {
            Price::FREE
        } else {
            self.target.price(Work::Unpack, Scalar::I32, width.vf)
        };
        let each =
            self.target.price(access, memory.element, 1) + recipe.mask().map_or(Price::FREE, |_| self.branch_on_data());
        each * width.lanes() + (self.target.price(moves, memory.element, width.vf) + addresses) * width.uf
    }

    pub fn cheapest_access(&self, id: RecipeId) -> Price {
        std::cmp::min_by_key(self.widened_access(id), self.access_by_lanes(id), |&price| weight(price))
    }

    /// One vector of each member of a group.
    pub fn group(&self, group: &Group, is_store: bool, is_masked: bool, vf: u32) -> Price {
        let price = |work: Work| self.target.price(work, group.element(), vf);
        let whole = price(if is_store { Work::Interleave(group.factor) } else { Work::Deinterleave(group.factor) });
        // A field that nobody wants takes no shuffles.
        let share = |unit: Unit| match unit {
            Unit::Load | Unit::Store => whole.busy(unit),
            _ if is_store => whole.busy(unit),
            _ => whole.busy(unit) * (group.members.len() as u64 + 1) / (u64::from(group.factor) + 1),
        };
        let mut total = Unit::ALL.iter().fold(whole, |total, &unit| total.with(unit, share(unit)));
        if is_masked || (is_store && group.has_gaps()) {
            total += price(if is_store { Work::MaskedStore } else { Work::MaskedLoad }) * group.factor;
        }
        total
            + price(Work::Reverse)
                * (u32::from(is_masked) * group.factor + u32::from(group.is_reverse) * group.members.len() as u32)
    }

    /// Packing a recipe's results for users that want vectors, or unpacking them for those that want lanes.
    pub fn conversions(&self, id: RecipeId) -> Price {
        let plan = self.plan;
        plan[id].results().iter().fold(Price::FREE, |sum, &result| {
            let Some(Width { vf, uf }) = plan.ty(result).width else { return sum };
            let wants =
                |lanes: bool| plan.users(result).iter().any(|&user| wants_lanes(&plan[user], result) == Some(lanes));
            let price = |work: Work| self.target.price(work, self.held_as(result), vf) * uf;
            sum + match plan[id] {
                _ if has_steps(&plan[id]) && wants(false) && vf > 1 => {
                    price(Work::Broadcast) + price(Work::Op(BinaryOp::Add.into()))
                }
                _ if has_steps(&plan[id]) => Price::FREE,
                _ if is_by_lanes(&plan[id]) && wants(false) => price(Work::Pack),
                _ if !is_by_lanes(&plan[id]) && wants(true) => price(Work::Unpack),
                _ => Price::FREE,
            }
        })
    }

    /// About how many instructions a recipe becomes.
    pub fn instructions(&self, id: RecipeId) -> u32 {
        let (recipe, width) = (&self.plan[id], self.width(id));
        match recipe {
            Recipe::BranchOnMask { .. } => 2 * width.lanes(),
            _ if recipe.is_phi()
                || has_steps(recipe)
                || matches!(recipe, Recipe::Leave { .. } | Recipe::Replicate { operation: Operation::Gep(_), .. }) =>
            {
                0
            }
            Recipe::Replicate { .. } | Recipe::Reduction { .. } => width.lanes(),
            Recipe::Interleave { group, .. } => 3 * group.factor * width.uf,
            Recipe::Instruction { opcode: Opcode::ReductionResult(_), .. } => width.uf + 2 * width.vf.ilog2(),
            _ => recipe.results().iter().map(|&result| self.registers(result)).max().unwrap_or(width.uf).max(1),
        }
    }

    /// The vector registers that a value takes.
    pub fn registers(&self, value: ValueId) -> u32 {
        let bits = |vf: u32| (vf * self.held_as(value).bits()).div_ceil(self.target.vector_bits.max(1));
        self.plan.ty(value).width.map_or(0, |width| width.uf * bits(width.vf))
    }
}

/// Whether a recipe's result is as cheap in lanes as it is in a vector.
pub(super) fn has_steps(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::VectorPointer { .. } | Recipe::WidenPointerInduction { .. } | Recipe::ScalarIvSteps { .. })
}

pub(super) fn is_by_lanes(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::Replicate { .. } | Recipe::PredInstPhi { .. })
}

/// Whether a recipe reads all lanes of an operand as scalars, or as vectors; `None` if it needs only a few.
pub(super) fn wants_lanes(user: &Recipe, operand: ValueId) -> Option<bool> {
    match *user {
        Recipe::WidenLoad { address, pattern, .. } | Recipe::WidenStore { address, pattern, .. }
            if address == operand && pattern != Pattern::Scattered =>
        {
            None
        }
        Recipe::Interleave { address, .. } if address == operand => None,
        Recipe::Instruction { opcode: Opcode::ExtractLast, .. } => None,
        _ => Some(is_by_lanes(user)),
    }
}
