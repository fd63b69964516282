//! The types that an instruction of WebAssembly takes and gives, as its name tells them.

/// A type of WebAssembly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    I32,
    I64,
    F32,
    F64,
    V128,
}

use Kind::*;

impl Kind {
    pub fn name(self) -> &'static str {
        ["i32", "i64", "f32", "f64", "v128"][self as usize]
    }

    fn scalar_named(name: &str) -> Option<Self> {
        [I32, I64, F32, F64].into_iter().find(|kind| kind.name() == name)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, I32 | I64)
    }

    /// The cheapest instructions that make another type of it.
    pub fn conversion_to(self, to: Self) -> &'static str {
        match (self, to) {
            (I32, I64) => "i64.extend_i32_u",
            (I64, I32) => "i32.wrap_i64",
            (I32, F32) => "f32.reinterpret_i32",
            (F32, I32) => "i32.reinterpret_f32",
            (I64, F64) => "f64.reinterpret_i64",
            (F64, I64) => "i64.reinterpret_f64",
            (I32, F64) => "i64.extend_i32_u\nf64.reinterpret_i64",
            (F64, I32) => "i64.reinterpret_f64\ni32.wrap_i64",
            (I64, F32) => "i32.wrap_i64\nf32.reinterpret_i32",
            (F32, I64) => "i32.reinterpret_f32\ni64.extend_i32_u",
            (F32, F64) => "f64.promote_f32",
            (F64, F32) => "f32.demote_f64",
            (I32, V128) => "i32x4.splat",
            (I64, V128) => "i64x2.splat",
            (F32, V128) => "f32x4.splat",
            (F64, V128) => "f64x2.splat",
            (V128, I32) => "i32x4.extract_lane 0",
            (V128, I64) => "i64x2.extract_lane 0",
            (V128, F32) => "f32x4.extract_lane 0",
            (V128, F64) => "f64x2.extract_lane 0",
            _ => "",
        }
    }

    /// Where `node.js` has put the value that an operand of this instruction starts as. A chain of integers starts large, since a small
    /// dividend is quicker.
    pub fn address_of_one(self, text: &str, is_chain: bool) -> u32 {
        match self {
            I32 | I64 if is_chain => 48,
            I32 | I64 => 32,
            F64 => 16,
            V128 if text.starts_with("f64x2") => 16,
            F32 | V128 => 0,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Signature {
    pub operands: Vec<Kind>,
    pub result: Option<Kind>,
    /// Whether it compares scalars.
    pub is_comparison: bool,
}

impl Signature {
    pub fn of(mnemonic: &str, count: usize) -> Self {
        let (prefix, operation) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
        let stem = operation.split('_').next().unwrap_or_default();
        let own = Kind::scalar_named(prefix).unwrap_or(V128);
        let lane = prefix.split('x').next().and_then(Kind::scalar_named).unwrap_or(I32);
        let source = operation.split('_').find_map(Kind::scalar_named);
        let is_comparison = own != V128 && ["eq", "eqz", "ne", "lt", "le", "gt", "ge"].contains(&stem);
        let (operands, result) = match stem {
            _ if stem.starts_with("load") => ([I32, V128][..count].to_vec(), Some(own)),
            _ if stem.starts_with("store") => (vec![I32, own], None),
            _ if is_comparison => (vec![own; count], Some(I32)),
            "select" => (vec![own, own, I32], Some(own)),
            "splat" => (vec![lane], Some(V128)),
            "extract" => (vec![V128], Some(lane)),
            "replace" => (vec![V128, lane], Some(V128)),
            "all" | "any" | "bitmask" => (vec![V128], Some(I32)),
            "shl" | "shr" if own == V128 => (vec![V128, I32], Some(V128)),
            _ => (vec![source.unwrap_or(own); count], Some(own)),
        };
        Self { operands, result, is_comparison }
    }
}
