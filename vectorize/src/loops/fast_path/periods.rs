//! Counters that are divided by 3, 5, 6 or 7, or that are reset after a few iterations. A fast path takes that many as one, in
//! which a remainder is an invariant and a quotient is a counter.
//!
//! ```text
//! loop { a[i] *= gain[i % 3] }    =>    loop { a[i] *= gain[0]; a[i + 1] *= gain[1]; a[i + 2] *= gain[2] }
//! ```

use itertools::Itertools;
use vplan_ir::analysis::LoopId;
use vplan_ir::interpret::evaluate;
use vplan_ir::{BinaryOp, Builder, Flags, Function, Inst, InstKind, IntPredicate, Op, Scalar, Value, low_bits};

use super::body::{Body, Replacements};
use super::rings::Ring;
use super::simplify::folded;
use crate::loops::scalar::Analyses;

const MAX_ITERATIONS: u64 = 8;
/// The periods that are tried for a key of unknown length. The first serves the lengths 1 and 2 as well.
const GUESSED_RINGS: [u64; 2] = [4, 3];
/// How many operations may lie between a phi and what is made of it, in one iteration.
const MAX_DEPTH: u32 = 4;

/// What repeats in a loop.
#[derive(Clone)]
pub struct Period {
    pub iterations: u32,
    /// The quotients and remainders of counters by that number.
    divisions: Vec<Value>,
    /// The positions of the header's phis that go round in that many.
    cycles: Vec<usize>,
    /// Whether those may take some iterations to get into their cycle, as a cursor does that is reset before its step.
    pub starts_late: bool,
    /// Whether only a guard can tell that the loop has this period.
    pub is_guess: bool,
}

impl Period {
    /// That of an innermost loop, if it has just one.
    pub fn of(analyses: Analyses<'_>, id: LoopId) -> Option<Self> {
        let Analyses { function, cfg, loops, .. } = analyses;
        let latch = loops[id].latch()?;
        let certain = loops[id].blocks.iter().filter(|&&block| cfg.dominates(block, latch));
        let insts = certain.flat_map(|&block| function.body(block));
        let divisions = insts.filter_map(|(value, inst)| Some((value, divisor(analyses, id, inst)?))).collect_vec();
        let phis = function.phis(loops[id].header).enumerate();
        let cycles = phis.filter_map(|(at, (phi, inst))| Some((at, cycle(function, phi, inst.incoming(latch)?)?)));
        let cycles = cycles.collect_vec();
        let lengths = divisions.iter().map(|&(_, length)| length).chain(cycles.iter().map(|&(_, length)| length));
        Some(Self {
            iterations: lengths.dedup().exactly_one().ok()? as u32,
            divisions: divisions.into_iter().map(|(value, _)| value).collect(),
            cycles: cycles.into_iter().map(|(position, _)| position).collect(),
            starts_late: false,
            is_guess: false,
        })
    }

    /// The periods to try for a cursor that goes round a key.
    pub fn of_ring(ring: &Ring) -> Vec<Self> {
        let lengths = ring.length.map_or(GUESSED_RINGS.to_vec(), |length| vec![length]);
        let period = |iterations: u64| Self {
            iterations: iterations as u32,
            divisions: Vec::new(),
            cycles: ring.phis.clone(),
            starts_late: true,
            is_guess: ring.length.is_none(),
        };
        lengths.into_iter().filter(|length| (2..=MAX_ITERATIONS).contains(length)).map(period).collect()
    }

    /// Simplifies a path that has just been copied. `copies` has each instruction of the source with each of its copies, in order.
    pub fn settle(&self, body: &mut Body<'_>, copies: &[(Value, Value)]) {
        let mut settled = Replacements::default();
        for &division in &self.divisions {
            let turns = copies.iter().filter(|&&(old, _)| old == division).map(|&(_, copy)| copy).collect_vec();
            if turns.len() == self.iterations as usize {
                settled.extend(divide(body, &turns).into_iter().flatten());
            }
        }
        let cycles = self.cycles.iter().map(|&position| body.state[position]).collect_vec();
        let after_period = |phi: Value| {
            // Each iteration adds a phi to the way.
            let depth = (MAX_DEPTH + 1) * self.iterations;
            Some((phi, at_start(body, body.start_and_next(phi)[1], depth, &mut Replacements::default())?))
        };
        let cycles = cycles.into_iter().filter_map(after_period).collect_vec();
        // A guard sees only the first period. That speaks for all if nothing else that changes goes into these phis.
        let header_phis = body.phis(body.header());
        let is_foreign = |value: &Value| header_phis.contains(value) && cycles.iter().all(|(own, _)| own != value);
        for &(phi, again) in &cycles {
            if !body.slice(vec![phi]).iter().any(is_foreign) {
                let [start, _] = body.start_and_next(phi);
                let comes_round = body.at_entry().op(IntPredicate::Eq, &[again, start]);
                body.guard(comes_round, true);
                settled.insert(phi, start);
            }
        }
        body.replace(&settled);
    }
}

/// The small number that an instruction divides a counter by, if that counts up by one. Powers of two need no fast path.
fn divisor(analyses: Analyses<'_>, id: LoopId, inst: &Inst) -> Option<u64> {
    inst.op().filter(|op| op.is_division())?;
    let divisor = analyses.function.constant_bits(inst.operands[1])?;
    let ty = analyses.function.ty(inst.operands[0]);
    if !(3..=MAX_ITERATIONS).contains(&divisor) || divisor.is_power_of_two() || ty.is_vector() || ty.bits() < 8 {
        return None;
    }
    let mut scev = analyses.scev(id);
    let dividend = scev.of(inst.operands[0]);
    let mut no_wraps = Vec::new();
    let counter = scev.affine(&dividend, &mut no_wraps)?;
    (no_wraps.is_empty() && counter.step.as_constant() == Some(1)).then_some(divisor)
}

/// After how many iterations a phi that is 0 is so again, if it is reset by a test or a remainder and depends on nothing else.
fn cycle(function: &Function, phi: Value, next: Value) -> Option<u64> {
    fn value_at(function: &Function, value: Value, known: (Value, u64), depth: u32) -> Option<u64> {
        if let Some(bits) = function.constant_bits(value).or((value == known.0).then_some(known.1)) {
            return Some(bits);
        }
        let inst = function.inst(value).filter(|_| depth > 0 && !function.ty(value).is_vector())?;
        let op = inst.op()?;
        let operands = inst.operands.iter().map(|&operand| value_at(function, operand, known, depth - 1).map(Some));
        let from = function.ty(*inst.operands.last()?).element();
        evaluate(op, inst.flags, from, function.ty(value).element(), &operands.collect::<Option<Vec<_>>>()?).ok()?
    }
    let is_reset = function.inst(next)?.op().is_some_and(|op| op == Op::Select || op.is_division());
    if !is_reset || !function.ty(phi).element().is_int() {
        return None;
    }
    let states = std::iter::successors(Some(0), |&state| value_at(function, next, (phi, state), MAX_DEPTH));
    let length = states.skip(1).take(MAX_ITERATIONS as usize).position(|state| state == 0)? as u64 + 1;
    (length > 1).then_some(length)
}

/// What each of the `turns` of a division gives. The path leaves before its counter wraps or is negative.
fn divide(body: &mut Body<'_>, turns: &[Value]) -> Option<Vec<(Value, Value)>> {
    let first = body.inst(turns[0]).clone();
    let op = first.op()?;
    let element = body.function.ty(turns[0]).element();
    let length = turns.len() as i64;
    let start = at_start(body, first.operands[0], MAX_DEPTH, &mut Replacements::default())?;
    let mut ir = body.at_entry();
    let start = if ir.function.constant_bits(start).is_some() { start } else { ir.op(Op::Freeze, &[start]) };
    let [quotient, phase] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| with_number(&mut ir, op, start, length));
    let quotient = ir.resize(quotient, Scalar::I64, false);

    let [preheader, header, latch] = [body.preheader(), body.header(), body.latch()];
    let mut ir = Builder::new(body.function, header);
    let counter = ir.phi(Scalar::I64, &[(preheader, quotient)]);
    let one = ir.int(Scalar::I64, 1);
    ir.block = latch;
    let next = ir.op_with(BinaryOp::Add, Flags::NUW | Flags::NSW, &[counter, one]);
    ir.add_incoming(counter, latch, next);

    let is_signed = matches!(op, Op::Binary(BinaryOp::SDiv | BinaryOp::SRem));
    let most = low_bits(element.bits() - u32::from(is_signed)) / length as u64 - 1;
    let mut ir = body.before(turns[0]);
    let most = ir.int(Scalar::I64, most as i64);
    let has_room = ir.op(IntPredicate::Ult, &[counter, most]);
    body.leave_unless(has_room, true, turns[0]);

    let result = |(turn, &value): (usize, &Value)| {
        let mut ir = body.at_entry();
        let place = with_number(&mut ir, BinaryOp::Add, phase, turn as i64);
        if matches!(op, Op::Binary(BinaryOp::URem | BinaryOp::SRem)) {
            return (value, with_number(&mut ir, BinaryOp::URem, place, length));
        }
        let carry = with_number(&mut ir, BinaryOp::UDiv, place, length);
        let carry = ir.resize(carry, Scalar::I64, false);
        let mut ir = body.before(value);
        let quotient = ir.op_with(BinaryOp::Add, Flags::NUW | Flags::NSW, &[counter, carry]);
        (value, ir.resize(quotient, element, false))
    };
    Some(turns.iter().enumerate().map(result).collect())
}

fn with_number(ir: &mut Builder<'_>, op: BinaryOp, value: Value, number: i64) -> Value {
    let element = ir.ty(value).element();
    let inst = Inst::new(InstKind::Op(op.into()), &[value, ir.int(element, number)]);
    folded(ir.function, &inst, element).unwrap_or_else(|| ir.push(inst, element))
}

/// What a value is in the first iteration of the path, computed in its entry; `None` unless that is plain arithmetic.
fn at_start(body: &mut Body<'_>, value: Value, depth: u32, known: &mut Replacements) -> Option<Value> {
    if let Some(same) = known.get(&value).copied().or(body.is_invariant(value).then_some(value)) {
        return Some(same);
    }
    let depth = depth.checked_sub(1)?;
    let mut inst = body.inst(value).clone();
    if inst.kind == InstKind::Phi {
        let is_carried = body.function.block_of(value) == Some(body.header());
        let input =
            if is_carried { body.start_and_next(value)[0] } else { *inst.operands.iter().exactly_one().ok()? };
        return at_start(body, input, depth, known);
    }
    let is_safe =
        |divisor: Value| body.function.constant_bits(divisor).is_some_and(|it| (2..=MAX_ITERATIONS).contains(&it));
    let is_plain = inst.op().is_some_and(|op| !op.is_division() || is_safe(inst.operands[1]));
    if !is_plain && !matches!(inst.kind, InstKind::Gep(_)) {
        return None;
    }
    // The source loop may end before it gets there.
    inst.flags = Flags::empty();
    for operand in &mut inst.operands {
        *operand = at_start(body, *operand, depth, known)?;
    }
    let ty = body.function.ty(value);
    let copy = folded(body.function, &inst, ty.element()).unwrap_or_else(|| body.at_entry().push(inst, ty));
    known.insert(value, copy);
    Some(copy)
}
