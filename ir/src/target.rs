//! Machines, described as data: their registers, what they can do, and what that costs.

mod price;

pub use price::{Cycles, Price, Unit, Work};

use crate::Scalar;

/// A machine to vectorize for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The CPU or the level, for messages.
    pub name: &'static str,
    /// The width of the vectors to use; 0 if there are no vector registers.
    pub vector_bits: u32,
    /// How many vector registers there are.
    pub vector_registers: u32,
    /// How many general registers a loop can use.
    pub integer_registers: u32,
    /// Whether masks have registers of their own.
    pub has_mask_registers: bool,
    /// The time lost to a branch that was predicted wrongly.
    pub mispredict: Cycles,
}

/// A target that vplan has no description of.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnknownTarget {
    /// A name that is not among [`Target::NAMES`].
    #[error("unknown target {0:?}: the targets are {names}", names = Target::NAMES.join(", "))]
    Name(String),
    /// A triple of some other machine.
    #[error("unknown target triple {0:?}: vplan knows x86-64 and little-endian aarch64, with 64-bit pointers")]
    Triple(String),
}

impl Target {
    /// The names that [`Self::named`] knows.
    pub const NAMES: [&str; 5] = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"];

    /// One of [`Self::NAMES`], with its widest vectors.
    pub fn named(name: &str) -> Result<Self, UnknownTarget> {
        let index = Self::NAMES.iter().position(|&n| n == name).ok_or_else(|| UnknownTarget::Name(name.into()))?;
        Ok(Self {
            name: Self::NAMES[index],
            vector_bits: [128, 128, 256, 512, 128][index],
            vector_registers: if index < 3 { 16 } else { 32 },
            integer_registers: if index < 4 { 15 } else { 29 },
            has_mask_registers: index == 3,
            mispredict: Cycles::whole(16),
        })
    }

    /// The machine that an LLVM triple and a function's attributes describe.
    pub fn for_machine(
        triple: &str,
        cpu: Option<&str>,
        _tune_cpu: Option<&str>,
        _features: Option<&str>,
        _prefer_vector_width: Option<u32>,
    ) -> Result<Self, UnknownTarget> {
        match triple.split('-').next() {
            Some("x86_64") => Self::named(cpu.unwrap_or("x86-64")).or_else(|_| Self::named("x86-64")),
            Some("aarch64") => Self::named("aarch64"),
            _ => Err(UnknownTarget::Triple(triple.into())),
        }
    }

    /// What `work` costs on `lanes` lanes of `element`. For now a first estimate, by the number of registers.
    pub fn price(&self, work: Work, element: Scalar, lanes: u32) -> Price {
        let unit = match work {
            Work::Gather | Work::Scatter | Work::GroupSum(_) => return Price::IMPOSSIBLE,
            Work::MaskedLoad | Work::MaskedStore if !self.has_mask_registers => return Price::IMPOSSIBLE,
            Work::Load | Work::MaskedLoad => Unit::Load,
            Work::Store | Work::MaskedStore => Unit::Store,
            _ if lanes == 1 && !element.is_float() => Unit::Integer,
            _ => Unit::Vector,
        };
        let mut price = Price::FREE.with(Unit::Issue, Cycles(25)).with(unit, Cycles(50));
        price.latency = Cycles::whole(if element.is_float() { 4 } else { 1 });
        price * (element.bits() * lanes).div_ceil(self.vector_bits)
    }
}
