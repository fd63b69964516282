//! Loads the plugin into the linker, for link-time optimization.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::Words;
use crate::plugin;
use crate::toolchain::Toolchain;

/// The flags for a command that may link bitcode. Only lld can load a plugin.
pub fn flags(words: &Words, toolchain: &Toolchain, plugin: &Path, warn: &dyn Fn(String)) -> Result<Vec<OsString>> {
    let mut flags: Vec<OsString> = Vec::new();
    match words.linker() {
        _ if !words.links() => return Ok(flags),
        _ if words.is_for_wasm() => {
            if words.wants_lto() {
                warn(
                    "link-time optimization runs LLVM's vectorizers and not vplan, since wasm-ld loads no plugin"
                        .into(),
                );
            }
            return Ok(flags);
        }
        Some(linker) if linker.contains("lld") => {}
        _ if !words.wants_lto() => return Ok(flags),
        None if toolchain.program("ld.lld").is_file() => flags.push("-fuse-ld=lld".into()),
        chosen => {
            let remedy = if chosen.is_some() { "pass -fuse-ld=lld".into() } else { toolchain.how_to_install("lld-N") };
            warn(format!(
                "link-time optimization runs LLVM's vectorizers and not vplan, unless the linker is lld: {remedy}"
            ));
            return Ok(flags);
        }
    }
    let mut load = OsString::from("--load-pass-plugin=");
    load.push(plugin);
    let key = plugin::cache_key(plugin)?;
    flags.extend([load, "-mllvm".into(), key.into()].into_iter().flat_map(|flag| ["-Xlinker".into(), flag]));
    Ok(flags)
}
