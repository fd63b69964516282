//! Choices forced on the vectorizer, and whether its remarks show that it obeyed.

use std::fmt;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use serde::Deserialize;
use vplan_vectorize::{Reason, Tail};

/// What to force. The default forces nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// The lanes of the main loop.
    pub vf: Option<u32>,
    /// The vectors in flight in the main loop.
    pub uf: Option<u32>,
    /// The lanes of the stage after the main loop.
    pub epilogue_vf: Option<u32>,
    /// The kind of tail.
    pub tail: Option<Tail>,
    /// Whether the vectors are scalable.
    pub scalable: Option<bool>,
}

/// What `vplan opt --remarks json` says of a loop.
#[derive(Clone, Debug, Deserialize)]
pub struct Remark {
    pass: String,
    /// The function that holds the loop.
    pub function: String,
    /// Whether the loop was vectorized.
    pub vectorized: bool,
    /// Whether its vectors are scalable, if the loop was vectorized.
    pub scalable: Option<bool>,
    /// The cost model's estimate, if the loop was vectorized.
    pub speedup: Option<f64>,
    vf: Option<u32>,
    uf: Option<u32>,
    epilogue_vfs: Option<Vec<u32>>,
    tail: Option<String>,
    #[serde(default)]
    blockers: Vec<Blocker>,
}

#[derive(Clone, Debug, Deserialize)]
struct Blocker {
    reason: String,
}

impl Remark {
    /// The loop vectorizer's remarks among these JSON lines.
    pub(crate) fn all_in(lines: &str) -> Result<Vec<Self>> {
        let read = |line| serde_json::from_str::<Self>(line).with_context(|| format!("cannot read the remark {line}"));
        lines.lines().map(read).filter_ok(|remark| remark.pass == "loop-vectorize").collect()
    }
}

impl Choice {
    /// Forces a VF, a UF and a tail.
    pub fn forced(vf: u32, uf: u32, tail: Tail) -> Self {
        Self { vf: Some(vf), uf: Some(uf), tail: Some(tail), ..Self::default() }
    }

    /// The same, with the lanes of the stage after the main loop forced too.
    pub fn with_epilogue_vf(self, lanes: u32) -> Self {
        Self { epilogue_vf: Some(lanes), ..self }
    }

    /// The same, with vectors forced to be scalable or fixed too.
    pub fn with_scalable(self, scalable: bool) -> Self {
        Self { scalable: Some(scalable), ..self }
    }

    /// The default, and VF 2 to 32 with UF 1, 2 and 4 with every tail, and every epilogue that fits behind them.
    pub fn matrix() -> Vec<Self> {
        const VFS: [u32; 5] = [2, 4, 8, 16, 32];
        let mut choices = vec![Self::default()];
        for (vf, uf, &tail) in iproduct!(VFS, [1, 2, 4], Tail::ALL) {
            let choice = Self::forced(vf, uf, tail);
            let fitting = VFS.into_iter().filter(|&lanes| lanes <= vf && lanes < vf * uf).collect_vec();
            if tail != Tail::Epilogue {
                choices.push(choice);
            } else if !fitting.is_empty() {
                // With no epilogue VF forced, the vectorizer may chain several.
                choices.push(choice);
                choices.extend(fitting.into_iter().map(|lanes| choice.with_epilogue_vf(lanes)));
            }
        }
        choices
    }

    /// The options of `vplan opt` that force it.
    pub fn options(&self) -> Vec<String> {
        let options = [
            self.vf.map(|vf| format!("--force-vf={vf}")),
            self.uf.map(|uf| format!("--force-uf={uf}")),
            self.epilogue_vf.map(|lanes| format!("--force-epilogue-vf={lanes}")),
            self.tail.map(|tail| format!("--tail={tail}")),
            self.scalable.map(|scalable| format!("--scalable={}", if scalable { "always" } else { "never" })),
        ];
        options.into_iter().flatten().collect()
    }

    /// Whether the loop was vectorized in just this way.
    pub(crate) fn is_taken(&self, remark: &Remark) -> bool {
        remark.vectorized
            && self.vf.is_none_or(|vf| remark.vf == Some(vf))
            && self.uf.is_none_or(|uf| remark.uf == Some(uf))
            && self.epilogue_vf.is_none_or(|lanes| remark.epilogue_vfs.iter().flatten().next() == Some(&lanes))
            && self.tail.is_none_or(|tail| remark.tail.as_deref() == Some(tail.name()))
            && self.scalable.is_none_or(|scalable| remark.scalable == Some(scalable))
    }

    /// Whether the remark gives a reason for doing otherwise. Cost is none once a VF is forced.
    pub(crate) fn is_excused(&self, remark: &Remark) -> bool {
        remark.blockers.iter().any(|blocker| self.vf.is_none() || blocker.reason != Reason::NotProfitable.name())
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::default() { f.write_str("nothing forced") } else { f.write_str(&self.options().join(" ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remark(fields: &str) -> Remark {
        Remark::all_in(&format!(r#"{{"pass":"loop-vectorize","function":"f",{fields}}}"#)).unwrap().remove(0)
    }

    #[test]
    fn each_part_of_a_choice_must_be_taken() {
        let done = remark(r#""vectorized":true,"vf":8,"uf":2,"epilogue_vfs":[4,2],"tail":"epilogue","scalable":false"#);
        let asked = Choice::forced(8, 2, Tail::Epilogue);
        assert!(asked.with_epilogue_vf(4).is_taken(&done));
        assert!(asked.with_scalable(false).is_taken(&done) && !asked.with_scalable(true).is_taken(&done));
        let others = [Choice::forced(4, 2, Tail::Epilogue), Choice::forced(8, 1, Tail::Epilogue)];
        for other in others.into_iter().chain([Choice::forced(8, 2, Tail::Fold), asked.with_epilogue_vf(2)]) {
            assert!(!other.is_taken(&done) && !other.is_excused(&done), "{other}");
        }
    }

    #[test]
    fn cost_is_no_excuse_for_a_forced_choice() {
        let refused = |reason| remark(&format!(r#""vectorized":false,"blockers":[{{"reason":"{reason}"}}]"#));
        let forced = Choice::forced(4, 1, Tail::Scalar);
        assert!(forced.is_excused(&refused("dependence")));
        assert!(!forced.is_excused(&refused("not-profitable")));
        assert!(Choice::default().is_excused(&refused("not-profitable")));
    }
}
