//! Triples, CPU names and features give the target that LLVM compiles for.

use std::io::Write;
use std::process::{Command, Stdio};

use itertools::Itertools;
use vplan_ir::target::{Feature, Price, Processor, Target, UnknownTarget, Work};
use vplan_ir::{GroupSum, Intrinsic, Scalar};

const X86: &str = "x86_64-unknown-linux-gnu";
const ARM: &str = "aarch64-unknown-linux-gnu";

fn bits(triple: &str, cpu: &str, features: &str, preferred: Option<u32>) -> u32 {
    Target::for_machine(triple, Some(cpu), None, Some(features), preferred).unwrap().vector_bits
}

/// Standard output, then standard error.
fn run(program: &str, args: &[&str], input: &str) -> String {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("this test needs {program}: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{program} failed: {text}");
    text
}

/// The CPUs that clang takes for `triple`. It lists them when it is given another.
fn clang_cpus(triple: &str) -> Vec<String> {
    let args = ["-cc1", "-triple", triple, "-target-cpu", "none", "-fsyntax-only"];
    let output = Command::new("clang-22").args(args).stdin(Stdio::null()).output().expect("this test needs clang-22");
    let message = String::from_utf8(output.stderr).unwrap();
    let (_, list) = message.split_once("values are: ").expect(&message);
    list.trim().split(", ").map(str::to_owned).collect()
}

/// Whether a target has each of the things that [`compiled`] looks for.
fn claimed(triple: &str, target: &Target) -> Vec<bool> {
    let can = |work, element, lanes| target.price(work, element, lanes) != Price::IMPOSSIBLE;
    let is_quick = |op: Intrinsic| target.price(Work::Op(op.into()), Scalar::F32, 4).throughput().as_f64() < 10.0;
    let dot = |sum| can(Work::GroupSum(sum), Scalar::I8, 16);
    if triple == ARM {
        return vec![dot(GroupSum::DotSignedBytes), dot(GroupSum::DotMixedBytes)];
    }
    vec![
        target.vector_bits == 512,
        target.vector_bits == 256,
        can(Work::Gather, Scalar::I32, 8),
        can(Work::Scatter, Scalar::I32, 8),
        can(Work::MaskedStore, Scalar::I8, 16),
        is_quick(Intrinsic::Fma),
        is_quick(Intrinsic::Floor),
        dot(GroupSum::DotMixedBytes),
    ]
}

/// What llc really emits under each of these function attributes.
fn compiled(triple: &str, attributes: &[String]) -> Vec<Vec<bool>> {
    let x86_body = "%v = load <16 x float>, ptr %p
        %w = fadd <16 x float> %v, %v
        store volatile <16 x float> %w, ptr %p
        %a = getelementptr i32, ptr %p, <8 x i32> %i
        %g = call <8 x i32> @llvm.masked.gather(<8 x ptr> %a, <8 x i1> splat (i1 true), <8 x i32> poison)
        call void @llvm.masked.scatter(<8 x i32> %i, <8 x ptr> %a, <8 x i1> splat (i1 true))
        store volatile <8 x i32> %g, ptr %p
        %m = icmp eq <16 x i8> %x, %y
        call void @llvm.masked.store(<16 x i8> %x, ptr %p, <16 x i1> %m)
        %fma = call float @llvm.fma(float %f, float %f, float %f)
        %floor = call float @llvm.floor(float %fma)
        store volatile float %floor, ptr %p";
    let dot_body = "%sx = sext <16 x i8> %x to <16 x i32>
        %ux = zext <16 x i8> %x to <16 x i32>
        %sy = sext <16 x i8> %y to <16 x i32>
        %signed = mul <16 x i32> %sx, %sy
        %mixed = mul <16 x i32> %ux, %sy
        %s = call i32 @llvm.vector.reduce.add(<16 x i32> %signed)
        %u = call i32 @llvm.vector.reduce.add(<16 x i32> %mixed)
        store volatile i32 %s, ptr %p
        store volatile i32 %u, ptr %p";
    let body = format!("{}\n{dot_body}\nret void", if triple == X86 { x86_body } else { "" });
    let head = "(ptr %p, <8 x i32> %i, <16 x i8> %x, <16 x i8> %y, float %f) \"min-legal-vector-width\"=\"0\"";
    let module =
        attributes.iter().enumerate().map(|(n, own)| format!("define void @probe{n}{head} {own} {{ {body} }}"));
    let assembly = run("llc-22", &["-mtriple", triple, "-asm-verbose=false"], &module.format("\n").to_string());
    let found = |code: &str| {
        let has = |text| code.contains(text);
        let has_line = |a, b| code.lines().any(|line| line.contains(a) && line.contains(b));
        if triple == ARM {
            return vec![has("\tsdot"), has("usdot")];
        }
        let (add_512, add_256) = (has_line("addps", "zmm"), has_line("addps", "ymm"));
        let masks_bytes = has_line("vmovdqu8", "{%k");
        vec![
            add_512,
            add_256,
            has("gather"),
            has("scatter"),
            masks_bytes,
            has("vfmadd"),
            has("roundss"),
            has("vpdpbusd"),
        ]
    };
    assembly.split("\nprobe").skip(1).map(found).collect()
}

#[test]
fn every_cpu_of_clangs_can_do_what_the_back_end_does_for_it() {
    for triple in [X86, ARM] {
        let cpus = clang_cpus(triple);
        assert!(cpus.len() > 60, "{cpus:?}");
        let attributes = cpus.iter().map(|cpu| format!("\"target-cpu\"=\"{cpu}\"")).collect_vec();
        let wrong = cpus.iter().zip_eq(compiled(triple, &attributes)).filter_map(|(cpu, expected)| {
            let target = Target::for_machine(triple, Some(cpu), None, None, None).unwrap();
            let (is_known, claimed) = (target.name == cpu || cpu == "generic", claimed(triple, &target));
            (!is_known || claimed != expected)
                .then(|| format!("{cpu} as {}: {claimed:?}, not {expected:?}", target.name))
        });
        assert_eq!(wrong.collect_vec(), [""; 0]);
    }
}

#[test]
fn features_and_tuning_apply_as_in_the_back_end() {
    let cases = [
        ("x86-64", "generic", "+sse4.1"),
        ("x86-64", "generic", "+avx2"),
        ("x86-64", "generic", "+xop"),
        ("x86-64", "generic", "+avx512f"),
        ("x86-64", "generic", "+avx512vbmi,+avx512vl"),
        ("x86-64", "generic", "+avx10.1"),
        ("x86-64", "skx", "+avx512vl"),
        ("x86-64", "generic", "+avx2,-avx,+fma"),
        ("x86-64-v3", "skylake", ""),
        ("x86-64-v3", "x86-64-v3", "-avx"),
        ("x86-64-v3", "x86-64-v3", "+avxvnni,-fma"),
        ("x86-64-v4", "generic", ""),
        ("x86-64-v4", "x86-64-v4", "-prefer-256-bit"),
        ("skylake", "generic", ""),
        ("skylake", "skylake", "-avx2"),
        ("skx", "skx", "+prefer-no-gather,+prefer-no-scatter"),
        ("znver4", "znver4", "+prefer-256-bit"),
        ("znver4", "znver4", "-f16c"),
        ("znver4", "znver4", "-ssse3"),
    ];
    let attributes = cases.map(|(cpu, tune, list)| {
        format!("\"target-cpu\"=\"{cpu}\" \"tune-cpu\"=\"{tune}\" \"target-features\"=\"{list}\"")
    });
    for (case @ (cpu, tune, list), expected) in cases.into_iter().zip_eq(compiled(X86, &attributes)) {
        let target = Target::for_machine(X86, Some(cpu), Some(tune), Some(list), None).unwrap();
        assert_eq!(claimed(X86, &target), expected, "{case:?}");
    }
}

const X86_FEATURES: [(Feature, &str); 11] = [
    (Feature::Sse2, "sse2"),
    (Feature::Ssse3, "ssse3"),
    (Feature::Avx, "avx"),
    (Feature::Avx2, "avx2"),
    (Feature::AvxVnni, "avxvnni"),
    (Feature::Avx512F, "avx512f"),
    (Feature::Avx512Vl, "avx512vl"),
    (Feature::Avx512Bw, "avx512bw"),
    (Feature::Avx512Vbmi, "avx512vbmi"),
    (Feature::Avx512Ifma, "avx512ifma"),
    (Feature::Avx512Vnni, "avx512vnni"),
];

/// The CPUs and the features that the x86 back end of an LLVM lists.
fn x86_names(version: u32) -> [Vec<String>; 2] {
    let help = run(&format!("llc-{version}"), &["-mtriple", X86, "-mcpu=help"], "");
    let parts = help.split_once("Available features").expect(&help);
    <[&str; 2]>::from(parts)
        .map(|part| part.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim().to_owned())).collect())
}

/// Which of [`X86_FEATURES`] LLVM finds in each CPU with its list. It inlines a callee only if the caller has all its
/// features, so each caller keeps the calls of those that it lacks.
fn resolved_by_llvm(version: u32, machines: &[(&str, String)]) -> Vec<[bool; X86_FEATURES.len()]> {
    let attributes = |cpu: &str, list: &str| format!("\"target-cpu\"=\"{cpu}\" \"target-features\"=\"{list}\"");
    // Some features bring `evex512` along in LLVM 19, unless the list speaks of it.
    let callees = X86_FEATURES.map(|(_, name)| {
        format!("define void @{name}() {} {{ ret void }}\n", attributes("i386", &format!("+{name},-evex512")))
    });
    let calls = X86_FEATURES.map(|(_, name)| format!("call void @{name}()\n")).concat();
    let callers = machines
        .iter()
        .enumerate()
        .map(|(n, (cpu, list))| format!("define void @caller{n}() {} {{ {calls} ret void }}\n", attributes(cpu, list)));
    // A triple of 32 bits takes every CPU.
    let module: String = callees.into_iter().chain(callers).collect();
    let inlined = run(&format!("opt-{version}"), &["-mtriple=i386-linux-gnu", "-passes=inline", "-S"], &module);
    let found = |caller: &str| X86_FEATURES.map(|(_, name)| !caller.contains(&format!("@{name}()")));
    inlined.split("@caller").skip(1).map(found).collect()
}

#[test]
fn every_x86_cpu_and_feature_of_llvms_resolves_as_in_the_back_end() {
    for version in [19, 22] {
        let [cpus, features] = x86_names(version);
        assert!(cpus.len() > 100 && features.len() > 100, "{cpus:?} {features:?}");
        let mut machines = cpus.iter().map(|cpu| (cpu.as_str(), String::new())).collect_vec();
        // The callees need x87. In LLVM 19 one feature implied more than it does now, which vplan does not count on.
        let has_changed = |name: &str| version == 19 && name == "avx512fp16";
        for feature in features.iter().filter(|name| !name.ends_with("-mode") && *name != "x87" && !has_changed(name)) {
            machines.push(("x86-64", format!("+{feature}")));
            machines.push(("sapphirerapids", format!("-{feature}")));
        }
        let mut wrong = Vec::new();
        for ((cpu, list), mut expected) in machines.iter().zip_eq(resolved_by_llvm(version, &machines)) {
            // 64-bit mode brings SSE2 along.
            expected[0] |= list.is_empty();
            let processor = Processor::resolve(X86, Some(cpu), None, Some(list));
            let sure = X86_FEATURES.map(|(feature, _)| processor.has(feature));
            let possible = X86_FEATURES.map(|(feature, _)| processor.may_have(feature));
            // The table leaves out the CPUs that run no 64-bit code, none of which has SSSE3.
            let is_left_out = !possible.contains(&false) && !expected[1..].contains(&true) && list.is_empty();
            if !is_left_out && (sure != expected || possible != expected) {
                wrong.push(format!("LLVM {version}, {cpu} {list}: {sure:?} to {possible:?}, not {expected:?}"));
            }
        }
        assert_eq!(wrong, [""; 0]);
    }
}

#[test]
fn a_processor_that_is_not_known_may_have_all_that_is_not_turned_off() {
    let avx512 = |triple, cpu, list| {
        let processor = Processor::resolve(triple, cpu, None, list);
        [Processor::has, Processor::allows, Processor::may_have].map(|ask| ask(&processor, Feature::Avx512F))
    };
    assert_eq!(avx512(X86, Some("znver99"), Some("+sse,+sse2")), [false, false, true]);
    assert_eq!(avx512(X86, Some("znver99"), Some("-avx2")), [false; 3]);
    assert_eq!(avx512(X86, Some("znver99"), Some("+avx512bw")), [true; 3]);
    assert_eq!(avx512(X86, None, Some("+sse2")), [false, false, true]);
    assert_eq!(avx512("amd64-freebsd", None, None), [false, true, true]);
    assert_eq!(avx512("", None, None), [false, false, true]);
    assert_eq!(avx512(ARM, None, None), [false; 3]);
}

#[test]
fn masked_stores_are_fast_only_on_cores_that_are_known_for_it() {
    let is_fast = |cpu, tune_cpu| Processor::resolve(X86, Some(cpu), tune_cpu, None).has_fast_masked_stores();
    assert!(is_fast("haswell", None) && is_fast("skylake", Some("generic")) && is_fast("x86-64-v3", Some("znver5")));
    assert!(!is_fast("x86-64-v3", Some("generic")) && !is_fast("skylake", Some("znver3")) && !is_fast("znver99", None));
}

#[test]
fn the_preferred_width_overrules_the_tuning_but_not_the_features() {
    assert_eq!(bits(X86, "x86-64-v4", "", Some(512)), 512);
    assert_eq!(bits(X86, "x86-64-v4", "", Some(0)), 256);
    assert_eq!(bits(X86, "znver4", "", Some(300)), 256);
    assert_eq!(bits(X86, "znver4", "", Some(128)), 128);
    assert_eq!(bits(X86, "znver4", "-evex512", Some(512)), 256);
    assert_eq!(bits(X86, "znver3", "", Some(512)), 256);
    let targets: Vec<_> = Target::NAMES.iter().map(|name| Target::named(name).unwrap()).collect();
    assert_eq!(
        targets.iter().map(|target| target.vector_bits).collect::<Vec<_>>(),
        [128, 128, 256, 512, 128, 128, 128]
    );
    assert_eq!(targets.iter().map(|target| target.name).collect::<Vec<_>>(), Target::NAMES);
}

#[test]
fn some_features_leave_no_vectors() {
    for features in ["-sse2", "-sse", "+soft-float"] {
        assert_eq!(bits(X86, "znver4", features, None), 0, "{features}");
    }
    for features in ["-neon", "-fp-armv8", "+neon,+strict-align"] {
        assert_eq!(bits(ARM, "neoverse-v2", features, None), 0, "{features}");
    }
}

#[test]
fn unknown_cpus_and_features_add_nothing() {
    assert_eq!(bits(X86, "znver99", "", None), 128);
    assert_eq!(bits(X86, "", "+teleport,,é,-,avx512f,+avx2", None), 256);
    assert_eq!(bits("arm64-apple-macosx14.0.0", "apple-m99", "", None), 128);
}

#[test]
fn other_machines_are_unknown_and_named() {
    let triples = ["x86_64-linux-gnux32", "i686-linux-gnu", "aarch64_be-linux-gnu", "aarch64-linux-gnu_ilp32"];
    for triple in triples.into_iter().chain(["arm64_32-apple-watchos", "riscv32-linux-gnu", ""]) {
        let error = Target::for_machine(triple, None, None, None, None).unwrap_err();
        assert!(error.to_string().contains(&format!("{triple:?}")), "{error}");
    }
    assert_eq!(Target::named("znver4").unwrap_err(), UnknownTarget::Name("znver4".into()));
}

#[test]
fn an_arm_core_is_priced_by_its_own_pipes() {
    let addition = |cpu: &str, tune: Option<&str>| {
        let target = Target::for_machine(ARM, Some(cpu), tune, None, None).unwrap();
        target.price(Work::Op(vplan_ir::BinaryOp::FAdd.into()), Scalar::F32, 4).throughput().as_f64()
    };
    // The N2 has two vector pipes, and the V1 and V2 have four.
    assert_eq!(addition("neoverse-n2", None), 0.5);
    assert_eq!(addition("neoverse-v1", None), 0.25);
    assert_eq!(addition("generic", Some("neoverse-v2")), 0.25);
    assert!(addition("apple-m1", None) < 0.5);
}

#[test]
fn webassembly_has_vectors_only_with_simd128() {
    assert_eq!(bits("wasm32-unknown-wasip1", "generic", "+simd128", None), 128);
    assert_eq!(bits("wasm32-unknown-wasip1", "generic", "", None), 0);
    assert!(Target::for_machine("wasm64-unknown-unknown", None, None, Some("+simd128"), None).is_err());
}
