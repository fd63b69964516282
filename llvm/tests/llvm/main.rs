//! Tests of the reader and the writer, with LLVM's own tools as the judge.

mod aliasing;
mod errors;
mod mutation;
mod processors;
mod reading;
mod round_trip;
mod support;
mod writing;
