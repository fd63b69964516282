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

#[test]
fn runs_too_short_for_their_checks_take_a_copy_of_the_loop() {
    let text = "
        define void @f(ptr %a, ptr %b, i64 %n) {
        entry:
          %div = sdiv i64 %n, 8
          %cmp46 = icmp sgt i64 %n, 7
          br i1 %cmp46, label %for.body.lr.ph, label %for.cond.cleanup
        for.body.lr.ph:
          %0 = getelementptr i32, ptr %b, i64 %div
          %div548 = lshr i64 %n, 2
          %1 = getelementptr i32, ptr %b, i64 %div548
          %div1049 = lshr i64 %n, 1
          br label %for.body
        for.cond.cleanup:
          ret void
        for.body:
          %i.047 = phi i64 [ 0, %for.body.lr.ph ], [ %inc, %for.body ]
          %at = getelementptr inbounds nuw i32, ptr %b, i64 %i.047
          %2 = load i32, ptr %at, align 4
          %at2 = getelementptr i32, ptr %0, i64 %i.047
          %3 = load i32, ptr %at2, align 4
          %add3 = add nsw i32 %3, %2
          %at4 = getelementptr inbounds nuw i32, ptr %a, i64 %i.047
          store i32 %add3, ptr %at4, align 4
          %at7 = getelementptr i32, ptr %1, i64 %i.047
          %4 = load i32, ptr %at7, align 4
          %mul = mul nsw i32 %4, 3
          %sub = sub nsw i64 %div548, %i.047
          %at9 = getelementptr inbounds i32, ptr %a, i64 %sub
          store i32 %mul, ptr %at9, align 4
          %add11 = add nuw nsw i64 %i.047, %div1049
          %at12 = getelementptr inbounds nuw i32, ptr %b, i64 %add11
          %5 = load i32, ptr %at12, align 4
          %xor = xor i32 %5, 5
          %at15 = getelementptr inbounds nuw i32, ptr %a, i64 %add11
          store i32 %xor, ptr %at15, align 4
          %6 = xor i64 %i.047, -1
          %sub17 = add nsw i64 %n, %6
          %at18 = getelementptr inbounds i32, ptr %b, i64 %sub17
          %7 = load i32, ptr %at18, align 4
          %shr = ashr i32 %7, 1
          %at21 = getelementptr inbounds i32, ptr %a, i64 %sub17
          store i32 %shr, ptr %at21, align 4
          %inc = add nuw nsw i64 %i.047, 1
          %exitcond.not = icmp eq i64 %inc, %div
          br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
        }";
    let (scalar, vector, _) = versions_with(&v3(), text, Options::default());
    assert!(vector.to_string().contains("short.run"), "{vector}");
    let entered: Vec<u64> = (1..80).filter(|count| vectors_in_run(&scalar, &vector, 8 * count + 3) > 0).collect();
    assert!((12..48).contains(&entered[0]) && entered.contains(&79), "{entered:?}");
}
