//! Takes packages from their sources to programs that are ready to race.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use vplan_tests::tools::{llvm, run};

use crate::compilers::{Build, Compilers, Side, Sides, TRAINING};
use crate::fetch::fetch;
use crate::packages::{Language, Package, TEXT};
use crate::program::{Cost, Job, Program};
use crate::race::{Operation, Race};
use crate::work::{Work, cached, fingerprint, make_empty};
use crate::{build_c, build_rust};

/// One package in one build.
pub struct Entry<'a> {
    pub package: &'a Package,
    pub build: &'a Build,
    pub race: Result<Race>,
}

/// What the command line has chosen.
pub struct Selection<'a> {
    pub packages: Vec<&'a Package>,
    pub builds: Vec<&'a Build>,
    /// Parts of `PACKAGE/OPERATION`. With none, every operation is wanted.
    pub only: Vec<String>,
}

impl Selection<'_> {
    fn wants(&self, package: &str, operation: &str) -> bool {
        let name = format!("{package}/{operation}");
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }
}

/// Builds what is not built yet. A package with no wanted operation gets no entry.
pub fn prepare<'a>(work: &Work, compilers: &Compilers, selection: &Selection<'a>) -> Result<Vec<Entry<'a>>> {
    for package in &selection.packages {
        if let Language::C(library) = &package.language {
            fetch(work, &TEXT.0)?;
            fetch(work, &library.source)?;
        }
    }
    let entries_of = |&package: &&'a Package| {
        let builder = builder(work, package);
        let entry = |&build: &&'a Build| {
            let race = builder.as_ref().map_err(|error| anyhow!("{error:#}")).and_then(|builder| {
                let job = |build, side, profile| Job { work, compilers, package: package.name, build, side, profile };
                let profile = build.is_guided.then(|| train(builder, &job(&TRAINING, Side::Llvm, None))).transpose()?;
                let jobs =
                    Sides { llvm: job(build, Side::Llvm, profile.clone()), vplan: job(build, Side::Vplan, profile) };
                race(builder, jobs, selection)
            });
            Some(Entry { package, build, race: race.transpose()? })
        };
        selection.builds.par_iter().filter_map(entry).collect::<Vec<_>>()
    };
    Ok(selection.packages.par_iter().with_max_len(1).flat_map(entries_of).collect())
}

type Builder<'a> = Box<dyn Fn(&Job) -> Result<Cost> + Sync + 'a>;

fn builder<'a>(work: &Work, package: &'a Package) -> Result<Builder<'a>> {
    Ok(match &package.language {
        Language::C(library) => {
            let driver = build_c::build_driver(work, package.name, library)?;
            Box::new(move |job| build_c::build(job, library, &driver))
        }
        Language::Rust => Box::new(build_rust::build),
    })
}

fn program(builder: &Builder, job: &Job) -> Result<Program> {
    Ok(Program { cost: builder(job)?, executable: job.executable(), outputs: job.folder().join("outputs") })
}

/// The profile of one run of each operation.
fn train(builder: &Builder, job: &Job) -> Result<PathBuf> {
    let program = program(builder, job)?;
    let folder = job.folder().join("profile");
    let key = fingerprint(&[job.executable()])?;
    let merged = job.folder().join(format!("{key}.profdata"));
    cached(&folder, &key, || {
        make_empty(&program.outputs)?;
        program.operations()?.iter().try_for_each(|operation| program.output(operation).map(drop))?;
        run(llvm("llvm-profdata").arg("merge").arg(&folder).arg("-o").arg(&merged)).map(drop)
    })?;
    Ok(merged)
}

fn race(builder: &Builder, jobs: Sides<Job>, selection: &Selection) -> Result<Option<Race>> {
    // LLVM's side is seldom out of date, and it tells whether vplan's is needed at all.
    let llvm = program(builder, &jobs.llvm)?;
    let mut names = llvm.operations()?;
    names.retain(|name| selection.wants(jobs.llvm.package, name));
    if names.is_empty() {
        return Ok(None);
    }
    let programs = Sides { llvm, vplan: program(builder, &jobs.vplan)? };
    Ok(Some(Race { programs, operations: names.into_iter().map(Operation::new).collect() }))
}
