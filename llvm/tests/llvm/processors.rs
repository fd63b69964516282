//! The guards and the instructions that a function gets follow from its CPU and its features together.

use itertools::Itertools;
use vplan_ir::{Access, BinaryOp, Builder, Function, Gep, GepStep, Inst, InstKind, Scalar, Type};

use crate::support::{assert_has, canonical, rewrite, run};

const X86: &str = "x86_64-linux-gnu";
/// What rustc lists for `-Ctarget-feature=+aes`, whatever the CPU.
const AES: &str = "+aes,+sse,+sse2";

/// A function with these parameters, and whatever `add` puts before its end.
fn written(machine: (&str, &str, &str), parameters: &str, add: impl Fn(&mut Builder<'_>)) -> String {
    let (triple, cpu, features) = machine;
    let text = format!(
        r#"target triple = "{triple}"
        target datalayout = "e"
        define void @f({parameters}) "target-cpu"="{cpu}" "target-features"="{features}" #0 {{ ret void }}
        attributes #0 = {{ "min-legal-vector-width"="0" }}"#
    );
    rewrite(&text, |function: &mut Function| {
        let entry = function.entry().unwrap();
        add(&mut Builder::new(function, entry));
    })
}

#[test]
fn a_masked_load_is_fenced_wherever_there_may_be_avx512() {
    for (machine, is_fenced) in [
        ((X86, "x86-64-v4", AES), true),
        ((X86, "znver4", AES), true),
        ((X86, "znver99", AES), true),
        ((X86, "x86-64", "+sse2,+avx512bw"), true),
        (("amd64-freebsd", "skx", ""), true),
        (("", "", ""), true),
        ((X86, "znver3", AES), false),
        ((X86, "znver4", "-avx512f"), false),
        ((X86, "znver99", "-avx2"), false),
        (("aarch64-linux-gnu", "", ""), false),
    ] {
        let output = written(machine, "ptr %p, <8 x i1> %m", |ir| {
            let (address, mask) = ir.function.arguments().iter().copied().collect_tuple().unwrap();
            let idle = ir.poison(Type::vector(Scalar::I32, 8));
            ir.masked_load(address, mask, idle, Access::aligned(4));
        });
        assert_eq!(output.contains("llvm.arithmetic.fence"), is_fenced, "{output}");
    }
}

#[test]
fn a_packed_store_takes_the_best_form_of_its_cpu() {
    for (cpu, features, instruction) in [
        ("x86-64-v3", AES, "vpermps"),
        ("znver4", AES, "vpcompressd"),
        ("znver4", "-avx512f", "vpermps"),
        ("x86-64-v2", AES, "pextrd"),
    ] {
        let output = written((X86, cpu, features), "ptr %p, <8 x i32> %x, <8 x i1> %m", |ir| {
            let mut access = Access::aligned(4);
            access.is_packed = true;
            let operands = ir.function.arguments().to_vec();
            ir.push(Inst::new(InstKind::MaskedStore(access), &operands), Type::VOID);
        });
        canonical(&output);
        assert_has(&run("llc-22", &output).replace("vpermd", "vpermps"), &[instruction]);
    }
}

/// The shuffles of a scan of bytes, each with an operation on either side.
#[test]
fn a_byte_that_is_spread_over_a_register_does_not_hang_the_back_end() {
    let last_of_lower_half =
        |half: u32| (0..64).map(move |lane| if lane & half == 0 { lane } else { lane / half * half - 1 });
    let shuffles = [vec![63; 64], vec![31; 64], last_of_lower_half(16).collect(), last_of_lower_half(32).collect()];
    let spread = |cpu: &str| {
        written((X86, cpu, ""), "ptr %p, <64 x i8> %x, <64 x i8> %y", |ir| {
            ir.function.attrs.needed_vector_bits = 512;
            let (address, mut bytes, other) = ir.function.arguments().iter().copied().collect_tuple().unwrap();
            for picks in &shuffles {
                let mixed = ir.op(BinaryOp::Xor, &[bytes, other]);
                let shuffled = ir.permute(mixed, picks.iter().copied());
                bytes = ir.op(BinaryOp::Add, &[shuffled, shuffled]);
            }
            ir.store(address, bytes, Access::aligned(1));
        })
    };
    for cpu in ["znver4", "icelake-server"] {
        // The limit on CPU time turns a hang into a failure.
        let assembly = run("prlimit --cpu=20 clang-22 -xir -w -O2 -S -o - -", &spread(cpu));
        assert_eq!(assembly.matches("vpermb").count(), shuffles.len(), "{assembly}");
    }
    assert!(!spread("x86-64-v4").contains("fence"));
}

#[test]
fn a_product_of_eight_long_lanes_does_not_crash_the_back_end() {
    let longs = Type::vector(Scalar::I64, 8);
    let product = |cpu: &str, factor: &str, is_address: bool| {
        written((X86, cpu, ""), &format!("ptr %p, <8 x {factor}> %x"), |ir| {
            let (address, narrow) = ir.function.arguments().iter().copied().collect_tuple().unwrap();
            let wide = ir.resize(narrow, Scalar::I64, false);
            let twelve = ir.function.splat_bits(longs, 12);
            let scaled = InstKind::Gep(Gep::new([GepStep::Scaled(12)], None));
            let product = match is_address {
                true => ir.push(Inst::new(scaled, &[address, wide]), longs.with_element(Scalar::Ptr)),
                false => ir.op(BinaryOp::Mul, &[wide, twelve]),
            };
            ir.store(address, product, Access::aligned(8));
        })
    };
    for (cpu, factor, is_address, has_whole_registers) in [
        ("sapphirerapids", "i40", false, true),
        ("icelake-server", "i40", true, true),
        ("icelake-server", "i32", false, false),
        ("skylake-avx512", "i40", false, false),
    ] {
        let output = product(cpu, factor, is_address);
        assert_eq!(output.contains(r#""min-legal-vector-width"="512""#), has_whole_registers, "{output}");
        run("llc-22", &output);
    }
}
