//! Finds what each variable holds at the start of the blocks that it is live into.
//!
//! Each such pair of a variable and a block starts out as a phi. A phi is *trivial* if all its edges bring one value, or
//! the phi itself. That value was then defined on every path to the block, so it dominates the block and can take the
//! phi's place. Every step is a loop over a list, so the stack does not grow with the function.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Read, Variable};
use crate::analysis::Cfg;
use crate::{Block, Value};

/// Where a variable gets its value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// It has not been assigned.
    Nothing,
    /// A value that is no placeholder.
    Value(Value),
    /// What this variable holds at the start of this block.
    Phi(Variable, Block),
}

type Key = (Variable, Block);

struct LiveIn {
    /// One for each edge into the block; `None` for an edge that cannot be reached.
    incoming: SmallVec<[Option<Source>; 2]>,
    /// What takes its place, if it needs no phi.
    replacement: Option<Source>,
}

pub(super) struct LiveIns {
    all: FxHashMap<Key, LiveIn>,
    /// Those that have no replacement, by their blocks in reverse post-order, and then by their variables.
    phis: Vec<Key>,
}

impl LiveIns {
    /// `latest` has what each block leaves in the variables that it assigns or reads.
    pub fn new(cfg: &Cfg, latest: &FxHashMap<Key, Value>, reads: &[Read]) -> Self {
        let mut this = Self::collect(cfg, latest, reads);
        this.phis.sort_by_cached_key(|&(variable, block)| (cfg.position(block), variable));
        this.remove_unassigned();
        this.remove_trivial();
        this
    }

    /// What a read finds.
    pub fn source_of(&self, read: &Read) -> Source {
        self.resolve(Source::Phi(read.variable, read.block))
    }

    /// The phis that are needed, each with what it takes from the predecessors of its block.
    pub fn phis(&self) -> impl Iterator<Item = (Variable, Block, impl Iterator<Item = Source>)> {
        self.phis.iter().map(|key| {
            let sources = self.all[key].incoming.iter().map(|edge| self.resolve(edge.unwrap_or(Source::Nothing)));
            (key.0, key.1, sources)
        })
    }

    /// Walks back from each read to the assignments that reach it.
    fn collect(cfg: &Cfg, latest: &FxHashMap<Key, Value>, reads: &[Read]) -> Self {
        let placeholders: FxHashMap<Value, Source> =
            reads.iter().map(|read| (read.placeholder, Source::Phi(read.variable, read.block))).collect();
        let at_end = |variable: Variable, block: Block| match latest.get(&(variable, block)) {
            Some(value) => placeholders.get(value).copied().unwrap_or(Source::Value(*value)),
            None => Source::Phi(variable, block),
        };
        let mut this = Self { all: FxHashMap::default(), phis: Vec::new() };
        let mut pending: Vec<Key> = reads.iter().map(|read| (read.variable, read.block)).collect();
        while let Some(key @ (variable, block)) = pending.pop() {
            if this.all.contains_key(&key) {
                continue;
            }
            let edges = cfg.predecessors(block).iter();
            let incoming = edges.map(|&from| cfg.is_reachable(from).then(|| at_end(variable, from))).collect();
            let live_in = LiveIn { incoming, replacement: None };
            pending.extend(live_in.operands());
            this.all.insert(key, live_in);
            this.phis.push(key);
        }
        this
    }

    /// Removes those that no assigned value flows into. In a cycle with several entries, they would not be trivial.
    fn remove_unassigned(&mut self) {
        let mut users: FxHashMap<Key, SmallVec<[Key; 2]>> = FxHashMap::default();
        let mut assigned: Vec<Key> = Vec::new();
        for (&key, live_in) in &mut self.all {
            live_in.replacement = Some(Source::Nothing);
            live_in.operands().for_each(|operand| users.entry(operand).or_default().push(key));
            if live_in.incoming.iter().any(|edge| matches!(edge, Some(Source::Value(_)))) {
                assigned.push(key);
            }
        }
        while let Some(key) = assigned.pop() {
            self.replace(key, None);
            assigned.extend(users.remove(&key).unwrap_or_default());
        }
        self.phis.retain(|key| self.all[key].replacement.is_none());
    }

    /// One sweep settles code without loops. The phi of a loop may have to wait a sweep for those inside the loop.
    fn remove_trivial(&mut self) {
        loop {
            let candidates = std::mem::take(&mut self.phis);
            for &key in &candidates {
                match self.only_source(key) {
                    Some(source) => self.replace(key, Some(source)),
                    None => self.phis.push(key),
                }
            }
            if self.phis.len() == candidates.len() {
                return;
            }
        }
    }

    /// The one source of a trivial phi.
    fn only_source(&mut self, key: Key) -> Option<Source> {
        let mut only: Option<Source> = None;
        for edge in 0..self.all[&key].incoming.len() {
            let Some(source) = self.all[&key].incoming[edge] else { continue };
            let source = self.resolve_and_shorten(source);
            if source != Source::Phi(key.0, key.1) && *only.get_or_insert(source) != source {
                return None;
            }
        }
        only
    }

    fn resolve(&self, mut source: Source) -> Source {
        while let Some((_, next)) = self.step(source) {
            source = next;
        }
        source
    }

    /// The same, and points each replacement on the way at the result, so that no chain is walked twice.
    fn resolve_and_shorten(&mut self, mut source: Source) -> Source {
        let result = self.resolve(source);
        while let Some((key, next)) = self.step(source) {
            self.replace(key, Some(result));
            source = next;
        }
        result
    }

    /// If a source has been replaced, its key and its replacement.
    fn step(&self, source: Source) -> Option<(Key, Source)> {
        let key = source.key()?;
        Some((key, self.all[&key].replacement?))
    }

    fn replace(&mut self, key: Key, replacement: Option<Source>) {
        self.all.entry(key).and_modify(|live_in| live_in.replacement = replacement);
    }
}

impl LiveIn {
    /// The other live-ins that its edges bring.
    fn operands(&self) -> impl Iterator<Item = Key> {
        self.incoming.iter().flatten().filter_map(|source| source.key())
    }
}

impl Source {
    fn key(self) -> Option<Key> {
        if let Self::Phi(variable, block) = self { Some((variable, block)) } else { None }
    }
}
