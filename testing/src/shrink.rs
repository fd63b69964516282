//! Makes the bytes of a failing case simpler.
//!
//! A round has one pass for each width of span, from wide to narrow. A pass goes from the last byte to the first, and
//! tries each span deleted and zeroed. Rounds follow each other until one gains nothing.
//!
//! What is left then is often a few needless statements, which go only if exactly their bytes do. So the last resort
//! is to delete spans of every width at every place. The first gain from that starts the rounds again.

use std::ops::Range;

use itertools::iproduct;
use rustc_hash::FxHashSet;

/// How many smaller cases are tried for one failure.
pub const SHRINK_TRIES: usize = 6000;

const WIDTHS: [usize; 8] = [256, 64, 16, 8, 4, 3, 2, 1];

/// Few statements take more bytes.
const WIDEST_STATEMENT: usize = 48;

#[derive(Clone, Copy, Debug)]
enum Edit {
    Delete,
    Zero,
    Halve,
}

/// Offers one candidate at a time and is told the verdict, since proptest keeps the loop that runs the test to itself.
#[derive(Debug)]
pub(crate) struct Shrinker {
    /// The simplest bytes that are known to fail.
    best: Vec<u8>,
    /// The bytes that await a verdict.
    candidate: Option<Vec<u8>>,
    /// What is left of this pass, last first.
    edits: Vec<(Edit, Range<usize>)>,
    /// The position of the next pass in [`WIDTHS`].
    pass: usize,
    has_round_gained: bool,
    /// Whether `edits` are those of the last resort.
    is_last_resort: bool,
    /// Many edits give the same bytes, such as those within a run of zeros.
    rejected: FxHashSet<Vec<u8>>,
}

impl Shrinker {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self {
            best: bytes,
            candidate: None,
            edits: Vec::new(),
            pass: 0,
            has_round_gained: false,
            is_last_resort: false,
            rejected: FxHashSet::default(),
        }
    }

    /// The candidate or, if there is none, the best so far.
    pub fn current(&self) -> &[u8] {
        self.candidate.as_ref().unwrap_or(&self.best)
    }

    pub fn has_candidate(&self) -> bool {
        self.candidate.is_some()
    }

    /// The current bytes fail. Goes on from them.
    pub fn accept(&mut self) {
        if let Some(candidate) = self.candidate.take() {
            self.best = candidate;
            self.has_round_gained = true;
            if std::mem::take(&mut self.is_last_resort) {
                self.edits.clear();
            }
        }
        self.candidate = self.next_candidate();
    }

    /// The candidate does not fail. Goes on from the best so far.
    pub fn reject(&mut self) {
        self.rejected.extend(self.candidate.take());
        self.candidate = self.next_candidate();
    }

    fn next_candidate(&mut self) -> Option<Vec<u8>> {
        loop {
            let (edit, span) = self.next_edit()?;
            let candidate = edited(&self.best, edit, span);
            if candidate != self.best && !self.rejected.contains(&candidate) {
                return Some(candidate);
            }
        }
    }

    fn next_edit(&mut self) -> Option<(Edit, Range<usize>)> {
        while self.edits.is_empty() && !self.is_last_resort {
            if let Some(&width) = WIDTHS.get(self.pass) {
                self.edits = pass(width, self.best.len());
                self.pass += 1;
            } else if std::mem::take(&mut self.has_round_gained) {
                self.pass = 0;
            } else {
                self.edits = last_resort(self.best.len());
                self.is_last_resort = true;
            }
        }
        self.edits.pop()
    }
}

/// The edits of one pass over `length` bytes, last first.
fn pass(width: usize, length: usize) -> Vec<(Edit, Range<usize>)> {
    let edits: &[Edit] =
        if width == 1 { &[Edit::Halve, Edit::Zero, Edit::Delete] } else { &[Edit::Zero, Edit::Delete] };
    let starts = (0..length).step_by((width / 4).max(1));
    iproduct!(starts, edits).map(|(start, &edit)| (edit, start..start + width)).collect()
}

/// The same for the last resort. It starts at the front, since the rounds have cut off all that follows the fault.
fn last_resort(length: usize) -> Vec<(Edit, Range<usize>)> {
    let spans = iproduct!((0..length).rev(), 1..=WIDEST_STATEMENT).map(|(start, width)| start..start + width);
    spans.filter(|span| span.end < length).map(|span| (Edit::Delete, span)).collect()
}

fn edited(bytes: &[u8], edit: Edit, span: Range<usize>) -> Vec<u8> {
    let span = span.start.min(bytes.len())..span.end.min(bytes.len());
    let mut bytes = bytes.to_vec();
    match edit {
        Edit::Delete => drop(bytes.drain(span)),
        Edit::Zero => bytes[span].fill(0),
        Edit::Halve => bytes[span].iter_mut().for_each(|byte| *byte /= 2),
    }
    // A generator reads zeros after the end anyway.
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    bytes
}

/// Makes a failing case simpler for as long as it still fails, with at most `budget` tries.
pub fn shrink(bytes: &[u8], budget: usize, fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut shrinker = Shrinker::new(bytes.to_vec());
    shrinker.accept();
    for _ in 0..budget {
        if !shrinker.has_candidate() {
            break;
        }
        if fails(shrinker.current()) { shrinker.accept() } else { shrinker.reject() }
    }
    shrinker.best
}
