//! Rewrites vector code into what a host's back end takes. It is a pass from IR to IR, so the interpreter can run its result.
//!
//! A [`Contract`] says what the host takes. [`legalize`] then goes through those of these steps that the host needs:
//!
//! | Step | What it does |
//! |---|---|
//! | Scalable | Gives RISC-V lengths in the place of masks, and SVE its dot products. No other step touches scalable vectors |
//! | Select | Uses the processor's own instructions for sums of groups, fills and packed accesses |
//! | Expand | Spells out what the host lacks in simpler operations, or lane by lane |
//! | Split | Cuts vectors into pieces that fit a register |
//! | Fit | Gives short vectors, masks and odd integers the types of an [`InstructionSet`] |
//! | Guard | Avoids forms that LLVM compiles wrongly |
//!
//! `vplan-llvm` and `vplan-cranelift` call it by themselves.
//!
//! ```
//! use vplan_ir::{Access, Builder, Function, Intrinsic, Scalar, Type};
//! use vplan_legalize::{Contract, InstructionSet, legalize};
//!
//! let mut function = Function::new("brighten", &[Scalar::Ptr.into()], Type::VOID);
//! let (entry, address) = (function.add_block(), function.arguments()[0]);
//! let mut ir = Builder::new(&mut function, entry);
//! let old = ir.load(Type::vector(Scalar::I32, 8), address, Access::aligned(4));
//! let new = ir.op(Intrinsic::UAddSat, &[old, old]);
//! ir.store(address, new, Access::aligned(4));
//! ir.ret(None);
//!
//! // This host has 128-bit registers and unsigned minima, but no saturating sums.
//! let contract = Contract::from(InstructionSet::smallest(128).with(Intrinsic::UMin, &[Scalar::I32]));
//! let outside = contract.check(&function, |_| false);
//! assert!(outside[0].to_string().ends_with("it has no type `<8 x i32>`"));
//!
//! legalize(&mut function, &contract, |_| false)?;
//! assert_eq!(function.to_string().matches("<4 x i32> = umin").count(), 2);
//! assert_eq!(contract.check(&function, |_| false), []);
//! # Ok::<(), vplan_legalize::Illegal>(())
//! ```

mod check;
mod contract;
mod expand;
mod fit;
mod guards;
mod instruction_set;
pub mod price;
mod rewrite;
mod scalable;
mod select;
mod split;

use rustc_hash::FxHashSet;
use vplan_ir::{Function, Value};

pub use check::{Illegal, Lack};
pub use contract::Contract;
pub use expand::expand_reductions;
pub use guards::guard_shifts;
pub use instruction_set::{InstructionSet, Operation};

use crate::contract::Takes;
use crate::rewrite::Editor;

/// Rewrites a function that [verifies](vplan_ir::verify) until the host takes all of it, and tells whether it changed.
///
/// `is_hosts_own` names the instructions that came from the host, which stay as they are. They must have no vector that is too
/// wide. After an error the function still verifies, and means what it did.
///
/// With an [`InstructionSet`], [`Contract::check`] finds nothing in the result. The set must have the type of each value that passes
/// between the host's own code and the rest: arguments, results, and the operands of opaque instructions too.
pub fn legalize(
    function: &mut Function,
    contract: &Contract,
    is_hosts_own: impl Fn(Value) -> bool,
) -> Result<bool, Illegal> {
    let has_scalable_code = scalable::insts(function).any(|value| !is_hosts_own(value));
    let changed_scalable_code = has_scalable_code && scalable::legalize(function, contract, &is_hosts_own)?;
    let scalable: FxHashSet<Value> =
        if has_scalable_code { scalable::insts(function).collect() } else { FxHashSet::default() };
    let is_hosts_own = |value: Value| is_hosts_own(value) || scalable.contains(&value);

    let mut editor = Editor::new(function, &is_hosts_own);
    if let Takes::Set(set) = &contract.takes {
        check::check_boundary(editor.function, set, &is_hosts_own)?;
    }
    if let Some(processor) = &contract.llvm_processor {
        guards::mask_halves_as_integers(&mut editor);
        select::select(&mut editor, processor);
    }
    expand::expand(&mut editor, contract)?;
    if let Some(register_bits) = contract.register_bits {
        split::split(&mut editor, register_bits);
    }
    if let Takes::Set(set) = &contract.takes {
        // Splitting combines the pieces of a reduction, and fitting does some work lane by lane. The set may lack either.
        expand::expand(&mut editor, contract)?;
        fit::fit(&mut editor, set);
        expand::expand(&mut editor, contract)?;
        if let Some(illegal) = contract.check(editor.function, is_hosts_own).into_iter().next() {
            return Err(illegal);
        }
    }
    if let Some(processor) = &contract.llvm_processor {
        guards::guard(&mut editor, processor);
    }
    Ok(editor.is_changed || changed_scalable_code)
}
