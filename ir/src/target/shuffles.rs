//! The price of any shuffle, from the few that the tables have.
//!
//! Machines move lanes cheaply within each *chunk* of 128 bits, and wide lanes more cheaply than narrow ones. A reversal of as
//! many lanes stands for any one permutation. A few patterns take lanes from two registers for the same price.

use itertools::Itertools;

use super::{Feature, Price, Target, Work};
use crate::{BinaryOp, Scalar, Type};

const CHUNK_BITS: u32 = 128;

/// How one lane gets into a register of the result.
#[derive(Clone, Copy)]
struct Move {
    /// The register that it comes from, counted through both operands.
    input: u32,
    from: u32,
    to: u32,
}

/// A shuffle in terms of the widest lanes that it keeps whole.
struct Pattern {
    lane_bits: u32,
    operand_lanes: u32,
    picks: Vec<Option<u32>>,
}

impl Pattern {
    fn new(from: Type, picks: &[Option<u32>]) -> Self {
        let lane_bits = from.element().bits().next_power_of_two().max(8);
        let mut pattern = Self { lane_bits, operand_lanes: from.lanes(), picks: picks.to_vec() };
        while let Some(wider) = pattern.by_pairs() {
            pattern = wider;
        }
        pattern
    }

    fn by_pairs(&self) -> Option<Self> {
        if self.lane_bits == 64 || !self.operand_lanes.is_multiple_of(2) || !self.picks.len().is_multiple_of(2) {
            return None;
        }
        let as_one = |(&low, &high): (&Option<u32>, &Option<u32>)| match (low, high) {
            (None, None) => Some(None),
            (Some(low), high) if low % 2 == 0 && high.is_none_or(|high| high == low + 1) => Some(Some(low / 2)),
            (None, Some(high)) if high % 2 == 1 => Some(Some(high / 2)),
            _ => None,
        };
        let picks: Option<Vec<Option<u32>>> = self.picks.iter().tuples().map(as_one).collect();
        Some(Self { lane_bits: 2 * self.lane_bits, operand_lanes: self.operand_lanes / 2, picks: picks? })
    }

    fn chunk_lanes(&self) -> u32 {
        CHUNK_BITS / self.lane_bits
    }

    fn crosses_chunks(&self, moves: &[Move]) -> bool {
        moves.iter().any(|it| it.from / self.chunk_lanes() != it.to / self.chunk_lanes())
    }

    /// Whether one instruction makes these moves, which are from two registers.
    fn is_one_step(&self, moves: &[Move]) -> bool {
        let chunk = self.chunk_lanes();
        if self.crosses_chunks(moves) {
            let whole_chunks = moves.iter().map(|it| (it.to / chunk, it.input, it.from / chunk)).dedup();
            let keeps_places = moves.iter().all(|it| it.from % chunk == it.to % chunk);
            return keeps_places && whole_chunks.map(|(to, ..)| to).all_unique();
        }
        let first = moves[0].input;
        let alternates = moves.iter().map(|it| (it.input == first) == (it.to % 2 == 0)).all_equal();
        let is_zip = alternates && moves.iter().map(|it| (it.from % chunk).wrapping_sub(it.to % chunk / 2)).all_equal();
        let by_halves = moves.iter().map(|it| (it.input == first) == (it.to % chunk < chunk / 2)).all_equal();
        let is_splice = moves.iter().map(|it| it.from.wrapping_sub(it.to) % chunk).all_equal();
        is_zip
            || (by_halves && self.lane_bits >= 32)
            || (is_splice && moves.iter().map(|it| it.input).dedup().count() == 2)
    }
}

impl Target {
    /// What a shuffle of two vectors of type `from` costs.
    pub(super) fn price_of_shuffle(&self, from: Type, picks: &[Option<u32>]) -> Price {
        let pattern = Pattern::new(from, picks);
        let register = (self.vector_bits / pattern.lane_bits).max(1);
        let per_operand = pattern.operand_lanes.div_ceil(register);
        let as_move = |(to, pick): (u32, &Option<u32>)| {
            let side = (*pick)? / pattern.operand_lanes;
            let lane = (*pick)? % pattern.operand_lanes;
            Some(Move { input: side * per_operand + lane / register, from: lane % register, to })
        };
        let registers = pattern.picks.chunks(register as usize);
        let moves = registers.map(|picks| (0..).zip(picks).filter_map(as_move).collect_vec());
        moves.map(|moves| self.one_register(&pattern, &moves)).fold(Price::FREE, side_by_side)
    }

    fn one_register(&self, pattern: &Pattern, moves: &[Move]) -> Price {
        let inputs = moves.iter().map(|it| it.input).unique().collect_vec();
        let is_blend = moves.iter().all(|it| it.from == it.to);
        if inputs.len() == 2 && pattern.is_one_step(moves) && !(is_blend && self.has_blends()) {
            let lanes = if pattern.crosses_chunks(moves) { self.vector_bits / 32 } else { CHUNK_BITS / 32 };
            return self.price(Work::Reverse, Scalar::I32, lanes);
        }
        let of_input = |&input: &u32| moves.iter().copied().filter(|it| it.input == input).collect_vec();
        let permutations = inputs.iter().map(|input| self.permutation(pattern, &of_input(input)));
        let placed = permutations.fold(Price::FREE, side_by_side);
        inputs.iter().skip(1).fold(placed, |sum, _| sum + self.blend())
    }

    fn permutation(&self, pattern: &Pattern, moves: &[Move]) -> Price {
        if moves.iter().all(|it| it.from == it.to) {
            return Price::FREE;
        }
        let element = Scalar::Int(pattern.lane_bits as u8);
        let reach = moves.iter().map(|it| it.from.max(it.to) + 1).max().unwrap_or(1);
        let lanes = if pattern.crosses_chunks(moves) { reach } else { reach.min(pattern.chunk_lanes()) };
        self.price(Work::Reverse, element, lanes)
    }

    /// Plain SSE2 has no instruction for that.
    fn has_blends(&self) -> bool {
        self.processor.is_none_or(|processor| processor.has(Feature::Ssse3) || !processor.has(Feature::Sse2))
    }

    fn blend(&self) -> Price {
        let logic = self.price(Work::Op(BinaryOp::Or.into()), Scalar::I32, CHUNK_BITS / 32);
        if self.has_blends() { logic } else { logic + logic }
    }
}

/// Two pieces of work of which neither waits for the other.
fn side_by_side(left: Price, right: Price) -> Price {
    let mut both = left + right;
    both.latency = left.latency.max(right.latency);
    both
}
