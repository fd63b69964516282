//! The ISA flags of x86-64 decide what is emitted, and at what price.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, Function, LibCall};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use vplan_cranelift::jit::Compiled;
use vplan_ir::target::Work;
use vplan_ir::{Access, Builder, Inst, InstKind, Intrinsic, Scalar, Type};
use vplan_vectorize::Options;

const LEVELS: [&str; 8] = [
    "",
    "ssse3",
    "sse41",
    "sse42",
    "sse42 has_avx",
    "sse42 has_avx has_avx2",
    "x86-64-v3",
    // To Cranelift this does not imply SSSE3.
    "has_sse41 has_avx has_avx2",
];

fn x86(flags: &str) -> OwnedTargetIsa {
    let mut builder = isa::lookup_by_name("x86_64").unwrap();
    flags.split_whitespace().for_each(|flag| builder.enable(flag).unwrap());
    builder.finish(settings::Flags::new(settings::builder())).unwrap()
}

fn libcalls(function: &Function, isa: &OwnedTargetIsa) -> Vec<LibCall> {
    let mut context = Context::for_function(function.clone());
    let code = context.compile(&**isa, &mut ControlPlane::default()).unwrap();
    let calls = code.buffer.relocs().iter().filter_map(|relocation| match relocation.target {
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => Some(call),
        _ => None,
    });
    calls.collect()
}

/// A loop in which `body` loads `v11` from `v10` and makes `v20`. It may use the last `v11` as `v5`. The address moves
/// by `step` bytes, and the results are stored one after the other.
fn map_loop(ty: &str, size: i64, step: i64, body: &str) -> Function {
    let text = format!(
        "function %f(i64, i64, i64, {ty}) {{
        block0(v0: i64, v1: i64, v2: i64, v30: {ty}):
            v3 = iconst.i64 0
            jump block1(v3, v30)
        block1(v4: i64, v5: {ty}):
            v6 = iconst.i64 {step}
            v7 = imul v4, v6
            v10 = iadd v1, v7
            {body}
            v8 = iconst.i64 {size}
            v9 = imul v4, v8
            v21 = iadd v0, v9
            store notrap v20, v21
            v22 = iconst.i64 1
            v23 = iadd v4, v22
            v24 = icmp ne v23, v2
            brif v24, block1(v23, v11), block2
        block2:
            return
        }}"
    );
    cranelift_reader::parse_functions(&text).unwrap().remove(0)
}

fn run(function: &Function) -> Vec<u8> {
    let input: Vec<u8> = (0..2000_u32).map(|index| (index * index / 7 % 120) as u8).collect();
    let mut output = vec![0; 1000];
    let compiled = Compiled::with_isa(function, x86("")).unwrap();
    // SAFETY: 101 steps of at most 8 bytes, either way from the middle of the input, stay inside both.
    unsafe { compiled.call(&[output.as_mut_ptr() as u64, input[1000..].as_ptr() as u64, 101, 0]) };
    output
}

#[test]
fn vector_code_needs_no_libcall_that_the_scalar_code_does_not() {
    let loops = [
        map_loop("i8", 1, -1, "v11 = load.i8 notrap v10\n v20 = bnot v11"),
        map_loop("i8", 1, 1, "v11 = load.i8 notrap v10\n v20 = isub v11, v5"),
        map_loop("i16", 2, 6, "v11 = load.i16 notrap v10\n v12 = load.i16 notrap v10+4\n v20 = iadd v11, v12"),
        map_loop("i32", 4, 4, "v11 = load.i32 notrap v10\n v20 = bswap v11"),
        map_loop("f32", 4, 4, "v11 = load.f32 notrap v10\n v12 = floor v11\n v20 = fma v11, v12, v5"),
    ];
    let mut options = Options::default();
    (options.force_vf, options.force_uf) = (Some(16), Some(1));
    for (scalar, flags) in itertools::iproduct!(&loops, LEVELS) {
        let isa = x86(flags);
        let mut vector = scalar.clone();
        let mut context = vplan_vectorize::Context::new(vplan_cranelift::target(&*isa), &options);
        let remarks = vplan_cranelift::vectorize_with(&mut vector, &*isa, &mut context).unwrap();
        assert_eq!(remarks[0].reason(), None, "{scalar}");
        let needed = libcalls(scalar, &isa);
        assert!(libcalls(&vector, &isa).iter().all(|call| needed.contains(call)), "with `{flags}`: {vector}");
        if flags.is_empty() {
            assert_eq!(run(&vector), run(scalar), "{vector}");
        }
    }
}

#[test]
fn sse2_alone_does_any_shuffle() {
    let isa = x86("");
    let input: Vec<u8> = (1..=64).collect();
    for (element, step) in itertools::iproduct!([Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64], 0..10) {
        let size = element.bytes() as usize;
        let lanes = 32 / size as u32;
        let pick = |lane: u32| match step {
            0 => Some(lane / 2 + lane % 2 * lanes),
            1 => Some(lanes - 1 - lane),
            9 => (lane % 3 != 1).then_some((lane * lane + 3) % (2 * lanes)),
            _ => Some((lane * (step - 1) + step) % (2 * lanes)),
        };
        let picks: Vec<_> = (0..lanes).map(pick).collect();

        let mut function = vplan_ir::Function::new("f", &[Scalar::Ptr.into(); 3], Type::VOID);
        let entry = function.add_block();
        let pointers = function.arguments().to_vec();
        let mut builder = Builder::new(&mut function, entry);
        let ty = Type::vector(element, lanes);
        let sides = [1, 2].map(|side| builder.load(ty, pointers[side], Access::aligned(1)));
        let shuffled = builder.push(Inst::new(InstKind::Shuffle(picks.as_slice().into()), &sides), ty);
        builder.store(pointers[0], shuffled, Access::aligned(1));
        builder.ret(None);

        let compiled = Compiled::with_isa(&vplan_cranelift::translate(&function, &*isa).unwrap(), isa.clone()).unwrap();
        assert_eq!(compiled.libcalls(), []);
        let mut output = [0_u8; 32];
        // SAFETY: it moves 32 bytes at each address.
        unsafe { compiled.call(&[output.as_mut_ptr() as u64, input.as_ptr() as u64, input[32..].as_ptr() as u64]) };
        for (found, pick) in output.chunks(size).zip(&picks) {
            assert!(pick.is_none_or(|pick| *found == input[pick as usize * size..][..size]), "{element}: {picks:?}");
        }
    }
}

#[test]
fn sse2_alone_is_vectorized_where_it_pays() {
    let is_vectorized =
        |mut function: Function| vplan_cranelift::vectorize(&mut function, &*x86("")).unwrap()[0].decision.is_some();
    assert!(is_vectorized(map_loop("f32", 4, 4, "v11 = load.f32 notrap v10\n v20 = fmul v11, v11")));
    assert!(is_vectorized(map_loop("i16", 2, -2, "v11 = load.i16 notrap v10\n v20 = imul v11, v11")));
    assert!(!is_vectorized(map_loop("f32", 4, 4, "v11 = load.f32 notrap v10\n v20 = floor v11")));
}

#[test]
fn each_flag_lowers_the_price_of_what_it_adds() {
    for (without, with, work, element) in [
        ("", "ssse3", Work::Deinterleave(3), Scalar::I8),
        ("ssse3", "sse41", Work::Op(Intrinsic::Floor.into()), Scalar::F32),
        ("sse42 has_avx", "sse42 has_avx has_fma", Work::Op(Intrinsic::Fma.into()), Scalar::F32),
    ] {
        let price = |flags| vplan_cranelift::target(&*x86(flags)).unwrap().price(work, element, 16).weight();
        assert!(price(with) < price(without), "{work}");
    }
}

#[test]
fn a_libcall_that_nothing_defines_is_an_error() {
    let text = "function %f(i64) {
        block0(v0: i64):
            v1 = load.i8x16 v0
            v2 = swizzle v1, v1
            store v2, v0
            return
        }";
    let function = cranelift_reader::parse_functions(text).unwrap().remove(0);
    let error = Compiled::with_isa(&function, x86("")).err().unwrap();
    assert_eq!(error.to_string(), "Cranelift cannot compile it: nothing defines the libcall X86Pshufb");
}

#[test]
fn sse2_compares_floats_that_are_not_aligned() {
    for (ty, size, bits, condition) in
        [("f32", 4, "i32", "lt"), ("f32", 4, "i32", "gt"), ("f64", 8, "i64", "lt"), ("f64", 8, "i64", "gt")]
    {
        let body = format!(
            "v11 = load.{ty} notrap v10\n v12 = {ty}const 0x1.0p-20\n v13 = fcmp {condition} v11, v12\n v20 = uextend.{bits} v13"
        );
        let scalar = map_loop(ty, size, size, &body);
        let mut vector = scalar.clone();
        let remarks = vplan_cranelift::vectorize(&mut vector, &*x86("")).unwrap();
        assert!(remarks[0].decision.is_some(), "{vector}");
        assert_eq!(run(&vector), run(&scalar), "{vector}");
    }
}
