//! What a memory recipe knows about its access, so that nothing has to ask the scalar IR.

use vplan_ir::analysis::{Affine, Expr, Footprint, LoopId};
use vplan_ir::{Access, Scalar};

/// Names one load or store of the source loop. The loop's accesses are numbered in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccessId(pub u32);

/// Where an access goes, in terms of values from before the loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// A fixed number of bytes further in each iteration; that may be none.
    Affine(Affine),
    /// At most a fixed number of bytes further in each iteration, behind a counter that only some iterations advance.
    Cursor(Affine),
    /// One element for several neighbouring iterations, as in `x[i >> 3]`.
    Shared(Shared),
    /// Anywhere from `start` to `spread` bytes past it.
    Within {
        /// The lowest address.
        start: Expr,
        /// The distance to the highest.
        spread: u64,
    },
    /// Anywhere.
    Unknown,
}

/// The address `start + stride * ((counter + iteration) / period)`. A stage that covers whole rounds starts each at a multiple
/// of the period, or of its lanes if those are a smaller power of two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shared {
    /// The address of the element with the number 0.
    pub start: Expr,
    /// The bytes from one element to the next.
    pub stride: u64,
    /// What is divided, in iteration 0. It is not negative.
    pub counter: Expr,
    /// How many iterations share an element: a power of two.
    pub period: u32,
    /// If the elements are a bitmap, and each iteration tests only its own bit, how those are ordered.
    pub bits: Option<BitOrder>,
}

impl Shared {
    /// Elements that are used whole.
    pub fn new(start: Expr, stride: u64, counter: Expr, period: u32) -> Self {
        Self { start, stride, counter, period, bits: None }
    }
}

/// Which bit of a byte of a bitmap comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOrder {
    /// The one with the value 1.
    LowestFirst,
    /// The one with the value 128.
    HighestFirst,
}

/// An array of up to 256 entries, all of which can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Table {
    /// How many it has.
    pub entries: u16,
    /// Whether they can be read only thanks to their page, as by a [speculative](Access::is_speculative) load.
    pub is_speculative: bool,
}

impl Table {
    /// A table with so many entries.
    pub fn new(entries: u16, is_speculative: bool) -> Self {
        Self { entries, is_speculative }
    }
}

/// One load or store of the source loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// Which one.
    pub id: AccessId,
    /// The type that it reads or writes.
    pub element: Scalar,
    /// Its alignment and tags.
    pub access: Access,
    /// Where it goes.
    pub address: Address,
    /// The inner loop that it is directly in, whose iteration its address may depend on.
    pub inner_loop: Option<LoopId>,
    /// What it may alias.
    pub footprint: Footprint,
    /// Whether the source promises that it depends on no other iteration.
    pub is_independent: bool,
    /// Whether its address can be read in every iteration, even one in which its guard is false.
    pub is_readable: bool,
    /// Whether its address can be read in every iteration of a stage, even one that an early exit keeps from running.
    pub is_readable_ahead: bool,
    /// Whether an early exit may come before it has run even once. Readable or not, it then cannot run before the loop.
    pub may_never_run: bool,
    /// Whether each vector that it loads is aligned to its whole size. A [speculative](Access::is_speculative) load
    /// relies on that, so it must not be done lane by lane.
    pub is_vector_aligned: bool,
    /// For a speculative load that relies on stopping short of a fault: how many of the loop's early exits come before it in an
    /// iteration. It has to become a [`FirstFaultLoad`](crate::Recipe::FirstFaultLoad).
    pub first_faults_after: Option<u32>,
    /// For a guarded load: whether it may read all lanes of a vector, as long as each page of that has a lane that is on.
    pub may_read_page: bool,
    /// For a load at an index from an invariant address: the table there, if that is better held in registers.
    pub table: Option<Table>,
    /// Whether no store of the loop touches any byte that it does.
    pub is_unchanged: bool,
    /// The accesses, ascending, that touch none of its bytes in any one round, so that their order does not matter.
    /// If its address is invariant, that holds for the whole loop. Each of them lists this one too.
    pub apart_from: Vec<AccessId>,
}

impl Memory {
    /// An access of which nothing more is known.
    pub fn new(id: AccessId, element: Scalar, access: Access) -> Self {
        let address = Address::Unknown;
        let footprint = Footprint::default();
        Self {
            id,
            element,
            access,
            address,
            inner_loop: None,
            footprint,
            is_independent: false,
            is_readable: false,
            is_readable_ahead: false,
            may_never_run: false,
            is_vector_aligned: false,
            first_faults_after: None,
            may_read_page: false,
            table: None,
            is_unchanged: false,
            apart_from: Vec::new(),
        }
    }

    /// Its address, if that is affine.
    pub fn affine(&self) -> Option<&Affine> {
        if let Address::Affine(affine) = &self.address { Some(affine) } else { None }
    }

    /// The bytes from one iteration's address to the next, if that is a constant.
    pub fn stride(&self) -> Option<i64> {
        self.affine()?.step.as_signed()
    }

    /// Whether both touch exactly the same bytes in each iteration, as the same type.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.element == other.element && self.affine().is_some() && self.address == other.address
    }

    /// How many iterations after `other` it comes to the same address, if both have one constant stride and it does.
    pub fn lag_behind(&self, other: &Self) -> Option<u64> {
        let stride = self.stride().filter(|&stride| other.stride() == Some(stride))?;
        let bytes = other.affine()?.start.distance_from(&self.affine()?.start)?;
        u64::try_from(bytes.checked_div(stride)?).ok().filter(|_| bytes % stride == 0)
    }

    /// Whether a vector of its type lies in memory as an array of it does.
    pub fn packs_densely(&self) -> bool {
        self.element.bits() >= 8 && self.element.bits().is_power_of_two()
    }

    /// Whether no two iterations touch the same byte.
    pub fn has_own_bytes(&self) -> bool {
        self.stride().is_some_and(|stride| stride.unsigned_abs() >= self.element.bytes())
    }

    /// Whether the two may change places, even if one is a store.
    pub(crate) fn is_apart_from(&self, other: &Self) -> bool {
        self.apart_from.binary_search(&other.id).is_ok()
    }

    /// How the addresses of neighbouring iterations lie.
    pub fn pattern(&self) -> Pattern {
        match self.stride() {
            Some(stride) if stride == self.element.bytes() as i64 => Pattern::Consecutive,
            Some(stride) if stride == -(self.element.bytes() as i64) => Pattern::Reverse,
            _ => Pattern::Scattered,
        }
    }
}

/// How the addresses of a widened access's lanes lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pattern {
    /// Each directly after the one before.
    Consecutive,
    /// Each directly before the one before.
    Reverse,
    /// Anywhere: a gather or a scatter.
    Scattered,
    /// Consecutive, but for the lanes that are on alone: the k-th of those takes the k-th address.
    Packed,
    /// For a load with no mask: so many neighbouring lanes share an element, so that lane k takes the address numbered k over that.
    Shared(u32),
    /// For a masked load: consecutive, and [read whole](Memory::may_read_page) wherever the pages allow that.
    Paged,
}
