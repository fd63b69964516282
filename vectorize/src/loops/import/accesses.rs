//! Loads and stores. An affine address comes from the iteration number, and a forked access is one for each way.

use std::sync::Arc;

use itertools::Itertools;
use vplan::BlockId;
use vplan_ir::analysis::{Expr, LoopId};
use vplan_ir::{BinaryOp, Flags, Inst, InstKind, Op, Scalar, Value};
use vplan_recipes::{Operation, Recipe, ValueId, ValueType, Values};

use super::boundary::Counter;
use super::control::Nested;
use super::{HAS_EVERY_EDGE, Importer, expand, varying};
use crate::loops::scalar::{Fork, MemoryAccess};

impl Importer<'_, '_> {
    pub(super) fn access(&mut self, home: BlockId, value: Value, inst: &Inst) {
        let ways = self.scalar.accesses.iter().filter(|access| access.value == value);
        let fork = self.scalar.forks.get(&value).map(|forked| &forked.choice);
        let is_load = matches!(inst.kind, InstKind::Load(_));
        let mut loaded: Option<ValueId> = None;
        for (position, way) in ways.enumerate() {
            let mut operands: Values = inst.operands.iter().map(|&operand| self.value(operand)).collect();
            let shared = self.shared_address(home, way);
            operands[0] = shared.map(|it| it.address).or_else(|| self.affine_address(home, way)).unwrap_or(operands[0]);
            let is_taken = fork.map(|fork| self.takes_way(fork, position));
            let mask = is_taken.filter(|_| !(is_load && way.memory.is_readable));
            let result = is_load.then(|| match fork {
                Some(_) => self.plan.fresh(varying(way.memory.element)),
                None => self.value(value),
            });
            let memory = Arc::new(way.memory.clone());
            let operation = if is_load { Operation::Load(memory) } else { Operation::Store(memory) };
            let mut builder = self.at(home, inst);
            builder.push(Recipe::Replicate { operation, flags: inst.flags, operands, mask, result });
            loaded = match (is_taken, result, loaded) {
                (Some(is_taken), Some(own), Some(other)) => Some(builder.op(Op::Select, &[is_taken, own, other])),
                _ => result,
            };
            if let Some((shared, word)) = shared.zip(result) {
                self.test_bits(home, inst, way, word, shared.counter);
            }
        }
        loaded.filter(|_| fork.is_some()).into_iter().for_each(|loaded| self.define(value, loaded));
    }

    /// Whether an iteration takes this way. Each choice is mirrored where it is made.
    fn takes_way(&mut self, fork: &Fork, way: usize) -> ValueId {
        match fork {
            Fork::Way(taken) => self.plan.constant(Scalar::BOOL, (*taken == way).into()),
            Fork::Select(block, condition, arms) => {
                let operands = [self.value(*condition), self.takes_way(&arms[0], way), self.takes_way(&arms[1], way)];
                self.plan.at_end(self.blocks[block]).op(Op::Select, &operands)
            }
            Fork::Join(block, arms) => {
                let home = self.blocks[block];
                let arms = arms.iter().map(|(from, arm)| (self.blocks[from], self.takes_way(arm, way))).collect_vec();
                let along = |edge: &BlockId| arms.iter().find(|(from, _)| from == edge).expect(HAS_EVERY_EDGE).1;
                let incoming = self.plan.predecessors(home).iter().map(along).collect();
                let place = self.plan.after_phis(home);
                self.plan.at(place).define(varying(Scalar::BOOL), |result| Recipe::WidenPhi { incoming, result })
            }
        }
    }

    fn affine_address(&mut self, home: BlockId, way: &MemoryAccess) -> Option<ValueId> {
        let affine = way.memory.affine()?;
        let (rows, start) = self.scalar.split_inner(&affine.start);
        let mut counter = Counter::new(self.scalar, way.base, start, affine.step.clone());
        if !way.is_certain {
            counter.start =
                counter.start.plus(counter.start.offset().wrapping_neg()).frozen().plus(counter.start.offset());
        }
        let [base, stride] = counter.expand(self.scalar, &mut self.plan);
        let index = self.index;
        let flags = Flags::empty();
        let base = self.offset(&rows).map_or(base, |offset| self.plan.at_end(home).gep(base, offset, 1));
        if way.memory.stride() == Some(0) {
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

    /// The bytes that inner loops have added, by these steps. That is the same in every lane.
    fn offset(&mut self, rows: &[(LoopId, Expr)]) -> Option<ValueId> {
        let ((id, step), outer) = rows.split_last()?;
        if !self.offsets.contains_key(rows) {
            let start = self.offset(outer).unwrap_or_else(|| self.plan.int(Scalar::I64, 0));
            let step = expand::expr(self.scalar, &mut self.plan, &step.clone().frozen());
            let Nested { header, end, .. } = self.nested[id];
            let phi = self.plan.fresh(ValueType::uniform(Scalar::I64));
            let next = self.plan.at_end(end).op(BinaryOp::Add, &[phi, step]);
            self.plan.add_header_phi(header, start, next, phi);
            self.offsets.insert(rows.to_vec(), phi);
        }
        Some(self.offsets[rows])
    }
}
