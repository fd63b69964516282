//! Vectorizes the loops of a Cranelift function in place.
//!
//! ```
//! use cranelift_codegen::{isa, settings};
//!
//! let text = "function %double(i64, i64) {
//! block0(v0: i64, v1: i64):
//!     jump block1(v0)
//! block1(v2: i64):
//!     v3 = load.f32 notrap v2
//!     v4 = fadd v3, v3
//!     store notrap v4, v2
//!     v5 = iconst.i64 4
//!     v6 = iadd v2, v5
//!     v7 = icmp ult v6, v1
//!     brif v7, block1(v6), block2
//! block2:
//!     return
//! }";
//! let mut function = cranelift_reader::parse_functions(text)?.remove(0);
//! let isa = isa::lookup_by_name("x86_64")?.finish(settings::Flags::new(settings::builder()))?;
//! let remarks = vplan_cranelift::vectorize(&mut function, &*isa)?;
//! assert!(remarks[0].decision.is_some());
//! assert!(function.to_string().contains("f32x4"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The way of a function:
//
// | Step | Works on | Does |
// |---|---|---|
// | `prepare` | A copy in Cranelift's IR | Makes branches of traps and bounds checks, and moves polls to the ends of loops |
// | `import` | Both | Translates it, and notes what each part was made from |
// | `model` | vplan's IR | Hoists invariants, and marks epochs, heaps and the exits of bounds checks |
// | The vectorizer | vplan's IR | Adds vector code in front of the scalar loops |
// | `model::exits`, `legalize` | vplan's IR | Takes those exits out again, and fits new code to Cranelift's instructions |
// | `emit` | Both | Adds what is new to the copy, with a guard against speculation for each access |

mod contract;
mod emit;
mod import;
#[cfg(feature = "jit")]
pub mod jit;
mod machine;
mod model;
mod prepare;
mod sse2;
mod target;

use std::sync::LazyLock;

use cranelift_codegen::ir as clif;
use cranelift_codegen::isa::TargetIsa;
use vplan_ir::{Function, Location};
use vplan_vectorize::{Context, Options, PassError, Pipeline, Remark};
pub use {cranelift_codegen, vplan_vectorize};

pub use contract::contract;
pub use target::target;

static PIPELINE: LazyLock<Pipeline> = LazyLock::new(|| Pipeline::parse("loop-vectorize").expect("it is built in"));

/// Why a function was not vectorized or translated. It is then as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The function does not pass Cranelift's verifier.
    #[error("the function is invalid: {0}")]
    Invalid(String),
    /// The function has something that Cranelift cannot express or compile. This names it.
    #[error("Cranelift cannot compile {0}")]
    Unsupported(String),
    /// A fault in vplan.
    #[error(transparent)]
    Fault(#[from] PassError),
}

/// Vectorizes the loops of a function for `isa`, and gives a remark on each. Outside those loops, only the shape of the
/// control flow may change: edges are split, conditional traps in loops become branches, a check for fuel or an epoch
/// is repeated at the end of its loop, and dead blocks go, as do parameters that get only one value. A function with no vectorized loop does not change at all.
///
/// The function must be valid. If `isa` has `enable_verifier`, that is checked, and so is the result.
pub fn vectorize(function: &mut clif::Function, isa: &dyn TargetIsa) -> Result<Vec<Remark>, Error> {
    vectorize_with(function, isa, &mut Context::new(target(isa), &Options::default()))
}

/// The same, with the options, the observer and the budget of a context. Its target is most often [`target`]'s, and
/// must in any case rule out masked accesses, gathers and scatters.
pub fn vectorize_with(
    function: &mut clif::Function,
    isa: &dyn TargetIsa,
    context: &mut Context<'_>,
) -> Result<Vec<Remark>, Error> {
    if !prepare::may_loop(function) {
        return Ok(Vec::new());
    }
    let verifies = isa.flags().enable_verifier() || context.options.verify_each;
    let verify = |function: &clif::Function| {
        let verdict = if verifies { cranelift_codegen::verify_function(function, isa) } else { Ok(()) };
        verdict.map_err(|errors| errors.to_string())
    };
    verify(function).map_err(Error::Invalid)?;
    let prepared = prepare::prepared(function);
    let (mut imported, origins) = model::of(&prepared);
    let mut outcome = PIPELINE.run(&mut imported, context)?;
    outcome.remarks.retain(|remark| !origins.polling.contains(&remark.header));
    if outcome.changed {
        let mut changed = prepared.function;
        emit::update(&mut changed, imported, &origins, isa)?;
        prepared.polls.iter().for_each(|poll| poll.keep_loads(&mut changed));
        verify(&changed).map_err(|cause| PassError::new("vplan-cranelift", cause))?;
        *function = changed;
    }
    Ok(outcome.remarks)
}

/// The instruction that a location in a remark stands for.
pub fn instruction_at(location: Location) -> clif::Inst {
    clif::Inst::from_u32(location.0)
}

/// A function of vplan's IR as one of Cranelift's, with the default calling convention of `isa`. It must
/// [verify](vplan_ir::verify), and have no opaque instruction but hints, no [`HostOp`](vplan_ir::HostOp), no global, no masked access, no
/// `frem`, and no vector among its arguments or as its result. An integer of an odd width may not saturate, rotate, be reversed
/// or have its zeros counted.
pub fn translate(function: &Function, isa: &dyn TargetIsa) -> Result<clif::Function, Error> {
    emit::translate(function.clone(), isa)
}

/// A valid function as the vectorizer sees it, for vplan's own tools to interpret.
#[doc(hidden)]
pub fn model(function: &clif::Function) -> Function {
    model::of(&prepare::prepared(function)).0
}
