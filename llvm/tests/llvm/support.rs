//! Runs LLVM's tools, and finds things in a function.

use std::io::{Seek, Write};
use std::process::Command;

use vplan_ir::{Block, Function, Inst, Value};
use vplan_llvm::{Module, ReadError, ReadFunction};

pub const SYNTAX: &str = include_str!("../inputs/syntax.ll");

/// Runs a command line, split at spaces, and gives its standard output and its standard error.
pub fn run_for_both(command: &str, input: &str) -> (String, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let words: Vec<_> = command.split_whitespace().collect();
    let output = Command::new(words[0]).args(&words[1..]).stdin(stdin).output();
    let output = output.unwrap_or_else(|error| panic!("this test needs `{}`: {error}", words[0]));
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "`{command}` failed:\n{stderr}");
    (String::from_utf8(output.stdout).unwrap(), stderr)
}

pub fn run(command: &str, input: &str) -> String {
    run_for_both(command, input).0
}

/// The module as LLVM prints it, once it has verified it.
pub fn canonical(text: &str) -> String {
    let (printed, warnings) = run_for_both("opt-22 -S", text);
    assert_eq!(warnings, "", "LLVM drops debug information that is not valid, and only warns");
    printed
}

/// Writes every function from the IR, after `change`.
pub fn try_rewrite(text: &str, mut change: impl FnMut(&mut Function)) -> Result<String, ReadError> {
    let module = Module::parse(text)?;
    let mut rewritten = Vec::new();
    for index in 0..module.function_count() {
        let mut read = module.read_function(index)?;
        change(&mut read.function);
        vplan_ir::verify(&read.function).unwrap();
        rewritten.push(Some(module.write_function(&read)));
    }
    let mut output = Vec::new();
    module.write(rewritten, &mut output).unwrap();
    Ok(String::from_utf8(output).unwrap())
}

pub fn rewrite(text: &str, change: impl FnMut(&mut Function)) -> String {
    try_rewrite(text, change).unwrap_or_else(|error| panic!("{error}\n{}", error.source_line))
}

pub fn read(text: &str, name: &str) -> Function {
    let module = Module::parse(text).unwrap();
    let index = (0..module.function_count()).find(|&index| module.function_name(index) == name).unwrap();
    let ReadFunction { function, .. } = module.read_function(index).unwrap();
    function
}

pub fn insts(function: &Function) -> impl Iterator<Item = (Value, &Inst)> {
    function.blocks().flat_map(|block| function.body(block))
}

pub fn value(function: &Function, name: &str) -> Value {
    let mut values = function.arguments().iter().copied().chain(insts(function).map(|(value, _)| value));
    values.find(|&value| function.value_name(value) == Some(name)).unwrap_or_else(|| panic!("no %{name}"))
}

pub fn inst<'f>(function: &'f Function, name: &str) -> &'f Inst {
    function.inst(value(function, name)).unwrap()
}

pub fn block(function: &Function, name: &str) -> Block {
    function.blocks().find(|&block| function.block_name(block) == Some(name)).unwrap()
}

pub fn terminator(function: &Function, name: &str) -> Value {
    function.terminator(block(function, name)).unwrap().0
}

#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "`{piece}` is not in:\n{text}");
    }
}
