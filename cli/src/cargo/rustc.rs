//! Stands between cargo and rustc, and has rustc load the plugin.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{KEEP, PLUGIN, freshness, kept};
use crate::failure::{self, Failure};
use crate::flags::BuildFlags;
use crate::plugin::RustcPlugin;
use crate::{plugin, toolchain};

/// The name and the value of an option, if it is one, and its words.
type Argument = (Option<(String, String)>, Vec<OsString>);

/// rustc's arguments, with each option and its value as one.
struct Invocation(Vec<Argument>);

impl Invocation {
    fn new(arguments: &[OsString]) -> Self {
        let mut all = Vec::new();
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            let mut text = word.to_string_lossy().into_owned();
            let mut own = vec![word.clone()];
            if ["-C", "-Z", "--crate-type", "--crate-name", "--target", "--out-dir", "--emit"].contains(&text.as_str())
            {
                own.extend(words.next().cloned());
                text =
                    [text.as_str(), &own[own.len() - 1].to_string_lossy()].join(if text.len() == 2 { "" } else { "=" });
            }
            let option = ["-C", "-Z", "--"].iter().find_map(|start| text.strip_prefix(start));
            let option = option.map(|option| option.split_once('=').unwrap_or((option, "")));
            all.push((option.map(|(name, value)| (name.replace('_', "-"), value.into())), own));
        }
        Self(all)
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .flat_map(|(option, _)| option)
            .filter(move |(own, _)| own == name)
            .map(|(_, value)| value.as_str())
    }

    fn last(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    fn without(&self, names: &[&str]) -> impl Iterator<Item = &OsString> {
        let is_kept =
            |option: &Option<(String, String)>| option.as_ref().is_none_or(|(name, _)| !names.contains(&name.as_str()));
        self.0.iter().filter(move |(option, _)| is_kept(option)).flat_map(|(_, words)| words)
    }

    fn crate_name(&self) -> &str {
        self.last("crate-name").unwrap_or_default()
    }

    fn out_dir(&self) -> &Path {
        Path::new(self.last("out-dir").unwrap_or("."))
    }

    /// What the names of its outputs share.
    fn stem(&self) -> String {
        format!("{}{}", self.crate_name(), self.last("extra-filename").unwrap_or_default())
    }

    /// The file that lists what the crate depends on, if rustc has written one.
    fn dep_info(&self) -> Option<PathBuf> {
        let is_asked = self.values("emit").flat_map(|kinds| kinds.split(',')).any(|kind| kind == "dep-info");
        is_asked.then(|| self.out_dir().join(self.stem() + ".d")).filter(|path| path.is_file())
    }

    /// Whether rustc would run a vectorizer.
    fn vectorizes(&self) -> bool {
        matches!(self.last("opt-level"), Some("2" | "3" | "s" | "z"))
            || self.0.iter().any(|(_, words)| words[0] == "-O")
    }
}

/// `arguments` are a compiler and its arguments. `wrapper`, unless it is empty, is the user's own.
pub fn wrap(wrapper: &OsStr, arguments: &[OsString]) -> Result<()> {
    let rustc = &arguments[0];
    let invocation = Invocation::new(&arguments[1..]);
    let loader = env::var(PLUGIN).ok().and_then(|text| serde_json::from_str::<RustcPlugin>(&text).ok());
    let loader = loader.with_context(|| format!("{PLUGIN} is not as `vplan cargo` has set it"))?;
    let store = env::var_os(KEEP).map(PathBuf::from);
    let mut command = Command::new(if wrapper.is_empty() { rustc } else { wrapper });
    command.args(Some(rustc).filter(|_| !wrapper.is_empty()));
    // To be explained, a crate has to come to the vectorizer by itself.
    command.args(invocation.without(if store.is_some() { &["lto", "linker-plugin-lto"] } else { &[] }));
    // A build script that asks for the version gets rustc's own.
    if arguments.last().is_some_and(|last| last == "-vV") && env::var_os("NUM_JOBS").is_none() {
        let version = toolchain::success_of(&mut command, "tell its version")?.stdout;
        return Ok(std::io::stdout().write_all(freshness::own_version(&version))?);
    }
    if invocation.vectorizes() {
        load_plugin(&mut command, &invocation, &loader, store.is_some())?;
    }
    match store.filter(|_| invocation.vectorizes()) {
        Some(store) => compile_and_keep(command, &invocation, &store)?,
        None => compile(command)?,
    }
    // A crate that is not optimized may be a build script, which runs `vplan cc`.
    invocation.dep_info().map_or(Ok(()), |path| freshness::depend_on_vplan(&path))
}

fn load_plugin(rustc: &mut Command, invocation: &Invocation, loader: &RustcPlugin, explains: bool) -> Result<()> {
    loader.load_into(rustc)?;
    // Coverage chooses its own kind.
    if invocation.last("symbol-mangling-version").or(invocation.last("instrument-coverage")).is_none() {
        loader.keep_symbols(rustc);
    }
    rustc.arg(format!("-Cllvm-args={}", plugin::cache_key(&loader.path)?));
    let needs_places = BuildFlags::from_environment()?.remarks.tells_of_loops() || explains;
    if needs_places && invocation.last("debuginfo").is_none_or(|level| level == "0") {
        rustc.arg("-Cdebuginfo=line-tables-only");
    }
    let is_linked = invocation.values("crate-type").any(|kind| !["lib", "rlib"].contains(&kind));
    if is_linked && !explains && invocation.last("linker-plugin-lto").is_some() {
        failure::warn(
            "under -Clinker-plugin-lto the linker vectorizes: give it `-Wl,--load-pass-plugin=$(vplan plugin)`",
        );
    }
    Ok(())
}

fn compile(mut rustc: Command) -> Result<()> {
    let status = toolchain::status_of(&mut rustc)?;
    // It has said why it failed, unless it was killed.
    ensure!(status.code().is_some(), "rustc has ended with {status}");
    ensure!(status.success(), Failure::of_program(status));
    Ok(())
}

fn compile_and_keep(mut rustc: Command, invocation: &Invocation, store: &Path) -> Result<()> {
    let out_dir = invocation.out_dir();
    let stem = invocation.stem();
    let folder = kept::prepare(store, out_dir, &stem)?;
    plugin::ask_for_scalar_ir(&mut rustc, &folder);
    rustc.arg("-Ccodegen-units=1");
    // A small function of a library gets code only where it is called. Cargo caps the lints of all but local packages.
    if invocation.last("cap-lints").is_none() && invocation.values("crate-type").eq(["lib"]) {
        rustc.arg("-Clink-dead-code");
    }
    compile(rustc)?;
    kept::finish(folder, invocation.crate_name(), out_dir, &stem)
}
