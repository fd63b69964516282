//! Remarks in words, as every host shows them.

use std::fmt;

use itertools::Itertools;

use crate::remark::Decision;
use crate::seed::{PackReason, Seed, SeedKind};

/// For people, such as `vf 8, uf 4, tail epilogue (vf 4), expected speed-up 6.2`.
impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vf {}, uf {}, tail {}", vf_text(self.vf, self.is_scalable), self.uf, self.tail)?;
        if !self.epilogue_vfs.is_empty() {
            let vfs = self.epilogue_vfs.iter().zip(&self.scalable_epilogues);
            write!(f, " (vf {})", vfs.map(|(&vf, &is_scalable)| vf_text(vf, is_scalable)).format(", "))?;
        }
        if let Some(reshaping) = self.reshaping {
            write!(f, ", {reshaping}")?;
        }
        if self.checks > 0 {
            write!(f, ", {}", count(self.checks, "run-time check"))?;
        }
        write!(f, ", expected speed-up {:.1}", self.speedup)?;
        self.no_scalable_form.map_or(Ok(()), |cause| write!(f, "; a fixed width, since {cause}"))
    }
}

/// A VF for people, such as `8` or `vscale x 4`.
pub fn vf_text(vf: u32, is_scalable: bool) -> String {
    if is_scalable { format!("vscale x {vf}") } else { vf.to_string() }
}

impl Seed {
    /// What it is, such as `4 stores`.
    pub fn subject(&self) -> String {
        match self.kind {
            SeedKind::Stores => count(self.values, "store"),
            SeedKind::Reduction => format!("reduction of {}", count(self.values, "value")),
            SeedKind::Phis => count(self.values, "phi"),
            SeedKind::Results => count(self.values, "like result"),
            SeedKind::Inserts => count(self.values, "inserted value"),
        }
    }

    /// What became of it, such as `vectorized: 1.00 cycles in the place of 4.00`.
    pub fn outcome(&self) -> String {
        let verdict = if self.is_vectorized { "vectorized" } else { "not vectorized" };
        let cause = match (self.cycles_before.zip(self.cycles_after), self.first_pack()) {
            (Some((before, after)), _) => format!("{after:.2} cycles in the place of {before:.2}"),
            (None, Some(reason)) => reason.describe().into(),
            (None, None) => "the values are in vectors already".into(),
        };
        match self.checks {
            0 => format!("{verdict}: {cause}"),
            checks => format!("{verdict}: {cause}, behind {}", count(checks, "run-time check")),
        }
    }

    /// The stable name of the reason that it stays scalar: `not-profitable`, or why the seed itself had to be packed.
    pub fn reason(&self) -> Option<&'static str> {
        let obstacle = self.first_pack().filter(|_| self.cycles_after.is_none());
        (!self.is_vectorized).then(|| obstacle.map_or("not-profitable", PackReason::name))
    }

    fn first_pack(&self) -> Option<PackReason> {
        self.bundles.iter().find_map(|bundle| bundle.verdict.reason())
    }
}

fn count(number: u32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
