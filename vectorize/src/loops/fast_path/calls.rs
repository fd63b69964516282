//! Spells out the calls whose usual case is plain arithmetic. Any other case leaves the loop.
//!
//! ```text
//! y = call sqrtf x    =>    if x < 0 { leave }; y = sqrt x
//! ```

use itertools::Itertools;
use vplan_ir::{
    Access, CastOp, Flags, FloatPredicate, Function, Inst, InstKind, Intrinsic, Meaning, Op, Scalar, Value,
};

use super::body::Body;

/// A longer copy has vectors of its own.
const MAX_COPIED_BYTES: u64 = 16;
/// How many minima and maxima are followed to find the range of a float.
const MAX_CLAMPS: u32 = 4;

pub enum Call {
    SquareRoot,
    /// A float is rounded by this intrinsic, and converted.
    ToInteger(Intrinsic),
    Copy {
        bytes: u64,
    },
}

impl Call {
    /// What an instruction is, if it can be spelled out.
    pub fn of(function: &Function, inst: &Inst) -> Option<Self> {
        let InstKind::Opaque(opaque) = &inst.kind else { return None };
        let is_float = |value: Value| [Scalar::F32, Scalar::F64].map(Into::into).contains(&function.ty(value));
        match (opaque.meaning?, inst.operands.as_slice()) {
            _ if function.attrs.strict_float => None,
            (Meaning::SquareRoot, &[float]) if is_float(float) => Some(Self::SquareRoot),
            (Meaning::RoundToInteger(rounding), &[float]) if is_float(float) => Some(Self::ToInteger(rounding)),
            (Meaning::Copy, &[_, _, bytes, ..]) => function
                .constant_bits(bytes)
                .filter(|&bytes| bytes <= MAX_COPIED_BYTES)
                .map(|bytes| Self::Copy { bytes }),
            _ => None,
        }
    }
}

pub fn expand(body: &mut Body<'_>) {
    for call in body.values() {
        match Call::of(body.function, body.inst(call)) {
            Some(Call::SquareRoot) => square_root(body, call),
            Some(Call::ToInteger(rounding)) => to_integer(body, call, rounding),
            Some(Call::Copy { bytes }) => copy(body, call, bytes),
            None => {}
        }
    }
}

fn square_root(body: &mut Body<'_>, call: Value) {
    let float = body.inst(call).operands[0];
    let flags = body.inst(call).flags;
    if range(body.function, float, MAX_CLAMPS).least < 0.0 {
        let mut ir = body.before(call);
        let zero = ir.float(ir.ty(float), 0.0);
        let is_negative = ir.op(FloatPredicate::Olt, &[float, zero]);
        body.leave_unless(is_negative, false, call);
    }
    let root = body.before(call).op_with(Intrinsic::Sqrt, flags, &[float]);
    body.replace_one(call, root);
}

/// Vectors convert to 32 bits. What a call gives for a NaN or for a larger number is left to the call.
fn to_integer(body: &mut Body<'_>, call: Value, rounding: Intrinsic) {
    const LIMIT: f64 = i32::MAX as f64 - 127.0;
    let float = body.inst(call).operands[0];
    let known = range(body.function, float, MAX_CLAMPS);
    if known.may_be_nan || known.least <= -LIMIT || known.most >= LIMIT {
        let mut ir = body.before(call);
        let limit = ir.float(ir.ty(float), LIMIT);
        let magnitude = ir.op(Intrinsic::FAbs, &[float]);
        let fits = ir.op(FloatPredicate::Olt, &[magnitude, limit]);
        body.leave_unless(fits, true, call);
    }
    let wide = body.function.ty(call).element();
    let mut ir = body.before(call);
    let whole = ir.op(rounding, &[float]);
    let narrow = ir.cast(CastOp::FpToSi, whole, Scalar::I32);
    let number = ir.resize(narrow, wide, true);
    body.replace_one(call, number);
}

/// All is loaded before anything is stored, so the two places may overlap.
fn copy(body: &mut Body<'_>, call: Value, bytes: u64) {
    let [to, from] = [0, 1].map(|position| body.inst(call).operands[position]);
    let piece = Scalar::Int(8 << bytes.trailing_zeros().min(2));
    let mut ir = body.before(call);
    let indices = (0..bytes / piece.bytes()).map(|index| ir.int(Scalar::I64, index as i64)).collect_vec();
    let load = |&index: &Value| {
        let address = ir.ptr_add(from, index, piece.bytes(), Flags::empty());
        ir.load(piece, address, Access::aligned(1))
    };
    let pieces = indices.iter().map(load).collect_vec();
    for (index, value) in indices.into_iter().zip(pieces) {
        let address = ir.ptr_add(to, index, piece.bytes(), Flags::empty());
        ir.store(address, value, Access::aligned(1));
    }
    let home = body.function.block_of(call).expect("the call is in the loop");
    body.function.retain_insts(home, |value| value != call);
}

/// The bounds hold unless the float is a NaN.
#[derive(Clone, Copy)]
struct Range {
    least: f64,
    most: f64,
    may_be_nan: bool,
}

const ANY: Range = Range { least: f64::NEG_INFINITY, most: f64::INFINITY, may_be_nan: true };

/// What clamps to constants say about a float.
fn range(function: &Function, float: Value, depth: u32) -> Range {
    let Some(clamp) = function.inst(float).filter(|_| depth > 0).and_then(|inst| Clamp::of(function, inst)) else {
        return ANY;
    };
    let inner = range(function, clamp.float, depth - 1);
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
