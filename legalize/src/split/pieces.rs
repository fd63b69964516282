//! What stands for each value that is split, and any run of its lanes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::{Block, Builder, Constant, Inst, InstKind, Scalar, Type, Value, ValueDef};

pub(super) type Lanes = Range<u32>;

/// How many lanes of `element` a register holds.
pub(super) fn fitting_lanes(element: Scalar, register_bits: u32) -> u32 {
    register_bits / element.bits().next_power_of_two().max(8)
}

/// The runs of `each` lanes that make up `count`. The last may be shorter.
pub(super) fn runs(count: u32, each: u32) -> impl Iterator<Item = Lanes> {
    (0..count).step_by(each as usize).map(move |first| first..count.min(first + each))
}

pub(super) struct Pieces {
    register_bits: u32,
    /// From the lowest lanes up. A scalar has one, and a store none.
    replaced: SecondaryMap<Value, Vec<Value>>,
    /// Slices that have been made. One serves only its own block, which is sure to come after its source.
    slices: FxHashMap<(Block, Value, Lanes), Value>,
}

impl Pieces {
    pub fn new(register_bits: u32) -> Self {
        Self { register_bits, replaced: SecondaryMap::new(), slices: FxHashMap::default() }
    }

    pub fn fitting(&self, ty: Type) -> u32 {
        fitting_lanes(ty.element(), self.register_bits)
    }

    pub fn fits(&self, ty: Type) -> bool {
        ty.lanes() <= self.fitting(ty)
    }

    /// The lanes of each register that a value of this type fills.
    pub fn registers(&self, ty: Type) -> impl Iterator<Item = Lanes> + use<> {
        runs(ty.lanes(), self.fitting(ty))
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty()
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        self.replaced.contains_key(value)
    }

    pub fn replace(&mut self, value: Value, pieces: Vec<Value>) {
        self.replaced.insert(value, pieces);
    }

    /// The same with pieces of any size, which are joined until they fill their registers.
    pub fn replace_and_join(&mut self, ir: &mut Builder<'_>, value: Value, pieces: Vec<Value>) {
        self.replace(value, pieces);
        let joined = self.registers(ir.ty(value)).map(|lanes| self.slice(ir, value, lanes)).collect();
        self.replace(value, joined);
    }

    /// A value that is not split is its own piece.
    pub fn of(&self, value: Value) -> Vec<Value> {
        self.replaced.get(value).cloned().unwrap_or_else(|| vec![value])
    }

    /// The lanes in each piece of a vector, but for the last.
    pub fn lanes_in_each(&self, ir: &Builder<'_>, vector: Value) -> u32 {
        match self.replaced.get(vector).map(Vec::as_slice) {
            Some([first, _, ..]) => ir.ty(*first).lanes(),
            _ => self.fitting(ir.ty(vector)),
        }
    }

    /// The piece that has a lane, and the number of its first lane.
    pub fn holding(&self, ir: &Builder<'_>, vector: Value, lane: u32) -> (Value, u32) {
        let mut first = 0;
        for &piece in self.replaced.get(vector).into_iter().flatten() {
            if lane < first + ir.ty(piece).lanes() {
                return (piece, first);
            }
            first += ir.ty(piece).lanes();
        }
        (vector, 0)
    }

    /// All of a value that fits.
    pub fn whole(&mut self, ir: &mut Builder<'_>, value: Value) -> Value {
        self.slice(ir, value, 0..ir.ty(value).lanes())
    }

    /// These lanes of a value, which must fit a register. A scalar stands for all lanes.
    pub fn slice(&mut self, ir: &mut Builder<'_>, value: Value, lanes: Lanes) -> Value {
        if !ir.ty(value).is_vector() {
            return self.holding(ir, value, 0).0;
        }
        let (piece, first) = self.holding(ir, value, lanes.start);
        if lanes == (first..first + ir.ty(piece).lanes()) {
            return piece;
        }
        let key = (ir.block, value, lanes.clone());
        if let Some(&known) = self.slices.get(&key) {
            return known;
        }
        let made = self.cut(ir, value, lanes);
        self.slices.insert(key, made);
        made
    }

    /// Goes by halves, since those are the steps in which machines widen and narrow lanes.
    fn cut(&mut self, ir: &mut Builder<'_>, vector: Value, lanes: Lanes) -> Value {
        let count = lanes.len() as u32;
        let ty = Type::vector(ir.ty(vector).element(), count);
        let (piece, first) = self.holding(ir, vector, lanes.start);
        let end = first + ir.ty(piece).lanes();
        match ir.function.def(vector) {
            ValueDef::Constant(Constant::Lanes(all)) => {
                let own = all[lanes.start as usize..lanes.end as usize].into();
                return ir.function.constant(ty, Constant::Lanes(own));
            }
            ValueDef::Constant(same_in_all) => return ir.function.constant(ty, same_in_all.clone()),
            // Only dead code can use a value before it is split.
            _ if !self.fits(ir.ty(piece)) => return ir.poison(ty),
            _ => {}
        }
        if lanes.end > end {
            let middle = lanes.start + count.next_power_of_two() / 2;
            let low = self.slice(ir, vector, lanes.start..middle);
            let high = self.slice(ir, vector, middle..lanes.end);
            return shuffle(ir, low, high, (0..count).map(Some));
        }
        let start_of_pair = first + (lanes.start - first) / (2 * count) * (2 * count);
        let pair = start_of_pair..start_of_pair + 2 * count;
        if count.is_power_of_two() && lanes.end <= pair.end && pair.end <= end && pair != (first..end) {
            let pair = self.slice(ir, vector, pair);
            return ir.permute(pair, lanes.map(|lane| lane - start_of_pair));
        }
        ir.permute(piece, lanes.map(|lane| lane - first))
    }
}

/// Picks lanes of two vectors that may differ in length, laid end to end.
pub(super) fn shuffle(
    ir: &mut Builder<'_>,
    left: Value,
    right: Value,
    picks: impl Iterator<Item = Option<u32>>,
) -> Value {
    let left_lanes = ir.ty(left).lanes();
    let length = left_lanes.max(ir.ty(right).lanes());
    let [left, right] = [left, right].map(|side| padded(ir, side, length));
    let picks = picks.map(|pick| pick.map(|pick| if pick < left_lanes { pick } else { pick - left_lanes + length }));
    push_shuffle(ir, left, right, picks.collect())
}

fn padded(ir: &mut Builder<'_>, vector: Value, length: u32) -> Value {
    let ty = ir.ty(vector);
    if ty.lanes() == length {
        return vector;
    }
    let unused = ir.poison(ty);
    push_shuffle(ir, vector, unused, (0..length).map(|lane| (lane < ty.lanes()).then_some(lane)).collect())
}

fn push_shuffle(ir: &mut Builder<'_>, left: Value, right: Value, picks: Box<[Option<u32>]>) -> Value {
    let ty = Type::vector(ir.ty(left).element(), picks.len() as u32);
    ir.push(Inst::new(InstKind::Shuffle(picks), &[left, right]), ty)
}
