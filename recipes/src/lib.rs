//! The recipes that vplan's vectorization plans are made of. This crate knows nothing of a plan's control flow.
//!
//! A value of a plan is *uniform*, one scalar that stands for every lane, or *varying*, with one lane for each of
//! VF × UF iterations. A recipe handles all its lanes before the next recipe starts, and any operand that is
//! expected to vary may be uniform instead. UF only says how the lanes are split into registers.

mod memory;
mod payload;
mod recipe;
mod serial;
mod slots;
mod value;
mod views;

pub use memory::{AccessId, Address, BitOrder, Memory, Pattern, Shared, Table};
pub use payload::{Callee, Group, Opcode, Operation, Step};
pub use recipe::{CloneRecipe, Recipe, RecipeKind};
pub use serial::{Frame, Program, Slot, Statement};
pub use value::{ValueId, ValueType, Values, Width};
