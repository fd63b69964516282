//! The code of statements. A value that is at hand is neither loaded nor computed again.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Access, BinaryOp, Inst, Value};

use super::Emitter;
use crate::term::{ArrayId, Shape, Term, Terms};
use crate::tree::{Node, Statement};

/// A core finds the work of the next statement by itself, unless that is more than this many terms ahead.
const LONG_STATEMENT: usize = 24;
/// Long statements take turns after so many terms.
const TURN: usize = 4;

impl Emitter<'_> {
    /// Computes the values of the first few statements by turns, if they are long and none needs another. That overlaps their
    /// chains, and lets them share what they load while it is in a register. Gives how many it has taken.
    pub(super) fn interleave(&mut self, nodes: &[Node]) -> usize {
        let terms = self.terms;
        let mut orders: Vec<Vec<Term>> = Vec::new();
        let mut targets: Vec<Term> = Vec::new();
        for statement in nodes.iter().map_while(Node::as_statement).take_while(|it| it.is_unconditional()) {
            let is_changed = |read: Term| targets.iter().any(|&target| !terms.cell(target).is_beside(terms.cell(read)));
            let mut order: Vec<Term> = Vec::new();
            post_order(statement.value, terms, &mut order);
            if order.len() < LONG_STATEMENT
                || terms[statement.value].is_pinned
                || statement.reads(terms).any(is_changed)
            {
                break;
            }
            orders.push(order);
            targets.push(statement.target);
        }
        let mut values: FxHashMap<Term, Value> = FxHashMap::default();
        for turn in 0..orders.iter().map(|order| order.len().div_ceil(TURN)).max().unwrap_or(0) {
            for &term in orders.iter().filter_map(|order| order.chunks(TURN).nth(turn)).flatten() {
                self.evaluate(term, &mut values);
            }
        }
        orders.len()
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        self.ir.location = statement.location.or(self.ir.location);
        let guards = self.all_at_least_zero(&statement.guards);
        let guard = guards.into_iter().reduce(|all, test| self.index_op(BinaryOp::And, all, test));
        self.only_if(guard, &[statement.target], |this| this.under_conditions(statement, &statement.conditions));
    }

    fn under_conditions(&mut self, statement: &Statement, conditions: &[Term]) {
        let Some((&first, others)) = conditions.split_first() else {
            let value = self.value_of(statement.value);
            return self.write(statement.target, value);
        };
        let condition = self.value_of(first);
        self.only_if(Some(condition), &[statement.target], |this| this.under_conditions(statement, others));
    }

    /// Emits code that runs if a condition holds, or always if there is none. It may write these cells.
    pub(super) fn only_if(&mut self, condition: Option<Value>, written: &[Term], emit: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return emit(self) };
        let changing = written.iter().copied().filter(|&cell| self.is_in_register(cell)).collect_vec();
        let unchanged = changing.iter().map(|&cell| self.value_of(cell)).collect_vec();
        let fork = self.ir.block;
        let before = self.known.clone();
        let arm = self.new_block("nest.if");
        self.ir.block = arm;
        emit(self);
        let changed = changing.iter().map(|&cell| self.value_of(cell)).collect_vec();
        let end_of_arm = self.ir.block;
        let join = self.new_block("nest.join");
        self.ir.jump(join);
        self.ir.block = fork;
        self.ir.branch(condition, arm, join);

        self.ir.block = join;
        self.known = before;
        written.iter().for_each(|&cell| self.forget(cell));
        for ((cell, unchanged), changed) in changing.into_iter().zip(unchanged).zip(changed) {
            let either = self.ir.phi(self.ir.ty(changed), &[(fork, unchanged), (end_of_arm, changed)]);
            self.known.registers.insert(cell, either);
        }
    }

    pub(super) fn is_in_register(&self, cell: Term) -> bool {
        self.terms.array_of(cell).is_scalar() || self.kept.contains(&cell)
    }

    pub(super) fn value_of(&mut self, term: Term) -> Value {
        self.evaluate(term, &mut FxHashMap::default())
    }

    /// Each operand is computed just before it is needed, which keeps few values alive.
    fn evaluate(&mut self, term: Term, values: &mut FxHashMap<Term, Value>) -> Value {
        if let Some(&known) = values.get(&term) {
            return known;
        }
        let ty = self.terms[term].ty;
        let value = match &self.terms[term].shape {
            Shape::Outside(value) => *value,
            Shape::Bits(bits) => self.ir.function.splat_bits(ty, *bits),
            Shape::Index(form) => {
                let wide = self.affine(form);
                self.ir.resize(wide, ty, true)
            }
            Shape::Read(_) if self.is_in_register(term) => {
                self.known.registers.get(&term).copied().unwrap_or_else(|| self.ir.poison(ty))
            }
            Shape::Read(_) => self.known.cells.iter().find(|it| it.0 == term).map(|it| it.1).unwrap_or_else(|| {
                let loaded = self.load(term);
                self.known.cells.push((term, loaded));
                loaded
            }),
            Shape::Compute(computation, operands) => {
                let key = (computation.clone(), operands.iter().map(|&it| self.evaluate(it, values)).collect(), ty);
                *self.known.computed.entry(key).or_insert_with_key(|(_, operands, _)| {
                    self.ir.push(Inst::new(computation.kind.clone(), operands).with_flags(computation.flags), ty)
                })
            }
        };
        values.insert(term, value);
        value
    }

    pub(super) fn load(&mut self, cell: Term) -> Value {
        let address = self.address(cell);
        let loaded = self.ir.load(self.terms[cell].ty, address, self.access(self.terms.cell(cell).array));
        self.accesses.push(loaded);
        loaded
    }

    pub(super) fn write(&mut self, cell: Term, value: Value) {
        if self.is_in_register(cell) {
            self.known.registers.insert(cell, value);
            return;
        }
        let address = self.address(cell);
        self.accesses.push(self.ir.store(address, value, self.access(self.terms.cell(cell).array)));
        self.forget(cell);
        self.known.cells.push((cell, value));
    }

    /// Forgets what each cell holds that a write to this one may hit. No other access gets at one that is in a register.
    fn forget(&mut self, written: Term) {
        if !self.is_in_register(written) {
            self.known.cells.retain(|&(cell, _)| self.terms.cell(cell).is_beside(self.terms.cell(written)));
        }
    }

    /// It has no tag and no scope, since those speak of the order in the source.
    pub(super) fn access(&self, array: ArrayId) -> Access {
        let array = &self.terms[array];
        Access::aligned(self.nest.checks.region_of(array).map_or(array.element.bytes(), |region| region.align))
    }
}

fn post_order(term: Term, terms: &Terms, order: &mut Vec<Term>) {
    if !order.contains(&term) {
        terms[term].operands().iter().for_each(|&operand| post_order(operand, terms, order));
        order.push(term);
    }
}
