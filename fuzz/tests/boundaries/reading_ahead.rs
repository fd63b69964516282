//! What a search reads beyond the element that ends it.

use itertools::iproduct;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Target;
use vplan_ir::{Access, Scalar};
use vplan_vectorize::Options;

use crate::common::{assert_agree, v3, versions_for, versions_with};

/// Leaves at a zero in `%a`, and only then looks at `%b`.
const TWO_ARRAYS: &str = "
    define void @f(ptr %a, ptr %b, ptr noalias %out) {
    entry:
      br label %loop
    loop:
      %i = phi i64 [ 0, %entry ], [ %next, %second ]
      %p = getelementptr inbounds i8, ptr %a, i64 %i
      %x = load i8, ptr %p
      %ends = icmp eq i8 %x, 0
      br i1 %ends, label %done, label %second
    second:
      %q = getelementptr inbounds i8, ptr %b, i64 %i
      %y = load i8, ptr %q
      %hit = icmp eq i8 %y, 7
      %next = add nuw nsw i64 %i, 1
      br i1 %hit, label %done, label %loop
    done:
      %at = phi i64 [ %i, %loop ], [ %i, %second ]
      store i64 %at, ptr %out
      ret void
    }";

#[test]
fn a_search_reads_no_page_that_an_earlier_exit_guards() {
    for vf in [2, 4, 16] {
        let mut options = Options::default();
        (options.force_vf, options.force_uf, options.read_whole_pages) = (Some(vf), Some(1), true);
        let (scalar, vector, is_vectorized) = versions_with(&v3(), TWO_ARRAYS, options);
        assert!(is_vectorized);
        for length in 1..80 {
            let first = [vec![1; length], vec![0; 64]].concat();
            assert_agree(&scalar, &vector, &[first, vec![1; length], vec![0; 8]], &format!("vf {vf}, {length} bytes"));
        }
    }
}

#[test]
fn a_search_with_no_count_stays_scalar_unless_each_vector_starts_with_what_it_reads() {
    // The one array is read after an exit that may come first.
    let behind_exit = TWO_ARRAYS.replace("%x = load i8, ptr %p", "%s = mul i64 %i, %i\n%x = trunc i64 %s to i8");
    let every_other = scan(Scalar::I8, 2, "");
    for text in [TWO_ARRAYS, &behind_exit, &every_other] {
        assert!(!versions_for(&v3(), text, 16, 1).2, "{text}");
    }
}

/// Gives the elements before the first zero. `count` may be empty.
fn scan(ty: Scalar, step: i64, count: &str) -> String {
    let align = ty.bytes();
    let latch = match count {
        "" => "br label %loop".to_owned(),
        _ => format!("%more = icmp ne i64 %next, {count}\nbr i1 %more, label %loop, label %never"),
    };
    format!(
        "define i64 @f(ptr %a, i64 %n) {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %index = mul i64 %i, {step}
          %p = getelementptr inbounds {ty}, ptr %a, i64 %index
          %x = load {ty}, ptr %p, align {align}
          %ends = icmp eq {ty} %x, 0
          br i1 %ends, label %done, label %latch
        latch:
          %next = add nuw i64 %i, 1
          {latch}
        never:
          ret i64 -1
        done:
          ret i64 %i
        }}"
    )
}

#[test]
fn a_search_that_no_buffer_bounds_reads_only_aligned_vectors_that_it_needs() {
    // A count that only stops an overflow is none. With tags, not even a true one can be relied on.
    let machines = [("x86-64", 16, ""), ("x86-64-v3", 32, ""), ("x86-64-v3", 32, "-1"), ("aarch64", 16, "%n")];
    let types = [Scalar::I8, Scalar::I16, Scalar::I64];
    for ((name, most_bytes, count), ty, step, (vf, uf)) in iproduct!(machines, types, [1, -1], [(2, 1), (64, 4)]) {
        let (_, vector, is_vectorized) = versions_for(&Target::named(name).unwrap(), &scan(ty, step, count), vf, uf);
        assert!(is_vectorized);
        let size = ty.bytes() as usize;
        for (length, misalignment) in iproduct!((10..90).step_by(3), (0..32).step_by(size)) {
            let mut bytes = [vec![1; length * size], vec![0; size]].concat();
            if step < 0 {
                bytes.reverse();
            }
            let mut memory = Memory::default();
            memory.allow_only_aligned_reads_ahead(most_bytes);
            let start = memory.allocate_at(bytes.len(), Access::PAGE_BYTES / 2 + misalignment);
            memory.initialize(start, &bytes).unwrap();
            let first = if step < 0 { start + (length * size) as u64 } else { start };
            let found = Interpreter::new(&vector).run(&mut memory, &[Some(first), Some(1000)]);
            let case = format!("{name}, {ty}, step {step}, vf {vf}, {length} elements at {misalignment}");
            assert_eq!(found.unwrap_or_else(|stop| panic!("{case}: {stop}")), [Some(length as u64)], "{case}");
        }
    }
}
