//! What passes add or take away is written as IR that LLVM accepts.

use itertools::{Itertools, iproduct};
use vplan_ir::{
    Access, AliasTag, BinaryOp, Builder, CastOp, Constant, Flags, Function, Gep, GepStep, Goal, GroupSum, Inst,
    InstKind, IntPredicate, Intrinsic, Op, ReduceOp, Scalar, ScopeList, Type, Value,
};
use vplan_llvm::Module;

use crate::support::{
    SYNTAX, assert_has, block, canonical, inst, insts, read, rewrite, run, run_for_both, terminator, value,
};

fn at_entry(function: &mut Function) -> Builder<'_> {
    let entry = function.entry().unwrap();
    Builder::new(function, entry)
}

fn set_result(function: &mut Function, result: Value) {
    let ret = insts(function).last().unwrap().0;
    function.inst_mut(ret).unwrap().operands[0] = result;
}

/// Checks that both ends of the range of LLVM's versions read the text.
fn accepted(text: String) -> String {
    canonical(&text);
    run("clang-19 -xir -w -S -emit-llvm -o - -", &text);
    text
}

#[test]
fn new_instructions_and_their_declarations() {
    let function = "(ptr %p, i64 %i, <4 x i1> %m) {\n  ret void\n}\n";
    let text = format!(
        "define void @f{function}define void @g{function}declare fastcc <4 x i32> @known(<4 x i32>)
         !0 = !{{!1, !1, i64 0}}\n!1 = !{{!\"int\", !{{!\"C\"}}, i64 0}}\n!2 = !{{}}"
    );
    let output = accepted(rewrite(&text, |function| {
        let (p, i, m) = function.arguments().iter().copied().collect_tuple().unwrap();
        let (mut b, ints) = (at_entry(function), Type::vector(Scalar::I32, 4));
        let mut access = Access::aligned(4);
        (access.tag, access.excluded_scopes) = (Some(AliasTag(0)), Some(ScopeList(2)));
        let address = b.ptr_add(p, i, 4, Flags::INBOUNDS | Flags::NUSW);
        let loaded = b.load(ints, address, access);
        let masked = b.masked_load(address, m, loaded, access);
        let addresses = b.ptr_add(p, masked, 1, Flags::empty());
        let absolute = b.op_with(Intrinsic::Abs, Flags::NSW, &[masked]);
        let flipped = b.op_with(BinaryOp::Xor, Flags::NSW | Flags::FAST, &[absolute, masked]);
        let known = b.push(Inst::new(InstKind::CallVariant("known".into()), &[flipped]), ints);
        let new = b.push(Inst::new(InstKind::CallVariant("a \"b".into()), &[known]), ints);
        b.masked_store(addresses, new, m, access);
        b.reduce(ReduceOp::SMax, Flags::empty(), &[new]);
        let steps = Gep::new([GepStep::Scaled(24), GepStep::Field(8)], None);
        let field = b.int(Scalar::I32, 1);
        b.push(Inst::new(InstKind::Gep(steps), &[p, i, field]), Scalar::Ptr);
        b.push(Inst::new(InstKind::Alloca { bytes: 32, align: 8 }, &[]), Scalar::Ptr);
    }));
    assert_has(
        &output,
        &[
            "%v = getelementptr inbounds [4 x i8], ptr %p, i64 %i\n",
            "load <4 x i32>, ptr %v, align 4, !tbaa !0, !noalias !2\n",
            "@llvm.masked.load.v4i32.p0(ptr %v, i32 4, <4 x i1> %m, <4 x i32> %v.1), !tbaa !0",
            "call <4 x i32> @llvm.abs.v4i32(<4 x i32> %v.7, i1 true)",
            "= xor <4 x i32>",
            "call fastcc <4 x i32> @known(",
            "declare <4 x i32> @\"a \\22b\"(<4 x i32>)",
            "declare void @llvm.masked.scatter.v4i32.v4p0(<4 x i32>, <4 x ptr>, i32, <4 x i1>)",
            "%address = getelementptr [24 x i8], ptr %p, i64 %i\n  %v.18 = getelementptr i8, ptr %address, i64 8\n",
            "alloca [32 x i8], align 8",
        ],
    );
    assert_eq!(output.matches("declare").count(), 7);
}

#[test]
fn masked_accesses_take_the_form_that_the_module_has() {
    let undeclared = SYNTAX.replace("declare void @llvm.masked.store", "; ");
    for text in [SYNTAX, &undeclared] {
        let output = rewrite(text, |function| {
            if function.name == "vectors" {
                let [p, v, m] = ["p", "v", "m"].map(|name| value(function, name));
                at_entry(function).masked_store(p, v, m, Access::aligned(2));
            }
        });
        assert_has(&output, &[", ptr align 2 %p, <4 x i1> %m)"]);
        canonical(&output);
    }
}

#[test]
fn an_opaque_call_can_be_copied() {
    let text = "define i32 @f(i32 %x) {\n %y = tail call i32 @f(i32 noundef 7) nounwind, !note !{}\n ret i32 %y\n}";
    let output = accepted(rewrite(text, |function| {
        let copy = Inst::new(inst(function, "y").kind.clone(), &[value(function, "y")]);
        let copy = at_entry(function).push(copy, Scalar::I32);
        function.set_value_name(copy, "y");
    }));
    assert_has(&output, &["7) nounwind, !note !{}\n  %y.1 = tail call i32 @f(i32 noundef %y) nounwind\n"]);
}

#[test]
fn names_stay_unique_and_numbers_keep_rising() {
    let text = "define i32 @f(i32, i32 %v) {
        %2 = add i32 %0, 2
        %3 = add i32 %0, 3
        %4 = add i32 %0, 4
        %5 = add i32 %0, 5
        %6 = add i32 %0, 6
        %7 = add i32 %0, 7
        ret i32 %7
    }";
    let output = accepted(rewrite(text, |function| {
        let entry = function.entry().unwrap();
        let old = function.insts(entry).to_vec();
        function.retain_insts(entry, |value| value != old[1]);
        function.set_value_name(function.arguments()[0], "1 \"é");
        let first = function.add_block();
        function.move_block(first, Some(entry));
        Builder::new(function, first).jump(entry);
        function.set_value_name(old[3], "v");
    }));
    let name = "%\"1 \\22\\C3\\A9\"";
    assert_has(
        &output,
        &[&format!("@f(i32 {name}, i32 %v) {{\nbb:\n  br label %1\n\n1:\n  %2 = add i32 {name}, 2\n  %4 =")],
    );
    assert_has(&output, &["%v.1 = add", "%6 = add", "ret i32 %7"]);
}

#[test]
fn blocks_whose_address_is_taken_keep_their_names() {
    let text = "
        @all = constant [3 x ptr] [ptr blockaddress(@f, %1), ptr blockaddress(@f, %3), ptr blockaddress(@f, %6)]
        define i8 @f() {
          br label %1
        1:
          %2 = add i8 0, 2
          br label %3
        3:
          br label %4
        4:
          %5 = add i8 0, 5
          ret i8 %5
        6:
          ret i8 6
        }";
    let output = accepted(rewrite(text, |function| {
        let (_, one, three, four, six) = function.blocks().collect_tuple().unwrap();
        function.move_block(three, Some(one));
        function.move_block(four, Some(three));
        function.set_block_name(one, "renamed");
        function.remove_block(six);
    }));
    let body = "  br label %1\n\nbb:\n  %v = add i8 0, 5\n  ret i8 %v\n\n1:\n  %2 = add i8 0, 2\n  br label %3\n\n\
                3:\n  br label %bb\n\n6:\n  unreachable\n}";
    assert_has(&output, &[body]);
}

#[test]
fn debug_records_follow_removals() {
    let source = "int f(int x) { int unused = x * 3; int kept = x + 1; return kept ^ 9; }";
    let compile = "clang-22 -xc -O1 -g -fno-discard-value-names -Xclang -disable-llvm-passes -S -emit-llvm -o - -";
    let text = run("opt-22 -S -passes=mem2reg", &run(compile, source));
    assert_has(&text, &["#dbg_value(i32 %x,", "#dbg_value(i32 %mul,"]);
    let output = rewrite(&text, |function| {
        let (unused, kept) = (value(function, "mul"), value(function, "add"));
        function.retain_insts(function.entry().unwrap(), |value| value != unused);
        function.set_value_name(kept, "renamed");
    });
    let records =
        canonical(&output).split("#dbg_value(").skip(1).map(|rest| rest.split(',').next().unwrap()).join(", ");
    assert_eq!(records, "i32 %x, i32 poison, i32 %renamed");
}

const LOOPS: &str = r#"define void @f(i1 %c) #0 {
entry:
  br label %first
first:
  br i1 %c, label %first, label %latch, !llvm.loop !0, !prof !4
latch:
  br i1 %c, label %first, label %second, !llvm.loop !0
second:
  br i1 %c, label %second, label %third, !llvm.loop !5
third:
  br i1 %c, label %third, label %exit
exit:
  ret void
}
attributes #0 = { nounwind "min-legal-vector-width"="128" "key" }
!0 = distinct !{!0, !1, !2, !3, !{!"llvm.loop.vectorize.scalable.enable", i1 false}}
!1 = !{!"llvm.loop.mustprogress"}
!2 = !{!"llvm.loop.vectorize.width", i32 4}
!3 = !{!"llvm.loop.unroll.count", i32 2}
!4 = !{!"branch_weights", i32 9, i32 1}
!5 = distinct !{!5, !{!"llvm.loop.disable_nonforced"}}"#;

#[test]
fn loop_hints_and_branch_weights() {
    let function = read(LOOPS, "f");
    assert_eq!(function.loop_hints(terminator(&function, "second")).unwrap().vectorize, Some(false));
    let output = accepted(rewrite(LOOPS, |function| {
        let [first, latch, second, third] =
            ["first", "latch", "second", "third"].map(|name| terminator(function, name));
        function.loop_hints_mut(first).is_vectorized = true;
        function.loop_hints_mut(latch).is_vectorized = true;
        function.take_loop_hints(second);
        (function.loop_hints_mut(third).no_unroll, function.loop_hints_mut(third).interleave) = (true, Some(2));
        function.set_branch_weights(first, &[3, u32::MAX]);
        function.set_branch_weights(third, &[3, u32::MAX]);
    }));
    assert_has(
        &output,
        &[
            "label %latch, !prof !6, !llvm.loop !7\n",
            "label %second, !llvm.loop !7\n",
            "label %second, label %third\n",
            "label %exit, !prof !6, !llvm.loop !8\n",
            "\n!6 = !{!\"branch_weights\", i32 3, i32 4294967295}\n",
            "!7 = distinct !{!7, !3, !{!\"llvm.loop.mustprogress\"}, !{!\"llvm.loop.isvectorized\", i32 1}}\n",
            "!8 = distinct !{!8, !{!\"llvm.loop.unroll.disable\"}, !{!\"llvm.loop.interleave.count\", i32 2}}\n",
        ],
    );
    let function = read(&output, "f");
    assert!(function.loop_hints(terminator(&function, "first")).unwrap().is_vectorized);
}

#[test]
fn a_branch_that_becomes_a_jump_loses_its_weights() {
    let output = accepted(rewrite(LOOPS, |function| {
        let (branch, latch) = (terminator(function, "first"), block(function, "latch"));
        *function.inst_mut(branch).unwrap() = Inst::new(InstKind::Jump, &[]).with_blocks(&[latch]);
        function.take_loop_hints(branch);
    }));
    assert_has(&output, &["br label %latch\n"]);
}

#[test]
fn wide_vectors_raise_the_legal_width() {
    let needing = |text: &str, bits| accepted(rewrite(text, |function| function.attrs.needed_vector_bits = bits));
    let raised = ["%c) #1 {", "attributes #1 = { nounwind \"min-legal-vector-width\"=\"512\" \"key\" }"];
    assert_has(&needing(LOOPS, 512), &raised);
    assert_has(&needing(LOOPS, 128), &["%c) #0 {"]);
    let inline = "define void @f() \"min-legal-vector-width\"=\"0\" {\n  ret void\n}";
    assert_eq!(needing(inline, 256), inline.replace('0', "256"));

    let module = Module::parse(LOOPS).unwrap();
    let mut read = module.read_function(0).unwrap();
    read.function.attrs.needed_vector_bits = 512;
    let shown = module.write_function_as(&read.source, &read.function).to_string();
    assert_has(&shown, &["%c) #new.0 {", "attributes #new.0 = {"]);
}

#[test]
fn text_that_no_compiler_writes_keeps_its_meaning() {
    let text = include_str!("../inputs/by-hand.ll");
    assert_eq!(canonical(&rewrite(text, |_| {})), canonical(text));
    let attrs = read(text, "typed_pointers").attrs;
    assert!(attrs.must_progress && attrs.goal == Goal::Size);
}

#[test]
fn a_new_attribute_group_takes_no_number_that_is_used_but_never_defined() {
    let text = r#"define void @f() #0 { call void @g() #1 ret void }
        declare void @g() #2
        attributes #0 = { cold }
        attributes #0 = { "min-legal-vector-width"="0" nounwind }"#;
    let output = rewrite(text, |function| function.attrs.needed_vector_bits = 512);
    assert_has(&output, &["@f() #3", r#"attributes #3 = { cold "min-legal-vector-width"="512" nounwind }"#]);
}

#[test]
fn orders_of_uses_are_dropped() {
    let text = "@g = global i8 0\ndefine void @f() {\n store i8 0, ptr @g\n store i8 1, ptr @g\n ret void\n}
                uselistorder ptr @g, { 1, 0 }";
    accepted(rewrite(text, |function| {
        let entry = function.entry().unwrap();
        let first = function.insts(entry)[0];
        function.retain_insts(entry, |value| value != first);
    }));
}

const SUMS: [GroupSum; 6] = [
    GroupSum::AbsDiffBytes,
    GroupSum::DotWords,
    GroupSum::DotSignedBytes,
    GroupSum::DotUnsignedBytes,
    GroupSum::DotMixedBytes,
    GroupSum::DotBytePairs,
];

#[test]
fn follow_ups_replace_the_properties_of_a_vectorized_loop() {
    // The properties of the one loop, by name, once it is a vector loop or a remainder.
    let properties = |list: &str, is_remainder: bool| {
        let text = format!(
            r#"define void @f(i1 %c) {{
              br label %loop
            loop:
              br i1 %c, label %loop, label %exit, !llvm.loop !0
            exit:
              ret void
            }}
            !0 = distinct !{{!0, !{{!"llvm.loop.unroll.disable"}}, !{{!"llvm.loop.licm_versioning.disable"}}, {list}}}
            !1 = !{{!"llvm.loop.unroll.count", i32 4}}
            !2 = !{{!"llvm.loop.pipeline.disable", i1 true}}
            !3 = distinct !{{!3, !{{!"llvm.loop.isvectorized"}}, !1}}"#
        );
        let output = canonical(&rewrite(&text, |function| {
            let latch = terminator(function, "loop");
            let hints = function.loop_hints_mut(latch);
            hints.is_vectorized = true;
            hints.is_remainder = is_remainder;
        }));
        output.split("\"llvm.loop.").skip(1).map(|rest| rest.split('"').next().unwrap()).sorted().join(" ")
    };
    let follow_up = |kind: &str, items: &str| format!("!{{!\"llvm.loop.vectorize.followup_{kind}\", {items}}}");
    let both = |list: &str| [false, true].map(|is_remainder| properties(list, is_remainder));
    let inherited = "isvectorized licm_versioning.disable unroll.disable unroll.runtime.disable";
    let unrolled = "isvectorized unroll.count";
    assert_eq!(both(&follow_up("all", "!1")), [unrolled; 2]);
    assert_eq!(both(&follow_up("all", "!3")), [unrolled; 2]);
    assert_eq!(both(&follow_up("all", r#"!{!"llvm.loop.unroll.full"}"#)), ["isvectorized unroll.full", "isvectorized"]);
    assert_eq!(both(&follow_up("vectorized", "!1")), [unrolled, inherited]);
    assert_eq!(both(&follow_up("epilogue", "!1")), [inherited, unrolled]);
    assert_eq!(
        both(&[follow_up("all", "!1"), follow_up("epilogue", "!2")].join(", ")),
        [unrolled, "isvectorized pipeline.disable unroll.count"]
    );
}

/// A function that returns a group sum of its arguments, or of these constants.
fn group_sum(sum: GroupSum, bits: u32, header: &str, attributes: &str, constants: Option<[&[u64]; 2]>) -> String {
    let vector = |lane: u8| Type::vector(Scalar::Int(lane), bits / u32::from(lane));
    let (operand, result) = (vector(sum.operand_bits()), vector(sum.result_bits()));
    let text = format!("{header}\ndefine {result} @f({operand}, {operand}) {attributes} {{ ret {result} poison }}");
    rewrite(&text, |function| {
        let arguments = [function.arguments()[0], function.arguments()[1]];
        let constant =
            |lanes: &[u64]| function.constant(operand, Constant::Lanes(lanes.iter().copied().map(Some).collect()));
        let [left, right] = constants.map_or(arguments, |constants| constants.map(constant));
        let total = at_entry(function).group_sum(sum, left, right);
        set_result(function, total);
    })
}

#[test]
fn portable_group_sums_compute_the_sums() {
    let left = [255, 128, 3, 0, 127, 200, 1, 9].repeat(2);
    let right = [255, 127, 250, 7, 128, 100, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2];
    let folded =
        |sum, left: &[u64], right: &[u64]| run("opt-22 -S -O1", &group_sum(sum, 128, "", "", Some([left, right])));
    let expected = [
        (GroupSum::AbsDiffBytes, "<i64 365, i64 721>"),
        (GroupSum::DotSignedBytes, "<i32 -16273, i32 -21855, i32 0, i32 18>"),
        (GroupSum::DotUnsignedBytes, "<i32 82031, i32 36257, i32 0, i32 18>"),
        (GroupSum::DotMixedBytes, "<i32 15983, i32 3745, i32 0, i32 18>"),
        (GroupSum::DotBytePairs, "<i16 16001, i16 -18, i16 3744, i16 1, i16 0, i16 0, i16 0, i16 18>"),
    ];
    for (sum, lanes) in expected {
        assert_has(&folded(sum, &left, &right), &[lanes]);
    }
    let words = [0x8000, 0x8000, 0xFFFF, 2, 0, 0, 3, 4];
    assert_has(&folded(GroupSum::DotWords, &words, &words), &["<i32 -2147483648, i32 5, i32 0, i32 25>"]);
}

#[test]
fn group_sums_become_the_processors_instructions() {
    let x86 = "+sse2,+ssse3,+avx2,+avx512bw,+avx512vl,+avx512vnni";
    let targets = [
        (
            "x86_64",
            x86,
            &[128, 256, 512][..],
            [Some("psadbw"), Some("pmaddwd"), None, None, Some("vpdpbusd"), Some("pmaddubsw")],
        ),
        ("x86_64", "+sse2", &[64, 256, 512], [None; 6]),
        ("aarch64", "+neon,+dotprod,+i8mm", &[64, 128], [None, None, Some("sdot"), Some("udot"), Some("usdot"), None]),
        ("aarch64", "+neon", &[128], [None; 6]),
    ];
    for (arch, features, widths, instructions) in targets {
        let header = format!("target triple = \"{arch}-linux-gnu\"");
        let attributes = format!(
            "\"target-features\"=\"{features}\" \"prefer-vector-width\"=\"256\" \"min-legal-vector-width\"=\"0\""
        );
        for (&bits, (sum, instruction)) in widths.iter().cartesian_product(SUMS.into_iter().zip(instructions)) {
            let text = group_sum(sum, bits, &header, &attributes, None);
            assert_eq!(text.contains("declare"), instruction.is_some(), "{text}");
            assert_has(&run("llc-22", &text), instruction.as_slice());
            if instruction.is_some() {
                accepted(text);
            }
        }
    }
    let declared =
        "target triple = \"x86_64\"\ndeclare <4 x i32> @llvm.x86.avx512.vpdpbusd.128(<4 x i32>, <16 x i8>, <16 x i8>)";
    assert_has(
        &canonical(&group_sum(GroupSum::DotMixedBytes, 128, declared, "", None)),
        &["zeroinitializer, <16 x i8> %0"],
    );
}

#[test]
fn fills_take_the_last_lane_that_is_on() {
    let cases: [(_, &[u64], [&[u64]; 2]); 5] = [
        (Scalar::I32, &[0, 0, 1, 0, 0, 1, 1, 0], [&[1, 2, 13, 13, 13, 16, 17, 17], &[17; 8]]),
        (Scalar::I32, &[1, 0, 0, 0, 0, 0, 0, 1], [&[11, 11, 11, 11, 11, 11, 11, 18], &[18; 8]]),
        (Scalar::I32, &[0; 8], [&[1, 2, 3, 4, 5, 6, 7, 8]; 2]),
        (Scalar::I64, &[0, 1, 0, 1], [&[1, 12, 12, 14], &[14; 4]]),
        (Scalar::I64, &[1, 0, 1, 0], [&[11, 11, 13, 13], &[13; 4]]),
    ];
    let machines = [("x86-64-v3", "+aes,+sse2", true), ("x86-64-v3", "-avx2", false), ("x86-64-v2", "+aes", false)];
    for ((element, mask, expected), is_total, (cpu, features, has_avx2)) in iproduct!(cases, [false, true], machines) {
        // Both words of a wide lane count.
        let scale = if element == Scalar::I64 { 1 << 33 | 1 } else { 1 };
        let ty = Type::vector(element, mask.len() as u32);
        let text = format!(
            "target triple = \"x86_64\"
             define {ty} @f() \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\" {{ ret {ty} poison }}"
        );
        let output = accepted(rewrite(&text, |function| {
            let [start, vector] = [1, 11].map(|first| {
                function.constant(ty, Constant::Lanes((first..).take(mask.len()).map(|n| Some(n * scale)).collect()))
            });
            let mask = Constant::Lanes(mask.iter().copied().map(Some).collect());
            let mask = function.constant(ty.with_element(Scalar::BOOL), mask);
            let filled = at_entry(function).push(Inst::new(InstKind::Fill { is_total }, &[start, vector, mask]), ty);
            set_result(function, filled);
        }));
        assert_eq!(output.contains("permd"), has_avx2, "{output}");
        let lanes = expected[usize::from(is_total)].iter().map(|n| format!("{element} {}", n * scale)).join(", ");
        let wanted = canonical(&format!("define {ty} @f() {{ ret {ty} <{lanes}> }}"));
        assert_has(&run("opt-22 -S -O1", &output), &[wanted.lines().find(|line| line.contains("ret ")).unwrap()]);
    }
}

#[test]
fn a_hosts_operation_is_a_call_for_each_of_its_pieces() {
    use vplan_ir::target::Price;
    use vplan_ir::{HostForm, HostOp};

    let form = |from: Scalar, lanes: u32| HostForm::new(&[from; 2], Scalar::I16, lanes, Price::FREE);
    let forms = [form(Scalar::I16, 8).calling("llvm.x86.sse2.pmulhu.w"), form(Scalar::I16, 1), form(Scalar::I8, 1)];
    let op = HostOp::new("high \"half", forms, |_, bits| (bits[0] * bits[1]) >> 16).unwrap();
    let text = "target triple = \"x86_64\"
                define <17 x i16> @f(<17 x i16> %a, i8 %b) { ret <17 x i16> poison }";
    let output = accepted(rewrite(text, |function| {
        let (words, byte) = function.arguments().iter().copied().collect_tuple().unwrap();
        at_entry(function).host_op(&op, &[byte, byte]);
        let result = at_entry(function).host_op(&op, &[words, words]);
        set_result(function, result);
    }));
    assert_eq!(output.matches("call <8 x i16> @llvm.x86.sse2.pmulhu.w(").count(), 2, "{output}");
    assert_has(
        &output,
        &[
            "declare i16 @\"high \\22half.i16\"(i16, i16)",
            "call i16 @\"high \\22half.i16.i8.i8\"(i8 %b, i8 %b) nounwind willreturn memory(none)",
        ],
    );
    assert_eq!(run("clang-19 -xir -w -O1 -S -o - -", &output).matches("pmulhuw").count(), 2);
}

#[test]
fn a_respelled_operand_stays_apart_from_the_words_beside_it() {
    let text = "declare void @g(i64)
                define i128 @f(i64 %a) {\n call void @g(i64+1)\n %b = zext i64%\"a\"to i128\n ret i128 %b\n}";
    assert_has(&rewrite(text, |_| {}), &["@g(i64 1)", "%a to i128"]);
}

#[test]
fn a_masked_load_is_not_folded_into_a_shuffle() {
    let types = [(Scalar::F64, 4), (Scalar::I32, 4), (Scalar::I16, 16), (Scalar::Ptr, 8)];
    for (element, lanes) in types {
        let (ty, name) = (Type::vector(element, lanes), element.to_string().replace("f64", "double"));
        let text = format!(
            "target triple = \"x86_64-linux-gnu\"
             define <{lanes} x {name}> @f(ptr %p, <{lanes} x i1> %m, <{lanes} x {name}> %y) \"target-cpu\"=\"x86-64-v4\" {{
               ret <{lanes} x {name}> %y
             }}"
        );
        let output = accepted(rewrite(&text, |function| {
            let (p, m, y) = function.arguments().iter().copied().collect_tuple().unwrap();
            let mut b = at_entry(function);
            let idle = b.poison(ty);
            let loaded = b.masked_load(p, m, idle, Access::aligned(1));
            let reversed = b.permute(loaded, (0..lanes).rev());
            let chosen = b.op(Op::Select, &[m, reversed, y]);
            set_result(function, chosen);
        }));
        let assembly = run("clang-22 -xir -w -O2 -S -o - -", &output);
        let read = assembly.lines().filter(|line| line.contains("(%rdi)")).exactly_one().expect(&assembly);
        assert!(read.trim().starts_with("vmov") && read.contains("{%k"), "{assembly}");
    }
}

#[test]
fn a_masked_load_stays_before_a_store_and_zeroes_lanes_by_itself() {
    let text = "define <4 x i32> @f(ptr %p, <4 x i1> %m, <4 x i1> %n) { ret <4 x i32> poison }";
    for (is_same_mask, other) in iproduct!([true, false], [0, 5]) {
        let output = accepted(rewrite(text, |function| {
            let (p, m, n) = function.arguments().iter().copied().collect_tuple().unwrap();
            let (ty, mut b) = (Type::vector(Scalar::I32, 4), at_entry(function));
            let (idle, other) = (b.poison(ty), b.int(ty, other));
            let loaded = b.masked_load(p, m, idle, Access::aligned(4));
            b.store(p, other, Access::aligned(4));
            let chosen = b.op(Op::Select, &[if is_same_mask { m } else { n }, loaded, other]);
            set_result(function, chosen);
        }));
        let optimized = run("opt-22 -S -O2", &output);
        assert!(optimized.find("masked.load").unwrap() < optimized.find("store <4").unwrap(), "{optimized}");
        let is_folded = is_same_mask && other == 0;
        assert_eq!(optimized.contains("%m, <4 x i32> zeroinitializer)"), is_folded, "{optimized}");
        assert_eq!(optimized.contains("select"), !is_folded, "{optimized}");
    }
}

#[test]
fn the_mask_of_a_widened_access_has_no_bits_past_its_lanes() {
    // Each of these sets one bit for each lane, and clears the rest.
    let cases = [("+avx512vl", 8, "vpmovw2m\t%xmm"), ("-avx512vl", 16, "vpmovd2m\t%zmm")];
    for ((features, lanes, maker), is_store) in iproduct!(cases, [false, true]) {
        let ty = Type::vector(Scalar::I8, lanes);
        let text = format!(
            "target triple = \"x86_64-linux-gnu\"
             define {ty} @f(ptr %p, {ty} %x, {ty} %y) \"target-cpu\"=\"x86-64-v4\" \"target-features\"=\"{features}\" {{
               ret {ty} %y
             }}"
        );
        let output = accepted(rewrite(&text, |function| {
            let (p, x, y) = function.arguments().iter().copied().collect_tuple().unwrap();
            let mut b = at_entry(function);
            let mask = b.op(IntPredicate::Eq, &[x, y]);
            if is_store {
                b.masked_store(p, x, mask, Access::aligned(1));
            } else {
                let loaded = b.masked_load(p, mask, y, Access::aligned(1));
                set_result(function, loaded);
            }
        }));
        assert_has(&run("clang-22 -xir -w -O2 -S -o - -", &output), &[maker]);
    }
}

#[test]
fn a_masked_store_of_one_truncated_lane_writes_only_that_lane() {
    let types = [(Scalar::I8, 2), (Scalar::I8, 4), (Scalar::I8, 8), (Scalar::I16, 8), (Scalar::I32, 4)];
    for (element, lanes) in types {
        let text = format!(
            "target triple = \"x86_64-linux-gnu\"
             define void @f(ptr %p, <{lanes} x i64> %x) \"target-cpu\"=\"x86-64-v4\" {{ ret void }}"
        );
        let output = accepted(rewrite(&text, |function| {
            let (p, x) = function.arguments().iter().copied().collect_tuple().unwrap();
            let first = Constant::Lanes((0..lanes).map(|lane| Some(u64::from(lane == 0))).collect());
            let mask = function.constant(Type::vector(Scalar::BOOL, lanes), first);
            let mut b = at_entry(function);
            let narrow = b.cast(CastOp::Trunc, x, element);
            b.masked_store(p, narrow, mask, Access::aligned(1));
        }));
        let (_, code) = run_for_both("llc-22 -print-after=x86-isel -o /dev/null", &output);
        let store = code.lines().filter(|line| line.contains("into %ir.p")).exactly_one().expect(&code);
        assert!(store.contains(&format!("(store (s{})", element.bits())) || store.contains("mrk "), "{store}");
    }
}
