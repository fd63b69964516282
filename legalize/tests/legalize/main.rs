//! Each instruction by itself: what legalization makes of it must refine it, in the interpreter.

mod expansion;
mod halves;
mod host_ops;
mod instruction_sets;
mod selection;
mod splitting;
mod support;
mod wasm;
