//! The smallest instruction set, at 128 bits, is enough for the plain kernels.

#[path = "../../vectorize/examples/c_host/emit.rs"]
mod emit;

use std::fs;
use std::process::Command;

use itertools::Itertools;
use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::{Function, Scalar, verify};
use vplan_legalize::{Contract, InstructionSet, legalize};
use vplan_llvm::Module;
use vplan_tests::{Floats, KernelFile, tools};

const COUNTS: [u64; 6] = [0, 1, 7, 16, 67, 200];
/// Enough for the longest run, of `f64`.
const ARRAY_BYTES: usize = 1600;

/// Three arrays of small floats, end to end. For a kernel that reorders floats they are whole, so that any sum is exact.
fn arrays(kernel: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let low_bits = if kernel == "dot_reassoc" { 0 } else { 20 };
    let mut word = || f32::from(random.i8(-4..5)).to_bits() | random.u32(..1 << low_bits);
    (0..3 * ARRAY_BYTES / 4).flat_map(|_| word().to_le_bytes()).collect()
}

/// The result of a kernel, the memory after it, and a hash of the arrays.
fn run(function: &Function, count: u64) -> (Lane, Memory, u64) {
    let mut memory = Memory::default();
    let starts = [(); 3].map(|()| memory.allocate(ARRAY_BYTES, 8));
    for (&start, bytes) in starts.iter().zip(arrays(&function.name).chunks(ARRAY_BYTES)) {
        memory.initialize(start, bytes).unwrap();
    }
    let arguments = starts.into_iter().chain([count]).map(Some).collect_vec();
    let result = Interpreter::new(function).run(&mut memory, &arguments);
    let result = result.unwrap_or_else(|stop| panic!("{stop} in\n{function}"))[0];
    let addresses = starts.into_iter().flat_map(|start| start..start + ARRAY_BYTES as u64);
    let bytes = addresses.map(|address| memory.load(address, Scalar::I8, 1).unwrap().unwrap());
    let hash = bytes.fold(0, |hash: u64, byte| hash.wrapping_mul(31).wrapping_add(byte));
    (result, memory, hash)
}

/// What the example's back end makes of the kernels prints the result and the hash of each run.
fn run_as_c(kernels: &[Function]) -> String {
    let mut source = emit::PRELUDE.to_owned();
    source.extend(kernels.iter().map(emit::function));
    source += &format!(
        r#"static void run(u64 kernel(u64, u64, u64, u64), const u8 *input, u64 count) {{
  _Alignas(8) u8 bytes[3 * {ARRAY_BYTES}];
  __builtin_memcpy(bytes, input, sizeof bytes);
  u64 start = (u64)bytes, hash = 0, result = kernel(start, start + {ARRAY_BYTES}, start + 2 * {ARRAY_BYTES}, count);
  for (size_t i = 0; i < sizeof bytes; i++) hash = hash * 31 + bytes[i];
  printf("%ju %ju\n", (uintmax_t)result, (uintmax_t)hash);
}}
int main(void) {{
"#
    );
    for Function { name, .. } in kernels {
        source += &format!("static const u8 {name}_input[] = {{{}}};\n", arrays(name).iter().join(","));
        source.extend(COUNTS.map(|count| format!("run({name}, {name}_input, {count});\n")));
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plain.c");
    let program = folder.path().join("plain");
    fs::write(&file, source + "}\n").unwrap();
    let flags = ["-Wall", "-Werror", "-ffp-contract=off", "-o"];
    tools::run(tools::llvm("clang").args(flags).args([&program, &file]).arg("-lm")).unwrap();
    tools::run(&mut Command::new(program)).unwrap()
}

#[test]
fn the_plain_kernels_are_vectorized_with_the_smallest_set() {
    let file = KernelFile::new(&tools::package_dir().join("kernels/plain.c"), "x86-64", Floats::Strict).unwrap();
    let text = file.scalar_ir().unwrap();
    let module = Module::parse(&text).unwrap();
    let set = InstructionSet::smallest(128);
    let target = set.target();
    let contract = Contract::from(set);

    let mut legalized: Vec<Function> = Vec::new();
    let mut scalar_kernels: Vec<String> = Vec::new();
    let mut lines = String::new();
    for index in 0..module.function_count() {
        let before = module.read_function(index).unwrap().function;
        let mut after = before.clone();
        let remarks = vplan_vectorize::vectorize(&mut after, &target).unwrap().remarks;
        legalize(&mut after, &contract, |_| false).unwrap();
        verify(&after).unwrap();
        assert_eq!(contract.check(&after, |_| false), []);

        let [remark] = &remarks[..] else { panic!("{} has one loop: {remarks:?}", before.name) };
        let has_vectors = after.blocks().flat_map(|block| after.insts(block)).any(|&value| after.ty(value).is_vector());
        if remark.decision.is_none() || !has_vectors {
            scalar_kernels.push(before.name.clone());
        }
        for count in COUNTS {
            let (expected, expected_memory, hash) = run(&before, count);
            let (found, found_memory, _) = run(&after, count);
            assert_eq!(found, expected, "{} of {count}", before.name);
            found_memory.refines(&expected_memory).unwrap_or_else(|why| panic!("{} of {count}: {why}", before.name));
            lines += &format!("{} {hash}\n", expected.unwrap());
        }
        legalized.push(after);
    }
    assert_eq!(legalized.len(), file.kernels.len());
    // It stores under a condition, and the set has no masked store.
    assert_eq!(scalar_kernels, ["masked_update"]);
    assert_eq!(run_as_c(&legalized), lines);
}
