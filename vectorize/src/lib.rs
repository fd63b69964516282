//! The vplan vectorizers, for compilers to embed.
//!
//! Build a [`vplan_ir::Function`], choose a [`vplan_ir::target::Target`], and call [`vectorize`]. A
//! [`Pipeline`] gives the choice of passes and options, and [`FunctionLoops`] opens each step of the loop vectorizer.
//!
//! ```
//! use vplan_ir::target::Target;
//! use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, IntPredicate, Scalar, Type};
//! use vplan_vectorize::{FunctionLoops, Options, vectorize};
//!
//! // do { a[i] += a[i]; } while (++i != n);
//! let mut function = Function::new("double", &[Scalar::Ptr.into(), Scalar::I64.into()], Type::VOID);
//! let (array, count) = (function.arguments()[0], function.arguments()[1]);
//! let [entry, body, exit] = [(); 3].map(|()| function.add_block());
//! let mut ir = Builder::new(&mut function, entry);
//! let (zero, one) = (ir.int(Scalar::I64, 0), ir.int(Scalar::I64, 1));
//! ir.jump(body);
//!
//! ir.block = body;
//! let index = ir.phi(Scalar::I64, &[(entry, zero)]);
//! let address = ir.ptr_add(array, index, 4, Flags::empty());
//! let old = ir.load(Scalar::F32, address, Access::aligned(4));
//! let new = ir.op(BinaryOp::FAdd, &[old, old]);
//! ir.store(address, new, Access::aligned(4));
//! let next = ir.op(BinaryOp::Add, &[index, one]);
//! ir.add_incoming(index, body, next);
//! let is_done = ir.op(IntPredicate::Eq, &[next, count]);
//! ir.branch(is_done, exit, body);
//!
//! ir.block = exit;
//! ir.ret(None);
//!
//! // Look at the plans, without changing the function.
//! let target = Target::named("x86-64-v3")?;
//! let options = Options::default();
//! let loops = FunctionLoops::new(&function);
//! let plans = loops.analyze(loops.ids()[0], &target, &options).map_err(|blockers| format!("{blockers:?}"))?;
//! assert!(plans.template().to_string().contains("widen-load"));
//!
//! // Or leave it all to vplan. Each loop gets a remark, with the decision or with what stood in its way.
//! let mut vectorized = function.clone();
//! let outcome = vectorize(&mut vectorized, &target)?;
//! assert_eq!(outcome.remarks[0].decision.as_ref().map(|decision| decision.vf), Some(8));
//! assert!(vectorized.to_string().contains("<8 x f32> = fadd"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod built_in;
mod count;
mod counting;
mod exit_counter;
mod loops;
mod normalize;
mod observer;
mod options;
mod patch;
mod pipeline;
mod profile;
mod reductions;
mod registers;
mod remark;
mod seed;
mod sequence;
mod straight;
mod structure;
mod wording;

pub use {vplan, vplan_ir};

pub use built_in::vectorize;
pub use counting::{CheckKind, CountedCheck, CountedLoop, CountedStage, Counter, Counters, Fallback, IterationCost};
pub use loops::{Chain, FunctionLoops, JoinError, LoopPlans};
pub use normalize::Normalize;
pub use observer::{Candidate, Observer};
pub use options::{Options, Tail};
pub use patch::{Patch, PatchPass};
pub use pipeline::{Arguments, Context, FunctionPass, Outcome, PassError, PassInfo, Pipeline, PipelineError, Registry};
pub use remark::{Blocker, Decision, Reason, Remark, Reshaping, Schedule, Skip};
pub use seed::{Bundle, PackReason, Reuse, Seed, SeedKind, Verdict};
pub use structure::{Construct, ConstructKind, Structure, Unstructurable, structurize};
#[doc(hidden)]
pub use wording::vf_text;
