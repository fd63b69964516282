//! What the top level says about global variables, aliases and functions.

use vplan_ir::ValueAttrs;

use super::Module;
use super::scan::ends_declaration;
use crate::Cause;
use crate::attributes::{Attributes, Parameter, is_constant_word};
use crate::error::Parse;
use crate::lexer::{Lexer, Span, Token};
use crate::types::{Ty, address_space};

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// With the `@`.
    pub name: Span,
    pub is_distinct: bool,
    pub is_constant: bool,
    /// Whether it is a variable that this module defines for good, so that it is no larger than its type.
    pub has_known_size: bool,
    pub address_space: u32,
    /// For a variable, facts about its address; for a function, about its result.
    pub attrs: ValueAttrs,
    pub function: Option<Callee>,
}

#[derive(Clone, Debug)]
pub struct Callee {
    pub attributes: Attributes,
    /// Linkage, calling convention and the attributes of the result.
    pub prefix: Span,
    /// Whether some argument is undefined behaviour by the attributes of its parameter.
    pub has_strict_parameters: bool,
    /// Whether the module has its body.
    pub is_defined: bool,
}

/// The part of a function before its attributes.
pub struct Header {
    pub result: (Ty, Parameter),
    /// The last of each three is the name, or the empty place where one would stand.
    pub parameters: Vec<(Ty, Parameter, Span)>,
}

impl Module<'_> {
    /// Reads each symbol, given the text of its entity.
    pub(super) fn read_symbols(&mut self, spans: &[Span]) -> Parse<()> {
        let mut definitions = 0;
        for (index, span) in spans.iter().enumerate() {
            let mut lexer = Lexer::new(self.text, span.start);
            let mut symbol = self.symbols[index].clone();
            if lexer.token == Token::Global {
                lexer = lexer.peek().peek();
                self.variable(&mut lexer, &mut symbol)?;
            } else {
                let body = (lexer.word() == "define").then(|| self.definitions[definitions].body);
                let Header { result: (_, result), parameters } = self.header(&mut lexer)?;
                let mut attributes = Attributes::default();
                while body.map_or(!ends_declaration(&lexer), |body| lexer.span.end < body) {
                    match lexer.word() {
                        "addrspace" => symbol.address_space = address_space(&mut lexer)?,
                        _ => attributes.parse_one(&mut lexer, &self.groups)?,
                    }
                }
                if body.is_some() {
                    self.definitions[definitions].attributes = attributes;
                    definitions += 1;
                }
                let has_strict_parameters = parameters.iter().any(|(_, parameter, _)| parameter.is_strict());
                (symbol.is_distinct, symbol.attrs) = (true, result.attrs);
                let is_defined = body.is_some();
                symbol.function = Some(Callee { attributes, prefix: result.span, has_strict_parameters, is_defined });
            }
            if lexer.previous_end > span.end {
                return Err(Lexer::new(self.text, span.end).unexpected("the rest of the definition before"));
            }
            self.symbols[index] = symbol;
        }
        Ok(())
    }

    /// Reads from `define` or `declare` to the end of the parameters.
    pub(crate) fn header(&self, lexer: &mut Lexer) -> Parse<Header> {
        lexer.advance();
        while lexer.eat(Token::MetaName) {
            self.skip_metadata(lexer)?;
        }
        let attributes = Parameter::parse(lexer, &self.types)?;
        let result = (self.types.parse(lexer)?, attributes);
        lexer.expect(Token::Global, "the name of a function")?;
        lexer.expect(Token::LeftParen, "`(`")?;
        let mut parameters = Vec::new();
        let mut is_first = true;
        while lexer.next_item(Token::LeftParen, &mut is_first)? {
            if lexer.eat_word("...") {
                lexer.expect(Token::RightParen, "`)`")?;
                break;
            }
            let first = *lexer;
            let ty = self.types.parse(lexer)?;
            if ty == Ty::Void {
                return Err(first.unexpected("the type of a parameter"));
            }
            let attributes = Parameter::parse(lexer, &self.types)?;
            let start = if lexer.token == Token::Local { lexer.span.start } else { lexer.previous_end };
            lexer.eat(Token::Local);
            parameters.push((ty, attributes, lexer.since(start)));
        }
        Ok(Header { result, parameters })
    }

    /// Reads what follows `@name =`.
    fn variable(&self, lexer: &mut Lexer, symbol: &mut Symbol) -> Parse<()> {
        let mut is_declaration = false;
        let mut may_be_replaced = false;
        let kind = loop {
            match lexer.word() {
                kind @ ("global" | "constant" | "alias" | "ifunc") => break kind,
                "addrspace" => {
                    symbol.address_space = address_space(lexer)?;
                    continue;
                }
                "external" => is_declaration = true,
                "extern_weak" => (is_declaration, may_be_replaced) = (true, true),
                "weak" | "linkonce" | "common" => may_be_replaced = true,
                "" if lexer.token != Token::LeftParen => return Err(lexer.unexpected("`global` or `constant`")),
                _ => {}
            }
            lexer.skip()?;
        };
        lexer.advance();
        let ty = self.types.parse(lexer)?;
        if matches!(kind, "alias" | "ifunc") {
            if lexer.token == Token::LeftParen {
                lexer.skip()?;
            }
            lexer.comma()?;
            if !is_constant_word(lexer.word())
                && let Ty::Ptr(space) = self.types.parse(lexer)?
            {
                symbol.address_space = space;
            }
            return self.skip_constant(lexer);
        }
        if !is_declaration {
            self.skip_constant(lexer)?;
        }
        // As for LLVM's alias analysis, a declaration is an object of its own, though a linker could make it an alias.
        (symbol.is_distinct, symbol.is_constant) = (true, kind == "constant");
        if !may_be_replaced {
            symbol.has_known_size = !is_declaration;
            symbol.attrs.readable_bytes = self.types.layout(&ty).map_or(0, |layout| layout.bytes);
        }
        // Attributes come last, with no comma.
        while !lexer.starts_entity() && !matches!(lexer.token, Token::Group | Token::Text) {
            lexer.comma()?;
            match lexer.token {
                Token::Word if lexer.word() == "align" => {
                    lexer.advance();
                    symbol.attrs.align = lexer.alignment()?;
                }
                Token::Word => {
                    lexer.advance();
                    if matches!(lexer.token, Token::Text | Token::LeftParen) {
                        lexer.skip()?;
                    }
                }
                _ => {
                    lexer.expect(Token::MetaName, "a property of a global")?;
                    self.skip_metadata(lexer)?;
                }
            }
        }
        Ok(())
    }

    /// Passes a token or a pair of brackets, and checks that the globals and nodes in it exist.
    pub(crate) fn skip_checked(&self, lexer: &mut Lexer) -> Parse<()> {
        lexer.skip_with(|token| if self.defines(token)? { Ok(()) } else { Err(token.blame(Cause::Undefined)) })
    }

    /// Passes a constant whose type has been read.
    pub(crate) fn skip_constant(&self, lexer: &mut Lexer) -> Parse<()> {
        let word = lexer.word();
        let next = match lexer.token {
            Token::Number | Token::Global | Token::LeftBrace | Token::LeftBracket | Token::Less => lexer.token,
            _ if !is_constant_word(word) => return Err(lexer.unexpected("a value")),
            _ if matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer") => {
                Token::Word
            }
            _ if word.get(1..3) == Some("0x") => Token::Word,
            _ => {
                while lexer.eat(Token::Word) {
                    if lexer.eat_word("inrange") {
                        lexer.skip()?;
                    }
                }
                match word {
                    "c" => Token::Text,
                    "dso_local_equivalent" | "no_cfi" => Token::Global,
                    _ => Token::LeftParen,
                }
            }
        };
        if lexer.token == next { self.skip_checked(lexer) } else { Err(lexer.unexpected("the rest of a constant")) }
    }

    /// Passes `!1`, `!"text"`, `!{...}` or `!DIExpression(...)`.
    pub(crate) fn skip_metadata(&self, lexer: &mut Lexer) -> Parse<()> {
        let is_node = match lexer.eat(Token::MetaName) {
            true => lexer.token == Token::LeftParen,
            false => matches!(lexer.token, Token::Node | Token::MetaText | Token::Tuple),
        };
        if is_node { self.skip_checked(lexer) } else { Err(lexer.unexpected("metadata")) }
    }
}
