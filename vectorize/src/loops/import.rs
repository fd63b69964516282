//! Turns the scalar loop into a stage of width 1: a recipe for each instruction, with the branches of its body.
//!
//! The exits are gone, since a stage runs a given range of whole iterations. Counters and affine addresses come from
//! the iteration number, so a stage can start at any.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan::{BlockId, Builder, LoopShape, Plan, RegionKind, Symbol};
use vplan_ir::{BinaryOp, Block, Effects, Flags, GepStep, Inst, InstKind, Scalar, Type, Value};
use vplan_recipes::{Memory, Opcode, Operation, Recipe, Step, ValueId, ValueType, Values, Width};

use super::access::{self, Described};
use super::boundary::{Boundary, Counter, Supply, derive};
use super::source::Source;

const HAS_EVERY_EDGE: &str = "a phi has a value for each edge into its block";

struct Importer<'s, 'a> {
    source: &'s mut Source<'a>,
    plan: Plan,
    blocks: FxHashMap<Block, BlockId>,
    values: FxHashMap<Value, ValueId>,
    accesses: FxHashMap<Value, Described>,
    index: ValueId,
    boundary: Boundary,
    /// The value of the loop whose last lane is each part of the state.
    handed_on: Vec<Value>,
}

fn varying(element: Scalar) -> ValueType {
    ValueType::varying(element, Width::SCALAR)
}

pub(super) fn import(source: &mut Source<'_>) -> (Plan, Boundary) {
    let (function, mut plan) = (source.analyses.function, Plan::new("loop"));
    let (region, header) = plan.add_region("loop", "body", RegionKind::Loop(LoopShape::new(Width::SCALAR)), None);
    let middle = plan.add_block("middle", None);
    plan.connect(plan.preheader(), region);
    plan.connect(region, middle);
    plan.set_max_rounds(region, Some(source.count_bounds().most.max(2)));
    let others = source.blocks[1..].iter().map(|&block| (block, plan.add_block("block", Some(region))));
    let blocks: FxHashMap<Block, BlockId> = others.chain([(source.blocks[0], header)]).collect();
    plan.set_exiting(region, blocks[&source.latch]);

    let accesses = access::describe(source).into_iter().map(|access| (access.value, access)).collect();
    let (index, values) = (plan.fresh(ValueType::uniform(Scalar::I64)), FxHashMap::default());
    let mut this = Importer {
        source,
        plan,
        blocks,
        values,
        accesses,
        index,
        boundary: Boundary::default(),
        handed_on: Vec::new(),
    };
    this.counter(header);
    for &block in this.source.blocks {
        for (value, inst) in function.body(block).filter(|(_, inst)| !inst.effects().contains(Effects::HINT)) {
            this.instruction(block, value, inst);
        }
    }
    this.results(middle);
    (this.plan, this.boundary)
}

impl Importer<'_, '_> {
    fn element(&self, value: Value) -> Scalar {
        self.source.analyses.function.ty(value).element()
    }

    /// A value of the loop may be read before it is defined.
    fn value(&mut self, value: Value) -> ValueId {
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let id = match self.source.is_inside(value) {
            true => self.plan.fresh(varying(self.element(value))),
            false => self.source.live_in(&mut self.plan, value),
        };
        self.values.insert(value, id);
        id
    }

    /// Adds the iteration number, and the branch that ends the stage.
    fn counter(&mut self, header: BlockId) {
        let [start, step, end] =
            [Symbol::First, Symbol::Step, Symbol::End].map(|symbol| self.plan.symbol(symbol, Scalar::I64));
        let next = self.plan.fresh(ValueType::uniform(Scalar::I64));
        let phi = Recipe::CanonicalIvPhi { start, next, result: self.index };
        self.plan.at_end(header).push(phi);
        let mut builder = self.plan.at_end(self.blocks[&self.source.latch]);
        builder.location =
            self.source.analyses.function.terminator(self.source.latch).and_then(|(_, end)| end.location);
        builder.push(Recipe::replicated(
            Operation::Op(BinaryOp::Add.into()),
            Flags::empty(),
            &[self.index, step],
            next,
        ));
        builder.branch(Opcode::BranchOnCount, &[next, end]);
    }

    fn instruction(&mut self, block: Block, value: Value, inst: &Inst) {
        let (home, flags) = (self.blocks[&block], inst.flags);
        let operation = match &inst.kind {
            InstKind::Phi => return self.phi(block, value, inst),
            _ if inst.is_terminator() => return self.branch(block, inst),
            InstKind::Gep(gep) => return self.gep(home, value, inst, &gep.steps),
            InstKind::Op(op) => Operation::Op(*op),
            InstKind::Load(_) => Operation::Load(Arc::new(self.accesses[&value].memory.clone())),
            InstKind::Store(_) => Operation::Store(Arc::new(self.accesses[&value].memory.clone())),
            InstKind::Opaque(opaque) => Operation::Opaque(opaque.clone()),
            other => unreachable!("a loop with {other:?} is not imported"),
        };
        let mut operands: Values = inst.operands.iter().map(|&operand| self.value(operand)).collect();
        if let Operation::Load(memory) | Operation::Store(memory) = &operation
            && let Some(address) = self.affine_address(home, value, memory)
        {
            operands[0] = address;
        }
        let result = (self.source.analyses.function.ty(value) != Type::VOID).then(|| self.value(value));
        self.at(home, inst).push(Recipe::Replicate { operation, flags, operands, mask: None, result });
    }

    fn at(&mut self, home: BlockId, inst: &Inst) -> Builder<'_> {
        self.plan.at_end(home).located(inst.location)
    }

    fn affine_address(&mut self, home: BlockId, access: Value, memory: &Memory) -> Option<ValueId> {
        let affine = memory.affine()?;
        let mut counter =
            Counter::new(self.source, self.accesses[&access].base, affine.start.clone(), affine.step.clone());
        if !self.source.always_runs(access) {
            counter.start = counter.start.plus(-counter.start.offset()).frozen().plus(counter.start.offset());
        }
        let ([base, stride], index, flags) = (counter.expand(self.source, &mut self.plan), self.index, Flags::empty());
        if memory.stride() == Some(0) {
            return Some(base);
        }
        Some(self.plan.at_end(home).define(varying(Scalar::Ptr), |result| Recipe::VectorPointer {
            flags,
            base,
            index,
            stride,
            result,
        }))
    }

    fn gep(&mut self, home: BlockId, value: Value, inst: &Inst, steps: &[GepStep]) {
        let mut terms: Vec<(ValueId, u64)> = Vec::new();
        for (step, &index) in steps.iter().zip(&inst.operands[1..]) {
            terms.push(match *step {
                GepStep::Scaled(scale) => (self.value(index), scale),
                GepStep::Field(bytes) => (self.plan.constant(Scalar::I64, bytes), 1),
            });
        }
        terms.retain(|&(index, _)| self.plan.constant_bits(index) != Some(0));
        let last = terms.pop().unwrap_or_else(|| (self.plan.int(Scalar::I64, 0), 1));
        let (flags, base, result) = (
            if terms.is_empty() { inst.flags } else { Flags::empty() },
            self.value(inst.operands[0]),
            self.value(value),
        );
        let mut builder = self.at(home, inst);
        let base = terms.into_iter().fold(base, |base, (index, scale)| {
            builder.define(varying(Scalar::Ptr), |result| {
                Recipe::replicated(Operation::Gep(scale), flags, &[base, index], result)
            })
        });
        builder.push(Recipe::replicated(Operation::Gep(last.1), flags, &[base, last.0], result));
    }

    fn phi(&mut self, block: Block, phi: Value, inst: &Inst) {
        let (home, result) = (self.blocks[&block], self.value(phi));
        let recipe = if block != self.source.blocks[0] {
            let sources = self
                .plan
                .predecessors(home)
                .iter()
                .filter_map(|from| inst.blocks.iter().find(|&old| self.blocks.get(old) == Some(from)));
            let incoming = sources.filter_map(|&from| inst.incoming(from)).collect_vec();
            Recipe::WidenPhi { incoming: incoming.into_iter().map(|value| self.value(value)).collect(), result }
        } else if let Some(counter) = Counter::of(self.source, phi) {
            let ([start, step], first) =
                (counter.expand(self.source, &mut self.plan), self.plan.symbol(Symbol::First, Scalar::I64));
            let start = derive(&mut self.plan.at_end(self.plan.preheader()), [start, step], first);
            self.boundary.resumed.push((phi, Supply::Counter(counter)));
            match self.element(phi) {
                Scalar::Ptr => Recipe::WidenPointerInduction { start, step, result },
                _ => Recipe::WidenIntOrFpInduction { direction: Step::Add, flags: Flags::empty(), start, step, result },
            }
        } else {
            let [start, next] =
                [self.source.preheader, self.source.latch].map(|from| inst.incoming(from).expect(HAS_EVERY_EDGE));
            let part = self.hand_on(next, Some(start));
            self.boundary.resumed.push((phi, Supply::State(part)));
            let incoming = [self.plan.symbol(Symbol::Resume(part as u32), self.element(phi)), self.value(next)];
            Recipe::WidenPhi { incoming: incoming.as_slice().into(), result }
        };
        self.plan.insert(self.plan.after_phis(home), recipe, inst.location);
    }

    fn hand_on(&mut self, value: Value, start: Option<Value>) -> usize {
        self.boundary.state.push((self.element(value), start));
        self.handed_on.push(value);
        self.handed_on.len() - 1
    }

    fn branch(&mut self, block: Block, inst: &Inst) {
        let home = self.blocks[&block];
        let edges = inst.blocks.iter().enumerate().filter_map(|(edge, to)| Some((edge, *self.blocks.get(to)?)));
        let edges = edges.filter(|_| block != self.source.latch).collect_vec();
        edges.iter().for_each(|&(_, to)| self.plan.connect(home, to));
        if edges.len() > 1 {
            let is_switch = inst.kind == InstKind::Switch;
            let cases = edges[1..].iter().filter(|_| is_switch).map(|&(edge, _)| edge);
            let operands: Values =
                [0].into_iter().chain(cases).map(|operand| self.value(inst.operands[operand])).collect();
            self.at(home, inst).branch(if is_switch { Opcode::Switch } else { Opcode::BranchOnCond }, &operands);
        }
    }

    fn results(&mut self, middle: BlockId) {
        let (function, latch) = (self.source.analyses.function, self.source.latch);
        for (phi, inst) in self.source.exit.into_iter().flat_map(|exit| function.phis(exit)) {
            let value = inst.incoming(latch).expect(HAS_EVERY_EDGE);
            let supply = if !self.source.is_inside(value) {
                Supply::Invariant(value)
            } else if let Some(counter) = Counter::of(self.source, value) {
                Supply::Counter(counter)
            } else {
                Supply::State(
                    self.handed_on
                        .iter()
                        .position(|&other| other == value)
                        .unwrap_or_else(|| self.hand_on(value, None)),
                )
            };
            self.boundary.results.push((phi, supply));
        }
        let values = self.handed_on.clone().into_iter().map(|value| {
            let value = self.value(value);
            self.plan.at_end(middle).across_lanes(Opcode::ExtractLast, &[value])
        });
        let leave = Recipe::Leave { to: None, phis: Vec::new(), values: values.collect() };
        self.plan.at_end(middle).push(leave);
    }
}
