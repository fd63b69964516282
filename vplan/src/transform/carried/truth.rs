//! Truth tables of masks, which tell whether two masks that are spelled differently are the same.

use vplan_ir::{BinaryOp, Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId};

use crate::{Builder, Plan};

/// Bit `row` says whether the mask is on when each atom is as that bit of `row` says.
pub(super) type Table = u64;

/// The table of each atom.
const ATOMS: [Table; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];
/// How many logical operations are looked into.
const BUDGET: u32 = 256;

/// The masks that are not made of others by logical operations.
#[derive(Default)]
pub(super) struct Truth {
    atoms: Vec<ValueId>,
    spent: u32,
}

pub(super) fn choose(condition: Table, if_true: Table, if_false: Table) -> Table {
    (condition & if_true) | (!condition & if_false)
}

impl Truth {
    /// The table of a mask, in the lanes where it is not poison. `None` if that takes too many atoms.
    pub fn of(&mut self, plan: &Plan, mask: ValueId) -> Option<Table> {
        self.spent = Some(self.spent + 1).filter(|&spent| spent < BUDGET)?;
        if let Some(bit) = plan.constant_bits(mask) {
            return Some(bit.wrapping_neg());
        }
        let mut of = |mask: ValueId| self.of(plan, mask);
        Some(match (plan.recipe_of(mask).and_then(Recipe::as_instruction), plan.op_of(mask)) {
            (Some((Opcode::Not, &[inner])), _) => !of(inner)?,
            (Some((Opcode::LogicalAnd, &[a, b])), _) | (_, Some((Op::Binary(BinaryOp::And), _, &[a, b]))) => {
                of(a)? & of(b)?
            }
            (_, Some((Op::Binary(BinaryOp::Or), _, &[a, b]))) => of(a)? | of(b)?,
            (_, Some((Op::Binary(BinaryOp::Xor), _, &[a, b]))) => of(a)? ^ of(b)?,
            (_, Some((Op::Select, _, &[condition, a, b]))) => choose(of(condition)?, of(a)?, of(b)?),
            _ => {
                let position = self.atoms.iter().position(|&atom| atom == mask).unwrap_or(self.atoms.len());
                let table = *ATOMS.get(position)?;
                self.atoms.extend((position == self.atoms.len()).then_some(mask));
                table
            }
        })
    }

    /// `table` with the atom at `position` off, and with it on.
    fn halves(table: Table, position: usize) -> [Table; 2] {
        let off = table & !ATOMS[position];
        let on = table & ATOMS[position];
        let distance = 1 << position;
        [off | off << distance, on | on >> distance]
    }

    /// `table` where the first atom is off, and where it is on.
    pub fn split_first(table: Table) -> [Table; 2] {
        Self::halves(table, 0)
    }

    /// The atoms that make a difference to `table`.
    pub fn atoms_of(&self, table: Table) -> Vec<ValueId> {
        let matters = |position: &usize| matches!(Self::halves(table, *position), [off, on] if off != on);
        (0..self.atoms.len()).filter(matters).map(|position| self.atoms[position]).collect()
    }

    /// A mask with this table. It is never poison.
    pub fn build(&self, builder: &mut Builder<'_>, table: Table) -> ValueId {
        let Some(&atom) = self.atoms_of(table).first() else { return builder.plan.constant(Scalar::BOOL, table) };
        let position = self.atoms.iter().position(|&other| other == atom).unwrap_or_default();
        let [off, on] = Self::halves(table, position).map(|half| self.build(builder, half));
        let atom = builder.op(Op::Freeze, &[atom]);
        builder.op(Op::Select, &[atom, on, off])
    }
}
