//! What generated loops seldom hit: limits, each tried at every value near it, and the shapes of large nests.

mod common;
mod entered;
mod guesses;
mod in_place;
mod narrow_terms;
mod overlap;
mod reading_ahead;

use common::{assert_agree, v3, versions_for};
use itertools::iproduct;
use rayon::prelude::*;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Cycles;
use vplan_ir::{Function, Scalar};

fn versions(text: &str, vf: u32) -> (Function, Function, bool) {
    versions_for(&v3(), text, vf, 1)
}

/// For a machine on which even a matrix that the interpreter can afford is too large for strips.
fn interchanged_versions(text: &str) -> (Function, Function, bool) {
    let mut target = v3();
    target.caches.second.bytes = 4096;
    target.caches.second.miss = Cycles::whole(40);
    versions_for(&target, text, 4, 1)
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

/// The first row of column `%j` and the one after its last, in a matrix of `%n` columns; and whether a column may have none.
const SHAPES: [([&str; 2], bool); 9] = [
    (["add i64 0, 0", "add i64 20, 0"], false),
    (["add i64 %j, 0", "add i64 %n, 0"], true),
    (["add i64 %j, 1", "add i64 %n, 0"], true),
    (["add i64 0, 0", "add i64 %j, 0"], true),
    (["add i64 0, 0", "sub i64 %n, %j"], true),
    (["sub i64 %n, %j", "add i64 %n, 0"], true),
    (["add i64 %j, 0", "add i64 %j, 20"], false),
    (["sub i64 %n, %j", "add i64 %first, 20"], false),
    (["add i64 %j, 0", "sub i64 %n, %j"], true),
];

/// A nest over `columns` that stores to each element, or that stores each column's sum.
fn by_columns(([first, end], is_guarded): ([&str; 2], bool), columns: u64, is_sum: bool) -> String {
    let (in_rows, after_rows) = match is_sum {
        true => ("", "store i64 %tripled, ptr %o"),
        false => ("store i64 %changed, ptr %p", ""),
    };
    let (guard, skipped) = match is_guarded {
        true => ("br i1 %runs, label %rows, label %after", ", [ %j, %columns ]"),
        false => ("br label %rows", ""),
    };
    format!(
        "define void @f(ptr noalias %a, ptr noalias %out) {{
        entry:
          %n = add i64 {columns}, 0
          br label %columns
        columns:
          %j = phi i64 [ 0, %entry ], [ %j.next, %after ]
          %first = {first}
          %end = {end}
          %runs = icmp slt i64 %first, %end
          {guard}
        rows:
          %i = phi i64 [ %first, %columns ], [ %i.next, %rows ]
          %sum = phi i64 [ %j, %columns ], [ %sum.next, %rows ]
          %p = getelementptr inbounds [{columns} x i64], ptr %a, i64 %i, i64 %j
          %x = load i64, ptr %p
          %sum.next = sub i64 %x, %sum
          %changed = add i64 %x, %j
          {in_rows}
          %i.next = add nsw i64 %i, 1
          %more = icmp ne i64 %i.next, %end
          br i1 %more, label %rows, label %after
        after:
          %total = phi i64 [ %sum.next, %rows ]{skipped}
          %tripled = mul i64 %total, 3
          %o = getelementptr inbounds i64, ptr %out, i64 %j
          {after_rows}
          %j.next = add nsw i64 %j, 1
          %done = icmp eq i64 %j.next, %n
          br i1 %done, label %exit, label %columns, !llvm.loop !0
        exit:
          ret void
        }}
        !0 = distinct !{{!0, !1}}
        !1 = !{{!\"llvm.loop.vectorize.enable\", i1 true}}"
    )
}

#[test]
fn a_large_nest_of_any_shape_is_read_along_its_rows() {
    iproduct!(SHAPES, [(false, 131), (true, 483)]).par_bridge().for_each(|(range, (is_sum, columns))| {
        let case = format!("{range:?}, sum: {is_sum}");
        let (scalar, vector, _) = interchanged_versions(&by_columns(range, columns, is_sum));
        let buffers = [columns + 21, 1].map(|rows| (0..rows * columns * 8).map(|it| (it % 251) as u8).collect());
        assert_agree(&scalar, &vector, &buffers, &case);

        let mut memory = Memory::default();
        let starts = buffers.map(|bytes: Vec<u8>| Some(memory.allocate(bytes.len(), 8)));
        let (matrix, mut rows) = (starts[0].unwrap()..starts[0].unwrap() + (columns + 21) * columns * 8, Vec::new());
        let observe = |value, lanes: &[Option<u64>]| {
            let is_address = vector.ty(value) == Scalar::Ptr.into();
            let address = lanes.first().copied().flatten().filter(|it| is_address && matrix.contains(it));
            rows.extend(address.map(|address| (address - matrix.start) / (columns * 8)));
        };
        Interpreter::new(&vector).run_observed(&mut memory, &starts, observe).unwrap();
        // A strip would go back up for each vector of columns. Only the scalar remainder may.
        let ascents = rows.windows(2).filter(|pair| pair[1] + 2 < pair[0]).count();
        assert!(rows.len() > 500 && ascents < 10, "{case}: {ascents}");
    });
}

#[test]
fn a_sum_waits_only_where_nothing_else_looks() {
    // What comes before the rows and what comes after them. `%other` is some columns from `%own`, in the same array.
    let surroundings = [
        ("%start = load i64, ptr %other", ""),
        ("%start = load i64, ptr %other\n store i64 %j, ptr %own", ""),
        ("%start = add i64 %j, 1\n store i64 %start, ptr %other", ""),
        ("%start = add i64 %j, 1", "store i64 %j, ptr %other"),
        ("%start = add i64 %j, 1", "%late = load i64, ptr %other\n store i64 %late, ptr %copy"),
        ("%start = load i64, ptr %other", "store i64 %start, ptr %copy"),
        ("%start = load i64, ptr %copy\n store i64 %j, ptr %copy", ""),
    ];
    iproduct!(surroundings, [-200, -1, 0, 1, 200], [false, true]).par_bridge().for_each(
        |((before, after), distance, is_last)| {
            let home = "store i64 %sum.next, ptr %own";
            let after = if is_last { format!("{after}\n {home}") } else { format!("{home}\n {after}") };
            let text = format!(
                "define void @f(ptr noalias %a, ptr noalias %out, ptr noalias %copies) {{
            entry:
              br label %columns
            columns:
              %j = phi i64 [ 0, %entry ], [ %j.next, %after ]
              %place = add nsw i64 %j, 200
              %own = getelementptr inbounds i64, ptr %out, i64 %place
              %other = getelementptr inbounds i64, ptr %own, i64 {distance}
              %copy = getelementptr inbounds i64, ptr %copies, i64 %j
              {before}
              br label %rows
            rows:
              %i = phi i64 [ 0, %columns ], [ %i.next, %rows ]
              %sum = phi i64 [ %start, %columns ], [ %sum.next, %rows ]
              %p = getelementptr inbounds [484 x i64], ptr %a, i64 %i, i64 %j
              %x = load i64, ptr %p
              %mixed = xor i64 %x, %start
              %sum.next = sub i64 {term}, %sum
              %i.next = add nsw i64 %i, 1
              %more = icmp ne i64 %i.next, 17
              br i1 %more, label %rows, label %after
            after:
              {after}
              %j.next = add nsw i64 %j, 1
              %done = icmp eq i64 %j.next, 484
              br i1 %done, label %exit, label %columns
            exit:
              ret void
            }}",
                term = if before.contains("%copy") { "%mixed" } else { "%x" },
            );
            let (scalar, vector, _) = interchanged_versions(&text);
            let buffers = [17 * 484, 884, 484].map(|elements| (0..elements * 8).map(|it| (it % 251) as u8).collect());
            assert_agree(&scalar, &vector, &buffers, &text);
        },
    );
}

#[test]
fn a_sum_does_not_wait_in_an_input_that_is_updated_in_place() {
    let text = by_columns(SHAPES[0], 483, true)
        .replace("ptr noalias %out)", "ptr noalias %out, ptr noalias %in)")
        .replace("mul i64 %total, 3", "add i64 %total, %old")
        .replace("%tripled = ", "%q = getelementptr i64, ptr %in, i64 %j\n %old = load i64, ptr %q\n %tripled = ");
    let (scalar, vector, is_vectorized) = interchanged_versions(&text);
    let mut expected = Memory::default();
    let [matrix, sums] = [20 * 483 * 8, 483 * 8].map(|bytes| {
        let start = expected.allocate(bytes, 8);
        expected.initialize(start, &(0..bytes).map(|it| (it % 251) as u8).collect::<Vec<_>>()).unwrap();
        Some(start)
    });
    let mut found = expected.clone();
    Interpreter::new(&scalar).run(&mut expected, &[matrix, sums, sums]).unwrap();
    Interpreter::new(&vector).run(&mut found, &[matrix, sums, sums]).unwrap();
    assert!(is_vectorized && found.refines(&expected).is_ok());
}
