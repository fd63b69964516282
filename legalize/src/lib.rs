//! Rewrites vector code into what a host's back end takes. It is a pass from IR to IR, so the interpreter can run its result.
//!
//! A [`Contract`] says what the host takes. [`legalize`] then goes through four steps:
//!
//! | Step | What it does |
//! |---|---|
//! | Select | Uses the processor's own instructions for sums of groups, fills and packed accesses |
//! | Expand | Spells out what the host lacks in simpler operations, or lane by lane |
//! | Split | Cuts vectors into pieces that fit a register |
//! | Guard | Avoids forms that LLVM compiles wrongly |
//!
//! `vplan-llvm` and `vplan-cranelift` call it by themselves.
//!
//! ```
//! use vplan_ir::{Access, Builder, Function, InstKind, Intrinsic, Scalar, Type};
//! use vplan_legalize::{Contract, legalize};
//!
//! let mut function = Function::new("brighten", &[Scalar::Ptr.into()], Type::VOID);
//! let (entry, address) = (function.add_block(), function.arguments()[0]);
//! let mut ir = Builder::new(&mut function, entry);
//! let old = ir.load(Type::vector(Scalar::I32, 8), address, Access::aligned(4));
//! let new = ir.op(Intrinsic::UAddSat, &[old, old]);
//! ir.store(address, new, Access::aligned(4));
//! ir.ret(None);
//!
//! // This host has 128-bit registers, and no saturating sums.
//! let contract = Contract::new(128, |_, inst, _| inst.kind != InstKind::Op(Intrinsic::UAddSat.into()));
//! legalize(&mut function, &contract, |_| false)?;
//! assert_eq!(function.to_string().matches("<4 x i32> = umin").count(), 2);
//! # Ok::<(), vplan_legalize::Illegal>(())
//! ```

mod contract;
mod expand;
mod guards;
pub mod price;
mod rewrite;
mod select;
mod split;

use vplan_ir::{Function, Value};

pub use contract::Contract;
pub use expand::expand_reductions;
pub use guards::guard_shifts;

use crate::rewrite::Editor;

/// An instruction that the host does not take, and that has no other form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the host does not take `{text}`")]
#[non_exhaustive]
pub struct Illegal {
    /// The instruction. It may be a step in the expansion of another.
    pub value: Value,
    /// The instruction, as a function displays it.
    pub text: String,
}

/// Rewrites a function that [verifies](vplan_ir::verify) until the host takes all of it, and tells whether it changed.
///
/// `is_hosts_own` names the instructions that came from the host, which stay as they are. They must have no vector that is too
/// wide. After an error the function still verifies, and means what it did.
pub fn legalize(
    function: &mut Function,
    contract: &Contract,
    is_hosts_own: impl Fn(Value) -> bool,
) -> Result<bool, Illegal> {
    let mut editor = Editor::new(function, &is_hosts_own);
    if let Some(processor) = &contract.llvm_processor {
        guards::mask_halves_as_integers(&mut editor);
        select::select(&mut editor, processor);
    }
    expand::expand(&mut editor, contract)?;
    if let Some(register_bits) = contract.register_bits {
        split::split(&mut editor, register_bits);
    }
    if let Some(processor) = &contract.llvm_processor {
        guards::guard(&mut editor, processor);
    }
    Ok(editor.is_changed)
}
