//! Builds the plugin on first use, and keeps it in the user's cache.
//!
//! ```text
//! shim-KEY/       the library for one LLVM, which takes a while to compile and serves any vplan with the same shim
//! plugin-KEY/     a copy of it, and a link to the one vplan that it runs
//! ```

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::{own_path, stamp};
use crate::toolchain::{Toolchain, success_of};

pub const FILE_NAME: &str = "libvplan-plugin.so";
const CHECKSUM: &str = "checksum";
/// The shim looks for this name.
const PROGRAM: &str = "vplan";

/// The first includes the others.
const SOURCES: [(&str, &str); 6] = [
    ("plugin.cpp", include_str!("shim/plugin.cpp")),
    ("dispatch.h", include_str!("shim/dispatch.h")),
    ("excerpt.h", include_str!("shim/excerpt.h")),
    ("graft.h", include_str!("shim/graft.h")),
    ("remarks.h", include_str!("shim/remarks.h")),
    ("server.h", include_str!("shim/server.h")),
];

/// With no type information it loads into an LLVM that has none, as rustc's. It links no LLVM, and so uses its host's.
const FLAGS: [&str; 8] = ["-std=c++17", "-O1", "-Wall", "-DNDEBUG", "-fno-rtti", "-fno-exceptions", "-fPIC", "-shared"];

/// The plugin for this vplan and that LLVM.
pub fn path(toolchain: &Toolchain) -> Result<PathBuf> {
    let headers = toolchain.headers()?;
    let program = own_path()?;
    let shim_key = digest((SOURCES, FLAGS, &headers.folder, &headers.configuration));
    let root = dirs::cache_dir().context("there is no folder for vplan's plugin: set XDG_CACHE_HOME")?.join("vplan");
    let shim = root.join(format!("shim-{shim_key}"));
    let own = root.join(format!("plugin-{}", digest((&shim_key, &program, stamp(&program)?))));
    let is_ready = || is_whole(&own) && own.join(PROGRAM).read_link().is_ok_and(|target| target == program);
    if is_ready() {
        return Ok(own.join(FILE_NAME));
    }

    let cannot_write =
        || format!("cannot write vplan's plugin into {} (XDG_CACHE_HOME names another place)", root.display());
    fs::create_dir_all(&root).with_context(cannot_write)?;
    let lock = File::create(root.join("lock")).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;
    // Another compiler may have done all this in the meantime.
    if !is_whole(&shim) {
        renew(&shim).with_context(cannot_write)?;
        SOURCES.iter().try_for_each(|(name, text)| fs::write(shim.join(name), text)).with_context(cannot_write)?;
        compile(toolchain, &headers.folder, &shim)?;
        seal(&shim).with_context(cannot_write)?;
    }
    if !is_ready() {
        renew(&own).with_context(cannot_write)?;
        fs::copy(shim.join(FILE_NAME), own.join(FILE_NAME)).with_context(cannot_write)?;
        std::os::unix::fs::symlink(&program, own.join(PROGRAM)).with_context(cannot_write)?;
        seal(&own).with_context(cannot_write)?;
    }
    Ok(own.join(FILE_NAME))
}

fn compile(toolchain: &Toolchain, headers: &Path, folder: &Path) -> Result<()> {
    let clang = toolchain.program("clang++");
    let mut command = Command::new(if clang.is_file() { std::path::absolute(clang)? } else { "c++".into() });
    // A warning that a user's compiler has invented is no reason to go without vplan.
    command.args(FLAGS).args(cfg!(debug_assertions).then_some("-Werror")).arg("-isystem").arg(headers);
    command.args([SOURCES[0].0, "-o", FILE_NAME, "-ldl"]).current_dir(folder).env("TMPDIR", folder);
    success_of(&mut command, "compile vplan's plugin")
        .context("vplan's plugin needs a C++ compiler with its library (on Debian or Ubuntu: apt install g++)")?;
    Ok(())
}

pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Whether the library in a folder is the one that was [sealed](seal) there.
fn is_whole(folder: &Path) -> bool {
    let checksum = fs::read_to_string(folder.join(CHECKSUM));
    checksum.is_ok_and(|checksum| fs::read(folder.join(FILE_NAME)).is_ok_and(|library| digest(library) == checksum))
}

fn seal(folder: &Path) -> std::io::Result<()> {
    fs::write(folder.join(CHECKSUM), digest(fs::read(folder.join(FILE_NAME))?))
}

/// Makes an empty folder, in the place of whatever has its name.
fn renew(folder: &Path) -> std::io::Result<()> {
    match folder.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(folder)?,
        Ok(_) => fs::remove_file(folder)?,
        Err(_) => {}
    }
    fs::create_dir(folder)
}
