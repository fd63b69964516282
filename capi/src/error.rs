//! What went wrong, for Rust and for C.

use std::ffi::c_char;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use vplan_llvm::ReadError;
use vplan_vectorize::PipelineError;

use crate::strings::Strings;

/// The kind of an error. Later releases may add kinds.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VplanErrorKind {
    /// A pointer is null, or the name or the value of an option is not UTF-8.
    BadArgument = 1,
    /// There is no such option, or it cannot have this value.
    BadOption = 2,
    /// The value of the option `passes` is no pipeline. The line and the column are in that value.
    BadPipeline = 3,
    /// The input is not valid LLVM IR as text in UTF-8. The line and the column are in the input.
    BadText = 4,
    /// A fault in vplan. The library can still be used.
    Fault = 5,
    /// The system would not start a thread.
    System = 6,
}

/// An error, to be freed with `vplan_error_free`. Later releases may add fields at the end.
#[repr(C)]
#[derive(Debug)]
#[non_exhaustive]
pub struct VplanError {
    /// Its kind.
    pub kind: VplanErrorKind,
    /// The line, from 1; 0 if the error has no place.
    pub line: usize,
    /// The column in characters, from 1; 0 if the error has no place.
    pub column: usize,
    /// The cause in words, without the place. Never null.
    pub message: *const c_char,
}

/// What a pointer to a [`VplanError`] really points to.
#[repr(C)]
pub(crate) struct OwnedError {
    error: VplanError,
    strings: Strings,
}

/// An error before it is handed to C.
#[derive(Debug)]
pub(crate) struct Error {
    pub kind: VplanErrorKind,
    line: usize,
    column: usize,
    pub message: String,
}

impl Error {
    pub fn new(kind: VplanErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, line: 0, column: 0, message: message.to_string() }
    }

    /// Gives it to C, as a pointer to an [`OwnedError`] in a box.
    pub fn into_raw(self) -> *mut VplanError {
        let mut strings = Strings::default();
        let message = strings.keep(&self.message);
        let error = VplanError { kind: self.kind, line: self.line, column: self.column, message };
        Box::into_raw(Box::new(OwnedError { error, strings })).cast()
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self { line: error.line, column: error.column, ..Self::new(VplanErrorKind::BadText, error.cause) }
    }
}

impl From<PipelineError> for Error {
    fn from(error: PipelineError) -> Self {
        let before = &error.text[..error.span.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        // The lines after the first repeat the text, with a caret.
        let shown = error.to_string();
        Self { line, column, ..Self::new(VplanErrorKind::BadPipeline, shown.lines().next().unwrap_or_default()) }
    }
}

/// Turns a panic into a fault. After one, what the work was changing must not be used.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::new(VplanErrorKind::Fault, format_args!("panic: {cause}")))
    })
}
