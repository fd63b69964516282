//! Compares claims with one run, instruction by instruction.

use slotmap::SecondaryMap;
use vplan_ir::analysis::{Atom, Condition, Expr, Ranges};
use vplan_ir::interpret::{Lane, Trap, evaluate};
use vplan_ir::{Block, Flags, Function, InstKind, Scalar, Value};

use super::Compared;
use super::claims::{Claims, Evolution, Exit};

/// The kind of a wrong claim, and the claim.
pub(super) type Wrong = (&'static str, String);

pub(super) struct Watch<'a, 'f> {
    function: &'f Function,
    loops: &'a [Claims],
    ranges: &'a mut Ranges<'f>,
    latest: SecondaryMap<Value, Lane>,
    /// The loop that was entered last.
    current: Option<&'a Claims>,
    iteration: u64,
    compared: Compared,
    wrong: Option<Wrong>,
    /// A count need only be right in a run that has no undefined behaviour, even later on.
    wrong_count: Option<(Wrong, bool)>,
}

impl<'a, 'f> Watch<'a, 'f> {
    pub fn new(function: &'f Function, loops: &'a [Claims], ranges: &'a mut Ranges<'f>, arguments: &[Lane]) -> Self {
        let latest = function.arguments().iter().copied().zip(arguments.iter().copied()).collect();
        let compared = Compared::default();
        Self { function, loops, ranges, latest, current: None, iteration: 0, compared, wrong: None, wrong_count: None }
    }

    pub fn observe(&mut self, value: Value, lanes: &[Lane]) {
        let checked = match (lanes, self.function.block_of(value)) {
            (&[lane], _) => {
                self.latest.insert(value, lane);
                lane.map_or(Ok(()), |bits| self.check_value(value, bits))
            }
            (_, Some(block)) if self.function.insts(block).last() == Some(&value) => self.leave(block),
            _ => Ok(()),
        };
        self.wrong = self.wrong.take().or(checked.err());
    }

    pub fn finish(self, trap: Option<Trap>) -> Result<Compared, Wrong> {
        let mut insts = self.function.blocks().flat_map(|block| self.function.body(block));
        let stays_defined = trap == Some(Trap::OutOfFuel) && insts.all(|(_, inst)| inst.flags.is_empty());
        let count = self.wrong_count.filter(|(_, must_end)| trap.is_none() || (stays_defined && !must_end));
        self.wrong.or(count.map(|(wrong, _)| wrong)).map_or(Ok(self.compared), Err)
    }

    fn lane(&self, value: Value) -> Lane {
        self.latest.get(value).map_or_else(|| self.function.constant_bits(value), |&lane| lane)
    }

    /// The value of an expression, with `poison` in the place of each value that is poison.
    fn evaluate(&self, expr: &Expr, poison: Lane) -> Lane {
        expr.evaluate(&|atom| {
            if let Atom::Value(value) = atom { self.lane(*value).or(poison) } else { Some(self.iteration) }
        })
    }

    fn truth(&self, Condition { left, predicate, right }: &Condition) -> Option<bool> {
        let ty = Scalar::Int(left.bits() as u8);
        let sides = [self.evaluate(left, None), self.evaluate(right, None)];
        Some(evaluate((*predicate).into(), Flags::empty(), ty, Scalar::BOOL, &sides).ok()?? == 1)
    }

    /// A condition that is poison may be frozen to true.
    fn may_hold(&self, conditions: &[Condition]) -> bool {
        conditions.iter().all(|condition| self.truth(condition) != Some(false))
    }

    fn show(&self, expr: &Expr) -> String {
        let name = |value: Value| match self.function.arguments().iter().position(|&argument| argument == value) {
            Some(position) => format!("%{position}"),
            None => self.function.show_inst(value).split(' ').next().unwrap_or_default().to_owned(),
        };
        format!("`{}` (i{})", expr.display(&name), expr.bits())
    }

    fn check_value(&mut self, value: Value, bits: u64) -> Result<(), Wrong> {
        let function = self.function;
        let iteration = self.iteration;
        let wrong = |kind: &'static str, claim: String| {
            Err((kind, format!("in iteration {iteration}, `{}` is {bits}, against {claim}", function.show_inst(value))))
        };
        if function.ty(value).element().is_int() && !self.ranges.of(value).contains(bits) {
            return wrong("wrong range", format!("{:?}", self.ranges.of(value)));
        }
        let Some(Evolution { expr, bounds, affine }) = self.current.and_then(|claims| claims.values.get(value)) else {
            return Ok(());
        };
        // A step that is poison does no harm until it is taken.
        if self.evaluate(expr, Some(0x35)) != Some(bits) {
            return wrong("wrong expression", self.show(expr));
        }
        if self.evaluate(expr, None).is_some() && !bounds.contains(bits) {
            return wrong("wrong bounds", format!("{bounds:?} for {}", self.show(expr)));
        }
        if let Some((form, conditions)) = affine.as_ref().filter(|(_, conditions)| self.may_hold(conditions)) {
            if self.evaluate(form, None).is_some_and(|found| found != bits) {
                return wrong("wrong affine form", self.show(form));
            }
            *(if conditions.is_empty() { &mut self.compared.affine } else { &mut self.compared.assuming }) += 1;
        }
        Ok(())
    }

    /// Follows the terminator of `block`.
    fn leave(&mut self, block: Block) -> Result<(), Wrong> {
        if let Some(claims) = self.loops.iter().find(|claims| claims.preheader == block) {
            (self.current, self.iteration) = (Some(claims), 0);
            return self.check_entry(claims);
        }
        let Some((claims, (_, branch))) = self.current.zip(self.function.terminator(block)) else { return Ok(()) };
        let target = match branch.kind {
            InstKind::Branch => branch.blocks[usize::from(self.lane(branch.operands[0]) == Some(0))],
            InstKind::Jump => branch.blocks[0],
            _ => return Ok(()),
        };
        for exit in claims.exits.iter().filter(|exit| exit.blocks.contains(&block)) {
            self.check_exit(exit, block, !claims.blocks.contains(&target));
        }
        self.iteration += u64::from(block == claims.latch && target == claims.header);
        Ok(())
    }

    fn check_entry(&mut self, claims: &Claims) -> Result<(), Wrong> {
        for (expr, bounds) in &claims.bounds {
            if let Some(found) = self.evaluate(expr, None).filter(|&found| !bounds.contains(found)) {
                return Err(("wrong bounds", format!("{} is {found}, against {bounds:?}", self.show(expr))));
            }
        }
        for (condition @ Condition { left, predicate, right }, truth) in &claims.decisions {
            if self.truth(condition) == Some(!truth) {
                return Err((
                    "wrong decision",
                    format!("{} {predicate} {} is not {truth}", self.show(left), self.show(right)),
                ));
            }
        }
        self.compared.decisions += claims.decisions.len() as u64;
        Ok(())
    }

    fn check_exit(&mut self, exit: &Exit, block: Block, is_taken: bool) {
        let is_right = match self.evaluate(&exit.last, None) {
            None => false,
            Some(last) if is_taken => last == self.iteration,
            Some(last) => last > self.iteration || (last == self.iteration && exit.blocks.last() != Some(&block)),
        };
        if is_right {
            self.compared.exits += u64::from(is_taken);
        } else if self.wrong_count.is_none() && self.may_hold(&exit.conditions) {
            let claim = self.show(&exit.last);
            let found = self.evaluate(&exit.last, None);
            let outcome = if is_taken { "taken" } else { "not taken" };
            let cause = format!("in iteration {} an exit is {outcome}, but {claim} is {found:?}", self.iteration);
            self.wrong_count = Some((("wrong exit count", cause), exit.must_end));
        }
    }
}
