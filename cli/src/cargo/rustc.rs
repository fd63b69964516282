//! Stands between cargo and rustc, and between rustc and the linker.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use vplan_ir::target::Target;

use super::kept;
use super::objects::{Codegen, Tools};
use super::{KEEP, LINK};
use crate::cc::Flags;
use crate::failure::{self, Failure};
use crate::{install, toolchain};

/// Options with which rustc adds passes of its own to LLVM's pipeline.
const RUSTC_ONLY: [&str; 4] = ["instrument-coverage", "profile-generate", "profile-use", "passes"];

/// What the wrapper tells the linker.
#[derive(Serialize, Deserialize)]
struct Link {
    codegen: Codegen,
    linker: String,
    /// rustc shows what a linker says only if it fails, so messages go here instead.
    messages: Option<PathBuf>,
}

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

    fn has_known_target(&self) -> bool {
        let is_known =
            |triple: &str| triple.contains("linux") && Target::for_machine(triple, None, None, None, None).is_ok();
        self.last("target").is_none_or(is_known)
    }

    /// Whether it makes optimized machine code, which vplan can make in its place.
    fn suits_vplan(&self) -> bool {
        let emits = self.values("emit").flat_map(|kinds| kinds.split(',')).collect_vec();
        matches!(self.last("opt-level"), Some("2" | "3" | "s" | "z"))
            && emits.contains(&"link")
            && emits.iter().all(|kind| ["link", "metadata", "dep-info"].contains(kind))
            && self.has_known_target()
            && !self.values("crate-type").any(|kind| ["proc-macro", "dylib"].contains(&kind))
            && RUSTC_ONLY.iter().chain(&["sanitizer", "prefer-dynamic"]).all(|name| self.last(name).is_none())
    }
}

/// `arguments` are a compiler and its arguments. `wrapper`, unless it is empty, is the user's own.
pub fn wrap(wrapper: &OsStr, arguments: &[OsString]) -> Result<()> {
    let rustc = &arguments[0];
    let invocation = Invocation::new(&arguments[1..]);
    let mut command = Command::new(if wrapper.is_empty() { rustc } else { wrapper });
    command.args(Some(rustc).filter(|_| !wrapper.is_empty()));
    // Code that has been made crate by crate cannot be optimized again when it is linked.
    let dropped: &[&str] = if invocation.has_known_target() { &["lto", "linker-plugin-lto"] } else { &[] };
    command.args(invocation.without(dropped));
    // A wrapper for the workspace, such as clippy's, is followed by the compiler.
    let compiler = arguments.iter().take(2).rfind(|word| Path::new(word).ends_with("rustc")).unwrap_or(rustc);
    let tools = || Tools::for_rustc(compiler);
    let store = std::env::var_os(KEEP).map(PathBuf::from);
    if arguments.last().is_some_and(|last| last == "-vV") {
        // Cargo builds again whatever a compiler of another version has built.
        let version = toolchain::success_of(&mut command, "tell its version")?.stdout;
        return Ok(writeln!(
            std::io::stdout(),
            "{}{}{}",
            String::from_utf8_lossy(&version),
            install::identity(&tools()?.opt())?,
            if store.is_some() { " explain" } else { "" }
        )?);
    }
    let name = invocation.last("crate-name").unwrap_or_default();
    let wants_lto = invocation.last("lto").is_some_and(|kind| !["off", "no", "n", "false"].contains(&kind));
    if wants_lto && !dropped.is_empty() {
        failure::warn(format_args!(
            "`{name}` is built without link-time optimization, since vplan compiles crate by crate"
        ));
    }
    if !invocation.suits_vplan() {
        return Err(command.exec()).context(toolchain::cannot_run(&command));
    }

    let flags = Flags::from_environment()?;
    let scratch = toolchain::scratch_folder()?;
    let is_off = |name: &str| invocation.last(name).is_some_and(|value| !["n", "no", "off", "false"].contains(&value));
    let folder = Path::new(invocation.last("out-dir").unwrap_or("."));
    let stem = format!("{name}{}", invocation.last("extra-filename").unwrap_or_default());
    let codegen = Codegen {
        tools: tools()?,
        name: name.into(),
        level: invocation.last("opt-level").unwrap_or_default().into(),
        is_static: invocation.last("relocation-model") == Some("static"),
        code_model: invocation.last("code-model").map(Into::into),
        llvm_options: invocation.values("llvm-args").flat_map(str::split_whitespace).map(Into::into).collect(),
        vectorizes: [!is_off("no-vectorize-loops"), !is_off("no-vectorize-slp")],
        kept_in: store.as_ref().map(|store| kept::prepare(store, folder, &stem)).transpose()?,
    };
    let linker = invocation.last("linker").unwrap_or("cc").into();
    let messages = scratch.path().join("messages");
    let link = Link { codegen, linker, messages: Some(messages.clone()) };
    let mut own_linker = OsString::from("-Clinker=");
    own_linker.push(install::own_path()?);
    // One unit, since nothing would inline from one into another.
    command
        .args(["-Cno-prepopulate-passes", "-Clinker-plugin-lto", "-Cembed-bitcode=yes", "-Ccodegen-units=1"])
        .arg(own_linker);
    // A small function of a library gets code only where it is called. Cargo caps the lints of all but local packages.
    let is_local_library = invocation.last("cap-lints").is_none() && invocation.values("crate-type").eq(["lib"]);
    if store.is_some() && is_local_library {
        command.arg("-Clink-dead-code");
    }
    let needs_places = flags.remarks.tells_of_loops() || store.is_some();
    if needs_places && invocation.last("debuginfo").is_none_or(|level| level == "0") {
        command.arg("-Cdebuginfo=line-tables-only");
    }
    let status = toolchain::status_of(command.env(LINK, serde_json::to_string(&link)?))?;
    failure::relay(&fs::read(messages).unwrap_or_default());
    if !status.success() {
        bail!(Failure::of_program(status));
    }
    let extensions = invocation.values("crate-type").flat_map(|kinds| kinds.split(',')).filter_map(|kind| match kind {
        "lib" | "rlib" => Some("rlib"),
        "staticlib" => Some("a"),
        _ => None,
    });
    for extension in extensions.unique() {
        link.codegen.compile_archive(&folder.join(format!("lib{stem}.{extension}")), &flags)?;
    }
    kept::finish(link.codegen, folder, &stem)
}

/// Compiles the objects among a linker's arguments, and runs the linker that rustc would have run.
pub fn link(link: &OsStr, arguments: &[OsString]) -> Result<()> {
    let mut link: Link =
        serde_json::from_str(&link.to_string_lossy()).with_context(|| format!("cannot read {LINK}"))?;
    if let Some(messages) = link.messages.take() {
        let mut again = Command::new(install::own_path()?);
        again.args(arguments).env(LINK, serde_json::to_string(&link)?);
        return Err(again.stderr(File::options().create(true).append(true).open(messages)?).exec().into());
    }
    let flags = Flags::from_environment()?;
    let objects = arguments.iter().map(Path::new).filter(|path| path.to_string_lossy().ends_with(".rcgu.o"));
    objects.into_iter().try_for_each(|object| link.codegen.compile_object(object, &flags))?;
    let mut linker = Command::new(&link.linker);
    linker.args(arguments.iter().filter(|argument| !argument.to_string_lossy().starts_with("-Wl,-plugin-opt")));
    Err(linker.env_remove(LINK).exec()).context(toolchain::cannot_run(&linker))
}
