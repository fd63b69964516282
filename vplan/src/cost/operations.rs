//! The price of a pure operation, given what its operands are, and of a program of scalar ones.

use vplan_ir::target::{Cycles, Feature, Price, Work};
use vplan_ir::{BinaryOp, CastOp, HostOp, Intrinsic, Op, Scalar, Type};
use vplan_recipes::{Frame, Operation, Pattern, Program, Recipe, ValueId, Width};

use super::Pricer;
use crate::ranges::Ranges;

impl Pricer<'_> {
    /// All lanes of a scalar program. Each waits for the state from the one before.
    pub(super) fn serial(
        &self,
        program: &Program,
        starts: &[ValueId],
        inputs: &[ValueId],
        mask: Option<ValueId>,
        width: Width,
    ) -> Price {
        // Each slot's type, its bits if it is a constant, and how long it takes from the state if it depends on that.
        let of = |values: &[ValueId], ready: Option<Cycles>| {
            values.iter().map(|&value| (self.plan.element(value), self.plan.constant_bits(value), ready)).collect()
        };
        let mut frame = Frame::new(of(starts, Some(Cycles::ZERO)), of(inputs, None));
        let mut once = Price::FREE;
        for statement in &program.statements {
            let operands = frame.read(&statement.operands);
            let to = statement.element;
            let price = match (&statement.operation, operands.last()) {
                (&Operation::Op(op), Some(&(from, constant, _))) => match (op, constant) {
                    (Op::Cast(_), _) => self.target.price(Work::Convert(op, to), from, 1),
                    (_, Some(bits)) => self.target.price_by_constant(op, bits, from, 1),
                    _ => self.target.price(Work::Op(op), from, 1),
                },
                (Operation::Host(op), _) => {
                    let elements: Vec<Scalar> = operands.iter().map(|&(element, ..)| element).collect();
                    self.target.price_of_host_op(op, &elements, 1)
                }
                (operation, _) => self.operation(operation, width.vf),
            };
            let is_guarded = statement.mask.is_some() || (mask.is_some() && !statement.operation.effects().is_empty());
            once += price + self.branch_on_data() * is_guarded.into();
            frame.results.push((to, None, operands.iter().filter_map(|it| it.2).max().map(|it| it + price.latency)));
        }
        once.latency =
            program.next.iter().filter_map(|&slot| frame[slot].2).max().unwrap_or_default() * width.lanes().into();
        once * width.lanes()
    }

    /// One vector, or one scalar, of a host's own operation.
    pub(super) fn host_op(&self, op: &HostOp, operands: &[ValueId], vf: u32) -> Price {
        self.target.price_of_host_op(op, &self.plan.elements(operands), vf)
    }

    fn short_product(&self, factors: &[ValueId], vf: u32) -> Option<Price> {
        let element = Some(self.plan.element(factors[0])).filter(|element| vf > 1 && element.bits() >= 32)?;
        let mut ranges = Ranges::default();
        self.target.price_of_product(element, vf, [0, 1].map(|side| ranges.of(self.plan, factors[side])))
    }

    /// Whether the back end loads each register of an extension straight from memory, with no wider load to take apart.
    fn extends_load(&self, source: ValueId) -> bool {
        let is_plain = matches!(
            self.plan.recipe_of(source),
            Some(Recipe::WidenLoad { pattern: Pattern::Consecutive, mask: None, .. })
        );
        is_plain && self.plan.users(source).len() == 1 && self.target.has(Feature::Ssse3)
    }

    /// One vector, or one scalar, of a pure operation.
    pub(super) fn op(&self, op: Op, operands: &[ValueId], result: ValueId, vf: u32) -> Price {
        use BinaryOp::*;
        let last = operands[operands.len() - 1];
        let to = self.plan.element(result);
        let from = self.plan.element(last);
        let constant = self.plan.constant_bits(last);
        let element = if vf > 1 { self.held_as(operands[operands.len().saturating_sub(2)]) } else { from };
        let price = |work: Work| self.target.price(work, element, vf);
        let plain = |op: BinaryOp| price(Work::Op(op.into()));
        match op {
            Op::Cast(CastOp::ZExt | CastOp::SExt)
                if vf == 1 && self.plan.recipe_of(last).is_some_and(|source| source.memory().is_some()) =>
            {
                Price::FREE
            }
            Op::Cast(CastOp::SExt) if from == Scalar::BOOL && vf > 1 && !self.target.has_mask_registers => {
                self.fit_mask(last, to, vf)
            }
            Op::Cast(CastOp::ZExt) if from == Scalar::BOOL && vf > 1 && !self.target.has_mask_registers => {
                self.fit_mask(last, to, vf) + self.target.price(Work::Op(And.into()), to, vf)
            }
            Op::Cast(cast) if vf > 1 && self.is_part_of_arithmetic(cast, last, result) => Price::FREE,
            Op::Cast(CastOp::ZExt | CastOp::SExt) if self.extends_load(last) => {
                let lanes = vf.min(self.target.vector_bits / to.bits().max(8));
                let further_loads = self.target.price(Work::Load, from, lanes) * (vf / lanes - 1);
                let mut price = self.target.price(Work::Convert(op, to), from, lanes) * (vf / lanes) + further_loads;
                price.latency = self.target.price(Work::Convert(op, to), from, lanes).latency;
                price
            }
            Op::Cast(_) => self.target.price(Work::Convert(op, to), from, vf),
            Op::Intrinsic(Intrinsic::SMax | Intrinsic::SMin | Intrinsic::UMin)
                if vf > 1 && self.is_part_of_saturation(result) =>
            {
                Price::FREE
            }
            Op::Intrinsic(intrinsic) if intrinsic.changes_type() => self.target.price(Work::Convert(op, to), from, vf),
            Op::Select if to == Scalar::BOOL => plain(And),
            Op::Select if operands[1..].iter().any(|&option| self.plan.constant_bits(option) == Some(0)) && vf > 1 => {
                self.fit_mask(operands[0], to, vf)
                    + self.target.price(Work::Op(And.into()), Scalar::Int(to.bits() as u8), vf)
            }
            Op::Select => self.fit_mask(operands[0], to, vf) + price(Work::Op(op)),
            Op::Binary(Mul)
                if !constant.is_some_and(u64::is_power_of_two)
                    && let Some(short) = self.short_product(operands, vf) =>
            {
                short
            }
            _ if let Some(bits) = constant => self.target.price_by_constant(op, bits, element, vf),
            Op::Binary(op) if op.is_shift() && vf > 1 && self.plan.is_uniform(last) => price(Work::ByConstant(op)),
            Op::Binary(Shl) | Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr)
                if self.target.shifts_through_floats && vf > 1 && !self.plan.is_uniform(last) =>
            {
                vplan_legalize::price::shift(self.target, op, Type::vector(to, vf))
            }
            _ => price(Work::Op(op)),
        }
    }
}
