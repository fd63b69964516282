//! Compiles a C or C++ library file by file, and links it with its driver.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use vplan_tests::tools::llvm;

use crate::compilers::cpu_seconds;
use crate::fetch::tree;
use crate::packages::{Library, TEXT};
use crate::program::{Cost, Job};
use crate::size::code_bytes;
use crate::work::{Work, cached, fingerprint, programs_dir};

/// The objects of a driver. They are the same in every build.
pub struct Driver {
    objects: Vec<PathBuf>,
    key: String,
}

pub fn build_driver(work: &Work, package: &str, library: &Library) -> Result<Driver> {
    let folder = work.folder.join("drivers").join(package);
    let sources = [programs_dir().join(package).join("driver.c"), programs_dir().join("harness.c")];
    let objects = sources.iter().map(|source| object_of(source, &programs_dir(), &folder)).collect::<Vec<_>>();
    let text = tree(work, &TEXT.0).join(TEXT.1);
    let inputs =
        [files_below(&programs_dir().join(package))?, vec![sources[1].clone(), programs_dir().join("harness.h")]];
    let key = format!("{library:?} {text:?} {}", fingerprint(&inputs.concat())?);
    cached(&folder, &key, || {
        for (source, object) in sources.iter().zip(&objects) {
            let mut clang = llvm("clang");
            clang.args(["-O2", "-Wall", "-I"]).arg(programs_dir()).arg(format!("-DTEXT_FILE={text:?}"));
            cpu_seconds(clang.args(library_flags(work, package, library)).arg("-c").arg(source).arg("-o").arg(object))?;
        }
        Ok(())
    })?;
    Ok(Driver { objects, key })
}

pub fn build(job: &Job, library: &Library, driver: &Driver) -> Result<Cost> {
    let tree = tree(job.work, &library.source);
    let own_folder = programs_dir().join(job.package);
    let mut own_files = files_below(&own_folder)?;
    own_files.retain(|file| !file.ends_with("driver.c"));

    let folder = job.folder().join("objects");
    let mut units = Vec::new();
    for source in select(&tree, library.files, library.except)? {
        units.push((object_of(&source, &tree, &folder), source));
    }
    for source in own_files.iter().filter(|file| file.ends_with("library.c") || file.ends_with("library.cpp")) {
        units.push((object_of(source, &own_folder, &folder), source.clone()));
    }

    let mut flags = job.compilers.cflags(job.build, job.side);
    flags.extend(job.profile.iter().map(|profile| format!("-fprofile-use={}", profile.display())));
    let key = format!("{} {flags:?} {library:?} {}", job.compilers.identity(job.side), fingerprint(&own_files)?);
    let compile = |(object, source): &(PathBuf, PathBuf)| {
        let mut cc = job.compilers.cc(job.build, job.side);
        cc.args(&flags).args(library_flags(job.work, job.package, library));
        cpu_seconds(cc.arg("-c").arg(source).arg("-o").arg(object))
    };
    let compile_seconds: f64 = cached(&folder, &key, || {
        job.announce();
        units.par_iter().map(compile).sum()
    })?;

    // A change to the driver alone costs no more than this link.
    cached(&job.folder().join("bin"), &format!("{key} {} {compile_seconds:.3}", driver.key), || {
        let mut cc = job.compilers.cc(job.build, job.side);
        cc.args(&flags).arg("-Qunused-arguments").args(units.iter().map(|(object, _)| object)).args(&driver.objects);
        if units.iter().any(|(_, source)| source.extension().is_some_and(|extension| extension != "c")) {
            cc.arg("-lstdc++");
        }
        let link_seconds = cpu_seconds(cc.args(["-lm", "-o"]).arg(job.executable()))?;
        let code_bytes = code_bytes(&[job.executable()])? - code_bytes(&driver.objects)?;
        Ok(Cost { cpu_seconds: compile_seconds + link_seconds, code_bytes })
    })
}

fn library_flags(work: &Work, package: &str, library: &Library) -> Vec<String> {
    let tree = tree(work, &library.source);
    let folders = [programs_dir().join(package)].into_iter().chain(library.includes.iter().map(|it| tree.join(it)));
    let includes = folders.map(|folder| format!("-I{}", folder.display()));
    includes.chain(library.flags.iter().map(|&flag| flag.into())).collect()
}

/// Its name has the source's folders below `top` in it, since two of them may hold files of one name.
fn object_of(source: &Path, top: &Path, folder: &Path) -> PathBuf {
    let name = source.strip_prefix(top).unwrap_or(source).to_string_lossy().replace('/', "-");
    folder.join(name).with_extension("o")
}

/// The files that match a pattern of `files` and none of `except`.
fn select(tree: &Path, files: &[&str], except: &[&str]) -> Result<Vec<PathBuf>> {
    let mut selected = Vec::new();
    for pattern in files {
        let folder = Path::new(pattern).parent().unwrap_or(Path::new(""));
        let mut found = entries(&tree.join(folder))?;
        found.retain(|file| {
            let name = file.strip_prefix(tree).unwrap_or(file).to_string_lossy();
            matches(pattern, &name) && !except.iter().any(|pattern| matches(pattern, &name))
        });
        ensure!(!found.is_empty(), "{} has no file {pattern}", tree.display());
        selected.extend(found);
    }
    Ok(selected)
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    (0..=name.len()).filter_map(|skipped| name.get(skipped..)).any(|end| matches(rest, end))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_select_files() {
        let tree = tempfile::tempdir().unwrap();
        let tree = tree.path();
        fs::create_dir(tree.join("dsp")).unwrap();
        for name in ["top.c", "dsp/b.c", "dsp/a.c", "dsp/a.h", "dsp/a.cc", "dsp/a_intrin_sse2.c"] {
            fs::write(tree.join(name), "").unwrap();
        }
        let selected = select(tree, &["dsp/*.c", "top.c"], &["*_intrin_*"]).unwrap();
        assert_eq!(selected, ["dsp/a.c", "dsp/b.c", "top.c"].map(|name| tree.join(name)));
        assert!(select(tree, &["*.cpp"], &[]).unwrap_err().to_string().ends_with("has no file *.cpp"));
    }
}
