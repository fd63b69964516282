//! Keeps a fault in vplan from spoiling more than the vectorization of one function.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Result, anyhow};

use crate::flags::PassFlags;
use crate::input::Input;
use crate::text::printable;
use crate::{failure, symbol};

/// A pass panicked, or made code that does not verify.
pub struct Fault {
    function: String,
    cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a fault in vplan, in `{}`: {}", symbol::demangle(&self.function), self.cause)
    }
}

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    /// What a contained panic said, and where. Only the panic hook is told the place.
    static PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs the work on the function with this symbol. After a fault, what the work was changing must not be used.
pub fn contain<T>(function: &str, work: impl FnOnce() -> Result<T>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
            PANIC.set(format!("panic{place}: {}", panic.payload_as_str().unwrap_or_default()));
            if !IS_CONTAINED.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|level| level != "0") {
                usual(panic);
            }
        }));
    });
    IS_CONTAINED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(false);
    let result = result.unwrap_or_else(|_| Err(anyhow!(PANIC.take())));
    result.map_err(|error| Fault { function: function.into(), cause: format!("{error:#}") })
}

/// Warns of each fault, and saves the module with the commands that show them again.
pub fn report(faults: &[Fault], input: &Input, flags: &PassFlags) {
    if faults.is_empty() {
        return;
    }
    for fault in faults {
        failure::warn(format_args!("{}: {fault}; the function stays scalar", input.name));
    }
    match save(faults, input, flags) {
        Ok(commands) => {
            commands.iter().for_each(|line| failure::say(format_args!("vplan: note: to repeat it, run {line}")))
        }
        Err(error) => failure::warn(format_args!("cannot save a file that repeats the fault: {error}")),
    }
}

fn save(faults: &[Fault], input: &Input, flags: &PassFlags) -> Result<Vec<String>> {
    let mut file =
        tempfile::Builder::new().prefix("vplan-fault-").suffix(&format!(".{}", input.extension())).tempfile()?;
    let path: PathBuf = file.path().into();
    let command = |fault: &Fault| {
        let start = ["vplan", "opt", &path.to_string_lossy(), "-o", "/dev/null", "--verify-each"].map(String::from);
        let words = [&start[..], &flags.choices(), &[format!("--only-function={}", fault.function)]].concat();
        // Only the value of an option is quoted, and only if it has to be.
        let quote = |word: &String| match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((option, value)) => Ok(format!("{option}={}", shlex::try_quote(&printable(value))?)),
            None => Ok(shlex::try_quote(&printable(word))?.into_owned()),
        };
        Ok(words.iter().map(quote).collect::<Result<Vec<_>>>()?.join(" "))
    };
    let commands = faults.iter().map(command).collect::<Result<Vec<_>>>()?;
    // The comments go last, so that lines keep their numbers.
    file.write_all(&input.bytes)?;
    writeln!(file, "\n; Saved by vplan {}.", env!("CARGO_PKG_VERSION"))?;
    for (fault, command) in faults.iter().zip(&commands) {
        writeln!(file, "; {}\n;   {command}", printable(&fault.to_string()))?;
    }
    file.keep()?;
    Ok(commands)
}
