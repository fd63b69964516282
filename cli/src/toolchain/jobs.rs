//! Asks clang's driver what it would run, so that vplan never has to understand its command line.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use super::{HOW_TO_INSTALL, output_of};

/// One program that the driver would run: a compiler, an assembler or a linker.
#[derive(Debug, PartialEq)]
pub struct Job {
    /// Its path.
    pub program: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
}

impl Job {
    /// The job as it stands.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// The file that it writes.
    pub fn output(&self) -> Option<&OsStr> {
        self.arguments.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| pair[1].as_os_str())
    }
}

/// The driver's answer to a command line.
pub struct Jobs {
    /// The jobs, in order.
    pub list: Vec<Job>,
    /// What the driver itself printed, such as a warning of an unused argument.
    pub diagnostics: Vec<u8>,
    /// Whether it took the command line.
    pub status: ExitStatus,
}

impl Jobs {
    /// Runs the driver alone. The files that pass from one job to the next get names in `scratch`.
    pub fn ask(driver: &Path, arguments: &[OsString], scratch: &Path) -> Result<Self> {
        // Unlike `-###`, this keeps the jobs apart from the diagnostics, and leaves the driver's own work done.
        let log = scratch.join("jobs");
        let mut command = Command::new(driver);
        command.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log).env("TMPDIR", scratch);
        command.arg("-fdriver-only");
        // The driver decides on colour, and it is about to see a pipe.
        if io::stderr().is_terminal() && anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never {
            command.arg("-fcolor-diagnostics");
        }
        let output = output_of(command.args(arguments))?;
        if String::from_utf8_lossy(&output.stderr).contains("unknown argument: '-fdriver-only'") {
            anyhow::bail!("{} is too old: {HOW_TO_INSTALL}", driver.display());
        }
        let list = if log.exists() { parse(&std::fs::read(log)?) } else { Vec::new() };
        Ok(Self { list, diagnostics: output.stderr, status: output.status })
    }
}

/// A job is a line of words in double quotes, where a backslash escapes any byte. Other text is a heading.
fn parse(log: &[u8]) -> Vec<Job> {
    let mut jobs = Vec::new();
    let mut words = Vec::new();
    let mut bytes = log.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte == b'"' {
            let word = std::iter::from_fn(|| match bytes.next()? {
                b'"' => None,
                b'\\' => bytes.next(),
                byte => Some(byte),
            });
            words.push(OsString::from_vec(word.collect()));
        } else if byte == b'\n' && !words.is_empty() {
            jobs.push(Job { program: words.remove(0), arguments: std::mem::take(&mut words) });
        }
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_their_quotes_and_newlines() {
        let log = b"[Logging clang options]\n (in-process)\n \"cc\" \"-DA=\\\"\\$x\\\\\n\\\"\" \"\"\n \"ld\"\n";
        let compile = Job { program: "cc".into(), arguments: vec!["-DA=\"$x\\\n\"".into(), "".into()] };
        assert_eq!(parse(log), [compile, Job { program: "ld".into(), arguments: Vec::new() }]);
    }
}
