//! The schedule of a nest, with its places in the source.

use itertools::Itertools;
use serde::Serialize;
use vplan_vectorize::Schedule;

use super::{JsonBlocker, Obstacle, Place, Places};

/// A [`Schedule`] that no longer needs its module.
#[derive(Clone)]
pub struct ScheduleReport {
    /// The name of each loop of the source, and where it starts.
    pub loops: Vec<(String, Option<Place>)>,
    pub steps: Vec<String>,
    pub outline: Vec<String>,
    pub obstacle: Option<Obstacle>,
}

#[derive(Serialize)]
pub(super) struct Json<'a> {
    loops: Vec<JsonLoop<'a>>,
    steps: &'a [String],
    outline: &'a [String],
    blocker: Option<JsonBlocker<'a>>,
}

#[derive(Serialize)]
struct JsonLoop<'a> {
    name: &'a str,
    location: Option<String>,
}

impl ScheduleReport {
    pub(super) fn new(module: &dyn Places, schedule: &Schedule) -> Self {
        Self {
            loops: schedule
                .loops
                .iter()
                .map(|(name, location)| (name.clone(), Place::new(module, *location)))
                .collect(),
            steps: schedule.steps.clone(),
            outline: schedule.outline.clone(),
            obstacle: schedule.obstacle.clone().map(|blocker| Obstacle::new(module, blocker)),
        }
    }

    /// The steps in one line, with the loops that their names stand for.
    pub fn summary(&self) -> String {
        let named = |(name, place): &(String, Option<Place>)| match place {
            Some(place) => format!("{name} at line {}", place.shown.line),
            None => name.clone(),
        };
        format!("the loops {} are scheduled: {}", self.loops.iter().map(named).join(", "), self.steps.join(", "))
    }

    /// Whole lines to follow the remark at `place`.
    pub(super) fn notes(&self, place: &str) -> String {
        let outline = self.outline.iter().map(|line| format!("    {line}\n")).join("");
        let obstacle = self.obstacle.as_ref().map(|obstacle| obstacle.note("", place));
        format!("{place}: note: {}\n{outline}{}", self.summary(), obstacle.unwrap_or_default())
    }

    pub(super) fn json(&self) -> Json<'_> {
        let loops =
            self.loops.iter().map(|(name, place)| JsonLoop { name, location: place.as_ref().map(Place::to_string) });
        Json {
            loops: loops.collect(),
            steps: &self.steps,
            outline: &self.outline,
            blocker: self.obstacle.as_ref().map(JsonBlocker::new),
        }
    }
}
