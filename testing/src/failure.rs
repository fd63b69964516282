//! What a check says when it fails.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// A fault that a check has found. Both `Display` and `Debug` print its report.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    /// A few words that are the same for like faults, such as `wrong result`. The report starts with them.
    pub kind: String,
    /// All that is needed to understand it: the cause, the input, and the plan or the function before and after.
    pub report: String,
}

impl Failure {
    #[doc(hidden)]
    pub fn plain(kind: &str, details: String) -> Self {
        Self { kind: kind.into(), report: format!("{kind}: {details}") }
    }

    /// The report without the kind.
    #[doc(hidden)]
    pub fn details(&self) -> &str {
        self.report.strip_prefix(&format!("{}: ", self.kind)).unwrap_or(&self.report)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

/// `unwrap` shows this, and a derived one would put the whole report on one line.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl std::error::Error for Failure {}

/// Runs `check`, and makes a failure of a panic.
pub fn caught<T>(check: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let message = message.unwrap_or_default();
        Err(Failure::plain(&kind_of("panic", message), message.into()))
    })
}

/// The first words of a message, without the numbers that differ from case to case.
pub fn kind_of(prefix: &str, message: &str) -> String {
    let first_line = message.lines().next().unwrap_or_default();
    let words = first_line.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    format!("{prefix} ({})", words.take(8).collect::<Vec<&str>>().join(" "))
}

/// The text of a plan or a function that may be broken. One with a stale id does not even print.
pub(crate) fn text_of(code: &dyn fmt::Display) -> String {
    caught(|| Ok(code.to_string())).unwrap_or_else(|panic| format!("(it cannot be printed: {})\n", panic.details()))
}
