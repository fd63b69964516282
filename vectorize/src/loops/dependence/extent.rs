//! The range of bytes that an access touches in a whole loop, and the run-time check that two ranges are apart.

use vplan_ir::analysis::{Condition, Expr, LoopId};
use vplan_ir::{BinaryOp, IntPredicate};
use vplan_recipes::{Address, Memory, Shared};

use crate::loops::scalar::{Near, ScalarLoop, Travel};

/// The bytes that some accesses with one step touch in the whole loop.
#[derive(Clone)]
pub struct Extent {
    start: Near,
    step: Expr,
    /// For each inner loop that moves them, the step and the number of the last iteration.
    rows: Vec<(Expr, Expr)>,
    /// From the start, the first byte of the first iteration and the one after its last.
    ends: [i128; 2],
}

impl Extent {
    pub fn of(scalar: &ScalarLoop<'_>, memory: &Memory) -> Option<Self> {
        let (start, step, spread) = match &memory.address {
            Address::Affine(affine) | Address::Cursor(affine) => (&affine.start, affine.step.clone(), 0),
            Address::Within { start, spread } => (start, Expr::int(64, 0), *spread),
            Address::Shared(shared) => return Some(Self::of_shared(scalar, shared, memory.element.bytes())),
            _ => return None,
        };
        let (rows, start) = scalar.split_inner(start);
        let last_of = |id: LoopId| scalar.inner.iter().find(|inner| inner.id == id)?.last.clone();
        let rows = rows.into_iter().map(|(id, step)| Some((step, last_of(id)?))).collect::<Option<_>>()?;
        let (start, offset) = Near::split(&start);
        Some(Self { start, step, rows, ends: [offset, offset + i128::from(spread + memory.element.bytes())] })
    }

    /// The elements are like the iterations of an inner loop.
    fn of_shared(scalar: &ScalarLoop<'_>, shared: &Shared, bytes: u64) -> Self {
        let element = |counter: Expr| Expr::op(BinaryOp::UDiv, counter.frozen(), Expr::int(64, shared.period.into()));
        let first = element(shared.counter.clone());
        let last = &element(&shared.counter + &scalar.last) - &first;
        let stride = Expr::int(64, shared.stride as i64);
        let (start, offset) = Near::split(&(&shared.start + &(&stride * &first)));
        Self { start, step: Expr::int(64, 0), rows: vec![(stride, last)], ends: [offset, offset + i128::from(bytes)] }
    }

    /// Whether the two start a constant apart.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.start.terms == other.start.terms
    }

    /// Adds it to a list, where it may only widen one that is there. Gives its position.
    pub fn add_to(self, extents: &mut Vec<Self>) -> usize {
        let position = extents
            .iter()
            .position(|known| known.start == self.start && known.step == self.step && known.rows == self.rows)
            .unwrap_or(extents.len());
        match extents.get_mut(position) {
            Some(known) => known.ends = [known.ends[0].min(self.ends[0]), known.ends[1].max(self.ends[1])],
            None => extents.push(self),
        }
        position
    }

    /// Its lowest address and its length, up to the iteration `last`.
    pub fn span(&self, last: &Expr) -> (Expr, Expr) {
        let own = (self.start.terms.plus(self.ends[0] as i64), Expr::int(64, (self.ends[1] - self.ends[0]) as i64));
        self.travels(last).fold(own, |range, travel| travel.widen(range))
    }

    fn travels<'a>(&'a self, last: &'a Expr) -> impl Iterator<Item = Travel<'a>> {
        let inner = self.rows.iter().map(|(step, last)| Travel { step, last });
        std::iter::once(Travel { step: &self.step, last }).chain(inner)
    }

    /// That the two share no byte.
    ///
    /// They do if `-their length < their start - my start < my length`, which one unsigned comparison tests. No stride
    /// matters beyond the two spans. The sum of the lengths must not wrap: see [`Self::is_measurable`].
    pub fn apart_from(&self, other: &Self, last: &Expr) -> Condition {
        let (mine, my_length) = self.span(last);
        let (theirs, their_length) = other.span(last);
        Condition::new(
            (&(&theirs - &mine) + &their_length).plus(-1),
            IntPredicate::Uge,
            (&my_length + &their_length).plus(-1),
        )
    }

    /// That its length does not wrap. An access that runs in every iteration shows that by not faulting.
    pub fn is_measurable(&self, last: &Expr) -> Vec<Condition> {
        self.travels(last).flat_map(Travel::is_measurable).collect()
    }
}
