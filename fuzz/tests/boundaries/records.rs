//! Loads of records that leave out their last fields, from an array that has only the bytes from the first field to the last.

use itertools::iproduct;
use vplan_ir::target::Target;
use vplan_vectorize::Options;

use crate::common::{assert_agree, versions_with};

#[test]
fn scalable_vectors_read_no_gap_outside_the_array() {
    for (machine, factor, uf, is_backward) in iproduct!(["armv9-a", "rv64gcv"], [3, 4], 1..=4, [false, true]) {
        let (first, step, end) = if is_backward { (383, -1, -1) } else { (0, 1, 384) };
        let text = format!(
            "define void @f(ptr noalias %out, ptr noalias %records) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ {first}, %entry ], [ %next, %loop ]
              %p = getelementptr inbounds [{factor} x i32], ptr %records, i64 %i
              %q = getelementptr inbounds i32, ptr %p, i64 1
              %x = load i32, ptr %p, align 4
              %y = load i32, ptr %q, align 4
              %difference = sub i32 %x, %y
              %to = getelementptr inbounds i32, ptr %out, i64 %i
              store i32 %difference, ptr %to, align 4
              %next = add nsw i64 %i, {step}
              %last = icmp eq i64 %next, {end}
              br i1 %last, label %done, label %loop
            done:
              ret void
            }}"
        );
        let mut options = Options::default();
        (options.force_vf, options.force_uf, options.scalable) = (Some(4), Some(uf), Some(true));
        let (scalar, vector, is_vectorized) = versions_with(&Target::named(machine).unwrap(), &text, options);
        let case = format!("{machine}, {factor} fields, uf {uf}, step {step}");
        assert!(is_vectorized, "{case}");
        let records = (0..4 * (383 * factor + 2)).map(|index: usize| (index * index % 251) as u8).collect();
        assert_agree(&scalar, &vector, &[vec![0; 4 * 384], records], &case);
    }
}
