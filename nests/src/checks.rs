//! What a schedule takes for granted. All of it is tested once, in front of the nest.

use itertools::Itertools;
use vplan_ir::Value;
use vplan_ir::analysis::{Expr, Footprint};

use crate::affine::{Affine, Quadratic};
use crate::constraints::implies;
use crate::term::{Array, ArrayId, Storage, Terms};

/// The greatest limit on the parameters.
const MAX_LIMIT: i64 = 1 << 30;
/// With a lower limit, real sizes would fail.
const MIN_LIMIT: i64 = 1 << 12;
/// A sum of a few numbers below this fits in 64 bits with a sign.
const ROOM: f64 = (1u64 << 60) as f64;

#[derive(Debug)]
pub struct Checks {
    /// How each parameter is computed, in 64 bits.
    pub parameters: Vec<Expr>,
    /// Each parameter is at least its negation, and less than it. So the machine's arithmetic on forms is exact.
    pub limit: i64,
    /// Constraints on the parameters.
    pub given: Vec<Affine>,
    /// More of those, which are not affine.
    pub products: Vec<Quadratic>,
    pub regions: Vec<Region>,
    /// The positions of regions that must have no byte in common.
    pub apart: Vec<[usize; 2]>,
}

/// The part of the program's memory that an array takes. For one with a table of rows, it is the part of each row.
#[derive(Debug)]
pub struct Region {
    pub array: ArrayId,
    /// `None` if each row has its own, in a table.
    pub base: Option<Value>,
    /// The bytes from there to the cell whose subscripts are zero.
    pub origin: Expr,
    pub align: u64,
    pub extents: Vec<Extent>,
    /// If it is, each stride has to be at least as long as all that the later subscripts reach. Different subscripts are then
    /// different cells.
    pub is_written: bool,
    pub footprints: Vec<Footprint>,
}

/// A subscript lies between the least of `lower` and the greatest of `upper`.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    pub lower: Vec<Affine>,
    pub upper: Vec<Affine>,
}

impl Region {
    /// Whether the check that its rows are apart could never pass where `given` holds.
    pub fn rows_must_overlap(&self, terms: &Terms, given: &[Affine]) -> bool {
        let Array { strides, element, .. } = &terms[self.array];
        let ([.., row, _], [.., _, columns]) = (&strides[..], &self.extents[..]) else { return false };
        let mut lengths =
            columns.upper.iter().cartesian_product(&columns.lower).map(|(high, low)| (high - low).plus(1));
        let is_too_long =
            |length: Affine| implies(given, &row.plus_multiple(&length, -(element.bytes() as i64)).negated());
        self.is_written && lengths.any(is_too_long)
    }
}

impl Extent {
    /// Widens it to these ends, and keeps only the bounds that may be the furthest out.
    pub fn take_in(&mut self, [low, high]: [Affine; 2], given: &[Affine]) {
        for (bounds, new, outward) in [(&mut self.lower, low, -1), (&mut self.upper, high, 1)] {
            let covers = |wide: &Affine, narrow: &Affine| {
                let lead = (wide - narrow).times(outward);
                lead.as_constant().map_or_else(|| implies(given, &lead), |lead| lead >= 0)
            };
            if !bounds.iter().any(|old| covers(old, &new)) {
                bounds.retain(|old| !covers(&new, old));
                bounds.push(new);
            }
        }
    }
}

impl Checks {
    pub fn new() -> Self {
        Self {
            parameters: Vec::new(),
            limit: MAX_LIMIT,
            given: Vec::new(),
            products: Vec::new(),
            regions: Vec::new(),
            apart: Vec::new(),
        }
    }

    /// Lowers the limit until a form over the parameters cannot overflow. `None` if that would take too low a limit.
    pub fn make_room_for(&mut self, form: &Quadratic) -> Option<()> {
        while form.magnitude(self.limit as f64) >= ROOM {
            self.limit = Some(self.limit / 2).filter(|&limit| limit >= MIN_LIMIT)?;
        }
        Some(())
    }

    /// Whether a constraint holds for all parameters within the limit.
    pub fn is_within_limit(&self, constraint: &Affine) -> bool {
        constraint.plus(-constraint.constant).magnitude(self.limit as f64) <= constraint.constant as f64
    }

    pub fn region_of(&self, array: &Array) -> Option<&Region> {
        match array.storage {
            Storage::Memory(region) | Storage::Rows { region, .. } => Some(&self.regions[region]),
            Storage::Local(_) => None,
        }
    }

    /// The positions that are used in the table of a region, if it has one.
    pub fn rows_of(&self, region: usize, terms: &Terms) -> Option<&Extent> {
        Some(&self.region_of(&terms[terms[self.regions[region].array].table()?])?.extents[0])
    }

    /// The pairs of regions that are compared row by row. The rows of one that is written are also compared with each other.
    pub fn pairs_with_rows(&self, terms: &Terms) -> Vec<[usize; 2]> {
        let written = (0..self.regions.len()).filter(|&it| self.regions[it].is_written).map(|it| [it, it]);
        let has_rows = |pair: &[usize; 2]| pair.iter().any(|&region| self.rows_of(region, terms).is_some());
        self.apart.iter().copied().chain(written).filter(has_rows).collect()
    }

    /// How many tests there are, but for those of sizes.
    pub fn count(&self) -> usize {
        let rows = self.regions.iter().filter(|it| it.is_written).map(|it| it.extents.len() - 1);
        usize::from(!self.parameters.is_empty()) + self.products.len() + self.apart.len() + rows.sum::<usize>()
    }
}
