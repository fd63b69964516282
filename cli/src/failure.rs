//! Messages on standard error, and the exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::{ExitCode, ExitStatus};

/// An error that needs more than the usual line and exit status 1.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The command was called wrongly.
    #[error("{0}")]
    Usage(String),
    /// A complete message, which starts with its place in a file.
    #[error("{0}")]
    Located(String),
    /// The cause has been printed; this is the status to leave with.
    #[error("exit status {0}")]
    Reported(u8),
}

impl Failure {
    /// The failure of a program that has printed its own diagnostics.
    pub fn of_program(status: ExitStatus) -> Self {
        Self::Reported(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
    }
}

/// Prints an error, and gives the exit status for it.
pub fn report(error: &anyhow::Error) -> ExitCode {
    // A reader such as `head` has all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    ExitCode::from(explain(error))
}

/// Prints an error unless that has been done, and gives its exit status.
pub fn explain(error: &anyhow::Error) -> u8 {
    let failure = error.downcast_ref();
    match failure {
        Some(&Failure::Reported(status)) => return status,
        Some(Failure::Located(message)) => say(message),
        Some(Failure::Usage(_)) | None => say(format_args!("vplan: error: {error:#}")),
    }
    if matches!(failure, Some(Failure::Usage(_))) { 2 } else { 1 }
}

/// Prints a warning that is about no place in particular.
pub fn warn(message: impl Display) {
    say(format_args!("vplan: warning: {message}"));
}

/// Prints a line on standard error.
pub fn say(line: impl Display) {
    relay(format!("{line}\n").as_bytes());
}

/// Prints on standard error in one write, so that the messages of a parallel build do not mix.
pub fn relay(text: &[u8]) {
    // With standard error closed there is nowhere left to complain.
    let _ = io::stderr().write_all(text);
}
