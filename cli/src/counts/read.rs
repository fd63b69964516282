//! Reads a file of counts, or says on which line it is damaged and how.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::error::Category;
use serde_json::{Deserializer, Value};

use super::{FORMAT, Record, VERSION};
use crate::failure::Failure;
use crate::text::printable;

/// No line of counts is nearly this long. It stops the reading of a device that never ends.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// Hands on each record of a file, or of standard input for `-`.
pub fn read(path: &Path, mut take: impl FnMut(Record)) -> Result<()> {
    let is_standard = path == "-";
    let name = if is_standard { "<stdin>".into() } else { printable(&path.display().to_string()) };
    let cannot_read = || format!("cannot read {name}");
    let mut reader: Box<dyn BufRead> = match is_standard {
        true => Box::new(io::stdin().lock()),
        false => Box::new(BufReader::new(File::open(path).with_context(cannot_read)?)),
    };
    let mut line = Vec::new();
    for number in 1u64.. {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).with_context(cannot_read)? == 0 {
            break;
        }
        let located = |cause: String| Failure::Located(format!("{name}:{number}: error: {}", printable(&cause)));
        read_line(&line, &mut take).map_err(located)?;
    }
    Ok(())
}

/// A line has several records where a program has appended to a file that had lost its last line break.
fn read_line(line: &[u8], take: &mut impl FnMut(Record)) -> Result<(), String> {
    let line = std::str::from_utf8(line).map_err(|error| format!("the text is not UTF-8: {error}"))?;
    let mut rest = line;
    loop {
        rest = rest.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        if rest.is_empty() {
            return Ok(());
        }
        if !rest.starts_with('{') {
            return Err("this is no line of counts, which is an object in JSON".into());
        }
        let start = rest.as_ptr().addr() - line.as_ptr().addr();
        let explain = |error| explain(&error, start);
        // The version is read first, since another may have other fields.
        let mut headings = Deserializer::from_str(rest).into_iter::<Heading>();
        let Some(heading) = headings.next() else { return Ok(()) };
        heading.map_err(explain)?.check()?;
        let (own, others) = rest.split_at(headings.byte_offset());
        let record: Record = serde_json::from_str(own).map_err(explain)?;
        check_estimates(&record)?;
        take(record);
        rest = others;
    }
}

#[derive(Deserialize)]
struct Heading {
    format: Option<Value>,
    version: Option<Value>,
}

impl Heading {
    fn check(self) -> Result<(), String> {
        if self.format.is_none_or(|format| format != FORMAT) {
            return Err(format!("this is no line of counts: its `format` is not \"{FORMAT}\""));
        }
        match self.version.as_ref().and_then(Value::as_u64) {
            Some(version) if version == u64::from(VERSION) => Ok(()),
            Some(version) if version > u64::from(VERSION) => Err(format!(
                "these counts have version {version} of the format, and this vplan reads up to version {VERSION}: \
                 use a newer vplan"
            )),
            _ => Err("the `version` of the format must be a whole number from 1 on".into()),
        }
    }
}

fn check_estimates(record: &Record) -> Result<(), String> {
    // No sum of products with counts can then overflow.
    let mut cycles = record.stages.iter().map(|stage| stage.cycles).chain([record.scalar.cycles]);
    if let Some(wrong) = cycles.find(|cycles| !(0.0..1e30).contains(cycles)) {
        return Err(format!("`cycles` cannot be {wrong:?}"));
    }
    match record.scalar.vector_share {
        0.0..=1.0 => Ok(()),
        wrong => Err(format!("`vector_share` must be from 0 to 1, and is {wrong:?}")),
    }
}

/// The text that the error is in starts at the byte `start` of its line.
fn explain(error: &serde_json::Error, start: usize) -> String {
    if error.classify() == Category::Eof {
        return "the line is cut short, perhaps because a disk was full".into();
    }
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("{}, at column {}", cause.replace("expected u64", "expected a count"), start + error.column())
}
