//! Displays types, values and constants.

use std::fmt::{self, Display};

use itertools::Itertools;
use vplan_ir::{Block, Constant, Scalar, Type, Value, ValueDef, low_bits, sign_extend};

use super::Context;
use crate::lexer::Lexer;
use crate::spelling::Quoted;

impl Context<'_> {
    pub(super) fn ty(&self, ty: Type) -> impl Display {
        self.module.types.display_model(ty, &self.source.types)
    }

    pub(super) fn block(&self, block: Block) -> impl Display {
        fmt::from_fn(move |f| write!(f, "%{}", self.names.label(block)))
    }

    /// A value with its type before it.
    pub(super) fn typed(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| write!(f, "{} {}", self.ty(self.function.ty(value)), self.value(value)))
    }

    pub(super) fn all_typed(&self, values: &[Value]) -> impl Display {
        values.iter().map(|&value| self.typed(value)).format(", ")
    }

    pub(super) fn value(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| self.print_value(value, f))
    }

    fn print_value(&self, value: Value, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.names.value(value) {
            return write!(f, "%{name}");
        }
        if let Some(&span) = self.source.addresses.get(&value) {
            return f.write_str(self.text(span));
        }
        match self.function.has_value(value).then(|| self.function.def(value)) {
            Some(ValueDef::Constant(constant)) => self.print_constant(constant, self.function.ty(value), f),
            Some(ValueDef::Global(global)) => write!(f, "@{}", Quoted(&global.name)),
            Some(ValueDef::GlobalOffset { base, bytes }) => {
                write!(f, "getelementptr (i8, ptr {}, i64 {bytes})", self.value(*base))
            }
            Some(ValueDef::Opaque(id)) => {
                let mut lexer = Lexer::new(self.module.text, id.0);
                let span = self.module.skip_constant(&mut lexer).map(|()| lexer.since(id.0));
                f.write_str(self.text(span.unwrap_or_default()))
            }
            // The function is broken. LLVM refuses this text, and a person can see where.
            _ => f.write_str("%<removed>"),
        }
    }

    fn print_constant(&self, constant: &Constant, ty: Type, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = self.ty(ty.element().into());
        let lane = |bits: Option<u64>| {
            let element = &element;
            fmt::from_fn(move |f| match bits {
                Some(bits) => write!(f, "{element} {}", scalar(ty.element(), bits)),
                None => write!(f, "{element} poison"),
            })
        };
        match constant {
            Constant::Bits(bits) if !ty.is_vector() => write!(f, "{}", scalar(ty.element(), *bits)),
            Constant::Bits(0) => f.write_str("zeroinitializer"),
            Constant::Bits(bits) => write!(f, "splat ({})", lane(Some(*bits))),
            Constant::Lanes(lanes) => write!(f, "<{}>", lanes.iter().copied().map(lane).format(", ")),
            Constant::Undef => f.write_str("undef"),
            Constant::Poison => f.write_str("poison"),
            _ => f.write_str("<unknown constant>"),
        }
    }
}

fn scalar(ty: Scalar, bits: u64) -> impl Display {
    fmt::from_fn(move |f| match ty {
        Scalar::BOOL => write!(f, "{}", bits != 0),
        Scalar::Int(width) => write!(f, "{}", sign_extend(bits, width.into())),
        Scalar::F16 => write!(f, "0xH{bits:04X}"),
        Scalar::BF16 => write!(f, "0xR{bits:04X}"),
        Scalar::F32 | Scalar::F64 => {
            // A float is written as the double of the same value. A cast would make a signalling NaN quiet.
            let number = ty.float_value(bits);
            match ty {
                _ if number.fract() == 0.0 && number.abs() < 1e9 => write!(f, "{number:.1}"),
                Scalar::F32 if number.is_nan() => {
                    write!(f, "0x{:016X}", bits >> 31 << 63 | 0x7FF << 52 | (bits & low_bits(23)) << 29)
                }
                _ => write!(f, "0x{:016X}", number.to_bits()),
            }
        }
        Scalar::Ptr if bits == 0 => f.write_str("null"),
        Scalar::Ptr => write!(f, "inttoptr (i64 {} to ptr)", bits as i64),
        _ => f.write_str("zeroinitializer"),
    })
}
