//! The SSA form that vplan reads and writes, with its analyses and its description of targets.
//!
//! A host compiler translates a function into a [`Function`], most easily through a [`Builder`]. What the host has
//! and this IR lacks becomes an [`Opaque`] instruction, whose operands are known and whose effects are assumed. A pure
//! operation can be a [`HostOp`] instead, which has a price, a meaning and vector forms.
//!
//! This builds a loop, [verifies](verify) it, orders its blocks with an [analysis], and [runs](interpret) it:
//!
//! ```
//! use vplan_ir::analysis::Cfg;
//! use vplan_ir::interpret::{Interpreter, Memory};
//! use vplan_ir::{BinaryOp, Builder, Function, IntPredicate, Scalar};
//!
//! // do { sum += n; } while (--n != 0); return sum;
//! let mut function = Function::new("triangle", &[Scalar::I32.into()], Scalar::I32.into());
//! let count = function.arguments()[0];
//! let [entry, body, exit] = [(); 3].map(|()| function.add_block());
//! let mut ir = Builder::new(&mut function, entry);
//! let zero = ir.int(Scalar::I32, 0);
//! let one = ir.int(Scalar::I32, 1);
//! ir.jump(body);
//!
//! ir.block = body;
//! let left = ir.phi(Scalar::I32, &[(entry, count)]);
//! let sum = ir.phi(Scalar::I32, &[(entry, zero)]);
//! let next_sum = ir.op(BinaryOp::Add, &[sum, left]);
//! let next_left = ir.op(BinaryOp::Sub, &[left, one]);
//! ir.add_incoming(left, body, next_left);
//! ir.add_incoming(sum, body, next_sum);
//! let is_done = ir.op(IntPredicate::Eq, &[next_left, zero]);
//! ir.branch(is_done, exit, body);
//!
//! ir.block = exit;
//! ir.ret(Some(next_sum));
//! vplan_ir::verify(&function)?;
//! assert_eq!(Cfg::new(&function).reverse_post_order(), [entry, body, exit]);
//!
//! // A lane is `None` if it is poison.
//! let result = Interpreter::new(&function).run(&mut Memory::default(), &[Some(10)])?;
//! assert_eq!(result, [Some(55)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
mod scalable;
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
pub use scalable::{LimitedOp, ScalableOp};
pub use target_inst::TargetInst;
pub use types::{Scalar, Type, low_bits, sign_extend};
pub use value::{Constant, ConstantTable, Global, Value, ValueDef};
pub use variables::{Replacements, Variable, VariableBuilder, VariableError};
pub use verify::{VerifyCause, VerifyError, verify};
