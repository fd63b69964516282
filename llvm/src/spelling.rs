//! Names and strings, with and without their quotes and escapes.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::lexer::is_name_byte;

fn needs_no_quotes(name: &str) -> bool {
    name.bytes().all(is_name_byte) && name.bytes().next().is_some_and(|first| !first.is_ascii_digit())
}

fn inside_quotes(spelling: &str) -> Option<&str> {
    spelling.strip_prefix('"')?.strip_suffix('"')
}

/// The spelling of a name, less any quotes that it does not need, to look it up by.
pub fn key(spelling: &str) -> &str {
    inside_quotes(spelling).filter(|name| needs_no_quotes(name)).unwrap_or(spelling)
}

/// The text that a name or a string stands for.
pub fn unquote(spelling: &str) -> Cow<'_, str> {
    let text = inside_quotes(spelling).unwrap_or(spelling);
    if !text.contains('\\') {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    let digit = |byte: u8| char::from(byte).to_digit(16);
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match rest {
            [b'\\', b'\\', tail @ ..] => (b'\\', tail),
            [b'\\', high, low, tail @ ..] if let (Some(high), Some(low)) = (digit(*high), digit(*low)) => {
                ((high * 16 + low) as u8, tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Displays any text as a name, in quotes if it needs them.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if needs_no_quotes(self.0) && !self.0.starts_with(['-', '$']) {
            return f.write_str(self.0);
        }
        f.write_char('"')?;
        for byte in self.0.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}
