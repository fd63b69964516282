//! The price of each recipe, for all its lanes.

use itertools::Itertools;
use vplan_ir::target::{Cycles, Price, Target, Unit, Work};
use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, ReduceOp, Scalar, Type};
use vplan_recipes::{Callee, Opcode, Operation, Recipe, ValueId, Width};

use super::frequencies::{ALWAYS, first_way, is_by_counters};
use super::odds::Odds;
use crate::{Plan, RecipeId};

/// How often a branch on a lane is predicted wrongly, where no odds are given or none apply.
const MISPREDICTED: u32 = ALWAYS / 8;

/// A call of a pure function that nothing more is known about.
const CALL: Cycles = Cycles::whole(15);
/// What a call in vector code adds, since no vector register lives through it.
const SAVING_VECTORS: Cycles = Cycles::whole(3);

#[derive(Clone, Copy)]
pub(crate) struct Pricer<'a> {
    pub plan: &'a Plan,
    pub target: &'a Target,
    pub(super) odds: Option<Odds>,
}

fn stall(time: Cycles) -> Price {
    let mut price = Price::FREE.with(Unit::Issue, time);
    price.latency = time;
    price
}

impl<'a> Pricer<'a> {
    /// For a plan that is one stage.
    pub fn new(plan: &'a Plan, target: &'a Target) -> Self {
        Self::for_vectors(plan, target, plan.is_scalable(plan.preheader()))
    }

    pub fn for_vectors(plan: &'a Plan, target: &'a Target, is_scalable: bool) -> Self {
        Self { plan, target: target.for_vectors(is_scalable), odds: None }
    }

    pub(super) fn width(&self, id: RecipeId) -> Width {
        self.plan.width_of(id).unwrap_or(Width::SCALAR)
    }

    pub(super) fn scalar(&self, op: impl Into<Op>) -> Price {
        self.target.price(Work::Op(op.into()), Scalar::I64, 1)
    }

    pub(super) fn branch_on_data(&self) -> Price {
        self.branch(self.odds.map_or(MISPREDICTED, Odds::mispredicted))
    }

    /// A branch that is predicted wrongly this often, out of [`ALWAYS`].
    fn branch(&self, mispredicted: u32) -> Price {
        let lost = self.target.mispredict * mispredicted.into() / ALWAYS.into();
        self.target.price(Work::Branch, Scalar::BOOL, 1) + stall(lost)
    }

    /// The branch for one lane of a mask. One that ends with the count has no odds.
    fn branch_on_lane(&self, mask: ValueId) -> Price {
        Self { odds: self.odds.filter(|_| !is_by_counters(self.plan, mask)), ..*self }.branch_on_data()
    }

    /// The type of a value's lanes in a register.
    pub fn held_as(&self, value: ValueId) -> Scalar {
        match self.plan.element(value) {
            Scalar::BOOL if !self.target.has_mask_registers => self.plan.mask_element(value),
            element => element,
        }
    }

    /// Brings one vector of a mask to the width of `element`.
    pub(super) fn fit_mask(&self, mask: ValueId, element: Scalar, vf: u32) -> Price {
        let from = self.held_as(mask);
        let to = Scalar::Int(element.bits().clamp(8, 64) as u8);
        if vf == 1 || from == Scalar::BOOL || self.plan.is_uniform(mask) {
            return Price::FREE;
        }
        let cast = if from.bits() < to.bits() { CastOp::SExt } else { CastOp::Trunc };
        let resize = self.target.price(Work::Convert(cast.into(), to), from, vf);
        if cast == CastOp::Trunc || !self.is_low_bit(mask) {
            return resize;
        }
        // LLVM widens such lanes first, and then shifts the bit up. For one register, the test has paid for both.
        let is_split = vf * to.bits() > self.target.vector_bits;
        (resize + self.target.price(Work::ByConstant(BinaryOp::Shl), to, vf)) * is_split.into()
    }

    /// Whether a mask tests just the lowest bit of its lanes, as that of a `bool` array does.
    fn is_low_bit(&self, mask: ValueId) -> bool {
        let plan = self.plan;
        match (plan.op_of(mask), plan.recipe_of(mask).and_then(Recipe::as_instruction)) {
            (Some((Op::Cast(CastOp::Trunc), ..)), _) => true,
            (Some((Op::ICmp(IntPredicate::Eq | IntPredicate::Ne), _, &[tested, _])), _) => matches!(
                plan.op_of(tested),
                Some((Op::Binary(BinaryOp::And), _, &[_, bits])) if plan.constant_bits(bits) == Some(1)
            ),
            (_, Some((Opcode::Not, &[inverse]))) => self.is_low_bit(inverse),
            _ => false,
        }
    }

    /// What a recipe costs if its operands have the form that it wants.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn recipe(&self, id: RecipeId) -> Price {
        if let Some(price) = self.on_scalable_vectors(id) {
            return price;
        }
        let plan = self.plan;
        let recipe = &self.plan[id];
        let width = self.width(id);
        let Width { vf, uf } = width;
        let of_result = |work: Work| self.target.price(work, plan.element(recipe.results()[0]), vf);
        let in_sequence = |lanes: u32, price: Price| {
            let mut all = price * lanes;
            all.latency = price.latency * lanes.into();
            all
        };
        match recipe {
            Recipe::Instruction { opcode, operands, .. } => self.instruction(id, *opcode, operands),
            Recipe::WidenCall { callee: Callee::Library(function), .. } => {
                function.variant_for(vf).map_or(Price::IMPOSSIBLE, |variant| {
                    stall(variant.time.unwrap_or(CALL) + SAVING_VECTORS) * (width.lanes() / variant.lanes)
                })
            }
            Recipe::WidenCall { callee: Callee::Host(op), operands, .. } => self.host_op(op, operands, vf) * uf,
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
            Recipe::Interleave { group, stored, mask, .. } => self.group(group, !stored.is_empty(), *mask, width),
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
                    (Operation::Host(op), _) => self.host_op(op, operands, 1),
                    _ => self.operation(operation, vf),
                };
                (once + mask.map_or(Price::FREE, |_| self.branch_on_data())) * width.lanes()
            }
            Recipe::Serial { program, starts, inputs, mask, .. } => self.serial(program, starts, inputs, *mask, width),
            &Recipe::BranchOnMask { mask } => {
                self.target.price(Work::TestMask, self.held_as(mask), vf) * uf
                    + (self.scalar(BinaryOp::And) + self.branch_on_lane(mask)) * width.lanes()
            }
            &Recipe::Reduction { op, flags, condition, result, .. } => {
                let element = plan.element(result);
                let step = self.target.price(Work::Op(op.op()), plan.element(result), 1);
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
            Recipe::FirstFaultLoad { memory, .. } => self.target.price(Work::FirstFaultLoad, memory.element, vf),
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

    /// What a recipe of a loop takes once, before that loop.
    pub(super) fn set_up(&self, id: RecipeId) -> Price {
        let Some((Opcode::Lookup(table), _)) = self.plan[id].as_instruction() else { return Price::FREE };
        let ty = Type::vector(self.plan.element(self.plan[id].results()[0]), self.width(id).vf);
        vplan_legalize::price::lookup(self.target, ty, table.entries.into()).once
    }

    /// How many different blocks of its own loop a branch may go on to.
    fn ways_on(&self, id: RecipeId) -> usize {
        let block = self.plan.block_of(id);
        self.plan
            .successors(block)
            .iter()
            .filter(|&&to| self.plan.parent(to) == self.plan.parent(block))
            .unique()
            .count()
    }

    /// One lane of anything but a pure operation, in a loop of `vf` lanes.
    pub(super) fn operation(&self, operation: &Operation, vf: u32) -> Price {
        match operation {
            Operation::Gep(1 | 2 | 4 | 8) => Price::FREE,
            Operation::Gep(_) => self.scalar(BinaryOp::Add),
            Operation::Load(memory) => self.lane_access(Work::Load, memory, vf),
            Operation::Store(memory) => self.lane_access(Work::Store, memory, vf),
            _ => {
                let known = if let Operation::Opaque(function) = operation { function.time } else { None };
                stall(known.unwrap_or(CALL) + SAVING_VECTORS * (vf > 1).into())
            }
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn instruction(&self, id: RecipeId, opcode: Opcode, operands: &[ValueId]) -> Price {
        let Width { vf, uf } = self.plan.ty(operands[0]).width.unwrap_or(self.width(id));
        let price = |work: Work| self.target.price(work, self.held_as(operands[0]), vf);
        let branch = self.target.price(Work::Branch, Scalar::BOOL, 1);
        let across = |op: ReduceOp, work: Work| price(Work::Op(op.op())) * (uf - 1) + price(work);
        // Only one step for each part is on the way from the start to the last lane.
        let scan = |step: Price, shuffles: u32| {
            let shuffle = self.target.price(Work::Reverse, Scalar::I32, 4) * self.registers_in(operands[0], vf);
            let mut all = (step + shuffle * shuffles) * (vf.ilog2() + 2) * uf;
            // A fill also waits for its last lane to cross the whole register.
            let crossing = if opcode == Opcode::Fill { price(Work::Reverse).latency } else { Cycles::ZERO };
            all.latency = (step.latency + crossing) * uf.into();
            all
        };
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
            // The next round takes a scan's total as a vector.
            Opcode::ExtractLast if self.plan.scan_ended_by(self.plan[id].results()[0]).is_some() => Price::FREE,
            Opcode::ExtractLast => self.target.price(Work::Unpack, self.plan.element(operands[0]), vf.min(2)),
            Opcode::ExtractLastActive => {
                (price(Work::Store) + price(Work::TestMask) + self.scalar(BinaryOp::Add) * 4) * uf
            }
            Opcode::ExtractLane => price(Work::Store) * uf + self.target.price(Work::Load, Scalar::I64, 1),
            Opcode::FirstLane | Opcode::LastLane => {
                across(ReduceOp::Or, Work::TestMask) + self.scalar(BinaryOp::Add) * 3
            }
            Opcode::CountLanes => {
                let pieces = (vf * 32 / self.target.vector_bits.max(32)).max(1);
                (price(Work::TestMask) + (self.scalar(Intrinsic::CtPop) + self.scalar(BinaryOp::Add)) * pieces) * uf
            }
            Opcode::Lanes if operands.iter().all(|&lane| self.plan.constant_bits(lane).is_some()) => {
                price(Work::Load) * uf
            }
            Opcode::Lanes => price(Work::Pack) * uf,
            Opcode::Scan(op) => scan(price(Work::Op(op.op())), 1),
            Opcode::Fill if let Some(lanes) = self.target.fill_lanes(self.plan.element(operands[0]), vf) => {
                // Each register takes one fill for its own lanes, and one for what it hands to the next.
                let ty = Type::vector(self.plan.element(operands[0]), lanes);
                let [own, handed] =
                    [false, true].map(|is_total| vplan_legalize::price::fill(self.target, ty, is_total));
                let registers = vf / lanes * uf;
                let mut all = (own + handed) * registers;
                all.latency = handed.latency * registers.into();
                all
            }
            Opcode::Fill => scan(price(Work::Op(Op::Select)) + price(Work::Op(BinaryOp::Or.into())), 2),
            Opcode::Lookup(table) => {
                let ty = Type::vector(self.plan.element(self.plan[id].results()[0]), vf);
                vplan_legalize::price::lookup(self.target, ty, table.entries.into()).each * uf
            }
            Opcode::PackBits => price(Work::TestMask) * uf + self.scalar(BinaryOp::Or) * 2 * (uf - 1),
            Opcode::UnpackBits { .. } if self.target.has_mask_registers => self.scalar(BinaryOp::Add) * 2 * uf,
            Opcode::UnpackBits { bits, .. } => {
                let price = |work: Work| self.target.price(work, Scalar::Int(bits), vf);
                let spread = price(Work::Broadcast) + price(Work::Reverse) * (vf > bits.into()).into();
                (spread + price(Work::Op(BinaryOp::And.into())) + price(Work::Op(IntPredicate::Eq.into()))) * uf
            }
            // A search is taken to go on.
            Opcode::ExitIf => across(ReduceOp::Or, Work::TestMask) + branch,
            Opcode::AnyLane | Opcode::AllLanes => across(ReduceOp::Or, Work::TestMask),
            Opcode::ReductionResult(op) if self.plan.element(operands[0]) == Scalar::BOOL => across(op, Work::TestMask),
            Opcode::ReductionResult(op) => across(op, Work::Reduce(op)),
            Opcode::GroupSum(sum) => price(Work::GroupSum(sum)) * uf,
            // One on the lanes of a mask goes either way by the odds.
            Opcode::BranchOnCond if self.plan.is_uniform(operands[0]) => {
                let first = self.odds.and_then(|odds| first_way(self.plan, self.plan.block_of(id), odds)).unwrap_or(0);
                self.branch(first.min(ALWAYS - first) / 2)
            }
            Opcode::BranchOnCond if self.plan.successors(self.plan.block_of(id)).is_empty() => branch,
            Opcode::BranchOnCond if is_by_counters(self.plan, operands[0]) => branch,
            Opcode::BranchOnCond if let Some(chance) = self.plan.chance(id) => {
                self.branch(Odds::measured(chance).mispredicted())
            }
            Opcode::BranchOnCond => self.branch_on_data(),
            // Cases that all go one way become one test of bits.
            Opcode::Switch if self.ways_on(id) <= 1 => branch * 2 + self.scalar(BinaryOp::And),
            Opcode::Switch => self.branch_on_data() * (self.ways_on(id) as u32 - 1).min(2),
            Opcode::BranchOnCount => branch,
            Opcode::TakeLanes | Opcode::Length => Price::IMPOSSIBLE,
            _ => Price::IMPOSSIBLE,
        }
    }
}
