//! The properties of LLVM text: any bytes are read or refused, and what is printed reads as the same code.

use regex_lite::Regex;
use vplan_ir::Function;
use vplan_llvm::{Module, ReadError, decode};
use vplan_testing::{Failure, FunctionCase};

use crate::{Census, compare, llvm_text, vectorize};

/// The functions of a module, and its text with each of them printed from its instructions.
fn reprint(text: &str) -> Result<(Vec<Function>, String), ReadError> {
    let module = Module::parse(text)?;
    let all = (0..module.function_count()).map(|index| module.read_function(index)).collect::<Result<Vec<_>, _>>()?;
    let mut output: Vec<u8> = Vec::new();
    module
        .write(all.iter().map(|read| Some(module.write_function(read))).collect(), &mut output)
        .expect("a vector takes any bytes");
    Ok((
        all.into_iter().map(|read| read.function).collect(),
        String::from_utf8(output).expect("the writer writes text"),
    ))
}

/// Reads any bytes as a module. If that works, its reprint must read as the same functions.
pub fn check_reader(bytes: &[u8]) -> Result<(), Failure> {
    let Some((first, printed)) = decode(bytes).ok().and_then(|text| reprint(text).ok()) else { return Ok(()) };
    let (second, _) =
        reprint(&printed).map_err(|error| Failure::plain("a reprint is refused", format!("{error}\n\n{printed}")))?;
    let size = |function: &Function| function.blocks().map(|block| function.insts(block).len()).collect::<Vec<usize>>();
    match first.iter().map(size).eq(second.iter().map(size)) {
        true => Ok(()),
        false => Err(Failure::plain("a reprint has other instructions", printed)),
    }
}

/// Vectorizes the loops that `bytes` describe, and prints them. What that reads as must give the scalar function's
/// results, and print as the same text.
pub fn check_text(bytes: &[u8]) -> Result<Census, Failure> {
    let Ok(case) = FunctionCase::generate(bytes) else { return Ok(Census::default()) };
    let vectorized = vectorize(&case)?;
    let text = llvm_text(&[&vectorized.function], case.target.name)
        .map_err(|error| Failure::plain("the code cannot be printed", error.to_string()))?;
    let (functions, again) =
        reprint(&text).map_err(|error| Failure::plain("printed code is refused", format!("{error}\n\n{text}")))?;
    let [zeros, poisons] = [r"<(\w+ (0|false|0\.0)(, )?)+>", r"<(\w+ poison(, )?)+>"]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"));
    let short = |line: &str| poisons.replace_all(&zeros.replace_all(line, "zeroinitializer"), "poison").into_owned();
    let differ = |(first, second): &(&str, &str)| first != second && short(first) != short(second);
    if let Some((first, second)) = text.lines().zip(again.lines()).find(differ) {
        return Err(Failure::plain("printed code reads as other code", format!("\n{first}\n{second}\n\n{text}")));
    }
    // These are read as opaque instructions, which cannot be interpreted. Native runs check them.
    let opaque =
        ["@llvm.x86.", "@llvm.aarch64.", " volatile ", ".compressstore.", ".expandload.", ".fence.", " asm ", "vscale"];
    if !opaque.iter().any(|word| text.contains(word)) {
        compare(&case, &functions[0])?;
    }
    Ok(vectorized.census)
}
