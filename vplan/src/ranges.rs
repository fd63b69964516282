//! What is known about the integers of a plan.

use slotmap::SecondaryMap;
use smallvec::SmallVec;
use vplan_ir::analysis::Bounds;
use vplan_ir::{BinaryOp, CastOp, Op, low_bits};
use vplan_recipes::{Opcode, Operation, Recipe, ValueId};

use crate::{Def, Plan};

/// How far up its operands a value is followed.
const MAX_DEPTH: u32 = 24;

/// Works out bounds on demand. They hold in each lane that is not poison.
#[derive(Default)]
pub(crate) struct Ranges {
    known: SecondaryMap<ValueId, Bounds>,
}

impl Ranges {
    pub fn of(&mut self, plan: &Plan, value: ValueId) -> Bounds {
        self.at_depth(plan, value, 0)
    }

    /// Whether an extension of this signedness from `bits` bits gives the value back.
    pub fn fits(&mut self, plan: &Plan, value: ValueId, bits: u32, signed: bool) -> bool {
        self.of(plan, value).needed_bits(signed) <= bits
    }

    fn at_depth(&mut self, plan: &Plan, value: ValueId, depth: u32) -> Bounds {
        let bits = plan.element(value).bits().max(1);
        let id = match plan.def(value) {
            Def::Constant(constant) => return Bounds::exactly(bits, constant),
            Def::Recipe(id) if depth < MAX_DEPTH && plan.element(value).is_int() => id,
            _ => return plan.live_in_bounds(value).unwrap_or(Bounds::full(bits)),
        };
        if let Some(&known) = self.known.get(value) {
            return known;
        }
        // A cycle through a recurrence finds this entry, and so ends.
        self.known.insert(value, Bounds::full(bits));
        let mut all = |values: &[ValueId]| -> SmallVec<[Bounds; 3]> {
            values.iter().map(|&operand| self.at_depth(plan, operand, depth + 1)).collect()
        };
        let union = |bounds: SmallVec<[Bounds; 3]>| bounds.into_iter().reduce(Bounds::union);
        let recipe = &plan[id];
        let masked_op = match recipe {
            Recipe::Replicate { operation: Operation::Op(op), flags, operands, .. } => {
                Some((*op, *flags, &operands[..]))
            }
            _ => recipe.as_op(),
        };
        let bounds = match (recipe, masked_op) {
            (_, Some((op, flags, operands))) if operands.iter().all(|&operand| plan.element(operand).is_int()) => {
                Some(Bounds::of_op(op, flags, bits, &all(operands)))
            }
            (Recipe::Blend { default, values, .. }, _) => union(all(&[&values[..], &[*default]].concat())),
            (Recipe::FirstOrderRecurrencePhi { .. } | Recipe::Instruction { opcode: Opcode::Splice, .. }, _) => {
                union(all(&recipe.operands()))
            }
            _ => None,
        };
        let mut bounds = bounds.unwrap_or(Bounds::full(bits));
        if let Some(most) = self.of_interpolation(plan, value, depth + 1) {
            bounds = bounds.intersect(Bounds::clamped(bits, false, 0, most));
        }
        self.known.insert(value, bounds);
        bounds
    }

    /// The most that `x * w + y * (whole - w) + ...` can be. Ranges alone would count the whole weight twice.
    fn of_interpolation(&mut self, plan: &Plan, sum: ValueId, depth: u32) -> Option<i128> {
        let mut terms: SmallVec<[ValueId; 4]> = SmallVec::from_slice(&[sum]);
        while let Some((position, parts)) =
            terms.iter().enumerate().find_map(|(position, &term)| match plan.op_of(term) {
                Some((Op::Binary(BinaryOp::Add), _, parts)) if terms.len() < 4 => Some((position, parts)),
                _ => None,
            })
        {
            terms[position] = parts[0];
            terms.push(parts[1]);
        }
        let factors = |term: ValueId| match plan.op_of(term) {
            Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) => vec![(term, left, right), (term, right, left)],
            _ => Vec::new(),
        };
        let products: Vec<_> = terms.iter().flat_map(|&term| factors(term)).collect();
        for (&(first, x, weight), &(second, y, rest)) in itertools::iproduct!(&products, &products) {
            if first != second
                && let Some(whole) = self.complement(plan, weight, rest, depth)
            {
                let mut most = |value: ValueId| self.at_depth(plan, value, depth).range(false).1;
                let all: i128 = terms.iter().map(|&term| most(term)).sum::<i128>() - most(first) - most(second);
                let limit = most(x).max(most(y)).checked_mul(whole)?.checked_add(all)?;
                return (limit <= low_bits(plan.element(sum).bits()).into()).then_some(limit);
            }
        }
        None
    }

    /// The constant that `weight` and `rest` add up to, without wrapping.
    fn complement(&mut self, plan: &Plan, weight: ValueId, rest: ValueId, depth: u32) -> Option<i128> {
        let bare = |value: ValueId| match plan.op_of(value) {
            Some((Op::Cast(CastOp::ZExt), _, &[source])) => source,
            _ => value,
        };
        let whole = match plan.op_of(bare(rest))? {
            (Op::Binary(BinaryOp::Sub), _, &[whole, taken]) if bare(taken) == bare(weight) => {
                plan.constant_bits(whole)?
            }
            (Op::Binary(BinaryOp::Xor), _, &[taken, ones]) if bare(taken) == bare(weight) => {
                plan.constant_bits(ones).filter(|&ones| ones == low_bits(ones.trailing_ones()))?
            }
            _ => return None,
        };
        (self.at_depth(plan, weight, depth).range(false).1 <= whole.into()).then_some(whole.into())
    }
}
