//! Remarks on straight-line code, as text and as JSON.

use itertools::Itertools;
use serde::Serialize;
use vplan_llvm::Module;
use vplan_vectorize::{PackReason, Seed, SeedKind, Verdict};

use super::{Place, count, place_or};
use crate::symbol;

/// A [`Seed`] that no longer needs its module.
#[derive(Clone)]
pub struct SeedReport {
    seed: Seed,
    function: String,
    /// Where the seed is.
    pub place: Option<Place>,
    /// Where each of its bundles is.
    bundle_places: Vec<Option<Place>>,
}

impl SeedReport {
    /// Looks up the places of a remark on a function of `module`.
    pub fn new(module: &Module<'_>, function: &str, seed: Seed) -> Self {
        let bundle_places = seed.bundles.iter().map(|bundle| Place::new(module, bundle.location)).collect();
        Self { function: function.into(), place: Place::new(module, seed.location), bundle_places, seed }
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
        let values = self.seed.values as usize;
        let subject = match self.seed.kind {
            SeedKind::Stores => count(values, "store"),
            SeedKind::Reduction => format!("reduction of {}", count(values, "value")),
            SeedKind::Phis => count(values, "phi"),
            SeedKind::Results => count(values, "like result"),
            _ => count(values, "inserted value"),
        };
        let verdict = if self.seed.is_vectorized { "vectorized" } else { "not vectorized" };
        let cause = match (self.seed.cycles_before.zip(self.seed.cycles_after), self.first_reason()) {
            (Some((before, after)), _) => format!("{after:.2} cycles in the place of {before:.2}"),
            (None, Some(reason)) => reason.describe().into(),
            (None, None) => "the values are in vectors already".into(),
        };
        let checks = match self.seed.checks {
            0 => String::new(),
            checks => format!(", behind {}", count(checks as usize, "run-time check")),
        };
        format!("{subject} in `{}` {verdict}: {cause}{checks}", symbol::demangle(&self.function))
    }

    /// Each bundle that is packed: its place, and why.
    pub fn packs(&self) -> impl Iterator<Item = (Option<&Place>, PackReason)> {
        let bundles = self.seed.bundles.iter().zip(&self.bundle_places);
        bundles.filter_map(|(bundle, place)| Some((place.as_ref(), bundle.verdict.reason()?))).unique()
    }

    fn first_reason(&self) -> Option<PackReason> {
        self.packs().next().map(|(_, reason)| reason)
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
        let reason = self.first_reason().filter(|_| cycles_after.is_none()).map_or("not-profitable", PackReason::name);
        let remark = JsonSeed {
            pass,
            function: &self.function,
            location: self.place.as_ref().map(Place::to_string),
            vectorized: is_vectorized,
            vf: is_vectorized.then_some(values),
            uf: (),
            epilogue_vfs: (),
            reason: (!is_vectorized).then_some(reason),
            seed: kind.name(),
            cost_before: cycles_before,
            cost_after: cycles_after,
            bundles: bundles.collect(),
            checks: self.seed.checks,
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
}

#[derive(Serialize)]
struct JsonBundle<'a> {
    verdict: &'a str,
    reason: Option<&'a str>,
    values: u32,
    location: Option<String>,
}
