//! IR as it comes in, and errors that point into it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use vplan_llvm::{MAX_BYTES, Module, ReadError};

use crate::failure::Failure;

/// The bytes of a module, with the name that messages give it.
pub struct Input {
    /// Its path, or a description in angle brackets.
    pub name: String,
    /// What should be the text of a module.
    pub bytes: Vec<u8>,
    /// Whether that is Cranelift's, and not LLVM's.
    pub is_clif: bool,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let is_standard = path == "-";
        let name = if is_standard { "<stdin>".into() } else { path.display().to_string() };
        let bytes = if is_standard { read_to_limit(io::stdin(), 0) } else { read_file(path) };
        let is_clif = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("clif"));
        Ok(Self { bytes: bytes.with_context(|| format!("cannot read {name}"))?, name, is_clif })
    }

    /// LLVM's text, which a compiler has made from a source.
    pub fn compiled_from(source: impl std::fmt::Display, bytes: Vec<u8>) -> Self {
        Self { name: format!("<IR of {source}>"), bytes, is_clif: false }
    }

    /// The extension for a copy of it.
    pub fn extension(&self) -> &'static str {
        if self.is_clif { "clif" } else { "ll" }
    }

    /// Checks and indexes the top level.
    pub fn parse(&self) -> Result<Module<'_>> {
        vplan_llvm::decode(&self.bytes).and_then(Module::parse).map_err(|error| self.locate(&error))
    }

    /// An error with the file, the line and a caret.
    pub fn locate(&self, error: &ReadError) -> anyhow::Error {
        let mut message = format!("{}:{}:{}: error: {}", self.name, error.line, error.column, error.cause);
        if !error.source_line.is_empty() {
            message +=
                &format!("\n{}\n{}^", error.source_line, indent_like(error.source_line.chars().take(error.caret)));
        }
        Failure::Located(message).into()
    }
}

/// Blank text that is as wide as `characters`, whatever the width of a tab.
pub fn indent_like(characters: impl Iterator<Item = char>) -> String {
    characters.map(|character| if character == '\t' { '\t' } else { ' ' }).collect()
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    match usize::try_from(file.metadata()?.len()) {
        Ok(size @ ..=MAX_BYTES) => read_to_limit(file, size),
        _ => Err(io::Error::other(vplan_llvm::Cause::TooLarge)),
    }
}

/// Stops one byte past the limit, which is enough for the reader to refuse an endless stream.
fn read_to_limit(reader: impl Read, expected_size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_size);
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
