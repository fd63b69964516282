//! `vplan explain`: what became of each loop and of straight-line code, shown in the source.

pub mod advice;
pub mod excerpt;
mod groups;

use std::io::Write;
use std::path::PathBuf;

use annotate_snippets::{Group, Renderer};
use anyhow::Result;
use itertools::Itertools;
use memchr::memmem;
use rustc_hash::FxHashSet;

use self::advice::Program;
use self::excerpt::Excerpts;
use crate::flags::PassFlags;
use crate::passes;
use crate::remarks::{Author, LoopReport, Place, SeedReport};
use crate::source::{Language, ScalarIr, Source};
use crate::text::count;

/// The arguments of `vplan explain`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    passes: PassFlags,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let ir = arguments.source.scalar_ir()?;
    let mut explanation = Explanation::new(ir.language);
    explanation.add(&ir, Origin::File(&arguments.source), &arguments.passes)?;
    explanation.print(&arguments.source.file.display().to_string())
}

/// Where a module comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    File(&'a Source),
    /// The crate of this name, whose code is the user's wherever cargo keeps it.
    Crate(&'a str),
}

impl Origin<'_> {
    fn owns(self, place: Option<&Place>) -> bool {
        place.is_none_or(|place| match self {
            Self::File(_) => place.author() != Author::System,
            Self::Crate(name) => place.author() == Author::User || place.crate_name.as_deref() == Some(name),
        })
    }
}

/// A file, a line and a column.
type Position = (PathBuf, u32, u32);

/// What is said of a file, or of all the crates of a package.
pub struct Explanation {
    language: Language,
    excerpts: Excerpts,
    groups: Vec<(Option<Position>, Group<'static>)>,
    /// Each place that has a group, with how its code fared.
    known: FxHashSet<(Position, String)>,
    /// Whether each loop that is shown was vectorized.
    loops: Vec<bool>,
    /// The same for seeds.
    seeds: Vec<bool>,
    foreign_loops: usize,
}

impl Explanation {
    pub fn new(language: Language) -> Self {
        Self {
            language,
            excerpts: Excerpts::new(language),
            groups: Vec::new(),
            known: FxHashSet::default(),
            loops: Vec::new(),
            seeds: Vec::new(),
            foreign_loops: 0,
        }
    }

    /// Vectorizes a module, and takes in what became of the user's code in it.
    pub fn add(&mut self, ir: &ScalarIr, origin: Origin<'_>, flags: &PassFlags) -> Result<()> {
        let done = passes::run(&ir.input, &flags.explaining_costs(), ir.scope)?;
        let source = match origin {
            Origin::File(source) => Some(source),
            Origin::Crate(_) => None,
        };
        // The build of a crate has given its warnings.
        if source.is_some() {
            done.warn(&ir.input, flags);
        }

        let used = done.loops.iter().filter(|report| !is_leftover(report, ir, origin));
        let (mut loops, foreign): (Vec<_>, Vec<_>) = used.partition(|it| origin.owns(it.place.as_ref()));
        self.foreign_loops += foreign.len();
        loops.retain(|report| self.is_new(report.place.as_ref(), fate_of_loop(report)));
        let advice = advice::advise(Program { ir, source, flags, all_loops: &done.loops }, &loops)?;
        for (report, advice) in loops.into_iter().zip(advice) {
            let group = groups::for_loop(report, advice, &mut self.excerpts);
            self.groups.push((report.place.as_ref().map(excerpt::position), group));
            self.loops.push(report.decision.is_some());
        }

        for report in done.seeds.iter().filter(|it| origin.owns(it.place.as_ref())) {
            if self.is_new(report.place.as_ref(), fate_of_seed(report)) {
                let group = groups::for_seed(report, &mut self.excerpts);
                self.groups.push((report.place.as_ref().map(excerpt::position), group));
                self.seeds.push(report.is_vectorized());
            }
        }
        Ok(())
    }

    /// Inlining copies code. Copies that fared alike are shown once, and those with no place are all shown.
    fn is_new(&mut self, place: Option<&Place>, fate: String) -> bool {
        place.is_none_or(|place| self.known.insert((excerpt::position(place), fate)))
    }

    /// Prints everything in the order of the source, and then the totals under this name.
    pub fn print(mut self, name: &str) -> Result<()> {
        let mut stdout = anstream::stdout().lock();
        self.groups.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, group) in self.groups {
            writeln!(stdout, "{}\n", Renderer::styled().render(&[group]))?;
        }
        let share = |all: &[bool], noun: &str| {
            format!("{} of {}", all.iter().filter(|&&is_vectorized| is_vectorized).count(), count(all.len(), noun))
        };
        write!(stdout, "{name}: {} vectorized", share(&self.loops, "loop"))?;
        if !self.seeds.is_empty() {
            write!(stdout, ", and {} of straight-line code", share(&self.seeds, "piece"))?;
        }
        if self.foreign_loops > 0 {
            write!(stdout, ", not counting {} in libraries", count(self.foreign_loops, "loop"))?;
        }
        writeln!(stdout)?;
        if self.loops.is_empty() && !self.language.is_ir() {
            let cause = "it was unused, generic and never called, fully unrolled, or turned into a call or a formula";
            writeln!(stdout, "note: a loop is gone by now if {cause}")?;
        }
        Ok(())
    }
}

/// Whether a loop is in a function of a library that nothing calls. rustc is told to keep every function of a library
/// crate, and so keeps those of other crates too, after all their calls have been inlined.
fn is_leftover(report: &LoopReport, ir: &ScalarIr, origin: Origin<'_>) -> bool {
    let place = report.place.as_ref();
    let is_in_library = !origin.owns(place) || place.is_some_and(Place::is_at_closure);
    if ir.language != Language::Rust || !is_in_library {
        return false;
    }
    let mentions = |start: &str| memmem::find_iter(&ir.input.bytes, &format!("{start}{}", report.function)).count();
    mentions("@") + mentions("@\"") == 1
}

fn fate_of_loop(report: &LoopReport) -> String {
    format!("loop {:?} {}", report.decision, report.obstacles.iter().format(", "))
}

fn fate_of_seed(report: &SeedReport) -> String {
    format!("seed {} {}", report.is_vectorized(), report.packs().map(|(_, reason)| reason).format(", "))
}
