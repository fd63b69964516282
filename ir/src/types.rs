//! Types: a scalar, or some lanes of one.

use std::fmt;
use std::num::NonZeroU32;

use crate::{FloatFormat, HostId};

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Scalar {
    /// An integer of 1 to 64 bits. Signedness belongs to the operations.
    Int(u8),
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// A 64-bit address.
    Ptr,
    /// What an instruction without a result has.
    Void,
    /// A type that only the host knows. It is never the element of a vector.
    Opaque(HostId),
    /// IEEE 754 binary16: C's `_Float16`, and LLVM's `half`.
    F16,
    /// The upper half of a binary32: C's `__bf16`, and LLVM's `bfloat`.
    BF16,
}

impl Scalar {
    /// A condition.
    pub const BOOL: Self = Self::Int(1);
    /// A byte.
    pub const I8: Self = Self::Int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::Int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::Int(32);
    /// A 64-bit integer, the type of offsets and iteration counts.
    pub const I64: Self = Self::Int(64);

    /// The width in bits; 0 for void and opaque types.
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits.into(),
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 | Self::Ptr => 64,
            Self::Void | Self::Opaque(_) => 0,
        }
    }

    /// The bytes that a store of this type writes.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether this is an integer type.
    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        self.float_format().is_some()
    }

    /// Whether this is one of the two floating-point types of 16 bits.
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The layout of a floating-point type.
    pub fn float_format(self) -> Option<FloatFormat> {
        match self {
            Self::F16 => Some(FloatFormat::F16),
            Self::BF16 => Some(FloatFormat::BF16),
            Self::F32 => Some(FloatFormat::F32),
            Self::F64 => Some(FloatFormat::F64),
            Self::Int(_) | Self::Ptr | Self::Void | Self::Opaque(_) => None,
        }
    }

    /// Whether machines have lanes of its width: 8, 16, 32 or 64 bits.
    pub fn is_regular(self) -> bool {
        matches!(self.bits(), 8 | 16 | 32 | 64)
    }

    /// Whether a vector can hold this type.
    pub fn is_element(self) -> bool {
        self.bits() > 0
    }

    /// The bits of `number` in this floating-point type.
    pub fn float_bits(self, number: f64) -> u64 {
        match self {
            Self::F16 => FloatFormat::F16.encode(number),
            Self::BF16 => FloatFormat::BF16.encode(number),
            Self::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        }
    }

    /// The number that `bits` stand for in this floating-point type.
    pub fn float_value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => FloatFormat::F16.decode(bits),
            Self::BF16 => FloatFormat::BF16.decode(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    element: Scalar,
    lanes: Option<NonZeroU32>,
    is_scalable: bool,
}

impl Type {
    /// The type of an instruction without a result.
    pub const VOID: Self = Self::scalar(Scalar::Void);

    /// The scalar type `element`.
    pub const fn scalar(element: Scalar) -> Self {
        Self { element, lanes: None, is_scalable: false }
    }

    /// A vector of `lanes` elements. One lane is still a vector; zero lanes give the scalar.
    pub const fn vector(element: Scalar, lanes: u32) -> Self {
        Self { element, lanes: NonZeroU32::new(lanes), is_scalable: false }
    }

    /// A vector of `lanes` times `vscale` elements. That is a power of two which only the machine knows.
    pub const fn scalable(element: Scalar, lanes: u32) -> Self {
        Self { is_scalable: lanes > 0, ..Self::vector(element, lanes) }
    }

    /// The type of one lane.
    pub fn element(self) -> Scalar {
        self.element
    }

    /// The number of lanes; 1 for a scalar. A [scalable](Self::is_scalable) vector has `vscale` times as many.
    pub fn lanes(self) -> u32 {
        self.lanes.map_or(1, NonZeroU32::get)
    }

    /// Whether this is a vector type.
    pub fn is_vector(self) -> bool {
        self.lanes.is_some()
    }

    /// Whether this is a vector whose length depends on the machine.
    pub fn is_scalable(self) -> bool {
        self.is_scalable
    }

    /// The fixed type that this is on a machine with this `vscale`.
    pub fn at_vscale(self, vscale: u32) -> Self {
        if self.is_scalable { Self::vector(self.element, self.lanes().saturating_mul(vscale)) } else { self }
    }

    /// A vector of the same element with so many lanes, which is scalable if this is.
    pub fn with_lanes(self, lanes: u32) -> Self {
        if self.is_scalable { Self::scalable(self.element, lanes) } else { Self::vector(self.element, lanes) }
    }

    /// The same shape with another element.
    pub fn with_element(self, element: Scalar) -> Self {
        Self { element, ..self }
    }

    /// The width of its [`lanes`](Self::lanes) together.
    pub fn bits(self) -> u32 {
        self.element.bits() * self.lanes()
    }
}

impl From<Scalar> for Type {
    fn from(element: Scalar) -> Self {
        Self::scalar(element)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::F16 => f.write_str("f16"),
            Self::BF16 => f.write_str("bf16"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Ptr => f.write_str("ptr"),
            Self::Void => f.write_str("void"),
            Self::Opaque(id) => write!(f, "opaque{}", id.0),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            Some(lanes) if self.is_scalable => write!(f, "<vscale x {lanes} x {}>", self.element),
            Some(lanes) => write!(f, "<{lanes} x {}>", self.element),
            None => self.element.fmt(f),
        }
    }
}

/// A word whose lowest `bits` bits are set.
pub fn low_bits(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

/// The lowest `bits` bits of `word`, read as a signed number. `bits` is 1 to 64.
pub fn sign_extend(word: u64, bits: u32) -> i64 {
    (word << (64 - bits)) as i64 >> (64 - bits)
}
