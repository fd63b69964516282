//! The reference interpreter: what a function means, poison and undefined behaviour included.
//!
//! ```
//! use vplan_ir::interpret::{Interpreter, Memory, Trap};
//! use vplan_ir::{Access, Builder, Function, Scalar};
//!
//! let mut function = Function::new("read", &[Scalar::Ptr.into()], Scalar::I16.into());
//! let (entry, address) = (function.add_block(), function.arguments()[0]);
//! let mut builder = Builder::new(&mut function, entry);
//! let word = builder.load(Scalar::I16, address, Access::aligned(2));
//! builder.ret(Some(word));
//!
//! let mut memory = Memory::default();
//! let object = memory.allocate(2, 2);
//! memory.initialize(object, &[0x34, 0x12])?;
//! let interpreter = Interpreter::new(&function);
//! assert_eq!(interpreter.run(&mut memory, &[Some(object)])?, [Some(0x1234)]);
//! let stop = interpreter.run(&mut memory, &[Some(object + 2)]).unwrap_err();
//! assert_eq!(stop.trap, Trap::OutOfBounds(object + 2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod across;
mod address;
mod evaluate;
mod float;
mod integer;
mod machine;
mod memory;
mod program;
mod run;
mod scalable;

pub use address::offset_address;
pub use evaluate::evaluate;
pub use memory::{Memory, Mismatch, lane_refines};
pub use run::{Interpreter, Stop};
#[doc(hidden)]
pub use scalable::{lanes_before_fault, round_length};

/// One lane of a value: its bits, zero-extended, or `None` for poison.
pub type Lane = Option<u64>;

/// Why a run stopped without a result. All but the last two are undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Trap {
    /// A divisor is zero or poison.
    #[error("division by zero or by poison")]
    BadDivisor,
    /// The least integer, or poison, is divided by -1.
    #[error("signed division overflows")]
    DivisionOverflow,
    /// A branch or a switch depends on poison.
    #[error("branch on poison")]
    PoisonCondition,
    /// An access goes through a poison address.
    #[error("access through a poison address")]
    PoisonAddress,
    /// A lane of an access's mask is poison.
    #[error("access under a poison mask")]
    PoisonMask,
    /// An access touches a byte that is in no object.
    #[error("access outside every object, at {0:#x}")]
    OutOfBounds(u64),
    /// An address lacks the alignment that its access claims.
    #[error("misaligned access at {0:#x}")]
    Misaligned(u64),
    /// A store goes to an object that may only be read.
    #[error("store to read-only memory at {0:#x}")]
    ReadOnly(u64),
    /// Control reached [`InstKind::Unreachable`](crate::InstKind::Unreachable).
    #[error("unreachable code was reached")]
    Unreachable,
    /// The run is longer than its limit.
    #[error("the run takes too long")]
    OutOfFuel,
    /// The run needs something that only the host knows, or more memory than the interpreter gives.
    #[error("the interpreter does not support this")]
    Unsupported,
}
