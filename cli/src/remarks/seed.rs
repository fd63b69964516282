//! Remarks on straight-line code, as text and as JSON.

use itertools::Itertools;
use serde::Serialize;
use vplan_llvm::{AssumedTarget, Module};
use vplan_vectorize::{PackReason, Seed, Verdict};

use super::{Place, place_or};
use crate::symbol;

/// A [`Seed`] that no longer needs its module.
#[derive(Clone)]
pub struct SeedReport {
    seed: Seed,
    pub(super) function: String,
    pub(super) assumed_target: Option<AssumedTarget>,
    /// Where the seed is.
    pub place: Option<Place>,
    /// Where each of its bundles is.
    bundle_places: Vec<Option<Place>>,
}

impl SeedReport {
    /// Looks up the places of a remark on a function of `module`.
    pub fn new(module: &Module<'_>, function: &str, seed: Seed, assumed_target: Option<AssumedTarget>) -> Self {
        let bundle_places = seed.bundles.iter().map(|bundle| Place::new(module, bundle.location)).collect();
        Self {
            function: function.into(),
            place: Place::new(module, seed.location),
            bundle_places,
            seed,
            assumed_target,
        }
    }

    pub fn is_vectorized(&self) -> bool {
        self.seed.is_vectorized
    }

    /// What one run of its block gains.
    pub fn saved_cycles(&self) -> f64 {
        let cycles = self.seed.cycles_before.zip(self.seed.cycles_after).filter(|_| self.seed.is_vectorized);
        cycles.map_or(0.0, |(before, after)| before - after)
    }

    /// What the seed is and what became of it, such as `4 stores vectorized: ...`.
    pub fn summary(&self) -> String {
        format!("{} in `{}` {}", self.seed.subject(), symbol::demangle(&self.function), self.seed.outcome())
    }

    /// Each bundle that is packed: its place, and why.
    pub fn packs(&self) -> impl Iterator<Item = (Option<&Place>, PackReason)> {
        let bundles = self.seed.bundles.iter().zip(&self.bundle_places);
        bundles.filter_map(|(bundle, place)| Some((place.as_ref(), bundle.verdict.reason()?))).unique()
    }

    /// The remark for people, in whole lines. `file` stands in for a place that is not known.
    pub(super) fn text(&self, file: &str) -> String {
        let place = place_or(self.place.as_ref(), file);
        let mut text = format!("{place}: remark: {}\n", self.summary());
        for (bundle, at) in self.seed.bundles.iter().zip(&self.bundle_places) {
            let at = place_or(at.as_ref(), &place);
            let values = bundle.values;
            let verdict = bundle.verdict;
            text += &match verdict {
                Verdict::Pack(reason) => {
                    format!("{at}: note: bundle of {values}: pack, as {} [{reason}]\n", reason.describe())
                }
                _ => format!("{at}: note: bundle of {values}: {verdict}\n"),
            };
        }
        text
    }

    pub(super) fn json(&self) -> serde_json::Result<String> {
        let Seed { pass, kind, values, is_vectorized, cycles_before, cycles_after, ref bundles, .. } = self.seed;
        let bundles = bundles.iter().zip(&self.bundle_places).map(|(bundle, place)| JsonBundle {
            verdict: bundle.verdict.name(),
            reason: bundle.verdict.reason().map(PackReason::name),
            values: bundle.values,
            location: place.as_ref().map(Place::to_string),
        });
        let remark = JsonSeed {
            pass,
            function: &self.function,
            location: self.place.as_ref().map(Place::to_string),
            vectorized: is_vectorized,
            vf: is_vectorized.then_some(values),
            uf: (),
            epilogue_vfs: (),
            reason: self.seed.reason(),
            seed: kind.name(),
            cost_before: cycles_before,
            cost_after: cycles_after,
            bundles: bundles.collect(),
            checks: self.seed.checks,
            assumed_target: self.assumed_target.map(|target| target.name),
        };
        Ok(serde_json::to_string(&remark)? + "\n")
    }
}

/// Scripts rely on the names and the order of these fields. The first eight are those of a loop's remark.
#[derive(Serialize)]
struct JsonSeed<'a> {
    pass: &'a str,
    function: &'a str,
    location: Option<String>,
    vectorized: bool,
    vf: Option<u32>,
    uf: (),
    epilogue_vfs: (),
    reason: Option<&'a str>,
    seed: &'a str,
    cost_before: Option<f64>,
    cost_after: Option<f64>,
    bundles: Vec<JsonBundle<'a>>,
    checks: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    assumed_target: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonBundle<'a> {
    verdict: &'a str,
    reason: Option<&'a str>,
    values: u32,
    location: Option<String>,
}
