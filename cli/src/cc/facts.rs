//! Finds the [`Facts`] of a command's sources. Only OpenMP and fast math need a look at them, which takes a preprocessor's run.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use memchr::memmem;

use super::Words;
use crate::plugin::Facts;
use crate::toolchain::Driver;

/// The starts of the flags that let calls be approximated.
const LOOSE_MATH: [&str; 5] = ["-ffast-math", "-Ofast", "-fapprox-func", "-funsafe-math-optimizations", "-ffp-model="];

pub fn of_source(driver: Driver, compiler: &Path, words: &Words) -> Facts {
    let has_openmp = words.has_start("-fopenmp");
    let is_loose = LOOSE_MATH.iter().any(|start| words.has_start(start));
    let source = (has_openmp || is_loose && driver != Driver::Fortran).then(|| preprocessed(compiler, words)).flatten();
    let is_ir =
        words.iter().any(|word| word.ends_with(".ll") || word.ends_with(".bc") || ["ir", "-xir"].contains(&word));
    let has_ordered_region = is_ir || has_openmp && source.as_deref().is_none_or(Facts::shows_ordered_region);
    // No release has the number 0, so no function is there.
    let glibc =
        if words.value_after("-fveclib=") == Some("none") { Some(0) } else { source.as_deref().and_then(glibc) };
    let is_known = has_ordered_region || has_openmp || !words.hides_flags();
    Facts { has_ordered_region: is_known.then_some(has_ordered_region), glibc, is_quiet: words.has("-w") }
}

/// All the sources, with their macros. `None` if they cannot be had.
fn preprocessed(compiler: &Path, words: &Words) -> Option<Vec<u8>> {
    let is_pipe = |word: &OsString| {
        word == "-" || (word != "/dev/null" && Path::new(word).metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()))
    };
    let mut kept: Vec<&OsString> = Vec::new();
    let mut all = words.all().iter();
    while let Some(word) = all.next() {
        let text = word.to_string_lossy();
        if ["-o", "--output", "-MF", "-MT", "-MQ", "-MJ"].contains(&&*text) {
            all.next();
        } else if !["-o", "--output=", "-M", "-save-temps"].iter().any(|start| text.starts_with(start)) {
            kept.push(word);
        }
    }
    if kept.iter().any(|word| is_pipe(word)) {
        return None;
    }
    let macros = (!compiler.ends_with(Driver::Fortran.name())).then_some("-dD");
    let output =
        Command::new(compiler).args(["-E", "-w"]).args(macros).args(kept).stdin(Stdio::null()).output().ok()?;
    (output.status.success() && !output.stdout.is_empty()).then_some(output.stdout)
}

/// The release of glibc whose headers are included.
fn glibc(source: &[u8]) -> Option<u32> {
    const DEFINITION: &[u8] = b"#define __GLIBC_MINOR__ ";
    let rest = &source[memmem::find(source, DEFINITION)? + DEFINITION.len()..];
    str::from_utf8(rest.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
}
