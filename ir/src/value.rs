//! Values: arguments, constants, globals and the results of instructions.

use std::sync::Arc;

use crate::{HostId, Inst, Scalar};

slotmap::new_key_type! {
    /// A value of a [`Function`](crate::Function). An instruction is named by its value, even if that is void.
    pub struct Value;
}

/// A constant of any type that a vector can hold, or a vector of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// These bits, zero-extended, in every lane. The only pointer constant is 0.
    Bits(u64),
    /// The bits of each lane, or `None` for poison.
    Lanes(Box<[Option<u64>]>),
    /// Poison, of any type.
    Poison,
    /// Any bits, chosen anew at each use; of any type.
    Undef,
}

/// The address of an object that lives as long as the program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// Its symbol.
    pub name: Box<str>,
    /// Whether no other global names the same memory. An alias of another global is not distinct.
    pub is_distinct: bool,
    /// Whether it is never written.
    pub is_constant: bool,
    /// Whether it has just its [readable bytes](crate::ValueAttrs::readable_bytes), and no more.
    pub has_known_size: bool,
    /// What it holds, if the host is to define it. Only legalization makes such a global.
    pub table: Option<Arc<ConstantTable>>,
}

/// An array of integers that is never written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConstantTable {
    /// The type of an entry.
    pub element: Scalar,
    /// The entries, read as signed.
    pub entries: Box<[i64]>,
}

impl ConstantTable {
    /// The address of every table is a multiple of this.
    pub const ALIGN: u64 = 32;

    /// A table with these entries.
    pub fn new(element: Scalar, entries: impl IntoIterator<Item = i64>) -> Self {
        Self { element, entries: entries.into_iter().collect() }
    }
}

impl Global {
    /// A distinct, writable global. Its size and alignment go in its [`ValueAttrs`](crate::ValueAttrs).
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), is_distinct: true, is_constant: false, has_known_size: false, table: None }
    }
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueDef {
    /// The argument at this position.
    Argument(u32),
    /// A constant.
    Constant(Constant),
    /// The address of a global. Each global has one value in a function.
    Global(Global),
    /// A fixed distance from a global's address.
    GlobalOffset {
        /// The global.
        base: Value,
        /// The distance.
        bytes: i64,
    },
    /// A constant that only the host knows.
    Opaque(HostId),
    /// An instruction.
    Inst(Inst),
}
