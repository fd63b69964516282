//! The ids and types of a plan's values.

use std::fmt;

use smallvec::SmallVec;
use vplan_ir::Scalar;

slotmap::new_key_type! {
    /// A value of a plan.
    pub struct ValueId;
}

/// A short list of values. Make one with `collect` or `into`: how many it holds without allocating may change.
pub type Values = SmallVec<[ValueId; 3]>;

/// How many lanes there are, and how they are split into vectors. In a scalable stage, each vector has `vscale` times its VF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Width {
    /// The lanes of one vector.
    pub vf: u32,
    /// The number of vectors.
    pub uf: u32,
}

impl Width {
    /// One iteration at a time.
    pub const SCALAR: Self = Self { vf: 1, uf: 1 };

    /// The lanes of all the vectors together.
    pub fn lanes(self) -> u32 {
        self.vf * self.uf
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.vf, self.uf)
    }
}

/// The type of a plan's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueType {
    /// The type of one lane.
    pub element: Scalar,
    /// The lanes of a varying value; `None` for a uniform one.
    pub width: Option<Width>,
}

impl ValueType {
    /// One scalar that stands for every lane.
    pub fn uniform(element: Scalar) -> Self {
        Self { element, width: None }
    }

    /// A value for each lane.
    pub fn varying(element: Scalar, width: Width) -> Self {
        Self { element, width: Some(width) }
    }

    /// Whether one scalar stands for every lane.
    pub fn is_uniform(self) -> bool {
        self.width.is_none()
    }

    /// The same shape with another element.
    pub fn with_element(self, element: Scalar) -> Self {
        Self { element, ..self }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            Some(Width::SCALAR) => write!(f, "<{}>", self.element),
            Some(width) => write!(f, "<{width} {}>", self.element),
            None => self.element.fmt(f),
        }
    }
}
