//! One compile job, run in steps with vplan in the middle.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::Flags;
use super::diagnostics::Diagnostics;
use crate::failure::{self, Failure};
use crate::flags::RemarkFlags;
use crate::input::Input;
use crate::output::Output;
use crate::passes::{self, Done};
use crate::toolchain::Compile;

/// Makes the job's output. The files between the steps go into `scratch`.
pub fn run(compile: &Compile<'_>, opt: &Path, flags: &Flags, scratch: &Path) -> Result<()> {
    let [unoptimized, vectorized, optimized] = ["front.bc", "vector.ll", "back.bc"].map(|name| scratch.join(name));
    let source = compile.input.display().to_string();
    // The front end goes first, so that it is the one to complain of a bad flag.
    compile.front_end(&unoptimized, flags.remarks.tells_of_loops())?;
    let mut optimizer = compile.optimizer(opt)?;
    let mut diagnostics = Diagnostics::new(compile);
    diagnostics.request_remarks(&mut optimizer);
    if !flags.then_llvm {
        diagnostics.warn_of_vectorizer_options();
    }

    let first = optimizer.first_half(&unoptimized)?;
    diagnostics.relay(&first.stderr);
    {
        let scope = compile.complete(optimizer.scope(), &first.stdout)?;
        let input = Input::compiled_from(&source, first.stdout);
        let mut done = passes::run(&input, &flags.passes, scope)?;
        done.warnings.iter().for_each(|warning| diagnostics.warn(warning));
        done.loops.iter().for_each(|report| diagnostics.report(report));
        done.seeds.iter().for_each(|report| diagnostics.report_seed(report));
        write_remarks(&done, &flags.remarks, &source)?;
        let mut file = Output::create(&vectorized)?;
        file.write(|writer| done.write(writer))?;
        file.keep()?;
    }
    diagnostics.relay(&optimizer.second_half(&vectorized, &optimized, flags.then_llvm)?.stderr);
    diagnostics.finish()?;
    generate_code(compile, &optimized)
}

/// Writes the remarks that `VPLAN_FLAGS` asks for.
pub fn write_remarks(done: &Done<'_>, flags: &RemarkFlags, source: &str) -> Result<()> {
    let Some(format) = flags.remarks else { return Ok(()) };
    let remarks = done.render(format, source)?;
    match &flags.remarks_output {
        None => failure::relay(remarks.as_bytes()),
        Some(path) if path == Path::new("-") => std::io::stdout().write_all(remarks.as_bytes())?,
        // All the compilers of a build share the file, and one write to its end keeps each one's lines together.
        Some(path) => (File::options().create(true).append(true).open(path))
            .and_then(|mut file| file.write_all(remarks.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?,
    }
    Ok(())
}

fn generate_code(compile: &Compile<'_>, bitcode: &Path) -> Result<()> {
    let mut output = compile.back_end(bitcode)?;
    // Without carets, which would point into the bitcode, clang leaves out this line too.
    let errors = String::from_utf8_lossy(&output.stderr).matches("error: ").count();
    if errors > 0 && !compile.has("-fno-caret-diagnostics") {
        writeln!(output.stderr, "{} generated.", crate::text::count(errors, "error"))?;
    }
    // Given only IR, clang cannot point at the source of bad inline assembly or of a call to a forbidden function.
    if !output.status.success() && compile.input != "-" {
        output = Some(compile.dry_run()?).filter(|whole| !whole.status.success()).unwrap_or(output);
    }
    failure::relay(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(Failure::of_program(output.status).into()),
        None => anyhow::bail!("clang crashed on the code for {} ({})", compile.input.display(), output.status),
    }
}
