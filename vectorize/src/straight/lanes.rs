//! Where the lanes of a bundle are to be had, and the instructions that put them into one vector.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Constant, Inst, InstKind, Location, Scalar, Type, Value, ValueDef};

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

    /// The instruction or argument that it comes from.
    pub fn value(self) -> Option<Value> {
        if let Self::Lane(value, _) | Self::Scalar(value) = self { Some(value) } else { None }
    }
}

/// The loads that have become part of a vector. Unlike other members they stay, since loading again is cheaper than
/// extracting.
#[derive(Default)]
pub(super) struct Loaded(FxHashMap<Value, (Value, u32)>);

impl Loaded {
    pub fn add(&mut self, load: Value, vector: Value, first_lane: u32) {
        self.0.insert(load, (vector, first_lane));
    }

    /// The vector, and the first lane in it, that holds `value` for the instruction `user`.
    pub fn holder(&self, editor: &Editor<'_>, value: Value, user: Value) -> Option<(Value, u32)> {
        if let Some(&(vector, lane)) = self.0.get(&value) {
            // The vector is in the block of the load, which dominates the user's.
            let is_ready = editor.block(vector)? != editor.block(user)? || editor.rank(vector) < editor.rank(user);
            return is_ready.then_some((vector, lane));
        }
        let inst = editor.function().inst(value)?;
        let (first, count) = match &inst.kind {
            InstKind::Extract => (u32::try_from(editor.function().constant_bits(inst.operands[1])?).ok()?, 1),
            InstKind::Shuffle(picks) if picks.iter().tuple_windows().all(|(a, b)| a.map(|a| a + 1) == *b) => {
                (picks[0]?, picks.len() as u32)
            }
            _ => return None,
        };
        (first.checked_add(count)? <= editor.ty(inst.operands[0]).lanes()).then_some((inst.operands[0], first))
    }

    /// How a bundle can be made from vectors alone, if it can.
    pub fn reuse(&self, editor: &Editor<'_>, bundle: &[Value], user: Value) -> Option<Reuse> {
        if !bundle.iter().all(|&value| self.holder(editor, value, user).is_some()) {
            return None;
        }
        let sources = self.sources(editor, bundle, user);
        match sources.iter().map(|source| source.vector()).all_equal_value().ok() {
            Some(vector) if is_whole(editor, vector?, &sources) => Some(Reuse::AsItIs),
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

/// Whether `vector` has the lanes that it gives to `sources` in their places already.
fn is_whole(editor: &Editor<'_>, vector: Value, sources: &[Source]) -> bool {
    let is_in_place =
        |(place, &source): (u32, &Source)| source.vector() != Some(vector) || source == Source::Lane(vector, place);
    editor.ty(vector).lanes() as usize == sources.len() && (0..).zip(sources).all(is_in_place)
}

/// Makes instructions at one point.
pub(super) struct Cursor<'a, 'f> {
    pub editor: &'a mut Editor<'f>,
    pub next: Value,
    pub location: Option<Location>,
}

impl Cursor<'_, '_> {
    pub fn push(&mut self, mut inst: Inst, ty: Type) -> Value {
        inst.location = self.location;
        self.editor.create(inst, ty, self.next)
    }

    /// The part of `vector` that has type `ty` and starts at lane `first`.
    pub fn extract(&mut self, vector: Value, first: u32, ty: Type) -> Value {
        if ty.is_vector() {
            return self.shuffle(vector, None, (first..first + ty.lanes()).map(Some).collect());
        }
        let index = self.index(first);
        self.push(Inst::new(InstKind::Extract, &[vector, index]), ty)
    }

    /// A vector of these lanes: first those of other vectors, then the constants, then the scalars.
    pub fn assemble(&mut self, element: Scalar, mut sources: Vec<Source>) -> Value {
        let ty = Type::vector(element, sources.len() as u32);
        let scalars = sources.iter().copied().filter(|source| matches!(source, Source::Scalar(_))).collect_vec();
        let mut distinct = scalars.iter().copied().unique().collect_vec();
        if distinct.len() < scalars.len() {
            // A scalar goes in once, and a shuffle copies it.
            distinct.resize(sources.len(), Source::Constant(None));
            let packed = self.assemble(element, distinct.clone());
            for source in sources.iter_mut().filter(|source| matches!(source, Source::Scalar(_))) {
                *source = Source::Lane(packed, distinct.iter().take_while(|other| *other != source).count() as u32);
            }
        }
        let constants = sources.iter().map(|&source| if let Source::Constant(bits) = source { bits } else { None });
        let constants = constants.collect_vec();
        let mut vector = self.constant(ty, &constants);
        if let Some(merged) = self.merge_vectors(&sources) {
            let picks = (0..).zip(&constants).map(|(place, bits)| Some(place + ty.lanes() * u32::from(bits.is_some())));
            let has_constants = constants.iter().any(Option::is_some);
            vector = if has_constants { self.shuffle(merged, Some(vector), picks.collect()) } else { merged };
        }
        for (place, &source) in (0..).zip(&sources) {
            if let Source::Scalar(scalar) = source {
                let index = self.index(place);
                vector = self.push(Inst::new(InstKind::Insert, &[vector, scalar, index]), ty);
            }
        }
        vector
    }

    /// A vector with each lane that comes from some vector in its place. The other lanes hold anything.
    fn merge_vectors(&mut self, sources: &[Source]) -> Option<Value> {
        let vectors = sources.iter().filter_map(|source| source.vector()).unique().collect_vec();
        let count = sources.len() as u32;
        let mut rest = vectors.as_slice();
        let mut merged = None;
        while let Some(&left) = rest.split_off_first() {
            let right = rest.first().copied().filter(|&right| self.editor.ty(right) == self.editor.ty(left));
            rest = &rest[usize::from(right.is_some())..];
            let lanes = self.editor.ty(left).lanes();
            let picks = sources.iter().map(|&source| match source {
                Source::Lane(vector, lane) if vector == left => Some(lane),
                Source::Lane(vector, lane) if Some(vector) == right => Some(lanes + lane),
                _ => None,
            });
            let picks: Box<[Option<u32>]> = picks.collect();
            let blend =
                (0..).zip(&picks).map(|(place, pick)| Some(place + count * u32::from(pick.is_some()))).collect();
            let is_ready = right.is_none() && is_whole(self.editor, left, sources);
            let placed = if is_ready { left } else { self.shuffle(left, right, picks) };
            merged = Some(merged.map_or(placed, |merged| self.shuffle(merged, Some(placed), blend)));
        }
        merged
    }

    pub fn shuffle(&mut self, left: Value, right: Option<Value>, picks: Box<[Option<u32>]>) -> Value {
        let ty = self.editor.ty(left);
        let right = right.unwrap_or_else(|| self.editor.constant(ty, Constant::Poison));
        let result = Type::vector(ty.element(), picks.len() as u32);
        self.push(Inst::new(InstKind::Shuffle(picks), &[left, right]), result)
    }

    pub fn constant(&mut self, ty: Type, lanes: &[Option<u64>]) -> Value {
        let constant = match lanes.iter().all_equal_value() {
            Ok(&Some(bits)) => Constant::Bits(bits),
            Ok(None) => Constant::Poison,
            Err(_) => Constant::Lanes(lanes.into()),
        };
        self.editor.constant(ty, constant)
    }

    fn index(&mut self, lane: u32) -> Value {
        self.editor.constant(Scalar::I64.into(), Constant::Bits(lane.into()))
    }
}
