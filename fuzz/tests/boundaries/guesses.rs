//! Guesses that fail in each iteration in turn, and checks at the very numbers that decide them.

use itertools::iproduct;

use crate::common::{assert_agree, v3, versions_for};

fn words(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn long(number: u64) -> Vec<u8> {
    number.to_le_bytes().to_vec()
}

#[test]
fn a_cold_path_runs_in_any_iterations() {
    // Vector instructions block a loop as a call does.
    let text = "
        define void @f(ptr %a, ptr %out, ptr %total) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %sum = phi i32 [ 0, %entry ], [ %more, %latch ]
          %p = getelementptr inbounds i32, ptr %a, i64 %i
          %x = load i32, ptr %p
          %is.rare = icmp eq i32 %x, 0
          br i1 %is.rare, label %cold, label %latch
        cold:
          %one = insertelement <2 x i32> <i32 7, i32 7>, i32 %sum, i64 0
          %both = mul <2 x i32> %one, %one
          %square = extractelement <2 x i32> %both, i64 0
          br label %latch
        latch:
          %y = phi i32 [ %x, %loop ], [ %square, %cold ]
          %q = getelementptr inbounds i32, ptr %out, i64 %i
          store i32 %y, ptr %q
          %more = add i32 %sum, %y
          %next = add nuw nsw i64 %i, 1
          %last = icmp eq i64 %next, 70
          br i1 %last, label %done, label %loop
        done:
          store i32 %more, ptr %total
          ret void
        }";
    for (vf, uf) in [(4, 1), (8, 2)] {
        let (scalar, vector, is_vectorized) = versions_for(&v3(), text, vf, uf);
        assert!(is_vectorized);
        for (first, period) in iproduct!(0..=70, [1, 2, 9, 33, 100]) {
            let numbers =
                (0..70).map(|index| if index >= first && (index - first) % period == 0 { 0 } else { index + 1 });
            let case = format!("vf {vf}, cold from {first} on, every {period}");
            assert_agree(&scalar, &vector, &[words(numbers), vec![0; 280], vec![0; 4]], &case);
        }
    }
}

#[test]
fn a_member_that_the_loop_overwrites_is_loaded_again() {
    let text = "
        define void @f(ptr %a, ptr %place) {
        entry:
          %offset = load i64, ptr %place
          %member = getelementptr inbounds i8, ptr %a, i64 %offset
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %start = load i8, ptr %member
          %wide = zext i8 %start to i64
          %index = add nuw nsw i64 %i, %wide
          %p = getelementptr inbounds i8, ptr %a, i64 %index
          store i8 1, ptr %p
          %next = add nuw nsw i64 %i, 1
          %last = icmp eq i64 %next, 48
          br i1 %last, label %done, label %loop
        done:
          ret void
        }";
    let (scalar, vector, is_vectorized) = versions_for(&v3(), text, 16, 1);
    assert!(is_vectorized);
    for offset in 0..64 {
        assert_agree(&scalar, &vector, &[vec![5; 64], long(offset)], &format!("a member at {offset}"));
    }
}

#[test]
fn a_transpose_stops_at_its_first_index_out_of_bounds() {
    for ((ty, bytes), is_reversed) in iproduct!([("i8", 1), ("i32", 4)], [false, true]) {
        let column = if is_reversed { "sub i64 %top, %y" } else { "add i64 %y, 0" };
        let text = format!(
            "define void @f(ptr noalias %from, ptr noalias %to, ptr noalias %sizes, ptr noalias %result) {{
            entry:
              %height = load i64, ptr %sizes
              %second = getelementptr inbounds i64, ptr %sizes, i64 1
              %length = load i64, ptr %second
              %top = add i64 %height, -1
              br label %columns
            columns:
              %x = phi i64 [ 0, %entry ], [ %next.x, %latch ]
              %start = mul i64 %x, %height
              br label %rows
            rows:
              %y = phi i64 [ 0, %columns ], [ %next.y, %move ]
              %column = {column}
              %index = add i64 %start, %column
              %is.inside = icmp ult i64 %index, %length
              br i1 %is.inside, label %move, label %outside
            move:
              %p = getelementptr inbounds [16 x {ty}], ptr %from, i64 %y, i64 %x
              %value = load {ty}, ptr %p
              %q = getelementptr inbounds {ty}, ptr %to, i64 %index
              store {ty} %value, ptr %q
              %next.y = add nuw nsw i64 %y, 1
              %last.y = icmp eq i64 %next.y, %height
              br i1 %last.y, label %latch, label %rows
            latch:
              %next.x = add nuw nsw i64 %x, 1
              %last.x = icmp eq i64 %next.x, 16
              br i1 %last.x, label %done, label %columns
            outside:
              store i64 %index, ptr %result
              br label %done
            done:
              ret void
            }}"
        );
        let (scalar, vector, _) = versions_for(&v3(), &text, 16, 1);
        assert!(vector.to_string().contains("vector.rounds"), "the inner loop is not unrolled:\n{vector}");
        for (height, missing) in iproduct!(1..=19, [0, 1, 2, 16]) {
            let length = 16 * height - missing;
            let from = (0..16 * height * bytes).map(|index| (index % 251) as u8).collect();
            let buffers = [from, vec![0; (length * bytes) as usize], [long(height), long(length)].concat(), long(0)];
            assert_agree(&scalar, &vector, &buffers, &format!("{ty}, height {height}, length {length}"));
        }
    }
}

#[test]
fn a_value_that_changes_with_a_key_need_not_come_round_with_it() {
    let text = "
        define void @f(ptr noalias %a, ptr noalias %key, ptr noalias %place) {
        entry:
          %length = load i64, ptr %place
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %j = phi i64 [ 0, %entry ], [ %next.j, %loop ]
          %row = phi i64 [ 0, %entry ], [ %next.row, %loop ]
          %p = getelementptr inbounds i32, ptr %key, i64 %j
          %x = load i32, ptr %p
          %narrow = trunc i64 %row to i32
          %y = add i32 %x, %narrow
          %q = getelementptr inbounds i32, ptr %a, i64 %i
          store i32 %y, ptr %q
          %further = add i64 %j, 1
          %is.end = icmp eq i64 %further, %length
          %next.j = select i1 %is.end, i64 0, i64 %further
          %new.row = lshr i64 %i, 6
          %next.row = select i1 %is.end, i64 %new.row, i64 %row
          %next = add nuw nsw i64 %i, 1
          %last = icmp eq i64 %next, 300
          br i1 %last, label %done, label %loop
        done:
          ret void
        }";
    let (scalar, vector, is_vectorized) = versions_for(&v3(), text, 4, 1);
    assert!(is_vectorized);
    for length in 1..=5 {
        assert_agree(&scalar, &vector, &[vec![0; 1200], words(1..=5), long(length)], &format!("a key of {length}"));
    }
}

/// As after inlining a pixel's getter: each member is loaded behind the test of the one before.
#[test]
fn guards_keep_the_entry_from_cells_and_data_behind_the_first_exits() {
    let text = "
        define void @f(ptr %view, ptr %a, ptr %out) {
        entry:
          %member = getelementptr inbounds i8, ptr %view, i64 8
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %width = load i64, ptr %view
          %is.outside = icmp uge i64 %i, %width
          br i1 %is.outside, label %done, label %inside
        inside:
          %length = load i64, ptr %member
          %is.past = icmp uge i64 %i, %length
          %is.huge = icmp ugt i64 %length, 999
          %fails = or i1 %is.past, %is.huge
          br i1 %fails, label %done, label %body
        body:
          %p = getelementptr inbounds i32, ptr %a, i64 %i
          %x = load i32, ptr %p
          %ends = icmp eq i32 %x, 0
          br i1 %ends, label %done, label %latch
        latch:
          %q = getelementptr inbounds i32, ptr %out, i64 %i
          store i32 %x, ptr %q
          %next = add nuw nsw i64 %i, 1
          %last = icmp eq i64 %next, 40
          br i1 %last, label %done, label %loop
        done:
          ret void
        }";
    let (scalar, vector, is_vectorized) = versions_for(&v3(), text, 4, 1);
    assert!(is_vectorized);
    for (width, length, zero) in iproduct!([0, 3, 17, 40], [0, 5, 40, 1000], [0, 9, 50]) {
        // Nothing can be read that the scalar loop does not get to.
        let view = if width == 0 { long(0) } else { [long(width), long(length)].concat() };
        let read = if length > 999 { 0 } else { width.min(length).min(zero + 1) };
        let data = words((0..read).map(|index| u32::from(index != zero) * 7));
        assert_agree(&scalar, &vector, &[view, data, vec![0; 160]], &format!("{width}, {length}, {zero}"));
    }
}

/// No scalar iteration runs before a fast path, so an exit in its first one may be all that keeps a load from a bad address.
#[test]
fn nothing_behind_an_exit_is_loaded_before_a_fast_path() {
    let invariant = "%k = load i32, ptr %b
        %y = add i32 %z, %k
        %chosen = add i64 %at, 0";
    let forwarded = "%own = getelementptr inbounds i32, ptr %b, i64 %i
        %y = load i32, ptr %own
        %following = getelementptr inbounds i32, ptr %own, i64 1
        store i32 %z, ptr %following
        %chosen = add i64 %at, 0";
    let best = "%own = getelementptr inbounds i32, ptr %b, i64 %i
        %y = load i32, ptr %own
        %place = getelementptr inbounds i32, ptr %b, i64 %at
        %least = load i32, ptr %place
        %wins = icmp slt i32 %y, %least
        %chosen = select i1 %wins, i64 %i, i64 %at";
    let mut vectorized = 0;
    for rest in [invariant, forwarded, best] {
        let text = format!(
            "define void @f(ptr noalias %a, ptr noalias %b, ptr noalias %out) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %latch ]
              %at = phi i64 [ 0, %entry ], [ %chosen, %latch ]
              %p = getelementptr inbounds i32, ptr %a, i64 %i
              %x = load i32, ptr %p
              %ends = icmp eq i32 %x, 0
              br i1 %ends, label %done, label %body
            body:
              %is.rare = icmp eq i32 %x, 999
              br i1 %is.rare, label %cold, label %latch
            cold:
              %one = insertelement <2 x i32> <i32 7, i32 7>, i32 %x, i64 0
              %both = mul <2 x i32> %one, %one
              %square = extractelement <2 x i32> %both, i64 0
              br label %latch
            latch:
              %z = phi i32 [ %x, %body ], [ %square, %cold ]
              {rest}
              %sum = add i32 %y, %z
              %q = getelementptr inbounds i32, ptr %out, i64 %i
              store i32 %sum, ptr %q
              %next = add nuw nsw i64 %i, 1
              %last = icmp eq i64 %next, 40
              br i1 %last, label %done, label %loop
            done:
              %found = phi i64 [ %at, %loop ], [ %chosen, %latch ]
              store i64 %found, ptr %out, align 4
              ret void
            }}"
        );
        let (scalar, vector, is_vectorized) = versions_for(&v3(), &text, 4, 1);
        vectorized += u32::from(is_vectorized);
        for end in [0, 1, 9, 40] {
            let second = if end == 0 { Vec::new() } else { words((0..41).map(|index| 50 - index % 7)) };
            let first = words((0..40).map(|index| if index == end { 0 } else { index + 1 }));
            assert_agree(&scalar, &vector, &[first, second, vec![0; 160]], &format!("an exit at {end} before {rest}"));
        }
    }
    assert!(vectorized > 0);
}
