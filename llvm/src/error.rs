//! Why a text was refused, and where.

/// The size of the largest input, in bytes.
pub const MAX_BYTES: usize = 1 << 31;

/// How deep types, constants and metadata may nest.
pub const MAX_NESTING: usize = 1024;

/// A stack with room for input that nests as deep as [`MAX_NESTING`], in a build with no optimization too.
pub const STACK_BYTES: usize = 64 << 20;

/// The most characters of the input that an error repeats.
const MAX_QUOTED: usize = 240;

/// What is wrong with an input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It is LLVM's binary format.
    #[error("this is LLVM bitcode; turn it into text with `llvm-dis` first")]
    Bitcode,
    /// It holds a zero byte.
    #[error("this is binary data or UTF-16, not LLVM IR in UTF-8")]
    Binary,
    /// It is in another encoding.
    #[error("the text is not valid UTF-8")]
    NotUtf8,
    /// It is longer than [`MAX_BYTES`].
    #[error("the input is larger than the limit of {} GiB", MAX_BYTES >> 30)]
    TooLarge,
    /// It nests deeper than [`MAX_NESTING`].
    #[error("this nests deeper than the limit of {MAX_NESTING} levels")]
    TooDeep,
    /// It stops short.
    #[error("expected {expected}, but the text ends here")]
    Truncated {
        /// What should have come next.
        expected: &'static str,
    },
    /// It breaks the grammar.
    #[error("expected {expected}, found `{found}`")]
    Unexpected {
        /// What should have come next.
        expected: &'static str,
        /// What came.
        found: String,
    },
    /// This name is used and has no definition.
    #[error("`{0}` is never defined")]
    Undefined(String),
    /// This name has two definitions.
    #[error("`{0}` is defined twice")]
    Redefined(String),
    /// This number is lower than one before it.
    #[error("`{0}` is out of order: the numbers in a function must rise")]
    Misnumbered(String),
    /// This type contains itself.
    #[error("`{0}` contains itself")]
    RecursiveType(String),
    /// A name is used with a type that it does not have.
    #[error("`{name}` has type `{actual}`, not `{expected}`")]
    WrongType {
        /// The name.
        name: String,
        /// The type that it has.
        actual: String,
        /// The type that it is used with.
        expected: String,
    },
    /// A function breaks this rule of SSA form or of types.
    #[error("{0}")]
    Invalid(String),
}

/// A [`Cause`] with its place in the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
#[non_exhaustive]
pub struct ReadError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The text of the line, without control characters; empty for binary input. A long line is clipped to the part
    /// around the column, with `...` for what is left out.
    pub source_line: String,
    /// How many characters of `source_line` come before the place.
    pub caret: usize,
    /// What is wrong.
    pub cause: Cause,
}

/// An error whose line has not been looked up. It is boxed to keep the results of the parser small.
#[derive(Debug)]
pub(crate) struct Fault(Box<(u32, Cause)>);

pub(crate) type Parse<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(offset: u32, cause: Cause) -> Self {
        Self(Box::new((offset, cause)))
    }

    pub fn locate(self, text: &str) -> ReadError {
        let (offset, cause) = *self.0;
        let (before, after) = text.split_at(text.floor_char_boundary(offset as usize));
        let head = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        let tail = after.lines().next().unwrap_or_default().trim_end_matches('\r');
        let column = head.chars().count();
        let shown = match column.checked_sub(MAX_QUOTED) {
            Some(hidden @ 1..) => "...".chars().chain(head.chars().skip(hidden)).collect(),
            _ => head.to_owned(),
        };
        ReadError {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: column + 1,
            source_line: shown.chars().map(printable).chain(quote(tail).chars()).collect(),
            caret: shown.chars().count(),
            cause,
        }
    }
}

fn printable(character: char) -> char {
    if character.is_control() && character != '\t' { char::REPLACEMENT_CHARACTER } else { character }
}

/// A piece of the input that is safe to put in a message.
pub(crate) fn quote(text: &str) -> String {
    let mut characters = text.chars().map(printable);
    let mut quoted: String = characters.by_ref().take(MAX_QUOTED).collect();
    quoted.extend(characters.next().map(|_| "..."));
    quoted
}

/// Refuses a whole input, with no line to show.
pub(crate) fn refuse(cause: Cause) -> ReadError {
    Fault::new(0, cause).locate("")
}

pub(crate) fn without_byte_order_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The bytes of a file as text, unless they are bitcode, binary, not UTF-8 or too many.
pub fn decode(bytes: &[u8]) -> Result<&str, ReadError> {
    if bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B") {
        return Err(refuse(Cause::Bitcode));
    }
    if bytes.len() > MAX_BYTES {
        return Err(refuse(Cause::TooLarge));
    }
    let (end, cause) = match (memchr::memchr(0, bytes), str::from_utf8(bytes)) {
        (None, Ok(text)) => return Ok(text),
        (Some(zero), _) => (zero, Cause::Binary),
        (None, Err(error)) => (error.valid_up_to(), Cause::NotUtf8),
    };
    let before = String::from_utf8_lossy(&bytes[..end]);
    let before = without_byte_order_mark(&before);
    let mut error = Fault::new(before.len() as u32, cause).locate(before);
    if error.cause == Cause::Binary {
        (error.source_line, error.caret) = (String::new(), 0);
    }
    Err(error)
}
