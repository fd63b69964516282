//! `vplan report`: the loops of a program's counts, by the time that they still spend in scalar code.

mod json;
mod text;
mod totals;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use self::totals::Totals;
use crate::counts;

/// The loops that a report in text shows, unless it is asked for another number.
const USUAL_TOP: usize = 20;

/// The arguments of `vplan report`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Files that programs built with --count have written, or - for standard input [default: $VPLAN_COUNTS, or
    /// vplan.counts]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to write
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show only the first N loops; 0 shows all [default: 20 as text, all as JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One object
    Json,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let usual = std::env::var_os("VPLAN_COUNTS").filter(|name| !name.is_empty()).unwrap_or("vplan.counts".into());
    let usual = [PathBuf::from(usual)];
    let mut totals = Totals::default();
    for file in if arguments.files.is_empty() { &usual[..] } else { &arguments.files } {
        counts::read(file, |record| totals.add(record))?;
    }
    let ranking = totals.ranked();
    let top = match (arguments.top, arguments.format) {
        (Some(0), _) | (None, Format::Json) => usize::MAX,
        (top, _) => top.unwrap_or(USUAL_TOP),
    };
    let report = match arguments.format {
        Format::Text => text::render(&ranking, top),
        Format::Json => json::render(&ranking, top)?,
    };
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}
