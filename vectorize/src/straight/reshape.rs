//! Changes to the blocks of a function that give its seeds more room: unrolled loops, and versions behind checks.

use itertools::Itertools;
use vplan_ir::{Block, Function};

use super::checks::{self, Checked, MAX_CHECKS, Version};
use super::memory::Aliases;
use super::rehearsal::{Rehearsal, Rehearsed};
use super::slp::{Analyses, Subject};
use super::unroll::{Unrollable, Unrolled};
use crate::Counters;

/// An unrolled loop stands if wider vectors leave at most this share of its time.
const WIDER_SHARE: f64 = 0.85;

#[derive(Default)]
pub(super) struct Reshaped {
    /// `None` while nothing has changed.
    pub function: Option<Function>,
    unrolled: Vec<Unrolled>,
    pub checked: Vec<Checked>,
}

impl Reshaped {
    /// Unrolls each loop of narrow vectors that then gains by wider ones. `is_settled` is for [`Unrollable::find`].
    pub fn by_unrolling(subject: Subject<'_>, is_settled: bool) -> Self {
        let loops = subject.loops.ids().iter();
        let candidates =
            loops.filter_map(|&id| Unrollable::find(subject, &subject.loops[id], is_settled)).collect_vec();
        let all = Self::with_unrolled(subject.function, &candidates);
        let Some(unrolled) = &all.function else { return all };
        let analyses = Analyses::new(unrolled);
        let mut rehearsal = Rehearsal::new(analyses.subject(subject.target)).with_unrolled(all.unrolled_blocks());
        let tried = candidates.into_iter().zip(&all.unrolled);
        let paying =
            tried.filter(|(_, unrolled)| pays(&mut rehearsal, &unrolled.blocks)).map(|(candidate, _)| candidate);
        Self::with_unrolled(subject.function, &paying.collect_vec())
    }

    fn with_unrolled(original: &Function, loops: &[Unrollable]) -> Self {
        if loops.is_empty() {
            return Self::default();
        }
        let mut function = original.clone();
        let unrolled = loops.iter().map(|candidate| candidate.unroll(&mut function)).collect();
        Self { function: Some(function), unrolled, checked: Vec::new() }
    }

    /// The function as it is now.
    pub fn current<'a>(&'a self, original: &'a Function) -> &'a Function {
        self.function.as_ref().unwrap_or(original)
    }

    pub fn add_versions(&mut self, original: &Function, versions: Vec<Version>) {
        let function = self.function.get_or_insert_with(|| original.clone());
        self.checked.extend(versions.into_iter().map(|version| version.make(function)));
    }

    /// The blocks of the unrolled loops, with the parts that checks have split off.
    pub fn unrolled_blocks(&self) -> Vec<Block> {
        let own = self.unrolled.iter().flat_map(|unrolled| unrolled.blocks).collect_vec();
        let split = self.checked.iter().filter(|checked| own.contains(&checked.head));
        split.flat_map(|checked| [checked.fast, checked.tail]).chain(own.iter().copied()).collect()
    }

    /// Tells the counters which blocks now do the work of their loops.
    pub fn report_to(&self, counters: &mut Counters) {
        for Unrolled { original, copies, blocks } in &self.unrolled {
            counters.note_unrolled(*original, blocks, *copies);
        }
        for checked in &self.checked {
            counters.note_split(checked.head, &[checked.fast, checked.tail]);
        }
    }
}

/// Whether the blocks of an unrolled loop gain enough by wider vectors, with the checks that those need.
fn pays(rehearsal: &mut Rehearsal<'_>, blocks: &[Block]) -> bool {
    let Rehearsed { gain, gaps } = rehearsal.run(blocks, Aliases::Assumed(Vec::new()));
    let gain = gain - checks::time(rehearsal.driver.slp.subject, blocks[0], &gaps);
    gaps.len() <= MAX_CHECKS && rehearsal.time(blocks[0]).is_some_and(|time| time - gain <= WIDER_SHARE * time)
}
