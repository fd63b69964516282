//! Addresses behind a counter that only some iterations advance.

use vplan_ir::analysis::{Affine, Atom, Expr, Scev};
use vplan_ir::{BinaryOp, CastOp, GepStep, InstKind, Op, Scalar, Value, sign_extend};

use super::Analyses;
use super::source::Source;

/// How many instructions are tried on the way from a counter's next value back to it.
const BUDGET: u32 = 32;

/// The furthest that `pointer` can have got in each iteration, if it depends on one such counter and nothing else.
pub(super) fn furthest(source: &mut Source<'_>, pointer: Value, expr: &Expr) -> Option<Affine> {
    let (function, header) = (source.analyses.function, source.blocks[0]);
    let varying: Vec<Value> = expr.values().into_iter().filter(|&value| source.is_inside(value)).collect();
    let &[phi] = varying.as_slice() else { return None };
    let inst = function.inst(phi).filter(|it| it.kind == InstKind::Phi && function.block_of(phi) == Some(header))?;
    let (least, most) = advance(source, phi, inst.incoming(source.latch)?, &mut { BUDGET })?;
    let step = (!expr.has_iteration() && least.signum() * most.signum() >= 0).then_some(if most > 0 {
        most
    } else {
        least
    })?;

    let (start, Analyses { cfg, loops, .. }) = (inst.incoming(source.preheader)?, source.analyses);
    let walk = |step: i64| {
        let mut scev = Scev::new(function, cfg, loops, source.id);
        let start = scev.of(start);
        scev.assume(phi, &start + &Expr::atom(start.bits(), Atom::Iteration(source.id)).times(step));
        let (expr, mut assumed) = (scev.of(pointer), Vec::new());
        scev.affine(&expr, &mut assumed).map(|affine| (affine, assumed))
    };
    // Shorter steps stay behind only if the longest is not cut down by a narrow type on the way to the address.
    let ((unit, _), (furthest, assumed)) = (walk(step.signum())?, walk(step)?);
    (furthest.step == unit.step.times(step.abs()) && source.assume(&assumed)).then_some(furthest)
}

/// The least and the most that `value` is ahead of `phi`.
fn advance(source: &Source<'_>, phi: Value, value: Value, budget: &mut u32) -> Option<(i64, i64)> {
    if value == phi {
        return Some((0, 0));
    }
    let function = source.analyses.function;
    *budget = budget.checked_sub(1)?;
    let inst = function.inst(value).filter(|_| source.is_inside(value))?;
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
        |from: Value, by: (i64, i64)| advance(source, phi, from, budget).map(|(low, high)| (low + by.0, high + by.1));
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
        (InstKind::Phi, options) if function.block_of(value) != Some(source.blocks[0]) => options,
        _ => return None,
    };
    options.iter().try_fold((i64::MAX, i64::MIN), |(low, high), &option| {
        moved(option, (0, 0)).map(|it| (low.min(it.0), high.max(it.1)))
    })
}
