//! What is known at compile time about a number of iterations.

/// Bounds on a number of iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub least: u64,
    pub most: u64,
    /// A power of two that divides it.
    pub multiple: u64,
}

impl Count {
    /// No iterations.
    pub const NONE: Self = Self::exactly(0);

    pub const fn exactly(iterations: u64) -> Self {
        Self { least: iterations, most: iterations, multiple: 1 }
    }

    /// Any number up to `most`.
    pub const fn up_to(most: u64) -> Self {
        Self { least: 0, most, multiple: 1 }
    }

    pub fn is_known(self) -> bool {
        self.least == self.most
    }

    /// What holds for a number that is one of two.
    pub fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            multiple: self.multiple.min(other.multiple),
        }
    }

    /// What is left after all the rounds of `lanes` iterations that fit.
    pub fn remainder(self, lanes: u64) -> Self {
        let multiple = self.multiple.min(1 << lanes.trailing_zeros());
        if self.least / lanes == self.most / lanes {
            Self { least: self.least % lanes, most: self.most % lanes, multiple }
        } else {
            Self { least: 0, most: lanes - multiple, multiple }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::Count;

    #[test]
    fn the_remainder_of_each_possible_count_is_within_the_bounds() {
        for (least, length, multiple, lanes) in iproduct!(0..20, 0..20, [1, 2, 8], [2, 4, 6, 16]) {
            let count = Count { least: least * multiple, most: (least + length) * multiple, multiple };
            let rest = count.remainder(lanes);
            for left in (least..=least + length).map(|number| number * multiple % lanes) {
                assert!((rest.least..=rest.most).contains(&left) && left % rest.multiple == 0, "{count:?}, {lanes}");
            }
        }
    }

    #[test]
    fn a_known_count_leaves_a_known_remainder() {
        assert_eq!(Count::exactly(21).remainder(8), Count::exactly(5));
    }
}
