//! What clamps to constants say about a float.

use vplan_ir::{FloatPredicate, Function, Inst, Op, Value};

/// How many minima and maxima are followed.
const MAX_CLAMPS: u32 = 4;

/// The bounds hold unless the float is a NaN.
#[derive(Clone, Copy)]
pub struct Range {
    pub least: f64,
    pub most: f64,
    pub may_be_nan: bool,
}

const ANY: Range = Range { least: f64::NEG_INFINITY, most: f64::INFINITY, may_be_nan: true };

pub fn range(function: &Function, float: Value) -> Range {
    range_within(function, float, MAX_CLAMPS)
}

fn range_within(function: &Function, float: Value, depth: u32) -> Range {
    let Some(clamp) = function.inst(float).filter(|_| depth > 0).and_then(|inst| Clamp::of(function, inst)) else {
        return ANY;
    };
    let inner = range_within(function, clamp.float, depth - 1);
    let limited = |end: f64| if clamp.is_minimum { end.min(clamp.limit) } else { end.max(clamp.limit) };
    let mut own = Range { least: limited(inner.least), most: limited(inner.most), may_be_nan: inner.may_be_nan };
    if inner.may_be_nan && !clamp.keeps_nan {
        own = Range { least: own.least.min(clamp.limit), most: own.most.max(clamp.limit), may_be_nan: false };
    }
    own
}

/// The minimum or the maximum of a float and a constant. A NaN either stays or becomes the constant.
struct Clamp {
    float: Value,
    limit: f64,
    is_minimum: bool,
    keeps_nan: bool,
}

impl Clamp {
    /// `minnum` and `maxnum` are left out, since they may pass a signalling NaN on.
    fn of(function: &Function, select: &Inst) -> Option<Self> {
        use FloatPredicate::*;
        let (Some(Op::Select), &[condition, if_true, if_false]) = (select.op(), select.operands.as_slice()) else {
            return None;
        };
        let test = function.inst(condition)?;
        let (Some(Op::FCmp(predicate)), &[float, constant]) = (test.op(), test.operands.as_slice()) else {
            return None;
        };
        let limit = function.ty(constant).element().float_value(function.constant_bits(constant)?);
        let (is_below, holds_for_nan) = match predicate {
            Olt | Ole => (true, false),
            Ult | Ule => (true, true),
            Ogt | Oge => (false, false),
            Ugt | Uge => (false, true),
            _ => return None,
        };
        let stays_if_true = [if_true, if_false] == [float, constant];
        let is_clamp = !limit.is_nan() && (stays_if_true || [if_true, if_false] == [constant, float]);
        let is_minimum = is_below == stays_if_true;
        is_clamp.then_some(Self { float, limit, is_minimum, keeps_nan: holds_for_nan == stays_if_true })
    }
}
