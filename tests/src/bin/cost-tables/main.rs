//! Measures the cost tables in `ir/costs`. `docs/targets.md` describes the method and the format.

mod assembly;
mod function;
mod machines;
mod model;
mod node;
mod probe;
mod rows;
mod timed;

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::Itertools;
use rayon::prelude::*;
use tempfile::NamedTempFile;
use vplan_ir::target::{Cycles, Price, Unit};

use crate::machines::{MACHINES, Machine};
use crate::model::Cost;
use crate::probe::Probe;

/// Measures vplan's cost tables with llc, and with llvm-mca or Node.
#[derive(Parser)]
struct Args {
    /// The tables to measure [default: all but wasm, whose timings differ from run to run]
    #[arg(value_parser = MACHINES.iter().map(|machine| machine.name).collect_vec())]
    tables: Vec<String>,
    /// Write nothing, and fail if a table differs from its file
    #[arg(long)]
    check: bool,
    /// Write nothing, and print the instructions behind the rows that start with this, such as "i32 mul"
    #[arg(long, value_name = "ROW", conflicts_with = "check")]
    show: Option<String>,
    /// The folder of LLVM 22's programs
    #[arg(long, default_value = "/usr/lib/llvm-22/bin")]
    llvm_bin: PathBuf,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../ir/costs");
    let chosen = |machine: &&Machine| {
        (args.tables.is_empty() && machine.model.is_some()) || args.tables.iter().any(|name| name == machine.name)
    };
    let machines = MACHINES.iter().filter(chosen).collect_vec();
    let tables: Vec<_> = machines.par_iter().map(|machine| measure(machine, &args)).collect::<Result<_>>()?;
    for (machine, table) in machines.into_iter().zip(tables) {
        let path = folder.join(machine.name).with_extension("txt");
        if args.show.is_some() {
            print!("{table}");
        } else if args.check {
            let old = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(old.lines().eq(table.lines()), "{} is not what the tool measures", path.display());
        } else {
            std::fs::write(&path, table).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

/// The text of one table.
fn measure(machine: &Machine, args: &Args) -> Result<String> {
    let label = |probe: &Probe| format!("{} {}", probe.element, probe.work);
    let mut probes = rows::probes(machine);
    probes.retain(|probe| args.show.as_ref().is_none_or(|start| label(probe).starts_with(start)));
    let compiled = probes.iter().flat_map(|probe| [Some(*probe), probe.mask_source(machine)]).flatten();
    let compiled = compiled.unique().collect_vec();
    let code = assembly::compile(&compiled, machine, &args.llvm_bin)?;
    let distinct = code.iter().flatten().filter(|inst| !inst.is_free).unique_by(|inst| &inst.text).collect_vec();
    let (costs, width) = match machine.model {
        Some(model) => (model::measure(distinct, machine, model, &args.llvm_bin)?, model.width),
        None => (node::measure(&distinct, &args.llvm_bin)?, node::WIDTH),
    };
    let listings: HashMap<_, _> = compiled.into_iter().zip(&code).collect();
    let total = |probe: &Probe| assembly::total(listings[probe], &costs);

    let mut text = format!("# {}\n# Made by cost-tables; docs/targets.md has the format.\n", machine.about);
    for (label, row) in &probes.iter().chunk_by(|probe| label(probe)) {
        let row = row.collect_vec();
        let cells = row.iter().map(|probe| {
            let masks = probe.mask_source(machine).map_or(Cost::default(), |source| total(&source));
            let is_real = probe.is_real(listings[probe], machine);
            is_real.then(|| total(probe).without(&masks, probe.masks(), width).price())
        });
        writeln!(text, "{label}: {}", format_row(&cells.collect_vec()))?;
        for probe in row.into_iter().filter(|_| args.show.is_some()) {
            let code = listings[probe].iter().filter(|inst| !inst.is_free).map(|inst| &inst.text);
            writeln!(text, "  {} lanes: {}", probe.lanes, code.format("; "))?;
        }
    }
    Ok(text)
}

fn format_row(cells: &[Option<Price>]) -> String {
    let format = |(index, cell): (usize, &Option<Price>)| match cell {
        None => "-".to_owned(),
        Some(_) if index > 0 && cells[index - 1] == *cell => "=".to_owned(),
        Some(price) => {
            let units = Unit::ALL.iter().copied().filter(|&unit| price.busy(unit) != Cycles::ZERO);
            let units = units.map(|unit| format!(" {}{}", unit.letter(), price.busy(unit).0));
            format!("{}{}", price.latency.as_f64(), units.format(""))
        }
    };
    cells.iter().enumerate().map(format).join(" | ")
}

/// What one of LLVM's programs prints for `input`.
fn run(command: &mut Command, input: &str) -> Result<String> {
    let mut file = NamedTempFile::new()?;
    file.write_all(input.as_bytes())?;
    let program = command.get_program().display().to_string();
    let output = command.arg("-o=-").arg(file.path()).output();
    let output = output.with_context(|| format!("cannot run {program}: install llvm-22, or give --llvm-bin"))?;
    ensure!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
