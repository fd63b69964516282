//! The statements of a nest, as close to its instructions as can be.
//!
//! Each load and each phi gets a scalar, so no term reads memory but at the place of its load. A pure instruction is a term
//! wherever it is used. [`crate::restore`] then makes of that what the programmer wrote.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::analysis::LoopId;
use vplan_ir::{
    BinaryOp, Block, Constant, Effects, Flags, Inst, InstKind, Location, Op, Scalar, Value, ValueDef, low_bits,
};

use super::Source;
use super::arrays::Touched;
use super::control::{Control, Place};
use super::numbers::Numbers;
use crate::constraints::is_empty;
use crate::term::{Computation, Shape, Term, Terms};
use crate::tree::{Body, Loop, Statement, StatementId};

struct Builder<'b, 'a> {
    numbers: &'b mut Numbers<'a>,
    source: Source<'a>,
    control: &'b Control,
    touched: &'b FxHashMap<Value, Touched>,
    terms: &'b mut Terms,
    /// `None` for a value that no statement can compute, such as an address. That matters only if one has to.
    values: FxHashMap<Value, Option<Term>>,
    statements: u32,
}

/// The tree, and what the phis after it get.
pub fn build(
    numbers: &mut Numbers<'_>,
    control: &Control,
    touched: &FxHashMap<Value, Touched>,
    terms: &mut Terms,
) -> Option<(Body, Vec<(Value, Term)>)> {
    let source = numbers.source;
    let mut builder = Builder { numbers, source, control, touched, terms, values: FxHashMap::default(), statements: 0 };
    let mut body = Body::default();
    builder.add_loop(source.root, &mut body)?;
    let latch = source.loops[source.root].latch()?;
    let results =
        source.function.phis(control.exit).map(|(phi, inst)| Some((phi, builder.term(inst.incoming(latch)?)?)));
    Some((body, results.collect::<Option<Vec<_>>>()?))
}

impl Builder<'_, '_> {
    fn term(&mut self, value: Value) -> Option<Term> {
        if self.numbers.is_inside(value) {
            return *self.values.get(&value)?;
        }
        let function = self.source.function;
        // Each use of `undef` may see other bits, where the uses of a scalar that holds it would not.
        let is_undefined = *function.def(value) == ValueDef::Constant(Constant::Undef);
        let ty = function.ty(value);
        let shape =
            function.constant_bits(value).filter(|_| !ty.is_vector()).map_or(Shape::Outside(value), Shape::Bits);
        (!is_undefined).then(|| self.terms.term(shape, ty.element()))
    }

    fn new_scalar(&mut self, value: Value, scope: &mut Body) -> Term {
        let scalar = self.terms.add_scalar(self.source.function.ty(value).element());
        scope.locals.push(self.terms.cell(scalar).array);
        scalar
    }

    fn statement(&mut self, target: Term, value: Term, place: &Place, location: Option<Location>) -> Option<Statement> {
        let mut conditions: Vec<Term> = Vec::new();
        for (condition, outcome) in place.conditions() {
            let condition = self.term(condition)?;
            conditions.push(if outcome { condition } else { self.negation(condition) });
        }
        self.statements += 1;
        Some(Statement {
            id: StatementId(self.statements),
            guards: place.guards(),
            conditions,
            target,
            value,
            location,
        })
    }

    fn assign(&mut self, target: Term, value: Term, place: &Place, inst: &Inst, body: &mut Body) -> Option<()> {
        body.nodes.push(self.statement(target, value, place, inst.location)?.into());
        Some(())
    }

    fn negation(&mut self, condition: Term) -> Term {
        let yes = self.terms.term(Shape::Bits(1), Scalar::BOOL);
        let flip = Computation { kind: InstKind::Op(BinaryOp::Xor.into()), flags: Flags::empty() };
        self.terms.term(Shape::Compute(flip, [condition, yes].into_iter().collect()), Scalar::BOOL)
    }

    fn add_loop(&mut self, id: LoopId, outer: &mut Body) -> Option<()> {
        let Source { function, loops, blocks, .. } = self.source;
        let header = loops[id].header;
        let (preheader, latch) = loops[id].preheader.zip(loops[id].latch())?;
        let outside = self.control.blocks.get(&preheader).cloned().unwrap_or_default();
        let mut carried: Vec<(Value, &Inst, Term)> = Vec::new();
        for (phi, inst) in function.phis(header) {
            let counted = self.induction(phi, header);
            if counted.is_none() && function.ty(phi).element() != Scalar::Ptr {
                let scalar = self.new_scalar(phi, outer);
                let start = self.term(inst.incoming(preheader)?)?;
                self.assign(scalar, start, &outside, inst, outer)?;
                carried.push((phi, inst, scalar));
            }
            self.values.insert(phi, counted);
        }
        self.values.extend(carried.iter().map(|&(phi, _, scalar)| (phi, Some(scalar))));

        let mut body = Body::default();
        for &block in blocks {
            match loops.of_block(block)? {
                own if own == id => self.add_block(block, block == header, &mut body)?,
                inner if loops[inner].parent == Some(id) && loops[inner].header == block => {
                    self.add_loop(inner, &mut body)?
                }
                _ => {}
            }
        }
        self.end_iteration(id, latch, &carried, &mut body, outer)?;
        outer.nodes.push(Loop::new(self.numbers.counter_of(id)?, self.control.bounds[&id].clone(), body).into());
        Some(())
    }

    /// A phi that counts.
    fn induction(&mut self, phi: Value, header: Block) -> Option<Term> {
        let ty = Some(self.source.function.ty(phi).element()).filter(|ty| ty.is_int())?;
        let domain = self.control.blocks[&header].domain();
        let form = self.numbers.attempt(|numbers| {
            let polynomial = numbers.polynomial(phi, &domain)?;
            numbers.settle(&domain)?;
            numbers.affine(&polynomial)
        });
        let form = form.filter(|form| form.counters().all(|counter| domain.iter().any(|it| it.mentions(counter))))?;
        Some(self.terms.term(Shape::Index(form), ty))
    }

    /// Hands on what the next iteration needs, and what is used after the loop.
    fn end_iteration(
        &mut self,
        id: LoopId,
        latch: Block,
        carried: &[(Value, &Inst, Term)],
        body: &mut Body,
        outer: &mut Body,
    ) -> Option<()> {
        let Source { function, loops, .. } = self.source;
        let always = Place::default();
        let mut afterwards: FxHashMap<Value, Option<Term>> = FxHashMap::default();
        // All phis take their values at once.
        let mut updates: Vec<(Term, Term, &Inst)> = Vec::new();
        for &(phi, inst, scalar) in carried {
            let next = inst.incoming(latch)?;
            let waiting = self.new_scalar(phi, body);
            let term = self.term(next)?;
            self.assign(waiting, term, &always, inst, body)?;
            updates.push((scalar, waiting, inst));
            afterwards.extend(loops.defines(id, function, next).then_some((next, Some(scalar))));
        }
        for value in self.used_after(id, latch) {
            if !afterwards.contains_key(&value)
                && let Some(term) = self.term(value)
            {
                let last = self.new_scalar(value, outer);
                self.assign(last, term, &always, function.inst(value)?, body)?;
                afterwards.insert(value, Some(last));
            }
        }
        updates
            .into_iter()
            .try_for_each(|(scalar, waiting, inst)| self.assign(scalar, waiting, &always, inst, body))?;
        self.values.retain(|&value, _| !loops.defines(id, function, value));
        self.values.extend(afterwards);
        Some(())
    }

    /// The values of a loop that the rest of the nest uses, or the phis after the nest.
    fn used_after(&self, id: LoopId, latch: Block) -> Vec<Value> {
        let Source { function, loops, blocks, root, .. } = self.source;
        let others = blocks.iter().filter(|&&block| !loops.contains(id, block));
        let in_nest =
            others.flat_map(|&block| function.body(block)).flat_map(|(_, inst)| inst.operands.iter().copied());
        let last_latch = loops[root].latch().unwrap_or(latch);
        let results = function.phis(self.control.exit).filter_map(|(_, phi)| phi.incoming(last_latch));
        in_nest.chain(results).filter(|&value| loops.defines(id, function, value)).unique().collect()
    }

    fn add_block(&mut self, block: Block, is_header: bool, body: &mut Body) -> Option<()> {
        let place = &self.control.blocks[&block];
        let is_dead = is_empty(self.numbers.known(&place.domain()));
        for (value, inst) in self.source.function.body(block) {
            let term = match &inst.kind {
                InstKind::Phi if is_header => continue,
                // What never runs may give anything.
                _ if is_dead => Some(self.new_scalar(value, body)),
                InstKind::Phi => self.join(value, inst, block, body),
                _ if self.touched.contains_key(&value) => self.access(value, inst, place, body)?,
                // The copies of a `freeze` might not agree.
                InstKind::Op(Op::Freeze) => None,
                InstKind::Op(_) | InstKind::Host(_) | InstKind::Opaque(_)
                    if !inst.effects().contains(Effects::HINT) =>
                {
                    let term = self.computation(value, inst);
                    if inst.effects().contains(Effects::WRITES) {
                        let result = self.new_scalar(value, body);
                        self.assign(result, term?, place, inst, body)?;
                        Some(result)
                    } else {
                        term
                    }
                }
                _ => None,
            };
            self.values.insert(value, term);
        }
        Some(())
    }

    fn computation(&mut self, value: Value, inst: &Inst) -> Option<Term> {
        let operands = inst.operands.iter().map(|&operand| self.term(operand)).collect::<Option<SmallVec<_>>>()?;
        let computation = Computation { kind: inst.kind.clone(), flags: inst.flags };
        Some(self.terms.term(Shape::Compute(computation, operands), self.source.function.ty(value).element()))
    }

    fn join(&mut self, phi: Value, inst: &Inst, block: Block, body: &mut Body) -> Option<Term> {
        let incoming = inst.operands.iter().map(|&operand| self.term(operand)).collect::<Option<Vec<Term>>>()?;
        if let [only] = incoming[..] {
            return Some(only);
        }
        let scalar = self.new_scalar(phi, body);
        for (term, &from) in incoming.into_iter().zip(&inst.blocks) {
            self.assign(scalar, term, &self.control.edges[&[from, block]], inst, body)?;
        }
        Some(scalar)
    }

    /// Adds a load, a store or a fill. Gives the result of a load.
    fn access(&mut self, value: Value, inst: &Inst, place: &Place, body: &mut Body) -> Option<Option<Term>> {
        let Touched { cell, fill } = &self.touched[&value];
        match (&inst.kind, fill) {
            (InstKind::Load(_), _) => {
                let loaded = self.new_scalar(value, body);
                self.assign(loaded, *cell, place, inst, body)?;
                return Some(Some(loaded));
            }
            (_, None) => {
                let stored = self.term(inst.operands[1])?;
                self.assign(*cell, stored, place, inst, body)?;
            }
            (_, Some((counter, bounds))) => {
                let byte = self.source.function.constant_bits(inst.operands[1])?;
                let ty = Some(self.terms[*cell].ty).filter(|&ty| ty != Scalar::Ptr || byte == 0)?;
                let bits = u64::from_le_bytes([byte as u8; 8]) & low_bits(ty.bits());
                let pattern = self.terms.term(Shape::Bits(bits), ty);
                let storing = self.statement(*cell, pattern, place, inst.location)?;
                body.nodes.push(Loop::new(*counter, bounds.clone(), Body::of(storing)).into());
            }
        }
        Some(None)
    }
}
