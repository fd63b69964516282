//! Prints one function from the IR, with what its source adds to that.

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($printer:expr, $($arguments:tt)*) => {{
        use std::fmt::Write;
        let _ = write!($printer.out.text, $($arguments)*);
    }};
}

mod attachments;
mod calls;
mod counters;
mod instructions;
mod loops;
mod merge;
mod names;
mod operands;
mod scalable;
mod target_insts;

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Block, Function, Value};
use vplan_legalize::{Contract, legalize};

pub use self::counters::{CountLine, Uncountable};
pub use self::merge::FunctionText;
use self::merge::Reference;
use self::names::{FreshNames, Names};
use crate::lexer::{Span, is_name_byte};
use crate::source::InstSource;
use crate::{FunctionSource, Module, ReadFunction};

impl Module<'_> {
    /// Prints a function that was read from this module, as it is now, once it is [legalized](Self::legalized).
    pub fn write_function(&self, read: &ReadFunction) -> FunctionText {
        self.write_function_as(&read.source, &read.function)
    }

    /// The same, for the two halves of a [`ReadFunction`]. `function` may also be a changed clone of its half.
    pub fn write_function_as(&self, source: &FunctionSource, function: &Function) -> FunctionText {
        let function = &*self.legalized(source, function);
        let (names, fresh) = Names::choose(self, source, function);
        let cx = &Context { module: self, source, function, names };
        let mut printer = Printer { cx, out: FunctionText::default(), fresh, companions: FxHashMap::default() };
        printer.header();
        printer.body();
        printer.out
    }

    /// The function that is printed for this one. What passes have added is put into the forms that LLVM compiles well for
    /// the function's own [machine](Self::machine), whichever target the passes were given.
    pub fn legalized<'f>(&self, source: &FunctionSource, function: &'f Function) -> Cow<'f, Function> {
        let was_read = |value: Value| function.has_value(value) && source.of_inst(function, value).is_some();
        if function.blocks().flat_map(|block| function.insts(block)).copied().all(was_read) {
            return Cow::Borrowed(function);
        }
        let mut legal = function.clone();
        let contract = Contract::llvm(self.machine(source.index).processor());
        legalize(&mut legal, &contract, was_read).expect("all that LLVM lacks can be expanded");
        Cow::Owned(legal)
    }
}

/// What stays the same while a function is printed.
struct Context<'a> {
    module: &'a Module<'a>,
    source: &'a FunctionSource,
    function: &'a Function,
    names: Names,
}

impl Context<'_> {
    fn text(&self, span: Span) -> &str {
        span.of(self.module.text)
    }

    fn original(&self, value: Value) -> Option<&InstSource> {
        self.source.of_inst(self.function, value)
    }

    /// The debug records to print before each instruction. Those of one that is gone pass to the next in its block.
    fn debug_records(&self) -> FxHashMap<Value, Vec<Span>> {
        let mut records = FxHashMap::default();
        let mut waiting = Vec::new();
        if self.source.insts.values().all(|source| source.records.is_empty()) {
            return records;
        }
        for (value, source) in self.source.insts.iter().sorted_by_key(|(_, source)| source.offset) {
            waiting.extend(Some(source.records).filter(|span| !span.is_empty()));
            if self.function.has_value(value) && !waiting.is_empty() {
                records.insert(value, std::mem::take(&mut waiting));
            } else if source.ends_block {
                waiting.clear();
            }
        }
        records
    }
}

struct Printer<'a> {
    cx: &'a Context<'a>,
    out: FunctionText,
    fresh: FreshNames,
    /// Where one call of LLVM's has several results: the `%name` of that call, or of its other result, by the value that it is for.
    companions: FxHashMap<(Value, Block), String>,
}

impl Printer<'_> {
    fn header(&mut self) {
        let cx = self.cx;
        let definition = &cx.module.definitions[cx.source.index];
        let mut copied = definition.span.start;
        for (&argument, &(_, span)) in cx.function.arguments().iter().zip(&cx.source.arguments) {
            let space = if span.is_empty() { " " } else { "" };
            put!(self, "{}{space}{}", cx.text(Span::new(copied, span.start)), cx.value(argument));
            copied = span.end;
        }
        // Without the attribute, LLVM lets a function use vectors of any width.
        let needed = cx.function.attrs.needed_vector_bits;
        let is_less = |width: Span| cx.text(width).trim_matches('"').parse().is_ok_and(|bits: u32| bits < needed);
        if let Some(width) = definition.attributes.min_width.filter(|width| is_less(width.value)) {
            let replaced = width.group.map_or(width.value, |(name, _)| name);
            put!(self, "{}", cx.text(Span::new(copied, replaced.start)));
            copied = replaced.end;
            if let Some((_, number)) = width.group {
                let raised = |&part: &Span| match (part.start..part.end).contains(&width.value.start) {
                    true => {
                        let before = cx.text(Span::new(part.start, width.value.start));
                        let after = cx.text(Span::new(width.value.end, part.end));
                        format!("{before}\"{needed}\"{after}")
                    }
                    false => cx.text(part).to_owned(),
                };
                self.out.refer(Reference::Group(cx.module.groups[&number].contents.iter().map(raised).join(" ")));
            } else {
                put!(self, "\"{needed}\"");
            }
        }
        put!(self, "{}\n", cx.text(Span::new(copied, definition.body)));
    }

    fn body(&mut self) {
        let cx = self.cx;
        let records = cx.debug_records();
        for &block in &cx.names.layout {
            let is_entry = cx.function.entry() == Some(block);
            if !(is_entry && cx.names.is_entry_label_implied) {
                put!(self, "{}{}:\n", if is_entry { "" } else { "\n" }, cx.names.label(block));
            }
            if !cx.function.has_block(block) {
                put!(self, "  unreachable\n");
                continue;
            }
            for (value, inst) in cx.function.body(block) {
                for &span in records.get(&value).into_iter().flatten() {
                    put!(self, "    ");
                    self.copy(span);
                    put!(self, "\n");
                }
                self.define_tables(inst);
                self.instruction(value, inst);
                self.attachments(value, inst);
                put!(self, "\n");
            }
        }
        put!(self, "}}");
    }

    /// Copies text of the function, with today's names for the values that its metadata uses.
    fn copy(&mut self, span: Span) {
        let cx = self.cx;
        let mut copied = span.start;
        let uses = &cx.source.weak_uses[cx.source.weak_uses.partition_point(|(place, ..)| place.start < span.start)..];
        for &(place, value, ty) in uses.iter().take_while(|(place, ..)| place.start < span.end) {
            self.append(cx.text(Span::new(copied, place.start)));
            match cx.names.value(value).filter(|_| cx.function.ty(value) == ty) {
                Some(name) => put!(self, "%{name}"),
                None => self.append("poison"),
            }
            copied = place.end;
        }
        self.append(cx.text(Span::new(copied, span.end)));
    }

    /// Adds text that starts with a token. The source needs no space in `i8+1` or `%"a"to`, but our spellings do.
    fn append(&mut self, text: &str) {
        let meet = [self.out.text.bytes().next_back(), text.bytes().next()];
        let space = if meet.into_iter().all(|byte| byte.is_some_and(is_name_byte)) { " " } else { "" };
        put!(self, "{space}{text}");
    }
}
