//! What generated loops seldom hit: limits, each tried at every value near it, and the shapes of large nests.

mod columns;
mod common;
mod entered;
mod guesses;
mod in_place;
mod narrow_terms;
mod overlap;
mod reading_ahead;
mod records;

use common::{assert_agree, v3, versions_for};
use itertools::iproduct;
use vplan_ir::Function;

fn versions(text: &str, vf: u32) -> (Function, Function, bool) {
    versions_for(&v3(), text, vf, 1)
}

#[test]
fn a_backward_search_finds_each_lane_of_each_vector() {
    let text = "
        define void @f(ptr dereferenceable(256) %a, ptr noalias %out) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 255, %entry ], [ %next, %latch ]
          %p = getelementptr inbounds i8, ptr %a, i64 %i
          %x = load i8, ptr %p
          %hit = icmp eq i8 %x, 7
          br i1 %hit, label %done, label %latch
        latch:
          %next = add nsw i64 %i, -1
          %last = icmp eq i64 %i, 0
          br i1 %last, label %done, label %loop
        done:
          %at = phi i64 [ %i, %loop ], [ -1, %latch ]
          store i64 %at, ptr %out
          ret void
        }";
    for (vf, uf) in iproduct!([4, 32], 1..=4) {
        let (scalar, vector, is_vectorized) = versions_for(&v3(), text, vf, uf);
        assert!(is_vectorized);
        // A run of hits shows whether the first is taken. Only a lone one shows parts in the wrong order: from a lane
        // that is too early, the scalar loop still finds it.
        for hits in (0..=256usize).flat_map(|end| [0..end, end.saturating_sub(1)..end]) {
            let bytes = (0..256).map(|index| if hits.contains(&index) { 7 } else { 1 }).collect();
            assert_agree(&scalar, &vector, &[bytes, vec![0; 8]], &format!("vf {vf}, uf {uf}, hits at {hits:?}"));
        }
    }
}

#[test]
fn a_fill_carries_each_lane_across_pieces_parts_and_rounds() {
    for ((ty, bytes), vf, uf) in iproduct!([("i32", 4), ("i64", 8)], [4, 8, 16], [1, 2]) {
        let text = format!(
            "define void @f(ptr noalias %a) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %loop ]
              %held = phi {ty} [ 5, %entry ], [ %new, %loop ]
              %p = getelementptr inbounds {ty}, ptr %a, i64 %i
              %x = load {ty}, ptr %p
              %is = icmp slt {ty} %x, 0
              %new = select i1 %is, {ty} %x, {ty} %held
              store {ty} %new, ptr %p
              %next = add i64 %i, 1
              %last = icmp eq i64 %next, 70
              br i1 %last, label %done, label %loop
            done:
              ret void
            }}"
        );
        let (scalar, vector, is_vectorized) = versions_for(&v3(), &text, vf, uf);
        assert!(is_vectorized);
        for gap in 1..70 {
            let numbers = (1..=70).flat_map(|n: u8| vec![if n.is_multiple_of(gap) { !n } else { n }; bytes]);
            assert_agree(&scalar, &vector, &[numbers.collect()], &format!("{ty}, vf {vf}, uf {uf}, gap {gap}"));
        }
    }
}

#[test]
fn a_nest_keeps_its_result_at_each_distance_between_columns() {
    for (distance, vf) in iproduct!(1..=9, [2, 4, 8]) {
        // Each column is written with the running sum of one that is further left.
        let text = format!(
            "define void @f(ptr noalias %a) {{
            entry:
              br label %columns
            columns:
              %j = phi i64 [ 0, %entry ], [ %next.j, %latch ]
              br label %rows
            rows:
              %i = phi i64 [ 0, %columns ], [ %next.i, %rows ]
              %sum = phi i32 [ 1, %columns ], [ %more, %rows ]
              %from = getelementptr inbounds [32 x i32], ptr %a, i64 %i, i64 %j
              %x = load i32, ptr %from
              %product = mul i32 %sum, %x
              %more = add i32 %product, 3
              %to = getelementptr inbounds i32, ptr %from, i64 {distance}
              store i32 %more, ptr %to
              %next.i = add nuw nsw i64 %i, 1
              %last.i = icmp eq i64 %next.i, 4
              br i1 %last.i, label %latch, label %rows
            latch:
              %next.j = add nuw nsw i64 %j, 1
              %last.j = icmp eq i64 %next.j, 20
              br i1 %last.j, label %done, label %columns
            done:
              ret void
            }}"
        );
        let (scalar, vector, is_vectorized) = versions(&text, vf);
        assert!(is_vectorized || distance < vf, "distance {distance}, vf {vf}");
        let matrix = (0..4 * 32 * 4).map(|index| (index % 251) as u8).collect();
        assert_agree(&scalar, &vector, &[matrix], &format!("distance {distance}, vf {vf}"));
    }
}

#[test]
fn an_exit_on_an_invariant_is_tested_though_the_count_has_the_same_condition() {
    let text = "
        define void @f(ptr %a, ptr %count) {
        entry:
          %n = load i64, ptr %count
          %odd = trunc i64 %n to i1
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %k = phi i64 [ 0, %entry ], [ %k.next, %latch ]
          %leaves = icmp ne i1 %odd, false
          br i1 %leaves, label %done, label %latch
        latch:
          %p = getelementptr i32, ptr %a, i64 %k
          store i32 7, ptr %p
          %k.next = add i64 %k, 1
          %next = add i64 %i, 2
          %last = icmp eq i64 %next, %n
          br i1 %last, label %done, label %loop
        done:
          ret void
        }";
    let (scalar, vector, is_vectorized) = versions(text, 4);
    assert!(is_vectorized);
    for count in [1_u64, 2, 41, 80] {
        assert_agree(&scalar, &vector, &[vec![0; 160], count.to_le_bytes().into()], &count.to_string());
    }
}
