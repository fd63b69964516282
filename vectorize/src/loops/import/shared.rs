//! Loads whose element neighbouring iterations share, in the one form that later transforms know.
//!
//! ```text
//! %counter = induction %start, 1
//! %word = load %base + (%counter >> 3)
//! %bit = trunc (%word >> (%counter & 7))     if the word is of a bitmap
//! ```

use vplan::{BlockId, Symbol};
use vplan_ir::analysis::Expr;
use vplan_ir::{BinaryOp, CastOp, Flags, Inst, Op, Scalar, Value};
use vplan_recipes::{Address, BitOrder, Operation, Recipe, Step, ValueId};

use super::boundary::{Counter, derive};
use super::{Importer, varying};
use crate::loops::scalar::{BitTest, MemoryAccess};

#[derive(Clone, Copy)]
pub(super) struct SharedAddress {
    pub address: ValueId,
    pub counter: ValueId,
}

impl Importer<'_, '_> {
    pub(super) fn shared_address(&mut self, home: BlockId, load: &MemoryAccess) -> Option<SharedAddress> {
        let Address::Shared(shared) = &load.memory.address else { return None };
        let one = Expr::int(64, 1);
        let [base, _] =
            Counter::new(self.scalar, load.base, shared.start.clone(), one.clone()).expand(self.scalar, &mut self.plan);
        let [start, step] =
            Counter::new(self.scalar, None, shared.counter.clone(), one).expand(self.scalar, &mut self.plan);
        let first = self.plan.symbol(Symbol::First, Scalar::I64);
        let start = derive(&mut self.plan.at_end(self.plan.preheader()), [start, step], first);
        let flags = Flags::empty();
        let induction =
            |result: ValueId| Recipe::WidenIntOrFpInduction { direction: Step::Add, flags, start, step, result };
        let place = self.plan.after_phis(self.blocks[&self.scalar.header()]);
        let counter = self.plan.at(place).define(varying(Scalar::I64), induction);
        let index = self.with_constant(home, BinaryOp::LShr, counter, shared.period.ilog2());
        let address = self.scalar_op(home, Operation::Gep(shared.stride), &[base, index], Scalar::Ptr);
        Some(SharedAddress { address, counter })
    }

    pub(super) fn is_bit_test(&self, value: Value) -> bool {
        self.scalar.accesses.iter().flat_map(|access| &access.bit_tests).any(|test| test.value == value)
    }

    /// Defines the tests of a word that has just been loaded.
    pub(super) fn test_bits(
        &mut self,
        home: BlockId,
        inst: &Inst,
        load: &MemoryAccess,
        word: ValueId,
        counter: ValueId,
    ) {
        let Address::Shared(shared) = &load.memory.address else { return };
        let Some(order) = shared.bits else { return };
        let element = load.memory.element;
        let counter = self.at(home, inst).resize(counter, element, false);
        let mut place = self.with_constant(home, BinaryOp::And, counter, shared.period - 1);
        if order == BitOrder::HighestFirst {
            place = self.with_constant(home, BinaryOp::Xor, place, 7);
        }
        let shifted = self.scalar_op(home, Operation::Op(BinaryOp::LShr.into()), &[word, place], element);
        let bit = self.scalar_op(home, Operation::Op(Op::Cast(CastOp::Trunc)), &[shifted], Scalar::BOOL);
        for &BitTest { value, is_inverse } in &load.bit_tests {
            let element = self.element(value);
            let mut builder = self.at(home, inst);
            let own = if is_inverse { builder.not(bit) } else { bit };
            let own = builder.resize(own, element, false);
            self.define(value, own);
        }
    }

    fn with_constant(&mut self, home: BlockId, op: BinaryOp, value: ValueId, constant: u32) -> ValueId {
        let element = self.plan.element(value);
        let constant = self.plan.constant(element, constant.into());
        self.scalar_op(home, Operation::Op(op.into()), &[value, constant], element)
    }

    fn scalar_op(&mut self, home: BlockId, operation: Operation, operands: &[ValueId], element: Scalar) -> ValueId {
        self.plan
            .at_end(home)
            .define(varying(element), |result| Recipe::replicated(operation, Flags::empty(), operands, result))
    }
}
