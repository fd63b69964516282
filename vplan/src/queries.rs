//! Questions about single recipes that both transforms and the cost model ask.

use vplan_ir::{BinaryOp, Op, Scalar, low_bits};
use vplan_recipes::{Opcode, Recipe, ValueId};

use crate::Plan;

/// How far up its operands a mask is followed.
const MAX_DEPTH: u32 = 24;
/// The same for the sources of an integer, each of whose operands is followed.
const MAX_SOURCE_DEPTH: u32 = 6;

impl Plan {
    /// The integer type as wide as the comparison that a mask comes from, which is its form in a vector register.
    pub(crate) fn mask_element(&self, mut mask: ValueId) -> Scalar {
        for _ in 0..MAX_DEPTH {
            let Some(recipe) = self.recipe_of(mask).filter(|_| self.element(mask) == Scalar::BOOL) else { break };
            if let Some((Opcode::ActiveLaneMask(bits) | Opcode::UnpackBits { bits, .. }, _)) = recipe.as_instruction() {
                return Scalar::Int(bits);
            }
            if let Recipe::Serial { .. } = recipe {
                break;
            }
            // A vector of one value takes any width.
            let has_lanes = |&operand: &ValueId| {
                !self.is_uniform(operand)
                    && !matches!(self.recipe_of(operand), Some(Recipe::Blend { values, .. }) if values.is_empty())
            };
            let Some(source) = recipe.operands().into_iter().find(has_lanes) else { break };
            mask = source;
        }
        Scalar::Int(self.element(mask).bits().clamp(8, 64).next_power_of_two() as u8)
    }

    /// The bits of the widest lanes that an integer is computed from.
    pub(crate) fn widest_source(&self, value: ValueId) -> u32 {
        self.widest_within(value, MAX_SOURCE_DEPTH)
    }

    fn widest_within(&self, value: ValueId, depth: u32) -> u32 {
        match self.op_of(value) {
            _ if self.is_uniform(value) => 0,
            _ if self.element(value) == Scalar::BOOL => self.mask_element(value).bits(),
            Some((_, _, operands)) if depth > 0 && operands.iter().all(|&operand| self.element(operand).is_int()) => {
                operands.iter().map(|&operand| self.widest_within(operand, depth - 1)).max().unwrap_or(0)
            }
            _ => self.element(value).bits(),
        }
    }

    /// The scan or the fill that a uniform value is the last lane of. Lowering has that lane in a whole vector too.
    pub fn scan_ended_by(&self, value: ValueId) -> Option<ValueId> {
        let instruction = |value: ValueId| self.recipe_of(value)?.as_instruction();
        let (Opcode::ExtractLast, &[scan]) = instruction(value)? else { return None };
        matches!(instruction(scan)?.0, Opcode::Scan(_) | Opcode::Fill).then_some(scan)
    }

    /// Whether a recipe is a division that cannot trap, whatever its dividend is.
    pub(crate) fn is_safe_division(&self, recipe: &Recipe) -> bool {
        let Some((Op::Binary(op), _, &[_, divisor])) = recipe.as_op() else { return false };
        let overflows = matches!(op, BinaryOp::SDiv | BinaryOp::SRem).then(|| low_bits(self.element(divisor).bits()));
        op.is_division() && self.constant_bits(divisor).is_some_and(|bits| bits != 0 && Some(bits) != overflows)
    }
}
