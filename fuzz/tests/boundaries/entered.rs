//! Loops whose vector code is right in any case, so that only a run can show that it is ever entered.

use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::{Function, Scalar};
use vplan_vectorize::Options;

use crate::common::{v3, versions_with};

/// Runs both on two buffers of `count` words, each of which is 65536, and on that count. Gives how many vectors were computed.
fn vectors_in_run(scalar: &Function, vector: &Function, count: u64) -> usize {
    let mut expected = Memory::default();
    let mut buffer = || {
        let start = expected.allocate(4 * count as usize, 64);
        expected.initialize(start, &[0, 0, 1, 0].repeat(count as usize)).unwrap();
        Some(start)
    };
    let arguments = [buffer(), buffer(), Some(count)];
    let mut found = expected.clone();
    let mut vectors = 0;
    let result = Interpreter::new(vector).run_observed(&mut found, &arguments, |value, _| {
        vectors += usize::from(vector.ty(value).is_vector() && vector.ty(value).element() == Scalar::I32);
    });
    assert_eq!(result.unwrap(), Interpreter::new(scalar).run(&mut expected, &arguments).unwrap());
    found.refines(&expected).unwrap();
    vectors
}

#[track_caller]
fn assert_entered(text: &str, counts: [u64; 2]) {
    let (scalar, vector, is_vectorized) = versions_with(&v3(), text, Options::default());
    assert!(is_vectorized);
    // With 8 lanes, each round computes at least two vectors.
    counts
        .into_iter()
        .for_each(|count| assert!(vectors_in_run(&scalar, &vector, count) as u64 > count / 16, "{count}"));
}

#[test]
fn an_index_may_wrap_in_the_iteration_that_leaves() {
    let text = "
        define i32 @f(ptr %a, ptr %b, i64 %n) {
        entry:
          %start = and i64 %n, 4294967295
          br label %loop
        loop:
          %above = phi i64 [ %start, %entry ], [ %i, %test ]
          %i = add nsw i64 %above, -1
          %at = trunc i64 %i to i32
          %is_left = icmp sgt i32 %at, -1
          br i1 %is_left, label %test, label %done
        test:
          %index = and i64 %i, 2147483647
          %p = getelementptr inbounds i32, ptr %a, i64 %index
          %x = load i32, ptr %p
          %low = and i32 %x, 65535
          %is_zero = icmp eq i32 %low, 0
          br i1 %is_zero, label %loop, label %done
        done:
          ret i32 %at
        }";
    assert_entered(text, [300, 900]);
}

#[test]
fn a_counter_may_step_over_one_of_two_exits() {
    let text = "
        define i64 @f(ptr noalias %a, ptr noalias %b, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %store ]
          %left = sub i64 %n, %i
          %is_done = icmp eq i64 %left, 0
          br i1 %is_done, label %done, label %pair
        pair:
          %is_short = icmp eq i64 %left, 1
          br i1 %is_short, label %short, label %store
        store:
          %half = lshr exact i64 %i, 1
          %q = getelementptr inbounds i32, ptr %b, i64 %half
          %x = load i32, ptr %q
          %y = add i32 %x, 3
          %p = getelementptr inbounds i32, ptr %a, i64 %i
          store i32 %x, ptr %p
          %second = getelementptr inbounds i32, ptr %p, i64 1
          store i32 %y, ptr %second
          %next = add nuw nsw i64 %i, 2
          br label %loop
        short:
          ret i64 -1
        done:
          ret i64 %i
        }";
    assert_entered(text, [400, 401]);
}
