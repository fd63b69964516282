//! What the IR holds after reading.

use itertools::Itertools;
use vplan_ir::{Constant, Effects, Flags, Function, GepStep, Goal, InstKind, Opaque, ValueDef};
use vplan_llvm::Module;

use crate::support::{SYNTAX, inst, insts, read, run, terminator, value};

fn opaque<'f>(function: &'f Function, name: &str) -> &'f Opaque {
    let InstKind::Opaque(opaque) = &inst(function, name).kind else { panic!("%{name} is modelled") };
    opaque
}

fn opaques(function: &Function) -> impl Iterator<Item = &Opaque> {
    insts(function)
        .filter_map(|(_, inst)| if let InstKind::Opaque(opaque) = &inst.kind { Some(&**opaque) } else { None })
}

fn opaque_names(text: &str, function: &str) -> String {
    opaques(&read(text, function)).map(|opaque| &opaque.name).join(", ")
}

#[test]
fn only_what_the_ir_lacks_is_opaque() {
    assert_eq!(opaque_names(SYNTAX, "integers"), "zext, sdiv, ptrtoaddr, switch");
    assert_eq!(opaque_names(SYNTAX, "floats"), "fadd");
    assert_eq!(opaque_names(SYNTAX, "vectors"), "shl, shufflevector");
    assert_eq!(opaque_names(SYNTAX, "unwinds"), "invoke resolver, landingpad, resume");
    assert_eq!(
        opaque_names(SYNTAX, "memory"),
        "alloca, load, volatile load, atomic load, atomic store, cmpxchg, atomicrmw, fence, va_arg, addrspacecast, \
         call llvm.assume, call, call chosen"
    );
    let future = "define void @f(i8 %x, ptr %p) {
        %a = add nuw novel i8 %x, 1
        %b = xor nsw i8 %x, 1
        %c = getelementptr novel [2 x i8], ptr %p, i8 1
        ret void
    }";
    assert_eq!(opaque_names(future, "f"), "add, xor, getelementptr");
}

#[test]
fn other_pointers_are_opaque() {
    let function = "define i8 @f(ptr %p) {\n%x = load i8, ptr %p\n%y = bitcast i8 %x to <8 x i1>\nret i8 %x\n}";
    let names = |header| opaque_names(&format!("target {header}\n{function}"), "f");
    assert_eq!(names("datalayout = \"e-p:16:16\""), "load");
    assert_eq!(names("datalayout = \"e-p:64:64:64:32\""), "load");
    assert_eq!(names("datalayout = \"E\""), "load, bitcast");
    assert_eq!(names("triple = \"i686-linux-gnu\""), "load");
    assert_eq!(names("triple = \"x86_64-linux-gnu\""), "");
}

#[test]
fn operands_are_in_the_order_of_the_ir() {
    let function = read(SYNTAX, "vectors");
    let names = |operands: &[_]| operands.iter().map(|&value| function.value_name(value).unwrap_or("_")).join(" ");
    let accesses = insts(&function).filter_map(|(_, inst)| match inst.kind {
        InstKind::MaskedLoad(access) | InstKind::MaskedStore(access) => Some((names(&inst.operands), access.align)),
        _ => None,
    });
    let expected = [("p m all", 4), ("many m _", 2), ("p old m", 8), ("known new m", 1)];
    assert_eq!(accesses.collect_vec(), expected.map(|(names, align)| (names.to_owned(), align)));
    assert_eq!(inst(&function, "mix").kind, InstKind::Shuffle([Some(7), None].into()));
    assert_eq!(function.constant_bits(inst(&function, "a").operands[1]), Some(0xFFFF_FFFD));
    let lanes = Constant::Lanes([Some(1), None, Some(3), Some(4)].into());
    assert_eq!(function.def(inst(&function, "b").operands[1]), &ValueDef::Constant(lanes));

    let function = read(SYNTAX, "integers");
    assert_eq!((inst(&function, "abs").flags, inst(&function, "abs").operands.len()), (Flags::NSW, 1));
    assert_eq!(inst(&function, "zeros").flags, Flags::empty());
    assert_eq!(function.branch_weights(terminator(&function, "next")), Some(&[1, u32::MAX - 1, 3][..]));

    let function = read(SYNTAX, "floats");
    assert_eq!(function.constant_bits(inst(&function, "a").operands[1]), Some(0x7FA0_0000), "a signalling NaN");
    assert_eq!(function.constant_bits(inst(&function, "b").operands[1]), Some(1), "the least subnormal");
}

#[test]
fn offsets_are_those_of_llvm() {
    let fields = "i1, i17, i64, i65, i128, i256, half, float, double, x86_fp80, fp128, ptr, ptr addrspace(270), \
                  <3 x i8>, <3 x float>, <9 x i1>, <8 x double>, [3 x i24], [0 x i64], {}, <{ i8, i32 }>, %named";
    let types = fields.replace("i8, i32", "i8; i32");
    let layouts = ["e", "e-p270:32:32-i64:64-i128:128-f80:128", "e-i8:8:32-i32:16-f64:32:64-v128:64-v512:256-a:32"];
    for layout in layouts {
        let mut text = format!("target datalayout = \"{layout}\"\n%named = type {{ double, i8 }}\n");
        for (index, ty) in types.split(", ").map(|ty| ty.replace(';', ",")).enumerate() {
            text += &format!(
                "define i64 @f{index}() {{
                   %p = getelementptr {{ i8, [2 x {ty}], i8 }}, ptr null, i64 1000, i32 1, i64 1
                   %n = ptrtoint ptr %p to i64
                   ret i64 %n
                 }}\n"
            );
        }
        let folded = run("opt-22 -S -passes=instsimplify", &text);
        let expected = folded.lines().filter_map(|line| line.strip_prefix("  ret i64 ")?.parse::<u64>().ok());
        let found = (0..22).map(|index| match &inst(&read(&text, &format!("f{index}")), "p").kind {
            InstKind::Gep(gep) => match gep.steps[..] {
                [GepStep::Scaled(whole), GepStep::Field(field), GepStep::Scaled(part)] => 1000 * whole + field + part,
                _ => panic!("{gep:?}"),
            },
            other => panic!("{other:?}"),
        });
        assert_eq!(found.collect_vec(), expected.collect_vec(), "{layout}");
    }
    let function = read(SYNTAX, "memory");
    assert_eq!(inst(&function, "one").kind, InstKind::Alloca { bytes: 27, align: 16 });
    assert_eq!(inst(&function, "three").kind, InstKind::Alloca { bytes: 12, align: 4 });
}

#[test]
fn globals() {
    let text = "
        @table = constant [5 x i32] zeroinitializer, align 16
        @declared = external global i16
        @replaceable = weak global i64 0
        @absent = extern_weak global i64
        @other = alias i32, ptr @table
        define void @f() {
          call void @f(ptr @table, ptr @declared, ptr @replaceable, ptr @absent, ptr @other, ptr @\"table\",
                       ptr getelementptr (i8, ptr getelementptr ([5 x i32], ptr @table, i8 0, i8 3), i8 -2))
          ret void
        }";
    let function = read(text, "f");
    let operands = &insts(&function).next().unwrap().1.operands;
    let facts = operands[..5].iter().map(|&operand| {
        let (ValueDef::Global(global), attrs) = (function.def(operand), function.value_attrs(operand)) else {
            panic!()
        };
        (global.is_distinct, global.is_constant, attrs.readable_bytes, attrs.align)
    });
    let unsized_variable = (true, false, 0, 0);
    let expected =
        [(true, true, 20, 16), (true, false, 2, 0), unsized_variable, unsized_variable, (false, false, 0, 0)];
    assert_eq!(facts.collect_vec(), expected);
    assert_eq!(operands[5], operands[0]);
    assert_eq!(function.def(operands[6]), &ValueDef::GlobalOffset { base: operands[0], bytes: 10 });
}

#[test]
fn attributes_of_values_and_functions() {
    let text = r#"
        target triple = "x86_64-linux-gnu"
        define void @f(ptr noalias align 8 dereferenceable(24) %a, ptr dereferenceable_or_null(8) %b,
                       ptr byval([3 x i16]) %c, i8 noundef range(i8 -2, 5) %d) minsize optsize #0 {
          %fresh = call dereferenceable(4) ptr @allocate()
          %loaded = load i8, ptr %a, !range !0, !noundef !{}
          ret void
        }
        declare noalias ptr @allocate()
        attributes #0 = { mustprogress sanitize_address "target-cpu"="znver3" "prefer-vector-width"="128" }
        !0 = !{i8 -9, i8 -7, i8 0, i8 2}"#;
    let function = read(text, "f");
    let facts = |name| {
        let attrs = function.value_attrs(value(&function, name));
        (attrs.no_alias, attrs.readable_bytes, attrs.align, attrs.well_defined, attrs.range)
    };
    assert_eq!(facts("a"), (true, 24, 8, false, None));
    assert_eq!(facts("b"), (false, 0, 0, false, None));
    assert_eq!(facts("c"), (true, 6, 0, false, None));
    assert_eq!(facts("d"), (false, 0, 0, true, Some((254, 5))));
    assert_eq!(facts("fresh"), (true, 0, 0, false, None));
    assert_eq!(facts("loaded"), (false, 0, 0, true, Some((247, 2))));
    let attrs = &function.attrs;
    assert_eq!(
        (attrs.goal, attrs.must_progress, attrs.sanitized, attrs.strict_float),
        (Goal::MinSize, true, true, false)
    );
    let machine = Module::parse(text).unwrap().machine(0);
    assert_eq!((&*machine.triple, machine.cpu.as_deref()), ("x86_64-linux-gnu", Some("znver3")));
    assert_eq!((machine.features, machine.prefer_vector_width), (None, Some(128)));
}

#[test]
fn effects_of_calls() {
    let effects = |call: &str| {
        let text = format!(
            "define void @f(ptr %p) {{\n call void {call}\n ret void\n}}
             declare void @unknown(ptr)
             declare void @pure(ptr) speculatable nounwind willreturn memory(none)
             declare void @reader(ptr) nounwind willreturn memory(none, argmem: read)"
        );
        opaques(&read(&text, "f")).exactly_one().ok().unwrap().effects
    };
    let guarded = |effects| effects | Effects::NEEDS_GUARD;
    assert_eq!(effects("@unknown(ptr %p)"), Effects::UNKNOWN);
    assert_eq!(effects("%p()"), Effects::UNKNOWN);
    assert_eq!(effects("@pure(ptr %p)"), Effects::empty());
    assert_eq!(effects("@reader(ptr %p)"), guarded(Effects::READS));
    assert_eq!(effects("@reader(ptr %p) memory(write)"), Effects::NEEDS_GUARD);
    assert_eq!(effects("@unknown(ptr %p) nounwind memory(errnomem: write)"), Effects::UNKNOWN - Effects::READS);
    assert_eq!(effects("@pure(ptr noundef %p)"), Effects::NEEDS_GUARD);
    assert_eq!(effects("@pure(ptr byval(i8) %p)"), guarded(Effects::READS));
    assert_eq!(effects("@pure(ptr %p) convergent"), Effects::CONVERGENT);
    assert_eq!(effects("@pure(ptr %p) strictfp"), Effects::READS | Effects::WRITES);
    assert_eq!(effects("@pure(ptr %p) [ \"deopt\"() ]"), Effects::UNKNOWN);
    assert!(effects("asm sideeffect \"\", \"\"() nounwind willreturn memory(none)").contains(Effects::UNKNOWN));
    assert_eq!(effects("@llvm.assume(i1 true) [ \"nonnull\"(ptr %p) ]"), Effects::HINT);
    assert_eq!(effects("@llvm.dbg.value(metadata ptr %p, metadata !{}, metadata !DIExpression())"), Effects::HINT);
    assert_eq!(effects("@llvm.lifetime.end.p0(ptr %p)"), Effects::WRITES);
    let function = read(SYNTAX, "memory");
    assert_eq!(opaque(&function, "whole").effects, guarded(Effects::READS));
    assert_eq!(opaque(&function, "seen").effects, Effects::UNKNOWN);
    assert!(opaque(&read(SYNTAX, "unwinds"), "thrown").is_pad);
}

#[test]
fn variants_that_the_function_can_call() {
    let variants = |cpu: &str, features: &str| {
        let text = format!(
            r#"target triple = "x86_64-linux-gnu"
            define float @f(float %x) "target-cpu"="{cpu}" "target-features"="{features}" {{
              %y = call float @g(float %x) #0
              ret float %y
            }}
            declare float @g(float)
            attributes #0 = {{ "vector-function-abi-variant"="{}" }}"#,
            "_ZGV_LLVM_N4v_g(_ZGVbN4v_g),_ZGV_LLVM_N8v_g(_ZGVdN8v_g),_ZGVeN16v_g(wide),_ZGV_LLVM_N2v_g(two),\
             _ZGVbM4v_g(masked),_ZGVbN4u_g(uniform),_ZGVbN4vv_g(binary),_ZGVsNxv_g(scalable),_ZGVnN4v_g(neon)"
        );
        let function = read(&text, "f");
        opaque(&function, "y").variants.iter().map(|variant| format!("{}:{}", variant.name, variant.lanes)).join(" ")
    };
    assert_eq!(variants("x86-64", "+sse2,+avx"), "_ZGVbN4v_g:4 two:2");
    assert_eq!(variants("x86-64", "+avx512f"), "_ZGVbN4v_g:4 _ZGVdN8v_g:8 wide:16 two:2");
    assert_eq!(variants("znver3", "+aes,+sse,+sse2"), "_ZGVbN4v_g:4 _ZGVdN8v_g:8 two:2");
    assert_eq!(variants("znver99", ""), "_ZGVbN4v_g:4 two:2");
    assert_eq!(variants("x86-64", "+avx2,-avx2,-sse2"), "two:2");
}

#[test]
fn hints_and_locations_from_clang() {
    let source = "#line 10 \"dür/a b.c\"
        void f(int *a, int *b, long n) {
        #pragma clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(2) vectorize_predicate(enable)
          for (long i = 0; i < n; i++) a[i] = b[i];
        #pragma clang loop vectorize(disable) unroll(disable)
          for (long i = 0; i < n; i++) a[i] = 1;
        }";
    let compile = "clang-22 -xc -O1 -g -Xclang -disable-llvm-passes -fdebug-compilation-dir=/src -S -emit-llvm -o - -";
    let text = run("opt-22 -S -passes=mem2reg", &run(compile, source));
    let function = read(&text, "f");
    let (first, second) = insts(&function).filter_map(|(value, _)| function.loop_hints(value)).collect_tuple().unwrap();
    assert_eq!(
        (first.vectorize, first.width, first.interleave, first.fold_tail),
        (Some(true), Some(8), Some(2), Some(true))
    );
    assert!(first.must_progress && !first.is_vectorized);
    let accesses = first.independent_accesses.iter().map(|&access| &function.inst(access).unwrap().kind);
    assert!(matches!(accesses.collect_vec()[..], [InstKind::Load(_), InstKind::Store(_)]));
    assert_eq!((second.width, second.no_unroll, second.independent_accesses.len()), (Some(1), true, 0));

    let place = Module::parse(&text).unwrap().source_location(first.location.unwrap()).unwrap();
    assert_eq!((&*place.file, &*place.directory, place.line, place.column), ("dür/a b.c", "/src", 12, 11));
}

#[test]
fn with_pointers_of_32_bits_only_what_depends_on_their_size_is_opaque() {
    let function = r#"target datalayout = "e-p:32:32"
    define void @f(ptr %p, ptr %q, i32 %i) {
        %byte = load i8, ptr %p
        %wrapping = getelementptr i32, ptr %p, i32 %i
        %far = getelementptr inbounds i8, ptr %p, i32 100000000
        %below = icmp ult ptr %p, %q
        %pointer = load ptr, ptr %p
        store ptr %q, ptr %p
        %less = icmp slt ptr %p, %q
        %unsigned = getelementptr nuw i8, ptr %p, i32 %i
        ret void
    }"#;
    assert_eq!(opaque_names(function, "f"), "load, store, icmp, getelementptr");
}
