//! Addresses behind a counter that only some iterations advance, as that of a filter's output is.

use vplan_ir::analysis::{Affine, Atom, Expr, NoWrap};
use vplan_ir::{BinaryOp, CastOp, GepStep, InstKind, Op, Scalar, Value, sign_extend};

use super::assumptions::Assumptions;
use super::scalar_loop::ScalarLoop;

/// How many instructions are tried on the way from a counter's next value back to it.
const BUDGET: u32 = 32;

/// The furthest that `pointer` can have got in each iteration, if it depends on one such counter and nothing else.
pub fn furthest(scalar: &ScalarLoop<'_>, pointer: Value) -> Option<(Affine, Assumptions)> {
    let function = scalar.analyses.function;
    let expr = scalar.scev.of(pointer);
    let varying: Vec<Value> = expr.values().into_iter().filter(|&value| scalar.is_inside(value)).collect();
    let &[phi] = varying.as_slice() else { return None };
    let (_, inst) = function.phis(scalar.header()).find(|&(other, _)| other == phi)?;
    let (least, most) = advance(scalar, phi, inst.incoming(scalar.latch)?, &mut { BUDGET })?;
    let goes_both_ways = least < 0 && most > 0;
    if goes_both_ways || expr.has_iteration() {
        return None;
    }
    let longest_step = if most > 0 { most } else { least };

    // The address if every iteration took this step.
    let start = inst.incoming(scalar.preheader)?;
    let walk = |step: i64| {
        let mut scev = scalar.analyses.scev(scalar.id);
        let start = scev.of(start);
        scev.assume(phi, &start + &Expr::atom(start.bits(), Atom::Iteration(scalar.id)).times(step));
        let expr = scev.of(pointer);
        let mut no_wraps: Vec<NoWrap> = Vec::new();
        scev.affine(&expr, &mut no_wraps).map(|affine| (affine, no_wraps))
    };
    let (unit, _) = walk(longest_step.signum())?;
    let (furthest, no_wraps) = walk(longest_step)?;
    // Shorter steps stay behind only if the longest is not cut down by a narrow type on the way to the address.
    if furthest.step != unit.step.times(longest_step.abs()) {
        return None;
    }
    Some((furthest, scalar.not_wrapping(&no_wraps).ok()?))
}

/// The least and the most that `value` is ahead of `phi`.
fn advance(scalar: &ScalarLoop<'_>, phi: Value, value: Value, budget: &mut u32) -> Option<(i64, i64)> {
    if value == phi {
        return Some((0, 0));
    }
    let function = scalar.analyses.function;
    *budget = budget.checked_sub(1)?;
    let inst = function.inst(value).filter(|_| scalar.is_inside(value))?;
    let amount = |by: Value, scale: i64| match (function.constant_bits(by), function.inst(by)) {
        (Some(bits), _) => i32::try_from(sign_extend(bits, function.ty(by).bits()).checked_mul(scale)?)
            .ok()
            .map(|it| (it.into(), it.into())),
        (_, Some(flag))
            if flag.op() == Some(CastOp::ZExt.into()) && function.ty(flag.operands[0]) == Scalar::BOOL.into() =>
        {
            Some((0, scale))
        }
        _ => None,
    };
    let mut moved =
        |from: Value, by: (i64, i64)| advance(scalar, phi, from, budget).map(|(low, high)| (low + by.0, high + by.1));
    let options = match (&inst.kind, inst.operands.as_slice()) {
        (InstKind::Op(Op::Binary(BinaryOp::Add)), &[left, right]) => {
            return amount(right, 1)
                .map(|by| (left, by))
                .or(amount(left, 1).map(|by| (right, by)))
                .and_then(|(from, by)| moved(from, by));
        }
        (InstKind::Gep(gep), &[base, index]) if let [GepStep::Scaled(scale @ ..0x1_0000)] = gep.steps[..] => {
            return moved(base, amount(index, scale as i64)?);
        }
        (InstKind::Op(Op::Select), [_, options @ ..]) => options,
        (InstKind::Phi, options) if function.block_of(value) != Some(scalar.header()) => options,
        _ => return None,
    };
    options.iter().try_fold((i64::MAX, i64::MIN), |(low, high), &option| {
        moved(option, (0, 0)).map(|it| (low.min(it.0), high.max(it.1)))
    })
}
