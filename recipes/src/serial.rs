//! The part of a loop that stays scalar, because each iteration needs what the one before it made.

use std::sync::Arc;

use smallvec::SmallVec;
use vplan_ir::{Effects, Flags, Scalar};

use crate::{Memory, Operation};

/// A scalar of one lane of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The part of the state with this index, as the lane before left it.
    State(usize),
    /// The lane of the recipe's input with this index.
    Input(usize),
    /// The result of the statement with this index.
    Result(usize),
}

/// One scalar instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// What it does.
    pub operation: Operation,
    /// Its flags.
    pub flags: Flags,
    /// Its operands.
    pub operands: SmallVec<[Slot; 3]>,
    /// Where this is off it does not run, and its result is poison.
    pub mask: Option<Slot>,
    /// The type of its result; void for a store.
    pub element: Scalar,
}

impl Statement {
    /// One with no mask.
    pub fn new(operation: Operation, flags: Flags, operands: &[Slot], element: Scalar) -> Self {
        Self { operation, flags, operands: operands.into(), mask: None, element }
    }
}

/// What a [`Recipe::Serial`](crate::Recipe::Serial) does for each lane.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// In order. Each reads only earlier results.
    pub statements: Vec<Statement>,
    /// What each part of the state is for the next lane.
    pub next: Vec<Slot>,
    /// What each result of the recipe is in this lane.
    pub outputs: Vec<Slot>,
}

impl Program {
    /// What its statements may do.
    pub fn effects(&self) -> Effects {
        self.statements.iter().map(|statement| statement.operation.effects()).collect()
    }

    /// The accesses that it makes.
    pub fn memories(&self) -> impl Iterator<Item = &Arc<Memory>> {
        self.statements.iter().filter_map(|statement| match &statement.operation {
            Operation::Load(memory) | Operation::Store(memory) => Some(memory),
            Operation::Op(_) | Operation::Gep(_) | Operation::Opaque(_) | Operation::Host(_) => None,
        })
    }
}

/// Something for each [`Slot`], for code that walks a program.
#[derive(Clone, Debug)]
pub struct Frame<T> {
    /// For each part of the state.
    pub state: Vec<T>,
    /// For each input.
    pub inputs: Vec<T>,
    /// For each statement so far.
    pub results: Vec<T>,
}

impl<T: Clone> Frame<T> {
    /// Before the first statement.
    pub fn new(state: Vec<T>, inputs: Vec<T>) -> Self {
        Self { state, inputs, results: Vec::new() }
    }

    /// What there is for some slots.
    pub fn read(&self, slots: &[Slot]) -> Vec<T> {
        slots.iter().map(|&slot| self[slot].clone()).collect()
    }
}

impl<T> std::ops::Index<Slot> for Frame<T> {
    type Output = T;
    fn index(&self, slot: Slot) -> &T {
        match slot {
            Slot::State(index) => &self.state[index],
            Slot::Input(index) => &self.inputs[index],
            Slot::Result(index) => &self.results[index],
        }
    }
}
