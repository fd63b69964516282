//! The guards and the instructions that a function gets follow from its CPU and its features together.

use itertools::Itertools;
use vplan_ir::{Access, Builder, Function, Inst, InstKind, Scalar, Type};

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
        define void @f({parameters}) "target-cpu"="{cpu}" "target-features"="{features}" {{ ret void }}"#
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
