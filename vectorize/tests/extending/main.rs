//! A host's own plan passes and operations, from the text of a pipeline to the interpreter.

mod faults;
mod operations;
mod passes;
mod support;
mod text;
