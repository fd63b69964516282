//! Counters, and the code by which a program writes them to a file when it ends.
//!
//! Each function has an array of its own. An addition is atomic, and goes to one of several copies of the counter, which
//! the thread's stack picks, so that threads seldom fight over a cache line. Unlike thread-local storage, that needs no
//! setting up, and loses nothing when a thread ends.
//!
//! The attributes of a function may still say that it writes no memory. All that LLVM can make of this is to call it less
//! often, and then the counts tell of the calls that were made.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io;

use itertools::Itertools;
use vplan_ir::Value;

use super::{FunctionText, Printer};
use crate::Module;
use crate::lexer::{Lexer, Span, Token};

/// The copies of each counter. `counters.ll` has this number too.
const SHARDS: u32 = 32;
/// The counters of one copy that share a cache line. The lines of all copies lie side by side.
const PER_LINE: u32 = 8;
/// The digits of the greatest `u64`.
const MAX_DIGITS: usize = 20;
/// Constructors of this priority run before a program's own, and destructors after them.
const PRIORITY: u32 = 1;
/// The symbol that a module has once it counts.
const TABLE: &str = "vplan.counts.module";

/// A line that the program writes, unless all its counters are zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CountLine {
    /// The index of the function that has the counters.
    pub function: usize,
    /// Any text, each followed by the value of a counter in decimal.
    pub pieces: Vec<(String, u32)>,
    /// The text after the last.
    pub end: String,
}

impl CountLine {
    /// A line with these parts.
    pub fn new(function: usize, pieces: Vec<(String, u32)>, end: String) -> Self {
        Self { function, pieces, end }
    }
}

/// Why a module cannot be given counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Uncountable {
    /// Its triple is not one that the code for writing them knows.
    #[error("only programs for Linux on x86-64 and AArch64 can count their loops")]
    System,
    /// It has them already.
    #[error("it counts its loops already")]
    Counted,
}

/// How the code that writes the counts calls Linux. Going past the C library, it leaves `errno` alone, and cannot end up
/// in a program's own `open` or `write`.
struct System {
    call: &'static str,
    /// For each of [`SYSTEM_CALLS`].
    numbers: [u32; SYSTEM_CALLS.len()],
    attributes: &'static str,
}

const SYSTEM_CALLS: [&str; 7] = ["GETCWD", "OPENAT", "FCNTL", "WRITE", "CLOSE", "SIGPROCMASK", "SIGTIMEDWAIT"];

const X86_64: System = System {
    call: r#""syscall", "={ax},{ax},{di},{si},{dx},{r10},~{rcx},~{r11},~{memory},~{dirflag},~{fpsr},~{flags}""#,
    numbers: [79, 257, 72, 1, 3, 14, 128],
    attributes: "nounwind",
};

const AARCH64: System = System {
    call: r#""svc #0", "={x0},{x8},0,{x1},{x2},{x3},~{memory},~{cc}""#,
    numbers: [17, 56, 25, 64, 57, 135, 137],
    // Constructors are called through pointers, and the module may be marked for branch protection.
    attributes: r#"nounwind "branch-target-enforcement""#,
};

/// The position of a counter's first copy in its function's array.
fn position(counter: u32) -> u32 {
    counter / PER_LINE * PER_LINE * SHARDS + counter % PER_LINE
}

impl Printer<'_> {
    pub(super) fn count(&mut self, counter: u32, amount: Value) {
        let cx = self.cx;
        self.declare("llvm.stacksave.p0", "ptr", "");
        let stack = self.temporary("stack", format_args!("call ptr @llvm.stacksave.p0()"));
        let address = self.temporary("stack", format_args!("ptrtoint ptr {stack} to i64"));
        // Fibonacci hashing, of the bits in which the stacks of two threads differ.
        let thread = self.temporary("thread", format_args!("lshr i64 {address}, 16"));
        let hash = self.temporary("hash", format_args!("mul i64 {thread}, -7046029254386353131"));
        let shard = self.temporary("shard", format_args!("lshr i64 {hash}, {}", 64 - SHARDS.ilog2()));
        let first = format!("getelementptr (i64, ptr @vplan.counts.of.{}, i64 {})", cx.source.index, position(counter));
        let own = self.temporary("counter", format_args!("getelementptr [{PER_LINE} x i64], ptr {first}, i64 {shard}"));
        let name = self.fresh.make("count");
        put!(self, "  %{name} = atomicrmw add ptr {own}, {} monotonic, align 8", cx.typed(amount));
    }
}

impl Module<'_> {
    /// Whether [`write_counting`](Self::write_counting) can work.
    pub fn can_count(&self) -> Result<(), Uncountable> {
        self.system().map(drop)
    }

    fn system(&self) -> Result<&'static System, Uncountable> {
        if self.symbol(TABLE).is_some() {
            return Err(Uncountable::Counted);
        }
        let parts = self.triple.split('-').collect_vec();
        let has_short_pointers = parts.iter().any(|part| part.ends_with("x32") || part.ends_with("ilp32"));
        match parts[0] {
            _ if !parts.contains(&"linux") || has_short_pointers => Err(Uncountable::System),
            "x86_64" | "amd64" => Ok(&X86_64),
            "aarch64" | "arm64" => Ok(&AARCH64),
            _ => Err(Uncountable::System),
        }
    }

    /// Like [`write`](Self::write), for functions that [count](vplan_ir::OpaqueKind::Count). Each counter has to be in one
    /// of the `lines`. When the program ends, or its library is unloaded, it appends them to the file that `VPLAN_COUNTS`
    /// names, or to `vplan.counts`.
    pub fn write_counting(
        &self,
        rewritten: Vec<Option<FunctionText>>,
        lines: &[CountLine],
        out: &mut impl io::Write,
    ) -> io::Result<()> {
        if lines.is_empty() {
            return self.write(rewritten, out);
        }
        let system = self.system().map_err(io::Error::other)?;
        let mut added = tables(lines) + &self.runtime(system);
        let mut edits = Vec::new();
        for (list, function) in
            [("llvm.global_ctors", "vplan.counts.start"), ("llvm.global_dtors", "vplan.counts.1.finish")]
        {
            let entry = format!("{{ i32, ptr, ptr }} {{ i32 {PRIORITY}, ptr @{function}, ptr null }}");
            match self.symbol(list) {
                Some(symbol) => edits.push(self.with_entry(symbol.name, &entry).ok_or_else(|| {
                    io::Error::other(format!("@{list} is not an array that a function can be added to"))
                })?),
                None => added += &format!("@{list} = appending global [1 x {{ i32, ptr, ptr }}] [{entry}]\n"),
            }
        }
        self.write_edited(rewritten, &edits, out)?;
        out.write_all(added.as_bytes())
    }

    fn runtime(&self, system: &System) -> String {
        let mut text = include_str!("counters.ll").replace("SYSTEM_CALL", system.call);
        text = text.replace("ATTRIBUTES", system.attributes);
        for (name, number) in SYSTEM_CALLS.iter().zip(system.numbers) {
            text = text.replace(&format!("SYS_{name}"), &number.to_string());
        }
        let is_known = |line: &str| {
            let name = line.strip_prefix("declare ").and_then(|rest| rest.split(['@', '(']).nth(1));
            name.is_some_and(|name| self.symbol(name).is_some())
        };
        text.lines().filter(|line| !is_known(line)).flat_map(|line| [line, "\n"]).collect()
    }

    /// The text from the length of the array with this name to its first element, and the same with one more in front.
    fn with_entry(&self, name: Span, entry: &str) -> Option<(Span, String)> {
        let mut lexer = Lexer::new(self.text, name.start).peek().peek();
        while lexer.eat(Token::Word) {}
        let start = lexer.span.start;
        let length: u32 = lexer.peek().integer("a length").ok()?;
        lexer.skip().ok()?;
        let rest = match lexer.token {
            Token::LeftBracket if length == 0 => "",
            Token::LeftBracket => ", ",
            Token::Word if length == 0 => "]",
            _ => return None,
        };
        let text = format!("[{} x {{ i32, ptr, ptr }}] [{entry}{rest}", length + 1);
        Some((Span::new(start, lexer.span.end), text))
    }
}

/// The counters of a module, and the data that `counters.ll` goes by.
fn tables(lines: &[CountLine]) -> String {
    let mut sizes: BTreeMap<usize, u32> = BTreeMap::new();
    let mut text = String::new();
    let mut pieces = Vec::new();
    for line in lines {
        for (before, counter) in &line.pieces {
            let size = sizes.entry(line.function).or_default();
            *size = (*size).max((counter / PER_LINE + 1) * PER_LINE * SHARDS);
            let address =
                format!("getelementptr (i64, ptr @vplan.counts.of.{}, i64 {})", line.function, position(*counter));
            pieces.push(format!("{{ i64, ptr }} {{ i64 {}, ptr {address} }}", before.len()));
            text += before;
        }
        pieces.push(format!("{{ i64, ptr }} {{ i64 {}, ptr null }}", line.end.len()));
        text += &line.end;
    }
    let mut out = String::from("\n");
    for (function, size) in sizes {
        let _ = writeln!(out, "@vplan.counts.of.{function} = internal global [{size} x i64] zeroinitializer, align 64");
    }
    let room = text.len() + MAX_DIGITS * pieces.len();
    let count = pieces.len();
    let _ = write!(
        out,
        "@vplan.counts.text = private constant [{} x i8] c\"{}\"
@vplan.counts.pieces = private constant [{count} x {{ i64, ptr }}] [{}]
@vplan.counts.buffer = internal global [{room} x i8] zeroinitializer
@{TABLE} = internal global {{ ptr, ptr, i64, ptr, ptr }} \
{{ ptr null, ptr @vplan.counts.pieces, i64 {count}, ptr @vplan.counts.text, ptr @vplan.counts.buffer }}\n",
        text.len(),
        escaped(&text),
        pieces.join(", "),
    );
    out
}

/// Text as it stands between the quotes of a string.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => out.push(byte.into()),
            _ => _ = write!(out, "\\{byte:02X}"),
        }
    }
    out
}
