//! Vectorizes the functions of one module for the plugin, as its pipeline comes to each.
//!
//! A request has three fields: words on the pipeline and the [`Facts`], the name of the source, and a module with one
//! function. The answer is a row of orders, which `shim/plugin.cpp` obeys.
//!
//! | Word | Meaning |
//! |---|---|
//! | `loops`, `straight` | The pipeline is at a vectorizer of this kind |
//! | `unasked` | Loops need no pragma |
//! | `remarks` | Somebody listens to LLVM's remarks |
//! | `clonable`, `clone` | The function may get clones for `--dispatch`, or is one |
//!
//! | Order | What the shim does |
//! |---|---|
//! | `remark` | Emits one |
//! | `clone` | Clones the function as it is, for some levels |
//! | `install`, `verify` | Puts new code in its place, and has LLVM check that |
//! | `settle-pragmas` | Keeps LLVM from warning of them a second time |
//! | `done`, `then-llvm` | Goes on with the pipeline, without or with LLVM's vectorizer |

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use memchr::memmem;
use rustc_hash::FxHashSet;
use vplan_vectorize::Skip;

use super::channel::Channel;
use super::dispatch::{self, Clones};
use super::{Facts, remarks};
use crate::failure;
use crate::flags::{BuildFlags, Scope};
use crate::input::Input;
use crate::passes::{self, Done};
use crate::remarks::{LoopReport, SeedReport};
use crate::timing::Timings;

/// Runs `vplan plugin --serve`.
pub fn run() -> Result<()> {
    let mut server = Server::new(Channel::of_standard_input()?, BuildFlags::from_environment()?);
    // The compiler waits for each function, so one thread is all there is work for.
    passes::threads(Some(1))?.install(|| {
        while let Some(request) = server.channel.receive()? {
            let [words, source, text] = request.try_into().map_err(|_| anyhow!("the plugin is not of this vplan"))?;
            server.source = String::from_utf8_lossy(&source).into_owned();
            server.answer(&String::from_utf8_lossy(&words).split(' ').collect_vec(), text)?;
            server.channel.send()?;
        }
        server.finish()
    })
}

struct Server {
    channel: Channel,
    /// Its bisect limit is what is left of it.
    flags: BuildFlags,
    /// The name of the module's source.
    source: String,
    /// Whether that file has an `omp ordered simd` region, once that has mattered.
    has_ordered_region: Option<bool>,
    loops: Vec<LoopReport>,
    seeds: Vec<SeedReport>,
    skips: Vec<(String, Skip)>,
    timings: Timings,
    warnings: FxHashSet<String>,
}

impl Server {
    fn new(channel: Channel, flags: BuildFlags) -> Self {
        Self {
            channel,
            flags,
            source: String::new(),
            has_ordered_region: None,
            loops: Vec::new(),
            seeds: Vec::new(),
            skips: Vec::new(),
            timings: Timings::default(),
            warnings: FxHashSet::default(),
        }
    }

    fn answer(&mut self, words: &[&str], text: Vec<u8>) -> Result<()> {
        let facts = self.complete(Facts::parse(words), &text);
        let scope = facts.scope(words);
        let has_listener = words.contains(&"remarks");
        let may_clone = words.contains(&"clonable") && !self.flags.dispatch.is_empty();
        self.flags.passes.brief_refusals = !has_listener && !may_clone && !self.flags.remarks.tells_of_loops();
        let input = Input::compiled_from(&self.source, text);
        let mut done = match self.vectorize(&input, scope, may_clone) {
            Ok(done) => done,
            Err(error) if self.flags.passes.verify_each => return Err(error),
            // LLVM has printed the text, so one that cannot be read is no fault of the user's.
            Err(error) => {
                failure::warn(format_args!("a fault in vplan: {error:#}\na function of {} stays scalar", self.source));
                self.channel.push(&["done"]);
                return Ok(());
            }
        };
        let warning = match &done.unknown_target {
            Some(unknown) => Some(format!("{unknown}; LLVM's vectorizers run on {} in vplan's place", self.source)),
            None => done.uncounted.clone(),
        };
        warning.filter(|it| !facts.is_quiet && self.warnings.insert(it.clone())).into_iter().for_each(failure::warn);
        if done.unknown_target.is_some() {
            self.channel.push(&["then-llvm"]);
            return Ok(());
        }

        if has_listener {
            done.loops.iter().for_each(|report| remarks::of_loop(&mut self.channel, report));
            done.seeds.iter().for_each(|report| remarks::of_seed(&mut self.channel, report));
        }
        let mut disobeyed = done.loops.iter().filter(|report| report.deserves_warning()).peekable();
        let has_warned = disobeyed.peek().is_some() && !self.flags.then_llvm;
        // The function that a clone was made of has had the warning.
        disobeyed
            .filter(|_| has_warned && !words.contains(&"clone"))
            .for_each(|report| remarks::of_pragma(&mut self.channel, report));
        self.install(&mut done)?;
        if has_warned {
            self.channel.push(&["settle-pragmas"]);
        }
        // Even a loop vectorizer that is off tidies loops, and the object should be the one that it leads to.
        let is_off = !scope.all_loops && !scope.straight_line && !done.loops.iter().any(LoopReport::is_demanded);
        self.channel.push(&[if self.flags.then_llvm || is_off { "then-llvm" } else { "done" }]);
        self.keep(done);
        Ok(())
    }

    /// Runs the passes on a function, and orders the clones that pay.
    fn vectorize<'t>(&mut self, input: &'t Input, scope: Scope, may_clone: bool) -> Result<Done<'t>> {
        let BuildFlags { dispatch: levels, passes: flags, .. } = &self.flags;
        let own = passes::run_in_pool(input, flags, scope)?;
        if !may_clone || own.unknown_target.is_some() {
            return Ok(own);
        }
        let clones = dispatch::choose(input, &own, levels, flags, scope).unwrap_or_else(|error| {
            failure::warn(format_args!("a fault in vplan: {error:#}\na function of {} gets no clone", self.source));
            Clones::default()
        });
        clones.order(&mut self.channel);
        if !clones.take_most_machines() || !own.is_changed() || own.loops.iter().any(LoopReport::is_demanded) {
            return Ok(own);
        }
        passes::run_in_pool(input, &flags.for_fallback(), scope)
    }

    /// Without `vplan cc` nobody has looked at the source. Its own file can still be searched, though not its headers.
    fn complete(&mut self, mut facts: Facts, text: &[u8]) -> Facts {
        if facts.has_ordered_region.is_none() && memmem::find(text, b"llvm.loop.parallel_accesses").is_some() {
            let path = Path::new(&self.source);
            let search = || path.is_file() && std::fs::read(path).is_ok_and(|it| Facts::shows_ordered_region(&it));
            facts.has_ordered_region = Some(*self.has_ordered_region.get_or_insert_with(search));
        }
        facts
    }

    fn install(&mut self, done: &mut Done<'_>) -> Result<()> {
        if !done.is_changed() {
            return Ok(());
        }
        let mut text: Vec<u8> = Vec::new();
        done.write(&mut text)?;
        self.channel.push(&[b"install".as_slice(), &text]);
        if self.flags.passes.verify_each {
            self.channel.push(&["verify"]);
        }
        Ok(())
    }

    fn keep(&mut self, done: Done<'_>) {
        self.flags.passes.bisect_limit = done.budget;
        self.timings.merge(&done.timings);
        if self.flags.remarks.remarks.is_some() {
            self.loops.extend(done.loops);
            self.seeds.extend(done.seeds);
            self.skips.extend(done.skips);
        }
    }

    /// Writes what `VPLAN_FLAGS` asks to hear of the module.
    fn finish(&self) -> Result<()> {
        if self.flags.passes.time_passes {
            failure::say(&self.timings);
        }
        let Some(format) = self.flags.remarks.remarks else { return Ok(()) };
        let remarks = crate::remarks::render(&self.loops, &self.seeds, &self.skips, format, &self.source)?;
        match &self.flags.remarks.remarks_output {
            None => failure::relay(remarks.as_bytes()),
            Some(path) if path == Path::new("-") => std::io::stdout().write_all(remarks.as_bytes())?,
            // All the compilers of a build share the file, and one write to its end keeps each one's lines together.
            Some(path) => (File::options().create(true).append(true).open(path))
                .and_then(|mut file| file.write_all(remarks.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?,
        }
        Ok(())
    }
}
