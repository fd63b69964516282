//! Compiles a kernel file with LLVM's `-O3` pipeline, cut where `loop-vectorize` stands.
//!
//! Everything before and after the cut, and the back end, is the same for all builds. So they differ in the vectorizer
//! alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Serialize;
use tempfile::TempDir;

use crate::architecture::clang_flags;
use crate::machine::Guest;
use crate::qemu::{Qemu, prime_conversions};
use crate::tools::{llvm, package_dir, run};
use crate::{Architecture, Kernel, Remark};

/// The flags that link a shared library whose functions call each other.
const SHARED: [&str; 2] = ["-shared", "-Wl,-Bsymbolic"];

/// What the compiler may do with floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Floats {
    /// `-ffp-contract=off -fno-math-errno`: every result is fixed, but for a NaN's payload.
    Strict,
    /// Clang's default flags: `a * b + c` may be fused, and `sqrtf` sets `errno`.
    Default,
}

/// A kernel file, compiled as far as all of its builds are alike.
pub struct KernelFile {
    /// The kernels to check and time.
    pub kernels: Vec<Kernel>,
    /// The lengths of scalable vectors that each build is checked at.
    pub vector_bits: Vec<u32>,
    pub(crate) floats: Floats,
    /// The unoptimized library.
    pub(crate) reference: PathBuf,
    /// `guest.c` as a program, if the libraries run under qemu.
    guest_program: Option<PathBuf>,
    source: PathBuf,
    march: String,
    architecture: Architecture,
    /// The IR at the cut.
    scalar: PathBuf,
    /// The passes after the cut.
    second_half: String,
    link_flags: Vec<String>,
    scratch: TempDir,
    scratch_files: AtomicUsize,
}

/// A shared library of a file's kernels. It lasts as long as its [`KernelFile`].
pub struct Build {
    pub(crate) library: PathBuf,
    /// The IR that the back end was given.
    bitcode: PathBuf,
}

impl KernelFile {
    /// Whether a source can be built in this way: Rust has only strict floats, and only C has a library beyond x86.
    /// wasm32 has no floats of 16 bits.
    pub fn supports(source: &Path, march: &str, floats: Floats) -> bool {
        let is_c = source.extension().is_some_and(|extension| extension == "c");
        let has_types = march != "wasm32" || !["halves.c", "wild.c"].iter().any(|name| source.ends_with(name));
        (is_c || Architecture::of(march) == Architecture::X86)
            && has_types
            && (!is_rust(source) || floats == Floats::Strict)
    }

    /// Builds the reference and runs the first half of the pipeline. `march` is as for `bench --march`.
    pub fn new(source: &Path, march: &str, floats: Floats) -> Result<Self> {
        let text = fs::read_to_string(source).with_context(|| format!("cannot read {}", source.display()))?;
        let kernels = Kernel::all_in(text.trim_start_matches('\u{feff}'))?;
        ensure!(!kernels.is_empty(), "{} has no `// kernel` line", source.display());
        let pipeline = run(llvm("opt").args(["-passes=default<O3>", "-print-pipeline-passes", "-disable-output"]))?;
        let cut =
            pipeline.split_once(",loop-vectorize<").and_then(|(first, rest)| Some((first, rest.split_once(">,")?.1)));
        let (first_half, second_half) = cut.context("opt's -O3 pipeline has no loop-vectorize")?;

        let scratch = TempDir::new()?;
        let architecture = Architecture::of(march);
        let mut file = Self {
            kernels,
            vector_bits: architecture.vector_bits().into(),
            floats,
            reference: PathBuf::new(),
            guest_program: None,
            source: source.into(),
            march: march.into(),
            architecture,
            scalar: scratch.path().join("scalar.ll"),
            second_half: second_half.trim_end().into(),
            link_flags: if is_rust(source) { rust_link_flags()? } else { c_link_flags(architecture)? },
            scratch,
            scratch_files: AtomicUsize::new(0),
        };
        if architecture == Architecture::RiscV {
            let halves = file.compile_support("riscv_halves.c", &["-c", "-fvisibility=hidden"])?;
            file.link_flags.insert(0, halves.display().to_string());
        }
        if architecture.is_emulated() {
            file.guest_program = Some(file.compile_support("guest.c", &[])?);
        }
        file.reference = file.unoptimized(floats)?;
        let raw = file.scratch_path("bc");
        if is_rust(source) {
            run(file.rustc(&raw).args(["-Copt-level=3", "-Cno-prepopulate-passes", "--emit=llvm-bc"]))?;
        } else {
            let no_passes = ["-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"];
            run(file.clang(floats).args(no_passes).arg(source).arg("-o").arg(&raw))?;
        }
        // The cut is inside `function<...>(...)`, which this half closes and the other opens again.
        let passes = format!("-passes={first_half},loop-simplify,lcssa)");
        run(llvm("opt").args([&passes, "-S"]).arg(raw).arg("-o").arg(&file.scalar))?;
        Ok(file)
    }

    /// Compiles one of the harness's own C files for the target.
    fn compile_support(&self, name: &str, flags: &[&str]) -> Result<PathBuf> {
        let output = self.scratch_path("out");
        let source = package_dir().join("src").join(name);
        run(self.clang(Floats::Strict).arg("-O1").args(flags).arg(source).arg("-o").arg(&output))?;
        Ok(output)
    }

    /// What runs the libraries, if they are for another machine: one for each length of scalable vectors.
    pub(crate) fn guests(&self) -> Vec<Guest> {
        let architecture = self.architecture;
        let Some(program) = &self.guest_program else {
            return (architecture == Architecture::Wasm).then_some(Guest::Node).into_iter().collect();
        };
        let qemu = |vector_bits| Guest::Qemu(Qemu { architecture, vector_bits, program: program.clone() });
        if architecture.is_scalable() {
            self.vector_bits.iter().map(|&bits| qemu(Some(bits))).collect()
        } else {
            vec![qemu(None)]
        }
    }

    /// The file's name, its target and its kind of floats.
    pub fn title(&self) -> String {
        let name = self.source.file_name().unwrap_or_default().display();
        format!("{name}, {}, {} floats", self.march, if self.floats == Floats::Strict { "strict" } else { "default" })
    }

    /// The IR that a vectorizer receives.
    pub fn scalar_ir(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.scalar)?)
    }

    /// Runs `vplan opt` on the IR at the cut. Returns its output, and its remarks on the loops.
    pub fn vectorize(&self, vplan: &Path, options: &[String]) -> Result<(String, Vec<Remark>)> {
        let remarks = self.scratch_path("json");
        let mut command = Command::new(vplan);
        command.arg("opt").arg(&self.scalar).args(["--remarks", "json", "--remarks-output"]).arg(&remarks);
        let ir = run(command.args(options))?;
        Ok((ir, Remark::all_in(&fs::read_to_string(remarks)?)?))
    }

    /// Finishes IR from the cut, with neither of LLVM's vectorizers.
    pub fn build(&self, ir: &str) -> Result<Build> {
        let input = self.scratch_path("ll");
        fs::write(&input, ir)?;
        self.finish(&input, &self.second_half.replace("slp-vectorizer,", ""))
    }

    /// Finishes the scalar IR with both of LLVM's vectorizers.
    pub fn build_with_llvm(&self) -> Result<Build> {
        self.finish(&self.scalar, &format!("loop-vectorize,{}", self.second_half))
    }

    fn finish(&self, input: &Path, passes: &str) -> Result<Build> {
        let bitcode = self.scratch_path("bc");
        run(llvm("opt").arg(format!("-passes=function<eager-inv>({passes}")).arg(input).arg("-o").arg(&bitcode))?;
        Ok(Build { library: self.generate_code(&bitcode, "on")?, bitcode })
    }

    /// A build whose functions are this machine code, which refers to nothing outside itself.
    pub fn build_from_code(&self, functions: &[(&str, &[u8])]) -> Result<Build> {
        let function = |&(name, code): &(&str, &[u8])| {
            format!(".globl {name}\n.type {name}, @function\n.p2align 6\n{name}:\n.byte {}\n", code.iter().format(","))
        };
        let assembly = self.scratch_path("s");
        let text = functions.iter().map(function).join("");
        fs::write(&assembly, text + ".section .note.GNU-stack,\"\",@progbits\n")?;
        Ok(Build { library: self.link(&assembly)?, bitcode: PathBuf::new() })
    }

    /// The library of a build, but with each `fmuladd` as a multiplication and an addition.
    pub(crate) fn unfused(&self, build: &Build) -> Result<PathBuf> {
        self.generate_code(&build.bitcode, "off")
    }

    fn generate_code(&self, bitcode: &Path, contraction: &str) -> Result<PathBuf> {
        let mut llc = llvm("llc");
        llc.arg("-O3").arg(format!("-fp-contract={contraction}")).arg(bitcode);
        llc.args((self.architecture != Architecture::Wasm).then_some("-relocation-model=pic"));
        if self.architecture == Architecture::X86 {
            // Fixed alignment keeps the luck of code placement out of the timings.
            llc.args(["-align-all-functions=6", "-align-loops=64"]);
        }
        if self.architecture == Architecture::RiscV {
            let assembly = self.scratch_path("s");
            fs::write(&assembly, prime_conversions(&run(llc.args(["-o", "-"]))?))?;
            return self.link(&assembly);
        }
        let object = self.scratch_path("o");
        run(llc.args(["-filetype=obj", "-o"]).arg(&object))?;
        self.link(&object)
    }

    /// A library that no optimizer has touched.
    pub(crate) fn unoptimized(&self, floats: Floats) -> Result<PathBuf> {
        let object = self.scratch_path("o");
        if is_rust(&self.source) {
            run(self.rustc(&object).args(["-Cdebug-assertions=off", "--emit=obj"]))?;
        } else {
            run(self.clang(floats).args(["-O0", "-c"]).arg(&self.source).arg("-o").arg(&object))?;
        }
        self.link(&object)
    }

    fn link(&self, object: &Path) -> Result<PathBuf> {
        let library = self.scratch_path("so");
        let mut clang = self.clang(self.floats);
        run(clang.arg(object).args(&self.link_flags).arg("-o").arg(&library))?;
        Ok(library)
    }

    fn clang(&self, floats: Floats) -> Command {
        let mut clang = llvm("clang");
        clang.args(clang_flags(&self.march));
        if floats == Floats::Strict {
            clang.args(["-ffp-contract=off", "-fno-math-errno"]);
        }
        clang
    }

    fn rustc(&self, output: &Path) -> Command {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--crate-name=kernels", "-Ccodegen-units=1"]);
        if self.march == "x86-64-v4" {
            rustc.arg("-Ctarget-feature=-prefer-256-bit");
        }
        rustc.arg(format!("-Ctarget-cpu={}", self.march)).arg(&self.source).arg("-o").arg(output);
        rustc
    }

    /// A path that nothing else uses.
    pub(crate) fn scratch_path(&self, extension: &str) -> PathBuf {
        self.scratch.path().join(format!("{}.{extension}", self.scratch_files.fetch_add(1, Ordering::Relaxed)))
    }
}

fn is_rust(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "rs")
}

/// On x86 rounding to `__bf16` is a call, which GCC's library has only since release 13. So LLVM's comes after it.
fn c_link_flags(architecture: Architecture) -> Result<Vec<String>> {
    if architecture == Architecture::Wasm {
        return Ok(["-nostartfiles", "-Wl,--no-entry,--export-dynamic,-z,stack-size=1048576"].map(String::from).into());
    }
    let mut flags = [SHARED, ["-lm", "-lgcc"]].as_flattened().iter().map(|&flag| flag.to_owned()).collect_vec();
    if architecture == Architecture::X86 {
        flags.push("-lstdc++".into());
        flags.push(run(llvm("clang").args(["--rtlib=compiler-rt", "-print-libgcc-file-name"]))?.trim_end().into());
    }
    Ok(flags)
}

/// Links Rust's standard library as a shared one.
fn rust_link_flags() -> Result<Vec<String>> {
    let folder = run(Command::new("rustc").args(["--print", "target-libdir"]))?;
    let folder = folder.trim_end();
    let mut names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let std = names.find(|name| name.starts_with("libstd-") && name.ends_with(".so"));
    let std = std.with_context(|| format!("no libstd-*.so in {folder}"))?;
    Ok(SHARED
        .map(String::from)
        .into_iter()
        .chain([format!("{folder}/{std}"), format!("-Wl,-rpath,{folder}"), "-lm".into()])
        .collect())
}
