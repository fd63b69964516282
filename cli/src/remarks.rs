//! Remarks with their places in the source, as text and as JSON.

mod costs;
mod schedule;
mod seed;

use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use vplan_ir::Block;
pub use vplan_llvm::places::{Author, Place, Places, loop_places};
use vplan_llvm::{AssumedTarget, SourceLocation, places};
use vplan_vectorize::{Blocker, Decision, Reason, Remark, Reshaping, Skip};

pub use self::costs::CostReport;
pub use self::schedule::ScheduleReport;
pub use self::seed::SeedReport;
use crate::flags::RemarkFormat;
use crate::symbol;
use crate::text::printable;

/// One thing that stands in the way of a loop.
#[derive(Clone, PartialEq)]
pub struct Obstacle {
    /// Its kind.
    pub reason: Reason,
    /// The access, call, branch or value at fault.
    pub place: Option<Place>,
    /// The other access, where two conflict.
    pub other: Option<Place>,
    /// Particulars; may be empty.
    pub detail: String,
}

impl Obstacle {
    fn new(module: &dyn Places, blocker: Blocker) -> Self {
        let [place, other] = [blocker.location, blocker.other].map(|location| Place::new(module, location));
        Self { reason: blocker.reason, place, other, detail: blocker.detail }
    }

    /// It as a note, in one line. `at` stands in for a place that is not known.
    fn note(&self, prefix: &str, at: &str) -> String {
        let at = place_or(self.place.as_ref(), at);
        let other = self.other.as_ref().map(|other| format!("; the other access is at {other}"));
        format!("{at}: note: {prefix}{self}{} [{}]\n", other.unwrap_or_default(), self.reason)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason.describe())?;
        // The detail of a call is a symbol, and any other stays as it is.
        if self.detail.is_empty() { Ok(()) } else { write!(f, " ({})", symbol::demangle(&self.detail)) }
    }
}

/// A [`Remark`] that no longer needs its module.
#[derive(Clone)]
pub struct LoopReport {
    pass: &'static str,
    demanded: bool,
    /// The symbol of the function that holds the loop.
    pub function: String,
    /// Its header in that function.
    pub header: Block,
    /// Where the loop starts.
    pub place: Option<Place>,
    /// What was done; `None` if the loop stays scalar.
    pub decision: Option<Decision>,
    /// What blocks the loop or, with a decision, a choice that was forced.
    pub obstacles: Vec<Obstacle>,
    /// If it is the outermost loop of a nest that has one.
    pub schedule: Option<ScheduleReport>,
    /// Only if costs are explained.
    pub costs: Option<CostReport>,
    /// If its function names no CPU.
    pub assumed_target: Option<AssumedTarget>,
}

impl LoopReport {
    /// Looks up the places of a remark on a function of `module`.
    pub fn new(module: &dyn Places, function: &str, mut remark: Remark) -> Self {
        let main_loop = remark.decision.as_mut().and_then(|decision| decision.main_loop.take());
        let costs = main_loop.or(remark.rejected_loop).map(|listing| CostReport::new(module, listing));
        let obstacles = remark.blockers.into_iter().map(|blocker| Obstacle::new(module, blocker));
        let schedule =
            remark.decision.as_ref().and_then(|it| it.schedule.as_deref()).map(|it| ScheduleReport::new(module, it));
        Self {
            pass: remark.pass,
            demanded: remark.demanded,
            function: function.into(),
            header: remark.header,
            place: Place::new(module, remark.location),
            decision: remark.decision,
            obstacles: obstacles.collect(),
            schedule,
            costs,
            assumed_target: None,
        }
    }

    /// The main thing that keeps the loop scalar.
    pub fn refusal(&self) -> Option<&Obstacle> {
        self.obstacles.first().filter(|_| self.decision.is_none())
    }

    /// Whether the source asks for vectors.
    pub fn is_demanded(&self) -> bool {
        self.demanded
    }

    /// Whether the source asks for vectors and does not get them.
    pub fn deserves_warning(&self) -> bool {
        self.demanded && self.refusal().is_some_and(|main| main.reason != Reason::AlreadyVectorized)
    }

    /// The warning that it [deserves](Self::deserves_warning). `file` stands in for a place that is not known.
    pub fn warning(&self, file: &str) -> String {
        let place = place_or(self.place.as_ref(), file);
        let function = self.function_name();
        let cause = self.refusal().map(Obstacle::to_string).unwrap_or_default();
        format!("{place}: warning: a loop in `{function}` asks to be vectorized, but {cause}")
    }

    /// The name of the function as its source has it.
    pub fn function_name(&self) -> String {
        symbol::demangle(&self.function)
    }

    /// Which loop it is, in a few words. `file` stands in for a place that is not known.
    pub fn title(&self, file: &str) -> String {
        format!("loop in {} at {}", self.function_name(), place_or(self.place.as_ref(), file))
    }

    /// The remark for people, in whole lines. `file` stands in for a place that is not known.
    pub fn text(&self, file: &str) -> String {
        let place = place_or(self.place.as_ref(), file);
        let (verdict, prefix) = match &self.decision {
            Some(decision) => (format!("vectorized: {decision}"), "not as asked: "),
            None => ("not vectorized".into(), ""),
        };
        let mut text = format!("{place}: remark: loop in `{}` {verdict}\n", self.function_name());
        text.extend(self.obstacles.iter().map(|obstacle| obstacle.note(prefix, &place)));
        text.extend(self.schedule.iter().map(|schedule| schedule.notes(&place)));
        text
    }

    fn json(&self) -> serde_json::Result<String> {
        let decision = self.decision.as_ref();
        let blockers = self.obstacles.iter().map(JsonBlocker::new);
        let remark = JsonRemark {
            pass: self.pass,
            function: &self.function,
            location: self.place.as_ref().map(Place::to_string),
            vectorized: decision.is_some(),
            vf: decision.map(|decision| decision.vf),
            uf: decision.map(|decision| decision.uf),
            epilogue_vfs: decision.map(|decision| decision.epilogue_vfs.as_slice()),
            reason: self.refusal().map(|main| main.reason.name()),
            tail: decision.map(|decision| decision.tail.name()),
            checks: decision.map(|decision| decision.checks),
            speedup: decision.map(|decision| (f64::from(decision.speedup) * 100.0).round() / 100.0),
            blockers: blockers.collect(),
            reshaping: decision.and_then(|decision| decision.reshaping).map(Reshaping::name),
            crate_name: self.place.as_ref().and_then(|place| place.crate_name.as_deref()),
            written_at: self.place.as_ref().and_then(Place::written_elsewhere),
            schedule: self.schedule.as_ref().map(ScheduleReport::json),
            assumed_target: self.assumed_target.map(|target| target.name),
            scalable: decision.map(|decision| decision.is_scalable),
            fixed_since: decision.and_then(|decision| decision.no_scalable_form).map(|cause| cause.to_string()),
            scalable_epilogues: decision
                .map(|decision| &decision.scalable_epilogues[..])
                .filter(|all| all.contains(&true)),
        };
        Ok(serde_json::to_string(&remark)? + "\n")
    }
}

/// Scripts rely on the names and the order of these fields.
#[derive(Default, Serialize)]
struct JsonRemark<'a> {
    pass: &'a str,
    function: &'a str,
    location: Option<String>,
    vectorized: bool,
    vf: Option<u32>,
    uf: Option<u32>,
    epilogue_vfs: Option<&'a [u32]>,
    reason: Option<&'a str>,
    tail: Option<&'a str>,
    checks: Option<u32>,
    speedup: Option<f64>,
    blockers: Vec<JsonBlocker<'a>>,
    reshaping: Option<&'a str>,
    #[serde(rename = "crate", skip_serializing_if = "Option::is_none")]
    crate_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    written_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<schedule::Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    assumed_target: Option<&'a str>,
    scalable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fixed_since: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scalable_epilogues: Option<&'a [bool]>,
}

#[derive(Serialize)]
struct JsonBlocker<'a> {
    reason: &'a str,
    location: Option<String>,
    detail: Option<&'a str>,
}

impl<'a> JsonBlocker<'a> {
    fn new(obstacle: &'a Obstacle) -> Self {
        Self {
            reason: obstacle.reason.name(),
            location: obstacle.place.as_ref().map(Place::to_string),
            detail: Some(obstacle.detail.as_str()).filter(|detail| !detail.is_empty()),
        }
    }
}

/// The remarks on all loops, then on all seeds, then on whole functions. In text, `file` stands in for a place that is
/// not known.
pub fn render(
    loops: &[LoopReport],
    seeds: &[SeedReport],
    skips: &[(String, Skip)],
    format: RemarkFormat,
    file: &str,
) -> serde_json::Result<String> {
    let loops = loops.iter();
    let seeds = seeds.iter();
    let skips = skips.iter();
    match format {
        RemarkFormat::Text => {
            let skips = skips.map(|(function, Skip { pass, reason, message, .. })| {
                format!("{file}: remark: {pass} leaves `{}` alone: {message} [{reason}]\n", symbol::demangle(function))
            });
            let of_loops = loops.clone().filter_map(|it| Some((&it.function, it.assumed_target?)));
            let of_seeds = seeds.clone().filter_map(|it| Some((&it.function, it.assumed_target?)));
            let assumed = of_loops.chain(of_seeds).unique().map(|(function, target)| {
                format!("{file}: remark: `{}` {target} [{}]\n", symbol::demangle(function), AssumedTarget::REASON)
            });
            Ok(loops.map(|it| it.text(file)).chain(seeds.map(|it| it.text(file))).chain(skips).chain(assumed).collect())
        }
        RemarkFormat::Json => {
            let skips = skips.map(|(function, skip)| {
                let remark =
                    JsonRemark { pass: skip.pass, function, reason: Some(skip.reason), ..JsonRemark::default() };
                Ok(serde_json::to_string(&remark)? + "\n")
            });
            loops.map(LoopReport::json).chain(seeds.map(SeedReport::json)).chain(skips).collect()
        }
    }
}

fn place_or(place: Option<&Place>, otherwise: &str) -> String {
    place.map_or_else(|| otherwise.into(), |it| printable(&places::spelled(&it.shown)))
}

/// The path by which this process can open the file of a location.
pub fn path_of(location: &SourceLocation) -> PathBuf {
    let directory = Path::new(&location.directory);
    let is_here = directory.canonicalize().is_ok_and(|path| std::env::current_dir().is_ok_and(|here| here == path));
    if is_here { PathBuf::from(&location.file) } else { directory.join(&location.file) }
}
