//! Arithmetic on counters and parameters. None of it can trap, so each operation goes into the outermost loop that has its operands.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{BinaryOp, Block, CastOp, Flags, Intrinsic, Op, Scalar, Value, sign_extend};

use super::Emitter;
use crate::affine::{Affine, Counter, Quadratic, Variable};
use crate::term::{ArrayId, Cell, Term};

pub struct Indices {
    /// A block before the nest, then the header of each loop around the point at hand.
    pub homes: Vec<Block>,
    /// The loops around that point, from the outermost on.
    pub counters: Vec<(Counter, Value)>,
    pub parameters: Vec<Value>,
    /// The position in `homes` of each value that is not from before the nest.
    pub depths: FxHashMap<Value, usize>,
    /// With no operation, it adds bytes to a pointer.
    made: FxHashMap<(Option<Op>, [Value; 2]), Value>,
    /// The pointers that are loaded ahead of their use, by their tables and their positions there.
    pub rows: FxHashMap<(ArrayId, Value), Value>,
}

impl Indices {
    pub fn new(before: Block) -> Self {
        let (depths, made, rows) = Default::default();
        Self { homes: vec![before], counters: Vec::new(), parameters: Vec::new(), depths, made, rows }
    }
}

impl Emitter<'_> {
    pub(super) fn number(&mut self, number: i64) -> Value {
        self.ir.int(Scalar::I64, number)
    }

    pub(super) fn index_op(&mut self, op: impl Into<Op>, left: Value, right: Value) -> Value {
        let op: Op = op.into();
        let constant = |value: Value| self.ir.function.constant_bits(value);
        match (op, constant(left), constant(right)) {
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), _, Some(0)) | (Op::Binary(BinaryOp::Mul), _, Some(1)) => left,
            (Op::Binary(BinaryOp::Add), Some(0), _) | (Op::Binary(BinaryOp::Mul), Some(1), _) => right,
            (Op::Binary(BinaryOp::Mul), _, Some(0)) => right,
            _ => self.hoisted(Some(op), [left, right]),
        }
    }

    pub(super) fn advanced(&mut self, pointer: Value, bytes: Value) -> Value {
        if self.ir.function.constant_bits(bytes) == Some(0) { pointer } else { self.hoisted(None, [pointer, bytes]) }
    }

    fn hoisted(&mut self, op: Option<Op>, operands: [Value; 2]) -> Value {
        if let Some(&known) = self.indices.made.get(&(op, operands)) {
            return known;
        }
        let depth = operands.iter().filter_map(|it| self.indices.depths.get(it)).copied().max().unwrap_or(0);
        let at_hand = std::mem::replace(&mut self.ir.block, self.indices.homes[depth]);
        let value = match op {
            Some(op) => self.ir.op(op, &operands),
            None => self.ir.ptr_add(operands[0], operands[1], 1, Flags::empty()),
        };
        self.ir.block = at_hand;
        self.indices.depths.insert(value, depth);
        self.indices.made.insert((op, operands), value);
        value
    }

    fn variable(&self, variable: Variable) -> Value {
        match variable {
            Variable::Parameter(parameter) => self.indices.parameters[usize::from(parameter.0)],
            _ => {
                let mut around = self.indices.counters.iter();
                around.find(|(counter, _)| variable == (*counter).into()).expect("a counter is used only in its loop").1
            }
        }
    }

    pub(super) fn affine(&mut self, form: &Affine) -> Value {
        let parts = form.terms().iter().map(|&(variable, coefficient)| (self.variable(variable), coefficient));
        let parts = parts.sorted_by_key(|(value, _)| self.indices.depths.get(value).copied()).collect_vec();
        let constant = self.number(form.constant);
        parts.into_iter().fold(constant, |sum, (value, coefficient)| {
            let size = self.number(coefficient.abs());
            let part = self.index_op(BinaryOp::Mul, value, size);
            self.index_op(if coefficient > 0 { BinaryOp::Add } else { BinaryOp::Sub }, sum, part)
        })
    }

    pub(super) fn quadratic(&mut self, form: &Quadratic) -> Value {
        let (plain, products): (Vec<_>, Vec<_>) =
            form.0.iter().cloned().partition(|pair| pair.iter().any(|it| it.as_constant().is_some()));
        let plain = self.affine(&Quadratic(plain).as_affine().expect("each product has a constant factor"));
        products.iter().fold(plain, |sum, pair| {
            let [left, right] = pair.each_ref().map(|factor| self.affine(factor));
            let product = self.index_op(BinaryOp::Mul, left, right);
            self.index_op(BinaryOp::Add, sum, product)
        })
    }

    /// `form / divisor`, rounded down.
    pub(super) fn floor(&mut self, form: &Affine, divisor: i64) -> Value {
        if let Some(constant) = form.as_constant() {
            return self.number(constant.div_euclid(divisor));
        }
        let dividend = self.affine(form);
        if divisor == 1 {
            return dividend;
        }
        if divisor.unsigned_abs().is_power_of_two() {
            let bits = self.number(divisor.ilog2().into());
            return self.index_op(BinaryOp::AShr, dividend, bits);
        }
        // A division rounds toward zero, and the complement of a negative number is not negative.
        let [last_bit, divisor] = [63, divisor].map(|number| self.number(number));
        let sign = self.index_op(BinaryOp::AShr, dividend, last_bit);
        let size = self.index_op(BinaryOp::Xor, dividend, sign);
        let quotient = self.index_op(BinaryOp::UDiv, size, divisor);
        self.index_op(BinaryOp::Xor, quotient, sign)
    }

    /// The least or the greatest of some numbers.
    pub(super) fn extreme(&mut self, which: Intrinsic, numbers: Vec<Value>) -> Value {
        numbers.into_iter().reduce(|all, it| self.index_op(which, all, it)).expect("each side has a bound")
    }

    /// The counters go in from the outermost on and a constant last, so that each loop adds only its own part.
    pub(super) fn address(&mut self, cell: Term) -> Value {
        let Cell { array, subscripts } = self.terms.cell(cell);
        let strides = &self.terms[*array].strides;
        let part = |of: &dyn Fn(&Affine) -> Affine| {
            Quadratic(strides.iter().zip(subscripts).map(|(a, b)| [a.clone(), of(b)]).collect())
        };
        let start = part(&|it| it.filtered(|variable| matches!(variable, Variable::Parameter(_))));
        let constant: i64 = start.0.iter().map(|[stride, subscript]| stride.constant * subscript.constant).sum();
        let start = self.quadratic(&Quadratic([start.0, Quadratic::of(Affine::number(-constant)).0].concat()));
        let mut parts = vec![start];
        for (counter, value) in self.indices.counters.clone() {
            if self.terms[cell].mentions(counter) {
                let step = self.quadratic(&part(&|it| Affine::number(it.coefficient(counter))));
                parts.push(self.index_op(BinaryOp::Mul, value, step));
            }
        }
        let constant = self.number(constant);
        let origin = self.origins[array];
        let Some(table) = self.terms[*array].table() else {
            return parts.into_iter().chain([constant]).fold(origin, |address, bytes| self.advanced(address, bytes));
        };
        let in_row = parts.into_iter().fold(origin, |sum, bytes| self.index_op(BinaryOp::Add, sum, bytes));
        let row = self.row(table, &subscripts[0]);
        [in_row, constant].into_iter().fold(row, |address, bytes| self.ir.ptr_add(address, bytes, 1, Flags::empty()))
    }

    /// Computes an expression over values from before the nest.
    pub(super) fn expand(&mut self, expr: &Expr) -> Value {
        let element = Scalar::Int(expr.bits() as u8);
        let constant = self.ir.int(element, expr.offset());
        expr.terms().iter().fold(constant, |sum, term| {
            let coefficient = self.ir.int(element, sign_extend(term.coefficient, expr.bits()));
            let product = term.factors.iter().fold(coefficient, |product, atom| {
                let factor = self.expand_atom(atom, element);
                self.index_op(BinaryOp::Mul, factor, product)
            });
            self.index_op(BinaryOp::Add, sum, product)
        })
    }

    fn expand_atom(&mut self, atom: &Atom, element: Scalar) -> Value {
        let operands = atom.operands().iter().map(|operand| self.expand(operand)).collect_vec();
        let value = match *atom {
            Atom::Value(value) if self.ir.ty(value).element() == Scalar::Ptr => {
                self.ir.cast(CastOp::PtrToInt, value, Scalar::I64)
            }
            Atom::Value(value) => value,
            Atom::Extended(_, signed) => self.ir.resize(operands[0], element, signed),
            Atom::Op(op, _) => self.ir.op(op, &operands),
            Atom::Frozen(_) => self.ir.op(Op::Freeze, &operands),
            _ => unreachable!("{atom:?} is not fixed before the nest"),
        };
        self.ir.resize(value, element, false)
    }
}
