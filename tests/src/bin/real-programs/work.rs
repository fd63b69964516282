//! The work folder, which keeps sources and builds from one run to the next.
//!
//! ```text
//! sources/NAME-VERSION/tree/                     as published
//! drivers/PACKAGE/                               objects that all builds share
//! BUILD/SIDE/PACKAGE/{objects,bin,outputs}/
//! ```

use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vplan_tests::tools::package_dir;

/// The folder of the drivers.
pub fn programs_dir() -> PathBuf {
    package_dir().join("programs")
}

pub struct Work {
    pub folder: PathBuf,
    /// Another run would replace programs while they are timed.
    _lock: File,
}

impl Work {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let lock =
            File::create(folder.join("lock")).with_context(|| format!("cannot write in {}", folder.display()))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            eprintln!("waiting for another run in {}", folder.display());
            lock.lock()?;
        }
        Ok(Self { folder: path::absolute(folder)?, _lock: lock })
    }
}

/// What a folder was made from, and what was measured then.
#[derive(Serialize, Deserialize)]
struct Stamp<T> {
    key: String,
    value: T,
}

/// Empties the folder and has `make` fill it, unless that was last done under the same key. Returns what `make` did.
///
/// The key must tell of all that the contents depend on.
pub fn cached<T: Serialize + DeserializeOwned>(
    folder: &Path,
    key: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let path = folder.join("stamp.json");
    let stamp = fs::read(&path).ok().and_then(|text| serde_json::from_slice::<Stamp<T>>(&text).ok());
    if let Some(stamp) = stamp.filter(|stamp| stamp.key == key) {
        return Ok(stamp.value);
    }
    make_empty(folder)?;
    let stamp = Stamp { key: key.into(), value: make()? };
    // Written last, so that work which failed or was interrupted is done again.
    fs::write(path, serde_json::to_string_pretty(&stamp)?)?;
    Ok(stamp.value)
}

pub fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// A hash of what these files hold, wherever they are.
pub fn fingerprint(files: &[PathBuf]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file).with_context(|| format!("cannot read {}", file.display()))?.hash(&mut hasher);
    }
    Ok(format!("{:016x}", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_folder_is_kept_until_its_key_changes() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        assert_eq!(cached(folder, "old", || Ok(1)).unwrap(), 1);
        fs::write(folder.join("object"), "").unwrap();
        assert_eq!(cached(folder, "old", || Ok(2)).unwrap(), 1);
        assert!(folder.join("object").exists());
        assert_eq!(cached(folder, "new", || Ok(3)).unwrap(), 3);
        assert!(!folder.join("object").exists());
    }

    #[test]
    fn failed_work_is_done_again_and_revives_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        cached(folder, "old", || Ok(1)).unwrap();
        assert!(cached::<i32>(folder, "new", || bail!("no compiler")).is_err());
        assert_eq!(cached(folder, "old", || Ok(2)).unwrap(), 2);
    }

    #[test]
    fn a_fingerprint_follows_contents_and_not_names() {
        let folder = tempfile::tempdir().unwrap();
        let of = |name: &str, text: &str| {
            fs::write(folder.path().join(name), text).unwrap();
            fingerprint(&[folder.path().join(name)]).unwrap()
        };
        assert_eq!(of("a", "one"), of("b", "one"));
        assert_ne!(of("a", "one"), of("a", "two"));
    }
}
