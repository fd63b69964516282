//! Turns the scalar loop into a stage of width 1: a recipe for each instruction, with the branches of its body.
//!
//! The counted exits are gone, since a stage runs a given range of whole iterations. An early exit is a recipe that says
//! when the stage must stop. Counters and affine addresses come from the iteration number, so a stage can start at any.

mod accesses;
mod boundary;
mod checked;
mod control;

pub(super) mod expand;
mod shared;

use rustc_hash::FxHashMap;
use vplan::{BlockId, Builder, LoopShape, Plan, RegionKind, Symbol};
use vplan_ir::analysis::{Expr, LoopId};
use vplan_ir::{BinaryOp, Block, Effects, Flags, GepStep, Inst, InstKind, Scalar, Type, Value};
use vplan_recipes::{Opcode, Operation, Recipe, Step, ValueId, ValueType, Values, Width};

use super::scalar::ScalarLoop;
use super::scalar::instructions::{self, Checked};
pub(super) use boundary::{Boundary, Supply, derive};
use boundary::{Counter, Part};
use control::Nested;

const HAS_EVERY_EDGE: &str = "a phi has a value for each edge into its block";

struct Importer<'s, 'a> {
    scalar: &'s ScalarLoop<'a>,
    plan: Plan,
    blocks: FxHashMap<Block, BlockId>,
    nested: FxHashMap<LoopId, Nested>,
    /// How far each list of inner loops and steps has moved an address.
    offsets: FxHashMap<Vec<(LoopId, Expr)>, ValueId>,
    values: FxHashMap<Value, ValueId>,
    index: ValueId,
    boundary: Boundary,
    /// The value of the loop whose last lane is each part of the state.
    handed_on: Vec<Value>,
}

fn varying(element: Scalar) -> ValueType {
    ValueType::varying(element, Width::SCALAR)
}

/// The scalar plan of a loop whose accesses are described, and the values that pass between it and the code around it.
/// With `has_names`, its values are named as in the function.
pub(super) fn import(scalar: &ScalarLoop<'_>, has_names: bool) -> (Plan, Boundary) {
    let mut plan = Plan::new("loop");
    let (region, header) = plan.add_region("loop", "body", RegionKind::Loop(LoopShape::new(Width::SCALAR)), None);
    let middle = plan.add_block("middle", None);
    plan.connect(plan.preheader(), region);
    plan.connect(region, middle);
    // A loop of one round would lose its backedge, and with it the phis that say what it carries.
    plan.set_max_rounds(region, Some(scalar.count().most.max(2)));

    let settled = scalar.exits.settled.iter().map(|&(value, holds)| (value, plan.constant(Scalar::BOOL, holds.into())));
    let mut this = Importer {
        scalar,
        values: settled.collect(),
        index: plan.fresh(ValueType::uniform(Scalar::I64)),
        plan,
        blocks: [(scalar.header(), header)].into_iter().collect(),
        nested: FxHashMap::default(),
        offsets: FxHashMap::default(),
        boundary: Boundary::default(),
        handed_on: Vec::new(),
    };
    this.add_blocks(region);
    this.plan.set_exiting(region, this.blocks[&this.scalar.latch]);
    this.connect();
    this.counter(header);
    for &block in &scalar.blocks {
        for (value, inst) in
            scalar.analyses.function.body(block).filter(|(_, it)| !it.effects().contains(Effects::HINT))
        {
            this.instruction(block, value, inst);
        }
    }
    this.results(middle);
    this.stagger();
    this.plan.mask_chance = this.mask_chance();
    if has_names {
        this.name_values();
    }
    (this.plan, this.boundary)
}

impl Importer<'_, '_> {
    fn element(&self, value: Value) -> Scalar {
        self.scalar.analyses.function.ty(value).element()
    }

    fn name_values(&mut self) {
        let function = self.scalar.analyses.function;
        let insts = function.blocks().flat_map(|block| function.insts(block));
        for &value in function.arguments().iter().chain(insts) {
            let Some(name) = function.value_name(value) else { continue };
            // Checks, and the code around the stages, may read any value from before the loop.
            self.plan.set_live_in_name(value, name);
            if let Some(&own) = self.values.get(&value) {
                self.plan.set_name(own, name);
            }
        }
    }

    /// A value of the loop may be read before it is defined.
    fn value(&mut self, value: Value) -> ValueId {
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let id = match self.scalar.is_inside(value) {
            true => self.plan.fresh(varying(self.element(value))),
            false => expand::live_in(self.scalar, &mut self.plan, value),
        };
        self.values.insert(value, id);
        id
    }

    /// Makes `own` stand for a value of the loop, also where that has been read already.
    fn define(&mut self, value: Value, own: ValueId) {
        self.values.insert(value, own).into_iter().for_each(|early| self.plan.replace_uses(early, own));
    }

    /// Adds the iteration number, and the branch that ends the stage.
    fn counter(&mut self, header: BlockId) {
        let [start, step, end] =
            [Symbol::First, Symbol::Step, Symbol::End].map(|symbol| self.plan.symbol(symbol, Scalar::I64));
        let next = self.plan.fresh(ValueType::uniform(Scalar::I64));
        let phi = Recipe::CanonicalIvPhi { start, next, result: self.index };
        self.plan.at_end(header).push(phi);
        let mut builder = self.plan.at_end(self.blocks[&self.scalar.latch]);
        builder.location =
            self.scalar.analyses.function.terminator(self.scalar.latch).and_then(|(_, end)| end.location);
        builder.push(Recipe::replicated(
            Operation::Op(BinaryOp::Add.into()),
            Flags::empty(),
            &[self.index, step],
            next,
        ));
        builder.branch(Opcode::BranchOnCount, &[next, end]);
    }

    fn instruction(&mut self, block: Block, value: Value, inst: &Inst) {
        let function = self.scalar.analyses.function;
        let home = self.blocks[&block];
        let flags = inst.flags;
        let operation = match &inst.kind {
            _ if self.scalar.exits.settled.iter().any(|&(settled, _)| settled == value) => return,
            _ if self.is_bit_test(value) => return,
            _ if instructions::checked(function, value).is_some() => return,
            _ if let Some((Checked { op, signed, operands }, is_flag)) =
                instructions::member_of_checked(function, inst) =>
            {
                let operands = operands.map(|operand| self.value(operand));
                let mut builder = self.at(home, inst);
                let own = if is_flag {
                    checked::overflows(&mut builder, op, signed, operands)
                } else {
                    builder.op(op, &operands)
                };
                let own = builder.spread(own, Width::SCALAR);
                return self.define(value, own);
            }
            InstKind::Phi => return self.phi(block, value, inst),
            _ if inst.is_terminator() => return self.branch(block, inst),
            InstKind::Gep(gep) => return self.gep(home, value, inst, &gep.steps),
            InstKind::Op(op) => Operation::Op(*op),
            InstKind::Host(op) => Operation::Host(op.clone()),
            InstKind::Load(_) | InstKind::Store(_) => return self.access(home, value, inst),
            InstKind::Opaque(opaque) => Operation::Opaque(opaque.clone()),
            other => unreachable!("a loop with {other:?} is not imported"),
        };
        let operands: Values = inst.operands.iter().map(|&operand| self.value(operand)).collect();
        let result = (self.scalar.analyses.function.ty(value) != Type::VOID).then(|| self.value(value));
        self.at(home, inst).push(Recipe::Replicate { operation, flags, operands, mask: None, result });
    }

    fn at(&mut self, home: BlockId, inst: &Inst) -> Builder<'_> {
        self.plan.at_end(home).located(inst.location)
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
        let flags = if terms.is_empty() { inst.flags } else { Flags::empty() };
        let base = self.value(inst.operands[0]);
        let result = self.value(value);
        let mut builder = self.at(home, inst);
        let base = terms.into_iter().fold(base, |base, (index, scale)| {
            builder.define(varying(Scalar::Ptr), |result| {
                Recipe::replicated(Operation::Gep(scale), flags, &[base, index], result)
            })
        });
        builder.push(Recipe::replicated(Operation::Gep(last.1), flags, &[base, last.0], result));
    }

    fn phi(&mut self, block: Block, phi: Value, inst: &Inst) {
        let home = self.blocks[&block];
        let result = self.value(phi);
        let recipe = if block != self.scalar.header() {
            Recipe::WidenPhi { incoming: self.incoming(block, inst), result }
        } else if let Some(counter) = Counter::of(self.scalar, phi) {
            let [start, step] = counter.expand(self.scalar, &mut self.plan);
            let first = self.plan.symbol(Symbol::First, Scalar::I64);
            let start = derive(&mut self.plan.at_end(self.plan.preheader()), [start, step], first);
            self.boundary.resumed.push((phi, Supply::Counter(counter)));
            match self.element(phi) {
                Scalar::Ptr => Recipe::WidenPointerInduction { start, step, result },
                _ => Recipe::WidenIntOrFpInduction { direction: Step::Add, flags: Flags::empty(), start, step, result },
            }
        } else {
            let [start, next] =
                [self.scalar.preheader, self.scalar.latch].map(|from| inst.incoming(from).expect(HAS_EVERY_EDGE));
            let part = self.hand_on(next, Some(start));
            self.boundary.resumed.push((phi, Supply::State(part)));
            let incoming = [self.plan.symbol(Symbol::Resume(part as u32), self.element(phi)), self.value(next)];
            Recipe::WidenPhi { incoming: incoming.as_slice().into(), result }
        };
        self.plan.insert(self.plan.after_phis(home), recipe, inst.location);
    }

    fn hand_on(&mut self, value: Value, start: Option<Value>) -> usize {
        self.boundary.state.push(Part { element: self.element(value), start, next: value });
        self.handed_on.push(value);
        self.handed_on.len() - 1
    }

    fn results(&mut self, middle: BlockId) {
        let function = self.scalar.analyses.function;
        let latch = self.scalar.latch;
        for (phi, inst) in self.scalar.exits.normal.into_iter().flat_map(|exit| function.phis(exit)) {
            let value = inst.incoming(latch).expect(HAS_EVERY_EDGE);
            let supply = if !self.scalar.is_inside(value) {
                Supply::Invariant(value)
            } else if let Some(counter) = Counter::of(self.scalar, value) {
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
