//! `vplan diff`: the differences between two files, function by function, once both are in their normal form.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};
use clap::builder::styling::{AnsiColor, Style};
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use regex_lite::{Captures, Regex};
use rustc_hash::FxHashMap;
use similar::TextDiff;
use vplan_vectorize::Normalize;

use crate::failure::{self, Failure};
use crate::input::Input;
use crate::symbol;
use crate::text::printable;

/// How far metadata is followed into the nodes that it names.
const METADATA_DEPTH: u32 = 4;

/// The arguments of `vplan diff`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A file of LLVM IR as text
    old: PathBuf,
    /// Another
    new: PathBuf,
}

/// Runs the command. Its exit status is diff's.
pub fn run(arguments: &Arguments) -> Result<()> {
    let threads = crate::passes::threads(None)?;
    let (old, new) = threads.install(|| rayon::join(|| sections(&arguments.old), || sections(&arguments.new)));
    let (old, new) = old.and_then(|old| Ok((old, new?))).map_err(|error| trouble(&error))?;
    let mut text = String::new();
    let [first, second] = [&arguments.old, &arguments.new].map(|it| printable(&it.display().to_string()));
    for pair in old.iter().merge_join_by(&new, |a, b| a.0.cmp(b.0)) {
        let (name, verdict, before, after) = match pair {
            EitherOrBoth::Both((_, before), (_, after)) if before == after => continue,
            EitherOrBoth::Both((name, before), (_, after)) => (name, "differs".into(), before.as_str(), after.as_str()),
            EitherOrBoth::Left((name, before)) => (name, format!("is only in {first}"), before.as_str(), ""),
            EitherOrBoth::Right((name, after)) => (name, format!("is only in {second}"), "", after.as_str()),
        };
        let title = name
            .as_ref()
            .map_or("what is outside the functions".into(), |name| format!("`{}`", symbol::demangle(name)));
        text += &format!("{bold}{title} {verdict}{bold:#}\n", bold = Style::new().bold());
        for line in TextDiff::from_lines(before, after).unified_diff().to_string().lines() {
            let colors = [('-', AnsiColor::Red), ('+', AnsiColor::Green), ('@', AnsiColor::Cyan)];
            let style = colors
                .into_iter()
                .find(|&(sign, _)| line.starts_with(sign))
                .map(|it| it.1.on_default())
                .unwrap_or_default();
            text += &format!("{style}{}{style:#}\n", printable(line));
        }
    }
    if text.is_empty() {
        return Ok(());
    }
    // The status tells the result even to a reader that has stopped reading.
    match write!(anstream::stdout(), "--- {first}\n+++ {second}\n{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(trouble(&error.into()).into()),
        _ => bail!(Failure::Reported(1)),
    }
}

fn trouble(error: &anyhow::Error) -> Failure {
    Failure::Reported(failure::explain(error).max(2))
}

/// The normal text of each function by its symbol, and under `None` that of the globals and declarations.
fn sections(path: &Path) -> Result<BTreeMap<Option<String>, String>> {
    let input = Input::read(path)?;
    let module = input.parse()?;
    let normal = |index: usize| {
        let mut read = module.read_function(index).map_err(|error| input.locate(&error))?;
        Normalize::default().apply(&mut read.function);
        Ok(Some(module.write_function(&read)))
    };
    let texts = (0..module.function_count()).into_par_iter().map(normal).collect::<Result<Vec<_>>>()?;
    let mut bytes = Vec::new();
    module.write(texts, &mut bytes)?;
    let text = String::from_utf8(bytes)?;
    let mut numbered = Numbered::new(&text)?;

    let mut sections = BTreeMap::new();
    let mut outside = Vec::new();
    let mut names = (0..module.function_count()).map(|it| module.function_name(it));
    let mut lines = text.lines().map(str::trim_end).filter(|line| !line.trim_start().starts_with("#dbg_"));
    while let Some(line) = lines.next() {
        if let Some(name) = line.trim_start().starts_with("define ").then(|| names.next()).flatten() {
            let body = [line].into_iter().chain(lines.by_ref().take_while_inclusive(|line| !line.starts_with('}')));
            (numbered.hashes, numbered.twins) = Default::default();
            sections.insert(Some(name.into()), body.map(|line| numbered.spell_out(line) + "\n").collect());
        } else if !["!", ";", "attributes ", "source_filename"].iter().any(|start| line.starts_with(start))
            && !line.is_empty()
        {
            outside.push(numbered.spell_out(line) + "\n");
        }
    }
    sections.insert(None, outside.into_iter().sorted().collect());
    Ok(sections)
}

/// Attribute groups and metadata nodes, whose numbers differ from file to file.
struct Numbered<'t> {
    definitions: FxHashMap<&'t str, &'t str>,
    /// A string, which stays as it is; debug information; or a number.
    pattern: Rc<Regex>,
    hashes: FxHashMap<(String, u32), u64>,
    /// How many distinct nodes with each hash the function has used. Only their order tells them apart.
    twins: FxHashMap<u64, u64>,
}

impl<'t> Numbered<'t> {
    fn new(text: &'t str) -> Result<Self> {
        let definition = |line: &'t str| {
            line.trim_start_matches("attributes ").split_once(" = ").filter(|it| it.0.starts_with(['!', '#']))
        };
        let pattern = Regex::new(r#""[^"]*"|(,? !(?:dbg|DIAssignID) !\d+)|([!#]\d+)"#)?;
        Ok(Self {
            definitions: text.lines().filter_map(definition).collect(),
            pattern: pattern.into(),
            hashes: FxHashMap::default(),
            twins: FxHashMap::default(),
        })
    }

    /// A line with no debug information, with the attributes of each group, and with a hash of each node.
    fn spell_out(&mut self, line: &str) -> String {
        self.replaced(line, METADATA_DEPTH)
    }

    fn replaced(&mut self, line: &str, depth: u32) -> String {
        if !line.contains(['!', '#']) {
            return line.into();
        }
        let pattern = Rc::clone(&self.pattern);
        let replace = |found: &Captures<'_>| match (
            found.get(1),
            found.get(2).and_then(|it| self.definitions.get(it.as_str()).copied()),
        ) {
            (Some(_), _) => String::new(),
            (_, Some(group)) if found[0].starts_with('#') => group.trim_matches(['{', '}', ' ', '\r']).into(),
            (_, Some(node)) if depth == 0 || node.contains("!DI") => String::new(),
            (_, Some(node)) => {
                let key = (found[0].to_owned(), depth);
                let hash = self.hashes.get(&key).copied().unwrap_or_else(|| {
                    // The places of a loop are in its node, and are left out with their commas.
                    let hash = vplan_ir::normal::hash(self.replaced(node, depth - 1).replace([',', ' '], ""));
                    let twins = self.twins.entry(hash).or_default();
                    *twins += u64::from(node.starts_with("distinct"));
                    vplan_ir::normal::hash(format_args!("{twins} {hash}"))
                });
                self.hashes.insert(key, hash);
                format!("!{:06x}", hash >> 40)
            }
            (None, None) => found[0].into(),
        };
        pattern.replace_all(line, replace).into_owned()
    }
}
