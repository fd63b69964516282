//! Large nests that walk down columns, with the schedules that the search gives them.

use itertools::iproduct;
use rayon::prelude::*;
use vplan_ir::Function;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Cycles;
use vplan_vectorize::Options;

use crate::common::{assert_agree, v3, versions_with};

/// For a machine on which even a matrix that the interpreter can afford is too large for strips.
fn scheduled_versions(text: &str) -> (Function, Function, bool) {
    let mut target = v3();
    target.caches.second.bytes = 4096;
    target.caches.second.miss = Cycles::whole(40);
    versions_with(&target, text, Options::default())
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
          br i1 %done, label %exit, label %columns
        exit:
          ret void
        }}"
    )
}

#[test]
fn a_large_nest_of_any_shape_keeps_its_result_and_many_get_a_schedule() {
    let has_schedule = |&(range, (is_sum, columns)): &(_, (bool, u64))| {
        let (scalar, vector, _) = scheduled_versions(&by_columns(range, columns, is_sum));
        let buffers = [columns + 21, 1].map(|rows| (0..rows * columns * 8).map(|it| (it % 251) as u8).collect());
        assert_agree(&scalar, &vector, &buffers, &format!("{range:?}, sum: {is_sum}"));
        vector.blocks().any(|block| vector.block_name(block) == Some("nest.scheduled"))
    };
    let scheduled = iproduct!(SHAPES, [(false, 131), (true, 483)]).par_bridge().filter(has_schedule).count();
    assert!(scheduled >= SHAPES.len(), "{scheduled}");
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
            let (scalar, vector, _) = scheduled_versions(&text);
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
    let (scalar, vector, is_vectorized) = scheduled_versions(&text);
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
