//! The recipes that vplan's vectorization plans are made of. This crate knows nothing of a plan's control flow.
//!
//! A value of a plan is *uniform*, one scalar that stands for every lane, or *varying*, with one lane for each of
//! VF × UF iterations. A recipe handles all its lanes before the next recipe starts, and any operand that is
//! expected to vary may be uniform instead. UF only says how the lanes are split into registers.
//!
//! A [`Recipe`] names the values that it reads and defines by their ids. So a copy takes two steps: [`CloneRecipe`] gives it
//! results of its own, and [`Recipe::map_operands`] then points it at the copies of its operands.
//!
//! ```
//! use slotmap::SlotMap;
//! use vplan_ir::{BinaryOp, Flags};
//! use vplan_recipes::{CloneRecipe, Recipe, RecipeKind, ValueId};
//!
//! // A plan makes the ids. This stands in for one.
//! let mut ids: SlotMap<ValueId, ()> = SlotMap::with_key();
//! let [x, y, sum, other_x] = [(); 4].map(|()| ids.insert(()));
//! let operands = [x, y].into_iter().collect();
//! let add = Recipe::Widen { op: BinaryOp::Add.into(), flags: Flags::NSW, operands, result: sum };
//! assert_eq!(add.results(), [sum]);
//!
//! let mut copy = add.clone_recipe(&mut |_| ids.insert(()));
//! copy.map_operands(&mut |operand| if operand == x { other_x } else { operand });
//! assert_eq!(copy.kind(), RecipeKind::Widen);
//! assert_eq!(copy.operands()[..], [other_x, y]);
//! assert_ne!(copy.results(), add.results());
//! ```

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
