//! The verifier, the isomorphism checker and the interpreter, each on one small plan. `fuzz/` has generated ones.

mod ids;
mod interpret;
mod isomorphism;
mod sample;
mod traverse;
mod verify;
mod width;
