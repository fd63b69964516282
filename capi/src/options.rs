//! The options, by the names that `vplan opt` has for them.

use std::str::FromStr;

use vplan_ir::target::Target;
use vplan_llvm::Module;
use vplan_vectorize::{Options, Pipeline, Tail};

use crate::error::{Error, VplanErrorKind};

/// What to run, and for which machine. Make it with `vplan_options_new`.
#[derive(Clone, Debug, Default)]
pub struct VplanOptions {
    pub(crate) pipeline: Pipeline,
    pub(crate) choices: Options,
    pub(crate) bisect_limit: Option<u64>,
    /// The N of the glibc 2.N whose vector functions may be called.
    pub(crate) glibc: Option<u32>,
    target: Option<Target>,
    cpu: Option<String>,
    features: Option<String>,
    only_functions: Vec<String>,
    skipped_functions: Vec<String>,
}

/// Gives an option a value, or says what the value should be.
type Setter = fn(&mut VplanOptions, &str) -> Result<(), Refusal>;

enum Refusal {
    Expected(String),
    Other(Error),
}

const SETTERS: &[(&str, Setter)] = &[
    ("target", |it, value| target(value).map(|target| it.target = Some(target))),
    ("cpu", |it, value| word(value).map(|cpu| it.cpu = Some(cpu))),
    ("features", |it, value| features(value).map(|list| it.features = Some(list))),
    ("passes", |it, value| pipeline(value).map(|pipeline| it.pipeline = pipeline)),
    ("force-vf", |it, value| lanes(value).map(|vf| it.choices.force_vf = Some(vf))),
    ("force-uf", |it, value| unroll_factor(value).map(|uf| it.choices.force_uf = Some(uf))),
    ("force-epilogue-vf", |it, value| lanes(value).map(|vf| it.choices.force_epilogue_vf = Some(vf))),
    ("tail", |it, value| tail(value).map(|tail| it.choices.tail = Some(tail))),
    ("scalable", |it, value| when(value).map(|scalable| it.choices.scalable = scalable)),
    ("stay-in-objects", |it, value| switch(value).map(|is_on| it.choices.stay_in_objects = is_on)),
    ("read-whole-pages", |it, value| switch(value).map(|is_on| it.choices.read_whole_pages = is_on)),
    ("glibc", |it, value| glibc_minor(value).map(|minor| it.glibc = Some(minor))),
    ("only-function", |it, value| word(value).map(|symbol| it.only_functions.push(symbol))),
    ("skip-function", |it, value| word(value).map(|symbol| it.skipped_functions.push(symbol))),
    ("bisect-limit", |it, value| parse(value, "a whole number").map(|limit| it.bisect_limit = Some(limit))),
    ("verify-each", |it, value| switch(value).map(|is_on| it.choices.verify_each = is_on)),
];

impl VplanOptions {
    /// After an error, the options are as they were.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let bad_option = |message: String| Error::new(VplanErrorKind::BadOption, message);
        let Some((_, setter)) = SETTERS.iter().find(|&&(known, _)| known == name) else {
            let names: Vec<&str> = SETTERS.iter().map(|&(known, _)| known).collect();
            return Err(bad_option(format!("unknown option {name:?}: the options are {}", names.join(", "))));
        };
        let mut changed = self.clone();
        setter(&mut changed, value).map_err(|refusal| match refusal {
            Refusal::Expected(expected) => bad_option(format!("`{name}` cannot be {value:?}: expected {expected}")),
            Refusal::Other(error) => error,
        })?;
        if let Some(conflict) = changed.conflict() {
            return Err(bad_option(conflict.into()));
        }
        *self = changed;
        Ok(())
    }

    fn conflict(&self) -> Option<&'static str> {
        if self.target.is_some() && self.describes_cpu() {
            return Some("`target` cannot be used with `cpu` or `features`");
        }
        let reads_both_ways = self.choices.stay_in_objects && self.choices.read_whole_pages;
        reads_both_ways.then_some("`stay-in-objects` cannot be used with `read-whole-pages`")
    }

    fn describes_cpu(&self) -> bool {
        self.cpu.is_some() || self.features.is_some()
    }

    /// The machine that the options choose for all functions of a module. A CPU needs a triple that vplan knows.
    pub(crate) fn target_for(&self, module: &Module<'_>) -> Option<Target> {
        if !self.describes_cpu() {
            return self.target.clone();
        }
        Target::for_machine(module.triple(), self.cpu.as_deref(), None, self.features.as_deref(), None).ok()
    }

    /// Whether the passes run on the function with this symbol.
    pub(crate) fn selects(&self, symbol: &str) -> bool {
        let is_in = |symbols: &[String]| symbols.iter().any(|named| named == symbol);
        (self.only_functions.is_empty() || is_in(&self.only_functions)) && !is_in(&self.skipped_functions)
    }
}

fn parse<T: FromStr>(value: &str, expected: &str) -> Result<T, Refusal> {
    value.parse().map_err(|_| Refusal::Expected(expected.into()))
}

fn when(value: &str) -> Result<Option<bool>, Refusal> {
    match value {
        "auto" => Ok(None),
        "always" => Ok(Some(true)),
        "never" => Ok(Some(false)),
        _ => Err(Refusal::Expected("auto, always or never".into())),
    }
}

fn switch(value: &str) -> Result<bool, Refusal> {
    parse(value, "true or false")
}

fn word(value: &str) -> Result<String, Refusal> {
    if value.is_empty() { Err(Refusal::Expected("a name".into())) } else { Ok(value.into()) }
}

fn target(value: &str) -> Result<Target, Refusal> {
    Target::named(value).map_err(|_| Refusal::Expected(format!("one of {}", Target::NAMES.join(", "))))
}

fn features(value: &str) -> Result<String, Refusal> {
    // A feature with no sign would be passed over in silence.
    if value.split_terminator(',').all(|feature| feature.starts_with(['+', '-'])) {
        return Ok(value.into());
    }
    Err(Refusal::Expected("a list such as +avx2,-fma".into()))
}

fn pipeline(value: &str) -> Result<Pipeline, Refusal> {
    Pipeline::parse(value).map_err(|error| Refusal::Other(error.into()))
}

fn lanes(value: &str) -> Result<u32, Refusal> {
    let lanes = value.parse().ok().filter(|vf: &u32| vf.is_power_of_two() && (2..=Options::MAX_VF).contains(vf));
    lanes.ok_or_else(|| Refusal::Expected(format!("a power of two from 2 to {}", Options::MAX_VF)))
}

fn unroll_factor(value: &str) -> Result<u32, Refusal> {
    let factor = value.parse().ok().filter(|uf: &u32| (1..=Options::MAX_UF).contains(uf));
    factor.ok_or_else(|| Refusal::Expected(format!("a number from 1 to {}", Options::MAX_UF)))
}

fn tail(value: &str) -> Result<Tail, Refusal> {
    let names: Vec<&str> = Tail::ALL.iter().map(|tail| tail.name()).collect();
    let tail = Tail::ALL.iter().copied().find(|tail| tail.name() == value);
    tail.ok_or_else(|| Refusal::Expected(format!("one of {}", names.join(", "))))
}

fn glibc_minor(value: &str) -> Result<u32, Refusal> {
    parse(value.strip_prefix("2.").unwrap_or_default(), "a release such as 2.35")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_option() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/c-api.md")).unwrap();
        for (name, _) in SETTERS {
            assert!(manual.contains(&format!("\n| `{name}` | ")), "docs/c-api.md lacks `{name}`");
        }
    }
}
