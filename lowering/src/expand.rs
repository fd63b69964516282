//! Computes invariant expressions. They all go into the plan's first block, so each is computed once.

use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{BinaryOp, CastOp, Op, Scalar, Value, sign_extend};

use crate::Lowerer;

impl Lowerer<'_> {
    pub(crate) fn expand(&mut self, expr: &Expr) -> Value {
        let mut homes = [self.lowered.blocks[0], self.ir.block].into_iter();
        if let Some(&known) = homes.find_map(|block| self.expansions.get(&(expr.clone(), block))) {
            return known;
        }
        let element = Scalar::Int(expr.bits() as u8);
        let constant = self.ir.int(element, expr.offset());
        let value = match expr.terms() {
            [] => constant,
            _ if expr.offset() != 0 => {
                let terms = self.expand(&expr.plus(expr.offset().wrapping_neg()));
                self.advance(terms, constant)
            }
            [term] if term.coefficient == 1 && term.factors.len() == 1 => self.expand_atom(&term.factors[0], element),
            terms => {
                let coefficient = |bits: u64| sign_extend(bits, expr.bits());
                let (added, subtracted): (Vec<_>, Vec<_>) = terms.iter().partition(|t| coefficient(t.coefficient) > 0);
                added.into_iter().chain(subtracted).fold(constant, |sum, term| {
                    let size = self.ir.int(element, coefficient(term.coefficient).wrapping_abs());
                    let product = term.factors.iter().fold(size, |product, atom| {
                        let factor = self.expand(&Expr::atom(expr.bits(), atom.clone()));
                        self.product(factor, product)
                    });
                    if coefficient(term.coefficient) > 0 {
                        self.advance(product, sum)
                    } else {
                        self.ir.op(BinaryOp::Sub, &[sum, product])
                    }
                })
            }
        };
        self.expansions.insert((expr.clone(), self.ir.block), value);
        value
    }

    fn expand_atom(&mut self, atom: &Atom, element: Scalar) -> Value {
        let operands: Vec<Value> = atom.operands().iter().map(|operand| self.expand(operand)).collect();
        let value = match *atom {
            Atom::Value(value) if self.ir.ty(value).element() == Scalar::Ptr => {
                self.ir.cast(CastOp::PtrToInt, value, Scalar::I64)
            }
            Atom::Value(value) => value,
            Atom::Iteration(_) => self.iteration.expect("an expression that reads it has it as an operand"),
            Atom::VScale => self.times_vscale(1),
            Atom::Extended(_, signed) => self.ir.resize(operands[0], element, signed),
            Atom::Op(op, _) => self.ir.op(op, &operands),
            Atom::Frozen(_) => self.ir.op(Op::Freeze, &operands),
            _ => unreachable!("{atom:?} has no lowering"),
        };
        self.truncated(value, element)
    }
}
