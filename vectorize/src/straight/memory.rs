//! Where loads and stores are, and which of them may touch the same byte.
//!
//! All answers come from the function as it was before the pass. No edit changes what a value is, so they stay true.
//! Only a rehearsal gets answers that are [assumed](Aliases::Assumed).

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::analysis::{Aliasing, Cfg, Expr, Footprint, LoopId, Loops, Scev};
use vplan_ir::{Access, Block, Function, GepStep, Inst, InstKind, Scalar, Type, Value, ValueDef, sign_extend};

use super::editor::Editor;

/// How many steps of address arithmetic are followed back.
const MAX_STEPS: usize = 64;

/// Addresses with one base are a constant distance apart, and come from one pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Base(u32);

/// The bytes of one load or store.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub base: Base,
    pub offset: i64,
    pub ty: Type,
    /// Its address in the function as it was.
    pub pointer: Value,
}

impl Place {
    pub fn end(self) -> i64 {
        self.offset + i64::from(self.ty.bits().div_ceil(8))
    }

    /// The same bytes, so many further on.
    pub fn moved(self, bytes: i64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// Whether it shares a byte with another place of its base.
    pub fn overlaps(self, other: Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    /// Whether its elements lie in memory as they would in a longer vector.
    pub fn is_dense(self) -> bool {
        matches!(self.ty.element().bits(), 8 | 16 | 32 | 64)
    }

    /// Whether one vector can hold this and then `next`.
    pub fn adjoins(self, next: Self) -> bool {
        self.is_dense() && (self.base, self.end(), self.ty.element()) == (next.base, next.offset, next.ty.element())
    }
}

/// That the address of the base `to`, less that of the base `from`, does not lie strictly between `low` and `high`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub from: Base,
    pub to: Base,
    pub low: i64,
    pub high: i64,
    /// One address of each base, in any order.
    pub pointers: [Value; 2],
}

impl Gap {
    /// The one that keeps two places apart.
    fn between(a: Place, b: Place) -> Self {
        let (from, to) = if a.base < b.base { (a, b) } else { (b, a) };
        let pointers = [from.pointer, to.pointer];
        Self { from: from.base, to: to.base, low: from.offset - to.end(), high: from.end() - to.offset, pointers }
    }

    /// The same fact with its bases in their usual order.
    pub fn ordered(self) -> Self {
        if self.from < self.to {
            self
        } else {
            Self { from: self.to, to: self.from, low: -self.high, high: -self.low, ..self }
        }
    }

    /// One gap that covers two of the same bases.
    pub fn hull(self, other: Self) -> Option<Self> {
        let hull = Self { low: self.low.min(other.low), high: self.high.max(other.high), ..self };
        hull.covers(other).then_some(hull)
    }

    fn covers(self, other: Self) -> bool {
        (self.from, self.to) == (other.from, other.to) && self.low <= other.low && other.high <= self.high
    }
}

/// How accesses are treated that only a run-time check could tell apart.
pub(super) enum Aliases {
    /// They keep their order.
    Proved,
    /// They are taken to be apart, to learn what checks would gain. Code that is made so must be undone. These are the gaps
    /// that the current tree has relied on.
    Assumed(Vec<Gap>),
}

type LoadIndex = FxHashMap<(Base, i64, Scalar), SmallVec<[Value; 1]>>;

pub(super) struct Memory<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    loops: &'f Loops,
    scev: Scev<'f>,
    aliasing: Aliasing<'f>,
    /// By the first pointer, and by the part of the address that is no constant.
    bases: FxHashMap<(Value, Option<Expr>), Base>,
    places: FxHashMap<Value, Option<Place>>,
    footprints: FxHashMap<Value, Footprint>,
    loads: FxHashMap<Block, LoadIndex>,
    strides: FxHashMap<(LoopId, Base), Option<i64>>,
    /// What a run-time check has shown on the way into a block.
    pub checked: FxHashMap<Block, Vec<Gap>>,
    pub aliases: Aliases,
    /// Whether the current tree has kept two accesses in their order, which a check might have told apart.
    pub has_missed_check: bool,
}

/// The facts of a plain load or store.
pub(super) fn access_of(inst: &Inst) -> Option<Access> {
    let (InstKind::Load(access) | InstKind::Store(access)) = inst.kind else { return None };
    (!access.is_speculative).then_some(access)
}

impl<'f> Memory<'f> {
    pub fn new(function: &'f Function, cfg: &'f Cfg, loops: &'f Loops, aliasing: Aliasing<'f>) -> Self {
        Self {
            function,
            cfg,
            loops,
            scev: Scev::outside_loops(function, cfg, loops),
            aliasing,
            bases: FxHashMap::default(),
            places: FxHashMap::default(),
            footprints: FxHashMap::default(),
            loads: FxHashMap::default(),
            strides: FxHashMap::default(),
            checked: FxHashMap::default(),
            aliases: Aliases::Proved,
            has_missed_check: false,
        }
    }

    /// The place of a plain load or store of a type that a vector can hold.
    pub fn place(&mut self, access: Value) -> Option<Place> {
        if let Some(&known) = self.places.get(&access) {
            return known;
        }
        let function = self.function;
        let inst = function.has_value(access).then(|| function.inst(access))??;
        access_of(inst)?;
        let pointer = inst.operands[0];
        let ty = function.ty(inst.operands.get(1).copied().unwrap_or(access));
        let (base, offset) = self.address(pointer);
        // Far from the ends of `i64`, sums and differences of offsets do not wrap.
        let is_usable = ty.element().is_element() && !ty.is_scalable() && offset.unsigned_abs() < 1 << 60;
        let place = is_usable.then_some(Place { base, offset, ty, pointer });
        self.places.insert(access, place);
        place
    }

    /// Notes that the new `access` starts where `first` does.
    pub fn add(&mut self, access: Value, ty: Type, first: Value) {
        let place = self.place(first).map(|place| Place { ty, ..place });
        self.places.insert(access, place);
    }

    /// The bytes by which a place is likely to move in each iteration of a loop. Only costs may rely on it.
    pub fn stride(&mut self, id: LoopId, place: Place) -> Option<i64> {
        *self.strides.entry((id, place.base)).or_insert_with(|| {
            let mut scev = Scev::new(self.function, self.cfg, self.loops, id);
            let address = scev.of(place.pointer);
            let step = scev.affine(&address, &mut Vec::new())?.step.as_signed()?;
            i32::try_from(step).ok().map(i64::from)
        })
    }

    /// A scalar load in `block` that has not been erased.
    pub fn load_at(&mut self, editor: &Editor<'_>, block: Block, key: (Base, i64, Scalar)) -> Option<Value> {
        if !self.loads.contains_key(&block) {
            let function = self.function;
            let mut index = LoadIndex::default();
            for (load, _) in function.body(block).filter(|(_, inst)| matches!(inst.kind, InstKind::Load(_))) {
                if let Some(place) = self.place(load).filter(|place| !place.ty.is_vector()) {
                    index.entry((place.base, place.offset, place.ty.element())).or_default().push(load);
                }
            }
            self.loads.insert(block, index);
        }
        let loads = self.loads.get_mut(&block)?.get(&key)?;
        loads.iter().take(MAX_STEPS).copied().find(|&load| editor.is_placed(load))
    }

    /// Whether two instructions that touch memory, of which one writes, may touch the same byte. `a` is the earlier.
    pub fn may_overlap(&mut self, editor: &Editor<'_>, a: Value, b: Value) -> bool {
        let Some((left, right)) = self.place(a).zip(self.place(b)) else { return true };
        if left.base == right.base {
            return left.overlaps(right);
        }
        for (value, place) in [(a, left), (b, right)] {
            self.footprints.entry(value).or_insert_with(|| {
                let access = access_of(editor.inst(value)).expect("only an access has a place");
                self.aliasing.footprint(place.pointer, &access, &[])
            });
        }
        let earlier = &self.footprints[&a];
        let later = &self.footprints[&b];
        let may_alias = match editor.inst(a).kind {
            InstKind::Load(_) => self.aliasing.may_overwrite(earlier, later),
            _ => self.aliasing.may_conflict(earlier, later),
        };
        may_alias && !self.has_gap(editor.block(a), Gap::between(left, right))
    }

    fn has_gap(&mut self, block: Option<Block>, needed: Gap) -> bool {
        if block.and_then(|block| self.checked.get(&block)).into_iter().flatten().any(|gap| gap.covers(needed)) {
            return true;
        }
        match &mut self.aliases {
            Aliases::Assumed(gaps) => {
                gaps.push(needed);
                true
            }
            Aliases::Proved => {
                self.has_missed_check = true;
                false
            }
        }
    }

    /// Forgets what the last tree has assumed or missed.
    pub fn start_tree(&mut self) {
        self.has_missed_check = false;
        if let Aliases::Assumed(gaps) = &mut self.aliases {
            gaps.clear();
        }
    }

    /// What the current tree has taken for granted.
    pub fn assumed_gaps(&self) -> &[Gap] {
        match &self.aliases {
            Aliases::Assumed(gaps) => gaps,
            Aliases::Proved => &[],
        }
    }

    /// The base of a pointer, unless an edit has made that.
    pub fn old_base(&mut self, pointer: Value) -> Option<Base> {
        self.function.has_value(pointer).then(|| self.address(pointer).0)
    }

    /// The base of a pointer, and its offset from that.
    pub fn address(&mut self, pointer: Value) -> (Base, i64) {
        let mut root = pointer;
        let mut offset = 0_i64;
        let mut varying = None;
        for _ in 0..MAX_STEPS {
            let (source, bytes) = match self.function.def(root) {
                ValueDef::GlobalOffset { base, bytes } => (*base, Some(*bytes)),
                ValueDef::Inst(inst) if let InstKind::Gep(gep) = &inst.kind => {
                    (inst.operands[0], self.constant_offset(&gep.steps, &inst.operands[1..]))
                }
                _ => break,
            };
            match bytes {
                _ if varying.is_some() => {}
                Some(bytes) => offset = offset.wrapping_add(bytes),
                None => varying = Some(root),
            }
            root = source;
        }
        let rest = varying.map(|varying| {
            let mut expr = self.scev.of(varying);
            // Two short pointers that are a few bytes apart are so whether or not their sums have wrapped.
            if self.function.attrs.has_short_pointers {
                expr = expr.unwrapped_address();
            }
            offset = offset.wrapping_add(expr.offset());
            expr.plus(expr.offset().wrapping_neg())
        });
        let fresh = Base(self.bases.len() as u32);
        (*self.bases.entry((root, rest)).or_insert(fresh), offset)
    }

    fn constant_offset(&self, steps: &[GepStep], indices: &[Value]) -> Option<i64> {
        steps.iter().zip(indices).try_fold(0_i64, |sum, (&step, &index)| {
            Some(sum.wrapping_add(match step {
                GepStep::Field(bytes) => bytes as i64,
                GepStep::Scaled(scale) => {
                    let bits = self.function.constant_bits(index)?;
                    sign_extend(bits, self.function.ty(index).element().bits()).wrapping_mul(scale as i64)
                }
            }))
        })
    }
}
