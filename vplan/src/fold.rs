//! Operations whose result is known without running them.

use smallvec::SmallVec;
use vplan_ir::interpret::evaluate;
use vplan_ir::{BinaryOp, Flags, Intrinsic, Op, Scalar, low_bits};
use vplan_recipes::ValueId;

use crate::{Def, Plan};

impl Plan {
    /// An existing value that an operation is sure to give.
    pub(crate) fn folded(&mut self, op: Op, flags: Flags, operands: &[ValueId], element: Scalar) -> Option<ValueId> {
        use BinaryOp::*;
        let constants: SmallVec<[Option<u64>; 3]> = operands.iter().map(|&value| self.constant_bits(value)).collect();
        let all = low_bits(element.bits());
        match (op, constants.as_slice()) {
            (Op::Select, &[Some(condition), ..]) => Some(operands[2 - condition as usize]),
            (Op::Select, _) if operands[1] == operands[2] => Some(operands[1]),
            (Op::Select, _) if self.def(operands[2]) == Def::Poison => Some(operands[1]),
            (Op::Select, _) if self.def(operands[1]) == Def::Poison => Some(operands[2]),
            (Op::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr), [_, Some(0)]) => Some(operands[0]),
            (Op::Binary(Mul | UDiv), [_, Some(1)]) => Some(operands[0]),
            (Op::Binary(And), &[_, Some(ones)]) if ones == all => Some(operands[0]),
            (Op::Binary(Add | Or | Xor), [Some(0), _]) | (Op::Binary(Mul), [Some(1), _]) => Some(operands[1]),
            (Op::Binary(Mul | And), [Some(0), _] | [_, Some(0)]) => Some(self.constant(element, 0)),
            (_, all)
                if all.iter().all(Option::is_some)
                    && element != Scalar::Ptr
                    && !matches!(op, Op::Intrinsic(Intrinsic::FMulAdd)) =>
            {
                let bits = evaluate(op, flags, self.element(operands[operands.len() - 1]), element, all).ok()??;
                Some(self.constant(element, bits))
            }
            _ => None,
        }
    }
}
