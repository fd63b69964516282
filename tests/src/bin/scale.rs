//! Shows how the time and the memory of `vplan opt` grow when its input is ten times as large in one way.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use vplan_tests::tools;
use wait4::Wait4;

/// Growth beyond this is a failure. Tenfold is the aim, and the rest is room for caches and noise.
const MOST_GROWTH: f64 = 25.0;
const RUNS: usize = 3;

struct Shape {
    name: &'static str,
    /// A size that real code reaches.
    usual: usize,
    /// How many such functions make a run long enough to time.
    copies: usize,
    function: fn(&str, usize) -> String,
}

const SHAPES: [Shape; 13] = [
    Shape { name: "instructions in a loop", usual: 300, copies: 10, function: instructions },
    Shape { name: "sums in a loop", usual: 20, copies: 10, function: sums },
    Shape { name: "pointers in a loop", usual: 12, copies: 20, function: pointers },
    Shape { name: "fields in a loop", usual: 24, copies: 10, function: fields },
    Shape { name: "blocks in a loop", usual: 40, copies: 10, function: blocks },
    Shape {
        name: "cases, few targets",
        usual: 5000,
        copies: 4,
        function: |name, size| switch(name, size, 3, "l.latch"),
    },
    Shape {
        name: "cases, many targets",
        usual: 2000,
        copies: 4,
        function: |name, size| switch(name, size, size, "l.latch"),
    },
    Shape { name: "cases, few exits", usual: 5000, copies: 4, function: |name, size| switch(name, size, 3, "l.after") },
    Shape {
        name: "cases, many exits",
        usual: 2000,
        copies: 4,
        function: |name, size| switch(name, size, size, "l.after"),
    },
    Shape { name: "loops in a function", usual: 100, copies: 1, function: loops },
    Shape { name: "nesting", usual: 100, copies: 40, function: nest },
    Shape { name: "functions", usual: 100, copies: 1, function: functions },
    Shape { name: "straight-line block", usual: 5000, copies: 1, function: straight },
];

/// A loop `tag` of `%n` iterations from the block `tag.before` to `tag.after`, with `%tag.x` loaded from `%a`.
fn counted(tag: &str, phis: &str, body: &str) -> String {
    format!(
        "{tag}.before:\n br label %{tag}.head
{tag}.head:\n %{tag}.i = phi i64 [0, %{tag}.before], [%{tag}.next, %{tag}.latch]\n{phis}
 %{tag}.at = getelementptr i32, ptr %a, i64 %{tag}.i\n %{tag}.x = load i32, ptr %{tag}.at\n{body}\n br label %{tag}.latch
{tag}.latch:\n %{tag}.next = add i64 %{tag}.i, 1\n %{tag}.end = icmp eq i64 %{tag}.next, %n
 br i1 %{tag}.end, label %{tag}.after, label %{tag}.head\n{tag}.after:\n"
    )
}

fn define(name: &str, arguments: &str, body: &str) -> String {
    format!("define void @{name}(ptr %a, i64 %n{arguments}) {{\n{body} ret void\n}}\n")
}

fn each(size: usize, line: impl Fn(usize) -> String) -> String {
    (0..size).map(line).join("\n")
}

fn instructions(name: &str, size: usize) -> String {
    let steps = each(size, |k| format!(" %v{} = {} i32 %v{k}, %l.x", k + 1, ["mul", "xor", "add"][k % 3]));
    define(name, "", &counted("l", "", &format!(" %v0 = add i32 %l.x, 1\n{steps}\n store i32 %v{size}, ptr %l.at")))
}

fn sums(name: &str, size: usize) -> String {
    let phis = each(size, |k| format!(" %s{k} = phi i32 [0, %l.before], [%t{k}, %l.latch]"));
    let steps = each(size, |k| format!(" %u{k} = xor i32 %l.x, {k}\n %t{k} = add i32 %s{k}, %u{k}"));
    define(name, "", &(counted("l", &phis, &steps) + &each(size, |k| format!(" store volatile i32 %t{k}, ptr %a\n"))))
}

fn pointers(name: &str, size: usize) -> String {
    let arguments: String = (0..size).map(|k| format!(", ptr %p{k}")).collect();
    let loads = each(size, |k| {
        format!(
            " %q{k} = getelementptr i32, ptr %p{k}, i64 %l.i\n %w{k} = load i32, ptr %q{k}\n %v{} = add i32 %v{k}, %w{k}",
            k + 1
        )
    });
    define(
        name,
        &arguments,
        &counted("l", "", &format!(" %v0 = add i32 %l.x, 1\n{loads}\n store i32 %v{size}, ptr %l.at")),
    )
}

fn fields(name: &str, size: usize) -> String {
    let updates = each(size, |k| {
        format!(" %q{k} = getelementptr [{size} x i32], ptr %p, i64 %l.i, i64 {k}\n %w{k} = load i32, ptr %q{k}\n")
            + &format!(" %v{k} = add i32 %w{k}, %l.x\n store i32 %v{k}, ptr %q{k}")
    });
    define(name, ", ptr noalias %p", &counted("l", "", &updates))
}

fn blocks(name: &str, size: usize) -> String {
    let guarded = each(size / 2, |k| {
        format!(" %c{k} = icmp sgt i32 %l.x, {k}\n br i1 %c{k}, label %then{k}, label %join{k}\n")
            + &format!("then{k}:\n store i32 {k}, ptr %l.at\n br label %join{k}\njoin{k}:")
    });
    define(name, "", &counted("l", "", &guarded))
}

/// A switch whose cases share `targets` blocks, each of which stores and goes on to `next`.
fn switch(name: &str, size: usize, targets: usize, next: &str) -> String {
    let cases = each(size, |k| format!("  i32 {k}, label %case{}", k % targets));
    let arms = each(targets, |k| format!("case{k}:\n store i32 {k}, ptr %l.at\n br label %{next}"));
    define(name, "", &counted("l", "", &format!(" switch i32 %l.x, label %other [\n{cases}\n ]\n{arms}\nother:")))
}

fn update(tag: &str) -> String {
    counted(tag, "", &format!(" %{tag}.y = mul i32 %{tag}.x, 3\n store i32 %{tag}.y, ptr %{tag}.at"))
}

fn loops(name: &str, size: usize) -> String {
    define(name, "", &(0..size).map(|k| format!(" br label %l{k}.before\n") + &update(&format!("l{k}"))).join(""))
}

fn nest(name: &str, size: usize) -> String {
    let around =
        |inner: String, k: usize| counted(&format!("l{}", k + 1), "", &format!(" br label %l{k}.before\n{inner}"));
    define(name, "", &(0..size).fold(update("l0"), around))
}

fn functions(name: &str, size: usize) -> String {
    each(size, |k| define(&format!("{name}.{k}"), "", &update("l")))
}

/// Records of eight lanes, with `size` instructions in all.
fn straight(name: &str, size: usize) -> String {
    let lane = |k: usize| {
        format!(" %from{k} = getelementptr i32, ptr %a, i64 {k}\n %to{k} = getelementptr i32, ptr %p, i64 {k}\n")
            + &format!(
                " %x{k} = load i32, ptr %from{k}\n %y{k} = mul i32 %x{k}, {}\n store i32 %y{k}, ptr %to{k}\n",
                k % 8 + 3
            )
    };
    define(name, ", ptr noalias %p", &each(size / 5, lane))
}

/// The least processor time, and the least peak memory, of a few runs on this module.
fn measure(vplan: &Path, module: &str) -> Result<(Duration, u64)> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, module)?;
    let mut least = (Duration::MAX, u64::MAX);
    for _ in 0..RUNS {
        let mut command = Command::new(vplan);
        let used = command.args(["opt", "--target=x86-64-v3", "-o", "/dev/null"]).arg(file.path()).spawn()?.wait4()?;
        ensure!(used.status.success(), "vplan ended with {}", used.status);
        least = (least.0.min(used.rusage.utime + used.rusage.stime), least.1.min(used.rusage.maxrss));
    }
    Ok(least)
}

fn main() -> Result<ExitCode> {
    let vplan = tools::vplan()?;
    let mut is_linear = true;
    println!("{:24}{:>7}{:>9}{:>12}{:>14}", "", "usual", "ms", "time, 10x", "memory, 10x");
    for shape in SHAPES {
        let module = |size: usize| each(shape.copies, |copy| (shape.function)(&format!("f{copy}"), size));
        let small = measure(&vplan, &module(shape.usual))?;
        let large = measure(&vplan, &module(10 * shape.usual))?;
        let time = large.0.div_duration_f64(small.0);
        let memory = large.1 as f64 / small.1 as f64;
        println!("{:24}{:>7}{:>9}{time:>12.1}{memory:>14.1}", shape.name, shape.usual, small.0.as_millis());
        is_linear &= time <= MOST_GROWTH && memory <= MOST_GROWTH;
    }
    Ok(if is_linear { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
