//! The pass over the top level: finds each entity, checks its brackets, and checks that what it names is defined.
//!
//! An entity ends where the next one starts. Types, attributes and globals may be used before they are
//! defined, so their contents are read in a second step.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Definition, Module, Symbol};
use crate::Cause;
use crate::attributes::{Attributes, Groups};
use crate::error::Parse;
use crate::layout::DataLayout;
use crate::lexer::{Lexer, Span, Token, line_end};
use crate::metadata::TupleParser;
use crate::spelling::{key, unquote};
use crate::types::{NamedType, Ty};

pub fn scan(text: &str) -> Parse<Module<'_>> {
    let mut scanner = Scanner { module: Module { text, ..Module::default() }, ..Scanner::default() };
    let mut lexer = Lexer::new(text, 0);
    while lexer.token != Token::End {
        let start = lexer.span.start;
        let symbols = scanner.module.symbols.len();
        scanner.entity(&mut lexer)?;
        if scanner.module.symbols.len() > symbols {
            scanner.symbol_spans.push(Span::new(start, lexer.span.start));
        }
    }
    scanner.finish()
}

#[derive(Default)]
struct Scanner<'t> {
    module: Module<'t>,
    data_layout: Option<DataLayout>,
    tuples: TupleParser<'t>,
    comdats: FxHashSet<&'t str>,
    /// From where each symbol's entity starts to where the next entity does.
    symbol_spans: Vec<Span>,
    /// Where names were used that had no definition yet.
    forward_uses: Vec<u32>,
}

impl<'t> Scanner<'t> {
    fn entity(&mut self, lexer: &mut Lexer<'t>) -> Parse<()> {
        let first = *lexer;
        lexer.advance();
        match (first.token, first.word()) {
            (_, "define" | "declare") => return self.function(first, lexer),
            (_, "attributes") => self.attribute_group(lexer)?,
            (_, "target") => self.target(lexer)?,
            (_, "source_filename") => drop(assigned_string(lexer)?),
            (_, "module") => {
                lexer.expect_word("`asm`")?;
                lexer.expect(Token::Text, "a string")?;
            }
            (_, "uselistorder" | "uselistorder_bb") => {
                self.rest_of_entity(lexer)?;
                self.module.use_list_orders.push(lexer.since(first.span.start));
            }
            (Token::Node | Token::MetaName | Token::Global | Token::Local | Token::Comdat | Token::Summary, _) => {
                lexer.expect(Token::Equals, "`=`")?;
                self.assignment(first, lexer)?;
            }
            _ => return Err(first.unexpected("a function, a global, a type, attributes or metadata")),
        }
        Ok(())
    }

    fn assignment(&mut self, name: Lexer<'t>, lexer: &mut Lexer<'t>) -> Parse<()> {
        let key = key(&name.spelling()[1..]);
        let is_new = match name.token {
            Token::Node => return self.node(name, lexer),
            Token::MetaName if lexer.token == Token::Tuple => return self.skip(lexer),
            Token::MetaName => return Err(lexer.unexpected("`!{`")),
            Token::Global => self.add_symbol(name),
            Token::Local => {
                lexer.expect_word("`type`")?;
                let types = &mut self.module.types;
                let spelling = name.spelling();
                let offset = name.span.start;
                types.named.push(NamedType { spelling, offset, body: None, layout: None, field_offsets: Vec::new() });
                types.by_name.insert(key, types.named.len() as u32 - 1).is_none()
            }
            Token::Comdat => {
                lexer.expect_word("`comdat`")?;
                if !matches!(lexer.word(), "any" | "exactmatch" | "largest" | "nodeduplicate" | "samesize") {
                    return Err(lexer.unexpected("a kind of comdat"));
                }
                self.comdats.insert(key)
            }
            _ => true,
        };
        if is_new { self.rest_of_entity(lexer) } else { Err(name.blame(Cause::Redefined)) }
    }

    fn add_symbol(&mut self, name: Lexer<'t>) -> bool {
        let index = self.module.symbols.len() as u32;
        self.module.symbols.push(Symbol { name: name.span, ..Symbol::default() });
        self.module.symbol_indices.insert(key(&name.spelling()[1..]), index).is_none()
    }

    fn node(&mut self, name: Lexer<'t>, lexer: &mut Lexer<'t>) -> Parse<()> {
        let number = name.id()?;
        let is_distinct = lexer.eat_word("distinct");
        let contents = *lexer;
        if self.module.nodes.insert(number, contents.span.start).is_some() {
            return Err(name.blame(Cause::Redefined));
        }
        if contents.token == Token::Tuple {
            self.skip(lexer)?;
            return self.tuples.define(number, is_distinct, contents);
        }
        lexer.expect(Token::MetaName, "a metadata node")?;
        if lexer.token == Token::LeftParen { self.skip(lexer) } else { Err(lexer.unexpected("`(`")) }
    }

    fn target(&mut self, lexer: &mut Lexer<'t>) -> Parse<()> {
        if lexer.eat_word("triple") {
            self.module.triple = unquote(assigned_string(lexer)?.spelling());
            return Ok(());
        }
        lexer.expect_word("`datalayout`")?;
        let string = assigned_string(lexer)?;
        let layout = DataLayout::parse(&unquote(string.spelling()));
        self.data_layout = Some(layout.ok_or_else(|| string.unexpected("a data layout"))?);
        Ok(())
    }

    fn attribute_group(&mut self, lexer: &mut Lexer<'t>) -> Parse<()> {
        let name = *lexer;
        lexer.expect(Token::Group, "the number of a group, such as `#0`")?;
        lexer.expect(Token::Equals, "`=`")?;
        lexer.expect(Token::LeftBrace, "`{`")?;
        // The definitions of one number add up.
        let group = self.module.groups.entry(name.id()?).or_default();
        let start = lexer.span.start;
        while matches!(lexer.token, Token::Word | Token::Text | Token::Equals | Token::Number) {
            group.attributes.parse_one(lexer, &Groups::default())?;
        }
        group.contents.push(lexer.since(start));
        lexer.expect(Token::RightBrace, "`}`").map(drop)
    }

    fn function(&mut self, first: Lexer<'t>, lexer: &mut Lexer<'t>) -> Parse<()> {
        while lexer.token != Token::Global {
            if matches!(lexer.token, Token::End | Token::Equals) || matches!(lexer.word(), "define" | "declare") {
                return Err(lexer.unexpected("the name of a function"));
            }
            self.skip(lexer)?;
        }
        let name = *lexer;
        if !self.add_symbol(name) {
            return Err(name.blame(Cause::Redefined));
        }
        lexer.advance();
        if lexer.token != Token::LeftParen {
            return Err(lexer.unexpected("`(`"));
        }
        self.skip(lexer)?;
        if first.word() == "declare" {
            while !ends_declaration(lexer) {
                self.skip(lexer)?;
            }
            return Ok(());
        }
        while lexer.token != Token::LeftBrace {
            if lexer.starts_entity() {
                return Err(lexer.unexpected("`{`"));
            }
            // The type and the value of this data may have braces of their own.
            let items = if matches!(lexer.word(), "prefix" | "prologue" | "personality") { 3 } else { 1 };
            (0..items).try_for_each(|_| self.skip(lexer))?;
        }
        let body = lexer.span.end;
        let spelling = &name.spelling()[1..];
        let end = body_end(lexer.text, body)?;
        let name = unquote(spelling);
        let span = Span::new(first.span.start, end);
        let attributes = Attributes::default();
        self.module.definitions.push(Definition { name, key: key(spelling), span, body, attributes });
        *lexer = Lexer::new(lexer.text, end);
        Ok(())
    }

    fn rest_of_entity(&mut self, lexer: &mut Lexer<'t>) -> Parse<()> {
        while !lexer.starts_entity() {
            self.skip(lexer)?;
        }
        Ok(())
    }

    fn skip(&mut self, lexer: &mut Lexer<'t>) -> Parse<()> {
        lexer.skip_with(|token| {
            if !self.is_defined(token)? {
                self.forward_uses.push(token.span.start);
            }
            Ok(())
        })
    }

    #[inline]
    fn is_defined(&self, lexer: &Lexer<'t>) -> Parse<bool> {
        match lexer.token {
            Token::Comdat => Ok(self.comdats.contains(key(&lexer.spelling()[1..]))),
            _ => self.module.defines(lexer),
        }
    }

    fn finish(mut self) -> Parse<Module<'t>> {
        let text = self.module.text;
        for &offset in &self.forward_uses {
            let lexer = Lexer::new(text, offset);
            if !self.is_defined(&lexer)? {
                return Err(lexer.blame(Cause::Undefined));
            }
        }
        let mut module = self.module;
        module.tuples = Arc::new(std::mem::take(&mut self.tuples.tuples));
        module.types.data_layout = self.data_layout.unwrap_or_else(|| DataLayout::implied_by(&module.triple));
        for index in 0..module.types.named.len() {
            let mut lexer = Lexer::new(text, module.types.named[index].offset).peek().peek().peek();
            if !lexer.eat_word("opaque") {
                let first = lexer;
                module.types.named[index].body = match module.types.parse(&mut lexer)? {
                    // Another name for a type must come after it.
                    Ty::Named(other) if other as usize >= index => return Err(first.unexpected("the body of a type")),
                    body => Some(body),
                };
            }
            if !lexer.starts_entity() {
                return Err(lexer.unexpected("the end of the type"));
            }
        }
        module.types.lay_out_named()?;
        module.read_symbols(&self.symbol_spans)?;
        Ok(module)
    }
}

impl Module<'_> {
    /// False if the token names a metadata node or a global that the module lacks.
    #[inline]
    pub(crate) fn defines(&self, lexer: &Lexer) -> Parse<bool> {
        Ok(match lexer.token {
            Token::Node => self.nodes.contains_key(&lexer.id()?),
            Token::Global => self.symbol(&lexer.spelling()[1..]).is_some(),
            _ => true,
        })
    }
}

/// Any word could be an attribute. One in the first column is taken for stray text, so that it gets an error.
pub fn ends_declaration(lexer: &Lexer) -> bool {
    lexer.starts_entity() || (lexer.token == Token::Word && lexer.text[..lexer.span.start as usize].ends_with('\n'))
}

/// Reads `= "text"`, and gives the lexer at the string.
fn assigned_string<'t>(lexer: &mut Lexer<'t>) -> Parse<Lexer<'t>> {
    lexer.expect(Token::Equals, "`=`")?;
    let string = *lexer;
    lexer.expect(Token::Text, "a string").map(|_| string)
}

/// Finds the end of the brace that closes a body.
fn body_end(text: &str, start: u32) -> Parse<u32> {
    let has_block_comment = |end: u32| memchr::memmem::find(Span::new(start, end).of(text).as_bytes(), b"/*").is_some();
    if let Some(end) = matching_brace(text, start).filter(|&end| !has_block_comment(end)) {
        return Ok(end);
    }
    // A comment may hide a brace, the text may be cut short, or a bracket went missing further up. Tokens tell which.
    let mut lexer = Lexer::new(text, start);
    while lexer.token != Token::RightBrace {
        if lexer.token == Token::End || matches!(lexer.word(), "define" | "declare" | "attributes") {
            return Err(lexer.unexpected("the `}` that ends the function"));
        }
        lexer.skip()?;
    }
    Ok(lexer.span.end)
}

/// The same without cutting the body into tokens, which is much faster. It knows no `/* */` comments.
fn matching_brace(text: &str, start: u32) -> Option<u32> {
    let bytes = text.as_bytes();
    let mut from = start as usize;
    let mut depth = 1u32;
    while let Some(distance) = memchr::memchr3(b'{', b'}', b'"', &bytes[from..]) {
        let at = from + distance;
        let is_in_comment =
            memchr::memrchr3(b';', b'\n', b'\r', &bytes[from..at]).is_some_and(|i| bytes[from + i] == b';');
        from = at + 1;
        match bytes[at] {
            _ if is_in_comment => from = line_end(bytes, at),
            b'"' => from = memchr::memchr(b'"', &bytes[from..]).map_or(bytes.len(), |length| from + length + 1),
            b'{' => depth += 1,
            _ if depth == 1 => return Some(from as u32),
            _ => depth -= 1,
        }
    }
    None
}
