//! Output files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// More links than a system follows; opening the path reports the loop.
const MAX_LINKS: usize = 64;

/// A file that is being written. Unless it is [kept](Self::keep), a regular file stays as it was.
pub struct Output {
    name: String,
    sink: Sink,
}

enum Sink {
    /// Standard output, a device or a pipe, none of which can be replaced.
    Stream(Box<dyn Write>),
    /// A new file, to be renamed to the path beside it.
    Replacement(NamedTempFile, PathBuf),
}

impl Output {
    /// Prepares to write a file, or standard output for `-`.
    pub fn create(path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self { name: "standard output".into(), sink: Sink::Stream(Box::new(io::stdout())) });
        }
        let name = path.display().to_string();
        Ok(Self { sink: open(path).with_context(|| format!("cannot write {name}"))?, name })
    }

    /// Adds what `contents` writes.
    pub fn write(&mut self, contents: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>) -> Result<()> {
        let sink: &mut dyn Write = match &mut self.sink {
            Sink::Stream(stream) => stream,
            Sink::Replacement(file, _) => file.as_file_mut(),
        };
        let mut buffered = BufWriter::with_capacity(1 << 16, sink);
        contents(&mut buffered).and_then(|()| buffered.flush()).with_context(|| format!("cannot write {}", self.name))
    }

    /// Puts the file in its place.
    pub fn keep(self) -> Result<()> {
        if let Sink::Replacement(file, path) = self.sink {
            file.persist(path).map_err(|error| error.error).with_context(|| format!("cannot write {}", self.name))?;
        }
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<Sink> {
    // Renaming would also replace a file that is protected from writing, so ask for the right to write it.
    let existing = match File::options().append(true).open(path) {
        Ok(file) => Some(file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let destination = destination(path);
    let permissions = match existing {
        Some(file) if destination.is_none() => return Ok(Sink::Stream(Box::new(file))),
        Some(file) => Some(file.metadata()?.permissions()),
        None => None,
    };
    let destination = destination.ok_or(io::ErrorKind::NotFound)?;
    let folder = destination.parent().unwrap_or(&destination);
    // The umask applies to the mode of a new file, and not to one that is set afterwards.
    let file =
        tempfile::Builder::new().prefix(".vplan").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    permissions.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
    Ok(Sink::Replacement(file, destination))
}

/// The regular file, present or not, that writing to `path` would reach. Nothing for a stream or a missing folder.
pub fn destination(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok().filter(|_| path != "-")?;
    for _ in 0..MAX_LINKS {
        // `/dev/stdout` leads to an open descriptor, whose owner would lose a file that was replaced.
        let folder = path.parent()?.canonicalize().ok().filter(|folder| !folder.starts_with("/proc"))?;
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) if path.exists() && !path.is_file() => return None,
            Err(_) => return Some(folder.join(path.file_name()?)),
        }
    }
    None
}
