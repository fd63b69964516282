//! Finds and counts the lanes that a mask has on, with the mask in general registers.

use itertools::Itertools;
use vplan::RecipeId;
use vplan_ir::{BinaryOp, Constant, Flags, IntPredicate, Intrinsic, Op, Scalar, Type, Value};
use vplan_recipes::{BitOrder, ValueId, Width};

use crate::Lowerer;

impl Lowerer<'_> {
    /// One vector of a mask, as an `i64`.
    pub(crate) fn bits_of(&mut self, mask: Value) -> Value {
        let bits = self.ir.bitcast(mask, Scalar::Int(self.ir.ty(mask).lanes() as u8));
        self.ir.resize(bits, Scalar::I64, false)
    }

    pub(crate) fn pack_bits(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let parts = self.parts(mask, width);
        let none = self.ir.int(Scalar::I64, 0);
        self.words(&parts, width).into_iter().fold(none, |all, (first, word)| {
            let first = self.ir.int(Scalar::I64, first);
            let placed = self.ir.op(BinaryOp::Shl, &[word, first]);
            self.ir.op(BinaryOp::Or, &[all, placed])
        })
    }

    /// One vector of a mask, from the bits of an integer. Without registers for masks, each lane tests its own bit in a copy
    /// of the piece that has it, which is `bits` wide.
    pub(crate) fn unpack_bits(&mut self, word: ValueId, order: BitOrder, bits: u8, vf: u32) -> Value {
        let word = self.scalar(word);
        let length = self.ir.ty(word).bits();
        if self.target.has_mask_registers && order == BitOrder::LowestFirst && length == vf {
            return self.ir.bitcast(word, Type::vector(Scalar::BOOL, vf));
        }
        let piece = Scalar::Int(bits);
        let place = |lane: u32| if order == BitOrder::HighestFirst { lane ^ 7 } else { lane };
        let copies = if length <= bits.into() {
            let wide = self.ir.resize(word, piece, false);
            self.ir.splat(wide, vf)
        } else {
            // Each 128 bits of the splat have all pieces, so that no lane has to leave its own.
            let count = length / piece.bits();
            let words = self.ir.splat(word, vf / count);
            let pieces = self.ir.bitcast(words, Type::vector(piece, vf));
            self.ir.permute(pieces, (0..vf).map(|lane| lane / count * count + lane / piece.bits()))
        };
        let own = (0..vf).map(|lane| Some(1 << (place(lane) % piece.bits()))).collect();
        let own = self.ir.function.constant(Type::vector(piece, vf), Constant::Lanes(own));
        let tested = self.ir.op(BinaryOp::And, &[copies, own]);
        self.ir.op(IntPredicate::Eq, &[tested, own])
    }

    /// Whether a mask may have lanes from bytes that the program never wrote, on a machine that Valgrind emulates.
    pub(crate) fn must_test_bits(&self) -> bool {
        let plan = self.plan;
        let reads_ahead = |id: RecipeId| plan[id].memories().any(|memory| memory.is_readable_ahead);
        self.target.has_plain_pages
            && !self.target.has_mask_registers
            && plan.recipes_in(None).into_iter().any(reads_ahead)
    }

    /// Whether any lane is on, tested in a general register. Valgrind sees that one set bit decides such a test, whatever
    /// the others are. For the `vtestps` that a back end would choose, it reports a jump on an undefined value.
    pub(crate) fn any_bit(&mut self, mask: ValueId) -> Value {
        let parts = self.parts(mask, self.width(mask));
        let parts = self.mirrors_of(&parts).unwrap_or(parts);
        let either = parts.into_iter().tree_reduce(|left, right| self.ir.op(BinaryOp::Or, &[left, right]));
        let bits = self.bits_of(either.expect("a width has at least one part"));
        let hidden = self.ir.op_with(Op::Freeze, Flags::LAUNDER, &[bits]);
        let zero = self.ir.int(Scalar::I64, 0);
        self.ir.op(IntPredicate::Ne, &[hidden, zero])
    }

    /// The mask in as few words as hold it, each with the number of its first lane.
    fn words(&mut self, parts: &[Value], width: Width) -> Vec<(i64, Value)> {
        // Only a power of two of the parts fills a whole integer.
        let together = (64 / width.vf).min(1 << width.uf.trailing_zeros());
        let words = parts.chunks(together as usize).map(|parts| {
            let lanes = self.concatenated(parts);
            self.bits_of(lanes)
        });
        (0..).step_by((together * width.vf) as usize).zip(words).collect_vec()
    }

    /// What `lane` gives for the last of `words` that has a lane on, or else `none`.
    fn pick(&mut self, words: Vec<(i64, Value)>, none: i64, lane: fn(&mut Self, i64, Value) -> Value) -> Value {
        let [zero, none] = [0, none].map(|number| self.ir.int(Scalar::I64, number));
        words.into_iter().fold(none, |other, (first, word)| {
            let any = self.ir.op(IntPredicate::Ne, &[word, zero]);
            let own = lane(self, first, word);
            self.ir.op(Op::Select, &[any, own, other])
        })
    }

    pub(crate) fn first_lane(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let parts = self.parts(mask, width);
        // The first lane is the mirror's last. If none is on, -1 gives the number of lanes.
        if let Some(mut mirrors) = self.mirrors_of(&parts) {
            mirrors.reverse();
            let top = self.ir.int(Scalar::I64, i64::from(width.lanes()) - 1);
            let last = self.last_in(&mirrors, width);
            return self.ir.op(BinaryOp::Sub, &[top, last]);
        }
        let words = self.words(&parts, width).into_iter().rev().collect();
        self.pick(words, width.lanes().into(), |this, first, word| {
            let below = this.ir.op(Intrinsic::Cttz, &[word]);
            let first = this.ir.int(Scalar::I64, first);
            this.advance(below, first)
        })
    }

    pub(crate) fn last_lane(&mut self, mask: ValueId) -> Value {
        let parts = self.parts(mask, self.width(mask));
        self.last_in(&parts, self.width(mask))
    }

    fn last_in(&mut self, parts: &[Value], width: Width) -> Value {
        let lane = |this: &mut Self, first: i64, word: Value| {
            let top = this.ir.int(Scalar::I64, first + 63);
            let above = this.ir.op(Intrinsic::Ctlz, &[word]);
            this.ir.op(BinaryOp::Sub, &[top, above])
        };
        match *self.words(parts, width) {
            // With no lane on, that is -1 already.
            [(first, word)] => lane(self, first, word),
            ref words => self.pick(words.to_vec(), -1, lane),
        }
    }

    /// How many lanes one vector of a mask has on.
    pub(crate) fn count_of(&mut self, mask: Value) -> Value {
        let bits = self.bits_of(mask);
        self.ir.op(Intrinsic::CtPop, &[bits])
    }

    /// It counts in the pieces that a packed access takes, so that the back end can share the work with one.
    pub(crate) fn count_lanes(&mut self, mask: ValueId) -> Value {
        let width = self.width(mask);
        let zero = self.ir.int(Scalar::I64, 0);
        let lanes = (self.target.vector_bits / 32).clamp(1, width.vf);
        let pieces = self.parts(mask, width).into_iter().cartesian_product((0..width.vf).step_by(lanes as usize));
        pieces.fold(zero, |total, (part, first)| {
            let piece = self.slice(part, first, lanes);
            let count = self.count_of(piece);
            self.advance(count, total)
        })
    }
}
