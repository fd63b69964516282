//! Lines of source with labels under them.

use std::ops::Range;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Element, Origin, Snippet};
use itertools::Itertools;

use crate::remarks::{self, Place};
use crate::source::{Language, SourceFiles};

/// Something to say about a place.
pub struct Mark {
    /// Where, if that is known.
    pub place: Option<Place>,
    /// What.
    pub label: String,
}

/// The file, line and column at which a place is shown.
pub fn position(place: &Place) -> (PathBuf, u32, u32) {
    let location = &place.shown;
    (remarks::path_of(location), location.line, location.column)
}

/// The same, as text.
pub fn shown(place: &Place) -> String {
    let (path, line, column) = position(place);
    crate::text::printable(&format!("{}:{line}:{column}", path.display()))
}

/// Makes excerpts of the files of one program.
pub struct Excerpts {
    language: Language,
    files: SourceFiles,
}

impl Excerpts {
    /// Reads no file yet.
    pub fn new(language: Language) -> Self {
        Self { language, files: SourceFiles::default() }
    }

    /// An excerpt for each file that the marks are in, and the labels that could not be shown in one. The first mark
    /// is the main one.
    pub fn show(&mut self, marks: Vec<Mark>) -> (Vec<Element<'static>>, Vec<String>) {
        let mut elements = Vec::new();
        let mut unplaced = Vec::new();
        let mut placed = Vec::new();
        let marks = marks.into_iter().map(|mark| (mark.place.as_ref().map(position), mark.label)).unique();
        for (index, (position, label)) in marks.enumerate() {
            let Some((path, line, column)) = position else {
                unplaced.push(label);
                continue;
            };
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let counts_characters = self.language == Language::Rust;
            match self.files.text(&path).and_then(|text| word_at(text, line, column, counts_characters)) {
                Some(span) => placed.push((path, kind.span(span).label(label))),
                None if index == 0 => {
                    let origin = Origin::path(path.display().to_string()).line(line as usize);
                    elements.push(origin.char_column(column as usize).into());
                    unplaced.push(label);
                }
                None => unplaced.push(format!("{}:{line}:{column}: {label}", path.display())),
            }
        }
        for path in placed.iter().map(|(path, _)| path).unique() {
            let annotations = placed.iter().filter(|(own, _)| own == path).map(|(_, annotation)| annotation.clone());
            let text = self.files.text(path).unwrap_or_default().to_owned();
            elements.push(Snippet::source(text).path(path.display().to_string()).annotations(annotations).into());
        }
        (elements, unplaced)
    }
}

/// The bytes of the name, with any subscripts, or of the operator that starts at a line and a column.
fn word_at(text: &str, line: u32, column: u32, counts_characters: bool) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let line_start: usize = lines.by_ref().take((line as usize).checked_sub(1)?).map(str::len).sum();
    let line = lines.next()?.trim_end();
    let start = match (column as usize).checked_sub(1) {
        None => line.len() - line.trim_start().len(),
        Some(column) if counts_characters => line.char_indices().nth(column)?.0,
        Some(column) => line.floor_char_boundary(column),
    };

    let rest = &line[start..];
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    let first = rest.chars().next()?;
    let mut depth = 0;
    let end = rest.find(|character| match character {
        _ if !is_name(first) => !"+-*/%&|^<>=!".contains(character),
        '[' | ']' => {
            depth += if character == '[' { 1 } else { -1 };
            depth < 0
        }
        _ => depth == 0 && !is_name(character),
    });
    let start = line_start + start;
    Some(start..start + end.unwrap_or(rest.len()).max(first.len_utf8()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_covers_a_name_with_its_subscripts_or_an_operator() {
        let text = "x\r\n  é[b[i] + 1] += f(c[j]);\r\n";
        let word = |column, counts_characters| word_at(text, 2, column, counts_characters).map(|span| &text[span]);
        assert_eq!(word(3, false), Some("é[b[i] + 1]"));
        assert_eq!(word(0, false), Some("é[b[i] + 1]"));
        assert_eq!(word(16, false), Some("+="));
        assert_eq!(word(15, true), Some("+="));
        assert_eq!(word(22, true), Some("j"));
        assert_eq!(word(19, true), Some("("));
        assert_eq!(word(99, false), None);
    }
}
