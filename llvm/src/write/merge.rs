//! Puts rewritten functions in the place of the old ones, and numbers what they add to the module.
//!
//! Functions are printed in any order, so their text has gaps for the numbers of new attribute groups and metadata.
//! Those are filled here, in the order of the module.

use std::fmt::{self, Write};
use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Module;
use crate::lexer::Span;

/// The text of a rewritten function, and what it needs at the top level of its module.
///
/// It displays as the function followed by those additions, whose numbers are not yet the module's.
#[derive(Clone, Debug, Default)]
pub struct FunctionText {
    pub(super) text: String,
    /// Each gap, by its offset in the text.
    pub(super) references: Vec<(usize, Reference)>,
    /// The name and the line of each function and table that is used and that the module lacks.
    pub(super) declarations: Vec<(String, String)>,
}

/// What a gap stands for, by its contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reference {
    Group(String),
    Tuple(String),
    /// A distinct node. Within one function, those with the same identity and items are one node.
    Loop {
        identity: LoopIdentity,
        items: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum LoopIdentity {
    /// It takes the place of the node with this number.
    Replaces(u32),
    /// It is new, and fills the gap with this index.
    New(usize),
}

impl FunctionText {
    pub(super) fn refer(&mut self, reference: Reference) {
        self.references.push((self.text.len(), reference));
    }
}

impl fmt::Display for FunctionText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut additions = Additions { prefix: "new.", ..Additions::default() };
        writeln!(f, "{}", additions.fill(self))?;
        f.write_str(&additions.text())
    }
}

/// What goes at the end of a module.
#[derive(Default)]
struct Additions<'f> {
    /// Stands before each number.
    prefix: &'static str,
    next_group: u64,
    /// The numbers that the module may use for groups. One that it never defines must stay empty.
    mentioned_groups: FxHashSet<u64>,
    next_node: u64,
    names: FxHashMap<&'f Reference, String>,
    declared: FxHashSet<&'f str>,
    declarations: String,
    groups: String,
    nodes: String,
}

impl<'f> Additions<'f> {
    /// The text of a function with its gaps filled.
    fn fill(&mut self, function: &'f FunctionText) -> String {
        for (name, line) in &function.declarations {
            if self.declared.insert(name) {
                self.declarations.extend([line, "\n"]);
            }
        }
        let mut text = String::new();
        let mut copied = 0;
        let mut loops = FxHashMap::default();
        for (offset, reference) in &function.references {
            text.push_str(&function.text[copied..*offset]);
            copied = *offset;
            let names = if matches!(reference, Reference::Loop { .. }) { &mut loops } else { &mut self.names };
            text.push_str(names.entry(reference).or_insert_with(|| {
                while self.mentioned_groups.contains(&self.next_group) {
                    self.next_group += 1;
                }
                let (sigil, next, lines) = match reference {
                    Reference::Group(_) => ('#', &mut self.next_group, &mut self.groups),
                    Reference::Tuple(_) | Reference::Loop { .. } => ('!', &mut self.next_node, &mut self.nodes),
                };
                let name = format!("{sigil}{}{next}", self.prefix);
                *next += 1;
                let _ = match reference {
                    Reference::Group(contents) => writeln!(lines, "attributes {name} = {{ {contents} }}"),
                    Reference::Tuple(items) => writeln!(lines, "{name} = !{{{items}}}"),
                    Reference::Loop { items, .. } => writeln!(lines, "{name} = distinct !{{{name}{items}}}"),
                };
                name
            }));
        }
        text + &function.text[copied..]
    }

    /// Each part starts with a line break, which also ends a last line that has none.
    fn text(&self) -> String {
        let parts = [&self.declarations, &self.groups, &self.nodes];
        parts.into_iter().filter(|part| !part.is_empty()).flat_map(|part| ["\n", part]).collect()
    }
}

/// The number of every `#1`. Bodies need not have been read, so this takes those in strings and comments too.
fn numbers_after_hashes(text: &str) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(b'#', text.as_bytes()).filter_map(|hash| {
        let rest = &text[hash + 1..];
        rest[..rest.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
    })
}

impl Module<'_> {
    /// Writes the module, with `rewritten[index]` in the place of each function that has one. All else is copied byte
    /// for byte, except that a rewritten function voids the module's `uselistorder` directives.
    pub fn write(&self, rewritten: Vec<Option<FunctionText>>, out: &mut impl io::Write) -> io::Result<()> {
        self.write_edited(rewritten, &[], out)
    }

    /// The same, with other text in the place of some that lies outside functions.
    pub(super) fn write_edited(
        &self,
        rewritten: Vec<Option<FunctionText>>,
        replaced: &[(Span, String)],
        out: &mut impl io::Write,
    ) -> io::Result<()> {
        let plain = |(span, text): &(Span, String)| (*span, FunctionText { text: text.clone(), ..Default::default() });
        let replaced: Vec<_> = replaced.iter().map(plain).collect();
        let after = |numbers: &mut dyn Iterator<Item = &u32>| numbers.max().map_or(0, |&last| u64::from(last) + 1);
        let next_group = after(&mut self.groups.keys());
        let next_node = after(&mut self.nodes.keys());
        let mut additions = Additions { next_group, next_node, ..Additions::default() };
        let mut references = rewritten.iter().flatten().flat_map(|function| &function.references);
        if references.any(|(_, reference)| matches!(reference, Reference::Group(_))) {
            additions.mentioned_groups = numbers_after_hashes(self.text).collect();
        }

        let functions = self.definitions.iter().zip(&rewritten).filter(|(_, text)| text.is_some());
        let mut edits: Vec<_> = functions.map(|(definition, text)| (definition.span, text.as_ref())).collect();
        edits.extend(replaced.iter().map(|(span, text)| (*span, Some(text))));
        if !edits.is_empty() {
            edits.extend(self.use_list_orders.iter().map(|&span| (span, None)));
            edits.sort_by_key(|(span, _)| span.start);
        }
        let mut copied = 0;
        for (span, function) in edits {
            out.write_all(Span::new(copied, span.start).of(self.text).as_bytes())?;
            copied = span.end;
            if let Some(function) = function {
                out.write_all(additions.fill(function).as_bytes())?;
            }
        }
        out.write_all(&self.text.as_bytes()[copied as usize..])?;
        out.write_all(additions.text().as_bytes())
    }
}
