//! Makes the line of a loop at compile time, with gaps for its counts.

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use vplan_llvm::{CountLine, SourceLocation};
use vplan_vectorize::{CountedLoop, Counter};

use super::{Blocker, Check, FORMAT, Position, Record, Scalar, Stage, VERSION};
use crate::remarks::{LoopReport, Place, Places};

/// The line for the loop with this `index` in the module's function with the index `function`.
pub fn template(
    module: &dyn Places,
    function: usize,
    index: usize,
    report: &LoopReport,
    counted: &CountedLoop,
) -> Result<CountLine> {
    let gap = |counter: Counter| u64::from(counter.0);
    let shown = |place: Option<&Place>| place.map(|place| position(&place.shown));
    let stages = counted.stages.iter().map(|stage| Stage {
        vf: stage.vf,
        uf: stage.uf,
        iterations: gap(stage.iterations),
        cycles: rounded(stage.cycles),
    });
    let checks = counted.checks.iter().map(|check| Check {
        kind: check.kind.name().into(),
        text: check.kind.describe().into(),
        place: shown(Place::new(module, check.location).as_ref()),
        other: shown(Place::new(module, check.other).as_ref()),
        number: check.number,
        fallback: check.fallback.name().into(),
        failures: gap(check.failures),
    });
    let blockers = report.obstacles.iter().filter(|_| report.decision.is_none()).map(|obstacle| Blocker {
        reason: obstacle.reason.name().into(),
        text: obstacle.to_string(),
        place: shown(obstacle.place.as_ref()),
        other: shown(obstacle.other.as_ref()),
    });
    let place = report.place.as_ref();
    let record = Record {
        format: FORMAT.into(),
        version: VERSION,
        function: report.function.clone(),
        index: index as u32,
        place: shown(place),
        written_at: place.filter(|place| place.written != place.shown).map(|place| position(&place.written)),
        crate_name: place.and_then(|place| place.crate_name.clone()),
        entries: gap(counted.entries),
        scalar: Scalar {
            iterations: gap(counted.scalar_iterations),
            cycles: rounded(counted.cost.cycles),
            vector_share: rounded(counted.cost.vector_share),
            straight_line: counted.cost.has_straight_line,
        },
        stages: stages.collect(),
        checks: checks.collect(),
        blockers: blockers.collect(),
    };

    let mut text = Vec::new();
    let mut counters = Vec::new();
    record.serialize(&mut Serializer::with_formatter(&mut text, Gaps(&mut counters)))?;
    let mut pieces = String::from_utf8(text)?.split(GAP).map(String::from).collect_vec();
    let end = pieces.pop().unwrap_or_default() + "\n";
    Ok(CountLine::new(function, pieces.into_iter().zip_eq(counters).collect(), end))
}

/// JSON escapes this wherever a name or a path has it.
const GAP: &str = "\0";

/// Takes each `u64` for the number of a counter, and leaves a gap in its place.
struct Gaps<'a>(&'a mut Vec<u32>);

impl Formatter for Gaps<'_> {
    fn write_u64<W: ?Sized + io::Write>(&mut self, writer: &mut W, counter: u64) -> io::Result<()> {
        self.0.push(counter as u32);
        writer.write_all(GAP.as_bytes())
    }
}

fn rounded(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0
}

/// Objects that reach one header by different paths have to agree on its name.
fn position(location: &SourceLocation) -> Position {
    let spelled = Path::new(&location.directory).join(&location.file);
    let mut path = PathBuf::new();
    for part in spelled.components() {
        match part {
            Component::CurDir => {}
            // After a link, `..` is not the folder that was named before it.
            Component::ParentDir if path.file_name().is_some() => {
                path = path.canonicalize().ok().filter(|_| path.is_symlink()).unwrap_or(path);
                path.pop();
            }
            part => path.push(part),
        }
    }
    Position { file: path.to_string_lossy().into_owned(), line: location.line, column: location.column }
}
