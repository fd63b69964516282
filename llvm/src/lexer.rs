//! Cuts text into tokens, with one token of lookahead and no allocation.

use std::str::FromStr;

use smallvec::SmallVec;

use crate::error::{Fault, Parse, quote};
use crate::{Cause, MAX_NESTING};

/// A range of bytes in a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: u32, end: u32) -> Self {
        Self { start, end: end.max(start) }
    }

    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// `add`, `i32`, `...`
    Word,
    /// `-1`, `1.5e+00`, `0x3FF0000000000000`
    Number,
    /// `"text"`
    Text,
    /// `name:`, `1:`, `"name":`
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `^1`
    Summary,
    /// `#1`
    Group,
    /// `#dbg_value`
    Record,
    /// `!1`
    Node,
    /// `!dbg`, `!DILocation`
    MetaName,
    /// `!"text"`
    MetaText,
    /// `!{`
    Tuple,
    LeftParen,
    RightParen,
    LeftBracket,
    RightBracket,
    LeftBrace,
    RightBrace,
    Less,
    Greater,
    Comma,
    Equals,
    Star,
    Bar,
    /// A quotation mark that has no partner.
    Unclosed,
    Invalid,
    End,
}

impl Token {
    /// The token that closes this one, and its name in messages.
    fn closer(self) -> Option<(Self, &'static str)> {
        match self {
            Self::LeftParen => Some((Self::RightParen, "`)`")),
            Self::LeftBracket => Some((Self::RightBracket, "`]`")),
            Self::LeftBrace | Self::Tuple => Some((Self::RightBrace, "`}`")),
            Self::Less => Some((Self::Greater, "`>`")),
            _ => None,
        }
    }

    fn is_item(self) -> bool {
        use Token::*;
        !matches!(self, RightParen | RightBracket | RightBrace | Greater | Unclosed | Invalid | End)
    }
}

static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// Whether a name can hold this byte without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

/// A place in the text. A copy serves to look further ahead.
#[derive(Clone, Copy, Debug)]
pub struct Lexer<'t> {
    pub text: &'t str,
    pub token: Token,
    pub span: Span,
    /// Where the token before this one ended.
    pub previous_end: u32,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str, offset: u32) -> Self {
        let mut lexer = Self { text, token: Token::End, span: Span::new(offset, offset), previous_end: offset };
        lexer.advance();
        lexer
    }

    pub fn advance(&mut self) {
        let bytes = self.text.as_bytes();
        self.previous_end = self.span.end;
        let mut start = self.span.end as usize;
        let (token, end) = loop {
            let Some(&byte) = bytes.get(start) else { break (Token::End, start) };
            let single = |token| (token, start + 1);
            match byte {
                b' ' | b'\n' | b'\t' | b'\r' => start += 1,
                b';' => start = line_end(bytes, start),
                b'/' if let Some(end) = block_comment_end(bytes, start) => start = end,
                b',' => break single(Token::Comma),
                b'=' => break single(Token::Equals),
                b'(' => break single(Token::LeftParen),
                b')' => break single(Token::RightParen),
                b'[' => break single(Token::LeftBracket),
                b']' => break single(Token::RightBracket),
                b'{' => break single(Token::LeftBrace),
                b'}' => break single(Token::RightBrace),
                b'<' => break single(Token::Less),
                b'>' => break single(Token::Greater),
                b'*' => break single(Token::Star),
                b'|' => break single(Token::Bar),
                b'%' => break name(bytes, start + 1, Token::Local),
                b'@' => break name(bytes, start + 1, Token::Global),
                b'^' => break name(bytes, start + 1, Token::Summary),
                b'$' => break or_label(bytes, name(bytes, start + 1, Token::Comdat)),
                b'"' => break or_label(bytes, name(bytes, start, Token::Text)),
                b'#' if bytes.get(start + 1).is_some_and(u8::is_ascii_digit) => {
                    break name(bytes, start + 1, Token::Group);
                }
                b'#' => break name(bytes, start + 1, Token::Record),
                b'!' => break metadata(bytes, start + 1),
                b'0'..=b'9' | b'-' | b'+' => break or_label(bytes, number(bytes, start)),
                _ if is_name_byte(byte) => break or_label(bytes, (Token::Word, name_end(bytes, start + 1))),
                _ => break (Token::Invalid, self.text.ceil_char_boundary(start + 1)),
            }
        };
        (self.token, self.span) = (token, Span { start: start as u32, end: end as u32 });
    }

    /// The lexer one token further on.
    pub fn peek(mut self) -> Self {
        self.advance();
        self
    }

    /// The text of the token.
    #[inline]
    pub fn spelling(&self) -> &'t str {
        self.span.of(self.text)
    }

    /// The token if it is a word, or else nothing.
    #[inline]
    pub fn word(&self) -> &'t str {
        if self.token == Token::Word { self.spelling() } else { "" }
    }

    /// The tokens from `start` up to this one.
    pub fn since(&self, start: u32) -> Span {
        Span::new(start, self.previous_end)
    }

    pub fn starts_line(&self) -> bool {
        let gap = Span::new(self.previous_end, self.span.start).of(self.text);
        self.token == Token::End || gap.bytes().any(|byte| matches!(byte, b'\n' | b'\r'))
    }

    /// Whether the next thing at the top level starts here, or the text ends. Line breaks mean nothing to LLVM.
    pub fn starts_entity(&self) -> bool {
        use Token::*;
        match self.token {
            End => true,
            Node | MetaName | Global | Local | Comdat | Summary => self.peek().token == Equals,
            // `target(...)` is a type.
            Word if self.word() == "target" => self.peek().token == Word,
            _ => matches!(
                self.word(),
                "define" | "declare" | "attributes" | "source_filename" | "module" | "uselistorder" | "uselistorder_bb"
            ),
        }
    }

    #[inline]
    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word() == word && self.eat(Token::Word)
    }

    #[inline]
    pub fn expect(&mut self, token: Token, expected: &'static str) -> Parse<Span> {
        let span = self.span;
        if self.eat(token) { Ok(span) } else { Err(self.unexpected(expected)) }
    }

    /// Takes the word that `expected` holds in backticks.
    pub fn expect_word(&mut self, expected: &'static str) -> Parse<()> {
        if self.eat_word(expected.trim_matches('`')) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    pub fn comma(&mut self) -> Parse<()> {
        self.expect(Token::Comma, "`,`").map(drop)
    }

    /// Steps to the next item of a list with commas, or past the token that closes the list.
    pub fn next_item(&mut self, opener: Token, is_first: &mut bool) -> Parse<bool> {
        let (closer, expected) = opener.closer().unwrap_or((Token::End, "the end"));
        if self.eat(closer) {
            return Ok(false);
        }
        if !std::mem::take(is_first) {
            self.expect(Token::Comma, expected)?;
        }
        Ok(true)
    }

    pub fn integer<T: FromStr>(&mut self, expected: &'static str) -> Parse<T> {
        let number = self.spelling().parse().map_err(|_| self.unexpected(expected))?;
        self.advance();
        Ok(number)
    }

    /// The number of a `!1` or a `#1`.
    pub fn id(&self) -> Parse<u32> {
        self.spelling()[1..].parse().map_err(|_| self.unexpected("a number of at most 32 bits"))
    }

    /// The number after `align`.
    pub fn alignment(&mut self) -> Parse<u64> {
        let align = self.spelling().parse().ok().filter(|&align: &u64| align.is_power_of_two() && align <= 1 << 32);
        let align = align.ok_or_else(|| self.unexpected("an alignment that is a power of two"))?;
        self.advance();
        Ok(align)
    }

    /// Passes one token, or one pair of brackets with all that is in it. `visit` sees each token.
    pub fn skip_with(&mut self, mut visit: impl FnMut(&Self) -> Parse<()>) -> Parse<()> {
        let mut open = SmallVec::<[_; 8]>::new();
        loop {
            if let Some(closer) = self.token.closer() {
                self.check_depth(open.len())?;
                open.push(closer);
            } else if !self.token.is_item() {
                match open.pop() {
                    Some((closer, _)) if closer == self.token => {}
                    other => return Err(self.unexpected(other.map_or("a name, a number or a keyword", |pair| pair.1))),
                }
            }
            visit(self)?;
            self.advance();
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn skip(&mut self) -> Parse<()> {
        self.skip_with(|_| Ok(()))
    }

    pub fn check_depth(&self, depth: usize) -> Parse<()> {
        if depth < MAX_NESTING { Ok(()) } else { Err(Fault::new(self.span.start, Cause::TooDeep)) }
    }

    #[cold]
    pub fn unexpected(&self, expected: &'static str) -> Fault {
        match self.token {
            Token::End => Fault::new(self.previous_end, Cause::Truncated { expected }),
            Token::Unclosed => Fault::new(self.span.start, Cause::Truncated { expected: "a closing `\"`" }),
            _ => Fault::new(self.span.start, Cause::Unexpected { expected, found: quote(self.spelling()) }),
        }
    }

    /// An error that names the token.
    #[cold]
    pub fn blame(&self, cause: fn(String) -> Cause) -> Fault {
        Fault::new(self.span.start, cause(quote(self.spelling())))
    }
}

pub fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |length| from + length)
}

/// Where the `/* */` comment that starts here ends, if there is one.
fn block_comment_end(bytes: &[u8], start: usize) -> Option<usize> {
    let inside = bytes[start..].strip_prefix(b"/*")?;
    memchr::memmem::find(inside, b"*/").map(|length| start + length + 4)
}

#[inline]
fn name_end(bytes: &[u8], mut end: usize) -> usize {
    while bytes.get(end).is_some_and(|&byte| is_name_byte(byte)) {
        end += 1;
    }
    end
}

#[inline]
fn name(bytes: &[u8], start: usize, token: Token) -> (Token, usize) {
    if bytes.get(start) == Some(&b'"') {
        let length = memchr::memchr(b'"', &bytes[start + 1..]);
        return length.map_or((Token::Unclosed, bytes.len()), |length| (token, start + length + 2));
    }
    let end = name_end(bytes, start);
    (if end == start { Token::Invalid } else { token }, end)
}

#[inline]
fn or_label(bytes: &[u8], (token, end): (Token, usize)) -> (Token, usize) {
    if bytes.get(end) == Some(&b':') { (Token::Label, end + 1) } else { (token, end) }
}

fn number(bytes: &[u8], start: usize) -> (Token, usize) {
    let end = name_end(bytes, start + 1);
    let has_exponent = bytes.get(end) == Some(&b'+') && matches!(bytes[end - 1], b'e' | b'E');
    (Token::Number, if has_exponent { name_end(bytes, end + 1) } else { end })
}

fn metadata(bytes: &[u8], start: usize) -> (Token, usize) {
    match bytes.get(start) {
        Some(b'{') => (Token::Tuple, start + 1),
        Some(b'"') => name(bytes, start, Token::MetaText),
        Some(b'0'..=b'9') => name(bytes, start, Token::Node),
        _ => {
            let mut end = name_end(bytes, start);
            while bytes.get(end) == Some(&b'\\') {
                end = name_end(bytes, end + 1);
            }
            (if end == start { Token::Invalid } else { Token::MetaName }, end)
        }
    }
}
