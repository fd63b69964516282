//! Arrays that are converted in place. Their types say that they are apart, which is true of no load before a store.

use crate::common::{v3, versions_with};
use itertools::iproduct;
use vplan_ir::Function;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_vectorize::{Options, Tail};

const TAGS: &str = r#"
    !0 = !{!"root"}
    !1 = !{!"short", !0, i64 0}
    !2 = !{!"float", !0, i64 0}
    !3 = !{!1, !1, i64 0}
    !4 = !{!2, !2, i64 0}"#;

/// Converts the element with the index `%NAME`.
fn statement(name: &str) -> String {
    format!(
        "%{name}.from = getelementptr inbounds i16, ptr %in, i64 %{name}
         %{name}.short = load i16, ptr %{name}.from, !tbaa !3
         %{name}.float = sitofp i16 %{name}.short to float
         %{name}.to = getelementptr inbounds float, ptr %out, i64 %{name}
         store float %{name}.float, ptr %{name}.to, !tbaa !4"
    )
}

/// Runs on `count` shorts from 1 up, which lie at the start or at the end of the floats that they become.
fn assert_converts(function: &Function, count: u64, at_end: bool, extra: &[u64], case: &str) {
    let mut memory = Memory::default();
    let floats = memory.allocate(4 * count as usize, 4);
    let shorts = floats + if at_end { 2 * count } else { 0 };
    memory.initialize(shorts, &(1..=count as u16).flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let arguments: Vec<_> = [floats, shorts].iter().chain(extra).copied().map(Some).collect();
    Interpreter::new(function).run(&mut memory, &arguments).unwrap();
    for index in 0..count {
        let found = memory.load(floats + 4 * index, vplan_ir::Scalar::F32, 4).unwrap();
        assert_eq!(found, Some(((index + 1) as f32).to_bits().into()), "{case}: element {index} of {count}");
    }
}

#[test]
fn shorts_become_floats_at_each_length_in_both_directions() {
    for (is_forward, channels, &tail) in iproduct!([true, false], [1, 2], Tail::ALL) {
        let (first, second) = if is_forward { ("add i64 %k, 0", 1) } else { ("sub i64 %last, %k", -1) };
        let text = format!(
            "define void @f(ptr %out, ptr %in, i64 %n) {{
            entry:
              %last = add i64 %n, -1
              br label %loop
            loop:
              %k = phi i64 [ 0, %entry ], [ %next, %loop ]
              %i = {first}
              %j = add i64 %i, {second}
              {}
              %next = add nuw nsw i64 %k, {channels}
              %ends = icmp eq i64 %next, %n
              br i1 %ends, label %done, label %loop
            done:
              ret void
            }}{TAGS}",
            ["i", "j"][..channels].iter().map(|name| statement(name) + "\n").collect::<String>()
        );
        let mut options = Options::default();
        (options.force_vf, options.tail) = (Some(8), Some(tail));
        let (_, vector, is_vectorized) = versions_with(&v3(), &text, options);
        assert!(is_vectorized);
        for count in (1..=70).map(|rounds| rounds * channels as u64) {
            let case = format!("forward {is_forward}, {channels} channels, tail {tail}");
            assert_converts(&vector, count, is_forward, &[count], &case);
        }
    }
}

#[test]
fn the_rows_of_an_image_become_floats_in_order() {
    let text = format!(
        "define void @f(ptr %out, ptr %in, i64 %n) {{
        entry:
          br label %rows
        rows:
          %row = phi i64 [ 0, %entry ], [ %below, %end ]
          %start = mul nuw nsw i64 %row, 5
          br label %columns
        columns:
          %column = phi i64 [ 0, %rows ], [ %right, %columns ]
          %i = add nuw nsw i64 %start, %column
          {}
          %right = add nuw nsw i64 %column, 1
          %full = icmp eq i64 %right, 5
          br i1 %full, label %end, label %columns
        end:
          %below = add nuw nsw i64 %row, 1
          %ends = icmp eq i64 %below, %n
          br i1 %ends, label %done, label %rows, !llvm.loop !5
        done:
          ret void
        }}{TAGS}
        !5 = distinct !{{!5, !6}}
        !6 = !{{!\"llvm.loop.vectorize.enable\", i1 true}}",
        statement("i")
    );
    let mut options = Options::default();
    options.force_vf = Some(4);
    let (_, vector, is_vectorized) = versions_with(&v3(), &text, options);
    assert!(is_vectorized);
    (1..20).for_each(|rows| assert_converts(&vector, 5 * rows, true, &[rows], "rows of 5"));
}

#[test]
fn a_load_of_the_next_element_stays_ahead_of_the_store_to_it() {
    let text = format!(
        "define i16 @f(ptr %out, ptr %in, i64 %n) {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %sum = phi i16 [ 0, %entry ], [ %total, %loop ]
          %next = add nuw nsw i64 %i, 1
          %to = getelementptr inbounds float, ptr %out, i64 %i
          store float 0.0, ptr %to, !tbaa !4
          %from = getelementptr inbounds [2 x i16], ptr %in, i64 %next
          %short = load i16, ptr %from, !tbaa !3
          %total = add i16 %sum, %short
          %ends = icmp eq i64 %next, %n
          br i1 %ends, label %done, label %loop
        done:
          ret i16 %total
        }}{TAGS}"
    );
    let mut options = Options::default();
    options.force_vf = Some(8);
    let (_, vector, is_vectorized) = versions_with(&v3(), &text, options);
    assert!(is_vectorized);
    let mut memory = Memory::default();
    let block = memory.allocate(4 * 65, 4);
    memory.initialize(block, &[1, 0].repeat(2 * 65)).unwrap();
    let sum = Interpreter::new(&vector).run(&mut memory, &[block, block, 64].map(Some)).unwrap();
    assert_eq!(sum, [Some(64)]);
}
