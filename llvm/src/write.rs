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
mod comparisons;
mod fence;
mod fill;
mod forwarding;
mod group_sum;
mod instructions;
mod loops;
mod masked;
mod merge;
mod multiply;
mod names;
mod operands;
mod packed;
mod permute;
mod shuffles;

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::target::Processor;
use vplan_ir::{Function, Inst, Type, Value};

pub use self::merge::FunctionText;
use self::merge::Reference;
use self::names::{FreshNames, Names};
use crate::lexer::{Span, is_name_byte};
use crate::source::{InstSource, Shape};
use crate::{FunctionSource, Module, ReadFunction};

impl Module<'_> {
    /// Prints a function that was read from this module, as it is now.
    pub fn write_function(&self, read: &ReadFunction) -> FunctionText {
        self.write_function_as(&read.source, &read.function)
    }

    /// The same, for the two halves of a [`ReadFunction`]. `function` may also be a changed clone of its half.
    pub fn write_function_as(&self, source: &FunctionSource, function: &Function) -> FunctionText {
        let (names, fresh) = Names::choose(self, source, function);
        let cx = &Context { module: self, source, function, names, processor: OnceCell::new() };
        let needed_vector_bits = function.attrs.needed_vector_bits;
        let mut printer = Printer {
            cx,
            out: FunctionText::default(),
            fresh,
            needed_vector_bits,
            sink: String::new(),
            volatile_stores: cx.volatile_stores(),
            fenced_comparisons: cx.fenced_comparisons(),
        };
        printer.body();
        // The header comes last, since the body may raise the width of vectors that the function needs.
        let (body, references) = (std::mem::take(&mut printer.out.text), std::mem::take(&mut printer.out.references));
        printer.header();
        let mut out = printer.out;
        out.references.extend(references.into_iter().map(|(offset, reference)| (offset + out.text.len(), reference)));
        out.text.push_str(&body);
        out
    }
}

/// What stays the same while a function is printed.
struct Context<'a> {
    module: &'a Module<'a>,
    source: &'a FunctionSource,
    function: &'a Function,
    names: Names,
    processor: OnceCell<Processor>,
}

impl Context<'_> {
    fn text(&self, span: Span) -> &str {
        span.of(self.module.text)
    }

    /// What the back end compiles the function for, whichever target the passes were given.
    fn processor(&self) -> &Processor {
        self.processor.get_or_init(|| self.module.machine(self.source.index).processor())
    }

    /// The source of an instruction that was read, and is still what it was.
    fn original(&self, value: Value, inst: &Inst) -> Option<&InstSource> {
        self.source.insts.get(value).filter(|source| source.shape == Shape::of(&inst.kind, self.function.ty(value)))
    }

    /// The debug records to print before each instruction. Those of one that is gone pass to the next in its block.
    fn debug_records(&self) -> FxHashMap<Value, Vec<Span>> {
        let (mut records, mut waiting) = (FxHashMap::default(), Vec::new());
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
    needed_vector_bits: u32,
    /// The address for stores that are not wanted, if the function has any.
    sink: String,
    volatile_stores: FxHashSet<Value>,
    fenced_comparisons: FxHashMap<Value, Type>,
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
        let needed = self.needed_vector_bits;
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
        let (cx, records) = (self.cx, self.cx.debug_records());
        let insts = cx.function.blocks().flat_map(|block| cx.function.body(block));
        let zeroed: FxHashSet<Value> = insts.filter_map(|(_, inst)| cx.zeroed_load(inst)).collect();
        for &block in &cx.names.layout {
            let is_entry = cx.function.entry() == Some(block);
            if !(is_entry && cx.names.is_entry_label_implied) {
                put!(self, "{}{}:\n", if is_entry { "" } else { "\n" }, cx.names.label(block));
            }
            if !cx.function.has_block(block) {
                put!(self, "  unreachable\n");
                continue;
            }
            if is_entry {
                self.make_sink();
            }
            for (value, inst) in cx.function.body(block) {
                for &span in records.get(&value).into_iter().flatten() {
                    put!(self, "    ");
                    self.copy(span);
                    put!(self, "\n");
                }
                if cx.needs_whole_register(value, inst) {
                    self.needed_vector_bits = self.needed_vector_bits.max(512);
                }
                if cx.is_new_masked_access(value) {
                    self.masked_access(value, inst, zeroed.contains(&value));
                } else if let Some(load) = cx.zeroed_load(inst) {
                    self.start(value);
                    put!(self, "freeze {}", cx.typed(load));
                } else {
                    self.instruction(value, inst);
                    self.attachments(value, inst);
                }
                put!(self, "\n");
            }
        }
        put!(self, "}}");
    }

    /// Copies text of the function, with today's names for the values that its metadata uses.
    fn copy(&mut self, span: Span) {
        let (cx, mut copied) = (self.cx, span.start);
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
