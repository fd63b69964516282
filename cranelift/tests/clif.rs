//! What Cranelift's IR has and generated loops lack: heaps, bounds checks, traps, calls and odd edges.

#![allow(unsafe_code, reason = "it calls compiled code")]

#[cfg(target_arch = "x86_64")]
#[path = "clif/flags.rs"]
mod flags;
#[path = "clif/wasmtime.rs"]
mod wasmtime;

use cranelift_codegen::ir::Function;
use cranelift_codegen::{isa, settings};
use vplan_cranelift::jit::{self, Compiled};
use vplan_ir::interpret::{Interpreter, Memory, Trap};
use vplan_ir::{InstKind, Scalar};
use vplan_vectorize::{Context, Options, Pipeline, Reason};

/// `for (i = 0; i != n; i++) heap[at + 4 * i] = F(heap[at + 4 * i], i)`, where the heap's base and size are behind `v0`.
/// `check` comes before the load, `update` makes `v20` from the loaded `v12`, and `end` has the last `v20`.
fn heap_loop(flags: &str, check: &str, update: &str, end: &str) -> Function {
    let text = format!(
        "function %f(i64, i32, i32) -> i32 {{
            region0 = 0 \"context\"
            region1 = 1 \"heap\"
            sig0 = (i32) -> i32 tail
            fn0 = %other sig0
        block0(v0: i64, v1: i32, v2: i32):
            v3 = iconst.i32 0
            jump block1(v3)
        block1(v4: i32):
            v5 = load.i64 notrap aligned region0 v0
            v6 = load.i64 notrap aligned region0 v0+8
            v7 = iconst.i32 2
            v8 = ishl v4, v7
            v9 = iadd v1, v8
            v10 = uextend.i64 v9
            {check}
            v11 = iadd v5, v10
            v12 = load.i32 {flags} little region1 v11
            {update}
            store {flags} little region1 v20, v11
            v13 = iconst.i32 1
            v14 = iadd v4, v13
            v15 = icmp ne v14, v2
            brif v15, block1(v14), block2
        block2:
            {end}
        }}"
    );
    cranelift_reader::parse_functions(&text).unwrap().remove(0)
}

const ADD: &str = "v20 = iadd v12, v4";
const RETURN: &str = "return v20";

fn vectorize(function: &mut Function) -> Option<Reason> {
    let (isa, mut options) = (jit::host().unwrap(), Options::default());
    (options.force_vf, options.verify_each) = (Some(4), true);
    let mut context = Context::new(vplan_cranelift::target(&*isa), &options);
    let remarks = vplan_cranelift::vectorize_with(function, &*isa, &mut context).unwrap();
    assert_eq!(remarks.len(), 1);
    remarks[0].reason()
}

/// The result, and the heap afterwards.
fn run(function: &Function, at: u64, count: u64) -> (u64, Vec<u32>) {
    let mut heap: Vec<u32> = (0..3000).map(|index| index * 1_000_003).collect();
    let context = [heap.as_mut_ptr() as u64, 4 * heap.len() as u64];
    // SAFETY: each test stays inside the heap.
    let results = unsafe { Compiled::new(function).unwrap().call(&[context.as_ptr() as u64, at, count]) };
    (results[0], heap)
}

#[track_caller]
fn assert_vectorized_alike(scalar: &Function) -> Function {
    let mut vector = scalar.clone();
    assert_eq!(vectorize(&mut vector), None);
    assert!(
        vector.to_string().lines().any(|line| line.contains("load.i32x4") || line.contains("load.i8x16")),
        "{vector}"
    );
    for (at, count) in [(0, 1), (8, 7), (4, 64), (20, 2995)] {
        assert_eq!(run(&vector, at, count), run(scalar, at, count), "{vector}");
    }
    vector
}

#[test]
fn a_heap_base_that_is_loaded_in_the_loop_is_invariant() {
    let vector = assert_vectorized_alike(&heap_loop("notrap", "", ADD, RETURN));
    assert_eq!(run(&vector, 4, 9).0, 9 * 1_000_003 + 8);
}

#[test]
fn accesses_that_may_trap_are_vectorized_within_pages() {
    assert_vectorized_alike(&heap_loop("", "", ADD, RETURN));
}

#[test]
fn a_load_stays_behind_the_trap_that_guards_it() {
    let text = heap_loop("notrap", "", ADD, RETURN).to_string();
    for guard in ["v30 = load.i32 user1 region0 v0", "v30 = udiv.i32 v2, v1"] {
        let text = text.replacen("v5 = load", &format!("{guard}\n v5 = load"), 1);
        let mut function = cranelift_reader::parse_functions(&text).unwrap().remove(0);
        vectorize(&mut function);
        let mut first = function.layout.block_insts(function.layout.entry_block().unwrap());
        assert!(!first.any(|inst| function.dfg.insts[inst].opcode().can_load()), "{function}");
    }
}

#[test]
fn a_bounds_check_is_an_exit() {
    let check = "v16 = icmp uge v10, v6\n trapnz v16, heap_oob";
    assert!(assert_vectorized_alike(&heap_loop("notrap", check, ADD, RETURN)).to_string().contains("trap heap_oob"));
}

#[test]
fn a_pure_instruction_that_is_not_modelled_is_done_lane_by_lane() {
    let update = "v16 = umulhi v12, v12\n v20 = iadd v16, v12";
    let vector = assert_vectorized_alike(&heap_loop("notrap", "", update, RETURN));
    assert!(vector.to_string().matches("umulhi").count() > 4);
}

#[test]
fn later_instructions_get_the_values_of_the_vector_loop() {
    let end = "v30, v31 = uadd_overflow v20, v14\n brif v31, block3(v12), block3(v30)\n block3(v32: i32):\n return v32";
    assert_vectorized_alike(&heap_loop("notrap", "", ADD, end));
    let end = "try_call fn0(v20), sig0, block3(ret0, v14), [default: block4(exn0)]
        block3(v30: i32, v31: i32):\n return v31\n block4(v32: i64):\n return v12";
    assert_eq!(vectorize(&mut heap_loop("notrap", "", ADD, end)), None);
}

/// The scalar loop gets a new latch, which goes back to the vector code after a while.
#[test]
fn a_cold_path_is_left_to_the_scalar_loop() {
    let update = "v16 = iconst.i32 37000111\n v17 = icmp eq v12, v16\n brif v17, block5, block6(v12)
        block5 cold:\n v18 = udiv v12, v4\n jump block6(v18)
        block6(v19: i32):\n v20 = iadd v19, v4";
    assert_vectorized_alike(&heap_loop("notrap", "", update, RETURN));
}

#[test]
fn a_loop_that_is_refused_does_not_change() {
    let cases = [
        ("notrap", "v20 = call fn0(v12)", Reason::Call),
        ("notrap", "v20 = udiv v12, v4", Reason::UnsupportedInstruction),
        ("notrap", "v16 = uextend.i64 v12\n v20 = load.i32 v16", Reason::MayTrap),
        ("", "v16 = load.i32 region1 v11-4\n v17 = imul v16, v16\n v20 = imul v17, v16", Reason::CarriedValue),
    ];
    for (flags, update, reason) in cases {
        let mut function = heap_loop(flags, "", update, RETURN);
        let before = function.to_string();
        assert_eq!(vectorize(&mut function), Some(reason), "{update}");
        assert_eq!(function.to_string(), before);
    }
}

#[test]
fn a_loop_that_loads_cranelifts_own_halves_is_refused() {
    let update = "v16 = load.f16 notrap little region1 v11\n v17 = bitcast.i16 v16\n v20 = uextend.i32 v17";
    let scalar = heap_loop("notrap", "", update, RETURN);
    let mut after = scalar.clone();
    assert_eq!(vectorize(&mut after), Some(Reason::UnsupportedType));
    assert_eq!(after.to_string(), scalar.to_string());
}

#[test]
fn invalid_code_is_an_error() {
    let isa = isa::lookup_by_name("x86_64").unwrap().finish(settings::Flags::new(settings::builder())).unwrap();
    let error = vplan_cranelift::vectorize(&mut heap_loop("notrap", "", "v20 = iadd v12, v10", RETURN), &*isa);
    assert!(matches!(error, Err(vplan_cranelift::Error::Invalid(_))));
}

/// A real trap would end the test, so this interprets the function that Cranelift's is written from.
#[test]
fn a_trap_comes_at_the_same_access_with_the_same_memory() {
    let text = "function %f(i64, i64, i64) {
        block0(v0: i64, v1: i64, v2: i64):
            v3 = iconst.i64 0
            jump block1(v3)
        block1(v4: i64):
            v5 = iadd v0, v4
            v6 = iadd v1, v4
            v7 = ireduce.i32 v4
            store v7, v5
            store v7, v6
            v8 = iconst.i64 4
            v9 = iadd v4, v8
            v10 = icmp ne v9, v2
            brif v10, block1(v9), block2
        block2:
            return
        }";
    let scalar = vplan_cranelift::model(&cranelift_reader::parse_functions(text).unwrap()[0]);
    let (mut vector, options) = (scalar.clone(), Options::default());
    let mut context = Context::new(vplan_cranelift::target(&*jit::host().unwrap()), &options);
    assert!(Pipeline::parse("loop-vectorize").unwrap().run(&mut vector, &mut context).unwrap().changed);
    for offset in [0, 2, 4, 36, 4090] {
        let outcomes = [&scalar, &vector].map(|function| {
            let mut memory = Memory::default();
            let [long, short] = [3, 2].map(|pages| memory.allocate(4096 * pages, 4096));
            let arguments = [Some(long), Some(short + offset), Some(1 << 20)];
            let stop = Interpreter::new(function).run(&mut memory, &arguments).unwrap_err();
            assert!(matches!(function.inst(stop.value).unwrap().kind, InstKind::Store(access) if access.may_trap));
            assert!(
                matches!(stop.trap, Trap::OutOfBounds(_)) && memory.load(long + 400, Scalar::I32, 1) == Ok(Some(400))
            );
            (stop, memory)
        });
        assert_eq!(outcomes[0].0, outcomes[1].0);
        assert_eq!(outcomes[0].1.refines(&outcomes[1].1).and(outcomes[1].1.refines(&outcomes[0].1)), Ok(()));
    }
}

/// It compiles only if the types can go to another thread.
const _: fn() = || {
    use vplan_vectorize::{Chain, Context, Outcome, Pipeline, Registry, vplan::Plan, vplan_ir::Function};
    fn is_send<T: Send>() {}
    is_send::<(Function, Plan, Chain, Context<'_>, Outcome, Pipeline, Registry)>();
    is_send::<(vplan_cranelift::Error, vplan_cranelift::jit::Compiled)>();
};

#[test]
fn a_parameter_that_is_always_one_constant_stays_defined_before_its_users() {
    let end = "v30 = iconst.i32 7\n jump block3(v30)\n block3(v31: i32):\n jump block4\n block4:\n v32 = iadd v31, v20\n return v32";
    assert_vectorized_alike(&heap_loop("notrap", "", ADD, end));
}

#[test]
fn a_hosts_operation_is_an_error_that_leaves_the_function_as_it_was() {
    use vplan_ir::target::Price;
    use vplan_ir::{BinaryOp, HostForm, HostOp, Op};
    use vplan_vectorize::vplan::transform::Pass;

    let form = HostForm::new(&[Scalar::I32; 2], Scalar::I32, 4, Price::FREE);
    let op = HostOp::new("times", [form], |_, bits| bits[0] * bits[1]).unwrap();
    let pass = Pass::on_template("use-times", move |plan, _| {
        for id in plan.recipes_in(plan.main_loop()) {
            if let Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) = plan[id].as_op()
                && let Some(product) = plan.before(id).host_op(&op, &[left, right])
            {
                plan.replace_uses(plan[id].results()[0], product);
            }
        }
    });
    let mut options = Options::default();
    options.plan_passes.add(pass).unwrap();
    let isa = jit::host().unwrap();
    let source = heap_loop("notrap", "", "v20 = imul v12, v12", "return v2");
    let mut function = source.clone();
    let mut context = Context::new(vplan_cranelift::target(&*isa), &options);
    let error = vplan_cranelift::vectorize_with(&mut function, &*isa, &mut context).unwrap_err();
    assert_eq!(error.to_string(), "Cranelift cannot compile the host's operation `times`");
    assert_eq!(function, source);
}

#[test]
fn a_constant_outlives_the_loop_that_defined_it() {
    let mut function = heap_loop("notrap", "v30 = iconst.i32 64", ADD, "v31 = iadd v20, v30\nreturn v31");
    function =
        cranelift_reader::parse_functions(&function.to_string().replace("v14, v2", "v14, v30")).unwrap().remove(0);
    assert_vectorized_alike(&function);
}
