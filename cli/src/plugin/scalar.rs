//! Has the plugin save modules as they reach the vectorizer, for the commands that study one.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Facts;
use crate::flags::Scope;

/// The plugin in this compiler will vectorize nothing, and write each module that is optimized into `folder`.
pub fn ask_for_scalar_ir(compiler: &mut Command, folder: &Path) {
    compiler.env("VPLAN_SCALAR_IR", folder);
}

/// The text of each such module, and what may be vectorized in it.
pub fn read_scalar_ir(folder: &Path, facts: Facts) -> Result<Vec<(Vec<u8>, Scope)>> {
    let cannot_read = || format!("cannot read {}", folder.display());
    let mut texts: Vec<Vec<u8>> = Vec::new();
    for entry in fs::read_dir(folder).with_context(cannot_read)? {
        let path = entry.with_context(cannot_read)?.path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            texts.push(fs::read(path).with_context(cannot_read)?);
        }
    }
    // The first line is a comment, with the words on the pipeline.
    let with_scope = |text: Vec<u8>| {
        let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let scope = facts.scope(&String::from_utf8_lossy(line).split(' ').collect_vec());
        (text, scope)
    };
    Ok(texts.into_iter().sorted().map(with_scope).collect())
}
