//! Changes to the blocks of a function that give its seeds more room: unrolled loops, and versions behind checks.

use itertools::Itertools;
use vplan_ir::{Block, Function};

use super::checks::{CHECK_TIME, Checked, MAX_CHECKS, Version};
use super::rehearsal::{Rehearsal, Rehearsed};
use super::unroll::Narrow;
use super::workshop::Subject;

/// An unrolled loop stands if wider vectors leave at most this share of its time.
const WIDER_SHARE: f64 = 0.85;

#[derive(Default)]
pub(super) struct Reshaped {
    /// `None` while nothing has changed.
    pub function: Option<Function>,
    /// The bodies of the new loops.
    pub unrolled: Vec<Block>,
    pub checked: Vec<Checked>,
}

impl Reshaped {
    /// Unrolls each loop of narrow vectors that then gains by wider ones. `is_settled` is for [`Narrow::find`].
    pub fn by_unrolling(subject: Subject<'_>, is_settled: bool) -> Self {
        let loops = subject.loops.ids().iter();
        let narrow = loops.filter_map(|&id| Narrow::find(subject, &subject.loops[id], is_settled)).collect_vec();
        let all = Self::with_unrolled(subject.function, &narrow);
        let Some(unrolled) = &all.function else { return all };
        let paying = Subject::with(unrolled, subject.target, |subject| {
            let mut rehearsal = Rehearsal::new(subject).with_unrolled(&all.unrolled);
            let mut pays = |body: Block| {
                let Rehearsed { gain, gaps } = rehearsal.run(&[body], true);
                let gain = gain - CHECK_TIME * gaps.len() as f64;
                gaps.len() <= MAX_CHECKS && rehearsal.time(body).is_some_and(|time| time - gain <= WIDER_SHARE * time)
            };
            narrow.into_iter().zip(&all.unrolled).filter(|&(_, &body)| pays(body)).map(|(it, _)| it).collect_vec()
        });
        Self::with_unrolled(subject.function, &paying)
    }

    fn with_unrolled(original: &Function, loops: &[Narrow]) -> Self {
        if loops.is_empty() {
            return Self::default();
        }
        let mut function = original.clone();
        let unrolled = loops.iter().map(|narrow| narrow.unroll(&mut function)).collect();
        Self { function: Some(function), unrolled, checked: Vec::new() }
    }

    /// The function as it is now.
    pub fn or<'a>(&'a self, original: &'a Function) -> &'a Function {
        self.function.as_ref().unwrap_or(original)
    }

    pub fn add_versions(&mut self, original: &Function, versions: Vec<Version>) {
        let function = self.function.get_or_insert_with(|| original.clone());
        for version in versions {
            let was_unrolled = self.unrolled.contains(&version.block());
            let checked = version.make(function);
            self.unrolled.extend(was_unrolled.then_some(checked.fast));
            self.checked.push(checked);
        }
    }
}
