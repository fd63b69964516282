//! Adds up the records of each loop of the source: over processes, objects, and the copies that inlining has made.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::counts::{Blocker, Check, Position, Record};

/// What tells one loop of the source from another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// One call of a library may hold several loops.
    Placed(Position, Option<Position>),
    Unplaced(String, u32),
}

#[derive(Default)]
pub struct Totals(BTreeMap<Key, Total>);

/// All that one loop of the source did.
#[derive(Default)]
pub struct Total {
    pub place: Option<Position>,
    pub written_at: Option<Position>,
    pub crate_name: Option<String>,
    /// The symbols of the functions that hold a copy of it.
    pub functions: BTreeSet<String>,
    pub entries: u64,
    pub scalar_iterations: u64,
    /// The time of those, but for their vector instructions.
    pub scalar_cycles: f64,
    /// The time of its stages, and of the vector instructions in its scalar iterations.
    pub vector_cycles: f64,
    /// Whether some copy has stages.
    pub is_vectorized: bool,
    /// Whether scalar iterations have run straight-line code that vplan has vectorized.
    pub has_straight_line: bool,
    /// Whether they have run any vector instructions.
    pub has_vectors: bool,
    /// The lanes and the vectors of each stage, with its iterations; the widest first.
    pub stages: Vec<((u32, u32), u64)>,
    /// Those that have failed, the most frequent first.
    pub checks: Vec<Check>,
    /// Those of the copies that have no stages.
    pub blockers: Vec<Blocker>,
}

/// Every loop that has run, the one with the most time in scalar code first.
pub struct Ranking {
    pub loops: Vec<Total>,
    pub scalar_cycles: f64,
    pub vector_cycles: f64,
}

impl Totals {
    pub fn add(&mut self, record: Record) {
        let key = match &record.place {
            Some(place) => Key::Placed(place.clone(), record.written_at.clone()),
            None => Key::Unplaced(record.function.clone(), record.index),
        };
        self.0.entry(key).or_default().add(record);
    }

    pub fn ranked(self) -> Ranking {
        let mut loops = self.0.into_values().collect_vec();
        loops.sort_by(|a, b| b.scalar_cycles.total_cmp(&a.scalar_cycles));
        for total in &mut loops {
            total.stages.sort_by_key(|&((vf, uf), _)| std::cmp::Reverse((u64::from(vf) * u64::from(uf), vf)));
            total.checks.sort_by_key(|check| std::cmp::Reverse(check.failures));
        }
        let sum = |part: fn(&Total) -> f64| loops.iter().map(part).fold(0.0, |sum, cycles| sum + cycles);
        Ranking { scalar_cycles: sum(|it| it.scalar_cycles), vector_cycles: sum(|it| it.vector_cycles), loops }
    }
}

impl Total {
    fn add(&mut self, record: Record) {
        let Record { function, place, written_at, crate_name, entries, scalar, stages, checks, blockers, .. } = record;
        self.place = place;
        self.written_at = written_at;
        self.crate_name = self.crate_name.take().or(crate_name);
        self.functions.insert(function);
        self.entries = self.entries.saturating_add(entries);

        self.scalar_iterations = self.scalar_iterations.saturating_add(scalar.iterations);
        let cycles = scalar.iterations as f64 * scalar.cycles;
        self.scalar_cycles += cycles * (1.0 - scalar.vector_share);
        self.vector_cycles += cycles * scalar.vector_share;
        self.has_straight_line |= scalar.straight_line && scalar.iterations > 0;
        self.has_vectors |= scalar.vector_share > 0.0 && scalar.iterations > 0;

        self.is_vectorized |= !stages.is_empty();
        for stage in stages {
            self.vector_cycles += stage.iterations as f64 * stage.cycles;
            let width = (stage.vf, stage.uf);
            match self.stages.iter_mut().find(|(known, _)| *known == width) {
                Some((_, iterations)) => *iterations = iterations.saturating_add(stage.iterations),
                None => self.stages.push((width, stage.iterations)),
            }
        }
        self.add_checks(checks);
        for blocker in blockers {
            if !self.blockers.contains(&blocker) {
                self.blockers.push(blocker);
            }
        }
    }

    /// Several tests of one copy may mean the same, and one run may fail them all. The most frequent stands for them.
    fn add_checks(&mut self, checks: Vec<Check>) {
        let meaning =
            |it: &Check| (it.kind.clone(), it.place.clone(), it.other.clone(), it.number, it.fallback.clone());
        let failed = checks.into_iter().filter(|check| check.failures > 0);
        for check in failed.sorted_by_key(|check| std::cmp::Reverse(check.failures)).unique_by(meaning) {
            match self.checks.iter_mut().find(|known| meaning(known) == meaning(&check)) {
                Some(known) => known.failures = known.failures.saturating_add(check.failures),
                None => self.checks.push(check),
            }
        }
    }

    pub fn vector_iterations(&self) -> u64 {
        self.stages.iter().fold(0, |sum, &(_, iterations)| sum.saturating_add(iterations))
    }
}

impl Ranking {
    /// The part of all time in scalar code that one loop has.
    pub fn share(&self, total: &Total) -> f64 {
        if self.scalar_cycles > 0.0 { total.scalar_cycles / self.scalar_cycles } else { 0.0 }
    }
}
