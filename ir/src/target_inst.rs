//! Instructions that only some processors have.

use crate::GroupSum;

/// One instruction of a processor, on whole registers. Legalization selects it for a host that can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TargetInst {
    /// x86's [`GroupSum::AbsDiffBytes`].
    Psadbw,
    /// x86's [`GroupSum::DotWords`].
    Pmaddwd,
    /// x86's [`GroupSum::DotBytePairs`].
    Pmaddubsw,
    /// x86's [`GroupSum::DotMixedBytes`].
    Vpdpbusd,
    /// Arm's [`GroupSum::DotSignedBytes`].
    Sdot,
    /// Arm's [`GroupSum::DotUnsignedBytes`].
    Udot,
    /// Arm's [`GroupSum::DotMixedBytes`].
    Usdot,
    /// `vector, indices`, both `<8 x i32>`. Each lane is the one that the lowest three bits of its index name.
    Vpermd,
    /// `vector, mask`. The lanes that are on, end to end, and zeros after them.
    Vpcompress,
    /// `vector, mask`. The first lanes, spread over those that are on, and zeros between them.
    Vpexpand,
    /// `bytes, indices`. Each lane is the one of its own 16 that the lowest four bits of its index name, or zero if the highest
    /// is set.
    Pshufb,
    /// `bytes, indices`, both `<16 x i8>`. Each lane is the one that its index names, or zero if there is none.
    Tbl,
    /// WebAssembly's [`GroupSum::DotWords`].
    Dot,
    /// WebAssembly's [`Self::Tbl`].
    Swizzle,
}

impl TargetInst {
    /// The sum of groups that it computes, if it is one.
    pub fn group_sum(self) -> Option<GroupSum> {
        Some(match self {
            Self::Psadbw => GroupSum::AbsDiffBytes,
            Self::Pmaddwd | Self::Dot => GroupSum::DotWords,
            Self::Pmaddubsw => GroupSum::DotBytePairs,
            Self::Vpdpbusd | Self::Usdot => GroupSum::DotMixedBytes,
            Self::Sdot => GroupSum::DotSignedBytes,
            Self::Udot => GroupSum::DotUnsignedBytes,
            Self::Vpermd | Self::Vpcompress | Self::Vpexpand | Self::Pshufb | Self::Tbl | Self::Swizzle => return None,
        })
    }
}
