//! CPU names and lists such as `+avx2,-fma`, read as LLVM reads them.

use std::ops::{BitAnd, BitOr, Not};

use bitflags::Flags;

/// Names, with white space between them, and what they all stand for.
pub(super) type Names<F> = [(&'static str, F)];

/// The entry for `name`, and the name as the list holds it.
pub(super) fn find<F: Copy>(list: &Names<F>, name: &str) -> Option<(&'static str, F)> {
    list.iter().find_map(|&(names, entry)| Some((names.split_ascii_whitespace().find(|&known| known == name)?, entry)))
}

/// The features of one CPU, after a list of changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolved<F> {
    /// The CPU, or the base level if it is not known.
    pub name: &'static str,
    pub sure: F,
    /// The same, unless the CPU is not known.
    pub possible: F,
}

/// The features of an architecture.
pub(super) struct Features<F: 'static> {
    /// Each feature that matters to vplan, and those that it needs. A feature comes after what it needs.
    pub tracked: &'static [(&'static str, F, F)],
    /// Features that matter only for the tracked ones that they turn on.
    pub implying: &'static Names<F>,
}

impl<F: Flags + Copy + BitOr<Output = F> + BitAnd<Output = F> + Not<Output = F>> Features<F> {
    /// `base` after each change in `list`, in order. Turning a feature on turns on what it needs; turning it off turns
    /// off what needs it.
    pub fn apply(&self, base: F, list: &str) -> F {
        list.split(',').map(str::trim).fold(self.with_needs(base), |set, change| {
            let Some((sign, name)) = change.split_at_checked(1) else { return set };
            let tracked = self.tracked.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
            match (sign, tracked) {
                ("+", Some(feature)) => set | self.with_needs(feature),
                ("+", None) => find(self.implying, name).map_or(set, |(_, implied)| set | self.with_needs(implied)),
                ("-", Some(feature)) => set & !self.with_dependents(feature),
                _ => set,
            }
        })
    }

    fn with_needs(&self, set: F) -> F {
        self.tracked
            .iter()
            .rfold(set, |set, &(_, feature, needs)| if set.contains(feature) { set | needs } else { set })
    }

    fn with_dependents(&self, set: F) -> F {
        self.tracked
            .iter()
            .fold(set, |set, &(_, feature, needs)| if set.intersects(needs) { set | feature } else { set })
    }
}
