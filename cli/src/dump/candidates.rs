//! The table of a loop's candidates, and the ways to name one. A candidate's number is its row, from 0 on.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use vplan::dump::Listing;
use vplan_vectorize::{Candidate, vf_text};

/// The headings of the table.
pub const HEADINGS: [&str; 7] = ["#", "VF", "UF", "tail", "cycles", "score", "limit"];

/// A row of it.
pub fn cells(number: usize, candidate: &Candidate) -> [String; 7] {
    [
        number.to_string(),
        vf_text(candidate.vf, candidate.is_scalable),
        candidate.uf.to_string(),
        tail(candidate),
        figure(candidate.cycles_per_iteration),
        figure(candidate.score),
        candidate.stages.first().map_or("-", |main| main.limit.name()).into(),
    ]
}

fn tail(candidate: &Candidate) -> String {
    match (candidate.vf, candidate.epilogue_vfs.as_slice()) {
        (1, _) => "-".into(),
        (_, []) => candidate.tail.to_string(),
        (_, lanes) => {
            let vfs =
                lanes.iter().zip(&candidate.scalable_epilogues).map(|(&vf, &is_scalable)| vf_text(vf, is_scalable));
            format!("{} {}", candidate.tail, vfs.format(", "))
        }
    }
}

pub fn figure(cost: f64) -> String {
    if cost.is_finite() { format!("{cost:.3}") } else { "impossible".into() }
}

/// Its shape, in a few words.
pub fn title(candidate: &Candidate) -> String {
    match candidate.vf {
        1 => "the scalar loop".into(),
        vf => format!("{}x{}, tail {}", vf_text(vf, candidate.is_scalable), candidate.uf, tail(candidate)),
    }
}

/// The width of a stage, such as `8x2` or `vscale x 4x2`.
pub fn width_text(stage: &Listing) -> String {
    format!("{}x{}", vf_text(stage.width.vf, stage.vscale.is_some()), stage.width.uf)
}

/// What the stage at this position of a candidate is called.
pub fn stage_name(candidate: &Candidate, position: usize) -> String {
    let width = width_text(&candidate.stages[position]);
    match position {
        _ if candidate.vf == 1 => "scalar loop".into(),
        0 => format!("main {width}"),
        _ => format!("tail {width}"),
    }
}

/// A candidate that the user asks for.
#[derive(Clone, Copy)]
pub enum Pick {
    Number(usize),
    Chosen,
    /// The best with this VF and this UF.
    Width(u32, u32),
}

impl Pick {
    /// Its number among these, which are sorted by score.
    pub fn find(self, candidates: &[Candidate]) -> Option<usize> {
        match self {
            Self::Number(number) => (number < candidates.len()).then_some(number),
            Self::Chosen => candidates.iter().position(|candidate| candidate.is_chosen),
            Self::Width(vf, uf) => candidates.iter().position(|candidate| (candidate.vf, candidate.uf) == (vf, uf)),
        }
    }
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pick = match (text, text.split_once('x')) {
            ("scalar", _) => Some(Self::Number(0)),
            ("chosen", _) => Some(Self::Chosen),
            (_, Some((vf, uf))) => vf.parse().ok().zip(uf.parse().ok()).map(|(vf, uf)| Self::Width(vf, uf)),
            (_, None) => text.parse().ok().map(Self::Number),
        };
        pick.ok_or("expected a number from the table of candidates, a width such as 8x2, `chosen` or `scalar`")
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Chosen => f.write_str("chosen"),
            Self::Width(vf, uf) => write!(f, "{vf}x{uf}"),
        }
    }
}
