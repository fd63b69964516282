//! The run-time checks for overlap, at every distance near their limits.

use crate::common::{v3, versions_with};
use itertools::iproduct;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_vectorize::{Options, Tail};

#[test]
fn a_copy_keeps_its_result_at_each_distance_between_its_arrays() {
    for (stride, tail) in iproduct!([1, 2, -1], [Tail::Scalar, Tail::Overlap]) {
        let text = format!(
            "define void @f(ptr %a, ptr %b, i64 %n) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %loop ]
              %from = getelementptr inbounds i32, ptr %b, i64 %i
              %x = load i32, ptr %from, align 4
              %y = add i32 %x, 1000
              %k = mul nsw i64 %i, {stride}
              %to = getelementptr inbounds i32, ptr %a, i64 %k
              store i32 %y, ptr %to, align 4
              %next = add nuw nsw i64 %i, 1
              %ends = icmp eq i64 %next, %n
              br i1 %ends, label %done, label %loop
            done:
              ret void
            }}"
        );
        let mut options = Options::default();
        (options.force_vf, options.force_uf, options.tail) = (Some(8), Some(1), Some(tail));
        let (scalar, vector, is_vectorized) = versions_with(&v3(), &text, options);
        assert!(is_vectorized);
        for (count, distance) in iproduct!([8, 11, 16], -40..=40) {
            let mut expected = Memory::default();
            let block = expected.allocate(1024, 4);
            expected.initialize(block, &(0..256u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
            let arguments = [block + 512, (block + 512).wrapping_add_signed(4 * distance), count].map(Some);
            let mut found = expected.clone();
            Interpreter::new(&scalar).run(&mut expected, &arguments).unwrap();
            Interpreter::new(&vector).run(&mut found, &arguments).unwrap();
            let case = format!("stride {stride}, tail {tail}, {count} iterations, {distance} elements apart");
            found.refines(&expected).unwrap_or_else(|mismatch| panic!("{case}: {mismatch}"));
        }
    }
}

/// Their types tell the arrays apart, so the main stage has no check. A round that runs twice must not read its own output.
#[test]
fn no_round_runs_twice_where_arrays_of_two_strides_meet_at_their_ends() {
    let text = r#"define void @f(ptr %a, ptr %b, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %from = getelementptr inbounds i32, ptr %b, i64 %i
          %x = load i32, ptr %from, align 4, !tbaa !3
          %y = add i32 %x, 1000
          %z = trunc i32 %y to i16
          %to = getelementptr inbounds i16, ptr %a, i64 %i
          store i16 %z, ptr %to, align 2, !tbaa !4
          %next = add nuw nsw i64 %i, 1
          %ends = icmp eq i64 %next, %n
          br i1 %ends, label %done, label %loop
        done:
          ret void
        }
        !0 = !{!"root"}
        !1 = !{!"int", !0, i64 0}
        !2 = !{!"short", !0, i64 0}
        !3 = !{!1, !1, i64 0}
        !4 = !{!2, !2, i64 0}"#;
    let mut options = Options::default();
    (options.force_vf, options.force_uf, options.tail) = (Some(8), Some(1), Some(Tail::Overlap));
    let (scalar, vector, is_vectorized) = versions_with(&v3(), text, options);
    assert!(is_vectorized);
    // The output starts below the input, so each store goes to bytes that have been read.
    for (count, distance) in iproduct!(9..=20, 0..=48) {
        let mut expected = Memory::default();
        let block = expected.allocate(1024, 4);
        expected.initialize(block, &(0..256u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let arguments = [block + 512 - 2 * distance, block + 512, count].map(Some);
        let mut found = expected.clone();
        Interpreter::new(&scalar).run(&mut expected, &arguments).unwrap();
        Interpreter::new(&vector).run(&mut found, &arguments).unwrap();
        found.refines(&expected).unwrap_or_else(|mismatch| panic!("{count} iterations, {distance} apart: {mismatch}"));
    }
}
