//! A stage that adds up an array, and stores each lane's number where the element is negative.

use std::sync::Arc;

use vplan::recipes::{AccessId, Memory, Opcode, Operation, Pattern, Recipe, ValueId, ValueType, Width};
use vplan::{BlockId, LoopShape, Plan, RecipeId, RegionKind, Symbol};
use vplan_ir::{Access, BinaryOp, Flags, IntPredicate, ReduceOp, Scalar};

/// `preheader -> loop { header -> lanes { test -> on -> end } -> latch } -> middle`
pub struct Sample {
    pub plan: Plan,
    pub region: BlockId,
    pub header: BlockId,
    pub lanes: BlockId,
    pub test: BlockId,
    pub on: BlockId,
    pub end: BlockId,
    pub latch: BlockId,
    pub middle: BlockId,
    pub index: ValueId,
    pub address: ValueId,
    pub loaded: ValueId,
    pub mask: ValueId,
    pub sum: ValueId,
    pub next_sum: ValueId,
    pub total: ValueId,
}

impl Sample {
    pub fn new() -> Self {
        let (mut plan, width) = (Plan::new("sample"), Width { vf: 2, uf: 2 });
        let (region, header) = plan.add_region("loop", "header", RegionKind::Loop(LoopShape::new(width)), None);
        let (lanes, test) = plan.add_region("lanes", "test", RegionKind::Replicator(Some(width)), Some(region));
        let [on, end] = ["on", "end"].map(|name| plan.add_block(name, Some(lanes)));
        let (latch, middle) = (plan.add_block("latch", Some(region)), plan.add_block("middle", None));
        let outer = [(plan.preheader(), region), (header, lanes), (lanes, latch), (region, middle)];
        [(test, on), (test, end), (on, end)].into_iter().chain(outer).for_each(|(from, to)| plan.connect(from, to));
        plan.set_exiting(lanes, end);
        plan.set_exiting(region, latch);

        let [start, step, last] = [Symbol::First, Symbol::Step, Symbol::End].map(|name| plan.symbol(name, Scalar::I64));
        let (base, initial) = (plan.symbol(Symbol::Resume(0), Scalar::Ptr), plan.int(Scalar::I8, 100));
        let (bytes, stride, zero) =
            (ValueType::varying(Scalar::I8, width), plan.int(Scalar::I64, 1), plan.int(Scalar::I8, 0));
        let (index, sum) = (plan.fresh(ValueType::uniform(Scalar::I64)), plan.fresh(bytes));
        let (memory, flags) = (Arc::new(Memory::new(AccessId(0), Scalar::I8, Access::aligned(1))), Flags::empty());
        let mut b = plan.at_end(header);
        let address = b.define(bytes.with_element(Scalar::Ptr), |result| Recipe::VectorPointer {
            flags,
            base,
            index,
            stride,
            result,
        });
        let loaded = b.define(bytes, |result| Recipe::WidenLoad {
            memory: memory.clone(),
            pattern: Pattern::Consecutive,
            address,
            mask: None,
            result,
        });
        let numbers = b.define(bytes, |result| Recipe::WidenCanonicalIv { index, result });
        let mask = b.op(IntPredicate::Slt, &[loaded, zero]);
        plan.at_end(test).push(Recipe::BranchOnMask { mask });
        let operands = [address, numbers][..].into();
        plan.at_end(on).push(Recipe::Replicate {
            operation: Operation::Store(memory),
            flags,
            operands,
            mask: None,
            result: None,
        });
        let mut b = plan.at_end(latch);
        let (next_sum, next) = (b.op(BinaryOp::Add, &[sum, loaded]), b.op(BinaryOp::Add, &[index, step]));
        b.branch(Opcode::BranchOnCount, &[next, last]);
        let mut b = plan.at(plan.start_of(header));
        b.push(Recipe::CanonicalIvPhi { start, next, result: index });
        b.push(Recipe::ReductionPhi { op: ReduceOp::Add, start: initial, next: next_sum, result: sum });
        let mut b = plan.at_end(middle);
        let total = b.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[next_sum]);
        b.push(Recipe::Leave { to: None, phis: Vec::new(), values: [total, next_sum][..].into() });
        Self {
            plan,
            region,
            header,
            lanes,
            test,
            on,
            end,
            latch,
            middle,
            index,
            address,
            loaded,
            mask,
            sum,
            next_sum,
            total,
        }
    }

    pub fn recipe(&self, value: ValueId) -> RecipeId {
        self.plan.definer(value).unwrap()
    }

    /// Changes the recipe that defines `value`.
    pub fn edit(&mut self, value: ValueId, change: impl FnOnce(&mut Recipe)) {
        self.plan.edit(self.recipe(value), change);
    }

    /// Makes the recipe that defines `value` read `new` in the place of `old`.
    pub fn rewire(&mut self, value: ValueId, old: ValueId, new: ValueId) {
        self.edit(value, |recipe| recipe.map_operands(&mut |operand| if operand == old { new } else { operand }));
    }
}
