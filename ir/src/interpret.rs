//! The reference interpreter: what a function means, poison and undefined behaviour included.

mod evaluate;
mod float;
mod integer;

pub use evaluate::evaluate;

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
