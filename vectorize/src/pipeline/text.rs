//! Reads the text of a pipeline, and the arguments of its passes.

use std::fmt;
use std::ops::Range;

use vplan::transform::Pass;

use super::registry::Entry;
use super::{Named, Pipeline, Registry};
use crate::patch::PatchPipeline;

/// Brackets may nest this deep, which bounds the recursion of passes that hold pipelines.
const MAX_NESTING: usize = 64;

/// The text of a pipeline is wrong. It prints as the cause, the text, and a caret under the spot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipelineError {
    /// The whole pipeline.
    pub text: String,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// What is wrong.
    pub cause: String,
    /// For an unknown name, the valid one that is most like it.
    pub nearest: Option<&'static str>,
}

impl fmt::Display for PipelineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one_line = |text: &str| text.replace(char::is_control, " ");
        f.write_str(&one_line(&self.cause))?;
        self.nearest.map_or(Ok(()), |nearest| write!(f, "; did you mean `{nearest}`?"))?;
        let [indent, width] = [0..self.span.start, self.span.clone()].map(|span| self.text[span].chars().count());
        write!(f, "\n  {}\n  {}{}", one_line(&self.text), " ".repeat(indent), "^".repeat(width.max(1)))
    }
}

impl std::error::Error for PipelineError {}

/// What stands in the angle brackets after the name of a pass.
#[derive(Clone)]
pub struct Arguments<'a> {
    registry: &'a Registry,
    whole: &'a str,
    /// Its brackets balance.
    span: Range<usize>,
    has_brackets: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn whole(registry: &'a Registry, whole: &'a str) -> Result<Self, PipelineError> {
        let this = Self { registry, whole, span: 0..whole.len(), has_brackets: true };
        let mut open = Vec::new();
        for (at, bracket) in whole.match_indices(['<', '>']) {
            let cause = match bracket {
                ">" if open.pop().is_some() => continue,
                ">" => "this `>` closes nothing".into(),
                _ if open.len() == MAX_NESTING => format!("brackets may nest only {MAX_NESTING} deep"),
                _ => {
                    open.push(at);
                    continue;
                }
            };
            return Err(this.part(at..at + 1).error(cause));
        }
        open.pop().map_or(Ok(this.clone()), |at| Err(this.part(at..at + 1).error("this `<` is never closed")))
    }

    /// The text between the brackets, without the space around it. `None` if there are no brackets.
    pub fn text(&self) -> Option<&'a str> {
        self.has_brackets.then(|| &self.whole[self.span.clone()])
    }

    /// An error that points at these arguments.
    pub fn error(&self, cause: impl Into<String>) -> PipelineError {
        PipelineError { text: self.whole.into(), span: self.span.clone(), cause: cause.into(), nearest: None }
    }

    /// Reads options separated by `;`, and tells for each of `names` whether it is there.
    pub fn options<const N: usize>(&self, names: [&'static str; N]) -> Result<[bool; N], PipelineError> {
        match self.options_and_rest(names)? {
            (found, rest) if rest.span.is_empty() => Ok(found),
            (_, rest) => Err(rest.unknown_option(&names)),
        }
    }

    /// The same, but one part may be something else, such as a pipeline. That is given too, or else an empty part.
    pub fn options_and_rest<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<([bool; N], Self), PipelineError> {
        let mut found = [false; N];
        let mut rest = None;
        for part in self.split(';').into_iter().filter(|part| !part.span.is_empty()) {
            match names.iter().position(|&name| part.text() == Some(name)) {
                Some(position) => found[position] = true,
                None => rest.replace(part).map_or(Ok(()), |first: Self| Err(first.unknown_option(&names)))?,
            }
        }
        Ok((found, rest.unwrap_or_else(|| self.part(self.span.end..self.span.end))))
    }

    /// Reads function passes separated by commas.
    pub fn function_passes(&self) -> Result<Pipeline, PipelineError> {
        Ok(Pipeline { passes: self.passes("function", &self.registry.function_passes)? })
    }

    /// Reads patch passes separated by commas.
    pub(crate) fn patch_passes(&self) -> Result<PatchPipeline, PipelineError> {
        let passes = self.passes("patch", &self.registry.patch_passes)?;
        Ok(PatchPipeline(passes.into_iter().map(|named| named.pass).collect()))
    }

    /// Reads one plan pass.
    pub(super) fn plan_pass(&self) -> Result<Pass, PipelineError> {
        Ok(Pass::clone(&self.pass("plan", &self.registry.plan_passes)?.pass))
    }

    fn passes<P: ?Sized>(&self, kind: &str, known: &[Entry<P>]) -> Result<Vec<Named<P>>, PipelineError> {
        self.list().iter().map(|part| part.pass(kind, known)).collect()
    }

    fn pass<P: ?Sized>(&self, kind: &str, known: &[Entry<P>]) -> Result<Named<P>, PipelineError> {
        let (name, arguments) = self.name_and_arguments()?;
        let text = &self.whole[name.span.clone()];
        match known.iter().find(|entry| entry.info.name == text) {
            Some(entry) => Ok(Named {
                name: entry.info.name,
                has_arguments: arguments.has_brackets,
                pass: (entry.make)(&arguments)?,
            }),
            None if text.is_empty() => Err(name.error("the name of a pass is missing here")),
            None => {
                let names = known.iter().map(|entry| entry.info.name);
                Err(name.unknown(format!("no {kind} pass is named `{text}`"), names))
            }
        }
    }

    /// The parts between commas. Blank text has none.
    pub(super) fn list(&self) -> Vec<Self> {
        if self.whole[self.span.clone()].trim().is_empty() { Vec::new() } else { self.split(',') }
    }

    pub(super) fn name_and_arguments(&self) -> Result<(Self, Self), PipelineError> {
        let Range { start, end } = self.span;
        let Some(open) = self.whole[start..end].find('<').map(|at| start + at) else {
            return Ok((self.clone(), Self { has_brackets: false, ..self.part(end..end) }));
        };
        let close = self.outermost().find(|&(_, character)| character == '>').map_or(end - 1, |(at, _)| at);
        if close + 1 < end {
            return Err(self.part(close + 1..end).error("expected a comma after the arguments"));
        }
        Ok((self.part(start..open), self.part(open + 1..close)))
    }

    /// The characters that are in no brackets, with the outermost brackets themselves.
    fn outermost(&self) -> impl Iterator<Item = (usize, char)> {
        let mut depth = 0;
        let characters = self.whole[self.span.clone()].char_indices().map(|(at, it)| (self.span.start + at, it));
        characters.filter(move |&(_, character)| {
            depth -= usize::from(character == '>');
            depth += usize::from(character == '<');
            depth == usize::from(character == '<')
        })
    }

    pub(super) fn split(&self, separator: char) -> Vec<Self> {
        let ends = self.outermost().filter(|&(_, character)| character == separator).map(|(at, _)| at);
        let mut start = self.span.start;
        ends.chain([self.span.end]).map(|end| self.part(std::mem::replace(&mut start, end + 1)..end)).collect()
    }

    fn part(&self, span: Range<usize>) -> Self {
        let text = &self.whole[span.clone()];
        let start = span.end - text.trim_start().len();
        Self { span: start..start + text.trim().len(), has_brackets: true, ..*self }
    }

    fn unknown_option(&self, names: &[&'static str]) -> PipelineError {
        self.unknown(format!("this pass has no option `{}`", &self.whole[self.span.clone()]), names.iter().copied())
    }

    pub(super) fn unknown(&self, cause: String, names: impl Iterator<Item = &'static str>) -> PipelineError {
        let likeness = |name: &str| strsim::jaro_winkler(name, &self.whole[self.span.clone()]);
        PipelineError { nearest: names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))), ..self.error(cause) }
    }
}
