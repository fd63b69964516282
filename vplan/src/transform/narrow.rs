//! Does integer arithmetic in the fewest bits that give the same result, so that more lanes fit a register.
//!
//! ```text
//! %a: <i32> = zext %x               %a: <i16> = zext %x
//! %s: <i32> = add %a, 1        =>   %s: <i16> = add %a, 1
//! %h: <i32> = lshr %s, 1            %h: <i16> = lshr %s, 1
//! %y: <i8> = trunc %h               %y: <i8> = trunc %h
//! ```
//!
//! An operation can be narrow if its users demand only its low bits, or if its range shows that the others are copies
//! of the sign or zeros. It is never narrower than its operands, so no truncation is added on the way.

use slotmap::SecondaryMap;
use smallvec::SmallVec;
use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, Scalar};
use vplan_recipes::{Recipe, ValueId};

use crate::ranges::Ranges;
use crate::{Plan, RecipeId, Stage};

/// Does integer arithmetic in the fewest bits that give the same result.
///
/// The stage must have its width and its masks, and not yet have been through `reroll`. It is best if nothing in it is
/// dead, since a dead user demands bits too.
pub fn narrow(plan: &mut Plan, stage: Stage) {
    let body = stage.body(plan);
    if !body.iter().any(|&id| matches!(plan[id], Recipe::WidenCast { op: CastOp::ZExt | CastOp::SExt, .. })) {
        return;
    }
    let mut demands = Demands { bits: SecondaryMap::new(), ranges: Ranges::default() };
    body.iter().rev().for_each(|&id| demands.note(plan, id));
    // Ranges are those of the values as they were, so they are all found before anything changes.
    let needs: Vec<_> = body.iter().map(|&id| demands.need(plan, id)).collect();
    for (id, need) in body.into_iter().zip(needs) {
        let &[result] = plan[id].results() else { continue };
        if demands.of(plan, result) < plan.element(result).bits()
            || matches!(plan[id], Recipe::WidenCast { op: CastOp::Trunc, .. })
        {
            // The bits that nobody demands may change, and with them whatever the flags promise.
            plan.edit(id, |recipe| recipe.flags_mut().into_iter().for_each(|flags| *flags = flags.without_poison()));
        }
        need.into_iter().for_each(|need| rewrite(plan, id, result, need));
    }
    mark_exact_truncations(plan, stage);
}

/// A back end packs lanes with saturation. It need not clear their upper bits first, if it is told that they have none.
fn mark_exact_truncations(plan: &mut Plan, stage: Stage) {
    let mut ranges = Ranges::default();
    for id in stage.body(plan) {
        let Some((Op::Cast(CastOp::Trunc), _, &[source])) = plan[id].as_op() else { continue };
        let bits = plan.element(plan[id].results()[0]).bits();
        if bits >= 8 && !plan.is_uniform(source) && ranges.fits(plan, source, bits, false) {
            plan.edit(id, |recipe| recipe.flags_mut().into_iter().for_each(|flags| *flags |= Flags::NUW));
        }
    }
}

/// How an operation can be narrow.
#[derive(Clone, Copy)]
struct Need {
    /// The fewest bits to do it in, with its operands and result read as unsigned and as signed.
    unsigned: u32,
    signed: u32,
}

struct Demands {
    /// How many low bits of each value its users read.
    bits: SecondaryMap<ValueId, u32>,
    ranges: Ranges,
}

/// The operation of a widened recipe, with a blend as a select, and the operands that are not conditions.
fn data_of(recipe: &Recipe) -> Option<(Op, SmallVec<[ValueId; 3]>)> {
    match (recipe, recipe.as_op()) {
        (Recipe::Blend { default, values, .. }, _) => {
            Some((Op::Select, values.iter().chain([default]).copied().collect()))
        }
        (Recipe::Replicate { .. }, _) => None,
        (_, op) => op.map(|(op, _, operands)| (op, operands[usize::from(op == Op::Select)..].into())),
    }
}

impl Demands {
    fn of(&self, plan: &Plan, value: ValueId) -> u32 {
        self.bits.get(value).copied().unwrap_or(plan.element(value).bits())
    }

    /// Works out what is demanded of a recipe's result. Its users in the loop are done, but for phis.
    fn note(&mut self, plan: &Plan, id: RecipeId) {
        if let &[result] = plan[id].results() {
            let demands = plan.users(result).iter().map(|&user| self.of_operand(plan, user, result));
            let bits = demands.map(|bits| bits.unwrap_or(u32::MAX)).max().unwrap_or(u32::MAX);
            self.bits.insert(result, bits.clamp(1, plan.element(result).bits().max(1)));
        }
    }

    fn of_operand(&self, plan: &Plan, user: RecipeId, operand: ValueId) -> Option<u32> {
        use BinaryOp::*;
        let (op, data) = data_of(&plan[user])?;
        let demanded = *self.bits.get(plan[user].results()[0])?;
        let constant = data.get(1).and_then(|&right| plan.constant_bits(right));
        match op {
            Op::Binary(And) => Some(demanded.min(64 - constant.unwrap_or(u64::MAX).leading_zeros())),
            Op::Binary(Add | Sub | Mul | Or | Xor) | Op::Select | Op::Cast(CastOp::Trunc) => Some(demanded),
            Op::Binary(Shl) => (data[1] != operand).then_some(demanded),
            Op::Binary(LShr | AShr) => Some(demanded + constant?.min(64) as u32),
            _ => None,
        }
    }

    fn need(&mut self, plan: &Plan, id: RecipeId) -> Option<Need> {
        use {BinaryOp::*, Intrinsic::*};
        let (op, data) = data_of(&plan[id]).filter(|(_, data)| plan.element(data[0]).is_int())?;
        let result = plan[id].results()[0];
        let never = u32::MAX;
        let demanded = self.of(plan, result);
        let mut needed = |values: &[ValueId], signed: bool| {
            values.iter().map(|&value| self.ranges.of(plan, value).needed_bits(signed)).max().unwrap_or(0)
        };
        let of_result = [false, true].map(|signed| needed(&[result], signed).min(demanded));
        let of_first = [false, true].map(|signed| needed(&data[..1], signed));
        let of_all = [false, true].map(|signed| needed(&data, signed));
        let is_non_negative = of_all[0] < plan.element(data[0]).bits();
        let amount = data.get(1).map_or(0, |&amount| self.ranges.of(plan, amount).range(false).1.min(64) as u32);
        let window =
            if data.get(1).is_some_and(|&by| plan.constant_bits(by).is_some()) { demanded + amount } else { never };
        let [unsigned, signed] = match op {
            Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Select => of_result,
            Op::Binary(Shl) => of_result.map(|bits| bits.max(amount + 1)),
            Op::Binary(LShr) => [of_first[0].min(window).max(amount + 1), never],
            Op::Binary(AShr) if is_non_negative => [of_first[0].min(window).max(amount + 1), never],
            Op::Binary(AShr) => [window, of_first[1].max(amount + 1)],
            // Only a constant divisor is sure to stay what it is in the lanes that are off.
            Op::Binary(_) if plan.constant_bits(data[1]).is_none() => return None,
            Op::Binary(UDiv | URem) | Op::Intrinsic(UMin | UMax | USubSat) => [of_all[0], never],
            Op::Binary(SDiv | SRem) | Op::Intrinsic(SMin | SMax) => {
                [if is_non_negative { of_all[0] } else { never }, of_all[1]]
            }
            Op::ICmp(predicate) if predicate.is_signed() && !is_non_negative => [never, of_all[1]],
            Op::ICmp(_) => of_all,
            // The distance of the least number from zero is right when it is read as unsigned.
            Op::Intrinsic(Abs) => [of_all[1], never],
            _ => return None,
        };
        Some(Need { unsigned, signed })
    }
}

/// The operation that does the same as `op` on operands that are not negative, whatever their top bit.
fn unsigned_form(op: Op) -> Op {
    use IntPredicate::*;
    match op {
        Op::Binary(BinaryOp::AShr) => BinaryOp::LShr.into(),
        Op::Binary(BinaryOp::SDiv) => BinaryOp::UDiv.into(),
        Op::Binary(BinaryOp::SRem) => BinaryOp::URem.into(),
        Op::Intrinsic(Intrinsic::SMin) => Intrinsic::UMin.into(),
        Op::Intrinsic(Intrinsic::SMax) => Intrinsic::UMax.into(),
        Op::ICmp(Slt) => Ult.into(),
        Op::ICmp(Sle) => Ule.into(),
        Op::ICmp(Sgt) => Ugt.into(),
        Op::ICmp(Sge) => Uge.into(),
        _ => op,
    }
}

fn rewrite(plan: &mut Plan, id: RecipeId, result: ValueId, need: Need) {
    let recipe = plan[id].clone();
    let Some((op, data)) = data_of(&recipe) else { return };
    let at_hand = |&value: &ValueId| match plan.op_of(value) {
        _ if plan.is_uniform(value) => 0,
        Some((Op::Cast(CastOp::ZExt | CastOp::SExt), _, &[source])) if plan.element(source) == Scalar::BOOL => {
            plan.mask_element(source).bits()
        }
        Some((Op::Cast(CastOp::ZExt | CastOp::SExt), _, &[source])) => plan.element(source).bits(),
        _ => plan.element(value).bits(),
    };
    let mut floor = data.iter().map(at_hand).max().unwrap_or(0);
    if floor == 0 {
        // A choice among invariants is best made at the width of its mask.
        let Some(mask) = recipe.operands().into_iter().find(|&operand| !plan.is_uniform(operand)) else { return };
        floor = plan.mask_element(mask).bits();
    }
    let bits = need.unsigned.min(need.signed).max(floor).clamp(8, 64).next_power_of_two();
    if bits >= plan.element(data[0]).bits() {
        return;
    }
    let signed = need.unsigned > bits;
    let lanes = Scalar::Int(bits as u8);
    let ty = plan.ty(result);
    let mut builder = plan.before(id);
    let mut narrowed = |value: ValueId| if data.contains(&value) { builder.resize(value, lanes, false) } else { value };
    let operands: SmallVec<[ValueId; 3]> = recipe.operands().into_iter().map(&mut narrowed).collect();
    let narrow = if let Recipe::Blend { .. } = recipe {
        let default = operands[0];
        let (values, masks) = operands[1..].split_at(data.len() - 1);
        builder.define(ty.with_element(lanes), |result| Recipe::Blend {
            default,
            values: values.into(),
            masks: masks.into(),
            result,
        })
    } else {
        let op = if signed { op } else { unsigned_form(op) };
        let ty = if matches!(op, Op::ICmp(_)) { ty } else { ty.with_element(lanes) };
        builder.define(ty, |result| Recipe::widened(op, Flags::empty(), &operands, result))
    };
    let value = builder.resize(narrow, ty.element, signed);
    plan.replace_uses(result, value);
    plan.remove(id);
}
