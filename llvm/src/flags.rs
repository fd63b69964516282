//! The words for flags, and the instructions that may carry each.

use std::fmt;

use vplan_ir::{BinaryOp, CastOp, Flags, InstKind, Intrinsic, Op, Scalar, Type};

pub fn from_word(word: &str) -> Option<Flags> {
    Some(match word {
        "inbounds" => Flags::INBOUNDS,
        "nusw" => Flags::NUSW,
        "nuw" => Flags::NUW,
        "nsw" => Flags::NSW,
        "exact" => Flags::EXACT,
        "disjoint" => Flags::DISJOINT,
        "nneg" => Flags::NNEG,
        "samesign" => Flags::SAMESIGN,
        "fast" => Flags::FAST,
        "nnan" => Flags::NNAN,
        "ninf" => Flags::NINF,
        "nsz" => Flags::NSZ,
        "arcp" => Flags::ARCP,
        "contract" => Flags::CONTRACT,
        "afn" => Flags::AFN,
        "reassoc" => Flags::REASSOC,
        _ => return None,
    })
}

/// The flags that LLVM accepts as words on an instruction with this result.
pub fn allowed(kind: &InstKind, ty: Type) -> Flags {
    use BinaryOp::*;
    match kind {
        InstKind::Op(Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc)) => Flags::NUW | Flags::NSW,
        InstKind::Op(Op::Binary(UDiv | SDiv | LShr | AShr)) => Flags::EXACT,
        InstKind::Op(Op::Binary(Or)) => Flags::DISJOINT,
        InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::UiToFp)) => Flags::NNEG,
        InstKind::Op(Op::ICmp(_)) => Flags::SAMESIGN,
        InstKind::Op(Op::FCmp(_) | Op::Cast(CastOp::FpTrunc | CastOp::FpExt)) => Flags::FAST,
        InstKind::Gep(_) => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
        InstKind::Op(Op::Binary(_) | Op::FNeg | Op::Select | Op::Intrinsic(_))
        | InstKind::Phi
        | InstKind::Reduce(_)
        | InstKind::Limited(vplan_ir::LimitedOp::Reduce(_))
        | InstKind::MaskedLoad(_)
        | InstKind::CallVariant(_)
            if ty.element().is_float() || matches!(ty.element(), Scalar::Opaque(_)) =>
        {
            Flags::FAST
        }
        _ => Flags::empty(),
    }
}

/// The flag that an intrinsic takes as a last argument of type `i1`.
pub fn immediate(intrinsic: Intrinsic) -> Option<Flags> {
    match intrinsic {
        Intrinsic::Abs => Some(Flags::NSW),
        Intrinsic::Ctlz | Intrinsic::Cttz => Some(Flags::ZERO_POISON),
        _ => None,
    }
}

/// Displays flags as LLVM's words, each with a space before it.
pub struct Words(pub Flags);

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        for (word, flags, implied) in [(" fast", Flags::FAST, Flags::FAST), (" inbounds", Flags::INBOUNDS, Flags::NUSW)]
        {
            if rest.contains(flags) {
                f.write_str(word)?;
                rest -= flags | implied;
            }
        }
        rest.fmt(f)
    }
}
