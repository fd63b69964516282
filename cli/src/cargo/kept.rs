//! The scalar IR that a build keeps for `vplan cargo explain`, since cargo does not compile a crate that is up to date.
//!
//! Each crate has a folder in one store, with its IR and a record. Only the vplan that wrote them reads them: any
//! other builds the crate again.

use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::plugin::{self, Facts};
use crate::source::{Language, ScalarIr};

const RECORD: &str = "crate.json";

/// A crate that vplan has compiled.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub name: String,
    folder: PathBuf,
    /// The files that rustc may have made of it.
    outputs: Vec<PathBuf>,
}

/// An empty folder for the crate whose outputs have this stem in `out_dir`.
pub fn prepare(store: &Path, out_dir: &Path, stem: &str) -> Result<PathBuf> {
    let folder = store.join(format!("{stem}-{:x}", FxBuildHasher.hash_one(out_dir)));
    let cannot_make = || format!("cannot make {}", folder.display());
    if folder.exists() {
        fs::remove_dir_all(&folder).with_context(cannot_make)?;
    }
    fs::create_dir_all(&folder).with_context(cannot_make)?;
    Ok(folder)
}

/// Writes the record of a crate that has been compiled.
pub fn finish(folder: PathBuf, name: &str, out_dir: &Path, stem: &str) -> Result<()> {
    let path = folder.join(RECORD);
    let libraries = ["rlib", "a", "so"].map(|extension| format!("lib{stem}.{extension}"));
    let outputs = libraries.into_iter().chain([stem.into()]).map(|name| out_dir.join(name)).collect();
    let record = serde_json::to_string(&Kept { name: name.into(), folder, outputs })?;
    fs::write(&path, record).with_context(|| format!("cannot write {}", path.display()))
}

/// Every crate of a store. One whose build was cut short has no record.
pub fn all(store: &Path) -> Vec<Kept> {
    let folders = fs::read_dir(store).into_iter().flatten().flatten();
    folders.filter_map(|folder| serde_json::from_slice(&fs::read(folder.path().join(RECORD)).ok()?).ok()).collect()
}

impl Kept {
    /// Whether a file that cargo names was made of this crate. Cargo links or copies outputs to other names.
    pub fn has_made(&self, file: &Path) -> bool {
        let length = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
        let is_copy = |output: &PathBuf| length(output) == length(file) && fs::read(output).ok() == fs::read(file).ok();
        file.is_file() && self.outputs.iter().any(is_copy)
    }

    /// Its modules.
    pub fn scalar_ir(&self) -> Result<Vec<ScalarIr>> {
        let modules = plugin::read_scalar_ir(&self.folder, Facts::default())?.into_iter();
        Ok(modules
            .map(|(text, scope)| ScalarIr {
                input: Input::compiled_from(&self.name, text),
                language: Language::Rust,
                scope,
            })
            .collect())
    }
}
