//! What advice is given on.

use crate::flags::PassFlags;
use crate::remarks::LoopReport;
use crate::source::{ScalarIr, Source};

/// A module, and how it was vectorized.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub ir: &'a ScalarIr,
    /// The file, if it can be compiled again.
    pub source: Option<&'a Source>,
    pub flags: &'a PassFlags,
    /// What became of each of its loops.
    pub all_loops: &'a [LoopReport],
}
