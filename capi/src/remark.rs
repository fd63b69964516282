//! Remarks of every kind in one flat form, for Rust and for C.

use std::ffi::c_char;

use vplan_ir::target::UnknownTarget;
use vplan_llvm::AssumedTarget;
use vplan_llvm::places::Place;
use vplan_vectorize::{Blocker, Reason, Remark, Seed, Skip};

use crate::strings::Strings;

/// What was done with a loop, with straight-line code or with a function. No string is null; one that does not apply is
/// empty. Later releases may add fields at the end.
#[repr(C)]
#[derive(Debug)]
#[non_exhaustive]
pub struct VplanRemark {
    /// `loop-vectorize` for a loop, `bottom-up-vec` for straight-line code, or another pass. Empty for a remark on the
    /// target or on a fault.
    pub pass: *const c_char,
    /// The symbol of the function. Empty for a remark on the whole module.
    pub function: *const c_char,
    /// The source file, if the input has debug information.
    pub file: *const c_char,
    /// The line in that file, from 1; 0 if it is not known.
    pub line: u32,
    /// The column, from 1; 0 if it is not known.
    pub column: u32,
    /// Whether the code was vectorized.
    pub vectorized: bool,
    /// The lanes of the main loop, or the values of straight-line code; 0 if it was not vectorized.
    pub vf: u32,
    /// The vectors in flight in the main loop; 0 for anything but a vectorized loop.
    pub uf: u32,
    /// The stable name of the cause, such as `dependence` or `assumed-target`. Empty if the code was vectorized.
    pub reason: *const c_char,
    /// The remark in words, which may change between releases.
    pub message: *const c_char,
    /// Whether the main loop has scalable vectors, of `vscale` times `vf` lanes.
    pub scalable: bool,
}

/// A remark before it is handed to C.
#[derive(Default)]
pub(crate) struct Report {
    pass: &'static str,
    pub function: String,
    place: Option<Place>,
    /// 0 if nothing was vectorized.
    vf: u32,
    uf: u32,
    is_scalable: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Report {
    pub fn of_loop(function: &str, place: Option<Place>, remark: &Remark) -> Self {
        let blockers: Vec<String> = remark.blockers.iter().map(describe).collect();
        let blockers = blockers.join("; ");
        let report = Self { pass: remark.pass, function: function.into(), place, ..Self::default() };
        let Some(decision) = &remark.decision else {
            let reason = remark.reason().map(Reason::name).unwrap_or_default();
            return Self { reason, message: format!("loop not vectorized: {blockers}"), ..report };
        };
        let mut message = format!("loop vectorized: {decision}");
        if !blockers.is_empty() {
            message += &format!("; not as asked: {blockers}");
        }
        Self { vf: decision.vf, uf: decision.uf, is_scalable: decision.is_scalable, message, ..report }
    }

    pub fn of_seed(function: &str, place: Option<Place>, seed: &Seed) -> Self {
        Self {
            pass: seed.pass,
            function: function.into(),
            place,
            vf: if seed.is_vectorized { seed.values } else { 0 },
            uf: 0,
            is_scalable: false,
            reason: seed.reason().unwrap_or_default(),
            message: format!("{} {}", seed.subject(), seed.outcome()),
        }
    }

    pub fn of_skip(function: &str, skip: &Skip) -> Self {
        let message = format!("the function is left alone: {}", skip.message);
        Self { pass: skip.pass, ..Self::general(function, skip.reason, message) }
    }

    pub fn of_assumed_target(function: &str, target: AssumedTarget) -> Self {
        Self::general(function, AssumedTarget::REASON, format!("the function {target}"))
    }

    pub fn of_unknown_target(unknown: &UnknownTarget) -> Self {
        let message = match unknown {
            UnknownTarget::Triple(triple) if triple.is_empty() => {
                "the module has no target triple, so nothing is vectorized; give it one, or set the option `target`"
                    .into()
            }
            _ => format!("{unknown}; nothing is vectorized"),
        };
        Self::general("", Reason::UnknownTarget.name(), message)
    }

    pub fn of_fault(function: &str, cause: &str) -> Self {
        Self::general(function, "fault", format!("a fault in vplan: {cause}; the function stays as it was"))
    }

    fn general(function: &str, reason: &'static str, message: String) -> Self {
        Self { function: function.into(), reason, message, ..Self::default() }
    }

    /// It for C, for as long as `strings` lives.
    pub fn export(&self, strings: &mut Strings) -> VplanRemark {
        let place = self.place.as_ref().map(Place::reported);
        VplanRemark {
            pass: strings.keep(self.pass),
            function: strings.keep(&self.function),
            file: strings.keep(place.map_or("", |place| &place.file)),
            line: place.map_or(0, |place| place.line),
            column: place.map_or(0, |place| place.column),
            vectorized: self.vf > 0,
            vf: self.vf,
            uf: self.uf,
            reason: strings.keep(self.reason),
            message: strings.keep(&self.message),
            scalable: self.is_scalable,
        }
    }
}

fn describe(blocker: &Blocker) -> String {
    let cause = blocker.reason.describe();
    if blocker.detail.is_empty() { cause.into() } else { format!("{cause} ({})", blocker.detail) }
}
