//! What a schedule takes for granted. All of it is tested once, in front of the nest.

use vplan_ir::Value;
use vplan_ir::analysis::{Expr, Footprint};

use crate::affine::{Affine, Quadratic};
use crate::term::ArrayId;

/// The greatest limit on the parameters.
const MOST: i64 = 1 << 30;
/// With a lower limit, real sizes would fail.
const LEAST: i64 = 1 << 12;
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

/// The part of the program's memory that an array takes.
#[derive(Debug)]
pub struct Region {
    pub array: ArrayId,
    pub base: Value,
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

impl Checks {
    pub fn new() -> Self {
        Self {
            parameters: Vec::new(),
            limit: MOST,
            given: Vec::new(),
            products: Vec::new(),
            regions: Vec::new(),
            apart: Vec::new(),
        }
    }

    /// Lowers the limit until a form over the parameters cannot overflow. `None` if that would take too low a limit.
    pub fn make_room_for(&mut self, form: &Quadratic) -> Option<()> {
        while form.magnitude(self.limit as f64) >= ROOM {
            self.limit = Some(self.limit / 2).filter(|&limit| limit >= LEAST)?;
        }
        Some(())
    }

    /// Whether a constraint holds for all parameters within the limit.
    pub fn is_within_limit(&self, constraint: &Affine) -> bool {
        constraint.plus(-constraint.constant).magnitude(self.limit as f64) <= constraint.constant as f64
    }

    /// How many tests there are, but for those of sizes.
    pub fn count(&self) -> usize {
        let rows = self.regions.iter().filter(|it| it.is_written).map(|it| it.extents.len() - 1);
        usize::from(!self.parameters.is_empty()) + self.products.len() + self.apart.len() + rows.sum::<usize>()
    }
}
