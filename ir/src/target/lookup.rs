//! Finds the price of any work from the rows of a table: by the row of work that takes the same instructions, by adding
//! rows, and by scaling to more lanes than a register holds.

use super::{Feature, Price, Target, Work};
use crate::analysis::Bounds;
use crate::{BinaryOp, CastOp, FloatPredicate, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};

impl Target {
    /// What `work` costs on `lanes` lanes of `element`, as the back end compiles it: split into registers of
    /// [`Self::vector_bits`], and done lane by lane where there is no vector instruction. Widths and numbers of lanes
    /// round up to a power of two, and a pointer or a type of the host's counts as `i64`.
    ///
    /// These are [`Price::IMPOSSIBLE`]:
    /// - a masked access, gather, scatter or sum of groups for which the target has no instruction;
    /// - records of fewer than 2 or more than 8 fields;
    /// - more than one lane on a target without vector registers;
    /// - an operation on a type that it does not take.
    pub fn price(&self, work: Work, element: Scalar, lanes: u32) -> Price {
        let Some(lanes) = lanes.checked_next_power_of_two().filter(|&lanes| lanes == 1 || self.vector_bits > 0) else {
            return Price::IMPOSSIBLE;
        };
        if let Some(prices) = &self.own_prices {
            return prices.0(work, element, lanes);
        }
        if let Some(price) = self.half_price(work, element, lanes).or_else(|| self.wasm_price(work, element, lanes)) {
            return price;
        }
        match work {
            Work::Branch => self.measured(work, Scalar::BOOL, 1),
            Work::Op(op) => self.operation(op, stored(element), lanes),
            Work::Convert(op, result) => self.conversion(op, element, result, lanes),
            Work::ByConstant(op)
                if (op == BinaryOp::Mul || op.is_division() || op.is_shift()) && element.bits() > 1 =>
            {
                self.measured(work, stored(element), lanes)
            }
            Work::ByConstant(op) => self.operation(op.into(), stored(element), lanes),
            Work::Load | Work::Store => self.measured(work, in_memory(element), lanes),
            Work::MaskedLoad | Work::MaskedStore | Work::Gather | Work::Scatter => self.access(work, element, lanes),
            Work::Deinterleave(fields) | Work::Interleave(fields) if !(2..=8).contains(&fields) => Price::IMPOSSIBLE,
            Work::Deinterleave(fields) if lanes == 1 => self.price(Work::Load, element, 1) * fields,
            Work::Interleave(fields) if lanes == 1 => self.price(Work::Store, element, 1) * fields,
            // A back end does not split these.
            Work::Deinterleave(_) | Work::Interleave(_) | Work::FirstFaultLoad | Work::Compress | Work::SlideUp
                if self.vscale().is_some() && lanes > self.fitting(in_memory(element)) =>
            {
                Price::IMPOSSIBLE
            }
            Work::Deinterleave(_) | Work::Interleave(_) => self.measured(work, as_integer(in_memory(element)), lanes),
            Work::GroupSum(sum) => self.group_sum(sum, element, lanes),
            Work::StridedLoad | Work::StridedStore | Work::FirstFaultLoad | Work::Compress | Work::SlideUp => {
                self.measured(work, as_integer(in_memory(element)), lanes)
            }
            Work::ActiveLanes => self.measured(work, Scalar::BOOL, lanes),
            Work::OrderedSum => self.measured(work, element, lanes),
            Work::Broadcast | Work::Reverse | Work::Splice | Work::Unpack | Work::Pack if lanes == 1 => Price::FREE,
            Work::Reduce(_) | Work::TestMask if lanes == 1 => Price::FREE,
            Work::Reverse | Work::Splice => self.measured(work, as_integer(stored(element)), lanes),
            Work::Unpack | Work::Pack => self.measured(work, stored(element), lanes),
            Work::Broadcast => self.measured(work, stored(element), lanes.min(self.fitting(stored(element)))),
            Work::Reduce(_) | Work::TestMask if element == Scalar::BOOL => {
                self.price(Work::TestMask, Scalar::Int((self.vector_bits / lanes).clamp(8, 32) as u8), lanes)
            }
            Work::Reduce(op) => self.folded(Work::Reduce(measured_reduction(op)), op.op(), stored(element), lanes),
            Work::TestMask => self.folded(work, BinaryOp::Or.into(), stored(element), lanes),
        }
    }

    /// The price of an operation that keeps its type, whose last operand has `bits` in every lane.
    pub fn price_by_constant(&self, op: Op, bits: u64, element: Scalar, lanes: u32) -> Price {
        use BinaryOp::*;
        let by_constant = |op: BinaryOp| self.price(Work::ByConstant(op), element, lanes);
        let plain = |op: Op| self.price(Work::Op(op), element, lanes);
        match op {
            Op::Binary(Mul | UDiv) if bits.is_power_of_two() => by_constant(LShr),
            Op::Binary(URem) if bits.is_power_of_two() => plain(And.into()),
            Op::Binary(SDiv | SRem) if bits.is_power_of_two() => by_constant(AShr) * 3 + plain(Add.into()),
            Op::Binary(op) => by_constant(op),
            // Nearly all are rotations, which general registers and AVX-512 have.
            Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr) => {
                let has_rotation = lanes == 1 || (self.has(Feature::Avx512F) && element.bits() >= 32);
                if has_rotation {
                    by_constant(Shl)
                } else if self.has(Feature::Ssse3) && bits.is_multiple_of(8) {
                    self.price(Work::Reverse, Scalar::I8, 16) * (lanes * element.bits()).div_ceil(self.vector_bits)
                } else {
                    by_constant(Shl) * 2 + plain(Or.into())
                }
            }
            _ => plain(op),
        }
    }

    /// Whether a lane of this type can be loaded straight into its place. Plain SSE2 can do that only for some widths.
    pub(super) fn loads_into_lanes(&self, element: Scalar) -> bool {
        element != Scalar::BOOL
            && (self.has(Feature::Ssse3) || self.has(Feature::Simd128) || matches!(element.bits(), 16 | 64))
    }

    /// What it takes, besides the loads, to make a vector of scalars that are loaded for nothing else.
    pub fn price_of_loaded_pack(&self, element: Scalar, lanes: u32) -> Price {
        let from_registers = self.price(Work::Pack, element, lanes);
        if lanes == 1 || !self.loads_into_lanes(element) || element.is_float() {
            return from_registers;
        }
        let mut from_memory = self.price(Work::Splice, Scalar::I64, 2) * lanes;
        from_memory.latency = from_registers.latency;
        std::cmp::min_by_key(from_registers, from_memory, Price::weight)
    }

    /// The price of a product of vectors of integers, whose factors keep to these bounds. `None` unless
    /// one fits in half of its lanes, which makes it cheaper than any other product.
    pub fn price_of_product(&self, element: Scalar, lanes: u32, factors: [Bounds; 2]) -> Option<Price> {
        let fits = |factor: &Bounds, signed: bool| factor.needed_bits(signed) <= element.bits() / 2;
        let all_fit = |signed: bool| factors.iter().all(|factor| fits(factor, signed));
        let short = || self.price(Work::Op(BinaryOp::Mul.into()), Scalar::I16, lanes * element.bits() / 16);
        match element {
            _ if lanes == 1 => None,
            // Its widening products are no faster than the plain ones.
            _ if self.has(Feature::Simd128) => None,
            // Their tables have the plain ones at the same price.
            _ if self.has(Feature::RiscvV) || self.vscale().is_some() => None,
            // x86 multiplies words as signed ones.
            Scalar::I32 if all_fit(true) => Some(short()),
            Scalar::I64 if all_fit(false) => Some(short()),
            Scalar::I64 if all_fit(true) && (self.has(Feature::Ssse3) || self.has(Feature::Neon)) => Some(short()),
            // One of the three partial products is zero, as it is for a small constant.
            Scalar::I64 if factors.iter().any(|factor| fits(factor, false)) => {
                Some(self.price(Work::ByConstant(BinaryOp::Mul), element, lanes))
            }
            _ => None,
        }
    }

    /// How many lanes one [`Fill`](crate::InstKind::Fill) takes, of a vector of `lanes`. `None` if the fill is made of
    /// shuffles.
    pub fn fill_lanes(&self, element: Scalar, lanes: u32) -> Option<u32> {
        let is_whole_words = matches!(element, Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64);
        let register = lanes.saturating_mul(element.bits()).min(self.vector_bits);
        (self.fills_lanes && is_whole_words && register == 256).then(|| register / element.bits())
    }

    /// How many of `element` one instruction takes. A mask has at most a lane for each byte.
    fn fitting(&self, element: Scalar) -> u32 {
        let bits = if element.bits() < 32 { self.abilities.narrow_element_bits } else { self.vector_bits };
        ((bits << self.abilities.group_doublings) / element.bits().max(8)).max(1)
    }

    /// A cell of the table, once for each register.
    fn measured(&self, work: Work, element: Scalar, lanes: u32) -> Price {
        let fitting = match work {
            Work::Convert(_, result) => {
                let row = self.table.row(work, element);
                // Packing and unpacking work on several wide registers at once, so these rows go on until the narrow
                // type fills one. Beyond one wide register they hold only for the width that they were measured at.
                let both =
                    [element, result].into_iter().filter(|&end| end != Scalar::BOOL).map(|end| self.fitting(end));
                let wide = both.clone().min().unwrap_or(1);
                let narrow = both.max().unwrap_or(1);
                if narrow.ilog2() as usize + 1 == row.len() { narrow } else { wide }
            }
            _ => self.fitting(element),
        };
        let piece = lanes.min(fitting);
        let cell = self.table.row(work, element).get(piece.ilog2() as usize);
        cell.map_or(Price::IMPOSSIBLE, |&price| price * (lanes / piece))
    }

    /// Work that ends in one value: the registers are combined by `op` in a tree, and the last one is reduced.
    fn folded(&self, work: Work, op: Op, element: Scalar, lanes: u32) -> Price {
        let piece = lanes.min(self.fitting(element));
        let step = self.operation(op, if work == Work::TestMask { as_integer(element) } else { element }, piece);
        let levels = (0..(lanes / piece).ilog2()).map(|level| step * (1 << level));
        levels.fold(self.measured(work, element, piece), |sum, level| sum + level)
    }

    fn access(&self, work: Work, element: Scalar, lanes: u32) -> Price {
        let element = as_integer(in_memory(element));
        let exists = match work {
            Work::Gather => self.abilities.gather,
            Work::Scatter => self.abilities.scatter,
            _ => element.bits() >= 32 || self.abilities.masks_narrow_elements,
        };
        if exists { self.measured(work, element, lanes) } else { Price::IMPOSSIBLE }
    }

    fn group_sum(&self, sum: GroupSum, element: Scalar, lanes: u32) -> Price {
        let bits = lanes.saturating_mul(element.bits());
        let has_instruction = self.processor.is_some_and(|processor| match self.vscale() {
            Some(_) => processor.scalable_group_sum(sum).is_some(),
            None => processor.group_sum(sum, bits).is_some(),
        });
        // The tables have these two as plain operations where they are no instruction.
        let is_measured = has_instruction || matches!(sum, GroupSum::AbsDiffBytes | GroupSum::DotWords);
        if !is_measured || bits > self.abilities.narrow_element_bits {
            return Price::IMPOSSIBLE;
        }
        // It runs on the unit that multiplies words, and as fast.
        if sum == GroupSum::DotBytePairs && element == Scalar::I8 {
            return self.group_sum(GroupSum::DotWords, Scalar::I16, lanes / 2);
        }
        self.measured(Work::GroupSum(sum), element, lanes)
    }

    fn operation(&self, op: Op, element: Scalar, lanes: u32) -> Price {
        let price = |op: BinaryOp| self.operation(op.into(), element, lanes);
        match op {
            Op::Freeze | Op::Cast(_) | Op::FCmp(FloatPredicate::False | FloatPredicate::True) => Price::FREE,
            // Whatever can be done to conditions is about one logical operation.
            _ if element == Scalar::BOOL => {
                self.measured(Work::Op(BinaryOp::Or.into()), if lanes == 1 { Scalar::I8 } else { element }, lanes)
            }
            Op::Intrinsic(Intrinsic::BSwap) if element == Scalar::I8 => Price::FREE,
            Op::Intrinsic(intrinsic) if intrinsic.changes_type() => {
                self.conversion(op, element, as_integer(element), lanes)
            }
            Op::Intrinsic(Intrinsic::FMulAdd) if !self.abilities.fma => price(BinaryOp::FMul) + price(BinaryOp::FAdd),
            // Both are a call for each lane.
            Op::Intrinsic(Intrinsic::Fma) if !self.abilities.fma => price(BinaryOp::FRem),
            _ => self.measured(Work::Op(measured_op(op)), element, lanes),
        }
    }

    fn conversion(&self, op: Op, exact_from: Scalar, exact_to: Scalar, lanes: u32) -> Price {
        use CastOp::*;
        let from = stored(exact_from);
        let to = stored(exact_to);
        let convert = |op: CastOp, from, to| self.conversion(op.into(), from, to, lanes);
        let resize = |op, from: Scalar| convert(if to.bits() > from.bits() { op } else { Trunc }, from, to);
        match op {
            // An integer of an odd width sits in a wider lane, whose upper bits have to be made.
            Op::Cast(ZExt) if from == to && exact_from != exact_to => {
                self.price(Work::Op(BinaryOp::And.into()), to, lanes)
            }
            Op::Cast(SExt) if from == to && exact_from != exact_to => {
                self.price(Work::ByConstant(BinaryOp::Shl), to, lanes)
                    + self.price(Work::ByConstant(BinaryOp::AShr), to, lanes)
            }
            Op::Cast(_) if from == to => Price::FREE,
            Op::Cast(PtrToInt | IntToPtr) => resize(ZExt, from),
            Op::Cast(Bitcast) if from == Scalar::BOOL || to == Scalar::BOOL => {
                self.price(Work::TestMask, Scalar::BOOL, lanes)
            }
            Op::Cast(Bitcast) if from.bits() != to.bits() => Price::FREE,
            Op::Cast(FpToSi | FpToUi) | Op::Intrinsic(Intrinsic::FpToSiSat | Intrinsic::FpToUiSat)
                if to == Scalar::BOOL =>
            {
                self.operation(FloatPredicate::Olt.into(), from, lanes)
            }
            Op::Intrinsic(compare @ (Intrinsic::SCmp | Intrinsic::UCmp)) => {
                let greater = if compare == Intrinsic::SCmp { IntPredicate::Sgt } else { IntPredicate::Ugt };
                let one_side = self.operation(greater.into(), from, lanes) + convert(SExt, Scalar::BOOL, from);
                one_side * 2 + self.operation(BinaryOp::Sub.into(), from, lanes) + resize(SExt, from)
            }
            Op::Cast(_) | Op::Intrinsic(Intrinsic::FpToSiSat | Intrinsic::FpToUiSat) => {
                self.measured(Work::Convert(op, to), from, lanes)
            }
            _ => self.operation(op, from, lanes),
        }
    }
}

/// The type under which a table has `element`.
fn stored(element: Scalar) -> Scalar {
    match element {
        Scalar::BOOL | Scalar::F32 | Scalar::F64 => element,
        Scalar::F16 | Scalar::BF16 => Scalar::I16,
        Scalar::Int(bits) => Scalar::Int(bits.clamp(8, 64).next_power_of_two()),
        Scalar::Ptr | Scalar::Void | Scalar::Opaque(_) => Scalar::I64,
    }
}

fn in_memory(element: Scalar) -> Scalar {
    if element == Scalar::BOOL { Scalar::I8 } else { stored(element) }
}

fn as_integer(element: Scalar) -> Scalar {
    Scalar::Int(element.bits() as u8)
}

/// The operation whose row stands for `op`.
fn measured_op(op: Op) -> Op {
    use {FloatPredicate as F, IntPredicate::*, Intrinsic::*};
    match op {
        Op::Binary(BinaryOp::Sub) => BinaryOp::Add.into(),
        Op::Binary(BinaryOp::And | BinaryOp::Xor) => BinaryOp::Or.into(),
        Op::Binary(BinaryOp::FSub) => BinaryOp::FAdd.into(),
        Op::ICmp(less @ (Slt | Sle | Ult | Ule)) => less.swapped().into(),
        Op::FCmp(F::Oeq | F::Ogt | F::Oge | F::Ole) => F::Olt.into(),
        Op::FCmp(F::Une | F::Ugt | F::Uge | F::Ule | F::Ord | F::Uno) => F::Ult.into(),
        Op::FCmp(F::Ueq) => F::One.into(),
        Op::Intrinsic(SMax) => SMin.into(),
        Op::Intrinsic(UMax) => UMin.into(),
        Op::Intrinsic(SSubSat) => SAddSat.into(),
        Op::Intrinsic(FShr) => FShl.into(),
        Op::Intrinsic(Ceil | Trunc | RoundEven | Rint | NearbyInt) => Floor.into(),
        Op::Intrinsic(MaxNum) => MinNum.into(),
        Op::Intrinsic(Maximum) => Minimum.into(),
        Op::Intrinsic(FMulAdd) => Fma.into(),
        _ => op,
    }
}

fn measured_reduction(op: ReduceOp) -> ReduceOp {
    match op {
        ReduceOp::And | ReduceOp::Xor => ReduceOp::Or,
        ReduceOp::SMax => ReduceOp::SMin,
        ReduceOp::UMax => ReduceOp::UMin,
        ReduceOp::FMax => ReduceOp::FMin,
        ReduceOp::FMaximum => ReduceOp::FMinimum,
        _ => op,
    }
}
