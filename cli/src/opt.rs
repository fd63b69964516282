//! `vplan opt`: IR in, IR out.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use vplan_vectorize::{PassInfo, Registry};

use crate::failure::{self, Failure};
use crate::flags::{PassFlags, RemarkFlags, Scope};
use crate::input::Input;
use crate::output::{self, Output};
use crate::passes;

/// The arguments of `vplan opt`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A file of LLVM IR as text, a .clif file, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where the IR goes, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// List the passes that --passes can name, and do nothing else
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    passes: PassFlags,
    #[command(flatten)]
    remarks: RemarkFlags,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.list_passes {
        return list_passes();
    }
    let remarks_path = arguments.remarks.remarks_output.as_deref();
    if let Some(remarks) = remarks_path.and_then(output::destination)
        && [&arguments.input, &arguments.output].iter().any(|path| output::destination(path).as_ref() == Some(&remarks))
    {
        return Err(Failure::Usage(format!("the remarks would overwrite the IR in {}", remarks.display())).into());
    }

    let input = Input::read(&arguments.input)?;
    if input.is_clif && arguments.remarks.count {
        return Err(Failure::Usage("--count needs LLVM's IR, since a .clif file is no program".into()).into());
    }
    let mut flags = arguments.passes.clone();
    flags.brief_refusals = !arguments.remarks.tells_of_loops();
    flags.counts = arguments.remarks.count;
    let mut done = passes::run(&input, &flags, Scope::ALL)?;
    done.warn(&input, &arguments.passes);
    for refused in done.loops.iter().filter(|report| report.deserves_warning()) {
        failure::say(refused.warning(&input.name));
    }

    let mut remarks_file = remarks_path.map(Output::create).transpose()?;
    if let Some(format) = arguments.remarks.remarks {
        let remarks = done.render(format, &input.name)?;
        match &mut remarks_file {
            Some(file) => file.write(|writer| writer.write_all(remarks.as_bytes()))?,
            None => failure::relay(remarks.as_bytes()),
        }
    }
    let mut output = Output::create(&arguments.output)?;
    output.write(|writer| done.write(writer))?;
    remarks_file.map_or(Ok(()), Output::keep)?;
    output.keep()
}

/// Prints the name and the summary of each pass.
pub fn list_passes() -> Result<()> {
    let registry = Registry::default();
    let line = |pass: PassInfo| format!("  {:25}{}\n", pass.name, pass.summary);
    let functions: String = registry.function_passes().map(line).collect();
    let patches: String = registry.patch_passes().map(line).collect();
    let plans: String = registry.plan_passes().map(line).collect();
    Ok(write!(
        std::io::stdout(),
        "Function passes:\n{functions}Patch passes, over regions of instructions:\n{patches}Plan passes, for loop-vectorize:\n{plans}"
    )?)
}
