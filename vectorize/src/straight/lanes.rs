//! Where the lanes of a bundle are to be had.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::{Constant, InstKind, Value, ValueDef};

use super::editor::Editor;
use crate::Reuse;

/// One lane of a vector that is to be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// These bits, or poison.
    Constant(Option<u64>),
    /// A lane of a vector.
    Lane(Value, u32),
    Scalar(Value),
}

impl Source {
    pub fn vector(self) -> Option<Value> {
        if let Self::Lane(vector, _) = self { Some(vector) } else { None }
    }

    /// Its lane in the vector that it comes from.
    pub fn lane(self) -> Option<u32> {
        if let Self::Lane(_, lane) = self { Some(lane) } else { None }
    }

    /// The instruction or argument that it comes from.
    pub fn value(self) -> Option<Value> {
        if let Self::Lane(value, _) | Self::Scalar(value) = self { Some(value) } else { None }
    }
}

/// The loads that have become part of a vector. Unlike other members they stay, since loading again is cheaper than
/// extracting.
#[derive(Default)]
pub(super) struct Loaded(FxHashMap<Value, SmallVec<[(Value, u32); 1]>>);

impl Loaded {
    pub fn add(&mut self, editor: &Editor<'_>, load: Value, vector: Value, first_lane: u32) {
        let holders = self.0.entry(load).or_default();
        holders.retain(|&mut (vector, _)| editor.function().has_value(vector));
        holders.push((vector, first_lane));
    }

    /// The vectors that hold a load, the newest first.
    fn holders(&self, editor: &Editor<'_>, load: Value) -> impl Iterator<Item = (Value, u32)> {
        let all = self.0.get(&load).into_iter().flatten().rev().copied();
        all.filter(|&(vector, _)| editor.is_placed(vector))
    }

    pub fn has(&self, editor: &Editor<'_>, load: Value) -> bool {
        self.holders(editor, load).next().is_some()
    }

    /// The vector, and the first lane in it, that holds `value` for the instruction `user`.
    pub fn holder(&self, editor: &Editor<'_>, value: Value, user: Value) -> Option<(Value, u32)> {
        // A vector is in the block of its loads, which dominates the user's.
        let is_ready = |&(vector, _): &(Value, u32)| {
            editor.block(vector) != editor.block(user) || editor.rank(vector) < editor.rank(user)
        };
        self.holders(editor, value).find(is_ready).or_else(|| extracted(editor, value))
    }

    /// How a bundle can be made from vectors alone, if it can.
    pub fn reuse(&self, editor: &Editor<'_>, bundle: &[Value], user: Value) -> Option<Reuse> {
        if !bundle.iter().all(|&value| self.holder(editor, value, user).is_some()) {
            return None;
        }
        let sources = self.sources(editor, bundle, user);
        match sources.iter().map(|source| source.vector()).all_equal_value().ok() {
            Some(vector) if is_whole(editor, vector?, &padded(sources.clone(), None)) => Some(Reuse::AsItIs),
            Some(vector) => vector.map(|_| Reuse::Shuffled),
            None => sources.iter().all(|source| source.vector().is_some()).then_some(Reuse::Collected),
        }
    }

    /// The lanes of a bundle, as the instruction `user` can have them.
    pub fn sources(&self, editor: &Editor<'_>, bundle: &[Value], user: Value) -> Vec<Source> {
        let holders = bundle.iter().map(|&value| self.holder(editor, value, user)).collect_vec();
        let mut sources = Vec::new();
        for (&value, &holder) in bundle.iter().zip(&holders) {
            // One element is cheaper from memory than from a vector that gives nothing else.
            let is_shared = |vector: Value| {
                let mut others = bundle.iter().zip(&holders).filter(|(other, _)| **other != value);
                others.any(|(_, holder)| holder.is_some_and(|(other, _)| other == vector))
            };
            let holder = holder.filter(|&(vector, _)| !self.0.contains_key(&value) || is_shared(vector));
            let (whole, first) = holder.unwrap_or((value, 0));
            sources.extend((first..first + editor.ty(value).lanes()).map(|lane| source_of(editor, whole, lane)));
        }
        sources
    }
}

/// The vector that a value is a part of, and the lane at which it starts there.
pub(super) fn extracted(editor: &Editor<'_>, value: Value) -> Option<(Value, u32)> {
    let inst = editor.function().inst(value).filter(|_| !editor.function().is_scalable(value))?;
    let (first, count) = match &inst.kind {
        InstKind::Extract => (u32::try_from(editor.function().constant_bits(inst.operands[1])?).ok()?, 1),
        InstKind::Shuffle(picks) if picks.iter().tuple_windows().all(|(a, b)| a.map(|a| a + 1) == *b) => {
            (picks[0]?, picks.len() as u32)
        }
        _ => return None,
    };
    (first.checked_add(count)? <= editor.ty(inst.operands[0]).lanes()).then_some((inst.operands[0], first))
}

/// One lane of a vector, or a scalar.
pub(super) fn source_of(editor: &Editor<'_>, value: Value, lane: u32) -> Source {
    match editor.function().def(value) {
        ValueDef::Constant(Constant::Bits(bits)) => Source::Constant(Some(*bits)),
        ValueDef::Constant(Constant::Lanes(lanes)) => Source::Constant(lanes[lane as usize]),
        ValueDef::Constant(Constant::Poison) => Source::Constant(None),
        ValueDef::Constant(Constant::Undef) => Source::Constant(Some(0)),
        _ if editor.ty(value).is_vector() => Source::Lane(value, lane),
        _ => Source::Scalar(value),
    }
}

/// These lanes, and then `bits` up to a power of two. LLVM takes other vectors apart wherever they pass from block to block.
pub(super) fn padded(mut sources: Vec<Source>, bits: Option<u64>) -> Vec<Source> {
    sources.resize(sources.len().next_power_of_two(), Source::Constant(bits));
    sources
}

/// Whether `vector` has the lanes that it gives to `sources` in their places already.
pub(super) fn is_whole(editor: &Editor<'_>, vector: Value, sources: &[Source]) -> bool {
    let is_in_place =
        |(place, &source): (u32, &Source)| source.vector() != Some(vector) || source == Source::Lane(vector, place);
    editor.ty(vector).lanes() as usize == sources.len() && (0..).zip(sources).all(is_in_place)
}
