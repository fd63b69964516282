//! Makes instructions at one point, and above all those that put lanes together into a vector.

use itertools::Itertools;
use vplan_ir::{CastOp, Constant, Flags, Inst, InstKind, Location, Op, Scalar, Type, Value};

use super::editor::Editor;
use super::lanes::{Source, is_whole};

/// Machines interleave the lanes of two registers within each part of this size.
const CHUNK_BITS: u32 = 128;

pub(super) struct Cursor<'a, 'f> {
    pub editor: &'a mut Editor<'f>,
    pub next: Value,
    pub location: Option<Location>,
}

impl<'a, 'f> Cursor<'a, 'f> {
    /// Makes instructions before `next`, with the location of `model`.
    pub fn new(editor: &'a mut Editor<'f>, next: Value, model: Value) -> Self {
        let location =
            [model, editor.after_hints(next)].into_iter().find_map(|value| editor.function().inst(value)?.location);
        Self { editor, next, location }
    }

    pub fn push(&mut self, mut inst: Inst, ty: Type) -> Value {
        inst.location = self.location;
        self.editor.create(inst, ty, self.next)
    }

    /// An operation whose result has the type of its last operand.
    pub fn op(&mut self, op: impl Into<Op>, flags: Flags, operands: &[Value]) -> Value {
        let ty = self.editor.ty(operands[operands.len() - 1]);
        self.push(Inst::new(InstKind::Op(op.into()), operands).with_flags(flags), ty)
    }

    /// Converts a value, unless it has the type already.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        if self.editor.ty(value) == to { value } else { self.push(Inst::new(InstKind::Op(op.into()), &[value]), to) }
    }

    /// Truncates each lane to `bits` bits, or extends it by `extension`.
    pub fn resize(&mut self, value: Value, bits: u32, extension: CastOp) -> Value {
        let ty = self.editor.ty(value);
        let op = if bits < ty.element().bits() { CastOp::Trunc } else { extension };
        self.cast(op, value, ty.with_element(Scalar::Int(bits as u8)))
    }

    /// The part of `vector` that has type `ty` and starts at lane `first`.
    pub fn extract(&mut self, vector: Value, first: u32, ty: Type) -> Value {
        if self.editor.ty(vector) == ty {
            return vector;
        }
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
        self.concatenate(&mut sources);
        self.transpose(&mut sources);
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

    /// Lays short vectors end to end, if one register holds them all. Then one shuffle can take any of their lanes.
    fn concatenate(&mut self, sources: &mut [Source]) {
        loop {
            let vectors = sources.iter().filter_map(|source| source.vector()).unique().collect_vec();
            let Ok(ty) = vectors.iter().map(|&vector| self.editor.ty(vector)).all_equal_value() else { return };
            let count = vectors.len() as u32;
            if count < 2 || !count.is_power_of_two() || ty.bits() < 32 || count * ty.bits() > CHUNK_BITS {
                return;
            }
            for (left, right) in vectors.into_iter().tuples() {
                let both = self.shuffle(left, Some(right), (0..2 * ty.lanes()).map(Some).collect());
                for source in sources.iter_mut() {
                    match *source {
                        Source::Lane(vector, lane) if vector == left => *source = Source::Lane(both, lane),
                        Source::Lane(vector, lane) if vector == right => {
                            *source = Source::Lane(both, ty.lanes() + lane)
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    /// Brings the lanes of many vectors into two, if they are a column of the matrix that has those as its rows.
    ///
    /// Each step interleaves pairs of vectors, in runs twice as long as the step before. The other columns share these shuffles.
    fn transpose(&mut self, sources: &mut [Source]) {
        let mut run = 1;
        loop {
            let vectors = sources.iter().filter_map(|source| source.vector()).unique().collect_vec();
            let Ok(ty) = vectors.iter().map(|&vector| self.editor.ty(vector)).all_equal_value() else { return };
            let chunk = ty.lanes().min(CHUNK_BITS / ty.element().bits().next_power_of_two().max(8));
            if vectors.len() < 4 || !vectors.len().is_power_of_two() || !ty.lanes().is_power_of_two() || run >= chunk {
                return;
            }
            let halves = [0, chunk / 2].map(|start| interleaving(ty.lanes(), chunk, start, run));
            let needed = sources.iter().filter_map(|source| source.lane());
            let Some(picks) = halves.iter().find(|picks| needed.clone().all(|lane| picks.contains(&Some(lane)))) else {
                return;
            };
            for (left, right) in vectors.into_iter().tuples() {
                let both = self.shuffle(left, Some(right), picks.clone());
                for source in sources.iter_mut() {
                    let pick = match *source {
                        Source::Lane(vector, lane) if vector == left => lane,
                        Source::Lane(vector, lane) if vector == right => ty.lanes() + lane,
                        _ => continue,
                    };
                    *source = Source::Lane(both, picks.iter().take_while(|&&other| other != Some(pick)).count() as u32);
                }
            }
            run *= 2;
        }
    }

    /// A vector with each lane that comes from some vector in its place. The other lanes hold anything.
    fn merge_vectors(&mut self, sources: &[Source]) -> Option<Value> {
        let vectors = sources.iter().filter_map(|source| source.vector()).unique().collect_vec();
        let count = sources.len() as u32;
        let mut rest = vectors.as_slice();
        // The vector so far, and the places that it has filled.
        let mut merged: Option<(Value, Vec<Option<u32>>)> = None;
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
            let filled = (0..).zip(&picks).map(|(place, pick)| pick.and(Some(place))).collect_vec();
            let is_ready = right.is_none() && is_whole(self.editor, left, sources);
            let placed = if is_ready { left } else { self.shuffle(left, right, picks) };
            merged = Some(match merged {
                None => (placed, filled),
                Some((earlier, had)) => {
                    let blend = had.iter().zip(&filled).map(|(old, new)| old.or(new.map(|place| count + place)));
                    let all = had.iter().zip(&filled).map(|(old, new)| old.or(*new)).collect();
                    (self.shuffle(earlier, Some(placed), blend.collect()), all)
                }
            });
        }
        merged.map(|(vector, _)| vector)
    }

    /// The block may have this shuffle already. Then that one is used, and is moved up if it comes too late.
    pub fn shuffle(&mut self, left: Value, right: Option<Value>, picks: Box<[Option<u32>]>) -> Value {
        let ty = self.editor.ty(left);
        let right = right.unwrap_or_else(|| self.editor.constant(ty, Constant::Poison));
        let result = Type::vector(ty.element(), picks.len() as u32);
        let wanted = Inst::new(InstKind::Shuffle(picks), &[left, right]);
        let editor = &*self.editor;
        let is_twin = |&user: &Value| {
            let inst = editor.inst(user);
            let is_near = user != self.next && editor.block(user) == editor.block(self.next);
            is_near && inst.operands == wanted.operands && inst.kind == wanted.kind
        };
        let Some(twin) = editor.block(left).and_then(|_| editor.users(left).into_iter().find(is_twin)) else {
            return self.push(wanted, result);
        };
        if editor.rank(twin) > editor.rank(self.next) {
            self.editor.move_before(twin, self.next);
        }
        twin
    }

    pub fn constant(&mut self, ty: Type, lanes: &[Option<u64>]) -> Value {
        // A lane that may hold anything takes the value of the others.
        let constant = match lanes.iter().flatten().all_equal_value() {
            Ok(&bits) => Constant::Bits(bits),
            Err(None) => Constant::Poison,
            Err(Some(_)) => Constant::Lanes(lanes.into()),
        };
        self.editor.constant(ty, constant)
    }

    fn index(&mut self, lane: u32) -> Value {
        self.editor.constant(Scalar::I64.into(), Constant::Bits(lane.into()))
    }
}

/// The picks that take runs of lanes from two vectors in turn. Within each chunk, they begin at `start`.
fn interleaving(lanes: u32, chunk: u32, start: u32, run: u32) -> Box<[Option<u32>]> {
    let pick = |place: u32| {
        let within = place % chunk;
        let side = within / run % 2;
        Some(side * lanes + place - within + start + within / (2 * run) * run + within % run)
    };
    (0..lanes).map(pick).collect()
}
