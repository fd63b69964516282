//! Copies a strip that a loop reads again and again into a buffer, where its cells lie side by side in the order of their use.
//!
//! ```text
//!                                       for k in ks.. { for j in js.. { buffer[k - ks][j - js] = b[j][k] } }
//! for i                                 for i
//!   for j in js..js + 16          =>      for j in js..js + 16
//!     for k in ks..ks + 256                 for k in ks..ks + 256
//!       c[i][j] += a[i][k] * b[j][k]          c[i][j] += a[i][k] * buffer[k - ks][j - js]
//! ```
//!
//! Whatever is computed from the strip alone, such as a conversion, is done during the copy.

use itertools::Itertools;

use super::interchange::nested_bounds;
use super::tile::bounded;
use super::{Refusal, Scheduler, Step};
use crate::affine::{Affine, Counter};
use crate::constraints::eliminate_exactly;
use crate::dependence::{self, Access, Order};
use crate::term::{Array, Cell, Shape, Term};
use crate::tree::{Body, Loop, Node, Pace, Statement, StatementId, Strip};

impl Scheduler<'_> {
    /// Copies what a statement reads alike in each iteration of `the_loop`, and differently for each value of `along`.
    pub fn copy(&mut self, the_loop: Loop, id: StatementId, along: Counter, given: &[Affine]) -> Result<Body, Refusal> {
        let statement = the_loop.body.statements().into_iter().filter(|it| it.id == id).exactly_one();
        let statement = statement.ok().filter(|it| it.conditions.is_empty()).ok_or(Refusal::Form)?;
        let mut result = Body::default();
        let mut reader = the_loop.clone();
        for part in self.reused_parts(statement.value, the_loop.counter, along) {
            let Ok((filling, cell)) = self.fill_buffer(&the_loop, statement, part, along, given) else { continue };
            result.append(filling);
            reader.body.edit_statements(&mut |statement| {
                if statement.id == id {
                    statement.value = self.terms.rewritten(statement.value, &mut |_, it| (it == part).then_some(cell));
                }
            });
            self.note(Step::Copy(the_loop.counter, self.terms.array_of(cell).buffer_bytes()));
        }
        if result.nodes.is_empty() {
            return Err(Refusal::Form);
        }
        result.nodes.push(reader.into());
        Ok(result)
    }

    /// The largest parts of a term that are worth a buffer.
    fn reused_parts(&mut self, value: Term, reusing: Counter, along: Counter) -> Vec<Term> {
        let mut parts: Vec<Term> = Vec::new();
        self.terms.rewritten(value, &mut |terms, part| {
            let data = &terms[part];
            let reads_memory = !data.reads.is_empty() && data.reads.iter().all(|&it| !terms.array_of(it).is_scalar());
            let is_reused = reads_memory && !data.mentions(reusing) && data.mentions(along);
            let is_taken = is_reused && !data.is_pinned && data.ty.is_regular();
            parts.extend(is_taken.then_some(part));
            (is_taken || !matches!(data.shape, Shape::Compute(..))).then_some(part)
        });
        parts
    }

    /// The loops that fill a new buffer with `part`, and the cell that has it.
    fn fill_buffer(
        &mut self,
        the_loop: &Loop,
        statement: &Statement,
        part: Term,
        along: Counter,
        given: &[Affine],
    ) -> Result<(Body, Term), Refusal> {
        let path = the_loop.path_to(statement.id);
        let is_local = |read: &Term| path.iter().any(|it| it.body.locals.contains(&self.terms.cell(*read).array));
        if path.iter().any(|it| it.pace != Pace::Each) || self.terms[part].reads.iter().any(is_local) {
            return Err(Refusal::Form);
        }
        // The copy is made before the loop, so the loop must leave its cells alone.
        let read = |&cell: &Term| Access { cell, writes: false, loops: path.clone(), statement: Some(statement) };
        let reads = self.terms[part].reads.iter().map(read).collect_vec();
        let all = Access::across(the_loop, &[], self.terms);
        if let Some(found) = dependence::find(&reads, &all, &Order::default(), given, self.terms) {
            return Err(Refusal::Dependence(found));
        }

        // It must read no cell that the loop would not, so the other counters are projected out exactly.
        let (own, others): (Vec<&Loop>, Vec<&Loop>) = path.iter().partition(|it| self.terms[part].mentions(it.counter));
        let domain = path.iter().flat_map(|it| &it.bounds).chain(&statement.guards).cloned().collect_vec();
        let domain = others.iter().rev().try_fold(domain, |domain, it| eliminate_exactly(domain, it.counter.into()));
        let mut domain = domain.ok_or(Refusal::Form)?;

        let is_fixed = |strip: &&Strip| !path.iter().any(|it| strip.start.mentions(it.counter));
        let strip_of = |it: &Loop| Some((it.counter, it.strip.as_ref().filter(is_fixed)?.clone()));
        let strips = own.into_iter().sorted_by_key(|it| it.counter == along).map(strip_of).collect::<Option<Vec<_>>>();
        let strips = strips.filter(|strips| !strips.is_empty()).ok_or(Refusal::Form)?;
        let lengths = strips.iter().map(|(_, strip)| strip.length).collect();
        let array = self.terms.add_array(Array::local(self.terms[part].ty, lengths));
        let subscripts = strips.iter().map(|(counter, strip)| &Affine::of(*counter) - &strip.start).collect();
        let target = self.terms.read(Cell { array, subscripts });

        let copying =
            Statement { id: StatementId::ADDED, guards: Vec::new(), target, value: part, ..statement.clone() };
        let mut filling = Node::from(copying);
        for (position, (counter, strip)) in strips.into_iter().enumerate().rev() {
            let [outer, inner] =
                if position == 0 { [Vec::new(), domain] } else { nested_bounds(domain, counter, given) };
            filling = bounded(Loop { strip: Some(strip), ..Loop::new(counter, inner, Body::of(filling)) })?.into();
            domain = outer;
        }
        let mut body = Body { locals: vec![array], nodes: vec![filling] };
        super::simplify(&mut body, given);
        Ok((body, target))
    }
}
