//! `vplan dump`: the plans of each loop, as text, for Graphviz or as a page.

mod assembly;
mod candidates;
mod page;
mod plain;
mod trace;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use self::candidates::Pick;
use self::trace::{LoopTrace, Tracer};
use crate::explain::advice;
use crate::failure::{self, Failure};
use crate::flags::PassFlags;
use crate::output::{self, Output};
use crate::passes;
use crate::source::Source;
use crate::symbol::is_named;
use crate::text::printable;

/// The arguments of `vplan dump`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// What to write
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show only the loops of this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// As text or DOT, show the plan after this transform, or after all, with the changes marked; may be repeated
    #[arg(long, value_name = "TRANSFORM")]
    after: Vec<String>,
    /// As text, show the costs of this candidate: its number in the table, a width such as 8x2, chosen or scalar; may be repeated
    #[arg(long, value_name = "WHICH")]
    candidate: Vec<Pick>,
    /// Where the dump goes, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    passes: PassFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Each loop's remark, candidates, costs and final plan
    Text,
    /// Each loop's final plan in normal form, to compare with another dump
    Normal,
    /// A graph of each loop's final plan, for Graphviz
    Dot,
    /// One page with everything, that needs no other file
    Html,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { source, format, function: names, after, candidate: picks, output, passes: flags } = arguments;
    if output::destination(output).is_some_and(|output| output::destination(&source.file) == Some(output)) {
        bail!(Failure::Usage(format!("the dump would overwrite {}", source.file.display())));
    }
    if *format == Format::Html && !after.is_empty() {
        bail!(Failure::Usage("the page shows the plan after every transform, so it takes no --after".into()));
    }
    if *format == Format::Normal && !after.is_empty() {
        bail!(Failure::Usage("the normal form is that of the final plan, so it takes no --after".into()));
    }
    if *format != Format::Text && !picks.is_empty() {
        bail!(Failure::Usage("--candidate is for text; on the page, a click opens any candidate".into()));
    }

    let ir = source.scalar_ir_with_variables()?;
    let is_shown = |symbol: &str| names.is_empty() || names.iter().any(|name| is_named(symbol, name));
    let begin = |symbol: &str| Tracer::new(is_shown(symbol));
    let (mut done, tracers) = passes::run_and_study(&ir.input, &flags.explaining_costs(), ir.scope, &begin)?;
    done.warn(&ir.input, flags);
    let file = printable(&source.file.display().to_string());
    if let Some(name) = names.iter().find(|name| !done.symbols().any(|symbol| is_named(symbol, name))) {
        bail!("{file} has no function named `{name}`{}", ir.language.why_a_function_is_gone());
    }
    let loops = tracers.into_iter().flat_map(Tracer::into_loops).collect_vec();
    warn_of_unknown_transforms(after, &loops);
    for pick in picks.iter().filter(|pick| loops.iter().all(|trace| pick.find(&trace.candidates).is_none())) {
        failure::warn(format_args!("no loop has the candidate `{pick}`"));
    }

    let dump = match format {
        Format::Text => plain::text(&loops, after, picks, &file),
        Format::Normal => loops
            .iter()
            .flat_map(|it| Some(format!("; {}\n{}\n", it.report.function_name(), it.normal.as_ref()?)))
            .collect(),
        Format::Dot => plain::dot(&loops, after, &file),
        Format::Html => {
            let reports = loops.iter().map(|trace| &trace.report).collect_vec();
            let program = advice::Program { ir: &ir, source: Some(source), flags, all_loops: &done.loops };
            let advice = advice::advise(program, &reports)?;
            let assembly = match ir.input.is_clif {
                true => Err(anyhow!("it is shown only for code that LLVM compiles")),
                false if loops.is_empty() => Ok(Default::default()),
                false => assembly::compile(&mut done, flags),
            };
            page::render(&loops, &advice, &assembly, &file)
        }
    };
    let mut output = Output::create(output)?;
    output.write(|writer| writer.write_all(dump.as_bytes()))?;
    output.keep()
}

fn warn_of_unknown_transforms(names: &[String], loops: &[LoopTrace]) {
    let steps = loops.iter().flat_map(|trace| &trace.stages).flat_map(|stage| &stage.steps);
    let known = steps.map(|step| &step.transform).unique().collect_vec();
    for name in names.iter().filter(|&name| name != "all" && !known.is_empty() && !known.contains(&name)) {
        failure::warn(format_args!("no transform named `{name}` ran; these did: {}", known.iter().format(", ")));
    }
}
