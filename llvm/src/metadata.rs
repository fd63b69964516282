//! The metadata tuples of a module, which hold alias facts, loop hints, ranges and branch weights.
//!
//! Debug information, which is most of all metadata, stays text until a location is asked for.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use vplan_ir::Scope;

use crate::error::Parse;
use crate::lexer::{Lexer, Span, Token};

/// The index of a tuple. A tuple that is written inside another has one too, though it has no `!1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TupleId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// `!1`
    Node(u32),
    /// `!{...}`
    Inline(TupleId),
    /// An index into the table of strings, the same for equal strings.
    Text(u32),
    /// The low 64 bits of an integer.
    Int(u64),
    Other,
}

impl Item {
    pub fn int(self) -> Option<u64> {
        if let Self::Int(number) = self { Some(number) } else { None }
    }

    pub fn node(self) -> Option<u32> {
        if let Self::Node(id) = self { Some(id) } else { None }
    }
}

#[derive(Debug)]
pub struct Tuple {
    pub items: Box<[Item]>,
    /// The text of each item.
    pub spans: Box<[Span]>,
    pub is_distinct: bool,
    pub scopes: OnceLock<Box<[Scope]>>,
}

/// It borrows nothing from the text, because functions keep it as their alias oracle.
#[derive(Debug, Default)]
pub struct Tuples {
    tuples: Vec<Tuple>,
    by_number: FxHashMap<u32, TupleId>,
    strings: Vec<Box<str>>,
}

impl Tuples {
    pub fn get(&self, item: Item) -> Option<&Tuple> {
        let id = match item {
            Item::Node(number) => *self.by_number.get(&number)?,
            Item::Inline(id) => id,
            _ => return None,
        };
        Some(&self.tuples[id.0 as usize])
    }

    /// The items of a tuple; none for anything else.
    pub fn items(&self, item: Item) -> &[Item] {
        self.get(item).map_or(&[], |tuple| &tuple.items)
    }

    pub fn text(&self, item: Item) -> Option<&str> {
        if let Item::Text(index) = item { Some(&self.strings[index as usize]) } else { None }
    }

    /// The string that opens a tuple, and the items after it.
    pub fn property(&self, item: Item) -> (&str, &[Item]) {
        match self.items(item) {
            [Item::Text(index), rest @ ..] => (&self.strings[*index as usize], rest),
            _ => ("", &[]),
        }
    }
}

#[derive(Debug, Default)]
pub struct TupleParser<'t> {
    pub tuples: Tuples,
    string_indices: FxHashMap<&'t str, u32>,
}

impl<'t> TupleParser<'t> {
    /// Reads `!{...}` as the node with this number.
    pub fn define(&mut self, number: u32, is_distinct: bool, mut lexer: Lexer<'t>) -> Parse<()> {
        let id = self.tuple(&mut lexer, is_distinct)?;
        self.tuples.by_number.insert(number, id);
        Ok(())
    }

    /// The caller has checked the nesting of the brackets, which bounds the recursion.
    fn tuple(&mut self, lexer: &mut Lexer<'t>, is_distinct: bool) -> Parse<TupleId> {
        lexer.advance();
        let mut items = Vec::new();
        let mut spans = Vec::new();
        let mut is_first = true;
        while lexer.next_item(Token::Tuple, &mut is_first)? {
            let start = lexer.span.start;
            items.push(self.item(lexer)?);
            spans.push(lexer.since(start));
        }
        let tuple = Tuple { items: items.into(), spans: spans.into(), is_distinct, scopes: OnceLock::new() };
        self.tuples.tuples.push(tuple);
        Ok(TupleId(self.tuples.tuples.len() as u32 - 1))
    }

    fn item(&mut self, lexer: &mut Lexer<'t>) -> Parse<Item> {
        let item = match lexer.token {
            Token::Tuple => return self.tuple(lexer, false).map(Item::Inline),
            Token::Comma | Token::RightBrace => return Err(lexer.unexpected("metadata")),
            Token::Node => Item::Node(lexer.id()?),
            Token::MetaText => {
                let text = lexer.spelling()[1..].trim_matches('"');
                let strings = &mut self.tuples.strings;
                Item::Text(*self.string_indices.entry(text).or_insert_with(|| {
                    strings.push(text.into());
                    strings.len() as u32 - 1
                }))
            }
            _ => {
                let item = match lexer.peek().spelling() {
                    _ if !lexer.word().starts_with('i') => Item::Other,
                    "true" => Item::Int(1),
                    "false" => Item::Int(0),
                    number => number.parse::<i128>().map_or(Item::Other, |number| Item::Int(number as u64)),
                };
                while !matches!(lexer.token, Token::Comma | Token::RightBrace) {
                    lexer.skip()?;
                }
                return Ok(item);
            }
        };
        lexer.advance();
        Ok(item)
    }
}
