//! The SSA form that vplan reads and writes, with its analyses and its description of targets.
//!
//! A host compiler translates a function into a [`Function`], most easily through a [`Builder`]. What the host has
//! and this IR lacks becomes an [`Opaque`] instruction, whose operands are known and whose effects are assumed. A pure
//! operation can be a [`HostOp`] instead, which has a price, a meaning and vector forms.

pub mod analysis;
mod builder;
mod formats;
mod function;
mod hints;
mod host_op;
mod inst;
pub mod interpret;
mod memory;
#[doc(hidden)]
pub mod normal;
mod offsets;
mod op;
mod print;
pub mod target;
mod target_inst;
mod types;
mod value;
mod variables;
mod verify;

pub use builder::Builder;
pub use formats::FloatFormat;
pub use function::{Block, Function};
pub use hints::{FunctionAttrs, Goal, LoopHints, Profile, ValueAttrs};
pub use host_op::{HostForm, HostOp, HostOpError};
pub use inst::{
    Effects, Gep, GepStep, GroupSum, HostId, Inst, InstKind, Location, Meaning, Opaque, OpaqueKind, VectorVariant,
};
pub use memory::{Access, AliasOracle, AliasTag, Scope, ScopeList};
pub use op::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, ReduceOp};
pub use target_inst::TargetInst;
pub use types::{Scalar, Type, low_bits, sign_extend};
pub use value::{Constant, ConstantTable, Global, Value, ValueDef};
pub use variables::{Replacements, Variable, VariableBuilder, VariableError};
pub use verify::{VerifyCause, VerifyError, verify};
