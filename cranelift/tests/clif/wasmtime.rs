//! The checks that Wasmtime puts into loops: for fuel, for an epoch, and for the bounds of a heap.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cranelift_codegen::ir::Function;
use vplan_cranelift::jit::{self, Compiled};
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::{InstKind, Scalar};
use vplan_vectorize::{Context, Options, Pipeline};

use crate::{ADD, RETURN, assert_vectorized_alike, heap_loop, vectorize};

fn parse(text: &str) -> Function {
    cranelift_reader::parse_functions(text).unwrap().remove(0)
}

/// A function that stands alone calls nothing, so `stand_in` takes the place of the call.
fn compile_with(function: &Function, stand_in: &str) -> Compiled {
    let text = function.to_string();
    let lines = text.lines().map(|line| if line.contains("call fn0") { stand_in } else { line });
    Compiled::new(&parse(&lines.collect::<Vec<_>>().join("\n"))).unwrap()
}

#[test]
fn fuel_runs_out_in_the_same_iterations() {
    let scalar = parse(
        "function %f(i64, i64, i32) -> i64 {
            sig0 = (i64) tail
            fn0 = %refuel sig0
        block0(v0: i64, v1: i64, v2: i32):
            v3 = load.i64 notrap v0
            jump block1(v3, v1, v2)
        block1(v4: i64, v5: i64, v6: i32):
            v7 = iconst.i64 0
            v8 = icmp sge v4, v7
            brif v8, block2, block3(v4)
        block2:
            store notrap v4, v0
            call fn0(v0)
            v9 = load.i64 notrap v0
            jump block3(v9)
        block3(v10: i64):
            v11 = load.i32 v5
            v12 = iadd v11, v6
            store v12, v5
            v13 = iconst.i64 4
            v14 = iadd v5, v13
            v15 = iconst.i32 -1
            v16 = iadd v6, v15
            v17 = iconst.i64 22
            v18 = iadd v10, v17
            brif v16, block1(v18, v14, v16), block4
        block4:
            return v18
        }",
    );
    let mut vector = scalar.clone();
    assert_eq!(vectorize(&mut vector), None);
    // It refuels, and keeps a hash of the fuel and of the place at each call.
    let refuel = "v9000 = load.i64 notrap v0
                  v9001 = load.i64 notrap v0+8
                  v9002 = load.i64 notrap v0+16
                  store.i64 notrap v9001, v0
                  v9003 = imul.i64 v9002, v9001
                  v9004 = bxor.i64 v9003, v9000
                  v9005 = isub.i64 v5, v1
                  v9006 = iadd.i64 v9004, v9005
                  store.i64 notrap v9006, v0+16";
    let versions = [&scalar, &vector].map(|function| compile_with(function, refuel));
    for (first, later) in [(0_i64, -1_i64), (-1, 5), (-22 * 64, -22 * 17 - 1), (-22 * 1500 - 3, -9001), (-1 << 40, 0)] {
        let [wanted, found] = versions.each_ref().map(|function| {
            let (mut store, mut heap) = ([first, later, 1], vec![7_u32; 3000]);
            // SAFETY: the loop stays inside the heap.
            let fuel = unsafe { function.call(&[store.as_mut_ptr() as u64, heap.as_mut_ptr() as u64, 3000]) };
            (fuel, store, heap)
        });
        assert_eq!(wanted.1[2] == 1, first < -22 * 3000);
        assert!(wanted == found, "with {first} and then {later}");
    }
}

#[test]
fn a_new_epoch_ends_a_loop_that_touches_no_memory() {
    let mut function = parse(
        "function %f(i64, i64, i64) -> i32 {
            sig0 = (i64) tail
            fn0 = %interrupt sig0
        block0(v0: i64, v1: i64, v2: i64):
            v3 = iconst.i32 0
            jump block1(v2, v3, v3)
        block1(v4: i64, v5: i32, v6: i32):
            v7 = load.i64 notrap aligned v0
            v8 = icmp uge v7, v1
            brif v8, block2, block3
        block2:
            call fn0(v0)
            jump block3
        block3:
            v9 = imul v6, v6
            v10 = bxor v5, v9
            v11 = iconst.i32 1
            v12 = iadd v6, v11
            v13 = iconst.i64 -1
            v14 = iadd v4, v13
            brif v14, block1(v14, v10, v12), block4
        block4:
            return v10
        }",
    );
    assert_eq!(vectorize(&mut function), None);
    let compiled = compile_with(&function, "v9000 = iconst.i32 -1\nreturn v9000\nblock9000:");
    let epoch = AtomicU64::new(0);
    // SAFETY: it only loads the epoch.
    let call = |count: u64| unsafe { compiled.call(&[epoch.as_ptr() as u64, 1, count])[0] as u32 };
    assert_eq!(call(10_000), (0..10_000_u32).fold(0, |all, it| all ^ (it * it)));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(50));
            epoch.store(1, Ordering::Relaxed);
        });
        // To its end, the loop would take about a minute, and never give this.
        assert_eq!(call(1 << 39), u32::MAX);
    });
}

/// Each access goes by way of the null pointer if it would end past the size of the heap.
fn checked_loop() -> Function {
    let text = heap_loop("", "", ADD, RETURN).to_string();
    let guarded = |number: u32| {
        format!(
            "v{number}0 = iconst.i64 4
             v{number}1 = isub.i64 v6, v{number}0
             v{number}2 = icmp.i64 ugt v10, v{number}1
             v{number}3 = iconst.i64 0
             v{number}4 = select_spectre_guard v{number}2, v{number}3, v11"
        )
    };
    let with_guard = |line: &str| match ["v12 = load", "store"].iter().position(|it| line.trim_start().starts_with(it))
    {
        Some(kind) => format!("{}\n{}", guarded(10 + kind as u32), line.replace("v11", &format!("v1{kind}4"))),
        None => line.to_owned(),
    };
    parse(&text.lines().map(with_guard).collect::<Vec<_>>().join("\n"))
}

#[test]
fn each_vector_access_of_a_checked_heap_has_a_guard_against_speculation() {
    let text = assert_vectorized_alike(&checked_loop()).to_string();
    // The scalar loops trap by their guards alone.
    assert!(!text.contains(" cold:"), "{text}");
    assert_each_access_is_guarded(&text, "region1");
}

fn assert_each_access_is_guarded(text: &str, region: &str) {
    let guards = text.lines().filter(|it| it.contains("select_spectre_guard"));
    let guarded: Vec<&str> = guards.filter_map(|it| it.split_whitespace().next()).collect();
    let is_access = |line: &&str| line.contains(&format!(" {region} ")) && !line.contains(&format!("{region} ="));
    let accesses: Vec<&str> = text.lines().filter(is_access).collect();
    assert!(accesses.len() > 4, "{text}");
    for access in accesses {
        let address = access.split(';').next().unwrap().split_whitespace().last().unwrap();
        assert!(guarded.contains(&address), "{access} in {text}");
    }
}

#[test]
fn vector_code_may_speculate_in_the_pages_of_a_heap_or_else_in_the_first_page() {
    // As for a load of one byte: it traps if its index is at least the size.
    let check = "v40 = icmp.i64 uge v10, v6\n v41 = iconst.i64 0\n v42 = iadd v5, v10\n v43 = select_spectre_guard v40, v41, v42";
    let text =
        heap_loop("", check, ADD, RETURN).to_string().replace("load.i32 little region1 v11", "uload8.i32 region1 v43");
    let text = text.lines().filter(|line| !line.trim_start().starts_with("store")).collect::<Vec<_>>().join("\n");
    let function = vplan_cranelift::model(&parse(&text));
    let mut insts = function.blocks().flat_map(|block| function.body(block));
    let (_, range) = insts.find(|(_, it)| matches!(&it.kind, InstKind::Opaque(hint) if &*hint.name == "heap")).unwrap();
    for (size, expected) in [(0, (0, 4096)), (1, (0x7000, 4096)), (8193, (0x7000, 3 * 4096))] {
        let mut memory = Memory::default();
        let record = memory.allocate(16, 8);
        memory.initialize(record, [0x7000, size].map(u64::to_le_bytes).as_flattened()).unwrap();
        let mut seen = [None; 2];
        let observe = |value, lanes: &[Option<u64>]| {
            range.operands.iter().position(|&it| it == value).into_iter().for_each(|at| seen[at] = lanes[0])
        };
        Interpreter::new(&function).run_observed(&mut memory, &[Some(record), Some(0), Some(1)], observe).unwrap_err();
        assert_eq!(seen, [Some(expected.0), Some(expected.1)]);
    }
}

#[test]
fn a_parameter_that_only_hands_a_value_on_goes() {
    let text = heap_loop("", "", "v20 = iadd v12, v2", RETURN)
        .to_string()
        .replace("v20 = iadd v12, v2", "v20 = iadd v12, v30");
    let text = text.replace("block1(v3)", "block1(v3, v2)").replace("block1(v4: i32)", "block1(v4: i32, v30: i32)");
    let vector = assert_vectorized_alike(&parse(&text.replace("block1(v14)", "block1(v14, v30)")));
    assert!(!vector.to_string().contains("v30: i32"), "{vector}");
}

/// The first iterations of a search run in a copy of its loop, whose address of the store is computed in front of it.
#[test]
fn a_failed_check_of_an_invariant_address_makes_no_access() {
    let mut function = parse(
        "function %f(i64, i64, i32, i32, i32) {
            region0 = 0 \"heap\"
        block0(v0: i64, v1: i64, v2: i32, v3: i32, v4: i32):
            v5 = iconst.i64 0
            jump block1(v2, v3)
        block1(v10: i32, v11: i32):
            v12 = uextend.i64 v10
            v13 = icmp ugt v12, v1
            v14 = iadd v0, v12
            v15 = select_spectre_guard v13, v5, v14
            v16 = load.i32 little region0 v15
            brif v16, block2, block3
        block2:
            v20 = uextend.i64 v4
            v21 = icmp ugt v20, v1
            v22 = iadd v0, v20
            v23 = select_spectre_guard v21, v5, v22
            store little region0 v11, v23
            v24 = iconst.i32 4
            v25 = iadd v10, v24
            v26 = iconst.i32 1
            v27 = isub v11, v26
            brif v27, block1(v25, v27), block3
        block3:
            return
        }",
    );
    assert_eq!(vectorize(&mut function), None);
    assert_each_access_is_guarded(&function.to_string(), "region0");
}

/// A real trap would end the test, so this interprets the function that Cranelift's is written from.
#[test]
fn a_bounds_check_fails_at_the_same_access_with_the_same_memory() {
    let scalar = vplan_cranelift::model(&checked_loop());
    let (mut vector, options) = (scalar.clone(), Options::default());
    let mut context = Context::new(vplan_cranelift::target(&*jit::host().unwrap()), &options);
    assert!(Pipeline::parse("loop-vectorize").unwrap().run(&mut vector, &mut context).unwrap().changed);
    for (start, size) in [(0, 4), (0, 403), (8, 4096), (2, 4096), (4090, 8192), (36, 9001)] {
        let [wanted, found] = [&scalar, &vector].map(|function| {
            let mut memory = Memory::default();
            let [record, heap] = [16, 3 * 4096].map(|bytes| memory.allocate(bytes, 4096));
            memory.initialize(heap, &[1; 3 * 4096]).unwrap();
            memory.initialize(record, [heap, size].map(u64::to_le_bytes).as_flattened()).unwrap();
            let stop = Interpreter::new(function).run(&mut memory, &[Some(record), Some(start), Some(5000)]);
            assert_eq!(memory.load(heap + size, Scalar::I8, 1), Ok(Some(1)));
            (stop.unwrap_err(), memory)
        });
        assert_eq!(wanted.0, found.0);
        assert_eq!(wanted.1.refines(&found.1).and(found.1.refines(&wanted.1)), Ok(()));
    }
}

#[test]
fn a_fast_path_around_a_call_comes_back_to_look_at_its_epoch() {
    let poll = "v30 = load.i64 notrap aligned region0 v0+16\nbrif v30, block3, block4\nblock3:\nv31 = call fn0(v4)\njump block4\nblock4:";
    let model = vplan_cranelift::model(&heap_loop("notrap", &format!("jump block5\nblock5:\n{poll}"), ADD, RETURN));
    let hints = model.blocks().filter_map(|block| model.loop_hints(model.terminator(block)?.0));
    assert_eq!(hints.map(|it| it.polls_within).collect::<Vec<_>>(), [Some(4096)]);
}
