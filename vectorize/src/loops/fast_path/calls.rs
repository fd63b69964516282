//! Spells out the calls whose usual case is plain arithmetic. Any other case leaves the loop.
//!
//! ```text
//! y = call sqrtf x    =>    if x < 0 { leave }; y = sqrt x
//! ```

use itertools::Itertools;
use vplan_ir::{
    Access, BinaryOp, Builder, CastOp, Flags, FloatPredicate, Function, Inst, InstKind, Intrinsic, Meaning, Scalar,
    Value,
};

use super::body::Body;
use super::float_range::range;

/// A longer copy has vectors of its own.
const MAX_COPIED_BYTES: u64 = 16;

pub enum Call {
    SquareRoot,
    ComplexQuotient,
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
            (Meaning::ComplexQuotient, [_, _, _, _]) if !function.attrs.loose_float => Some(Self::ComplexQuotient),
            (Meaning::Copy, &[to, from, bytes, ..])
                if [to, from].iter().all(|&it| function.ty(it) == Scalar::Ptr.into()) =>
            {
                function
                    .constant_bits(bytes)
                    .filter(|&bytes| bytes <= MAX_COPIED_BYTES)
                    .map(|bytes| Self::Copy { bytes })
            }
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
            Some(Call::ComplexQuotient) => complex_quotient(body, call),
            None => {}
        }
    }
}

fn square_root(body: &mut Body<'_>, call: Value) {
    let float = body.inst(call).operands[0];
    let flags = body.inst(call).flags;
    if range(body.function, float).least < 0.0 {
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
    let known = range(body.function, float);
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
    body.remove(call);
}

/// The library divides in doubles, where products of floats are exact, and looks further only if both parts are NaNs. Not
/// every library does: others scale the floats or divide twice, and round otherwise. A guard tells which is linked, by one
/// quotient whose numerator cancels to nothing in any of those ways.
fn complex_quotient(body: &mut Body<'_>, call: Value) {
    const TELLING: [f64; 4] = [14574.0, -16161.0, 15550.0, 14023.0];
    let inst = body.inst(call).clone();
    let pair = body.function.ty(call);
    let mut ir = body.at_entry();
    let mut sample = inst.clone();
    sample.operands = TELLING.iter().map(|&number| ir.float(Scalar::F32, number)).collect();
    let [expected, _] = quotient_in_doubles(&mut ir, &sample.operands);
    let given = ir.push(sample, pair);
    let given = ir.extract(given, 0);
    let is_same = ir.op(FloatPredicate::Oeq, &[given, expected]);
    body.guard(is_same, true);

    let mut ir = body.before(call);
    let [real, imaginary] = quotient_in_doubles(&mut ir, &inst.operands);
    let is_nan = ir.op(FloatPredicate::Uno, &[real, real]);
    let none = ir.poison(pair);
    let half = ir.insert(none, real, 0);
    let quotient = ir.insert(half, imaginary, 1);
    body.leave_unless(is_nan, false, call);
    body.replace_one(call, quotient);
}

fn quotient_in_doubles(ir: &mut Builder<'_>, floats: &[Value]) -> [Value; 2] {
    let [a, b, c, d] = [0, 1, 2, 3].map(|position| ir.cast(CastOp::FpExt, floats[position], Scalar::F64));
    let mut combine = |first: [Value; 2], op: BinaryOp, second: [Value; 2]| {
        let products = [first, second].map(|factors| ir.op(BinaryOp::FMul, &factors));
        ir.op(op, &products)
    };
    let norm = combine([c, c], BinaryOp::FAdd, [d, d]);
    let numerators = [combine([a, c], BinaryOp::FAdd, [b, d]), combine([b, c], BinaryOp::FSub, [a, d])];
    numerators.map(|numerator| {
        let quotient = ir.op(BinaryOp::FDiv, &[numerator, norm]);
        ir.cast(CastOp::FpTrunc, quotient, Scalar::F32)
    })
}
