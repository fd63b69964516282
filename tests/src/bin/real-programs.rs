//! Builds five real C libraries with `vplan cc` and with clang, runs work through both, and compares every byte.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::tools::{self, llvm, package_dir, run};

/// A C library inside a crate. `programs/NAME.c` drives it.
struct Library {
    name: &'static str,
    package: &'static str,
    version: &'static str,
    /// The folder of its headers, within the crate.
    root: &'static str,
    /// The folders whose C files it is made of, below `root`.
    folders: &'static [&'static str],
    flags: &'static [&'static str],
}

const LIBRARIES: [Library; 5] = [
    Library {
        name: "zlib",
        package: "libz-sys",
        version: "1.1.33",
        root: "src/zlib",
        folders: &["."],
        flags: &["-DHAVE_UNISTD_H"],
    },
    Library { name: "lz4", package: "lz4-sys", version: "1.11.1", root: "liblz4/lib", folders: &["."], flags: &[] },
    Library {
        name: "zstd",
        package: "zstd-sys",
        version: "2.2.1",
        root: "zstd/lib",
        folders: &["common", "compress", "decompress"],
        flags: &["-DZSTD_DISABLE_ASM"],
    },
    Library {
        name: "webp",
        package: "libwebp-sys",
        version: "0.14.5",
        root: "vendor",
        folders: &["sharpyuv", "src/dec", "src/dsp", "src/enc", "src/utils"],
        // Selects `programs/src/webp/config.h`, which turns the hand-written SIMD off.
        flags: &["-DHAVE_CONFIG_H"],
    },
    Library {
        name: "sqlite",
        package: "libsqlite3-sys",
        version: "0.41.0",
        root: "sqlite3",
        folders: &["."],
        flags: &["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_ENABLE_FTS5"],
    },
];

/// Builds real C libraries with `vplan cc` and with clang, runs work through both, and compares every output byte.
///
/// Exits with 1 if an output differs. `VPLAN_FLAGS` reaches `vplan cc`. docs/benchmark.md describes the method.
#[derive(Parser)]
struct Args {
    /// The libraries to build [default: all]
    #[arg(value_parser = PossibleValuesParser::new(LIBRARIES.map(|library| library.name)))]
    libraries: Vec<String>,
    /// The vplan binary [default: built from this workspace]
    #[arg(long, value_name = "BIN")]
    vplan: Option<PathBuf>,
    /// Flags for both compilers, after `-O3 -march=x86-64-v3 -ffp-contract=off`
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true)]
    cflags: String,
    /// Flags for clang alone, such as -fno-slp-vectorize
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true)]
    clang_flags: String,
    /// How often each program runs; the best time counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

/// A library linked with its driver.
struct Program {
    executable: PathBuf,
    /// The library's machine code.
    code_bytes: u64,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let vplan = args.vplan.map_or_else(tools::vplan, Ok)?;
    let cflags = tools::words(&args.cflags)?;
    let clang_flags = tools::words(&args.clang_flags)?;
    // Fusing is off because it may change results, and these are to be equal.
    let cflags = [tools::words("-O3 -march=x86-64-v3 -ffp-contract=off")?, cflags].concat();
    let compiler = |program: OsString, flags: &[&[String]]| {
        let flags = flags.concat();
        move || {
            let mut command = Command::new(&program);
            command.args(&flags);
            command
        }
    };
    let by_clang = compiler(llvm("clang").get_program().into(), &[&cflags, &clang_flags]);
    let by_vplan = compiler(vplan.into(), &[&["cc".into()], &cflags]);

    let work = package_dir().with_file_name("target").join("real-programs");
    let vendor = fetch(&work)?;
    let text = vendor.join("libsqlite3-sys/sqlite3/sqlite3.c");
    let line = |name: &str, cells: [String; 6], verdict: &str| {
        println!("{name:<8}{}  {verdict}", cells.iter().map(|cell| format!("{cell:>13}")).join(""));
    };
    line("", ["clang ms", "vplan ms", "ratio", "clang bytes", "vplan bytes", "ratio"].map(String::from), "output");
    let mut status = ExitCode::SUCCESS;
    for library in LIBRARIES.iter().filter(|it| args.libraries.is_empty() || args.libraries.contains(&it.name.into())) {
        let folder = work.join(library.name);
        let (clang, vplan) = rayon::join(
            || build(library, &vendor, &by_clang, &folder.join("clang")),
            || build(library, &vendor, &by_vplan, &folder.join("vplan")),
        );
        let programs = [clang?, vplan?];
        match compare(&programs, &text, args.rounds) {
            Ok((bytes, times)) => {
                let [clang_ms, vplan_ms] = times.map(|time| time.as_secs_f64() * 1000.0);
                let [clang_bytes, vplan_bytes] = programs.map(|program| program.code_bytes as f64);
                let cells = [
                    (clang_ms, 0),
                    (vplan_ms, 0),
                    (vplan_ms / clang_ms, 3),
                    (clang_bytes, 0),
                    (vplan_bytes, 0),
                    (vplan_bytes / clang_bytes, 3),
                ];
                line(
                    library.name,
                    cells.map(|(value, digits)| format!("{value:.digits$}")),
                    &format!("{bytes} equal bytes"),
                );
            }
            Err(error) => {
                println!("{:<8}WRONG: {error:#}", library.name);
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

/// Has cargo unpack the crates, unless it has done so, and returns their folder.
fn fetch(work: &Path) -> Result<PathBuf> {
    let dependencies =
        LIBRARIES.iter().map(|library| format!("{} = '={}'\n", library.package, library.version)).join("");
    let manifest =
        "[package]\nname = 'sources'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n[dependencies]\n";
    fs::create_dir_all(work)?;
    fs::write(work.join("lib.rs"), "")?;
    fs::write(work.join("Cargo.toml"), format!("{manifest}{dependencies}"))?;
    run(Command::new(env!("CARGO")).current_dir(work).args(["vendor", "--quiet", "--respect-source-config"]))?;
    Ok(work.join("vendor"))
}

fn build(library: &Library, vendor: &Path, compiler: &(impl Fn() -> Command + Sync), folder: &Path) -> Result<Program> {
    let root = vendor.join(library.package).join(library.root);
    let programs = package_dir().join("programs");
    let mut sources = Vec::new();
    for folder in library.folders {
        for entry in fs::read_dir(root.join(folder))? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|path| {
        path.extension().is_some_and(|extension| extension == "c") && !path.ends_with("wasm32-wasi-vfs.c")
    });
    sources.sort();
    fs::create_dir_all(folder)?;
    let compile = |source: &PathBuf| {
        let object = folder.join(source.file_name().unwrap_or_default()).with_extension("o");
        let mut command = compiler();
        command.args(library.flags).arg("-I").arg(&root).arg("-I").arg(&programs).arg("-c").arg(source);
        // Warnings stay in sight: one may say that vplan left the work to clang.
        let status = command.arg("-o").arg(&object).status().with_context(|| format!("cannot start {command:?}"))?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(object)
    };
    let objects = sources.par_iter().map(compile).collect::<Result<Vec<_>>>()?;

    // The driver is compiled alike on both sides.
    let driver = programs.join(library.name).with_extension("c");
    let executable = folder.join(library.name);
    let mut clang = llvm("clang");
    run(clang.args(["-O2", "-I"]).arg(&root).arg(driver).args(&objects).args(["-lm", "-o"]).arg(&executable))?;
    let sections = run(llvm("llvm-size").arg("--format=sysv").args(&objects))?;
    let code = sections.lines().filter(|line| line.starts_with(".text"));
    let code_bytes = code.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum();
    Ok(Program { executable, code_bytes })
}

/// Runs the programs in turns. Returns the length of the output that they agree on, and the best time of each.
fn compare(programs: &[Program; 2], text: &Path, rounds: u32) -> Result<(usize, [Duration; 2])> {
    let mut expected = None;
    let mut best = [Duration::MAX; 2];
    for _ in 0..rounds {
        for (Program { executable, .. }, best) in programs.iter().zip(&mut best) {
            let name = executable.display();
            let start = Instant::now();
            let output = Command::new(executable).arg(text).output()?;
            *best = start.elapsed().min(*best);
            let complaint = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "{name} ended with {} {}", output.status, complaint.trim_end());
            let expected = expected.get_or_insert_with(|| output.stdout.clone());
            let equal = expected.iter().zip(&output.stdout).take_while(|(expected, actual)| expected == actual);
            ensure!(*expected == output.stdout, "the output of {name} differs at byte {}", equal.count());
        }
    }
    Ok((expected.map_or(0, |output| output.len()), best))
}
