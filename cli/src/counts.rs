//! The file that a program appends its counts to. `docs/counts.md` describes it.
//!
//! Users keep these files. So no field may change its name or its meaning, unless [`VERSION`] changes and the old one
//! is still read. A new field needs a default.

mod read;
mod template;

use serde::{Deserialize, Serialize};

pub use self::read::read;
pub use self::template::template;

/// What each line says that it is.
const FORMAT: &str = "vplan-counts";
const VERSION: u32 = 1;

/// One line: what one copy of a loop did in one process. Each `u64` is a count, and no other number is one.
#[derive(Serialize, Deserialize)]
pub struct Record {
    format: String,
    version: u32,
    /// The symbol of the function that holds the loop.
    pub function: String,
    /// Which of its loops it is, from 0.
    #[serde(rename = "loop")]
    pub index: u32,
    pub place: Option<Position>,
    /// Where the loop was written, if that is in a library and `place` is the user's.
    pub written_at: Option<Position>,
    #[serde(rename = "crate")]
    pub crate_name: Option<String>,
    pub entries: u64,
    pub scalar: Scalar,
    pub stages: Vec<Stage>,
    pub checks: Vec<Check>,
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Scalar {
    pub iterations: u64,
    /// For one iteration.
    pub cycles: f64,
    /// The part of that which goes to vector instructions.
    pub vector_share: f64,
    /// Whether vplan has made some of those.
    pub straight_line: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stage {
    pub vf: u32,
    pub uf: u32,
    pub iterations: u64,
    /// For one iteration.
    pub cycles: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub kind: String,
    pub text: String,
    pub place: Option<Position>,
    pub other: Option<Position>,
    pub number: Option<i64>,
    pub fallback: String,
    pub failures: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub reason: String,
    pub text: String,
    pub place: Option<Position>,
    pub other: Option<Position>,
}
