//! The smallest instruction set, at 128 bits, is enough for the plain kernels.

use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::{Function, Scalar, verify};
use vplan_legalize::{Contract, InstructionSet, legalize};
use vplan_llvm::Module;
use vplan_tests::{Floats, KernelFile, tools};

/// Runs a kernel on three arrays of small whole floats, whose sums are exact in any order. Their lowest bits stay clear only for
/// a kernel that `reorders` floats.
fn run(function: &Function, count: u64, reorders: bool) -> (Vec<Lane>, Memory) {
    let mut random = fastrand::Rng::with_seed(count);
    let mut memory = Memory::default();
    let mut arguments: Vec<Lane> = Vec::new();
    for _ in 0..3 {
        let mut word = || f32::from(random.i8(-4..5)).to_bits() | if reorders { 0 } else { random.u32(..1 << 20) };
        let bytes: Vec<u8> = (0..2 * (count + 16)).flat_map(|_| word().to_le_bytes()).collect();
        let array = memory.allocate(bytes.len(), 8);
        memory.initialize(array, &bytes).unwrap();
        arguments.push(Some(array));
    }
    arguments.push(Some(count));
    let result = Interpreter::new(function).run(&mut memory, &arguments);
    (result.unwrap_or_else(|stop| panic!("{stop} in\n{function}")), memory)
}

#[test]
fn the_plain_kernels_are_vectorized_with_the_smallest_set() {
    let file = KernelFile::new(&tools::package_dir().join("kernels/plain.c"), "x86-64", Floats::Strict).unwrap();
    let text = file.scalar_ir().unwrap();
    let module = Module::parse(&text).unwrap();
    let set = InstructionSet::smallest(128);
    let target = set.target();
    let contract = Contract::from(set);

    let mut scalar_kernels: Vec<String> = Vec::new();
    for index in 0..module.function_count() {
        let before = module.read_function(index).unwrap().function;
        let mut after = before.clone();
        let remarks = vplan_vectorize::vectorize(&mut after, &target).unwrap().remarks;
        legalize(&mut after, &contract, |_| false).unwrap();
        verify(&after).unwrap();
        assert_eq!(contract.check(&after, |_| false), []);

        let [remark] = &remarks[..] else { panic!("{} has one loop: {remarks:?}", before.name) };
        let values = || after.blocks().flat_map(|block| after.insts(block));
        let has_vectors = values().any(|&value| after.ty(value).is_vector() && after.ty(value).element() != Scalar::BOOL);
        println!("{} {:?} {}", before.name, remark.decision, values().count());
        if remark.decision.is_none() || !has_vectors {
            scalar_kernels.push(before.name.clone());
        }
        for count in [0, 1, 7, 16, 67, 200] {
            let reorders = before.name == "dot_reassoc";
            let (expected, expected_memory) = run(&before, count, reorders);
            let (found, found_memory) = run(&after, count, reorders);
            assert_eq!(found, expected, "{} of {count}", before.name);
            found_memory.refines(&expected_memory).unwrap_or_else(|why| panic!("{} of {count}: {why}", before.name));
        }
    }
    assert_eq!(module.function_count(), file.kernels.len());
    // It stores under a condition, and the set has no masked store.
    assert_eq!(scalar_kernels, ["masked_update"]);
}
