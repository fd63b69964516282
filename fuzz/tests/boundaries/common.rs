//! Vectorizes a function that is written as LLVM text, and compares the two in the interpreter.

use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Target;
use vplan_ir::{Access, Function};
use vplan_llvm::Module;
use vplan_vectorize::{Context, Options, Pipeline};

pub fn v3() -> Target {
    Target::named("x86-64-v3").unwrap()
}

/// The function as it is and vectorized, and whether any loop of it was.
pub fn versions_for(target: &Target, text: &str, vf: u32, uf: u32) -> (Function, Function, bool) {
    let mut options = Options::default();
    (options.force_vf, options.force_uf) = (Some(vf), Some(uf));
    versions_with(target, text, options)
}

/// The same under any options.
pub fn versions_with(target: &Target, text: &str, mut options: Options) -> (Function, Function, bool) {
    let scalar = Module::parse(text).unwrap().read_function(0).unwrap().function;
    let mut vector = scalar.clone();
    options.verify_each = true;
    let outcome = Pipeline::default().run(&mut vector, &mut Context::new(Some(target), &options)).unwrap();
    let is_vectorized = outcome.remarks.iter().any(|remark| remark.reason().is_none());
    (scalar, vector, is_vectorized)
}

/// Runs both on pointers to these buffers, each of which ends where its page does.
pub fn assert_agree(scalar: &Function, vector: &Function, buffers: &[Vec<u8>], case: &str) {
    let mut expected = Memory::default();
    let place = |bytes: &Vec<u8>| {
        let start = expected.allocate_at(bytes.len(), (bytes.len() as u64).wrapping_neg() % Access::PAGE_BYTES);
        expected.initialize(start, bytes).unwrap();
        Some(start)
    };
    let arguments: Vec<_> = buffers.iter().map(place).collect();
    let mut found = expected.clone();
    Interpreter::new(scalar).run(&mut expected, &arguments).unwrap();
    Interpreter::new(vector).run(&mut found, &arguments).unwrap_or_else(|stop| panic!("{case}: {stop}"));
    found.refines(&expected).unwrap_or_else(|mismatch| panic!("{case}: {mismatch}"));
}
