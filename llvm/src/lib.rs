//! Reads and writes LLVM's textual IR.
//!
//! [`Module::parse`] scans the top level of a file and leaves the bodies of functions as text. Each of them can then
//! be read, changed and printed on a thread of its own. What is not rewritten is copied byte for byte.
//!
//! ```
//! use vplan_llvm::Module;
//!
//! let text = "define i32 @twice(i32 %x) {\n  %y = shl nsw i32 %x, 1\n  ret i32 %y\n}\n";
//! let module = Module::parse(text)?;
//! let read = module.read_function(0)?;
//! assert_eq!(read.function.name, "twice");
//!
//! let mut output = Vec::new();
//! module.write(vec![Some(module.write_function(&read))], &mut output)?;
//! assert_eq!(output, text.as_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alias;
mod attributes;
mod error;
mod flags;
mod layout;
mod lexer;
mod machine;
mod metadata;
mod module;
// The command and the C API share this, and it is no part of the stable API.
#[doc(hidden)]
pub mod places;
mod read;
mod source;
mod spelling;
mod targets;
mod types;
mod write;

pub use error::{Cause, MAX_BYTES, MAX_NESTING, ReadError, STACK_BYTES, decode};
pub use machine::Machine;
pub use module::{Module, SourceLocation};
pub use source::{FunctionSource, ReadFunction};
pub use targets::{AssumedTarget, Targets};
pub use write::{CountLine, FunctionText, Uncountable};
// This lets the command try its advice, and is no part of the stable API.
#[doc(hidden)]
pub use read::touches_shared_memory;
